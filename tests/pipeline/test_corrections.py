"""One corrected cell costs its own trait's work, and gives what a fresh run gives."""

import shutil

import pandas as pd
import pytest
from projects import BOOK, command, contents

from aerotrait.report import shelf
from aerotrait.varieties import analysis

STAGES = ("scan", "validate simulated", "gather", "analyse simulated", "score march")
STAGES += ("select best", "report")


def run(project):
    for stage in STAGES:
        result = command(project, "stage", *stage.split())
        assert result.exit_code == 0, result.output
    files = contents(project / "outputs") | contents(project / "data/samples")
    # These say when they were written.
    dated = (".xlsx", ".gpkg", ".written.json")
    return {file: own for file, own in files.items() if not file.name.endswith(dated)}


@pytest.mark.xdist_group("varieties")
def test_only_the_corrected_trait_is_analysed_and_nothing_differs(selected, tmp_path, monkeypatch):
    project = shutil.copytree(selected, tmp_path / "corrected")
    book = pd.read_csv(project / BOOK)
    book.loc[book["PH"].first_valid_index(), "PH"] *= 1.05
    book.to_csv(project / BOOK, index=False)
    traits, figures, analyse, save = [], [], analysis.analyse_trait, shelf.save_figure
    monkeypatch.setattr(analysis, "analyse_trait", lambda *a: traits.append(a[1]) or analyse(*a))
    monkeypatch.setattr(shelf, "save_figure", lambda *a, **k: figures.append(a) or save(*a, **k))
    monkeypatch.setattr("matplotlib.layout_engine.ConstrainedLayoutEngine.execute", lambda *_: None)
    corrected = run(project)
    assert (traits, figures) == (["height"], [])
    estimates = "outputs/trials/simulated/varieties.csv"
    assert (project / estimates).read_bytes() != (selected / estimates).read_bytes()
    shutil.rmtree(project / ".aerotrait")
    assert run(project) == corrected
    assert "spad" in traits
    assert figures
