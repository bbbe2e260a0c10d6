"""Sorting the rasters that `aerotrait add` is given into flights."""

import datetime as dt
import filecmp
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import TypeVar

from aerotrait.core.dated_names import dates_in, days_in
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.recognise import Recognised
from aerotrait.intake.accepted import usable_rasters
from aerotrait.intake.draft import Draft
from aerotrait.intake.questions import DATE_FORM, as_date
from aerotrait.intake.sowing import asked_sowing, is_stand_in
from aerotrait.settings.schema.layers import INDEX

T = TypeVar("T")

# Two rasters that share more of their area than this are not parts of one mosaic.
_SAME_PLACE = 0.6


@dataclass(frozen=True)
class Found:
    """A raster, with the path on the command line that led to it."""

    file: Recognised
    given: Path

    @property
    def places(self) -> list[Path]:
        """The file and its folders, innermost first, up to two above the path that was given."""
        path, given = self.file.path.absolute(), self.given.absolute()
        return [path, *path.parents][: len(path.parts) - len(given.parts) + 3]

    def innermost(self, by_name: Mapping[str, T | None]) -> T | None:
        """What the nearest of those names says that says anything."""
        return next((by_name[place.name] for place in self.places if place.name in by_name), None)

    @property
    def product(self) -> Path:
        """The folder that the software wrote this flight's files into."""
        folder = self.file.path.absolute().parent
        return folder.parent if folder.name.startswith("odm_") else folder


@dataclass(frozen=True)
class FoundFlight:
    date: dt.date
    layers: dict[str, list[Recognised]]
    """By the layer's key among a flight's rasters."""
    source: str
    """What tells it from another flight of the same day, if there is one."""


def dated_rasters(draft: Draft, given: Sequence[Path], scenes: set[Path]) -> dict[Found, dt.date]:
    """The usable rasters, each with the day it was flown. What cannot be told is asked."""
    files = [Found(file, path) for file, path in usable_rasters(draft, given, scenes)]
    date = draft.hints.date
    names = {place.name for each in files for place in each.places}
    # The names of earlier flights may show how the new ones are written.
    names |= {path.name for own in draft.params.flights.values() for path in own.input_files()}
    named, days = dates_in(names), days_in(names)
    own = {each: _dates_of(each, named) for each in files}
    if date is not None:
        if len(several := {min(dates) for dates in own.values() if len(dates) == 1}) > 1:
            raise AerotraitError(
                f"--date is for one flight, and these files are of {listing(sorted(several))}. "
                "Add each flight's files by themselves."
            )
        return dict.fromkeys(files, date)
    counted = {each: day for each in files if (day := each.innermost(days)) is not None}
    own |= _by_days(draft, counted, own)
    beside: dict[Path, set[dt.date]] = defaultdict(set)
    for each, dates in own.items():
        beside[each.product] |= dates
    for each in files:
        if not own[each] and not any(p.name in named or p.name in days for p in each.places):
            own[each] = beside[each.product]
    answered: dict[Path, dt.date] = {}
    for each in (each for each in files if len(own[each]) != 1):
        guess = str(min(own[each]) if own[each] else answered.get(each.product, ""))
        question = f"When was {each.file.path.as_posix()} flown? ({DATE_FORM})"
        if answer := draft.questions.answer(question, guess, as_date):
            own[each], answered[each.product] = {answer}, answer
    undated = [each for each in files if len(own[each]) != 1]
    if waiting := [each.file.path for each in undated if each in counted and not own[each]]:
        draft.ask(
            f"{named_in_full(waiting)} count days after sowing. Add them again with "
            f"--trial NAME --sown {DATE_FORM}.",
            *waiting,
        )
    if others := [each.file.path for each in undated if each.file.path not in waiting]:
        draft.ask(
            f"Nothing says beyond doubt when these were flown: {named_in_full(others)}. "
            f"Add each flight's files again with --date {DATE_FORM}.",
            *others,
        )
    return {each: min(dates) for each, dates in own.items() if len(dates) == 1}


def _by_days(
    draft: Draft, days: dict[Found, int], dates: dict[Found, set[dt.date]]
) -> dict[Found, set[dt.date]]:
    """Dates for the files that have only days after sowing. Those with both show the sowing."""
    if not days or len(trials := draft.trials("A flight")) > 1:
        return {}
    trial, undated = trials[0], {each: day for each, day in days.items() if not dates[each]}
    starts = {date - dt.timedelta(day) for each, day in days.items() for date in dates[each]}
    sown = draft.hints.sown or (None if is_stand_in(draft, trial) else draft.sown.get(trial))
    flights = [own for own in draft.params.flights.values() if own.trial == trial]
    # Without a year, next season's files look just like this one's.
    if sown and flights and not (draft.trial or draft.hints.sown):
        present = [path for own in flights for path in own.input_files()]
        last = (max(own.date for own in flights) - sown).days
        if any(
            d < last and not draft.intake.same(f.file.path, *present) for f, d in undated.items()
        ):
            return {}
    if not sown and len(starts) == 1:
        draft.set_sown(trial, sown := min(starts))
        draft.added.done.append(
            f"Trial {trial}: sown on {sown}, by the dates and days in its files' names (--sown)."
        )
    if not (sown := sown or (asked_sowing(draft, trial) if undated else None)):
        return {}
    return {each: {sown + dt.timedelta(day)} for each, day in undated.items()}


