"""How well the chains mix: ours at their defaults, and each peer for the same CPU time.

    python scripts/benchmarks/mixing.py [--tables email my.csv ...] [--models Tree ...] [--no-peers]

Needs the ``bench`` extra. Four chains start apart and share nothing. R-hat is the 95th percentile,
and ESS the median, over the predicted means of 100 rows. Our time is the whole of ``pmf.fit``; the
peers' compilation is not charged to them. PyMC's own samplers run on the tables of classes only.
"""

import argparse
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from pymc.initial_point import make_initial_point_fn
from scipy.special import expit
from suite import (
    COUNTS,
    NUMBERS,
    OUTPUT,
    SUITE,
    Kind,
    Task,
    agreement,
    bart_model,
    cpu_seconds,
    kind_of,
    load,
    one_hot,
    quiet,
    show,
    start,
    stochtree_draws,
)

import pymc_forest as pmf

CHAINS, ROWS = 4, 100
MODELS = {type(model).__name__: model for model in (pmf.Tree(), pmf.Forest(), pmf.ProductForest())}
# Each peer, and the model of ours whose CPU time it is given.
RIVALS = {"PyMC's samplers": "Tree", "pymc-bart": "ProductForest", "stochtree": "ProductForest"}
MEAN_OF: dict[Kind, Callable[[Any], Any]] = {
    "classes": expit,
    "numbers": np.array,
    "counts": np.exp,
}

type Draws = tuple[np.ndarray, float]  # (chain, draw, row) and CPU seconds


def step_for(
    model: pm.Model, make_step: Callable[[], Any], predict: Callable[[Any], Any], seconds: float
) -> Draws:
    """Drive a PyMC step by the clock, tuning for the first half of each chain's time."""
    chains, spent, starts = [], 0.0, make_initial_point_fn(model=model, jitter_rvs=set())
    for chain in range(CHAINS):
        step, draws = make_step(), []
        step.setup_chain(np.random.default_rng(chain), 1000, 1000)
        point, _ = step.step(starts(chain))  # compiles
        predict(point)
        began = cpu_seconds()
        while cpu_seconds() - began < seconds / CHAINS / 2:
            point, _ = step.step(point)
        step.stop_tuning()
        while cpu_seconds() - began < seconds / CHAINS or len(draws) < 8:
            point, _ = step.step(point)
            draws.append(np.array(predict(point)))
        chains.append(draws)
        spent += cpu_seconds() - began
    shortest = min(map(len, chains))
    return np.array([draws[-shortest:] for draws in chains]), spent


def pymc_samplers(model: pm.Model, rows: np.ndarray, seconds: float) -> Draws:
    split, leaf, label = model["tree_split"], model["tree_leaf"], model["y"]
    (p,) = model.replace_rvs_by_values([label.owner.op.dist_params(label.owner)[0][rows]])
    predict = model.compile_fn(p, inputs=model.value_vars)

    def make_step() -> Any:
        with model:
            return pm.CompoundStep([pm.CategoricalGibbsMetropolis([split]), pm.NUTS([leaf])])

    return step_for(model, make_step, predict, seconds)


def pymc_bart(task: Task, kind: Kind, rows: np.ndarray, seconds: float) -> Draws:
    from bartrs import PGBART

    model = bart_model(one_hot(task.columns, task.columns, fill=True)[0], task.labels, kind)

    def make_step() -> Any:
        with model:
            others = [pm.NUTS([rv]) for rv in model.free_RVs if rv.name != "mu"]
            return pm.CompoundStep([PGBART([model["mu"]]), *others])

    return step_for(model, make_step, lambda point: MEAN_OF[kind](point["mu"][rows]), seconds)


