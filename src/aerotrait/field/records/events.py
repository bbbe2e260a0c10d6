"""Traits that are recorded as the date of an event, such as heading."""

import datetime as dt
import re

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.rules import LONGEST_SEASON_DAYS, is_most
from aerotrait.field.tables.dates import parse_dates, split_date
from aerotrait.field.tables.names import UNITS, name_key
from aerotrait.field.tables.sheets import Sheet
from aerotrait.settings.schema.traits import Trait

_DAY_AND_MONTH = r"\d{1,2}(?:st|nd|rd|th)?[-/. ]*[A-Za-z]{3,9}\.?|[A-Za-z]{3,9}[-/. ]*\d{1,2}"
_COUNTED_OTHERWISE = re.compile("doy|julian|year|gdd|week|°")


def days_after_sowing(
    sheet: Sheet, column: int, rows: pd.Index, trait: Trait, order: str | None, sown: dt.date | None
) -> pd.Series | None:
    """The days from sowing to each cell's date, or None if most cells are not dates."""
    unit = name_key(trait.unit)
    if rows.empty or trait.classes or unit in UNITS or _COUNTED_OTHERWISE.search(unit):
        return None
    written = sheet.rows[column].loc[rows]
    yearless = written.str.fullmatch(_DAY_AND_MONTH) & (sown is not None)
    texts = written.mask(yearless, written + f" {sown.year}") if sown else written
    if not _mostly_dates(texts, sown):
        return None
    if sown is None:
        raise AerotraitError(
            f"{sheet.row_prefix} {rows[0]}: {sheet.headings[column]} holds dates, such as "
            f"{texts.iloc[0]}, which are read as days after sowing. Set the trial's `sown`, or "
            "give --sown."
        )
    dates = parse_dates(texts, order, sheet.row_prefix, sheet.typed(column).loc[rows])
    start = pd.Timestamp(sown)
    dates = dates.mask(yearless & (dates < start), dates + pd.DateOffset(years=1))
    return (dates - start).dt.days.astype("float64")


def holds_dates(texts: pd.Series) -> bool:
    """Whether most cells are dates, with or without a year."""
    return _mostly_dates(texts.mask(texts.str.fullmatch(_DAY_AND_MONTH), texts + " 2000"), None)


def _mostly_dates(texts: pd.Series, sown: dt.date | None) -> bool:
    sample = texts.head(500)
    # A cell that has lost its date format shows a spreadsheet's count of days.
    serials = sample[sample.str.fullmatch(r"\d{5}")]
    if sown and len(serials) == len(sample):
        days = (parse_dates(serials, None, "") - pd.Timestamp(sown)).dt.days
        return bool(days.between(0, LONGEST_SEASON_DAYS).mean() > 0.9)
    words = sample[~sample.str.fullmatch(r"[+-]?\d*[.,]\d+(?:[eE][+-]?\d+)?|\d{1,7}")]
    return bool(is_most(sum(bool(split_date(text)[1]) for text in words) / max(len(sample), 1)))
