"""The measured columns of a trial's books, each read as the pipeline would read it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from aerotrait.brapi.stored import read_variables
from aerotrait.brapi.variables import Scale, scales
from aerotrait.core.errors import AerotraitError
from aerotrait.core.rules import is_most
from aerotrait.core.tables import guarded
from aerotrait.features.table_names import feature_names
from aerotrait.field.records.events import holds_dates
from aerotrait.field.records.layouts import trait_names, trait_sources
from aerotrait.field.records.measurements import understand_book
from aerotrait.field.records.predictions import without_predictions
from aerotrait.field.records.readings import Source
from aerotrait.field.records.recognise import Guess, is_measured
from aerotrait.field.records.values import likely_codes
from aerotrait.field.tables.columns import is_running
from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.names import is_unit, matching
from aerotrait.field.tables.notation import is_missing, rough_numbers
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.field.tables.sheets import Sheet, read_sheets
from aerotrait.intake.draft import Draft
from aerotrait.intake.proposing import meanings
from aerotrait.intake.sowing import has_stand_in_dates, how_to_say, is_stand_in
from aerotrait.intake.tables.design import is_dealt
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import FieldBook


@dataclass(frozen=True, eq=False)
class Column:
    """A column of numbers or dates, or such a trait of a long table."""

    draft: Draft
    trial: str
    at: int
    """Its book's position among the trial's."""
    sheet: Sheet
    heading: str
    scale: Scale | None = None
    """What a breeding database says of it."""

    @property
    def book(self) -> FieldBook:
        return self.draft.books[self.trial][self.at]

    @cached_property
    def _sources(self) -> list[Source]:
        try:
            return trait_sources(self.sheet, self._plain, {"_": Trait(column=self.heading)})
        except AerotraitError:  # `fault` tells of it
            return []

    @property
    def _plain(self) -> FieldBook:
        return self.book.model_copy(update={"columns": {}, "tags": {}})

    @cached_property
    def _texts(self) -> pd.Series:
        cells = [self.sheet.rows[own.column].loc[own.rows] for own in self._sources]
        texts = pd.concat([pd.Series(dtype="str"), *cells], ignore_index=True)
        return texts[~is_missing(texts)]

    @cached_property
    def is_dates(self) -> bool:
        return len(self._texts) > 0 and holds_dates(self._texts)

    @property
    def unit(self) -> str:
        """Only what the book states. Under a BrAPI heading stands a name, and no unit."""
        stated = (own.unit for own in self._sources if own.unit)
        named = self.heading in self.sheet.subheadings
        found = (meanings.as_unit(unit) for unit in stated if is_unit(unit) or not named)
        unit = next(found, "") or meanings.name_and_unit(self.heading)[1] or _unit_of(self._texts)
        return "days" if self.is_dates else unit

    @cached_property
    def codes(self) -> list[float]:
        """Numbers such as -9, which stand for no measurement."""
        try:
            read = [parse_numbers(self.sheet, s.column, s.rows, {self.unit}) for s in self._sources]
        except AerotraitError:  # `fault` tells of it
            return []
        numbers = pd.concat([pd.Series(dtype=float), *read], ignore_index=True).dropna()
        codes = sorted(numbers[likely_codes(numbers)].unique())
        return [int(code) if code % 1 == 0 else float(code) for code in codes]

    @property
    def stated(self) -> dict[str, Any]:
        """The keys of a trait that its scale gives."""
        names = self.scale.classes if self.scale else []
        limits = self.scale.range if self.scale else []
        keys = {"range": limits, "classes": {name: [guarded(name)] for name in names}}
        return {key: value for key, value in keys.items() if value}

    @cached_property
    def objection(self) -> str:
        """Why it is not taken for a trait unless the user names it."""
        if self.is_dates:
            return "" if meanings.is_event(self.heading) else "dates"
        if self.scale is None and self._is_label():
            return "labels"
        if self.scale and self.scale.kind == "nominal":
            return "categories that have no order"
        if self.scale and not (self.scale.classes or is_measured(self._texts)):
            return "text" if len(self._texts) else "no values"
        if feature_names([self.heading])[self.heading].family in ("bands", "vi", "rgb"):
            return "bands or indices"
        return "all one value" if self._texts.nunique() == 1 else ""

    def _is_label(self) -> bool:
        counts = len(self._texts) >= FEWEST_PLOTS and is_running(self._texts)
        if meanings.is_label(self.heading) or (counts and self._texts.iloc[0] in ("0", "1")):
            return True
        return self.heading in self.book.tags.values() or self._is_dealt()

    def _is_dealt(self) -> bool:
        if meanings.is_known(self.heading) or self.unit or len(self._sources) != 1:
            return False
        sheet, tags = self.sheet, self.book.tags
        rows = sheet.rows.loc[self._sources[0].rows]
        numbers = rough_numbers(rows[self._sources[0].column]).dropna()
        numbers = numbers[~sheet.ids(self.book.id)[numbers.index].duplicated()]
        named = matching(tags[tag], sheet.headings) if (tag := variety_tag(tags)) else []
        return len(numbers) >= FEWEST_PLOTS and is_dealt(numbers, rows[named[0]] if named else None)

    @cached_property
    def _read(self) -> pd.DataFrame | str:
        draft, trial = self.draft, self.trial
        sown = None if is_stand_in(draft, trial) else draft.sown.get(trial)
        if self.is_dates and not sown:
            return f"Its dates are read as days after sowing. Give {how_to_say(trial)}."
        trait = Trait(column=self.heading, unit=self.unit, missing=self.codes, **self.stated)
        try:
            table = understand_book(self._plain, {self.heading: trait}, sown).table
            if trait.classes:
                places = {name: float(at) for at, name in enumerate(trait.classes)}
                table = table.assign(value=table["value"].map(places))
        except AerotraitError as error:
            return str(error).partition("\n")[0]
        if table["date"].notna().any() and has_stand_in_dates(draft, trial):
            return f"It is dated, and the flights' true dates need {how_to_say(trial)}."
        return table

    @property
    def fault(self) -> str:
        """What would stop a run that read it."""
        return self._read if isinstance(self._read, str) else ""

    @property
    def records(self) -> pd.DataFrame | None:
        return None if isinstance(self._read, str) else self._read


class Measured:
    """Books are read when they are first needed, and once."""

    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self._columns: dict[str, list[Column]] = {}

    def columns(self, trial: str) -> list[Column]:
        if trial not in self._columns:
            books = range(len(self.draft.books[trial]))
            self._columns[trial] = [own for at in books for own in self._of_book(trial, at)]
        return self._columns[trial]

    def of_trait(self, trial: str, name: str, trait: Trait) -> list[Column]:
        found = []
        for at, book in enumerate(self.draft.books[trial]):
            own = [column for column in self.columns(trial) if column.at == at]
            for heading in book.columns.get(name, [trait.column or name]):
                found += [own[index] for index in matching(heading, [c.heading for c in own])]
        return found

    def records(self, trial: str, name: str, trait: Trait) -> pd.DataFrame:
        tables = [column.records for column in self.of_trait(trial, name, trait)]
        read = [table for table in tables if table is not None]
        return pd.concat(read) if read else pd.DataFrame(columns=["plot_id", "date", "value"])

    def _of_book(self, trial: str, at: int) -> Iterator[Column]:
        book = self.draft.books[trial][at]
        asked = [text.rpartition("=")[2] for text in self.draft.hints.traits or ()]
        only = self.draft.given_books.get((trial, at))
        known = self._scales(trial, at)
        for sheet in sheets_of(book):
            names = trait_names(sheet, book) if known else only
            names = _traits_in(sheet, book) if names is None else names
            named = (sheet.headings[i] for name in asked for i in matching(name, sheet.headings))
            for heading in dict.fromkeys([*names, *named]):
                yield Column(self.draft, trial, at, sheet, heading, known.get(heading))

    def _scales(self, trial: str, at: int) -> dict[str, Scale]:
        """By heading, as the book spells it."""
        found, own = self.draft.scales.get((trial, at), {}), self.draft.params.trials.get(trial)
        if not found and own and own.brapi and at == self.draft.study_book(trial):
            with suppress(AerotraitError):
                found = scales(read_variables(own.brapi.variables))
        return {guarded(name): scale for name, scale in found.items()}


def _traits_in(sheet: Sheet, book: FieldBook) -> list[str]:
    """Also those whose cells have a unit, a yield however written, and numbers that seem to be
    labels, as YR may be the year or yellow rust: none must go unnoticed."""
    names = Guess(sheet, book.id).traits
    has_yield = meanings.YIELD in map(meanings.trait_name, names)
    is_wide = bool(names) and {*names} <= {*sheet.distinct}
    for name in (name for name in sheet.distinct if name not in (*names, *book.id)):
        texts = sheet.texts(name, "columns").head(500)
        is_yield = not has_yield and meanings.trait_name(name) == meanings.YIELD
        is_label = is_wide and meanings.is_label(name) and rough_numbers(texts).nunique() > 1
        has_unit = _unit_of(texts[~is_missing(texts)])
        if is_label or has_unit or (is_yield and texts.str.contains(r"\d").any()):
            names.append(name)
    return names


def _unit_of(texts: pd.Series) -> str:
    """The one unit that most cells have after their number."""
    units = texts.head(500).str.extract(r"^[\d.,]+ ?([^\d\s.,].*)$")[0]
    shared = units.nunique() == 1 and is_most(units.notna().mean())
    return str(unit) if shared and is_unit(unit := units.dropna().iloc[0]) else ""


def sheets_of(book: FieldBook) -> list[Sheet]:
    """With the trial's rows only. A book that cannot be read is for `check` to report."""
    try:
        sheets = (replace(own, rows=own.rows[own.matches(book.where)]) for own in read_sheets(book))
        return list(map(without_predictions, sheets))
    except (AerotraitError, OSError):
        return []
