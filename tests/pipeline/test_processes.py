"""Servers, killed stages, a full disk and simultaneous commands, in real processes."""

import json
import socket
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
import psutil
import pytest
from projects import (
    aliases,
    client,
    command,
    contents,
    editing,
    environment,
    own_book,
    plots_csv,
    shell,
    succeed,
)

pytestmark = pytest.mark.slow
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def start(project, *arguments):
    words = [sys.executable, "-m", "aerotrait", *map(str, arguments)]
    return subprocess.Popen(words, cwd=project, env=environment())


def wait_for(condition, process):
    deadline = time.monotonic() + 240
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_listening(port):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serving(project, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = start(project, *arguments, "--port", port)
    try:
        wait_for(lambda: is_listening(port), server)
        family = psutil.Process(server.pid).children(recursive=True)
        sockets = [
            c for process in family for c in process.net_connections() if c.status == "LISTEN"
        ]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        yield f"http://127.0.0.1:{port}"
    finally:
        server.terminate()
        server.wait()
    alive = psutil.wait_procs(family, timeout=30)[1]
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]


def post(address, body):
    request = urllib.request.Request(address, body.encode(), {"Content-Type": "application/json"})
    with DIRECT.open(request, timeout=120) as answer:
        return json.load(answer, parse_constant=pytest.fail)


def assert_as_in_the_map(answer, project):
    for column in ("value", "lower", "upper", "in_domain"):
        mapped = plots_csv(project)["height" if column == "value" else f"height_{column}"]
        np.testing.assert_allclose(answer[column], mapped, rtol=1e-6)


def test_the_server_answers_as_the_map_does(project):
    features = pd.read_parquet(project / "data/features/march.parquet")
    body = f'{{"dataframe_split": {features.to_json(orient="split", double_precision=15)}}}'
    with serving(project, "serve", "height") as address:
        answer = post(f"{address}/invocations", body)
        rows = [dict.fromkeys(features), json.loads(features.iloc[0].to_json())]
        blind, seen = post(f"{address}/invocations", json.dumps({"dataframe_records": rows}))[
            "predictions"
        ]
    assert_as_in_the_map(pd.DataFrame(answer["predictions"]), project)
    assert (blind["value"], blind["upper"], blind["in_domain"]) == (None, None, False)
    assert seen["value"] == pytest.approx(answer["predictions"][0]["value"])


def test_a_moved_project_loads_its_champion_by_alias(finished, project):
    assert command(project, "models").exit_code == 0
    script = (
        "import mlflow, pandas as pd;"
        "model = mlflow.pyfunc.load_model('models:/height@champion');"
        "features = pd.read_parquet('data/features/march.parquet');"
        "model.predict(features).to_csv('answer.csv')"
    )
    shell(project, "python", "-c", script)
    assert_as_in_the_map(pd.read_csv(project / "answer.csv"), project)
    assert not [f for f in (project / "models").rglob("*") if f.suffix in (".pkl", ".pickle")]


def test_the_ui_lists_the_runs_on_loopback(project):
    experiment = client(project).get_experiment_by_name("height").experiment_id
    query = {"experiment_ids": [experiment], "filter": "params.validation = 'spatial'"}
    with serving(project, "ui") as address:
        answer = post(f"{address}/api/2.0/mlflow/runs/search", json.dumps(query))
        with DIRECT.open(address) as page:
            assert b"machine_learning" in page.read()
    assert len(answer["runs"]) == 4


DYING = """
import pathlib, pkgutil, sys, psutil
from aerotrait.cli.main import main

owner, name, part, *stage = sys.argv[1:]
real = getattr(pkgutil.resolve_name(owner), name)

def dying(*arguments, **options):
    if part in pathlib.Path(str(arguments[0])).as_posix():
        psutil.Process().kill()
    return real(*arguments, **options)

setattr(pkgutil.resolve_name(owner), name, dying)
main(["stage", *stage])
"""


