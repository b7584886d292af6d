"""``pymc-forest show`` and ``pymc-forest compare``."""

from collections.abc import Sequence
from dataclasses import replace

from pymc_forest.api.comparison import compare
from pymc_forest.api.fitting import load
from pymc_forest.api.result import Fit
from pymc_forest.cli.terminal import in_flags, say, tell
from pymc_forest.errors import InputError
from pymc_forest.messages import plain
from pymc_forest.posterior.saving.storage import rows_path
from pymc_forest.report.summary import summarise
from pymc_forest.report.text import aligned

_COMPARED = {
    "elpd": ".1f",
    "se": ".1f",
    "elpd_diff": ".1f",
    "dse": ".1f",
    "p": ".1f",
    "weight": ".2f",
}


def _summary(fit: Fit) -> str:
    """Return the summary with flags in its verdict, and no warning that would repeat that."""
    found = fit.diagnostics()
    return str(summarise(fit._posterior, replace(found, message=in_flags(found.message))))


def load_fit(path: str) -> Fit:
    """Open a fit, for a command that needs its outcomes."""
    if not isinstance(fit := load(path), Fit):
        raise InputError(
            f"{path!r} holds a forest that was extracted from a PyMC model, without its outcomes. "
            "Predict with it, or open it with pmf.load."
        )
    return fit


def show_fit(path: str, *, rules: bool, json: bool) -> None:
    """Print a fit's summary, or its best tree alone."""
    if rules and json:
        raise InputError("Give --rules or --json, not both.")
    fit = load_fit(path)
    if not (rules or json):
        say(_summary(fit))
        return
    trees = fit.top_trees(1)
    tell(trees.message)
    say(trees[0].to_json() if json else trees[0].rules())


def compare_fits(paths: Sequence[str]) -> None:
    """Print fits from best to worst."""
    if len(set(paths)) < max(2, len(paths)):
        raise InputError("Give two or more saved fits, each once: compare tree.nc forest.nc.")
    table = compare({path: load_fit(path) for path in paths})
    lines = [
        [plain(name), *(format(row[column], form) for column, form in _COMPARED.items())]
        for name, row in table.iterrows()
    ]
    say(
        aligned([["fit", *_COMPARED], *lines])
        + "\n\nThe best is first. elpd is the leave-one-out log-probability of the outcomes."
        "\nAn elpd_diff within about twice its standard error, dse, could be chance."
    )


def describe_saved(fit: Fit, out: str, rows: bool) -> None:
    """Print the summary of a fit that has just been saved, and say where its files are."""
    say(f"{_summary(fit)}\n")
    if rows:
        say(f"Saved the training rows to {rows_path(out).name}. Keep that file private.")
    say(f"Saved the fit to {out}")
