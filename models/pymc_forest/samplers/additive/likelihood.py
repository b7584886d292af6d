"""What the sampler asks of a likelihood.

A likelihood is a named tuple of its data. Each of its parameters is a sum, called a *part*, and
``total`` (part, position) holds them. One part changes at a time: its *value* is then passed by
itself, and only the other parts are read from ``total``.

A likelihood registers `expand_row`. One that can only be evaluated for all rows at once registers
`log_likelihood`, `expand` and `is_by_row` in its place.
"""

from typing import Any, NamedTuple

from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import inline, method
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.kernels.elementary import dot

type Row = tuple[float, float, float]  # what `expand_row` returns
_LONGEST_STEP = 10.0  # in log σ, that one row may ask for


@by_reference
class Expansion(NamedTuple):
    """A Normal approximation of each row's likelihood. Each array is (position,).

    The row's working response is value + slope / precision.
    """

    values: Floats  # about which it is made
    slope: Floats  # times the row's weight
    precision: Floats  # the same
    room: Floats


@method(inlined=True)
def expand_row(likelihood: Any, total: Floats, part: int, value: float, row: int) -> Any:
    """Return a row's log-density, its derivative by the value, and a precision.

    The first may lack any terms that the part does not change. The others only shape proposals.
    The precision is best minus the second derivative, or its expectation if that is steadier.
    A negative one counts as 0.
    """


@inline
def restrained(slope: float, precision: float) -> float:
    """Return a precision for the logarithm of a noise σ.

    A row that is k times σ from its mean needs a step of log k, but by its expected precision it
    would ask for k² / 2. Warm-up would accept that, and could leave σ too large ever to come back.
    """
    return max(precision, slope / _LONGEST_STEP)


@method(inlined=True)
def is_by_row(likelihood: Any) -> Any:
    """Say whether an expansion's ``room`` is left holding each row's log-density."""
    return True


@method(inlined=False)
def turn_to(likelihood: Any, rng: Generator, total: Floats, part: int) -> None:
    """Work out whatever is worth keeping of the other parts, while one part changes.

    It may also draw auxiliary variables, on which the rows' log-densities are then conditioned.
    """


@method(inlined=True)
def prepare_rows(likelihood: Any, total: Floats, part: int, values: Floats) -> None:
    """Do some of the work of `expand_row` for all rows, if it is too long for one quick loop."""


@method(inlined=False)
def log_likelihood(likelihood: Any, total: Floats, part: int, at: Expansion, weight: Floats) -> Any:
    """Return the weighted sum of the rows' log-densities at some values."""
    values, _, _, room = at
    prepare_rows(likelihood, total, part, values)
    for row in range(values.size):
        room[row] = expand_row(likelihood, total, part, values[row], row)[0]
    return dot(weight, room)


@method(inlined=False)
def expand(likelihood: Any, total: Floats, part: int, at: Expansion, weight: Floats) -> Any:
    """Return the same, and fill in the rest of the expansion."""
    values, slopes, precisions, room = at
    prepare_rows(likelihood, total, part, values)
    for row in range(values.size):
        room[row], slope, precision = expand_row(likelihood, total, part, values[row], row)
        slopes[row], precisions[row] = weight[row] * slope, weight[row] * max(precision, 0.0)
    return dot(weight, room)
