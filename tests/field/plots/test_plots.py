import json
import zipfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod
from shapely import Point, Polygon, affinity, box

from aerotrait.core.errors import AerotraitError
from aerotrait.field.plots.layer import centres_m, excluded_ids, read_plots
from aerotrait.field.plots.shapes import plot_polygons
from aerotrait.field.tables import vectors
from aerotrait.settings.schema.trials import Exclusion, PlotLayer

pytestmark = [
    pytest.mark.usefixtures("save"),
    pytest.mark.filterwarnings("ignore:'crs' was not provided"),
]
TRIM = {"along": 1.0, "across": 0.25}


def read(source, name="plots.gpkg", **settings):
    if isinstance(source, gpd.GeoDataFrame):
        Path(name).unlink(missing_ok=True)
        source.to_file(name)
        source = name
    return read_plots(PlotLayer(file=source, **{"id": "plot", **settings}))


def same_shapes(found, expected, tolerance_m=0.002):
    return (shapely.hausdorff_distance(np.array(found), np.array(expected)) < tolerance_m).all()


@pytest.mark.parametrize("name", ["plots.shp", "plots.gpkg", "plots.geojson", "plots.fgb"])
def test_formats(strips, name):
    strips.assign(geometry=strips.force_3d(250), secret=1).to_file(
        name, **({"SPATIAL_INDEX": "NO"} if "fgb" in name else {})
    )
    plots = read(name, id="PLOT", tags={"variety": "name"})
    assert list(plots) == ["plot_id", "geometry", "variety"]
    assert plots["plot_id"].to_dict() == {0: "101", 1: "102", 2: "103"}
    assert plots["variety"].tolist() == ["Glenn", "Müller", "FILL"]
    assert plots.crs == strips.crs
    assert not plots.has_z.any()
    assert same_shapes(plots.geometry, strips.geometry)


@pytest.mark.parametrize("name", ["plots.shp", "plots.gpkg", "plots.geojson"])
def test_a_folder_with_an_awkward_name(strips, name):
    Path("plain").mkdir()
    strips.to_file(f"plain/{name}")
    assert len(read(Path("plain").rename("!Trials, #2; é") / name)) == 3


def test_a_zipped_folder_from_a_mac(strips):
    strips.to_file("plots.shp")
    with zipfile.ZipFile("my plots.zip", "w") as archive:
        for part in Path().glob("plots.*"):
            archive.write(part, f"trial 7/{part.name}")
            archive.writestr(f"__MACOSX/trial 7/._{part.name}", b"\0")
    assert same_shapes(read("my plots.zip").geometry, strips.geometry)


def test_kml_with_folders_extended_data_and_label_points(save):
    ring = "<Polygon><outerBoundaryIs><LinearRing><coordinates>7,47,0 7.0001,47,0 7.0001,47.0001,0 7,47,0</coordinates></LinearRing></outerBoundaryIs></Polygon>"  # noqa: E501
    folders = [
        f'<Folder><name>rep{at}</name><Placemark><name>P{at}</name><ExtendedData><Data name="line">'
        f"<value>L{at}</value></Data></ExtendedData><MultiGeometry><Point><coordinates>7,47"
        f"</coordinates></Point>{ring}</MultiGeometry></Placemark></Folder>"
        for at in (1, 2)
    ]
    save(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{"".join(folders)}</Document></kml>',
        "a.kml",
    )
    plots = read("a.kml", id="name", layer=["rep1", "rep2"], tags={"line": "line"})
    assert plots[["plot_id", "line"]].to_numpy().tolist() == [["P1", "L1"], ["P2", "L2"]]
    assert shapely.area(plots.geometry.to_numpy()) == pytest.approx(0.5e-8)


def test_the_layer_with_the_id_is_found_and_two_are_not_guessed(strips):
    strips[["geometry"]].to_file("a.gpkg", layer="boundary")
    strips.to_file("a.gpkg", layer="2023")
    assert len(read("a.gpkg")) == 3
    strips.head(2).to_file("a.gpkg", layer="2024")
    with pytest.raises(AerotraitError, match=r"2023, 2024\. Set `layer`"):
        read("a.gpkg")
    assert read("a.gpkg", layer=2024, id="fid")["plot_id"].tolist() == ["1", "2"]


