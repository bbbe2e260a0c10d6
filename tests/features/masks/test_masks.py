import geopandas as gpd
import numpy as np
import pytest
from canopies import BANDS, CRS, NORTH, REFLECTANCE, WEST, boxes, flown, statistic, surface, write
from hypothesis import given
from hypothesis import strategies as st
from rasterio import Affine
from rasterio.enums import Resampling
from rasterio.windows import Window
from scipy.ndimage import gaussian_filter
from skimage import segmentation
from skimage.filters import threshold_otsu
from sklearn.metrics import cohen_kappa_score

from aerotrait.core.errors import AerotraitError
from aerotrait.features.masks import rasters as masks_rasters
from aerotrait.features.masks.canopy import make_mask, mask_of
from aerotrait.features.masks.contours import chan_vese
from aerotrait.features.masks.reference import mask_accuracy, preview
from aerotrait.features.masks.rules import BORDERS, guarded_otsu
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import File, InMemory, Patch, on_grid
from aerotrait.settings.schema.layers import Multispectral
from aerotrait.settings.schema.masks import Mask, Masking, MaskLimits, ReferencePoints

PIXEL_M, METHODS = 0.02, ["threshold", "slic", "chan_vese"]
PLOTS = boxes([(left, 0, left + 2, 4) for left in range(0, 10, 2)])
_LUMPS = gaussian_filter(np.random.default_rng(0).normal(size=(200, 500)), 8)
# From a bare plot to a closed one.
CANOPY = _LUMPS / _LUMPS.std() > np.repeat([9, 0.7, 0, -0.7, -9], 100)
COVER = CANOPY.reshape(200, 5, 100).mean(axis=(0, 2))


def mask_for(mosaic, mask="threshold", plots=PLOTS, **limits):
    sensor = "multispectral" if "nir" in mosaic.bands else "rgb"
    return make_mask(Mask.model_validate(mask), MaskLimits(**limits), {sensor: mosaic}, plots)


def pixels(mask, window=None):
    image = mask.mosaic.images[0]
    with image.open() as read:
        return read(window or image.grid.window).values[0]


@pytest.fixture
def mosaic(tmp_path):
    return flown(tmp_path / "ms.tif", CANOPY, PIXEL_M)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sensor", ["multispectral", "rgb"])
def test_planted_cover(tmp_path, method, sensor, caplog):
    mask = mask_for(flown(tmp_path / "flight.tif", CANOPY, PIXEL_M, sensor, noise=0.03), method)
    assert statistic(PLOTS, mask.mosaic) == pytest.approx(COVER, abs=0.02)
    assert (pixels(mask) == CANOPY).mean() > 0.98
    assert not caplog.text


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sensor", ["multispectral", "rgb"])
@pytest.mark.parametrize("cover", [0, 1])
def test_one_class_is_not_split(tmp_path, method, sensor, cover):
    mosaic = flown(tmp_path / "flight.tif", np.full(CANOPY.shape, cover), PIXEL_M, sensor)
    assert statistic(PLOTS, mask_for(mosaic, method).mosaic) == pytest.approx(cover, abs=0.03)


@pytest.mark.parametrize("method", METHODS)
def test_shade_is_not_soil_and_wet_soil_is_not_canopy(tmp_path, method):
    shaded, wet = [0.02, 0.03, 0.03, 0.08, 0.14], [0.03, 0.04, 0.05, 0.08, 0.11]
    for cover, spectra in enumerate([[REFLECTANCE[0], wet], [REFLECTANCE[1], shaded]]):
        mosaic = flown(tmp_path / f"{cover}.tif", CANOPY, PIXEL_M, spectra=spectra)
        assert statistic(PLOTS, mask_for(mosaic, method).mosaic) == pytest.approx(cover, abs=0.02)


@given(st.floats(-0.2, 1), st.floats(0, 0.03))
def test_one_narrow_class_stays_whole_wherever_it_lies(centre, spread):
    values = np.random.default_rng(0).normal(centre, spread, 2000)
    above = (values > guarded_otsu(values, 0.35, 0.65)[0]).mean()
    assert min(above, 1 - above) < 0.01


