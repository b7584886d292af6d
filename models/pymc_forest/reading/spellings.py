"""How people write names, missing values, numbers and dates."""

import datetime
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pymc_forest.errors import InputError
from pymc_forest.kernels.arrays import Floats
from pymc_forest.messages import quote, show

#: Values under each convention that fits. True is a decimal point, or the day first.
type Readings = dict[bool, Floats]
#: A text's position, and the rest of a notice about it.
type Caveat = tuple[int, str]

#: From here on a float has no room between whole numbers.
WIDE = 2**52
_YEAR_10000 = 253_402_300_800

_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
#: Missing in any column of a file, in any case but those of `NAMES`.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "nan", "nat", "null", "<na>", "\\n", "?"} | _SPREADSHEET_ERRORS
)
#: Among other words these are an element, a party or a person.
NAMES = frozenset({"Na", "Nan", "Nat", "NAT", "nat"})
#: Missing among numbers, dates or yes/no values. Among other words, "none" is an answer.
PLACEHOLDERS = MISSING | {"none", "nil", "missing", "unknown", "-", "--", "–", "—", ".", ".."}

_PLAIN = re.compile(r"[0-9eE+\-.,\n]*")
# A float would lose the zeros of 007, and the last digit of 9007199254740993.
_PADDED = re.compile(r"^0\d+$", re.MULTILINE)
_LONG = re.compile(r"^[+-]?\d{16,}$", re.MULTILINE)
_CURRENCY = re.compile(r"[$€£¥₹]")
_INFINITE = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE)
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}"
        rf"|(?=[{mark}]\d))(?:[{mark}]\d*)?(?:[eE][+-]?\d+)?",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}
_TO_PLAIN = {".": str.maketrans("", "", ", '’"), ",": str.maketrans(",", ".", ". '’")}
_MINUS = str.maketrans("\u2212\u2013", "--")
# Odd spaces, and the full-width forms of letters and digits, look just like the plain ones.
_LOOKALIKES = str.maketrans("\u00a0\u202f\u2009", "   ", "\u200b\ufeff") | {
    ord(plain) + 0xFEE0: ord(plain) for plain in string.ascii_letters + string.digits + ".-"
}

_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)? ?(Z|[+-]\d\d(:?\d\d)?)?)?)?")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?!(?:\d[. ] ?\w+|\w+[. ] ?\d)[-/., ] ?\d\d(?!\d))"  # 1.2.24 is a version
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/. ] ?"
    r"(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?(\d{1,4})"
    r"(?:,?[ t]((?:[01]?\d|2[0-3]):[\d:.]+(?: ?[ap]m)?) ?(?:z|utc|gmt|([+-]\d\d:?\d\d))?)?",
    re.ASCII | re.IGNORECASE,
)
_NAMED_MONTH = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %B %Y", "%B %d %Y", "%Y %B %d")
_SHORT_YEAR = re.compile(r"\d\d[-/. ]\w+[-/. ]\d\d(?!\d)")
_ZONE = re.compile(r":\d\d(\.\d+)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d)", re.IGNORECASE)
_TIME = re.compile(
    r"(?P<hour>\d\d?)(?::(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?)?"
    r" ?(?:(?P<half>[ap])\.?m\.?)?",
    re.ASCII | re.IGNORECASE,
)


class TypedNumber(str):
    """The text of a cell that its file says is a number, which no convention reads otherwise."""


def text_of(cell: object) -> str:
    """Write a cell as text, the same whichever type holds it: 1, 1.0 and " 1" give "1"."""
    if isinstance(cell, str):
        if cell.isascii():
            return cell.strip()
        return unicodedata.normalize("NFC", cell).translate(_LOOKALIKES).strip()
    if isinstance(cell, float | np.floating):
        return show(float(str(cell)))
    if isinstance(cell, datetime.date):
        return cell.isoformat().removesuffix("T00:00:00")
    if isinstance(cell, datetime.timedelta):
        return show(cell.total_seconds())
    if isinstance(cell, bytes):
        return text_of(cell.decode(errors="replace"))
    return str(cell)


def column_names(labels: Iterable[object]) -> list[str]:
    """Return labels as text without surrounding spaces, refusing duplicates."""
    names = [text_of(label) for label in labels]
    if repeated := [name for name, times in Counter(names).items() if times > 1]:
        raise InputError(
            f"The table has duplicate column names: {quote(repeated)}. "
            "Give each column its own name."
        )
    return names


def are_initials(texts: Sequence[str]) -> bool:
    """Tell whether NA stands among codes like EU and SA, where it is one of them."""
    codes = set(texts)
    return (
        "NA" in codes
        and len(codes) > 2
        and all(len(code) == 2 and code.isalpha() and code.isupper() for code in codes)
    )


