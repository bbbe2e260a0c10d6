"""Plots drawn over imagery."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from PIL import Image
from rasterio import Affine
from rasterio.crs import CRS

from aerotrait.core.png import save_picture
from aerotrait.imagery.overview import Overview
from aerotrait.report.overlay import Overlay

WEST, NORTH = 500_000, 5_000_000
PLOT = shapely.box(WEST + 20, NORTH - 40, WEST + 70, NORTH - 10)
PLOTS = gpd.GeoSeries([PLOT], ["Süd\n$1"], crs=32632)
BLUE = np.full((50, 100, 4), (0, 0, 255, 255), np.uint8)
VIEW = Overview(BLUE, Affine(1, 0, WEST, 0, -1, NORTH), CRS.from_epsg(32632))


def extent(chosen):
    rows, columns = np.nonzero(chosen)
    return np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


@pytest.mark.parametrize("crs", [32632, 4326])
def test_an_outline_lies_where_its_plot_does(crs):
    overlay = Overlay(PLOTS.to_crs(crs))
    for picture in (
        overlay.sheet({"rgb": {"whole": VIEW}, "dsm": {}}, "A"),
        overlay.labelled(VIEW, "B"),
    ):
        red, _, blue = np.moveaxis(np.asarray(picture, int), -1, 0)
        left, top, right, _ = extent(blue - red > 200)
        outline = (extent(red - blue > 100) - [left, top] * 2) * 100 / (right - left)
        assert outline == pytest.approx([20, 10, 70, 40], abs=0.35)


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 9, 4), (9, 1, 3), (130, 257, 4)])
def test_a_saved_picture_reads_back_as_it_was(tmp_path, shape):
    pixels = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    save_picture(Image.fromarray(pixels), tmp_path / "a.png", 150)
    with Image.open(tmp_path / "a.png") as read:
        read.verify()
    with Image.open(tmp_path / "a.png") as read:
        assert np.array_equal(read, pixels)
        assert read.info["dpi"] == pytest.approx((150, 150), abs=0.1)


def test_a_picture_without_plots_says_so_in_red():
    picture = Overlay(PLOTS.translate(500)).sheet({"rgb": {"whole": VIEW}}, "A")
    assert (np.asarray(picture) == (255, 0, 0)).all(axis=-1).any()


def test_without_imagery_the_plots_keep_their_shape():
    below_title = np.asarray(Overlay(PLOTS).labelled(None, "A").convert("L"))[40:]
    left, top, right, bottom = extent(below_title < 128)
    assert (right - left) / (bottom - top) == pytest.approx(50 / 30, abs=0.01)