@pytest.mark.parametrize(
    ("index", "centre", "spread", "cover"),
    [
        ("ndvi", 0.55, 0.09, 1),
        ("ndvi", 0.45, 0.09, 0),
        ("ndvi", 0.62, 0.1, 1),
        ("gli", 0.1, 0.05, 1),
        ("gli", 0.09, 0.04, 1),
        ("gli", 0.03, 0.04, 0),
    ],
)
def test_a_broad_peak_on_the_border_stays_whole_and_is_in_doubt(index, centre, spread, cover):
    values = np.random.default_rng(0).normal(centre, spread, 20_000)
    threshold, clear = guarded_otsu(values, *BORDERS[index])
    assert (values > threshold).mean() == pytest.approx(cover, abs=0.03)
    assert not clear


def test_seedlings_in_the_tail_of_the_soil_are_still_canopy():
    rng = np.random.default_rng(0)
    soil = rng.normal(0.38, 0.015, 10_000)
    seedlings = 0.38 + rng.exponential(0.1, 10_000)
    threshold, _ = guarded_otsu(np.concatenate([soil, seedlings]), 0.35, 0.65)
    assert soil.max() < threshold < 0.55


@pytest.mark.parametrize(("centres", "cover"), [((0.52, 0.8), 1), ((0.2, 0.48), 0)])
def test_of_two_classes_on_one_side_the_nearer_stays_whole(centres, cover):
    values = np.random.default_rng(0).normal(np.repeat(centres, [3000, 5000]), 0.02)
    assert (values > guarded_otsu(values, 0.35, 0.65)[0]).mean() == pytest.approx(cover, abs=0.01)


@pytest.mark.parametrize(("lower", "clear"), [(0.4, True), (0.49, False)])
def test_a_background_greener_than_soil_is_in_doubt(lower, clear):
    values = np.random.default_rng(0).normal(np.repeat([lower, 0.75], 3000), 0.02)
    assert guarded_otsu(values, 0.35, 0.65)[1] == clear


def test_two_classes_get_otsus_threshold():
    values = np.random.default_rng(0).normal(np.repeat([0.3, 0.75], [3000, 5000]), 0.1)
    assert guarded_otsu(values, 0.35, 0.65) == (
        pytest.approx(threshold_otsu(values), abs=0.01),
        True,
    )


@pytest.mark.parametrize("index", sorted(set(BORDERS) - {"nir"}))
def test_every_known_index_finds_the_canopy(tmp_path, index):
    sensor = "rgb" if index in ("gli", "rgbvi", "vari", "ngrdi", "exg") else "multispectral"
    dark_soil = [[0.04, 0.06, 0.07, 0.09, 0.12], REFLECTANCE[1]] if sensor != "rgb" else None
    mosaic = flown(tmp_path / "flight.tif", CANOPY, PIXEL_M, sensor, 0.02, dark_soil)
    mask = mask_for(mosaic, {"method": "threshold", "vegetation": index.upper()})
    assert (pixels(mask) == CANOPY).mean() > 0.99


def test_an_unclear_flight_is_pointed_out(tmp_path, caplog):
    mask_for(flown(tmp_path / "ms.tif", CANOPY * 0, PIXEL_M, spectra=[[0.1, 0.1, 0.1, 0.2, 0.3]]))
    assert "does not clearly separate" in caplog.text


@pytest.mark.parametrize("method", METHODS)
def test_neither_windows_nor_the_order_of_plots_matter(tmp_path, method):
    mosaic = flown(tmp_path / "noisy.tif", CANOPY, PIXEL_M, noise=0.25)
    whole = pixels(mask_for(mosaic, method))
    other = mask_for(mosaic, method, PLOTS[::-1])
    for window in (Window(370, 33, 61, 50), Window(5, 100, 200, 100)):
        np.testing.assert_array_equal(pixels(other, window), whole[window.toslices()])


@pytest.mark.parametrize("shape", [(1, 9), (9, 1), (70, 131)])
@pytest.mark.parametrize("smoothness", [0, 0.1, 1])
def test_contours_are_those_of_scikit_image(shape, smoothness):
    image = gaussian_filter(np.random.default_rng(1).normal(size=shape), 1).astype("f4")
    start = image > np.median(image)
    level = np.where(start, 0.1, -0.1).astype("f4")
    expected = segmentation.chan_vese(
        image, smoothness, tol=0, max_num_iter=20, init_level_set=level
    )
    np.testing.assert_array_equal(chan_vese(image, start, smoothness, 20), expected)


