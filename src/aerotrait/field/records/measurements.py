"""The hand measurements of a trial, validated and joined to its plots."""

import datetime as dt
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, raise_all, suggestion
from aerotrait.field.records.books import (
    OTHER_ROWS,
    Page,
    Scope,
    empty_columns,
    read_pages,
    unclaimed_readings,
)
from aerotrait.field.records.layouts import trait_names
from aerotrait.field.records.mixups import refuse_mixups
from aerotrait.field.records.readings import UNUSED_COLUMNS, combine_readings, describe_sources
from aerotrait.field.records.suite_table import suite_checks
from aerotrait.field.records.suites import read_suites
from aerotrait.field.records.validation import implied_checks, require_readable, validate
from aerotrait.field.tables.dates import DATE_TYPE
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.labels import spelling_keys, without_gaps
from aerotrait.field.tables.notation import is_missing
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook, PlotLayer, Trial

logger = logging.getLogger(__name__)

_RECORD = ["plot_id", "date", "trait"]
_TYPES = {"plot_id": "str", "date": DATE_TYPE, "trait": "str", "value": "float64"}
_TYPES |= {"readings": "int64", "source": "str"}
_UNUSED_TYPES = {**dict.fromkeys(UNUSED_COLUMNS, "str"), "date": DATE_TYPE}


@dataclass(frozen=True)
class Records:
    """What the field books of a trial hold."""

    table: pd.DataFrame
    """A row for each plot, date and trait: `plot_id` as the plot layer spells it, `date` (NaT if
    none), `trait`, `value` (for classes, the position of the class), `readings` and `source`."""
    unused: pd.DataFrame
    """`source, plot_id, date, trait, value, reason` for every record that is left out."""
    tags: pd.DataFrame
    """`plot_id`, and a column for each tag that the field books give. A trial completes them."""
    checks: list[dict[str, Any]]
    """The expectations that were run, and their outcomes."""


def read_records(
    trial: Trial,
    traits: Mapping[str, Trait],
    plots: pd.DataFrame,
    expectations: Path | None,
    flight_years: Collection[int] = (),
) -> Records:
    """Read and validate all the field books of a trial.

    `expectations` is the folder of suites. Every failure of an expectation is reported in one
    error. A trait that none of these field books has is absent from the result. A column of
    years has to agree with `flight_years` or the sowing.
    """
    from aerotrait.field.plots.layer import excluded_ids, skipped_ids  # geopandas is slow to import

    excluded = excluded_ids(trial.plots, trial.exclude) | skipped_ids(trial.plots)
    scope = Scope(
        plots["plot_id"],
        trial.plots.file,
        frozenset(excluded),
        trial.sown,
        trial.tags,
        frozenset(flight_years),
        trial.perennial,
    )
    pages: list[Page] = []
    problems, outcomes = [], []
    for book in trial.records:
        try:
            _require_known_traits(book, traits)
            pages += read_pages(book, traits, scope)
        except AerotraitError as error:
            problems.append(str(error))
    every, pages = pages, [page for page in pages if page.sources]
    for page in (page for page in every if traits and not page.sources):
        logger.warning("%s has none of the traits, so only its tags are read.", page.sheet.place)
    if pages:
        try:
            outcomes = _validated(pages, traits, scope, expectations, not problems)
        except AerotraitError as error:
            problems.append(str(error))
    raise_all(problems)
    for page in pages:
        for _, lack in empty_columns(page):
            logger.warning("%s: %s.", page.sheet.place, lack)
    return Records(_table(pages, traits), _unused(pages, trial.plots), _tags(every), outcomes)


def understand_book(
    book: FieldBook, traits: Sequence[str] | Mapping[str, Trait], sown: dt.date | None = None
) -> Records:
    """Read one field book by itself, to show how it is understood.

    There is no plot layer and no suite, so IDs stay as they are written and ranges are not
    checked. `traits` can be just the names of columns; one that holds only words is taken for
    classes. In the table, its `value` is then the name of the class.
    """
    known = traits if isinstance(traits, Mapping) else dict.fromkeys(traits, Trait())
    pages = read_pages(book, known, Scope(sown=sown))
    for name in known.keys() - {source.trait for page in pages for source in page.sources}:
        for page in pages:
            page.sheet.refuse_predictions([name])
        names = [found for page in pages for found in trait_names(page.sheet, book)]
        raise AerotraitError(f'{book.file} has no trait "{name}". {suggestion(name, names)}')
    readings = pd.concat([page.used for page in pages])
    if not isinstance(traits, Mapping) and (worded := _worded_traits(readings)):
        known = {**known, **worded}
        pages = read_pages(book, known, Scope(sown=sown))
    require_readable([check for page in pages for check in implied_checks(page, known)])
    refuse_mixups(pages, known, Scope(sown=sown))
    table = _table(pages, known)
    lacking = [f"{p.sheet.place}: {lack}." for p in pages for _, lack in empty_columns(p)]
    if table.empty and lacking:
        raise AerotraitError("\n".join([*lacking, "Fill in the values, or check the settings."]))
    for lack in lacking:
        logger.warning("%s", lack)
    shown = table["value"]
    for name, trait in known.items():
        if trait.classes:
            labels = table["value"].map(dict(enumerate(trait.classes)))
            shown = shown.astype(object).mask(table["trait"] == name, labels)
    return Records(table.assign(value=shown), _unused(pages), _tags(pages), [])


