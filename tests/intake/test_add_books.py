"""Field books reach the right plots, and a corrected one takes its earlier version's place."""

import os
from contextlib import chdir

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from projects import editing

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.measurements import understand_book
from aerotrait.settings.params import load_params

COUNT = 20
AT = np.arange(COUNT)
HEIGHTS = 50.5 + AT
WALK = np.random.default_rng(0).permutation(COUNT)
"""The order in which the book lists the plots."""
OWN = {
    "number": 301 + AT,
    "code": np.array([f"N{7 * at % COUNT}x" for at in AT]),
    "low": 1 + (3 * AT) % COUNT,
    "place": 1 + AT,
    "variety": np.array(list("abcde"))[AT % 5],
    "row": 1 + AT % 4,
    "range": 1 + AT // 4,
}
"""What belongs to a plot, in the layer's order. `count` numbers each file's own rows instead."""


@pytest.fixture(autouse=True)
def project(tmp_path):
    (folder := tmp_path / "farm").mkdir()
    (folder / "params.yaml").write_text("seed: 1\n", encoding="utf-8")
    with chdir(folder):
        yield folder


def columns(kinds, order):
    return {name: AT + 1 if kind == "count" else OWN[kind][order] for name, kind in kinds.items()}


def layer(folder, kinds):
    shapes = shapely.box(500_000 + 3 * AT, 5e6, 500_002 + 3 * AT, 5e6 + 5)
    gpd.GeoDataFrame(columns(kinds, AT), geometry=shapes, crs=32614).to_file(folder / "p.shp")
    return folder / "p.shp"


def book(path, kinds=None, edited=0, **values):
    path.parent.mkdir(exist_ok=True)
    table = columns(kinds or {"Plot": "number"}, WALK) | (values or {"HT": HEIGHTS[WALK]})
    pd.DataFrame(table).to_csv(path, index=False)
    os.utime(path, (1.7e9 + edited, 1.7e9 + edited))
    return path


def books():
    return load_params().trials["farm"].records


def heights_from_west_to_east():
    (own,) = books()
    table = pd.read_csv(own.file, dtype=str)
    heights = table["HT"].astype(float).set_axis(table[own.id].agg("_".join, axis=1))
    return heights[read_plots(load_params().trials["farm"].plots)["plot_id"]].tolist()


@pytest.mark.parametrize("together", [True, False])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"ID": "count", "Barcode": "code"},) * 2,
        ({"PlotID": "count", "Plot": "number"},) * 2,
        ({"id": "count", "Tag": "number"}, {"No": "count", "Label": "number"}),
        ({"id": "count", "Plot": "low"},) * 2,
        ({"Plot": "place", "Name": "variety"}, {"No": "count", "Plot": "place", "Name": "variety"}),
        ({"id": "count", "Plot": "place"},) * 2,
        ({"id": "place", "Name": "variety"}, {"Plot": "place", "Name": "variety"}),
        ({"Plot": "count"}, {"Plot": "place", "Entry": "low"}),
        ({"id": "count", "Row": "row", "Range": "range"},) * 2,
    ],
)
def test_records_reach_their_own_plots(tmp_path, ours, theirs, together):
    files = [layer(tmp_path, ours), book(tmp_path / "b.csv", theirs)]
    for given in [files] if together else [files[:1], files[1:]]:
        assert aerotrait.add(given).open_points == []
    assert heights_from_west_to_east() == list(HEIGHTS)


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ({"ID": "count"}, {"ID": "count"}, "only count the rows"),
        ({"id": "count"}, {"id": "count", "Plot": "number"}, "Plot"),
        ({"Plot": "count", "Variety": "variety"},) * 2 + ("differs in Variety",),
        ({"PlotID": "count", "Barcode": "code"},) * 2 + ("--id Barcode",),
        ({"Plot": "number"}, {"ID": "count"}, "none of"),
    ],
)
def test_a_join_that_nothing_bears_out_is_a_question(tmp_path, ours, theirs, cause):
    added = aerotrait.add([layer(tmp_path, ours), book(tmp_path / "b.csv", theirs)])
    assert cause in added.open_points[0]
    assert books() == []


