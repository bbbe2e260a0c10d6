"""Dates in the names of files and folders. Day and month are never guessed."""

import datetime as dt
import re
from collections import defaultdict
from collections.abc import Iterable

_YEAR = r"(?<!\d)(?P<year>20\d\d)"
_PAIR = r"(?<!\d)(?P<first>\d\d?)(?P<mark>[-_. ])(?P<second>\d\d?)"
_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_WORD = "|".join(f"{month[:3]}(?:{month[3:]})?" for month in _MONTHS)
_MONTH = rf"(?<![a-z])(?P<first>{_WORD})(?![a-z])"
_DAY = r"(?<!\d)(?P<second>\d\d?)(?!\d)"
_TIME = r"(?:\d{4}|\d{6})?(?!\d)"
# Altitudes, and ranges of plots.
_NO_DATE = r"(?<!\d)\d{1,3} ?(?:m|ft|cm)(?![a-z])|(?:plot|row|range|block|rep)s?[-_ ]?\d+-\d+"
# Each way to write a date, and whether the day may come first.
_SPELLINGS = (
    (
        rf"{_YEAR}(?P<mark>[-_. ]?)(?P<first>\d\d)(?P=mark)(?P<second>\d\d){_TIME}",
        False,
    ),
    (rf"{_YEAR}(?P<mark>[-.])(?P<first>\d\d?)(?P=mark)(?P<second>\d\d?)(?!\d)", False),
    (rf"{_DAY}[-_. ]?{_MONTH}[-_. ]?{_YEAR}(?!\d)", False),
    (rf"{_MONTH}[-_. ]?{_DAY}[-_., ]+{_YEAR}(?!\d)", False),
    (rf"{_YEAR}[-_. ]?{_MONTH}[-_. ]?{_DAY}", False),
    (rf"{_PAIR}(?P=mark){_YEAR}(?!\d)", True),
    (r"(?<!\d)(?P<first>\d\d)(?P<second>\d\d)(?P<year>20\d\d)(?!\d)", True),
    (rf"{_YEAR}(?!\d).*?(?<!\d)(?P<first>\d\d)-(?P<second>\d\d)(?!\d)", True),
)

_DAYS_BEFORE = r"(?<!\d)(\d{1,3})([-_. ]?)da[ps](?![a-z])"
_DAYS_AFTER = r"(?<![a-z])da[ps]([-_. ]?)(\d{1,3})(?![\da-z])"

Readings = dict[str, dt.date]


def dates_in(names: Iterable[str]) -> dict[str, dt.date | None]:
    """The date in each name that has one, or None where it can be read in several ways.

    Names that are alike but for their digits settle the order for each other.

    >>> dates_in(["a_01-06-2025", "a_28-06-2025", "b_01-06-2025", "dsm"])  # doctest: +ELLIPSIS
    {'a_01-06-2025': datetime.date(2025, 6, 1), 'a_28-06-2025': ..., 'b_01-06-2025': None}
    """
    alike: dict[str, dict[str, Readings]] = defaultdict(dict)
    for name in names:
        if readings := _readings(name):
            alike[re.sub(r"\d+", "0", name)][name] = readings
    dates: dict[str, dt.date | None] = {}
    for family in alike.values():
        orders = set.intersection(*map(set, family.values()))
        for name, readings in family.items():
            possible = {readings[order] for order in orders or readings}
            dates[name] = possible.pop() if len(possible) == 1 else None
    return dates


def days_in(names: Iterable[str]) -> dict[str, int | None]:
    """The days after sowing in each name that has them, or None where two numbers could be.

    Among names that are alike, a number that only counts the files, or never changes, is not.

    >>> days_in(["45DAP_2", "dap_60_30m", "3_DAS_19", "dsm"])
    {'45DAP_2': 45, 'dap_60_30m': 60, '3_DAS_19': None}
    >>> list(days_in(["1_DAP_4", "2_DAP_16", "3_DAP_19"]).values())
    [4, 16, 19]
    """
    alike: dict[str, dict[str, list[int]]] = defaultdict(dict)
    for name in names:
        found = [(gap, day) for day, gap in re.findall(_DAYS_BEFORE, name.lower())]
        if found := found + re.findall(_DAYS_AFTER, name.lower()):
            joined = [int(day) for gap, day in found if not gap]
            alike[re.sub(r"\d+", "0", name)][name] = joined or [int(day) for _, day in found]
    days: dict[str, int | None] = {}
    for family in alike.values():
        sides = list(zip(*family.values(), strict=False))
        if len(sides) > 1:
            sides = [own for own in sides if max(own) - min(own) >= len(set(own))]
        days |= dict(
            zip(family, sides[0], strict=True) if len(sides) == 1 else dict.fromkeys(family)
        )
    return days


def _readings(name: str) -> Readings:
    """What a name's date is if the month comes first, and if the day does."""
    every: list[Readings] = []
    text = re.sub(_NO_DATE, "#", name.lower())
    for spelling, either_way in _SPELLINGS:
        for found in re.finditer(spelling, text):
            first, second = _number(found["first"]), int(found["second"])
            orders = {"month first": (first, second)}
            if either_way:
                orders["day first"] = (second, first)
            dates = {order: _date(int(found["year"]), *pair) for order, pair in orders.items()}
            if valid := {order: date for order, date in dates.items() if date}:
                every.append(valid)
                text = text.replace(found[0], "#")
    if any(other != every[0] for other in every):
        return {f"date {at}": min(readings.values()) for at, readings in enumerate(every)}
    return every[0] if every else {}


def _number(text: str) -> int:
    return int(text) if text.isdigit() else 1 + [month[:3] for month in _MONTHS].index(text[:3])


def _date(year: int, month: int, day: int) -> dt.date | None:
    try:
        return dt.date(year, month, day)
    except ValueError:
        return None
