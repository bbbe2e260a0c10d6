"""Adding a plot layer, which starts a trial."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.recognise import Guess, recognise_layer, recognise_table
from aerotrait.field.tables import headings
from aerotrait.field.tables.cells import is_table, is_vector
from aerotrait.field.tables.columns import position_pairs
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key
from aerotrait.intake.draft import Draft, as_name, one_or_list
from aerotrait.intake.questions import UnsaidError
from aerotrait.settings import paths
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.trials import PlotLayer

_FEWEST_PLOTS_IN_A_FOLDER = 4


def add_plots(draft: Draft, files: list[Path], inside: list[Path]) -> None:
    """Add the layer among the `files` given by name, or else the one `inside` the folders."""
    guesses = {path: recognise_layer(path) for path in files if is_vector(path)}
    vectors = list(filter(is_vector, inside))
    meant = draft.trial or (next(iter(draft.layers)) if len(draft.layers) == 1 else None)
    awaited = draft.awaits_shapes(meant)
    has_layer = draft.trial in draft.layers if draft.trial else draft.layers
    if not guesses and (awaited or not has_layer):
        guesses = _one_of(draft, _layers_among(vectors))
        guesses = guesses or _tables_of_points(files, bool(draft.hints.size_m))
    for path in vectors:
        if draft.intake.same(path, *(layer.file for layer in draft.layers.values())):
            draft.ledger.account_for(path)
        else:
            draft.ledger.leave(path, "was not taken for a plot layer: if it is one, add it by name")
    if len(guesses) > 1:
        raise AerotraitError(
            f"There are several plot layers: {listing(guesses)}. Name the right one as well, "
            "or add each trial's files by themselves, with --trial NAME."
        )
    for path, guess in guesses.items():
        draft.ledger.account_for(path)
        same = [name for name, own in draft.layers.items() if draft.intake.same(path, own.file)]
        if not draft.trial and len(same) == 1:
            draft.trial = same[0]
        if draft.trial in same:
            draft.added.done.append(f"{path} is the plot layer of trial {draft.trial} already.")
        elif meant and awaited:
            draft.trial, draft.reshaped[meant] = meant, draft.layers[meant]
            _start_trial(draft, path, guess)
        elif draft.trial in draft.layers and draft.layers[draft.trial].shapeless:
            raise AerotraitError(
                f"Trial {draft.trial} has its plots from a table. To give them shapes, name "
                f"{path} under trials.{draft.trial}.plots in params.yaml, with the same IDs."
            )
        elif draft.trial in draft.layers or (draft.layers and not draft.trial):
            found = f"{path} is a plot layer, and the project has one for {listing(draft.layers)}."
            remedy = "Give the new trial a name with --trial, or replace the old file under"
            question = f"{found} What is the new trial called?"
            raise UnsaidError(f"{found} {remedy} data/plots.", "trial", question)
        else:
            _start_trial(draft, path, guess)


def _start_trial(draft: Draft, path: Path, guess: Guess) -> None:
    hints = draft.hints
    if not (ids := hints.id or guess.id):
        choices = listing(guess.sheet.names, 30)
        question = f"What holds the plot IDs in {path}?"
        raise UnsaidError(
            f"{question} Choose --id from: {choices}.", "id", f"{question} ({choices})"
        )
    if is_vector(path) and guess.sheets and not hints.layer:
        raise UnsaidError(
            f"{path} has several layers. Choose --layer from: {listing(guess.sheets)}.",
            "layer",
            f"Which layer of {path} has the plots? ({listing(guess.sheets)})",
            guess.sheet.cells.name,
        )
    if (points := guess.has_shapes("Point")) and not hints.size_m:
        raise UnsaidError(
            f"{path} holds points. Give the side of their quadrats with --size-m.",
            "size_m",
            f"{path} holds points. How long is the side of their quadrats, in metres?",
        )
    keys: dict[str, Any] = {"id": one_or_list(ids)}
    keys |= {"layer": one_or_list(hints.layer)} if hints.layer else {}
    keys |= {"size_m": hints.size_m} if points else {}
    keys |= {key: value for key, value in guess.spelling.items() if key in PlotLayer.model_fields}
    draft.trial = trial = draft.trial or as_name(draft.project.root.absolute().name)
    draft.set_layer(trial, parse_settings(PlotLayer, {"file": path, **keys}))
    count = len(draft.plots(trial))
    target = draft.intake.take_once(path, paths.PLOTS / trial)
    draft.editor.set(("trials", trial, "plots"), {"file": target, **keys})
    draft.added.done.append(f"Trial {trial}: {count} plots from {path}, by {listing(ids)}.")


def _layers_among(vectors: list[Path]) -> dict[Path, Guess]:
    """A survey has other vector files too: bounds, contours, zones and the cameras' positions."""
    guesses = {}
    for path in vectors:
        with suppress(AerotraitError):
            guess = recognise_layer(path)
            if len(guess.ids) >= _FEWEST_PLOTS_IN_A_FOLDER and guess.has_shapes("Polygon"):
                guesses[path] = guess
    named = {p: g for p, g in guesses.items() if g.id and name_key(g.id[0]) in headings.PLOT}
    return named or guesses


def _one_of(draft: Draft, guesses: dict[Path, Guess]) -> dict[Path, Guess]:
    """Of several drawings of the same plots, the only one that says where on Earth they lie."""
    if len(guesses) < 2:
        return guesses
    plots = {}
    for path, guess in guesses.items():
        with suppress(AerotraitError):
            plots[path] = read_plots(PlotLayer(file=path, id=guess.id or []))
    placed = [path for path, own in plots.items() if own.crs]
    ranked = list(dict.fromkeys([*placed, *plots, *guesses]))
    chosen = draft.questions.pick("Which is the plot layer?", ranked)
    alike = len({frozenset(id_keys(own.ids)) for own in guesses.values()}) == 1
    if not (chosen := chosen or (placed[0] if alike and len(placed) == 1 else None)):
        return guesses
    return {chosen: guesses[chosen]}


def _tables_of_points(files: list[Path], sized: bool) -> dict[Path, Guess]:
    """With a size, or else without the rows and columns that would place the plots as well."""
    tables = {path: recognise_table(path) for path in filter(is_table, files)}
    points = {path: guess for path, guess in tables.items() if guess.has_shapes("Point")}
    return {path: own for path, own in points.items() if sized or not position_pairs(own.sheet)}
