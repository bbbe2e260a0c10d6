"""A slanted trial with planted colours, and the report's map of it."""

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from rasterio import Affine
from rasterio.features import rasterize

from aerotrait.imagery.pixel_grid import transformed
from aerotrait.report.backdrops import read_backdrop, season_pictures
from aerotrait.report.layers import Layer
from aerotrait.report.page import Block, Page, render
from aerotrait.report.style import Subject
from aerotrait.report.viewer import viewer_data
from aerotrait.settings.schema.layers import Multispectral

SLANT_DEG = 30
SOIL, CROP, MARKED = (0.2, 0.15, 0.1), (0.03, 0.12, 0.02), (0.02, 0.02, 0.2)


def strip(across=6, ranges=20):
    """Plots of 1.5 × 4 m, 2 and 5 m apart, numbered from 1001 in the upper left. Two a variety."""
    at = np.arange(across * ranges)
    left, top = 2 * (at % across), -5 * (at // across)
    place = Affine.translation(500_000, 5_000_000) @ Affine.rotation(SLANT_DEG)
    shapes = transformed(shapely.box(left, top - 4, left + 1.5, top), place)
    tags = {"variety": [f"V{own % (len(at) // 2)}" for own in at]}
    return gpd.GeoDataFrame(tags, (1001 + at).astype(str), geometry=shapes, crs=32632)


def mosaic(file, plots, marked="1008", gain=1.0, off_m=(0, 0), pixel_m=0.1, grain=0.0):
    """Green plots on brown soil, and one blue. The file lies `off_m`, which its settings mend."""
    west, south, east, north = plots.total_bounds + np.array([-5, -5, 5, 5])
    size = round((north - south) / pixel_m), round((east - west) / pixel_m)
    grid = Affine(pixel_m, 0, west, 0, -pixel_m, north)
    shapes = zip(plots.geometry, np.where(plots.index == marked, 2, 1).tolist(), strict=True)
    kinds = rasterize(shapes, size, transform=grid)
    values = np.float32(gain * np.array([SOIL, CROP, MARKED])).T[:, kinds]
    values *= 1 + grain * np.random.default_rng(0).uniform(-1, 1, size)
    place = {"crs": plots.crs, "transform": Affine.translation(*off_m) @ grid, "tiled": True}
    with rasterio.open(file, "w", "GTiff", *size[::-1], 3, dtype="float32", **place) as target:
        target.write(values)
    shift_m = [-own for own in off_m]
    return Multispectral(file=file, bands=["red", "green", "blue"], scale=1, shift_m=shift_m)


def layer(trial, columns, trait="height", date="2025-07-01", of_map="all"):
    """`columns` are by their endings, which is empty for the value."""
    rows = pd.DataFrame(columns).add_prefix(trait)
    return Layer(of_map, trait, trial, date, rows, Subject(trait, "cm"), level=0.9, date=date)


def map_page(fields, layers, mosaics):
    """The HTML of a page with nothing but the map. `mosaics` are by field and date."""

    def pictures(name, room):
        field, flown = fields[name], mosaics.get(name, {})
        kept = [read_backdrop(own, field.plots.geometry, field.frame) for own in flown.values()]
        found = zip(flown, season_pictures(kept, room), strict=True)
        return [{"flight": d, "date": d, "boxes": field.frame.boxes, **own} for d, own in found]

    data = viewer_data(fields, layers, pictures)
    return render(Page("", viewer=data, sections={"field": [Block("")]}))
