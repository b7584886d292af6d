"""When two texts mean the same level."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from decimal import Decimal, InvalidOperation

from pymc_forest.reading.spellings import NAMES, PLACEHOLDERS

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
    return number if number.is_finite() and "_" not in folded else folded


def match_levels(texts: Sequence[str], levels: Sequence[str]) -> list[int | None]:
    """Find each text among the levels: exactly, or else loosely if only one level fits."""
    exact = {level: position for position, level in enumerate(levels)}
    if all(text in exact for text in texts):
        return [exact[text] for text in texts]
    synonyms = _synonyms(levels)
    loose = defaultdict(list)
    for position, level in enumerate(levels):
        loose[_loose(level, synonyms)].append(position)
    found = ([exact[text]] if text in exact else loose[_loose(text, synonyms)] for text in texts)
    return [positions[0] if len(positions) == 1 else None for positions in found]
