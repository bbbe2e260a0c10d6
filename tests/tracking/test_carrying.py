"""Models away from their project, where there is no aerotrait.

The expected values are the maps', or those that an earlier release stored.
"""

import json
import shutil
import socket
import subprocess
import sys
import sysconfig
import tarfile
from importlib.metadata import PackageNotFoundError, packages_distributions, requires
from pathlib import Path
from zipfile import ZipFile

import mlflow
import numpy as np
import pandas as pd
import pytest
from mlflow.exceptions import MlflowException
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pipeline.test_install import UV, installed_copy, wheel
from pipeline.test_processes import is_listening, post, wait_for
from projects import REPOSITORY, client, command, contents, environment, plots_csv, shell
from stored.test_stored import VERSIONS, assert_same

import aerotrait
from aerotrait.core.processes import stop_gently
from aerotrait.tracking import carried, carrying

STORED = REPOSITORY / "tests/stored"
# Each job is a model, its input, its output and the packages that it may import.
PREDICT = """
import json, sys
from importlib.machinery import PathFinder

libraries, jobs = sys.argv[1], json.loads(sys.argv[2])
allowed = set()

class Only(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if path is None and name in allowed:
            path = [libraries]
        return PathFinder.find_spec(name, path, target)

    @staticmethod
    def find_distributions(*_):
        return PathFinder.find_distributions(Context(name=_[0].name, path=[libraries]))

if libraries:
    from importlib.metadata import DistributionFinder
    Context = DistributionFinder.Context
    sys.meta_path[sys.meta_path.index(PathFinder)] = Only
for model, given, answer, packages in jobs:
    allowed |= set(packages)
    import mlflow.pyfunc, pandas as pd
    table = mlflow.pyfunc.load_model(model).predict(pd.read_parquet(given))
    pd.DataFrame(table).to_parquet(answer)
import importlib.util
assert importlib.util.find_spec("aerotrait") is None
"""


def unpacked(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder)
    return folder / "project", folder / "expected"


def pins(model):
    return (model / "requirements.txt").read_text(encoding="utf-8").split()


def installed_by(lines, owners):
    """The packages that pip would install for these requirements."""
    names, queue = set(), list(map(Requirement, lines))
    while queue:
        own = queue.pop()
        if (name := canonicalize_name(own.name)) not in names:
            names.add(name)
            try:
                needs = map(Requirement, requires(name) or ())
            except PackageNotFoundError:
                continue
            queue += [each for each in needs if not each.marker or each.marker.evaluate()]
    return [top for top, own in owners.items() if names & set(map(canonicalize_name, own))]


def predictions(python, jobs, folder, libraries=""):
    """Of models and their inputs, in a process that has no PYTHONPATH and no working folder."""
    owners = packages_distributions() if libraries else {}
    listed = [
        [str(model), str(given), str(folder / f"{n}.parquet"), installed_by(pins(model), owners)]
        for n, (model, given) in enumerate(jobs)
    ]
    flags = ["-I", "-S"] if libraries else ["-I"]
    shell(folder, python, *flags, "-c", PREDICT, libraries, json.dumps(listed))
    return [pd.read_parquet(answer) for _, _, answer, _ in listed]


@pytest.mark.slow
def test_models_of_today_and_of_before_run_on_their_requirements_alone(
    finished, tmp_path, monkeypatch
):
    project, expected = unpacked(STORED / "recipes/b8b61ef.tar.xz", tmp_path)
    with pytest.raises(aerotrait.AerotraitError, match="own_estimator"):
        monkeypatch.delitem(sys.modules, "own_estimator", raising=False)
        aerotrait.export_model("own/1", tmp_path / "own", project=project)
    monkeypatch.syspath_prepend(STORED / "recipes")
    names = ["yield", "lodging", "own"]
    exported = [aerotrait.export_model(f"{n}/1", tmp_path / n, project=project) for n in names]
    registered = shutil.copytree(finished / "models/trained/height", tmp_path / "a model")
    before = contents(registered)
    jobs = [(registered, finished / "data/features/march.parquet")]
    jobs += [(model, expected / f"{model.name}-1-features.parquet") for model in exported]

    height, *answers = predictions(sys.executable, jobs, tmp_path, sysconfig.get_path("purelib"))
    np.testing.assert_allclose(height["value"], plots_csv(finished)["height"], rtol=1e-6)
    for name, answer in zip(names, answers, strict=True):
        assert_same(answer, pd.read_parquet(expected / f"{name}-1-answers.parquet"))
    assert contents(registered) == before
    assert not {"numba", "scikit-learn"} & {pin.partition("==")[0] for pin in pins(registered)}
    # The registry's own versions no longer ask for aerotrait either.
    for file in [*project.glob("mlruns/*/*/artifacts/model/*.*"), *registered.glob("*.*")]:
        assert b"aerotrait=" not in file.read_bytes()


