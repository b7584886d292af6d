"""Slow, obvious answers in NumPy and SciPy. They read a plan's arrays and run none of its code.

As in the PyMC model, a split is a feature's index, or the number of features for "stop".
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaln, log_softmax, logsumexp, softmax

from pymc_forest.samplers.single.bagged import BaggedPlan

UNREACHED = -1
FALSE_ALARM = 1e-4  # the chance that one comparison with a right sampler fails
BATCHES = 40


def assert_means(draws, expected, *, error=0.02, independent=False):
    """Check means (draw, quantity) within Monte Carlo error, which must itself be under ``error``.

    Without that bound, a chain that hardly moves would pass on the width of its error bars.
    """
    draws = np.asarray(draws, float).reshape(len(draws), -1)
    batches = len(draws) if independent else BATCHES
    means = draws[: len(draws) // batches * batches].reshape(batches, -1, draws.shape[1]).mean(1)
    standard_error = means.std(axis=0, ddof=1) / np.sqrt(batches)
    limit = stats.t.isf(FALSE_ALARM / 2 / draws.shape[1], batches - 1)
    gap = means.mean(axis=0) - np.ravel(expected)
    z = np.abs(gap) / (standard_error + 1e-9)
    worst = z.argmax()
    assert z[worst] < limit, f"quantity {worst} is off by {gap[worst]:.4f}, z = {z[worst]:.1f}"
    assert standard_error.max() < error, f"the standard error is {standard_error.max():.4f}"


def assert_frequencies(events, expected, **options):
    """Check events (draw, event). The normal approximation cannot judge the rare ones."""
    expected = np.ravel(expected)
    assert not events[:, expected == 0].any(), "an impossible event happened"
    assert events[:, expected > 1 - 1e-12].all(), "a certain event did not happen"
    common = (expected > 0.02) & (expected < 0.98)
    assert common.any(), "no event is common enough to be judged"
    assert_means(events[:, common], expected[common], **options)


def assert_unchanged(old, new):
    """Check that a chain kept the mean of some quantities (replicate, quantity), and moved them."""
    varies = old.std(axis=0) > 1e-9
    np.testing.assert_allclose(new[:, ~varies], old[:, ~varies], atol=1e-8)
    change = (new - old)[:, varies] / old.std(axis=0)[varies]
    assert_means(change, 0, error=2 / np.sqrt(len(old)), independent=True)
    assert change.std(axis=0).min() > 0.1, "standing still would pass too"


def patterns(features):
    """Return every row of so many binary features."""
    return np.array(list(itertools.product([False, True], repeat=features)))


def choices(plan, tree, node, feature=None):
    """Return a node's prior probabilities of the features and, last, of stopping."""
    if feature is None:
        feature = plan.feature[tree % len(plan.feature)]
    if plan.given[tree, node] >= 0:
        feature = np.eye(plan.features)[plan.given[tree, node]]
    stop = np.full((*feature.shape[:-1], 1), plan.stop[tree, node])
    return np.concatenate([(1 - stop) * feature, stop], axis=-1)


def route(split, X):
    """Return the node (..., row) at which each row ends, visiting the nodes one by one."""
    at = np.zeros((*split.shape[:-1], len(X)), int)
    answers = np.vstack([X.T, np.zeros(len(X), bool)])
    for node in range(split.shape[-1]):
        feature = split[..., node]
        moves = (at == node) & (feature != X.shape[1])[..., None]
        at = np.where(moves, np.where(answers[feature], 2 * node + 1, 2 * node + 2), at)
    return at


