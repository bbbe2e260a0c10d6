"""A model adapted to a new trial, as a registered version."""

import json
import shutil

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from projects import TRUTH, aliases, client, command, contents, editing, plots_csv

NAME = "spad.next"


def stages(project, *names):
    for name in names:
        result = command(project, "stage", *name.split())
        assert result.exit_code == 0, result.output
    return result.output


def mapped(project, *before):
    stages(project, *before, "register", "score next")
    return plots_csv(project, "next")


def measure(project, count):
    """Next year's crop looks the same and reads 8 higher."""
    book = pd.read_csv(project / TRUTH).sample(count, random_state=0)
    book = pd.DataFrame({"plot": book["plot"], "SPAD": book["spad"] + 8})
    book.to_csv(project / "data/records/next.csv", index=False)
    return mapped(project, "scan")


@pytest.fixture(scope="module")
def twice(finished, tmp_path_factory):
    """A project whose new trial had 12 measured plots and then 30, with its first map."""
    project = shutil.copytree(finished, tmp_path_factory.mktemp("adapted") / "project")
    with editing(project) as params:
        plots, records = params["trials"]["simulated"]["plots"], "data/records/next.csv"
        params["trials"]["next"] = {
            "plots": dict(plots),
            "records": {"file": records, "id": "plot"},
        }
        params["flights"]["next"] = params["flights"]["march"] | {
            "trial": "next",
            "date": "2025-03-15",
            "check_position": False,
        }
        params["maps"]["next"] = {"flights": ["next"], "models": ["spad"]}
        for own in params["experiments"].values():
            own["flights"] = ["march"]
    first = measure(project, 12)
    measure(project, 30)
    return project, first


@pytest.fixture
def project(twice, tmp_path):
    return shutil.copytree(twice[0], tmp_path / "copy")


def test_a_version_has_its_lineage_and_leaves_its_parent_alone(twice):
    project, _ = twice
    assert aliases(project, "spad") == {"champion": 1, "challenger": 1}
    assert aliases(project, NAME) == {"champion": 2, "challenger": 2}
    version = client(project).get_model_version(NAME, "2")
    assert [version.tags[key] for key in ("parent", "trial", "records")] == ["spad/1", "next", "30"]
    run = client(project).get_run(version.run_id).data
    assert run.tags["mlflow.parentRunId"] == client(project).get_model_version("spad", "1").run_id
    assert "adapted_r2" in run.metrics and "r2" not in run.metrics
    used = client(project).get_run(version.run_id).inputs.dataset_inputs
    assert {"data/records/next.csv", "next"} < {each.dataset.name for each in used}
    assert run.metrics["parent_bias"] == pytest.approx(-8, abs=1.5)
    assert (
        "from spad/1 to the trial next, by 12 measured plots" in command(project, "models").output
    )
    about = json.loads((project / "outputs/maps/next/map.json").read_bytes())
    assert about["models"]["spad"]["flights"]["next"]["adapted"] == f"{NAME}/2"
    assert f"{NAME}/2" in command(project, "results").output


def test_mlflow_gives_the_maps_values_for_that_trial_only(twice):
    project, _ = twice
    model = mlflow.pyfunc.load_model(client(project).get_model_version(NAME, "2").source)
    table = plots_csv(project, "next").sample(frac=1, random_state=0)
    plots = table[["trial", "plot_id"]]
    served = model.predict(plots)[["value", "lower", "upper"]]
    np.testing.assert_allclose(served, table[["spad", "spad_lower", "spad_upper"]], rtol=1e-6)
    for change, words in {
        "trial": "holds for no other",
        "plot_id": "no plot x",
        "flight": "of next",
    }.items():
        with pytest.raises(MlflowException, match=words):
            model.predict(plots.assign(**{change: "x"}))


def test_a_rollback_holds_in_a_copy_without_the_database(twice, project):
    latest, before = plots_csv(project, "next"), contents(project / "models")
    stages(project, "register")
    assert contents(project / "models") == before
    assert command(project, "promote", NAME, 1).exit_code == 0
    np.testing.assert_allclose(mapped(project)["spad"], twice[1]["spad"], rtol=1e-6)
    assert command(project, "promote", NAME, "--parent").exit_code == 0
    lost = shutil.ignore_patterns("mlflow.db*", "mlruns")
    clone = shutil.copytree(project, project.with_name("clone"), ignore=lost)
    np.testing.assert_allclose(mapped(clone)["spad"], latest["spad_uncorrected"], rtol=1e-6)
    assert contents(clone / "models/registry") == contents(project / "models/registry")
    assert command(clone, "promote", NAME, "--auto").exit_code == 0
    pd.testing.assert_frame_equal(mapped(clone), latest)


def test_a_version_is_scored_by_name_on_its_own_trial_and_scoring_registers_nothing(twice, project):
    pd.read_csv(twice[0] / "data/records/next.csv")[:20].to_csv(
        project / "data/records/next.csv", index=False
    )
    scoring = ("score", "-o", "now", "--model", f"spad,{NAME}/1", "--flights")
    assert command(project, *scoring, "next").exit_code == 0
    now = pd.read_csv(project / "now/plots.csv")
    np.testing.assert_allclose(now["spad_next_v1"], twice[1]["spad"], rtol=1e-6)
    assert len(client(project).search_model_versions(f"name = '{NAME}'")) == 2
    assert "holds for no other" in command(project, *scoring, "march").output
    assert "no parent" in command(project, "promote", "spad", "--parent").output


def test_an_adaptation_is_no_champion_once_its_records_are_gone(project):
    with editing(project) as params:
        del params["trials"]["next"]["records"]
    assert "spad_uncorrected" not in mapped(project, "scan")
    assert aliases(project, NAME) == {}


def test_replicates_of_two_checks_do_not_vouch_for_the_other_varieties(project):
    book = pd.read_csv(project / "data/records/next.csv")
    lines = pd.read_csv(project / TRUTH)[["plot"]].assign(
        line=lambda t: "L" + t["plot"].astype(str)
    )
    lines.loc[lines["plot"].isin(book["plot"]), "line"] = ["check A", "check B"] * 15
    lines.merge(book, how="left").to_csv(project / "data/records/next.csv", index=False)
    with editing(project) as params:
        params["trials"]["next"]["records"]["tags"] = {"variety": "line"}
    assert "one plot of each counts" in stages(project, "scan", "register", "score next")
    assert plots_csv(project, "next")["spad_measured"].count() == 30
    assert "spad_uncorrected" not in plots_csv(project, "next")


def test_the_varieties_are_ranked_by_the_adapted_values(project):
    lines = pd.read_csv(project / TRUTH)[["plot"]]
    lines["line"] = "L" + (lines.index // 2).astype(str)
    book = lines.merge(pd.read_csv(project / "data/records/next.csv"), how="left")
    book.to_csv(project / "data/records/next.csv", index=False)
    with editing(project) as params:
        params["trials"]["next"]["records"]["tags"] = {"variety": "line"}
    plots = mapped(project, "scan")
    means = plots["spad_measured"].fillna(plots["spad"]).groupby(plots["variety"]).mean()
    found = pd.read_csv(project / "outputs/maps/next/varieties.csv", index_col="variety")
    # Unlike these means, the estimates are free of the field's trend.
    assert found["estimate"].corr(means) > 0.8
    assert found["estimate"].mean() == pytest.approx(means.mean(), abs=0.5)
    assert set(pd.read_csv(project / "outputs/maps/next/trials.csv")["unmeasured_by"]) == {
        "a model"
    }
