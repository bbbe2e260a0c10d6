"""Simulated fields with planted heights and cover, for the tests of height, masks and texture."""

import geopandas as gpd
import laspy
import numpy as np
import pyproj
import rasterio
import shapely

from aerotrait.features.formulas import parse
from aerotrait.features.zonal.measure import zonal_statistics
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.schema.layers import Multispectral, Rgb, Surface

CRS, WEST, NORTH = "EPSG:32614", 600_000, 5_000_000
BANDS = ["blue", "green", "red", "rededge", "nir"]
REFLECTANCE = np.array([[0.08, 0.11, 0.14, 0.17, 0.21], [0.03, 0.08, 0.04, 0.25, 0.5]])
COLOURS = np.array([[140, 115, 90], [60, 120, 45]])


def write(path, values, pixel_m, crs=CRS, transform=None, **profile):
    values = values.reshape(-1, *values.shape[-2:])
    count, height, width = values.shape
    transform = transform or rasterio.Affine(pixel_m, 0, WEST, 0, -pixel_m, NORTH)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, transform, values.dtype, **profile
    ) as file:
        file.write(values)
    return path


def surface(path, metres, pixel_m=0.1, **profile):
    return open_mosaic(Surface(file=write(path, metres.astype("f4"), pixel_m, **profile)))


def flown(path, canopy, pixel_m, sensor="multispectral", noise=0.06, spectra=None):
    """A mosaic with leaves where `canopy` is 1 and soil where it is 0."""
    spectra = (COLOURS if sensor == "rgb" else REFLECTANCE) if spectra is None else spectra
    values = np.moveaxis(np.array(spectra)[canopy.astype(int)], -1, 0)
    values = values * np.random.default_rng(1).normal(1, noise, values.shape)
    if sensor == "rgb":
        return open_mosaic(Rgb(file=write(path, values.clip(1, 254).astype("u1"), pixel_m)))
    return open_mosaic(Multispectral(file=write(path, values.astype("f4"), pixel_m), bands=BANDS))


def boxes(corners):
    """Plots from their (left, top, right, bottom), in metres from the north-west corner."""
    left, top, right, bottom = np.array(corners, float).T
    shapes = shapely.box(WEST + left, NORTH - bottom, WEST + right, NORTH - top)
    return gpd.GeoSeries(shapes, [f"p{at}" for at in range(len(shapes))], CRS)


def statistic(plots, mosaic, name="mean", formula="value"):
    return zonal_statistics(plots, mosaic, [parse(formula)], [name]).statistics[
        parse(formula), name
    ]


def write_cloud(path, x, y, z, crs=CRS, version="1.4", **fields):
    """Points at x east and y south of the north-west corner."""
    header = laspy.LasHeader(point_format=6 if version == "1.4" else 3, version=version)
    header.scales, header.offsets = [0.001] * 3, [WEST, NORTH, 0]
    if crs:
        header.add_crs(pyproj.CRS(crs))
    cloud = laspy.LasData(header)
    cloud.x, cloud.y, cloud.z = WEST + x, NORTH - y, z
    for name, values in fields.items():
        cloud[name] = values
    cloud.write(path)
    return path
