"""Adding flights to the trials that they cover."""

import datetime as dt
import re
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from typing import Any

import shapely

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import FLIGHT_APART_DAYS
from aerotrait.imagery.inference import Inference
from aerotrait.imagery.kinds import kind_of_bands
from aerotrait.imagery.pixel_grid import true_crs
from aerotrait.imagery.recognise import Recognised
from aerotrait.intake.band_order import BandOrders
from aerotrait.intake.draft import Draft, as_name
from aerotrait.intake.questions import UnsaidError
from aerotrait.intake.sorting import (
    Found,
    FoundFlight,
    dated_rasters,
    flights_of_a_day,
    named_in_full,
)
from aerotrait.settings import paths
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.layers import INDEX, Layer, Layers

Place = tuple[str, ...]
"""The keys that lead to a layer in params.yaml."""


def add_flights(draft: Draft, given: list[Path], scenes: set[Path], in_place: bool) -> None:
    """Add the rasters among the files and folders, but for the files of `scenes`."""
    days: dict[tuple[str, dt.date], list[Found]] = defaultdict(list)
    flown = {
        trial: {flight.date for flight in draft.params.flights.values() if flight.trial == trial}
        for trial in draft.layers
    }
    elsewhere = []
    for found, date in dated_rasters(draft, given, scenes).items():
        if trial := _trial_of(draft, found.file, date, flown):
            days[trial, date].append(found)
            flown[trial].add(date)
        else:
            elsewhere.append(found.file.path)
    if elsewhere:
        draft.ask(
            f"No plot lies on {named_in_full(elsewhere)}. If that is another field, add it with "
            "its plot layer and --trial NAME; if not, check the layers' coordinate systems.",
            *elsewhere,
        )
    flights = [
        (trial, flight)
        for (trial, date), files in sorted(days.items())
        for flight in flights_of_a_day(draft, date, files)
    ]
    if draft.hints.name and len(flights) > 1:
        raise AerotraitError(f"--name is for one flight, and these are {len(flights)}.")
    stacks = (own.layers["multispectral"][0] for _, own in flights if "multispectral" in own.layers)
    orders = BandOrders(draft, [file.path for file in stacks if not file.bands])
    for trial, flight in flights:
        _add_flight(draft, trial, flight, in_place, orders)


def _trial_of(
    draft: Draft, file: Recognised, date: dt.date, flown: dict[str, set[dt.date]]
) -> str | None:
    """The trial that lies under a raster in that season, or None if none lies under it."""
    raster, grid = file.path, file.grid
    frame = shapely.box(0, 0, grid.width, grid.height)
    shaped = [trial for trial in draft.trials("A flight") if not draft.layers[trial].shapeless]
    if not shaped:
        raise AerotraitError(
            f"{raster} needs the plots' shapes, and a table gives only their rows and columns. Add "
            "the plot layer with it, or draw one with `aerotrait grid`."
        )
    under = [
        trial
        for trial in shaped
        if shapely.intersects(grid.locate(draft.plots(trial).geometry), frame).any()
    ]
    fitting = [
        trial
        for trial in under
        if draft.hints.trial
        or all(abs((date - day).days) <= FLIGHT_APART_DAYS for day in flown[trial])
    ]
    if len(fitting) > 1:
        found = f"{raster} covers {listing(fitting)}."
        raise UnsaidError(
            f"{found} Add it to each with --trial.", "trial", f"{found} Which is it of?"
        )
    if under and not fitting:
        found = f"{raster} is of {date}, another season than the flights of {listing(under)}."
        raise UnsaidError(
            f"{found} A new season is a new trial: add its flights and its plot layer with "
            "--trial NEW_NAME.",
            "trial",
            f"{found} What is the new trial called?",
            as_name(re.sub(r"_?\d*$", f"_{date.year}", under[0], count=1)),
        )
    return next(iter(fitting), None)


def _add_flight(
    draft: Draft, trial: str, flight: FoundFlight, in_place: bool, orders: BandOrders
) -> None:
    flights, hints = draft.params.flights, draft.hints
    same_day = [
        name for name, own in flights.items() if (own.trial, own.date) == (trial, flight.date)
    ]
    fresh = as_name("_".join(filter(None, (trial, flight.date.isoformat(), flight.source))))
    name = hints.name or (same_day[0] if len(same_day) == 1 and not flight.source else fresh)
    if name not in flights:
        _refuse_twin(draft, trial, flight)
        draft.editor.set(("flights", name), {"trial": trial, "date": flight.date})
    elif name not in same_day:
        raise AerotraitError(f"There is a flight {name} of another day or trial. Choose a --name.")
    for tag, value in (hints.tags or {}).items():
        draft.editor.set(("flights", name, "tags", tag), value)
    present = flights[name].rasters() if name in flights else {}
    for key, files in flight.layers.items():
        draft.ledger.account_for(*(file.path for file in files))
        place = ("flights", name, *_place_of(key))
        is_new = _is_new(draft, name, key, present.get(key), files)
        if is_new:
            _set_files(draft, place, files, in_place)
        colours = key == "rgb" and kind_of_bands(hints.bands or ()) == "rgb"
        if unnamed := (key == "multispectral" or colours) and not files[0].bands:
            unnamed = _set_bands(draft, place, files[0].path, orders)
        if is_new or unnamed:
            _set_inferred(draft, trial, place, files)
    draft.added.done.append(f"Flight {name}: {listing(flight.layers)}.")


