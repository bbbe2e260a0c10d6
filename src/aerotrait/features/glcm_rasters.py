"""The eight moving-window texture measures, as rasters."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from geopandas import GeoSeries
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError
from aerotrait.features.families import formulas_of, obstacle, texture_settings
from aerotrait.features.formulas import Formula
from aerotrait.features.masks.canopy import SENSORS
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.texture.glcm import (
    WINDOW_MEASURES,
    grey_range,
    window_margin_px,
    window_texture,
)
from aerotrait.imagery.rasters import Patch, Raster, Read, edges
from aerotrait.imagery.writing import write_raster
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.texture import Texture


@dataclass(frozen=True)
class WindowTexture(Raster):
    """The `WINDOW_MEASURES` of one formula of a raster, computed as they are read."""

    source: Raster
    scale: float
    name: str
    formula: Formula
    settings: Texture

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.source.open() as read:
            yield lambda window: self._read(read, window)

    def _read(self, read: Read, window: Window) -> Patch:
        left, top, right, bottom = edges(window)
        margin = window_margin_px(self.settings)
        wider = self.grid.window_around((left, top, right - 1, bottom - 1), margin)
        patch = read(wider)
        scale = 1 if self.formula.degree == 0 else self.scale
        image = self.formula(dict(zip(self.source.bands, patch.filled() * scale, strict=True)))
        measures = window_texture(np.where(patch.counted, image, np.nan), self.name, self.settings)
        inner = Window(left - wider.col_off, top - wider.row_off, window.width, window.height)
        rows, columns = inner.toslices()
        values = measures[:, rows, columns]
        return Patch(values, patch.counted[rows, columns] & ~np.isnan(values[0]))


def write_texture_rasters(
    plots: GeoSeries, layers: Layers, recipe: Recipe, folder: Path
) -> list[Path]:
    """Write texture_<layer>.tif, with eight bands, for each of the recipe's texture layers.

    They cover the whole mosaic, within the mask; the plots only settle the mask's thresholds.
    """
    scene, settings, written = Mosaics(plots, layers, recipe), texture_settings(recipe), []
    for sensor in filter(scene.has, SENSORS):
        for name, formula in formulas_of("texture", sensor, recipe).items():
            grey_range(name, settings)
            mosaic = scene.mosaic(sensor)
            if mosaic is None or obstacle(formula, mosaic):
                continue
            for number, image in enumerate(mosaic.images, 1):
                own = (image, mosaic.scale or 1.0, name, formula, settings)
                suffix = f"_{number}" if len(mosaic.images) > 1 else ""
                written.append(folder / f"texture_{name}{suffix}.tif")
                measures = WindowTexture(image.grid, WINDOW_MEASURES, image.blocks, *own)
                write_raster(measures, written[-1])
    if not written:
        raise AerotraitError(
            "This flight gives none of features.texture.layers. It needs a multispectral or rgb "
            "mosaic with their bands and a known scale."
        )
    return written
