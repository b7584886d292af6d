"""NUTS for a model's own variables, together with the level of each term.

A term can carry the overall level, and so can an intercept. Their sum is known closely and their
difference hardly at all, so steps that take turns would crawl. Here NUTS also moves each term's
mean over the rows, which shifts all its reached leaves alike, and its metric learns how the other
variables follow. The trees are evaluated once for a draw, not once for each gradient.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.random import Generator
from pymc.blocking import PointType
from pymc.model.core import ValueGradFunction
from pymc.step_methods.hmc.quadpotential import QuadPotential
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors

from pymc_forest.graphs.detaching import CutModel
from pymc_forest.graphs.recognition import members
from pymc_forest.kernels.arrays import Floats
from pymc_forest.samplers.interrupts import uninterrupted
from pymc_forest.steps.term_step import Reader
from pymc_forest.steps.tree_steps import Step

_FIRST_WINDOW, _GROWTH = 20, 1.4  # in draws; each estimate uses the later half of those so far
_LAST_SHARE = 0.85  # of tuning. The rest is for the step size alone.


class ShearedPotential(QuadPotential):  # type: ignore[misc]
    """A metric that is diagonal once the variables are regressed on the levels, which come last."""

    def __init__(self, variables: int, levels: int, dtype: str) -> None:
        super().__init__(rng=None)
        self.variables, self.levels, self.dtype, self.tune = variables, levels, dtype, 0
        self.reset()

    def reset(self) -> None:
        self.slopes = np.zeros((self.variables, self.levels))
        self.variance = np.ones(self.variables + self.levels)
        self._samples: list[Floats] = []
        self._due = _FIRST_WINDOW

    def velocity(self, x: Floats, out: Floats | None = None) -> Floats:
        out = np.multiply(self.variance, x, out=out, dtype=self.dtype)
        own, levels = slice(self.variables), slice(self.variables, None)
        with np.errstate(invalid="ignore", over="ignore"):  # NUTS finds its own divergences
            out[levels] += self.variance[levels] * (x[own] @ self.slopes)
            out[own] += self.slopes @ out[levels]
        return out

    def energy(self, x: Floats, velocity: Floats | None = None) -> float:
        return float(x @ (self.velocity(x) if velocity is None else velocity)) / 2

    def velocity_energy(self, x: Floats, v_out: Floats) -> float:
        return self.energy(x, self.velocity(x, v_out))

    def random(self) -> Floats:
        momentum = self.rng.normal(size=len(self.variance)) / np.sqrt(self.variance)
        momentum[self.variables :] -= momentum[: self.variables] @ self.slopes
        return np.asarray(momentum, self.dtype)

    def update(self, sample: Floats, grad: Floats, tune: bool) -> None:
        last = int(_LAST_SHARE * self.tune)
        if not tune or len(self._samples) >= last:
            return
        self._samples.append(sample.copy())
        if len(self._samples) == min(self._due, max(last, _FIRST_WINDOW)):
            self._due = int(_GROWTH * self._due)
            self._estimate(np.array(self._samples[len(self._samples) // 2 :], float))

    def _estimate(self, samples: Floats) -> None:
        samples -= samples.mean(axis=0)
        own, levels = np.split(samples, [self.variables], axis=1)
        self.slopes = np.linalg.lstsq(levels, own)[0].T
        own -= levels @ self.slopes.T
        found = samples.var(axis=0)
        self.variance = np.where(found > 0, found, self.variance)


class LevelNUTS(pm.NUTS):  # type: ignore[misc]
    """NUTS on some of a model's variables and its terms' levels."""

    def __init__(
        self,
        vars: list[Any],
        *,
        model: pm.Model,
        detached: CutModel,
        initial_point: PointType,
        compile_kwargs: dict[str, Any],
        **options: Any,
    ) -> None:
        self.readers = [Reader(term) for term in detached.terms.values()]
        log_density = pt.add(*(factor.sum() for factor in detached.factors.values()))
        used = set(ancestors([log_density])) - set(vars)
        held = {value: initial_point[value.name] for value in model.value_vars if value in used}
        levels = []
        for reader in self.readers:
            name, dtype = reader.input.name, pytensor.config.floatX
            rows, parts = reader.shape
            level = pt.vector(f"{name}level", dtype=dtype, shape=(parts,))
            prior = pt.matrix(f"{name}prior", dtype=dtype, shape=(2, parts))
            centred = reader.input.type(f"{name}centred")
            log_density = graph_replace(log_density, {reader.input: centred + level}, strict=False)
            log_density -= pt.sum((level - prior[0]) ** 2 / (2 * prior[1]))
            held[centred] = np.zeros((rows, parts), centred.dtype)
            held[prior] = np.ones((2, parts), dtype)
            levels.append(level)
        zeros = {level.name: np.zeros(level.type.shape, level.dtype) for level in levels}
        function = ValueGradFunction(
            [log_density],
            [*vars, *levels],
            held,
            model=model,
            initial_point=initial_point | zeros,
            ravel_inputs=True,
            **compile_kwargs,
        )
        size = sum(initial_point[value.name].size for value in vars)
        super().__init__(
            vars,
            model=model,
            logp_dlogp_func=function,
            potential=ShearedPotential(size, sum(map(len, zeros.values())), function.dtype),
            initial_point=initial_point,
            **options,
        )
        self.var_names = tuple(value.name for value in (*vars, *levels))
        # Steps run in the order of their first variables, and PyMC writes a logp of 0 unless it
        # comes from the last of them. None is better than that.
        priors = [rv for member in detached.terms for rv in members(model)[member].values()]
        order, self.log_prior = model.value_vars.index, None
        if min(map(order, vars)) > min(order(model.rvs_to_values[rv]) for rv in priors):
            self.log_prior = model.compile_fn(
                model.logp(priors),
                inputs=model.value_vars,
                on_unused_input="ignore",
                **compile_kwargs,
            )
        else:
            self.stats_dtypes_shapes: dict[str, Any] = _without_logp(self.stats_dtypes_shapes)
            self.stats_dtypes: list[dict[str, Any]] = [
                _without_logp(stats) for stats in self.stats_dtypes
            ]

    def setup_chain(self, rng: Generator, tune: int, draws: int) -> None:
        """Start afresh: chains share nothing."""
        super().setup_chain(rng, tune, draws)
        self.potential.tune = tune
        self.potential.reset()
        for reader in self.readers:
            reader.start()

    def step(self, point: PointType) -> Step:
        """Make one draw."""
        more = {}
        with uninterrupted():
            for reader in self.readers:
                name, values = reader.input.name, reader.values(point)
                level = values.mean(axis=0).astype(self.potential.dtype)
                change, variance = reader.chain.shift(0 * level)
                more[f"{name}level"], more[f"{name}centred"] = level, values - level
                more[f"{name}prior"] = np.array([level + change, variance], level.dtype)
        moved, stats = super().step(point | more)
        with uninterrupted():
            for reader in self.readers:
                name, leaf = f"{reader.input.name}level", reader.names["leaf"]
                reader.chain.shift(moved[name] - more[name])
                moved[leaf] = reader.chain.state.write_trees()["leaf"].astype(point[leaf].dtype)
                mean, variance = more[f"{reader.input.name}prior"]
                stats[0]["model_logp"] += np.sum((moved[name] - mean) ** 2 / (2 * variance))
        # NUTS saw only the levels' priors. The model's own logp has the whole terms' instead.
        moved = {name: moved[name] for name in point}
        if self.log_prior is None:
            return moved, [_without_logp(stats[0])]
        stats[0]["model_logp"] += self.log_prior(moved)
        return moved, stats


def _without_logp(stats: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in stats.items() if name != "model_logp"}
