"""Measure what section 8.2 of Model-Based Machine Learning says of trees and forests.

    python scripts/explore_assumptions.py --out output

It uses the simulated inbox and the Wisconsin breast cancer table, prints the measurements and
draws a figure for each claim. The book speaks of a single tree, while a posterior mean already
averages many, so both are measured.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.special import expit, logit
from simulate_inbox import TOO_LONG, reply_probability, simulate

import pymc_forest as pmf

type Floats = NDArray[np.float64]
type Predict = Callable[[pd.DataFrame], Floats]  # the positive class's probability

DATA = Path(__file__).parents[1] / "data"
COLOURS = {"single tree": "#d55e00", "tree, averaged": "#e69f00", "forest": "#0072b2"}
NOTICEABLE = 0.01  # a change in probability
ROWS = 150  # held-out rows whose columns are changed


@dataclass
class Study:
    """A table's fitted models, and how they predicted rows that they had not seen."""

    name: str
    models: dict[str, Predict]
    logistic: Predict
    rows: pd.DataFrame
    changes: dict[str, Floats]  # (column, row) the most that one column moves a probability
    labels: Floats
    predictions: dict[str, Floats]

    @property
    def main_column(self) -> str:
        """The column that moves the single tree most."""
        return str(self.rows.columns[self.changes["single tree"].mean(axis=1).argmax()])


def fit_trees(train: pd.DataFrame, target: str, sampling: dict[str, Any]) -> dict[str, Predict]:
    """Fit a tree and a forest. The single tree is the most probable one."""
    tree = pmf.fit(train, target, pmf.Tree(), **sampling)
    forest = pmf.fit(train, target, pmf.Forest(), **sampling)
    single = pmf.Tree(structure=tree.top_trees(1)[0].frozen_structure)
    positive = tree.classes[-1]
    return {
        "single tree": lambda rows: single.predict_proba(rows)[positive].to_numpy(),
        "tree, averaged": lambda rows: tree.predict_proba(rows)[positive].to_numpy(),
        "forest": lambda rows: forest.predict_proba(rows)[positive].to_numpy(),
    }


def fit_logistic(train: pd.DataFrame, target: str, sampling: dict[str, Any]) -> Predict:
    """Fit a weight to each binary feature, and predict with the weights' posterior means."""
    binarizer = pmf.Binarizer(max_thresholds=3).fit(train.drop(columns=target))
    features = binarizer.transform(train).astype(float)
    centre = features.mean(axis=0)
    with pm.Model():
        intercept = pm.Normal("intercept", 0, 2)
        weight = pm.Normal("weight", 0, 1, shape=len(centre))
        pm.Bernoulli("y", logit_p=intercept + (features - centre) @ weight, observed=train[target])
        options = {name: value for name, value in sampling.items() if name != "sweeps"}
        posterior = pm.sample(**options, progressbar=False).posterior
    bias, weights = (posterior[v].mean(("chain", "draw")).values for v in ("intercept", "weight"))
    return lambda rows: expit(bias + (binarizer.transform(rows) - centre) @ weights)


def largest_changes(predict: Predict, rows: pd.DataFrame) -> Floats:
    """Give each column in turn each of its values, or of seven quantiles."""
    before, changes = predict(rows), []
    for name, column in rows.items():
        few = column.nunique() <= 7
        values = column.unique() if few else column.quantile(np.linspace(0.02, 0.98, 7))
        changed = pd.concat([rows.assign(**{str(name): value}) for value in values])
        changes.append(np.abs(predict(changed).reshape(len(values), -1) - before).max(axis=0))
    return np.array(changes)


def run_study(
    name: str, folds: list[tuple[pd.DataFrame, pd.DataFrame]], target: str, sampling: dict[str, Any]
) -> Study:
    """Score every fold. The first fold's models serve for the other claims."""
    fitted = [fit_trees(train, target, sampling) for train, _ in folds]
    tests = [test for _, test in folds]
    rows = tests[0].drop(columns=target).head(ROWS)
    return Study(
        name=name,
        models=fitted[0],
        logistic=fit_logistic(folds[0][0], target, sampling),
        rows=rows,
        changes={model: largest_changes(predict, rows) for model, predict in fitted[0].items()},
        labels=pd.concat(tests)[target].to_numpy(float),
        predictions={
            model: np.concatenate([f[model](test) for f, test in zip(fitted, tests, strict=True)])
            for model in COLOURS
        },
    )


def few_features(study: Study, axes: Axes) -> dict[str, Any]:
    """Only the few columns on a row's path matter to it."""
    found = {}
    for model, changes in study.changes.items():
        matter = (changes > NOTICEABLE).sum(axis=0)
        axes.ecdf(matter, label=model, color=COLOURS[model])
        found[model] = {"columns": len(changes), "mean": matter.mean(), "most": matter.max()}
    axes.set(xlabel="columns that can move a row's probability", ylabel="share of rows, cumulative")
    return found


def one_change(study: Study, axes: Axes) -> dict[str, Any]:
    """One changed column can change the prediction completely."""
    found = {}
    for model, changes in study.changes.items():
        largest = changes.max(axis=0)
        axes.ecdf(largest, label=model, color=COLOURS[model])
        found[model] = {
            "median": np.median(largest),
            "largest": largest.max(),
            "rows above 0.5": (largest > 0.5).mean(),
        }
    axes.set(xlabel="largest change from one column", ylabel="share of rows, cumulative")
    return found


