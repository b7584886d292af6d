"""Bayesian decision trees and forests as ordinary PyMC models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pymc_forest.version import __version__ as __version__

if TYPE_CHECKING:
    from pymc_forest.api.comparison import compare
    from pymc_forest.api.exact import exact
    from pymc_forest.api.extraction import extract
    from pymc_forest.api.fitting import fit, load
    from pymc_forest.api.result import Fit
    from pymc_forest.errors import ConvergenceWarning, DataWarning, InputError, SamplerWarning
    from pymc_forest.estimator import Classifier as Classifier
    from pymc_forest.estimator import Regressor as Regressor
    from pymc_forest.features.binarizer import Binarizer
    from pymc_forest.reading.tables import read_table
    from pymc_forest.specs.bagged import BaggedForest
    from pymc_forest.specs.forest import Forest
    from pymc_forest.specs.product import ProductForest
    from pymc_forest.specs.structure import Leaf, Learn, Split
    from pymc_forest.specs.tree import Tree

# The estimators are left out, so that `import *` needs no scikit-learn.
__all__ = [
    "BaggedForest",
    "Binarizer",
    "ConvergenceWarning",
    "DataWarning",
    "Fit",
    "Forest",
    "InputError",
    "Leaf",
    "Learn",
    "ProductForest",
    "SamplerWarning",
    "Split",
    "Tree",
    "compare",
    "exact",
    "extract",
    "fit",
    "load",
    "read_table",
]

# Each name's module loads on first use, so that importing the package costs nothing.
_HOMES = {
    "api.comparison": ("compare",),
    "api.exact": ("exact",),
    "api.extraction": ("extract",),
    "api.fitting": ("fit", "load"),
    "api.result": ("Fit",),
    "errors": ("ConvergenceWarning", "DataWarning", "InputError", "SamplerWarning"),
    "estimator": ("Classifier", "Regressor"),
    "specs.bagged": ("BaggedForest",),
    "specs.forest": ("Forest",),
    "specs.product": ("ProductForest",),
    "specs.structure": ("Leaf", "Learn", "Split"),
    "specs.tree": ("Tree",),
    "features.binarizer": ("Binarizer",),
    "reading.tables": ("read_table",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