@pytest.mark.parametrize("name", ["plots.geojson", "plots.shp", "plots.gpkg"])
@pytest.mark.parametrize("shift", [(0, 0), (-500_000, -5e6)])
def test_a_layer_that_does_not_know_its_crs(strips, name, shift):
    bare = strips.assign(geometry=strips.translate(*shift)).set_crs(None, allow_override=True)
    plots = read(bare, name, buffer_m=0.5)
    assert plots.crs is None
    assert plots.area.tolist() == pytest.approx([5] * 3)
    assert read(name, crs=32614).crs == strips.crs


@pytest.mark.parametrize("ids", [["2466E153", 101, "FILL"], ["10:01", "10:02"], ["01", "1"]])
def test_geojson_ids_stay_as_written_and_rings_are_closed(save, ids):
    unclosed = {"type": "Polygon", "coordinates": [[[0, 0], [2, 0], [2, 3], [0, 3]]]}
    features = [{"type": "Feature", "properties": {"plot": i}, "geometry": unclosed} for i in ids]
    plots = read(save(json.dumps({"type": "FeatureCollection", "features": features}), "a.json"))
    assert plots["plot_id"].tolist() == [str(plot) for plot in ids]
    assert set(plots.area) == {6}


def test_repairs(strips):
    square = box(0, 0, 2, 2)
    spiked = Polygon([(0, 0), (2, 0), (2, 2), (3, 3), (2, 2), (0, 2)])
    two_rows = shapely.MultiPolygon([box(0, 0, 1, 2), box(2, 0, 3, 2)])
    bow_tie = Polygon([(0, 0), (2, 0), (0, 2), (2, 2)])
    shapes = [bow_tie, spiked, shapely.LineString(square.exterior), two_rows]
    plots = read(gpd.GeoDataFrame({"plot": list("abcd")}, geometry=shapes, crs=32614))
    assert plots.is_valid.all()
    assert plots.area.tolist() == [4] * 4


@pytest.mark.parametrize("crs", [32614, 4326, 3857, 2266])
def test_buffers_and_centres_are_in_metres_in_any_crs(strips, crs):
    strips = strips.assign(geometry=strips.rotate(25, origin=(500_000, 5e6)))
    inner = strips.rotate(-25).scale(1.5 / 2, 4 / 6).rotate(25)
    plots = read(strips.to_crs(crs), buffer_m=TRIM)
    assert plots.crs == f"EPSG:{crs}"
    assert same_shapes(plots.to_crs(32614).geometry, inner)
    centres = centres_m(plots.set_index("plot_id"))
    assert np.hypot(*(centres.loc["103"] - centres.loc["101"])) == pytest.approx(6, rel=0.002)


@given(st.floats(0, 360), st.floats(2.2, 20), st.floats(0, 1), st.floats(0, 0.9))
def test_a_trimmed_plot_is_the_smaller_rectangle(angle, length, along, across):
    def placed(length, width):
        turned = affinity.rotate(box(-length / 2, -width / 2, length / 2, width / 2), angle)
        return gpd.GeoSeries([affinity.translate(turned, 5e5, 5e6)], crs=32614)

    layer = PlotLayer(file="a.gpkg", id="plot", buffer_m={"along": along, "across": across})
    found = plot_polygons(placed(length, 2), np.array(["1"]), layer)
    assert same_shapes(found, placed(length - 2 * along, 2 - 2 * across), 1e-4)


def test_square_plots_need_a_bearing(strips):
    squares = strips.assign(geometry=strips.scale(3, 1))
    with pytest.raises(AerotraitError, match="bearing_deg"):
        read(squares, buffer_m=TRIM)
    west, south, east, north = read(squares, buffer_m=TRIM, bearing_deg=80).geometry[0].bounds
    assert (east - west, north - south) == pytest.approx((4, 5.5))


