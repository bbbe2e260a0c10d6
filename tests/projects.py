"""Small projects to test on, and ways to run them."""

import os
import re
import subprocess
import sys
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
from click.testing import CliRunner
from mlflow import MlflowClient
from ruamel.yaml import YAML

import aerotrait
from aerotrait.cli.main import main
from aerotrait.pipeline.running.display import Display

REPOSITORY = Path(__file__).resolve().parents[1]
FLIGHT = "data/flights/simulated/soybean-traits"
BOOK = "data/records/simulated/soybean-traits/field_book.csv"
TRUTH = "data/records/simulated/soybean-traits/truth.csv"
QUICK = {"algorithms": ["bayesian_ridge", "plsr"], "rule": "winner", "explain": False}


def small_project(folder):
    """The simulated example, with 100 plots, no varieties and four candidates."""
    aerotrait.init(folder, "soybean-traits")
    with editing(folder) as params:
        size = {"rows": 10, "ranges": 10, "measured": 70, "resolution_m": 0.08}
        params["simulate"]["soybean-traits"] = size
        del params["trials"]["simulated"]["plots"]["tags"], params["selections"]
        groups = {"G1": ["bands"], "G5": ["bands", "vi_nd*", "dsm"]}
        params["defaults"]["experiments"] = {**QUICK, "groups": groups}
    return folder


@contextmanager
def editing(project):
    yaml = YAML(typ="safe")
    yaml.sort_base_mapping_type_on_output = False
    params = yaml.load(project / "params.yaml")
    yield params
    yaml.dump(params, project / "params.yaml")


def own_book(project, change=lambda book: book):
    """Point the project at a changed copy of the simulated field book."""
    change(pd.read_csv(project / BOOK)).to_csv(project / "data/records/book.csv", index=False)
    with editing(project) as params:
        params["trials"]["simulated"]["records"] = [{"file": "data/records/book.csv", "id": "plot"}]


def command(project, *arguments):
    """An aerotrait command, in this process. A traceback fails the test."""
    with chdir(project):
        return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


# Laying figures out is a fifth of a small project's time. The tests under DVC itself still do it.
@patch("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
def run_stages(project):
    """Every stage of dvc.yaml in order, in this process, up to the first that fails."""
    params = YAML(typ="safe").load(project / "params.yaml")
    output = ""
    for name, stage in YAML(typ="safe").load(project / "dvc.yaml")["stages"].items():
        items = params.get(stage["foreach"][2:-1], {}) if "foreach" in stage else [None]
        for item in items:
            if name == "simulate" and (project / FLIGHT).exists():
                continue
            result = command(project, "stage", name, *([item] if item else []))
            output += result.output
            if result.exit_code:
                return result.exit_code, result.output
    return 0, output


def succeed(project):
    code, output = run_stages(project)
    assert code == 0, output
    return output


def finish(project):
    """The project after all its stages, for a fixture that outlives a test's own environment."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTRAIT_CORES", "1")
        succeed(project)
    return project


def environment(scripts=None, **extra):
    scripts = scripts or Path(sys.executable).parent
    identity = {
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "test"), ("EMAIL", "test@example.invalid"))
    }
    path = f"{scripts}{os.pathsep}{os.environ['PATH']}"
    return {**os.environ, **identity, "PATH": path, "AEROTRAIT_CORES": "1", **extra}


def shell(project, *arguments, check=True, env=None):
    """A real process, with what it printed on both streams."""
    done = subprocess.run(
        [str(argument) for argument in arguments],
        cwd=project,
        env=env or environment(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert not check or done.returncode == 0, done.stdout
    return done


def repro(project, *stages, plain=False, env=None):
    """Run the pipeline under DVC, and give the stages that ran besides those that always do.

    `aerotrait run` takes a third of the time of a `plain` dvc repro.
    """
    if plain:
        output = shell(project, "dvc", "repro", *stages, env=env).stdout
        ran = re.findall(r"Running stage '(.+?)'", output)
    else:
        with (
            patch.dict(os.environ, env or environment(), clear=True),
            patch.object(Display, "start") as start,
        ):
            aerotrait.run(stages, quiet=True, project=project)
        ran = [call.args[0] for call in start.call_args_list]
    return set(ran) - {"prepare", "scan", "register"}


def commit(project):
    shell(project, "git", "add", "--all")
    shell(project, "git", "commit", "--quiet", "--allow-empty", "--message", "state")
    return shell(project, "git", "rev-parse", "HEAD").stdout.strip()


def client(project):
    return MlflowClient(f"sqlite:///{project / 'mlflow.db'}")


def aliases(project, name):
    return {k: int(v) for k, v in client(project).get_registered_model(name).aliases.items()}


def plots_csv(project, name="march"):
    return pd.read_csv(project / f"outputs/maps/{name}/plots.csv", dtype={"plot_id": str})


def contents(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}