def _dates_of(found: Found, named: dict[str, dt.date | None]) -> set[dt.date]:
    """What the innermost name with a date and the metadata say: two dates if they disagree."""
    by_name, by_metadata = found.innermost(named), found.file.date
    # Metadata can be in UTC, and so a day off the local date.
    if by_name and by_metadata and abs((by_name - by_metadata).days) <= 1:
        return {by_name}
    return {date for date in (by_name, by_metadata) if date}


def named_in_full(files: Sequence[Path]) -> str:
    return listing((path.as_posix() for path in files), len(files))


def flights_of_a_day(draft: Draft, date: dt.date, files: list[Found]) -> list[FoundFlight]:
    """One trial's rasters of one date, as one flight or as one for each folder."""
    split = _by_folder(files)
    if not all(map(_names_a_flight, split)):
        split = _by_folder(_without_lesser(draft, files))
    if len(split) > 1 and not all(map(_names_a_flight, split)):
        draft.ask(
            f"{listing(split)} would all be flights of {date}. Add each by itself, with its --date "
            "and, if they do share a day, a --name."
        )
        for found in (found for own in split.values() for found in own):
            draft.ledger.leave(found.file.path, f"is of one of several flights of {date}")
        return []
    flights = []
    for source, own in split.items():
        layers = _layers(_without_computed(draft, _without_lesser(draft, own)))
        for key in _clashes(layers):
            rivals = [file.path for file in layers.pop(key)]
            draft.ask(
                f"{named_in_full(rivals)} are each the {key} layer of {date}. Add the right one "
                "alone, or each with its own --name.",
                *rivals,
            )
        if layers.keys() - {"ground"}:
            flights.append(FoundFlight(date, layers, source))
        elif layers:
            terrain = [file.path for file in layers["ground"]]
            draft.ask(
                f"{named_in_full(terrain)} is a terrain model alone. Name it as a flight's "
                "`ground` in params.yaml.",
                *terrain,
            )
    return flights


def _names_a_flight(folder: str) -> bool:
    """Whether a folder has its own date or an altitude. Otherwise the date may be an export's."""
    return bool(dates_in([folder]) or re.search(r"\d ?(m|ft)(?![a-z])", folder.lower()))


def _without_lesser(draft: Draft, files: list[Found]) -> list[Found]:
    """Of two files for one band of one place, drop a mere copy, or the one less surely that."""
    layers = _layers(files)
    lesser: dict[Recognised, str] = {}
    # Pix4D writes each band twice: calibrated, and as a colour-balanced mosaic.
    for key in ("multispectral", "thermal"):
        raw = [file for file in layers.get(key, []) if "reflectance" not in file.path.name.lower()]
        if len(raw) < len(layers.get(key, [])):
            lesser |= dict.fromkeys(raw, "gives way to the reflectance map")
    for own in layers.values():
        for pair in _rivals([file for file in own if file not in lesser]):
            best, other = sorted(pair, key=lambda file: (not file.sure, len(str(file.path))))
            if best.sure and not other.sure:
                lesser[other] = f"gives way to {best.path.name}"
            elif _is_copy(other.path, best.path):
                lesser[other] = f"is a copy of {best.path.name}"
    for file, reason in lesser.items():
        draft.ledger.leave(file.path, reason)
    return [found for found in files if found.file not in lesser]


def _is_copy(one: Path, other: Path) -> bool:
    """One file in the folders of two flights is a mistake, and not for us to settle."""
    alongside = one.parent != other.parent and len(one.parts) == len(other.parts)
    return not alongside and filecmp.cmp(one, other, shallow=False)


def _without_computed(draft: Draft, files: list[Found]) -> list[Found]:
    """Leave the index maps that lie in a folder beside the bands they were computed from."""
    if "multispectral" not in _layers(files):
        return files
    computed = [f for f in files if f.file.kind == "index" and f.file.path != f.given]
    for found in computed:
        reason = "is an index, which the flight's bands give: to use this one, add it by name"
        draft.ledger.leave(found.file.path, reason)
    return [found for found in files if found not in computed]


def _by_folder(files: list[Found]) -> dict[str, list[Found]]:
    """Split at the first level where the files' folders differ, if any two files clash."""
    if not _clashes(_layers(files)):
        return {"": files}
    parents = [found.file.path.absolute().parent.parts for found in files]
    level = next(
        (at for at, names in enumerate(zip(*parents, strict=False)) if len({*names}) > 1), None
    )
    if level is None:
        return {"": files}
    split = defaultdict(list)
    for found, parts in zip(files, parents, strict=True):
        split[parts[level]].append(found)
    # Folders for each kind of layer, rather than for each flight, tell no flights apart.
    mixed = any(_clashes(_layers(own)) for own in split.values())
    return {"": files} if mixed and not all(map(_names_a_flight, split)) else split


def _layers(files: list[Found]) -> dict[str, list[Recognised]]:
    layers = defaultdict(list)
    for file in (found.file for found in files):
        keys = [INDEX + name for name in file.indices if name]
        for key in keys or ["multispectral" if file.is_band else str(file.kind)]:
            layers[key].append(file)
    return dict(layers)


def _clashes(layers: dict[str, list[Recognised]]) -> list[str]:
    return [key for key, files in layers.items() if _rivals(files)]


def _rivals(files: list[Recognised]) -> list[tuple[Recognised, Recognised]]:
    """The pairs of a layer's files that hold one band of one place."""
    outlines = {file: file.grid.footprint() for file in files}
    return [
        (a, b)
        for a, b in combinations(files, 2)
        if (not (a.is_band and b.is_band) or a.bands == b.bands)
        and outlines[a].intersection(outlines[b]).area
        > _SAME_PLACE * min(outlines[a].area, outlines[b].area)
    ]
