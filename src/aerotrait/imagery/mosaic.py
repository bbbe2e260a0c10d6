"""A layer's settings and files, understood: the one place where a mosaic is opened."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from aerotrait.imagery.fills import background_of
from aerotrait.imagery.inference import Inference
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import File, Raster, Stack, Tiles, edges, on_grid
from aerotrait.imagery.scales import crs_of, declared
from aerotrait.imagery.sources import Source
from aerotrait.imagery.spectra import swapped_with_nir
from aerotrait.settings.schema.layers import Layer, Multispectral, NamedIndex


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
    return assemble(Inference(layer, assumed))


def assemble(found: Inference) -> Mosaic:
    layer, first = found.layer, found.images[0][0]
    unit = declared(first.header, layer, first.indexes[0])[0]
    middle = _middle(layer, found.images)
    files = [[_file(source, layer, unit, middle) for source in own] for own in found.images]
    rasters = [_stacked(own) for own in files]
    index = layer.name if isinstance(layer, NamedIndex) else None
    scale = found.factor and found.factor * unit
    described = first.header.descriptions[first.indexes[0] - 1]
    mosaic = Mosaic(layer.label, _joined(rasters), scale, found.scale_note, index, described)
    if not isinstance(layer, Multispectral):
        return mosaic
    negative = tuple(name for name, values in found.sample.items() if (values < 0).any())
    swapped = swapped_with_nir(layer, found.sample, calibrated=bool(scale))
    return replace(mosaic, swapped=swapped, negative=negative)


def pivot(layer: Layer, assumed: pyproj.CRS | None = None) -> Grid:
    """One pixel in the middle of a layer as its files have it, about which `turn_deg` turns."""
    found = Inference(layer, assumed)
    return _middle(found.layer, found.images)


def _middle(layer: Layer, images: Sequence[Sequence[Source]]) -> Grid:
    first, *_ = grids = [_unmoved(own[0], layer) for own in images]
    middles = shapely.MultiPoint([first.carried(own.middle(), own.crs) for own in grids])
    column, row = first.to_pixels(middles.centroid, first.crs).coords[0]
    return first.part(Window(column - 0.5, row - 0.5, 1, 1))


def _unmoved(source: Source, layer: Layer) -> Grid:
    return replace(source.header.grid, crs=crs_of(source.header, layer))


def _file(source: Source, layer: Layer, unit: float, middle: Grid) -> File:
    header, grid = source.header, _unmoved(source, layer)
    scales, offsets = np.array([declared(header, layer, index) for index in source.indexes]).T
    plain = (scales == unit).all() and not offsets.any()
    return File(
        grid=grid.moved(grid.move(layer, grid.carried(middle.middle(), middle.crs))),
        bands=source.used,
        blocks=header.blocks,
        path=header.path,
        label=header.label,
        stamp=header.stamp,
        indexes=source.indexes,
        background=background_of(source, layer),
        bias=None if plain else tuple(offsets / scales),
        gain=None if plain else tuple(scales / unit),
    )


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