@pytest.mark.parametrize(
    ("table", "settings"),
    [
        ("plot,Latitude,Longitude\n1,46.9,-97.2\nMean,46.9,-97.2\n", {}),
        ("GPS export\n\nplot;lon;lat\n1;-97,2;46,9\n", {}),
        (
            {
                "notes": [["plot", "note"], [1, "wet"]],
                "gps": [["plot", "x", "y"], [1, -97.2, 46.9]],
            },
            {"crs": 4326},
        ),
        ("plot,b,a\n1,46.9,-97.2\n", {"coordinates": ["a", "b"], "crs": "EPSG:4326"}),
    ],
)
def test_quadrats_from_coordinates(save, table, settings):
    (quadrat,) = read(save(table), size_m=[2, 0.5], **settings).geometry
    area, perimeter = Geod(ellps="WGS84").geometry_area_perimeter(quadrat)
    assert (abs(area), perimeter) == pytest.approx((1, 5), rel=0.002)
    assert quadrat.centroid.coords[0] == pytest.approx((-97.2, 46.9), abs=1e-8)


def test_quadrat_shapes():
    point = gpd.GeoDataFrame({"plot": [1]}, geometry=[Point(500, 800)], crs=32614)
    assert read(point, size_m=[4, 2]).geometry[0].bounds == pytest.approx((499, 798, 501, 802))
    turned = affinity.rotate(box(499, 798, 501, 802), -30)
    assert same_shapes(read(point, size_m=[4, 2], bearing_deg=30).geometry, [turned])
    assert read(point, size_m=2, shape="circle").area[0] == pytest.approx(np.pi, rel=0.002)


def test_ids_from_floats_and_from_several_columns(strips, caplog):
    plots = read(strips.assign(plot=[101.0, None, 1234567890123.0]), "plots.shp")
    assert plots["plot_id"].tolist() == ["101", "1234567890123"]
    assert "feature 2" in caplog.text
    joined = read(strips.assign(range=1, row=[1, 2, 3]), id=["range", "row"], where={"row": [1, 3]})
    assert joined["plot_id"].tolist() == ["1_1", "1_3"]


def test_fillers_that_share_an_id_are_skipped_on_request(strips):
    strips = strips.assign(plot=[101, 0, 0], name=["Glenn", "FILL", "Fill"])
    with pytest.raises(AerotraitError, match=r"duplicate IDs in plot: 0.*skip: \{ids"):
        read(strips)
    assert len(read(strips, skip={"ids": 0})) == 1
    assert len(read(strips, skip={"where": {"name": "fill"}})) == 1


def test_exclusion(strips):
    assert len(read(strips)) == 3
    layer = PlotLayer(file="plots.gpkg", id="plot")
    assert excluded_ids(layer, None) == set()
    assert excluded_ids(layer, Exclusion(ids="0101", where={"NAME": "fill"})) == {"101", "103"}
    for wrong in (
        {"ids": [101, 104]},
        {"where": {"name": "border"}},
        {"where": {"kind": "a"}},
        {"where": {"name": "FILL", "plot": 101}},
    ):
        with pytest.raises(AerotraitError, match="`exclude"):
            excluded_ids(layer, Exclusion(**wrong))


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        ({}, {"id": "plots"}, 'no column "plots".*"plot"'),
        ({}, {"tags": {"variety": "line"}}, "tags.variety"),
        ({}, {"crs": "UTM 14"}, "not a coordinate system"),
        ({}, {"crs": 4326}, "does not hold longitudes"),
        ({}, {"buffer_m": 1}, "101, 102, 103 has nothing left"),
        ({}, {"buffer_m": {"across": 1.5}}, "nothing left"),
        ({}, {"size_m": 1}, "no points"),
        ({"plot": [None] * 3}, {}, "no plot with a value"),
        ({"geometry": lambda plots: plots.centroid}, {}, "Set `size_m`"),
        (
            {"geometry": lambda plots: plots.geometry.where(plots["plot"] > 101)},
            {},
            r"101 \(feature 1\)",
        ),
        (
            {"geometry": lambda plots: plots.shortest_line(Point(0, 0))},
            {},
            "neither a point nor an area",
        ),
    ],
)
def test_bad_layers(strips, change, settings, message):
    with pytest.raises(AerotraitError, match=message):
        read(strips.assign(**change), **settings)


