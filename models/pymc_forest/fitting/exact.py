"""The exact posterior of one tree, as arrays."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.fitting.records import checked, require_room
from pymc_forest.graphs.plans import Plan
from pymc_forest.kernels.arrays import Bools, Floats, Ints, Splits
from pymc_forest.kernels.data import Data
from pymc_forest.kernels.draws import LOG_FLOOR
from pymc_forest.kernels.heap import STOP
from pymc_forest.memory import available_memory
from pymc_forest.posterior.inputs.training import problem_of
from pymc_forest.posterior.record import Draws, Record, Run, Schema, Training
from pymc_forest.samplers.single.atlas import NONE
from pymc_forest.samplers.single.exact import (
    ROOT,
    Recursion,
    find_best,
    find_reach,
    predict_exactly,
    revisit,
)
from pymc_forest.samplers.single.recursion import Cost, estimate_cost, run_recursion
from pymc_forest.samplers.single.tree import TreeChain
from pymc_forest.samplers.state import State
from pymc_forest.samplers.table import Packed
from pymc_forest.specs.problem import notify_ungrouped
from pymc_forest.specs.structure import Leaf, Node, depth_of, split_on
from pymc_forest.specs.tree import Tree

_MOST_WORK = 4e11  # a minute or two
_NEGLIGIBLE = 1e-15  # an entry less probable than this is left out of predictions
_BLOCK_VALUES = 16_000_000


@dataclass(frozen=True, eq=False)
class Solution:
    """The complete recursion for one table."""

    spec: Tree
    plan: Plan
    schema: Schema
    training: Training
    table: Packed
    whole: Recursion

    @classmethod
    def of(cls, spec: Tree, schema: Schema, training: Training) -> Self:
        """Run the recursion, or refuse if it is out of reach."""
        notify_ungrouped(schema.binarizer.features, "Exact inference")
        plan = _plan(spec, schema, training)
        table = Packed.of(plan, training.features, training.response)
        data = table.data
        cost, priors = estimate_cost(plan, data), State(plan).priors
        counts = plan.family.conjugate.kernel_leaves(
            data, table.positions, table.response, plan.leaf_prior
        )
        solved = run_recursion(plan, data, priors, counts, cost) if _affordable(cost) else None
        if solved is None:
            raise InputError(
                f"Exact inference is out of reach at depth {plan.depth}: {plan.features} features "
                f"give about {cost.entries:.0e} sets of rows. "
                f"{_remedy(spec, schema, training, data)}"
            )
        solution = cls(spec, plan, schema, training, table, solved)
        if plan.family.conjugate.can_rule_out(plan.fixed) and solution.log_evidence < LOG_FLOOR:
            solution.sample(1, 1, 0)  # raises if the given leaves rule out an observed label
        return solution

    @property
    def log_evidence(self) -> float:
        """The log-probability of the labels, summed over all trees."""
        response = self.training.response
        return self._log_z + float(response.weights @ self.plan.family.log_constants(response))

    @property
    def _log_z(self) -> float:
        return float(self.whole.atlas.entries["log_z"][ROOT])

    @cached_property
    def _order(self) -> Ints:
        """The entries, parents first."""
        depth = np.log2(self.whole.node[ROOT : self.whole.atlas.used[0] + 1] + 1).astype(np.int8)
        return ROOT + np.argsort(depth, kind="stable")

    def _edges(self, entry: int) -> dict[int, np.void]:
        edges, edge = {}, self.whole.atlas.entries["edge"][entry]
        while edge != NONE:
            link = self.whole.atlas.edges[edge]
            edges[int(link["feature"])], edge = link, link["next"]
        return edges

    def root_probabilities(self) -> Floats:
        """Return each feature's probability of being asked first."""
        log_weight = np.full(self.plan.features, -np.inf)
        for feature, link in self._edges(ROOT).items():
            log_weight[feature] = link["log_weight"]
        if self.plan.depth == 1:  # a last split has no edges
            revisit(self.whole, ROOT, self.table.data.rows.copy())
            log_weight = self.whole.leaves.log_weight
        return np.asarray(np.exp(log_weight - self._log_z))

    @cached_property
    def best(self) -> tuple[Node, float]:
        """The most probable labelled tree, and its probability."""
        size = self.whole.atlas.used[0] + 1
        best, choice = np.zeros(size), np.zeros(size, np.int16)
        find_best(self.whole, self._order, self.table.data.rows.copy(), best, choice)
        tree = self._subtree(choice, ROOT, 0, np.ones(len(self.table.response), bool))
        return tree, float(np.exp(best[ROOT] - self._log_z))

    def _subtree(self, choice: Splits, entry: int, node: int, rows: Bools) -> Node:
        """Build the best subtree, with posterior means at its leaves."""
        feature, training = STOP if entry == NONE else int(choice[entry]), self.training
        if feature != STOP:
            link, yes = self._edges(entry).get(feature), training.features[:, feature]
            below = (NONE, NONE) if link is None else (link["yes"], link["no"])
            return split_on(
                self.schema.binarizer._self_contained(feature),
                self._subtree(choice, below[0], 2 * node + 1, rows & yes),
                self._subtree(choice, below[1], 2 * node + 2, rows & ~yes),
            )
        family, prior = self.plan.family.conjugate, self.plan.leaf_prior
        if self.plan.is_given[0, node]:
            mean = family.given_quantities(self.plan.fixed[0, node])
        else:
            statistics = family.statistics(training.response[rows], prior).sum(axis=0)
            mean = family.leaf_estimate(prior, statistics, 0.5).mean
        return Leaf(family.leaf_argument(mean))

    def predict(self, features: Bools) -> Floats:
        """Return the posterior means of the quantities (row, quantity)."""
        reach = np.zeros(self.whole.atlas.used[0] + 1)
        find_reach(self.whole.atlas, self._order, reach)
        order = self._order[reach[self._order] > _NEGLIGIBLE]
        place = np.full(len(reach), len(order))
        place[order] = np.arange(len(order))
        distinct, inverse = np.unique(features, axis=0, return_inverse=True)
        out = np.empty((len(distinct), len(self.plan.family.quantities)))
        size = max(8, _BLOCK_VALUES // len(order))
        for start in range(0, len(distinct), size):
            answers = np.array(distinct[start : start + size].T, float, order="C")
            passing = np.zeros((len(order) + 1, answers.shape[1]))
            total = np.zeros((1 + out.shape[1], answers.shape[1]))
            passing[place[ROOT]] = 1
            predict_exactly(
                self.whole, order, place, self.table.data.rows.copy(), answers, passing, total
            )
            out[start : start + size] = (total[1:] / total[0]).T
        return out[inverse]

    def sample(self, chains: int, draws: int, seed: int) -> Record:
        """Return a record of independent draws."""
        require_room(self.spec, (self.schema, self.training), chains * draws)
        plan, rng = self.plan, np.random.default_rng(seed)
        chain, drawn = TreeChain(plan, self.table._replace(prepared=[self.whole.atlas]), 1), []
        log_likelihood = np.empty((chains, draws))
        for number in np.ndindex(chains, draws):
            log_likelihood[number] = chain.advance(rng, False)
            drawn.append(chain.state.draw())
        sampled = Draws.of(plan, drawn, log_likelihood)
        run = Run(seed, tune=0, sweeps=0)
        return checked(Record(self.spec, plan, self.schema, sampled, run, training=self.training))


def _plan(spec: Tree, schema: Schema, training: Training) -> Plan:
    """The recursion needs features that are fixed."""
    return spec._plan(replace(problem_of(schema, training), learns_groups=False))


def _affordable(cost: Cost) -> bool:
    return cost.work <= _MOST_WORK and 90 * cost.entries + 32 * cost.edges < available_memory() / 2


def _remedy(spec: Tree, schema: Schema, training: Training, data: Data) -> str:
    least = max(1, *map(depth_of, spec._structures))
    for depth in range(spec._depth - 1, least - 1, -1):
        plan = _plan(replace(spec, max_depth=depth), schema, training)
        if _affordable(estimate_cost(plan, data)):
            return f"max_depth={depth} would do; or sample with pmf.fit."
    return "Give more of the structure, use fewer features, or sample with pmf.fit."
