"""The flags, each declared once. One left at None takes the library's default."""

import math
from collections.abc import Callable, Sequence
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal

import typer

from pymc_forest.errors import InputError


def _flag(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, help=text, metavar=metavar)


Table = Annotated[
    str, typer.Argument(metavar="TABLE", help="CSV, TSV, Parquet or xlsx; - is standard input.")
]
SavedFit = Annotated[str, typer.Argument(metavar="FIT.nc", help="A saved fit.")]
Progressbar = Annotated[
    bool | None, typer.Option(help="By default the bar is shown on a terminal.")
]

Rows = Annotated[str | None, _flag("TABLE", "Rows to use in place of the training rows.")]
Prob = Annotated[float, _flag("P", "The mass of the interval.")]
FewerDraws = Annotated[int | None, _flag("N", "Use only this many draws, to save time.")]
Keep = Annotated[list[str] | None, _flag("COLUMN", "Copy it to the output. Repeatable.")]
Out = Annotated[str, _flag("FILE.csv", "Where to write; - is standard output.")]

READING = {
    "delimiter": Annotated[str | None, _flag("CHAR", "One character, or 'tab'.")],
    "decimal": Annotated[str | None, _flag("CHAR", "The decimal mark: '.' or ','.")],
    "thousands": Annotated[str | None, _flag("CHAR", "The mark between thousands.")],
    "encoding": Annotated[str | None, _flag("NAME", "Such as utf-8 or cp1252.")],
    "header_line": Annotated[int | None, _flag("N", "The line with the names; 0 for none.")],
    "sheet": Annotated[str | None, _flag("SHEET", "A worksheet's name, or position from 1.")],
    "day_first": Annotated[bool | None, _flag(None, "Whether 01/02/2024 is in February.")],
    "missing": Annotated[list[str] | None, _flag("TEXT", "Also means missing. Repeatable.")],
}


def reading[F: Callable[..., None]](command: F) -> F:
    """Give a command the flags that say how to read a table, in place of its ``**`` argument."""
    *own, _ = signature(command).parameters.values()
    more = (
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in READING.items()
    )
    vars(command)["__signature__"] = Signature([*own, *more])
    command.__annotations__ |= READING
    return command


Model = Annotated[
    Literal["tree", "forest", "bagged", "product"] | None,
    _flag("NAME", "tree, forest, bagged or product. By default forest for classes, else product."),
]
Family = Annotated[
    str | None,
    _flag(
        "NAME",
        "categorical, ordinal, normal, student_t, gamma, hurdle_gamma, poisson, negative_binomial "
        "or survival; or number, to have one chosen.",
    ),
]
Event = Annotated[str | None, _flag("COLUMN", "For survival: whether a time ended in the event.")]
Order = Annotated[
    list[str] | None, _flag("LOW,...,HIGH", "The classes in order; or repeat it, for each in turn.")
]
Time = Annotated[str | None, _flag("T", "For survival: the time that is to be outlived.")]
Monotone = Annotated[
    list[str] | None, _flag("COLUMN=1", "For product: 1 may only rise, -1 only fall. Repeatable.")
]
Exposure = Annotated[str | None, _flag("COLUMN", "For counts and amounts: it multiplies the mean.")]
KeepOutliers = Annotated[
    bool, _flag(None, "Fit an outcome that is far from all the others.", "--keep-outliers")
]
RowWeights = Annotated[str | None, _flag("COLUMN", "The rows' weights.")]
Groups = Annotated[
    list[str] | None, _flag("COLUMN", "It identifies clusters, such as schools. Repeatable.")
]
WeightsAre = Annotated[
    Literal["counts", "relative"] | None, _flag("KIND", "counts, or relative as in a survey.")
]
SaveRows = Annotated[bool, _flag(None, "Also save the training rows, in FIT.rows.nc.")]
MaxDepth = Annotated[int | None, _flag("N", "The most splits on a path.")]
Trees = Annotated[int | None, _flag("N", "The number of trees in a forest.")]
SplitProb = Annotated[float | None, _flag("P", "The prior chance that the root splits.")]
SplitDecay = Annotated[float | None, _flag("X", "How fast that falls with depth.")]
FeaturePrior = Annotated[
    list[str] | None, _flag("COLUMN=WEIGHT", "A weight other than 1. Repeatable.")
]
LeafPrior = Annotated[
    list[str] | None,
    _flag("COUNT", "A pseudo-count, or CLASS=COUNT for each class. Not for product."),
]
Structure = Annotated[
    list[str] | None,
    _flag(
        "JSON",
        "A given tree: a file or text. For a forest, repeat it for each tree.",
        "--structure",
        "--structures",
    ),
]
Weights = Annotated[
    Literal["learned", "equal"] | None, _flag("KIND", "For forest: learned or equal.")
]
RowFraction = Annotated[float | None, _flag("P", "For bagged: each tree's rows.")]
ColumnFraction = Annotated[float | None, _flag("P", "For bagged: each tree's columns.")]

