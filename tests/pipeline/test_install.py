"""aerotrait as users install it: away from this checkout."""

import shutil
import sys
import sysconfig

import pytest
from projects import QUICK, REPOSITORY, commit, editing, environment, plots_csv, shell

import aerotrait
from aerotrait.examples.studies import project_files

UV = (sys.executable, "-m", "uv")


def wheel(source):
    shell(source, *UV, "build", "--quiet", "--wheel", "--out-dir", "dist")
    return next((source / "dist").glob("*.whl"))


def git_url(source):
    shell(source, "git", "init", "--quiet")
    commit(source)
    return f"git+{source.as_uri()}"


def installed_copy(distribute, tmp_path):
    """The variables of a shell that has aerotrait installed in that way."""
    source, home = tmp_path / "source", tmp_path / "environment"
    shutil.copytree(REPOSITORY / "src", source / "src")
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    shell(tmp_path, sys.executable, "-m", "venv", "--without-pip", home)
    shell(tmp_path, *UV, "pip", "install", "--python", home, "--no-deps", distribute(source))
    shutil.rmtree(source)
    # The dependencies are borrowed from this environment, which saves installing a gigabyte.
    places = sysconfig.get_paths("venv", {"base": home, "platbase": home})
    with open(f"{places['purelib']}/borrowed.pth", "w", encoding="utf-8") as stream:  # noqa: PTH123
        stream.write(sysconfig.get_path("purelib"))
    env = environment()
    env["PATH"] = places["scripts"] + (";" if sys.platform == "win32" else ":") + env["PATH"]
    env.pop("PYTHONPATH", None)

    where = shell(tmp_path, "python", "-c", "import aerotrait; print(aerotrait.__file__)", env=env)
    assert where.stdout.startswith(str(home))
    return env


@pytest.mark.slow
@pytest.mark.parametrize("distribute", [wheel, git_url])
def test_the_example_runs_from_an_installed_copy(distribute, tmp_path):
    env = installed_copy(distribute, tmp_path)
    shell(tmp_path, "aerotrait", "init", "study", "--example", "soybean-traits", env=env)
    if distribute is git_url:
        assert "No problems" in shell(tmp_path / "study", "aerotrait", "check", env=env).stdout
        return  # it installs the same files as the wheel
    with editing(tmp_path / "study") as params:
        params["simulate"]["soybean-traits"] = {"rows": 8, "ranges": 8, "resolution_m": 0.1}
        params["defaults"]["experiments"] |= QUICK
    shell(tmp_path / "study", "aerotrait", "run", env=env)
    assert plots_csv(tmp_path / "study")[["spad", "height"]].notna().sum().tolist() == [64, 64]


@pytest.mark.slow
def test_an_empty_project_runs_and_sends_no_usage_data(tmp_path):
    aerotrait.init(tmp_path)
    assert "no experiments" in (said := shell(tmp_path, "aerotrait", "run").stdout)
    assert "Warning" not in said
    assert shell(tmp_path, "dvc", "config", "core.analytics").stdout.strip() == "false"
    probe = "import aerotrait, mlflow.telemetry as t; print(t.get_telemetry_client())"
    plain = {key: value for key, value in environment().items() if "TELEMETRY" not in key}
    assert shell(tmp_path, "python", "-c", probe, env=plain).stdout.strip() == "None"


def test_the_repository_is_the_project_that_init_makes():
    for name, source in project_files("breeding-trial").items():
        own = (REPOSITORY / name).read_text(encoding="utf-8")
        if name.name == ".gitignore":
            own = own.partition("\n# Development")[0]
        assert own == source.read_text(encoding="utf-8"), f"copy {source} to {name}"


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine", encoding="utf-8")
    with pytest.raises(aerotrait.AerotraitError, match=r"already has params\.yaml"):
        aerotrait.init(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["params.yaml"]


def test_an_unknown_example_names_the_nearest(tmp_path):
    with pytest.raises(aerotrait.AerotraitError, match='"soybean-traits"'):
        aerotrait.init(tmp_path / "new", "soybean_traits")
    assert not (tmp_path / "new").exists()
