"""Negative reflectance, swapped bands, ripe crop and removed soil."""

import numpy as np
import pytest
from imagery.scenes import BANDS, boxes, extract, write

from aerotrait.core.errors import AerotraitError

PLOTS = boxes(*[(x, y, x + 20, y + 30) for y in (10, 50) for x in range(10, 130, 30)])
ROWS, COLUMNS = np.indices((90, 130))
IN_PLOT = (ROWS % 40 >= 10) & (COLUMNS % 30 >= 10)
LEAF, SOIL = [0.04, 0.09, 0.05, 0.27, 0.45], [0.08, 0.11, 0.15, 0.18, 0.21]
STRAW, SHADE = [0.06, 0.13, 0.19, 0.27, 0.35], [0.02, 0.025, 0.03, 0.05, 0.07]


def flight(path, kinds, spectra, bands=BANDS, noise=0.02, **settings):
    values = np.moveaxis(np.array(spectra)[kinds.astype(int)], -1, 0)
    values = values * np.random.default_rng(0).normal(1, noise, values.shape)
    return {"file": write(path / "m.tif", values.astype("f4")), "bands": bands, **settings}


def test_a_few_negative_pixels_leave_the_indices_and_stay_in_the_bands(tmp_path):
    kinds = (ROWS % 10 == 0) & (COLUMNS % 5 == 0)
    layer = flight(tmp_path, kinds, [LEAF, [0.01, 0.01, -0.0199, 0.01, 0.02]], noise=0)
    found = extract(PLOTS, ["bands", "vi", "cover"], multispectral=layer)
    assert found["vi_ndvi_mean"].to_numpy() == pytest.approx(0.8)
    assert found["vi_rvi_min"].to_numpy() == pytest.approx(9)
    assert found["band_red_mean"].to_numpy() == pytest.approx(0.98 * 0.05 - 0.02 * 0.0199)
    assert found["cover"].tolist() == [1] * 8


def test_a_plot_that_is_mostly_negative_gets_no_index_of_that_band(tmp_path, caplog):
    kinds = (COLUMNS < 25) & (ROWS < 45)
    layer = flight(tmp_path, kinds, [LEAF, [0.04, 0.09, -0.01, 0.27, 0.45]], noise=0)
    found = extract(PLOTS, ["vi"], multispectral=layer)
    assert found["vi_ndvi_mean"].isna().tolist() == [True, *[False] * 7]
    assert found["vi_ndre_mean"].to_numpy() == pytest.approx(0.25)
    assert "most of red is negative in 1 plots" in caplog.text


@pytest.mark.parametrize(
    "bands", ["blue,green,red,nir,rededge", "blue,green,nir,rededge,red"], ids=["edge", "red"]
)
def test_a_band_swapped_with_nir_stops_extraction(tmp_path, bands):
    with pytest.raises(AerotraitError, match=r"brighter than nir.*swapped"):
        extract(PLOTS, multispectral=flight(tmp_path, IN_PLOT, [SOIL, LEAF], bands))
    vouched = flight(tmp_path, IN_PLOT, [SOIL, LEAF], bands, check_spectrum=False)
    assert extract(PLOTS, multispectral=vouched)["vi_ndvi_mean"].count() == 8


def test_a_flooded_field_is_no_swap(tmp_path):
    water = [0.06, 0.09, 0.1, 0.07, 0.03]
    layer = flight(tmp_path, IN_PLOT & (COLUMNS % 5 == 0), [water, LEAF])
    assert extract(PLOTS, ["cover"], multispectral=layer)["cover"].tolist() == [0.2] * 8


