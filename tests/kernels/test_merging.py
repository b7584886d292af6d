"""Trees whose stumps are merged predict and explain as they did apart."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pymc_forest as pmf
from pymc_forest.posterior.predict import Predictor
from pymc_forest.samplers import routing
from tests.workflow import quick_fit

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.random((100, 3)) < 0.5, columns=list("abc"))
Y = 1 * X["a"] + (X["b"] & (RNG.random(100) < 0.8))


@pytest.mark.parametrize(
    ("y", "family"), [(Y > 0, "categorical"), (Y, "categorical"), (Y + X["c"] / 3, "normal")]
)
def test_merging_changes_no_answer(y, family, monkeypatch):
    spec = pmf.ProductForest(trees=30, max_depth=3)
    record = quick_fit(X.assign(y=y), "y", spec, family=family, draws=5, tune=5)._record

    def answers():
        fit = pmf.Fit(record)
        return fit.predict_draws(X), fit.explain(X[:9]), fit.partial_dependence("a")

    merged = answers()
    assert (Predictor.of(record).picks < 0).mean() > 0.1, "few stumps were merged"
    monkeypatch.setattr(routing, "merge_stumps", lambda *_: None)
    assert (Predictor.of(record).picks >= 0).all()
    for found, expected in zip(merged, answers(), strict=True):
        xr.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-12)
