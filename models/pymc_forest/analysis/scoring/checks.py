"""Predictive checks: could the model have produced the outcomes that it was given?"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import block_diag, csr_array
from scipy.special import gammaincc

from pymc_forest.analysis.columns import EncodedColumn, columns_of
from pymc_forest.analysis.scoring.curves import curves_of
from pymc_forest.analysis.scoring.replicates import BAND, REPLICATES, CellSums, Tally, tally
from pymc_forest.families.base import Family, Shape
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.messages import quote, significant
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.prior import prior_record
from pymc_forest.posterior.record import Record, Stream
from pymc_forest.specs.product import ProductForest
from pymc_forest.specs.structure import Learn
from pymc_forest.threads import ONE_BLAS_THREAD

_FALSE_ALARM = 0.05  # shared among all the statistics

type _Statistic = tuple[str, str, Floats, Floats]  # kind, item, real and replicated values


@dataclass(frozen=True, repr=False, eq=False)
class Checks:
    """The training outcomes beside outcomes that the model draws for the same rows.

    In the tables of rates, ``lower`` and ``upper`` hold 90% of the replicates. Of two classes only
    the positive one is listed. For a number or a count they are means, labelled ``mean``, and
    under the prior ``expected`` is their median over the draws.

    Attributes
    ----------
    passed : bool
        Whether every tail probability is at least 0.05 divided by the number of statistics.
    message : str
        The verdict in plain words.
    statistics : DataFrame
        ``observed`` and ``replicated`` means, ``tail`` and ``passed``, by statistic and item.
    overall : DataFrame
        ``rows``, ``observed``, ``expected``, ``lower`` and ``upper``, by class.
    rates : DataFrame
        The same by column, level and class.
    calibration : DataFrame or None
        The same by class and tenth of the probability scale, or by tenth of the predicted means.
        None for the prior.
    curves : DataFrame or None
        For survival, the same by risk group and time: Kaplan and Meier's estimate, and the rows
        still at risk. In the other tables, a row that was censored is completed by the model.
    """

    passed: bool
    message: str
    statistics: pd.DataFrame
    overall: pd.DataFrame
    rates: pd.DataFrame
    calibration: pd.DataFrame | None
    curves: pd.DataFrame | None

    def __repr__(self) -> str:
        worst = self.statistics.sort_values("tail", kind="stable").head(12)
        shown = worst.rename(index=lambda item: repr(item)[1:-1], level="item")
        return f"{self.message}\n\n{shown.to_string(float_format=significant)}"


def check(record: Record, prior: bool = False, listed: Sequence[EncodedColumn] = ()) -> Checks:
    """Run the posterior checks, or the prior ones.

    The table of rates has the levels of ``listed``, which holds each column in a coarser form.
    """
    rng, training, family = Stream.CHECKS.of(record.run.seed), record.training, record.family
    source = _prior_predictor(record, rng) if prior else Predictor.of(record)
    columns = columns_of(record)
    with ONE_BLAS_THREAD:
        sums = tally(source, columns, training, rng, joint=not prior)
    labels = [family.quantities[at] for at in family.shown]
    ends = np.cumsum([len(column.levels) for column in columns])
    spans = [slice(end - len(c.levels), end) for c, end in zip(columns, ends, strict=True)]
    whole = sums.bins.total()

    real, drawn = whole.observed[0] / sums.rows, whole.replicated[0] / sums.rows
    found: list[_Statistic] = [
        ("rate", str(label), real[:, at], drawn[:, at]) for at, label in enumerate(labels)
    ]
    for column, span in zip(columns, spans, strict=True):
        own = sums.levels[span]
        if prior:
            sizes = sums.level_rows[span]
            real, drawn = (_spread(v, sizes) for v in (own.observed, own.replicated))
        else:
            real, drawn = (misfit.sum(axis=0) for misfit in own.misfits(sums.slack))
        found.append(("column", column.name, real, drawn))
    found += [] if prior else _joint_statistics(sums, columns)
    if record.plan.shares_scale and not prior:
        found += [_off_scale(c, sums.levels[at]) for c, at in zip(columns, spans, strict=True)]
    curves = None
    if family.is_censored and not prior:
        curves = curves_of(record, source, rng)
        found += [("Kaplan-Meier", name, *both) for name, both in curves.misfits().items()]
    statistics = _judged(found, family.shape_checks)
    kinds, figures = statistics.index.get_level_values("statistic"), ["observed", "replicated"]
    statistics.loc[(kinds == "rate") | prior, figures] *= sums.unit
    statistics.loc[kinds == "rate", figures] += sums.origin

    listed = listed or columns
    cells = [(c.name, level.label, k) for c in listed for level in c.levels for k in labels]
    index = pd.MultiIndex.from_tuples(cells, names=["column", "level", "label"])
    joining = block_diag(list(map(_joining, columns, listed)), "csr")
    # Under a logarithmic link, a prior's mean is that of its one most extreme draw.
    middle = np.median if prior and not family.classes else np.mean
    rates = _rates(sums, sums.levels.joined(joining), joining @ sums.level_rows, index, middle)
    return Checks(
        passed=bool(statistics["passed"].all()),
        message=_verdict(record, statistics, prior, sums.rows),
        statistics=statistics,
        overall=_rates(sums, whole, np.array([sums.rows]), pd.Index(labels, name="label"), middle),
        rates=rates[rates["rows"] > 0],
        calibration=None if prior else _calibration(sums, labels, family),
        curves=None if curves is None else curves.table(),
    )


def _is_learned(record: Record) -> bool:
    return all(isinstance(structure, Learn) for structure in record.spec._structures)


def _averages_learned_trees(record: Record) -> bool:
    return record.plan.selector is not None and record.plan.trees > 1 and _is_learned(record)


def _prior_predictor(record: Record, rng: np.random.Generator) -> Predictor:
    """Draw from the prior. Of learned trees that are averaged, each draw takes one, in turn.

    Before any data such trees are independent, so their average barely varies whatever the prior's
    settings, and any strong effect would fail the check. What the settings decide, and so what a
    user can mend, is whether one tree can show such an effect.
    """
    drawn = prior_record(record, REPLICATES, rng)
    if _averages_learned_trees(record):
        trees = record.plan.trees
        weight = np.eye(trees)[None, np.arange(REPLICATES) % trees]  # (chain, draw, tree)
        shared = drawn.draws.shared | {"weight": weight}
        drawn = replace(drawn, draws=replace(drawn.draws, shared=shared))
    return Predictor.of(drawn).spread  # bagged trees have no weights, and are parted by this


def _joining(column: EncodedColumn, coarser: EncodedColumn) -> csr_array:
    """Mark the level of a coarser form (level, column's level) that each belongs to, if any."""
    places = coarser.places(np.array([level.pattern for level in column.levels]))
    own = np.flatnonzero(places >= 0)
    return csr_array((np.ones_like(own), (places[own], own)), (len(coarser.levels), len(places)))


def _spread(counts: Floats, sizes: Ints) -> Floats:
    """Return the standard deviation, over rows, of their levels' rates.

    A prior draw is not expected to match the data, only to show effects as large as theirs.
    """
    weight = (sizes / sizes.sum())[:, None, None]
    rate = counts / np.maximum(sizes, 1)[:, None, None]
    spread: Floats = np.sqrt((weight * (rate - (weight * rate).sum(axis=0)) ** 2).sum(axis=(0, 2)))
    return spread


def _joint_statistics(sums: Tally, columns: list[EncodedColumn]) -> Iterator[_Statistic]:
    """Yield the statistics that only a posterior can be expected to match."""
    real, drawn = sums.quarters.misfits(sums.slack)
    for at in np.unique(sums.quartered):
        own = sums.quartered == at
        yield "between cuts", columns[at].name, real[own].sum(axis=0), drawn[own].sum(axis=0)
    if len(sums.paired):
        real, drawn = sums.pairs.misfits(sums.slack)
        worst = " × ".join(columns[at].name for at in sums.paired[real.mean(axis=1).argmax()])
        yield "worst pair", worst, real.max(axis=0), drawn.max(axis=0)
    if sums.squares is not None:
        yield _worst_group(sums, sums.squares, columns)
    real, drawn = sums.bins.misfits(sums.slack)
    yield "calibration", "", real.sum(axis=0), drawn.sum(axis=0)
    yield from ((name, "", real, drawn) for name, (real, drawn) in sums.shapes.items())


def _off_scale(column: EncodedColumn, levels: CellSums) -> _Statistic:
    """Find where a column's lower levels differ most in the shape of their classes' distribution.

    A shared scale can follow a shift to higher classes, but not more of both extremes.
    """
    spread = levels.variance.cumsum(axis=0)[:-1]
    share = spread / levels.variance.sum(axis=0).clip(1e-12)
    misfits = []
    for counts in (levels.observed, levels.replicated):
        excess = (counts - levels.expected).cumsum(axis=0)
        squares = (excess[:-1] - share * excess[-1]) ** 2 / (spread * (1 - share) + 1)
        misfits.append(squares.sum(axis=2).max(axis=0, initial=0))
    return "shared scale", column.name, misfits[0], misfits[1]


def _worst_group(sums: Tally, squares: Floats, columns: list[EncodedColumn]) -> _Statistic:
    """Set each level's summed residual against its rows' own scatter, and take the largest.

    Against the model's noise, a group would pass whose difference that noise has swallowed.
    """
    levels, rows = sums.levels, sums.level_rows.clip(1)[:, None]
    misses = np.array([levels.observed, levels.replicated])[..., 0] - levels.expected[..., 0]
    # A few rows may agree by chance, so add one row's variance to their scatter. Where the model
    # has inflated that variance, take its geometric mean with the median level's.
    one_row = (levels.variance[..., 0] + sums.slack) / rows
    one_row = np.minimum(one_row, np.sqrt(one_row * np.median(one_row, axis=0)))
    sizes = misses**2 / ((squares - misses**2 / rows).clip(0) + one_row)
    # Skewed outcomes make the ratio large by chance, in some levels more than in others.
    real, drawn = sizes / sizes[1].mean(axis=1, keepdims=True).clip(1)
    names = [column.name for column in columns for _ in column.levels]
    return "worst group", names[real.mean(axis=1).argmax()], real.max(axis=0), drawn.max(axis=0)


def _judged(found: list[_Statistic], shapes: Mapping[str, Shape]) -> pd.DataFrame:
    """Give each statistic its tail probability. A misfit fails only by being too large."""
    lines = []
    for kind, _, real, drawn in found:
        above, below = float(np.mean(drawn >= real - 1e-9)), float(np.mean(drawn <= real + 1e-9))
        tails = {"above": above, "below": below, "both": min(1.0, 2 * above, 2 * below)}
        if kind in shapes:
            tail = tails[shapes[kind].fails]
        elif kind == "rate":
            tail = tails["both"]
        else:
            tail = above or _beyond(real, drawn)
        lines.append((real.mean(), drawn.mean(), tail, tail >= _FALSE_ALARM / len(found)))
    index = pd.MultiIndex.from_tuples([line[:2] for line in found], names=["statistic", "item"])
    return pd.DataFrame(lines, index, ["observed", "replicated", "tail", "passed"])


def _beyond(real: Floats, drawn: Floats) -> float:
    """Estimate a tail that no replicate reached, from a Gamma with their mean and variance.

    Among hundreds of columns some outdo all the replicates by chance, and must not fail for it.
    """
    if drawn.std() <= 1e-9:
        return 0.0
    scale = drawn.var() / drawn.mean()
    return min(float(gammaincc(drawn.mean() / scale, real / scale).mean()), 1 / REPLICATES)


def _rates(sums: Tally, cells: CellSums, sizes: Ints, index: pd.Index, middle: Any) -> pd.DataFrame:
    """Turn cells' sums into means for each row, in the outcome's own units."""
    lower, upper = np.quantile(cells.replicated, BAND, axis=1)
    counts = {"observed": cells.observed.mean(axis=1), "expected": middle(cells.expected, axis=1)}
    rates = {
        name: sums.origin + sums.unit * (values / np.maximum(sizes, 1)[:, None]).ravel()
        for name, values in (counts | {"lower": lower, "upper": upper}).items()
    }
    return pd.DataFrame({"rows": sizes.repeat(lower.shape[1])} | rates, index)


def _calibration(sums: Tally, labels: list[Any], family: Family) -> pd.DataFrame:
    """Pool the draws' bins. One that holds under a row in the average draw is left out."""
    lines = {}
    for at, label in enumerate(labels):
        for tenth in np.flatnonzero(sums.bin_rows[..., at].mean(axis=1) >= 1):
            sizes = sums.bin_rows[tenth, :, at]
            real, drawn, expected, _ = (v[tenth, :, at] for v in vars(sums.bins).values())
            centre = expected.sum() / sizes.sum()
            noise = (drawn - expected)[sizes > 0] / sizes[sizes > 0]
            figures = np.array(
                [real.sum() / sizes.sum(), centre, *centre + np.quantile(noise, BAND)]
            )
            figures = np.clip(sums.origin + sums.unit * figures, *family.limits)
            lines[label, family.bin_name(sums.edges, int(tenth))] = sizes.mean(), *figures
    index = pd.MultiIndex.from_tuples(list(lines), names=["label", "bin"])
    names = ["rows", "observed", "expected", "lower", "upper"]
    return pd.DataFrame(list(lines.values()), index, names, dtype=float)


def _verdict(record: Record, statistics: pd.DataFrame, prior: bool, rows: int) -> str:
    kind, response = "prior" if prior else "posterior", record.training.response
    sample = f" (on {rows:,} of {response.size:,.0f} rows)" if rows < round(response.size) else ""
    if prior and _averages_learned_trees(record):
        sample = f" of its single trees{sample}"
    failed = statistics[~statistics["passed"]].reset_index()
    if failed.empty:
        return f"The model passes all {len(statistics)} {kind} predictive checks{sample}."
    items = {name: list(group["item"]) for name, group in failed.groupby("statistic")}
    family = record.family
    rate, coarse = family.average, items.get("between cuts", [])
    faults = {
        "rate": f"the overall {rate}",
        "column": f"the {rate}s within {quote(items.get('column', []), 5)}",
        "between cuts": f"the {rate}s between the cuts of {quote(coarse, 5)}",
        "worst pair": f"the interaction {quote(items.get('worst pair', []))}",
        "worst group": f"the {rate} of one level of {quote(items.get('worst group', []))}",
        "shared scale": f"how the classes are spread along {quote(items.get('shared scale', []))}",
        "calibration": f"the {rate}s among rows of like {family.quantity}",
    } | {name: shape.words for name, shape in family.shape_checks.items()}
    remedy = _remedy(record, prior)
    if items.keys() - {"calibration"} == {"between cuts"}:
        remedy = "The cuts are too coarse: leave out max_thresholds and cuts, or give more."
    if "shared scale" in items:
        remedy = (
            "One scale for all the classes does not fit there. Try family='categorical' with a "
            "ProductForest(), which gives each class a sum of its own."
        )
    if len(shapes := failed[failed["statistic"].isin(family.shape_checks)].set_index("statistic")):
        larger = shapes["observed"] > shapes["replicated"]
        remedy = family.remedy(dict(larger))
    return (
        f"The model fails {len(failed)} of {len(statistics)} {kind} predictive checks{sample}. It "
        f"does not reproduce {'; '.join(v for k, v in faults.items() if k in items)}. {remedy}"
    )


def _remedy(record: Record, prior: bool) -> str:
    """Name only what this model takes, for this family."""
    spec, takes = record.spec, {field.name for field in fields(record.spec)}
    given = not _is_learned(record)
    if prior:
        options = {
            "leaf_prior": "leaf_prior" in takes and bool(record.family.classes),
            "feature_prior": True,
            "split_prob": True,
            "what is given": given,
        }
        return f"These data surprise the prior: look at {_either(options)}."
    options = {
        "deeper trees": True,
        "more trees": "trees" in takes,
        "a structure with fewer given parts": given,
        "a ProductForest": not isinstance(spec, ProductForest),
    }
    return f"Try {_either(options)}."


def _either(options: Mapping[str, bool]) -> str:
    *others, last = (words for words, possible in options.items() if possible)
    return f"{', '.join(others)} or {last}"
