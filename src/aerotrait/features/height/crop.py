"""Crop height, as a raster that the usual extraction reads.

One pass over a surface finds the ground beneath it. Heights are then the surface less that ground,
and are not valid where too little ground is visible to know them.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from geopandas import GeoSeries
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.features.height.gaps import Floors
from aerotrait.features.height.ground import FINER, by_cell, cell_quantile, find_lows, level, spread
from aerotrait.features.height.rasters import Cells, Smooth, Sum, read_whole
from aerotrait.features.height.soil import ground_cells, repeats_relief
from aerotrait.features.masks.rasters import joined_on
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid, true_crs
from aerotrait.imagery.rasters import Raster
from aerotrait.imagery.zones import place, share_inside
from aerotrait.settings.schema.height import Height, Levelling, Points

log = logging.getLogger(__name__)

CANOPY_PERCENT = 99
MAX_GROUND_CELLS, MAX_CANOPY_CELLS = 250_000, 12_000_000
# The ground is looked for in a sample of each cell, which shrinks as the trial grows.
_SAMPLE_SIDE, _SAMPLE_POINTS = (8, 48), 6_000_000
_MARGIN_CELLS = 3
_PIXELS_PER_CANOPY_CELL = 8


@dataclass(frozen=True)
class _Job:
    plots: GeoSeries
    label: str
    settings: Height
    ground: Mosaic | None
    levelling: Levelling
    imagery: Sequence[Mosaic]
    is_cloud: bool

    @property
    def cell_m(self) -> float:
        return self.settings.level_cell_m if self.ground else self.settings.ground_cell_m


def height_mosaic(
    plots: GeoSeries,
    surface: Mosaic | Points,
    settings: Height,
    ground: Mosaic | None = None,
    levelling: Levelling = "auto",
    imagery: Sequence[Mosaic] = (),
) -> Mosaic | None:
    """Heights in metres from a DSM or a point cloud, or None, with a warning, if none is known.

    `ground` is a terrain model or a bare-soil DSM. `imagery` is the flight's mosaics, the best
    first: a few small windows of one show whether a flat surface is soil or canopy.
    """
    is_cloud = isinstance(surface, Points)
    job = _Job(plots, surface.label, settings, ground, levelling, imagery, is_cloud)
    if levelling == "never" and ground is None:
        raise AerotraitError(
            f"{job.label} has levelling: never, but no ground to subtract. Give the flight a "
            "ground layer, or remove the setting."
        )
    if isinstance(surface, Points):
        found = [_from_points(surface, job)]
    else:
        flown = [image for image, *_ in place(plots, surface)]
        found = [_from_dsm(image, surface.scale or 1.0, job) for image in flown]
    images = tuple(image for image in found if image is not None)
    return Mosaic(job.label, images, 1.0) if images else None


def _from_dsm(image: Raster, metres: float, job: _Job) -> Raster | None:
    grid, window = image.grid, _window(image.grid, job)
    top: tuple[float, Raster] = (metres, image)
    if cell_m := job.settings.canopy_cell_m:
        cells = _canopy_cells(grid, window, cell_m, job)
        values = cells.reduce(
            image,
            lambda part: cell_quantile(by_cell(part, cells.size_px), CANOPY_PERCENT / 100),
            f"Finding the canopy in {job.label}",
        )
        top = (metres, Smooth.of(values, np.isfinite(values), cells.grid, grid))
    if job.levelling == "never":
        return _less_terrain(job, top)
    sampled, shape = _sample_cells(grid, window, job)
    sample = sampled.centres(image, f"Finding the ground in {job.label}")
    sample *= np.float32(metres)
    return _above_ground(top, sample, sampled.grid, shape, job)


def _from_points(points: Points, job: _Job) -> Raster | None:
    from aerotrait.imagery.points import open_cloud

    cloud = open_cloud(points, true_crs(job.plots))
    nothing = Sum(cloud.grid, ("value",), Blocks(1, 1, 4), ())
    place(job.plots, Mosaic(job.label, (nothing,)))  # refuses plots that lie elsewhere
    window = _window(cloud.grid, job)
    cell_m = job.settings.canopy_cell_m or _canopy_cell_m(cloud.grid, cloud.count, window, job)
    coarse = _canopy_cells(cloud.grid, window, cell_m, job).grid
    sampled, shape = _sample_cells(cloud.grid, window, job)
    sample, counts = cloud.survey(sampled.grid, coarse)
    values = cloud.upper_percentile(coarse, counts, CANOPY_PERCENT)
    finer = min(_PIXELS_PER_CANOPY_CELL, math.ceil(cell_m / 0.05))
    top = Smooth.of(values, counts > 0, coarse, _finer(coarse, finer, finer))
    if job.levelling == "never":
        return _less_terrain(job, (1.0, top))
    return _above_ground((1.0, top), sample, sampled.grid, shape, job)


def _above_ground(
    top: tuple[float, Raster], sample: np.ndarray, sampled: Grid, shape: tuple[int, int], job: _Job
) -> Raster | None:
    is_terrain = None
    for factor, terrain in _terrain(sampled, job):
        assert job.ground
        finest_m2 = min(math.prod(own.grid.resolution_m()) for own in job.ground.images)
        share = min(1, finest_m2 / math.prod(sampled.resolution_m()))
        soil = np.float32(-factor) * read_whole(terrain, share)
        is_terrain, sample = partial(repeats_relief, sample, soil, sampled), sample - soil
    lows = find_lows(sample, shape)
    if job.levelling == "always":
        ground = lows.low
    else:
        floors = None if job.is_cloud else Floors(sample, sampled, shape)
        ground = ground_cells(lows, sampled, job.imagery, floors, is_terrain)
    if not ground.any():
        _warn(job, "its plots")
        return None
    values, known = (level if job.ground else spread)(lows.elevation, ground, job.settings)
    cells = _finer(sampled, FINER / shape[0], FINER / shape[1])
    _warn_of_unknown(known, cells, job)
    return _less_terrain(job, top, (-1.0, Smooth.of(values, known, cells, top[1].grid)))


def _less_terrain(job: _Job, *terms: tuple[float, Raster]) -> Raster:
    top = terms[0][1]
    return Sum(top.grid, top.bands, top.blocks, (*terms, *_terrain(top.grid, job)))


def _terrain(grid: Grid, job: _Job) -> list[tuple[float, Raster]]:
    """The term that subtracts the flight's ground layer, if it has one."""
    if job.ground is None:
        return []
    images = [image for image, *_ in place(job.plots, job.ground)]
    return [(-(job.ground.scale or 1.0), joined_on(grid, images, Resampling.bilinear))]


