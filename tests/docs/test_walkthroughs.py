"""The pages that a user follows, block by block, on a small simulated survey.

Commands run in this process, and `dvc repro` as its stages in order. The search is cut down.
"""

import json
import os
import shutil
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import mlflow
import pandas as pd
import pytest
from docs.pages import blocks, run_python
from projects import QUICK, aliases, command, plots_csv, shell, succeed

from aerotrait.examples.soybean import simulate
from aerotrait.settings.schema.simulation import Simulation

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("docs")]


def write_survey(folder, day, seed):
    """The files that the first trial lists, and the planted heights."""
    made, flight = folder.with_name(f"made{seed}"), folder / "flights" / day
    size = Simulation(rows=8, ranges=8, measured=50, resolution_m=0.1)
    simulate(size, seed, made, made, made)
    flight.mkdir(parents=True)
    shutil.move(made / "multispectral.tif", flight / "ortho.tif")
    shutil.move(made / "dsm.tif", flight)
    plots = gpd.read_file(made / "plots.geojson").rename(columns={"plot": "PLOT"})
    plots.to_file(folder / "plots.shp")
    book = pd.read_csv(made / "field_book.csv").rename(columns={"plot": "PLOT", "PH": "HT"})
    book[["PLOT", "HT"]].to_excel(folder / "field_book.xlsx", index=False)
    return pd.read_csv(made / "truth.csv", dtype={"plot": str}).set_index("plot")["height"]


def follow(page, start):
    """Do what each block of a page says, and give the names that its Python leaves."""
    names = {}
    with chdir(start):
        for block in blocks("sh", "python", page=page):
            if block.language == "python":
                run_python(block, names)
            else:
                for words in block.commands():
                    run(*words)
    return names


def run(program, *words):
    if program == "cd":
        os.chdir(*words)
        quick = {"experiments": {**QUICK, "groups": {"G": ["bands", "dsm"]}}}
        with Path("params.yaml").open("a", encoding="utf-8") as params:
            params.write(f"defaults: {json.dumps(quick)}\n")
    elif (program, *words) in (("aerotrait", "run"), ("dvc", "repro")):
        succeed(Path.cwd())
    elif program == "aerotrait":
        result = command(Path.cwd(), *words)
        assert result.exit_code == 0 and "Still open" not in result.output, result.output
    else:
        shell(Path.cwd(), program, *words)


@pytest.fixture(scope="module")
def first_trial(tmp_path_factory):
    """The user's folder after the first trial, and the planted heights."""
    home = tmp_path_factory.mktemp("manual")
    truth = write_survey(home / "survey", "2025-07-26", seed=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTRAIT_CORES", "1")
        follow("first-trial.md", home)
    return home, truth


def agreement(table, column, truth):
    assert sorted(table["plot_id"]) == sorted(truth.index)
    return table.set_index("plot_id")[column].corr(truth)


def test_the_first_trial_maps_every_plot(first_trial):
    home, truth = first_trial
    assert agreement(plots_csv(home / "north25", "north25"), "height", truth) > 0.7
    assert (home / "north25/outputs/report.html").is_file()
    chosen = pd.read_csv(home / "north25/outputs/selections/best/selection.csv")
    assert chosen["height"].corr(chosen["rank"]) > 0.9
    assert shell(home / "north25", "git", "status", "--porcelain").stdout == ""


def test_the_notebook_predicts_every_plot(first_trial):
    home, truth = first_trial
    names = follow("python.md", home)
    assert agreement(names["predicted"].reset_index(), "value", truth) > 0.7
    assert agreement(names["scored"], "height", truth) > 0.7
    assert len(pd.read_csv(home / "features.csv")) == len(truth)


def test_next_season_is_scored_without_training(first_trial, tmp_path, monkeypatch):
    project = shutil.copytree(first_trial[0] / "north25", tmp_path / "north25")
    truth = write_survey(tmp_path / "survey26", "2026-07-23", seed=2)
    (tmp_path / "survey26/field_book.xlsx").unlink()
    # A user's own session finds the mlflow.db of its folder, but this process has seen others.
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project / 'mlflow.db'}")
    mlflow.set_tracking_uri(os.environ["MLFLOW_TRACKING_URI"])
    try:
        follow("next-season.md", project)
        names = follow("manage-models.md", project)
    finally:
        mlflow.set_tracking_uri(None)
    table = plots_csv(project, "north26")
    assert agreement(table, "height", truth) > 0.7
    assert aliases(project, "height") == {"champion": 1, "challenger": 1}
    assert names["predicted"]["value"].tolist() == pytest.approx(table["height"].tolist(), rel=1e-4)
