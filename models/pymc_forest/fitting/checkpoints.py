"""A checkpoint: a saved fit without its rows, which the call that made it brings again."""

import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from pymc_forest.arguments import PathLike, expanded
from pymc_forest.errors import InputError
from pymc_forest.features.stored import binarizer_to_dict
from pymc_forest.messages import notify
from pymc_forest.posterior.record import Detached, Posterior, Record, Schema, Training
from pymc_forest.posterior.saving import storage
from pymc_forest.posterior.saving.files import check_writable
from pymc_forest.posterior.saving.rows import attached, is_same
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import spec_to_dict


@contextmanager
def claimed(path: PathLike) -> Iterator[None]:
    """Keep every other fit from a checkpoint. A process that is killed gives up its claim."""
    check_writable(path)
    file = Path(os.path.realpath(expanded(path)))
    with ExitStack() as stack:
        try:
            stack.enter_context(
                FileLock(file.with_name(f".{file.name[-60:]}.lock"), blocking=False)
            )
        except Timeout:
            raise InputError(
                f"The checkpoint {str(path)!r} is in use by a fit that is still running. Wait for "
                "that one, or name another file."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot lock the checkpoint {str(path)!r}: {error}.") from error
        yield


def keep(fit: Detached, path: PathLike) -> None:
    """Write a checkpoint if that can be done. The fit matters more, so a failure is a notice."""
    try:
        storage.save_posterior(fit, path)
    except InputError as error:
        notify(f"The fit goes on, but this round is not in its checkpoint. {error}")


def find(path: PathLike, spec: Spec, call: str, seed: int | None) -> Posterior | None:
    """Return the fit at a path, or None if there is none yet. Without a seed, any will do."""
    if not (expanded(path).exists() and expanded(path).stat().st_size):
        return None
    saved = storage.load_posterior(path)
    if _text(spec_to_dict(saved.spec)) != _text(spec_to_dict(spec)):
        raise _refusal(path, f"is of another model, {saved.spec!r}")
    if saved.run.call != call:
        made = f"with {saved.run.call}" if saved.run.call else "by another kind of call"
        raise _refusal(path, f"was made {made}")
    if seed not in (None, saved.run.seed):
        raise _refusal(path, f"has another seed, {saved.run.seed}")
    return saved


def resumed(path: PathLike, saved: Posterior, schema: Schema, training: Training) -> Record:
    """Give a checkpoint the call's rows, unless they, their outcomes or their encoding differ."""
    if (saved.family.name, saved.family.limits) == (schema.family.name, schema.family.limits):
        record = attached(saved, schema, training)
        own = record.concealed() if isinstance(saved, Detached) else record
        if _reading(saved.schema) == _reading(own.schema) and is_same(saved, record):
            return record
    raise _refusal(path, "is of another table, target or encoding")


def _reading(schema: Schema) -> str:
    names = schema.family.exposure, schema.row_weights
    return _text([*names, schema.target.to_dict(), binarizer_to_dict(schema.binarizer)])


def _text(description: Any) -> str:
    return json.dumps(description, sort_keys=True)


def _refusal(path: PathLike, why: str) -> InputError:
    return InputError(
        f"The checkpoint {str(path)!r} {why}. Repeat the call that made it, or name another file."
    )
