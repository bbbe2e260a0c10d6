"""A project is the same from any folder, even from inside another project."""

import shutil
from contextlib import chdir

import pandas as pd
import pytest
from projects import BOOK, contents, editing, plots_csv

import aerotrait

pytestmark = pytest.mark.xdist_group("varieties")


@pytest.fixture
def project(selected, tmp_path, monkeypatch):
    """Seen from a folder whose files of the same names would all be unreadable."""
    decoy = shutil.copytree(selected, tmp_path / "decoy")
    for file in filter(lambda path: path.is_file(), decoy.rglob("*")):
        file.unlink()
        file.write_bytes(b"\0")
    shutil.copytree(selected, tmp_path / "a copy")
    monkeypatch.chdir(decoy)
    monkeypatch.setenv("DVC_ROOT", str(decoy))
    before = contents(decoy)
    yield aerotrait.Project("../a copy")
    assert contents(decoy) == before


def table(project, path):
    return pd.read_csv(project.root / f"outputs/{path}.csv")


def test_the_frames_are_those_of_the_files(project):
    written, plots = plots_csv(project.root), project.plots()
    assert list(plots) == ["map", *written, "geometry"]
    assert plots["plot_id"].tolist() == written["plot_id"].tolist()
    assert plots["spad"].tolist() == pytest.approx(written["spad"].tolist())
    assert project.features()["plot_id"].tolist() == written["plot_id"].tolist()
    for name, frame in {"varieties": project.varieties(), "selection": project.selection()}.items():
        written = table(project, f"selections/best/{name}")
        assert list(frame) == ["selection", *written]
        assert frame["variety"].tolist() == written["variety"].tolist()
    held_out = table(project, "experiments/spad/predictions")
    rmse = ((held_out["observed"] - held_out["predicted"]) ** 2).mean() ** 0.5
    (row,) = project.accuracies().itertuples()
    assert (row.experiment, row.version, row.champion) == ("spad", 1, 1)
    assert row.rmse == pytest.approx(rmse)


def test_without_maps_and_selections_the_trials_answer(project):
    with editing(project.root) as params:
        del params["maps"], params["selections"]
    assert list(project.plots()) == ["trial", "plot_id", "geometry", "variety", "rep"]
    written = table(project, "trials/simulated/varieties")
    assert project.varieties()["estimate"].tolist() == written["estimate"].tolist()
    with pytest.raises(aerotrait.AerotraitError, match="has no selections"):
        project.selection()


def test_the_verbs_reuse_what_the_pipeline_stored(project, monkeypatch):
    def cached():
        return set((project.root / ".aerotrait/features").iterdir())

    with chdir(project.root), monkeypatch.context() as patch:
        patch.delenv("DVC_ROOT")
        inside, before = aerotrait.score("spad", "march"), cached()
    monkeypatch.setattr("aerotrait.datasets.trial.read_records", None)
    pd.testing.assert_frame_equal(project.score("spad", "march"), inside)
    assert cached() == before
    assert project.check().problems == []
    assert len(project.suggest("march", 5)) == 5
    project.promote("spad", 1)
    project.promote("spad", None)
    assert [(each.version, each.pinned) for each in project.models()] == [(1, False)]
    assert "Out of date" not in project.results()


def test_added_files_are_named_from_the_root_and_versioned(project, tmp_path):
    book = pd.read_csv(project.root / BOOK)[["plot"]].assign(lodging=range(60))
    book.to_csv(tmp_path / "scores.csv", index=False)
    project.add(["../scores.csv"])
    assert "file: data/records/simulated/scores.csv" in (project.root / "params.yaml").read_text()
    assert project.params.trials["simulated"].records[-1].file.is_file()


def test_mistakes_are_named(project, tmp_path):
    with pytest.raises(aerotrait.AerotraitError, match=r"no params\.yaml in"):
        aerotrait.Project(tmp_path)
    with pytest.raises(aerotrait.AerotraitError, match='Did you mean "march"'):
        project.features("marhc")
    shutil.rmtree(project.root / "outputs")
    with pytest.raises(aerotrait.AerotraitError, match=r"run\(\)"):
        project.plots()
    with editing(project.root) as params:
        params["flihgts"] = 1
    with pytest.raises(aerotrait.AerotraitError, match='Did you mean "flights"'):
        project.run(quiet=True)