def _on(grid: Grid, plots: GeoSeries) -> np.ndarray:
    return share_inside(grid.locate(plots), grid) > 0


def _window(grid: Grid, job: _Job) -> Window:
    """The plots and the land beside them, without the trees and roofs further off."""
    shapes = grid.locate(job.plots)[_on(grid, job.plots)]
    margin = math.ceil(_MARGIN_CELLS * job.cell_m / min(grid.resolution_m()))
    return grid.window_around(shapely.total_bounds(shapes), margin)


def _area_m2(grid: Grid, window: Window) -> float:
    return float(window.width * window.height * math.prod(grid.resolution_m()))


def _sample_cells(grid: Grid, window: Window, job: _Job) -> tuple[Cells, tuple[int, int]]:
    """Cells that give one point each, and how many rows and columns of them a ground cell has."""
    key = "level_cell_m" if job.ground else "ground_cell_m"
    count = _count_cells(grid, window, job.cell_m, MAX_GROUND_CELLS, key)
    side = np.clip(math.sqrt(_SAMPLE_POINTS / count), *_SAMPLE_SIDE)
    cell_px = job.cell_m / np.array(grid.resolution_m()[::-1])
    if cell_px.min() < 2.5:
        raise AerotraitError(
            f"{job.label} has pixels of {max(grid.resolution_m()):.2g} m, too coarse to find the "
            f"ground in cells of {job.cell_m:g} m. Raise height.{key}, or use a finer DSM."
        )
    stride = np.ceil(cell_px / side - 1e-6).astype(int)
    shape = np.round(cell_px / stride).astype(int)
    whole = Cells.over(grid, window, tuple((stride * shape).tolist()))
    return Cells(grid, whole.window, tuple(stride.tolist())), tuple(shape.tolist())


def _canopy_cells(grid: Grid, window: Window, cell_m: float, job: _Job) -> Cells:
    _count_cells(grid, window, cell_m, MAX_CANOPY_CELLS, "canopy_cell_m")
    width_m, height_m = grid.resolution_m()
    size_px = max(1, round(cell_m / height_m)), max(1, round(cell_m / width_m))
    return Cells.over(grid, window, size_px)


def _canopy_cell_m(grid: Grid, points: int, window: Window, job: _Job) -> float:
    """1 m, or less where that would give a narrow plot its neighbour's height."""
    shapes = grid.locate(job.plots)[_on(grid, job.plots)]
    width_px = 2 * np.median(shapely.length(shapely.maximum_inscribed_circle(shapes[:200])))
    holding_ten = math.sqrt(10 * _area_m2(grid, grid.window) / points)
    affordable = math.sqrt(_area_m2(grid, window) / (MAX_CANOPY_CELLS / 3))
    return max(min(1.0, width_px * min(grid.resolution_m()) / 4), holding_ten, affordable, 0.05)


def _count_cells(grid: Grid, window: Window, cell_m: float, limit: int, key: str) -> float:
    area_m2 = _area_m2(grid, window)
    if area_m2 / cell_m**2 > limit:
        raise AerotraitError(
            f"The plots spread over {area_m2 / 1e4:.0f} ha, which is more than {limit:,} cells of "
            f"{cell_m:g} m. Raise height.{key}, or make each field a trial of its own."
        )
    return area_m2 / cell_m**2


def _finer(grid: Grid, rows: float, columns: float) -> Grid:
    transform = grid.transform * Affine.scale(1 / columns, 1 / rows)
    return Grid(transform, grid.crs, round(grid.height * rows), round(grid.width * columns))


def _warn_of_unknown(known: np.ndarray, cells: Grid, job: _Job) -> None:
    plots = job.plots[_on(cells, job.plots)]
    centres = shapely.get_coordinates(shapely.centroid(cells.locate(plots)))
    columns, rows = np.clip(centres, 0, (cells.width - 1, cells.height - 1)).astype(int).T
    if len(unknown := plots.index[~known[rows, columns]]):
        _warn(job, f"{len(unknown)} of {len(plots)} plots ({listing(unknown, 5)})")


def _warn(job: _Job, which: str) -> None:
    remedy = (
        "If the flight and its ground share their ground control, set its levelling: never."
        if job.ground
        else "Give the flight a ground layer: a terrain model, or a DSM of the bare soil."
    )
    log.warning(
        "%s shows too little ground to know the height of %s, so they get none. %s If its lowest "
        "surface is ground after all, as with bare soil or grassed alleys, set levelling: always.",
        *(job.label, which, remedy),
    )
