"""Masks, cover, texture and height through extraction, on a scene with a planted truth."""

import geopandas as gpd
import laspy
import numpy as np
import pyproj
import pytest
import rasterio
from imagery.scenes import BANDS, CRS, TRANSFORM, boxes, extract, write
from rasterio import Affine
from skimage.feature import graycomatrix, graycoprops

from aerotrait.features.coverage import is_covered
from aerotrait.features.extract import explain_missing
from aerotrait.features.glcm_rasters import write_texture_rasters
from aerotrait.features.mosaics import Mosaics
from aerotrait.features.review import review_masks
from aerotrait.features.texture.glcm import window_texture
from aerotrait.imagery import writing
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.zones import pieces
from aerotrait.settings.feature_names import WINDOW_MEASURES
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.texture import Texture

SHAPE = (200, 200)
WINDOWS = [(x, y, x + 20, y + 30) for y in (20, 80, 140) for x in (20, 65, 110, 155)]
PLOTS = boxes(*WINDOWS)
COVER = np.resize([1, 0.8, 0.5, 0], len(WINDOWS))
HEIGHT_M = np.linspace(0.4, 0.9, len(WINDOWS))
CROP = np.zeros(SHAPE, "float32")
for (x, y, _, bottom), share, tall in zip(WINDOWS, COVER, HEIGHT_M, strict=True):
    CROP[y:bottom, x : x + round(20 * share)] = tall
LEAF = CROP > 0
GROUND = (100 + 0.002 * np.indices(SHAPE)[0]).astype("float32")
NOISE = np.random.default_rng(0).uniform(0.9, 1.1, (5, *SHAPE))


def painted(leaf, soil):
    return np.where(LEAF, np.reshape(leaf, (-1, 1, 1)), np.reshape(soil, (-1, 1, 1)))


STACK = (painted([0.03, 0.08, 0.04, 0.25, 0.5], [0.1, 0.13, 0.17, 0.2, 0.23]) * NOISE).astype("f4")
COLOURS = (painted([60, 140, 50], [160, 125, 100]) * NOISE[0]).astype("uint8")


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flight")
    finer = COLOURS.repeat(2, axis=1).repeat(2, axis=2)
    return {
        "multispectral": write(folder / "m.tif", STACK, descriptions=BANDS),
        "rgb": write(folder / "c.tif", finer, transform=TRANSFORM @ Affine.scale(0.5)),
        "dsm": write(folder / "d.tif", GROUND + CROP),
    }


@pytest.mark.parametrize("mask", ["threshold", {"method": "threshold", "sensor": "rgb"}, "raster"])
def test_one_mask_applies_to_every_layer(flight, tmp_path, mask):
    own = {"file": write(tmp_path / "mask.tif", LEAF.astype("uint8"), nodata=0)}
    families = ["bands", "rgb", "height", "cover"]
    table = extract(PLOTS, families, {"mask": mask}, mask=own, **flight)
    np.testing.assert_allclose(table["cover"], COVER)
    assert table.filter(like="valid_").eq(1).all(axis=None)
    grown = table[COVER > 0]
    assert grown["band_nir_min"].min() >= 0.45
    assert grown["rgb_red_max"].max() <= 66 / 255
    np.testing.assert_allclose(grown["height_min"], HEIGHT_M[COVER > 0], atol=0.02)
    assert is_covered(table, Layers(), ["band_nir_mean"]).tolist() == (COVER > 0).tolist()
    assert is_covered(table, Layers(), ["cover"]).all()


def test_a_mask_for_one_sensor_leaves_the_others_whole(flight):
    recipe = {"mask": {"layers": {"rgb": "threshold"}}}
    table = extract(PLOTS, ["bands", "rgb"], recipe, **flight)[COVER == 0.5]
    assert (table["rgb_red_max"] < 0.3).all()
    assert (table["band_nir_min"] < 0.3).all()


def test_cover_needs_no_mask_in_the_recipe(flight):
    np.testing.assert_allclose(extract(PLOTS, ["cover"], rgb=flight["rgb"])["cover"], COVER)
    assert extract(PLOTS, ["cover"], dsm=flight["dsm"]).empty


