"""Refusing to average readings that are not of one plot at one visit in one unit."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import PAUSE_BETWEEN_SEASONS_DAYS, is_most
from aerotrait.field.records.books import Page, Scope
from aerotrait.field.records.factors import follows_order, is_factor
from aerotrait.field.records.layouts import date_column
from aerotrait.field.tables import headings
from aerotrait.field.tables.app_ids import APP_ID
from aerotrait.field.tables.columns import (
    trial_columns,
)
from aerotrait.field.tables.dates import share_of_dates
from aerotrait.field.tables.ids import id_keys, is_summary
from aerotrait.field.tables.names import UNITS, name_key, unit_parts, units_differ
from aerotrait.field.tables.sheets import REPEATED_HEADER
from aerotrait.settings.schema.traits import Trait

_SAME_RECORD = ["plot_id", "trait", "date"]
_COUNT = r"\D{0,6}\d+(?:\.0)?|[A-Za-z]"


def refuse_mixups(pages: Sequence[Page], traits: Mapping[str, Trait], scope: Scope) -> None:
    """Raise an error if readings look like different plots, visits, seasons or units."""
    parts = []
    for page in pages:
        # An unknown ID or an unreadable date is reported as such, and hides nothing meanwhile.
        used = page.used.dropna(subset="plot_id")
        used = used[used["date"].notna() | (used["date_text"] == "")]
        together = used[used.duplicated(_SAME_RECORD, keep=False)]
        # Rows that are themselves the plots cannot be of other plots, unless they collide.
        if scope.layer_file not in (None, page.book.file):
            _refuse_several_trials(page, page.used)
        if scope.layer_file != page.book.file:
            _refuse_blank_trials(page)
        _refuse_other_years(page, used, scope)
        if not together.empty:
            _refuse_hidden_differences(page, used)
            _refuse_stacked_tables(page, together)
            _refuse_blank_dates(used, together)
        parts.append(used.assign(file=str(page.book.file), bounded=bool(page.book.between)))
    readings = pd.concat(parts, ignore_index=True)
    _refuse_mixed_units(readings, traits)
    _refuse_days_of_the_year(pages, readings)
    _refuse_overlapping_pages(readings)
    _refuse_several_seasons(readings[~readings["bounded"]], scope)


def _labels(page: Page, column: int, rows: pd.Series) -> pd.Series:
    return page.sheet.labels(column).loc[rows].set_axis(rows.index)


def _refuse_several_trials(page: Page, used: pd.DataFrame) -> None:
    """With a sample of plots at each site, another site's plot 101 need not collide with ours."""
    for column in sorted(set(trial_columns(page.sheet)) & set(page.unexplained)):
        labels = _labels(page, column, used["row"].drop_duplicates()).dropna().drop_duplicates()
        if id_keys(labels).nunique() > 1:
            heading = page.sheet.headings[column]
            raise AerotraitError(
                f"{page.sheet.place} has rows of several trials: {heading} is {listing(labels)}. "
                f"Set `where: {{{heading}: {labels.iloc[0]}}}` to this trial's, or list them all "
                "there if they are one trial."
            )


def _refuse_other_years(page: Page, used: pd.DataFrame, scope: Scope) -> None:
    """Records without a date of their own go to any flight, so their year has to be right."""
    undated = used[used["date_text"] == ""]
    if undated.empty or not (harvest := _harvest_years(scope)):
        return
    harvest |= set(undated["date"].dropna().dt.year)
    ours = harvest | ({scope.sown.year} if scope.sown else set())
    tagged = set(page.sheet.named(set(map(name_key, scope.tags))))
    for column in sorted(set(page.unexplained) - tagged):
        heading = page.sheet.headings[column]
        planted = scope.perennial and "planting" in headings.words_of(heading)
        if planted or not headings.is_about(heading, headings.YEAR):
            continue
        labels = _labels(page, column, undated["row"]).dropna().drop_duplicates()
        for at, label in labels.items():
            years = _years_in(label)
            # The harvest of 2022/23 is no record of a trial sown in 2023.
            if years and max(years) not in (ours if len(years) == 1 else harvest):
                raise AerotraitError(
                    f"{page.sheet.row_prefix} {undated['row'].loc[at]} has {heading} = {label}, "
                    f"but the trial is of {listing(map(str, sorted(ours)))}. Give the trial its "
                    f"own field book, or if this is it, set `where: {{{heading}: {label}}}`."
                )


def _harvest_years(scope: Scope) -> set[int]:
    """The years of the flights. Without flights, a late sowing is measured in the next."""
    if scope.flight_years or scope.perennial or scope.sown is None:
        return set(scope.flight_years)
    return {scope.sown.year + (scope.sown.month > 6)}


def _years_in(label: str) -> set[int]:
    """The years that a label names.

    >>> [sorted(_years_in(label)) for label in ("2023.0", "23", "2023/24", "Kharif 2023", "2")]
    [[2023], [2023], [2023, 2024], [2023], []]
    """
    found = re.findall(r"(?<![\d.])(?:20\d\d|[1-4]\d)(?!\d)", label)
    return {2000 + int(year) % 100 for year in found}


