"""What goes into the report's interactive map: its layers, and the mosaics under them."""

from collections.abc import Mapping, Sequence
from typing import Any

from aerotrait.core.digests import code_digest, digest_of, input_digests
from aerotrait.core.files import read_json, write_json
from aerotrait.core.progress import track
from aerotrait.core.wording import SIMULATED
from aerotrait.datasets.trial import Trial
from aerotrait.imagery.overview import overview
from aerotrait.pipeline.reporting.fields import StoredMap, Trials, latest_first
from aerotrait.report import viewer
from aerotrait.report.viewer import Layer
from aerotrait.settings import paths
from aerotrait.settings.schema.flights import Flight

# These keep the page small enough to mail. The maps' own folders hold everything.
MOST_VALUES = 500_000
MOST_MOSAICS = 4
_MOSAIC_PX = 2000


def viewer_data(maps: Sequence[StoredMap], trials: Trials) -> dict[str, Any] | None:
    flights = {name: f for own in maps for name, f in own.plan.survey.flights.items()}
    layers = [layer for own in maps for layer in own.layers.values()]
    if not layers:
        return None
    kept: list[Layer] = []
    for tier in latest_first(layers, flights):
        if kept and sum(len(layer.rows) for layer in kept + tier) > MOST_VALUES:
            break
        kept += tier
    backdrops = _backdrops(kept, flights)
    shown = list(dict.fromkeys(backdrops.values()))
    order = {
        key: at for at, key in enumerate(dict.fromkeys((own.map, own.column) for own in layers))
    }
    kept.sort(key=lambda own: (order[own.map, own.column], own.trial, flights[own.flight].date))
    cut = "Earlier flights are in each map's plots.csv." if len(kept) < len(layers) else ""
    return {
        "layers": [viewer.layer_data(layer) for layer in kept],
        "fields": {name: viewer.field_data(trials[name].plots) for name in {o.trial for o in kept}},
        "pictures": {
            name: _mosaic(flights[name], trials[flights[name].trial])
            for name in track(shown, "Reading mosaics", len(shown))
        },
        "backdrops": backdrops,
        "scales": viewer.scales(),
        "simulated": SIMULATED,
        "note": cut,
    }


def _backdrops(layers: Sequence[Layer], flights: Mapping[str, Flight]) -> dict[str, str]:
    """For each flight, the one whose mosaic it is drawn over: its own, or its trial's nearest."""
    used = {layer.flight: flights[layer.flight] for layer in layers}
    chosen: dict[str, Flight] = {}
    for name, flight in used.items():
        is_first = all(own.trial != flight.trial for own in chosen.values())
        if _imagery(flight) and (is_first or len(chosen) < MOST_MOSAICS):
            chosen[name] = flight
    return {
        name: min(near, key=lambda own: (abs(chosen[own].date - flight.date), own != name))
        for name, flight in used.items()
        if (near := [own for own in chosen if chosen[own].trial == flight.trial])
    }


def _imagery(flight: Flight) -> Any:
    return flight.rgb or flight.multispectral or next(iter(flight.rasters().values()), None)


def _mosaic(flight: Flight, trial: Trial) -> Any:
    """A mosaic's picture. It is cached, since a large file may have to be read whole for it."""
    inputs = (_imagery(flight), trial.settings.plots)
    digests = [input_digests(own, paths.CACHE) for own in inputs]
    key = digest_of(inputs, digests, _MOSAIC_PX, code_digest(viewer.__name__))
    if not (file := paths.CACHE / "backdrops" / key).exists():
        plots = trial.plots.geometry
        write_json(viewer.picture_data(overview(inputs[0], _MOSAIC_PX, plots), plots), file)
    return read_json(file)
