"""The one stage that extracts every flight that has changed."""

import re
import shutil

import geopandas as gpd
import pandas as pd
import pytest
import rasterio
from projects import FLIGHT, command, contents, editing

from aerotrait.api.check import check
from aerotrait.core import parallel
from aerotrait.pipeline import extract
from aerotrait.pipeline.scan import scan
from aerotrait.settings.project import ProjectFolder


def fly(project, *names):
    """Flights of the DSM alone, multiplied by 1, 2, 3 and so on."""
    with editing(project) as params:
        for name in names:
            file = f"data/flights/{name}.tif"
            shutil.copy(project / FLIGHT / "dsm.tif", project / file)
            with rasterio.open(project / file, "r+") as raster:
                raster.write(raster.read() * len(params["flights"]))
            params["flights"][name] = {"trial": "simulated", "date": "2024-04-15", "dsm": file}


def stage(project):
    """The flights that it extracted, and its result."""
    assert command(project, "stage", "scan").exit_code == 0
    result = command(project, "stage", "extract")
    return re.findall(r"^(\w+): \d+ features", result.output, re.MULTILINE), result


def stored(project):
    return contents(project / "data/features"), contents(project / "outputs/flights")


def test_only_a_new_flight_or_a_spoilt_result_is_extracted_even_without_the_cache(project):
    shutil.rmtree(project / ".aerotrait")
    assert stage(project)[0] == []
    fly(project, "april")
    assert stage(project)[0] == ["april"]
    whole = stored(project)
    (project / "data/features/april.parquet").write_bytes(b"spoilt")
    assert stage(project)[0] == ["april"]
    shutil.rmtree(project / "outputs/flights/april")
    assert stage(project)[0] == ["april"]
    assert stored(project) == whole


def test_a_flight_that_params_no_longer_has_is_cleared_away(project):
    before = stored(project)
    fly(project, "april")
    stage(project)
    with editing(project) as params:
        del params["flights"]["april"]
    assert stage(project)[0] == []
    assert stored(project) == before


def test_bad_flights_are_all_named_and_lose_no_other(project):
    fly(project, "a", "b", "c")
    for name in "ab":
        (project / f"data/flights/{name}.tif").write_bytes(b"no picture")
    done, result = stage(project)
    assert (done, result.exit_code) == (["c"], 1)
    assert re.findall(r"Flight (\w+):", result.output) == ["a", "b"]
    fly(project, "a", "b")
    assert stage(project)[0] == ["a", "b"]


def test_an_interruption_loses_only_the_flight_in_hand(project, monkeypatch):
    def review(mosaics, table, folder, **options):
        if folder.name == "b":
            raise KeyboardInterrupt
        real(mosaics, table, folder, **options)

    fly(project, "a", "b", "c")
    real = extract.write_review
    with monkeypatch.context() as patch:
        patch.setattr(extract, "write_review", review)
        assert stage(project)[0] == ["a"]
    assert stage(project)[0] == ["b", "c"]


@pytest.mark.slow
def test_flights_side_by_side_give_the_same_files_notes_and_errors(project, tmp_path, monkeypatch):
    fly(project, "a", "b", "c", "d")
    (project / "data/flights/c.tif").write_bytes(b"no picture")
    other = shutil.copytree(project, tmp_path / "other")
    in_turn = stage(project)[1].output
    monkeypatch.setenv("AEROTRAIT_CORES", "2")
    monkeypatch.setattr(parallel, "_WORTH_STARTING_S", 0)
    monkeypatch.setattr(parallel, "_BYTES_A_PROCESS", 1)
    here, real = [], extract.write_review
    monkeypatch.setattr(extract, "write_review", lambda *a, **k: here.append(real(*a, **k)))
    assert stage(other)[1].output == in_turn.replace(project.name, other.name)
    assert len(here) == 1
    assert stored(other) == stored(project)
    a, d = (pd.read_parquet(other / f"data/features/{name}.parquet") for name in "ad")
    assert list(d["dsm_range"] / a["dsm_range"]) == pytest.approx([4] * 100, rel=1e-4)


@pytest.mark.slow
def test_flights_checked_side_by_side_give_the_same_findings(project, monkeypatch):
    fly(project, "a", "b", "c", "d")
    (project / "data/flights/c.tif").write_bytes(b"no picture")
    in_turn = check(project=project)
    pictures = [file.read_bytes() for file in in_turn.pictures]
    monkeypatch.setenv("AEROTRAIT_CORES", "2")
    monkeypatch.setattr(parallel, "_WORTH_STARTING_S", 0)
    monkeypatch.setattr(parallel, "_BYTES_A_PROCESS", 1)
    assert check(project=project) == in_turn
    assert [file.read_bytes() for file in in_turn.pictures] == pictures
    assert [file.stem for file in in_turn.pictures] == ["march", "a", "b", "d"]
    assert any(problem.startswith("Flight c:") for problem in in_turn.problems)


def test_plots_that_changed_are_read_again(project):
    fly(project, "a")
    stage(project)
    file = next((project / "data/plots").rglob("*.geojson"))
    gpd.read_file(file)[:60].to_file(file)
    stage(project)
    assert len(pd.read_parquet(project / "data/features/a.parquet")) == 60


def test_a_receipt_is_of_the_plan_that_was_extracted_and_not_of_a_later_one(project, monkeypatch):
    def scanned_meanwhile(*arguments, **options):
        with editing(project) as params:
            params["flights"]["a"]["dsm"] = "data/flights/b.tif"
        scan(ProjectFolder.at(project))
        real(*arguments, **options)

    fly(project, "a", "b")
    with editing(project) as params:
        del params["flights"]["b"]
    real, file = extract.write_review, project / "data/features/a.parquet"
    with monkeypatch.context() as patch:
        patch.setattr(extract, "write_review", scanned_meanwhile)
        stage(project)
    before = pd.read_parquet(file)["dsm_range"]
    assert stage(project)[0] == ["a"]
    assert list(pd.read_parquet(file)["dsm_range"] / before) == pytest.approx([2] * 100, rel=1e-4)
