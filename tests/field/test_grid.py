import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from shapely import affinity, box

from aerotrait.core.errors import AerotraitError
from aerotrait.field.grid import Layout, draw_grid

CORNERS = [(0, 10), (6, 10), (6, 0), (0, 0)]


def drawn(corners=CORNERS, crs="EPSG:32614", **layout):
    return draw_grid(corners, crs, Layout(**layout))


def as_printed(plots):
    """The IDs as a field map shows them, with / between lines."""
    placed = plots.assign(down=-plots.centroid.y.round(3), across=plots.centroid.x.round(3))
    table = placed.pivot(index="down", columns="across", values="plot_id").fillna("_")
    return " / ".join(" ".join(line) for line in table.to_numpy())


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ({}, "4 5 6 / 1 2 3"),
        ({"serpentine": True}, "6 5 4 / 1 2 3"),
        ({"start": "top-right"}, "3 2 1 / 6 5 4"),
        ({"start": "bottom-right", "along": "row"}, "6 4 2 / 5 3 1"),
        ({"start": "top-left", "along": "row", "serpentine": True}, "1 4 5 / 2 3 6"),
        ({"first_id": 101, "line_step": 100, "serpentine": True}, "203 202 201 / 101 102 103"),
        ({"first_id": "P08"}, "P11 P12 P13 / P08 P09 P10"),
        ({"top": "east"}, "1 4 / 2 5 / 3 6"),
    ],
)
def test_numbering(layout, expected):
    plots = drawn(ranges=2, rows=3, **layout)
    assert as_printed(plots) == expected
    assert plots.loc[0, ["range", "row"]].tolist() == [1, 1]


@given(
    st.floats(-39, 39),
    st.permutations(range(4)),
    st.sampled_from([32614, 4326, 2266]),
    st.booleans(),
)
def test_sizes_are_metres_whatever_the_order_of_corners_and_crs(angle, order, crs, by_gaps):
    def placed(shape):
        return affinity.translate(affinity.rotate(shape, angle, origin=(0, 0)), 5e5, 5.15e6)

    corners = gpd.GeoSeries([placed(shapely.Point(CORNERS[at])) for at in order], crs=32614)
    size = {"gaps_m": (2, 0.75)} if by_gaps else {"plot_size_m": (4, 1.5)}
    plots = drawn(
        corners.to_crs(crs).get_coordinates().to_numpy(), f"EPSG:{crs}", ranges=2, rows=3, **size
    )
    expected = [placed(box(x, y, x + 1.5, y + 4)) for y in (0, 6) for x in (0, 2.25, 4.5)]
    assert (
        shapely.hausdorff_distance(plots.to_crs(32614).geometry.to_numpy(), expected).max() < 0.005
    )


@pytest.mark.parametrize(
    ("content", "layout", "expected"),
    [
        ("4,5,6.0\n1,2,3\n", {}, "4 5 6 / 1 2 3"),
        ("\ufeffA1;A2; A3;\r\nB1;NA;B3;\r\n;;;\r\n", {}, "A1 A2 A3 / B1 _ B3"),
        (
            {"map": [[], [None, 201, 202], [None, 101, 102]], "notes": [["Sown late"]]},
            {},
            "201 202 / 101 102",
        ),
        ("Trial 7,\n,\n201,202\n\n101,102\n", {}, "201 202 / 101 102"),
        ("North,\n201,202\n101,102\n", {"ranges": 2}, "201 202 / 101 102"),
        (
            ",1,2,3\n2,201,202,203\n1,101,102,103\n",
            {"ranges": 2, "rows": 3},
            "201 202 203 / 101 102 103",
        ),
        ("201,202\n,\n101,102\n", {"ranges": 3}, "201 202 / 101 102"),
    ],
)
def test_field_maps(save, content, layout, expected):
    assert as_printed(drawn(field_map={"file": save(content)}, **layout)) == expected


def test_fillers_keep_their_place_in_a_field_map(save):
    plots = drawn(field_map={"file": save("B,B,B\nB,7,8\n"), "fillers": "b"})
    assert plots.geometry.bounds.to_numpy().tolist() == [[2, 0, 4, 5], [4, 0, 6, 5]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("V1,V2,V3\n201,202,203\n101,102,103\n", r"row 1 \(V1, V2, V3\).*Set `ranges` to 2"),
        ("1,2,3\n201,202,203\n101,102,103\n", "Set `ranges` to 2"),
        ("Range 2,201,202\nRange 1,101,102\n", "column 1.*Set `rows` to 2"),
        ("201,202\n,\n101,102\n", r"row 2 \(empty\)"),
        ("201,101\n101,102\n", "more than once: 101"),
        ("", "empty"),
    ],
)
def test_doubtful_field_maps(save, content, message):
    with pytest.raises(AerotraitError, match=message):
        drawn(field_map={"file": save(content)})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"corners": CORNERS[:3]}, "four corners"),
        ({"corners": [(0, 0), (6, 0), (3, 1), (3, 9)]}, "do not enclose"),
        ({"corners": [(0, 5), (5, 0), (10, 5), (5, 10)]}, "Set `top` to northeast or northwest"),
        ({"corners": np.add(CORNERS, 5e5), "crs": "EPSG:4326"}, "not longitude and latitude"),
        ({"plot_size_m": (1.5, 4)}, "3 rows of 4 m do not fit in the 6.0 m"),
        ({"gaps_m": (10, 0)}, "2 ranges with gaps of 10 m"),
        ({"line_step": 2}, "would repeat IDs"),
        ({"rows": 10**9}, "the limit is 1,000,000"),
    ],
)
def test_impossible_grids(changes, message):
    with pytest.raises(AerotraitError, match=message):
        drawn(**{"ranges": 2, "rows": 3, **changes})


def test_a_layout_has_to_be_complete():
    with pytest.raises(ValidationError, match="or a field map"):
        Layout(rows=3)


def test_the_wheat_shapefile_is_reproduced(wheat):
    original = gpd.read_file(wheat / "Shapefile/Shapefile.shp")
    corners = box(*original.total_bounds).exterior.coords[:4]
    numbered = {"ranges": 20, "rows": 11, "serpentine": True, "first_id": 1001}
    for layout in ({"field_map": {"file": wheat / "EX_MAP.csv"}}, numbered):
        plots = drawn(corners, original.crs, **layout).set_index("plot_id")
        assert len(plots) == 220
        plots = plots.loc[original["PLOT"].astype(str)]
        assert plots.hausdorff_distance(original.geometry, align=False).max() < 0.01
        assert plots["range"].tolist() == original["RANGE"].tolist()
