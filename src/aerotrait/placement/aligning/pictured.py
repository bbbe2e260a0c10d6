"""A trial's flights as views and matches, each made once and kept under its digests."""

import threading
import weakref
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial

import numpy as np
import pandas as pd

from aerotrait.core.digests import array_digest, code_digest, content_digest, digest_of
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.parallel import parallel_map
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.measurements import read_records
from aerotrait.field.tables.headings import variety_tag
from aerotrait.field.tables.labels import spelling_keys, without_gaps
from aerotrait.imagery.mosaic import pivot
from aerotrait.placement.aligning.matching import Match, match
from aerotrait.placement.aligning.moves import Movable, movable
from aerotrait.placement.aligning.network import Node
from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.aligning.site import Site
from aerotrait.placement.aligning.views import GREEN, OTHER, TALL, View, kind_of, read_view
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.trials import Buffer, Trial

_VIEWS_HELD = 16


class PicturedTrial:
    """The layers that can be read. Why another cannot is in `unread`."""

    def __init__(
        self, project: ProjectFolder, name: str, trial: Trial, flights: Mapping[str, Flight]
    ) -> None:
        self.project, self.name, self.trial = project, name, trial
        self.flights = dict(sorted(flights.items(), key=lambda own: (own[1].date, own[0])))
        self.layers: dict[Node, Movable] = {
            Node(flight, key): layer
            for flight, own in self.flights.items()
            for key, layer in sorted(movable(own).items(), key=_main_first)
            if key != "ground"
        }
        self.plots = read_plots(trial.plots.model_copy(update={"buffer_m": Buffer()}))
        if self.plots.crs is None:
            self._take_imagery_crs()
        self.site = Site.of(self.plots.geometry)
        self.unread: dict[Node, str] = {}
        self.blank: list[Node] = []
        """Those that show nothing on the site's tiles."""
        # In a cycle, the views of many trials would pile up until garbage is next collected.
        self.view = lru_cache(_VIEWS_HELD)(partial(PicturedTrial._view, weakref.proxy(self)))
        self._on_disk = threading.RLock()
        """Layers may share a file's digest, and NumPy reads archives in one thread at a time."""
        self._folder = project.cache / "aligning" / name
        self._digests: dict[Node, str] = {}
        self._covered: dict[Node, np.ndarray] = {}
        stored = self._folder / "matches.json"
        self._stored: dict[str, list[float]] = read_json(stored) if stored.exists() else {}
        self._used: dict[str, list[float]] = {}

    def _take_imagery_crs(self) -> None:
        with suppress(AerotraitError):
            rasters = (layer for own in self.flights.values() for layer in own.rasters().values())
            if (first := next(rasters, None)) and (crs := pivot(first).crs):
                self.plots = self.plots.set_crs(crs.to_wkt())

    def replace_layer(self, node: Node, layer: Movable) -> None:
        self.layers[node] = layer
        self._digests.pop(node, None)
        self._covered.pop(node, None)
        self.view.cache_clear()

    def readable(self) -> dict[str, list[Node]]:
        """By flight, in order of date, the layers that show the trial; the main one first."""
        found: dict[str, list[Node]] = {}
        self.blank, nodes, label = [], list(self.layers), f"Looking at the flights of {self.name}"
        looked = parallel_map(self._shows_trial, nodes, label, threads=True)
        for node, shows in zip(nodes, looked, strict=True):
            if isinstance(shows, AerotraitError):
                self.unread[node] = str(shows)
            else:
                (found.setdefault(node.flight, []) if shows else self.blank).append(node)
        return found

    def _shows_trial(self, node: Node) -> bool | AerotraitError:
        try:
            return bool(np.isfinite(self.view(node).crop).any())
        except AerotraitError as error:
            return error

    def covered(self, node: Node) -> np.ndarray:
        """The centres of the plots that a layer shows. Its turn says nothing of plots elsewhere."""
        if node not in self._covered:
            seen = np.isfinite(self.site.sampled(self.view(node).crop, self.site.centres))
            self._covered[node] = self.site.centres[seen if seen.any() else ~seen]
        return self._covered[node]

    def distance_m(self, node: Node, offset: Offset) -> float:
        return self.site.distance_m(offset, self.covered(node))

    def lost(self, node: Node, offset: Offset) -> float:
        return self.site.lost(offset, self.covered(node))

    def match(self, first: Node, second: Node) -> Match:
        key = digest_of(self._digest(first), self._digest(second))
        if key not in self._stored:
            found = match(self.site, self.view(first), self.view(second))
            shift, twist = found.offset.shift, found.offset.twist
            parts = shift.real, shift.imag, twist.real, twist.imag
            self._stored[key] = [*parts, found.peak, found.rival, found.unmoved]
        east, north, stretch, turn, *scores = self._used[key] = self._stored[key]
        return Match(Offset(complex(east, north), complex(stretch, turn)), *scores)

    def keep(self) -> None:
        """Store the matches that were asked for, and no older ones."""
        write_json(dict(sorted(self._used.items())), self._folder / "matches.json")

    @cached_property
    def varieties(self) -> np.ndarray:
        """A number for each plot's variety, or -1."""
        names = pd.Series(None, self.plots["plot_id"], "str")
        if tag := variety_tag(self.trial.plot_tags()):
            if tag in self.plots:
                names = self.plots.set_index("plot_id")[tag]
            books = [
                b.model_copy(update={"columns": {}}) for b in self.trial.records if tag in b.tags
            ]
            # What is wrong with a field book is said where its records are read.
            with suppress(AerotraitError):
                if books and names.hasnans:
                    tagged = self.trial.model_copy(update={"records": books})
                    tags = read_records(tagged, {}, self.plots, None).tags
                    names = names.fillna(tags.set_index("plot_id")[tag])
        return np.asarray(pd.factorize(spelling_keys(without_gaps(names)))[0])

    def _digest(self, node: Node) -> str:
        with self._on_disk:
            if node not in self._digests:
                parts = *self._setting, node.key, self.layers[node]
                self._digests[node] = content_digest(*parts, cache_dir=self.project.cache)
            return self._digests[node]

    @cached_property
    def _setting(self) -> tuple[object, ...]:
        grid = self.site.grid
        where = [*grid.transform, *self.site.tile_shape, array_digest(self.site.tiles)]
        return code_digest(match.__module__), where, grid.crs and grid.crs.to_wkt()

    def _view(self, node: Node) -> View:
        file, layer = self._folder / f"{node.flight}.{node.key}.npz", self.layers[node]
        if file.exists():
            with self._on_disk, np.load(file) as stored:
                if stored["digest"] == self._digest(node):
                    return View(stored["planes"], kind_of(layer), float(stored["pixel_m"]))
        found = read_view(self.site, layer)
        with replacing(file) as draft, draft.open("wb") as stream:
            np.savez(stream, digest=self._digest(node), planes=found.planes, pixel_m=found.pixel_m)
        return found


def _main_first(entry: tuple[str, Movable]) -> tuple[bool, int]:
    key, layer = entry
    return key == "mask", (GREEN, TALL, OTHER).index(kind_of(layer))
