"""Two checkouts share an MLflow server on PostgreSQL, a DVC remote and imagery in a bucket."""

import shutil
import zipfile
from contextlib import ExitStack

import pandas as pd
import pytest
import rasterio.shutil
from cluster import servers
from mlflow import MlflowClient
from projects import (
    FLIGHT,
    command,
    commit,
    editing,
    plots_csv,
    run_stages,
    shell,
    small_project,
    succeed,
)

from aerotrait.modelling.search import fitter
from aerotrait.tracking import store

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("team")]


@pytest.fixture
def database():
    pytest.importorskip("psycopg", reason="psycopg is not installed")
    with servers.postgres() as address:
        yield address


@pytest.fixture
def tracking(database, tmp_path):
    (folder := tmp_path / "server").mkdir()
    with servers.mlflow_server(folder, database) as address:
        yield address


def project_on(bucket, folder):
    """The small project, with its imagery in the bucket and nowhere else."""
    with editing(small_project(folder)) as params:
        del params["experiments"]["spad"]
        params["maps"]["march"]["models"] = ["height"]
    for stage in (["prepare"], ["simulate", "soybean-traits"]):
        assert command(folder, "stage", *stage).exit_code == 0
    with editing(folder) as params:
        for layer in ("multispectral", "rgb", "dsm"):
            cog = folder.with_name(f"{layer}.tif")
            rasterio.shutil.copy(folder / FLIGHT / cog.name, cog, driver="COG")
            params["flights"]["march"][layer]["file"] = bucket.put(cog, f"march/{cog.name}")
            (folder / FLIGHT / cog.name).unlink()
    (folder / FLIGHT / "moved.txt").write_text("to the bucket", encoding="utf-8")
    return folder


def test_one_checkout_trains_and_another_scores(bucket, tracking, tmp_path, monkeypatch):
    first, second = project_on(bucket, tmp_path / "first"), tmp_path / "second"
    printed = [command(first, "check").output, _without_the_server(first, monkeypatch)]
    assert "s3://team/march/dsm.tif" in printed[0]

    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking)
    with monkeypatch.context() as patch:
        patch.setattr(fitter, "parallel_map", lambda *_: pytest.fail("a finished fit was lost"))
        printed.append(succeed(first))
    endpoint = f"remote modify team endpointurl http://{servers.HOST}:{bucket.port}"
    for arguments in ("remote add -d team s3://team/dvc", endpoint, "commit --force", "push"):
        printed.append(shell(first, "dvc", *arguments.split()).stdout)
    commit(first)

    shell(tmp_path, "git", "clone", "--quiet", first, second)
    printed.append(shell(second, "dvc", "pull").stdout)
    with editing(second) as params:
        params["maps"]["again"] = params["maps"]["march"].copy()
    printed.append(shell(second, "dvc", "repro", "score@again").stdout)
    assert "Running stage 'score@again'" in printed[-1]
    assert "Running stage 'train" not in printed[-1] and "Running stage 'extr" not in printed[-1]
    pd.testing.assert_frame_equal(plots_csv(second, "again"), plots_csv(first), check_exact=True)

    # The model comes from the registry, and not from the copy that was pulled.
    shutil.rmtree(second / "models")
    scored = command(second, "score", "--model", "height", "--flights", "march", "-o", "now")
    printed += [scored.output, command(second, "models").output]
    assert pd.read_csv(second / "now/plots.csv")["height"].equals(plots_csv(first)["height"])
    client = MlflowClient(tracking)
    assert [version.version for version in client.search_model_versions()] == ["1"]
    assert not list(tmp_path.glob("*/mlflow.db")) and not list(tmp_path.glob("*/mlruns"))
    _assert_no_secret([*printed, *_logged(client)], [first, second, tmp_path / "server"])


def _without_the_server(project, monkeypatch):
    with servers.closed_port() as port:
        place = f"{servers.HOST}:{port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:{servers.WEB_PASSWORD}@{place}")
        code, output = run_stages(project)
    assert code == 1 and f"The MLflow store http://{place} failed: it does not answer" in output
    assert not (project / "models/trained/height").exists()
    return output