def test_carried_code_hides_nothing_and_an_installed_aerotrait_answers(finished, monkeypatch):
    folder = finished / "models/trained/height"
    with ZipFile(folder / "code.zip") as code:
        (top,) = {name.partition("/")[0] for name in code.namelist()}
    assert top.startswith("aerotrait_")
    monkeypatch.setattr(sys, "path", [*sys.path])
    loaded = mlflow.pyfunc.load_model(folder)._model_impl
    assert type(loaded).__module__ == "aerotrait.tracking.packaged"


def test_a_users_package_travels_with_what_it_imports(tmp_path, monkeypatch):
    (tmp_path / "lab").mkdir()
    texts = {
        "lab/__init__.py": "from . import kernels",
        "lab/kernels.py": "import json, lab_tools\nfrom scipy import linalg",
        "lab_tools.py": "try:\n    import not_installed\nexcept ImportError:\n    pass",
    }
    for name, text in {**texts, "unrelated.py": ""}.items():
        (tmp_path / name).write_bytes(text.encode())
    monkeypatch.syspath_prepend(tmp_path)
    files, libraries, missing = carrying._users_code({"lab", "builtins"})
    assert files == {name: text.encode() for name, text in texts.items()}
    assert (libraries, missing) == ({"scipy"}, [])

    (archive := tmp_path / carried.USERS_CODE).write_bytes(carrying._archive(files))
    carried._require_same_code(archive)
    (tmp_path / "lab/kernels.py").write_bytes(b"another = 1")
    with pytest.raises(MlflowException, match=r"lab/kernels\.py"):
        carried._require_same_code(archive)


def test_a_package_that_came_from_a_folder_is_never_asked_of_an_index(tmp_path, monkeypatch):
    about = tmp_path / "site-packages/lab-1.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_bytes(b"Name: lab\nVersion: 1.0\n")
    (about.parent / "lab.py").write_bytes(b"")
    monkeypatch.syspath_prepend(about.parent)
    monkeypatch.setattr(carrying, "_distributions", lambda: {"lab": ["lab"]})
    assert carrying._users_code({"lab"}) == ({}, {"lab"}, [])
    (about / "direct_url.json").write_bytes(b'{"url": "file:///lab"}')
    assert carrying._users_code({"lab"}) == ({"lab.py": b""}, set(), [])


def test_an_export_overwrites_nothing(project):
    before = contents(project / "expectations")
    refused = command(project, "models", "height", "--export", "expectations")
    assert (refused.exit_code, "exists already" in refused.output) == (1, True)
    assert contents(project / "expectations") == before
    assert "no version 7" in command(project, "models", "height/7", "--export", "new").output
    assert len(client(project).search_model_versions()) == 2


@pytest.mark.slow
@pytest.mark.thorough
def test_exports_of_an_installed_wheel_install_and_serve_in_a_clean_environment(tmp_path):
    project, expected = unpacked(STORED / "0b11a8f.tar.xz", tmp_path)
    script = f"for n, v in {[*VERSIONS]}: aerotrait.export_model(f'{{n}}/{{v}}', f'../{{n}}-{{v}}')"
    env = installed_copy(wheel, tmp_path)
    shell(project, "python", "-c", f"import aerotrait\n{script}", env=env)
    shutil.rmtree(project)
    models, home = [tmp_path / f"{name}-{n}" for name, n in VERSIONS], tmp_path / "clean"
    shell(tmp_path, sys.executable, "-m", "venv", "--without-pip", home)
    wanted = [f"--requirement={model / 'requirements.txt'}" for model in models]
    shell(tmp_path, *UV, "pip", "install", "--python", home, *wanted)
    scripts = Path(sysconfig.get_paths("venv", {"base": home, "platbase": home})["scripts"])

    jobs = [(model, expected / f"{model.name}-features.parquet") for model in models]
    for model, answer in zip(models, predictions(scripts / "python", jobs, tmp_path), strict=True):
        assert_same(answer, pd.read_parquet(expected / f"{model.name}-answers.parquet"))

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = {key: value for key, value in environment(scripts).items() if key != "PYTHONPATH"}
    words = ["models", "serve", "-m", ".", "--env-manager", "local", "--port", str(port)]
    server = subprocess.Popen([scripts / "mlflow", *words], cwd=models[0], env=env)
    try:
        wait_for(lambda: is_listening(port), server)
        rows = pd.read_parquet(jobs[0][1]).to_json(orient="split", double_precision=15)
        served = post(f"http://127.0.0.1:{port}/invocations", f'{{"dataframe_split": {rows}}}')
    finally:
        stop_gently(server, 10)
    stored = pd.read_parquet(expected / f"{models[0].name}-answers.parquet")
    np.testing.assert_allclose(pd.DataFrame(served["predictions"])["value"], stored["value"], 1e-6)
