"""Adding flights to the trials that they cover."""

import datetime as dt
from collections import defaultdict
from pathlib import Path
from typing import Any

import shapely

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import FLIGHT_APART_DAYS
from aerotrait.imagery.bands import RGB
from aerotrait.imagery.header import Header
from aerotrait.imagery.recognise import Recognised
from aerotrait.intake.draft import Draft, as_name
from aerotrait.intake.sorting import (
    Found,
    FoundFlight,
    dated_rasters,
    flights_of_a_day,
    named_in_full,
)
from aerotrait.settings import paths
from aerotrait.settings.schema.layers import BANDS, INDEX, Layer


def add_flights(draft: Draft, given: list[Path], in_place: bool) -> None:
    days: dict[tuple[str, dt.date], list[Found]] = defaultdict(list)
    flown = {
        trial: {flight.date for flight in draft.params.flights.values() if flight.trial == trial}
        for trial in draft.layers
    }
    elsewhere = []
    for found, date in dated_rasters(draft, given).items():
        if trial := _trial_of(draft, found.file.path, date, flown):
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
    for trial, flight in flights:
        _add_flight(draft, trial, flight, in_place)


def _trial_of(
    draft: Draft, raster: Path, date: dt.date, flown: dict[str, set[dt.date]]
) -> str | None:
    """The trial that lies under a raster in that season, or None if none lies under it."""
    grid = Header(raster).grid
    frame = shapely.box(0, 0, grid.width, grid.height)
    under = [
        trial
        for trial in draft.trials("A flight")
        if shapely.intersects(grid.locate(draft.plots(trial).geometry), frame).any()
    ]
    fitting = [
        trial
        for trial in under
        if draft.hints.trial
        or all(abs((date - day).days) <= FLIGHT_APART_DAYS for day in flown[trial])
    ]
    if len(fitting) > 1:
        raise AerotraitError(f"{raster} covers {listing(fitting)}. Add it to each with --trial.")
    if under and not fitting:
        raise AerotraitError(
            f"{raster} is of {date}, another season than the flights of {listing(under)}. A new "
            "season is a new trial: add its flights and its plot layer with --trial NEW_NAME."
        )
    return next(iter(fitting), None)


def _add_flight(draft: Draft, trial: str, flight: FoundFlight, in_place: bool) -> None:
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
        index = key.removeprefix(INDEX) if key.startswith(INDEX) else None
        place = ("flights", name, *(("index", index) if index else (key,)))
        if _is_new(draft, name, key, present.get(key), files):
            own = draft.editor.get(*place)
            kept = (
                {k: own[k] for k in own if not k.startswith("file")}
                if isinstance(own, dict)
                else {}
            )
            stacked = index and len(files[0].indices) > 1
            band = {"band": files[0].indices.index(str(index)) + 1} if stacked else {}
            draft.editor.set(place, _sources(draft, name, files, in_place) | band | kept)
        colours = key == "rgb" and {*(hints.bands or ())} & {*BANDS} == {*RGB}
        if (key == "multispectral" or colours) and not files[0].bands:
            _set_bands(draft, place)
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


def _sources(draft: Draft, flight: str, files: list[Recognised], in_place: bool) -> dict[str, Any]:
    clash = len({file.path.name for file in files}) < len(files)
    targets = [
        draft.intake.take(file.path, paths.FLIGHTS / flight / (str(at) if clash else ""), in_place)
        for at, file in enumerate(files)
    ]
    bands = [file.bands[0] for file in files if file.kind in ("band", "second_band") and file.bands]
    if len(set(bands)) == len(files):
        return {"files": dict(zip(bands, targets, strict=True))}
    return {"file": targets[0]} if len(files) == 1 else {"files": targets}


def _set_bands(draft: Draft, place: tuple[str, ...]) -> None:
    editor = draft.editor
    if draft.hints.bands:
        if isinstance(bare := editor.get(*place), str):
            editor.set(place, {"file": bare})
        editor.set((*place, "bands"), draft.hints.bands)
    elif not (editor.get(*place, "bands") or editor.get("defaults", "flights", place[2], "bands")):
        draft.ask(
            "The multispectral files do not say which band is which. Add them again with --bands, "
            "or write once in params.yaml: defaults: {flights: {multispectral: {bands: [...]}}}"
        )
