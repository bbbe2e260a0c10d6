"""The eight moving-window texture measures, as rasters."""

from pathlib import Path

import numpy as np
from geopandas import GeoSeries
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError
from aerotrait.features.derived import Derived, with_margin, within
from aerotrait.features.families import formulas_of, obstacle, texture_settings
from aerotrait.features.formulas import Formula
from aerotrait.features.masks.canopy import SENSORS
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.texture.glcm import grey_range, window_margin_px, window_texture
from aerotrait.imagery.rasters import Patch, Raster, Read
from aerotrait.imagery.writing import write_raster
from aerotrait.settings.feature_names import WINDOW_MEASURES
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.texture import Texture


def _measures(
    source: Raster, scale: float, name: str, formula: Formula, settings: Texture
) -> Raster:
    """The `WINDOW_MEASURES` of one formula of a raster, computed as they are read."""

    def compute(read: Read, window: Window) -> Patch:
        patch = read(wider := with_margin(window, window_margin_px(settings), source.grid))
        values = patch.filled() * (1 if formula.degree == 0 else scale)
        image = formula(dict(zip(source.bands, values, strict=True)))
        measures = window_texture(np.where(patch.counted, image, np.nan), name, settings)
        inner = within(window, wider)
        return Patch(measures[:, *inner], patch.counted[inner] & ~np.isnan(measures[0][inner]))

    return Derived(source.grid, WINDOW_MEASURES, source.blocks, source, compute)


def write_texture_rasters(
    plots: GeoSeries, layers: Layers, recipe: Recipe, folder: Path
) -> list[Path]:
    """Write texture_<layer>.tif, with eight bands, for each of the recipe's texture layers.

    They cover the whole mosaic, within the mask; the plots only settle the mask's thresholds.
    """
    mosaics, settings, written = Mosaics(plots, layers, recipe), texture_settings(recipe), []
    for sensor in filter(mosaics.has, SENSORS):
        for name, formula in formulas_of("texture", sensor, recipe).items():
            grey_range(name, settings)
            mosaic = mosaics.mosaic(sensor)
            if mosaic is None or obstacle(formula, mosaic):
                continue
            for number, image in enumerate(mosaic.images, 1):
                suffix = f"_{number}" if len(mosaic.images) > 1 else ""
                written.append(folder / f"texture_{name}{suffix}.tif")
                measures = _measures(image, mosaic.scale or 1.0, name, formula, settings)
                write_raster(measures, written[-1])
    if not written:
        raise AerotraitError(
            "This flight gives none of features.texture.layers. It needs a multispectral or rgb "
            "mosaic with their bands and a known scale."
        )
    return written
