"""Take up a checkpoint, which is an ordinary saved fit, if it belongs to the call at hand."""

import json
from typing import Any

import numpy as np

from pymc_forest.arguments import PathLike, expanded
from pymc_forest.errors import InputError
from pymc_forest.posterior import storage
from pymc_forest.posterior.files import check_writable
from pymc_forest.posterior.record import Record, Schema, Training
from pymc_forest.specs.base import Spec
from pymc_forest.specs.catalogue import spec_to_dict


def find(path: PathLike, spec: Spec, call: str, seed: int | None) -> Record | None:
    """Return the fit at a path, or None if there is none yet. Without a seed, any will do."""
    check_writable(path)
    if not (expanded(path).exists() and expanded(path).stat().st_size):
        return None
    record = storage.load(path)
    if _text(spec_to_dict(record.spec)) != _text(spec_to_dict(spec)):
        raise _refusal(path, f"is of another model, {record.spec!r}")
    if record.run.call != call:
        made = f"with {record.run.call}" if record.run.call else "by another kind of call"
        raise _refusal(path, f"was made {made}")
    if seed not in (None, record.run.seed):
        raise _refusal(path, f"has another seed, {record.run.seed}")
    return record


def require_same_table(path: PathLike, record: Record, schema: Schema, given: Training) -> None:
    """Refuse a checkpoint whose rows, outcomes or encoding differ in any way."""
    saved = record.training
    first, second = (
        _text(
            [
                t.family.name,
                t.family.exposure,
                t.row_weights,
                t.target.to_dict(),
                t.binarizer.to_dict(),
                rows.fingerprints,
            ]
        )
        for t, rows in ((record.schema, saved), (schema, given))
    )
    if not (
        first == second
        and np.array_equal(saved.features, given.features)
        and np.array_equal(saved.response.values, given.response.values)
        and saved.response.same_amounts(given.response)
    ):
        raise _refusal(path, "is of another table, target or encoding")


def _text(description: Any) -> str:
    return json.dumps(description, sort_keys=True)


def _refusal(path: PathLike, why: str) -> InputError:
    return InputError(
        f"The checkpoint {str(path)!r} {why}. Repeat the call that made it, or name another file."
    )
