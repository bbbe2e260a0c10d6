"""A blank, a refusal or a warning names its true cause, once."""

import shutil

import pandas as pd
import pytest
import rasterio
from projects import FLIGHT, TRUTH, command, editing, plots_csv

DAYS = {"feb": "02-20", "march": "03-15", "april": "04-05"}


def stages(project, *names):
    results = [command(project, "stage", *name.split()) for name in names]
    assert not any(own.exit_code for own in results), [own.output for own in results]
    return "".join(own.output for own in results)


@pytest.fixture(scope="module")
def season(finished, tmp_path_factory):
    """A model of one flight, and one of three. Next year's mosaics have no known scale."""
    project = shutil.copytree(finished, tmp_path_factory.mktemp("season") / "project")
    with rasterio.open(project / FLIGHT / "multispectral.tif") as source:
        counts = (source.read(masked=True) * 30000).filled(0).astype("uint16")
        profile = source.profile | {"dtype": "uint16", "nodata": 0, "predictor": 1}
    with rasterio.open(project / "data/flights/raw.tif", "w", **profile) as target:
        target.write(counts)
    with editing(project) as params:
        trial, stack = params["trials"]["simulated"], params["flights"]["march"]["multispectral"]
        trial["sown"], raw = "2024-01-10", stack | {"file": "data/flights/raw.tif"}
        params["trials"]["next"] = {"plots": dict(trial["plots"]), "sown": "2025-01-10"}
        params["flights"] = {
            f"{name}{year}": {"trial": own, "date": f"{year}-{day}", "multispectral": dict(layer)}
            for own, year, layer in (("simulated", 2024, stack), ("next", 2025, raw))
            for name, day in DAYS.items()
        }
        params["defaults"]["flights"] = {"check_position": False}
        params["flights"]["april2024"]["exclude"] = {
            "ids": ["1003", "01004"],
            "reasons": {"01004": "shadow"},
        }
        params["features"] = {"indices": ["ndvi"], "statistics": ["mean"]}
        params["defaults"]["experiments"] |= {"groups": {"own": ["bands"]}, "algorithms": ["plsr"]}
        params["experiments"] = {
            "day": {"trait": "spad", "flights": ["march2024"]},
            "whole": {"trait": "spad", "flights": "simulated", "season": {"line_up": False}},
        }
        params["maps"] = {"all": {"flights": "simulated", "models": ["day/1", "whole/1"]}}
    extracts = [f"extract {name}2024" for name in DAYS]
    stages(project, "scan", "validate simulated", *extracts, "gather", "train day", "train whole")
    stages(project, "register", "score all")
    return project


def test_every_blank_value_has_its_reason(season):
    table = plots_csv(season, "all").set_index(["flight", "plot_id"])
    for model in ("day", "whole"):
        assert table[model].isna().equals(table[f"{model}_left_out"].notna())
    assert table.loc[("april2024", "1003"), "day_left_out"] == "excluded"
    assert table.loc[("april2024", "1003"), "whole_left_out"] == "excluded from flight april2024"
    assert table.loc[("april2024", "1004"), ["day_left_out", "whole_left_out"]].tolist() == [
        "excluded (shadow)",
        "excluded from flight april2024 (shadow)",
    ]
    assert "row of flight april2024" in table.loc[("feb2024", "1001"), "whole_left_out"]


def test_a_trial_stands_for_its_flights_and_an_unknown_scale_is_named(season, tmp_path):
    for _ in range(2):  # the second time, the features are cached and give no warning
        done = command(season, "score", "--model", "whole/1", "--flights", "next", "-o", tmp_path)
        error = done.output.split("Error:")[1]
        assert "Flight feb2025 lacks features, and so do march2025, april2025" in error
        assert "The scale of data/flights/raw.tif is unknown" in error
        assert "missing layer" not in error


def test_training_names_an_unknown_scale_too(season, tmp_path):
    project = shutil.copytree(season, tmp_path / "copy")
    with editing(project) as params:
        params["trials"]["next"]["records"] = params["trials"]["simulated"]["records"]
        params["experiments"] = {"day": {"trait": "spad", "flights": ["feb2025"]}}
    stages(project, "scan", "extract feb2025")
    assert "scale of data/flights/raw.tif is unknown" in command(project, "stage", "gather").output


def test_an_adapted_map_warns_once(season, tmp_path):
    project = shutil.copytree(season, tmp_path / "copy")
    truth = pd.read_csv(project / TRUTH)[:30]
    book = pd.DataFrame({"plot": truth["plot"], "SPAD": truth["spad"] + 8})
    lines = pd.read_csv(project / TRUTH)[["plot"]].assign(line=lambda own: own["plot"].astype(str))
    lines.loc[:29, "line"] = list("abc") * 10
    lines.merge(book, how="left").to_csv(project / "data/records/next.csv", index=False)
    with editing(project) as params:
        records = {"file": "data/records/next.csv", "id": "plot", "tags": {"variety": "line"}}
        params["trials"]["next"]["records"] = records
        params["flights"]["feb2025"]["multispectral"]["scale"] = 1 / 30000
        params["maps"] = {"next": {"flights": ["feb2025"], "models": ["day/1"]}}
    output = stages(project, "scan", "validate next", "register", "score next")
    assert output.count("the measured plots are of only a, b, c") == 1
