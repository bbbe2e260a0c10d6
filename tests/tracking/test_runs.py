"""What the MLflow UI has to show: the order of runs, their data, and the way back to a commit."""

import json
import math
import shutil
import tarfile
import time

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from pipeline.test_processes import serving
from projects import BOOK, FLIGHT, REPOSITORY, client, command, commit, contents, shell
from report.conftest import browser  # noqa: F401

import aerotrait
from aerotrait.core.digests import dvc_digest, input_digest
from aerotrait.pipeline.registering.sources import origin_of
from aerotrait.pipeline.versioning import commits_holding, data_state, git_changes, is_versioned
from aerotrait.settings.plans import SamplesPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking import descriptions
from aerotrait.tracking.card import CONTENT, Card

NOTE = "mlflow.note.content"


def runs(project, name, query="", order=None):
    experiment = client(project).get_experiment_by_name(name).experiment_id
    return client(project).search_runs([experiment], query, order_by=order)


def champions_run(project, name="height"):
    return client(project).get_run(client(project).get_model_version(name, "1").run_id)


def datasets(run):
    return {each.dataset.name: each.dataset for each in run.inputs.dataset_inputs}


def test_the_obvious_sort_is_by_the_experiments_own_validation(finished):
    table = pd.read_csv(finished / "outputs/experiments/height/comparison.csv")
    table = table[table["algorithm"].ne("baseline") & table["validation"].ne("nested")]
    scores = table.pivot(index="candidate", columns="validation", values="r2")
    scores = scores.sort_values("spatial", ascending=False)
    for order in (["metrics.r2 DESC"], None):
        found = runs(finished, "height", "tags.level = 'candidate'", order)
        assert [run.info.run_name for run in found] == list(scores.index)
    for name, scheme in {"r2": "spatial", "random_r2": "random"}.items():
        np.testing.assert_allclose([run.data.metrics[name] for run in found], scores[scheme], 1e-6)
    note = champions_run(finished).data.tags[NOTE]
    assert all(f"runs/{run.info.run_id})" in note for run in found)


def test_a_run_names_its_files_with_their_digests(finished):
    run = champions_run(finished)
    used = datasets(run)
    assert used["height samples"].digest == run.data.tags["data_digest"][:8]
    assert used[BOOK].digest == input_digest(finished / BOOK)[:8]
    files = json.loads(used["march"].profile)["files"]
    assert files[f"{FLIGHT}/dsm.tif"] == input_digest(finished / FLIGHT / "dsm.tif")
    assert any(name.endswith("plots.geojson") for name in used)
    assert "Not kept by DVC" not in run.data.tags[NOTE]


def test_a_version_names_the_inputs_that_no_commit_brings_back(project, tmp_path):
    home = ProjectFolder(project)
    names = [BOOK, "book.csv", "data/records/../../../book.csv", str(tmp_path / "book.csv")]
    assert [is_versioned(home, name) for name in names] == [True, False, False, False]
    (project / FLIGHT).symlink_to((project / FLIGHT).rename(tmp_path / "a drive"), True)
    plan = SamplesPlan.read(home, "height")
    origin = origin_of(home, 0, plan.survey, inputs=plan.inputs)
    note = descriptions.of_version(Card.read(project / "models/trained/height" / CONTENT), origin)
    assert "may lack them:** march\n" in note


def test_the_model_is_stored_once_for_the_project_and_its_run(finished):
    (kept,) = finished.glob("mlruns/height/*/artifacts/model/code.zip")
    assert kept.samefile(finished / "models/trained/height/code.zip")