def is_missing(text: str) -> bool:
    """Tell whether a text is a missing value even among words."""
    return text.casefold() in MISSING and text not in NAMES


def has_padding(texts: Sequence[str]) -> bool:
    """Tell whether some text is digits with a leading zero, which marks a code."""
    return _PADDED.search("\n".join(texts)) is not None


def has_long_digits(texts: Sequence[str]) -> bool:
    """Tell whether some text is a whole number that a float may not hold."""
    return _LONG.search("\n".join(texts)) is not None


def exactly(text: str, number: float) -> float:
    """Return the number that a text was read as, but as an int if a float would round it."""
    return int(text) if WIDE <= abs(number) < np.inf and _LONG.fullmatch(text) else number


def read_number(text: str, mark: str = ".") -> float | None:
    """Read one number with the given decimal mark, or return None."""
    if isinstance(text, TypedNumber):
        return float(text)
    if not text.isascii():
        text = text_of(text).translate(_MINUS)
    # Accounts write -5 as (5) or 5-.
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    elif text.endswith("-"):
        text = "-" + text[:-1]
    text = _CURRENCY.sub("", text, count=1).strip()
    percent = text.endswith("%")
    text = text.removesuffix("%").rstrip()
    if not _NUMBER[mark].fullmatch(text):
        return float(text) if _INFINITE.fullmatch(text) else None
    plain = text.translate(_TO_PLAIN[mark])
    if plain.count(".") > 1:
        return None
    # Shifting the exponent gives the float nearest to 0.07, which 7 / 100 need not be.
    if percent:
        return None if "e" in plain.lower() else float(plain + "e-2")
    return float(plain)


def read_numbers(texts: Sequence[str], mark: str = ".") -> Floats | None:
    """Read texts as numbers, or return None unless all of them are, in a single currency."""
    joined = "\n".join(texts)
    group = "," if mark == "." else "."
    if group not in joined and _PLAIN.fullmatch(joined):
        with suppress(ValueError):
            plain = texts if mark == "." else [text.replace(",", ".") for text in texts]
            return np.array(plain, dtype=np.float64)
    numbers = []
    for text in texts:
        if (number := read_number(text, mark)) is None:
            return None
        numbers.append(number)
    return np.array(numbers) if len(set(_CURRENCY.findall(joined))) < 2 else None


def read_dates(texts: Sequence[str], day_first: bool) -> Floats | None:
    """Read texts as seconds since 1970, or return None unless all of them are dates."""
    if all(map(_ISO.fullmatch, texts)):
        return _formatted(texts, ["ISO8601"])
    days, times = [], []
    for text in texts:
        if not (match := _DATE.fullmatch(text)):
            return None
        *day, time, zone = match.groups()
        days.append(" ".join([*day, zone or "+0000"]).lower().replace("sept ", "sep "))
        times.append(time or "0:00")
    orders = ["%d %m %Y" if day_first else "%m %d %Y", "%Y %m %d"]
    orders += _NAMED_MONTH if re.search("[a-z]", "".join(days)) else []
    orders += [order.replace("%Y", "%y") for order in orders if order.endswith("%Y")]
    midnights = _formatted(days, [f"{order} %z" for order in orders])
    return None if midnights is None or (since := read_times(times)) is None else midnights + since


def _formatted(texts: Sequence[str], formats: Sequence[str]) -> Floats | None:
    """Read each date in the first of the formats that fits it."""
    codes, different = pd.factorize(pd.Series(texts))
    seconds = np.full(len(different), np.nan)
    for form in formats:
        unread = np.isnan(seconds)
        dates = pd.to_datetime(different[unread], format=form, utc=True, errors="coerce")
        seconds[unread] = seconds_of(pd.Series(dates))
        if not np.isnan(seconds).any():
            return seconds[codes]
    return None


def has_zone(dates: Sequence[str]) -> bool:
    """Tell whether some date is written with a time zone."""
    return _ZONE.search("\n".join(dates)) is not None


def seconds_of(dates: pd.Series) -> Floats:
    """Turn a column of dates into seconds since 1970, in UTC if they have a time zone."""
    if dates.dt.tz is not None:
        dates = dates.dt.tz_convert("UTC").dt.tz_localize(None)
    moments = dates.astype("datetime64[us]").to_numpy()
    seconds = np.where(np.isnat(moments), np.nan, moments.astype(np.int64) / 1e6)
    # The last microsecond of 9999, which databases use for "never", would round up.
    return np.where(seconds == _YEAR_10000, _YEAR_10000 - 1, seconds)


