"""Promotion, pins and re-scoring."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
import rasterio
from projects import FLIGHT, TRUTH, aliases, client, command, editing, own_book, plots_csv, succeed


@pytest.fixture
def project(project):
    """Only height is retrained in these tests, so they leave spad out."""
    with editing(project) as params:
        del params["experiments"]["spad"]
        params["maps"]["march"]["models"] = ["height"]
    return project


def shuffled(book):
    return book.assign(PH=np.random.default_rng(0).permutation(book["PH"]))


def map_json(project, name="march"):
    return json.loads((project / f"outputs/maps/{name}/map.json").read_text(encoding="utf-8"))


def decision(project, version, name="height"):
    return client(project).get_model_version(name, str(version)).tags["decision"]


def test_a_model_without_skill_gets_no_champion_and_stops_no_other(project):
    own_book(project, lambda book: book.assign(NOISE=shuffled(book)["PH"]))
    with editing(project) as params:
        params["traits"]["noise"] = {"column": "NOISE"}
        params["experiments"]["noise"] = {}
        params["maps"]["march"]["models"] = ["noise", "height"]
    output = succeed(project)
    assert aliases(project, "noise") == {"challenger": 1}
    assert "noise is left off the map" in output
    assert "not clearly better" in map_json(project)["left_off"]["noise"]
    assert "noise" not in plots_csv(project)
    assert plots_csv(project)["height"].notna().all()
    refused = command(project, "score", "--model", "noise", "--flights", "march", "-o", "now")
    assert (refused.exit_code, "not clearly better" in refused.output) == (1, True)


def test_shuffled_records_leave_the_champion_in_place(project):
    before = plots_csv(project)["height"]
    own_book(project, shuffled)
    assert "The champion is version 1" in succeed(project)
    assert aliases(project, "height") == {"champion": 1, "challenger": 2}
    pd.testing.assert_series_equal(plots_csv(project)["height"], before)


def test_worse_settings_lose_to_the_champions_on_todays_folds(project):
    with editing(project) as params:
        params["experiments"]["height"]["groups"] = {"weak": ["band_nir_mean"]}
    succeed(project)
    tags = client(project).get_model_version("height", "2").tags
    assert float(tags["skill_lower"]) > 0
    assert "but is significantly worse" in tags["decision"]
    assert aliases(project, "height")["champion"] == 1
    # The records are the same, so the rematch repeats the champion's own validation.
    held_out = pd.read_parquet(project / "models/trained/height/data/content/out_of_fold.parquet")
    assert float(tags["error"]) == pytest.approx(
        (held_out["predicted"] - held_out["observed"]).abs().mean()
    )
    assert float(tags["champion_error"]) == pytest.approx(
        map_json(project)["models"]["height"]["nested"]["mae"]
    )


@pytest.mark.parametrize("through", ["promote", "the MLflow UI"])
def test_a_pin_rolls_back_and_survives_training_and_a_lost_database(project, through):
    first = plots_csv(project)["height"]
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    succeed(project)
    np.testing.assert_allclose(plots_csv(project)["height"], first + 5, rtol=1e-5)
    if through == "promote":
        assert command(project, "promote", "height", 1).exit_code == 0
    else:
        client(project).set_registered_model_alias("height", "champion", "1")
    own_book(project, lambda book: book.assign(PH=book["PH"] + 10))
    succeed(project)
    assert "version 1 was pinned" in decision(project, 3)
    pd.testing.assert_series_equal(plots_csv(project)["height"], first)

    client(project).delete_model_version("height", "2")
    assert command(project, "stage", "register").exit_code == 0
    elsewhere = shutil.copytree(
        project, project.with_name("lost"), ignore=shutil.ignore_patterns("mlflow.db*", "mlruns")
    )
    listed = command(elsewhere, "models", "height").output
    assert [line for line in listed.splitlines() if line.startswith("height/")] == [
        "height/1 @champion (pinned)",
        "height/3 @challenger",
    ]
    assert command(elsewhere, "promote", "height", "--auto").exit_code == 0
    assert command(elsewhere, "stage", "register").exit_code == 0
    assert aliases(elsewhere, "height")["champion"] == 3


def test_a_copy_uses_its_own_files_and_never_writes_into_the_original(finished, project):
    before = sorted(finished.rglob("*"))
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    succeed(project)
    for version in client(project).search_model_versions():
        assert version.source.startswith(project.as_uri())
    assert sorted(finished.rglob("*")) == before


def new_flight(project, gain=1.0, bands=("green", "red", "rededge", "nir")):
    """Next year's trial, with the same crop as seen with another gain in the green band."""
    target = project / "data/flights/next.tif"
    shutil.copy(project / FLIGHT / "multispectral.tif", target)
    with rasterio.open(target, "r+") as raster:
        raster.write(raster.read() * np.float32([gain, 1, 1, 1])[:, None, None])
    with editing(project) as params:
        params["trials"]["next"] = {"plots": dict(params["trials"]["simulated"]["plots"])}
        params["flights"]["next"] = {
            "trial": "next",
            "date": "2025-03-15",
            "check_position": False,
            "multispectral": {"file": "data/flights/next.tif", "bands": list(bands)},
            "dsm": f"{FLIGHT}/dsm.tif",
        }
        params["maps"]["next"] = {"flights": ["next"], "models": ["spad"]}


