"""Quantities that mean the same in every draw, unlike the label of a node."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

from pymc_forest.families.base import Conjugate
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.messages import all_of
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Posterior, Record
from pymc_forest.posterior.samples import unweighted_rows
from pymc_forest.posterior.trees import reached

_SHOWN_ROWS = 5
_MOST_PANELS, _LEADING = 40, 8  # ArviZ refuses to draw more panels
SAMPLE = ("chain", "draw")


def column_use(record: Posterior) -> Ints:
    """Count the splits on each column, (draw number, column)."""
    plan, trees = record.plan, record.draws.trees
    by_draw = np.split(trees.split, trees.listing.start[plan.trees : -1 : plan.trees])
    columns = len(record.schema.binarizer.columns)
    column = np.append(plan.column, columns)  # where STOP leads
    return np.array([np.bincount(column[own], minlength=columns + 1)[:-1] for own in by_draw])


def derived_variables(record: Posterior) -> xr.Dataset:
    """Return the variables worth handing to ArviZ. What the model fixes is left out."""
    plan, family, (chains, draws) = record.plan, record.family, record.draws.shape
    names = np.array(record.schema.binarizer.columns, object)
    coords: dict[str, object] = dict(record.sample)
    variables: dict[str, tuple[tuple[str, ...], np.ndarray]] = {}

    def add(name: str, values: np.ndarray, **axes: object) -> None:
        variables[name] = (*SAMPLE, *axes), values.reshape(chains, draws, *values.shape[1:])
        coords.update(axes)

    def add_shown(name: str, parameters: Floats, **axes: object) -> None:
        shown = family.expected(parameters)
        if len(family.shown) == 1:
            add(name, shown[..., 0], **axes)
        else:  # not "label", which az.summary needs for an axis of its own
            add(name, shown, **axes, **{"class": [str(label) for label in family.quantities]})

    if not record.embedding:
        add("log_likelihood", record.draws.log_likelihood.ravel())
    may_split = (plan.stop < 1) & reached(np.where(plan.stop == 1, STOP, 0))
    use, all_given = column_use(record), (plan.given[may_split] >= 0).all()
    if (plan.stop[may_split] > 0).any():
        add("leaves", use.sum(axis=1) + plan.trees)
    if not all_given:
        add("column_use", use, column=names)
    if isinstance(record, Record):
        rows = unweighted_rows(record, _SHOWN_ROWS)
        parameters = Predictor.of(record).parameters(record.training.features[rows])
        add_shown("prediction", parameters, probe=rows)
    if isinstance(plan.leaf_kind, Conjugate) and (rules := dict(_given_leaves(record))):
        leaves = np.stack(list(rules.values()), axis=1)
        add_shown(f"leaf_{family.quantity}", leaves, rule=list(rules))
    for name, values, axes in plan.summaries(record.draws.pooled, bool(all_given)):
        add(name, values, **axes)
    return xr.Dataset(variables, coords)


def for_arviz(derived: xr.Dataset) -> xr.Dataset:
    """Swap the largest variables for their leading entries, until ArviZ will plot them all."""
    sizes = {str(name): values[0, 0].size for name, values in derived.items()}
    kept = {name: derived[name] for name in sizes}
    while (
        sum(sizes.values()) > _MOST_PANELS
        and sizes[name := max(sizes, key=sizes.__getitem__)] > _LEADING
    ):
        entries = kept[name].stack(entry=kept[name].dims[len(SAMPLE) :])
        first = np.argsort(-entries.mean(SAMPLE).to_numpy(), kind="stable")[:_LEADING]
        labels = [", ".join(map(str, entry)) for entry in entries.indexes["entry"][first]]
        axis, sizes[name] = f"leading_{kept[name].dims[-1]}_of_{name}", _LEADING
        coords = {**{dim: derived[dim] for dim in SAMPLE}, axis: labels}
        kept[name] = xr.DataArray(
            entries.values[..., first], coords, list(coords), f"leading_{name}"
        )
    return xr.Dataset({values.name: values for values in kept.values()})


def _given_leaves(record: Posterior) -> Iterator[tuple[str, Floats]]:
    """Yield the rule and the draws (draw number, ...) of each learned leaf at a given place."""
    plan, trees, binarizer = record.plan, record.draws.trees, record.schema.binarizer
    settled = reached(np.where(plan.given >= 0, 0, STOP))  # every ancestor is a given split
    wanted = np.argwhere(settled & (plan.stop == 1) & ~plan.is_given)
    owner, place = trees.leaf_places
    for tree, leaf in wanted:
        answers, node = [], leaf
        while node > 0:
            wording = binarizer.features.names if node % 2 else binarizer.negations
            node = (node - 1) // 2
            answers.append(wording[plan.given[tree, node]])
        rule = all_of(answers[::-1])
        name = f"tree {tree}: {rule}" if plan.tree_axis else rule
        yield name, trees.leaf[(owner % plan.trees == tree) & (place == leaf)]
