"""Why a row gets its prediction: each column's Shapley value."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from pymc_forest.analysis.columns import columns_of, rows_to_use, shown_axis
from pymc_forest.kernels.arrays import Bools, Floats
from pymc_forest.messages import show
from pymc_forest.posterior.frames import checked_prob
from pymc_forest.posterior.inputs.tables import encode
from pymc_forest.posterior.predict import Predictor
from pymc_forest.posterior.record import Record
from pymc_forest.posterior.summaries import summarised
from pymc_forest.samplers.routing import Rows, totals
from pymc_forest.samplers.sharing import Reference, shapley_values
from pymc_forest.threads import in_threads

SHOWN_ROWS = 256
_BLOCK_VALUES, _BLOCK_ROWS = 12_000_000, 512


@dataclass(frozen=True, eq=False)
class Explainer:
    """Some draws on the scale on which their trees add."""

    predictor: Predictor  # whose terms are those of the shown quantities
    origin: Floats  # (quantity,)

    @classmethod
    def of(cls, predictor: Predictor) -> Self:
        """Keep the parts of a predictor's sums that are explained."""
        origin = predictor.plan.additive[1]
        return cls(replace(predictor, sums=predictor.sums.last(len(origin))), origin)

    def _relative(self, values: Floats) -> Floats:
        """Under a softmax, only differences between the classes (..., quantity) count."""
        if self.predictor.plan.renormalises and len(self.origin) > 1:
            return np.asarray(values - values.mean(axis=-1, keepdims=True))
        return values

    def totals(self, features: Bools) -> Floats:
        """Return (draw, row, quantity)."""
        plan, sums = self.predictor.plan, self.predictor.sums
        own = np.atleast_3d(totals(plan, sums, Rows.of(plan, features)))
        base, shares = plan.on_scale(self._start, own[:, :, None])
        return self._relative(base[:, None] + shares[:, :, 0])

    @property
    def _start(self) -> Floats:
        """What is added to each draw's trees, (draw, part)."""
        level = self.predictor.sums.level
        return self.origin[None] if level is None else self.origin + level[:, -len(self.origin) :]

    def contributions(self, features: Bools, background: Reference) -> tuple[Floats, Floats]:
        """Return the base (draw, quantity), and the shares (draw, row, column, quantity)."""
        plan, sums = self.predictor.plan, self.predictor.sums
        base, shares = shapley_values(plan, sums, Rows.of(plan, features), background)
        base, shares = plan.on_scale(base + self._start, np.moveaxis(shares, -1, 1))
        return self._relative(base), self._relative(shares)


def explain(record: Record, table: Any, prob: float, draws: int | None) -> xr.Dataset:
    """Share each row's prediction among the columns; see `Fit.explain`."""
    prob, binarizer = checked_prob(prob), record.schema.binarizer
    frame = None if table is None else binarizer._frame(table, binarizer.columns)
    index, features = (
        rows_to_use(record, None, SHOWN_ROWS) if frame is None else encode(record.schema, frame)
    )
    predictor, training = Predictor.of(record, draws), record.training
    background = Reference.of(record.plan, training.features, training.response.row_weights)
    whole, spread = Explainer.of(predictor), Explainer.of(predictor.spread)
    shape = len(binarizer.columns), record.plan.explained
    shares, (base, total) = np.empty((3, len(index), *shape)), np.empty((2, len(index), shape[1]))

    def fill(rows: slice) -> None:
        bases, by_draw = spread.contributions(features[rows], background)
        shares[:, rows] = summarised(by_draw, prob)
        if predictor.spread is not predictor:
            bases, by_draw = whole.contributions(features[rows], background)
            shares[0, rows] = by_draw.mean(axis=0)
        base[rows] = bases.mean(axis=0)
        total[rows] = whole.totals(features[rows]).mean(axis=0)

    size = int(np.clip(_BLOCK_VALUES // (len(predictor.picks) * np.prod(shape)), 1, _BLOCK_ROWS))
    in_threads(fill, [slice(start, start + size) for start in range(0, len(index), size)])
    names, axes = ("contribution", "lower", "upper"), ("row", "column", "label")
    variables: dict[str, Any] = {name: (axes, v) for name, v in zip(names, shares, strict=True)}
    variables |= {"base": (axes[::2], base), "total": (axes[::2], total)}
    coords = {
        "row": index.to_flat_index().to_numpy(),
        "column": np.array(binarizer.columns, object),
        "value": (axes[:2], _levels(record, features) if frame is None else _cells(record, frame)),
    }
    facts = {"scale": record.plan.additive[0], "interval": record.plan.interval, "prob": prob}
    return shown_axis(record, xr.Dataset(variables, coords, facts))


def _levels(record: Record, features: Bools) -> np.ndarray:
    """Name the rows' levels, which are all that a fit keeps of its training rows."""
    cells = []
    for column in columns_of(record):
        labels = [*(level.label for level in column.levels), "other"]  # a code of -1 takes the last
        cells.append(np.array(labels, object)[column.codes(features)])
    return np.column_stack(cells)


def _cells(record: Record, frame: pd.DataFrame) -> np.ndarray:
    cells = frame[list(record.schema.binarizer.columns)].astype(object)
    return np.asarray(cells.map(_brief).where(cells.notna(), "missing").to_numpy(object))


def _brief(cell: object) -> str:
    long = isinstance(cell, float) and not cell.is_integer()
    return show(float(f"{cell:.8g}") if long else cell)