def _refuse_twin(draft: Draft, trial: str, flight: FoundFlight) -> None:
    key, files = next(pair for pair in flight.layers.items() if pair[0] != "ground")
    for name, other in draft.params.flights.items():
        layer = other.rasters().get(key) if other.trial == trial else None
        if layer and draft.intake.same(files[0].path, *layer.input_files()):
            raise AerotraitError(
                f"{files[0].path} is in flight {name} already, dated {other.date}. To change that "
                "flight, edit it in params.yaml."
            )


def _is_new(
    draft: Draft, name: str, key: str, layer: Layer | None, files: list[Recognised]
) -> bool:
    """Whether a layer is to be written: it is not there yet, or these files complete it."""
    present = [path for path in layer.input_files() if path.exists()] if layer else []
    given = [file.path for file in files]
    if present and all(draft.intake.same(path, *present) for path in given):
        return False
    if not all(draft.intake.same(path, *given) for path in present):
        raise AerotraitError(
            f"Flight {name} has other files as its {key} layer than {listing(given, 3)}. To add "
            "bands or tiles, give all of the layer's files together. To replace one, copy it over "
            f"the old one in {paths.FLIGHTS.as_posix()}. For a second flight, give a --name."
        )
    return True


def _place_of(key: str) -> Place:
    """Where a flight's entry has the raster of that key."""
    return ("index", key.removeprefix(INDEX)) if key.startswith(INDEX) else (key,)


def _keys_at(draft: Draft, *place: str) -> dict[str, Any]:
    """What is written for a layer besides its files."""
    own = draft.editor.get(*place)
    return {k: own[k] for k in own if not k.startswith("file")} if isinstance(own, dict) else {}


def _sources(files: list[Recognised], targets: list[Path]) -> dict[str, Any]:
    bands = [file.bands[0] for file in files if file.is_band and file.bands]
    if len(set(bands)) == len(files):
        return {"files": dict(zip(bands, targets, strict=True))}
    return {"file": targets[0]} if len(files) == 1 else {"files": targets}


def _set_files(draft: Draft, place: Place, files: list[Recognised], in_place: bool) -> None:
    clash = len({file.path.name for file in files}) < len(files)
    folder = paths.FLIGHTS / place[1]
    targets = [
        draft.intake.take(file.path, folder / (str(at) if clash else ""), in_place)
        for at, file in enumerate(files)
    ]
    kept, indices = _keys_at(draft, *place), files[0].indices
    band = {"band": indices.index(place[-1]) + 1} if len(indices) > 1 else {}
    draft.editor.set(place, _sources(files, targets) | band | kept)


def _set_inferred(draft: Draft, trial: str, place: Place, files: list[Recognised]) -> None:
    """Write down what the files show. What they leave open, `aerotrait check` asks for."""
    stated = _keys_at(draft, "defaults", "flights", *place[2:]) | _keys_at(draft, *place)
    entry = _sources(files, [file.path for file in files]) | stated
    for key in reversed(place[2:]):
        entry = {key: entry}
    with suppress(AerotraitError):
        (layer,) = parse_settings(Layers, entry).rasters().values()
        for key, value in (
            Inference(layer, true_crs(draft.plots(trial).geometry)).new_keys().items()
        ):
            _set_key(draft, place, key, value)


def _set_key(draft: Draft, place: Place, key: str, value: Any) -> None:
    if isinstance(bare := draft.editor.get(*place), str):
        draft.editor.set(place, {"file": bare})
    draft.editor.set((*place, key), value)


def _set_bands(draft: Draft, place: Place, file: Path, orders: BandOrders) -> bool:
    """Whether an order was written. Only --bands replaces one."""
    places = place, ("defaults", "flights", place[2])
    if not draft.hints.bands and any(draft.editor.get(*own, "bands") for own in places):
        return False
    if bands := orders.of(file):
        _set_key(draft, place, "bands", list(bands))
    return bool(bands)
