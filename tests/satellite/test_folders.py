"""Scenes from a folder give the planted reflectance, whatever form they come in."""

import datetime as dt
import shutil

import geopandas as gpd
import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from satellite.archives import (
    CROP,
    DAY,
    NAME,
    SIDE,
    SOIL,
    band_files,
    bands_of,
    boxes,
    clipped,
    safe,
    stack,
    stored,
    write,
)

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.sentinel.folders import folder_products
from aerotrait.imagery.sentinel.offsets import scaling_of
from aerotrait.imagery.sentinel.products import Product


def zipped(folder):
    product = safe(folder)
    shutil.make_archive(str(folder / "a download"), "zip", folder, product.name)
    shutil.rmtree(product)


def in_reflectance(folder, ground=CROP, added=0):
    values = [*(value + added for value in ground.values()), 4]
    images = [np.full((SIDE, SIDE), value, "float32") for value in values]
    write(folder / "2023-06-30.tif", images, descriptions=[*ground, "SCL"])


def harmonized_beside_its_metadata(folder):
    product = safe(folder, added=0, suffix="tif")
    shutil.copy(safe(folder.parent / "other") / "MTD_MSIL2A.xml", product)


FORMS = {
    "safe": safe,
    "zipped safe": zipped,
    "safe before baseline 4": lambda f: safe(f, added=0, name=NAME.replace("N0509", "N0212")),
    "earth engine": lambda f: stack(f / "20230630T101559_20230630T102000_T32TNT.tif"),
    "earth engine, not harmonized": lambda f: stack(f / "20230630T101559_T32TNT.tif", added=1000),
    "harmonized, under the product's name": lambda f: stack(f / f"{NAME}.tif"),
    "harmonized beside its metadata": harmonized_beside_its_metadata,
    "a file for each band": lambda f: band_files(f, name="field 30 June 2023.{band}.tif"),
    "a folder for each day": lambda f: band_files(f / "2023-06-30", added=0),
    "a stack of field B2": lambda f: stack(f / "B2_2023-06-30.tif"),
    "reflectance": in_reflectance,
    "floats with the offset still in": lambda f: in_reflectance(f, added=0.1),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_planted_reflectance(form, tmp_path):
    FORMS[form](tmp_path / "in")
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in")
    bands = bands_of(clip)
    assert clip.date == DAY
    assert list(bands) == ["blue", "green", "red", "rededge2", "nir"]
    for image, planted in zip(bands.values(), CROP.values(), strict=True):
        np.testing.assert_allclose(image, planted, atol=1e-6)


@given(
    blue=st.floats(0.005, 0.07),
    red=st.floats(0.01, 0.08),
    nir=st.floats(0.4, 0.7),
    added=st.sampled_from([0, 1000]),
    divisor=st.sampled_from([1, 10_000]),
)
def test_over_a_crop_the_values_show_the_offset(blue, red, nir, added, divisor):
    planted = {"B02": blue, "B04": red, "B08": nir}
    clear = {band: np.full(20, (v * 10_000 + added) / divisor) for band, v in planted.items()}
    assert scaling_of(Product("p", DAY, {}), clear, None).offset == -added / divisor


def test_real_float_chips_lose_the_offset_that_some_still_carry(real_data, tmp_path):
    data, days = real_data / "swiss-lai", [dt.date(2022, 6, day) for day in (18, 20, 23, 25)]
    parcel = gpd.read_file(min(data.glob("parcels/SwissFutureFarm/*.shp"))).geometry
    clips = clipped(tmp_path, parcel, days, folder=data / "scenes/SwissFutureFarm")
    assert {clip.date for clip in clips} == set(days)
    # Green wheat, which does not change by 0.1 from one day to the next.
    assert all(0.01 < np.nanmedian(bands_of(clip)["blue"]) < 0.06 for clip in clips)


def test_haze_over_a_crop_is_no_offset():
    clear = {"B02": np.linspace(0.09, 0.13, 20), "B04": np.full(20, 0.12), "B08": np.full(20, 0.4)}
    assert scaling_of(Product("p", DAY, {}), clear, None).offset == 0


@pytest.mark.parametrize(("added", "offset"), [(0, None), (0.1, -1000)])
def test_floats_of_soil_are_reflectance_unless_the_setting_says_otherwise(added, offset, tmp_path):
    in_reflectance(tmp_path / "in", SOIL, added)
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in", offset=offset)
    np.testing.assert_allclose(bands_of(clip)["red"], SOIL["B04"], atol=1e-6)


@pytest.mark.parametrize("offset", [0, -1000])
def test_the_setting_leaves_products_to_their_own_metadata(offset, tmp_path):
    folder, days = tmp_path / "in", [dt.date(2021, 6, 30), dt.date(2023, 3, 1), DAY]
    safe(folder, SOIL, 0, name=NAME.replace("N0509", "N0300"), day=days[0], suffix="tif")
    stack(folder / f"{days[1]}.tif", SOIL, -offset)
    safe(folder, SOIL, suffix="tif")
    reds = [
        bands_of(c)["red"]
        for c in clipped(tmp_path / "out", None, days, folder=folder, offset=offset)
    ]
    assert len(reds) == 3
    np.testing.assert_allclose(reds, SOIL["B04"], atol=1e-6)


@pytest.mark.parametrize(("added", "offset"), [(1000, 0), (0, -1000)])
def test_a_setting_that_the_values_contradict_is_refused(added, offset, tmp_path):
    stack(tmp_path / "in/2023-06-30.tif", added=added)
    with pytest.raises(AerotraitError, match=f"offset of {-added}, but `offset` is {offset}"):
        clipped(tmp_path / "out", folder=tmp_path / "in", offset=offset)


@pytest.mark.parametrize("fill", [-32768, -9999, -1000, -0.9999])
def test_negative_fill_is_masked_and_shows_no_offset(fill, tmp_path):
    images = np.array([stored(value, 1000) for value in CROP.values()], "float32")
    images /= 10_000 if fill > -1 else 1
    images[:, :, :10] = fill
    write(tmp_path / "in/2023-06-30.tif", images, descriptions=list(CROP))
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in", assume_clear=True)
    assert np.isnan(bands_of(clip)["red"][:, :10]).all()
    np.testing.assert_allclose(bands_of(clip)["red"][:, 10:], CROP["B04"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "ground"),
    [("2023-06-30", SOIL), (NAME, SOIL), ("2023-06-30", {"B03": 0.10, "B04": 0.11, "B08": 0.35})],
    ids=["soil", "soil under the product's name", "a ripening crop without blue"],
)
def test_an_export_that_shows_nothing_needs_the_setting(name, ground, tmp_path):
    stack(tmp_path / f"in/{name}.tif", ground, names=[*ground, "SCL"])
    with pytest.raises(AerotraitError, match="Set `offset: 0`"):
        clipped(tmp_path / "out", folder=tmp_path / "in")
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in", offset=0)
    np.testing.assert_allclose(bands_of(clip)["red"], ground["B04"], atol=1e-6)


@pytest.mark.parametrize("offset", [None, -1000])
def test_an_old_baseline_in_the_name_rules_the_offset_out(offset, tmp_path):
    stack(tmp_path / f"in/{NAME.replace('N0509', 'N0212')}.tif", SOIL)
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in", offset=offset)
    np.testing.assert_allclose(bands_of(clip)["red"], SOIL["B04"], atol=1e-6)


def test_real_metadata_of_three_baselines(real_data, tmp_path):
    for source in (real_data / "sentinel2-metadata/stactools").glob("*.SAFE"):
        band_files(tmp_path / source.name / "GRANULE")
        shutil.copy(source / "MTD_MSIL2A.xml", tmp_path / source.name)
    found = {str(product.date): product.offset for product in folder_products(tmp_path)}
    assert found == {"2019-02-12": 0, "2022-04-13": -1000, "2023-08-21": -1000}


def test_a_real_zipped_product_loses_its_offset(real_data, tmp_path, caplog):
    folder = real_data / "sentinel2-offset"
    field = gpd.read_file(folder / "cobs_a_aoi.shp").geometry
    (clip,) = clipped(tmp_path / "out", field, [dt.date(2023, 7, 3)], folder=folder)
    (archive,) = folder.glob("*20230703*.zip")
    with rasterio.open(
        f"zip://{archive}!reduced/IMG_DATA/T15TVG_20230703T170859_B04_10m.tif"
    ) as red:
        np.testing.assert_allclose(bands_of(clip)["red"], (red.read(1) - 1000) / 10_000, atol=1e-6)
    assert "shadows are not" in caplog.text


def test_20_m_bands_are_bilinear(tmp_path):
    ramp = 0.1 + 0.01 * np.arange(SIDE // 2)
    safe(tmp_path / "in", CROP | {"B06": ramp}, suffix="tif")
    (clip,) = clipped(tmp_path / "out", boxes((25, 25, 30, 30)), folder=tmp_path / "in")
    with rasterio.open(clip.path) as file:
        first = round((file.bounds.left - 500_000) / 10)
    row = bands_of(clip)["rededge2"][5]
    # The centre of 10 m pixel c lies at c / 2 − 1/4, counted in centres of 20 m pixels.
    expected = 0.1 + 0.01 * ((first + np.arange(len(row))) / 2 - 0.25)
    np.testing.assert_allclose(row, expected, atol=1e-6)


def test_cloud_shadow_snow_and_fill_are_masked(tmp_path):
    classes, red = np.full((30, 30), 4), np.full((SIDE, SIDE), 0.04)
    classes[5, 5], classes[5, 15], classes[15, 5], classes[15, 15] = 9, 3, 11, 5
    red[50, 50] = -0.1  # stored as 0
    safe(tmp_path / "in", CROP | {"B04": red}, classes=classes, suffix="tif")
    masked = np.zeros((SIDE, SIDE), bool)
    masked[8:14, 8:14] = masked[8:14, 28:34] = masked[30:32, 10:12] = masked[50, 50] = True
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in")
    for image in bands_of(clip).values():
        np.testing.assert_array_equal(np.isnan(image), masked)


def test_undeclared_fill_in_real_chips_is_masked(real_data, tmp_path):
    data = real_data / "swiss-lai"
    parcel = gpd.read_file(data / "parcels/Arenenberg/Broatefaeld.shp").geometry
    clips = clipped(tmp_path, parcel, [dt.date(2022, 3, 22)], folder=data / "scenes/Arenenberg")
    red = bands_of(clips[-1])["red"]
    assert np.isnan(red).any()
    assert 0 < np.nanmin(red) < np.nanmax(red) < 0.3


def test_a_cloudy_or_distant_scene_gives_no_clip(tmp_path):
    safe(tmp_path / "cloudy", classes=9, suffix="tif")
    safe(tmp_path / "clear", suffix="tif")
    assert clipped(tmp_path / "a", folder=tmp_path / "cloudy") == []
    assert clipped(tmp_path / "b", boxes((900, 0, 910, 10)), folder=tmp_path / "clear") == []


def test_bands_names_a_stack_without_descriptions(tmp_path):
    stack(tmp_path / "in/2023-06-30.tif", names=None)
    with pytest.raises(AerotraitError, match="name them under `bands`"):
        clipped(tmp_path / "out", folder=tmp_path / "in")
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in", bands=[*CROP, "SCL"])
    np.testing.assert_allclose(bands_of(clip)["nir"], CROP["B08"], atol=1e-6)


def cut_short(folder):
    zipped(folder)
    archive = folder / "a download.zip"
    archive.write_bytes(archive.read_bytes()[:500])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda f: band_files(f / "2023-06-30", classes=None), "assume_clear"),
        (lambda f: safe(f, name=NAME.replace("L2A", "L1C")), "Level-1C"),
        (lambda f: stack(f / "field.tif"), "no certain date"),
        (lambda f: stack(f / "06-07-2023.tif"), "no certain date"),
        (lambda f: stack(f / "2023-06-30.tif", {b: v * 6.5535 for b, v in CROP.items()}), "32-bit"),
        (lambda f: (safe(f) / "MTD_MSIL2A.xml").write_bytes(b"<a"), "Download the product again"),
        (cut_short, "not a whole zip"),
    ],
)
def test_what_cannot_be_read_right_is_refused(make, message, tmp_path):
    make(tmp_path / "in")
    with pytest.raises(AerotraitError, match=message):
        clipped(tmp_path / "out", folder=tmp_path / "in")
    assert not (tmp_path / "out").exists()