def jumps(study: Study, axes: Axes) -> dict[str, Any]:
    """Along a number, a tree jumps and a forest moves smoothly, yet sharply where it must."""
    if simulated := "body_length" in study.rows:
        column, values = "body_length", np.geomspace(40, 6000, 300)
        email = {"to_line": 1, "first_on_to_line": 1, "from_manager": 0, "sender": "colleague"}
        rows = study.rows.iloc[[0] * len(values)].assign(**email, body_length=values)
        axes.semilogx(values, reply_probability(rows), ":", color="black", label="truth")
    else:
        # For the row of which the forest is least sure.
        column = study.main_column
        values = np.linspace(*study.rows[column].quantile([0.02, 0.98]), 300)
        row = np.abs(study.models["forest"](study.rows) - 0.5).argmin()
        rows = study.rows.iloc[[row] * len(values)].assign(**{column: values})
    cliff = simulated & (np.abs(np.log(values[1:] / TOO_LONG)) < 0.05)
    found = {}
    for model, predict in study.models.items():
        curve = predict(rows)
        axes.plot(values, curve, label=model, color=COLOURS[model])
        steps = np.abs(np.diff(curve))
        found[model] = {
            "steps": (steps[~cliff] > NOTICEABLE).sum(),
            "largest step": steps[~cliff].max(),
            "at the true cliff": steps[cliff].sum() if simulated else np.nan,
        }
    axes.set(xlabel=column, ylabel="probability")
    return found


def more_features(study: Study, axes: Axes) -> dict[str, Any]:
    """A forest uses more of the columns."""
    found = {}
    for model, changes in study.changes.items():
        effect = np.sort(changes.mean(axis=1))[::-1]
        axes.plot(range(1, len(effect) + 1), effect, ".-", label=model, color=COLOURS[model])
        found[model] = {
            "columns used": (changes > NOTICEABLE).any(axis=1).sum(),
            "share of the first": effect[0] / effect.sum(),
        }
    axes.set(xlabel="columns, by rank", ylabel="mean of the largest change")
    return found


def better_predictions(study: Study, axes: Axes) -> dict[str, Any]:
    """A forest is more accurate and better calibrated."""
    y, found = study.labels, {}
    losses = {m: -np.log(np.where(y == 1, p, 1 - p)) for m, p in study.predictions.items()}
    axes.plot([0, 1], [0, 1], ":", color="black")
    for model, p in study.predictions.items():
        tenths = pd.DataFrame({"p": p, "y": y}).groupby(np.minimum(p * 10, 9).astype(int))
        means, sizes, gap = tenths.mean(), tenths.size(), losses[model] - losses["forest"]
        axes.plot(*means[sizes >= 10].to_numpy().T, ".-", label=model, color=COLOURS[model])
        found[model] = {
            "log loss": losses[model].mean(),
            "above forest": gap.mean(),
            "standard error": gap.std() / np.sqrt(len(y)),
            "accuracy": ((p > 0.5) == y).mean(),
            "calibration error": np.average((means["p"] - means["y"]).abs(), weights=sizes),
        }
    axes.set(xlabel="predicted probability, held out", ylabel="observed rate")
    return found


def same_effect(study: Study, axes: Axes) -> dict[str, Any]:
    """Logistic regression gives a column the same effect everywhere, and a tree does not."""
    column = "has_attachments" if "has_attachments" in study.rows else study.main_column
    low, high = (
        study.rows.assign(**{column: value})
        for value in study.rows[column].quantile([0.1, 0.9], "nearest")
    )
    found = {}
    for model, predict in (study.models | {"logistic": study.logistic}).items():
        effect = logit(predict(high)) - logit(predict(low))
        axes.ecdf(effect, label=model, color=COLOURS.get(model, "#009e73"))
        found[model] = {"least": effect.min(), "mean": effect.mean(), "most": effect.max()}
    axes.set(xlabel=f"effect of {column} on the log-odds", ylabel="share of rows, cumulative")
    return found


CLAIMS = (few_features, one_change, jumps, more_features, better_predictions, same_effect)


@contextmanager
def panels(path: Path, titles: list[str]) -> Iterator[list[Axes]]:
    """Yield a panel for each title, and then write the figure."""
    figure = Figure(figsize=(4.4 * len(titles), 3), layout="constrained")
    axes = [figure.add_subplot(1, len(titles), at, title=t) for at, t in enumerate(titles, 1)]
    yield axes
    key = axes[0].get_legend_handles_labels()
    figure.legend(*key, loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the book's claims about trees.")
    parser.add_argument("--out", type=Path, default=Path("output"), help="a folder for figures")
    parser.add_argument("--draws", type=int, default=500, help="kept by each chain, after as many")
    parser.add_argument("--chains", type=int, default=2)
    parser.add_argument("--sweeps", type=int, help="by default each model's own")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    sampling = {name: getattr(arguments, name) for name in ("draws", "chains", "sweeps")}
    sampling |= {"tune": arguments.draws, "random_seed": arguments.seed}

    emails = [(pmf.read_table(DATA / "inbox.csv"), simulate(20_000, seed=2))]
    cancer = pmf.read_table(DATA / "breast_cancer.csv").sample(frac=1, random_state=arguments.seed)
    cancer["diagnosis"] = (cancer["diagnosis"] == "malignant").astype(int)
    fold = np.arange(len(cancer)) % 3
    thirds = [(cancer[fold != k], cancer[fold == k]) for k in range(3)]
    studies = [
        run_study("simulated inbox", emails, "replied", sampling),
        run_study("breast cancer", thirds, "diagnosis", sampling),
    ]
    for claim in CLAIMS:
        with panels(arguments.out / f"{claim.__name__}.png", [s.name for s in studies]) as axes:
            found = {
                s.name: pd.DataFrame(claim(s, a)).T for s, a in zip(studies, axes, strict=True)
            }
        print(f"\n{claim.__doc__}\n{pd.concat(found).round(3).to_string(na_rep='-')}")
    print(f"\nThe figures are in {arguments.out}.")


if __name__ == "__main__":
    main()
