"""One flight's rows and columns in a table that may hold many flights and trials."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.digests import array_digest
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_most
from aerotrait.field.tables.columns import trial_columns
from aerotrait.field.tables.dates import parse_dates, split_date
from aerotrait.field.tables.headings import is_statistic
from aerotrait.field.tables.ids import match_ids
from aerotrait.field.tables.notation import NUMBER_LIKE, is_missing
from aerotrait.field.tables.sheets import Sheet
from aerotrait.field.user_table import UserTable
from aerotrait.settings.schema.trials import FeatureTable, FieldBook

_SEVERAL_ROWS = 1.5
_CORRECTED_SHARE = 0.1


@dataclass(frozen=True)
class FlightTable:
    """The rows of a flight that are about a trial's plots."""

    table: UserTable
    settings: FeatureTable
    plots: pd.Series
    """The plot of each row."""
    headings: dict[str, str]
    """The flight's columns: by what each is called, without any date, its heading."""
    strangers: list[str]
    """The IDs that are not of the trial's plots."""
    parts: dict[str, pd.Index] = field(default_factory=dict)
    """Where each index has its own rows, the rows of each of the `headings`."""

    def numbers(self, names: Sequence[str]) -> pd.DataFrame:
        """By plot ID, those of the columns that hold numbers on this flight."""
        found = {own: self.table.numbers(own) for own in {self.headings[n]: 0 for n in names}}
        filled = {n: own for n in names if (own := found[self.headings[n]]) is not None}
        if self.parts:
            each = [self._by_plot(own[self.parts[n]].to_frame(n)) for n, own in filled.items()]
        else:
            each = [self._by_plot(pd.DataFrame(filled, self.plots.index))]
        return pd.concat([pd.DataFrame(), *each], axis=1).dropna(axis=1, how="all")

    def _by_plot(self, rows: pd.DataFrame) -> pd.DataFrame:
        plots = self.plots[rows.index]
        again = plots.duplicated()
        if (
            again.any()
            and (
                differ := again
                & ~rows.set_index(plots).reset_index(names="").duplicated().to_numpy()
            ).any()
        ):
            plot = plots[differ.idxmax()]
            numbers = listing(plots.index[plots == plot], 3)
            raise AerotraitError(
                f"{self.table.sheet.row_prefix}s {numbers} are of one plot, {plot}. Set `where` to "
                "this flight's date and trial, or `id` to the columns that tell plots apart."
            )
        return rows[~again].set_axis(pd.Index(plots[~again], name="plot_id"))

    def _filled(self, name: str) -> pd.Series:
        texts = self.table.sheet.texts(self.headings[name], "columns")
        texts = texts.loc[self.parts.get(name, self.plots.index)]
        return texts[~is_missing(texts)]

    def is_filled(self, name: str) -> bool:
        return not self._filled(name).empty

    def holds_numbers(self, name: str) -> bool:
        """Whether most of its filled cells do. Some pedigrees and notes look like numbers too."""
        texts = self._filled(name).str.replace("[ \u00a0\u202f'−]", "", regex=True)
        return bool(is_most(texts.str.fullmatch(NUMBER_LIKE.pattern).mean()))

    def unchanging(self, names: Sequence[str]) -> dict[str, bool]:
        """The columns with one value for a plot, however many flights it has rows for.

        Each comes with whether its values are repeated, and not just given once.
        """
        sheet, ids = self.table.sheet, self.settings.id
        plots = sheet.once(("plots", *ids), lambda: _plot_numbers(sheet, ids))
        flown = np.unique(plots[self.plots.index])
        plots = plots[np.isin(plots, flown, kind="table")]
        if self.parts or len(plots) < _SEVERAL_ROWS * len(self.plots):
            return {}

        def lasts(heading: str) -> bool | None:
            texts = sheet.texts(heading, "columns")[plots.index]
            return None if changes(texts, plots) else not plots[~is_missing(texts)].is_unique

        # A trial's flights mostly have the same plots, and so the same answer.
        asked = "lasts", *ids, array_digest(flown)
        found = {n: sheet.once((*asked, h := self.headings[n]), partial(lasts, h)) for n in names}
        return {name: repeated for name, repeated in found.items() if repeated is not None}


def _plot_numbers(sheet: Sheet, ids: Sequence[str]) -> pd.Series:
    """For each row, a number that only the rows of its plot and trial have."""
    key = sheet.ids(ids)
    for column in trial_columns(sheet):
        key = key + " " + sheet.rows[column]
    return pd.Series(pd.factorize(key)[0], key.index)


def changes(texts: pd.Series, plots: pd.Series) -> bool:
    """Whether a column differs between the rows of a plot, for more than a few corrected cells."""
    by_plot = texts.mask(is_missing(texts)).groupby(plots)
    return bool((by_plot.nunique()[by_plot.count() > 1] > 1).mean() > _CORRECTED_SHARE)