LISTED = Product("p", DAY, {}, -1000)


def ground(blue, red, added):
    planted = {"B02": blue, "B04": red, "B08": 0.3}
    return {band: np.full(20, value * 10_000 + added) for band, value in planted.items()}


@given(blue=st.floats(0.01, 0.10), ratio=st.floats(1, 3), added=st.sampled_from([0, 1000]))
def test_a_listed_offset_is_never_taken_off_twice(blue, ratio, added):
    clear = ground(blue, max(blue * ratio, 0.16 * (blue > 0.094)), added)
    try:
        found = scaling_of(LISTED, clear, None)
    except AerotraitError as error:
        assert not added and blue >= 0.08 and "offset: 0" in str(error)
        found = scaling_of(LISTED, clear, 0)
    assert found.offset == -added


def test_a_listed_offset_outlasts_shade_but_not_a_green_field_beside_straw():
    shaded, mixed = ground(0.03, 0.04, 1000), ground(0.13, 0.2, 0)
    shaded["B02"][:5], mixed["B02"][:5] = 850, 300
    assert [scaling_of(LISTED, clear, None).offset for clear in (shaded, mixed)] == [-1000, 0]


@pytest.mark.parametrize(("crs", "later"), [("EPSG:32760", 1), ("EPSG:32604", 0)])
def test_a_scene_has_the_date_that_it_had_on_the_ground(tmp_path, crs, later):
    """Late in the UTC day it is tomorrow morning in New Zealand, and this morning in Alaska."""
    band_files(tmp_path / "in/20230630T222539", crs=crs)
    day = DAY + dt.timedelta(later)
    shapes = boxes((0, 0, SIDE, SIDE), crs=crs)
    assert [c.date for c in clipped(tmp_path / "out", shapes, [day], folder=tmp_path / "in")] == [
        day
    ]


@pytest.mark.parametrize(("blue", "green", "red"), [(0.097, 0.12, 0.14), (0.11, 0.14, 0.18)])
def test_a_listed_offset_is_not_believed_over_pale_straw(blue, green, red):
    def straw(added):
        return ground(blue, red, added) | {"B03": np.full(20, green * 10_000 + added)}

    with pytest.raises(AerotraitError, match="offset: 0"):
        scaling_of(LISTED, straw(0), None)
    assert scaling_of(LISTED, straw(1000), None).offset == -1000