def stochtree(task: Task, kind: Kind, rows: np.ndarray, seconds: float) -> Draws:
    X, _ = one_hot(task.columns, task.columns, fill=True)

    def chain(seed: int, half: int) -> Any:
        run = {"num_gfr": 0, "num_burnin": half, "num_mcmc": half}
        return stochtree_draws(X, task.labels, X[rows], seed, kind, **run)

    half = 60
    for _ in range(2):  # the first, short pilot is mostly importing and setting up
        began = cpu_seconds()
        chain(0, half)
        half = max(8, round(half * seconds / CHAINS / (cpu_seconds() - began)))
    began = cpu_seconds()
    return np.array([chain(seed, half) for seed in range(CHAINS)]), cpu_seconds() - began


def measure(draws: np.ndarray, seconds: float) -> dict[str, float]:
    found = agreement(draws)
    return found | {"CPU s": seconds, "ESS/s": found["ESS"] / seconds}


def fit(task: Task, kind: Kind, model: str, **run: int) -> Any:
    counted = "negative_binomial" if model == "ProductForest" else "poisson"
    family = {"numbers": {"family": "normal"}, "counts": {"family": counted}}.get(kind, {})
    options: dict[str, Any] = family | run | {"random_seed": 0, "progressbar": False}
    return pmf.fit(task.table, "target", MODELS[model], **options)


def compare(table: str, models: list[str], rivals: dict[str, str]) -> dict[str, dict[str, float]]:
    task, kind = load(table), kind_of(table)
    rows, results, fits = np.random.default_rng(0).choice(len(task.labels), ROWS, False), {}, {}
    for name in models:
        fit(task, kind, name, chains=1, draws=5, tune=5)  # compile before the clock starts
        began = cpu_seconds()
        fits[name] = fit(task, kind, name)
        seconds = cpu_seconds() - began
        draws = fits[name].predict_draws(task.columns.iloc[rows]).to_numpy()
        results[name] = measure(draws[..., -1] if kind == "classes" else draws, seconds)
    for peer, ours in rivals.items():
        seconds = results[ours]["CPU s"]
        if peer != "PyMC's samplers":
            run = pymc_bart if peer == "pymc-bart" else stochtree
            results[peer] = measure(*run(task, kind, rows, seconds))
        elif kind == "classes":
            results[peer] = measure(*pymc_samplers(fits[ours].model, rows, seconds))
    return results


def report(kind: Kind, results: pd.DataFrame, rivals: dict[str, str]) -> None:
    wide = results.unstack(sort=False)
    for figure, form in {"R-hat": ".3f", "ESS": ".0f", "CPU s": ".0f", "ESS/s": ".2f"}.items():
        table = wide[figure].copy()
        table.loc["median"] = table.median()
        show(f"{kind.title()}: {figure}", table.map(f"{{:{form}}}".format))
    for peer, ours in rivals.items():
        if peer in wide["ESS/s"]:
            ratio = (wide["ESS/s", ours] / wide["ESS/s", peer]).median()
            print(f"\n{ours} has {ratio:.1f} times the ESS/s of {peer} (median over tables).")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", default=[*SUITE, *NUMBERS, *COUNTS])
    parser.add_argument("--models", nargs="+", default=list(MODELS), choices=list(MODELS))
    parser.add_argument("--peers", action=argparse.BooleanOptionalAction, default=True)
    options = parser.parse_args()
    start()
    rivals = {p: ours for p, ours in RIVALS.items() if options.peers and ours in options.models}
    rows = {}
    for table in options.tables:
        for sampler, figures in compare(table, options.models, rivals).items():
            rows[table, sampler] = figures
            print(table, sampler, {k: round(v, 3) for k, v in figures.items()}, file=sys.stderr)
    results = pd.DataFrame.from_dict(rows, orient="index").rename_axis(["table", "sampler"])
    results.to_csv(OUTPUT / "mixing.csv")
    for kind, own in results.groupby(lambda key: kind_of(key[0]), sort=False):
        report(kind, own.set_axis(own.index.remove_unused_levels()), rivals)


if __name__ == "__main__":
    with quiet():
        main()
