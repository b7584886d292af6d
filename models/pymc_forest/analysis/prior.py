"""Independent draws from a model's prior, as a record that predicts like any other."""

from dataclasses import replace
from functools import singledispatch
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from pymc_forest.graphs.plans import MixturePlan, Plan, ProductPlan
from pymc_forest.kernels.arrays import Floats, Ints
from pymc_forest.kernels.heap import STOP
from pymc_forest.kernels.hyper import LEAST_C
from pymc_forest.posterior.record import Draws, Record
from pymc_forest.posterior.trees import HIGHEST, LOWEST, Trees


class _Upper(NamedTuple):
    """Draws of what stands above the trees."""

    alpha: Floats  # (draw, class)
    feature: Floats  # (line, feature) probabilities
    line: Ints  # (draw × tree,) the line that each tree uses
    others: dict[str, Floats]  # (draw, ...) by role


@singledispatch
def _draw_upper(plan: Plan, draws: int, rng: Generator) -> _Upper:
    line = np.arange(draws * plan.trees) % len(plan.feature)
    return _Upper(np.tile(plan.alpha, (draws, 1)), plan.feature, line, {})


@_draw_upper.register
def _(plan: MixturePlan, draws: int, rng: Generator) -> _Upper:
    upper = _draw_upper.dispatch(Plan)(plan, draws, rng)
    if plan.weight_concentration:
        alpha = np.full((draws, plan.trees), plan.weight_concentration)
        upper.others["weight"] = _dirichlet(alpha, rng)
    return upper


@_draw_upper.register
def _(plan: ProductPlan, draws: int, rng: Generator) -> _Upper:
    c = rng.lognormal(np.log(plan.alpha[0]), plan.concentration_spread, draws)
    columns = plan.open_columns()
    feature = _dirichlet(np.tile(columns.alpha, (draws, 1)), rng)[:, columns.place] * columns.share
    line = np.arange(draws).repeat(plan.trees)
    return _Upper(np.outer(LEAST_C + c, np.ones(plan.classes)), feature, line, {"concentration": c})


def _dirichlet(alpha: Floats, rng: Generator) -> Floats:
    # Gamma(a) = Gamma(a + 1) U^(1/a), which in logarithms survives a tiny a.
    log_gamma = np.log(rng.gamma(alpha + 1)) - rng.exponential(size=alpha.shape) / alpha
    gamma = np.exp(log_gamma - log_gamma.max(axis=-1, keepdims=True))
    drawn: Floats = (gamma / gamma.sum(axis=-1, keepdims=True)).clip(LOWEST, HIGHEST)
    return drawn


def prior_record(record: Record, draws: int, rng: Generator) -> Record:
    """Return the record with prior draws in place of its own. Trees grow a level at a time."""
    plan = record.plan
    upper = _draw_upper(plan, draws, rng)
    # Line i runs from i to i + 1, so that one search serves every line.
    cumulative = upper.feature.cumsum(axis=1)
    cumulative = (cumulative / cumulative[:, -1:] + np.arange(len(cumulative))[:, None]).ravel()
    owner, node = np.arange(draws * plan.trees), np.zeros(draws * plan.trees, np.int64)
    levels = []
    for depth in range(plan.depth + 1):
        place, line = (owner % plan.trees, node), upper.line[owner]
        chosen = np.searchsorted(cumulative, line + rng.random(len(node)), "right") % plan.features
        split = np.where(plan.given[place] >= 0, plan.given[place], chosen)
        goes = rng.random(len(node)) >= plan.stop[place]
        leftmost = (node + 1) << (plan.depth - depth)  # with the node, this sorts depth first
        levels.append(np.array([owner, leftmost, node, np.where(goes, split, STOP)]))
        owner, node = owner[goes].repeat(2), (2 * node[goes, None] + np.arange(1, 3)).ravel()
    items = np.hstack(levels)
    owner, _, node, split = items[:, np.lexsort(items[2::-1])]
    owner, node = owner[split == STOP], node[split == STOP]
    fixed = plan.fixed[owner % plan.trees, node]
    leaf = np.where(np.isnan(fixed), _dirichlet(upper.alpha[owner // plan.trees], rng), fixed)
    trees = Trees(draws * plan.trees, plan.nodes, split.astype(np.int16), leaf)
    others = {role: values[None] for role, values in upper.others.items()}
    return replace(record, draws=Draws(trees, np.full((1, draws), np.nan), others))
