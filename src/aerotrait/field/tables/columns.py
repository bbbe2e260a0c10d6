"""Which columns of a table hold its plots' IDs, its dates and its trials."""

import re

import pandas as pd

from aerotrait.field.tables import headings
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.sheets import Sheet

NEARLY_UNIQUE = 0.8
"""The share of IDs that are used once. Fillers may share one."""
# Planting, heading and harvest dates are facts about a plot, not the day of a measurement.
_MEASURING = "(?:measure|sampl|obs|visit|collect|survey|record|scor|assess|reading|rating)[a-z]*"
_DATE_OF_MEASURING = re.compile(f"{_MEASURING}(?:date|timestamp)|date(?:of)?{_MEASURING}")


def id_by_name(sheet: Sheet, unique: bool = False) -> list[str] | None:
    """The likeliest heading whose IDs are used once each, as far as they have to be."""
    # A field book repeats its plots.
    likely = [*id_choices(sheet, headings.PLOT), *position_pairs(sheet)[:1]]
    found = [names for names in likely if used_once(sheet.ids(names)) >= NEARLY_UNIQUE * unique]
    others = id_choices(sheet, headings.MAYBE_PLOT)
    return next(iter(found or (own for own in others if used_once(sheet.ids(own)) == 1)), None)


def id_choices(sheet: Sheet, keys: tuple[str, ...]) -> list[list[str]]:
    """The columns with these headings, in that order, each as a value for `id`."""
    return [[name] for key in keys for name in sheet.headed([key]) if name in sheet.distinct]


def position_pairs(sheet: Sheet) -> list[list[str]]:
    """The range and the row as a value for `id`, in either order."""
    rows = sheet.headed(["row", "rownumber"])
    others = sheet.headed(["range", "col", "column", "colnumber"])
    return [others + rows, rows + others] if len(rows) == len(others) == 1 else []


def used_once(ids: pd.Series) -> float:
    return float((ids.value_counts().drop("", errors="ignore") == 1).mean())


def is_running(ids: pd.Series) -> bool:
    """Whether values rise from row to row in steps of one, but for a few rows that were deleted."""
    steps = pd.to_numeric(ids[ids != ""], errors="coerce").diff().iloc[1:]
    return bool(len(steps) and (steps > 0).all() and (steps == 1).mean() >= 0.8)


def dates_of_measuring(sheet: Sheet) -> list[int]:
    keys = map(name_key, sheet.headings)
    return sheet.named([*headings.DATE, *filter(_DATE_OF_MEASURING.fullmatch, keys)])


def trial_columns(sheet: Sheet) -> list[int]:
    """The columns of sites, years and the like."""
    return [at for at, name in enumerate(sheet.headings) if headings.is_about(name, headings.TRIAL)]
