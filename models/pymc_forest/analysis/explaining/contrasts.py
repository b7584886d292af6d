"""What changes in the mean prediction between two values of a column."""

from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
import xarray as xr
from scipy import sparse

from pymc_forest.analysis.columns import EncodedColumn, shown_axis
from pymc_forest.analysis.explaining import correction
from pymc_forest.analysis.explaining.propensity import Population
from pymc_forest.analysis.explaining.study import FEW_VALUES, Setting, Study
from pymc_forest.errors import InputError
from pymc_forest.features.levels import levels_of
from pymc_forest.kernels.arrays import Bools, Floats, Ints
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.inputs.tables import encode_weighted
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.summaries import summarised
from pymc_forest.threads import in_threads

_MOST_SUBGROUPS = 200
_PIECES = 32  # of the work, each of which holds a sum for every draw and subgroup


class Subgroups(NamedTuple):
    """The sets of rows that each get an average. A row that is in none has -1."""

    column: str | None
    labels: list[str]
    of_rows: Ints
    of_training: Ints

    @classmethod
    def of(cls, study: Study, by: Any, rows: Population) -> Self:
        """Part rows by a column's levels, or by the quartiles of a number with many values."""
        both, binarizer = (rows, study.rows), study.record.schema.binarizer
        if by is None:
            return cls(None, [""], *(np.zeros(len(own.weights), np.int64) for own in both))
        if np.ndim(by):
            raise InputError(f"by must name one column, not {by!r}.")
        column, encoding = EncodedColumn.of(binarizer, by), binarizer._encoding(by)
        asked = np.arange(len(encoding.conditions))
        kinds = np.array([condition.kind for condition in encoding.conditions])
        if column.scale > FEW_VALUES and len(cuts := asked[kinds == "above"]):
            above = study.rows.weights @ study.rows.features[:, column.span][:, cuts]
            gaps = above / study.rows.weights.sum() - np.array([[0.25], [0.5], [0.75]])
            asked = np.union1d(cuts[np.abs(gaps).argmin(axis=1)], asked[kinds == "missing"])
            kept = tuple(encoding.conditions[at] for at in asked)
            coarse = replace(encoding, conditions=kept, ruler=None)
            column = replace(column, levels=levels_of(coarse), ruled=False)
        codes = [column.places(own.features[:, column.span][:, asked]) for own in both]
        present = pd.Index(np.unique(codes[0][(codes[0] >= 0) & (rows.weights > 0)]))
        if not 1 <= len(present) <= _MOST_SUBGROUPS:
            raise InputError(
                f"These rows have {len(present):,} known levels of {column.name!r}, but by takes "
                f"from 1 to {_MOST_SUBGROUPS}. Give other rows, or another column."
            )
        labels = [column.levels[at].label for at in present]
        return cls(column.name, labels, *(present.get_indexer(pd.Index(own)) for own in codes))

    def shares(self, weights: Floats) -> sparse.csc_array:
        """Return each row's share (subgroup, row) of its subgroup's average."""
        own = self.of_rows[rows := np.flatnonzero(self.of_rows >= 0)]
        shares = weights[rows] / np.bincount(own, weights[rows])[own]
        return sparse.csc_array((shares, (own, rows)), (len(self.labels), len(weights)))


