"""Features of the cells of a grid, or of single pixels, for maps of a whole mosaic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from rasterio.enums import Resampling
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.features.coverage import enough, families_by_layer, layer_of
from aerotrait.features.families import canopy_temperature, formulas_of
from aerotrait.features.formulas import Formula, parse
from aerotrait.features.masks.rasters import joined_on
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.reading import FlightState, Reading, read_layer
from aerotrait.features.zonal.measure import Request
from aerotrait.imagery.bands import VALUE
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.imagery.rasters import Patch, Raster, Read
from aerotrait.imagery.zones import NoValidPixelsError
from aerotrait.settings.groups import FAMILIES, RELATIVE_THERMAL, family_of
from aerotrait.settings.schema.features import OF_MEANS, Recipe

# One pixel has no spread, and its value is no estimate of a plot's 90th percentile.
PER_PIXEL = ("mean", "median", OF_MEANS)


class CellFeatures:
    """Some feature columns of one flight, anywhere on it.

    Masks and ground are settled once, on the scene's plots, so a cell has the features that a plot
    of its shape would have, whatever other cells are asked for with it.
    """

    def __init__(self, scene: Mosaics, columns: Sequence[str]) -> None:
        self._layers, self._recipe = scene.layers, _narrowed(scene.recipe, columns)
        self._columns = {
            layer: own
            for layer in families_by_layer(scene.layers)
            if (own := [column for column in columns if layer_of(column, scene.layers) == layer])
        }
        found = {layer: scene.mosaic(layer, everywhere=True) for layer in self._columns}
        self._mosaics = {layer: mosaic for layer, mosaic in found.items() if mosaic}
        masks = {layer: scene.mask_settings(layer) for layer in self._mosaics}
        self._masks = {layer: scene.mask(mask) for layer, mask in masks.items() if mask}
        self._ripening = {
            own: scene.cover(mask).is_ripening() for own, mask in masks.items() if mask
        }
        self._bared = {layer: scene.without_soil(layer) for layer in self._mosaics}
        thermal = self._mosaics.get("thermal")
        self._canopy_c = canopy_temperature(scene.plots, thermal) if thermal else np.nan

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
                found = self._read(cells, layer)
                table[f"valid_{layer}"] = valid = found.valid
                for named in found.columns.values():
                    for name in named.keys() & set(self._columns[layer]):
                        table[name] = np.where(enough(valid, self._layers), named[name], np.nan)
        return pd.DataFrame(table)

    def _read(self, cells: GeoSeries, layer: str) -> Reading:
        families = list(dict.fromkeys(str(family_of(c)) for c in self._columns[layer]))
        mosaic, bared = self._mosaics[layer], self._bared[layer]
        cover = partial(self._masks[layer].cover, cells) if layer in self._masks else None
        flight = FlightState(self._ripening.get(layer, False), self._canopy_c)
        found = read_layer(cells, layer, mosaic, families, self._recipe, cover, flight)
        return (
            found.without_soil(cells, mosaic, certain=bool(bared.soil_removed)) if bared else found
        )

    def of_pixels(self, grid: Grid) -> pd.DataFrame:
        """The same for a part of `grid()`. Other layers are averaged over each of its pixels."""
        table = self._blank(grid.height * grid.width)
        for layer, mosaic in self._mosaics.items():
            formulas = {c: pixel_formula(c, self._recipe, layer) for c in self._columns[layer]}
            images = [_Evaluated.of(image, mosaic, formulas) for image in mosaic.images]
            with joined_on(grid, images, Resampling.average).open() as read:
                patch = read(grid.window)
            table |= dict(zip(formulas, patch.filled().reshape(len(formulas), -1), strict=True))
            table[f"valid_{layer}"] = patch.valid.ravel() * 1.0
            table |= {
                c: table[c] - self._canopy_c for c in formulas if c.startswith(RELATIVE_THERMAL)
            }
        return pd.DataFrame(table)

    def _blank(self, size: int) -> dict[str, np.ndarray]:
        blank = {c: np.full(size, np.nan) for own in self._columns.values() for c in own}
        return blank | {f"valid_{layer}": np.zeros(size) for layer in self._columns}


def require_per_pixel(columns: Sequence[str]) -> None:
    """Refuse features that a single pixel does not have."""
    endings = tuple(f"_{statistic}" for statistic in PER_PIXEL)
    per_pixel = ("bands", "vi", "rgb", "elevation", "height", "thermal")
    if others := [c for c in columns if family_of(c) not in per_pixel or not c.endswith(endings)]:
        raise AerotraitError(
            f"The model uses {listing(others, 3)}, which a single pixel does not have. Map it in "
            'cells, or train a model on means alone, with groups such as {means: ["*_mean"]}.'
        )


def pixel_formula(column: str, recipe: Recipe, layer: str) -> Formula:
    """The formula that a column is a mean or a median of."""
    family = str(family_of(column))
    for name, formula in formulas_of(family, layer, recipe).items():
        if any(column == f"{FAMILIES[family]}{name}_{statistic}" for statistic in PER_PIXEL):
            return formula
    return parse(VALUE)


def _narrowed(recipe: Recipe, columns: Sequence[str]) -> Recipe:
    """The recipe without the indices that none of the columns needs."""
    kept = {}
    for family, layer in (("vi", "multispectral"), ("rgb", "rgb")):
        kept[family] = [
            name
            for name in formulas_of(family, layer, recipe)
            if any(column.startswith(f"{FAMILIES[family]}{name}_") for column in columns)
        ]
    textures = {name.lower().removeprefix("rgb_") for name in recipe.texture.layers or []}
    used = {*kept["vi"], *kept["rgb"], *textures}
    formulas = {name: text for name, text in recipe.formulas.items() if name in used}
    lists = {"indices": kept["vi"], "descriptors": kept["rgb"]}
    return recipe.model_copy(update={**lists, "formulas": formulas})


@dataclass(frozen=True)
class _Evaluated(Raster):
    """Formulas of a raster's bands, valid where its mask counts and all of them are defined."""

    source: Raster
    request: Request

    @classmethod
    def of(cls, image: Raster, mosaic: Mosaic, formulas: dict[str, Formula]) -> "_Evaluated":
        request = Request(tuple(formulas.values()), (), mosaic.scale or 1, compiled=False)
        return cls(image.grid, tuple(formulas), image.blocks, image, request)

    @contextmanager
    def open(self) -> Iterator[Read]:
        with self.source.open() as read:
            yield lambda window: self._read(read, window)

    def _read(self, read: Read, window: Window) -> Patch:
        patch = read(window)
        values = np.array(list(self.request.evaluate(self.source.bands, patch.filled())))
        values *= self.request.factors()[:, None, None]
        return Patch(values, patch.counted & np.isfinite(values).all(axis=0))
