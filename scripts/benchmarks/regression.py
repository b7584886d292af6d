"""Held-out accuracy, intervals and mixing for numbers, counts and amounts, beside the peers'.

    python scripts/benchmarks/regression.py [--tables auto trips ...] [--models Tree ...]

Needs the ``bench`` extra. The first of four shuffled folds is held out. Each fit runs on one core,
and the fits are shared among the cores. R-hat is the 95th percentile, and ESS the median, over the
predicted means of 100 held-out rows. The total is that of the training rows' predictions, over that
of their outcomes.
"""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import kl_div, logsumexp
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from suite import (
    AMOUNTS,
    COUNTS,
    NUMBERS,
    OUTPUT,
    QUICK,
    Task,
    agreement,
    bart_model,
    cpu_seconds,
    load,
    one_hot,
    quiet,
    show,
    start,
)

import pymc_forest as pmf

ROWS, SHARES = 100, np.array([0.1, 0.5, 0.9])
type Result = tuple[np.ndarray, Callable[[], dict[str, float]]]  # means, and untimed scores


def mixing(draws: np.ndarray) -> dict[str, float]:
    """Take (chain, draw, row). A single chain is compared with itself, in halves."""
    first = draws[..., :ROWS]
    return agreement(first.reshape(max(2, len(first)), -1, first.shape[-1]))


def pinball(y: np.ndarray, quantiles: np.ndarray) -> float:
    """Return the loss of quantiles (row, share), over that of the outcomes' own."""
    own, plain = (y[:, None] - q for q in (quantiles, np.quantile(y, SHARES)))
    return float(np.sum(own * (SHARES - (own < 0))) / np.sum(plain * (SHARES - (plain < 0))))


def ours(
    model: Any, counted: str | None, train: Task, test: Task, counts: bool, **run: float
) -> Result:
    """``counted`` is the family for counts, and a number's is Normal. With None both are chosen."""
    options = run | {"cores": 1, "random_seed": 0, "progressbar": False}
    family = counted and (counted if counts else "normal")
    fit = pmf.fit(train.table, "target", model, family=family, **options)
    draws = fit.predict_draws(test.columns).to_numpy()

    def scores() -> dict[str, float]:
        found, settled = fit.score(test.table), fit.diagnostics().settled["predictions"]
        own = {"log loss": found["log_loss"], "coverage": found["coverage"], "settled": settled}
        own["pinball"] = pinball(test.labels, fit.predict_quantiles(test.columns, SHARES).values)
        own["total"] = fit.predict_draws(train.columns).values.mean() / train.labels.mean()
        return own | mixing(draws)

    return draws.mean(axis=(0, 1)), scores


def boosted_amounts(train: Task, test: Task, counts: bool) -> Result:
    """LightGBM's Tweedie loss for the mean, and a model of its own for each quantile."""
    from lightgbm import LGBMRegressor

    X, new = one_hot(train.columns, test.columns, fill=True)

    def predicted(**loss: Any) -> np.ndarray:
        model = LGBMRegressor(**loss, random_state=0, verbose=-1, n_jobs=1)
        return model.fit(X, train.labels).predict(new)

    def scores() -> dict[str, float]:
        quantiles = [predicted(objective="quantile", alpha=share) for share in SHARES]
        return {"pinball": pinball(test.labels, np.column_stack(quantiles))}

    return predicted(objective="tweedie"), scores


def peer(make: Callable[[bool], Any], train: Task, test: Task, counts: bool) -> Result:
    X, new = one_hot(train.columns, test.columns, fill=True)
    return make(counts).fit(X, train.labels).predict(new), dict


def bayesian(means: np.ndarray, noise: Any, y: np.ndarray, counts: bool) -> Result:
    """Score a peer's draws (chain, draw, row), given SciPy's distribution of each."""

    def scores() -> dict[str, float]:
        log_p = noise.logpmf(y) if counts else noise.logpdf(y)
        below, up_to = (noise.cdf(at).mean(axis=(0, 1)) for at in (y - counts, y))
        return mixing(means) | {
            "log loss": -logsumexp(log_p, axis=(0, 1), b=1 / log_p[..., 0].size).mean(),
            "coverage": np.mean((up_to >= 0.05) & (below < 0.95)),
        }

    return means.mean(axis=(0, 1)), scores


def stochtree(train: Task, test: Task, counts: bool) -> Result:
    """It has no likelihood for counts, so those get its Normal one, and only the error."""
    from stochtree import BARTModel

    (X, new), model = one_hot(train.columns, test.columns, fill=True), BARTModel()
    model.sample(X_train=X, y_train=train.labels, num_mcmc=300, general_params={"random_seed": 0})
    means = model.predict(new, terms="y_hat").T[None]
    if counts:
        return means.mean(axis=(0, 1)), partial(mixing, means)
    noise = stats.norm(means, np.sqrt(model.global_var_samples)[:, None])
    return bayesian(means, noise, test.labels, counts)