def contrast(
    record: Record, name: str, values: tuple[Any, Any], table: Any, prob: float, by: Any = None
) -> xr.Dataset:
    """Predict each row with either value in the same draws; see `Fit.contrast`."""
    prob, schema = checked_prob(prob), record.schema
    column = EncodedColumn.of(schema.binarizer, name)
    before, after = settings = [Setting.of(schema.binarizer, column, value) for value in values]
    if np.array_equal(before.pattern, after.pattern):
        raise InputError(
            f"The fit cannot tell {values[0]!r} from {values[1]!r} in {column.name!r}: it takes "
            f"both as {column.levels[before.level].label}. Give values that differ more, or fit "
            "again with a cut between them."
        )
    study = Study(record, column, settings)
    rows = study.rows
    index: pd.Index = pd.RangeIndex(len(rows.weights))
    if table is not None:
        index, features, exposure, weights = encode_weighted(schema, table)
        rows = Population(features, exposure, weights)
    subgroups, predictor = Subgroups.of(study, by, rows), Predictor.of(record)
    shares = subgroups.shares(rows.weights)
    by_row, draws = _changes(study, predictor, rows, shares, prob)
    effect, corrected = shares @ by_row[0], np.zeros(len(subgroups.labels), bool)
    if correction.can_be_corrected(study):
        corrected, added = _corrections(study, predictor.spread, rows, subgroups)
        own = draws
        if study.assigned:
            new = rows._replace(features=study.anonymous(rows.features))
            own = _changes(study, predictor.spread, new, shares, prob)[1]
        draws[:, corrected] = own[:, corrected] + added * (shares @ rows.exposure)[corrected, None]
        effect[corrected] = draws[:, corrected].mean(axis=0)
    _, lower, upper = summarised(draws, prob)
    averages = {"effect": effect, "lower": lower, "upper": upper}
    singles = zip(("row_effect", "row_lower", "row_upper"), by_row, strict=True)
    variables: dict[str, Any] = {key: (("level", "label"), v) for key, v in averages.items()}
    variables |= {key: (("row", "label"), v) for key, v in singles}
    by_chain = draws.reshape(*record.draws.shape, *draws.shape[1:])
    variables["effect_draws"] = ("chain", "draw", "level", "label"), by_chain
    variables["corrected"] = "level", corrected
    coords = {"row": index.to_flat_index().to_numpy(), "overlap": ("row", study.overlap(rows))}
    facts: dict[str, Any] = {"column": column.name, "from": before.words, "to": after.words}
    interval = "credible interval" if corrected.all() else record.plan.interval
    facts |= {"interval": interval, "prob": prob} | record.family.conditions
    found = shown_axis(record, xr.Dataset(variables, coords | record.sample, facts))
    if by is None:
        return found.squeeze("level")
    return found.assign_coords(level=subgroups.labels).assign_attrs(by=subgroups.column)


def _changes(
    study: Study, predictor: Predictor, rows: Population, shares: sparse.csc_array, prob: float
) -> tuple[Floats, Floats]:
    """Return the model's estimates (3, row, quantity), and its means (draw, subgroup, quantity)."""
    quantities, draws = len(study.record.family.shown), len(predictor.picks)
    by_row = np.empty((3, len(rows.weights), quantities))

    def change(source: Predictor, part: slice) -> Floats:
        both = (study.column.set_to(rows.features[part], each.pattern) for each in study.settings)
        old, new = map(source.shown, both)
        return np.asarray((new - old) * rows.exposure[part, None])

    def fill(parts: list[slice]) -> Floats:
        total = np.zeros((shares.shape[0], draws * quantities))
        for part in parts:
            by_row[:, part] = summarised(own := change(predictor.spread, part), prob)
            if predictor.spread is not predictor:
                by_row[0, part] = change(predictor, part).mean(axis=0)
            total += shares[:, part] @ own.swapaxes(0, 1).reshape(own.shape[1], -1)
        return total

    parts = predictor.slices(len(rows.weights))
    total = np.sum(in_threads(fill, [parts[at::_PIECES] for at in range(_PIECES) if parts[at:]]), 0)
    return by_row, total.reshape(-1, draws, quantities).swapaxes(0, 1)


def _corrections(
    study: Study, predictor: Predictor, rows: Population, subgroups: Subgroups
) -> tuple[Bools, Floats]:
    """Mark the subgroups with rows enough, and return what their draws gain for unit exposure."""
    member, lines = correction.membership(study, rows), []
    for at in range(len(subgroups.labels)):
        inside = subgroups.of_training == at
        some = rows if subgroups.column is None else rows.taking(subgroups.of_rows == at)
        among = inside | (subgroups.column == study.column.name)
        own = None if member is None else member * inside
        lines.append(sparse.csr_array(correction.balancing(study, some, own, among)))
    corrected = np.array([line.nnz > 0 for line in lines])
    if not corrected.any():
        return corrected, np.zeros((1, 0, 1))
    weights = sparse.vstack([line for line in lines if line.nnz], format="csr")
    means = correction.corrections(study, predictor, weights)
    return corrected, means[:, 1::2] - means[:, ::2]