Draws = Annotated[int, _flag("N", "The draws that each chain keeps.")]
Tune = Annotated[int, _flag("N", "The draws that each chain discards first.")]
Chains = Annotated[
    int | None, _flag("N", "The number of chains. By default 4, or more if need be.")
]
Sweeps = Annotated[int | None, _flag("N", "Work for each draw. By default, what settles it.")]
Effort = Annotated[float | None, _flag("X", "The most work, as a multiple of the usual budget.")]
Checkpoint = Annotated[
    str | None, _flag("FILE.nc", "Save here after each round; the same command resumes.")
]
Cores = Annotated[int | None, _flag("N", "Chains at once. By default, all cores.")]
Seed = Annotated[int | None, _flag("N", "Makes the fit repeatable.", "--seed", "--random-seed")]
Scheduler = Annotated[str | None, _flag("ADDRESS", "Run the chains on a Dask cluster.")]

Positive = Annotated[
    str | None, _flag("CLASS", "The positive class, or the status that is the event.")
]
Ignore = Annotated[list[str] | None, _flag("COLUMN", "Leave it out. Repeatable.")]
MaxThresholds = Annotated[int | None, _flag("N", "The most cut points for a column.")]
Cuts = Annotated[list[str] | None, _flag("COLUMN=A,B", "Your cut points. Repeatable.")]
Buckets = Annotated[
    list[str] | None, _flag("COLUMN=N", "A count of buckets, or edges A,B. Repeatable.")
]
Types = Annotated[
    list[str] | None,
    _flag("COLUMN=TYPE", "yes_no, number, date, time, category, or LOW,...,HIGH. Repeatable."),
]
MinLevelRows = Annotated[int | None, _flag("N", "Pool the levels with fewer rows.")]
MaxLevels = Annotated[int | None, _flag("N", "Pool the levels beyond this many.")]


def given(flags: dict[str, Any], *names: str) -> dict[str, Any]:
    """Return those of the named flags that were used."""
    return {name: flags[name] for name in names if flags[name] not in (None, (), [])}


def spelled(option: str) -> str:
    """Return an argument's flag."""
    return "--" + option.replace("_", "-")


def number_or_text(text: str) -> float | str:
    """Return a number if the text is one. Else it is a date, a duration or a level."""
    try:
        return number if math.isfinite(number := float(text)) else text
    except ValueError:
        return text


def pairs[T](option: str, texts: Sequence[str] | None, read: Callable[[str], T]) -> dict[str, T]:
    """Read the NAME=VALUE of a repeated flag. The name may itself hold an equals sign."""
    found: dict[str, T] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not name or not value:
            raise InputError(f"{spelled(option)} takes NAME=VALUE, not {text!r}.")
        if name in found:
            raise InputError(f"{spelled(option)} names {name!r} twice. Give it once.")
        try:
            found[name] = read(value)
        except ValueError:
            raise InputError(f"{spelled(option)} needs a number after '=', not {text!r}.") from None
    return found
