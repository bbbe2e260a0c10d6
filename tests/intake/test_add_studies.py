"""A study on a BrAPI server becomes a trial, and follows the server when it is fetched again."""

import logging
import re
import shutil
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from brapi_server import (
    Database,
    Reply,
    breedbase,
    deltabreed,
    observation,
    plot_shape,
    serving,
    study,
    unit,
    variable,
)
from click.testing import CliRunner
from projects import editing, finish
from shapely.geometry import shape

import aerotrait
from aerotrait.cli.add import add as command
from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import BRAPI_TOKEN
from aerotrait.field.plots.layer import read_plots
from aerotrait.field.records.exported import Exports
from aerotrait.field.records.measurements import read_records
from aerotrait.field.records.predictions import prediction_name
from aerotrait.settings.params import load_params

TOKEN = "t0ken-of-the-test"
BOOK = Path("data/records/North25/brapi/observations.csv")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.setenv(BRAPI_TOKEN, TOKEN)
    (folder := tmp_path / "farm").mkdir()
    (folder / "params.yaml").write_text("seed: 1\n", encoding="utf-8")
    with chdir(folder):
        yield folder


@pytest.fixture
def server():
    """North25 has the plots 101 to 112, with their yields."""
    database = breedbase(varieties=4)
    database["observations"][:] = database["observations"][::2]
    with serving(database, TOKEN) as running:
        yield running


def add(server, *files, study="North25", **hints):
    return aerotrait.add(files, brapi=server.address, study=study, **hints)


def said(added):
    return "\n".join([*added.done, *added.left_out, *added.open_points])


def units(server, name="North25"):
    return [own for own in server.database["observationunits"] if own["studyName"] == name]


def positions(server):
    return [own["observationUnitPosition"] for own in units(server)]


def yields(server):
    return [float(own["value"]) for own in server.database["observations"][:12]]


def measure(server, measured, values, of=None, **more):
    database = server.database
    if measured not in database["variables"]:
        database["variables"].append(measured)
    for own, value in zip(of or units(server), values, strict=False):
        db_id = f"o{len(database['observations'])}"
        database["observations"].append(observation(own, measured, value, db_id, **more))


def read(trial="North25"):
    """The plots in the layer's order, with their tags and values, as a run reads them."""
    params = load_params()
    plots = read_plots((own := params.trials[trial]).plots)
    records = read_records(own, params.traits, plots, None)
    values = records.table.pivot_table("value", "plot_id", "trait", aggfunc="last")
    return plots.set_index("plot_id").assign(**records.tags.set_index("plot_id")).join(values)


def files():
    found = (p for p in Path().rglob("*") if p.is_file() and p.parts[0] != ".aerotrait")
    return {path: path.read_bytes() for path in found}


def layer(server, **attributes):
    """The user's own drawing of North25, from the last plot to the first."""
    places = [(own["positionCoordinateY"], own["positionCoordinateX"]) for own in positions(server)]
    shapes = [shape(plot_shape(*place)) for place in places]
    gpd.GeoDataFrame(attributes, geometry=shapes, crs=4326)[::-1].to_file("../own.gpkg")
    return "../own.gpkg"


def test_a_study_becomes_a_trial_with_traits_and_a_selection(server, caplog):
    caplog.set_level(logging.DEBUG)
    result = CliRunner().invoke(command, ["--brapi", server.address, "--study", "north 25"])
    assert result.exit_code == 0, result.output
    params, plots = load_params(), read()
    assert plots.index.tolist() == [str(number) for number in range(101, 113)]
    assert plots["yield"].tolist() == yields(server)
    assert plots["variety"].tolist() == [own["germplasmName"] for own in units(server)]
    assert plots.loc["107", ["row", "column", "rep"]].tolist() == ["2", "3", "2"]
    assert (params.traits["yield"].unit, params.traits["yield"].range) == ("g/m2", (0, 2000))
    assert params.selections["best"].checks == ["L01"]
    link = params.trials["North25"].brapi
    assert (link.server, link.study) == (server.address, "165")
    stored = pd.read_csv(link.plots, dtype=str)
    for key in ("observationUnitDbId", "observationUnitName", "germplasmDbId", "germplasmName"):
        assert stored[key].tolist() == [own[key] for own in units(server)]
    everything = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert TOKEN not in everything.decode(errors="ignore") + result.output + caplog.text
    before = files()
    assert "has not changed" in said(add(server, study="165"))
    assert files() == before


