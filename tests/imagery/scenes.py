"""Small generated rasters and plots, shared by the tests of imagery and features."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely
from rasterio.enums import ColorInterp
from rasterio.transform import from_origin

from aerotrait.features.extract import extract_features
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers

CRS = "EPSG:32614"
WEST, NORTH, PIXEL_M = 600_000.0, 5_200_000.0, 0.1
TRANSFORM = from_origin(WEST, NORTH, PIXEL_M, PIXEL_M)
SHAPE = (48, 64)
BANDS = ["blue", "green", "red", "rededge", "nir"]
FAMILIES = ["bands", "vi", "rgb", "dsm", "elevation"]


def write(path, values, *, transform=TRANSFORM, crs=CRS, alpha=False, mask=None, **options):
    """Write bands × rows × columns. Descriptions, scales and the like are set; the rest creates."""
    values = values if values.ndim == 3 else values[None]
    later = ("descriptions", "scales", "offsets", "units", "colorinterp")
    attributes = {key: options.pop(key) for key in later if key in options}
    count, height, width = values.shape
    options = {"driver": "GTiff", "photometric": "minisblack", **options}
    if options["driver"] != "GTiff":
        del options["photometric"]
    path.parent.mkdir(parents=True, exist_ok=True)
    size = {"count": count, "height": height, "width": width, "dtype": values.dtype}
    with rasterio.open(path, "w", crs=crs, transform=transform, **size, **options) as file:
        if alpha:
            file.colorinterp = [*file.colorinterp[:-1], ColorInterp.alpha]
        for key, value in attributes.items():
            setattr(file, key, value)
        file.write(values)
        if mask is not None:
            file.write_mask(mask)
    return path


def reflectance(seed=0, shape=SHAPE):
    """Five bands in steps of 1/512, which every number type holds exactly."""
    lows = np.array([10, 35, 15, 90, 150])[:, None, None]
    steps = lows + np.random.default_rng(seed).integers(0, 60, (5, *shape))
    return (steps / 512).astype("float32")


def colours(seed=0, shape=SHAPE):
    return np.random.default_rng(seed).integers(20, 240, (3, *shape), dtype="uint8")


def surface(seed=0, shape=SHAPE):
    return (260 + np.random.default_rng(seed).random(shape)).astype("float32")


def boxes(*windows, transform=TRANSFORM, crs=CRS):
    """Plots from (left, top, right, bottom) in pixels."""
    shapes = gpd.GeoSeries([shapely.box(*window) for window in windows], crs=crs)
    shapes.index = [f"p{number}" for number in range(len(shapes))]
    return shapes.affine_transform(transform.to_shapely())


def tilted_plots(transform=TRANSFORM):
    plots = boxes((4, 5, 17, 20), (25, 4, 41, 19), (45, 8, 60, 40), (8, 27, 38, 42))
    turned = plots.rotate(11.3).affine_transform((transform @ ~TRANSFORM).to_shapely())
    return turned.set_crs(CRS)


def inside(plot, transform=TRANSFORM, shape=SHAPE):
    """The pixels whose centres a plot holds, according to Shapely."""
    rows, columns = np.indices(shape) + 0.5
    return shapely.contains_xy(plot, *(transform @ (columns, rows)))


def extract(plots, families=FAMILIES, recipe=None, cache=None, **layers):
    return extract_features(plots, Layers(**layers), Recipe(**recipe or {}), families, cache)


def assert_same(found, expected, tolerance=1e-6):
    assert list(found.columns) == list(expected.columns)
    assert expected.notna().any().all()
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance)