def reached_only(plan, split):
    """Blank the splits (..., branch) below a stop."""
    split = np.array(split)
    for node in range(1, plan.branches):
        above = split[..., (node - 1) // 2]
        split[..., node][(above == plan.features) | (above == UNREACHED)] = UNREACHED
    return split


def count_leaves(plan, split):
    """Return the number of leaves of trees (..., branch)."""
    split = reached_only(plan, split)
    return 1 + ((split != UNREACHED) & (split != plan.features)).sum(axis=-1)


def events(plan, split):
    """Describe trees (tree, branch) by each node's choice, and by their number of leaves."""
    chosen = reached_only(plan, split)[..., None] == np.arange(plan.features + 1)
    sizes = count_leaves(plan, split)[:, None] == np.arange(1, 2**plan.depth + 1)
    return np.hstack([chosen.reshape(len(split), -1), sizes])


class Enumeration(NamedTuple):
    """Every tree that the prior allows."""

    split: np.ndarray  # (tree, node)
    log_joint: np.ndarray  # (tree,) prior times marginal likelihood
    moments: np.ndarray  # (tree, 2, pattern, class) a row's mean probability, and mean square

    @property
    def log_evidence(self):
        return logsumexp(self.log_joint)

    @property
    def probability(self):
        return softmax(self.log_joint)

    def expect(self, values):
        return np.tensordot(self.probability, values, 1)


def _fixed(plan):
    """Return the given leaves' probabilities (tree, node, class)."""
    return plan.fixed if plan.fixed.ndim == 3 else np.stack([1 - plan.fixed, plan.fixed], axis=-1)


def _leaf(plan, tree, node, labels):
    """Return a leaf's log marginal likelihood, and the first two moments of its posterior."""
    if not np.isnan(fixed := _fixed(plan)[tree, node]).any():
        with np.errstate(divide="ignore"):
            return np.log(fixed[labels]).sum(), np.array([fixed, fixed**2])
    alpha = plan.leaf_prior + np.bincount(labels, minlength=len(plan.leaf_prior))
    mean = alpha / alpha.sum()
    moments = np.array([mean, mean * (alpha + 1) / (alpha.sum() + 1)])
    return log_beta(alpha) - log_beta(plan.leaf_prior), moments


def log_beta(alpha):
    """Return the logarithm of the multivariate beta function, over the last axis."""
    return gammaln(alpha).sum(axis=-1) - gammaln(np.sum(alpha, axis=-1))


def enumerate_trees(plan, X, y, tree=0, leaf=_leaf):
    """List one tree's posterior, with its predictions for every pattern of the features."""
    new = patterns(plan.features)

    def below(node, rows, here):
        parts, prior = [], choices(plan, tree, node)
        for choice in np.flatnonzero(prior):
            if choice == plan.features:
                log_m, moments = leaf(plan, tree, node, y[rows])
                split = np.full((1, plan.nodes), UNREACHED, np.int8)
                log_joint, moments = np.array([log_m]), (moments[:, None] * here[:, None])[None]
            else:
                yes = below(2 * node + 1, rows & X[:, choice], here & new[:, choice])
                no = below(2 * node + 2, rows & ~X[:, choice], here & ~new[:, choice])
                i, j = np.indices((len(yes.split), len(no.split))).reshape(2, -1)
                split = np.maximum(yes.split[i], no.split[j])
                log_joint = yes.log_joint[i] + no.log_joint[j]
                moments = yes.moments[i] + no.moments[j]
            split[:, node] = choice
            parts.append((split, log_joint + np.log(prior[choice]), moments))
        return Enumeration(*map(np.concatenate, zip(*parts, strict=True)))

    found = below(0, np.ones(len(X), bool), np.ones(len(new), bool))
    return found._replace(split=found.split[:, : plan.branches])


def enumerate_mixture(plan, X, y):
    """Sum over every assignment of rows to trees.

    Return each tree's expected `events`, the mean weights and each pattern's mean probabilities.
    """
    log_joint, found = [], []
    for owner in itertools.product(range(plan.trees), repeat=len(y)):
        mine = np.array(owner) == np.arange(plan.trees)[:, None]
        trees = [enumerate_trees(plan, X[rows], y[rows], t) for t, rows in enumerate(mine)]
        log_joint.append(sum(tree.log_evidence for tree in trees))
        weight = np.ones(plan.trees)
        if plan.weight_concentration:
            weight = plan.weight_concentration + mine.sum(axis=1)
            log_joint[-1] += log_beta(weight)
        weight = weight / weight.sum()
        mean = np.tensordot(weight, [tree.expect(tree.moments[:, 0]) for tree in trees], 1)
        found.append(([tree.expect(events(plan, tree.split)) for tree in trees], weight, mean))
    return [np.tensordot(softmax(log_joint), part, 1) for part in zip(*found, strict=True)]


class Draws(NamedTuple):
    """Averaged trees' variables, with a leading axis of draws. Probabilities are logarithms."""

    split: np.ndarray  # (draw, tree, branch)
    leaf: np.ndarray  # (draw, tree, node, class)
    weight: np.ndarray  # (draw, tree)

    def point(self, plan, draw):
        """Return one draw by role, on PyMC's unconstrained scales."""
        leaf = self.leaf[draw]
        values = {
            "split": self.split[draw].astype(np.int16),
            "leaf": leaf[..., 1] - leaf[..., 0] if len(plan.leaf_prior) == 2 else _centred(leaf),
            "weight": _centred(self.weight[draw]),
        }
        if not plan.tree_axis:
            values |= {role: values[role][0] for role in ("split", "leaf")}
        return {role: values[role] for role in plan.axes()}

    @classmethod
    def of(cls, plan, points):
        """Undo `point` for a list of draws."""
        size = len(points)
        values = {role: np.array([point[role] for point in points]) for role in points[0]}
        leaf = values["leaf"][..., None] / -2 if len(plan.leaf_prior) == 2 else values["leaf"]
        return cls(
            values["split"].reshape(size, plan.trees, plan.branches),
            _uncentred(leaf).reshape(size, plan.trees, plan.nodes, len(plan.leaf_prior)),
            _uncentred(values.get("weight", np.zeros((size, plan.trees - 1)))),
        )


def _centred(log_p):
    return (log_p - log_p.mean(axis=-1, keepdims=True))[..., :-1]


def _uncentred(value):
    return log_softmax(np.concatenate([value, -value.sum(-1, keepdims=True)], -1), axis=-1)


def _log_dirichlet(rng, alpha, size):
    shape = (*size, alpha.shape[-1])
    return log_softmax(stats.loggamma.rvs(alpha, size=shape, random_state=rng), axis=-1)


def draw_prior(plan, rng, size):
    """Draw every variable from its prior."""
    weight = np.full((size, plan.trees), -np.log(plan.trees))
    if "weight" in plan.axes():
        weight = _log_dirichlet(rng, np.full(plan.trees, plan.weight_concentration), (size,))
    split = np.empty((size, plan.trees, plan.branches), int)
    for tree, node in np.ndindex(plan.trees, plan.branches):
        below = choices(plan, tree, node).cumsum(axis=-1)[..., :-1]
        split[:, tree, node] = (below <= rng.random((size, 1))).sum(axis=-1)
    leaf = _log_dirichlet(rng, plan.leaf_prior, (size, plan.trees, plan.nodes))
    return Draws(split, leaf, weight)


def log_prior(plan, draws, draw):
    """Return the density of one draw, on the variables' own scales."""
    total = 0.0

    def dirichlet(log_p, alpha):
        return ((alpha - 1) * log_p).sum() - log_beta(alpha) * log_p[..., 0].size

    if "weight" in plan.axes():
        total += dirichlet(draws.weight[draw], np.full(plan.trees, plan.weight_concentration))
    for tree, node in np.ndindex(plan.trees, plan.branches):
        total += np.log(choices(plan, tree, node)[draws.split[draw, tree, node]])
    return total + dirichlet(draws.leaf[draw], plan.leaf_prior)


def log_leaves(plan, draws, X):
    """Return the log-probabilities (draw, tree, row, class) that each tree gives each row."""
    with np.errstate(divide="ignore"):
        leaf = np.where(np.isnan(_fixed(plan)), draws.leaf, np.log(_fixed(plan)))
    return np.take_along_axis(leaf, route(draws.split, X)[..., None], axis=2)


def log_probabilities(plan, draws, X):
    """Return the model's log-probabilities (draw, row, class)."""
    return logsumexp(log_leaves(plan, draws, X) + draws.weight[:, :, None, None], axis=1)


def log_likelihood(plan, draws, X, y):
    """Return each draw's log-likelihood of labels (row,) or (draw, row)."""
    observed = y[..., None] == np.arange(len(plan.leaf_prior))
    if isinstance(plan, BaggedPlan):
        counted = observed[..., None, :, :] & plan.in_bag[..., None]
        return log_leaves(plan, draws, X).sum(axis=(1, 2, 3), where=counted)
    return log_probabilities(plan, draws, X).sum(axis=(1, 2), where=observed)


def draw_labels(rng, log_p):
    """Draw a label for each line of log-probabilities (..., class)."""
    return (log_p + rng.gumbel(size=log_p.shape)).argmax(axis=-1)
