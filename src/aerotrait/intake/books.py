"""Adding field books, each joined to its trial's plots."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.records.exported import Exports
from aerotrait.field.records.joins import Join, namesake_join, settle_join
from aerotrait.field.records.recognise import Guess, recognise_table
from aerotrait.field.tables.app_ids import APP_ID
from aerotrait.field.tables.cells import is_table
from aerotrait.field.tables.headings import is_design, variety_tag, words_of
from aerotrait.field.tables.names import choose, matching, name_key
from aerotrait.field.tables.sheets import read_sheets
from aerotrait.intake.app_exports import add_as_export, app_trial
from aerotrait.intake.corrections import add_as_correction
from aerotrait.intake.draft import Draft, one_or_list
from aerotrait.intake.questions import as_names
from aerotrait.intake.sowing import sown_by_book
from aerotrait.intake.tables.recognise import Table
from aerotrait.intake.tables.trials import as_written, by_trial
from aerotrait.settings import paths
from aerotrait.settings.schema.trials import FieldBook

_NOT_NEW = ("id", "gid", "measured", "observed", "fold")


def add_books(draft: Draft, named: list[Table], inside: list[Path]) -> None:
    """Add the books that are `named`, or else the one `inside` the folders."""
    tables = list(filter(is_table, inside))
    if draft.hints.replace and len(named) != 1 and not draft.hints.fetches:
        raise AerotraitError("--replace is for one field book, given by name.")
    for path in tables:
        if draft.intake.same(path, *(book.file for own in draft.books.values() for book in own)):
            draft.ledger.account_for(path)
        else:
            draft.ledger.leave(path, "was not taken for a field book: if it is one, add it by name")
    # Photogrammetry writes its logs and calibrations as .txt.
    found = [path for path in tables if path.suffix.lower() != ".txt"]
    # Of one export's two layouts, that with the dates is taken first.
    for table in sorted(
        named, key=lambda own: APP_ID in own.sheet.names and "value" not in own.sheet.names
    ):
        _add_named(draft, table)
    if found and draft.layers and not named:
        trial, *others = draft.trials("A field book")
        guesses = _books_among(found, list(draft.plots(trial)["plot_id"]))
        traits = [name_key(name) for guess in guesses.values() for name in guess.traits]
        if guesses and (others or len(set(traits)) < len(traits)):
            ranked = sorted(guesses, key=lambda path: -len(guesses[path].traits))
            if others or not (chosen := draft.questions.pick("Which is the field book?", ranked)):
                names = listing(guesses, len(guesses))
                draft.ask(f"If any of {names} is a field book, add it by name.", *guesses)
                return
            guesses = {chosen: guesses[chosen]}
        for path, guess in guesses.items():
            add_book(draft, trial, path, guess, {})


def add_layers_as_books(draft: Draft) -> None:
    """Where --trait names attributes of a plot layer whose trial has no book."""
    asked = [text.rpartition("=")[2] for text in draft.hints.traits or ()]
    for trial in draft.trials("--trait") if asked else ():
        layer = draft.layers[trial]
        if not draft.books[trial] and not layer.shapeless:
            guess = Table.read(layer.file, layer.id).guess
            if any(matching(name, guess.sheet.names) for name in asked):
                keys = {"layer": one_or_list(layer.layer)} if layer.layer else {}
                add_book(draft, trial, layer.file, guess, keys | as_written(layer.where))


def _add_named(draft: Draft, table: Table) -> None:
    """To each trial that the book names in a column of its own, or else to the one there is."""
    if trial := app_trial(draft, table.sheet):
        add_book(draft, trial, table.path, replace(table.guess, id=["plot_id"]), {})
        return
    parts = by_trial(draft, table) or {draft.only_trial("A field book"): table}
    for trial, part in parts.items():
        where = part.where if len(table.trials) > 1 else {}
        guess = part.guess
        if not where:
            guess = recognise_table(table.path, draft.plots(trial)["plot_id"])
        if draft.layers[trial].file == table.path and draft.layers[trial].shapeless:
            guess = replace(part.guess, id=draft.layers[trial].id)
        is_list = draft.layers[trial].shapeless and draft.intake.same(
            table.path, draft.layers[trial].file
        )
        if is_list and not guess.traits:
            draft.ledger.account_for(table.path)
        else:
            add_book(draft, trial, table.path, guess, as_written(where))


def add_book(
    draft: Draft,
    trial: str,
    path: Path,
    guess: Guess,
    keys: dict[str, Any],
    traits: list[str] | None = None,
) -> None:
    """`traits` are the only columns that were measured by hand, if others were not."""
    draft.ledger.account_for(path)
    if same := [
        at for at, own in enumerate(draft.books[trial]) if draft.intake.same(path, own.file)
    ]:
        draft.given_books[trial, same[0]] = traits
        draft.added.done.append(f"{path} is a field book of trial {trial} already.")
    elif guess.is_field_map:
        draft.ask(f"{path} is a field map. `aerotrait grid --field-map` draws plots from it.")
    elif guess.sheet.predictions and not any(map(_is_measurement, guess.traits)):
        draft.ask(
            f"{path} was not added: it holds predictions of aerotrait, and no new measurement."
        )
    elif copied := _exported_column(draft, trial, guess):
        draft.ask(
            f'{path} was not added: its column "{copied}" has values that aerotrait predicted and '
            "exported. Take them out, as they would count as measurements."
        )
    elif add_as_export(draft, trial, path, guess) or add_as_correction(
        draft, trial, path, guess.spelling
    ):
        return
    elif ids := joining_ids(draft, trial, path, guess):
        is_layer = draft.layers[trial].file == path
        target = draft.intake.take_once(path, (paths.PLOTS if is_layer else paths.RECORDS) / trial)
        book = {"file": target, "id": one_or_list(ids), **keys, **guess.spelling}
        draft.editor.set(("trials", trial, "records"), [*draft.book_entries(trial), book])
        draft.given_books[trial, len(draft.books[trial])] = traits
        draft.books[trial].append(FieldBook(file=path, id=ids, **keys, **guess.spelling))
        rows = "".join(f" where {name} is {own}" for name, own in keys.get("where", {}).items())
        draft.added.done.append(f"Trial {trial}: records from {path}{rows}, by {listing(ids)}.")
        if predicted := guess.sheet.predictions:
            draft.added.done.append(f"Not read, as they are predictions: {listing(predicted)}.")
        sown_by_book(draft, trial, Table(path, guess, {}), draft.books[trial][-1])
        if guess.sheets:
            sheets = listing(guess.sheets)
            draft.ask(f"{path} has the sheets {sheets}. If some are of another trial, set `sheet`.")


def _exported_column(draft: Draft, trial: str, guess: Guess) -> str:
    exports, sheet = Exports(draft.project.cache, trial), guess.sheet
    if not exports.tables:
        return ""
    columns = {name: sheet.texts(name, "columns") for name in sheet.distinct}
    ids = [*filter(exports.has_plots, columns.values()), *map(sheet.ids, filter(None, [guess.id]))]
    found = (name for own in ids for name in columns if exports.copies(own, columns[name]).any())
    return next(found, "")


def _is_measurement(heading: str) -> bool:
    """Our results repeat what the trial's own books have, and a database's have its IDs."""
    return not (is_design(heading) or {*_NOT_NEW} & {*words_of(heading)})


def joining_ids(draft: Draft, trial: str, path: Path, guess: Guess) -> list[str] | None:
    """The book's columns of IDs, once the plot layer goes by the same; or None, and a question."""
    if APP_ID in guess.sheet.distinct:
        return ["plot_id"]
    layer, chosen = draft.layers[trial], draft.hints.id
    hinted = chosen if all(matching(name, guess.sheet.names) for name in chosen or ()) else None
    if not (hinted or guess.id):
        hinted = _asked_ids(draft, path, guess, guess.sheet.names)
    if not (ids := hinted or guess.id):
        draft.ask(f"Which column of {path} holds the plot IDs? Add it again with --id.")
        return None
    if layer.file == path or (layer.shapeless and draft.intake.same(path, layer.file)):
        return layer.id if layer.shapeless else ids
    attributes = max(read_sheets(layer), key=lambda sheet: len(sheet.rows))
    attributes = replace(attributes, rows=attributes.rows[attributes.matches(layer.where)])
    if layer.shapeless:  # a table of flights repeats each plot
        attributes = replace(
            attributes, rows=attributes.rows[~attributes.ids(layer.id).duplicated()]
        )
    join = Join(layer.id, ids)
    if hinted:
        join = namesake_join(attributes, guess.sheet, ids) or join
    else:
        join = settle_join(attributes, guess.sheet, join)
    if join.doubt and (asked := _asked_ids(draft, path, guess, join.choices or guess.sheet.names)):
        join = namesake_join(attributes, guess.sheet, asked) or Join(layer.id, asked)
    if join.doubt:
        choices = " or ".join(f"--id {name}" for name in join.choices)
        draft.ask(
            f"{path} {join.doubt}, so it was not added. Name its column of plot IDs with "
            f"{choices or f'--id, out of {listing(guess.sheet.names, 12)}'}."
        )
        return None
    if not attributes.ids(join.layer).equals(attributes.ids(layer.id)):
        _rename_plots(draft, trial, path, join)
    return join.book


