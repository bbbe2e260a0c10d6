"""Painting simulated mosaics: rows of canopy, their shadows and the soil between them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
from affine import Affine
from rasterio.io import DatasetWriter
from rasterio.windows import Window

from aerotrait.core.progress import track
from aerotrait.examples.geometry import CRS, Layout

CROP_ROWS = 2
MARGIN_M = 2.0
SOIL = {"blue": 0.08, "green": 0.12, "red": 0.16, "rededge": 0.20, "nir": 0.24}
_BLOCK = 256


def varied(values: Any, spread: float, size: int, rng: np.random.Generator) -> np.ndarray:
    """The values, each off by about this share."""
    return np.asarray(values * rng.lognormal(0, spread, size))


def leaf_reflectances(
    spad: Any, nir: Any, rng: np.random.Generator, noise: float = 1.0
) -> dict[str, np.ndarray]:
    """Each plot's leaves, which darken with chlorophyll. `noise` scales all else that differs."""
    typical = {
        "blue": (0.035, 0.08),
        "green": (0.19 * np.exp(-spad / 55), 0.05),
        "red": (0.03 + 0.10 * np.exp(-spad / 20), 0.06),
        "rededge": (0.42 * np.exp(-spad / 90), 0.04),
        "nir": (nir, 0.05),
    }
    return {
        band: varied(values, noise * spread, len(spad), rng)
        for band, (values, spread) in typical.items()
    }


@contextmanager
def new_raster(
    path: Path, bands: Sequence[str], shape: Sequence[int], crs: str, grid: Affine, **profile: Any
) -> Iterator[DatasetWriter]:
    """A GeoTIFF to write to, which says that it is simulated."""
    path.parent.mkdir(parents=True, exist_ok=True)
    size = (*shape[::-1], len(bands))
    with rasterio.open(path, "w", "GTiff", *size, crs, grid, tiled=True, **profile) as raster:
        raster.descriptions = bands
        raster.update_tags(TIFFTAG_IMAGEDESCRIPTION="Simulated by aerotrait")
        yield raster


@dataclass(frozen=True)
class Points:
    """What lies at the centres of some pixels."""

    plot: np.ndarray
    crown: np.ndarray
    """1 on the ridge of a crop row, falling to 0 at its edge and on soil."""
    shadow: np.ndarray
    ground_m: np.ndarray
    easting: np.ndarray
    northing: np.ndarray


@dataclass(frozen=True)
class Painter:
    """One day of a trial. `canopy` has each plot's `height_m`, `cover` and leaf reflectances."""

    layout: Layout
    canopy: pd.DataFrame
    rng: np.random.Generator
    crop_rows: int = CROP_ROWS
    subpixels: int = 1
    """Above 1, a pixel averages this many points each way, and mixes leaves with soil."""

    def is_canopy(self, easting: np.ndarray, northing: np.ndarray) -> np.ndarray:
        return self._points(easting, northing).crown > 0

    def write_multispectral(self, path: Path, bands: list[str], resolution_m: float) -> None:
        profile = {"dtype": "float32", "nodata": -10000}
        self._write(path, resolution_m, profile, lambda at: self._reflectance(at, bands), bands)

    def write_rgb(self, path: Path, resolution_m: float) -> None:
        def exposure(at: Points) -> np.ndarray:
            linear = self._reflectance(at, ["red", "green", "blue"]) / 0.3
            return np.rint(255 * linear.clip(0, 1) ** (1 / 2.2))

        profile = {"dtype": "uint8", "photometric": "rgb"}
        self._write(path, resolution_m, profile, exposure, ["red", "green", "blue"])

    def write_dsm(self, path: Path, resolution_m: float) -> None:
        def surface(at: Points) -> np.ndarray:
            crop_m = self.canopy["height_m"].to_numpy()[at.plot] * at.crown**0.25
            return (at.ground_m + crop_m + self.rng.normal(0, 0.01, at.plot.shape))[None]

        profile = {"dtype": "float32", "nodata": -32767}
        self._write(path, resolution_m, profile, surface, ["elevation"])

    def _reflectance(self, at: Points, bands: list[str]) -> np.ndarray:
        light = np.where(at.shadow, 0.35, 1) * self.rng.lognormal(0, 0.12, at.plot.shape)
        leaves = self.canopy[bands].to_numpy().T[:, at.plot]
        soil = np.array([SOIL[band] for band in bands])[:, None, None]
        surface = np.where(at.crown > 0, leaves, soil)
        return np.asarray(surface * light * self.rng.lognormal(0, 0.05, surface.shape))

    def _points(self, easting: np.ndarray, northing: np.ndarray) -> Points:
        plot, across = self.layout.locate(easting, northing)
        # -1 to 1 across each crop row's strip of ground, so the canopy spans ± its cover.
        offset = 2 * (across * self.crop_rows % 1) - 1
        cover = np.where(plot >= 0, self.canopy["cover"].to_numpy()[plot], 0)
        crown = (1 - (offset / np.maximum(cover, 1e-6)) ** 2).clip(0)
        shadow_end = cover + 0.5 * self.canopy["height_m"].to_numpy()[plot]
        shadow = (cover > 0) & (offset > cover) & (offset < shadow_end)
        east_m, north_m = easting - self.layout.origin[0], northing - self.layout.origin[1]
        ground_m = 12 + 0.004 * east_m - 0.002 * north_m + 0.03 * np.sin(north_m / 6)
        return Points(plot, crown, shadow, ground_m, easting, northing)

    def _write(
        self,
        path: Path,
        resolution_m: float,
        profile: dict[str, Any],
        paint: Callable[[Points], np.ndarray],
        bands: list[str],
    ) -> None:
        west, south, east, north = self.layout.polygons().total_bounds
        width = int((east - west + 2 * MARGIN_M) / resolution_m)
        height = int((north - south + 2 * MARGIN_M) / resolution_m)
        grid = Affine(resolution_m, 0, west - MARGIN_M, 0, -resolution_m, north + MARGIN_M)
        storage = {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer", **profile}
        with new_raster(path, bands, (height, width), CRS, grid, **storage) as raster:
            tops = range(0, height, _BLOCK)
            for top in track(tops, f"Simulating {path.name}", len(tops)):
                lines, n = min(_BLOCK, height - top), self.subpixels
                rows, columns = (np.mgrid[top * n : (top + lines) * n, : width * n] + 0.5) / n
                points = paint(self._points(*(grid @ (columns, rows))))
                pixels = points.reshape(-1, lines, n, width, n).mean(axis=(2, 4))
                window = Window(0, top, width, lines)
                raster.write(pixels.astype(profile["dtype"]), window=window)
