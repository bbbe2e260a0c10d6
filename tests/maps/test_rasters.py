"""Raster maps of stand-in models, whose predictions are plain arithmetic on one feature."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import rasterio
from imagery.scenes import BANDS, CRS, TRANSFORM, boxes, colours, extract, reflectance, write
from rasterio import Affine

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import Trial
from aerotrait.maps import rasters
from aerotrait.maps.mosaic_map import write_raster_map
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.raster_maps import RasterMap
from aerotrait.settings.schema.season import SeasonAxis
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import Trial as TrialSettings

PLOTS = boxes((16, 16, 24, 24), (32, 24, 40, 32))
STACK = reflectance()
STACK[:, :13] = np.nan  # all of the first row of cells, and most of the second


@pytest.fixture(autouse=True)
def small_blocks_in_a_scratch_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(rasters, "_BLOCK_CELLS", 8)


def doubling(column):
    def predict(features):
        value = 2 * features[column]
        return pd.DataFrame(
            {"value": value, "lower": value - 1, "upper": value + 1}
            | {"dissimilarity": value / 2, "in_domain": value < 0.7}
        )

    return predict


def model(columns, predict=None, axis=None, recipe=None, **trait):
    card = SimpleNamespace(name="m", trait=Trait(**trait), recipe=Recipe(**recipe or {}))
    card.season_axis, card.plot_side_m, card.tags = axis, 0.8, lambda: {"digest": "abc"}
    estimator = SimpleNamespace(feature_names=columns)
    return SimpleNamespace(card=card, estimator=estimator, predict=predict or doubling(columns[0]))


def flight(date="2024-06-11", **layers):
    return Flight(trial="t", date=date, **layers)


@pytest.fixture
def stack(tmp_path):
    return write(tmp_path / "m.tif", STACK, descriptions=BANDS)


@pytest.fixture
def mapped(tmp_path):
    def run(model, *flights, plots=PLOTS, adjust=None, **settings):
        section = TrialSettings(plots={"file": "plots.gpkg", "id": "id"}, sown="2024-06-01")
        trial = Trial("t", section, {}, plots.to_frame("geometry"), None, ProjectFolder())
        named = {f"f{number}": own for number, own in enumerate(flights)}
        write_raster_map(model, trial, named, RasterMap(**settings), tmp_path / "map.tif", adjust)
        with rasterio.open(tmp_path / "map.tif") as file:
            bands = dict(zip(file.descriptions, file.read(), strict=True))
            tags = file.tags() | file.tags(ns="IMAGE_STRUCTURE")
            return SimpleNamespace(bands=bands, tags=tags, transform=file.transform, crs=file.crs)

    return run


def by_cell(image, side=8):
    rows, columns = image.shape
    return image.reshape(rows // side, side, columns // side, side).swapaxes(1, 2)


def test_cells_have_the_size_of_the_training_plots(mapped, stack):
    found = mapped(model(["band_nir_mean"], range=(0, 0.705)), flight(multispectral=stack))
    assert list(found.bands) == [
        "value",
        "lower",
        "upper",
        "in_domain",
        "dissimilarity",
        "in_range",
    ]
    assert found.transform.almost_equals(TRANSFORM @ Affine.scale(8))
    assert (found.crs, found.tags["LAYOUT"], found.tags["digest"]) == (CRS, "COG", "abc")
    expected = 2 * by_cell(STACK[4]).mean(axis=(2, 3))
    np.testing.assert_allclose(found.bands["value"], expected, rtol=1e-6)
    np.testing.assert_allclose(found.bands["upper"], expected + 1, rtol=1e-6)
    for flag, limit in (("in_domain", 0.7), ("in_range", 0.705)):
        np.testing.assert_array_equal(found.bands[flag][2:], expected[2:] < limit)
        assert np.isnan(found.bands[flag][:2]).all()


def test_a_cell_gets_what_a_plot_of_its_shape_does(mapped, stack, tmp_path):
    recipe = {"mask": "threshold", "indices": "wheat-spad", "formulas": {"own": "nir / blue"}}
    rgb = write(
        tmp_path / "c.tif", colours(shape=(96, 128)), transform=TRANSFORM @ Affine.scale(0.5)
    )
    layers = {"multispectral": stack, "rgb": rgb, "mask": {"otsu_within": {"ndvi": [0.5, 0.7]}}}
    table = extract(PLOTS, ["vi", "rgb", "cover", "texture"], recipe, **layers)
    columns = ["vi_sr_rededge_p90", "vi_own_std", "rgb_exg_max", "cover", "texture_nir_entropy"]
    assert table["cover"].between(0.05, 0.99).all()
    features = model(columns, lambda f: f.assign(value=1.0), recipe=recipe)
    found = mapped(features, flight(**layers)).bands
    for column in columns:
        np.testing.assert_allclose(found[column][[2, 3], [2, 4]], table[column], rtol=1e-6)


def test_another_cell_size_and_a_correction(mapped, stack):
    own = model(["band_red_max"])
    found = mapped(
        own,
        flight(multispectral=stack),
        adjust=lambda t: t.assign(value=t["value"] + 5),
        cell_m=1.6,
    )
    np.testing.assert_allclose(found.bands["value"], 2 * by_cell(STACK[2], 16).max(axis=(2, 3)) + 5)


def test_native_pixels(mapped, stack, tmp_path):
    fine = colours(shape=(96, 128))
    rgb = write(tmp_path / "c.tif", fine, transform=TRANSFORM @ Affine.scale(0.5))
    columns = ["rgb_red_median", "vi_savi_mean"]
    found = mapped(
        model(columns, lambda f: f.assign(value=1.0)),
        flight(multispectral=stack, rgb=rgb),
        native=True,
    )
    _, _, red, _, nir = STACK
    assert found.transform.almost_equals(TRANSFORM)
    np.testing.assert_allclose(
        found.bands["vi_savi_mean"], 1.5 * (nir - red) / (nir + red + 0.5), rtol=1e-6
    )
    averaged = by_cell(fine[0] / 255, 2).mean(axis=(2, 3))
    np.testing.assert_allclose(found.bands["rgb_red_median"][13:], averaged[13:], rtol=1e-5)


@pytest.mark.parametrize("column", ["vi_ndvi_p90", "dsm_p90_median", "cover", "texture_nir_asm"])
def test_native_pixels_need_features_that_a_pixel_has(mapped, stack, column):
    with pytest.raises(AerotraitError, match=f"uses {column}, which a single pixel does not have"):
        mapped(model(["vi_ndvi_mean", column]), flight(multispectral=stack), native=True)


def test_classes_are_numbered(mapped, stack):
    def predict(features):
        bright = features["band_nir_mean"] > 0.35
        value = bright.map({False: "upright", True: "lodged"})
        return pd.DataFrame({"value": value, "probability_lodged": bright * 0.9, "set": value})

    own = model(["band_nir_mean"], predict, classes={"upright": [0], "lodged": [1]})
    found = mapped(own, flight(multispectral=stack))
    assert list(found.bands) == ["value", "probability_lodged"]
    assert found.tags["classes"] == '{"1": "upright", "2": "lodged"}'
    expected = 1 + (by_cell(STACK[4]).mean(axis=(2, 3)) > 0.35)
    np.testing.assert_array_equal(found.bands["value"][2:], expected[2:])


def test_a_season_is_interpolated_in_each_cell(mapped, stack, tmp_path):
    later = write(tmp_path / "later.tif", reflectance(1), descriptions=BANDS)
    flights = flight(multispectral=stack), flight("2024-06-21", multispectral=later)
    found = mapped(model(["band_nir_mean_d14"], axis=SeasonAxis(axis=[14])), *flights)
    expected = 2 * by_cell(0.6 * STACK[4] + 0.4 * reflectance(1)[4]).mean(axis=(2, 3))
    np.testing.assert_allclose(found.bands["value"], expected, rtol=1e-6)


def test_cells_are_held_against_the_trials_plots_and_not_their_own_block(mapped, stack):
    corners = [(x, y) for y in (16, 24, 32) for x in (0, 8, 16, 24)]
    plots = boxes(*((x, y, x + 8, y + 8) for x, y in corners))
    axis = SeasonAxis(axis=[14], line_up=True, relative=True)
    cells = by_cell(STACK[4]).mean(axis=(2, 3))
    typical = cells[2:5, :4].mean()
    for part, expected in [("rel", cells - typical), ("typ", 0 * cells + typical)]:
        own = model([f"band_nir_mean_{part}14"], axis=axis)
        found = mapped(own, flight(multispectral=stack), plots=plots)
        np.testing.assert_allclose(found.bands["value"], 2 * expected, atol=1e-5)


def test_heights_reach_beyond_the_plots(mapped, tmp_path, monkeypatch):
    monkeypatch.setattr(rasters, "_BLOCK_CELLS", 2000)
    rows, columns = np.indices((200, 640))
    crop = 0.6 * ((rows % 16 < 8) & (columns % 16 < 8))
    dsm = write(tmp_path / "d.tif", (100 + 0.001 * columns + crop).astype("float32"))
    found = mapped(model(["height_p95"]), flight(dsm=dsm))
    np.testing.assert_allclose(found.bands["value"] / 2, by_cell(crop).mean(axis=(2, 3)), atol=0.03)


def test_refusals_leave_no_file(mapped, stack, tmp_path):
    with pytest.raises(AerotraitError, match=r"cannot be mapped.*no rgb layer"):
        mapped(model(["rgb_exg_mean"]), flight(multispectral=stack))
    with pytest.raises(AerotraitError, match="limit is 100,000,000"):
        mapped(model(["vi_ndvi_mean"]), flight(multispectral=stack), cell_m=0.0001)
    assert not (tmp_path / "map.tif").exists()


@pytest.mark.parametrize("settings", [{"native": True}, {"cell_m": 0.3}])
def test_tiles_are_mapped_in_squares_with_the_same_result(
    mapped, stack, tmp_path, monkeypatch, settings
):
    monkeypatch.setattr(rasters, "_BLOCK_CELLS", 144)
    expected = mapped(model(["vi_ndvi_mean"]), flight(multispectral=stack), **settings)
    layout = {"tiled": True, "blockxsize": 16, "blockysize": 16}
    tiles = write(tmp_path / "tiles.tif", STACK, descriptions=BANDS, **layout)
    shapes, read = [], rasters._Predicted._read
    monkeypatch.setattr(
        rasters._Predicted,
        "_read",
        lambda own, w: shapes.append((w.height, w.width)) or read(own, w),
    )
    found = mapped(model(["vi_ndvi_mean"]), flight(multispectral=tiles), **settings)
    assert shapes[0] == (12, 12)
    np.testing.assert_equal(found.bands, expected.bands)
