"""This checkout beside others, such as the last release, in one run.

    git archive RELEASE --prefix=released/ | tar -x -C ..
    python scripts/benchmarks/against.py ../released [--tables oj ...] [--models Tree ...]

Needs the ``bench`` extra. Each checkout has its own process. They make the same fit at the same
time, so that a change in the machine's speed falls on all alike. Ratios are to the first one named.
"""

import argparse
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from sklearn.model_selection import StratifiedKFold
from suite import OUTPUT, SUITE, cpu_seconds, load, log_losses, quiet, show, start

MODELS = ["Tree", "BaggedForest", "Forest", "ProductForest"]


def held_out(table: str, model: str, fold: int, **run: int) -> dict[str, float]:
    import pymc_forest as pmf  # the one that this process was told to use

    task = load(table)
    train, test = list(StratifiedKFold(4, shuffle=True, random_state=0).split(*task))[fold]
    began, options = cpu_seconds(), run | {"cores": 1, "random_seed": fold, "progressbar": False}
    with quiet():
        fit = pmf.fit(task.rows(train).table, "target", getattr(pmf, model)(), **options)
        p = fit.predict_proba(task.columns.iloc[test]).to_numpy()
    return {"log loss": log_losses(p, task.labels[test]).mean(), "CPU s": cpu_seconds() - began}


def use(checkout: Path, models: list[str]) -> None:
    """Import a checkout's package, and compile before any clock starts."""
    sys.path.insert(0, str(checkout / "models"))
    for model in models:
        held_out("oj", model, 0, chains=2, draws=20, tune=5, sweeps=1)


def workers(others: list[Path], models: list[str]) -> dict[str, ProcessPoolExecutor]:
    """Start a process for each other checkout, and last for this one."""
    checkouts = {path.resolve().name: path for path in others} | {"this": Path(__file__).parents[2]}
    spawn = multiprocessing.get_context("spawn")
    return {
        name: ProcessPoolExecutor(1, spawn, use, (path.resolve(), models))
        for name, path in checkouts.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="+", type=Path)
    parser.add_argument("--tables", nargs="+", default=list(SUITE))
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    for name, default in {"folds": 4, "chains": 4, "draws": 500, "tune": 500}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, rows = parser.parse_args(), {}
    start()
    run = {name: getattr(options, name) for name in ("chains", "draws", "tune")}
    pools = workers(options.others, options.models)
    for case in pd.MultiIndex.from_product([options.tables, options.models, range(options.folds)]):
        jobs = {name: pool.submit(held_out, *case, **run) for name, pool in pools.items()}
        rows |= {(*case, name): job.result() for name, job in jobs.items()}
        print(*case, *(rows[*case, name] for name in jobs), file=sys.stderr)
    results = pd.DataFrame.from_dict(rows, orient="index").rename_axis(
        ["table", "model", "fold", "checkout"]
    )
    results.to_csv(OUTPUT / "against.csv")
    means = results.groupby(["model", "table", "checkout"], sort=False).mean()
    show("Log loss", means["log loss"].unstack().round(4))
    show("Mean log loss", means["log loss"].unstack().groupby("model").mean().round(4))
    seconds = means["CPU s"].unstack().groupby("model").mean()
    show("CPU time, as a ratio", seconds.div(seconds[next(iter(pools))], axis=0).round(2))


if __name__ == "__main__":
    main()
