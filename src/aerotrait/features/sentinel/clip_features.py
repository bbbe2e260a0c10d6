"""The features of Sentinel-2 pixels: bands, indices and moving-window texture.

Their names end in `_s2`, so that a drone's model can never be fed with them, nor the reverse.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from geopandas import GeoSeries
from rasterio.windows import Window

from aerotrait.features.derived import with_margin
from aerotrait.features.indices import chosen, formula_named
from aerotrait.features.texture.glcm import window_margin_px, window_texture
from aerotrait.imagery.opening import open_file, reading
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.sentinel.pixels import Overlay
from aerotrait.settings.feature_names import WINDOW_MEASURES, FeatureName
from aerotrait.settings.schema.features import Recipe

DEFAULT_GROUPS = {
    "G1": ["bands"],
    "G2": ["vi"],
    "G3": ["bands", "vi"],
    "G4": ["bands", "vi", "texture"],
}


@dataclass(frozen=True)
class ScenePixels:
    """An open clip, and the recipe to read it by."""

    dataset: rasterio.DatasetReader
    recipe: Recipe

    @property
    def grid(self) -> Grid:
        return Grid.of(self.dataset)

    def features(self, block: Window, pixels: pd.DataFrame) -> pd.DataFrame:
        """The features of those of a block's pixels that are clear, under their index."""
        window = with_margin(block, window_margin_px(self.recipe.texture), self.grid)
        with reading(self.dataset.name):
            images = self.dataset.read(window=window)
        rows = pixels["row"].to_numpy() - window.row_off
        columns = pixels["column"].to_numpy() - window.col_off
        clear = ~np.isnan(images[0, rows, columns])
        rows, columns = rows[clear], columns[clear]
        bands = dict(zip(self.dataset.descriptions, images[:, rows, columns], strict=True))
        found = {("bands", name, ""): values for name, values in bands.items()}
        for name, formula in chosen(self.recipe, "vi").items():
            if formula.bands <= bands.keys():
                found["vi", name, ""] = formula(bands)
        for layer in self.recipe.texture.layers or ():
            if (formula := formula_named(layer, self.recipe)).bands <= bands.keys():
                image = formula(dict(zip(bands, images, strict=True)))
                measures = window_texture(image, layer, self.recipe.texture)[:, rows, columns]
                names = (("texture", layer, name) for name in WINDOW_MEASURES)
                found |= dict(zip(names, measures, strict=True))
        values = np.column_stack(list(found.values())).astype(float)
        values[~np.isfinite(values)] = np.nan
        labels = [str(FeatureName(*parts, sentinel=True)) for parts in found]
        return pd.DataFrame(values, pixels.index[clear], labels)

    def under(self, overlay: Overlay) -> tuple[pd.DataFrame, pd.DataFrame]:
        """All the pixels of some shapes, and the features of the clear ones under their index."""
        pixels, features, count = [overlay.pixels(Window(0, 0, 0, 0))], [pd.DataFrame()], 0
        for block, own in overlay.blocks():
            pixels.append(own.set_axis(own.index + count))
            features.append(self.features(block, pixels[-1]))
            count += len(own)
        return pd.concat(pixels), pd.concat(features)


@contextmanager
def open_clip(path: Path, recipe: Recipe) -> Iterator[ScenePixels]:
    with open_file(path, path) as dataset:
        yield ScenePixels(dataset, recipe)


def plot_features(path: Path, plots: GeoSeries, recipe: Recipe) -> pd.DataFrame:
    """The mean features of each plot's pixels, for the plots that are wholly clear."""
    with open_clip(path, recipe) as scene:
        overlay = Overlay(scene.grid, plots)
        pixels, features = scene.under(overlay)
    means = features.groupby(pixels["shape"][features.index]).mean()
    cloudy = means.index.isin(pixels["shape"].drop(features.index))
    means = means[~cloudy & (overlay.share_inside[means.index] == 1)]
    return means.set_axis(plots.index[means.index])
