"""Features of the cells of a grid, or of single pixels, for maps of a whole mosaic."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from rasterio.enums import Resampling

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.features.coverage import enough, families_by_layer, layer_of
from aerotrait.features.derived import pixelwise
from aerotrait.features.families import Reading, canopy_temperature, formulas_of
from aerotrait.features.formulas import Formula, parse
from aerotrait.features.indices import chosen
from aerotrait.features.masks.rasters import joined_on
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.reading import read_layer, soil_aside
from aerotrait.features.zonal.measure import Request
from aerotrait.imagery.bands import VALUE
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.imagery.rasters import Patch
from aerotrait.imagery.zones import NoValidPixelsError
from aerotrait.settings.feature_names import RELATIVE, FeatureName, valid_column
from aerotrait.settings.schema.features import OF_MEANS, Recipe

# One pixel has no spread, and its value is no estimate of a plot's 90th percentile.
PER_PIXEL = ("mean", "median", OF_MEANS)


class CellFeatures:
    """Some feature columns of one flight, anywhere on it.

    Masks and ground are settled once, on the trial's plots, so a cell has the features that a plot
    of its shape would have, whatever other cells are asked for with it.
    """

    def __init__(self, mosaics: Mosaics, columns: Sequence[str]) -> None:
        layers, names = mosaics.layers, [FeatureName.parse(column) for column in columns]
        self._layers, self._recipe = layers, _narrowed(mosaics.recipe, names)
        self._names = {
            layer: own
            for layer in families_by_layer(layers)
            if (own := [name for name in names if layer_of(str(name), layers) == layer])
        }
        found = {layer: mosaics.mosaic(layer, everywhere=True) for layer in self._names}
        self._mosaics = {layer: mosaic for layer, mosaic in found.items() if mosaic}
        self._covers = {
            layer: partial(mosaics.mask(mask).cover, ripening=mosaics.cover(mask).is_ripening())
            for layer in self._mosaics
            if (mask := mosaics.mask_settings(layer))
        }
        self._bared = {layer: mosaics.without_soil(layer) for layer in self._mosaics}
        thermal = self._mosaics.get("thermal")
        self._canopy_c = canopy_temperature(mosaics.plots, thermal) if thermal else np.nan

    def grid(self) -> Grid | None:
        """The pixels of the first layer in use, in the order of `families_by_layer`."""
        return next((mosaic.extent() for mosaic in self._mosaics.values()), None)

    def is_tiled(self) -> bool:
        """Whether all the layers in use are stored in tiles, and none in strips."""
        blocks = (image.blocks for mosaic in self._mosaics.values() for image in mosaic.images)
        return all(own.columns <= own.rows for own in blocks)

    def of_cells(self, grid: Grid) -> pd.DataFrame:
        """What `extract_features` gives, with a row for each cell in reading order."""
        rows, columns = np.indices((grid.height, grid.width)).reshape(2, -1)
        boxes = shapely.box(columns, rows, columns + 1, rows + 1)
        return self.of_shapes(GeoSeries(transformed(boxes, grid.transform), crs=grid.crs))

    def of_shapes(self, cells: GeoSeries) -> pd.DataFrame:
        """The same for any shapes, with rows by position."""
        table = self._blank(len(cells))
        for layer in self._mosaics:
            with suppress(NoValidPixelsError):
                valid, found = self._read(cells, layer)
                table[valid_column(layer)] = valid
                wanted, covered = set(map(str, self._names[layer])), enough(valid, self._layers)
                for name in (name for name in found if str(name) in wanted):
                    table[str(name)] = np.where(covered, found[name], np.nan)
        return pd.DataFrame(table)

    def _read(self, cells: GeoSeries, layer: str) -> Reading:
        families = list(dict.fromkeys(str(name.family) for name in self._names[layer]))
        mosaic, bared = self._mosaics[layer], self._bared[layer]
        cover = partial(self._covers[layer], cells) if layer in self._covers else None
        found = read_layer(cells, layer, mosaic, families, self._recipe, cover, self._canopy_c)
        return soil_aside(found, cells, mosaic, bared) if bared else found

    def of_pixels(self, grid: Grid) -> pd.DataFrame:
        """The same for a part of `grid()`. Other layers are averaged over each of its pixels."""
        table = self._blank(grid.height * grid.width)
        for layer, mosaic in self._mosaics.items():
            names = self._names[layer]
            formulas = tuple(_formula_of(name, layer, self._recipe) for name in names)
            request = Request(formulas, (), mosaic.scale or 1, compiled=False)
            evaluate, bands = partial(_evaluated, request, mosaic.bands), tuple(map(str, names))
            images = [pixelwise(image, bands, evaluate) for image in mosaic.images]
            with joined_on(grid, images, Resampling.average).open() as read:
                patch = read(grid.window)
            for name, values in zip(names, patch.filled().reshape(len(names), -1), strict=True):
                is_relative = name.family == "thermal" and name.image == RELATIVE
                table[str(name)] = values - self._canopy_c if is_relative else values
            table[valid_column(layer)] = patch.valid.ravel() * 1.0
        return pd.DataFrame(table)

    def _blank(self, size: int) -> dict[str, np.ndarray]:
        blank = {str(name): np.full(size, np.nan) for own in self._names.values() for name in own}
        return blank | {valid_column(layer): np.zeros(size) for layer in self._names}


def require_per_pixel(columns: Sequence[str]) -> None:
    """Refuse features that a single pixel does not have."""
    families = ("bands", "vi", "rgb", "elevation", "height", "thermal")
    names = map(FeatureName.parse, columns)
    if others := [n for n in names if n.family not in families or n.statistic not in PER_PIXEL]:
        raise AerotraitError(
            f"The model uses {listing(others, 3)}, which a single pixel does not have. Map it in "
            'cells, or train a model on means alone, with groups such as {means: ["*_mean"]}.'
        )


def _formula_of(name: FeatureName, layer: str, recipe: Recipe) -> Formula:
    """The formula that a column is a mean or a median of."""
    return formulas_of(str(name.family), layer, recipe).get(name.image, parse(VALUE))


def _narrowed(recipe: Recipe, names: Sequence[FeatureName]) -> Recipe:
    """The recipe without the indices that none of the columns needs."""
    wanted = {(name.family, name.image) for name in names}
    vi, rgb = ([n for n in chosen(recipe, own) if (own, n) in wanted] for own in ("vi", "rgb"))
    used = {*vi, *rgb, *(n.lower().removeprefix("rgb_") for n in recipe.texture.layers or [])}
    formulas = {name: text for name, text in recipe.formulas.items() if name in used}
    return recipe.model_copy(update={"indices": vi, "descriptors": rgb, "formulas": formulas})


def _evaluated(request: Request, bands: Sequence[str], patch: Patch) -> Patch:
    """Formulas of the bands, valid where the mask counts and all of them are defined."""
    values = np.array(list(request.evaluate(bands, patch.filled())))
    values *= request.factors()[:, None, None]
    return Patch(values, patch.counted & np.isfinite(values).all(axis=0))
