"""A forest as a term under five likelihoods, beside pymc-bart, on simulated data.

    python scripts/benchmarks/terms.py [--likelihoods normal gamma ...] [--draws 1000]

Needs the ``bench`` extra. The signal is Friedman's function of five columns in ten. Each library
has its default forest, on one core. The time is all of ``pm.sample``. ESS is the median, and R-hat
the 95th percentile, over 100 training rows' linear predictors, with the intercept in them.
"""

import argparse
import sys
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats
from scipy import stats
from scipy.special import logsumexp
from suite import OUTPUT, agreement, cpu_seconds, quiet, show, start

import pymc_forest as pmf

ROWS, WATCHED = 2000, 100  # and as many rows are held out
# Each one's SciPy distribution and PyMC arguments, given the linear predictor and one parameter.
SCIPY = {
    "normal": lambda eta, s: stats.norm(eta, s),
    "student": lambda eta, s: stats.t(4, eta, s),
    "negative_binomial": lambda eta, s: stats.nbinom(s, s / (s + np.exp(eta))),
    "gamma": lambda eta, s: stats.gamma(s, scale=np.exp(eta) / s),
    "two_terms": lambda eta, s: stats.norm(eta, s),
}
PYMC = {
    "normal": lambda eta, s: (pm.Normal, {"mu": eta, "sigma": s}),
    "student": lambda eta, s: (pm.StudentT, {"nu": 4, "mu": eta, "sigma": s}),
    "negative_binomial": lambda eta, s: (pm.NegativeBinomial, {"mu": np.exp(eta), "alpha": s}),
    "gamma": lambda eta, s: (pm.Gamma, {"alpha": s, "beta": s / np.exp(eta)}),
    "two_terms": lambda eta, s: (pm.Normal, {"mu": eta, "sigma": s}),
}
LOG_LINK = ("negative_binomial", "gamma")


def simulate(kind: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    X = rng.random((2 * ROWS, 10))
    a, b, c, d, e, f = X.T[:6]
    signal = (10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e - 14.4) / 4.9
    if kind in LOG_LINK:
        return X, SCIPY[kind](2 + signal / 2, 5).rvs(random_state=rng)
    noise = 0.5 * np.exp(2 * f - 1) if kind == "two_terms" else 0.5
    return X, SCIPY[kind](3 + signal, noise).rvs(random_state=rng)


def ours(kind: str, X: Any, guide: np.ndarray) -> tuple[Any, Any]:
    """Return the linear predictor and the other parameter."""
    eta = pm.Normal("level", guide.mean(), 5) + pmf.ProductForest().term("f", X, scale=guide.std())
    spread = pm.LogNormal("spread", 0, 2)
    if kind == "two_terms":
        spread = spread * np.exp(pmf.ProductForest().term("g", X, scale=0.5))
    return eta, spread


def peer(kind: str, X: Any, guide: np.ndarray) -> tuple[Any, Any]:
    """It takes its level and its scale from a guide."""
    import pymc_bart as pmb

    spread = pm.LogNormal("spread", 0, 2)
    if kind == "two_terms":
        spread = spread * np.exp(pmb.BART("g", X, 0.5 * stats.zscore(guide)))
    return pmb.BART("f", X, guide), spread


def measure(kind: str, library: str, draws: int, chains: int) -> dict[str, float]:
    X, y = simulate(kind, np.random.default_rng(0))
    guide = np.log(y[:ROWS] + 0.5) if kind in LOG_LINK else y[:ROWS]
    with pm.Model(), quiet():
        data = pm.Data("X", X[:ROWS])
        eta, spread = LIBRARIES[library](kind, data, guide)
        pm.Deterministic("watched", eta[:WATCHED])
        distribution, arguments = PYMC[kind](eta, spread)
        distribution("y", **arguments, observed=y[:ROWS])
        options = {"quiet": True, "compute_convergence_checks": False, "random_seed": 0}
        before = cpu_seconds()
        idata = pm.sample(draws, tune=draws, chains=chains, cores=1, **options)
        seconds = cpu_seconds() - before
        pm.Deterministic("parameters", pm.math.stack([eta, spread + 0 * eta]))
        pm.set_data({"X": X[ROWS:]})
        redrawn = {"sample_vars": [name for name in "fg" if name in idata.posterior]}
        drawn = pm.sample_posterior_predictive(
            idata, var_names=["parameters"], progressbar=False, random_seed=0, **redrawn
        )
    eta, spread = np.moveaxis(drawn.posterior_predictive["parameters"].to_numpy(), 2, 0)
    log_p = SCIPY[kind](eta, spread)
    log_p = (log_p.logpmf if kind == "negative_binomial" else log_p.logpdf)(y[ROWS:])
    watched = agreement(idata.posterior["watched"].to_numpy())
    own = [idata.posterior[name] for name in ("level", "spread") if name in idata.posterior]
    return {
        "CPU s": seconds,
        "ESS": watched["ESS"],
        "ESS/s": watched["ESS"] / seconds,
        "log loss": -np.mean(logsumexp(log_p, axis=(0, 1), b=1 / (draws * chains))),
        "R-hat, term": watched["R-hat"],
        "R-hat, own": array_stats.rhat(np.array(own)).max(),
    }


LIBRARIES = {"pymc-forest": ours, "pymc-bart": peer}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--likelihoods", nargs="+", default=list(SCIPY), choices=list(SCIPY))
    parser.add_argument("--libraries", nargs="+", default=list(LIBRARIES), choices=list(LIBRARIES))
    parser.add_argument("--draws", type=int, default=1000, help="kept in each chain, and tuned")
    parser.add_argument("--chains", type=int, default=2)
    options, rows = parser.parse_args(), {}
    start()
    for kind in options.likelihoods:
        for library in options.libraries:
            rows[kind, library] = found = measure(kind, library, options.draws, options.chains)
            print(kind, library, *(f"{k} {v:.4g}" for k, v in found.items()), file=sys.stderr)
    results = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["likelihood", "library"])
    results.to_csv(OUTPUT / "terms.csv")
    show("Terms", results.map("{:.4g}".format))


if __name__ == "__main__":
    main()
