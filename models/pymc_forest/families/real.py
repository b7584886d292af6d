"""The value of a term in someone else's model. That model, not this family, has the outcome."""

from typing import Any

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.families.normal import NormalFamily
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import plain


class Real(NormalFamily):
    """A real number, held as the mean of a Normal of variance 1."""

    name, bounded = "term", "the term"
    columns = ("mean", "lower", "upper")

    def wording(self, target: str, quantity: int, *, capital: bool = False) -> str:
        return plain(target)

    def _default_prior(self, centre: Floats) -> Floats:
        return np.ones(1)  # a term's leaves are standard Normal

    def given_leaf(self, value: Any) -> Floats:
        raise InputError(f"A term learns all its leaves. Write Leaf(), not Leaf({value!r}).")