@pytest.mark.parametrize("method", METHODS)
def test_further_layers_do_not_read_the_masks_mosaic_again(tmp_path, mosaic, method, monkeypatch):
    mask, dsm = mask_for(mosaic, method), surface(tmp_path / "d.tif", 9.0 + CANOPY, PIXEL_M)
    statistic(PLOTS, mask.apply(mosaic), formula="nir")
    opened, read = set(), File._read
    monkeypatch.setattr(
        File, "_read", lambda own, *rest: opened.add(own.path.name) or read(own, *rest)
    )
    assert statistic(PLOTS, mask.apply(dsm))[1:] == pytest.approx(10, abs=0.05)
    assert opened == {"d.tif"}


def test_a_mask_too_large_to_remember_is_the_same(mosaic, monkeypatch):
    expected = pixels(mask_for(mosaic))
    monkeypatch.setattr(masks_rasters, "_REMEMBERED_BYTES", 0)
    mask = mask_for(mosaic)
    for _ in range(2):
        np.testing.assert_array_equal(pixels(mask), expected)
    assert len(mask.mosaic.images[0]._memory.packed) == 1


@given(st.sampled_from([0.25, 0.6, 1.4, 3]), st.integers(-300, 300), st.integers(-300, 300))
def test_on_a_parallel_grid_the_nearest_pixels_are_gdals(ratio, east, south):
    random = np.random.default_rng(0)
    patch = Patch(random.integers(0, 2, (1, 20, 30), "u1"), random.random((20, 30)) > 0.1)
    source = InMemory.of(patch, Grid(Affine(1, 0, 500, 0, -1, 900), None, 20, 30), ("value",))
    moved = Affine.translation(east / 10 + 0.013, south / 10 + 0.013) @ Affine.scale(ratio)
    grid = Grid(source.grid.transform @ moved, None, 17, 23)
    with (
        masks_rasters.joined_on(grid, [source], Resampling.nearest).open() as ours,
        on_grid(source, grid, Resampling.nearest).open() as warped,
    ):
        np.testing.assert_array_equal(ours(grid.window).filled(), warped(grid.window).filled())


def test_chan_vese_and_slic_remove_specks(tmp_path):
    specks = np.zeros(CANOPY.shape, bool)
    specks[5::10, 5:90:10] = True
    mosaic = flown(tmp_path / "ms.tif", CANOPY | specks, PIXEL_M)
    found = [pixels(mask_for(mosaic, method))[:, :90].sum() for method in METHODS]
    assert found == [specks.sum(), 0, 0]


def test_fixed_thresholds_soil_shadow_and_limits(tmp_path):
    # Soil, crop, crop in shadow, a red-absorbing sheet, and weeds greener than the crop.
    others = [
        [0.003, 0.008, 0.004, 0.02, 0.05],
        [0.3, 0.3, 0.04, 0.3, 0.3],
        [0.02, 0.08, 0.01, 0.3, 0.6],
    ]
    kinds = np.tile(np.repeat(np.arange(5), 100), (200, 1))
    mosaic = flown(tmp_path / "ms.tif", kinds, PIXEL_M, noise=0, spectra=[*REFLECTANCE, *others])

    def cover(mask=None, **limits):
        found = mask_for(mosaic, {"method": "threshold", **(mask or {})}, **limits)
        return statistic(PLOTS, found.mosaic).tolist()

    assert cover(thresholds={"NDVI": 0.8}) == [0, 1, 1, 0, 1]
    assert cover({"shadow": "osavi"}) == cover({"shadow": "nir"}) == [0, 1, 0, 1, 1]
    assert cover({"soil": "ndwi"}) == [0, 1, 1, 0, 1]
    assert cover(
        {
            "soil": "(green - nir) / (green + nir)",
            "lower_in_canopy": "(green - nir) / (green + nir)",
        },
        thresholds={"(green - nir) / (green + nir)": -0.4},
    ) == [0, 1, 1, 0, 1]
    assert cover(limits={"ndvi": (0, 0.9)}) == [0, 1, 1, 1, 0]


def test_a_mask_applies_to_its_own_layer_and_to_others(tmp_path, mosaic):
    mask = mask_for(mosaic)
    nir = statistic(PLOTS, mask.apply(mosaic), formula="nir")
    assert nir == pytest.approx([np.nan, 0.5, 0.5, 0.5, 0.5], abs=0.005, nan_ok=True)
    dsm = surface(tmp_path / "dsm.tif", 100 + np.kron(CANOPY, np.ones((2, 2))), PIXEL_M / 2)
    assert statistic(PLOTS, mask.apply(dsm), "min")[1:].tolist() == [101] * 4


