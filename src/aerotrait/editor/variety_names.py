"""The varieties to write on the plots, for checking that the IDs run the right way.

Books are only looked into here. One that would not pass validation still shows what it has.
"""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.records.recognise import recognise_table
from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import matching
from aerotrait.field.tables.sheets import Sheet, read_sheets
from aerotrait.settings.schema.trials import FieldBook, PlotLayer


def keys_of(ids: Iterable[str]) -> pd.Series:
    """`id_keys`, which every answer to the page needs of the same thousands of IDs."""
    return _remembered(tuple(ids))


_remembered = lru_cache(8)(id_keys)


def book_varieties(book: FieldBook) -> pd.Series:
    """By the ID of each plot in a book, its variety if the book says."""
    tag = variety_tag(book.tags)
    found = [
        _listed(sheet, book.id, book.tags[tag] if tag else None)[sheet.matches(book.where).array]
        for sheet in read_sheets(book)
    ]
    return pd.concat(found)[lambda names: names.index != ""]


def guessed_varieties(path: Path, plot_ids: Iterable[str]) -> pd.Series:
    """The same for a table that the project does not know."""
    guess = recognise_table(path, plot_ids)
    names = _listed(guess.sheet, guess.id, None) if guess.id else pd.Series()
    if names.isna().all():
        raise AerotraitError(
            f"{path.name} needs a column of plot IDs and one of varieties, headed like plot and "
            f"variety. It has: {listing(guess.sheet.names)}."
        )
    return names[names.index != ""]


def _listed(sheet: Sheet, id_names: list[str], heading: str | None) -> pd.Series:
    column = sheet.find(heading or variety_tag(sheet.distinct) or "")
    names = sheet.labels(column) if column is not None else pd.Series(None, sheet.rows.index, "str")
    return names.set_axis(sheet.ids(id_names).where(sheet.notes(id_names).isna(), "").to_numpy())


def varieties_of(attributes: pd.DataFrame, layer: PlotLayer, booked: pd.Series) -> pd.Series:
    """Each plot's variety: by the layer's tag, the books, or an attribute that is headed so."""
    known = booked.dropna().groupby(keys_of(booked.dropna().index.tolist()).array).first()
    names = (
        known.reindex(keys_of(attributes.index.tolist())).set_axis(attributes.index).astype("str")
    )
    tag, headings = variety_tag(layer.tags), list(attributes.columns)
    for at in matching(layer.tags[tag] if tag else variety_tag(headings) or "", headings)[:1]:
        own = attributes.iloc[:, at].astype("str")
        names = own.fillna(names) if tag else names.fillna(own)
    return names.fillna("")


def unplaced(booked: pd.Series, plot_ids: Iterable[str]) -> list[str]:
    """The plots of the books that are not among these."""
    ids = booked.index.unique()
    return list(ids[~keys_of(ids.tolist()).isin(keys_of(plot_ids)).to_numpy()])