def _refuse_hidden_differences(page: Page, used: pd.DataFrame) -> None:
    """Readings that would be averaged have to agree on the site, year, visit and entry."""
    used = used.sort_values("row", kind="stable")
    used = used.assign(record=used.groupby(_SAME_RECORD, dropna=False).ngroup())
    together = used[used.duplicated("record", keep=False)]
    record = together["record"]
    differ = together["text"].groupby(record).transform("nunique") > 1
    rows = used.drop_duplicates(["record", "row"])
    rows = rows.assign(numbered=_numbered(page, rows))
    for column in page.unexplained:
        remedy = _remedy(page, column, rows)
        if not remedy or _is_each_plants_own(page, column, rows):
            continue
        labels = _labels(page, column, together["row"])
        keys = id_keys(labels.str.replace(r"[T ]\d+:\d\d.*", "", regex=True)).mask(labels.isna())
        split = differ & (keys.groupby(record).transform("nunique") > 1)
        if split.any():
            clash = together[(record == record[split.idxmax()]) & keys.notna()]
            first, other = clash.loc[keys[clash.index].drop_duplicates().index[:2]].itertuples()
            raise AerotraitError(
                f"{first.place}s {first.row} and {other.row}: plot {first.plot_id} has "
                f"{first.trait} for both {page.sheet.headings[column]} = {labels[first.Index]} and "
                f"{labels[other.Index]}, which are not averaged. {remedy}"
            )


def _texts(page: Page, column: int, used: pd.DataFrame) -> pd.Series:
    return page.sheet.rows[column].loc[used["row"]].set_axis(used.index)


def _numbered(page: Page, used: pd.DataFrame) -> pd.Series:
    """Which readings the counters, such as plant and leaf, tell from the others of their record."""
    most, names = used["record"].value_counts().max(), page.sheet.headings
    headed = (at for at in page.unexplained if headings.numbers_readings(names[at]))
    counters = [
        texts
        for texts in (_texts(page, at, used) for at in headed)
        if texts.nunique() <= most and texts.str.fullmatch(_COUNT).all()
    ]
    return _told_apart(used, counters) & bool(counters)


def _told_apart(used: pd.DataFrame, labels: list[pd.Series]) -> pd.Series:
    keys = pd.concat([used["record"], *labels], axis=1, ignore_index=True)
    return ~keys.duplicated(keep=False)


def _is_each_plants_own(page: Page, column: int, used: pd.DataFrame) -> bool:
    """Whether a stage or date was noted for each of a plot's numbered plants, at one visit."""
    names, texts = page.sheet.headings, _texts(page, column, used)
    if not (headings.is_stage(names[column]) or is_most(share_of_dates(texts))):
        return False
    counters = [at for at in page.unexplained if headings.counts_readings(names[at])]
    if not _told_apart(used, [_texts(page, at, used) for at in counters]).all():
        return False
    used = used.assign(numbered=True)
    return not follows_order(texts, used["record"]) and not is_factor(texts, used, stacked=False)


def _remedy(page: Page, column: int, used: pd.DataFrame) -> str | None:
    """What to set if a column tells apart readings of one ID, or None if it may."""
    heading = page.sheet.headings[column]
    sample = page.sheet.rows[column].head(2000).loc[lambda texts: texts != ""]
    choose = f"`where: {{{heading}: ...}}`"
    years = len(sample) and sample.str.fullmatch(r"20[0-4]\d").all()
    if years or headings.is_about(heading, headings.TRIAL):
        return f"Set {choose} to choose this trial's rows."
    if share_of_dates(sample) > 0.8:
        undated = date_column(page.sheet, page.book) is None
        return f"Set `date: {heading}` if it is the day of the measurement." if undated else None
    if headings.is_about(heading, headings.VISIT):
        return f"Set `days_after_sowing: {heading}` if it counts those, or choose with {choose}."
    if headings.is_about(heading, headings.FIXED_FOR_A_PLOT):
        return "Correct the rows, or make `id` the columns that tell plots apart, or set `where`."
    replicates = headings.is_about(heading, headings.REPLICATE)
    if headings.numbers_readings(heading) and not replicates:
        return None
    texts = _texts(page, column, used)
    if not is_factor(texts, used, stacked=replicates):
        return None
    if not heading:
        return f"Give column {column + 1} a heading, and choose with `where`."
    labels = texts[texts != ""].unique()
    return (
        f"Choose one with `where: {{{heading}: {labels[0]}}}`, or if they are readings of one "
        f"plot, list them all: `where: {{{heading}: [{listing(labels, 12)}]}}`."
    )


def _refuse_blank_trials(page: Page) -> None:
    """A site written on its first row only leaves the others open."""
    for column in trial_columns(page.sheet):
        blank = page.sheet.rows[column].loc[page.readings["row"]] == ""
        blank &= page.readings["id"].ne("").to_numpy() & ~is_summary(page.readings["id"]).to_numpy()
        if blank.any() and page.sheet.labels(column).nunique() > 1:
            raise AerotraitError(
                f"{page.sheet.row_prefix} {blank.idxmax()} has no {page.sheet.headings[column]}, "
                "and other rows have several. Fill the column down."
            )


