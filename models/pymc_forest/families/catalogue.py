"""The families by name."""

from pymc_forest.families.base import Family
from pymc_forest.families.categorical import Categorical

FAMILIES: dict[str, type[Family]] = {family.name: family for family in (Categorical,)}