@pytest.mark.parametrize("step", [2, 3.3])
def test_on_another_grid_windows_do_not_matter_either(tmp_path, step):
    mask = mask_for(flown(tmp_path / "noisy.tif", CANOPY, PIXEL_M, noise=0.25))
    image = mask.apply(surface(tmp_path / "dsm.tif", np.ones((60, 150)), step * PIXEL_M)).images[0]
    with image.open() as read:
        whole = read(image.grid.window).canopy
        for window in (Window(at * 11, at * 3, 37, 29) for at in range(10)):
            np.testing.assert_array_equal(read(window).canopy, whole[window.toslices()])


@pytest.mark.parametrize(("canopy", "nodata"), [(1, None), (255, 0)])
def test_the_users_own_raster(tmp_path, mosaic, canopy, nodata):
    file = write(tmp_path / "mask.tif", (CANOPY * canopy).astype("u1"), PIXEL_M, nodata=nodata)
    assert statistic(PLOTS, mask_for(mosaic, "raster", file=file).mosaic) == pytest.approx(COVER)


def test_a_raster_of_several_classes_is_refused(tmp_path, mosaic):
    file = write(tmp_path / "classes.tif", (CANOPY + 1).astype("u1"), PIXEL_M)
    with pytest.raises(AerotraitError, match="holds both 1 and 2"):
        pixels(mask_for(mosaic, "raster", file=file))


def test_which_mask_each_layer_gets():
    assert mask_of("rgb", Masking()) is None
    assert mask_of("cover", Masking()) == Mask(method="threshold")
    masking = Masking(method="slic", layers={"rgb": "chan_vese", "dsm": "none"})
    assert mask_of("multispectral", masking) == mask_of("cover", masking) == Mask(method="slic")
    assert mask_of("rgb", masking) == Mask(method="chan_vese", sensor="rgb")
    assert mask_of("dsm", masking) is None
    assert Masking.model_validate(masking.model_dump(mode="json")) == masking
    with pytest.raises(AerotraitError, match='Did you mean "chan_vese"'):
        mask_of("rgb", Masking.model_validate("chanvese"))


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        ({"method": "raster"}, r"no mask\.file"),
        ({"method": "slic", "sensor": "rgb"}, "rgb mosaic, which this flight lacks"),
        ({"method": "threshold", "vegetation": "mtci"}, "otsu_within"),
    ],
)
def test_what_a_mask_lacks_is_named(mosaic, mask, message):
    with pytest.raises(AerotraitError, match=message):
        mask_for(mosaic, mask)


def test_accuracy_against_reference_points(tmp_path, mosaic, caplog):
    rows, columns = np.random.default_rng(0).integers(0, [200, 500], (100, 2)).T
    labels = CANOPY[rows, columns] ^ (np.arange(100) < 12)
    places = gpd.points_from_xy(
        [*WEST + (columns + 0.5) * PIXEL_M, WEST - 9], [*NORTH - (rows + 0.5) * PIXEL_M, NORTH]
    )
    classes = {"class": [*np.where(labels, "Canopy", "soil"), "soil"]}
    file = tmp_path / "points.gpkg"
    gpd.GeoDataFrame(classes, geometry=places, crs=CRS).to_crs(4326).to_file(file)
    found = mask_accuracy(mask_for(mosaic), ReferencePoints(file=file))
    assert (found.points, found.overall_accuracy) == (100, 0.88)
    assert found.kappa == pytest.approx(cohen_kappa_score(labels, CANOPY[rows, columns]))
    assert "1 points" in caplog.text
    with pytest.raises(AerotraitError, match="holds"):
        mask_accuracy(mask_for(mosaic), ReferencePoints(file=file, canopy="tea"))


def test_the_preview_tints_background_only(mosaic):
    picture = preview(mask_for(mosaic), mosaic, PLOTS[:1])
    half = len(picture) // 2
    tinted = (picture[:200, :200] != picture[half : half + 200, :200]).any(axis=-1)
    np.testing.assert_array_equal(tinted, ~CANOPY[:, :200])


def test_cover_of_the_wheat_trial_starts_at_zero_on_dark_soil(wheat):
    plots = gpd.read_file(wheat / "Shapefile" / "Shapefile.shp").geometry
    covers = []
    for day in (4, 19, 25, 55):
        layer = Multispectral(file=next(wheat.glob(f"5band/*_DAP_{day}_*")), bands=BANDS)
        covers.append(statistic(plots, mask_for(open_mosaic(layer), plots=plots).mosaic).mean())
    assert covers[0] < 0.01
    assert covers == sorted(covers)
