import re

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from canopies import BANDS, CRS, NORTH, WEST, boxes, flown, statistic, surface, write, write_cloud
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rasterio.windows import Window
from scipy.ndimage import gaussian_filter

from aerotrait.core.errors import AerotraitError
from aerotrait.features.height.crop import height_mosaic
from aerotrait.features.height.tape import check_against_tape
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.settings.schema.height import Height, Points
from aerotrait.settings.schema.layers import Multispectral, Surface

Y, X = (np.mgrid[:400, :500] + 0.5) / 10
PLOTS = boxes(
    [(x + 0.2, y + 0.2, x + 1.8, y + 3.8) for y in range(0, 40, 5) for x in range(0, 50, 2)]
)
PLANTED = np.random.default_rng(0).uniform(0.5, 0.9, len(PLOTS))
TERRAIN = 250 + 0.04 * X - 0.02 * Y + 0.2 * np.sin(X / 9) * np.cos(Y / 11)
DOME = 1.4 + 0.01 * X - 2e-4 * ((X - 20) ** 2 + (Y - 25) ** 2)


def crop(x=X, y=Y, length_m=4):
    """Plots that touch side by side, with an alley after each range unless they are 5 m long."""
    return PLANTED[(y // 5 * 25 + x // 2).astype(int)] * (y % 5 < length_m)


def noise(sd_m, blur_px=0, seed=0):
    values = gaussian_filter(np.random.default_rng(seed).normal(size=X.shape), blur_px)
    return values * sd_m / values.std()


@pytest.fixture(params=["ground", "single"])
def heights(request, tmp_path):
    """Median heights of a flight that is offset, tilted and domed against the bare soil."""

    def of(above, offset=DOME, green=None, plots=PLOTS, settings=None, **more):
        bare = TERRAIN.reshape(200, 2, 250, 2).mean(axis=(1, 3))
        ground = surface(tmp_path / "ground.tif", bare, 0.2) if request.param == "ground" else None
        dsm = surface(tmp_path / "dsm.tif", TERRAIN + offset + above + noise(0.005))
        imagery = [] if green is None else [flown(tmp_path / "ms.tif", green, 0.1)]
        found = height_mosaic(plots, dsm, settings or Height(), ground, imagery=imagery, **more)
        return found and statistic(plots, found, "median")

    of.single = request.param == "single"
    return of


@pytest.mark.parametrize("length_m", [4, 4.5, 4.7])
@pytest.mark.parametrize("with_imagery", [False, True])
def test_planted_heights_are_found(heights, length_m, with_imagery, caplog):
    above = crop(length_m=length_m)
    found = heights(above, green=above > 0 if with_imagery else None)
    assert np.abs(found - PLANTED).max() < (0.1 if heights.single else 0.02)
    assert np.abs(found - PLANTED).mean() < 0.03
    assert not caplog.text


def test_alleys_that_the_dsm_blurs_are_still_ground(heights):
    blurred = gaussian_filter(crop(), 2) + noise(0.02, 1, seed=1)
    assert np.abs(heights(blurred) - PLANTED).mean() < 0.03


CLOSED = {
    "smooth": 0.8 + noise(0.01, seed=1),
    "rough": 0.8 + noise(0.06, seed=1),
    "lumpy": 0.8 + noise(0.08, 4, seed=1),
    "plots side by side": crop(length_m=5),
    "rough plots": crop(length_m=5) + noise(0.03, 2, seed=1),
}


@pytest.mark.parametrize("canopy", CLOSED)
@pytest.mark.parametrize("green", [None, np.ones(X.shape)], ids=["dsm", "imagery"])
def test_a_closed_canopy_is_not_levelled_to_zero(heights, canopy, green, caplog):
    assert heights(CLOSED[canopy], offset=0, green=green) is None
    assert "too little ground" in caplog.text


def test_a_ripe_closed_canopy_is_not_taken_for_soil(heights):
    assert heights(CLOSED["rough"], green=np.zeros(X.shape)) is None


@pytest.mark.parametrize("green", [None, np.zeros(X.shape)], ids=["dsm", "ripe"])
def test_the_dips_between_closed_rows_are_not_ground(heights, green):
    assert heights(0.9 - 0.4 * (X % 0.8 < 0.2), offset=0, green=green) is None


def test_gaps_that_the_dsm_does_not_reach_into_give_way_to_the_margin(heights):
    gaps = (X % 2 < 0.3) | (Y % 5 < 0.3)
    found = heights(gaussian_filter(0.9 * ~gaps, 1.5) * (X > 8), offset=0)
    east_m = PLOTS.centroid.x - WEST
    assert found[(east_m > 8) & (east_m < 12)] == pytest.approx(0.9, abs=0.12)
    assert np.isnan(found[east_m > 25]).all()


@pytest.mark.parametrize(("width_m", "blur_px"), [(0.3, 3), (0.5, 2), (0.5, 3), (0.7, 4), (1, 4)])
def test_gaps_that_the_dsm_rounds_off_are_not_ground(heights, width_m, blur_px):
    assert (
        heights(gaussian_filter(0.9 * (width_m <= Y % 5), blur_px, mode="wrap"), offset=0) is None
    )


def test_gaps_with_no_soil_in_them_are_not_ground(heights):
    specks = np.random.default_rng(0).random(X.shape) < 0.03
    assert heights(0.9 - 0.4 * (Y % 5 < 0.3), offset=2, green=~specks) is None


def test_a_surface_below_the_ground_layer_is_soil_if_it_has_the_same_clods(tmp_path):
    soil = TERRAIN + noise(0.01, 1, seed=1)
    ground = surface(tmp_path / "ground.tif", soil)
    bare = surface(tmp_path / "bare.tif", soil - 2 + noise(0.005))
    assert np.abs(statistic(PLOTS, height_mosaic(PLOTS, bare, Height(), ground))).max() < 0.02
    closed = surface(tmp_path / "closed.tif", TERRAIN - 2 + 0.8 + noise(0.01, 1, seed=2))
    assert height_mosaic(PLOTS, closed, Height(), ground) is None


@pytest.mark.parametrize("relief_m", [0, 0.25])
def test_a_ripe_canopy_is_not_an_offset_from_the_ground_layer(tmp_path, relief_m):
    dsm = surface(tmp_path / "dsm.tif", TERRAIN + 0.6 + relief_m * (Y % 5 < 4) + noise(0.005))
    ripe = [flown(tmp_path / "ms.tif", np.zeros(X.shape), 0.1)]
    ground = surface(tmp_path / "ground.tif", TERRAIN)
    assert height_mosaic(PLOTS, dsm, Height(), ground, imagery=ripe) is None


def test_imagery_tells_a_smooth_canopy_from_soil_at_any_offset(heights):
    assert heights(CLOSED["smooth"], offset=-1, green=np.ones(X.shape)) is None
    assert np.abs(heights(0, green=np.zeros(X.shape))).max() < 0.08


@pytest.mark.parametrize("canopy", ["smooth", "rough"])
def test_only_plots_near_visible_ground_get_a_height(heights, canopy, caplog):
    found, east_m = heights(CLOSED[canopy] * (X > 8), offset=0.5), PLOTS.centroid.x - WEST
    assert np.isnan(found[east_m > 25]).all()
    assert found[(east_m > 8) & (east_m < 12)] == pytest.approx(0.8, abs=0.12)
    assert np.nanmax(np.abs(found[east_m > 8] - 0.8)) < 0.15
    assert re.search(r"height of \d+ of 200 plots", caplog.text)


def test_ground_all_around_levels_a_closed_field(tmp_path):
    field = (np.abs(X - 25) < 18) & (np.abs(Y - 20) < 13)
    dsm = surface(tmp_path / "dsm.tif", TERRAIN + DOME + CLOSED["smooth"] * field)
    plots = boxes([(8, 8, 12, 12), (23, 18, 27, 22), (38, 28, 42, 32)])
    found = height_mosaic(plots, dsm, Height(), surface(tmp_path / "ground.tif", TERRAIN))
    assert statistic(plots, found) == pytest.approx(0.8, abs=0.03)


def test_a_pit_in_the_dsm_does_not_lower_the_ground(heights):
    pit = (np.abs(X - 22.5) < 0.6) & (np.abs(Y - 24.5) < 0.4)
    assert np.abs(heights(crop() - 2 * pit) - PLANTED).max() < 0.1


def test_a_pit_is_not_the_ground_of_a_bare_field(heights):
    pit = (np.abs(X - 22.5) < 1) & (np.abs(Y - 22.5) < 1)
    assert np.median(np.abs(heights(-2.0 * pit, green=np.zeros(X.shape)))) < 0.03


def test_grassed_alleys_need_the_users_word(heights):
    assert heights(crop(), green=np.ones(X.shape)) is None
    found = heights(crop(), green=np.ones(X.shape), levelling="always")
    assert np.abs(found - PLANTED).mean() < 0.03


def test_flights_that_share_ground_control_need_no_visible_ground(heights):
    if heights.single:
        with pytest.raises(AerotraitError, match="no ground to subtract"):
            heights(0, levelling="never")
    else:
        found = heights(crop(length_m=5), offset=0, levelling="never")
        assert found == pytest.approx(PLANTED, abs=0.005)


def test_canopy_cells_take_the_top_of_a_thin_crop(heights):
    thin = 0.6 * (Y % 5 < 4) * (np.random.default_rng(0).random(X.shape) < 0.2)
    assert np.median(heights(thin)) < 0.05
    assert np.median(heights(thin, settings=Height(canopy_cell_m=1))) == pytest.approx(
        0.6, abs=0.06
    )


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    dsm = surface(tmp_path_factory.mktemp("whole") / "dsm.tif", TERRAIN + crop())
    image = height_mosaic(PLOTS, dsm, Height()).images[0]
    with image.open() as read:
        return image, read(image.grid.window).filled()


@settings(suppress_health_check=list(HealthCheck))
@given(st.integers(0, 400), st.integers(0, 300), st.integers(1, 100), st.integers(1, 100))
def test_a_pixels_height_is_the_same_in_any_window(whole, left, top, width, height):
    with whole[0].open() as read:
        part = read(Window(left, top, width, height)).filled()
    np.testing.assert_array_equal(part, whole[1][:, top : top + height, left : left + width])


def test_feet_degrees_and_background(tmp_path):
    feet = np.where(X > 44, -32767, (TERRAIN + crop()) / 0.3048).astype("f4")
    transform = rasterio.Affine(0.1 / 78_847, 0, -97, 0, -0.1 / 111_132, 45)
    file = write(tmp_path / "dsm.tif", feet, None, "EPSG:4326", transform, nodata=-32767)
    move = transform * ~rasterio.Affine(0.1, 0, WEST, 0, -0.1, NORTH)
    plots = PLOTS.affine_transform(move.to_shapely()).set_crs(4326, allow_override=True)
    found = statistic(
        plots, height_mosaic(plots, open_mosaic(Surface(file=file, unit="ft")), Height())
    )
    on = (PLOTS.centroid.x - WEST < 44).to_numpy()
    assert np.abs(found - PLANTED)[on].mean() < 0.03
    assert np.isnan(found[~on]).all()


@pytest.fixture(scope="module")
def scattered():
    return np.random.default_rng(0).uniform(0, [49.99, 39.99], (400_000, 2)).T


@pytest.mark.parametrize("with_ground", [False, True])
def test_planted_heights_in_a_point_cloud(tmp_path, scattered, with_ground):
    x, y = scattered
    z = TERRAIN[(y * 10).astype(int), (x * 10).astype(int)] + crop(x, y) + 2
    points = Points(file=write_cloud(tmp_path / "cloud.las", x, y, z))
    ground = surface(tmp_path / "ground.tif", TERRAIN) if with_ground else None
    found = statistic(PLOTS, height_mosaic(PLOTS, points, Height(), ground), "median")
    assert np.abs(found - PLANTED).mean() < 0.03


def test_a_cloud_without_ground_gives_no_height(tmp_path, scattered):
    z = np.random.default_rng(0).normal(250.8, 0.05, scattered.shape[1])
    points = Points(file=write_cloud(tmp_path / "cloud.las", *scattered, z))
    assert height_mosaic(PLOTS, points, Height()) is None
    with pytest.raises(AerotraitError, match=r"None of the 200 plots lies on .*cloud\.las"):
        height_mosaic(PLOTS.translate(5000, 0), points, Height())


@pytest.mark.parametrize(("rows", "columns"), [(30, 30), (30, 130), (70, 70), (130, 30)])
def test_a_dsm_of_only_a_few_cells(tmp_path, rows, columns):
    part, plots = np.s_[:rows, :columns], boxes([(1.1, 1.1, 1.9, 1.9)])
    above = 0.5 * ((X % 3 // 1 == 1) & (Y % 3 // 1 == 1))
    dsm = surface(tmp_path / "dsm.tif", 101 + above[part])
    for ground in (None, surface(tmp_path / "ground.tif", np.full(X.shape, 100))):
        found = height_mosaic(plots, dsm, Height(), ground)
        assert statistic(plots, found) == pytest.approx(0.5, abs=1e-3)


def test_plots_on_the_background_get_no_height(tmp_path):
    dsm = surface(tmp_path / "dsm.tif", np.where(X > 40, TERRAIN, np.nan))
    assert height_mosaic(PLOTS[:2], dsm, Height()) is None


def test_surfaces_that_cannot_be_used(tmp_path):
    coarse = surface(tmp_path / "coarse.tif", TERRAIN, 2)
    with pytest.raises(AerotraitError, match=r"too coarse.*ground_cell_m"):
        height_mosaic(PLOTS, coarse, Height())
    far = gpd.GeoSeries([PLOTS.iloc[0], PLOTS.translate(990, -790).iloc[0]], crs=CRS)
    with pytest.raises(AerotraitError, match=r"ha, which is more than .*ground_cell_m"):
        height_mosaic(far, coarse, Height(ground_cell_m=1))


def test_tape_check_by_hand():
    air = pd.Series({"a": 0.5, "b": 0.7, "c": 0.9, "d": np.nan, "e": 1.0})
    check = check_against_tape(air, pd.Series([50, 70, 90, 120, 80], list("aabcd")), "cm")
    assert (check.plots, check.bias_m, check.r) == pytest.approx((3, -0.2, 1))
    assert check.rmse_m == pytest.approx(np.sqrt(0.14 / 3))
    with pytest.raises(AerotraitError, match="Only 1 plots"):
        check_against_tape(air, pd.Series({"a": 1}), "m")
    with pytest.raises(AerotraitError, match="not a unit"):
        check_against_tape(air, air, "hands")


@pytest.mark.parametrize("with_imagery", [False, True])
def test_the_wheat_trial(wheat, with_imagery):
    plots = gpd.read_file(wheat / "Shapefile" / "Shapefile.shp")
    tape = pd.read_csv(wheat / "EX_DATA.csv", index_col="PLOT")["HT"]
    files = {int(re.search(r"DAP_(\d+)", f.name)[1]): f for f in (wheat / "DSM").iterdir()}
    ground = open_mosaic(Surface(file=files[4]))
    assert len(files) == 15
    for day, file in sorted(files.items()):
        layer = Multispectral(file=next(wheat.glob(f"5band/*_DAP_{day}_*")), bands=BANDS)
        imagery = [open_mosaic(layer)] if with_imagery else []
        dsm = open_mosaic(Surface(file=file))
        found = height_mosaic(plots.geometry, dsm, Height(), ground, imagery=imagery)
        p95 = statistic(plots.geometry, found, "p95")
        assert -0.05 < np.median(p95) < (0.15 if day <= 31 else 1)
    assert check_against_tape(pd.Series(p95, plots["PLOT"].astype(int)), tape, "in").r >= 0.75
