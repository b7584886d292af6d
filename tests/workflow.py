"""Small fits of the example tables, shared by the tests of the interface."""

import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pymc_forest as pmf

ROOT = Path(__file__).parents[1]
QUICK = {"draws": 30, "tune": 30, "chains": 2, "sweeps": 1, "cores": 1, "random_seed": 1}
SPECS = {
    "tree": pmf.Tree(max_depth=3),
    "forest": pmf.Forest(trees=3, max_depth=3),
    "bagged": pmf.BaggedForest(trees=4, max_depth=3),
    "product": pmf.ProductForest(trees=6, max_depth=3),
}
JOINT = ("tree", "forest", "product")
TARGETS = {"inbox": "replied", "penguins": "species"}


def example(name):
    """Return at most 300 rows of an example table, shuffled."""
    return pd.read_csv(ROOT / "data" / f"{name}.csv").sample(300, random_state=0, ignore_index=True)


def quick_fit(table, target, model=SPECS["tree"], **options):
    """Fit with too few draws to converge, which is not what these tests are about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pmf.ConvergenceWarning)
        return pmf.fit(table, target, model, **QUICK | options)


def fitted(model, name="inbox"):
    """Return a fit of an example. It is sampled once, but each caller has its own `idata`."""
    return pmf.Fit(_record(model, name))


@cache
def _record(model, name):
    return quick_fit(example(name), TARGETS[name], SPECS[model])._record


def assert_same_draws(first, second):
    """Compare every draw of two fits exactly."""
    a, b = first._posterior.draws, second._posterior.draws
    np.testing.assert_array_equal(a.trees.split, b.trees.split)
    np.testing.assert_array_equal(a.trees.leaf, b.trees.leaf)
    np.testing.assert_array_equal(a.log_likelihood, b.log_likelihood)
    np.testing.assert_equal(a.shared, b.shared)


def assert_same_loo(ours, theirs):
    """Compare two leave-one-out results, row by row."""
    for name in ("elpd", "se", "p", "good_k", "warning", "n_samples", "n_data_points"):
        assert ours[name] == pytest.approx(theirs[name], rel=1e-6), name
    np.testing.assert_allclose(ours.elpd_i, theirs.elpd_i, atol=1e-6)
    np.testing.assert_allclose(ours.pareto_k, theirs.pareto_k, atol=1e-5)


def run_python(*arguments, **options):
    """Run a new Python process, which must succeed."""
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done
