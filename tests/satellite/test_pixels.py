"""The features of a scene's pixels, and means over parcels, by arithmetic."""

import numpy as np
import pandas as pd
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS as Crs
from satellite.archives import CROP, CRS, NORTH, SIDE, WEST, boxes, clipped, safe, write

from aerotrait.features.sentinel.clip_features import plot_features
from aerotrait.features.sentinel.recipe import scene_recipe
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.sentinel.pixels import Overlay
from aerotrait.maps.parcels import field_margin, parcel_means, per_area
from aerotrait.satellite.upscaling.pixel_labels import cells_in
from aerotrait.settings.schema.satellite import SceneMap, SceneSource

GRID = Grid(Affine(10, 0, WEST, 0, -10, NORTH), Crs.from_string(CRS), 600, 600)


def recipe(**settings):
    return scene_recipe(SceneSource(folder="any", **settings), {})


def features_of(tmp_path, plots, ground=CROP, classes=4, **settings):
    safe(tmp_path / "in", ground, classes=classes, suffix="tif")
    (clip,) = clipped(tmp_path / "out", folder=tmp_path / "in")
    return plot_features(clip.path, plots, recipe(**settings))


def test_the_papers_indices_use_b06_and_b08(tmp_path):
    quadrat = boxes((20.1, 20.1, 20.15, 20.15)).to_crs(4326)
    found = features_of(tmp_path, quadrat, indices="rye-biomass", rededge="B06").iloc[0]
    assert found.filter(like="vi_").to_dict() == pytest.approx(
        {"vi_bgratio_s2": 0.5, "vi_ngrdi_s2": 0.02 / 0.10, "vi_ndre_s2": 0.15 / 0.75}, abs=1e-5
    )


def test_an_index_with_several_red_edges_keeps_its_own_bands():
    plain, moved = (recipe(indices=["ireci", "ndre"], rededge=band) for band in ("B05", "B06"))
    assert moved.formulas["ireci"] == plain.formulas["ireci"]
    assert moved.formulas["ndre"] == "(nir - rededge2) / (nir + rededge2)"


def test_texture_of_stripes(tmp_path):
    # Columns alternate between grey levels 8 and 12 of 32. Around an even column, six pairs go
    # from 12 to 8, and three from 8 to 12.
    stripes = np.where(np.arange(SIDE) % 2, 12.5, 8.5) / 32
    found = features_of(tmp_path, boxes((20, 20, 21, 21)), CROP | {"B08": stripes}).iloc[0]
    measures = {name[12:-3]: value for name, value in found.filter(like="texture_nir_").items()}
    assert len(measures) == 8
    assert measures.pop("mean") % 1 == pytest.approx(2 / 3, abs=1e-4)
    assert measures == pytest.approx(
        {
            **{"variance": 16 * 2 / 9, "homogeneity": 1 / 17, "contrast": 16, "dissimilarity": 4},
            "entropy": -(np.log(1 / 3) + 2 * np.log(2 / 3)) / 3,
            **{"second_moment": 5 / 9, "correlation": -1},
        },
        abs=1e-4,
    )


def test_a_plot_is_the_mean_of_its_pixels_and_has_to_be_wholly_clear(tmp_path):
    classes = np.full((30, 30), 4)
    classes[20, 20] = 9
    plots = boxes((10, 10, 14, 12), (30, 30, 39, 39), (58, 0, 62, 2), (70, 0, 71, 1))
    found = features_of(tmp_path, plots, CROP | {"B04": 0.01 + np.arange(SIDE) / 1000}, classes)
    assert found["band_red_s2"].to_dict() == pytest.approx({0: 0.0215}, abs=1e-6)


@given(
    st.integers(0, 500), st.integers(0, 500), st.integers(3, 99), st.integers(3, 99), st.booleans()
)
def test_neighbours_share_out_their_pixels_across_blocks(left, top, wide, high, on_centres):
    line = left + wide // 2 + on_centres / 2
    halves = boxes((left, top, line, top + high), (line, top, left + wide, top + high))
    pixels = pd.concat(own for _, own in Overlay(GRID, halves).blocks())
    assert len(pixels) == len(pixels.drop_duplicates(["row", "column"])) == wide * high


def test_cells_of_a_quadrats_size_tile_the_pixel():
    cells = cells_in(pd.DataFrame({"row": [3], "column": [7]}), GRID, 20, 0.5)
    np.testing.assert_allclose(cells.area, 0.25, atol=1e-6)
    assert shapely.union_all(cells.to_numpy(), grid_size=1e-4).equals(boxes((7, 3, 8, 4))[0])


def test_parcel_means_count_scored_pixels_only(tmp_path):
    values = np.tile(np.arange(600, dtype="float32"), (600, 1))
    values[:5] = np.nan
    write(tmp_path / "map.tif", values, descriptions=["value"])
    parcels = boxes((250, 0, 261, 20), (590, 10, 610, 20), (0, 0, 3, 3), (700, 0, 710, 9))
    means = parcel_means(tmp_path / "map.tif", Overlay(GRID, parcels))
    np.testing.assert_allclose(means, [[255, 0.75], [594.5, 0.5], [np.nan, 0]])
    assert parcel_means(tmp_path / "map.tif", Overlay(GRID, parcels[3:])).empty


def test_a_fields_margin_comes_from_whole_held_out_fields():
    # Field n is off by n, give or take 50 in each quadrat. Of 19, the 18th bounds 90%.
    rows = [(n, "day", n + noise, 0) for n in range(1, 20) for noise in (-50, 50)]
    held_out = pd.DataFrame(rows, columns=["field", "date", "predicted", "observed"])
    assert field_margin(held_out, "field", ["field"], 0.9) == 18
    assert field_margin(held_out[:10], "field", ["field"], 0.9) == np.inf
    assert field_margin(held_out, None, ["field"], 0.9) == np.inf


def test_fields_whose_errors_cancel_within_a_trial_give_no_margin():
    rows = [(trial, "day", error, 0) for trial in range(19) for error in (-50, 50)]
    held_out = pd.DataFrame(rows, columns=["trial", "date", "predicted", "observed"])
    assert (
        field_margin(held_out, "trial", SceneMap.model_fields["field_tags"].default, 0.9) == np.inf
    )


@pytest.mark.parametrize(
    ("unit", "expected"),
    [
        *((unit, ("g", 1)) for unit in ("g/m2", "g / m^2", "g m-2", "g m⁻²")),
        ("kg N/ha", ("kg N", 10_000)),
        ("m²/m²", ("m²", 1)),
        ("bu/ac", ("bu", pytest.approx(4046.86, abs=0.01))),
        *((unit, None) for unit in ("", "cm", "plants/m", "g/plant", "mg/cm2", "µmol/m²/s")),
    ],
)
def test_only_a_trait_per_area_has_totals(unit, expected):
    assert per_area(unit) == expected
