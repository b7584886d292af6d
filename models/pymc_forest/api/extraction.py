"""``extract``: the trees of someone else's model, as something to predict with and to read."""

from typing import TYPE_CHECKING, Any

import xarray as xr

from pymc_forest.api.predicting import Predicting
from pymc_forest.errors import InputError
from pymc_forest.posterior.centring import centred

if TYPE_CHECKING:
    import pymc as pm


class Extracted(Predicting):
    """The posterior of a ``term`` or a ``prior``, on its own scale. `extract` makes it.

    It has these members of a `Fit`, which need no outcomes: `spec`, `binarizer`, `Fit.predict`,
    `predict_draws`, `diagnostics`, `importance`, `sensitivity`, `partial_dependence`, `explain`,
    `contrast`, `group_effects`, `Fit.plot` and `save`. A term predicts a ``mean``, ``lower`` and
    ``upper``. A ``prior`` also has `Fit.classes` and `Fit.predict_proba`.
    """

    def centred(self) -> "Extracted":
        """Return the term less its mean over the training rows, draw by draw.

        The data can hardly tell that mean from an intercept, which widens all the term's intervals.

        Examples
        --------
        >>> pmf.extract(idata, "f", model).centred().predict(penguins.head())
        """
        if self._posterior.family.classes:
            raise InputError("Only a term can be centred, and these are probabilities.")
        return Extracted(centred(self._record))


def extract(idata: xr.DataTree, name: str, model: "pm.Model | None" = None) -> Any:
    """Take a tree or forest out of the posterior of your own PyMC model.

    Parameters
    ----------
    idata : DataTree
        What ``pm.sample`` returned. The result's draws are its draws, with the same labels.
    name : str
        The name that was given to ``term`` or ``prior``.
    model : pm.Model, optional
        By default, the model in context.

    Returns
    -------
    Extracted
        Or, for a term with a ``shape``, a list with one for each of a row's values.

    Examples
    --------
    >>> pmf.extract(idata, "f", model).predict_draws(penguins.head()).dims
    ('chain', 'draw', 'row')
    """
    from pymc_forest.fitting.extraction import extract_record

    found = extract_record(idata, name, model)
    return list(map(Extracted, found)) if isinstance(found, list) else Extracted(found)