def test_the_studies_are_listed_until_one_is_named(server):
    server.database["studies"].append(study("North25", "167", trialName="Nursery"))
    for name, listed in ((None, "166  South25"), ("Nord", "165  North25"), ("North25", "Nursery")):
        with pytest.raises(AerotraitError, match=f"(?s){listed}.*--study"):
            add(server, study=name)
    assert list(files()) == [Path("params.yaml")]
    add(server, study=None, ask=lambda question, guess: "166" if "Which one" in question else guess)
    assert list(load_params().trials) == ["South25"]


@pytest.mark.thorough
def test_a_server_that_ignores_filters_mixes_no_studies_and_brings_each_ones_checks(server):
    server.database.ignores, server.database.largest_page = {"studyDbId", "studyName"}, 5
    for own in units(server, "South25"):
        own["observationUnitPosition"]["entryType"] = (
            "check" * (own["germplasmName"] == "L02") or None
        )
    for own in server.database["observations"]:
        del own["studyDbId"]
    add(server)
    add(server, study="South25")
    assert read()["yield"].tolist() == yields(server)
    assert load_params().selections["best"].checks == ["L01", "L02"]
    with pytest.raises(AerotraitError, match="came from the study 165"):
        add(server, study="South25", trial="North25")


@pytest.mark.parametrize("searches", [True, False])
@pytest.mark.thorough
def test_observations_come_by_search_or_with_their_units(server, searches):
    server.database.search_waits = 0
    names = [own.pop("germplasmName") for own in units(server)]
    server.database.lacks = {"GET observations", "GET variables/70"}
    server.database.lacks |= set() if searches else {"POST search/observations"}
    add(server)
    assert read()["yield"].tolist() == yields(server)
    assert load_params().traits["yield"].unit == "g/m2"
    assert pd.read_csv(BOOK)["germplasmName"].tolist() == names


@pytest.mark.thorough
def test_a_layer_of_the_users_is_joined_by_what_it_has(server):
    names = [own["observationUnitName"] for own in units(server)]
    added = add(server, layer(server, id=range(1, 13), label=names))
    assert "observationUnitName is the plot layer's label" in said(added)
    assert read()["yield"].to_dict() == dict(zip(names, yields(server), strict=True))


def test_a_layer_can_come_later_without_the_server_and_need_not_have_every_plot(server):
    add(server)
    server.requests.clear()
    added = aerotrait.add([layer(server, PLOT=[*range(101, 112), 999])])
    assert server.requests == []
    assert "1 plot of the study that are not in the layer: 112" in said(added)
    plots = read().drop("999")[::-1]
    assert plots.geometry.notna().all()
    assert plots["yield"].tolist() == yields(server)[:11]
    assert plots.loc["107", ["row", "column", "rep"]].tolist() == ["2", "3", "2"]


def test_the_layer_of_another_site_with_the_same_numbers_is_refused(server):
    names = [own["germplasmName"] for own in units(server)]
    aerotrait.add([layer(server, PLOT=range(101, 113), NAME=names)])
    before = files()
    with pytest.raises(AerotraitError, match="looks like another site"):
        add(server, study="South25")
    assert files() == before
    add(server)
    assert read("farm")["yield"].tolist() == yields(server)[::-1]


