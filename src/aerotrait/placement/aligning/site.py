"""The ground on which a trial's layers are compared: its plots, and square tiles over them.

A place is a complex number, easting + i northing, in metres from the middle of the trial.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyproj
import shapely
from geopandas import GeoSeries
from rasterio import Affine
from rasterio.windows import Window
from scipy.spatial import KDTree

from aerotrait.field.plots.metres import as_complex
from aerotrait.field.plots.shapes import rectangle_sides
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.coarse import grid_around

REACH_M = 8.0
"""How far apart two layers can be found. Each may be half as far from the truth, and turned."""
_PIXELS_A_PLOT = 12
_PIXEL_M = (0.08, 0.5)
_TILE_M, _TILE_PX = 24.0, 192
# More add time, and nothing that three numbers need.
_MOST_TILES = 20
_PARALLEL_DEG = 5
_MOST = 0.9
# A smaller share of the distance to the next plot is a sample, which can lie anywhere in its crop.
_LEAST_FILL = 0.35


@dataclass(frozen=True)
class Axis:
    """One of the two directions of the plots."""

    direction: complex
    size_m: float
    pitch_m: float | None
    """From one plot to the next, if they follow each other."""


@dataclass(frozen=True)
class Site:
    grid: Grid
    pixel_m: float
    tile_px: int
    shapes: np.ndarray
    """The plots, in metres from the middle."""

    @classmethod
    def of(cls, plots: GeoSeries) -> "Site":
        in_metres = grid_around(plots, 1).locate(plots)
        width_m = float(np.median(np.abs(rectangle_sides(in_metres)).min(axis=0)))
        pixel_m = round(float(np.clip(width_m / _PIXELS_A_PLOT, *_PIXEL_M)), 3)
        grid = grid_around(plots, pixel_m, REACH_M * 0.75)
        shapes = transformed(grid.locate(plots), _to_metres(grid, pixel_m))
        return cls(grid, pixel_m, max(_TILE_PX, math.ceil(_TILE_M / pixel_m)), shapes)

    @property
    def to_metres(self) -> Affine:
        """From the grid's pixels."""
        return _to_metres(self.grid, self.pixel_m)

    @cached_property
    def centres(self) -> np.ndarray:
        return as_complex(shapely.centroid(self.shapes))

    @cached_property
    def tile_shape(self) -> tuple[int, int]:
        """Rows and columns, such that whole tiles just cover the grid."""
        sides = self.grid.height, self.grid.width
        rows, columns = (math.ceil(side / max(1, round(side / self.tile_px))) for side in sides)
        return rows, columns

    @cached_property
    def tiles(self) -> np.ndarray:
        """The row and column of each tile. Of very many, those that lie furthest apart."""
        with_plots = self._tiles_at(self.centres)
        if len(with_plots) <= _MOST_TILES:
            steps = REACH_M * 0.7 * np.array([0, 1, -1, 1j, -1j])
            near = self._tiles_at(np.add.outer(self.centres, steps).ravel())
            return near if len(near) <= _MOST_TILES else with_plots
        chosen, distance = [0], np.full(len(with_plots), np.inf)
        while len(chosen) < _MOST_TILES:
            distance = np.minimum(distance, np.hypot(*(with_plots - with_plots[chosen[-1]]).T))
            chosen.append(int(distance.argmax()))
        return np.asarray(with_plots[sorted(chosen)])

    @cached_property
    def crs(self) -> pyproj.CRS | None:
        return pyproj.CRS(self.grid.crs) if self.grid.crs else None

    def windows(self) -> list[Window]:
        rows, columns = self.tile_shape
        return [Window(c * columns, r * rows, columns, rows) for r, c in self.tiles.tolist()]

    def place_of(self, tile: np.ndarray, row: np.ndarray, column: np.ndarray) -> np.ndarray:
        """That of pixels' middles."""
        top, left = (self.tiles[tile] * self.tile_shape).T
        east, north = self.to_metres @ (left + column + 0.5, top + row + 0.5)
        return np.asarray(east + 1j * north)

    def sampled(self, tiles: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The values of stacks of tiles at some places, with NaN where there is no tile."""
        number, inside = self._numbered(places)
        flat = tiles.reshape(*tiles.shape[:-3], -1)
        found = flat.take(number * math.prod(self.tile_shape) + inside, axis=-1)
        return np.where(number < 0, np.nan, found)

    def shows(self, places: np.ndarray) -> np.ndarray:
        return np.asarray(self._numbered(places)[0] >= 0)

    def _numbered(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each place's tile or -1, and its pixel there, counted through the tile."""
        (rows, columns), (row, column) = self.tile_shape, self._pixels(places)
        down, across = row // rows, column // columns
        # The tiles are in order, row by row.
        known, asked = (self.tiles[:, 0] << 32) + self.tiles[:, 1], (down << 32) + across
        number = np.searchsorted(known[:-1], asked)
        inside = (row - down * rows) * columns + column - across * columns
        return np.where(known[number] == asked, number, -1), inside

    def _pixels(self, places: np.ndarray) -> list[np.ndarray]:
        """Their rows and columns."""
        found = ~self.to_metres @ (places.real, places.imag)
        return [np.floor(own).astype(np.int32).astype(np.int64) for own in found[::-1]]

    def _tiles_at(self, places: np.ndarray) -> np.ndarray:
        return np.unique(np.column_stack(self._pixels(places)) // self.tile_shape, axis=0)

    @cached_property
    def _sides(self) -> np.ndarray:
        """Two sides of each plot. The first runs as most plots' width does."""
        sides = np.array(rectangle_sides(self.shapes))
        short = np.take_along_axis(sides, np.abs(sides).argmin(axis=0)[None], 0)[0]
        # Squares have no longer side, so directions are compared by quarter turns first.
        angles = np.angle(short**4)
        typical = np.angle(np.exp(1j * angles).sum())
        across = short[np.abs(np.angle(np.exp(1j * (angles - typical)))).argmin()]
        is_first = np.abs(np.sin(np.angle(sides[0] / across))) < math.sqrt(0.5)
        sides = np.where(is_first, sides, sides[::-1])
        return np.asarray(sides * np.where((sides / [[across], [1j * across]]).real < 0, -1, 1))

    @cached_property
    def _direction(self) -> complex:
        first = self._sides[0, 0]
        angles = np.sort(np.angle(self._sides[0] / first))
        return complex(first / abs(first) * np.exp(1j * angles[len(angles) // 2]))

    @cached_property
    def regular(self) -> np.ndarray:
        """The numbers of the plots on the tiles that lie as most do."""
        parallel = np.abs(np.angle(self._sides[0] / self._direction, deg=True)) < _PARALLEL_DEG
        return np.flatnonzero(parallel & self.shows(self.centres))

    @cached_property
    def neighbours(self) -> np.ndarray:
        """Up to eight of the nearest for each regular plot, by their places among those."""
        centres = self.centres[self.regular]
        points = np.column_stack([centres.real, centres.imag])
        return np.asarray(KDTree(points).query(points, [*range(2, min(len(points), 9) + 1)])[1])

    @cached_property
    def axes(self) -> tuple[Axis, Axis]:
        """Across the plots and along them."""
        across, (width, length) = self._direction, np.median(np.abs(self._sides), axis=1).tolist()
        return self._axis(across, width, length), self._axis(1j * across, length, width)

    def _axis(self, direction: complex, size_m: float, other_m: float) -> Axis:
        turned = self.centres / direction
        points = np.column_stack([turned.real / size_m, turned.imag / other_m])
        near = KDTree(points).query(points[self.regular], [*range(1, min(len(points), 16) + 1)])[1]
        steps = points[near] - points[self.regular, None]
        in_line = (np.abs(steps[..., 1]) < 0.4) & (np.abs(steps[..., 0]) > 0.7)
        to_next = np.where(in_line, np.abs(steps[..., 0]), np.inf).min(axis=1)
        pitch = float(np.median(to_next)) if len(to_next) else np.inf
        return Axis(direction, size_m, pitch * size_m if pitch < 1 / _LEAST_FILL else None)

    def distance_m(self, offset: Offset, centres: np.ndarray) -> float:
        """How far an offset moves those of some plots that it moves most, a few aside."""
        return float(np.quantile(abs(offset.at(centres)), _MOST))

    def lost(self, offset: Offset, centres: np.ndarray) -> float:
        """About what share of its ground such a plot loses."""
        moved = offset.at(centres)
        parts = [abs((moved / axis.direction).real) / axis.size_m for axis in self.axes]
        return float(np.quantile(np.sum(parts, axis=0), _MOST))


def _to_metres(grid: Grid, pixel_m: float) -> Affine:
    return Affine.scale(pixel_m, -pixel_m) @ Affine.translation(-grid.width / 2, -grid.height / 2)
