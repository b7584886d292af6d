"""When two texts mean the same level."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal, InvalidOperation

from pymc_forest.features.conditions import MASK, is_mask
from pymc_forest.reading.spellings import NAMES, PLACEHOLDERS, read_number, read_numbers

TRUTH = {
    **dict.fromkeys(("1", "1.0", "true", "t", "yes", "y"), 1.0),
    **dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), 0.0),
}


_INTERVAL = re.compile(r"([(\[]) ?([^,]+?) ?, ?([^,]+?) ?([)\]])")


def are_truths(texts: Iterable[str]) -> bool:
    """Tell whether texts all mean yes or no. Letters such as F, N and T together do not."""
    words = {text.casefold() for text in texts}
    styles = sum(bool(words & set(pair)) for pair in ("yn", "tf", "10"))
    return bool(words) and words <= TRUTH.keys() and styles < 2


def lookalikes(texts: Iterable[str]) -> list[str]:
    """Return the first texts that differ only in case, spacing or a closing full stop."""
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(" ".join(text.casefold().rstrip(".").split()), []).append(text)
    return next((group for group in groups.values() if len(group) > 1), [])


def _synonyms(levels: Sequence[str]) -> Mapping[str, Hashable]:
    """Give the words for yes one key, and those for no another, if that is what the levels are."""
    named = {level.casefold() for level in levels} - PLACEHOLDERS
    if not are_truths(named):
        return {}
    if len(named) == 1 and (letter := min(named)) in "tfyn":
        # By itself F may be a sex and Y a chromosome, so neither is 0 or 1.
        words = [word for word in TRUTH if word[0] == letter or word in ("true", "false")]
        return {word: letter for word in words if TRUTH[word] == TRUTH[letter]}
    return {word: Decimal(truth) for word, truth in TRUTH.items()}


def _loose(text: str, synonyms: Mapping[str, Hashable]) -> Hashable:
    """What is left of a level after another program has read it: 007 and 7.0 are both 7."""
    folded = " ".join(text.casefold().split())
    if text in NAMES:  # or a missing value, NA, would match sodium
        return "name", folded
    if interval := _INTERVAL.fullmatch(folded):
        opening, low, high, closing = interval.groups()
        return opening, _loose(low, {}), _loose(high, {}), closing
    if folded in synonyms:
        return synonyms[folded]
    try:
        number = Decimal(folded)
    except InvalidOperation:
        return folded.replace(" 00:00:00", "").replace(" ", "t" if folded[:1].isdigit() else " ")
    if not number.is_finite() or "_" in folded:
        return folded
    return number.normalize(Context(len(folded), Emin=MIN_EMIN, Emax=MAX_EMAX, traps=[]))


def match_levels(texts: Sequence[str], levels: Sequence[str]) -> list[int | None]:
    """Find each text among the levels: exactly, or else loosely if only one level fits."""
    exact = {level: position for position, level in enumerate(levels)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    synonyms, has_masks = _synonyms(levels), any(map(is_mask, levels))

    def key(text: str) -> Hashable:
        if mask := MASK.fullmatch(text):
            return mask[2]
        return _hashed(_loose(text, {})) if has_masks else _loose(text, synonyms)

    loose = defaultdict(list)
    for position, level in enumerate(levels):
        loose[key(level)].append(position)
    spelled = [_mask(text) if has_masks and text not in exact else text for text in texts]
    found = (
        [exact[own]] if own in exact else loose[key(text)]
        for text, own in zip(texts, spelled, strict=True)
    )
    return [positions[0] if len(positions) == 1 else None for positions in found]


def masked(levels: Sequence[str], rare: Sequence[bool], as_unseen: Sequence[bool]) -> list[str]:
    """Hide the names of the rare levels, but for words such as "no" and "unknown".

    A level that gets the features of an unseen one need not be found again, so it keeps no hash.
    """
    alike, names = Counter(_loose(level, {}) for level in levels), list(levels)
    for at, level in enumerate(levels):
        word = level.casefold()
        if rare[at] and not (word in TRUTH or word in PLACEHOLDERS or is_mask(level)):
            forgotten = as_unseen[at] and alike[_loose(level, {})] == 1
            names[at] = _mask(level, at if forgotten else None)
    return names


def are_numbers(levels: Sequence[str]) -> bool:
    """Tell whether all the levels are numbers, masked or not."""
    return read_numbers([x for x in levels if not x.startswith("<rare number ")]) is not None


def _mask(level: str, position: int | None = None) -> str:
    known_by = f"{_hashed(_loose(level, {}))} {_hashed(level)}" if position is None else position
    return f"<rare {'level' if read_number(level) is None else 'number'} {known_by}>"


def _hashed(value: Hashable) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
