"""Telling a table of features from a field book, and finding its trials and flights."""

import datetime as dt
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from aerotrait.core.dated_names import dates_in
from aerotrait.core.errors import AerotraitError
from aerotrait.features.table_names import feature_names, is_own, is_recognised
from aerotrait.field.flight_table import changes, dated_headings, marked_headings, without_date
from aerotrait.field.records.recognise import (
    Guess,
    measured_columns,
    recognise_layer,
    recognise_table,
)
from aerotrait.field.tables import headings
from aerotrait.field.tables.cells import is_vector
from aerotrait.field.tables.columns import dates_of_measuring, id_by_name, trial_columns
from aerotrait.field.tables.dates import parse_dates, split_date
from aerotrait.field.tables.headings import is_statistic
from aerotrait.field.tables.ids import is_summary
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.notation import is_missing, rough_numbers
from aerotrait.field.tables.sheets import Sheet
from aerotrait.field.user_table import parquet_sheet
from aerotrait.settings.feature_names import valid_columns

Where = dict[str, list[str]]
Kind = Literal["features", "records", "doubtful"]

_DAY_MARK = re.compile(
    r"(?i)(?<!\d)(\d{1,3})[ _.]?da[ps](?![a-z])|(?<![a-z])da[ps][ _.]?(\d{1,3})(?!\d)"
)
_NUMBERED = re.compile(r"(.*?)[ _.]?\d+")
_SPECTRAL = ("bands", "vi", "rgb")
_OF_A_METER = 2


@dataclass(frozen=True)
class Visit:
    """One flight in a table."""

    date: dt.date | None
    day: int | None
    """After sowing."""
    keys: dict[str, Any]
    """The settings that pick its rows or columns."""


