"""Take a fit's training rows away, and give them back."""

import hashlib
import json
from dataclasses import fields, replace
from typing import Any

import numpy as np

from pymc_forest.errors import InputError
from pymc_forest.families.response import Response
from pymc_forest.features.concealing import revealed
from pymc_forest.features.parsing import Table
from pymc_forest.features.stored import binarizer_to_dict
from pymc_forest.graphs.plans import Plan
from pymc_forest.messages import count
from pymc_forest.posterior.inputs.copies import originals
from pymc_forest.posterior.inputs.tables import labelled_rows
from pymc_forest.posterior.inputs.training import encoded, problem_of
from pymc_forest.posterior.record import Detached, Posterior, Record, Schema, Training, extent_of


def row_arrays(plan: Plan) -> dict[str, Any]:
    """Return those of a plan's arrays that have an entry for each row, such as its bags."""
    without, with_one = plan.rules(0), plan.rules(1)
    return {name: getattr(plan, name) for name in without if without[name] != with_one[name]}


def digest(record: Record) -> str:
    """Hash all that is known of the rows.

    It is one hash, since that of a single short column could be undone by trying every column.
    """
    rows, response = record.training, record.training.response
    whole = hashlib.sha256(json.dumps(rows.fingerprints, sort_keys=True).encode())
    whole.update(np.packbits(rows.features).tobytes())
    amounts = response.values, response.weights, response.exposures
    for values in (*amounts, *row_arrays(record.plan).values()):
        whole.update((values + 0.0).astype("<f8").tobytes())  # the sum turns -0 into 0
    return whole.hexdigest()


def detached(record: Record, findings: dict[str, Any]) -> Detached:
    """Return what can be handed on."""
    emptied = {name: a[..., :0] for name, a in row_arrays(record.plan).items()}
    fit, rows = replace(record.concealed(), plan=replace(record.plan, **emptied)), digest(record)
    pair = json.dumps([rows, binarizer_to_dict(fit.schema.binarizer)])
    return Detached(
        **_parts(fit),
        extent=extent_of(record),
        digest=rows,
        pairing=hashlib.sha256(pair.encode()).hexdigest(),
        findings=findings,
    )


def attached(
    fit: Posterior, schema: Schema, training: Training, arrays: dict[str, Any] | None = None
) -> Record:
    """Join a posterior to some rows. Unless given, the `row_arrays` are drawn from its seed."""
    if arrays is None and (arrays := row_arrays(fit.plan)):
        arrays = row_arrays(fit.spec._plan(problem_of(schema, training, fit.run.seed)))
    fit = replace(fit, schema=schema, plan=replace(fit.plan, **arrays))
    return Record(**_parts(fit), training=training)


def with_table(fit: Posterior, table: Any) -> Record:
    """Give a fit its rows back from the table that it was fitted to, and from no other."""
    schema = fit.schema
    if fit.embedding:
        frame = schema.binarizer._frame(table, schema.binarizer.columns)
        response = Response(np.zeros(len(frame), fit.family.dtype))
    else:
        frame, response = labelled_rows(schema, table)
        if len(response) > extent_of(fit).rows:  # the fit may have dropped copies
            kept = originals(frame.filter(list(schema.binarizer.columns)), response)
            if kept.sum() == extent_of(fit).rows:
                frame, response = frame[kept], response[kept]
    if len(response) != (rows := extent_of(fit).rows):
        raise InputError(
            f"The fit was made from {count(rows, 'row')}, but this table has "
            f"{len(response):,} that can be used. Give the training table."
        )
    parsed = schema.binarizer._table(Table(frame), schema.binarizer.columns)
    schema = replace(schema, binarizer=revealed(schema.binarizer, parsed))
    training = encoded(schema.binarizer, parsed, response)
    # An extracted forest never saw the raw values.
    record = attached(
        fit, schema, replace(training, fingerprints={}) if fit.embedding else training
    )
    if not is_same(fit, record):
        raise InputError(
            "This is not the table that the fit was made from: some value, outcome, weight or "
            "exposure differs, or the rows are in another order. Give the training table as it was."
        )
    return record


def is_same(fit: Posterior, record: Record) -> bool:
    """Say whether a record has the rows that a fit was made from."""
    if isinstance(fit, Record):
        return digest(fit) == digest(record)
    return isinstance(fit, Detached) and fit.digest == digest(record)


def _parts(fit: Posterior) -> dict[str, Any]:
    return {field.name: getattr(fit, field.name) for field in fields(Posterior)}
