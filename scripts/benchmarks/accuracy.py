"""Held-out accuracy of the four models and their peers, on the same folds.

    python scripts/benchmarks/accuracy.py [--tables oj my.csv ...] [--models Tree ...] [--chains 2]

Needs the ``bench`` extra. Every encoding is learned on the training fold alone. Each fit runs on
one core, and the fits are shared among the cores.
"""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold
from suite import (
    MANY_CLASSES,
    MANY_LEVELS,
    OUTPUT,
    QUICK,
    SUITE,
    Task,
    cpu_seconds,
    load,
    log_losses,
    one_hot,
    quiet,
    show,
    start,
    stochtree_draws,
)

import pymc_forest as pmf

NOISY = "credit + noise"
NATIVE = "CatBoost, native categories"
REFERENCE = "ProductForest"


def ours(model: Any, train: Task, test: pd.DataFrame, **settings: float) -> np.ndarray:
    settings |= {"cores": 1, "random_seed": 0, "progressbar": False}
    return pmf.fit(train.table, "target", model, **settings).predict_proba(test).to_numpy()


def peer(make: Callable[[], Any], train: Task, test: pd.DataFrame) -> np.ndarray:
    X, new = one_hot(train.columns, test, fill=False)
    return np.asarray(make().fit(X, train.labels).predict_proba(new))


def native_catboost(train: Task, test: pd.DataFrame) -> np.ndarray:
    words = list(train.columns.select_dtypes(exclude=["number", "bool"]))
    model = CatBoostClassifier(verbose=0, allow_writing_files=False, thread_count=1)
    return np.asarray(model.fit(*train, cat_features=words).predict_proba(test))


def stochtree(train: Task, test: pd.DataFrame) -> np.ndarray:
    X, new = one_hot(train.columns, test, fill=True)
    p = stochtree_draws(X, train.labels, new, seed=0, num_mcmc=300).mean(axis=0)
    return np.column_stack([1 - p, p])


PEERS = {
    "Random forest": partial(peer, partial(RandomForestClassifier, 300, random_state=0)),
    "LightGBM": partial(peer, partial(LGBMClassifier, random_state=0, verbose=-1, n_jobs=1)),
    "CatBoost": partial(
        peer, partial(CatBoostClassifier, verbose=0, allow_writing_files=False, thread_count=1)
    ),
    NATIVE: native_catboost,
    "stochtree": stochtree,
}
OURS = {
    type(model).__name__: partial(ours, model)
    for model in (pmf.Tree(), pmf.BaggedForest(), pmf.Forest(), pmf.ProductForest())
}
MODELS = PEERS | OURS | {"ProductForest, quick": partial(ours, pmf.ProductForest(), **QUICK)}


def task_named(name: str) -> Task:
    if name != NOISY:
        return load(name)
    columns, labels = load("credit")
    noise = np.random.default_rng(0).normal(size=(len(labels), 50))
    return Task(columns.join(pd.DataFrame(noise).add_prefix("noise_")), labels)


def applies(model: str, table: str, task: Task) -> bool:
    """Run everything on the suite and on users' files, and less on the other tables."""
    if table == NOISY:
        return model == REFERENCE
    if model == NATIVE:
        return table in MANY_LEVELS
    if table in MANY_CLASSES and model in OURS:
        return model == REFERENCE
    return model != "stochtree" or task.labels.max() == 1


def folds(task: Task) -> list[tuple[np.ndarray, np.ndarray]]:
    return list(StratifiedKFold(4, shuffle=True, random_state=0).split(*task))


def timed(model: str, train: Task, test: pd.DataFrame, chains: int) -> tuple[np.ndarray, float]:
    """Return held-out probabilities, and the CPU seconds of the fit and the prediction."""
    began, settings = cpu_seconds(), {"chains": chains} if model in OURS else {}
    with quiet():
        return MODELS[model](train, test, **settings), cpu_seconds() - began


def warm_up() -> None:
    """Compile and import before any clock starts."""
    small = load("titanic")
    for run in OURS.values():
        with quiet():
            run(small, small.columns, chains=1, draws=5, tune=5)


def calibration_error(p: np.ndarray, happened: np.ndarray) -> float:
    """Return the mean gap between probability and frequency, in ten bins of equal size."""
    bins = np.array_split(np.argsort(p, kind="stable"), 10)
    return float(sum(abs((p - happened)[rows].sum()) for rows in bins) / len(p))


def scores(p: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    """Score the positive class, or with more classes average over each against the rest."""
    classes = [1] if p.shape[1] == 2 else range(p.shape[1])
    pairs = [(p[:, label], labels == label) for label in classes]
    return {
        "log loss": log_losses(p, labels).mean(),
        "Brier": np.mean([np.mean((q - y) ** 2) for q, y in pairs]),
        "AUC": np.mean([roc_auc_score(y, q) for q, y in pairs]),
        "calibration error": np.mean([calibration_error(q, y) for q, y in pairs]),
    }


def paired(losses: dict[tuple[str, str], np.ndarray], model: str, tables: list[str]) -> str:
    """Return the mean of a model's log loss less the reference's, ± its standard error."""
    if not all((table, name) in losses for table in tables for name in (model, REFERENCE)):
        return ""
    gaps = [losses[table, model] - losses[table, REFERENCE] for table in tables]
    error = np.sqrt(sum(gap.var(ddof=1) / len(gap) for gap in gaps)) / len(gaps)
    return f"{np.mean([gap.mean() for gap in gaps]):+.4f} ± {error:.4f}"


def report(results: pd.DataFrame, losses: dict[tuple[str, str], np.ndarray]) -> None:
    tables, models = (list(results.index.unique(level)) for level in ("table", "model"))
    suite = [table for table in tables if table in SUITE]
    by_table = results["log loss"].unstack().loc[tables, models]
    show("Log loss", by_table.map("{:.4f}".format, na_action="ignore"))
    gaps = {m: {t: paired(losses, m, [t]) for t in tables} for m in models if m != REFERENCE}
    show(f"Log loss less {REFERENCE}'s", pd.DataFrame(gaps).rename_axis("table"))
    if suite:
        means = results.loc[suite].groupby("model").mean().reindex(models).dropna()
        means = means.round(dict.fromkeys(means, 4) | {"CPU s": 1})
        show("Suite means", means.assign(paired=[paired(losses, m, suite) for m in means.index]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=[*SUITE, *MANY_CLASSES, *MANY_LEVELS, NOISY])
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--chains", type=int, default=4, help="for our models; 2 halves the time")
    options = parser.parse_args()
    start()
    tasks, rows, losses = {table: task_named(table) for table in options.tables}, {}, {}
    with ProcessPoolExecutor(initializer=warm_up) as pool:
        jobs = {
            (table, model): [
                pool.submit(timed, model, task.rows(train), task.columns.iloc[test], options.chains)
                for train, test in folds(task)
            ]
            for table, task in tasks.items()
            for model in options.models
            if applies(model, table, task)
        }
        for key, parts in jobs.items():
            task = tasks[key[0]]
            predicted, seconds = zip(*(part.result() for part in parts), strict=True)
            order = np.concatenate([test for _, test in folds(task)]).argsort()
            held_out = np.concatenate(predicted)[order]
            rows[key] = scores(held_out, task.labels) | {"CPU s": np.mean(seconds)}
            losses[key] = log_losses(held_out, task.labels)
            print(*key, f"{losses[key].mean():.4f} {np.mean(seconds):.1f} s", file=sys.stderr)
    results = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["table", "model"])
    results.to_csv(OUTPUT / "accuracy.csv")
    report(results, losses)


if __name__ == "__main__":
    with quiet():
        main()
