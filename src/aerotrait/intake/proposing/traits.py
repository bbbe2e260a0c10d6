"""Making traits of the books' measured columns."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, TypeVar

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.field.tables.names import UNITS, matching, name_key
from aerotrait.intake.draft import Draft
from aerotrait.intake.proposing import meanings
from aerotrait.intake.proposing.measured import Column, Measured
from aerotrait.intake.proposing.sections import Sections
from aerotrait.intake.questions import NONE, as_names
from aerotrait.settings.params import parse_settings
from aerotrait.settings.references import RESERVED_TAGS
from aerotrait.settings.schema.selections import FLOWN_TRAITS
from aerotrait.settings.schema.traits import Trait

T = TypeVar("T")
NEITHER = "neither"
# Between inches and centimetres, the nearest of the units that get mixed up.
_OTHER_UNIT = 2


class Traits:
    """The project's traits, as `propose` adds to them."""

    def __init__(self, draft: Draft, sections: Sections, measured: Measured) -> None:
        self.draft, self.sections, self.measured = draft, sections, measured
        self.all = dict(draft.params.traits)
        self.new: list[str] = []
        self.asked: list[str] = []
        """Those that --trait names, new or not."""
        self.directed: list[str] = []
        """Those of which the user has just said which way is better."""
        self.unread: list[str] = []
        """Those that a fault in a book keeps out."""

    def propose(self, trials: list[str]) -> None:
        if self.draft.hints.traits or not self.sections.is_users("traits"):
            for name, column in self._chosen(self._offered(trials)):
                if not (self._is_claimed(column) or self._joins(name, column)):
                    self._add(name, column)
        texts = (text.rpartition("=")[2] for text in self.draft.hints.traits or ())
        self.asked = list(filter(None, map(self._find, texts)))
        for name, unit in self.by_name(self.draft.hints.units).items():
            self._set(name, "unit", unit)
        for name, way in self.by_name(self.draft.hints.better).items():
            self._set(name, "better", _read_better(way))
            self.directed += [name] * (self.all[name].better is not None)
        for name in self.all:
            if self.all[name] != self.draft.params.traits.get(name):
                self.draft.added.done.append(_described(name, self.all[name]))

    def by_name(self, given: Mapping[str, T]) -> dict[str, T]:
        """Options name a trait, or its column."""
        found = {}
        for text, value in given.items():
            if (name := self._find(text)) is None:
                raise AerotraitError(f'There is no trait "{text}". {suggestion(text, self.all)}')
            found[name] = value
        return found

    def _find(self, text: str) -> str | None:
        names, columns = list(self.all), [own.column or "" for own in self.all.values()]
        return next((names[at] for at in matching(text, names) or matching(text, columns)), None)

    def _offered(self, trials: list[str]) -> list[Column]:
        given, asked = self.draft.given_books, self.draft.hints.traits
        read = [trial for trial in trials if asked or any(trial == own for own, _ in given)]
        found = (column for trial in read for column in self.measured.columns(trial))
        return [own for own in found if asked or (own.trial, own.at) in given]

    def _is_claimed(self, column: Column) -> bool:
        of_trait = self.measured.of_trait
        return any(column in of_trait(column.trial, *pair) for pair in self.all.items())

    def _chosen(self, columns: list[Column]) -> list[tuple[str, Column]]:
        """The columns to take, each with its name. Those that the user passes over are settled."""
        draft, settled = self.draft, self.sections.settled
        free = [own for own in columns if not self._is_claimed(own)]
        free = [own for own in free if _name(own) not in settled or _name(own) in self.all]
        likely = [own for own in free if not own.objection]
        chosen = None if draft.hints.traits is None else _named(draft.hints.traits, columns)
        if chosen is None and likely:
            guess = ", ".join(dict.fromkeys(own.heading for own in likely))
            chosen = draft.questions.answer(
                "Which columns are traits?",
                guess,
                lambda text: None if text == guess else _named(as_names(text), columns),
            )
        if chosen is None:
            chosen = [(_name(own), own) for own in likely]
            self._tell_of_others([own for own in free if own.objection])
        taken = {own.heading for _, own in chosen}
        if not self.sections.is_users("traits"):
            passed = [_name(own) for own in likely if own.heading not in taken]
            self.sections.settle([name for name in passed if name not in self.all])
        return sorted(chosen, key=lambda pair: pair[0] != meanings.YIELD)

    def _tell_of_others(self, columns: list[Column]) -> None:
        books = [book for trial in self.draft.books.values() for book in trial]
        tagged = {name for book in books for name in book.tags.values()}
        reasons: dict[str, dict[str, None]] = defaultdict(dict)
        for column in (own for own in columns if own.heading not in tagged):
            reasons[column.objection][column.heading] = None
        for why, names in reasons.items():
            self.draft.added.done.append(
                f"Not taken for traits, as they hold {why}: {listing(names, 20)} (--trait)."
            )

    def _joins(self, name: str, column: Column) -> bool:
        """Whether it is a trait of another trial under a new heading, and plainly in its unit."""
        of_trait, trait = self.measured.of_trait, self.all.get(name)
        if trait is None or column.records is None or of_trait(column.trial, name, trait):
            return False
        units = {
            UNITS.get(name_key(own), name_key(own)) for own in (trait.unit, column.unit) if own
        }
        others = (self.measured.records(trial, name, trait) for trial in self.draft.layers)
        level = column.records["value"].mean()
        levels = (own["value"].mean() for own in others if len(own))
        near = any(own / _OTHER_UNIT <= level <= own * _OTHER_UNIT for own in levels)
        if len(units) > 1 or not (near or (trait.unit and column.unit)):
            return False
        columns = {**column.book.columns, name: column.heading}
        self.draft.set_in_book(column.trial, column.at, "columns", columns)
        self.draft.added.done.append(f"Trial {column.trial}: {column.heading} is the trait {name}.")
        return True

    def _add(self, name: str, column: Column) -> None:
        draft, heading = self.draft, column.heading
        if column.records is None:
            self.unread.append(name)
            again = "`aerotrait add --refresh`" if column.scale else "add its book again"
            draft.ask(f"{heading} is no trait yet. {column.fault} Then {again}.")
            return
        taken = {*self.all, *RESERVED_TAGS, *FLOWN_TRAITS}
        names = (name, meanings.as_key(heading), *(f"{name}_{n}" for n in range(2, len(taken) + 3)))
        name = next(own for own in names if own not in taken)
        values, guess = column.records["value"], meanings.likely_better(heading)
        subject, unit = f"{heading} ({values.min():g} to {values.max():g})", column.unit
        if not unit and not self._is_hinted(draft.hints.units, name, heading):
            unit = draft.questions.answer(f"The unit of {subject}", NONE, _read_unit) or ""
        better: Any = guess
        if not self._is_hinted(draft.hints.better, name, heading):
            question = f"Which {subject} is better: higher, lower, a target value or {NEITHER}?"
            asked = draft.questions.answer(question, guess or NEITHER, lambda t: [_read_better(t)])
            better = asked[0] if asked else guess
            self.directed += [name] * (better not in (guess, None))
        keys = {"column": heading, "unit": unit, **column.stated}
        keys |= {"missing": column.codes, "better": better}
        entry = {key: value for key, value in keys.items() if value not in ("", [], None)}
        self.sections.set("traits", name, value=entry)
        self.all[name] = parse_settings(Trait, entry)
        self.new.append(name)

    def _is_hinted(self, hints: Mapping[str, str], name: str, heading: str) -> bool:
        return any(matching(text, [name, heading]) for text in hints)

    def _set(self, name: str, key: str, value: Any) -> None:
        editor = self.sections.holding("traits", name)
        if value is None:
            (editor.get("traits", name) or {}).pop(key, None)
        else:
            editor.set(("traits", name, key), value)
        self.all[name] = self.all[name].model_copy(update={key: value})