def test_bad_files(strips, save, monkeypatch):
    for name in ("cut", "lone", "whole"):
        strips.to_file(f"{name}.shp")
    Path("cut.shp").write_bytes(Path("cut.shp").read_bytes()[:300])
    Path("lone.dbf").unlink()
    for name, message in {
        "absent.shp": "does not exist",
        "cut.shp": r"cut\.shp",
        "lone.shp": r"lone\.dbf is missing",
        save("{", "a.geojson"): "damaged",
        save("", "a.gpkg"): "damaged",
        save("x", "a.zip"): "damaged",
        save('{"type": "FeatureCollection", "features": []}', "b.geojson"): "empty",
        save("x", "a.tif"): "not a plot layer",
        save("plot,height\n1,2\n"): "`coordinates",
        save("plot,lon,lat\n1,7,47\n2,0,0\n3,,\n", "b.csv"): r"2 \(row 3\), 3 \(row 4\)",
        save("plot,lon,lat\n1,46.9,-97.2\n", "c.csv"): "row 2: .* not on the globe",
    }.items():
        with pytest.raises(AerotraitError, match=message):
            read(name, size_m=1 if "csv" in name else None)
    monkeypatch.setattr(vectors, "MAX_FEATURES", 2)
    with pytest.raises(AerotraitError, match="3 features, and the limit is 2"):
        read("whole.shp")


def test_the_wheat_trials_false_crs_is_left_alone(wheat):
    original = gpd.read_file(wheat / "Shapefile/Shapefile.shp")
    plots = read(wheat / "Shapefile/Shapefile.shp", buffer_m=TRIM)
    assert centres_m(plots)["northing"].to_numpy() == pytest.approx(original.centroid.y, abs=1e-3)
    assert plots.area.to_numpy() == pytest.approx((3.969 - 2) * (1.6 - 0.5), rel=0.002)
    assert read(next((wheat / "other-grid").glob("*.geojson"))).crs is None


def crop_rows(ids, width=0.5, step=0.5, length=4.0, turn=25):
    """Rows side by side from west to east, turned as one field."""
    rows = [box(step * at, 0, step * at + width, length) for at in range(len(ids))]
    shapes = gpd.GeoSeries(rows, crs=32614).rotate(turn, origin=(0, 0)).translate(500_000, 5e6)
    return gpd.GeoDataFrame({"plot": ids}, geometry=shapes)


@pytest.mark.parametrize("crs", [32614, 4326])
@pytest.mark.parametrize("width", [0.5, 0.2])
def test_crop_rows_that_share_an_id_are_one_plot(crs, width):
    plots = read(crop_rows([7, 7, 7, 3, 3, 5, 5, 5, 5, 9], width).to_crs(crs))
    assert plots["plot_id"].tolist() == ["7", "3", "5", "9"]
    areas = np.array([3, 2, 4, 1]) * width * 4
    assert plots.to_crs(32614).area.to_numpy() == pytest.approx(areas, rel=1e-3)


def test_a_buffer_trims_the_whole_plot_along_its_rows():
    plots = read(crop_rows([1] * 8 + [2] * 6, length=3), buffer_m=TRIM)
    assert plots.area.to_numpy() == pytest.approx([1 * 3.5, 1 * 2.5], rel=1e-3)


@pytest.mark.parametrize(
    "rows",
    [
        crop_rows([1, 2, 1, 2]),
        crop_rows([1, 1, 2, 2], step=5),
        crop_rows([1, 1, 2, 2], step=0.05),
        crop_rows([1, 2, 2, 3, 4]),
        crop_rows([1] * 10 + [2] * 10, width=1.5, step=2),
        crop_rows([1, 1, 2, 2], width=4, step=4.5, length=1.5),
        crop_rows([1, 1, 2, 2], length=0.5),
    ],
    ids=["mixed", "apart", "overlapping", "typo", "ranges", "end to end", "squares"],
)
@pytest.mark.parametrize("buffer_m", [0, {"along": 0.1}])
def test_other_features_cannot_share_an_id(rows, buffer_m):
    with pytest.raises(AerotraitError, match="duplicate IDs"):
        read(rows, buffer_m=buffer_m)


def test_the_rows_of_a_plot_have_one_variety():
    rows = crop_rows([1, 1, 2, 2]).assign(name=list("aabc"))
    with pytest.raises(AerotraitError, match="ID 2 differ in variety: b, c"):
        read(rows, tags={"variety": "name"})