def read_flight_table(
    settings: FeatureTable, date: dt.date, plot_ids: pd.Series, cache: Path | None = None
) -> FlightTable:
    shared = FieldBook.model_fields.keys() - {"columns"}
    book = FieldBook(**{k: value for k, value in settings if k in shared and value is not None})
    table = UserTable(settings.file, book, settings.id, cache)
    sheet = table.sheet
    ids = sheet.ids(settings.id).loc[table.rows]
    plots = match_ids(ids, plot_ids, sheet.row_prefix)
    if plots.isna().all():
        raise AerotraitError(
            f"{sheet.place} has none of the trial's plots: its IDs are {listing(ids, 3)}, and "
            f"theirs {listing(plot_ids, 3)}. Correct the table's `id` or `where`."
        )
    strangers = list(ids[plots.isna() & (ids != "")].unique())
    table.rows = table.rows[plots.notna()]
    _refuse_several_trials(table, settings)
    named, parts = _headings(sheet, settings, date), {}
    if settings.feature_column:
        labels = sheet.texts(settings.feature_column, "feature_column")[table.rows]
        groups = labels.groupby(labels.map(without_date), sort=False).groups
        pairs = [(label, name) for label in groups for name in named if is_statistic(name)]
        parts = {f"{label} {name}": groups[label] for label, name in pairs}
        named = {f"{label} {name}": named[name] for label, name in pairs}
    return FlightTable(table, settings, plots.dropna(), named, strangers, parts)


def without_date(name: str) -> str:
    """What a heading, or the name of a layer, says besides its date."""
    rest, day = split_date(name)
    return _bare(rest) if day else name


def dated_headings(sheet: Sheet, order: str | None) -> dict[dt.date, dict[str, str]]:
    """In a wide table, each day's headings, by what they say besides the date."""
    parts = {heading: split_date(heading) for heading in sheet.distinct}
    texts = pd.Series({heading: day for heading, (_, day) in parts.items() if day}, dtype="str")
    found: dict[dt.date, dict[str, str]] = {}
    if len(texts):
        days = parse_dates(texts.str.replace("_", "-"), order, f"{sheet.place}, column").dropna()
        for heading, day in days.items():
            found.setdefault(day.date(), {})[_bare(parts[str(heading)][0])] = str(heading)
    return dict(sorted(found.items()))


def marked_headings(sheet: Sheet, mark: str) -> dict[str, str]:
    """The headings with a mark such as 45DAP, by what they say besides."""
    before = r"(?<!\d)" if mark[:1].isdigit() else r"(?<![A-Za-z])"
    pattern = re.compile(before + re.escape(mark) + (r"(?!\d)" if mark[-1:].isdigit() else ""))
    return {_bare(pattern.sub(" ", own)): own for own in sheet.distinct if pattern.search(own)}


def _bare(name: str) -> str:
    """Without the X that R puts before a digit. A date within one of our names leaves a gap."""
    return re.sub(r"[\s_.]*\s[\s_.]*", "_", re.sub(r"^X\s", "", name).strip(" _.-")) or "value"


def _headings(sheet: Sheet, settings: FeatureTable, date: dt.date) -> dict[str, str]:
    if settings.columns:
        return {n: sheet.headings[sheet.column(h, "columns")] for n, h in settings.columns.items()}
    for name in set(sheet.headings) - set(sheet.distinct) - {""}:
        sheet.find(name)  # refuses two columns that differ under one heading
    if settings.visit:
        if not (found := marked_headings(sheet, settings.visit)):
            raise AerotraitError(
                f'No heading of {sheet.place} has "{settings.visit}". Correct `visit`.'
            )
    elif (days := dated_headings(sheet, settings.date_order)).keys() == {date}:
        found = {without_date(heading): heading for heading in sheet.headings if heading}
    elif days:
        if date not in days:
            raise AerotraitError(
                f"The headings of {sheet.place} are dated {listing(days)}, and the flight {date}. "
                "Correct its date, or name its columns with `visit` or `columns`."
            )
        found = days[date]
    else:
        found = {heading: heading for heading in sheet.headings if heading}
    taken = {sheet.headings[sheet.column(name, "id")] for name in (*settings.id, *settings.where)}
    for name in settings.ignore:
        taken.add(found.get(name) or sheet.headings[sheet.column(name, "ignore")])
    return {name: heading for name, heading in found.items() if heading not in taken}


def _refuse_several_trials(table: UserTable, settings: FeatureTable) -> None:
    """Another trial's plot 101 would stand in for one that this flight lacks."""
    sheet = table.sheet
    named = {sheet.column(name, "where") for name in (*settings.where, *settings.id)}
    for column in set(trial_columns(sheet)) - named:
        labels = sheet.labels(column).loc[table.rows].dropna().unique()
        if len(labels) > 1:
            heading = sheet.headings[column]
            raise AerotraitError(
                f"{sheet.place} has rows of several trials: {heading} is {listing(labels)}. Set "
                f"`where: {{{heading}: {labels[0]}}}` to this trial's, or list them all there if "
                "they are one trial."
            )
