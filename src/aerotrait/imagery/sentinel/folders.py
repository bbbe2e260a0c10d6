"""The scenes in a folder: SAFE products, zipped or not, files of one band, and stacks of bands."""

import datetime as dt
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from aerotrait.core.dated_names import dates_in
from aerotrait.core.digests import member_files
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.opening import open_file
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.sentinel.products import (
    CLOUD_MASK,
    Asset,
    Product,
    band_code,
    moment,
    offset_of_export,
)
from aerotrait.settings.schema.satellite import SENTINEL_BANDS

log = logging.getLogger(__name__)

_METADATA = "MTD_MSIL2A.xml"
_MAX_METADATA_BYTES = 5_000_000
_RASTERS = (".jp2", ".tif", ".tiff")
SUFFIXES = (*_RASTERS, ".zip")
_PRODUCT_NAME = re.compile(r"S2[A-D]_(MSIL(1C|2A)_\d{8}T\d{6}|T?\d\d[A-Z]{3}_\d{8}\w*_L2A)")
# Those of Level-1C lack the resolution.
_BAND_FILE_NAME = re.compile(r"T\d\d[A-Z]{3}_\d{8}T\d{6}_[A-Z\d]{3}_\d\dm")
_TIME_IN_NAME = re.compile(
    r"(?<!\d)20\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])T([01]\d|2[0-3])([0-5]\d){2}"
)
_BAND_IN_NAME = re.compile(
    r"(?<![a-z0-9])(B\d\d?|B8A|SCL|TCI|AOT|WVP|PVI)(?![a-z0-9])(?:_(\d\d)m)?", re.IGNORECASE
)


@dataclass(frozen=True)
class _File:
    """A file on disk, or a member of a zip file."""

    place: PurePosixPath
    """Its path from the folder, with a zip file as one more folder."""
    path: Path
    member: str | None = None

    @property
    def href(self) -> str:
        return (
            f"/vsizip/{{{self.path.as_posix()}}}/{self.member}" if self.member else str(self.path)
        )

    def start(self, size: int) -> bytes:
        if self.member is None:
            with self.path.open("rb") as stream:
                return stream.read(size)
        with ZipFile(self.path) as archive, archive.open(self.member) as member:
            return member.read(size)


def products_among(files: Iterable[Path]) -> dict[Path, Path]:
    """For each file that is Sentinel-2's beyond doubt, its product: a folder, a zip or itself."""
    found = {file: product for file in files if (product := _product_around(file))}
    # A mosaic may be named after the scene that it is to be compared with, or be kept with it.
    doubtful = {product for file, product in found.items() if _is_fine(file)}
    return {file: product for file, product in found.items() if product not in doubtful}


def is_band_file(path: Path) -> bool:
    """Whether a file is named as one band of a Level-2A product."""
    stem, is_raster = path.stem, path.suffix.lower() in _RASTERS
    named = _BAND_FILE_NAME.search(stem) or (_PRODUCT_NAME.search(stem) and "L2A" in stem)
    return bool(is_raster and named and _BAND_IN_NAME.search(stem))


def _product_around(file: Path) -> Path | None:
    path = Path(os.path.abspath(file))  # noqa: PTH100 (a link keeps its own name)
    for folder in reversed(path.parents):
        if _PRODUCT_NAME.match(folder.name) or all(
            (folder / n).exists() for n in (_METADATA, "GRANULE")
        ):
            return folder
    named = _PRODUCT_NAME.search(path.stem) and path.suffix.lower() in SUFFIXES
    return path if named or is_band_file(path) else None


def _is_fine(file: Path) -> bool:
    if file.suffix.lower() not in (".tif", ".tiff"):
        return False
    with open_file(file, file) as dataset:
        return bool(dataset.crs) and not Grid.of(dataset).is_coarse()


def folder_products(folder: Path, bands: list[str] | None = None) -> list[Product]:
    """Every scene in a folder, at any depth. `bands` names those of stacks that do not."""
    files = list(_files(folder))
    if found := [f.place for f in files if "MSIL1C" in f"{folder.name}/{f.place}"]:
        raise AerotraitError(
            f"{folder.as_posix()}/{found[0].parts[0]} holds Level-1C, which is not corrected for "
            "the atmosphere. Replace it with the Level-2A product."
        )
    metadata = {file.place.parent: file for file in files if file.place.name == _METADATA}
    assets: dict[PurePosixPath, dict[str, Asset]] = defaultdict(dict)
    rasters = [file for file in files if file.place.suffix.lower() in _RASTERS]
    # Of the files that hold one band, the finest comes last and stays.
    for file in sorted(rasters, key=lambda file: -_resolution_m(file)):
        root = next((parent for parent in file.place.parents if parent in metadata), None)
        scene, own = _bands_in(file, bands, in_product=root is not None)
        assets[root or scene] |= own
    usable = {place: own for place, own in assets.items() if own.keys() & SENTINEL_BANDS}
    _report_unused(folder, [place for place in assets if place not in usable])
    if not usable:
        raise AerotraitError(
            f"{folder.as_posix()} holds no Sentinel-2 scene. Put SAFE products or GeoTIFFs there. "
            "If the GeoTIFFs' bands have no descriptions such as B04, name them under `bands`."
        )
    named = {place: PurePosixPath(folder.name) / place for place in usable}
    dates = dates_in(part for place in named.values() for part in place.parts)
    return [_product(named[at], own, metadata.get(at), dates) for at, own in usable.items()]