@pytest.mark.thorough
def test_another_site_is_known_by_a_books_varieties_or_by_its_place(server):
    aerotrait.add([layer(server, PLOT=range(101, 113))])
    for at, own in enumerate(units(server, "South25")):
        shifted = plot_shape(at // 4 + 101, at % 4 + 1)  # 0.004° of latitude
        own["observationUnitPosition"]["geoCoordinates"] = {"geometry": shifted}
    with pytest.raises(AerotraitError, match="lie 445 m from"):
        add(server, study="South25")
    names = [own["germplasmName"] for own in units(server)]
    book = {"plot": range(101, 113), "variety": names, "spad": yields(server)}
    pd.DataFrame(book).to_csv("../spad.csv", index=False)
    aerotrait.add(["../spad.csv"])
    with pytest.raises(AerotraitError, match=r"spad\.csv differ on the variety"):
        add(server, study="South25", trial="farm")
    add(server, trial="farm")


def test_undated_visits_are_not_averaged_as_readings_are(server):
    def heights():
        return pd.read_csv(BOOK).query("variable == 'Height'")["value"]

    height, spad = variable("Height", "8", "cm"), variable("SPAD", "9")
    measure(server, height, range(30, 42))
    measure(server, height, range(90, 98))
    for first in (40, 42):
        measure(server, spad, range(first, first + 12))
    assert "20 values of the server's not used, as they seem to be of several" in said(add(server))
    assert heights().isna().all() and "height" not in load_params().traits
    assert read()["spad"].tolist() == list(range(41, 53))
    for own in (
        own for own in server.database["observations"] if own["value"] in map(str, range(90, 98))
    ):
        own["observationTimeStamp"] = "2025-07-01T09:00:00Z"
    aerotrait.add(refresh=True)
    assert heights().count() == 20


@pytest.mark.thorough
def test_a_single_limit_empties_only_strays_and_not_for_good(server):
    def values():
        return pd.read_csv(BOOK).query("variable == 'Cooling'")["value"].fillna(99).tolist()

    cooling = variable("Cooling", "8", minimumValue="0")
    measure(server, cooling, range(-2, 10))
    measure(server, variable("Protein", "9", "%", maximumValue="0"), range(10, 22))
    assert "Protein = 10 on plot 101" in said(add(server))
    assert read()["protein"].tolist() == list(range(10, 22))
    assert values() == [99, 99, *range(10)]
    book = pd.read_csv(BOOK)
    book.loc[book["serverReading"] == -2, "value"] = -2
    book.to_csv(BOOK, index=False)
    aerotrait.add(refresh=True)
    assert values() == [-2, 99, *range(10)]
    cooling["scale"]["validValues"]["minimumValue"] = "-5"
    aerotrait.add(refresh=True)
    assert values() == list(range(-2, 10))


def test_exported_values_that_were_uploaded_as_measurements_do_not_come_back(server):
    add(server)
    plots = pd.read_csv(BOOK, dtype=str).set_index("plotNumber")[["observationUnitDbId"]]
    predicted = pd.Series([f"{500 + 7 * at}.50" for at in range(12)], plots.index)
    Exports(Path(".aerotrait"), "North25").add(predicted, plots)
    measure(server, server.database["variables"][0], predicted.astype(float), collector="Ana")
    measure(server, variable("Straw", "8"), predicted[::-1])
    assert "12 observations of Grain yield" in said(aerotrait.add(refresh=True))
    assert read()["yield"].tolist() == yields(server) and read()["straw"].count() == 12


def test_with_several_trials_the_study_does_not_guess_its_own(server):
    for name in ("a", "b"):
        aerotrait.add([layer(server, PLOT=range(101, 113))], trial=name)
    with pytest.raises(AerotraitError, match="one of the trials a, b, or a new one"):
        add(server)


@pytest.mark.thorough
def test_shapes_come_when_the_server_has_them_and_the_users_changes_to_them_stay(server):
    def draw(shift):
        for own in positions(server):
            drawn = plot_shape(own["positionCoordinateY"] + shift, own["positionCoordinateX"])
            own["geoCoordinates"] = {"type": "Feature", "geometry": drawn}
        return said(aerotrait.add(refresh=True))

    add(server)
    for shift in (0, 1):
        assert "plot 101: its shape" in draw(shift)
        assert read().geometry["101"].equals(shape(plot_shape(1 + shift, 1)))
    file = load_params().trials["North25"].plots.file
    gpd.read_file(file).iloc[1:].to_file(file)
    edited = file.read_bytes()
    assert "does not follow the study's changes" in draw(2)
    assert file.read_bytes() == edited


@pytest.mark.thorough
def test_points_get_quadrats_and_latitudes_that_come_first_are_turned(server):
    for own in positions(server):
        point = plot_shape(own.pop("positionCoordinateY"), own["positionCoordinateX"], "Point")
        own["geoCoordinates"] = {"geometry": point | {"coordinates": point["coordinates"][::-1]}}
    with pytest.raises(AerotraitError, match="--size-m"):
        add(server)
    add(server, size_m=0.5)
    plots = read()
    assert plots.geometry["101"].contains(shape(plot_shape(1, 1, "Point")))
    assert plots.to_crs(32614).area.tolist() == pytest.approx([0.25] * 12, rel=0.01)


@pytest.mark.thorough
def test_plots_without_an_x_are_named_and_never_given_a_place(server):
    positions(server)[0]["positionCoordinateX"] = None
    assert "1 plot of the study that have no place on the server: 101" in said(add(server))
    assert read()["yield"].tolist() == yields(server)[1:]
    for own in units(server, "South25"):
        del own["observationUnitPosition"]["positionCoordinateX"]
    with pytest.raises(AerotraitError, match="no shape, and no column"):
        add(server, study="South25")
    layout = {"plot": range(101, 113), "row": [1] * 12, "column": range(1, 13)}
    pd.DataFrame(layout).to_csv("../layout.csv", index=False)
    add(server, "../layout.csv", study="South25")
    assert read("South25")["yield"].count() == 12


def test_plants_are_readings_of_their_plot_unless_whole_plots_were_measured(server):
    plots, plants = units(server), []
    for at in range(25):
        plant = unit(server.database["studies"][0], 900 + at, "L01", 1, 1)
        parent = [{"levelName": "plot", "levelCode": str(101 + at // 2)}]  # the last has none
        plant["observationUnitPosition"] |= {
            "observationLevel": {"levelName": "plant", "levelCode": "101"},
            "observationLevelRelationships": parent,
        }
        plants.append(plant)
    server.database["observationunits"].extend(plants)
    measure(server, server.database["variables"][0], [3] * 24, plants)
    measure(server, server.database["variables"][1], range(60, 85), plants)
    text = said(add(server))
    assert len(found := read()) == len(plots)
    assert found["yield"].tolist() == yields(server)
    assert found["height"].tolist() == [60.5 + 2 * at for at in range(12)]
    assert "24 observations on plants" in text and "1 observation on plants or other" in text


def test_scales_give_units_limits_classes_and_dates(server):
    def categories(*values, **labelled):
        pairs = {**dict.fromkeys(values, ""), **{v: label for label, v in labelled.items()}}
        return {"categories": [{"value": v, "label": label} for v, label in pairs.items()]}

    steps = categories(**{"None": "0", "Some": "1", "All": "2"})
    measure(server, variable("Lodging", "1", kind="Ordinal", **steps), ["None", "2", "NA"] * 4)
    measure(server, variable("Rust", "2", kind="Ordinal", **categories("-", "+", "++")), "+-" * 6)
    measure(server, variable("Colour", "3", kind="Nominal", **categories("1", "2")), "12" * 6)
    keyed = [{"value": own, "label": own} for own in ("1=none", "5=some", "9=all")]
    measure(server, variable("Mildew", "8", kind="Ordinal", categories=keyed), "159" * 4)
    measure(server, variable("Notes", "4", kind="Text"), ["=1+1", "wet\x1b[2J"])
    measure(server, variable("Heading", "5", kind="Date"), ["2025-06-11", "2025-06-21"] * 6)
    masses = ["-5", "-", "missing", "", "n/a", "1.250", "+.5", "2e1"]
    measure(server, variable("Straw - kg|CO_321:9", "6", min=0), masses)
    measure(server, variable("lodging", "7", "%"), [10, 35])
    text = said(add(server, sown="2025-05-01"))
    traits, plots = load_params().traits, read()
    assert set(traits) == {"yield", "lodging", "lodging_7", "rust", "heading", "straw", "mildew"}
    assert plots["mildew"].tolist() == [1, 5, 9] * 4 and traits["mildew"].range == (1, 9)
    assert traits["lodging"].range == (0, 2) and traits["straw"].unit == "kg"
    assert plots["lodging"].dropna().tolist() == [0, 2] * 4
    assert plots["rust"].tolist() == [1, 0] * 6
    assert plots["heading"].tolist() == [41, 51] * 6
    assert plots["straw"].dropna().tolist() == [1.25, 0.5, 20]
    assert "no order: Colour" in text and "text: Notes" in text and "-5 on plot 101" in text
    assert ",=" not in BOOK.read_text(encoding="utf-8") and b"\x1b" not in BOOK.read_bytes()
    aerotrait.add(traits=["Colour"])
    assert list(load_params().traits["colour"].classes) == ["1", "2"]


@pytest.mark.thorough
def test_visits_keep_the_observers_day_and_odd_values_are_pointed_out(server):
    height = server.database["variables"][1]
    measure(server, height, range(20, 32), observationTimeStamp="2025-06-03T23:30:00-07:00")
    measure(server, height, range(80, 92), observationTimeStamp="2025-07-01_08:00:00")
    measure(
        server, variable("Protein", "9", "%", min=0, max=30), [12, 13, 41], units(server)[:1] * 3
    )
    text = said(add(server))
    assert "Protein = 41 on plot 101, outside" in text and "several values of Protein" in text
    with pytest.raises(AerotraitError, match="41, outside 0-30"):
        read()
    params = load_params()
    own, traits = params.trials["North25"], {"height": params.traits["height"]}
    table = read_records(own, traits, read_plots(own.plots), None).table
    assert table.groupby(table["date"].astype(str))["value"].min().to_dict() == {
        "2025-06-03": 20,
        "2025-07-01": 80,
    }


def test_a_study_that_was_added_before_harvest_gets_its_traits_later(server):
    seen, server.database.data["observations"] = server.database["observations"], []
    assert "0 values" in said(add(server))
    assert "has not changed" in said(aerotrait.add(refresh=True))
    server.database["observations"].extend(seen)
    assert "12 values added" in said(aerotrait.add(refresh=True))
    assert list(load_params().selections["best"].traits) == ["yield"]


def test_a_prediction_on_the_server_never_comes_back(server):
    measure(server, variable(prediction_name("yield"), "80", "g/m2"), range(900, 912))
    measure(server, server.database["variables"][0], range(900, 912), collector="aerotrait")
    assert "24 observations that aerotrait predicted" in said(add(server))
    assert list(load_params().traits) == ["yield"]
    assert pd.read_csv(BOOK)["value"].tolist() == yields(server)


def test_a_refresh_shows_what_changed_and_keeps_what_the_user_wrote(server):
    positions(server)[11]["entryType"] = "filler"
    add(server)
    assert load_params().trials["North25"].exclude.ids == ["112"]
    with editing(Path()) as params:
        params["trials"]["North25"]["exclude"]["ids"] = []
        params["traits"]["yield"]["range"] = [1, 999]
    written = "# mine\n" + Path("params.yaml").read_text(encoding="utf-8")
    Path("params.yaml").write_text(written, encoding="utf-8")
    settings = load_params()
    book = pd.read_csv(BOOK)
    book.loc[[0, 1], "value"] = 111.5
    book.to_csv(BOOK, sep=";", decimal=",", index=False)
    earlier, was, seen = BOOK.read_bytes(), yields(server), server.database["observations"]
    seen[1] |= {"value": "222", "observationDbId": "overwritten"}
    del seen[2]
    later = {"observationTimeStamp": "2025-08-06T09:00:00Z"}
    measure(server, server.database["variables"][0], [333], units(server)[3:], **later)
    server.database["variables"][0]["observationVariableName"] = "Renamed"
    units(server)[4]["germplasmName"] = "L99"
    text = re.sub(r"(?<=\d),(?=\d)", ".", said(aerotrait.add(refresh=True)))
    name = "Grain yield|CO_321:0001218"
    assert f"1 value added:\n    plot 104, {name}: 333" in text
    assert f"1 value changed:\n    plot 102, {name}: {was[1]} -> 222" in text
    assert f"1 value removed:\n    plot 103, {name}: {was[2]}" in text
    assert "1 plot changed:\n    plot 105: germplasmName" in text and "-> Renamed" in text
    assert load_params() == settings and Path("params.yaml").read_bytes().startswith(b"# mine")
    plots = read()
    assert plots["yield"].fillna(0).tolist() == [111.5, 222, 0, 333, *was[4:]]
    assert plots["variety"]["105"] == "L99"
    assert earlier in [path.read_bytes() for path in Path(".aerotrait/replaced").rglob("*.csv")]


def test_a_unit_that_changes_on_the_server_stops_the_run(server):
    add(server)
    server.database["variables"][0]["scale"]["scaleName"] = "g/plot"
    aerotrait.add(refresh=True)
    with pytest.raises(AerotraitError, match=r"has yield in g/plot, and traits\.yield\.unit has"):
        read()


def test_a_refresh_that_fails_or_comes_back_empty_changes_nothing(server):
    add(server)
    before, server.database.largest_page = files(), 5
    server.database["observations"][0]["value"] = "1"
    server.fail("GET observations", Reply(401, "expired"), after=1)
    with pytest.raises(AerotraitError, match="has expired"):
        aerotrait.add(refresh=True)
    server.database["observations"].clear()
    with pytest.raises(AerotraitError, match="0 of the 12 values"):
        aerotrait.add(refresh=True)
    assert files() == before
    assert "12 values removed" in said(aerotrait.add(refresh=True, replace=True))
    shutil.rmtree("data")
    with pytest.raises(AerotraitError, match="dvc pull"):
        aerotrait.add(refresh=True)
    aerotrait.add(refresh=True, replace=True)
    assert read()["variety"].count() == 12


def test_one_token_is_not_sent_to_the_servers_of_all_trials(server):
    add(server)
    with serving(server.database) as other:
        add(other, study="South25")
        other.requests.clear()
        with pytest.raises(AerotraitError, match="is for one server"):
            aerotrait.add(refresh=True)
        aerotrait.add(refresh=True, trial="North25")
        assert other.requests == []


def test_a_login_is_refused_and_not_repeated_wherever_it_is_written(server):
    address = server.address.replace("//", "//ann:hunter2@")
    add(server)
    for call in ({"files": [address]}, {"brapi": address, "study": "165"}, {"refresh": True}):
        if "refresh" in call:
            with editing(Path()) as params:
                params["trials"]["North25"]["brapi"]["server"] = address
        with pytest.raises(AerotraitError, match=r"--brapi|cannot hold a login") as error:
            aerotrait.add(**call)
        assert "hunter2" not in str(error.value)


def test_deltabreeds_rows_are_its_x_and_a_nursery_of_plants_is_a_trial(real_data):
    with serving(database := deltabreed(real_data), TOKEN) as server:
        namesakes = [s["studyDbId"] for s in database["studies"] if s["studyName"] == "Manitoba26"]
        add(server, study=["Tisdale26", *namesakes])
    trials = load_params().trials
    assert sorted(len(read_plots(own.plots)) for own in trials.values()) == [10, 24, 24]
    plot = read("Tisdale26").loc["206", ["row", "column", "rep", "variety"]]
    assert plot.tolist() == ["3", "2", "2", "CDC Morrison"]


def ranking(folder):
    finish(folder)
    table = pd.read_csv(folder / "outputs/selections/best/varieties.csv")
    return table[table["trait"] == "yield"].set_index("variety")["estimate"]


@pytest.mark.thorough
def test_the_recorded_oat_trials_are_ranked_as_their_means_are_once_the_server_is_gone(
    real_data, tmp_path
):
    folder = Path(aerotrait.init(tmp_path / "oat"))
    with serving(database := deltabreed(real_data), TOKEN) as server:
        add(server, study=[own["studyDbId"] for own in database["studies"]], project=folder)
    seen = pd.DataFrame(database["observations"]).query("observationVariableName == 'Yield'")
    values = seen["value"].astype(float)
    means = (
        (values - values.groupby(seen["studyDbId"]).transform("mean"))
        .groupby(seen["germplasmName"])
        .mean()
    )
    assert ranking(folder).corr(means) > 0.9


@pytest.mark.thorough
def test_the_wheat_trial_is_ranked_from_a_server_as_from_its_field_book(wheat, tmp_path):
    book, of = pd.read_csv(wheat / "EX_DATA.csv"), study("Casselton21", "1")
    measured = variable("Grain yield|CO_321:0001218", "2", "bu/ac")
    plots = [unit(of, p.PLOT, p.NAME, p.ROW, p.RANGE, block=p.BLOCK) for p in book.itertuples()]
    seen = [
        observation(*own)
        for own in zip(
            plots, [measured] * len(book), book["YLD"], map(str, book["PLOT"]), strict=True
        )
    ]
    kinds = {"studies": [of], "observationunits": plots, "variables": [measured]}
    shapes = wheat / "Shapefile" / "Shapefile.shp"
    served, filed = (Path(aerotrait.init(tmp_path / name)) for name in ("served", "filed"))
    with serving(Database(kinds | {"observations": seen}), TOKEN) as server:
        add(server, shapes, study="1", project=served)
    aerotrait.add([shapes, wheat / "EX_DATA.csv"], traits=["YLD"], project=filed)
    pd.testing.assert_series_equal(ranking(served), ranking(filed), rtol=1e-4)
