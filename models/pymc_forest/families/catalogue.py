"""The families by name."""

from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.categorical import Categorical
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import Normal
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.real import Real
from pymc_forest.messages import quote

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Categorical, Normal, Poisson, NegativeBinomial)
}
STORED_FAMILIES = FAMILIES | {Real.name: Real}  # a file may also hold a term


def family_named(name: str) -> type[Family]:
    """Look a family up."""
    if not isinstance(name, str) or name not in FAMILIES:
        raise InputError(f"family (--family) must be one of {quote(FAMILIES)}, not {name!r}.")
    return FAMILIES[name]
