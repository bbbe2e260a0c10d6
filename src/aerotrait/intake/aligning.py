"""Aligning a project's flights: params.yaml written, and a picture of whatever is in doubt."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, about, listing, raise_all
from aerotrait.core.files import replacing
from aerotrait.core.png import save_picture
from aerotrait.core.wording import SIMULATED, counted
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.intake.draft import Draft
from aerotrait.intake.previews import Preview
from aerotrait.placement.aligning.doubts import Doubt, doubts
from aerotrait.placement.aligning.guard import checked_flights
from aerotrait.placement.aligning.mending import align_trial
from aerotrait.placement.aligning.moves import Move, movable, write_move
from aerotrait.placement.aligning.network import Node
from aerotrait.placement.aligning.pictured import PicturedTrial
from aerotrait.placement.aligning.repeats import repeated_mosaics
from aerotrait.settings import paths
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.layers import Layer
from aerotrait.settings.schema.root import Params


@dataclass
class Alignment:
    moves: dict[str, dict[str, Move]] = field(default_factory=dict)
    """By flight and layer, the new keys of those that were moved."""
    done: list[str] = field(default_factory=list)
    """What was found, in sentences."""
    open_points: list[str] = field(default_factory=list)
    """What is in doubt and was left as it is, each with the way to settle it."""
    pictures: list[Path] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What would still stop `check`."""


def align_added(draft: Draft) -> None:
    """The flights that are new, or have new layers, once their files are in the project."""
    params, problems = draft.project.inspect()
    if params is None or problems:
        return
    before = {name: own.input_files() for name, own in draft.params.flights.items()}
    flights = (own for trial in params.trials for own in checked_flights(params, trial).items())
    if new := [name for name, own in flights if own.input_files() != before.get(name)]:
        try:
            found = Aligner(draft.project, params, new, is_thorough=False).run(write=True)
        except AerotraitError as error:
            found = Alignment(open_points=[str(error)])
        draft.added.done += found.done if found.moves else []
        draft.added.open_points += found.open_points or found.problems


@dataclass
class Aligner:
    """Aligns some flights. A `trusted` one lies on its plots once it has moved by `shift_m`."""

    project: ProjectFolder
    params: Params
    flights: Collection[str]
    trusted: str | None = None
    shift_m: tuple[float, float] = (0.0, 0.0)
    is_thorough: bool = True
    """Also ask where nothing shows a fault, but the plots cannot be seen."""
    found: Alignment = field(default_factory=Alignment)

    def run(self, write: bool) -> Alignment:
        editor, params = ParamsEditor(self.project / paths.PARAMS), self.params
        self._refuse(dict(repeated_mosaics(self.project, params)))
        with replacing(self.project / paths.ALIGN) as self.draft:
            self.draft.mkdir()
            for name in dict.fromkeys(params.flights[own].trial for own in self.flights):
                with about(f"Trial {name}"):
                    self._trial(name)
        if not self.found.pictures:
            (self.project / paths.ALIGN).rmdir()
        for name, layers in self.found.moves.items():
            for key, move in layers.items():
                write_move(editor, name, key, move)
        if write and self.found.moves:
            editor.save()
        return self.found

    def _refuse(self, faults: dict[str, str]) -> None:
        raise_all([*dict.fromkeys(faults[name] for name in self.flights if name in faults)])

    def _trial(self, name: str) -> None:
        if not (flights := checked_flights(self.params, name)).keys() & {*self.flights}:
            return
        trial = PicturedTrial(self.project, name, self.params.trials[name], flights)
        before = dict(trial.layers)
        for node, layer in before.items():
            if node.flight == self.trusted and any(self.shift_m):
                trial.replace_layer(node, Move.of(layer).nudged(*self.shift_m).applied_to(layer))
        judged = align_trial(trial, self.flights, self.trusted)
        self._refuse(judged.repeated)
        moved = [node for node, layer in trial.layers.items() if layer != before[node]]
        for node in moved:
            self._note(node, Move.of(trial.layers[node]))
        self._grounds(trial, moved)
        found = doubts(judged, self.flights, self.trusted)
        asked = [own for own in found if self.is_thorough or not own.is_usual]
        for doubt in asked:
            self._ask(trial, doubt)
        stopped = {n: why for n, why in judged.problems().items() if n in self.flights}
        self.found.problems += [f"Flight {flight}: {why}" for flight, why in stopped.items()]
        others = {*self.found.moves, *stopped, *(n for doubt in asked for n in doubt.flights)}
        left = [own for own in flights if own in self.flights and own not in others]
        held = (own for own in judged.seasons if own.anchor.pattern.axes or len(own.mains) > 1)
        known = {self.trusted, *(node.flight for own in held for node in own.mains)}
        for words, is_known in (("in place", True), ("with nothing to compare", False)):
            if own := [flight for flight in left if (flight in known) == is_known]:
                self.found.done.append(f"{counted(len(own), 'flight')} {words}: {listing(own, 3)}")

    def _note(self, node: Node, move: Move) -> None:
        self.found.moves.setdefault(node.flight, {})[node.key] = move
        east, north = move.shift_m
        words = [f"{abs(east):.2f} m {'east' if east >= 0 else 'west'}"]
        words += [f"{abs(north):.2f} m {'north' if north >= 0 else 'south'}"]
        words += [f"turned {move.turn_deg:.2f}°"] * (move.turn_deg != 0)
        words += [f"stretched {move.stretch - 1:.2%}"] * (move.stretch != 1)
        self.found.done.append(f"Moved {node.flight}, {node.key}: {', '.join(words)}")

    def _grounds(self, trial: PicturedTrial, moved: list[Node]) -> None:
        """A ground that is a flight's surface goes where that does."""
        surfaces = [trial.layers[node] for node in moved if node.key == "dsm"]
        for name, flight in trial.flights.items():
            ground = movable(flight).get("ground") if name in self.flights else None
            for own in surfaces:
                if ground and own.input_files() == ground.input_files():
                    self._note(Node(name, "ground"), Move.of(own))
                    break

    def _ask(self, trial: PicturedTrial, doubt: Doubt) -> None:
        text, layer = doubt.text, doubt.node and trial.layers[doubt.node]
        if doubt.node and isinstance(layer, Layer):
            with suppress(AerotraitError):
                text += f" See {self._draw(trial, doubt.node, layer, doubt).as_posix()}."
        self.found.open_points.append(text)

    def _draw(self, trial: PicturedTrial, node: Node, layer: Layer, doubt: Doubt) -> Path:
        preview, views = Preview(trial.plots.set_index("plot_id").geometry), {}
        choices = {str(at): own for at, own in enumerate(doubt.shifts_m, 1)}
        for label, shift in (choices or {"as it lies": (0.0, 0.0)}).items():
            own = layer.model_copy(update={"shift_m": Move.of(layer).nudged(*shift).shift_m})
            views[label] = preview.views(own, open_mosaic(own), pd.Index([]), whole=True)
        title = f"Flight {node.flight}, {node.key}"
        title += f" [{SIMULATED}]" if self.project.is_simulated(layer) else ""
        file = paths.ALIGN / f"{node.flight}.{node.key}.png"
        save_picture(preview.sheet(views, title), self.draft / file.name)
        self.found.pictures.append(self.project / file)
        return file