def moments_of(seconds: Floats) -> NDArray[np.datetime64]:
    """Undo `seconds_of`."""
    return np.round(seconds * 1e6).astype("datetime64[us]")


def date_text(seconds: float) -> str:
    """Write seconds since 1970 as ISO text, without a time of day at midnight."""
    text = str(moments_of(np.array([seconds]))[0])
    return text.removesuffix(".000000").removesuffix("T00:00:00")


def read_times(texts: Sequence[str]) -> Floats | None:
    """Read texts like 18:30 or 6 pm as seconds since midnight, or return None unless all are."""
    seconds = []
    for text in texts:
        if not (match := _TIME.fullmatch(text)) or not (match["minute"] or match["half"]):
            return None
        hour = int(match["hour"])
        if match["half"] and hour <= 12:
            hour = hour % 12 + 12 * (match["half"] in "pP")
        seconds.append(3600 * hour + 60 * int(match["minute"] or 0) + float(match["second"] or 0))
    return np.array(seconds)


def is_short_time(text: str) -> bool:
    """Tell whether a time has two parts and no am or pm, so that it could be mm:ss."""
    return text.count(":") == 1 and text[-1].isdigit()


def are_stopwatch_times(texts: Sequence[str]) -> bool:
    """Tell whether times such as 48:10, which no clock shows, stand beside ones like 1:02:10."""
    times = [(text, int(match["hour"])) for text in texts if (match := _TIME.fullmatch(text))]
    minutes = [first for text, first in times if is_short_time(text)]
    hours = [first for text, first in times if text.count(":") == 2]
    return max(minutes, default=0) > 24 > max(hours, default=24)


def time_text(seconds: float) -> str:
    """Write seconds since midnight as 18:30, with seconds only if there are any."""
    minutes, rest = divmod(round(seconds, 6), 60)
    text = f"{minutes // 60:02.0f}:{minutes % 60:02.0f}"
    return f"{text}:{rest:09.6f}".rstrip("0").rstrip(".") if rest else text


def _number_caveat(texts: Sequence[str], values: Floats) -> Caveat | None:
    joined = "\n".join(texts)
    if "%" in joined:
        for at, text in enumerate(texts):
            if "%" not in text and values[at]:
                return at, "which is not read as a percentage, though others are. Write them alike."
    elif "-\n" in joined + "\n" and not re.search("[.,]", joined):
        for at, text in enumerate(texts):
            if re.fullmatch(r"\d\d?-", text):
                return at, (
                    f"which is read as {values[at]:g}. If it is a grade, list the levels in "
                    "Binarizer(types=...), or name the column in text_columns=."
                )
    return None


def _date_caveat(texts: Sequence[str], values: Floats) -> Caveat | None:
    """Nearly any 31/01/24 could have its year first, so say so only if that looks likelier."""
    if not texts or not all(map(_SHORT_YEAR.match, texts)):
        return None
    other = read_dates(["20" + text for text in texts], True)
    if other is None or np.ptp(other) >= np.ptp(values):
        return None
    at = int(np.argmax(other != values))
    return at, (
        f"which is read as {date_text(values[at])}. If it is {date_text(other[at])}, write the "
        f"years with four digits. If not, say so with read_table's {DATE.option}."
    )


class Notation(NamedTuple):
    """A kind of value, which people may write under either of two conventions."""

    noun: str
    read: Callable[[Sequence[str], bool], Floats | None]
    #: How the user says which convention holds.
    option: str
    #: Finds a text that may not mean the value that it was read as.
    caveat: Callable[[Sequence[str], Floats], Caveat | None] = lambda texts, values: None

    def readings(self, texts: Sequence[str]) -> Readings:
        """Read texts under each convention that fits them all."""
        both = {True: self.read(texts, True)}
        alike = self is NUMBER and not re.search("[.,]", "".join(texts))
        both[False] = both[True] if alike else self.read(texts, False)
        return {convention: values for convention, values in both.items() if values is not None}


NUMBER = Notation(
    "number",
    lambda texts, point: read_numbers(texts, "." if point else ","),
    "decimal='.' or decimal=',' (--decimal)",
    _number_caveat,
)
DATE = Notation(
    "date",
    read_dates,
    "day_first=True or day_first=False (--day-first, --no-day-first)",
    _date_caveat,
)
TIME = Notation("time of day", lambda texts, _: read_times(texts), option="")
#: What a file's text is converted to. Times of day stay text, since pandas has no dtype for them.
NOTATIONS = (NUMBER, DATE)


def is_value(cell: str) -> bool:
    """Tell whether a cell is a number or a date, under any convention."""
    text = cell.strip()
    return not text.isalpha() and any(notation.readings([text]) for notation in NOTATIONS)