@dataclass(frozen=True)
class Table:
    """A table that was given, or one trial's rows of it."""

    path: Path
    guess: Guess
    where: Where

    @staticmethod
    def read(path: Path, ids: list[str] | None) -> "Table":
        if path.suffix.lower() == ".parquet":
            guess = Guess(sheet := parquet_sheet(path), id_by_name(sheet))
        else:
            guess = recognise_layer(path) if is_vector(path) else recognise_table(path)
        hinted = ids and all(map(guess.sheet.candidates, ids))
        return Table(path, replace(guess, id=ids) if hinted else guess, {})

    @property
    def sheet(self) -> Sheet:
        return self.guess.sheet

    @property
    def label(self) -> str:
        """What the table calls its trial."""
        return "_".join(values[0] for values in self.where.values())

    def only(self, where: Where) -> "Table":
        sheet = replace(self.sheet, rows=self.sheet.rows[self.sheet.matches(where)])
        return Table(self.path, replace(self.guess, sheet=sheet), self.where | where)

    @cached_property
    def trials(self) -> list["Table"]:
        """Its parts, by the fewest columns that tell its trials apart."""
        sheet, count = self.sheet, 0
        chosen: list[int] = []
        rows = sheet.rows[self._of_plots]
        filled = [at for at in trial_columns(sheet) if sheet.labels(at)[rows.index].notna().all()]
        filled = [at for at in filled if sheet.headings[at] in sheet.distinct]
        is_year = {at: headings.is_about(sheet.headings[at], headings.YEAR) for at in filled}
        for at in sorted(filled, key=lambda at: (-rows[at].nunique(), is_year[at])):
            if (finer := len(rows[[*chosen, at]].drop_duplicates())) > count:
                chosen, count = [*chosen, at], finer
        if not 0 < count <= len(rows) / 4:
            return [self]
        labels = rows[chosen].drop_duplicates().to_dict("records")
        return [self.only({sheet.headings[at]: [own[at]] for at in chosen}) for own in labels]

    @cached_property
    def measured(self) -> list[str]:
        """What its columns of measurements are called, without their dates or days."""
        if at := self._feature_column:
            return [without_date(text) for text in self.sheet.texts(at, "feature_column").unique()]
        sheet = replace(self.sheet, rows=self.sheet.rows.iloc[:: 1 + len(self.sheet.rows) // 500])
        names = measured_columns(sheet, self.guess.id or [])
        bare = (_DAY_MARK.sub("", without_date(name)).strip(" _.") for name in names)
        bare = (name.removeprefix("X ") for name in bare)  # R puts an X before a date
        return [name for name in dict.fromkeys(bare) if name and not headings.is_design(name)]

    def kind(self, traits: Collection[str], beside_mosaics: bool) -> Kind:
        """By its headings. `traits` are the project's, as `name_key` leaves them."""
        names = feature_names([name for name in self.measured if name_key(name) not in traits])
        spectral = [name for name in names.values() if name.family in _SPECTRAL]
        seen = {name.image for name in names.values() if is_recognised(name)}
        bare = names and all(is_statistic(own) and name_key(own) != "value" for own in names)
        exported = valid_columns(names) and any(map(is_own, names))
        spread = any(name.statistic != "mean" for name in spectral)
        if bare or exported or spread or len(spectral) > _OF_A_METER:
            return "features"
        if not spectral:
            return "records"
        # So few indices may be from a hand-held meter, which comes with other traits.
        others = {own for own in names if not is_recognised(names[own])}
        if not self.is_series:
            return (
                "records"
                if beside_mosaics or others or len(names) < len(self.measured)
                else "features"
            )
        alone = len(seen) == 1 and others.intersection(self.changing)
        return "doubtful" if beside_mosaics or alone else "features"

    @cached_property
    def is_series(self) -> bool:
        """Whether it has several dates."""
        when = self._date_column or self._day_column
        long = when and self.sheet.texts(when, "where").nunique() > 1
        days = {split_date(name)[1] for name in self.sheet.distinct} - {""}
        return bool(long or len(days) > 1 or len(self._marks) > 1)

    @property
    def is_timed(self) -> bool:
        """Whether anything says when it was flown."""
        wide = self._marks or any(split_date(name)[1] for name in self.sheet.distinct)
        return bool(wide or self._date_column or self._day_column or self._date_of_file())

    @property
    def is_all_aerial(self) -> bool:
        names = feature_names(self.measured)
        others = names.keys() - valid_columns(names).values()
        return all(is_recognised(names[own]) or is_statistic(own) for own in others)

    @cached_property
    def changing(self) -> list[str]:
        """The measurements that have a value for each date, and not one for each plot."""
        if not (self._date_column or self._day_column) or self._feature_column:
            return [name for name in self.measured if name not in self.sheet.distinct]
        key, named = (
            self.sheet.ids([*(self.guess.id or []), *self.trials[0].where]),
            self.sheet.distinct,
        )
        texts = {n: self.sheet.texts(n, "columns") for n in self.measured if n in named}
        return [name for name, own in texts.items() if changes(own, key)]

    @property
    def has_numbered_visits(self) -> bool:
        """Whether an index has several columns whose numbers are neither dates nor marked days."""
        stems = [found[1] for name in self.measured if (found := _NUMBERED.fullmatch(name))]
        names = feature_names(list(dict.fromkeys(stems)))
        return any(name.family == "vi" and stems.count(own) > 1 for own, name in names.items())

    def visits(self, order: str | None) -> list[Visit]:
        """Its flights. One that says nothing of its time has neither date nor day."""
        if found := list(self._long(order)):
            return found
        dated = dated_headings(self.sheet, order).items()
        wide = [(Visit(date, None, {}), own) for date, own in dated] or [
            (Visit(None, day, {"visit": mark}), marked_headings(self.sheet, mark))
            for mark, day in self._marks.items()
        ]
        if not wide:
            return [Visit(self._date_of_file(), None, {})]
        # A day with nothing but a trait is a visit on foot.
        flown = [(visit, own) for visit, own in wide if any(map(_is_aerial, own))] or wide
        return [visit for visit, own in flown if self._is_filled(own.values())]

    def keys(self) -> dict[str, Any]:
        """The settings that say what its columns are."""
        if self._feature_column:
            return {"feature_column": self._feature_column}
        words = [w for w in headings.words_of(self.path.stem) if _is_aerial(w) and len(w) > 2]
        bare = [own for own in self.measured if is_statistic(own)]
        plain = [own for own in self.sheet.distinct if own.strip(" _.") in bare]
        if len(words) == 1 and plain and len(bare) == len(self.measured):
            return {"columns": {f"{words[0]}_{own.strip(' _.')}": own for own in plain}}
        return {}

    def sown(self, order: str | None) -> dt.date | None:
        """From a column of sowing dates, or of dates beside the days after sowing."""
        days = set()
        for at in self.sheet.named(headings.SOWN):
            days |= set(self._dates(self.sheet.rows[at], order).dropna())
        if not days and self._date_column and self._day_column:
            visits = self._long(order)
            days = {v.date - dt.timedelta(v.day) for v in visits if v.date and v.day is not None}
        return days.pop() if len(days) == 1 else None

    def new_year(self) -> dt.date | None:
        """The first day of the one year that its trial's label, or a column of years, has."""
        columns = (self.sheet.rows[at].unique() for at in self.sheet.named(headings.YEAR))
        text = " ".join([self.label, *(year for own in columns for year in own)])
        years = set(re.findall(r"(?<!\d)20\d\d(?!\d)", text))
        return dt.date(int(years.pop()), 1, 1) if len(years) == 1 else None

    def _long(self, order: str | None) -> Iterator[Visit]:
        if not (column := self._date_column or self._day_column):
            return
        texts = self.sheet.texts(column, "where")
        texts = texts[~is_missing(texts) & self._of_plots]
        days = rough_numbers(self.sheet.texts(self._day_column or column, "where"))
        times = self._dates(texts, order) if self._date_column else days[texts.index]
        if times.hasnans:
            row = times.index[times.isna()][0]
            raise AerotraitError(
                f'{self.sheet.row_prefix} {row}: {column} is "{texts[row]}", which does not say '
                "when the plot was flown. Correct the cell."
            )
        for time, own in texts.groupby(times):
            counted = days[own.index].dropna()
            day = round(counted.iloc[0]) if self._day_column and len(counted) else None
            if self._is_filled(self.changing, own.index):
                keys = {"where": {column: list(own.unique())}}
                yield Visit(time if self._date_column else None, day, keys)

    def _is_filled(self, names: Collection[str], rows: Any = slice(None)) -> bool:
        columns = [
            self.sheet.texts(n, "columns").loc[rows] for n in names if n in self.sheet.distinct
        ]
        return not columns or not all(is_missing(own).all() for own in columns)

    def _dates(self, texts: pd.Series, order: str | None) -> pd.Series:
        """Cells that are dates, or the names of files or layers that have one in them."""
        found = parse_dates(texts, order, self.sheet.row_prefix)
        named = texts[found.isna()].map(dates_in(texts[found.isna()].unique()))
        return found.dt.date.astype(object).where(found.notna(), named)

    def _date_of_file(self) -> dt.date | None:
        names = [self.path.stem, self.path.absolute().parent.name]
        named = dates_in(names)
        return next((named[name] for name in names if name in named), None)

    @cached_property
    def _of_plots(self) -> pd.Series:
        """Which rows are no totals, notes or repeats of the header."""
        sheet, ids = self.sheet, self.guess.id
        if not ids:
            return pd.Series(True, sheet.rows.index)
        return sheet.notes(ids).isna() & (sheet.ids(ids) != "") & ~is_summary(sheet.rows[0])

    @cached_property
    def _date_column(self) -> str | None:
        sheet = self.sheet
        for at in (*sheet.named(headings.FLOWN_ON), *dates_of_measuring(sheet)):
            if not is_missing(sheet.rows[at]).all():
                return sheet.headings[at]
        for at in sheet.named(headings.SOURCE):
            named = dates_in(texts := sheet.rows[at].unique()[:500])
            if len(texts) and len(named) == len(texts) and all(named.values()):
                return sheet.headings[at]
        return None

    @cached_property
    def _day_column(self) -> str | None:
        return next(iter(self.sheet.headed(headings.DAYS_AFTER_SOWING)), None)

    @cached_property
    def _marks(self) -> dict[str, int]:
        found = filter(None, map(_DAY_MARK.search, self.sheet.distinct))
        return {mark[0]: int(mark[1] or mark[2]) for mark in found}

    @cached_property
    def _feature_column(self) -> str | None:
        """The column that says which index each row is of, beside columns of bare statistics."""
        for name in (
            self.sheet.headed(headings.SOURCE) if any(map(is_statistic, self.sheet.names)) else ()
        ):
            labels = {without_date(text) for text in self.sheet.texts(name, "where").unique()[:500]}
            if 2 * sum(map(_is_aerial, labels)) > len(labels):
                return name
        return None


def _is_aerial(name: str) -> bool:
    return feature_names([name])[name].family in _SPECTRAL or is_own(name)