def killed_at(project, owner, name, part, *stage):
    """Run a stage that is killed outright when it calls a function on a path with that part.

    Watching from outside would miss a moment that lasts only milliseconds.
    """
    done = shell(project, sys.executable, "-c", DYING, owner, name, part, *stage, check=False)
    assert done.returncode not in (0, 1), done.stdout


def running(project):
    with closing(sqlite3.connect(project / "mlflow.db", timeout=30)) as connection:
        return connection.execute("SELECT count(*) FROM runs WHERE status = 'RUNNING'").fetchone()[
            0
        ]


def retraining_is_due(project):
    own_book(project, lambda book: book.assign(PH=book["PH"] + 5))
    for stage in (["scan"], ["validate", "simulated"], ["gather"]):
        assert command(project, "stage", *stage).exit_code == 0


def results(project):
    found = {**contents(project / "outputs/experiments"), **contents(project / "models")}
    found |= contents(project / "outputs/maps")
    return {path: data for path, data in found.items() if ".partial-" not in str(path)}


def test_training_killed_while_it_logs_loses_nothing(project, monkeypatch):
    retraining_is_due(project)
    before = results(project)
    killed_at(project, "mlflow.MlflowClient", "log_text", "", "train", "height")
    assert running(project)
    assert results(project) == before
    assert aliases(project, "height")["champion"] == 1

    monkeypatch.setattr("sklearn.linear_model.BayesianRidge.fit", None)  # all fits are stored
    succeed(project)
    assert not running(project)
    assert aliases(project, "height")["champion"] == 2
    assert not list(project.rglob(".partial-*"))


@pytest.mark.parametrize(
    ("stage", "folder"),
    [(["register"], "models/registry/height"), (["score", "march"], "outputs/maps")],
)
def test_a_stage_killed_while_it_writes_is_made_good(project, stage, folder):
    first = plots_csv(project)["height"]
    retraining_is_due(project)
    for earlier in (["train", "height"], ["register"])[: 1 + (stage != ["register"])]:
        assert command(project, "stage", *earlier).exit_code == 0
    killed_at(project, "os", "replace", folder, *stage)
    assert any((project / folder).glob(".partial-*"))
    pd.testing.assert_series_equal(plots_csv(project)["height"], first)
    succeed(project)
    np.testing.assert_allclose(plots_csv(project)["height"], first + 5, rtol=1e-5)
    assert len(client(project).search_model_versions("name = 'height'")) == 2


def test_a_killed_extraction_leaves_the_earlier_features(project):
    (project / "data/features/_receipts/march.json").unlink()
    before = contents(project / "data/features"), contents(project / "outputs/flights")
    killed_at(project, "os", "replace", "march.parquet", "extract")
    assert command(project, "stage", "prepare").exit_code == 0
    assert (contents(project / "data/features"), contents(project / "outputs/flights")) == before
    assert command(project, "stage", "extract").exit_code == 0
    assert not list(project.rglob(".partial-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
@pytest.mark.parametrize("stage", [["train", "height"], ["score", "march"], ["extract"]])
def test_a_disk_that_takes_no_more_gives_a_message_and_loses_nothing(project, stage):
    import resource

    retraining_is_due(project)
    (project / "data/features/_receipts/march.json").unlink()
    before = results(project), contents(project / "data/features")
    failed = subprocess.run(
        [sys.executable, "-m", "aerotrait", "stage", *stage],
        cwd=project,
        env=environment(PYTHONDONTWRITEBYTECODE="1"),
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    assert failed.returncode == 1
    assert "Traceback" not in failed.stderr
    assert "Error:" in failed.stderr
    assert (results(project), contents(project / "data/features")) == before


def test_simultaneous_commands_fill_a_lost_registry_once(project):
    (project / "mlflow.db").unlink()
    with editing(project) as params:
        params["maps"] = {}
    arguments = ("score", "--model", "height", "--flights", "march", "-o", "now")
    processes = [
        start(project, *arguments),
        start(project, *arguments),
        start(project, "stage", "register"),
    ]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert len(client(project).search_model_versions()) == 2
    now = pd.read_csv(project / "now/plots.csv")
    np.testing.assert_allclose(now["height"], plots_csv(project)["height"])
