"""How often 90% intervals hold the true probability, when the truth is smooth and no tree.

    python scripts/benchmarks/intervals.py [--rows 1000 ...] [--models Tree ...] [--truths ...]

Needs the ``bench`` extra. The tables are simulated, with ten uniform columns of which five matter.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from scipy.special import expit
from suite import OUTPUT, bart_draws, quiet, show, start, stochtree_draws

import pymc_forest as pmf

COLUMNS, NEW_ROWS = 10, 1000
MODELS = ["Tree", "BaggedForest", "Forest", "ProductForest", "stochtree", "pymc-bart"]
TRUTHS = {  # log-odds
    "Friedman": lambda x: (
        (10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] - 14) / 4
    ),
    "waves": lambda x: np.sin(6 * x[0]) + 2 * x[1] * x[2] + np.tanh(4 * (x[3] - x[4])) - 1.5,
}


def coverage(truth: str, rows: int, model: str) -> dict[str, float]:
    rng = np.random.default_rng(0)
    X, new = rng.random((rows, COLUMNS)), rng.random((NEW_ROWS, COLUMNS))
    y, true = (rng.logistic(size=rows) < TRUTHS[truth](X.T)).astype(int), TRUTHS[truth](new.T)
    with quiet():
        if model == "stochtree":
            draws = stochtree_draws(X, y, new, 0, num_mcmc=300)
        elif model == "pymc-bart":
            draws = bart_draws(X, y, new)
        else:
            table, spec = pd.DataFrame(X).assign(y=y), getattr(pmf, model)()
            fit = pmf.fit(table, "y", spec, cores=1, random_seed=0, progressbar=False)
            draws = fit.predict_draws(new).to_numpy()[..., 1].reshape(-1, NEW_ROWS)
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=0)
    held = (lower <= expit(true)) & (expit(true) <= upper)
    return {"coverage": float(held.mean()), "width": float((upper - lower).mean())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--truths", nargs="+", default=list(TRUTHS), choices=list(TRUTHS))
    parser.add_argument("--rows", nargs="+", type=int, default=[1000, 20_000])
    parser.add_argument("--models", nargs="+", default=MODELS, choices=MODELS)
    options, rows = parser.parse_args(), {}
    start()
    axes = {"truth": options.truths, "rows": options.rows, "model": options.models}
    cases = pd.MultiIndex.from_product(list(axes.values()), names=list(axes))
    with ProcessPoolExecutor() as pool:
        for case, job in [(case, pool.submit(coverage, *case)) for case in cases]:
            rows[case] = job.result()
            print(*case, rows[case], file=sys.stderr)
    results = pd.DataFrame(list(rows.values()), cases)
    results.to_csv(OUTPUT / "intervals.csv")
    cells = results.apply(lambda row: f"{row['coverage']:.0%} ({row['width']:.2f})", axis=1)
    show("Coverage (mean width)", cells.unstack(sort=False))


if __name__ == "__main__":
    main()
