"""The most probable trees with their leaves' figures: from the rows, or as a file has kept them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pymc_forest.analysis.explaining.partitions import (
    Branch,
    Fork,
    Partition,
    Pruner,
    Question,
    Tip,
    partitions,
    tips,
)
from pymc_forest.families.base import Estimate
from pymc_forest.families.response import sample_rows
from pymc_forest.features.concealing import LEAST_ROWS
from pymc_forest.features.conditions import Condition
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Ints
from pymc_forest.posterior.predict import Predictor, with_hidden
from pymc_forest.posterior.record import Detached, Posterior, Record, with_rows
from pymc_forest.posterior.summaries import summarised

_KEPT_TREES, _KEPT_PROB = 5, 0.9  # what a saved fit keeps
_LEAF_ROWS = 2000  # the most that a leaf's figures average


class Reading(NamedTuple):
    """A leaf's quantities."""

    overall: Estimate  # the mean over its rows, with the doubt about which tree is right
    alone: Estimate  # if this tree is right
    lead: int  # the largest of those that are shown
    given: bool

    @property
    def figures(self) -> tuple[float, float, float]:
        """The leading quantity's mean and the ends of its interval."""
        mean, lower, upper = (float(part[self.lead]) for part in self.overall)
        return mean, lower, upper


def _readings(record: Record, partition: Partition, prob: float) -> dict[Tip, Reading]:
    """Say what the whole posterior makes of the rows in each leaf of one tree.

    If every draw is this tree, the leaf's exact posterior is the whole of it.
    """
    members: dict[Tip, Ints] = {}
    if partition.probability < 1 or partition.least_rows > 1:
        Pruner(record, partition.least_rows).pruned(partition.example, members)
    found, predictor = {}, Predictor.of(record)
    for _, tip in tips(partition.tree):
        overall = alone = tip.estimate(record.plan, prob)
        if averaged := tip in members:
            overall = _averaged(record, predictor, members[tip], prob)
        lead = max(record.family.shown, key=lambda quantity: overall.mean[quantity])
        certain = not averaged or np.allclose(overall, alone)
        found[tip] = Reading(overall, alone, lead, bool(tip.given) and certain)
    return found


def _averaged(record: Record, predictor: Predictor, rows: Ints, prob: float) -> Estimate:
    rows, training = rows[sample_rows(len(rows), _LEAF_ROWS)], record.training
    mass = training.response[rows].weights * training.response[rows].exposures
    parts = predictor.slices(len(rows))
    total = sum(mass[part] @ predictor.shown(training.features[rows[part]]) for part in parts)
    shown = np.array(summarised(np.asarray(total)[:, None] / mass.sum(), prob))
    return with_hidden(record.family, shown[:, 0])


class BestTrees(NamedTuple):
    """Some of the trees that were drawn, the most probable first."""

    best: list[tuple[Partition, Callable[[], dict[Tip, Reading]]]]  # each with a way to read it
    drawn: int  # how many different ones there are in all
    second: float  # the probability of the second best


def best_trees(fit: Posterior, k: int, prob: float, least_rows: int = 1) -> BestTrees:
    """Find the ``k`` best trees, without the splits that set fewer than ``least_rows`` apart."""
    fit.require("best tree")
    kept = fit.findings.get("trees") if isinstance(fit, Detached) else None
    if kept and prob == kept["prob"] and min(k, kept["drawn"]) <= len(kept["best"]):
        return BestTrees(list(map(_restored, kept["best"][:k])), kept["drawn"], kept["second"])
    record = with_rows(fit, f"Listing over {_KEPT_TREES} trees, or with another prob,")
    found = partitions(record, least_rows)
    best = [(partition, partial(_readings, record, partition, prob)) for partition in found[:k]]
    return BestTrees(list(best), len(found), found[1].probability if found[1:] else 0.0)


def trees_to_keep(record: Record) -> dict[str, Any]:
    """Return the best trees as JSON values, in which nothing stands for too few rows."""
    record = record.concealed()
    best, drawn, second = best_trees(record, _KEPT_TREES, _KEPT_PROB, LEAST_ROWS)
    trees = [
        vars(partition) | {"tree": _to_dict(partition.tree, read(), record)}
        for partition, read in best
    ]
    return {"best": trees, "drawn": drawn, "second": second, "prob": _KEPT_PROB}


def _to_dict(branch: Branch, read: dict[Tip, Reading], record: Record) -> dict[str, Any]:
    if isinstance(branch, Fork):
        feature, levels = branch.question
        yes, no = (_to_dict(side, read, record) for side in (branch.yes, branch.no))
        return {"feature": feature, "levels": levels and levels.to_dict(), "yes": yes, "no": no}
    reading = read[branch]
    alone = np.array(reading.alone)
    if not (record.family.classes or branch.given or reading.overall is reading.alone):
        # As printed. From the exact means of two leaves that differ by a row, its outcome follows.
        alone[:, 0] = [float(text.replace(",", "")) for text in record.family.figures(*alone[:, 0])]
    figures = {"overall": np.array(reading.overall).tolist(), "alone": alone.tolist()}
    return {"rows": branch.rows, "value": branch.given} | reading._asdict() | figures


@dataclass(frozen=True)
class _KeptTip(Tip):
    """A leaf whose ``statistics`` are the figures that were kept of it."""

    def estimate(self, plan: Plan, prob: float) -> Estimate:
        return Estimate(*np.reshape(self.statistics, (3, -1)))


def _restored(content: dict[str, Any]) -> tuple[Partition, Callable[[], dict[Tip, Reading]]]:
    read: dict[Tip, Reading] = {}

    def branch(node: dict[str, Any]) -> Branch:
        if "feature" in node:
            levels = node["levels"] and Condition.from_dict(node["levels"])
            return Fork(Question(node["feature"], levels), branch(node["yes"]), branch(node["no"]))
        overall, alone = (Estimate(*np.array(node[part])) for part in ("overall", "alone"))
        name, given = str(len(read)).encode(), node["value"] and tuple(node["value"])
        tip = _KeptTip(name, node["rows"], tuple(np.ravel(alone)), given, 0.0)
        read[tip] = Reading(overall, alone, node["lead"], node["given"])
        return tip

    return replace(Partition(**content), tree=branch(content["tree"])), read.copy
