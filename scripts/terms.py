"""Forests as terms in three PyMC models, on simulated data whose truth is known.

python scripts/terms.py                  # one study of each kind
python scripts/terms.py --coverage 40    # how often 90% intervals cover the truth
"""

import argparse
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import expit

import pymc_forest as pmf

type Estimates = Iterator[tuple[str, xr.DataArray, Any]]  # a name, its draws, and the truth


def simulate_people(rng: np.random.Generator, size: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Return a table, and a frailty that is no straight line in it."""
    age, ward = rng.uniform(20, 90, size), rng.choice(["north", "south", "east"], size)
    people = pd.DataFrame({"age": age, "smoker": rng.random(size) < 0.3, "ward": ward})
    frailty = ((age - 45) / 35) ** 2 + people["smoker"].to_numpy() * (age > 55)
    return people.assign(noise=rng.normal(size=size)), frailty - 0.5


def groups(rng: np.random.Generator, size: int, **run: Any) -> Estimates:
    """Each clinic has an effect, beside whatever the patients' columns do."""
    (people, frailty), clinic = simulate_people(rng, size), rng.integers(12, size=size)
    true_effects = rng.normal(0, 0.5, 12)
    stay = 6 + frailty + true_effects[clinic] + rng.normal(0, 0.7, size)
    with pm.Model():
        f = pmf.ProductForest(trees=50).term("f", people, scale=1.0)
        by_clinic = pm.Normal("by_clinic", 0, pm.HalfNormal("clinic_sd", 1), shape=12)
        mean = pm.Normal("level", 5, 5) + by_clinic[clinic] + f
        pm.Normal("stay", mean, pm.HalfNormal("sigma", 1), observed=stay)
        idata = pm.sample(**run)
        forest = pmf.extract(idata, "f").centred()
    yield "clinics' effects", idata.posterior["by_clinic"], true_effects
    yield "their spread", idata.posterior["clinic_sd"], 0.5
    yield "rows' centred terms", forest.predict_draws(people), frailty - frailty.mean()


def treatment(rng: np.random.Generator, size: int, **run: Any) -> Estimates:
    """Frail people are treated more often, and the young gain more."""
    people, frailty = simulate_people(rng, size)
    treated, true_effect = rng.random(size) < expit(1.5 * frailty), 1.6 - people["age"] / 50
    health = -frailty + true_effect * treated + rng.normal(0, 0.7, size)
    chooser = pmf.fit(
        people.assign(treated=treated),
        "treated",
        pmf.ProductForest(trees=30),
        **{"draws": 200, "chains": 1, "sweeps": 2, "random_seed": rng, "progressbar": False},
    )
    propensity = chooser.predict_proba(people)[True]
    with pm.Model():
        baseline = pmf.ProductForest(trees=50).term("baseline", people.assign(p=propensity))
        varying = pmf.ProductForest(trees=20).term("varying", people, scale=0.5)
        effect = pm.Normal("effect", 0, 2) + varying
        mean = pm.Normal("level", 0, 5) + baseline + effect * (treated - propensity.to_numpy())
        pm.Normal("health", mean, pm.HalfNormal("sigma", 1), observed=health)
        idata = pm.sample(**run)
        by_row = idata.posterior["effect"] + pmf.extract(idata, "varying").predict_draws(people)
    yield "average effect", by_row.mean("row"), true_effect.mean()
    yield "rows' effects", by_row, true_effect.to_numpy()


def survival(rng: np.random.Generator, size: int, **run: Any) -> Estimates:
    """Weibull lifetimes, about a third of which outlast their follow-up."""
    (people, frailty), follow_up = simulate_people(rng, size), rng.uniform(3, 12, size)
    years = np.minimum(np.exp(1.8 - frailty) * rng.weibull(1.5, size), follow_up)
    with pm.Model():
        f = pmf.ProductForest(trees=50).term("f", people, scale=0.7)
        life = pm.Weibull.dist(pm.LogNormal("k", 0, 0.7), pm.math.exp(pm.Normal("level", 2, 2) + f))
        pm.Censored("years", life, lower=None, upper=follow_up, observed=years)
        idata = pm.sample(**run)
        log_life = idata.posterior["level"] + pmf.extract(idata, "f").predict_draws(people)
    time = xr.DataArray([1.0, 3.0, 6.0], dims="time")
    curves = np.exp(-((np.exp(-log_life) * time) ** idata.posterior["k"]))
    true_curves = np.exp(-(np.outer(np.exp(frailty - 1.8), time) ** 1.5))
    yield "Weibull shape", idata.posterior["k"], 1.5
    yield "rows' survival at 1, 3 and 6 years", curves, true_curves


STUDIES = {study.__name__: study for study in (groups, treatment, survival)}


def judge(estimates: Estimates) -> dict[str, dict[str, float]]:
    """Compare each quantity's 90% intervals and means with the truth."""
    found = {}
    for name, draws, truth in estimates:
        low, high = draws.quantile([0.05, 0.95], ("chain", "draw")).to_numpy()
        error = draws.mean(("chain", "draw")).to_numpy() - truth
        found[name] = {
            "covered": np.mean((low <= truth) & (truth <= high)),
            "bias": np.mean(error),
            "rmse": np.sqrt(np.mean(error**2)),
            "width": np.mean(high - low),
        }
    return found


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--models", nargs="+", default=list(STUDIES), choices=list(STUDIES))
    parser.add_argument("--coverage", type=int, default=1, metavar="STUDIES", help="of each kind")
    parser.add_argument("--draws", type=int, default=300, help="kept in one chain, and tuned")
    parser.add_argument("--rows", type=int, default=500, help="in a study")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    # PyMC's own check would compare node labels, which mean nothing across draws.
    options = {"chains": 1, "quiet": True, "compute_convergence_checks": False}
    options |= {"draws": arguments.draws, "tune": arguments.draws}
    warnings.simplefilter("ignore", pmf.ConvergenceWarning)  # which one chain always earns
    for model in arguments.models:
        generator = np.random.default_rng(arguments.seed)
        results = pd.concat(
            pd.DataFrame(
                judge(STUDIES[model](generator, arguments.rows, random_seed=generator, **options))
            ).T
            for _ in range(arguments.coverage)
        ).groupby(level=0, sort=False)
        print(f"\n{model}: means over {arguments.coverage} simulated studies")
        table = results.mean().assign(covered_se=results["covered"].sem())
        print(table.round(3).to_string(), flush=True)
