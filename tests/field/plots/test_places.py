import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.field.grid import Layout, draw_grid
from aerotrait.field.plots.places import design_columns, plot_places


def grid():
    corners = [(5e5, 5e6), (5e5 + 10, 5e6), (5e5 + 10, 5e6 + 24), (5e5, 5e6 + 24)]
    return draw_grid(corners, "EPSG:32614", Layout(ranges=4, rows=5, gaps_m=(1, 0.3)))


@given(st.floats(-44, 44), st.sampled_from([32614, 4326]))
def test_rows_and_ranges_are_recovered_with_a_missing_row(angle, crs):
    plots = grid().set_index("plot_id").query("row != 3")
    turned = plots.rotate(angle, origin=(5e5, 5e6)).to_crs(crs)
    design = design_columns(gpd.GeoDataFrame(geometry=turned))
    assert design[["row", "range"]].to_dict() == plots[["row", "range"]].to_dict()


def test_a_large_field_that_is_not_square():
    corners = [(5e5, 5e6), (5e5 + 160, 5e6 + 12), (5e5 + 160, 5e6 + 312), (5e5, 5e6 + 300)]
    plots = draw_grid(corners, "EPSG:32614", Layout(ranges=50, rows=80))
    design = design_columns(plots[["geometry"]])
    assert design[["row", "range"]].to_dict() == plots[["row", "range"]].to_dict()


def test_scattered_quadrats_and_tagged_plots_get_coordinates_only():
    points = shapely.points(np.random.default_rng(0).uniform(0, 100, (30, 2)))
    scattered = gpd.GeoDataFrame(
        geometry=shapely.buffer(points, 0.5, cap_style="square"), crs=32614
    )
    assert design_columns(scattered).to_numpy() == pytest.approx(shapely.get_coordinates(points))
    assert list(design_columns(grid())) == ["easting", "northing"]


def test_the_wheat_trials_own_rows_and_ranges(wheat):
    plots = gpd.read_file(wheat / "Shapefile/Shapefile.shp")
    design = design_columns(plots[["geometry"]])
    assert design["range"].tolist() == plots["RANGE"].tolist()
    assert design["row"].tolist() == (plots["ROW"] - 21).tolist()


def boxes(easting, northing, size_m=(1.5, 4)):
    west, south = 5e5 + np.asarray(easting), 5e6 + np.asarray(northing)
    return gpd.GeoSeries(shapely.box(west, south, west + size_m[0], south + size_m[1]), crs=32614)


def planted(rows, columns, east_m=0, angle=0, field=1):
    row, column = np.divmod(np.arange(rows * columns), columns)
    shapes = boxes(east_m + 2 * column, 5 * row).rotate(angle, origin=(5e5 + east_m, 5e6))
    return gpd.GeoDataFrame({"field": field, "row": row + 1, "column": column + 1}, geometry=shapes)


def assert_places(plots):
    expected = pd.DataFrame(plots[["field", "row", "column"]])
    pd.testing.assert_frame_equal(plot_places(plots.geometry), expected)


@given(st.floats(-44, 44), st.floats(-44, 44), st.sampled_from([32614, 4326]), st.integers(0, 99))
def test_each_field_has_its_own_grid(one, other, crs, seed):
    fields = [planted(8, 12, 0, one), planted(3, 4, 150, other, 2), planted(1, 6, 9000, one, 3)]
    assert_places(
        pd.concat(fields, ignore_index=True).sample(frac=1, random_state=seed).to_crs(crs)
    )


def test_an_alley_does_not_divide_a_field():
    both = pd.concat([planted(6, 10), planted(6, 10, east_m=40)], ignore_index=True)
    both.loc[60:, "column"] += 20
    assert_places(both)


def test_long_strips_are_one_field():
    strips = boxes(np.tile(np.arange(8) * 4, 2), np.repeat([0, 210], 8), size_m=(3, 200))
    assert plot_places(strips).max().tolist() == [1, 2, 8]


def test_a_thin_outline_keeps_its_grid():
    assert_places(planted(20, 20, angle=20).query("row <= 2 or column <= 2"))


@given(st.integers(0, 999), st.sampled_from([60, 5000]))
def test_scattered_quadrats_are_one_field_whose_places_keep_their_distances(seed, side_m):
    points = np.random.default_rng(seed).uniform(0, side_m, (60, 2))
    places = plot_places(boxes(*points.T, size_m=(0.5, 0.5)))
    assert set(places["field"]) == {1}
    assert places[["row", "column"]].min().tolist() == [1, 1]
    assert 6 <= places["row"].max() <= 20  # 60 in a square grid would make 8 rows
    steps = places[["row", "column"]].to_numpy()
    apart = [np.linalg.norm(each[:, None] - each, axis=2).ravel() for each in (points, steps)]
    assert np.corrcoef(apart)[0, 1] > 0.97


def test_quadrats_far_from_a_grid_are_a_field_together():
    quadrats = boxes(*np.random.default_rng(0).uniform(3000, 4000, (2, 20)), size_m=(1, 1))
    shapes = pd.concat([planted(10, 10).geometry, quadrats], ignore_index=True)
    assert plot_places(shapes)["field"].tolist() == [1] * 100 + [2] * 20


@pytest.mark.parametrize("count", range(7))
def test_a_few_plots_in_a_line_or_in_one_place(count):
    assert_places(planted(1, 6).head(count))
    assert (plot_places(boxes([0] * count, [0] * count)) == 1).all(axis=None)


def test_the_wheat_trials_places_are_those_of_its_analysis(wheat, real_data):
    plots = gpd.read_file(wheat / "Shapefile/Shapefile.shp").set_index("PLOT")
    known = pd.read_csv(real_data / "variety-trials/wheat-casselton/input.csv", index_col="plot_id")
    places = plot_places(plots.geometry).loc[known.index]
    assert places["column"].tolist() == known["column"].tolist()
    assert places["row"].tolist() == (21 - known["row"]).tolist()
