"""Reading a field book into one row for each reading, before any is validated."""

import datetime as dt
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.field.records.layouts import date_column, long_columns, trait_names, trait_sources
from aerotrait.field.records.predictions import is_prediction, without_predictions
from aerotrait.field.records.readings import Source
from aerotrait.field.records.stamps import unstamped
from aerotrait.field.records.values import MISSING_CODE, measured_rows, read_values
from aerotrait.field.tables import headings
from aerotrait.field.tables.dates import DATE_TYPE, order_shown, parse_dates, plain_date
from aerotrait.field.tables.ids import id_keys, match_ids, without_point
from aerotrait.field.tables.names import name_key
from aerotrait.field.tables.notation import is_missing
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.field.tables.sheets import Sheet, read_sheets
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook, Trial

OTHER_ROWS = "the row does not match `where`"


@dataclass(frozen=True)
class Scope:
    """What is known of the trial that a field book belongs to."""

    plot_ids: pd.Series | None = None
    """The IDs in the plot layer. Without them, IDs are taken as they are written."""
    layer_file: Path | None = None
    excluded: frozenset[str] = frozenset()
    sown: dt.date | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    flight_years: frozenset[int] = frozenset()
    perennial: bool = False


@dataclass(frozen=True)
class Page:
    """One sheet of a field book, as it is understood."""

    book: FieldBook
    sheet: Sheet
    sources: list[Source]
    rows: pd.DataFrame
    """For each row of the sheet: `id` as written, `plot_id`, `date_text`, `date`, and the
    `reason` if it is not of this trial."""
    readings: pd.DataFrame
    """A row for each cell that holds a reading: the columns of `rows`, and `place`, `row`,
    `column`, `trait`, `text`, `unit`, `number`, `value`, the `stamp` that the cell gives it, and
    whether it is the date of an `event`."""

    @property
    def plot_rows(self) -> pd.DataFrame:
        """The rows that are about this trial's plots, with or without a reading."""
        return self.rows[self.rows["plot_id"].notna() & self.rows["reason"].isna()]

    @cached_property
    def used(self) -> pd.DataFrame:
        return self.readings[self.readings["reason"].isna()]

    @cached_property
    def unexplained(self) -> list[int]:
        """The columns that the settings and the layout give no part."""
        sheet, book = self.sheet, self.book
        known = {sheet.find(name) for name in (*book.id, *book.where)}
        known |= {date_column(sheet, book), *(long_columns(sheet, book) or ())}
        known |= {source.column for source in self.sources}
        return [column for column in sheet.rows if column not in known]


def read_pages(book: FieldBook, traits: Mapping[str, Trait], scope: Scope) -> list[Page]:
    """Read every sheet of a field book that has one of the traits.

    A list of entries has none, and gives pages with no `sources` for the sake of its tags.
    """
    sheets = list(map(without_predictions, read_sheets(book)))
    found = [(sheet, trait_sources(sheet, book, traits)) for sheet in sheets]
    _refuse_predictions(book, traits, found)
    if (book.tags or not traits) and not (book.columns or any(own for _, own in found)):
        return [Page(book, s, [], _identify(book, s, scope), pd.DataFrame()) for s in sheets]
    _require_traits(book, traits, found)
    return [_read_page(book, sheet, sources, traits, scope) for sheet, sources in found if sources]


def event_traits(trial: Trial, traits: Mapping[str, Trait]) -> set[str]:
    """Those that a trial's books record as dates, such as heading."""
    found: set[str] = set()
    for book in trial.records if trial.sown else ():
        with suppress(AerotraitError):  # it has none of them
            for page in read_pages(book, traits, Scope(sown=trial.sown)):
                found |= set(page.readings.query("event")["trait"]) if page.sources else set()
    return found


def unclaimed_readings(page: Page) -> pd.DataFrame:
    """This trial's rows of a long table that no trait reads, each with its `reason`.

    A mistyped name cannot be told from another trait's, so none is guessed at and all are listed.
    """
    long, cells = long_columns(page.sheet, page.book), page.sheet.rows
    if long is None:
        return page.readings[:0]
    names, values = long
    read = pd.Series(False, cells.index)
    for source in page.sources:
        read.loc[source.rows] |= source.column == values
    rows = page.rows[page.rows["reason"].isna() & ~read & ~is_missing(cells[values])]
    spelled = {name_key(name): name for name in cells.loc[read, names].unique()}
    written = cells.loc[rows.index, names]
    reason = written.map({name: _why_unclaimed(name, spelled) for name in written.unique()})
    text = cells.loc[rows.index, values]
    return rows.assign(row=rows.index, trait=written, text=text, reason=reason)