def score(project, *arguments):
    return command(
        project, "score", "--model", "spad", "--flights", "next", "-o", "now", *arguments
    )


def test_a_new_flight_is_scored_by_the_models_own_recipe(project):
    new_flight(project)
    with editing(project) as params:
        params["features"] = {"indices": ["evi2"], "statistics": ["max"]}
    assert score(project).exit_code == 0
    now = pd.read_csv(project / "now/plots.csv")
    for column in ("spad", "spad_lower", "spad_upper", "spad_in_domain"):
        np.testing.assert_allclose(now[column], plots_csv(project)[column], rtol=1e-6)
    assert now["spad_measured"].isna().all()
    assert len(client(project).search_model_versions("name = 'spad'")) == 1


def test_a_missing_band_is_refused_by_name(project):
    new_flight(project, bands=("green", "red", "skip", "nir"))
    result = score(project)
    assert result.exit_code == 1
    assert "Flight next cannot be scored" in result.output
    assert "rededge" in result.output
    assert not (project / "now").exists()


def test_a_shifted_flight_is_flagged_once_and_corrected_by_the_suggested_plots(project):
    new_flight(project, gain=1.35)
    truth = pd.read_csv(project / TRUTH).set_index("plot")["spad"]
    assert score(project).output.count("intervals do not hold") == 1
    before = pd.read_csv(project / "now/plots.csv").set_index("plot_id")
    assert before["spad_in_domain"].mean() < 0.2
    assert before[["spad", "spad_rank"]].notna().all().all()

    book = pd.read_csv(project / "now/to_measure.csv")
    assert len(book) == 20
    book.assign(**{"SPAD (SPAD)": book["plot_id"].map(truth)}).to_csv(
        project / "data/records/next.csv", index=False
    )
    with editing(project) as params:
        params["trials"]["next"]["records"] = {"file": "data/records/next.csv", "id": "plot_id"}
    assert "intervals do not hold" not in score(project).output
    after = pd.read_csv(project / "now/plots.csv").set_index("plot_id")
    unseen = after["spad_measured"].isna()
    errors = [(table["spad"] - truth)[unseen] for table in (before, after)]
    # The planted noise stays; what a correction can remove is the bias.
    assert abs(errors[1].mean()) < abs(errors[0].mean()) / 2
    assert errors[1].abs().mean() < errors[0].abs().mean()
    assert truth.between(after["spad_lower"], after["spad_upper"])[unseen].mean() > 0.8
    np.testing.assert_allclose(after["spad_uncorrected"], before["spad"])

    curve = pd.read_csv(project / "now/learning_curve.csv").set_index("plots")
    assert set(curve["source"]) == {"this trial"}
    asking = "suggest", "--flights", "next", "--model", "spad", "-o", "more.csv", "--r2"
    assert "out of reach" in command(project, *asking, 0.999).output
    assert command(project, *asking, curve["r2"][[30, 40]].mean()).exit_code == 0
    assert len(pd.read_csv(project / "more.csv")) == 40 - 20


