"""``pmf.fit`` and ``pmf.load``."""

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from typing import Any

import numpy as np

from pymc_forest.api.extraction import Extracted
from pymc_forest.api.result import Fit
from pymc_forest.api.sampling import sample
from pymc_forest.arguments import PathLike
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.fitting import checkpoints
from pymc_forest.fitting.records import require_room
from pymc_forest.fitting.settings import Settings, as_seed
from pymc_forest.fitting.workers import Workers
from pymc_forest.posterior.inputs.outcomes import Labelled, Request, read_labelled
from pymc_forest.posterior.inputs.training import checked_binarizer, prepare
from pymc_forest.posterior.saving import storage
from pymc_forest.posterior.saving.rows import with_table
from pymc_forest.progress import showing_compilation
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import checked_model, default_model
from pymc_forest.threads import ONE_BLAS_THREAD


def fit(
    table: Any,
    target: str,
    model: Spec | None = None,
    *,
    family: str | None = None,
    event: str | None = None,
    order: Sequence[Any] | None = None,
    exposure: str | None = None,
    row_weights: str | None = None,
    weights_are: str | None = None,
    keep_outliers: bool = False,
    groups: str | Sequence[str] | None = None,
    draws: int = 500,
    tune: int = 500,
    chains: int | None = None,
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
    model : Tree, Forest, BaggedForest or ProductForest, optional
        By default `Forest` for unordered classes without ``groups``, and else `ProductForest`.
    family : str, optional
        The kind of outcome: "categorical", "ordinal", "normal", "student_t", "gamma",
        "hurdle_gamma", "poisson", "negative_binomial" or "survival". By default the target's values
        say whether it is classes or a number, and a quick trial chooses a number's family. Give
        "number" to say that the target is one, and leave its family to that trial.
    event : str, optional
        For survival, the column that says whether each time in the target ended in the event, or
        was censored. If its values are not plainly yes and no, ``positive`` names the event.
    order : list, optional
        For ordered classes, all of them from the lowest to the highest. An ordered Categorical
        brings its own.
    exposure : str, optional
        For counts and amounts, the column by which a row's mean is multiplied, such as years
        insured.
    row_weights : str, optional
        The column of the rows' weights.
    weights_are : {"counts", "relative"}, optional
        Counts say how many times each row was observed. Relative weights, such as a survey's, are
        scaled to their effective sample size. By default fractional weights are relative, and whole
        ones are counts if they are small or the rows are the cells of a table. Any others are
        refused.
    keep_outliers : bool, default False
        Count an outcome that is far from all the others, such as 99999 among ages, in the means.
        By default it is refused as a likely mistake.
    groups : str or list of str, optional
        The columns, of any type, that identify clusters of rows, such as a school or a patient.
        Each group gets an effect. `Fit.score`, `Fit.importance` and the report then speak of new
        groups of the first column.
    draws, tune : int, default 500
        The draws that each chain keeps, and those that it discards first.
    chains : int, optional
        By default four. If those stay apart and longer ones would not agree either, the rest of
        the budget goes to as many as forty short chains, which share the same number of draws.
    sweeps : int, optional
        The passes over the trees between two draws. More take longer and mix better, and cost no
        memory. By default they are raised until the fit settles, or a budget is used up.
    effort : float, default 1
        That budget of work, as a multiple of the usual one. It cannot be given with ``sweeps``.
    checkpoint : path, optional
        Save the fit here after each round, without its rows. If the file exists, the same call
        goes on from it, to the very draws that it would have made without a break.
    cores : int, optional
        How many chains run at once, in threads. By default, as many as there are cores.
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

    Returns
    -------
    Fit

    Warns
    -----
    ConvergenceWarning
        If the predictions or their intervals have not settled.

    Examples
    --------
    >>> pmf.fit(inbox, "replied", pmf.Tree(max_depth=2), random_seed=1).family
    'categorical'
    """
    settings = Settings(draws=draws, tune=tune, chains=chains, sweeps=sweeps, effort=effort)
    workers, encoding = Workers(cores, executor, progressbar), checked_binarizer(binarizer)
    encoding = encoding._grouped(groups)
    seed = None if random_seed is None else as_seed(random_seed)
    sizes = settings.first_chains * settings.draws, settings.first_chains * settings.tune
    # A long table takes a while to read, so first try without it.
    require_room(default_model(family)() if model is None else checked_model(model), None, *sizes)
    request = Request(
        target,
        family,
        exposure,
        row_weights,
        positive,
        ignore,
        weights_are,
        keep_outliers,
        event,
        order,
    )
    labelled = read_labelled(table, request, encoding.text_columns)
    spec = model or default_model(labelled.family.name, encoding._groups)()
    result = fit_labelled(labelled, spec, encoding, settings, workers, seed, checkpoint)
    return result._warn_unless_settled()


def fit_labelled(
    labelled: Labelled,
    spec: Spec,
    encoding: Binarizer,
    settings: Settings,
    workers: Workers,
    asked_seed: int | None,
    checkpoint: PathLike | None,
) -> Fit:
    """Do the rest of `fit`, once its arguments are checked and the outcomes are read."""
    claim = nullcontext() if checkpoint is None else checkpoints.claimed(checkpoint)
    with claim, showing_compilation(workers.progressbar):
        seed, found, saved = as_seed(asked_seed), None, None
        if checkpoint is not None:
            found = checkpoints.find(checkpoint, spec, settings.call, asked_seed)
        with ONE_BLAS_THREAD:
            schema, training = prepare(labelled, spec, encoding)
        if found and checkpoint is not None:
            saved, seed = checkpoints.resumed(checkpoint, found, schema, training), found.run.seed
        record, diagnostics = sample(
            spec, schema, training, settings, workers, seed=seed, saved=saved, checkpoint=checkpoint
        )
    result = Fit(record)
    result._diagnostics = diagnostics
    return result


def load(path: PathLike, *, table: Any = None) -> Any:
    """Return the `Fit` or `Extracted` forest that `save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : path
        The training rows are read too, if their file is beside this one.
    table : table, optional
        The training table, in place of that file. Any other table is refused.

    Examples
    --------
    >>> fit.save("reply.nc", rows=False)
    >>> pmf.load("reply.nc", table=inbox).score()
    """
    found = storage.load(path) if table is None else with_table(storage.load_posterior(path), table)
    return Extracted(found) if found.embedding else Fit(found)
