"""Telling what the rasters of a folder are, each by itself and beside the others."""

import datetime as dt
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from aerotrait.core.digests import member_files
from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.band_names import split_band, told_apart, without_wavelength, words_of
from aerotrait.imagery.byproducts import PHOTO_SUFFIXES, SUFFIXES, copies_among, working_folder
from aerotrait.imagery.header import Header
from aerotrait.imagery.kinds import Verdict, kind_of
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.layers import Layer, Multispectral, Rgb, Surface

MAX_FILES = 20_000

_ACQUIRED_TAGS = ("ACQUISITIONDATETIME", "ACQUISITION_DATE", "EXIF_DATETIMEORIGINAL")


@dataclass(frozen=True, kw_only=True)
class Recognised(Verdict):
    """What one file is. Whatever cannot be told is None."""

    path: Path
    date: dt.date | None = None
    """When it was flown, by its metadata."""

    @cached_property
    def grid(self) -> Grid:
        return Header(self.path).grid


def recognise(
    paths: Iterable[Path], indices: Collection[str] = (), without: Collection[Path] = ()
) -> list[Recognised]:
    """Say what each raster is. Folders are searched at any depth, and other files left out."""
    rasters: dict[Path, Path | None] = {}
    for given in paths:
        if given.is_dir():
            rasters |= {path: working_folder(path, given) for path in raster_files(given)}
        elif given.suffix.lower() in SUFFIXES:
            rasters[given] = None
    rasters = {path: working for path, working in rasters.items() if path not in without}
    copies = copies_among([path for path, working in rasters.items() if not working])
    found = []
    for path, working in rasters.items():
        sign = f"in the working folder {working.name}" if working else copies.get(path)
        found.append(Recognised("ignore", f"is {sign}", path=path) if sign else _one(path, indices))
    return _with_second_bands(_without_lone_initials(found))


def raster_files(folder: Path) -> list[Path]:
    """The rasters in a folder, at any depth."""
    files = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in files if path.is_file() and not path.name.startswith("."))


def _one(path: Path, indices: Collection[str]) -> Recognised:
    # A flight's thousands of photos are too slow to open, and cannot be placed without a sidecar.
    if path.suffix.lower() in PHOTO_SUFFIXES and len(member_files(path)) == 1:
        return Recognised("ignore", "is not georeferenced", path=path)
    try:
        header = Header(path)
        return Recognised(**vars(kind_of(header, indices)), path=path, date=_acquired(header))
    except AerotraitError as error:
        return Recognised(None, str(error).removeprefix(f"{path.as_posix()} "), path=path)


def _acquired(header: Header) -> dt.date | None:
    tags = {key.upper(): value for key, value in header.tags.items()}
    # OpenDroneMap puts the time of capture in the TIFF tag that others use for the time of export.
    odm = ["TIFFTAG_DATETIME"] if tags.get("TIFFTAG_SOFTWARE", "").startswith("ODM") else []
    for key in [*_ACQUIRED_TAGS, *odm]:
        try:
            return dt.date.fromisoformat(tags.get(key, "")[:10].replace(":", "-"))
        except ValueError:
            continue
    return None


def _without_lone_initials(found: Sequence[Recognised]) -> list[Recognised]:
    """field_b.tif is the blue band only beside the likes of field_g.tif."""

    def family(file: Recognised) -> tuple[Path, str]:
        return file.path.parent, split_band(file.path.stem)[1]

    siblings = Counter(family(file) for file in found if file.kind == "band")
    return [
        replace(file, kind=None, bands=None, reason="has one band, and nothing says of what")
        if file.kind == "band"
        and siblings[family(file)] == 1
        and words_of(file.path.stem)[-1:] in (["b"], ["g"], ["r"], ["n"])
        else file
        for file in found
    ]


def _with_second_bands(found: Sequence[Recognised]) -> list[Recognised]:
    """field_blue-444.tif is not the blue band where field_blue.tif covers the same ground."""
    files, families = {file.path: file for file in found}, defaultdict(list)
    for file in found:
        if file.kind == "band" and file.bands:
            band, rest = file.bands[0], split_band(file.path.stem)[1]
            families[file.path.parent, band, without_wavelength(band, rest)].append(file.path)
    for (_, band, _), paths in families.items():
        if len(paths) > 1 and len({files[path].grid.footprint() for path in paths}) == 1:
            names = told_apart([band] * len(paths), [path.stem for path in paths])
            for path, name in zip(paths, names, strict=True):
                if name and name != band:
                    second = replace(files[path], reason=f"is a second {band} band", bands=(name,))
                    files[path] = replace(
                        second, kind="ignore" if name == "skip" else "second_band"
                    )
    return list(files.values())


def any_layer(path: Path, bands: Sequence[str] | None = None) -> Layer:
    """A raster as something to look at, for which the order of its bands need not be known."""
    if bands:
        return parse_settings(Multispectral, {"file": path, "bands": bands})
    files = [found for found in recognise([path]) if found.kind != "ignore"]
    if not files:
        raise AerotraitError(f"{path} is no georeferenced raster. Give the mosaic's GeoTIFF.")
    shown = next((file for file in files if file.kind == "rgb"), files[0])
    if shown.kind == "rgb":
        return Rgb(file=shown.path)
    if shown.kind in ("dsm", "ground"):
        return Surface(file=shown.path)
    if shown.bands:
        return Multispectral(file=shown.path)
    count = Header(shown.path).data_bands
    return Multispectral(
        file=shown.path, bands=[*["skip"] * (count - 1), "nir"], ignore_descriptions=True
    )


def for_crop(image: Layer) -> Layer:
    """Cameras put a visible band first and the near infrared last, which show a crop together."""
    if isinstance(image, Multispectral) and image.ignore_descriptions and (image.bands or [])[1:]:
        guessed = {"bands": ["red", *(image.bands or [])[1:]], "check_spectrum": False}
        return image.model_copy(update=guessed)
    return image
