"""Every public function says what it takes and gives, and its example runs."""

import doctest
import inspect
import re
import shutil

import pytest

import aerotrait

pytestmark = pytest.mark.xdist_group("varieties")

PUBLIC = {name: getattr(aerotrait, name) for name in aerotrait.__all__ if name != "AerotraitError"}
PUBLIC |= {
    f"Project.{name}": method
    for name, method in inspect.getmembers(aerotrait.Project, inspect.isfunction)
    if not name.startswith("_")
}
every_function = pytest.mark.parametrize("name", PUBLIC)


@every_function
def test_the_parameters_and_the_result_are_described(name):
    text, signature = inspect.getdoc(PUBLIC[name]), inspect.signature(PUBLIC[name])
    section = text.partition("Parameters\n----------\n")[2].partition("\n\n")[0]
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: :.*)?$", section, re.MULTILINE)
    described = [each for entry in entries for each in entry.split(", ")]
    assert described == [each for each in signature.parameters if each != "self"]
    assert ("Returns\n" in text) == (signature.return_annotation is not None)


@every_function
def test_the_example_runs_beside_the_project(name, selected, tmp_path, monkeypatch):
    shutil.copytree(selected, tmp_path / "nursery")
    monkeypatch.chdir(tmp_path)
    # A server would run until interrupted. test_processes.py starts real ones.
    monkeypatch.setattr("aerotrait.api.servers._require_free", lambda port: None)
    monkeypatch.setattr("aerotrait.api.servers._run_mlflow", lambda *_: None)
    monkeypatch.setattr("aerotrait.editor.server.Running.wait", lambda self: None)
    text = inspect.getdoc(PUBLIC[name])
    example = doctest.DocTestParser().get_doctest(text, {"aerotrait": aerotrait}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed
    assert {path.name for path in tmp_path.iterdir()} <= {"nursery", "farm", "lodging", "book.csv"}
