"""The sweep for Normal rows whose mean is one term, and whose noise varies with a second.

A row's variance is v = least + 1 / ρ, where ρ is the second term's exponential over σ². Without
that floor, rows that the mean fits exactly would make the posterior improper.
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.additive import backfit, subtract
from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.bitsets import copy, sum_over
from pymc_forest.kernels.compile import inline, kernel, routine
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import accepts, draw_step
from pymc_forest.kernels.effects import (
    STEPS,
    Level,
    Term,
    leaf_scale,
    level_ratio,
    step_scale,
    sum_leaves,
)
from pymc_forest.kernels.elementary import dot, log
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


class Errors(NamedTuple):
    """The rows, as the noise sees them."""

    residual: Floats  # (position,)
    least: float


class Regression(NamedTuple):
    """The outcomes, and both terms."""

    centred: Floats  # (position,) the outcome less the base
    errors: Errors
    precision: Floats  # (position,)
    log_base: Floats  # (position,) -2 log σ
    mean: Term
    noise: Term
    sigma: Level
    factors: Factors


@log_likelihood.register(Errors)
def _log_likelihood(errors: Errors, data: Data, product: Floats, room: Floats) -> float:
    residual, least = errors
    for position in range(room.size):
        precision = product[position] / (1 + least * product[position])
        room[position] = log(precision) - precision * residual[position] ** 2
    return dot(data.weight, room) / 2


@expand.register(Errors)
def _expand(errors: Errors, data: Data, product: Floats, shape: Floats, rate: Floats) -> None:
    residual, least = errors
    for position in range(shape.size):
        share = 1 / (1 + least * product[position])  # of the variance, that is not the floor
        shape[position] = data.weight[position] * share / 2
        rate[position] = shape[position] * share * product[position] * residual[position] ** 2


@kernel
def sweep_regression(
    rng: Generator,
    model: Regression,
    columns: Columns,
    scene: Scene,
    sweeps: int,
    edits: int,
    exact: bool,
) -> float:
    """Update every variable, and return the log-likelihood but for its constant."""
    data, priors, forest, work = scene
    errors, factors, precision = model.errors, model.factors, model.precision
    copy(data.rows, work.path[0])
    copy(model.centred, errors.residual)
    subtract(model.mean, scene, errors.residual, 1.0)
    _set_base(model)
    start_products(model.noise, factors, model.log_base, scene)
    for _ in range(sweeps):
        if work.halt[0]:
            break
        for position in range(precision.size):
            product = factors.product[position]
            precision[position] = data.weight[position] * product / (1 + errors.least * product)
        backfit(rng, model.mean, errors.residual, precision, scene, edits)
        step_scale(rng, model.mean, forest)
        _step_sigma(rng, model, data)
        update_factors(rng, model.noise, factors, errors, scene, edits, exact)
        _trade_level(rng, model, scene)
        step_scales(rng, model.noise, factors, model.log_base, errors, scene)
        draw_columns(rng, columns, priors, forest)
    return float(log_likelihood(errors, data, factors.product, factors.room))


@inline
def _set_base(model: Regression) -> None:
    for position in range(model.log_base.size):
        model.log_base[position] = -2 * model.sigma.log_value[0]


@routine
def _step_sigma(rng: Generator, model: Regression, data: Data) -> None:
    """Walk in log σ."""
    product, trial, room = model.factors.product, model.factors.trial, model.factors.room
    current = log_likelihood(model.errors, data, product, room)
    reach = 2 / math.sqrt(4 + sum_over(data.rows, data.weight))
    for _ in range(STEPS):
        step = reach * draw_step(rng)
        factor = math.exp(-2 * step)
        for position in range(trial.size):
            trial[position] = product[position] * factor
        proposed = log_likelihood(model.errors, data, trial, room)
        if accepts(rng, level_ratio(model.sigma, step) + proposed - current):
            model.sigma.log_value[0] += step
            copy(trial, product)
            current = proposed


@routine
def _trade_level(rng: Generator, model: Regression, scene: Scene) -> None:
    """Add δ to every z of the noise, and k δ to log σ, so that no row notices. δ is Normal."""
    term, sigma = model.noise, model.sigma
    leaves, total, _ = sum_leaves(term, scene.forest, 1.0, 0.0)
    k, strength = term.trees * leaf_scale(term) / 2, 1 / sigma.prior[1] ** 2
    precision = leaves + strength * k**2
    pull = -total - strength * k * (sigma.log_value[0] - sigma.prior[0])
    delta = (pull + math.sqrt(precision) * rng.standard_normal()) / precision
    sum_leaves(term, scene.forest, 1.0, delta)
    sigma.log_value[0] += k * delta
    _set_base(model)