def _refuse_stacked_tables(page: Page, together: pd.DataFrame) -> None:
    """A repeat of the header, or a title in a row of its own, starts another table."""
    cells, rows = page.sheet.rows, page.rows
    alone = (cells != "").sum(axis=1) == 1
    set_off = (cells.index.to_series().diff() > 1) | rows["id"].str.contains("[A-Za-z].* ")
    title = alone & (rows["plot_id"].isna() | (set_off & ~rows["id"].isin(page.used["id"])))
    starts = title | (rows["reason"] == REPEATED_HEADER)
    tables = together.assign(table=starts.cumsum().loc[together["row"]].to_numpy())
    if starts.any() and (clash := _first_clash(tables, "table")):
        raise AerotraitError(
            f"{clash} in two tables of one sheet, which may be different sites, years or visits. "
            "Give each table its own sheet, or add a column that says which it is."
        )


def _refuse_blank_dates(used: pd.DataFrame, together: pd.DataFrame) -> None:
    undated = together[together["date"].isna()]
    visits = used.groupby("trait")["date"].nunique()
    undated = undated[undated["trait"].isin(visits.index[visits > 1])]
    if clash := _first_clash(undated, "row"):
        raise AerotraitError(
            f"{clash} without a date, and other rows are from several visits. Fill in the dates."
        )


def _refuse_overlapping_pages(readings: pd.DataFrame) -> None:
    """Two files can hold readings of one day. Without a day, or in one workbook, who knows."""
    if readings["place"].nunique() < 2:
        return
    readings = readings.assign(file=readings["file"].where(readings["date"].notna(), ""))
    means = readings.groupby([*_SAME_RECORD, "file", "place"], dropna=False, as_index=False).agg(
        row=("row", "first"), value=("value", "mean")
    )
    differing = means.drop_duplicates([*_SAME_RECORD, "file", "value"])
    if clash := _first_clash(differing, "place", also=["file"]):
        raise AerotraitError(
            f"{clash}, which may be different sites, years or visits. Keep this trial's only, or "
            "list each sheet or file under `records` with the `date` of its visit."
        )


def _first_clash(readings: pd.DataFrame, column: str, also: Sequence[str] = ()) -> str | None:
    """The start of a message about two readings of one record that differ in a column."""
    keys = [*_SAME_RECORD, *also]
    distinct = readings.drop_duplicates([*keys, column])
    clashing = distinct[distinct.duplicated(keys, keep=False)]
    if clashing.empty:
        return None
    first, other = clashing.sort_values(keys, kind="stable").head(2).itertuples()
    return (
        f"{first.place} {first.row} and {other.place} {other.row}: plot {first.plot_id} has "
        f"{first.trait} twice"
    )


def _refuse_mixed_units(readings: pd.DataFrame, traits: Mapping[str, Trait]) -> None:
    stated = {name: (trait.unit, f"traits.{name}.unit") for name, trait in traits.items()}
    for found in readings.drop_duplicates(["trait", "unit"]).itertuples():
        unit, source = stated[found.trait]
        if units_differ(unit, found.unit):
            raise AerotraitError(
                f"{found.place} {found.row} has {found.trait} in {found.unit}, and {source} has it "
                f"in {unit}. Units are not converted: correct one, or use two traits."
            )
        if any(unit_parts(found.unit)) and name_key(unit) not in UNITS:
            stated[found.trait] = (found.unit, f"{found.place} {found.row}")


def _refuse_days_of_the_year(pages: Sequence[Page], readings: pd.DataFrame) -> None:
    """The Field Book app can be set to export a date as the day of the year."""
    events = readings.loc[readings["event"].astype(bool), "trait"]
    for page in (page for page in pages if APP_ID in page.sheet.names):
        used = page.used
        for found in used[used["trait"].isin(events) & ~used["event"].astype(bool)].itertuples():
            raise AerotraitError(
                f"{found.place} {found.row} has {found.trait} = {found.text}, and other books have "
                "dates for it. In Field Book, switch off Use Day of Year and export again."
            )


def _refuse_several_seasons(readings: pd.DataFrame, scope: Scope) -> None:
    visits = readings.dropna(subset="date").drop_duplicates("date").sort_values("date")
    if visits.empty:
        return
    dates = visits["date"]
    start = pd.Timestamp(scope.sown) if scope.sown else dates.iloc[0]
    late = dates.diff().dt.days > PAUSE_BETWEEN_SEASONS_DAYS
    late |= ((dates - dates.iloc[0]).dt.days > 365) | ((dates.iloc[0] - start).days > 365)
    if late.any():
        found = visits[late].iloc[0]
        since = "the trial was sown on" if scope.sown else "other records start on"
        raise AerotraitError(
            f"{found['place']} {found['row']}: plot {found['plot_id']} is dated "
            f"{found['date']:%Y-%m-%d}, but {since} {start:%Y-%m-%d}, which looks like another "
            'season. Correct the date, or set `between: ["first day", "last day"]` for this file.'
        )
