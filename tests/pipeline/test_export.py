"""`aerotrait export` on a finished project, and what becomes of its files when they come back."""

from dataclasses import replace

import pandas as pd
import pytest
from brapi_server import Database, serving, study, unit, variable
from projects import BOOK, command, editing, plots_csv

import aerotrait
from aerotrait.api.export import _read_maps
from aerotrait.brapi.variables import COLUMNS
from aerotrait.core.errors import AerotraitError
from aerotrait.field.records.recognise import recognise_table
from aerotrait.maps.findings import Check
from aerotrait.maps.outlook import Outlook
from aerotrait.pipeline.exporting.files import Upload
from aerotrait.pipeline.exporting.values import predictions_of
from aerotrait.settings.project import ProjectFolder

SPAD = "spad predicted by aerotrait"


@pytest.fixture
def linked(project):
    """The project as if its trial had come from a server, and that server."""
    of, plots = study("North", "7"), plots_csv(project)["plot_id"]
    units = [unit(of, plot, f"L{plot}", at // 10, at % 10) for at, plot in enumerate(plots)]
    variables = [variable("SPAD|CO:1", "1"), variable(f"{SPAD}|CO:2", "2")]
    table = pd.DataFrame(units).filter(regex="(DbId|Name)$").assign(plot=plots)
    table.to_csv(project / "data/plots/units.csv", index=False)
    measured = pd.DataFrame(variables[:1]).reindex(columns=COLUMNS).assign(variable="SPAD|CO:1")
    measured.to_csv(project / "data/plots/variables.csv", index=False)
    data = {"studies": [of], "observationunits": units, "variables": variables, "observations": []}
    with serving(Database(data)) as server:
        with editing(project) as params:
            files = {"plots": "data/plots/units.csv", "variables": "data/plots/variables.csv"}
            link = {"server": server.address, "study": "7", "id": "plot", **files}
            params["trials"]["simulated"]["brapi"] = link
        yield server


@pytest.fixture(scope="module")
def spad(finished):
    _, maps = _read_maps(ProjectFolder.at(finished), [])
    return predictions_of(maps, [], ["spad"], [])[0]


def expected(project):
    plots = plots_csv(project).set_index("plot_id")
    return plots.loc[plots["spad_in_domain"] & plots["spad_in_range"], "spad_value"]


def test_a_measured_plot_exports_the_value_of_a_model_that_never_saw_it(finished, spad):
    table, plots = spad.table(doubtful=False), plots_csv(finished).set_index("plot_id")
    values = table["value"].dropna().astype(float)
    assert values.to_dict() == pytest.approx(expected(finished).to_dict(), abs=0.051)
    measured = plots.loc[values.index].dropna(subset="spad_measured")
    for other in ("spad", "spad_measured"):
        assert (measured[other] - values).abs().max() > 0.1
    assert table["left_out"].notna().equals(table["value"].isna())


def changed(spad, findings=None, nested=None, **columns):
    own = {"spad": {spad.flight: spad.findings.model_copy(update=findings or {})}}
    found = replace(spad.found, table=spad.found.table.assign(**columns), findings=own)
    card = spad.model.card
    metrics = type(card.metrics)(card.metrics | {"nested": card.metrics.nested | (nested or {})})
    model = replace(spad.model, card=card.model_copy(update={"metrics": metrics}))
    return replace(spad, found=found, model=model)


def checked(r2, **more):
    return Check(n_measured=20, summary="", before={"r2": r2}, **{"corrected": False, **more})


UNLIKE, UNKNOWN = {"outside_share": 1.0}, {"outlook": Outlook(summary="")}
OUTSIDE = {"spad_in_domain": False}


@pytest.mark.parametrize(
    ("changes", "by_default", "if_asked"),
    [
        ({"spad_in_domain": True}, 100, 100),
        ({"spad_in_domain": [False] * 5 + [True] * 95}, 95, 100),
        ({"spad_in_range": False}, 0, 0),
        ({"nested": {"has_skill": False}}, 0, 0),
        ({"findings": UNKNOWN}, 0, 100),
        ({"findings": UNLIKE, **OUTSIDE}, 0, 100),
        ({"findings": UNLIKE | {"measured": checked(0.6)}, **OUTSIDE}, 100, 100),
        ({"findings": {"measured": checked(-0.2)}}, 0, 100),
        ({"findings": {"measured": checked(0.2, corrected=True)}}, 0, 100),
    ],
)
def test_what_the_map_doubts_stays_behind(spad, changes, by_default, if_asked):
    own = changed(spad, **changes)
    assert [own.table(asked)["value"].count() for asked in (False, True)] == [by_default, if_asked]


def test_each_system_gets_its_own_file_and_none_of_them_comes_back(project, linked):
    values, files = expected(project), {}
    for to in ("brapi", "breedbase", "deltabreed"):
        exported = aerotrait.export(to, models="spad", look_up=to != "deltabreed", project=project)
        files[to] = exported.files[0]
    assert [own.path for own in linked.requests] == ["variables"] * 2

    table = pd.read_csv(files["brapi"], dtype=str, keep_default_na=False)
    assert list(table)[:3] == ["observationTimeStamp", "observationUnitDbId", "observationUnitName"]
    assert table.iloc[0].tolist() == [""] * (table.shape[1] - 1) + [f"{SPAD}|CO:2"]
    assert table["2"][1:].astype(float).tolist() == pytest.approx(values.tolist(), abs=0.051)

    sheet = pd.read_excel(files["breedbase"], engine="openpyxl")
    assert list(sheet) == ["observationunit_name", f"{SPAD}|CO:2"]
    assert sheet.iloc[:, 0].tolist() == [f"North-PLOT_{plot}" for plot in values.index]

    upload = pd.read_csv(files["deltabreed"], dtype=str)
    assert list(upload)[-3:] == ["ObsUnitID", "aeroPred_spad", "TS:aeroPred_spad"]
    assert upload["ObsUnitID"].tolist() == [f"7{plot:0>5}" for plot in values.index]
    assert pd.read_csv(exported.files[1])["Name"].tolist() == ["aeroPred_spad"]

    maps = project / "outputs/maps/march"
    results = [maps / "ranking.csv", maps / "plots.csv", *project.glob("outputs/*/spad/pred*.csv")]
    for file in (*files.values(), exported.files[-1], *results):
        with pytest.raises(AerotraitError, match="predictions of aerotrait"):
            aerotrait.add([file], project=project)
    renamed = pd.read_csv(exported.files[-1])[["plot_id", "value"]].rename(
        columns={"value": "SPAD"}
    )
    for own in (renamed, upload.rename(columns={"aeroPred_spad": "SPAD"}).iloc[:, :-1]):
        own.to_csv(project.parent / "download.csv", index=False)
        with pytest.raises(AerotraitError, match='"SPAD" has values that aerotrait predicted'):
            aerotrait.add([project.parent / "download.csv"], project=project)


@pytest.mark.parametrize("file", ["maps/march/plots.csv", "maps/march/plots.gpkg", "results.xlsx"])
def test_of_a_maps_own_tables_only_the_measurements_can_be_read(finished, file):
    path, book = finished / "outputs" / file, pd.read_csv(finished / BOOK)
    names = ("spad, predicted", "spad, measured") if "xlsx" in file else ("spad", "spad_measured")
    with pytest.raises(AerotraitError, match="predictions of aerotrait"):
        aerotrait.records(path, "plot_id", names[:1])
    assert len(aerotrait.records(path, "plot_id", names[1:])) == book["SPAD"].count()
    if file.endswith(".csv"):
        assert recognise_table(path).traits == ["spad_measured", "height_measured"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variables": {"spad": "SPAD"}}, "could come back as a measurement"),
        ({"variables": {"spad": f"{SPAD}|CO:1"}}, "among those measurements"),
        ({"variables": {"spad": SPAD, "height": SPAD}}, "Two traits"),
        ({"variables": {"spad": SPAD}, "to": "deltabreed"}, "at most 16"),
        ({"variables": {"height": "aeroPred_height - in|CO:7"}}, "is in in, and the predictions"),
        ({"models": "spda"}, 'Did you mean "spad"'),
        ({"post": True, "confirm": True}, 'no variable "height predicted'),
    ],
)
def test_a_refusal_writes_and_sends_nothing(project, linked, options, message):
    with pytest.raises(AerotraitError, match=message):
        aerotrait.export(**options, project=project)
    assert not linked.writes and not list(project.glob("outputs/export/*"))


def test_a_trial_from_no_server_says_what_it_lacks(finished, tmp_path):
    points = aerotrait.export("breedbase", tmp_path, models="spad", project=finished).open_points
    assert "no observationUnitName" in points[0] and "until it has a term" in points[1]
    with pytest.raises(AerotraitError, match="DeltaBreed finds them by"):
        aerotrait.export("deltabreed", tmp_path, project=finished)
    with pytest.raises(AerotraitError, match="came from no server"):
        aerotrait.export(output=tmp_path, post=True, project=finished)


def test_posting_shows_first_and_sends_once(project, linked):
    count, post = len(expected(project)), ["export", "--model", "spad", "--post"]
    shown = command(project, *post).output
    assert f"Add: {count}" in shown and "Nothing was sent" in shown and not linked.writes
    listed = pd.read_csv(project / "outputs/export/to_post.csv", dtype=str)
    assert f"Sent {count}" in command(project, *post, "--yes").output
    assert [own["value"] for own in linked.database["observations"]] == listed["value"].tolist()
    assert "nothing to send" in command(project, *post, "--yes").output
    assert len(linked.writes) == 1


def test_a_server_that_changes_or_lags_is_not_trusted(project, linked):
    def post(confirm):
        return aerotrait.Project(project).export(models="spad", post=True, confirm=confirm)

    with pytest.raises(AerotraitError, match="has changed meanwhile"):
        post(lambda _: post(True).sent)
    assert len(linked.database["observations"]) == len(expected(project))
    linked.database["observations"].clear()
    linked.fault = lambda request, usual: (usual(), linked.database["observations"].clear())[0]
    with pytest.raises(AerotraitError, match="does not show"):
        post(True)
    with pytest.raises(AerotraitError, match="does not show"):
        post(True)
    assert len(linked.writes) == 2


def test_one_token_is_not_sent_to_the_servers_of_all_trials(project, linked, monkeypatch):
    trials, maps = _read_maps(ProjectFolder.at(project), [])
    own = trials["simulated"].settings
    with serving(linked.database) as other:
        link = own.brapi.model_copy(update={"server": other.address})
        trials["other"] = replace(
            trials["simulated"], settings=own.model_copy(update={"brapi": link})
        )
        monkeypatch.setattr("aerotrait.api.export._read_maps", lambda *_: (trials, maps))
        uploads = [Upload(name, pd.DataFrame(), []) for name in trials]
        monkeypatch.setattr("aerotrait.api.export._uploads", lambda *_: uploads)
        for asked in ("post", "look_up"):
            with pytest.raises(AerotraitError, match="is for one server"):
                aerotrait.export(project=project, **{asked: True})
        assert not linked.requests and not other.requests
