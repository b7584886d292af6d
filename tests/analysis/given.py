"""Fits whose answers can be worked out by hand."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

import pymc_forest as pmf

# P(y) is 0.9 if a and b, 0.5 if a alone, and 0.1 without a.
TRUTH = pmf.Split("a", pmf.Split("b", pmf.Leaf(0.9), pmf.Leaf(0.5)), pmf.Leaf(0.1))


def simulated(rows=600, seed=0):
    """Return rows of the true tree. `colour` and `size` are noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.integers(2, size=(rows, 2)), columns=["a", "b"]).assign(
        colour=rng.choice(["red", "green", "blue"], rows), size=rng.integers(100, size=rows)
    )
    p = np.where(table["a"], np.where(table["b"], 0.9, 0.5), 0.1)
    return table.assign(y=(rng.random(rows) < p).astype(int))


def independent(table, model, draws=200, target="y", **options):
    """Return exact draws, which need no chain to converge."""
    return pmf.exact(table, target, model, **options).sample(draws, chains=2, random_seed=0)


@cache
def given_fit():
    return independent(simulated(), pmf.Tree(structure=TRUTH))


@cache
def learned_fit():
    return independent(simulated(), pmf.Tree(max_depth=2))


def reordered(fit, order):
    """Return the same posterior, with its training rows in another order."""
    record, rows = fit._record, fit._record.training
    rows = replace(rows, features=rows.features[order], response=rows.response[order])
    return pmf.Fit(replace(record, training=rows))
