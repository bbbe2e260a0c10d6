from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
import pytest
import shapely
from geopandas import GeoSeries
from hypothesis import given, settings
from hypothesis import strategies as st
from mahotas.features import texture as mahotas
from pydantic import ValidationError
from rasterio import Affine
from skimage.feature import graycomatrix, graycoprops

from aerotrait.core.errors import AerotraitError
from aerotrait.features.formulas import parse
from aerotrait.features.texture.glcm import window_margin_px, window_texture
from aerotrait.features.texture.haralick import plot_textures
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Patch, Raster
from aerotrait.settings.feature_names import HARALICK, WINDOW_MEASURES
from aerotrait.settings.schema.texture import Texture

SEEDS = st.integers(0, 10_000)


@dataclass(frozen=True)
class Whole(Raster):
    patch: Patch

    def open(self):
        return nullcontext(lambda window: self.patch)


def values_of(grey, levels):
    return (np.asarray(grey) + 0.5) / levels


def columns_of(image, inside, settings):
    """Those of one plot that takes up a whole image, under a mask."""
    rows, columns = image.shape
    patch = Patch(image[None], np.ones(image.shape, bool), inside)
    grid = Grid(Affine.scale(1, -1), None, rows, columns)
    mosaic = Mosaic("image", (Whole(grid, ("nir",), Blocks(1, 1, 4), patch),))
    plots = GeoSeries([shapely.box(0, -rows, columns, 0)])
    return plot_textures(plots, mosaic, {"nir": parse("nir")}, settings)[1]


def plot_texture(*arguments):
    return np.concatenate(list(columns_of(*arguments).values()))


def texture_of(grey, levels, inside=None, **keys):
    inside = np.ones(np.shape(grey), bool) if inside is None else inside
    return plot_texture(values_of(grey, levels), inside, Texture(levels=levels, **keys))


@given(SEEDS, st.sampled_from([2, 8, 32, 256]), st.integers(1, 3))
def test_thirteen_features_agree_with_mahotas(seed, levels, distance):
    grey = np.random.default_rng(seed).integers(0, levels, (11, 17))
    expected = mahotas.haralick(
        grey, distance=distance, use_x_minus_y_variance=True, return_mean=True
    )
    assert texture_of(grey, levels, distance_px=distance)[:13] == pytest.approx(expected, abs=1e-7)


@given(SEEDS)
def test_only_pairs_within_the_mask_count(seed):
    rng = np.random.default_rng(seed)
    grey, inside = rng.integers(1, 16, (20, 20)), rng.random((20, 20)) < 0.7
    expected = mahotas.haralick(
        grey * inside, ignore_zeros=True, use_x_minus_y_variance=True, return_mean=True
    )
    assert texture_of(grey, 16, inside)[:13] == pytest.approx(expected, abs=1e-7)
    holes = np.where(inside, grey, np.nan)
    assert texture_of(holes, 16)[:13] == pytest.approx(expected, abs=1e-7)


@settings(max_examples=100)
@given(SEEDS, st.sampled_from([2, 3, 6, 32, 200]), st.sampled_from([6, 15, 90]), st.booleans())
def test_maximal_correlation_follows_its_definition(seed, levels, side, smooth):
    grey = np.random.default_rng(seed).integers(0, levels, (side, side))
    grey = (grey + np.roll(grey, 1, axis=0)) // 2 if smooth and levels > 3 else grey
    roots = []
    for direction in range(4):
        p = mahotas.cooccurence(grey, direction).astype(float)
        p = p[p.any(0)][:, p.any(0)] / p.sum()
        q = (p / p.sum(1)[:, None]) @ (p / p.sum(0)).T
        roots.append(np.sqrt(np.sort(np.abs(np.linalg.eigvals(q)))[-2]))
    assert texture_of(grey, levels)[13] == pytest.approx(np.mean(roots), abs=1e-6)


