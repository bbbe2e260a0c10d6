"""Simulated trials that are flown several times, each flight wherever its GPS put it."""

from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio import Affine
from ruamel.yaml import YAML
from scipy import ndimage

from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.project import ProjectFolder

CRS = "EPSG:32614"
# The share of the ground that a plot's crop covers, and how ripe it is.
STAGES = {"bare": (0, 0), "young": (0.4, 0), "grown": (0.8, 0), "closed": (1.6, 0), "ripe": (1, 1)}
SOIL, LEAF, STRAW = np.array(
    [[0.16, 0.12, 0.08, 0.24], [0.04, 0.09, 0.03, 0.5], [0.24, 0.19, 0.1, 0.4]]
)[..., None, None]
SINGLE_ROWS = {"columns": 30, "ranges": 6, "pitch_m": (0.76, 4.0), "crop_m": (0.5, 3.2)}


@dataclass(frozen=True)
class Field:
    columns: int = 12
    ranges: int = 8
    pitch_m: tuple[float, float] = (1.5, 4.0)
    crop_m: tuple[float, float] = (1.15, 3.0)
    border: int = 0
    """How many more lines of plots grow on each side than are drawn."""
    bearing_deg: float = 20
    pixel_m: float = 0.1
    replicated: bool = False
    green_alleys: bool = False
    seed: int = 0

    @property
    def to_map(self):
        return Affine.translation(500_000, 4_000_000) @ Affine.rotation(self.bearing_deg)

    @cached_property
    def varieties(self):
        shape = self.columns + 2 * self.border, self.ranges + 2 * self.border
        found = np.arange(np.prod(shape)).reshape(shape)
        drawn = found[self.border :, self.border :][: self.columns, : self.ranges]
        lines = np.resize(drawn.ravel()[:: 3 if self.replicated else 1], drawn.size)
        drawn[:] = np.random.default_rng(self.seed).permutation(lines).reshape(drawn.shape)
        return found

    def plots(self):
        column, row = np.indices((self.columns, self.ranges)).reshape(2, -1)
        middles = np.array([column + 0.5, row + 0.5]).T * self.pitch_m
        half = np.array(self.crop_m) / 2
        boxes = gpd.GeoSeries(shapely.box(*(middles - half).T, *(middles + half).T), crs=CRS)
        names = self.varieties[column + self.border, row + self.border]
        return gpd.GeoDataFrame(
            {"plot": np.arange(len(column)), "line": [f"L{own}" for own in names]},
            geometry=boxes.affine_transform(self.to_map.to_shapely()),
        )

    @cached_property
    def grid(self):
        west, south, east, north = self.plots().total_bounds + np.array([-5, -5, 5, 5])
        shape = int((north - south) / self.pixel_m), int((east - west) / self.pixel_m)
        return Affine(self.pixel_m, 0, west, 0, -self.pixel_m, north), shape

    def painted(self, stage, day):
        """Red, green, blue and near infrared, and the surface."""
        transform, shape = self.grid
        rows, columns = np.indices(shape) + 0.5
        places = np.array((~self.to_map @ transform) @ (columns, rows))
        pitch, size = (np.array(own)[:, None, None] for own in (self.pitch_m, self.crop_m))
        cell = (places // pitch).astype(int) + self.border
        sown = ((cell >= 0) & (cell < np.array(self.varieties.shape)[:, None, None])).all(axis=0)
        lasting, passing = np.random.default_rng(self.seed), np.random.default_rng([self.seed, day])
        merit = lasting.normal(size=self.varieties.size)[self.varieties]
        merit = merit + 0.5 * passing.normal(size=merit.shape)
        vigour = merit[*np.where(sown, cell, 0)]
        cover, ripeness = STAGES[stage]
        reach = size / 2 * [[[max(1, cover)]], [[1]]]
        inside = sown & (abs(places % pitch - pitch / 2) < reach).all(axis=0)
        patches, soil = (_mottled(lasting, shape) + _mottled(passing, shape) for _ in range(2))
        crop = inside * (min(cover, 0.9) * (1 + 0.12 * vigour + 0.08 * patches)).clip(0, 1)
        leaves = LEAF + (STRAW - LEAF) * ripeness * (0.9 + 0.06 * vigour).clip(0, 1)
        ground = np.where(self.green_alleys & ~inside, (LEAF + SOIL) / 2, SOIL * (1 + 0.06 * soil))
        bands = (crop * leaves + (1 - crop) * ground) * passing.lognormal(0, 0.03, (4, *shape))
        surface = 100 + 0.01 * places[0] + 0.6 * crop + passing.normal(0, 0.01, shape)
        return bands, ndimage.gaussian_filter(surface, 1)[None]

    def error(self, east_m=0.0, north_m=0.0, turn_deg=0.0, stretch=1.0):
        """What a flight's GPS does to the coordinates."""
        x, y = self.plots().union_all().centroid.coords[0]
        turn = Affine.rotation(turn_deg) @ Affine.scale(stretch)
        return Affine.translation(x + east_m, y + north_m) @ turn @ Affine.translation(-x, -y)

    def project(self, folder, flights, rgb=False, dsm=False):
        """`flights` has each one's stage, and then the arguments of `error`."""
        folder.mkdir(exist_ok=True)
        self.plots().to_crs(4326).to_file(folder / "plots.geojson")
        entries = {}
        for day, (name, (stage, *error)) in enumerate(flights.items()):
            bands, surface = self.painted(stage, day)
            transform = self.error(*error) @ self.grid[0]
            entries[name] = {"trial": "north", "date": str(np.datetime64("2025-05-01") + 9 * day)}
            if rgb:
                colours = (255 * (bands[:3] / 0.35).clip(0, 1) ** 0.45).astype("uint8")
                entries[name]["rgb"] = write(folder / f"{name}.tif", colours, transform)
            else:
                file = write(folder / f"{name}.tif", bands.astype("f4"), transform)
                entries[name]["multispectral"] = {"file": file, "bands": "red,green,blue,nir"}
            if dsm:
                file = folder / f"{name}_dsm.tif"
                entries[name]["dsm"] = write(file, surface.astype("f4"), transform)
        plots = {"file": "plots.geojson", "id": "plot", "tags": {"variety": "line"}}
        save(folder, {"trials": {"north": {"plots": plots}}, "flights": entries})
        return folder

    def errors_m(self, folder):
        """How far each layer's worst corner of the trial lies from where it belongs."""
        corners = shapely.get_coordinates(self.plots().union_all().convex_hull).T
        found = {}
        for name, flight in ProjectFolder.at(folder).params().flights.items():
            for key, layer in flight.rasters().items():
                lies = open_mosaic(layer).images[0].grid.transform @ ~self.grid[0]
                found[name, key] = np.hypot(*(np.array(lies @ corners) - corners)).max()
        return found


def _mottled(rng, shape):
    noise = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    return noise / noise.std()


def write(path, values, transform, crs=CRS):
    count, height, width = values.shape
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype
    ) as to:
        to.write(values)
    return path.name


def move(path, error):
    with rasterio.open(path, "r+") as file:
        file.transform = error @ file.transform


def save(folder, params):
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(params, folder / "params.yaml")
