"""Trees inside a larger PyMC model, on simulated data whose truth is known.

python scripts/larger_model.py                  # both examples
python scripts/larger_model.py --coverage 40    # how often the effect's interval covers the truth
"""

import argparse

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from scipy.special import expit

import pymc_forest as pmf

EFFECT = 0.7  # of the treatment, on the log-odds of recovery
CLINICS = 8
COVARIATES = ["age", "severity", "smoker"]


def simulate_patients(rng: np.random.Generator, size: int) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": rng.uniform(20, 90, size),
            "severity": rng.integers(5, size=size),
            "smoker": rng.random(size) < 0.3,
            "clinic": rng.integers(CLINICS, size=size),
        }
    )


def simulate_study(patients: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Frail patients are treated more often and recover less, which hides the effect."""
    frailty = 2.0 * patients.eval("age > 55 and severity > 1") + 0.8 * patients["smoker"]
    propensity = expit(frailty - 0.8)  # the chance of treatment, set by the study's design
    treated = rng.random(len(patients)) < propensity
    by_clinic = rng.normal(0, 0.5, CLINICS)[patients["clinic"]]
    recovered = rng.random(len(patients)) < expit(0.7 - frailty + EFFECT * treated + by_clinic)
    return patients.assign(propensity=propensity, treated=1.0 * treated, recovered=recovered)


def treatment_model(study: pd.DataFrame) -> pm.Model:
    """The forest adjusts for the covariates, while NUTS samples the effects in its offset."""
    binarizer = pmf.Binarizer().fit(study[COVARIATES])
    with pm.Model(coords={"clinic": range(CLINICS)}) as model:
        treated = pm.Data("treated", study["treated"].to_numpy())
        # The covariates cannot predict this, so the forest's shrinkage does not leak into effect.
        surprise = treated - study["propensity"].to_numpy()
        effect = pm.Normal("effect", 0, 1.5)
        by_clinic = pm.HalfNormal("clinic_sd", 1) * pm.ZeroSumNormal("clinic_z", dims="clinic")
        p = pmf.ProductForest(trees=10, max_depth=3).prior(
            "baseline",
            binarizer.transform(study[COVARIATES]),
            features=binarizer,
            offset=effect * surprise + by_clinic[study["clinic"].to_numpy()],
        )
        pm.Bernoulli("y", p=p, observed=pm.Data("recovered", study["recovered"].to_numpy()))
    return model


def crude_effect(study: pd.DataFrame) -> float:
    """Return the log odds ratio with no adjustment."""
    rate = study.groupby("treated")["recovered"].mean()
    return float(np.diff(np.log(rate / (1 - rate)))[0])


def show_treatment(rng: np.random.Generator, size: int, draws: int) -> None:
    study = simulate_study(simulate_patients(rng, size), rng)
    with treatment_model(study):
        # PyMC's own check would compare node labels, which mean nothing across draws.
        idata = pm.sample(draws, tune=draws, random_seed=rng, compute_convergence_checks=False)
    print(f"Simulated study. True effect {EFFECT}; unadjusted, {crude_effect(study):.2f}.")
    print(az.summary(idata, var_names=["effect", "clinic_sd"], ci_prob=0.9))


def show_label_noise(rng: np.random.Generator, draws: int) -> None:
    """A fifth of the labels are flipped. The general step takes over, and warns that it does."""
    X = rng.random((500, 8)) < 0.5
    truth = X[:, 2] ^ X[:, 5]
    recorded = truth ^ (rng.random(len(X)) < 0.2)
    with pm.Model():
        p = pm.Deterministic("p", pmf.Tree(max_depth=3, leaf_prior=0.5).prior("rule", X))
        pm.Bernoulli("recorded", p=0.8 * p + 0.2 * (1 - p), observed=recorded)
        idata = pm.sample(draws, tune=draws, random_seed=rng, compute_convergence_checks=False)
    right = ((idata.posterior["p"].mean("draw") > 0.5).to_numpy() == truth).mean(axis=1)
    print(f"Simulated XOR. Recorded labels that are right: {np.mean(recorded == truth):.0%}.")
    print("Each chain's labels that are right:", ", ".join(f"{share:.0%}" for share in right))


def measure_coverage(rng: np.random.Generator, size: int, draws: int, studies: int) -> None:
    """Simulate the study many times on the same patients, and fit one chain to each."""
    patients, found = simulate_patients(rng, size), []
    options = {"chains": 1, "quiet": True, "compute_convergence_checks": False}
    with treatment_model(simulate_study(patients, rng)) as model:
        nuts = pm.NUTS([model["effect"], model["clinic_sd"], model["clinic_z"]])  # compiled once
        for number in range(1, studies + 1):
            study = simulate_study(patients, rng)
            pm.set_data({name: study[name].to_numpy() for name in ("treated", "recovered")})
            idata = pm.sample(draws, tune=draws, step=nuts, random_seed=rng, **options)
            effect, crude = idata.posterior["effect"].to_numpy(), crude_effect(study)
            low, high = np.quantile(effect, [0.05, 0.95])
            found.append((low <= EFFECT <= high, effect.mean(), effect.std(), crude))
            print(
                f"Study {number}: {effect.mean():.3f} ± {effect.std():.3f}, "
                f"from {low:.3f} to {high:.3f}; unadjusted {crude:.3f}",
                flush=True,
            )
    table = pd.DataFrame(found, columns=["covered", "mean", "sd", "unadjusted"], dtype=float)
    print(f"{studies} simulated studies, true effect {EFFECT}, 90% intervals:")
    print(table.agg(["mean", "sem", "std"]).round(3))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=500, help="kept in each chain, and tuned")
    parser.add_argument("--coverage", type=int, metavar="STUDIES", help="measure coverage")
    parser.add_argument("--patients", type=int, default=400, help="in a study")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    generator = np.random.default_rng(arguments.seed)
    if arguments.coverage:
        measure_coverage(generator, arguments.patients, arguments.draws, arguments.coverage)
    else:
        show_treatment(generator, arguments.patients, arguments.draws)
        show_label_noise(generator, arguments.draws)
