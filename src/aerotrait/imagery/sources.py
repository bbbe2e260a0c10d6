"""The files of a layer, grouped into images, with a name for each band of each."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.band_names import split_band, without_wavelength, words_of
from aerotrait.imagery.bands import (
    VALUE,
    band_of_file,
    colour_of,
    described_bands,
    name_bands,
    name_single_band,
    require_agreement,
)
from aerotrait.imagery.header import Header
from aerotrait.imagery.recognise import MAX_FILES, raster_files, recognise
from aerotrait.imagery.scales import require_elevations, require_values
from aerotrait.settings.schema.layers import (
    BANDS,
    CanopyHeight,
    Ground,
    Layer,
    Multispectral,
    NamedIndex,
    OneBand,
    Rgb,
    Spectral,
    Surface,
)

# What a layer takes from a folder: the files of the first of these kinds that it has.
_KINDS: dict[type, tuple[str | None, ...]] = {
    Multispectral: ("band", "multispectral", None, "rgb"),
    Rgb: ("rgb", "band", None, "multispectral"),
    Surface: ("dsm", None),
    Ground: ("ground", "dsm", None),
}


@dataclass(frozen=True)
class Source:
    """A file, and the name of each of its bands."""

    header: Header
    names: list[str]

    @property
    def used(self) -> tuple[str, ...]:
        return tuple(band for band in (*BANDS, VALUE) if band in self.names)

    @property
    def indexes(self) -> tuple[int, ...]:
        return tuple(self.names.index(band) + 1 for band in self.used)

    @property
    def alpha(self) -> int | None:
        return self.names.index("alpha") + 1 if "alpha" in self.names else None


def find_images(layer: Layer) -> list[list[Source]]:
    """The sources of each image of a layer: one stack, or one file per band."""
    if isinstance(layer.files, dict):
        headers = {band: Header(path) for band, path in layer.files.items()}
        return [_named_in_settings(list(headers.items()), layer)]
    folder = layer.file if layer.file and layer.file.is_dir() else None
    paths = _from_folder(folder, layer) if folder else layer.input_files()
    if len(paths) > MAX_FILES:
        raise AerotraitError(
            f"{layer.label} has {len(paths):,} files, and the limit is {MAX_FILES:,}. "
            "Merge them into a mosaic."
        )
    images = _as_images([Header(path) for path in paths], layer, listed=not folder)
    if folder:
        _require_one_flight(folder, [image[0].header for image in images])
    return images


def _from_folder(folder: Path, layer: Layer) -> list[Path]:
    if isinstance(layer, OneBand | CanopyHeight) and (files := raster_files(folder)):
        return files
    found = recognise([folder])
    for kind in _KINDS.get(type(layer), (None,)):
        if chosen := [f.path for f in found if kind == ("band" if f.is_band else f.kind)]:
            # One that cannot be opened may be a part of this layer, and is an error.
            for file in found:
                if file.kind is None:
                    Header(file.path)
            return chosen
    held = listing([f"{file.path.name} {file.reason}" for file in found], 4) or "it has no rasters"
    raise AerotraitError(
        f"The folder {folder} holds no raster for this layer: {held}. Give the file itself."
    )


def _as_images(headers: list[Header], layer: Layer, *, listed: bool) -> list[list[Source]]:
    if isinstance(layer, OneBand):
        return [[_one_band(header, layer)] for header in headers]
    if not isinstance(layer, Spectral):
        if isinstance(layer, Surface):
            for header in headers:
                require_elevations(header, layer)
        return [[Source(header, name_single_band(header, VALUE))] for header in headers]
    if len(headers) == 1 or not all(header.is_single for header in headers):
        return [[Source(header, name_bands(header, layer))] for header in headers]
    if listed and layer.bands and len(layer.bands) == len(headers):
        return [_named_in_settings(list(zip(layer.bands, headers, strict=True)), layer)]
    return _named_by_themselves(headers)


def _one_band(header: Header, layer: OneBand) -> Source:
    """The band that the settings give, that is described as the layer, or that is the only one."""
    name = layer.name if isinstance(layer, NamedIndex) else "thermal"
    described = zip(header.descriptions, described_bands(header), strict=True)
    own = [
        at for at, (text, band) in enumerate(described, 1) if name == band or describes(text, name)
    ]
    band = layer.band or (own[0] if len(own) == 1 else int(header.is_single))
    require_values(header, layer, min(max(band, 1), header.count))
    if not 0 < band <= header.count:
        raise AerotraitError(
            f"{header.label} has {header.count} band(s), and it is not clear which is {name}. Set "
            f"the layer's band to its number, from 1 to {header.count}."
        )
    names = ["skip"] * (header.count - 1) + ["alpha" if header.ends_in_alpha else "skip"]
    names[band - 1] = VALUE
    return Source(header, names)


def describes(description: str | None, name: str) -> bool:
    """Whether a band's description names an index. Green NDVI and red edge NDVI are not NDVI."""
    words = words_of(description or "")
    among = name in words and not {"blue", "green", "red", "edge", "rededge"} & set(words)
    return among or name in ("_".join(words), "".join(words))


def _named_in_settings(files: Sequence[tuple[str, Header]], layer: Layer) -> list[Source]:
    sources = [Source(h, name_single_band(h, band)) for band, h in files if band in BANDS]
    if not sources or not isinstance(layer, Spectral):
        raise AerotraitError(f"The files of {layer.label} give no band to use. Set file instead.")
    for source in [] if layer.ignore_descriptions else sources:
        require_agreement(source.header, source.names, [band_of_file(source.header)])
    return _in_band_order(sources)


def _named_by_themselves(headers: list[Header]) -> list[list[Source]]:
    images, bands = defaultdict(list), {header.path: band_of_file(header) for header in headers}
    if len(set(bands.values())) < len(bands):
        seconds = (file for file in recognise(bands) if file.kind == "second_band")
        bands |= {file.path: file.bands[0] for file in seconds if file.bands}
    for header in headers:
        if not (band := bands[header.path]):
            raise AerotraitError(
                f"Neither the name nor the description of {header.label} says which band it is. "
                "Give each band its file, as files: {red: ..., nir: ...}."
            )
        if band in BANDS:
            rest = without_wavelength(colour_of(band), split_band(header.path.stem)[1])
            images[header.path.parent, rest].append(Source(header, name_single_band(header, band)))
    sources = [source for image in images.values() for source in image]
    if not sources:
        raise AerotraitError(f"{headers[0].label} and the files with it give no band to use.")
    # Where no band comes twice there is one image, however its files are named.
    if len({source.used for source in sources}) == len(sources):
        return [_in_band_order(sources)]
    return [_in_band_order(image) for image in images.values()]


def _in_band_order(sources: list[Source]) -> list[Source]:
    return sorted(sources, key=lambda source: BANDS.index(source.names[0]))


def _require_one_flight(folder: Path, headers: list[Header]) -> None:
    """Refuse images of which one covers another: mixing dates would pass unnoticed."""
    first = headers[0].grid
    outlines = np.array([first.to_pixels(h.grid.footprint(), h.grid.crs) for h in headers])
    one, other = shapely.STRtree(outlines).query(shapely.centroid(outlines), "within")
    one, other = one[one != other], other[one != other]
    shared = shapely.area(shapely.intersection(outlines[one], outlines[other]))
    for pair in np.flatnonzero(shared > 0.95 * shapely.area(outlines[one]))[:1]:
        raise AerotraitError(
            f"{headers[one[pair]].label} and {headers[other[pair]].label} cover the same ground, "
            f"so {folder} seems to hold more than one flight or version. Give the one file, or "
            "list those that belong together as files."
        )
