"""To the Field Book app and back."""

import datetime as dt
import shutil

import geopandas as gpd
import pandas as pd
import pytest
from field_book_app import App
from hypothesis import given
from hypothesis import strategies as st
from projects import editing
from shapely import box

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import adding_to
from aerotrait.datasets.trial import load_trial
from aerotrait.field.plots.walking import walking_order
from aerotrait.field.records.books import Scope, read_pages
from aerotrait.field.tables.app_ids import APP_ID, app_id, with_plots
from aerotrait.field.tables.cells import Cells
from aerotrait.pipeline.app_files import write_app_files
from aerotrait.pipeline.planner import Planner
from aerotrait.settings.project import ProjectFolder

TRAITS = {
    "height": {"column": "HT", "unit": "cm", "range": [10, 150]},
    "lodging": {"classes": {"upright": [0, 1], "lodged": [2, 3]}},
    "heading": {"unit": "days"},
}
WANTED = ["2", "3", "5", "7", "12"]


@pytest.fixture(autouse=True)
def _unversioned(monkeypatch):
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *_: None)


def trial_of(folder, name="north"):
    home = ProjectFolder.at(folder)
    return load_trial(home, Planner(home, home.params()).trial(name))


@pytest.fixture(scope="module")
def _listed(tmp_path_factory):
    """Two trials whose plots are both numbered 1 to 12, in three ranges of four."""
    folder = tmp_path_factory.mktemp("app")
    (folder / "data/records").mkdir(parents=True)
    places = [(500_000 + 2 * (at % 4), 5e6 + 7 * (at // 4)) for at in range(12)]
    shapes = [box(east, north, east + 1.5, north + 6) for east, north in places]
    columns = {"plot": range(1, 13), "name": [f"Müller {n % 4}" for n in range(12)]}
    gpd.GeoDataFrame(columns, geometry=shapes, crs=32614).to_file(folder / "plots.geojson")
    (folder / "data/records/a.csv").write_text("plot,HT,heading\n1,80,2025-06-20\n4,70,2025-06-22")
    (folder / "params.yaml").write_text("{}")
    with editing(folder) as params:
        plots = {"file": "plots.geojson", "id": "plot", "tags": {"variety": "name"}}
        own = {
            "sown": "2025-04-01",
            "records": [{"file": "data/records/a.csv", "id": "plot"}],
        }
        params["trials"] = {"south": {"plots": dict(plots)}, "north": {"plots": plots, **own}}
        params["traits"] = TRAITS
    trial, book = trial_of(folder), pd.DataFrame({"trial": "north", "plot_id": WANTED})
    write_app_files(book, {"north": trial}, trial.traits, folder)
    return folder


@pytest.fixture
def farm(_listed, tmp_path):
    return shutil.copytree(_listed, tmp_path / "farm")


@pytest.fixture
def app(farm):
    """With the height of each plot but the last entered as 100 more than its number."""
    app = App()
    app.entries = app.load(next(farm.glob("to_measure_north_*.csv")))
    for entry in app.entries[:-1]:
        app.record(entry, "HT", 100 + int(entry["plot_id"]))
    return app


def records(farm):
    """By trait and plot, as read from the books that were added."""
    params = aerotrait.Project(farm).params
    trial = params.trials["north"]
    pages = (read_pages(own, params.traits, Scope(sown=trial.sown)) for own in trial.records[1:])
    readings = pd.concat(page.used for own in pages for page in own)
    return {
        trait: own.groupby("plot_id")["value"].agg(list).to_dict()
        for trait, own in readings.groupby("trait")
    }


HEIGHTS = {plot: [100 + int(plot)] for plot in WANTED[:-1]}


def test_the_files_are_in_walking_order_with_a_way_to_enter_each_trait(app):
    assert [own["plot_id"] for own in app.entries] == ["2", "3", "7", "5", "12"]
    assert list(app.entries[0]) == [APP_ID, "order", "plot_id", "variety", "geo_coordinates"]
    latitude, longitude = map(float, app.entries[0]["geo_coordinates"].split(";"))
    assert (latitude, longitude) == pytest.approx((45.153, -99), abs=0.001)
    assert app.traits == {
        "HT": ("numeric", "10", "150", [""]),
        "lodging": ("categorical", "", "", ["0", "1", "2", "3"]),
        "heading": ("date", "", "", [""]),
    }


@given(st.sets(st.tuples(st.integers(1, 2), st.integers(1, 5), st.integers(1, 9)), min_size=1))
def test_a_walk_passes_every_plot_once_and_no_row_twice(cells):
    places = pd.DataFrame(list(cells), columns=["field", "row", "column"])
    walked = places.loc[walking_order(places)]
    assert sorted(walked.index) == list(places.index)
    assert pd.MultiIndex.from_frame(walked[["field", "row"]]).is_monotonic_increasing
    for _, own in walked.groupby(["field", "row"])["column"]:
        assert own.is_monotonic_increasing or own.is_monotonic_decreasing


@given(st.text(min_size=1), st.text(min_size=1))
def test_any_id_gives_back_its_trial_and_plot(trial, plot):
    own = app_id("3fa9c1", trial, plot)
    text = with_plots(Cells("", pd.DataFrame([[APP_ID], [own]], dtype="str"))).text
    assert text.iloc[1].tolist() == [own, plot, trial] and not set(own) & set("/\\\"',;")


@pytest.mark.parametrize(
    ("layout", "only_id"), [("table", True), ("database", True), ("both", False)]
)
def test_every_kind_of_export_goes_straight_back_in(farm, app, tmp_path, layout, only_id):
    first, second, *_, last = app.entries
    app.record(last, "HT", "NA")
    app.record(first, "HT", 104, again=True)
    app.record(first, "lodging", "1")
    app.record(second, "lodging", "0:2")
    app.record(first, "heading", "2025-06-21")
    added = aerotrait.add([app.export(tmp_path / "out", layout, only_id)], project=farm)
    assert not added.open_points and not added.left_out
    assert list(aerotrait.Project(farm).params.traits) == list(TRAITS)
    assert records(farm) == {
        "height": HEIGHTS | ({} if layout == "table" else {"2": [102, 104]}),
        "lodging": {"2": [0], "3": [1]},
        "heading": {"2": [30 + 31 + 20]},
    }


@pytest.mark.parametrize("layout", ["table", "database"])
def test_the_next_days_export_takes_the_place_of_the_last(farm, app, tmp_path, layout):
    earlier = app.export(tmp_path / "out", layout)
    aerotrait.add([earlier], project=farm)
    app.record(app.entries[0], "HT", 99)
    app.record(app.entries[-1], "HT", 112)
    aerotrait.add([app.export(tmp_path / "out", layout)], project=farm)
    with pytest.raises(AerotraitError, match="an earlier export"):
        aerotrait.add([earlier], project=farm)
    assert records(farm)["height"] == HEIGHTS | {"2": [99], "12": [112]}


@pytest.mark.parametrize("again", [False, True], ids=["hidden", "overwritten"])
def test_an_export_that_lacks_an_earlier_visit_does_not_replace_it(farm, app, tmp_path, again):
    app.record(app.entries[0], "lodging", "1")
    aerotrait.add([app.export(tmp_path / "out", "database")], project=farm)
    app.now += dt.timedelta(days=14)
    app.observations = [own for own in app.observations if own[1] != "HT"]
    for entry in app.entries:
        app.record(entry, *(("HT", 140) if again else ("heading", "2025-06-21")))
    aerotrait.add([app.export(tmp_path / "out", "database")], project=farm)
    found = records(farm)
    assert {plot: found["height"][plot][:1] for plot in HEIGHTS} == HEIGHTS
    assert found["height" if again else "heading"]["12"] == [140 if again else 30 + 31 + 20]


def test_a_folder_with_both_layouts_counts_once_and_another_tablet_adds(farm, app, tmp_path):
    for layout in ("table", "database"):
        app.export(tmp_path / "out", layout)
    other = App("2025-07-28 09:00:01")
    other.record(other.load(next(farm.glob("to_measure*.csv")))[-1], "HT", 112)
    other.export(tmp_path / "out", "database")
    aerotrait.add([tmp_path / "out"], project=farm)
    assert records(farm)["height"] == HEIGHTS | {"12": [112]}


def test_what_cannot_be_right_is_refused(farm, app, tmp_path):
    with pytest.raises(AerotraitError, match="has no values"):
        aerotrait.add(list(farm.glob("to_measure*.csv")), project=farm)
    app.record(app.entries[0], "heading", 172)
    file = app.export(tmp_path / "out", "database")
    with pytest.raises(AerotraitError, match="is of trial north"):
        aerotrait.add([file], trial="south", project=farm)
    aerotrait.add([file], project=farm)
    with pytest.raises(AerotraitError, match="Use Day of Year"):
        trial_of(farm)
    with editing(farm) as params:
        del params["trials"]["north"]
    with pytest.raises(AerotraitError, match="has plots of north, and the project has south"):
        aerotrait.add([file], project=farm)


def test_a_new_list_is_a_new_field_and_clears_away_the_old(farm, app, tmp_path):
    trial = trial_of(farm)
    for plots in (WANTED[1:], WANTED[:2]):
        book = pd.DataFrame({"trial": "north", "plot_id": plots})
        with adding_to(tmp_path / "map") as draft:
            book.to_csv(draft / "to_measure.csv")
            (file,) = write_app_files(book, {"north": trial}, trial.traits, draft)
        app.load(tmp_path / "map" / file.name)
    assert {own.stem for own in tmp_path.glob("map/to_measure_*")} == {file.stem}


@pytest.mark.xdist_group("varieties")
def test_a_selection_has_its_list_for_the_app_too(selected):
    folder = selected / "outputs/selections/best"
    entries = App().load(next(folder.glob("to_measure_simulated_*.csv")))
    listed = pd.read_csv(folder / "to_measure.csv", dtype=str)["plot_id"]
    assert sorted(own["plot_id"] for own in entries) == sorted(listed)


def test_a_map_and_a_suggestion_have_theirs(project):
    aerotrait.score("spad", "march", project / "now", project=project, measure_next=4)
    aerotrait.suggest("march", 4, "spad", project / "book.csv", project=project)
    for form in (project / "now/to_measure.csv", project / "book.csv"):
        app = App()
        entries = app.load(next(form.parent.glob(f"{form.stem}_simulated_*.csv")))
        listed = pd.read_csv(form, dtype=str)["plot_id"]
        assert sorted(own["plot_id"] for own in entries) == sorted(listed) and len(listed) == 4
        assert list(app.traits) == ["SPAD"]