def test_the_answer_settles_both_sides(tmp_path):
    kinds = {"PlotID": "count", "Barcode": "code"}
    aerotrait.add([layer(tmp_path, kinds), book(tmp_path / "b.csv", kinds)])
    aerotrait.add([tmp_path / "b.csv"], id="Barcode")
    assert heights_from_west_to_east() == list(HEIGHTS)


def test_a_polygon_for_each_crop_row(tmp_path):
    west = 500_000 + 3 * AT.repeat(2) + np.tile([0, 1], COUNT)
    rows = {"id": 1 + np.arange(2 * COUNT), "Plot": OWN["number"].repeat(2)}
    shapes = shapely.box(west, 5e6, west + 0.9, 5e6 + 5)
    gpd.GeoDataFrame(rows, geometry=shapes, crs=32614).to_file(tmp_path / "rows.shp")
    theirs = book(tmp_path / "b.csv", {"id": "count", "Plot": "number"})
    assert "20 plots" in aerotrait.add([tmp_path / "rows.shp", theirs]).done[0]
    assert heights_from_west_to_east() == list(HEIGHTS)


@pytest.fixture
def mistyped(tmp_path):
    """A trial whose book has one height ten times too large."""
    wrong = np.where(WALK == 3, 535, HEIGHTS[WALK])
    aerotrait.add([layer(tmp_path, {"Plot": "number"}), book(tmp_path / "b.csv", HT=wrong)])
    return (tmp_path / "b.csv").read_bytes()


@pytest.mark.parametrize("name", ["b.csv", "mail/b.csv", "b_corrected.csv"])
def test_a_corrected_book_keeps_its_settings_and_loses_nothing(project, tmp_path, mistyped, name):
    with editing(project) as params:
        params["trials"]["farm"]["records"][0]["missing"] = ["-9"]
    assert "1 value(s) changed" in aerotrait.add([book(tmp_path / name, edited=1)]).done[0]
    assert heights_from_west_to_east() == list(HEIGHTS)
    assert books()[0].missing == ["-9"]
    assert mistyped in [file.read_bytes() for file in project.rglob("b.csv")]


@pytest.mark.parametrize(
    ("values", "edited", "cause"),
    [
        ({"HT": HEIGHTS[WALK] + 20}, 1, "20 of its values"),
        ({"LAI": HEIGHTS[WALK]}, 1, "lacks"),
        ({"HT": HEIGHTS[WALK], "Date": "2025-07-01"}, 1, "lacks"),
        ({"HT": HEIGHTS[WALK]}, -1, "older version"),
    ],
)
def test_another_book_of_that_name_replaces_it_only_on_request(
    tmp_path, mistyped, values, edited, cause
):
    other = book(tmp_path / "july/b.csv", edited=edited, **values)
    with pytest.raises(AerotraitError, match=f"{cause}.*--replace"):
        aerotrait.add([other])
    assert books()[0].file.read_bytes() == mistyped
    aerotrait.add([other], replace=True)
    assert [own.file.read_bytes() for own in books()] == [other.read_bytes()]


def test_scores_that_are_mostly_nil_do_not_make_two_books_one(tmp_path):
    aerotrait.add([layer(tmp_path, {"Plot": "number"})])
    for edited, name in enumerate(["june.csv", "july.csv"]):
        aerotrait.add([book(tmp_path / name, edited=edited, LODG=3 * (edited == AT))])
    assert len(books()) == 2


def test_a_lost_copy_is_made_again(tmp_path, mistyped):
    books()[0].file.unlink()
    aerotrait.add([tmp_path / "b.csv"])
    assert [own.file.read_bytes() for own in books()] == [mistyped]


SAVED = {
    "german": {"encoding": "cp1252", "sep": ";", "decimal": ",", "date_format": "%d.%m.%Y"},
    "french": {"encoding": "utf-16", "sep": "\t", "decimal": ",", "date_format": "%d/%m/%Y"},
    "american": {"encoding": "utf-8-sig", "date_format": "%m/%d/%Y"},
    "plain": {},
}
# With three decimals, either mark could separate thousands. Only the LAI shows which it is.
YIELDS = 5.101 + WALK / 100
DAYS = pd.to_datetime(np.where(AT == 0, "2025-06-14", "2025-06-03"))


