"""One trial in the editor: what is on disk, what has been done to it since, and undoing that."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import geopandas as gpd
import pandas as pd
from ruamel.yaml import YAML

from aerotrait.core.digests import digest_of, input_digest
from aerotrait.core.errors import AerotraitError, listing, raise_all, suggestion
from aerotrait.editor.outlines import Outlines
from aerotrait.editor.plane import Plane
from aerotrait.editor.tiles import Picture
from aerotrait.editor.variety_names import book_varieties
from aerotrait.field.plots.layer import excluded_ids, skipped_ids
from aerotrait.imagery.pixel_grid import true_crs
from aerotrait.imagery.recognise import for_crop
from aerotrait.intake.draft import as_name
from aerotrait.settings import paths
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.params import inspect_mapping
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.layers import Layer
from aerotrait.settings.schema.root import Params
from aerotrait.settings.schema.trials import Exclusion, Trial

Edit = Callable[[ParamsEditor], None]
_UNDONE_STEPS = 100
_NO_LAYER_YET = {"file": (paths.PLOTS / "not drawn yet.gpkg").as_posix(), "id": "plot_id"}


@dataclass(frozen=True, eq=False)
class State:
    text: str
    """params.yaml with the `edits`."""
    trial: Trial
    flights: dict[str, Flight]
    """Those of the trial, by date."""
    outlines: Outlines | None
    edits: tuple[Edit, ...] = ()
    corners: tuple[tuple[float, float], ...] = ()
    """On the page, those from which the plots were drawn."""
    doubtful: dict[str, str] = field(default_factory=dict)
    """By plot ID, why the last fit had nothing to go by."""

    @property
    def exclusions(self) -> dict[str, Exclusion]:
        """That of the trial, under "", and those of its flights."""
        own = {"": self.trial.exclude} | {n: flight.exclude for n, flight in self.flights.items()}
        return {scope: exclusion for scope, exclusion in own.items() if exclusion}


@dataclass(frozen=True)
class View:
    """A layer that can be looked at. A mosaic that is not in the project has no `flight`."""

    flight: str
    key: str
    layer: Layer

    @property
    def to_fit(self) -> Layer:
        return self.layer if self.flight else for_crop(self.layer)

    @property
    def mark(self) -> str:
        """It changes with anything that changes the picture."""
        return digest_of(self.flight, self.key, self.layer)


class Workbench:
    def __init__(self, project: ProjectFolder, trial: str | None, mosaic: Layer | None) -> None:
        self.project, self.mosaic, self.revision = project, mosaic, 0
        params = self.params(ParamsEditor(project / paths.PARAMS), None)
        self.name = _chosen(params, trial, as_name(project.root.resolve().name), bool(mosaic))
        self.picture = lru_cache(32)(self._picture)
        self.seen: dict[str, View] = {}
        """Every view that the page has been told of, by its mark."""
        self.lent = pd.Series(dtype="str")
        """Varieties from a table that the user chose on the page."""
        self._shapes: tuple[object, tuple[gpd.GeoSeries, gpd.GeoSeries]] | None = None
        self.notes = self.load()
        self.plane = Plane.of(self._first_picture().extent)

    def load(self) -> list[str]:
        """Start from the files as they are. Returns what the user should know about them."""
        editor, notes = ParamsEditor(self.project / paths.PARAMS), []
        state = self.state_of(editor, None)
        if not self.mosaic and not any(own.rasters() for own in state.flights.values()):
            raise AerotraitError(f"The trial {self.name} has no mosaic any more.")
        layer, booked = state.trial.plots, [pd.Series(dtype="str")]
        exists = layer.file.exists()
        digest = input_digest(layer.file) if exists else None
        earlier = Outlines.read(layer) if exists else None
        if not exists and not layer.file.match(_NO_LAYER_YET["file"]):
            notes.append(f"{layer.file} does not exist. Draw the plots, or run `dvc pull`.")
        for book in state.trial.records:
            try:
                booked.append(book_varieties(book))
            except AerotraitError as error:
                notes.append(f"No varieties could be read: {error}")
        self.ruled_out = {
            scope: excluded_ids(layer, Exclusion(where=own.where))
            for scope, own in state.exclusions.items()
            if exists and own.where
        }
        """For the trial ("") and each flight, the plots that `exclude.where` leaves out."""
        self.skipped = sorted(skipped_ids(layer)) if exists else []
        self.earlier, self.layer_digest, self.booked = earlier, digest, pd.concat(booked)
        self.saved = self.state = replace(state, outlines=None if layer.shapeless else earlier)
        self.past: deque[State] = deque(maxlen=_UNDONE_STEPS)
        self.undone: list[State] = []
        self.revision += 1
        return notes

    def params(self, editor: ParamsEditor, trial: str | None) -> Params:
        """The settings in an editor, with a stand-in for each plot layer that is yet to come."""
        raw = YAML(typ="safe").load(editor.text()) or {}
        trials = raw["trials"] = raw.get("trials") or {}
        common = editor.get("defaults", "trials", "plots") or {}
        for name in filter(None, [*trials, trial]) if isinstance(trials, dict) else ():
            if isinstance(own := trials.get(name) or {}, dict):
                stand_in = {key: text for key, text in _NO_LAYER_YET.items() if key not in common}
                trials[name] = own | {"plots": own.get("plots") or stand_in}
        params, problems = inspect_mapping(raw, editor.path, self.project.root)
        raise_all([] if params else problems)
        assert params is not None
        return params

    def state_of(self, editor: ParamsEditor, outlines: Outlines | None) -> State:
        params = self.params(editor, self.name)
        flights = sorted(params.flights.items(), key=lambda pair: (pair[1].date, pair[0]))
        own = {name: flight for name, flight in flights if flight.trial == self.name}
        return State(editor.text(), params.trials[self.name], own, outlines)

    def change(self, edit: Edit | None = None, **changes: Any) -> None:
        """Take one step that can be undone. One that gives no valid plots is refused."""
        state = replace(self.state, **changes)
        if edit:
            editor = ParamsEditor(self.project / paths.PARAMS, state.text)
            edit(editor)
            new = self.state_of(editor, None)
            edits = (*state.edits, edit)
            state = replace(state, text=new.text, trial=new.trial, flights=new.flights, edits=edits)
        if state.outlines and (lost := self.shapes(state)[1].isna()).any():
            raise AerotraitError(f"That would part the crop rows of {listing(lost.index[lost])}.")
        self.past.append(self.state)
        self.state, self.undone, self.revision = state, [], self.revision + 1

    def undo(self) -> None:
        if self.past:
            self.undone.append(self.state)
            self.state, self.revision = self.past.pop(), self.revision + 1

    def redo(self) -> None:
        if self.undone:
            self.past.append(self.state)
            self.state, self.revision = self.undone.pop(), self.revision + 1

    def shapes(self, state: State) -> tuple[gpd.GeoSeries, gpd.GeoSeries]:
        """The plots before and after their buffer, by ID."""
        if state.outlines is None:
            raise AerotraitError("There are no plots yet. Click the four corners, and draw them.")
        settings = state.outlines, state.trial.plots
        if self._shapes is None or self._shapes[0] != settings:
            outlines, layer = settings
            self._shapes = settings, (outlines.whole(layer), outlines.measured(layer))
        return self._shapes[1]

    def views(self) -> list[View]:
        flights = self.state.flights
        views = [View(n, *layer) for n, own in flights.items() for layer in own.rasters().items()]
        views += [View("", "mosaic", self.mosaic)] if self.mosaic else []
        self.seen |= {view.mark: view for view in views}
        return views

    def view(self, flight: str, key: str) -> View:
        for view in self.views():
            if (view.flight, view.key) == (flight, key):
                return view
        raise AerotraitError(f"The flight {flight} has no layer {key}.")

    def _picture(self, mark: str) -> Picture:
        plots = self.saved.outlines
        assumed = true_crs(plots.features.geometry[plots.features.index != ""]) if plots else None
        return Picture(self.seen[mark].layer, assumed, self.project.cache / "editor")

    def _first_picture(self) -> Picture:
        """That of the mosaic given by name, or of the first layer that opens."""
        errors = []
        for view in self.views()[-1 if self.mosaic else 0 :]:
            try:
                return self.picture(view.mark)
            except AerotraitError as error:
                errors.append(error)
        raise errors[0]


def _chosen(params: Params, trial: str | None, fresh: str, has_mosaic: bool) -> str:
    """The trial to edit. With a mosaic of its own, it may be a new one."""
    flown = list(dict.fromkeys(own.trial for own in params.flights.values() if own.rasters()))
    choices = (flown or list(params.trials) or [fresh]) if has_mosaic else flown
    if not choices:
        raise AerotraitError(
            "The project has no mosaic to show. Add a flight, or name a file with --mosaic."
        )
    if trial is None and len(choices) > 1:
        raise AerotraitError(f"Choose --trial from: {listing(choices)}.")
    if trial and trial not in choices and not has_mosaic:
        raise AerotraitError(f'No trial "{trial}" has a mosaic. {suggestion(trial, choices)}')
    return trial or choices[0]
