"""What the commands say, and how they stop."""

import re
import signal
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pymc_forest.arguments import expanded
from pymc_forest.errors import ConvergenceWarning, DataWarning, SamplerWarning
from pymc_forest.messages import plain

_MOST_ALIKE = 5
# Messages give their remedies in Python.
_FLAGS = {
    r"\bin Binarizer\(types=\.\.\.\)": "with --types COLUMN=TYPE",
    r"Binarizer\(types=\{(.+?): '(\w+)'\}\)": r"--types \1=\2",
    r"Binarizer\(types=\{(.+?): \[\.\.\.\]\}\)": r"--types \1=LOW,...,HIGH",
    r"\bSee importance\(\) and partial_dependence\(\), or fit a Tree\(\)": (
        "See `pymc-forest report`, or fit with --model tree"
    ),
    r"\bTry chains=4, draws=500": "Try --chains 4 --draws 500",
    r"\b([Tt]ry )(sweeps|effort|draws|tune)=(\d+)": r"\1--\2 \3",
    r"\bweights_are='(\w+)'": r"--weights-are \1",
    r"\bweights_are is about row weights\. Name their column with row_weights": (
        "--weights-are is about row weights. Name their column with --row-weights"
    ),
    r"\bpmf\.load\(path, table=\.\.\.\)": "`pymc-forest restore FIT.nc TABLE`",
    r"\bcall fit\.extend\(\)": "run `pymc-forest extend`",
}
_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""  # as repr writes a user's text


def say(text: object) -> None:
    """Print a result on standard output."""
    print(_plain_lines(text), flush=True)


def tell(message: object) -> None:
    """Print a message on standard error."""
    print(_plain_lines(message), file=sys.stderr, flush=True)


def _plain_lines(text: object) -> str:
    return "\n".join(map(plain, str(text).split("\n")))


def in_flags(message: str) -> str:
    """Give the remedies of one of the library's messages as flags. What it quotes is left alone."""

    def reworded(flag: str, found: re.Match[str]) -> str:
        return found[0] if found[0][0] in "'\"" else found.expand(flag)

    for python, flag in _FLAGS.items():
        message = re.sub(f"{_QUOTED}|{python}", partial(reworded, flag), message)
    return message


@contextmanager
def notices() -> Iterator[None]:
    """Print each warning once, as a plain line."""
    seen: set[str] = set()
    openings: Counter[str] = Counter()

    def show(message: Warning | str, *origin: Any, **more: Any) -> None:
        if (text := " ".join(str(message).split("\n")).strip()) in seen:
            return
        seen.add(text)
        # Each block of a long table can bring a notice that differs only in its examples.
        openings[opening := text.partition(":")[0]] += 1
        if openings[opening] <= _MOST_ALIKE:
            last = " More notices like this are not shown." * (openings[opening] == _MOST_ALIKE)
            tell(f"Notice: {in_flags(text)}{last}")

    with warnings.catch_warnings():
        for category in (ConvergenceWarning, DataWarning, SamplerWarning):
            warnings.simplefilter("always", category)
        warnings.showwarning = show
        yield


@contextmanager
def stoppable() -> Iterator[None]:
    """Treat ``kill`` as Ctrl-C, so that chains are stopped and unfinished files are removed."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def saving(checkpoint: str | None = None) -> Iterator[None]:
    """Enclose the work up to the saving of a file, and say what an interruption of it means."""
    try:
        yield
    except BaseException as error:
        # Compiled code and imports pass an interruption on as the cause of some other error.
        cause: BaseException | None = error
        while cause is not None and not isinstance(cause, KeyboardInterrupt):
            cause = cause.__cause__ or cause.__context__
        if cause is None:
            raise
        resumable = checkpoint is not None and expanded(checkpoint).is_file()
        kept = f"The same command goes on from {checkpoint}." if resumable else "Nothing was saved."
        tell(f"Interrupted. {kept}")
        raise KeyboardInterrupt from None