def _asked_ids(draft: Draft, path: Path, guess: Guess, choices: Sequence[str]) -> list[str] | None:
    return draft.questions.answer(
        f"Which column of {path} holds the plot IDs? ({listing(choices, 12)})",
        "",
        lambda text: [
            choose(name, guess.sheet.names, f"{path} has no column") for name in as_names(text)
        ],
    )


def _rename_plots(draft: Draft, trial: str, book: Path, join: Join) -> None:
    """Let the plots go by another attribute, as long as nothing refers to their IDs yet."""
    layer, settings = draft.layers[trial], draft.params.trials.get(trial)
    flights = [flight for flight in draft.params.flights.values() if flight.trial == trial]
    excluding = (
        layer.skip or (settings and settings.exclude) or any(f.exclude or f.table for f in flights)
    )
    overruled = draft.hints.id and join.layer != draft.hints.id
    if ((draft.books[trial] or excluding) and trial not in draft.reshaped) or overruled:
        raise AerotraitError(
            f"{book} goes with the {listing(join.layer)} of {layer.file}, but trial {trial} names "
            f"its plots by {listing(layer.id)}. Give the book a column of those, and name it with "
            f"--id; or change the id of trials.{trial}.plots and of its books in params.yaml."
        )
    draft.set_layer(trial, layer.model_copy(update={"id": join.layer}))
    count = len(draft.plots(trial))
    draft.editor.set(("trials", trial, "plots", "id"), one_or_list(join.layer))
    draft.added.done.append(
        f"Trial {trial}: its {count} plots now go by {listing(join.layer)}, as in {book}, and not "
        f"by {listing(layer.id)}."
    )


def _books_among(tables: list[Path], ids: list[str]) -> dict[Path, Guess]:
    """Those with traits or varieties. One that has features as well gives way to any other."""
    guesses = {}
    for path in tables:
        with suppress(AerotraitError):
            guess = recognise_table(path, ids)
            if guess.id and (guess.traits or variety_tag(guess.sheet.names)):
                guesses[path] = guess
    plain = {p: g for p, g in guesses.items() if Table(p, g, {}).kind((), True) != "features"}
    return plain if any(guess.traits for guess in plain.values()) else guesses
