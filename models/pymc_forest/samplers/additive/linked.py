"""Give every likelihood one type, so that the sweeps are compiled once for them all."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from pymc_forest.kernels.arrays import Floats
from pymc_forest.kernels.compile import callee
from pymc_forest.kernels.compiler.generator import GENERATOR
from pymc_forest.kernels.compiler.indirect import Link, caller, link, unpack
from pymc_forest.kernels.compiler.references import by_reference
from pymc_forest.samplers.additive.likelihood import (
    Expansion,
    expand,
    is_by_row,
    log_likelihood,
    turn_to,
)

_ROWS, _PARTS, _WHOLE = numba.float64[::1], numba.float64[:, ::1], numba.int64
# The types of the arguments after the first: of `turn_to`, and of `_answer`.
_TURN = GENERATOR, _PARTS, _WHOLE
_QUESTION = _WHOLE, _PARTS, _WHOLE, numba.typeof(Expansion(*np.zeros((4, 1)))), _ROWS
_EXPAND, _LOG_LIKELIHOOD = 0, 1


@by_reference
class Linked(NamedTuple):
    """Any likelihood. It is valid for as long as that likelihood's arrays exist."""

    turn: Link
    answer: Link
    is_by_row: bool

    @staticmethod
    def to(likelihood: Any) -> "Linked":
        """Compile or load the likelihood's own code."""
        links = link(_turn, likelihood, _TURN), link(_answer, likelihood, _QUESTION)
        return Linked(*links, is_by_row(likelihood))


@callee
def _turn(pointer: Any, rng: Generator, total: Floats, part: int) -> float:
    turn_to(unpack(pointer), rng, total, part)
    return 0.0


@callee
def _answer(
    pointer: Any, question: int, total: Floats, part: int, at: Expansion, weight: Floats
) -> float:
    if question == _EXPAND:
        return float(expand(unpack(pointer), total, part, at, weight))
    return float(log_likelihood(unpack(pointer), total, part, at, weight))


_call_turn, _ask = caller(_TURN), caller(_QUESTION)


@turn_to.register(Linked)
def _turn_to(linked: Linked, rng: Generator, total: Floats, part: int) -> None:
    _call_turn(linked.turn, (rng, total, part))


@expand.register(Linked)
def _expand(linked: Linked, total: Floats, part: int, at: Expansion, weight: Floats) -> float:
    return float(_ask(linked.answer, (_EXPAND, total, part, at, weight)))


@log_likelihood.register(Linked)
def _log_likelihood(
    linked: Linked, total: Floats, part: int, at: Expansion, weight: Floats
) -> float:
    return float(_ask(linked.answer, (_LOG_LIKELIHOOD, total, part, at, weight)))


@is_by_row.register(Linked)
def _is_by_row(linked: Linked) -> bool:
    return linked.is_by_row