def test_a_restored_champion_has_its_figures_data_times_and_a_persons_words(finished, project):
    client(project).update_model_version("height", "1", "Ours.")
    assert command(project, "stage", "register").exit_code == 0
    lost = shutil.ignore_patterns("mlflow.db*", "mlruns", "outputs", "data", "trained")
    bare = project.with_name("bare")
    shutil.copytree(
        project, bare, ignore=lambda at, names: lost(at, names) if at == str(project) else []
    )
    assert command(bare, "models").exit_code == 0
    before, after = champions_run(finished), champions_run(bare)
    assert datasets(after).keys() == datasets(before).keys()
    assert after.data.metrics == before.data.metrics
    assert (after.info.start_time, after.info.end_time) == (
        before.info.start_time,
        before.info.end_time,
    )
    figure = "outputs/experiments/height/observed_predicted.png"
    (restored,) = bare.glob("mlruns/height/*/artifacts/observed_predicted.png")
    assert restored.read_bytes() == (finished / figure).read_bytes()
    assert f"run_uuid={after.info.run_id}" in after.data.tags[NOTE]
    assert "| plsr/G5 |" in after.data.tags[NOTE]
    assert client(bare).get_model_version("height", "1").description == "Ours."
    assert "height (cm)" in client(bare).get_registered_model("height").description


def test_a_comparison_of_classes_logs_its_ensemble_its_trials_and_its_duration(
    project, monkeypatch
):
    from aerotrait.api import compare

    def slowly(*given, search=compare.run_experiment):
        time.sleep(0.2)
        began.append(time.time() * 1000)
        return search(*given)

    began, random = [], np.random.default_rng(0)
    monkeypatch.setattr(compare, "run_experiment", slowly)
    monkeypatch.setattr("aerotrait.report.experiment_files._figures", lambda *_: [])
    table = pd.DataFrame({"plot": range(60), "x": random.normal(size=60)})
    table["lodged"] = np.where(table["x"] + random.normal(0, 0.5, 60) > 0, "flat", "upright")
    tuned = {"knn": {"tuning": {"method": "tpe", "trials": 4}}}
    search = {"algorithms": [tuned, "logistic_regression"], "ensemble_margin": 1, "explain": False}
    search |= {"resamplers": ["none"], "validation": {"folds": 3}}
    result = aerotrait.compare(
        table, "lodged", "x", id="plot", classify=True, project=project, **search
    )

    (parent,) = runs(project, "compare lodged", "tags.level = 'experiment'")
    assert parent.info.start_time < began[0] - 100 < parent.info.end_time
    assert parent.data.params["members"].split(", ") == list(result.metrics.members)
    assert len(result.metrics.members) == 2 and "winner_algorithm" not in parent.data.params
    assert parent.data.metrics["kappa"] == result.metrics.nested["kappa"]
    (trials,) = (run.trials for run in result.runs if run.trials is not None)
    logged = runs(project, "compare lodged", "tags.level = 'trial'")
    pairs = [(int(r.data.params["n_neighbors"]), r.data.metrics["inner_score"]) for r in logged]
    first = trials[trials["fold"] == 1]
    assert sorted(pairs) == sorted(zip(first["n_neighbors"], first["score"], strict=True))
    assert len(client(project).search_model_versions()) == 2


def test_the_runs_of_an_earlier_release_sort_honestly_and_lose_no_score(tmp_path):
    with tarfile.open(REPOSITORY / "tests/stored/recipes/b8b61ef.tar.xz") as archive:
        archive.extractall(tmp_path)
    project, beside = tmp_path / "project", "params.validation = 'random'"
    # It logged a run like this for each candidate, unless `beside` was empty as here.
    like = runs(project, "yield", "params.validation = 'spatial'")[0]
    tags = {key: value for key, value in like.data.tags.items() if key != "mlflow.runName"}
    flattering = client(project).create_run(like.info.experiment_id, tags=tags).info.run_id
    client(project).log_param(flattering, "validation", "random")
    client(project).log_metric(flattering, "r2", 0.99)
    before = {flattering: 0.99}
    trained = contents(project / "models/trained")
    # A copy has the same runs, and each must get its own files.
    for each in (shutil.copytree(project, tmp_path / "copy"), project, project):
        assert command(each, "models").exit_code == 0
        assert len(list(each.glob("mlruns/*/*/artifacts/model/code.zip"))) == 3
    after = runs(project, "yield", beside)
    assert {run.info.run_id: run.data.metrics["random_r2"] for run in after} == before
    ordered = runs(project, "yield", order=["metrics.r2 DESC"])
    scored = [run for run in ordered if not math.isnan(run.data.metrics.get("r2", math.nan))]
    assert scored == ordered[: len(scored)] and not before.keys() & {r.info.run_id for r in scored}
    assert "yield samples" in datasets(champions_run(project, "yield"))
    assert client(project).get_experiment_by_name("yield").tags[NOTE]
    assert contents(project / "models/trained") == trained


