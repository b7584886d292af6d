"""From the flags of ``pymc-forest fit`` and ``extend`` to a fit."""

import os
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

from pymc_forest.api.fitting import fit_labelled
from pymc_forest.api.result import Fit
from pymc_forest.cli.flags import ENCODING, READING, SAMPLING, given, number_or_text, pairs, spelled
from pymc_forest.cli.showing import load_fit
from pymc_forest.cli.tables import whole
from pymc_forest.cli.terminal import tell
from pymc_forest.errors import ConvergenceWarning, InputError
from pymc_forest.features.binarizer import Binarizer
from pymc_forest.fitting.records import require_room
from pymc_forest.fitting.settings import Settings
from pymc_forest.fitting.workers import Workers
from pymc_forest.posterior.inputs.outcomes import Request, read_labelled
from pymc_forest.posterior.saving import storage
from pymc_forest.posterior.saving.files import check_writable
from pymc_forest.posterior.saving.rows import with_table
from pymc_forest.reading.tables import read_table
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import MODELS, default_model

_CONNECT_SECONDS = 10


def fit_from_flags(flags: dict[str, Any]) -> Fit:
    """Check whatever needs no table, then read the table and sample."""
    if len(order := flags["order"] or []) == 1:
        flags = flags | {"order": _items(order[0])}
    request = Request(**given(flags, *Request._fields))
    spec = _spec(flags, request.named_family)
    by_column: dict[str, Any] = {
        "types": pairs("types", flags["types"], _type),
        "cuts": pairs("cuts", flags["cuts"], _points),
        "buckets": pairs("buckets", flags["buckets"], _buckets),
    }
    binarizer = Binarizer(**given(flags, *ENCODING) | by_column)._grouped(flags["groups"])
    _check_flags(flags, [flags["table"], *(flags["structure"] or ())])
    settings = Settings(**given(flags, *SAMPLING))
    require_room(
        spec, None, settings.first_chains * settings.draws, settings.first_chains * settings.tune
    )
    # Left as text, a column that is ignored cannot stop the reading.
    text_columns = [*binarizer.text_columns, *(flags["ignore"] or ())]
    table = read_table(flags["table"], text_columns=text_columns, **given(flags, *READING))
    labelled = read_labelled(table, request)
    usual = default_model(labelled.family.name, flags["groups"])
    if flags["model"] is None and type(spec) is not usual:
        spec = _spec(flags, labelled.family.name)  # the target has overturned the first guess
    with _workers(flags) as workers:
        result = fit_labelled(
            labelled, spec, binarizer, settings, workers, flags["seed"], flags["checkpoint"]
        )
        return result._warn_unless_settled()


def extend_from_flags(flags: dict[str, Any]) -> Fit:
    """Open a fit, and double its work."""
    _check_flags(flags, [])
    saved = load_fit(flags["fit"])
    with _workers(flags) as workers:
        return saved.extend(**vars(workers))


def restore_from_flags(flags: dict[str, Any]) -> Path:
    """Check a table against a fit, and write the file of its rows."""
    fit, file = storage.load_posterior(flags["fit"]), storage.rows_path(flags["fit"])
    table = whole(flags["table"], flags, fit.schema)
    storage.save_rows(with_table(fit, table), fit, flags["fit"])
    return file


def _check_flags(flags: dict[str, Any], inputs: list[str]) -> None:
    for option in ("out", "checkpoint"):
        if flags.get(option) == "-":
            raise InputError(
                f"A fit cannot go to standard output. Give --{option} a file, such as fit.nc."
            )
        if flags.get(option) is not None:
            check_writable(flags[option], inputs)
    if flags["rows"]:
        storage.check_rows_writable(flags["out"])
    if flags["scheduler"] is not None and flags["cores"] is not None:
        raise InputError("--cores does not apply with --scheduler, whose workers run the chains.")


@contextmanager
def _workers(flags: dict[str, Any]) -> Iterator[Workers]:
    with _cluster(flags["scheduler"]) as executor, warnings.catch_warnings():
        if os.path.sameopenfile(1, 2):  # the summary is about to say it in the same place
            warnings.simplefilter("ignore", ConvergenceWarning)
        yield Workers(flags["cores"], executor, flags["progressbar"])


def _spec(flags: dict[str, Any], family: str | None) -> Spec:
    usual = "product" if flags["monotone"] else default_model(family, flags["groups"])._name
    name = flags["model"] or usual
    takes = {
        model: [field.name.replace("structures", "structure") for field in fields(kind)]
        for model, kind in MODELS.items()
    }
    options = given(flags, *(option for model in takes for option in takes[model]))
    for option in sorted(options.keys() - takes[name]):
        owners = " or ".join(model for model in takes if option in takes[model])
        raise InputError(
            f"{spelled(option)} does not apply to --model {name}. "
            f"Leave it out, or use --model {owners}."
        )
    for option in options.keys() & {"feature_prior", "monotone"}:
        options[option] = pairs(option, options[option], float)
    if "leaf_prior" in options:
        options["leaf_prior"] = _leaf_prior(options["leaf_prior"])
    if structures := options.pop("structure", None):
        if name != "tree":
            options["structures"] = list(structures)
        elif len(structures) > 1:
            raise InputError("--model tree takes one --structure. For several, use --model forest.")
        else:
            options["structure"] = structures[0]
    return MODELS[name](**options)


def _leaf_prior(texts: Sequence[str]) -> float | dict[str, float]:
    if len(texts) == 1 and not isinstance(count := number_or_text(texts[0]), str):
        return count
    return pairs("leaf_prior", texts, float)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _points(text: str) -> list[float | str]:
    return [number_or_text(item) for item in _items(text)]


def _buckets(text: str) -> int | list[float | str]:
    return int(text) if text.isdecimal() else _points(text)


def _type(text: str) -> str | list[str]:
    return _items(text) if "," in text else text


@contextmanager
def _cluster(address: str | None) -> Iterator[Executor | None]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("--scheduler needs Dask: install pymc-forest's 'dask' extra.") from error
    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("--scheduler is empty. Give an address, such as tcp://HOST:8786.")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address!r}: {error}. Check --scheduler."
        ) from error
    with client:
        if not client.nthreads():
            tell(f"Notice: The scheduler at {address!r} has no workers yet. Waiting for one.")
        try:
            # A task that is not pure gets a key of its own, so two fits never share or cancel one.
            yield client.get_executor(pure=False)
        except (CancelledError, ImportError, KilledWorker) as error:
            raise InputError(
                f"The cluster at {address!r} could not run the chains: {error!r}. Check that it is "
                "up, and that its workers have enough memory and this version of pymc-forest."
            ) from error
