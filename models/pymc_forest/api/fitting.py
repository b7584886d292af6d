"""``pmf.fit`` and ``pmf.load``."""

from collections.abc import Iterable
from concurrent.futures import Executor
from typing import Any

import numpy as np

from pymc_forest.api.result import Fit
from pymc_forest.api.sampling import sample
from pymc_forest.arguments import PathLike
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.posterior import checkpoints, storage
from pymc_forest.posterior.fitting import Settings, as_seed, require_room
from pymc_forest.posterior.training import prepare
from pymc_forest.posterior.workers import Workers
from pymc_forest.specs.base import Spec
from pymc_forest.specs.forest import Forest


def fit(
    table: Any,
    target: str,
    model: Spec | None = None,
    *,
    family: str | None = None,
    draws: int = 500,
    tune: int = 500,
    chains: int = 4,
    sweeps: int | None = None,
    effort: float = 1,
    checkpoint: PathLike | None = None,
    cores: int | None = None,
    executor: Executor | None = None,
    random_seed: int | np.random.Generator | None = None,
    progressbar: bool | None = None,
    positive: Any = None,
    ignore: Iterable[str] = (),
    binarizer: Binarizer | None = None,
) -> Fit:
    """Sample a model's posterior, given a table.

    Parameters
    ----------
    table : DataFrame, array, mapping of columns, or path
        From pandas, Polars or NumPy. Rows without a label are dropped.
    target : str
        The column to predict.
    model : Tree, Forest, BaggedForest or ProductForest, default Forest()
    family : str, optional
        The kind of outcome: "categorical", the default, or for a `Tree` also "normal".
    draws, tune : int, default 500
        The draws that each chain keeps, and those that it discards first.
    chains : int, default 4
    sweeps : int, optional
        The work for each draw. More buys mixing with time, and costs no memory. By default it
        is doubled until the predictions and their intervals settle, or a budget is used up.
    effort : float, default 1
        That budget, as a multiple of the usual one. It counts work, not seconds.
    checkpoint : path, optional
        Save the fit here after each round. If the file exists, the same call goes on from it, to
        the very draws that it would have made without a break.
    cores : int, optional
        Chains run at once. By default, as many as there are cores.
    executor : concurrent.futures.Executor, optional
        Run each chain as a task of this, in place of ``cores``.
    random_seed : int or Generator, optional
        A seed gives the same draws whatever the cores or workers.
    progressbar : bool, optional
        By default it is shown on a terminal, and in a notebook that has ipywidgets.
    positive : label, optional
        The positive class. By default yes or true, or "fraud" against "not fraud", else the last
        in sorted order: 1 after 0.
    ignore : list of str
        Columns to leave out.
    binarizer : Binarizer, optional
        How columns become binary features.

    Warns
    -----
    ConvergenceWarning
        If the predictions or their intervals have not settled.
    """
    settings = Settings(draws=draws, tune=tune, chains=chains, sweeps=sweeps, effort=effort)
    workers, seed = Workers(cores, executor, progressbar), as_seed(random_seed)
    spec, saved = Forest() if model is None else model, None
    if isinstance(spec, Spec):  # a long table takes a while to encode, so first try without it
        require_room(spec, None, settings.chains * settings.draws, settings.chains * settings.tune)
        if checkpoint is not None:
            asked = None if random_seed is None else seed
            saved = checkpoints.find(checkpoint, spec, settings.call, asked)
    training = prepare(table, target, spec, positive, ignore, binarizer, family)
    if saved and checkpoint is not None:
        checkpoints.require_same_table(checkpoint, saved.training, training)
        seed = saved.run.seed
    record, diagnostics = sample(
        spec, training, settings, workers, seed=seed, saved=saved, checkpoint=checkpoint
    )
    result = Fit(record)
    result._diagnostics = diagnostics
    return result._warn_unless_settled()


def load(path: PathLike) -> Fit:
    """Open a fit that `Fit.save` wrote. Nothing in the file is executed."""
    return Fit(storage.load(path))