def lock(project, *stages):
    """dvc.lock after a run of today's plans that has finished these stages."""
    lines = [
        f"  {name}:\n    md5: {dvc_digest(project / 'data/plan') if name in stages else 0}.dir\n"
        for name in ("scan", "register", "report")
    ]
    (project / "dvc.lock").write_bytes("".join(["stages:\n", *lines]).encode())


def test_only_a_commit_with_the_same_lock_and_inputs_holds_a_state(tmp_path):
    def write(name, text):
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())

    shell(tmp_path, "git", "init", "--quiet")
    home = ProjectFolder(root := tmp_path / "below the top")
    write(".gitignore", "/data/plan/")
    write("data/plan/a.json", "{}")
    write("data/records/böok.csv.dvc", "first")
    state = data_state(home)
    for stopped in (["scan"], ["register", "report"]):  # this run, and one of other settings
        assert commits_holding(home, {state}) == {}
        lock(root, *stopped)
        commit(root)
    assert commits_holding(home, {state}) == {}
    lock(root, "scan", "register")
    write("data/records/böok.csv.dvc", "added after the run")
    commit(root)
    assert (commits_holding(home, {state}), git_changes(home)) == ({}, [])
    write("data/records/böok.csv.dvc", "first")
    assert git_changes(home) == ["data/records/böok.csv.dvc"]
    write("data/records/.DS_Store", "no input")
    without_maps = commit(root)
    assert commits_holding(home, {state}) == {state: without_maps}
    lock(root, "scan", "register", "report")
    holding = commit(root)
    write("dvc.lock", (root / "dvc.lock").read_text(encoding="utf-8") + "\nlater")
    assert git_changes(home) == []
    commit(root)
    assert commits_holding(home, {state}) == {state: holding}


def test_a_commit_is_given_to_the_model_of_its_data_and_to_each_training_of_that(project):
    store, whole = client(project), ("scan", "register", "report")
    other = store.create_model_version("height", "elsewhere", tags={"aerotrait.portable": "true"})
    store.set_registered_model_alias("height", "challenger", other.version)
    (project / "data/plan/changed.json").write_bytes(b"{}")
    assert command(project, "stage", "register").exit_code == 0
    lock(project, *whole)
    holding = commit(project)
    assert [v.revision for v in aerotrait.models("height", project=project)] == [holding, ""]

    first = champions_run(project)
    tags = first.data.tags | {"dvc_revision": "uncommitted"}
    again = store.create_run(first.info.experiment_id, tags=tags).info.run_id
    aerotrait.models(project=project)
    assert store.get_run(again).data.tags["dvc_revision"] == holding


@given(st.text("ab <>&[]()!*_`|\\~#\n=/'\""))
def test_a_users_words_stay_text_in_a_description(name):
    note = descriptions.of_analysis(f"x {name} x")
    (_, inline, _) = MarkdownIt().parse(note)
    assert {token.type for token in inline.children} == {"text"}
    assert " ".join(f"x {name} x".split()) in "".join(token.content for token in inline.children)


@pytest.mark.slow
@pytest.mark.thorough
def test_the_ui_opens_on_the_runs_and_leads_from_a_champion_to_its_figure(project, browser):  # noqa: F811
    with serving(project, "ui") as address:
        page = browser.new_page(viewport={"width": 1500, "height": 950})
        page.set_default_timeout(120_000)
        page.goto(f"{address}/#/experiments")
        page.get_by_role("link", name="height", exact=True).click()
        page.get_by_role("link", name="plsr/G5").wait_for()
        page.get_by_role("columnheader").filter(has_text="random_r2").first.wait_for()
        page.goto(f"{address}/#/models")
        page.get_by_role("link", name="Version 1").first.click()
        page.get_by_text("DVC revision").first.wait_for()
        page.get_by_role("link", name="height (simulated)").click()
        page.get_by_text("observed_predicted.png").wait_for()
        page.get_by_role("tab", name="Overview").click()
        page.wait_for_function("document.querySelector('img[src*=observed]')?.naturalWidth > 0")
        assert BOOK in page.content()
        page.close()
