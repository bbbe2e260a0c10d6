"""One picture of a trial for each flight. The page lays it under the map, and cuts plots from it.

A `Backdrop` is read once and can be kept. `season_pictures` then gives all dates one stretch and
fits them into the room that there is, which needs no mosaic.
"""

import base64
import io
from collections.abc import Iterator, Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from PIL import Image
from pydantic import BaseModel
from rasterio import Affine

from aerotrait.imagery.bands import RGB
from aerotrait.imagery.mosaic import Mosaic, open_mosaic
from aerotrait.imagery.overview import shown_bands, thumbnail
from aerotrait.imagery.pixel_grid import transformed, true_crs
from aerotrait.report.field_frame import Box, FieldFrame
from aerotrait.report.inlining import webp_address
from aerotrait.settings.schema.layers import Layer, Layers, Rgb, Spectral, Surface

GROUND = "#e9ecef"
_PLOT_PX, _MOST_PX, _MOST_READ_PX, _LONGEST_PX = 12_000, 4e6, 8e6, 8000
# Light is measured on a straight scale, on which a crop would look nearly black.
_GAMMA = 1.8
_TIGHT_QUALITY, _FULL_QUALITY = 60, 90
# A first guess at what a pixel of a field takes in the page.
_BYTES_PER_PX = 0.14
# Mosaics without a known scale that differ by more than this are not in the same units.
_SAME_UNITS = 4


class Backdrop(BaseModel):
    """A flight's picture, stretched by its own values."""

    parts: list[str]
    """A WebP address for each of the frame's boxes."""
    shows: str
    calibrated: bool
    limits: list[tuple[float, float]]
    """The values of black and of the brightest, for red, green and blue."""
    gamma: float


def imagery_of(flight: Layers) -> Layer | None:
    return flight.rgb or flight.multispectral or next(iter(flight.rasters().values()), None)


def read_backdrop(layer: Layer, plots: gpd.GeoSeries, frame: FieldFrame) -> Backdrop:
    """The mosaic is opened and the `plots` are placed on it just as for their features."""
    mosaic = open_mosaic(layer, true_crs(plots))
    area_m2 = sum(box.width * box.height for box in frame.boxes)
    pixel_m = max(
        np.sqrt(frame.shapes.area.median() / _PLOT_PX),
        np.sqrt(area_m2 / _MOST_PX),
        max(max(box.width, box.height) for box in frame.boxes) / _LONGEST_PX,
        min(mosaic.extent().resolution_m()),
    )
    bands, to_ground = shown_bands(mosaic.bands), _to_ground(mosaic, plots, frame)
    reads = [_read(mosaic, bands, to_ground, box, pixel_m) for box in frame.boxes]
    limits, gamma = _limits(layer, mosaic, bands, np.hstack([v[:, ok] for v, ok, _ in reads]))
    parts = []
    for box, (values, valid, to_pixels) in zip(frame.boxes, reads, strict=True):
        planes = [_levels(own, *ends, gamma) for own, ends in zip(values, limits, strict=True)]
        picture = Image.fromarray(np.dstack([*planes, valid * np.uint8(255)]))
        parts.append(webp_address(_cut(picture, to_pixels, box, pixel_m), _FULL_QUALITY))
    if isinstance(layer, Surface):  # the level of a surface drifts from flight to flight
        limits = [(0, high - low) for low, high in limits]
    shows, known = _shows(layer, bands), bool(mosaic.scale)
    return Backdrop(parts=parts, shows=shows, calibrated=known, limits=limits, gamma=gamma)


def _to_ground(mosaic: Mosaic, plots: gpd.GeoSeries, frame: FieldFrame) -> Affine:
    """From the frame to the mosaic's coordinates. Being fitted, it suits any pair of systems."""
    grid, drawn = mosaic.extent(), shapely.get_coordinates(frame.shapes[plots.index].to_numpy())
    pixels = shapely.get_coordinates(grid.locate(plots))
    fitted = np.linalg.lstsq(np.column_stack([drawn, np.ones(len(drawn))]), pixels)[0]
    return grid.transform @ Affine(*fitted.T.ravel())


