"""Where in a sheet each trait's values and dates are: wide, long, or a column per visit."""

import datetime as dt
from collections.abc import Mapping

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.records.readings import Source
from aerotrait.field.records.wide import wide_sources
from aerotrait.field.tables import headings
from aerotrait.field.tables.columns import (
    dates_of_measuring,
)
from aerotrait.field.tables.dates import plain_date
from aerotrait.field.tables.names import matching, name_key, split_unit
from aerotrait.field.tables.sheets import Sheet
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook


def long_columns(sheet: Sheet, book: FieldBook) -> tuple[int, int] | None:
    """The columns of trait names and of values, if the sheet is a long table."""
    traits, values = sheet.named(headings.TRAIT), sheet.named(headings.VALUE)
    if book.trait_column:
        traits = [sheet.column(book.trait_column, "trait_column")]
    if book.value_column or (book.trait_column and not values):
        values = [sheet.column(book.value_column or "value", "value_column")]
    if book.value_column and not traits:
        traits = [sheet.column("trait", "trait_column")]
    # Field Book puts its own columns after those of the user's field file.
    return (traits[-1], values[-1]) if traits and values else None


def date_column(sheet: Sheet, book: FieldBook) -> int | None:
    """The column that says when each row was measured."""
    if book.days_after_sowing:
        return sheet.column(book.days_after_sowing, "days_after_sowing")
    if book.date:
        undated = book.date.lower() in ("none", "false")
        return None if undated or plain_date(book.date) else sheet.column(book.date, "date")
    found = [at for at in dates_of_measuring(sheet) if (sheet.rows[at] != "").any()]
    if len(found) > 1:
        raise AerotraitError(
            f"{sheet.place} has several columns of dates: "
            f"{listing(sheet.headings[at] for at in found)}. Set `date` to the one that says "
            "when the plots were measured."
        )
    return found[0] if found else None


def trait_sources(sheet: Sheet, book: FieldBook, traits: Mapping[str, Trait]) -> list[Source]:
    """Where the sheet has each of the traits. One that it lacks is left out."""
    long = long_columns(sheet, book)
    sources = []
    for name, trait in traits.items():
        given = book.columns.get(name, [trait.column or name])
        visits = given if isinstance(given, dict) else dict.fromkeys(given)
        for heading, date in visits.items():
            found = _in_long(sheet, name, heading, date, *long) if long else []
            sources += found or wide_sources(
                sheet, name, heading, trait.unit, book.date_order, date
            )
    return sources


def trait_names(sheet: Sheet, book: FieldBook) -> list[str]:
    """The names under which the sheet could have a trait."""
    long = long_columns(sheet, book)
    return [name for name in sheet.rows[long[0]].unique() if name] if long else sheet.names


def _in_long(
    sheet: Sheet, trait: str, heading: str, date: dt.date | None, names: int, values: int
) -> list[Source]:
    spellings = sheet.rows[names].unique().tolist()
    found = [spellings[at] for at in matching(heading, spellings)]
    keys = set(map(name_key, found))
    if len(keys) > 1:
        raise AerotraitError(
            f'{sheet.place} has several traits that could be "{heading}": {listing(found)}. '
            f"Name the right one in full in `columns.{trait}`."
        )
    rows = sheet.rows[sheet.rows[names].isin([s for s in spellings if name_key(s) in keys])]
    if rows.empty:
        return []
    units = sheet.named(("unit", "units"))
    if not units:
        return [Source(trait, heading, values, rows.index, split_unit(found[0])[1], date)]
    groups = rows.groupby(units[0], sort=False).groups
    return [Source(trait, heading, values, at, str(unit), date) for unit, at in groups.items()]
