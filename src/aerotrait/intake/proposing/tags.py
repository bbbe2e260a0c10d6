"""Tagging a trial's plots with their variety and their place in the design."""

from dataclasses import dataclass

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.field.tables.app_ids import APP_ID
from aerotrait.field.tables.headings import variety_tag
from aerotrait.intake.draft import Draft
from aerotrait.intake.proposing.measured import sheets_of
from aerotrait.intake.questions import NONE
from aerotrait.intake.tables import design
from aerotrait.settings.schema.trials import FieldBook, Table, Trial, place_tags


@dataclass(frozen=True, eq=False)
class _Source:
    """A trial's plot layer, or the book at a position."""

    at: int | None
    labels: pd.DataFrame
    is_new: bool


Choice = tuple[_Source, str]


class Tagger:
    """Only new files are tagged unasked, since a tag changes how models are validated."""

    def __init__(self, draft: Draft, trial: str, settings: Trial) -> None:
        self.draft, self.trial, self.settings = draft, trial, settings
        before = draft.params.trials.get(trial)
        books = [
            _Source(at, _labels(book), at >= len(before.records if before else ()))
            for at, book in enumerate(draft.books[trial])
        ]
        self.layer = _Source(None, _labels(draft.layers[trial]), before is None)
        # A book is the breeder's own, and is corrected more often than a drawing of the plots.
        self.sources = (
            [self.layer, *books] if draft.layers[trial].shapeless else [*books, self.layer]
        )
        self.written = {} if before else dict(draft.layers[trial].tags)

    def tag(self) -> None:
        self._variety()
        self._dealt()
        self._lines()
        if self.written:
            pairs = (tag if tag == own else f"{tag} ({own})" for tag, own in self.written.items())
            self.draft.added.done.append(f"Trial {self.trial}: the tags {listing(pairs)}.")

    def varieties(self) -> tuple[list[str], list[str]]:
        """The names of the trial's varieties, and of those that seem to be checks."""
        names, checks = [], []
        for source in self.sources:
            tags = self._tags(source)
            if (tag := variety_tag(tags)) and (column := design.named(source.labels, tags[tag])):
                names += list(source.labels[column].dropna().unique())
                checks += design.likely_checks(source.labels, column)
        return names, checks

    def _variety(self) -> None:
        tag, hint = variety_tag(self.settings.plot_tags()), self.draft.hints.variety
        keys = {
            (source, name): (*key, -source.labels[name].count())
            for source in self.sources
            for name, key in design.variety_columns(source.labels).items()
        }
        best = min(keys, key=keys.__getitem__, default=None)
        if hint:
            self._set(tag or "variety", self._named(hint))
        elif tag:
            present = [keys[s, n] for s, n in keys if self._tags(s).get(tag) == n]
            if best and best[0].is_new and present and keys[best] < min(present):
                self.draft.ask(
                    f"The varieties of {self.trial} are tagged already. To take them from the new "
                    f"book, run `aerotrait add --trial {self.trial} --variety {best[1]}`."
                )
        elif any(own.is_new and own.labels.shape[1] > 1 for own in self.sources):
            guess = best if best and best[0].is_new else None
            asked = self.draft.questions.answer(
                "Which column names the varieties?",
                guess[1] if guess else NONE,
                lambda text: [self._named(text)],
            )
            if chosen := asked[0] if asked else guess:
                self._set("variety", chosen)

    def _dealt(self) -> None:
        found: dict[str, list[tuple[str, Choice]]] = {"rep": [], "block": []}
        for source in self.sources:
            for part, tag, name in design.dealt_tags(source.labels):
                found.setdefault(part, []).append((tag, (source, name)))
        tagged = self.settings.plot_tags()
        columns = {name for source in self.sources for name in self._tags(source).values()}
        for part, own in found.items():
            present = next((tag for tag, _ in own if tag in tagged), part)
            if hint := getattr(self.draft.hints, part, None):
                self._set(present, self._named(hint))
            elif own and present not in tagged and columns.isdisjoint(c[1] for _, c in own):
                tag, choice = max(own, key=lambda pair: _coverage(pair[1]))
                if choice[0].is_new:
                    self._set(tag, choice)

    def _lines(self) -> None:
        """They take the place of the shapes, so they must give every plot a place of its own."""
        hints, present = self.draft.hints, place_tags(self.settings.plot_tags())
        hinted = [hint for hint in (hints.row, hints.column) if hint and self._named(hint)]
        if self.draft.layers[self.trial].shapeless or (present and not (hints.row or hints.column)):
            return
        for tag in present[0] if present else ():
            self._set(tag, None)
        for source in (own for own in self.sources if own.is_new or hinted):
            if tags := design.line_tags(source.labels, hints):
                places = source.labels[list(tags.values())].dropna()
                places = places if hinted else places.drop_duplicates()
                if len(places) >= len(self.draft.plots(self.trial)):
                    for tag, name in tags.items():
                        self._set(tag, (source, name))
                    return
        if hinted:
            raise AerotraitError(
                f"No file of {self.trial} has a row and a column for every plot in "
                f"{listing(hinted)}. Give both --row and --column, or leave them to the shapes."
            )

    def _named(self, text: str) -> Choice | None:
        if text.lower() == NONE:
            return None
        if found := [(s, name) for s in self.sources if (name := design.named(s.labels, text))]:
            return max(found, key=_coverage)
        names = [name for source in self.sources for name in source.labels]
        raise AerotraitError(
            f'Trial {self.trial} has no column "{text}" with one value for each plot. '
            f"{suggestion(text, names)}"
        )

    def _tags(self, source: _Source) -> dict[str, str]:
        draft, trial = self.draft, self.trial
        return (draft.layers[trial] if source.at is None else draft.books[trial][source.at]).tags

    def _set(self, tag: str, choice: Choice | None) -> None:
        draft, trial = self.draft, self.trial
        for source in self.sources:
            tags = {key: name for key, name in self._tags(source).items() if key != tag}
            tags |= {tag: choice[1]} if choice and choice[0] is source else {}
            if tags == self._tags(source):
                continue
            if source.at is None:
                draft.editor.set(("trials", trial, "plots", "tags"), tags)
                draft.layers[trial] = draft.layers[trial].model_copy(update={"tags": tags})
            else:
                draft.set_in_book(trial, source.at, "tags", tags)
        self.written |= {tag: choice[1] if choice else NONE}


def _coverage(choice: Choice) -> int:
    return int(choice[0].labels[choice[1]].count())


def _labels(table: Table) -> pd.DataFrame:
    book = FieldBook(**{key: value for key, value in table if key in Table.model_fields})
    # What the Field Book app gives back of a plot's labels, it had from us.
    sheets = (sheet for sheet in sheets_of(book) if APP_ID not in sheet.names)
    found = (design.plot_labels(sheet, book.id) for sheet in sheets)
    return max(found, key=lambda own: own.size, default=pd.DataFrame())