def _read(
    mosaic: Mosaic, bands: Sequence[str], to_ground: Affine, box: Box, pixel_m: float
) -> tuple[np.ndarray, np.ndarray, Affine]:
    """The values around a box, which of them are valid, and the way from the frame to them."""
    grid = mosaic.extent()
    outline = shapely.box(box.left, box.top, box.left + box.width, box.top + box.height)
    around = gpd.GeoSeries([transformed(outline, to_ground)])
    sides = np.ptp(shapely.get_coordinates(grid.locate(around)), axis=0)
    step = max(pixel_m // min(grid.resolution_m()), np.sqrt(sides.prod() / _MOST_READ_PX), 1)
    small = thumbnail(mosaic, int((sides.max() + 16) / step) + 1, around, margin=0)
    values = small.patch.values[[small.bands.index(band) for band in bands]]
    values *= mosaic.scale or 1
    return values, small.patch.valid, ~small.grid.transform @ to_ground


def _limits(
    layer: Layer, mosaic: Mosaic, bands: Sequence[str], values: np.ndarray
) -> tuple[list[tuple[float, float]], float]:
    if (isinstance(layer, Rgb) and mosaic.scale) or not values.size:
        return [(0, 1)] * 3, 1
    some = values[:, :: 1 + values.shape[1] // 200_000]
    lows, highs = np.percentile(some, [0.5, 99.5], axis=1).tolist()
    if not isinstance(layer, Spectral):
        return list(zip(lows, highs, strict=True)), 1
    highs = [max(highs)] * 3 if tuple(bands) == RGB else highs  # which keeps the colours true
    return [(0, high) for high in highs], 1 if isinstance(layer, Rgb) else _GAMMA


def _shows(layer: Layer, bands: Sequence[str]) -> str:
    if tuple(bands) == RGB:
        return "true colour"
    if len(set(bands)) > 1:
        return f"false colour ({', '.join(bands)})"
    return f"{getattr(layer, 'name', type(layer).__name__.lower())} in grey"


def _levels(values: np.ndarray, low: float, high: float, gamma: float) -> np.ndarray:
    share = np.nan_to_num((values - low) / (high - low if high > low else 1)).clip(0, 1)
    return np.asarray((255 * share ** (1 / gamma)).round(), np.uint8)


def _cut(picture: Image.Image, to_pixels: Affine, box: Box, pixel_m: float) -> Image.Image:
    """It is turned at the detail that it was read with, and only then reduced."""
    fine_m = min(abs(to_pixels.determinant) ** -0.5, pixel_m)
    fine, size = (_size(box.width / own, box.height / own) for own in (fine_m, pixel_m))
    to_frame = Affine(box.width / fine[0], 0, box.left, 0, box.height / fine[1], box.top)
    matrix = tuple(to_pixels @ to_frame)[:6]
    turned = picture.transform(fine, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
    return turned.resize(size, Image.Resampling.HAMMING)


def _size(width: float, height: float) -> tuple[int, int]:
    return max(round(width), 1), max(round(height), 1)


def season_pictures(backdrops: Sequence[Backdrop], room: int) -> Iterator[dict[str, Any]]:
    """A trial's flights, each in `room` bytes. A value is as bright on one date as on another."""
    for own in backdrops:
        alike = [o.limits for o in backdrops if (o.shows, o.gamma) == (own.shows, own.gamma)
                 and _in_same_units(own, o)]  # fmt: skip
        lows, highs = np.array(alike).T
        shared = zip(np.quantile(lows, 0.1, axis=1), np.quantile(highs, 0.9, axis=1), strict=True)
        shares = np.linspace(0, 1, 256) ** own.gamma
        tables = [
            _levels(low + (high - low) * shares, *ends, own.gamma)
            for (low, high), ends in zip(own.limits, shared, strict=True)
        ]
        parts = [_restretched(part, np.concatenate(tables).tolist()) for part in own.parts]
        shows = own.shows + ("" if own.calibrated else ", not calibrated")
        yield {"shows": shows, "sources": _within(parts, room)}


def _in_same_units(one: Backdrop, other: Backdrop) -> bool:
    if one.calibrated or other.calibrated:
        return one.calibrated == other.calibrated
    small, large = sorted(abs(own.limits[0][1]) for own in (one, other))
    return large <= _SAME_UNITS * small


def _restretched(address: str, table: list[int]) -> Image.Image:
    picture = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2]))).convert("RGBA")
    flat = Image.new("RGB", picture.size, GROUND)
    flat.paste(picture.convert("RGB").point(table), mask=picture)
    return flat


def _within(parts: Sequence[Image.Image], room: int) -> list[str]:
    pixels = sum(own.width * own.height for own in parts)
    quality = _FULL_QUALITY if room > 4 * _BYTES_PER_PX * pixels else _TIGHT_QUALITY
    scale = min(1, np.sqrt(room / _BYTES_PER_PX / pixels))
    while True:
        sized = [own.resize(_size(own.width * scale, own.height * scale)) for own in parts]
        sources = [webp_address(own, quality) for own in sized]
        if (taken := sum(map(len, sources))) <= room or max(sized[0].size) == 1:
            return sources
        scale *= 0.97 * np.sqrt(room / taken)
