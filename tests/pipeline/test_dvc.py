"""The pipeline under DVC itself, in real processes."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import rasterio
from projects import (
    FLIGHT,
    REPOSITORY,
    aliases,
    client,
    commit,
    contents,
    editing,
    environment,
    own_book,
    plots_csv,
    repro,
    shell,
    small_project,
)

import aerotrait

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("dvc")]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A committed project with files of the user's own: a second flight and a field book."""
    project = small_project(tmp_path_factory.mktemp("versioned"))
    shell(project, "dvc", "repro", "simulate")
    shutil.copytree(project / FLIGHT, project / "data/flights/april")
    own_book(project)
    with editing(project) as params:
        layer = {"file": "data/flights/april/multispectral.tif"}
        params["flights"]["april"] = {
            "trial": "simulated",
            "date": "2024-04-15",
            "multispectral": layer,
            "check_position": False,
        }
    shell(project, "git", "add", "params.yaml")
    shell(project, "git", "commit", "--message", "settings")
    repro(project)
    commit(project)
    return project


@pytest.fixture
def project(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def head(project):
    return shell(project, "git", "rev-parse", "HEAD").stdout.strip()


def test_runs_name_the_commit_and_git_holds_no_data(original):
    first = shell(original, "git", "rev-list", "--max-parents=0", "HEAD").stdout.strip()
    (version,) = aerotrait.models("spad", project=original)
    assert (version.commit, version.revision) == (first, head(original))
    assert "dvc.yaml" in version.changes and "params.yaml" not in version.changes
    tracked = shell(original, "git", "ls-files").stdout.split()
    assert {"data/flights/april.dvc", "data/records/book.csv.dvc", "dvc.lock"} <= set(tracked)
    assert not [name for name in tracked if name.endswith((".tif", ".csv", ".parquet", ".npz"))]


@pytest.mark.thorough
def test_nothing_runs_again_under_mlflow_run(project):
    output = shell(project, "mlflow", "run", ".", "--env-manager", "local").stdout
    assert "Running stage 'register'" in output
    assert "Stage 'train@spad' didn't change" in output
    assert "Stage 'score@march' didn't change" in output
    assert shell(project, "git", "status", "--porcelain").stdout == ""


def test_a_changed_flight_is_the_only_one_extracted(project):
    with rasterio.open(project / "data/flights/april/multispectral.tif", "r+") as raster:
        raster.write(raster.read() * 0.9)
    march = (project / "data/features/march.parquet").stat().st_mtime_ns
    assert repro(project) == {"extract", "gather", "report"}
    assert (project / "data/features/march.parquet").stat().st_mtime_ns == march


def test_a_changed_field_book_extracts_nothing_and_checkout_brings_the_old_back(project):
    folders = ("data/records", "data/features", "models", "outputs")
    before = [contents(project / folder) for folder in folders]
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    ran = repro(project)
    assert ran == {
        "validate@simulated",
        "gather",
        "analyse@simulated",
        "train@height",
        "score@march",
        "report",
    }
    assert aliases(project, "height")["champion"] == 2
    commit(project)

    first, second = aerotrait.models("height", project=project)
    assert (second.commit, second.revision) == (first.revision, head(project))
    assert second.changes == "data/records/book.csv.dvc"
    shell(project, "git", "checkout", "--quiet", first.revision)
    shell(project, "dvc", "checkout")
    assert [contents(project / folder) for folder in folders] == before


@pytest.mark.thorough
def test_changed_code_reruns_the_stages_that_use_it(project, tmp_path):
    source = shutil.copytree(REPOSITORY / "src", tmp_path / "src")
    with (source / "aerotrait/maps/relative.py").open("a", encoding="utf-8") as stream:
        stream.write("\nCHANGED = True\n")
    assert repro(project, env=environment(PYTHONPATH=str(source))) == {"score@march", "report"}


def test_a_failed_stage_leaves_the_earlier_results(project):
    before = contents(project / "outputs/experiments"), contents(project / "models")
    own_book(project, lambda book: book.dropna().head(4))
    failed = shell(project, "aerotrait", "run", check=False)
    assert failed.returncode == 1
    assert failed.stdout.lower().count("error") == 1
    assert not re.search("Traceback|dvc|lock|\r", failed.stdout)
    assert (contents(project / "outputs/experiments"), contents(project / "models")) == before


def test_simulating_again_leaves_the_users_files_alone(project):
    before = contents(project / "data/flights")
    shell(project, "dvc", "repro", "--force", "--single-item", "simulate@soybean-traits")
    assert contents(project / "data/flights") == before


def test_a_clone_gets_the_results_and_the_registry(original, tmp_path):
    shell(tmp_path, "git", "clone", "--quiet", original, "clone")
    clone = tmp_path / "clone"
    shell(clone, "dvc", "remote", "add", "--local", "-d", "first", original / ".dvc/cache")
    shell(clone, "dvc", "pull")
    assert repro(clone) == set()
    assert aliases(clone, "spad") == aliases(original, "spad")
    source = client(clone).get_model_version("spad", "1").source
    assert source.startswith(clone.as_uri())
    restored = client(clone).get_model_version("spad", "1")
    assert restored.tags["dvc_revision"] == head(original)
    assert head(original) in restored.description
    pd.testing.assert_frame_equal(
        *(pd.read_csv(p / "outputs/maps/march/plots.csv") for p in (clone, original))
    )


@pytest.mark.thorough
def test_an_experiment_in_a_copy_changes_no_champion_until_it_is_applied(project):
    change = ["--name", "other", "--set-param", "+experiments.height.level=0.8"]
    shell(project, "dvc", "exp", "run", "--temp", *change, "register")
    assert aliases(project, "height") == {"champion": 1, "challenger": 1}
    assert len(client(project).search_model_versions()) == 2
    experiment = client(project).get_experiment_by_name("height").experiment_id
    assert len(client(project).search_runs([experiment], "tags.level = 'experiment'")) == 2
    shell(project, "dvc", "exp", "apply", "other")
    assert "height/2 @challenger @champion" in shell(project, "aerotrait", "models").stdout


@pytest.mark.thorough
def test_of_two_runs_at_once_neither_harms_the_results(project):
    first = plots_csv(project)["height"]
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: shell(project, "dvc", "repro", check=False), range(2)))
    assert not any("Traceback" in run.stdout for run in runs)
    if all(run.returncode for run in runs):  # DVC locks each stage, and stops whoever comes second
        repro(project)
    np.testing.assert_allclose(plots_csv(project)["height"], first + 5, rtol=1e-5)
    assert aliases(project, "height") == {"champion": 2, "challenger": 2}


def test_no_checkout_puts_back_a_form_that_was_filled_in(project):
    (form := project / "outputs/maps/march/to_measure.csv").write_bytes(b"plot_id,PH\n1,81\n")
    (form.parent / "plots.csv").write_bytes(b"spoilt")
    shell(project, "dvc", "checkout", "--force")
    assert form.read_bytes() == b"plot_id,PH\n1,81\n"
    assert plots_csv(project)["height"].notna().all()