def _report_unused(folder: Path, places: list[PurePosixPath]) -> None:
    if places:
        log.warning(
            "%s: these name no Sentinel-2 band and are not used: %s. `bands` names a stack's.",
            *(folder.as_posix(), listing(places, 3)),
        )


def _files(folder: Path) -> Iterator[_File]:
    for path in member_files(folder):
        place = PurePosixPath(path.relative_to(folder).as_posix() if folder.is_dir() else path.name)
        if path.suffix.lower() != ".zip":
            yield _File(place, path)
            continue
        try:
            with ZipFile(path) as archive:
                names = [n for n in sorted(archive.namelist()) if "/." not in f"/{n}"]
        except BadZipFile:
            raise AerotraitError(f"{path} is not a whole zip file. Download it again.") from None
        yield from (_File(place / name, path, name) for name in names)


def _resolution_m(file: _File) -> int:
    found = _BAND_IN_NAME.search(file.place.stem)
    return int(found[2] or 0) if found else 0


def _bands_in(
    file: _File, bands: list[str] | None, in_product: bool
) -> tuple[PurePosixPath, dict[str, Asset]]:
    """A file's bands, and what the files of its scene share: their path, less the band."""
    place, named = file.place, list(_BAND_IN_NAME.finditer(file.place.stem))
    if place.name.startswith("MSK_"):
        is_clouds = place.name.startswith(CLOUD_MASK)
        return place.parent, {CLOUD_MASK: Asset(file.href)} if is_clouds else {}
    names: list[str] = []
    # In a product a name means a band. Elsewhere B2 may as well be a field.
    if not in_product:
        with open_file(file.href, place) as dataset:
            names = list(dataset.descriptions)
    if len(names) > 1 or not named:
        return place.with_suffix(""), dict(_stacked(file, names, bands)) if names else {}
    folders = [part for part in place.parent.parts if not re.fullmatch(r"R\d\dm", part)]
    rest = (place.stem[: named[-1].start()] + place.stem[named[-1].end() :]).strip("_-. ")
    code = band_code(named[-1][1])
    return PurePosixPath(*folders, rest), {code: Asset(file.href)} if code else {}


def _stacked(file: _File, names: list[str], bands: list[str] | None) -> Iterator[tuple[str, Asset]]:
    if bands and not any(map(band_code, names)):
        if len(bands) != len(names):
            raise AerotraitError(
                f"{file.place} has {len(names)} bands, and `bands` names {len(bands)}. Name them "
                "all, in the file's order."
            )
        names = bands
    for index, name in enumerate(names, start=1):
        if code := band_code(name):
            yield code, Asset(file.href, index)


def _product(
    place: PurePosixPath,
    assets: dict[str, Asset],
    metadata: _File | None,
    dates: dict[str, dt.date | None],
) -> Product:
    name = "/".join(place.parts[1:]) or place.name
    if metadata:
        return Product(name, assets=assets, **_declared(metadata))
    for part in reversed(place.parts):
        # A product's name ends with the time it was processed, so its first time is the one.
        sensed = moment(found[0]) if (found := _TIME_IN_NAME.search(part)) else None
        if date := sensed.date() if sensed else dates.get(part):
            return Product(name, date, assets, offset_of_export(str(place)), sensed)
        if part in dates:
            break
    raise AerotraitError(
        f"The scene {place} has no certain date. Put one, as 2024-05-31, in its name or folder."
    )


def _declared(metadata: _File) -> dict[str, Any]:
    """A product's date and offset. Those from before baseline 04.00 list no offset."""
    try:
        root = ElementTree.fromstring(metadata.start(_MAX_METADATA_BYTES))
        sensed = moment(root.findtext(".//PRODUCT_START_TIME", ""))
        (offset,) = {float(node.text or "") for node in root.iter("BOA_ADD_OFFSET")} or {0.0}
    except (ElementTree.ParseError, ValueError, BadZipFile) as error:
        raise AerotraitError(
            f"{metadata.place} gives no date and offset ({error}). Download the product again."
        ) from None
    return {"date": sensed.date(), "offset": offset, "sensed": sensed}
