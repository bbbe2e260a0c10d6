"""Drone predictions averaged over the pixels of a scene's own grid."""

import datetime as dt
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries

from aerotrait.core.rules import is_most
from aerotrait.features.sentinel.clip_features import open_clip
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.imagery.sentinel.pins import Clip
from aerotrait.imagery.sentinel.pixels import Overlay
from aerotrait.satellite.upscaling.folds import Labeller
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.satellite import Labels

log = logging.getLogger(__name__)

_CELLS_AT_ONCE = 20_000

CellReader = Callable[[GeoSeries], pd.DataFrame]
"""Gives the drone features of those cells that the imagery covers, by position. A cell in which
a mask leaves nothing, such as bare soil, has NaN for all of them."""


@dataclass(frozen=True)
class Region:
    """The part of one field that one flight covers."""

    name: str
    trial: str
    flight: str
    date: dt.date
    outline: GeoSeries
    fields: frozenset[str]
    """The fields whose plots lie in it. It is held out with each of them."""
    plots: GeoSeries
    """The plots that were measured for this flight."""


@dataclass(frozen=True)
class Labelled:
    """A region's clear pixels in its scene."""

    region: Region
    clip: Clip
    grid: Grid
    pixels: pd.DataFrame
    """`row`, `column`, and whether the pixel is at a `quadrat`."""
    features: pd.DataFrame
    labels: np.ndarray
    """Pixels × labellers. NaN where too little of a pixel is covered and in the domain."""
    fold: int | None
    """The first fold that holds the region out."""
    cells: np.ndarray
    """Pixels × cells in reading order: what that fold's drone model predicts."""

    def image(self, values: np.ndarray) -> np.ndarray:
        """Values as pixels × cells, laid out as they lie on the ground."""
        side = round(values.shape[1] ** 0.5)
        rows, columns = (self.pixels[axis] - self.pixels[axis].min() for axis in ("row", "column"))
        image = np.full((rows.max() + 1, side, columns.max() + 1, side), np.nan)
        image[rows, :, columns, :] = values.reshape(-1, side, side)
        return image.reshape(len(image) * side, -1)


@dataclass(frozen=True)
class Averager:
    """Labels regions with each fold's drone model, and with the final one."""

    labellers: Sequence[Labeller]
    held_out: Sequence[frozenset[str]]
    settings: Labels
    recipe: Recipe
    cell_m: float

    def label(self, region: Region, clips: Iterable[Clip], read: CellReader) -> Labelled | None:
        """By the first of the clips in which the region is mostly clear, if there is one."""
        for clip in clips:
            with open_clip(clip.path, self.recipe) as scene:
                grid, overlay = scene.grid, Overlay(scene.grid, region.outline)
                pixels, features = scene.under(overlay)
            if not is_most(len(features) * overlay.share_inside[0] / max(len(pixels), 1)):
                continue
            rows, columns = (pixels[axis][features.index].to_numpy() for axis in ("row", "column"))
            boxes = shapely.box(columns, rows, columns + 1, rows + 1)
            features = features[shapely.covers(overlay.shapes[0].buffer(1e-3), boxes)]
            pixels = _with_quadrats(pixels.loc[features.index], grid, region.plots)
            fold = next((k for k, held in enumerate(self.held_out) if held & region.fields), None)
            labels, cells = self._averaged(region, grid, pixels, fold, read)
            return Labelled(region, clip, grid, pixels, features, labels, fold, cells)
        return None

    def _averaged(
        self, region: Region, grid: Grid, pixels: pd.DataFrame, fold: int | None, read: CellReader
    ) -> tuple[np.ndarray, np.ndarray]:
        count = self.settings.cells_per_side**2
        labels = np.full((len(pixels), len(self.labellers)), np.nan)
        cells = np.full((len(pixels), count), np.nan, np.float32)
        bare = np.zeros(len(pixels), bool)
        step = max(_CELLS_AT_ONCE // count, 1)
        for part in (slice(start, start + step) for start in range(0, len(pixels), step)):
            shapes = cells_in(pixels.iloc[part], grid, self.settings.cells_per_side, self.cell_m)
            table = read(shapes)
            bare[part.start + table.index[table.isna().all(axis=1)] // count] = True
            table = table.dropna(how="all")
            for number, labeller in enumerate(self.labellers if len(table) else ()):
                values, inside = np.full(len(shapes), np.nan), np.zeros(len(shapes), bool)
                values[table.index], inside[table.index] = labeller.predict(table)
                by_pixel, known = values.reshape(-1, count), inside.reshape(-1, count)
                labels[part, number] = average(by_pixel, known, self.settings.min_cover)
                if number == fold:
                    cells[part] = by_pixel
        # The mean of the other cells would be the canopy's, and the scene sees the soil too.
        labels[bare] = np.nan
        if bare.any():
            log.warning(
                "%s: %d of %d pixels get no label, because the drone model's mask leaves nothing "
                "of a part of them. To learn from thin stands too, remove `features.mask`.",
                *(region.name, bare.sum(), len(bare)),
            )
        return labels, cells


def average(values: np.ndarray, in_domain: np.ndarray, min_cover: float) -> np.ndarray:
    """Each row's mean, where enough of it is in the domain.

    The few cells outside count too: they are mostly the extremes, and the mean needs those.

    >>> average(np.array([[1.0, 3.0], [1.0, np.nan]]), np.array([[1, 1], [1, 0]]), 0.8).tolist()
    [2.0, nan]
    """
    means = np.nansum(values, axis=1) / np.maximum(np.isfinite(values).sum(axis=1), 1)
    return np.where(in_domain.mean(axis=1) >= min_cover - 1e-9, means, np.nan)


def cells_in(pixels: pd.DataFrame, grid: Grid, per_side: int, cell_m: float) -> GeoSeries:
    """Squares spread evenly over each pixel, in reading order within it."""
    down, across = (np.indices((per_side, per_side)).reshape(2, -1) + 0.5) / per_side
    rows = (pixels["row"].to_numpy()[:, None] + down).ravel()
    columns = (pixels["column"].to_numpy()[:, None] + across).ravel()
    wide, high = (cell_m / side_m / 2 for side_m in grid.resolution_m())
    boxes = shapely.box(columns - wide, rows - high, columns + wide, rows + high)
    return GeoSeries(transformed(boxes, grid.transform), crs=grid.crs)


def _with_quadrats(pixels: pd.DataFrame, grid: Grid, plots: GeoSeries) -> pd.DataFrame:
    place = ["row", "column"]
    under = Overlay(grid, plots).pixels(grid.window)[place]
    quadrat = pd.MultiIndex.from_frame(pixels[place]).isin(pd.MultiIndex.from_frame(under))
    return pixels[place].assign(quadrat=quadrat)