@pytest.mark.parametrize("bands", [BANDS, ["skip", *BANDS[1:]]], ids=["blue", "no blue"])
@pytest.mark.parametrize("green", [0, 2, 3])
def test_ripe_plots_get_no_cover(tmp_path, bands, green, caplog):
    layer = flight(tmp_path, IN_PLOT * (1 + (green <= COLUMNS // 30)), [SOIL, LEAF, STRAW], bands)
    found = extract(PLOTS, ["cover"], multispectral=layer)["cover"]
    np.testing.assert_array_equal(found, np.tile(np.where(np.arange(4) < green, 1, np.nan), 2))
    assert "ripe" in caplog.text


def test_a_fixed_threshold_says_what_counts_as_canopy(tmp_path):
    layer = flight(tmp_path, IN_PLOT, [SOIL, STRAW])
    for threshold, cover in ((0.5, 0), (0.23, 1)):
        mask = {"thresholds": {"ndvi": threshold}}
        found = extract(PLOTS, ["cover"], multispectral=layer, mask=mask)
        assert found["cover"].to_numpy() == pytest.approx(cover, abs=0.01)


def test_soil_and_shade_between_green_rows_are_not_ripe(tmp_path, caplog):
    kinds = IN_PLOT * (COLUMNS > 30) * np.array([1, 1, 2, 2, 0])[COLUMNS % 5]
    found = extract(PLOTS, ["cover"], multispectral=flight(tmp_path, kinds, [SOIL, LEAF, SHADE]))
    assert found["cover"].tolist() == [0, 0.4, 0.4, 0.4] * 2
    assert "ripe" not in caplog.text


@pytest.mark.parametrize("plant", [LEAF, STRAW], ids=["green", "ripe"])
def test_thin_plots_outlast_the_removal_of_their_soil(tmp_path, plant, caplog):
    rows = IN_PLOT & (np.where(ROWS < 45, 3, 8) > COLUMNS % 10)
    layer = flight(tmp_path, rows, [[np.nan] * 5, plant], noise=0)
    found = extract(PLOTS, ["bands", "cover"], multispectral=layer)
    assert found["band_nir_mean"].to_numpy() == pytest.approx(plant[-1])
    assert found["cover"].isna().all()
    assert "soil_removed: true" in caplog.text
    assert "ripe" not in caplog.text
    found = extract(PLOTS, ["cover"], multispectral=layer | {"soil_removed": True})
    assert found["cover"].to_numpy() == pytest.approx(np.repeat([0.3, 0.8], 4))


@pytest.mark.parametrize(
    "hole", [(ROWS < 30) | (ROWS >= 60), (ROWS + COLUMNS) % 3 > 0], ids=["edge", "specks"]
)
def test_edges_and_holes_are_not_removed_soil(tmp_path, hole):
    kinds = np.where(hole, 2, IN_PLOT)
    found = extract(PLOTS, multispectral=flight(tmp_path, kinds, [SOIL, LEAF, [np.nan] * 5]))
    assert found["valid_multispectral"].to_numpy() == pytest.approx(1 / 3)
    assert found["vi_ndvi_mean"].isna().all()


@pytest.mark.parametrize(
    ("background", "cover"),
    [(STRAW, np.nan), ([0.04, 0.07, 0.15, 0.2, 0.27], 0), ([0.05, 0.06, 0.07, 0.1, 0.14], 0)],
    ids=["straw", "red soil", "dark soil"],
)
def test_a_flight_without_soil_is_not_a_bare_field(tmp_path, background, cover):
    layer = flight(tmp_path, COLUMNS > 65, [LEAF, background])
    found = extract(PLOTS, ["cover"], multispectral=layer)["cover"]
    np.testing.assert_array_equal(found, [1, 1, cover, cover] * 2)


@pytest.mark.parametrize(("tall_m", "cover"), [(0.7, np.nan), (0.2, 0)], ids=["crop", "beds"])
@pytest.mark.parametrize(("key", "ground_m"), [("dsm", 250), ("height", 0)])
def test_what_stands_tall_is_not_soil(tmp_path, key, ground_m, tall_m, cover):
    layers = {"multispectral": flight(tmp_path, IN_PLOT * 0, [SOIL])}
    layers[key] = write(tmp_path / "top.tif", (ground_m + tall_m * IN_PLOT).astype("f4"))
    np.testing.assert_array_equal(extract(PLOTS, ["cover"], **layers)["cover"], [cover] * 8)
    fixed = extract(PLOTS, ["cover"], mask={"thresholds": {"ndvi": 0.5}}, **layers)
    assert fixed["cover"].tolist() == [0] * 8


def test_heights_below_the_ground_are_refused(tmp_path):
    sunk = write(tmp_path / "chm.tif", (0.4 * IN_PLOT - 0.9).astype("f4"))
    with pytest.raises(AerotraitError, match=r"0\.5 m below the ground"):
        extract(PLOTS, ["height"], height=sunk)
