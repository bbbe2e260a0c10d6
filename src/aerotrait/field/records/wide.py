"""The columns that hold one trait in a wide table: one, or one for each visit or reading."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.records.readings import Source
from aerotrait.field.tables.dates import parse_dates, split_date
from aerotrait.field.tables.headings import is_numbered_reading
from aerotrait.field.tables.ids import is_summary
from aerotrait.field.tables.names import is_unit, matching, name_key, split_unit
from aerotrait.field.tables.notation import rough_numbers
from aerotrait.field.tables.sheets import Sheet

_FEWEST_PLOTS = 10


@dataclass(frozen=True)
class _Column:
    """What a column's heading says besides the trait's name."""

    at: int
    day: str
    unit: str
    labels: tuple[str, ...]


def wide_sources(
    sheet: Sheet, trait: str, heading: str, unit: str, date_order: str | None, date: dt.date | None
) -> list[Source]:
    """Each column of the trait that `heading` names, with its unit and the day of its visit.

    A heading that is given a `date`, or has one in it, names one column.
    """

    def source(at: int, stated: str, day: dt.date | None) -> Source:
        return Source(trait, heading, at, sheet.rows.index, stated or split_unit(heading)[1], day)

    named = sheet.candidates(heading)
    own = [at for at in named if matching(heading, [sheet.headings[at]])]
    alone = date or split_date(heading)[1] or any(not _day(sheet, at) for at in own)
    dated = [] if alone else [at for at in range(len(sheet.headings)) if _day(sheet, at)]
    described = (_described(sheet, at, heading, unit) for at in sorted({*named, *dated}))
    columns = [] if alone else list(filter(None, described))
    if not columns:
        at = sheet.find(heading)
        return [] if at is None else [source(at, sheet.unit(at), date)]
    columns = _readings_only(sheet, trait, columns)
    days = _days(sheet, trait, columns, date_order)
    return [source(column.at, column.unit, days.get(column.day)) for column in columns]


def trait_heading(sheet: Sheet, at: int) -> str:
    """What to call a column's trait, so that its other visits and readings are read with it."""
    parts = [split_date(part)[0] for part in sheet.parts_of(at)]
    names = [name for name in parts if name and not (is_numbered_reading(name) or is_unit(name))]
    return names[0] if len(names) == 1 else sheet.headings[at]


def _day(sheet: Sheet, at: int) -> str:
    return next(filter(None, (split_date(part)[1] for part in sheet.parts_of(at))), "")


def _described(sheet: Sheet, at: int, heading: str, unit: str) -> _Column | None:
    """What is left of a heading without the trait's name, or None if it is another trait's."""
    names = [name for part in sheet.parts_of(at) if (name := split_date(part)[0])]
    for position, name in enumerate(names):
        if (rest := _after(heading, name, unit)) is not None:
            rest += names[:position] + names[position + 1 :]
            units = [text for text in rest if is_unit(text, unit)]
            labels = tuple(text for text in rest if text not in units)
            return _Column(at, _day(sheet, at), "".join(units[:1]).strip("()[]"), labels)
    return None


def _after(heading: str, name: str, unit: str) -> list[str] | None:
    """The unit or the number of a reading that follows a trait's heading in a name."""
    bare, stated = split_unit(name)
    units = [f"({stated})"] if stated else []
    if matching(heading, [name]):
        return units
    wanted = name_key(split_unit(heading)[0])
    for gap in re.finditer(r"[\s_.,-]+", bare):
        (start, stated), rest = split_unit(bare[: gap.start()]), bare[gap.end() :]
        reading = is_numbered_reading(rest) and not rest.isdigit()
        if name_key(start) == wanted and (reading or is_unit(rest, unit)):
            return [*units, *([f"({stated})"] if stated else []), rest]
    return None


def _readings_only(sheet: Sheet, trait: str, columns: list[_Column]) -> list[_Column]:
    """Columns may differ in their day and the number of the reading. Their mean is left out."""
    if any(is_numbered_reading(label) for column in columns for label in column.labels):
        summaries = [is_summary(pd.Series(c.labels, dtype="str")).any() for c in columns]
        columns = [c for c, left in zip(columns, summaries, strict=True) if not left] or columns
    shared = set.intersection(*(set(column.labels) for column in columns))
    labels = {label for column in columns for label in column.labels} - shared
    counted = {int(label) for label in labels if label.isdecimal()}
    # Other numbers than 1, 2, 3 are days, years or rates.
    readings = counted == set(range(1, len(counted) + 1)) and all(map(is_numbered_reading, labels))
    told_apart = len(columns) < 2 or all(c.day or set(c.labels) - shared for c in columns)
    if readings and told_apart and not (counted and _trends(sheet, columns)):
        return columns
    names = [" ".join(sheet.parts_of(column.at)) for column in columns]
    raise AerotraitError(
        f"{sheet.place} has {trait} in {len(names)} columns, which may be different sites, visits "
        f'or measures: {listing(names, 12)}. Choose one with `columns: {{{trait}: "{names[0]}"}}`, '
        "list those that are readings of one visit, or give each visit's date, as in "
        f'`columns: {{{trait}: {{"{names[0]}": "2024-06-03"}}}}`.'
    )


def _trends(sheet: Sheet, columns: list[_Column]) -> bool:
    """Whether nearly every plot rises, or falls, over a day's columns, as it does over visits."""
    for day in {column.day for column in columns}:
        first, *later = (rough_numbers(sheet.rows[own.at]) for own in columns if own.day == day)
        for values in later:
            signs = np.sign((values - first).dropna().to_numpy(float))
            if np.count_nonzero(signs) >= _FEWEST_PLOTS and abs(signs[signs != 0].mean()) > 0.8:
                return True
    return False


def _days(
    sheet: Sheet, trait: str, columns: Sequence[_Column], order: str | None
) -> dict[str, dt.date]:
    texts = pd.Series([column.day for column in columns if column.day], dtype="str")
    try:
        days = parse_dates(texts.str.replace("_", "-"), order, sheet.place) if len(texts) else texts
    except AerotraitError:
        days = texts.where(texts == "")
    for text in texts[days.isna()]:
        name = next(sheet.headings[column.at] for column in columns if column.day == text)
        raise AerotraitError(
            f'{sheet.place}: the date "{text}" in a heading of {trait} is not clear. Set '
            f'`date_order`, or give each visit\'s date, as in `columns: {{{trait}: {{"{name}": '
            '"2024-06-03"}}`.'
        )
    return {text: day.date() for text, day in zip(texts, days, strict=True)}