def test_one_row_by_hand():
    # The pairs are (0, 0), (0, 1) and (1, 1): p = [[2, 1], [1, 2]] / 6, across only.
    found = dict(zip(HARALICK, texture_of([[0, 0, 1, 1]], 2), strict=True))
    expected = {"asm": 10 / 36, "contrast": 1 / 3, "correlation": 1 / 3, "variance": 1 / 4}
    expected |= {"idm": 5 / 6, "sum_average": 1, "sum_variance": 2 / 3, "mcc": 1 / 3}
    assert {name: found[name] for name in expected} == pytest.approx(expected)


def test_a_flat_plot_has_correlation_one_and_no_entropy():
    found = dict(zip(HARALICK, texture_of(np.full((5, 5), 7), 32), strict=True))
    assert (found["correlation"], found["entropy"], found["sum_average"]) == (1, 0, 14)


@pytest.mark.parametrize("shape", [(1, 1), (2, 2)])
def test_no_pair_gives_no_texture(shape):
    assert np.isnan(texture_of(np.zeros(shape), 8, distance_px=2)).all()


def test_a_plot_without_canopy_has_no_texture():
    assert np.isnan(texture_of(np.zeros((4, 4)), 8, np.zeros((4, 4), bool))).all()


def test_levels_do_not_stretch_to_the_plot():
    grey = np.random.default_rng(0).integers(0, 8, (9, 9))
    at = HARALICK.index("sum_average")
    assert texture_of(grey + 10, 32)[at] == pytest.approx(texture_of(grey, 32)[at] + 20)


def test_uncalibrated_values_give_no_texture_rather_than_a_flat_one():
    raw, inside = np.random.default_rng(0).uniform(2e3, 3e4, (9, 9)), np.ones((9, 9), bool)
    assert np.isnan(plot_texture(raw, inside, Texture())).all()
    assert np.isfinite(plot_texture(raw, inside, Texture(ranges={"nir": (0, 4e4)}))).all()


@given(SEEDS, st.sampled_from([3, 5]))
def test_moving_window_agrees_with_scikit_image(seed, side):
    grey = np.random.default_rng(seed).integers(0, 8, (side + 1, side + 1))
    matrix = graycomatrix(grey, [1], [np.pi / 4], levels=8, normed=True)
    expected = [graycoprops(matrix, n.replace("second_moment", "ASM")) for n in WINDOW_MEASURES]
    found = window_texture(values_of(grey, 8), "grey", Texture(levels=8, window_px=side))
    assert found[:, side // 2, side // 2] == pytest.approx(np.ravel(expected), abs=1e-5)


@given(SEEDS)
def test_moving_window_tiles_have_no_seams(seed):
    rng, recipe = np.random.default_rng(seed), Texture(window_px=5, distance_px=2)
    image = np.where(rng.random((30, 30)) < 0.1, np.nan, rng.random((30, 30)))
    edge, whole = window_margin_px(recipe), window_texture(image, "nir", recipe)
    tile = window_texture(image[10 - edge : 20 + edge, 10 - edge : 20 + edge], "nir", recipe)
    np.testing.assert_array_equal(tile[:, edge:-edge, edge:-edge], whole[:, 10:20, 10:20])
    assert np.isnan(whole[:, np.isnan(image)]).all()


def test_a_flat_window_has_correlation_one():
    found = window_texture(np.full((6, 6), 0.5), "nir", Texture())[:, 2, 2]
    assert found.tolist() == [16, 0, 1, 0, 0, 0, 1, 1]


def test_column_names():
    names = list(columns_of(np.zeros((2, 2)), None, Texture()))
    assert str(names[1]) == "texture_nir_contrast"


def test_an_index_needs_its_range():
    with pytest.raises(AerotraitError, match=r"texture\.ranges"):
        window_texture(np.zeros((4, 4)), "ndvi", Texture())


@pytest.mark.parametrize("keys", [{"window_px": 4}, {"ranges": {"nir": [1, 0]}}, {"levels": 1}])
def test_impossible_settings_are_refused(keys):
    with pytest.raises(ValidationError):
        Texture(**keys)