def _name(column: Column) -> str:
    return meanings.trait_name(column.heading)


def _named(texts: list[str], columns: list[Column]) -> list[tuple[str, Column]]:
    """The columns that were asked for, as COLUMN or NAME=COLUMN."""
    found, headings = [], [own.heading for own in columns]
    for name, _, heading in (text.rpartition("=") for text in texts if text.lower() != NONE):
        if not (places := matching(heading, headings)):
            raise AerotraitError(
                f'No field book has a column "{heading}". {suggestion(heading, headings)}'
            )
        found += [
            (meanings.as_key(name) if name else _name(columns[at]), columns[at]) for at in places
        ]
    return found


def _read_unit(text: str) -> str:
    return "" if text.lower() == NONE else text


def _read_better(text: str) -> str | float | None:
    if text.lower() in (NEITHER, NONE):
        return None
    try:
        return parse_settings(Trait, {"better": text.lower()}).better
    except AerotraitError:
        raise AerotraitError(f'"{text}" is not higher, lower, a number or {NEITHER}.') from None


def _described(name: str, trait: Trait) -> str:
    unit = f"with the unit {trait.unit}" if trait.unit else "with no unit"
    codes = f", where {listing(trait.missing)} is no measurement" if trait.missing else ""
    way = (
        f"{trait.better} is better"
        if isinstance(trait.better, str)
        else f"the aim is {trait.better}"
    )
    way = way if trait.better is not None else "no way is known to be better"
    return f"Trait {name}: {trait.column or name}, {unit}{codes}; {way}."
