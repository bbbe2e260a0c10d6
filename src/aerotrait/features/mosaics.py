"""The layers of one flight as mosaics: each opened when first needed, under its mask."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.features.families import Reading
from aerotrait.features.masks.canopy import CanopyMask, make_mask, mask_of, sensors_among
from aerotrait.features.masks.cover import Cover, standing
from aerotrait.features.masks.holes import WHOLE, soil_is_removed
from aerotrait.features.reading import read_layer, soil_aside
from aerotrait.features.ready import checked_height, checked_index
from aerotrait.imagery.mosaic import Mosaic, open_mosaic
from aerotrait.imagery.pixel_grid import transformed, true_crs
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import CanopyHeight, Layer, Layers
from aerotrait.settings.schema.masks import Mask

log = logging.getLogger(__name__)


def usable(mosaic: Mosaic, layer: Layer, plots: GeoSeries) -> Mosaic:
    """A layer's mosaic as it is measured. One whose values cannot be right is an error."""
    if mosaic.swapped:
        raise AerotraitError(mosaic.swapped)
    if mosaic.index:
        return checked_index(mosaic, plots)
    return checked_height(mosaic, layer, plots) if isinstance(layer, CanopyHeight) else mosaic


@dataclass
class Mosaics:
    """A flight, its plots and a recipe. Layers are those of `coverage.families_by_layer`."""

    plots: GeoSeries
    layers: Layers
    recipe: Recipe
    _opened: dict[str, Mosaic] = field(default_factory=dict)
    _masks: dict[str, CanopyMask] = field(default_factory=dict)
    _covers: dict[str, Cover] = field(default_factory=dict)
    _bared: dict[str, bool] = field(default_factory=dict)

    def read(self, layer: str, families: Sequence[str]) -> Reading:
        """Some families of a layer, on the plots."""
        mosaic, mask = self.mosaic(layer), self.mask_settings(layer)
        cover = partial(self.cover, mask) if mask and mosaic else None
        valid, _ = found = read_layer(self.plots, layer, mosaic, families, self.recipe, cover)
        # Most flights cover their plots whole, and need not be looked at again.
        patchy = ((valid > 0) & (valid < WHOLE)).mean() > 0.1 * (valid > 0).mean()
        said = any(own.soil_removed for own in self.layers.rasters().values())
        if not (mosaic and (patchy or said) and (bared := self.without_soil(layer))):
            return found
        if layer == "mask" and not bared.soil_removed:
            log.warning(
                "The soil of %s seems to have been removed already. Its nodata may also be holes, "
                "so no plot gets a cover. If it is all soil, set the layer's soil_removed: true.",
                bared.label,
            )
        return soil_aside(found, self.plots, mosaic, bared)

    def without_soil(self, layer: str) -> Layer | None:
        """The raster behind a layer or its mask whose soil has been removed, if there is one."""
        mask, rasters = self.mask_settings(layer), self.layers.rasters()
        sensor = self.sensor_of(mask) if mask and mask.method != "raster" else None
        for key in (key for key in (layer, sensor) if key and key in rasters):
            if key not in self._bared:
                said = rasters[key].soil_removed
                found = said is None and soil_is_removed(self.plots, self.opened(key))
                self._bared[key] = said or found
            if self._bared[key]:
                return rasters[key]
        return None

    def cover(self, mask: Mask) -> Cover:
        """That of the plots under a mask."""
        if (key := mask.model_dump_json()) not in self._covers:
            found = self.mask(mask).cover(self.plots)
            if self.mask(mask).finds_green:
                found = self._by_height(found)
            self._covers[key] = found
            ripe = self.plots.index[found.ripe()]
            if len(ripe) and not self.without_soil("mask"):
                log.warning(
                    "%s: %d plots (%s) may hold a ripe or yellowing crop, which cannot be told "
                    "from soil. They get no cover, and no features under the mask. To count only "
                    "green, or to take such a crop in, fix the flight's mask.thresholds.",
                    *(self.mask(mask).mosaic.label, len(ripe), listing(ripe, 5)),
                )
        return self._covers[key]

    def _by_height(self, cover: Cover) -> Cover:
        """What stands tall in a plot is not soil, whatever its colour."""
        bare, unlike = cover.bare & ~cover.ripe(), cover.unlike.copy()
        # A surface that cannot be read is an error only where heights are asked for.
        with suppress(AerotraitError):
            if bare.any() and self.has("height") and self._own_height:
                unlike[np.flatnonzero(bare)[standing(self._own_height, self.plots[bare])]] = 1
        return cover._replace(unlike=unlike)

    def has(self, layer: str) -> bool:
        """Whether the flight has a layer, or what it is derived from."""
        if layer == "height":
            return bool(self.layers.height or self.layers.points or self.layers.dsm)
        if layer == "mask":
            mask = self.mask_settings(layer)
            return mask is not None and (mask.method == "raster" or bool(self.sensor_of(mask)))
        return layer in self.layers.rasters()

    def depends_on(self, layer: str) -> list[Any]:
        """All the settings, and so all the files, that decide a layer's pixels."""
        own = self._behind_height() if layer == "height" else [self.layers.rasters().get(layer)]
        return [*own, *self._behind_mask(layer)]

    def _behind_height(self) -> list[Any]:
        own = self.layers
        if own.height or not self.has("height"):
            return [own.height]
        imagery = [own.rasters()[key] for key in self._imagery()]
        return [own.points or own.dsm, own.ground, *imagery, own.levelling, self.recipe.height]

    def _imagery(self) -> list[str]:
        """The layers that show what is green, the best first."""
        return sensors_among(Mask(), self.layers.rasters())

    def _behind_mask(self, layer: str) -> list[Any]:
        if (mask := self.mask_settings(layer)) is None:
            return []
        limits = self.layers.mask.model_copy(update={"reference": None})
        sensor = self.layers.rasters().get(self.sensor_of(mask) or "")
        return [mask, limits, sensor, *self._behind_height()]

    def opened(self, key: str) -> Mosaic:
        """One of the flight's own rasters, without any mask."""
        if key not in self._opened:
            layer = self.layers.rasters()[key]
            self._opened[key] = usable(open_mosaic(layer, true_crs(self.plots)), layer, self.plots)
        return self._opened[key]

    def mosaic(self, layer: str, *, everywhere: bool = False) -> Mosaic | None:
        """A layer under its mask. It is None for heights that cannot be known.

        Heights are found around the plots only, unless they are wanted `everywhere`.
        """
        mask = self.mask_settings(layer)
        if layer == "mask":
            return self.mask(mask).mosaic if mask else None
        derived = layer == "height" and not self.layers.height
        plain = self._own_height if derived else self.opened(layer)
        if derived and everywhere and plain:
            plain = self._carried_on(plain)
        return self.mask(mask).apply(plain) if mask and plain else plain

    def mask_settings(self, layer: str) -> Mask | None:
        return mask_of("cover" if layer == "mask" else layer, self.recipe.mask)

    def sensor_of(self, mask: Mask) -> str | None:
        """The flight's mosaic that a mask is made from, if it has it."""
        return next(iter(sensors_among(mask, self.layers.rasters())), None)

    def mask(self, mask: Mask) -> CanopyMask:
        if (key := mask.model_dump_json()) not in self._masks:
            sensor = self.sensor_of(mask) if mask.method != "raster" else None
            mosaics = {sensor: self.opened(sensor)} if sensor else {}
            self._masks[key] = make_mask(mask, self.layers.mask, mosaics, self.plots)
        return self._masks[key]

    def _carried_on(self, height: Mosaic) -> Mosaic:
        """With further images, for where the ground that was found around the plots ends."""
        from aerotrait.imagery.points import open_cloud

        points = self.layers.points
        grid = (
            open_cloud(points, true_crs(self.plots)).grid if points else self.opened("dsm").extent()
        )
        plots = transformed(grid.locate(self.plots), grid.transform)
        names = [*self.plots.index, "the whole mosaic"]
        wider = self._height(GeoSeries([*plots, grid.footprint()], names, crs=grid.crs))
        return replace(height, images=height.images + wider.images) if wider else height

    @cached_property
    def _own_height(self) -> Mosaic | None:
        return self.opened("height") if self.layers.height else self._height(self.plots)

    def _height(self, plots: GeoSeries) -> Mosaic | None:
        from aerotrait.features.height.crop import height_mosaic

        return height_mosaic(
            plots,
            self.layers.points or self.opened("dsm"),
            self.recipe.height,
            self.opened("ground") if self.layers.ground else None,
            self.layers.levelling,
            [self.opened(key) for key in self._imagery()],
        )