def _worded_traits(readings: pd.DataFrame) -> dict[str, Trait]:
    worded = {}
    for name, texts in readings.groupby("trait")["text"]:
        if not texts.str.contains(r"\d").any():
            words = sorted(texts[~texts.str.lower().duplicated()])
            worded[str(name)] = Trait.model_construct(classes={word: [word] for word in words})
    return worded


def _require_known_traits(book: FieldBook, traits: Mapping[str, Trait]) -> None:
    for name in book.columns.keys() - traits.keys():
        raise AerotraitError(
            f'`columns` of {book.file} names "{name}", which is not under `traits`. '
            f"{suggestion(name, traits)}"
        )


def _validated(
    pages: list[Page],
    traits: Mapping[str, Trait],
    scope: Scope,
    expectations: Path | None,
    complete: bool,
) -> list[dict[str, Any]]:
    checks = [check for page in pages for check in implied_checks(page, traits)]
    # With a book unread, a suite's column could seem to be in none of them.
    for suite in read_suites(expectations) if complete else ():
        checks += suite_checks(suite, pages, traits)
    # Another site's rows also fail as unknown plots, with a remedy that would hide the mix-up.
    refuse_mixups(pages, traits, scope)
    return validate(checks)


def _table(pages: Sequence[Page], traits: Mapping[str, Trait]) -> pd.DataFrame:
    parts = [pd.DataFrame(columns=list(_TYPES)).astype(_TYPES)]
    if pages:
        used = pd.concat([page.used for page in pages], ignore_index=True).assign(readings=1)
        for name, readings in used.groupby("trait", sort=False):
            combined = combine_readings(readings, _RECORD, bool(traits[str(name)].classes))
            parts.append(combined.merge(describe_sources(readings, _RECORD), on=_RECORD))
    return pd.concat(parts, ignore_index=True).astype(_TYPES)


def _unused(pages: Sequence[Page], layer: PlotLayer | None = None) -> pd.DataFrame:
    parts = [pd.DataFrame(columns=UNUSED_COLUMNS).astype(_UNUSED_TYPES)]
    for page in pages:
        left = pd.concat(
            [page.readings.dropna(subset="reason"), unclaimed_readings(page), *_signs(page)]
        )
        if layer and layer.shapeless and layer.where == page.book.where:
            left = left[left["reason"] != OTHER_ROWS]  # they are other trials' records
        source = page.sheet.row_prefix + " " + left["row"].astype("str")
        named = left.assign(source=source, plot_id=left["plot_id"].fillna(left["id"]))
        parts.append(named.assign(value=left["text"])[UNUSED_COLUMNS])
    return pd.concat(parts, ignore_index=True).astype(_UNUSED_TYPES)


def _signs(page: Page) -> Iterator[pd.DataFrame]:
    """The signs for no value, such as n.d., in each column that holds nothing else."""
    for source, lack in empty_columns(page):
        rows = page.plot_rows[page.plot_rows.index.isin(source.rows)]
        text = page.sheet.rows[source.column].loc[rows.index]
        signs = rows.assign(row=rows.index, trait=source.trait, text=text, reason=lack)
        yield signs[is_missing(text) & (text != "")]


def _tags(pages: Sequence[Page]) -> pd.DataFrame:
    """One value of each tag for each plot, from whichever sheets have its column."""
    found: dict[str, list[pd.DataFrame]] = {}
    for page in pages:
        ours = page.plot_rows
        for tag, heading in page.book.tags.items():
            siblings = [other.sheet for other in pages if other.book is page.book]
            if page.sheet.find(heading) is None and any(s.candidates(heading) for s in siblings):
                continue
            texts = page.sheet.texts(heading, f"tags.{tag}").loc[ours.index]
            given = ours.assign(text=texts, place=page.sheet.row_prefix, row=ours.index)
            found.setdefault(tag, []).append(given[without_gaps(texts).notna()])
    columns = {tag: _one_per_plot(tag, pd.concat(parts)) for tag, parts in found.items()}
    return pd.DataFrame(columns).rename_axis("plot_id").reset_index().astype("str")


def _one_per_plot(tag: str, given: pd.DataFrame) -> pd.Series:
    keys = id_keys(spelling_keys(given["text"]))
    distinct = given.assign(key=keys.array).drop_duplicates(["plot_id", "key"])
    second = distinct[distinct.duplicated("plot_id")]
    first = distinct.drop_duplicates("plot_id").set_index("plot_id")["text"]
    for cell in second.itertuples():
        raise AerotraitError(
            f"{cell.place} {cell.row}: plot {cell.plot_id} has {tag} = {cell.text}, and elsewhere "
            f"{first[cell.plot_id]}. A tag has one value for each plot: correct the cell."
        )
    return first
