"""Wall time, CPU time and peak memory as the problem grows, on simulated tables.

    python scripts/benchmarks/scale.py [--parts defaults rows features depth trees peers ...]
    python scripts/benchmarks/scale.py --against ../released [--parts predict-forest loo ...]

Needs the ``bench`` extra. Each case runs in a new process, with warm caches. Memory is the peak
of the proportional set size, summed over that process and its children.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from everyday import WORK, beside
from scipy.special import rel_entr
from suite import (
    OUTPUT,
    Task,
    bart_draws,
    cpu_seconds,
    log_losses,
    one_hot,
    quiet,
    show,
    simulate,
    start,
    stochtree_draws,
    watch,
)

import pymc_forest as pmf

TEST_ROWS = 10_000
FOUR = ("Tree", "BaggedForest", "Forest", "ProductForest")
TREE = {"model": "Tree", "table": "binary", "rows": 10_000, "columns": 100}
PRODUCT = {"model": "ProductForest", "table": "mixed", "rows": 1000, "columns": 20}
SHORT = {"chains": 2, "draws": 100, "tune": 100, "sweeps": 8}
CASES: dict[str, list[dict[str, Any]]] = {
    "defaults": [PRODUCT | {"model": model, "rows": 5000} for model in FOUR],
    "rows": [TREE | {"rows": rows} for rows in (10_000, 100_000, 1_000_000)]
    + [PRODUCT | {"rows": rows} for rows in (1000, 10_000, 100_000)],
    "features": [TREE | SHORT | {"columns": columns} for columns in (10, 100, 1000)]
    + [PRODUCT | SHORT | {"columns": columns} for columns in (20, 200)],
    "genes": [PRODUCT | {"model": model, "rows": 100, "columns": 5000} for model in FOUR],
    "depth": [TREE | SHORT | {"max_depth": depth} for depth in (1, 10)]
    + [PRODUCT | {"model": "Forest", "max_depth": 12}],
    "trees": [PRODUCT | SHORT | {"trees": trees} for trees in (5, 500)],
    "peers": [
        PRODUCT | {"model": peer, "rows": rows}
        for peer in ("stochtree", "pymc-bart")
        for rows in (1000, 10_000)
    ],
    # Five pairs, because a shared machine's speed changes from one fit to the next.
    "cores": [
        PRODUCT | {"rows": 5000, "chains": 2, "sweeps": 3, "cores": cores} for cores in (1, 2) * 5
    ],
}


def fit_peer(name: str, train: Task, test: Task) -> tuple[np.ndarray, dict[str, Any]]:
    X, new = one_hot(train.columns, test.columns, fill=True)
    if name == "stochtree":
        return stochtree_draws(X, train.labels, new, 0, num_mcmc=300).mean(axis=0), {"draws": "300"}
    return bart_draws(X, train.labels, new).mean(axis=0), {"draws": "2 × 200"}


def run_case(model: str, table: str, rows: int, columns: int, **options: Any) -> dict[str, Any]:
    """Time one fit, from a table in memory. The peers' time includes predicting."""
    import arviz  # noqa: F401  (imports are not part of a fit)
    import pymc  # noqa: F401

    train, _ = simulate(table, rows, columns, 0)
    test, true = simulate(table, TEST_ROWS, columns, 1)
    began = time.perf_counter(), cpu_seconds()
    if model in FOUR:
        sampling = {
            name: options.pop(name) for name in (*SHORT, "cores", "effort") if name in options
        }
        spec = getattr(pmf, model)(**options)
        fit = pmf.fit(train.table, "target", spec, random_seed=0, progressbar=False, **sampling)
    else:
        p, facts = fit_peer(model, train, test)
    times = {"wall s": time.perf_counter() - began[0], "CPU s": cpu_seconds() - began[1]}
    if model in FOUR:
        p, record = fit.predict_proba(test.columns)[1].to_numpy(), fit._record
        r_hat = fit.diagnostics().table.loc["prediction", "r_hat"].quantile(0.95)
        with tempfile.TemporaryDirectory() as folder:
            fit.save(saved := Path(folder, "fit.nc"))
            facts = {
                "draws": "{} × {}".format(*record.draws.shape),
                "sweeps": str(record.run.sweeps),
            }
            facts |= {"settled": fit.diagnostics().settled["intervals"]}
            facts |= {"R-hat": f"{r_hat:.3f}", "file MB": f"{saved.stat().st_size / 1e6:.1f}"}
        print(model, rows, fit.diagnostics().message, file=sys.stderr)
    loss = log_losses(np.column_stack([1 - p, p]), test.labels).mean()
    # The log loss to be expected above that of the true chances: it has none of the labels' noise.
    excess = np.mean(rel_entr(true, p) + rel_entr(1 - true, 1 - p))
    facts |= {"log loss": f"{loss:.4f}", "excess": f"{excess:.5f}"}
    return {name: round(t, 1) for name, t in times.items()} | facts


def commands() -> pd.DataFrame:
    """Time the command line from start to exit, with a default forest fitted to 5,000 rows."""
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), {}
        for size in (100, 5000, 1_000_000):
            simulate("mixed", size, 20, size)[0].table.to_csv(folder / f"{size}.csv", index=False)
        fit, out = folder / "fit.nc", ("--out", folder / "out")
        lines = {
            "--help": ["--help"],
            "fit, 5,000 rows": ["fit", folder / "5000.csv", "--target", "target", "--out", fit],
            "report": ["report", fit, *out],
            "predict, 100 rows": ["predict", fit, folder / "100.csv", *out],
            "predict, 1,000,000 rows": ["predict", fit, folder / "1000000.csv", *out],
            "the same, --draws 200": ["predict", fit, folder / "1000000.csv", "--draws", 200, *out],
        }
        for title, line in lines.items():
            rows[title] = watch(sys.executable, "-m", "pymc_forest", *line)[1]
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("command")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*CASES, "commands"]
    parser.add_argument("--parts", nargs="+", choices=[*parts, *WORK])
    parser.add_argument("--against", type=Path, help="time everyday work beside another checkout")
    parser.add_argument("--case", type=json.loads, help="run one case here, given as JSON")
    options = parser.parse_args()
    if options.case:
        print(json.dumps(run_case(**options.case)))
        return
    start()
    if options.against:
        show("CPU seconds", beside(options.against, options.parts or list(WORK)))
        return
    small, _ = simulate("mixed", 200, 20, 0)
    for model in FOUR:  # fill the caches
        pmf.fit(small.table, "target", getattr(pmf, model)(), draws=2, tune=2)
    for part in options.parts or parts:
        rows = []
        for case in CASES.get(part, []):
            output, whole = watch(sys.executable, __file__, "--case", json.dumps(case))
            measured = json.loads(output.splitlines()[-1]) | {"MB": whole["MB"]}
            shown = {name: str(value) for name, value in case.items() if name not in SHORT}
            rows.append(shown | measured)
        table = pd.DataFrame(rows).set_index("model") if rows else commands()
        table.to_csv(OUTPUT / f"scale-{part}.csv")
        show(part.title(), table)
        if part == "cores":
            one, two = table["wall s"].to_numpy().reshape(-1, 2).T
            print(f"\nSpeed-ups: {(one / two).round(2)}, median {np.median(one / two):.2f}")


if __name__ == "__main__":
    with quiet():
        main()
