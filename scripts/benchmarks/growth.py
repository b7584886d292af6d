"""How the work grows for each family, and how near the sweep is to the machine's limit.

    python scripts/benchmarks/growth.py

The tables are simulated. Times are CPU seconds of whole fits, the least of three.
"""

import time
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import logit
from suite import quiet, show, simulate, start

import pymc_forest as pmf
from pymc_forest.samplers.chains import Start
from pymc_forest.samplers.table import Packed

FAMILIES = ("categorical", "normal", "poisson", "negative_binomial")
ROWS, COLUMNS, DRAWS = 4000, 20, 50


def seconds(work: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(work, timer=time.process_time, number=number, repeat=3)) / number


def fitting(family: str, rows: int, columns: int, sweeps: int = 2) -> Callable[[], pmf.Fit]:
    task, chance = simulate("mixed", rows, columns, 0)
    rng, signal = np.random.default_rng(0), logit(chance)
    outcomes = {"categorical": task.labels, "normal": rng.normal(signal)}
    table = task.columns.assign(y=outcomes.get(family, rng.poisson(np.exp(signal / 2))))
    run = {"chains": 1, "draws": DRAWS, "tune": DRAWS, "sweeps": sweeps, "random_seed": 0}
    return partial(pmf.fit, table, "y", pmf.ProductForest(), family=family, **run)


def growth() -> pd.DataFrame:
    """Time ten times the rows, and ten times the columns, at equal sweeps."""
    found = {}
    for family in FAMILIES:
        sizes = (ROWS, COLUMNS), (10 * ROWS, COLUMNS), (ROWS, 10 * COLUMNS)
        base, longer, wider = (seconds(fitting(family, *size)) for size in sizes)
        found[family] = {"CPU s": base, "× for rows": longer / base, "× for columns": wider / base}
    return pd.DataFrame(found).T.round(1).rename_axis("family")


def hot_loop(rows: int = 10_000) -> pd.DataFrame:
    """Time a visit with one edit, beside the plainest pass over the float that it changes."""
    times = {}
    for family in ("normal", "categorical"):
        record = fitting(family, rows, COLUMNS)()._record
        plan, training = record.plan, record.training
        chain = plan.chain(plan, Packed.of(plan, training.features, training.response), 20)
        chain.go_to(Start(record.draws[DRAWS - 1]))
        sweeping = partial(chain.advance, np.random.default_rng(0), False)
        sweeping()
        visits = chain.kernel.blocks.sweep
        few = seconds(sweeping)
        visits[-1] += 1000  # so that the rest of a sweep's cost cancels
        times[f"a visit, {family}"] = (seconds(sweeping) - few) / (1000 * chain.sweeps)
    floats = np.ones(rows, np.float32)
    read, rewrite = floats.max, partial(np.multiply, floats, 1.0, floats)
    times |= {"reading": seconds(read, 2000), "rewriting": seconds(rewrite, 2000)}
    return (1e9 / rows * pd.Series(times, name="ns a row")).round(2).to_frame()


if __name__ == "__main__":
    with quiet():
        start()
        show("Ten times the table", growth())
        show("The hot loop", hot_loop())
