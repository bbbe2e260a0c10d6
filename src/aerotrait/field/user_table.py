"""A user's own table of features, read for `aerotrait compare` and `analyse`."""

import logging
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.core.rules import is_most
from aerotrait.field.records.predictions import without_predictions
from aerotrait.field.records.values import filling_code, is_coded, likely_codes
from aerotrait.field.tables.cells import Cells, require_file
from aerotrait.field.tables.columns import (
    id_by_name,
)
from aerotrait.field.tables.ids import at_foot
from aerotrait.field.tables.notation import is_missing
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.field.tables.sheets import REPEATED_HEADER, Sheet, read_sheets
from aerotrait.settings.schema.trials import FieldBook

log = logging.getLogger(__name__)


class UserTable:
    """Columns by name, as numbers or as text, in the rows that are about plots.

    `settings.id` names a column that the table must have, and `ids` those of its plots' IDs.
    """

    def __init__(
        self,
        source: pd.DataFrame | Path,
        settings: FieldBook,
        ids: Sequence[str] = (),
        cache: Path | None = None,
    ) -> None:
        if isinstance(source, Path) and source.suffix.lower() == ".parquet":
            source = _read_parquet(source)
        self.frame = source.rename(columns=str) if isinstance(source, pd.DataFrame) else None
        if self.frame is None:
            sheet = _only(read_sheets(settings, keyed=False, cache=cache))
        else:
            self.frame = self.frame.set_axis(range(2, len(self.frame) + 2))
            sheet = _as_sheet(self.frame, str(settings.file))
        sheet = without_predictions(sheet)
        self.sheet, self.settings = sheet, settings
        self.ids = list(ids or id_by_name(sheet) or ())
        chosen = sheet.matches(settings.where)
        notes = sheet.notes(self.ids) if self.ids else _notes_without_ids(sheet, settings.id[0])
        for reason, rows in notes[chosen].groupby(notes):
            numbers = listing(map(str, rows.index))
            log.warning("%s %s: not used, as %s.", sheet.row_prefix, numbers, reason)
        self.rows = sheet.rows.index[chosen & notes.isna()]

    def name_of(self, column: str, option: str) -> str:
        return self.sheet.headings[self.sheet.column(column, option)]

    def varying(self, headings: Collection[str]) -> list[str]:
        """The columns with one of these headings, however spelled, and more than one value."""
        found = dict.fromkeys(self.sheet.headed(headings))
        return [name for name in found if self.texts(name).nunique() > 1]

    def matching(self, patterns: Sequence[str]) -> list[str]:
        names = [name for name in dict.fromkeys(self.sheet.headings) if name]
        found: set[str] = set()
        for pattern in patterns:
            own = {n for n in names if n == pattern or fnmatchcase(n.lower(), pattern.lower())}
            if not own:
                self.sheet.refuse_predictions([pattern])
                raise AerotraitError(
                    f'{self.sheet.place} has no column like "{pattern}". '
                    f"{suggestion(pattern, names)}"
                )
            found |= own
        return [name for name in names if name in found]

    def features(self, patterns: Sequence[str], taken: Collection[str]) -> pd.DataFrame:
        """The columns of numbers that match, besides those `taken` for another use."""
        columns = {
            name: self.numbers(name) for name in self.matching(patterns) if name not in taken
        }
        if worded := [name for name, values in columns.items() if values is None]:
            log.info("These columns hold words, and are not used as features: %s.", listing(worded))
        if len(worded) == len(columns):
            raise AerotraitError(
                f"{listing(patterns)} matches no column of numbers besides the trait, the ID and "
                "the tags. Correct `features`."
            )
        return pd.DataFrame({name: own for name, own in columns.items() if own is not None})

    def texts(self, name: str) -> pd.Series:
        texts = self.sheet.texts(name, "tags").loc[self.rows]
        return texts.mask(is_missing(texts) & (texts.str.lower() != "none"))

    def scores(self, name: str) -> pd.Series:
        """A column's texts, without the codes for missing."""
        texts = self.texts(name)
        self.sheet.refuse_formulas(self.sheet.column(name, "trait"), self.rows)
        return texts.mask(is_coded(texts, pd.to_numeric(texts, "coerce"), self.settings.missing))

    def numbers(self, name: str) -> pd.Series | None:
        """A column's numbers, or None if it holds only words.

        A stray word is an error, and so is an undeclared code for missing.
        """
        column = self.sheet.column(name, "features")
        if self.frame is not None and pd.api.types.is_numeric_dtype(self.frame[name]):
            values = self.frame[name].loc[self.rows].astype(float)
        else:
            values = parse_numbers(self.sheet, column, self.rows, [self.sheet.unit(column)])
        texts = self.sheet.rows[column]
        unread = values.isna()
        if self.settings.missing:
            coded = is_coded(texts.loc[self.rows], values, self.settings.missing)
            values, unread = values.mask(coded), unread & ~coded
        if unread.any() and self._holds_words(column, self.rows[unread], values):
            return None
        has_none = "missing" in self.settings.model_fields_set and not self.settings.missing
        if not has_none and (codes := likely_codes(values) | filling_code(values)).any():
            row = codes.idxmax()
            raise AerotraitError(
                f"{self.sheet.row_prefix} {row}: {name} = {texts[row]} looks like a code for a "
                f"missing value. If it is, add it to `missing`, as in `missing=[{values[row]:g}]`. "
                "If the table has no such codes, set `missing=[]`."
            )
        return values

    def _holds_words(self, column: int, unread: pd.Index, values: pd.Series) -> bool:
        words = self.sheet.rows[column].loc[unread]
        words = words[~is_missing(words) & ~words.str.fullmatch(r"(?i)[+-]?inf(inity)?")]
        if words.empty:
            return False
        self.sheet.refuse_formulas(column, words.index)
        if values.notna().any():
            raise AerotraitError(
                f"{self.sheet.row_prefix} {words.index[0]}: {self.sheet.headings[column]} is "
                f'"{words.iloc[0]}", which is not a number. Correct the cell, or add it to '
                "`missing`."
            )
        return True


def _notes_without_ids(sheet: Sheet, trait: str) -> pd.Series:
    """The first column labels the rows. Among words, "average" is a summary only at the foot."""
    labels = sheet.rows[0]
    notes = sheet.notes_by(labels, sheet.column(trait, "trait"))
    if is_most(labels[notes.isna()].str.contains(r"\d").mean()):
        return notes
    foot = at_foot(notes.notna())
    return notes.where((notes == REPEATED_HEADER) | (foot & ~labels.isin(labels[~foot])))


def _only(sheets: list[Sheet]) -> Sheet:
    if len(sheets) > 1:
        names = listing(sheet.cells.name for sheet in sheets)
        raise AerotraitError(f"Several sheets have the trait: {names}. Choose one with `sheet`.")
    return sheets[0]


def parquet_sheet(path: Path) -> Sheet:
    frame = _read_parquet(path).rename(columns=str)
    return without_predictions(_as_sheet(frame.set_axis(range(2, len(frame) + 2)), str(path)))


def _read_parquet(path: Path) -> pd.DataFrame:
    require_file(path)
    try:
        return pd.read_parquet(path)
    except pa.ArrowException as error:
        raise AerotraitError(f"{path} cannot be read ({error}). Export it again.") from None


def _as_sheet(frame: pd.DataFrame, place: str) -> Sheet:
    texts = frame.astype("str").fillna("").set_axis(np.arange(frame.shape[1]), axis=1)
    return Sheet(Cells(place, texts), list(frame.columns), [""] * frame.shape[1], texts, ".")
