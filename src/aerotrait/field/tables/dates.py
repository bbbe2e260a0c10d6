"""Dates as people and programs write them. Day and month are never guessed."""

import datetime as dt
import re
from contextlib import suppress

import pandas as pd
from dateutil import parser

from aerotrait.core.errors import AerotraitError

DATE_TYPE = "datetime64[s]"
DATE_LIKE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ]\d{2,4}"
# The day is the one on the observer's clock, so the time and its zone are dropped.
_TIME = r"[T\s,]+\d{1,2}:\d\d.*$"
_WEEKDAY = r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*[.,\s]+"
_MONTH = re.compile("jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", re.IGNORECASE)
_NUMERIC = re.compile(r"(\d{1,4})([-/. 年])\s*(\d{1,2})[-/. 月]\s*(\d{1,4})[.日]?")
_COMPACT = re.compile(r"((?:19|20)\d\d)()(\d\d)(\d\d)")
_SERIAL = re.compile(r"([2-7]\d{4})(?:[.,]\d+)?")
_ORDERS = ("dmy", "mdy", "ymd")
_SERIAL_ZERO = dt.date(1899, 12, 30)
_NAMED = rf"(?:{_MONTH.pattern})[a-z]*"
_WITHIN_TEXT = re.compile(
    r"(?<!\d)(\d{1,4}[-/._年]\d{1,2}[-/._月]\d{1,4}日?|(?:19|20)\d\d ?\d\d ?\d\d"
    rf"|\d{{1,2}}(?:st|nd|rd|th)?[-/._ ]*{_NAMED}[-/._, ]*(?:\d\d){{1,2}}"
    rf"|\d{{4}}[-/._ ]{_NAMED}[-/._ ]\d{{1,2}}"
    rf"|(?<![a-z]){_NAMED}[-/._ ]*\d{{1,2}}(?:st|nd|rd|th)?[-/._, ]+(?:\d\d){{1,2}})"
    r"(?!\d)(?:[T ]\d{1,2}:\d\d[\d:.]*)?",
    re.IGNORECASE,
)


def parse_dates(
    texts: pd.Series, order: str | None, place: str, typed: pd.Series | None = None
) -> pd.Series:
    """The day that each text names, or NaT.

    Dates such as 03/06/2024 take `order`, or else the only order that fits all the others.
    `place` goes before the index of a text in a message. `typed` marks the cells that a
    spreadsheet has already taken for dates.
    """
    days = _days(texts)
    meanings = {text: _meanings(text, order) for text in days.unique()}
    open_order = {text: found for text, found in meanings.items() if found and "" not in found}
    fitting = set(_ORDERS).intersection(*open_order.values())
    for text, found in sorted(open_order.items(), key=lambda item: len(item[1])):
        if len({found[name] for name in fitting}) != 1:
            raise _unclear_order(days, text, found, place, mixed=not fitting)
    chosen = {text: found.get("") or found.get(min(fitting)) for text, found in meanings.items()}
    dates = pd.Series(chosen, dtype=DATE_TYPE).reindex(days).set_axis(texts.index)
    if typed is not None and open_order:
        _refuse_half_converted(dates[typed].dropna(), dates[days.isin(open_order)], place)
    return dates


def order_shown(texts: pd.Series) -> str | None:
    """The order of day and month, if just one fits all the dates that need it.

    >>> order_shown(pd.Series(["3/6/2024", "14/6/2024"])), order_shown(pd.Series(["3/6/2024"]))
    ('dmy', None)
    """
    meanings = (_meanings(text, None) for text in _days(texts).unique())
    fitting = set(_ORDERS).intersection(*(found for found in meanings if found.keys() - {""}))
    return fitting.pop() if len(fitting) == 1 else None


def share_of_dates(texts: pd.Series) -> float:
    """The share of the cells that start with something like a date. It is NaN of none."""
    return float(texts.str.match(f"(?:{DATE_LIKE})").mean())


def plain_date(text: str) -> dt.date | None:
    """The date that a text names beyond doubt."""
    if _SERIAL.fullmatch(text):
        return None
    days = set(_meanings(re.sub(_TIME, "", text).replace("_", "-"), None).values())
    return days.pop() if len(days) == 1 else None


