"""The chain of a term. Its likelihood is someone else's model, which the kernel calls back."""

import ctypes
from typing import NamedTuple, Protocol

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.sums import SumPlan
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import copy
from pymc_forest.kernels.lanes import call_back
from pymc_forest.samplers.additive.chain import SumChain
from pymc_forest.samplers.additive.likelihood import Expansion, expand, is_by_row, log_likelihood
from pymc_forest.samplers.additive.shared import shift_leaves
from pymc_forest.samplers.table import Packed

_ANSWER = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64)
# A precision is the fall in a row's slope between two points. They are this far from its value: in
# standard deviations of the average row's likelihood, or at most in the term's scales.
_SPACING, _MOST_SPACING = 0.5, 0.3


class Callback(NamedTuple):
    """A function of a part, which fills in an expansion and returns the log-likelihood."""

    address: int
    asked: Expansion


@expand.register(Callback)
def _expand(model: Callback, total: Floats, part: int, at: Expansion, weight: Floats) -> float:
    copy(at.values, model.asked.values)
    found = call_back(model.address, part)
    copy(model.asked.slope, at.slope)
    copy(model.asked.precision, at.precision)
    return float(found)


@is_by_row.register(Callback)
def _is_by_row(model: Callback) -> bool:
    return False


@log_likelihood.register(Callback)
def _log_likelihood(
    model: Callback, total: Floats, part: int, at: Expansion, weight: Floats
) -> float:
    return float(expand(model, total, part, at, weight))


class OwnModel(Protocol):
    """The log-probability as a function of one term's values (row, part), with all else held."""

    def log_density(self, values: Floats) -> float:
        """Return it, up to a constant."""

    def slope(self, values: Floats) -> Floats:
        """Return its derivative by each value."""


class _Flat:
    """No likelihood."""

    def log_density(self, values: Floats) -> float:
        return 0.0

    def slope(self, values: Floats) -> Floats:
        return np.zeros_like(values)


class TermChain(SumChain[SumPlan]):
    """Updates a term under whatever `model` it has been given."""

    full_sweeps, most_passes, visits_a_sweep = 6, 100, 400
    model: OwnModel = _Flat()

    def _likelihood(self) -> Callback:
        self._function, self._failure = _ANSWER(self._answer), list[BaseException]()
        self._spacing = _MOST_SPACING * self.plan.expected_scales
        address = ctypes.cast(self._function, ctypes.c_void_p).value
        return Callback(address or 0, Expansion(*np.zeros((4, len(self.data.weight)))))

    @classmethod
    def warm_up(cls, plan: SumPlan, table: Packed) -> None:
        super().warm_up(plan, table)
        chain = cls(plan, table, 1)
        chain.shift(np.zeros(len(chain.values().T)))

    def values(self) -> Floats:
        """Return the term's values (row, part)."""
        return np.ascontiguousarray(self.totals()[:, : len(self.table.response)].T)

    def shift(self, change: Floats) -> tuple[Floats, Floats]:
        """Add to each part's values, through all its reached leaves alike.

        Return the mean and variance of the leaves' prior, as a Normal in a further change.
        """
        gain = self.plan.expected_scales * np.sqrt(self.plan.trees_of_parts)
        leaves, total = np.transpose(
            [
                shift_leaves(self.parts, part, self.scene.forest, self.kernel.leaves, shift)
                for part, shift in enumerate(change / gain)
            ]
        )
        self._added_up = -1
        return -gain * total / leaves, gain**2 / leaves

    def take_acceptance(self) -> float:
        """Return the share of visits that were accepted since this was last asked."""
        counts = self.kernel.blocks.accepted
        share, counts[:] = counts[0] / counts[1], 0
        return float(share)

    def _sweep(self, rng: Generator, tuning: bool, sweeps: int) -> float:
        self._tuning = tuning
        with np.errstate(all="ignore"):
            super()._sweep(rng, tuning, sweeps)
        if self._failure:
            raise self._failure[0]
        return np.nan

    def _misfit(self) -> tuple[float, float]:
        return 0.0, 0.0

    def _log_likelihood(self) -> float:
        return np.nan

    def _answer(self, part: int) -> float:
        """An exception cannot pass through the kernel, so it waits until that has returned."""
        try:
            return np.nan if self._failure else self._expand(part)
        except BaseException as error:
            self._failure.append(error)
            return np.nan

    def _expand(self, part: int) -> float:
        own, slope, precision, _ = (a[: len(self.table.response)] for a in self.likelihood.asked)
        values, spacing, slopes = self.parts.total[:, : len(own)].T.copy(), self._spacing[part], []
        for side in (-1, 1, 0):
            values[:, part] = own + side * spacing
            slopes.append(self.model.slope(values)[:, part])
        slope[:], precision[:] = slopes[2], (slopes[0] - slopes[1]) / (2 * spacing)
        # A row that curves the wrong way still pulls. One that is not finite says nothing.
        slope[~np.isfinite(slope)] = precision[~(np.isfinite(precision) & (precision > 0))] = 0
        if self._tuning:
            least = (_SPACING / _MOST_SPACING / self.plan.expected_scales[part]) ** 2
            wanted = _SPACING / np.sqrt(max(precision.mean(), least))
            self._spacing[part] *= np.clip(wanted / spacing, 0.5, 2) ** 0.05
        return self.model.log_density(values)
