"""Everyday work, timed for two checkouts by ``scale.py --against``.

Each piece runs in a new process, through public names alone, with the checkout's own default
models. What is only being prepared, such as the fit behind a report, is not timed.
"""

import os
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from suite import agreement, cpu_seconds, quiet, simulate, watch

import pymc_forest as pmf

ROOT = Path(__file__).parents[2]
FIRST_FIT = "import pymc_forest as pmf; pmf.fit('data/{}.csv', '{}', random_seed=0)"


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, float]:
    began = cpu_seconds()
    return work(*arguments, **options), cpu_seconds() - began


def fitted(model: Any, table: str, rows: int, columns: int, **run: int) -> tuple[pmf.Fit, float]:
    """Time a fit, once its kernels are compiled."""
    pmf.fit(simulate(table, 200, 20, 0)[0].table, "target", model, draws=25, tune=2, sweeps=1).loo()
    task, _ = simulate(table, rows, columns, 0)
    return timed(pmf.fit, task.table, "target", model, random_seed=0, **run)


def predict(model: Any) -> float:
    fit, _ = fitted(model, "mixed", 5000, 20, sweeps=1)
    return timed(fit.predict, simulate("mixed", 1_000_000, 20, 1)[0].columns)[1]


def loo() -> float:
    return timed(fitted(pmf.Tree(), "binary", 100_000, 100, sweeps=1)[0].loo)[1]


def report(rows: int, columns: int) -> float:
    fit, _ = fitted(pmf.Forest(), "mixed", rows, columns, sweeps=1)
    with tempfile.TemporaryDirectory() as folder:
        fitted(pmf.Forest(), "mixed", 50, 8, draws=25, sweeps=1)[0].report(Path(folder, "warm"))
        return timed(fit.report, Path(folder, "report.html"))[1]


def wide_tree() -> float:
    model, rng = pmf.Tree(max_depth=3), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(60, 2000))).add_prefix("x")
    table = table.assign(y=table["x0"] + rng.logistic(size=60) / 3 > 0)
    pmf.fit(table[["x0", "y"]], "y", model, draws=2, tune=2)
    return timed(pmf.fit, table, "y", model, draws=200, tune=200, chains=2, random_seed=0)[1]


def effective_draw() -> float:
    """Return the time for each effective draw of the median new row."""
    fit, seconds = fitted(pmf.ProductForest(), "mixed", 100_000, 20, sweeps=1)
    draws = fit.predict_draws(simulate("mixed", 200, 20, 1)[0].columns).to_numpy()[..., 1]
    return seconds / agreement(draws)["ESS"]


WARM: dict[str, Callable[[], float]] = {
    "predict-forest": partial(predict, pmf.Forest()),
    "predict-product": partial(predict, pmf.ProductForest()),
    "loo": loo,
    "report": partial(report, 5000, 20),
    "wide-report": partial(report, 1000, 500),
    "wide-tree": wide_tree,
    "effective-draw": effective_draw,
}
COLD = {
    "first-fit": [sys.executable, "-c", FIRST_FIT.format("inbox", "replied")],
    "first-number": [sys.executable, "-c", FIRST_FIT.format("penguins", "body_mass_g")],
    "demo": ["make", "demo", f"RUN={sys.executable}", "--old-file=.venv/.installed"],
}
WORK = [*COLD, *WARM]


def seconds(checkout: Path, work: str) -> float:
    """Time one piece of work. Cold work counts its whole process, and starts from empty caches."""
    env = os.environ | {"PYTHONPATH": str(checkout / "models")}
    if work in WARM:
        return float(watch(sys.executable, __file__, work, env=env)[0].split()[-1])
    with tempfile.TemporaryDirectory() as empty:
        env |= {"NUMBA_CACHE_DIR": empty, "PYTENSOR_FLAGS": f"base_compiledir={empty}"}
        return watch(*COLD[work], env=env, cwd=checkout)[1]["CPU s"]


def beside(other: Path, parts: list[str]) -> pd.DataFrame:
    """Time some work in another checkout and in this one, by turns."""
    found = {}
    for work in parts:
        theirs, ours = (seconds(checkout.resolve(), work) for checkout in (other, ROOT))
        found[work] = {
            other.name: f"{theirs:.3g}",
            "this": f"{ours:.3g}",
            "ratio": f"{ours / theirs:.2f}",
        }
        print(work, found[work], file=sys.stderr)
    return pd.DataFrame(found).T.rename_axis("work")


if __name__ == "__main__":
    with quiet():
        print(WARM[sys.argv[1]]())