def empty_columns(page: Page) -> list[tuple[Source, str]]:
    """Each trait or dated column without a measurement on any plot, and a phrase that says so."""
    ours = page.used
    measured = set(zip(ours["trait"], ours["column"], strict=True))
    visits = {(s.trait, s.date) for s in page.sources if (s.trait, s.column) in measured}
    empty = {(s.trait, s.date): s for s in page.sources if (s.trait, s.date) not in visits}
    return [
        (source, f"{source.heading}{f' of {day}' if day else ''} holds no measurement")
        for (_, day), source in empty.items()
    ]


def _why_unclaimed(name: str, spelled: Mapping[str, str]) -> str:
    if near := get_close_matches(name_key(name), spelled, n=1):
        return f'its trait is written "{name}", not "{spelled[near[0]]}"'
    return "it is of another trait" if name else "it names no trait"


def _refuse_predictions(
    book: FieldBook, traits: Mapping[str, Trait], found: list[tuple[Sheet, list[Source]]]
) -> None:
    """Those that the settings ask for. Any others are passed over."""
    read = {source.heading for _, sources in found for source in sources}
    for name, trait in traits.items():
        for heading in book.columns.get(name, [trait.column or name]):
            if is_prediction(heading):
                raise AerotraitError(
                    f'{book.file}: "{heading}" holds predictions of aerotrait, which never count '
                    "as measurements. Name what was measured instead."
                )
            for sheet, _ in found if heading not in read and (book.columns or not read) else ():
                sheet.refuse_predictions([heading])


def _require_traits(
    book: FieldBook, traits: Mapping[str, Trait], found: list[tuple[Sheet, list[Source]]]
) -> None:
    names = [name for sheet, _ in found for name in trait_names(sheet, book)]
    read = {(source.trait, source.heading) for _, sources in found for source in sources}
    for trait, given in book.columns.items():
        for heading in given if trait in traits else ():
            if (trait, heading) not in read:
                raise AerotraitError(
                    f'{book.file} has no "{heading}", which `columns.{trait}` names. '
                    f"{suggestion(heading, names)}"
                )
    places = {
        trait: [sheet.place for sheet, sources in found if any(s.trait == trait for s in sources)]
        for trait in traits
    }
    if not any(places.values()):
        for sheet, _ in found:
            sheet.refuse_predictions(sheet.predictions[-1:])
        wanted = [trait.column or name for name, trait in traits.items()]
        raise AerotraitError(
            f"{book.file} has none of the traits ({listing(wanted)}). It has "
            f"{listing(names, 30) or 'no rows'}. Set each trait's `column`, or `columns` for "
            "this file."
        )
    kind = found[0][0].cells.kind
    for trait, sheets in places.items():
        if len(sheets) > 1 and not (book.sheet or book.layer):
            parts = listing(place.removeprefix(f"{book.file}, ") for place in sheets)
            raise AerotraitError(
                f"{book.file} has {trait} in {parts}, which may be different sites or years. Set "
                f"`{kind}` to the one that holds this trial, or to a list if they are visits."
            )


def _read_page(
    book: FieldBook, sheet: Sheet, sources: list[Source], traits: Mapping[str, Trait], scope: Scope
) -> Page:
    rows = _identify(book, sheet, scope)
    rows = rows.join(_row_dates(book, sheet, rows["reason"].isna(), scope.sown))
    parts = [
        _read_source(book, one, part, traits[source.trait], rows, scope.sown).join(stamps)
        for source in sources
        for one, part, stamps in unstamped(sheet, source)
    ]
    readings = _dated_by_stamps(pd.concat(parts), book, sheet).reset_index(drop=True)
    for table in (rows, readings):
        _leave_out_other_seasons(table, book, scope.sown)
    # A plot heads once, whichever day that was written down.
    readings.loc[readings["event"], ["date", "date_text"]] = [pd.NaT, ""]
    return Page(book, sheet, sources, rows, readings)


def _identify(book: FieldBook, sheet: Sheet, scope: Scope) -> pd.DataFrame:
    """Each row's plot, and the reason if the row is not about a plot of this trial."""
    ids = sheet.ids(book.id)
    reason = pd.Series(None, index=ids.index, dtype="str")
    for why, inside in _filters(book, sheet, scope.tags):
        reason[~inside] = why
    for name in book.id:
        sheet.refuse_formulas(sheet.column(name, "id"), ids.index[reason.isna()])
    not_plots = sheet.notes(book.id)
    if scope.plot_ids is None:
        plot_ids = without_point(ids).mask(is_missing(ids) | not_plots.notna())
    else:
        plot_ids = match_ids(ids[reason.isna()], scope.plot_ids, sheet.row_prefix)
        plot_ids = plot_ids.reindex(ids.index)
    reason = reason.fillna(not_plots.where(plot_ids.isna()))
    if scope.excluded:
        skipped = plot_ids.isna() & id_keys(ids).isin(id_keys(list(scope.excluded)))
        reason[reason.isna() & (plot_ids.isin(scope.excluded) | skipped)] = "the plot is excluded"
    if book.skip_unknown_ids:
        reason[reason.isna() & plot_ids.isna()] = "the plot layer has no such plot"
    return pd.DataFrame({"id": ids, "plot_id": plot_ids, "reason": reason})


