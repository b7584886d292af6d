"""A model in another process, whose settings or imports differ."""

import os

import cloudpickle
import numpy as np
import pymc as pm
import pytest

import pymc_forest as pmf
from tests.workflow import run_python

pytestmark = pytest.mark.slow
SAMPLE = (
    "pm.sample(30, tune=30, chains=1, quiet=True, compute_convergence_checks=False, random_seed=0)"
)


def test_an_unpickled_model_keeps_the_fast_step(tmp_path):
    X = np.random.default_rng(0).random((50, 3)) < 0.5
    with pm.Model() as model:
        pm.Bernoulli("y", p=pmf.Forest(trees=2, max_depth=2).prior("t", X), observed=X[:, 1])
    (tmp_path / "model").write_bytes(cloudpickle.dumps(model))
    code = f"""
import pickle, pymc as pm
with pickle.load(open("model", "rb")):
    print(*{SAMPLE}.sample_stats)
"""
    assert run_python("-c", code, cwd=tmp_path).stdout.split() == ["total_log_likelihood"]


def test_every_model_gets_the_fast_step_in_single_precision():
    code = f"""
import warnings, numpy as np, pymc as pm, pymc_forest as pmf
warnings.simplefilter("error", pmf.SamplerWarning)
X = np.random.default_rng(0).random((200, 3)) < 0.5
with pm.Model():
    offset = pm.Normal("effect") * X[:, 1].astype("float32")
    specs = pmf.Tree(), pmf.Forest(trees=2), pmf.ProductForest(trees=3, max_depth=2)
    for name, spec, options in zip("abc", specs, [{{}}, {{}}, {{"offset": offset}}]):
        p = pm.Deterministic(name, spec.prior(name, X, **options))
        pm.Bernoulli(name + "_y", p=p, observed=X[:, 0])
    posterior = {SAMPLE}.posterior
print(max(abs(posterior[name].mean(("chain", "draw")) - X[:, 0]).max().item() for name in "abc"))
"""
    env = os.environ | {"PYTENSOR_FLAGS": "floatX=float32"}
    assert float(run_python("-c", code, env=env).stdout) < 0.1


def test_a_term_is_sampled_in_single_precision():
    code = f"""
import warnings, numpy as np, pymc as pm, pymc_forest as pmf
warnings.simplefilter("error", pmf.SamplerWarning)
X = np.random.default_rng(0).random((200, 3)) < 0.5
with pm.Model():
    f = pmf.ProductForest(trees=3, max_depth=2).term("f", X)
    pm.Normal("y", pm.Deterministic("mean", pm.Normal("level") + f), 0.2, observed=1.0 * X[:, 0])
    mean = {SAMPLE}.posterior["mean"]
print(abs(mean.mean(("chain", "draw")) - X[:, 0]).max().item())
"""
    env = os.environ | {"PYTENSOR_FLAGS": "floatX=float32"}
    assert float(run_python("-c", code, env=env).stdout) < 0.1