def possible_days(text: str) -> set[str]:
    """The days that a text could name, as year-month-day.

    >>> sorted(possible_days("3/6/2024")), possible_days("wet")
    (['2024-03-06', '2024-06-03'], set())
    """
    return {day.isoformat() for day in _meanings(text, None).values()}


def split_date(heading: str) -> tuple[str, str]:
    """A heading without the date in it, and that date as it is written.

    >>> split_date("Height (cm, 3 June 2024)"), split_date("2024-06-03_SPAD")
    (('Height (cm)', '3 June 2024'), ('SPAD', '2024-06-03'))
    """
    found = _WITHIN_TEXT.search(heading)
    if not found:
        return heading, ""
    before = re.sub(r"(?: on| at)?[\s_.,;:@–-]*$", "", heading[: found.start()])
    rest = f"{before} {heading[found.end() :].lstrip(' _.,;:–-')}"
    rest = re.sub(r"(?<=[(\[]) | (?=[)\]])", "", rest)
    return " ".join(re.sub(r"_?(?:\(\)|\[\])", " ", rest).split()), found[1]


def _days(texts: pd.Series) -> pd.Series:
    distinct = texts.drop_duplicates()  # a long table repeats each many times
    days = distinct.str.replace(_TIME, "", regex=True).str.replace(_WEEKDAY, "", regex=True)
    return days.set_axis(distinct).reindex(texts).set_axis(texts.index)


def _meanings(text: str, order: str | None) -> dict[str, dt.date]:
    """The date for each order that fits the text, under "" if the order does not matter."""
    if serial := _SERIAL.fullmatch(text):
        return {"": _SERIAL_ZERO + dt.timedelta(days=int(serial[1]))}
    if not (numeric := _NUMERIC.fullmatch(text) or _COMPACT.fullmatch(text)):
        return _with_month_name(text, order) if _MONTH.search(text) else {}
    orders = [order] if order else _ORDERS if numeric[2] == "-" else _ORDERS[:2]
    found = {}
    for name in [""] if len(numeric[1]) == 4 else orders:
        year, month, day = (numeric.group(1, 3, 4)[(name or "ymd").index(part)] for part in "ymd")
        pattern = "%Y-%m-%d" if len(year) == 4 else "%y-%m-%d"
        with suppress(ValueError):
            found[name] = dt.datetime.strptime(f"{year}-{month}-{day}", pattern).date()
    return found


def _with_month_name(text: str, order: str | None) -> dict[str, dt.date]:
    try:
        # A part that the text lacks is filled from the default, and shows as a difference.
        days = {
            parser.parse(text, default=default, yearfirst=order == "ymd", ignoretz=True).date()
            for default in (dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 20))
        }
    except (ValueError, OverflowError):
        return {}
    return {"": days.pop()} if len(days) == 1 else {}


def _unclear_order(
    days: pd.Series, text: str, found: dict[str, dt.date], place: str, mixed: bool
) -> AerotraitError:
    where = f'{place} {(days == text).idxmax()}: the date "{text}"'
    if mixed:
        return AerotraitError(
            f"{where} has its day and month in another order than other dates in the column. "
            "Write them all as year-month-day."
        )
    days_meant = " or ".join(f"{day.day} {day:%B %Y}" for day in dict.fromkeys(found.values()))
    settings = " or ".join(f"`date_order: {name}`" for name in found)
    return AerotraitError(f"{where} could be {days_meant}. Set {settings} for this file.")


def _refuse_half_converted(typed: pd.Series, written: pd.Series, place: str) -> None:
    """A spreadsheet that expects the other order swaps what it can and leaves the rest as text."""
    swappable = typed.dt.day != typed.dt.month
    if swappable.any() and (typed.dt.day <= 12).all() and (written.dt.day > 12).all():
        raise AerotraitError(
            f"{place} {swappable.idxmax()}: the spreadsheet stored this date as "
            f"{typed[swappable].iloc[0]:%d %B %Y} but left those after the 12th of a month as "
            "text, so it may have swapped day and month. Retype the dates as year-month-day."
        )