def test_measured_plots_show_and_rank_by_their_out_of_fold_prediction(finished):
    held_out = pd.read_csv(
        finished / "outputs/experiments/height/predictions.csv", dtype={"plot_id": str}
    )
    table = plots_csv(finished).set_index("plot_id")
    np.testing.assert_allclose(
        table.loc[held_out["plot_id"], "height_out_of_fold"], held_out["predicted"], rtol=1e-6
    )
    ranking = pd.read_csv(finished / "outputs/maps/march/ranking.csv", dtype={"plot_id": str})
    ranked = ranking[ranking["model"] == "height"].set_index("plot_id")["value"]
    assert list(table["height_rank"]) == list(ranked.rank(ascending=False)[table.index])
    np.testing.assert_allclose(table["height_value"], ranked[table.index])
    others = table[table["height_measured"].isna()]
    np.testing.assert_allclose(others["height_value"], others["height"])
    shift = ranked[held_out["plot_id"]].to_numpy() - held_out["predicted"]
    assert shift.groupby(held_out["fold"]).std().max() < 1e-6


def test_a_later_flight_is_not_corrected_onto_the_training_records(project):
    new_flight(project, gain=1.35)
    with editing(project) as params:
        params["flights"]["next"] |= {"trial": "simulated", "date": "2024-04-15"}
    assert "intervals do not hold" in score(project).output
    assert "spad_uncorrected" not in pd.read_csv(project / "now/plots.csv")
    with editing(project) as params:
        params["traits"]["spad"]["repeated"] = False
    assert "intervals do not hold" not in score(project).output
    assert "spad_uncorrected" in pd.read_csv(project / "now/plots.csv")


def test_training_plots_never_pass_for_unseen_ones(project):
    """Neither under a hold-out, which has no model without them, nor in a renamed trial."""
    with editing(project) as params:
        params["experiments"]["height"] |= {"validation": "holdout"}
        params["traits"]["height"]["repeated"] = False
    succeed(project)
    tested = len(pd.read_csv(project / "outputs/experiments/height/predictions.csv"))
    with editing(project) as params:
        params["trials"] = {"north": params["trials"]["simulated"]}
        params["flights"]["march"] |= {"trial": "north", "date": "2024-03-16"}
    result = command(project, "score", "--model", "height/2", "--flights", "march", "-o", "now")
    assert f"On {tested} measured plots" in result.output
    measured = pd.read_csv(project / "now/plots.csv").dropna(subset="height_measured")
    assert measured[["height_value", "height_rank"]].count().tolist() == [tested, tested]


def test_a_pin_made_in_another_copy_arrives_with_the_models(project):
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    succeed(project)
    other = shutil.copytree(project, project.with_name("other"))
    stale = shutil.copytree(project / "models/registry", project.with_name("stale"))
    assert command(other, "promote", "height", 1).exit_code == 0
    for arriving in (other / "models/registry", stale):
        shutil.copytree(arriving, project / "models/registry", dirs_exist_ok=True)
        assert "height/1 @champion (pinned)" in command(project, "models").output


def test_plots_are_suggested_before_any_model_exists(project):
    new_flight(project)
    result = command(project, "suggest", "--flights", "next", "-n", 12, "-o", "book.xlsx")
    assert result.exit_code == 0, result.output
    book = pd.read_excel(project / "book.xlsx", dtype=object, engine="openpyxl")
    assert book["plot_id"].nunique() == 12
    assert isinstance(book["plot_id"][0], str)
    assert book[["SPAD (SPAD)", "PH (cm)"]].isna().all().all()
    assert "exists" in command(project, "suggest", "--flights", "next", "-o", "book.xlsx").output


@pytest.mark.parametrize("pinned", [None, 2])
def test_the_model_of_withdrawn_records_does_not_come_back(project, pinned):
    first = plots_csv(project)["height"]
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    for stage in (
        ["scan"],
        ["validate", "simulated"],
        ["gather"],
        ["train", "height"],
        ["register"],
    ):
        assert command(project, "stage", *stage).exit_code == 0
    if pinned:
        command(project, "promote", "height", pinned)
    own_book(project)
    succeed(project)
    assert aliases(project, "height")["champion"] == (pinned or 1)
    assert command(project, "promote", "height", "--auto").exit_code == 0
    assert aliases(project, "height")["champion"] == 1
    assert "withdrawn" in decision(project, 2)
    if not pinned:
        pd.testing.assert_series_equal(plots_csv(project)["height"], first)


def test_lifting_a_pin_promotes_no_model_of_records_that_have_changed_since(project):
    command(project, "promote", "height", 1)
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    succeed(project)
    own_book(project)
    assert "stays champion" in command(project, "promote", "height", "--auto").output
    assert aliases(project, "height") == {"champion": 1, "challenger": 2}
    assert "(pinned)" not in command(project, "models").output
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    assert command(project, "stage", "register").exit_code == 0
    assert aliases(project, "height")["champion"] == 2
