"""Which of the rasters given to `aerotrait add` can be layers, by themselves or by the hints."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from aerotrait.core.errors import AerotraitError
from aerotrait.features.indices import INDICES
from aerotrait.imagery.header import Header
from aerotrait.imagery.inference import Inference
from aerotrait.imagery.kinds import kind_of_bands
from aerotrait.imagery.legends import is_painted
from aerotrait.imagery.recognise import Recognised, recognise
from aerotrait.intake.draft import Draft, Hints
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.layers import Layers, Thermal


def usable_rasters(
    draft: Draft, given: Sequence[Path], scenes: set[Path]
) -> list[tuple[Recognised, Path]]:
    """Each raster that is a layer, with the path that led to it. The others are asked or named."""
    usable, named = [], set(filter(Path.is_file, given))
    for file in {file.path.resolve(): file for file in recognise(given, INDICES, scenes)}.values():
        file = _as_hinted(_looked_at(file), draft.hints, file.path in named)
        name = file.path.as_posix()
        if file.kind is None:
            remedy = "If it is a layer, add it by name with --kind or --index."
            draft.ask(f"{name} {file.reason.rstrip('.')}. {remedy}", file.path)
        elif file.kind == "ignore" and file.path in named:
            draft.ask(f"{name} {file.reason}, so it was not added.", file.path)
        elif file.kind == "ignore":
            draft.ledger.leave(file.path, file.reason)
        else:
            start = max((p for p in given if file.path.is_relative_to(p)), key=lambda p: p.parts)
            usable += [(own, start) for own in (file, *_thermal_band(draft, file))]
    return usable


def _looked_at(file: Recognised) -> Recognised:
    if (file.is_band or file.kind in ("multispectral", "rgb")) and file.grid.is_coarse():
        reason = "has pixels of a satellite's size. If it is Sentinel-2, write it under `scenes`"
        return replace(file, kind=None, reason=reason)
    if file.kind == "rgb" and is_painted(Header(file.path)):
        return replace(file, kind=None, reason="has the colours of a legend, and not of a field")
    if file.kind == "thermal" and not _holds_temperatures(file.path):
        return replace(file, kind=None, reason="is thermal by its name, but in no plain unit")
    return file


def _as_hinted(file: Recognised, hints: Hints, named: bool) -> Recognised:
    """The hints settle what could not be told, and overrule the rest for a file given by name."""
    kind = None if hints.kind == "features" or hints.kind == "records" else hints.kind
    if not (kind or hints.index or hints.bands) or not (named or file.kind is None):
        return file
    try:
        count = Header(file.path).data_bands
    except AerotraitError:
        return file
    if hints.index:
        return replace(file, kind="index", indices=_indices(file.path, hints.index, count))
    if kind and not (kind == "multispectral" and file.is_band):
        return replace(file, kind=kind, indices=(), sure=True)
    used = [band for band in hints.bands or () if band != "alpha"]
    if file.kind is None and not file.bands and len(used) == count > 1:
        return replace(file, kind=kind_of_bands(used))
    return file


def _indices(path: Path, names: list[str], count: int) -> tuple[str, ...]:
    if len(names) != count or len({*map(str.lower, names)}) != count:
        raise AerotraitError(
            f"{path} has {count} band(s). Give --index a different name for each, in their order."
        )
    return tuple(parse_settings(Layers, {"index": dict.fromkeys(names, path)}).index)


def _thermal_band(draft: Draft, file: Recognised) -> list[Recognised]:
    """A stack with a band of temperatures is the flight's thermal layer as well."""
    if file.kind != "multispectral" or "thermal" not in (file.bands or ()):
        return []
    if _holds_temperatures(file.path):
        return [replace(file, kind="thermal", sure=False)]
    draft.ask(
        f"The thermal band of {file.path.as_posix()} is in no plain unit. To use it, write the "
        "file as the flight's `thermal` in params.yaml, with its unit and scale."
    )
    return []


def _holds_temperatures(path: Path) -> bool:
    try:
        return bool(Inference(Thermal(file=path)))
    except AerotraitError:
        return False
