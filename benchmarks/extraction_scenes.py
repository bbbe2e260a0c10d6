"""Simulated mosaics and plots for the extraction benchmark, at soybean-traits' resolutions."""

import math
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.transform import from_origin
from rasterio.windows import Window

CRS = "EPSG:32649"
WEST, NORTH = 300_000.0, 2_030_000.0
BANDS = ["green", "red", "rededge", "nir"]
PLOT_M, GAP_M, ANGLE = (1.0, 1.5), 0.25, 3.0
# Pixel size, type, and each band's value on soil and on leaves.
LAYERS = {
    "multispectral": (0.014, "float32", [(0.1, 0.08), (0.14, 0.04), (0.19, 0.26), (0.23, 0.48)]),
    "rgb": (0.008, "uint8", [(150, 70), (125, 130), (100, 50)]),
    "dsm": (0.010, "float32", [(12.0, 12.5)]),
}


def side_for(plots):
    """The side of the square field that holds so many plots, in metres."""
    return math.sqrt(plots * (PLOT_M[0] + GAP_M) * (PLOT_M[1] + GAP_M)) * 1.06 + 2


def lay_out(count, side_m, size_m=PLOT_M, gap_m=GAP_M):
    """A slightly rotated block of plots in the middle of the field."""
    pitch = np.add(size_m, gap_m)
    across = round(math.sqrt(count * pitch[1] / pitch[0]))
    row, column = np.divmod(np.arange(count), across)
    x, y = (column - across / 2) * pitch[0], ((row.max() + 1) / 2 - row - 1) * pitch[1]
    boxes = gpd.GeoSeries(shapely.box(x, y, x + size_m[0], y + size_m[1]), crs=CRS)
    return boxes.rotate(ANGLE, origin=(0, 0)).translate(WEST + side_m / 2, NORTH - side_m / 2)


def save_plots(plots, file: Path):
    """Write them in their order, with their numbers under `plot`."""
    file.unlink(missing_ok=True)
    plots.rename("geometry").to_frame().assign(plot=plots.index).to_file(file)
    return str(file)


def write_layers(folder: Path, side_m, *, strips=False):
    """Write deflated mosaics unless they are there, and return each layer's settings."""
    folder.mkdir(parents=True, exist_ok=True)
    layout = {"blockysize": 1} if strips else {"tiled": True}
    paths = {key: folder / f"{key}-{side_m:.0f}m{'-strips' * strips}.tif" for key in LAYERS}
    for key, path in paths.items():
        if not path.exists():
            _write(path.with_suffix(".part"), side_m, *LAYERS[key], layout).rename(path)
    settings = {key: {"file": str(path)} for key, path in paths.items()}
    settings["multispectral"]["bands"] = BANDS
    return settings


def _write(path, side_m, pixel_m, dtype, ends, layout):
    size, random = round(side_m / pixel_m), np.random.default_rng(0)
    profile = {"driver": "GTiff", "height": size, "width": size, "count": len(ends)}
    profile |= {"dtype": dtype, "crs": CRS, "transform": from_origin(WEST, NORTH, pixel_m, pixel_m)}
    profile |= {"compress": "deflate", "zlevel": 1, "bigtiff": "if_safer", **layout}
    x = np.arange(size, dtype="float32") * pixel_m
    with rasterio.Env(GDAL_CACHEMAX=64 << 20), rasterio.open(path, "w", **profile) as file:
        for top in range(0, size, 256):
            y = x[top : top + 256, None]
            leaf = np.clip(0.5 + 2 * np.sin(x * 5) * np.sin(y * 3.6) + np.sin(x * 31), 0, 1)
            if len(ends) == 1:
                leaf *= (x % 8 > 2) & (y % 8 > 2)  # bare tracks, so that a DSM shows the ground
            bands = [
                soil + (plant - soil) * leaf + abs(plant - soil) * 0.1 * _noise(random, leaf.shape)
                for soil, plant in ends
            ]
            # The peers would count a negative reflectance, which aerotrait leaves out.
            file.write(np.abs(bands).astype(dtype), window=Window(0, top, size, len(y)))
    return path


def _noise(random, shape):
    return random.standard_normal(shape, dtype="float32")
