"""A layer's settings and files, understood: the one place where a mosaic is opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.background import Background, flat_patches_of
from aerotrait.imagery.bands import RGB, VALUE
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import File, Raster, Stack, Tiles, edges, on_grid
from aerotrait.imagery.scales import crs_of, declared, infer_scale
from aerotrait.imagery.sources import Source, find_images
from aerotrait.imagery.spectra import swapped_with_nir
from aerotrait.imagery.units import temperature_unit
from aerotrait.settings.schema.layers import (
    CanopyHeight,
    Layer,
    Multispectral,
    NamedIndex,
    OneBand,
    Rgb,
    Spectral,
    Surface,
    Thermal,
)

_SAMPLED_IMAGES = 8
_USUAL_FILLS = (-999.0, -1.0, 1.0, 255.0, 9999.0, 32767.0, 65535.0)
# Zero is a fill only where the ground is nowhere near sea level, or near freezing.
_FAR_FROM_ZERO = 5
_COLDEST = -90


@dataclass(frozen=True)
class Mosaic:
    """The pixels of one layer."""

    label: str
    images: tuple[Raster, ...]
    """Just one, unless the layer is of images whose pixels do not line up."""
    scale: float | None = 1.0
    """What turns values as read into reflectance, colour from 0 to 1, metres or °C, if known."""
    scale_note: str | None = None
    """Why the scale is unknown, and what to set."""
    inferred: float = 1.0
    """The part of the scale that neither the settings nor the file declare."""
    index: str | None = None
    """The ready-made index that its one band holds."""
    description: str | None = None
    """What the file calls its first band in use."""
    swapped: str | None = None
    """What shows that another band is in the place of the near infrared, if anything does."""
    negative: tuple[str, ...] = ()
    """The bands in which a sample shows values below zero."""

    @property
    def bands(self) -> tuple[str, ...]:
        return self.images[0].bands

    def extent(self) -> Grid:
        """The pixels of the first image, carried on to hold all the images."""
        first = self.images[0].grid
        outlines = [first.to_pixels(own.grid.footprint(), own.grid.crs) for own in self.images]
        left, top, right, bottom = (round(edge) for edge in shapely.total_bounds(outlines))
        return first.part(Window(left, top, right - left, bottom - top))

    def derive(self, change: Callable[[Raster], Raster]) -> "Mosaic":
        """The mosaic with each image changed."""
        return replace(self, images=tuple(map(change, self.images)))


def open_mosaic(layer: Layer, assumed: pyproj.CRS | None = None) -> Mosaic:
    """Work out a layer's bands, background and scale, from a small sample of its pixels.

    `assumed` is the plots' system, which a raster without one is taken to be in.
    """
    images = find_images(layer)
    return assemble(settled(layer, images, assumed), images)


def settled(layer: Layer, images: list[list[Source]], assumed: pyproj.CRS | None = None) -> Layer:
    """The layer with a system where its files have none, and with the unit of its temperatures."""
    first = images[0][0]
    if assumed and not (layer.crs or any(own.header.grid.crs for image in images for own in image)):
        layer = layer.model_copy(update={"crs": assumed.to_wkt()})
    if isinstance(layer, Thermal):
        values = sampled_bands(layer.model_copy(update={"unit": None}), images)[VALUE]
        unit = temperature_unit(first.header, first.indexes[0], layer, values)
        layer = layer.model_copy(update={"unit": unit})
    return layer


def assemble(layer: Layer, images: list[list[Source]]) -> Mosaic:
    """The mosaic that the sources of a `settled` layer make."""
    _require_alike(layer, images)
    first = images[0][0]
    unit = declared(first.header, layer, first.indexes[0])[0]
    headers = [source.header for source in images[0]]
    sample = cache(lambda: sampled_bands(layer, images))
    factor, note = infer_scale(layer, headers, sample)
    rasters = [_stacked([_file(source, layer, unit) for source in image]) for image in images]
    index = layer.name if isinstance(layer, NamedIndex) else None
    scale = factor and factor * unit
    described = first.header.descriptions[first.indexes[0] - 1]
    mosaic = Mosaic(layer.label, _joined(rasters), scale, note, factor or 1.0, index, described)
    return _with_spectrum(mosaic, layer, sample()) if isinstance(layer, Multispectral) else mosaic


def _with_spectrum(mosaic: Mosaic, layer: Multispectral, sample: dict[str, np.ndarray]) -> Mosaic:
    band = layer.check_spectrum and swapped_with_nir(sample, calibrated=bool(mosaic.scale))
    swapped = (
        f"In {layer.label}, {band} is brighter than nir, unlike any crop or soil: the two seem to "
        "be swapped. Correct the layer's bands; if they are right, set check_spectrum: false."
    )
    negative = tuple(name for name, values in sample.items() if (values < 0).any())
    return replace(mosaic, swapped=swapped if band else None, negative=negative)


def sampled_bands(layer: Layer, images: list[list[Source]]) -> dict[str, np.ndarray]:
    """Some valid values of each band, with the scale and offset that are declared."""
    found: dict[str, list[np.ndarray]] = {}
    for image in images[:: -(-len(images) // _SAMPLED_IMAGES)]:
        for source in image:
            background, sample = _background(source, layer), source.header.sample
            valid = background.valid(sample[np.subtract(source.indexes, 1)])
            if background.alpha:
                valid &= sample[background.alpha - 1] > 0
            for band, index in zip(source.used, source.indexes, strict=True):
                scale, offset = declared(source.header, layer, index)
                values = sample[index - 1][valid].astype(float) * scale + offset
                found.setdefault(band, []).append(values)
    return {band: np.concatenate(parts) for band, parts in found.items()}


def _require_alike(layer: Layer, images: list[list[Source]]) -> None:
    first = images[0][0].header
    bands = [[band for source in image for band in source.used] for image in images]
    for image, own in zip(images, bands, strict=True):
        if own != bands[0] or len(set(own)) < len(own):
            raise AerotraitError(
                f"{image[0].header.label} comes with the bands {listing(own)}, and {first.label} "
                f"with {listing(bands[0])}. Every image of a layer needs the same bands, once "
                "each: list the files that belong together as files."
            )
    if isinstance(layer, Rgb) and not set(RGB) <= set(bands[0]):
        raise AerotraitError(
            f"{layer.label} is given as rgb but has the bands {listing(bands[0])}. Give a mosaic "
            "with red, green and blue, or give this one as multispectral."
        )
    headers = [source.header for image in images for source in image]
    kinds = {
        "reflectance" if h.dtype.kind == "f" or set(h.scales) != {1} else h.dtype.name: h
        for h in headers
    }
    if isinstance(layer, Spectral) and len(kinds) > 1:
        one, other, *_ = kinds.values()
        raise AerotraitError(
            f"{one.label} holds {one.dtype} and {other.label} {other.dtype}, on scales that cannot "
            "be related. Export all files of a layer in the same way."
        )


def _file(source: Source, layer: Layer, unit: float) -> File:
    header = source.header
    scales, offsets = np.array([declared(header, layer, index) for index in source.indexes]).T
    plain = (scales == unit).all() and not offsets.any()
    return File(
        grid=replace(header.grid, crs=crs_of(header, layer)).shifted(*layer.shift_m),
        bands=source.used,
        blocks=header.blocks,
        path=header.path,
        label=header.label,
        stamp=header.stamp,
        indexes=source.indexes,
        background=_background(source, layer),
        bias=None if plain else tuple(offsets / scales),
        gain=None if plain else tuple(scales / unit),
    )


def _background(source: Source, layer: Layer) -> Background:
    header = source.header
    alpha = source.names.index("alpha") + 1 if "alpha" in source.names else None
    stated = {layer.nodata, *(header.nodata[index - 1] for index in source.indexes)}
    fills = tuple(fill for fill in stated if fill is not None and _can_hold(header.dtype, fill))
    together = () if fills or alpha or header.mask_band else _undeclared_fills(source, layer)
    if isinstance(layer, Multispectral) and len(source.used) > 2:
        # No spectrum is exactly flat at these, so they need not show in the sample.
        together = (*together, 0.0, *((-1.0, 1.0) if header.dtype.kind == "f" else ()))
    if isinstance(layer, Rgb) or header.dtype == np.uint8:
        blurred = header.lossy and bool(fills + together) and not (alpha or header.mask_band)
        return Background(alpha, header.mask_band, (), fills + together, blurred)
    if header.dtype.kind == "f":
        fills = (*fills, -999.0)
    return Background(alpha, header.mask_band, fills, together)


def _can_hold(dtype: np.dtype, value: float) -> bool:
    if dtype.kind == "f":
        return not float(np.finfo(dtype).max) < abs(value) < np.inf
    return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max


def _undeclared_fills(source: Source, layer: Layer) -> tuple[float, ...]:
    """Black, white or a usual fill, in whole patches of a file that declares no background."""
    if not isinstance(layer, Spectral | Surface | OneBand):
        return ()
    sample = source.header.sample[np.subtract(source.indexes, 1)]
    values = sample[:, Background().valid(sample)].astype(float)
    if not values.size or values.min() == values.max():
        return ()
    fills = [0.0, *(fill for fill in _USUAL_FILLS if fill in (values.min(), values.max()))]
    if isinstance(layer, Thermal) and values.min() < _COLDEST:
        fills.append(values.min())  # such as absolute zero
    if isinstance(layer, CanopyHeight):
        fills.remove(0.0)
    if isinstance(layer, Surface | Thermal):
        gaps = {fill: abs(values[values != fill] - fill).min() for fill in fills}
        fills = [fill for fill, gap in gaps.items() if gap > _FAR_FROM_ZERO]
    return tuple(fill for fill in fills if flat_patches_of(fill, sample))


def _stacked(files: Sequence[File]) -> Raster:
    """One file per band, on the finest of their grids."""
    if len(files) == 1:
        return files[0]
    finest = min(files, key=lambda file: round(file.grid.resolution_m()[0], 6))
    blocks = finest.blocks._replace(pixel_bytes=sum(file.blocks.pixel_bytes for file in files))
    bands = tuple(band for file in files for band in file.bands)
    return Stack(finest.grid, bands, blocks, tuple(on_grid(file, finest.grid) for file in files))


def _joined(images: list[Raster]) -> tuple[Raster, ...]:
    """Tiles of one grid become one picture, so that a plot may lie across their seams."""
    first = images[0]
    windows = [first.grid.window_of(image.grid) for image in images]
    if len(images) == 1 or any(window is None for window in windows):
        return tuple(images)
    places = np.array([edges(window) for window in windows])
    low, high = places[:, :2].min(axis=0), places[:, 2:].max(axis=0)
    grid = first.grid.part(Window(*low, *(high - low)))
    return (Tiles(grid, first.bands, first.blocks, tuple(images), places - np.tile(low, 2)),)