def test_a_mask_is_reviewed_against_reference_points(flight, tmp_path):
    columns = np.array([22, 24, 26, 28, 5, 7, 9, 11]) + 0.5
    places = gpd.points_from_xy(*(TRANSFORM @ (columns, np.full(8, 25.5))), crs=CRS)
    classes = {"class": [1, 1, 1, 0, 0, 0, 0, 0]}
    gpd.GeoDataFrame(classes, geometry=places).to_file(tmp_path / "points.gpkg")
    layers = Layers(mask={"reference": {"file": tmp_path / "points.gpkg"}}, **flight)
    (review,) = review_masks(Mosaics(PLOTS, layers, Recipe(mask="threshold")))
    assert review.applies_to == ("multispectral", "rgb", "dsm", "height", "cover")
    assert (review.accuracy.overall_accuracy, review.accuracy.kappa) == (7 / 8, 0.75)
    assert (review.preview.dtype, review.preview.shape[2]) == (np.uint8, 3)
    assert review_masks(Mosaics(PLOTS, layers, Recipe())) == []
    assert review_masks(Mosaics(PLOTS, layers, Recipe()), cover=True)[0].applies_to == ("cover",)


def test_texture_is_of_the_pixels_within_the_mask(flight):
    table = extract(PLOTS, ["texture"], {"mask": "threshold"}, **flight)
    assert table.filter(like="texture_").shape[1] == 28
    levels = (STACK[4, 20:50, 110:120] * 32).astype("uint8")
    matrix = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
    expected = graycoprops(matrix, "contrast").mean()
    assert table["texture_nir_contrast"].iloc[2] == pytest.approx(expected)


def test_texture_names_say_which_sensor_they_are_of(flight):
    recipe = {"texture": {"layers": ["green", "rgb_green"]}}
    for sensor, name in (("multispectral", "green"), ("rgb", "rgb_green")):
        table = extract(PLOTS, ["texture"], recipe, **{sensor: flight[sensor]})
        assert list(table.filter(like="_asm")) == [f"texture_{name}_asm"]
        assert is_covered(table, Layers(), [f"texture_{name}_asm"]).all()


def test_texture_rasters_have_no_seams(flight, tmp_path, monkeypatch):
    monkeypatch.setattr(
        writing, "pieces", lambda window, _: pieces(window, Blocks(32, 32, 4), 2048)
    )
    layers = Layers(multispectral=flight["multispectral"])
    (path,) = write_texture_rasters(PLOTS, layers, Recipe(), tmp_path)
    with rasterio.open(path) as file:
        assert (file.descriptions, file.transform) == (WINDOW_MEASURES, TRANSFORM)
        np.testing.assert_array_equal(file.read(), window_texture(STACK[4], "nir", Texture()))


@pytest.mark.parametrize("source", ["dsm alone", "ground", "points"])
def test_planted_heights_are_found(flight, tmp_path, source):
    layers = {"dsm": flight["dsm"]}
    if source == "ground":
        layers["ground"] = write(tmp_path / "soil.tif", GROUND - 1.7)
    if source == "points":
        header = laspy.LasHeader(point_format=6)
        header.offsets, header.scales = [*(TRANSFORM @ (0, 0)), 0], [0.001] * 3
        header.add_crs(pyproj.CRS(CRS))
        cloud = laspy.LasData(header)
        rows, columns = np.indices(SHAPE).reshape(2, -1) + 0.5
        (cloud.x, cloud.y), cloud.z = TRANSFORM @ (columns, rows), (GROUND + CROP).ravel()
        cloud.write(tmp_path / "cloud.las")
        layers = {"points": tmp_path / "cloud.las"}
    table = extract(PLOTS, ["height"], **layers)
    np.testing.assert_allclose(table["height_p95"], HEIGHT_M * (COVER > 0), atol=0.03)


def test_a_closed_canopy_gives_no_height_and_spoils_nothing_else(flight, tmp_path, caplog):
    leaves = write(
        tmp_path / "m.tif", STACK[:, 20:40, 20:40].repeat(10, 1).repeat(10, 2), descriptions=BANDS
    )
    layers = {
        "multispectral": leaves,
        "dsm": write(tmp_path / "d.tif", (GROUND + NOISE[0]).astype("f4")),
    }
    table = extract(PLOTS, ["dsm", "height"], **layers)
    assert table.filter(like="height_").empty
    assert is_covered(table, Layers(), ["dsm_std"]).all()
    assert "too little ground" in caplog.text
    assert "ground layer" in explain_missing(["height_p95"], Layers(**layers), Recipe())
