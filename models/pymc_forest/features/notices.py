"""What a user is told of a training table: columns dropped, and levels pooled or kept apart."""

from collections.abc import Mapping, Sequence

from pymc_forest.errors import InputError
from pymc_forest.features.encoding import Encoding
from pymc_forest.features.matching import lookalikes
from pymc_forest.messages import count, notify, quote


def announce_learned(
    encodings: Sequence[Encoding], dropped: Mapping[str, str], groups: Sequence[str]
) -> None:
    """Give one notice of each kind, or refuse a table that has no column left."""
    reasons = "; ".join(
        f"{quote(name for name in dropped if dropped[name] == reason)} ({reason})"
        for reason in dict.fromkeys(dropped.values())
    )
    remedy = ""
    if any(reason.startswith("looks") for reason in dropped.values()):
        remedy = " To keep a column, give its type in Binarizer(types=...)."
    if not encodings:
        raise InputError(
            f"The table has no column to predict from: {reasons or 'add one'}.{remedy}"
        )
    if dropped:
        notify(f"Dropped {count(len(dropped), 'column')}: {reasons}.{remedy}")
    alike = [f"{quote(s)} in {e.column!r}" for e in encodings if (s := lookalikes(e.levels))]
    if alike:
        notify(f"Kept apart as different levels: {'; '.join(alike)}. If one, spell them alike.")
    if timed := [e.column for e in encodings if e.type == "time" and e.unit == "seconds"]:
        notify(f"Times of two parts are read as mm:ss in {quote(timed)}, where others are h:mm:ss.")
    unasked = (e for e in encodings if e.column not in groups)
    if pooled := [_pooling(e) for e in unasked if e.pooled or e.is_numbered]:
        notify(f"Pooled levels: {'; '.join(pooled)}. See min_level_rows and max_levels.")


def _pooling(encoding: Encoding) -> str:
    of = f"of the {len(encoding.levels):,} levels of {encoding.column!r}"
    if encoding.is_numbered:
        return f"each {of} is partly pooled with the others"
    return f"{len(encoding.pooled):,} {of} are rare and count as one ({quote(encoding.pooled, 3)})"
