"""The flags, each declared once. One left at None takes the library's default."""

import math
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter, Signature, signature
from typing import Annotated, Any, Literal

import typer

from pymc_forest.errors import InputError


def argument(metavar: str, text: str) -> Any:
    """Describe a positional argument."""
    return typer.Argument(help=text, metavar=metavar)


def flag(metavar: str | None, text: str, *names: str) -> Any:
    """Describe a flag. A switch has no ``metavar``, and ``names`` replace the parameter's own."""
    return typer.Option(*names, help=text, metavar=metavar)


def _optional(kind: Any, metavar: str | None, text: str, *names: str) -> Any:
    return Annotated[kind | None, flag(metavar, text, *names)]


Table = Annotated[str, argument("TABLE", "CSV, TSV, Parquet or xlsx; - is standard input.")]
SavedFit = Annotated[str, argument("FIT.nc", "A saved fit.")]
Progressbar = Annotated[bool | None, flag(None, "By default the bar is shown on a terminal.")]

Rows = Annotated[str | None, flag("TABLE", "Rows to use in place of the training rows.")]
Prob = Annotated[float, flag("P", "The mass of the interval.")]
FewerDraws = Annotated[int | None, flag("N", "Use only this many draws, to save time.")]
Keep = Annotated[list[str] | None, flag("COLUMN", "Copy it to the output. Repeatable.")]
Out = Annotated[str, flag("FILE.csv", "Where to write; - is standard output.")]
Time = Annotated[str | None, flag("T", "For survival: the time that is to be outlived.")]
SaveRows = Annotated[bool, flag(None, "Also save the training rows, in FIT.rows.nc.")]

# How to read a table: the arguments of `read_table`.
READING = {
    "delimiter": _optional(str, "CHAR", "One character, or 'tab'."),
    "decimal": _optional(str, "CHAR", "The decimal mark: '.' or ','."),
    "thousands": _optional(str, "CHAR", "The mark between thousands."),
    "encoding": _optional(str, "NAME", "Such as utf-8 or cp1252."),
    "header_line": _optional(int, "N", "The line with the names; 0 for none."),
    "sheet": _optional(str, "SHEET", "A worksheet's name, or position from 1."),
    "day_first": _optional(bool, None, "Whether 01/02/2024 is in February."),
    "missing": _optional(list[str], "TEXT", "Also means missing. Repeatable."),
}
# What is to be predicted, and from what: the fields of `Request`, but for the target.
OUTCOME = {
    "family": _optional(
        str,
        "NAME",
        "categorical, ordinal, normal, student_t, gamma, hurdle_gamma, poisson, negative_binomial "
        "or survival; or number, to have one chosen.",
    ),
    "positive": _optional(str, "CLASS", "The positive class, or the status that is the event."),
    "event": _optional(str, "COLUMN", "For survival: whether a time ended in the event."),
    "order": _optional(
        list[str], "LOW,...,HIGH", "The classes in order; or repeat it, for each in turn."
    ),
    "exposure": _optional(str, "COLUMN", "For counts and amounts: it multiplies the mean."),
    "row_weights": _optional(str, "COLUMN", "The rows' weights."),
    "weights_are": _optional(
        Literal["counts", "relative"], "KIND", "counts, or relative as in a survey."
    ),
    "keep_outliers": Annotated[
        bool, flag(None, "Fit an outcome that is far from all the others.", "--keep-outliers")
    ],
    "ignore": _optional(list[str], "COLUMN", "Leave it out. Repeatable."),
}
# The model, and the arguments of its specification.
MODEL = {
    "model": _optional(
        Literal["tree", "forest", "bagged", "product"],
        "NAME",
        "tree, forest, bagged or product. By default forest for classes, else product.",
    ),
    "groups": _optional(
        list[str], "COLUMN", "It identifies clusters, such as schools. Repeatable."
    ),
    "max_depth": _optional(int, "N", "The most splits on a path."),
    "trees": _optional(int, "N", "The number of trees in a forest."),
    "monotone": _optional(
        list[str], "COLUMN=1", "For product: 1 may only rise, -1 only fall. Repeatable."
    ),
    "split_prob": _optional(float, "P", "The prior chance that the root splits."),
    "split_decay": _optional(float, "X", "How fast that falls with depth."),
    "feature_prior": _optional(list[str], "COLUMN=WEIGHT", "A weight other than 1. Repeatable."),
    "leaf_prior": _optional(
        list[str], "COUNT", "A pseudo-count, or CLASS=COUNT for each class. Not for product."
    ),
    "structure": _optional(
        list[str],
        "JSON",
        "A given tree: a file or text. For a forest, repeat it for each tree.",
        "--structure",
        "--structures",
    ),
    "weights": _optional(Literal["learned", "equal"], "KIND", "For forest: learned or equal."),
    "row_fraction": _optional(float, "P", "For bagged: each tree's rows."),
    "column_fraction": _optional(float, "P", "For bagged: each tree's columns."),
}
# How much to sample: the fields of `Settings`.
SAMPLING = {
    "draws": Annotated[int, flag("N", "The draws that each chain keeps.")],
    "tune": Annotated[int, flag("N", "The draws that each chain discards first.")],
    "chains": _optional(int, "N", "The number of chains. By default 4, or more if need be."),
    "sweeps": _optional(int, "N", "Work for each draw. By default, what settles it."),
    "effort": _optional(float, "X", "The most work, as a multiple of the usual budget."),
}
# What lets a fit be made again, or resumed.
REPEATING = {
    "seed": _optional(int, "N", "Makes the fit repeatable.", "--seed", "--random-seed"),
    "checkpoint": _optional(
        str, "FILE.nc", "Save here after each round; the same command resumes."
    ),
}
# Where the chains run.
WORKERS = {
    "cores": _optional(int, "N", "Chains at once. By default, all cores."),
    "scheduler": _optional(str, "ADDRESS", "Run the chains on a Dask cluster."),
    "progressbar": Progressbar,
}
# The arguments of `Binarizer`.
ENCODING = {
    "max_thresholds": _optional(int, "N", "The most cut points for a column."),
    "cuts": _optional(list[str], "COLUMN=A,B", "Your cut points. Repeatable."),
    "buckets": _optional(list[str], "COLUMN=N", "A count of buckets, or edges A,B. Repeatable."),
    "types": _optional(
        list[str],
        "COLUMN=TYPE",
        "yes_no, number, date, time, category, or LOW,...,HIGH. Repeatable.",
    ),
    "min_level_rows": _optional(int, "N", "Pool the levels with fewer rows."),
    "max_levels": _optional(int, "N", "Pool the levels beyond this many."),
}
_DEFAULTS = {"draws": 500, "tune": 500, "keep_outliers": False}  # all others are None


def taking[F: Callable[..., None]](*groups: Mapping[str, Any]) -> Callable[[F], F]:
    """Give a command these groups of flags, in place of its ``**`` argument."""
    kinds = {name: kind for group in groups for name, kind in group.items()}

    def decorate(command: F) -> F:
        *own, _ = signature(command).parameters.values()
        more = (
            Parameter(name, Parameter.KEYWORD_ONLY, default=_DEFAULTS.get(name), annotation=kind)
            for name, kind in kinds.items()
        )
        vars(command)["__signature__"] = Signature([*own, *more])
        command.__annotations__ |= kinds
        return command

    return decorate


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
