"""The families by name."""

from pymc_forest.errors import InputError
from pymc_forest.families.base import Family
from pymc_forest.families.categorical import CategoricalFamily
from pymc_forest.families.gamma import GammaFamily
from pymc_forest.families.hurdle_gamma import HurdleGamma
from pymc_forest.families.negative_binomial import NegativeBinomial
from pymc_forest.families.normal import NormalFamily
from pymc_forest.families.ordinal import Ordinal
from pymc_forest.families.poisson import Poisson
from pymc_forest.families.real import Real
from pymc_forest.families.student_t import StudentFamily
from pymc_forest.families.times.survival import Survival
from pymc_forest.messages import quote

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        CategoricalFamily,
        Ordinal,
        NormalFamily,
        StudentFamily,
        GammaFamily,
        HurdleGamma,
        Poisson,
        NegativeBinomial,
        Survival,
    )
}
STORED_FAMILIES = FAMILIES | {Real.name: Real}  # a file may also hold a term
NUMBER = "number"  # in place of a family: any that predicts a number, to be chosen


def family_named(name: str) -> type[Family]:
    """Look a family up. Until one is chosen, a number is read as a Normal one, which may be any."""
    known = {NUMBER: NormalFamily} | FAMILIES
    if not isinstance(name, str) or name not in known:
        raise InputError(f"family (--family) must be one of {quote(known, 20)}, not {name!r}.")
    return known[name]