def _filters(book: FieldBook, sheet: Sheet, tags: Mapping[str, str]) -> list[tuple[str, pd.Series]]:
    """The rows that `where` keeps, and those that agree with each tag of the trial."""
    filters = [(OTHER_ROWS, sheet.matches(book.where))]
    chosen = set(map(name_key, book.where))
    for tag, value in tags.items():
        for column in sheet.named([name_key(tag)]) if name_key(tag) not in chosen else ():
            labels = sheet.labels(column)
            same = id_keys(labels) == id_keys([value])[0]
            if same.any():
                filters.append((f"the trial's {tag} is {value}", same | labels.isna()))
            elif headings.is_about(tag, headings.TRIAL) and len(found := labels.dropna().unique()):
                raise AerotraitError(
                    f"{sheet.place} has {tag} {listing(found)}, and the trial's tag is {value}. "
                    f"If it is the right file, set `where: {{{sheet.headings[column]}: ...}}` to "
                    "this trial's value in it."
                )
    return filters


def _row_dates(
    book: FieldBook, sheet: Sheet, kept: pd.Series, sown: dt.date | None
) -> pd.DataFrame:
    column = date_column(sheet, book)
    if column is None:
        day = pd.Series(plain_date(book.date or ""), index=kept.index, dtype=DATE_TYPE)
        return pd.DataFrame({"date_text": "", "date": day})
    texts = sheet.rows[column][kept]
    # All rows are looked at, since this trial's own may all lie before the 13th of a month.
    shown = book.date_order and order_shown(sheet.rows[column])
    if shown and shown != book.date_order:
        raise AerotraitError(
            f"{sheet.place} has its dates in the order {shown}, but `date_order` is "
            f"{book.date_order}. Change that if the file was saved again, or correct the dates."
        )
    if not book.days_after_sowing:
        dates = parse_dates(texts, book.date_order, sheet.row_prefix, sheet.typed(column)[kept])
    elif sown is None:
        raise AerotraitError(f"{book.file} counts days after sowing. Set the trial's `sown`.")
    else:
        days = parse_numbers(sheet, column, texts.index).round()
        dates = pd.Timestamp(sown) + pd.to_timedelta(days.where(days.abs() < 10_000), unit="D")
    texts = texts.mask(is_missing(texts), "")
    return pd.DataFrame({"date_text": texts, "date": dates.astype(DATE_TYPE)})


def _read_source(
    book: FieldBook,
    sheet: Sheet,
    source: Source,
    trait: Trait,
    rows: pd.DataFrame,
    sown: dt.date | None,
) -> pd.DataFrame:
    readings = rows.loc[measured_rows(sheet, source, trait)]
    kept = readings.index[readings["reason"].isna()]
    values = read_values(sheet, source, kept, trait, book, sown)
    readings.loc[kept[values.pop("coded")], "reason"] = MISSING_CODE
    if source.date:
        readings["date"] = pd.Series(source.date, index=readings.index, dtype=DATE_TYPE)
        readings["date_text"] = ""
    return readings.join(values).assign(
        place=sheet.row_prefix,
        row=readings.index,
        trait=source.trait,
        text=sheet.rows[source.column].loc[readings.index],
        unit=source.unit,
        column=source.column,
        event=values["event"].any(),
    )


def _dated_by_stamps(readings: pd.DataFrame, book: FieldBook, sheet: Sheet) -> pd.DataFrame:
    stamped = readings["stamp"].notna().to_numpy()
    if stamped.any():
        stamps = readings["stamp"][stamped]
        dates = parse_dates(stamps.str.replace("_", " "), book.date_order, sheet.row_prefix)
        readings.loc[stamped, "date"] = dates.to_numpy()
        readings.loc[stamped, "date_text"] = stamps.to_numpy()
    return readings


def _leave_out_other_seasons(table: pd.DataFrame, book: FieldBook, sown: dt.date | None) -> None:
    kept, dates = table["reason"].isna(), table["date"]
    if book.between:
        first, last = map(pd.Timestamp, book.between)
        table.loc[kept & ((dates < first) | (dates > last)), "reason"] = "it is outside `between`"
    elif sown:
        table.loc[kept & (dates < pd.Timestamp(sown)), "reason"] = "it is dated before sowing"
