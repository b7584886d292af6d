"""Whether default fits settle, what that costs, and whether they say so truly.

    git archive RELEASE --prefix=released/ | tar -x -C ..
    python scripts/benchmarks/settling.py [../released] [--tables oj ...] [--models Tree ...]

Needs the ``bench`` extra. Each checkout has its own process, and they run at the same time. R-hat
is the 95th percentile, and ESS the median, over every class of 100 rows that no diagnostic reads.
The tables of numbers are fitted by a ProductForest alone, with Normal noise.
"""

import argparse
import resource
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from against import workers
from suite import (
    LARGE_MANY_CLASSES,
    NUMBERS,
    OUTPUT,
    SUITE,
    agreement,
    cpu_seconds,
    load,
    show,
    start,
)

MODELS, ROWS, PREDICTED = ["Tree", "Forest", "ProductForest"], 100, 1000


def measure(table: str, model: str, seed: int) -> dict[str, Any]:
    import pymc_forest as pmf  # the one that this process was told to use

    task = load(table)
    began, options = cpu_seconds(), {"cores": 1, "random_seed": seed, "progressbar": False}
    options |= {"family": "normal"} if table in NUMBERS else {}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fit = pmf.fit(task.table, "target", getattr(pmf, model)(), **options)
        seconds, diagnostics = cpu_seconds() - began, fit.diagnostics()
        seen = diagnostics.table.loc["prediction"].index
        rows = np.random.default_rng(0).permutation(len(task.labels))
        rows = [row for row in rows if f"row {row}" not in seen][:ROWS]
        draws = fit.predict_draws(task.columns.iloc[rows]).to_numpy()
        began = cpu_seconds()
        fit.predict(task.columns.sample(PREDICTED, replace=True, random_state=0))
        predicting, means = cpu_seconds() - began, _means(fit, task.columns)
    with tempfile.TemporaryDirectory() as folder:
        fit.save(Path(folder, "fit.nc"))
        size = sum(file.stat().st_size for file in Path(folder).iterdir())
    draws = draws[..., 1:] if draws.shape[-1] == 2 else draws
    return agreement(draws) | {
        "CPU s": seconds,
        "quiet": not any(warning.category is pmf.ConvergenceWarning for warning in caught),
        "sweeps": fit._record.run.sweeps,
        "error": getattr(diagnostics, "error", np.nan),
        "chains": len(draws),
        "trees": fit._record.plan.trees,
        "converged": diagnostics.converged,
        "predict s": predicting,
        "file MB": size / 1e6,
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,  # of any fit so far
        "means": means,
    }


def _means(fit: Any, columns: pd.DataFrame) -> np.ndarray:
    rows = columns.sample(min(len(columns), PREDICTED), random_state=0)
    found = fit.predict_proba(rows) if fit.family == "categorical" else fit.predict(rows)["mean"]
    return np.asarray(found).ravel()


def report(results: pd.DataFrame) -> None:
    results["ESS/s"] = results["ESS"] / results["CPU s"]
    results["good"] = results["quiet"] & (results["R-hat"] <= 1.05)
    results["quiet R-hat"] = results["R-hat"].where(results["quiet"])
    first = results.xs(results.index.unique("checkout")[0], level="checkout")
    first = first.reindex(results.index.droplevel("checkout"))
    results["ratio"] = results["CPU s"] / first["CPU s"].to_numpy()
    results["predict ratio"] = results["predict s"] / first["predict s"].to_numpy()
    cells = results.groupby(["table", "model", "checkout"], sort=False).apply(
        lambda fits: (
            ", ".join(f"{r:.3f}{'' if q else '*'}" for r, q in fits[["R-hat", "quiet"]].values)
            + f" ({fits['CPU s'].mean():.0f} s)"
        )
    )
    for checkout, table in cells.groupby("checkout", sort=False):
        wide = table.droplevel("checkout").unstack(sort=False)
        show(f"{checkout}: each seed's R-hat, with * if it warned", wide)
    for title, tables in {"classes": SUITE, "numbers": NUMBERS}.items():
        suite = results[results.index.get_level_values("table").isin(tables)]
        totals = suite.groupby(["model", "checkout", "seed"], sort=False).agg(
            **{"quiet and at most 1.05": ("good", "sum"), "worst R-hat": ("R-hat", "max")},
            **{"converged": ("converged", "sum"), "worst if quiet": ("quiet R-hat", "max")},
            **{"median CPU ratio": ("ratio", "median"), "most CPU ratio": ("ratio", "max")},
            **{"most predict ratio": ("predict ratio", "max"), "most file MB": ("file MB", "max")},
        )
        show(f"Over the suite of {title}", totals.round(3))
    pairs = results.groupby(["table", "model", "checkout"], sort=False)
    gaps = pairs.apply(lambda fits: np.quantile(np.ptp(list(fits["means"]), axis=0), 0.95))
    gaps = pd.DataFrame({"gap": gaps, "over the stated error": gaps / pairs["error"].mean()})
    show("95th percentile of the seeds' difference", gaps.round(3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("others", nargs="*", type=Path)
    parser.add_argument("--tables", nargs="+", default=[*SUITE, *LARGE_MANY_CLASSES, *NUMBERS])
    parser.add_argument("--models", nargs="+", default=MODELS, choices=[*MODELS, "BaggedForest"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2])
    options, rows = parser.parse_args(), {}
    start()
    pools = workers(options.others, options.models)
    jobs = {
        (*case, name): pool.submit(measure, *case)
        for case in pd.MultiIndex.from_product([options.tables, options.models, options.seeds])
        for name, pool in pools.items()
        if case[0] not in NUMBERS or case[1] == "ProductForest"
    }
    for key, job in jobs.items():
        rows[key] = job.result()
        shown = (f"{name} {value:.4g}" for name, value in rows[key].items() if name != "means")
        print(*key, *shown, file=sys.stderr)
    for pool in pools.values():
        pool.shutdown()
    results = pd.DataFrame.from_dict(rows, orient="index")
    results = results.rename_axis(["table", "model", "seed", "checkout"])
    results.drop(columns="means").to_csv(OUTPUT / "settling.csv")
    report(results)


if __name__ == "__main__":
    main()
