"""The sweep for counts whose log-mean is a term: Poisson, or negative binomial."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import copy, sum_over
from pymc_forest.kernels.compile import kernel, method, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts, draw_step
from pymc_forest.kernels.effects import STEPS, Level, Term, level_ratio
from pymc_forest.kernels.elementary import dot, log, log_gamma
from pymc_forest.kernels.factors import (
    Factors,
    expand,
    log_likelihood,
    start_products,
    step_scales,
    update_factors,
)
from pymc_forest.kernels.metropolis import Scene
from pymc_forest.kernels.visits import Columns, draw_columns


class Events(NamedTuple):
    """Poisson counts. For them the stand-in's likelihood is exact."""

    counts: Floats  # (position,)


class DispersedEvents(NamedTuple):
    """Negative binomial counts, whose variance is μ + μ² / α."""

    counts: Floats  # (position,)
    alpha: Level


@log_likelihood.register(Events)
def _poisson(events: Events, data: Data, mean: Floats, room: Floats) -> float:
    for position in range(room.size):
        room[position] = events.counts[position] * log(mean[position]) - mean[position]
    return dot(data.weight, room)


@expand.register(Events)
def _expand_poisson(events: Events, data: Data, mean: Floats, shape: Floats, rate: Floats) -> None:
    for position in range(shape.size):
        shape[position] = data.weight[position] * events.counts[position]
        rate[position] = data.weight[position] * mean[position]


@log_likelihood.register(DispersedEvents)
def _dispersed(events: DispersedEvents, data: Data, mean: Floats, room: Floats) -> float:
    alpha = math.exp(events.alpha.log_value[0])
    for position in range(room.size):
        count, ratio = events.counts[position], mean[position] * (1 / alpha)
        room[position] = count * log(ratio) - (count + alpha) * log(1 + ratio)
    return dot(data.weight, room)


@expand.register(DispersedEvents)
def _expand_dispersed(
    events: DispersedEvents, data: Data, mean: Floats, shape: Floats, rate: Floats
) -> None:
    """The stand-in is Poisson, with each row weighed by its mean over its variance."""
    alpha = math.exp(events.alpha.log_value[0])
    for position in range(shape.size):
        weight = data.weight[position] * alpha / (alpha + mean[position])
        shape[position], rate[position] = weight * events.counts[position], weight * mean[position]


@method(inlined=False)
def _step_dispersion(events: Any, rng: Generator, data: Data, factors: Factors) -> Any:
    """Update any dispersion, and return the log-likelihood but for its constant."""
    return log_likelihood(events, data, factors.product, factors.room)


@_step_dispersion.register(DispersedEvents)
def _step_alpha(events: DispersedEvents, rng: Generator, data: Data, factors: Factors) -> float:
    level, current = events.alpha, _with_dispersion(events, data, factors)
    reach = (4 + sum_over(data.rows, data.weight)) ** -0.25  # the data may say much of α, or little
    for _ in range(STEPS):
        step, old = reach * draw_step(rng), level.log_value[0]
        ratio = level_ratio(level, step)
        level.log_value[0] += step
        proposed = _with_dispersion(events, data, factors)
        if accepts(rng, ratio + proposed - current):
            current = proposed
        else:
            level.log_value[0] = old
    return current


@routine
def _with_dispersion(events: DispersedEvents, data: Data, factors: Factors) -> float:
    alpha, room = math.exp(events.alpha.log_value[0]), factors.room
    total, empty = log_likelihood(events, data, factors.product, room), log_gamma(alpha)
    for position in range(room.size):
        room[position] = log_gamma(events.counts[position] + alpha) - empty
    return float(total + dot(data.weight, room))


@kernel
def sweep_rates(
    rng: Generator,
    term: Term,
    factors: Factors,
    events: Any,
    log_base: Floats,
    columns: Columns,
    scene: Scene,
    sweeps: int,
    edits: int,
    exact: bool,
) -> float:
    """Update every variable, and return the log-likelihood but for its constant.

    ``log_base`` (position,) is the logarithm of the base rate times the exposure.
    """
    data, priors, forest, work = scene
    copy(data.rows, work.path[0])
    start_products(term, factors, log_base, scene)
    total = 0.0
    for _ in range(sweeps):
        if work.halt[0]:
            break
        update_factors(rng, term, factors, events, scene, edits, exact)
        step_scales(rng, term, factors, log_base, events, scene)
        draw_columns(rng, columns, priors, forest)
        total = _step_dispersion(events, rng, data, factors)
    return total
