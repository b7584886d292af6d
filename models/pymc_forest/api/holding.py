"""What every result holds: a posterior, with or without its training rows."""

from functools import cached_property
from typing import Any

import numpy as np

from pymc_forest.analysis.convergence.diagnostics import Diagnostics, diagnose
from pymc_forest.arguments import PathLike
from pymc_forest.errors import InputError
from pymc_forest.posterior.record import Detached, Posterior, Record, with_rows
from pymc_forest.posterior.saving import storage
from pymc_forest.posterior.saving.rows import detached


class Holding:
    """The posterior of some trees, and their training rows if it has them."""

    def __init__(self, posterior: Posterior) -> None:
        self._posterior = posterior

    def __reduce__(self) -> tuple[Any, ...]:
        # Everything else is rebuilt from the posterior on demand.
        return type(self), (self._posterior,)

    def __repr__(self) -> str:
        from pymc_forest.report.text import headline

        return f"<{type(self).__name__}: {headline(self._posterior)}>"

    @property
    def _record(self) -> Record:
        """The posterior with its training rows, for whatever needs them."""
        return with_rows(self._posterior)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        return diagnose(self._posterior)

    def save(self, path: PathLike, *, rows: bool = True) -> None:
        """Write a netCDF file that holds no training rows, and so can be handed on.

        Parameters
        ----------
        path : path
        rows : bool, default True
            Also write the rows, if the fit has them, to a file that only you can read:
            ``model.rows.nc`` beside ``model.nc``. If false, any such earlier file is deleted.

        Examples
        --------
        >>> fit.save("reply.nc")
        """
        from pymc_forest.report.summary import findings

        if not isinstance(rows, bool | np.bool_):
            raise InputError(f"rows must be True or False, not a {type(rows).__name__}.")
        if isinstance(self._posterior, Detached):
            storage.save_posterior(self._posterior, path)
        elif rows:
            storage.save(self._record, path, findings(self._record, self._diagnostics))
        else:
            found = findings(self._record, self._diagnostics)
            storage.save_posterior(detached(self._record, found), path)
        if not rows:
            storage.remove_rows(path)