def saved(path, style, yields=YIELDS, days=DAYS, **more):
    table = {"Plot": OWN["number"][WALK], "Höhe": yields.round(3), "Date": days, **more}
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(table).to_csv(path, index=False, **style)
    return path


def spelling():
    return books()[0].model_dump(exclude_defaults=True, exclude={"file", "id"})


def assert_read_right(days=DAYS):
    table = understand_book(books()[0], ["Höhe"]).table
    assert table["value"].tolist() == pytest.approx(YIELDS)
    assert table["date"].tolist() == list(days)


@pytest.fixture
def add_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *given: None)
    aerotrait.add([layer(tmp_path, {"Plot": "number"})])

    def add(style, name="b.csv", replace=False, **table):
        aerotrait.add([saved(tmp_path / name, style, **table)], replace=replace)

    return add


def test_how_a_book_is_written_is_noted_and_not_guessed_again(add_saved, monkeypatch):
    add_saved(SAVED["french"], LAI=2.5)
    noted = {"encoding": "utf-16", "separator": "\t", "decimal": ",", "date_order": "dmy"}
    assert spelling() == {**noted, "check_decimal": True}
    monkeypatch.setattr("chardet.detect", None)
    monkeypatch.setattr("clevercsv.Detector", None)
    assert_read_right()


@pytest.mark.parametrize("name", ["b.csv", "b_new.csv"])
@pytest.mark.parametrize(
    ("old", "new"), [("german", "american"), ("american", "french"), ("french", "plain")]
)
def test_a_replaced_book_gets_the_new_files_spelling(add_saved, old, new, name):
    add_saved(SAVED[old], LAI=2.5)
    add_saved(SAVED[new], name, replace=True, LAI=2.5)
    assert_read_right()
    assert bool(spelling()) == (new != "plain")


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"encoding": "utf-8"}, "encoding"),
        ({"encoding": "utf-16"}, "encoding"),
        ({"sep": ","}, "separator"),
        ({"decimal": "."}, "decimal"),
        ({"date_format": "%m/%d/%Y"}, "date_order"),
    ],
)
def test_a_book_saved_again_in_place_names_the_key_to_change(add_saved, change, key):
    add_saved(SAVED["german"], LAI=2.5)
    saved(books()[0].file, SAVED["german"] | change, LAI=2.5)
    with pytest.raises(AerotraitError, match=f"`{key}"):
        assert_read_right()


def test_a_noted_decimal_comma_makes_no_thousands_of_pasted_readings(add_saved):
    add_saved(SAVED["german"], LAI=2.5)
    saved(books()[0].file, SAVED["german"] | {"decimal": "."}, LAI="2,5")
    with pytest.raises(AerotraitError, match="check_decimal"):
        assert_read_right()


def test_what_was_set_by_hand_holds_only_for_a_book_written_alike(project, add_saved):
    days, style = pd.to_datetime(["2025-06-03"] * COUNT), SAVED["german"]
    by_hand = {"encoding": "iso8859-15", "decimal": ",", "date_order": "dmy"}
    add_saved(style, yields=np.where(AT == 0, 9.999, YIELDS), days=days)
    with editing(project) as params:
        params["trials"]["farm"]["records"][0] |= by_hand
    add_saved(style, days=days)
    assert spelling() == {**by_hand, "separator": ";"}
    assert_read_right(days)
    add_saved(style | {"decimal": "."}, days=days)
    assert not {"decimal", "date_order"} & spelling().keys()


def test_a_table_of_quadrats_is_spelled_alike_as_plots_and_as_records(tmp_path):
    places = {"lon": 8.50001 + AT / 1e4, "lat": 47.10001, "LAI": 2.5}
    aerotrait.add([saved(tmp_path / "q.csv", SAVED["german"], **places)], size_m=0.5)
    assert load_params().trials["farm"].plots.separator == ";"
    aerotrait.add([saved(tmp_path / "q.csv", SAVED["plain"], **places)], replace=True)
    assert len(read_plots(load_params().trials["farm"].plots)) == COUNT
    assert_read_right()