@pytest.mark.thorough
def test_a_server_that_dies_while_runs_are_logged_loses_no_fit(database, tmp_path, monkeypatch):
    with editing(project := small_project(tmp_path / "project")) as params:
        del params["experiments"]["spad"], params["maps"]
    (folder := tmp_path / "server").mkdir()
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with ExitStack() as running, monkeypatch.context() as patch:
        address = running.enter_context(servers.mlflow_server(folder, database))
        patch.setenv("MLFLOW_TRACKING_URI", address)
        log_batch = MlflowClient.log_batch
        patch.setattr(
            MlflowClient, "log_batch", lambda *a, **k: (log_batch(*a, **k), running.close())[0]
        )
        code, output = run_stages(project)
    assert code == 1 and "finished fits are kept" in output

    monkeypatch.setattr(fitter, "parallel_map", lambda *_: pytest.fail("a finished fit was lost"))
    with servers.mlflow_server(folder, database) as address:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        succeed(project)
        assert [each.version for each in MlflowClient(address).search_model_versions()] == ["1"]


def _logged(client):
    experiments = client.search_experiments()
    runs = client.search_runs([experiment.experiment_id for experiment in experiments])
    assert len(runs) > 4 and {run.info.status for run in runs} == {"FINISHED"}
    models = [*client.search_registered_models(), *client.search_model_versions()]
    return [str(entry.to_proto()) for entry in (*experiments, *runs, *models)]


def _assert_no_secret(texts, folders):
    contents = {number: text.encode() for number, text in enumerate(texts)}
    for file in (file for folder in folders for file in folder.rglob("*") if file.is_file()):
        contents[file] = file.read_bytes()
        if contents[file].startswith(b"PK\x03\x04"):  # workbooks and stored estimators
            with zipfile.ZipFile(file) as archive:
                contents[file] += b"".join(map(archive.read, archive.namelist()))
    names = {getattr(place, "name", None) for place in contents}
    assert {"dvc.lock", "report.html", "MLmodel", "march.json", "mlflow.log"} <= names
    for secret in servers.SECRETS:
        assert [place for place, data in contents.items() if secret.encode() in data] == []


@pytest.mark.parametrize("password", [servers.DATABASE_PASSWORD, "dummy/with:odd#marks"])
def test_an_unreachable_database_is_named_without_its_password(tmp_path, monkeypatch, password):
    (tmp_path / "params.yaml").write_text("seed: 1", encoding="utf-8")
    with servers.closed_port() as port:
        place = f"{servers.HOST}:{port}/runs"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql+psycopg://ann:{password}@{place}")
        result = command(tmp_path, "models")
    assert result.exit_code == 1 and f"postgresql+psycopg://{place} failed" in result.output
    assert "dummy" not in result.output and "marks" not in result.output


def test_a_server_that_goes_down_midway_is_named_without_its_login(tmp_path, monkeypatch):
    (tmp_path / "params.yaml").write_text("seed: 1", encoding="utf-8")
    monkeypatch.setattr(store, "_require_reachable", lambda _: None)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with servers.closed_port() as port:
        place = f"{servers.HOST}:{port}"
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://ann:{servers.WEB_PASSWORD}@{place}")
        result = command(tmp_path, "models")
    assert f"The MLflow store http://{place} failed: API request to" in result.output
    assert "finished fits are kept" in result.output and servers.WEB_PASSWORD not in result.output


def test_a_wrong_password_is_told_and_not_shown(database, tmp_path, monkeypatch):
    (tmp_path / "params.yaml").write_text("seed: 1", encoding="utf-8")
    wrong = database.replace(servers.DATABASE_PASSWORD, servers.WEB_PASSWORD)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", wrong)
    result = command(tmp_path, "models")
    assert "password authentication failed" in result.output
    assert servers.WEB_PASSWORD not in result.output
