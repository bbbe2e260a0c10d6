"""What the simulators plant, before any model sees it."""

import importlib

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from projects import contents
from rasterio.features import rasterize
from scipy.stats import spearmanr

from aerotrait.examples import lodging
from aerotrait.examples.geometry import Layout
from aerotrait.examples.painting import Painter
from aerotrait.examples.studies import STUDIES
from aerotrait.settings.schema.simulation import Simulation

GRIDDED = ["breeding-trial", "soybean-traits", "wheat-spad", "soybean-lodging", "tea-physiology"]


def simulated(study, folder, seed=1, **size):
    simulator = importlib.import_module(STUDIES[study])
    simulator.simulate(Simulation(**size), seed, folder, folder, folder)
    return folder


@pytest.mark.parametrize("study", GRIDDED)
def test_the_seed_decides_every_byte(study, tmp_path):
    size = {"rows": 2, "ranges": 2, "measured": 3, "resolution_m": 0.25}
    first, again, other = (
        contents(simulated(study, tmp_path / name, seed, **size))
        for name, seed in (("first", 1), ("again", 1), ("other", 2))
    )
    assert first == again
    assert all(first[file] != other[file] for file in first if file.suffix in (".tif", ".csv"))


@given(st.integers(2, 9), st.integers(2, 9), st.floats(-180, 180))
def test_a_plots_centre_is_located_in_that_plot(rows, ranges, rotation_deg):
    layout = Layout(rows, ranges, rotation_deg=rotation_deg)
    centres = layout.polygons().centroid
    plot, across = layout.locate(centres.x.to_numpy(), centres.y.to_numpy())
    assert list(plot) == list(range(layout.size))
    np.testing.assert_allclose(across, 0.5, atol=1e-6)


def test_subpixels_average_the_noise_of_four_points(tmp_path):
    bare = pd.DataFrame({"height_m": 0.0, "cover": 0.0, "nir": [0.5] * 4})
    images = []
    for subpixels in (1, 2):
        painter = Painter(Layout(2, 2), bare, np.random.default_rng(0), subpixels=subpixels)
        painter.write_multispectral(tmp_path / "nir.tif", ["nir"], 0.025)
        with rasterio.open(tmp_path / "nir.tif") as raster:
            images.append(raster.read(1))
    assert images[1].mean() == pytest.approx(images[0].mean(), rel=0.01)
    assert images[1].std() == pytest.approx(images[0].std() / 2, rel=0.03)


def test_wheat_has_three_blocks_of_the_papers_treatments(tmp_path):
    simulated("wheat-spad", tmp_path, rows=12, ranges=6, resolution_m=0.25)
    design = gpd.read_file(tmp_path / "plots.geojson")
    # Both experiments have two varieties at 240 kg/ha, broadcast.
    replicates = design.value_counts(["nitrogen", "variety", "method"])
    assert sorted(replicates) == [3] * (4 * 4 + 2 * 4 - 4) + [6] * 2
    truth = pd.read_csv(tmp_path / "truth.csv").merge(design, on="plot")
    spad = truth.groupby(["stage", "nitrogen"])["spad"].mean()
    assert spad["jointing"][0] < spad["jointing"][150] < spad["jointing"][330]
    assert spad["green-up"][240] < spad["jointing"][240]


def test_lodging_has_the_papers_class_counts():
    truth = lodging.plant(Layout(6, 211), np.random.default_rng(0))
    counts = truth["lodging"].value_counts(sort=False)
    np.testing.assert_allclose(counts, [964, 206, 85, 11], atol=1)


def test_lodged_canopy_is_rougher(tmp_path):
    simulated("soybean-lodging", tmp_path, rows=12, ranges=12, resolution_m=0.06)
    with rasterio.open(tmp_path / "rgb.tif") as mosaic:
        red, green, _ = mosaic.read().astype(float)
        shapes = gpd.read_file(tmp_path / "plots.geojson").to_crs(mosaic.crs).geometry
        numbered = zip(shapes, shapes.index, strict=True)
        plot = rasterize(numbered, red.shape, fill=-1, transform=mosaic.transform, dtype="int32")
    leaf = (plot >= 0) & (green > red)
    roughness = pd.Series(green[leaf]).groupby(plot[leaf]).std()
    truth = pd.read_csv(tmp_path / "truth.csv")
    by_class = roughness.groupby(truth["lodging"]).mean()
    assert by_class["none"] < by_class["medium"] < by_class["high"] < by_class["severe"]
    # Lines differ in leaf size too, so roughness alone does not give the score away.
    assert 0.4 < spearmanr(roughness, truth["score"])[0] < 0.95