def pymc_bart(train: Task, test: Task, counts: bool) -> Result:
    """Every fourth of 2 × (200 + 200) draws. Counts are negative binomial."""
    import pymc as pm

    (X, new), y = one_hot(train.columns, test.columns, fill=True), train.labels
    with bart_model(X, y, "counts" if counts else "numbers"):
        options = {"quiet": True, "compute_convergence_checks": False, "random_seed": 0}
        few = pm.sample(200, tune=200, chains=2, cores=1, **options).sel(draw=slice(None, None, 4))
        pm.set_data({"X": new})
        drawn = pm.sample_posterior_predictive(
            few, var_names=["mu"], sample_vars=["mu"], progressbar=False
        )
    total = drawn.posterior_predictive["mu"].to_numpy()
    spread = few.posterior["spread"].to_numpy()[..., None]
    if counts:
        noise = stats.nbinom(spread, spread / (spread + np.exp(total)))
        return bayesian(np.exp(total), noise, test.labels, counts)
    return bayesian(total, stats.norm(total, spread), test.labels, counts)


def catboost(counts: bool) -> Any:
    from catboost import CatBoostRegressor

    options = {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
    return CatBoostRegressor(loss_function="Poisson" if counts else "RMSE", **options)


def lightgbm(counts: bool) -> Any:
    from lightgbm import LGBMRegressor

    objective = "poisson" if counts else "regression"
    return LGBMRegressor(objective=objective, random_state=0, verbose=-1, n_jobs=1)


def random_forest(counts: bool) -> Any:
    return RandomForestRegressor(criterion="poisson" if counts else "squared_error", random_state=0)


def linear(counts: bool) -> Any:
    return make_pipeline(StandardScaler(), PoissonRegressor(alpha=1e-3, max_iter=1000))


OURS = {
    "Default": partial(ours, None, None),
    "Default, short": partial(ours, None, None, chains=2, draws=150, tune=150),
    "Tree": partial(ours, pmf.Tree(), "poisson"),
    "BaggedForest": partial(ours, pmf.BaggedForest(), "poisson"),
    "Forest": partial(ours, pmf.Forest(), "poisson"),
    "ProductForest": partial(ours, pmf.ProductForest(), "negative_binomial"),
    "ProductForest, quick": partial(ours, pmf.ProductForest(), "negative_binomial", **QUICK),
    "ProductForest, Poisson": partial(ours, pmf.ProductForest(), "poisson"),
}
MODELS = OURS | {
    "Linear": partial(peer, linear),
    "Random forest": partial(peer, random_forest),
    "LightGBM": partial(peer, lightgbm),
    "LightGBM, Tweedie": boosted_amounts,
    "CatBoost": partial(peer, catboost),
    "stochtree": stochtree,
    "pymc-bart": pymc_bart,
}
ONLY = {"ProductForest, Poisson": COUNTS, "Linear": COUNTS, "LightGBM, Tweedie": AMOUNTS}


def error(y: np.ndarray, mean: np.ndarray, counts: bool) -> float:
    """Return the RMSE or the Poisson deviance, over that of the outcomes' own mean."""
    if counts:
        return float(kl_div(y, np.maximum(mean, 1e-3)).mean() / kl_div(y, y.mean()).mean())
    return float(np.sqrt(np.mean((y - mean) ** 2)) / y.std())


def measure(table: str, model: str) -> dict[str, float]:
    task, counts = load(table), table in COUNTS
    train, test = map(task.rows, next(KFold(4, shuffle=True, random_state=0).split(task.labels)))
    with quiet():
        if model in OURS:  # compile before the clock starts
            small = load("trips" if counts else "auto")
            MODELS[model](small, small, counts, chains=1, draws=5, tune=5)
        began = cpu_seconds()
        mean, scores = MODELS[model](train, test, counts)
        return {
            "CPU s": cpu_seconds() - began,
            "error": error(test.labels, mean, counts),
        } | scores()


def report(results: pd.DataFrame) -> None:
    for title, suite in {"Numbers": NUMBERS, "Counts": COUNTS, "Amounts": AMOUNTS}.items():
        if (own := results[results.index.get_level_values("table").isin(suite)]).empty:
            continue
        show(f"{title}: error", own["error"].unstack(sort=False).round(3))
        if suite is AMOUNTS:
            for name in ("pinball", "total", "coverage"):
                show(f"{title}: {name}", own[name].dropna().unstack(sort=False).round(3))
        summary = own.groupby("model", sort=False).agg(
            **{name: (name, "mean") for name in ("error", "log loss", "coverage")},
            **{"least coverage": ("coverage", "min"), "settled": ("settled", "sum")},
            **{f"median {name}": (name, "median") for name in ("R-hat", "ESS", "CPU s")},
        )
        show(f"{title}: over the suite", summary.round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables = [*NUMBERS, *COUNTS, *AMOUNTS]
    parser.add_argument("--tables", nargs="+", default=tables, choices=tables)
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--cores", type=int)
    options, rows = parser.parse_args(), {}
    start()
    cases = [(t, m) for m in options.models for t in options.tables]
    cases = [(t, m) for t, m in cases if t in ONLY.get(m, tables)]
    with ProcessPoolExecutor(options.cores) as pool:
        for case, found in zip(cases, pool.map(measure, *zip(*cases, strict=True)), strict=True):
            rows[case] = found
            print(*case, *(f"{k} {v:.4g}" for k, v in found.items()), file=sys.stderr)
    results = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["table", "model"])
    figures = [
        "error",
        "log loss",
        "pinball",
        "total",
        "coverage",
        "settled",
        "R-hat",
        "ESS",
        "CPU s",
    ]
    results = results.reindex(columns=figures).astype(float)
    results.to_csv(OUTPUT / "regression.csv")
    report(results)


if __name__ == "__main__":
    main()
