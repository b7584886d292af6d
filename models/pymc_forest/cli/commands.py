"""The commands and their flags. Each imports its work only when it runs, so help is instant."""

from typing import Annotated, Any

import typer

from pymc_forest.cli import flags
from pymc_forest.cli.flags import argument, flag
from pymc_forest.cli.terminal import saving, say
from pymc_forest.version import __version__

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pymc-forest {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian decision trees and forests, built on PyMC."""


@app.command()
@flags.taking(
    flags.OUTCOME,
    flags.MODEL,
    flags.SAMPLING,
    flags.REPEATING,
    flags.WORKERS,
    flags.ENCODING,
    flags.READING,
)
def fit(
    context: typer.Context,
    table: flags.Table,
    target: Annotated[str, flag("COLUMN", "The column to predict.")],
    out: Annotated[str, flag("FIT.nc", "Where to save the fit.")],
    rows: flags.SaveRows = True,
    **_: Any,
) -> None:
    """Fit a model to a table, save it and describe it."""
    with saving(context.params["checkpoint"]):
        from pymc_forest.cli.fitting import fit_from_flags
        from pymc_forest.cli.showing import describe_saved

        result = fit_from_flags(context.params)
        result.save(out, rows=rows)
    describe_saved(result, out, rows)


@app.command()
@flags.taking(flags.WORKERS)
def extend(
    context: typer.Context,
    fit: flags.SavedFit,
    out: Annotated[str, flag("FIT.nc", "Where to save it; may be the same.")],
    rows: flags.SaveRows = True,
    **_: Any,
) -> None:
    """Double a saved fit's work, going on from where its chains stopped."""
    with saving():
        from pymc_forest.cli.fitting import extend_from_flags
        from pymc_forest.cli.showing import describe_saved

        result = extend_from_flags(context.params)
        result.save(out, rows=rows)
    describe_saved(result, out, rows)


@app.command()
@flags.taking(flags.READING)
def restore(context: typer.Context, fit: flags.SavedFit, table: flags.Table, **_: Any) -> None:
    """Write a fit's training rows beside it again, from the table that it was fitted to."""
    with saving():
        from pymc_forest.cli.fitting import restore_from_flags

        written = restore_from_flags(context.params)
    say(f"Saved the training rows to {written}")


@app.command()
@flags.taking(flags.READING)
def predict(
    context: typer.Context,
    fit: flags.SavedFit,
    table: flags.Table,
    out: flags.Out = "-",
    draws: flags.FewerDraws = None,
    prob: flags.Prob = 0.9,
    keep: flags.Keep = None,
    label: Annotated[str | None, flag("CLASS", "Give this class's probability and bounds.")] = None,
    costs: Annotated[
        list[str] | None, flag("CLASS=COST", "The cost of missing it, if not 1. Repeatable.")
    ] = None,
    reasons: Annotated[int, flag("N", "Add each row's N largest Shapley values.")] = 0,
    quantile: Annotated[
        list[float] | None, flag("P", "Add this quantile of a new outcome. Repeatable.")
    ] = None,
    exceedance: Annotated[
        list[str] | None, flag("X", "Add the probability of an outcome above X. Repeatable.")
    ] = None,
    at_least: Annotated[
        bool, flag(None, "Add the probability of each class or a higher one.", "--at-least")
    ] = False,
    outcomes: Annotated[int, flag("N", "Add N drawn outcomes; a column is one draw.")] = 0,
    total: Annotated[
        bool, flag(None, "Print the outcomes' total, with its interval.", "--total")
    ] = False,
    seed: Annotated[int | None, flag("N", "For drawn outcomes. By default the fit's.")] = None,
    progressbar: flags.Progressbar = None,
    **_: Any,
) -> None:
    """Write each row's prediction.

    If the table has the target, also print scores such as the log loss.
    """
    with saving():
        from pymc_forest.cli.predicting import predict_from_flags

        predict_from_flags(context.params)


@app.command()
@flags.taking(flags.READING)
def score(
    context: typer.Context,
    fit: flags.SavedFit,
    table: Annotated[str | None, argument("[TABLE]", "Held-out rows, with the target.")] = None,
    **_: Any,
) -> None:
    """Score held-out rows, or the training rows as if unseen, beside the base rate."""
    from pymc_forest.cli.asking import score_from_flags

    score_from_flags(context.params)


@app.command()
@flags.taking(flags.READING)
def explain(
    context: typer.Context,
    fit: flags.SavedFit,
    table: flags.Table,
    out: flags.Out = "-",
    draws: flags.FewerDraws = None,
    prob: flags.Prob = 0.9,
    keep: flags.Keep = None,
    progressbar: flags.Progressbar = None,
    **_: Any,
) -> None:
    """Write each column's Shapley value for each row, with its interval."""
    with saving():
        from pymc_forest.cli.predicting import explain_from_flags

        explain_from_flags(context.params)


# So that a value such as -1 is not taken for a flag.
@app.command(context_settings={"ignore_unknown_options": True})
@flags.taking(flags.READING)
def contrast(
    context: typer.Context,
    fit: flags.SavedFit,
    column: Annotated[str, argument("COLUMN", "The column to change.")],
    before: Annotated[str, argument("FROM", "A value; '' is a missing one.")],
    after: Annotated[str, argument("TO", "The other value.")],
    rows: flags.Rows = None,
    out: Annotated[str | None, flag("FILE.csv", "Also write each row's change.")] = None,
    by: Annotated[str | None, flag("COLUMN", "Give an average for each of its levels.")] = None,
    time: flags.Time = None,
    prob: flags.Prob = 0.9,
    **_: Any,
) -> None:
    """Say how the mean prediction changes between two values of a column."""
    with saving():
        from pymc_forest.cli.asking import contrast_from_flags

        contrast_from_flags(context.params)


@app.command()
def groups(
    context: typer.Context,
    fit: flags.SavedFit,
    column: Annotated[str | None, argument("[COLUMN]", "By default the first of --groups.")] = None,
    out: flags.Out = "-",
    prob: flags.Prob = 0.9,
) -> None:
    """Write each group's effect, with its interval."""
    with saving():
        from pymc_forest.cli.asking import groups_from_flags

        groups_from_flags(context.params)


@app.command()
@flags.taking(flags.READING)
def plot(
    context: typer.Context,
    fit: flags.SavedFit,
    kind: Annotated[str, argument("KIND", "Such as tree, thresholds or waterfall.")],
    out: Annotated[str, flag("FILE", "A .png, .svg or .pdf file.")],
    column: Annotated[
        list[str] | None, flag("COLUMN", "For checks, groups, partial_dependence.", "--column")
    ] = None,
    rows: flags.Rows = None,
    row: Annotated[int | None, flag("N", "Only this one of --rows, counted from 1.")] = None,
    label: Annotated[str | None, flag("CLASS", "The class to show.")] = None,
    time: flags.Time = None,
    **_: Any,
) -> None:
    """Draw one picture of a saved fit."""
    with saving():
        from pymc_forest.cli.asking import plot_from_flags

        plot_from_flags(context.params)


@app.command()
def show(
    fit: flags.SavedFit,
    rules: Annotated[bool, flag(None, "Print the best tree as rules.", "--rules")] = False,
    json: Annotated[
        bool, flag(None, "Print the best tree as JSON, for --structure.", "--json")
    ] = False,
) -> None:
    """Describe a saved fit: its best tree, or what its forest uses."""
    from pymc_forest.cli.showing import show_fit

    show_fit(fit, rules=rules, json=json)


@app.command()
def report(
    fit: flags.SavedFit,
    out: Annotated[str, flag("REPORT.html", "Where to write the report.")],
) -> None:
    """Write one HTML page of checks, trees and effects."""
    with saving():
        from pymc_forest.cli.showing import load_fit
        from pymc_forest.posterior.saving.files import check_writable

        check_writable(out, [fit])
        load_fit(fit).report(out)
    say(f"Wrote the report to {out}")


@app.command()
def compare(
    fits: Annotated[list[str], argument("FIT.nc...", "Two or more saved fits.")],
) -> None:
    """Rank fits of one table by leave-one-out score."""
    from pymc_forest.cli.showing import compare_fits

    compare_fits(fits)
