"""The commands and their flags. Each imports its work only when it runs, so help is instant."""

from typing import Annotated

import typer

from pymc_forest.cli import flags
from pymc_forest.cli.terminal import saving, say

app = typer.Typer(
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # importing Rich would double the time that --help takes
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"pymc-forest {version('pymc-forest')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Bayesian decision trees and forests, built on PyMC."""


@app.command()
def fit(
    context: typer.Context,
    table: flags.Table,
    target: Annotated[str, typer.Option(metavar="COLUMN", help="The column to predict.")],
    out: Annotated[str, typer.Option(metavar="FIT.nc", help="Where to save the fit.")],
    model: flags.Model = None,
    family: flags.Family = None,
    exposure: flags.Exposure = None,
    row_weights: flags.RowWeights = None,
    max_depth: flags.MaxDepth = None,
    trees: flags.Trees = None,
    split_prob: flags.SplitProb = None,
    split_decay: flags.SplitDecay = None,
    feature_prior: flags.FeaturePrior = None,
    leaf_prior: flags.LeafPrior = None,
    structure: flags.Structure = None,
    weights: flags.Weights = None,
    row_fraction: flags.RowFraction = None,
    column_fraction: flags.ColumnFraction = None,
    draws: flags.Draws = 500,
    tune: flags.Tune = 500,
    chains: flags.Chains = 4,
    sweeps: flags.Sweeps = None,
    effort: flags.Effort = None,
    checkpoint: flags.Checkpoint = None,
    cores: flags.Cores = None,
    seed: flags.Seed = None,
    scheduler: flags.Scheduler = None,
    progressbar: flags.Progressbar = None,
    positive: flags.Positive = None,
    ignore: flags.Ignore = None,
    max_thresholds: flags.MaxThresholds = None,
    cuts: flags.Cuts = None,
    buckets: flags.Buckets = None,
    types: flags.Types = None,
    min_level_rows: flags.MinLevelRows = None,
    max_levels: flags.MaxLevels = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    encoding: flags.Encoding = None,
    header_line: flags.HeaderLine = None,
    sheet: flags.Sheet = None,
    day_first: flags.DayFirst = None,
    missing: flags.Missing = None,
) -> None:
    """Fit a model to a table, save it and describe it."""
    with saving(checkpoint):
        from pymc_forest.cli.fitting import fit_from_flags
        from pymc_forest.cli.showing import summary_of

        result = fit_from_flags(context.params)
        result.save(out)
    say(f"{summary_of(result)}\n\nSaved the fit to {out}")


@app.command()
def extend(
    context: typer.Context,
    fit: flags.SavedFit,
    out: Annotated[str, typer.Option(metavar="FIT.nc", help="Where to save it; may be the same.")],
    cores: flags.Cores = None,
    scheduler: flags.Scheduler = None,
    progressbar: flags.Progressbar = None,
) -> None:
    """Double a saved fit's work, going on from where its chains stopped."""
    with saving():
        from pymc_forest.cli.fitting import extend_from_flags
        from pymc_forest.cli.showing import summary_of

        result = extend_from_flags(context.params)
        result.save(out)
    say(f"{summary_of(result)}\n\nSaved the fit to {out}")


@app.command()
def predict(
    context: typer.Context,
    fit: flags.SavedFit,
    table: flags.Table,
    out: Annotated[
        str, typer.Option(metavar="PREDICTIONS.csv", help="Where to write; - is standard output.")
    ] = "-",
    draws: Annotated[
        int | None, typer.Option(metavar="N", help="Use only this many draws, to save time.")
    ] = None,
    prob: Annotated[float, typer.Option(metavar="P", help="The mass of the interval.")] = 0.9,
    keep: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Copy it to the output. Repeatable.")
    ] = None,
    progressbar: flags.Progressbar = None,
    delimiter: flags.Delimiter = None,
    decimal: flags.Decimal = None,
    thousands: flags.Thousands = None,
    encoding: flags.Encoding = None,
    header_line: flags.HeaderLine = None,
    sheet: flags.Sheet = None,
    day_first: flags.DayFirst = None,
    missing: flags.Missing = None,
) -> None:
    """Write each row's prediction.

    If the table has the target, also print scores such as the log loss.
    """
    with saving():
        from pymc_forest.cli.predicting import predict_from_flags

        predict_from_flags(context.params)


@app.command()
def show(
    fit: flags.SavedFit,
    rules: Annotated[bool, typer.Option("--rules", help="Print the best tree as rules.")] = False,
    json: Annotated[
        bool, typer.Option("--json", help="Print the best tree as JSON, for --structure.")
    ] = False,
) -> None:
    """Describe a saved fit: its best tree, or what its forest uses."""
    from pymc_forest.cli.showing import show_fit

    show_fit(fit, rules=rules, json=json)


@app.command()
def report(
    fit: flags.SavedFit,
    out: Annotated[str, typer.Option(metavar="REPORT.html", help="Where to write the report.")],
) -> None:
    """Write one HTML page of checks, trees and effects."""
    with saving():
        from pymc_forest.cli.showing import load_fit
        from pymc_forest.posterior.files import check_writable

        check_writable(out, [fit])
        load_fit(fit).report(out)
    say(f"Wrote the report to {out}")


@app.command()
def compare(
    fits: Annotated[list[str], typer.Argument(metavar="FIT.nc...", help="Two or more saved fits.")],
) -> None:
    """Rank fits of one table by leave-one-out score."""
    from pymc_forest.cli.showing import compare_fits

    compare_fits(fits)
