"""Models of b8b61ef with masks, texture, kernels, forests and a user's estimator, and new ones."""

import io
import json
import logging
import os
import re
import shutil
import tarfile
import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from pipeline.conftest import _one_core_and_no_terminal  # noqa: F401
from projects import command, contents, editing, plots_csv
from stored.test_stored import EXPECTED, assert_cards_open_whole, assert_same, versions

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.pipeline import identity
from aerotrait.settings.plans import TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.search import Search
from aerotrait.tracking.card import CARD, CONTENT, Card

RECIPES = Path(__file__).with_name("recipes")
NAMES = ["yield", "lodging", "own"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    with tarfile.open(RECIPES / "b8b61ef.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.syspath_prepend(RECIPES)
    return tmp_path / "project"


def stages(project, *lines):
    results = [command(project, "stage", *line.split()) for line in lines]
    output = "".join(result.output for result in results)
    assert not any(result.exit_code for result in results), output
    return output


def test_each_model_answers_the_same_from_a_bare_folder_and_on_a_map(project):
    assert_cards_open_whole(project)
    for name in NAMES:
        model = mlflow.pyfunc.load_model(shutil.copytree(f"models/trained/{name}", f"../{name}"))
        features = pd.read_parquet(EXPECTED / f"{name}-1-features.parquet")
        assert_same(
            model.predict(features), pd.read_parquet(EXPECTED / f"{name}-1-answers.parquet")
        )
    aerotrait.score(
        [f"{name}/1" for name in NAMES], ["july"], "outputs/maps/now", recalibrate=False
    )
    expected = pd.read_csv(EXPECTED / "plots.csv")[[*NAMES, "yield_lower", "own_upper"]]
    assert_same(plots_csv(project, "now"), expected)


def test_opening_the_store_changes_nothing_for_the_process(project):
    before = dict(os.environ), logging.getLogger("mlflow").level
    versions()
    assert (dict(os.environ), logging.getLogger("mlflow").level) == before


def test_a_card_outlasts_stricter_rules_but_no_setting_is_skipped(project):
    content = project / "models/trained/yield" / CONTENT
    card = read_json(content / CARD)
    card["recipe"]["texture"]["window_px"] = 4  # params.yaml may not say so
    write_json(card, content / CARD)
    assert Card.read(content).recipe.texture.window_px == 4
    card["recipe"]["mask"]["layers"]["rgb"]["blur_m"] = 1
    write_json(card, content / CARD)
    with pytest.raises(AerotraitError, match="blur_m"):
        Card.read(content)


def test_only_the_paths_that_format_1_knew_name_our_estimators():
    assert not check_search(Search(algorithms="aerotrait.modelling.kernels.WeightedRidge"), False)
    assert check_search(
        Search(algorithms="aerotrait.modelling.search.kernels.WeightedRidge"), False
    )


def test_upgrading_keeps_a_model_and_forcing_it_makes_no_new_version(project, monkeypatch):
    monkeypatch.setattr(identity, "METHOD", 1)  # that of the archive: another trains anew
    before, registered = contents(project / "models/trained"), versions()
    assert identity.is_current(ProjectFolder(), "yield")
    stages(project, "scan")
    assert "Comparing" not in stages(project, "train yield", "train lodging", "register")
    assert contents(project / "models/trained") == before

    assert "Comparing" in stages(project, "train lodging", "register")
    assert versions() == registered
    texts = b"".join(map(unpacked, contents(project / "models/trained/lodging" / CONTENT).values()))
    assert b"KNeighborsClassifier" in texts
    assert not re.findall(rb"aerotrait\.[\w.]+", texts)
    assert not re.findall(rb"Neighbours|Network|Wrapped|Preparation|Decoding|Calibration", texts)
    features = pd.read_parquet(EXPECTED / "lodging-1-features.parquet")
    answers = mlflow.pyfunc.load_model("models/trained/lodging").predict(features)
    assert_same(answers, pd.read_parquet(EXPECTED / "lodging-1-answers.parquet"))


def unpacked(data):
    """A file's bytes, with those of the archives in it. NumPy pads its text with zeros."""
    if not zipfile.is_zipfile(io.BytesIO(data)):
        return data.replace(b"\0", b"")
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return b" ".join(unpacked(archive.read(name)) for name in archive.namelist())


def test_identity_follows_samples_settings_and_method_and_not_their_bytes(project, monkeypatch):
    def digest():
        stages(project, "scan")
        plan = TrainingPlan.read(ProjectFolder(), "yield")
        return identity._identity(ProjectFolder(), plan)["digest"]

    file = project / "data/samples/yield/features.parquet"
    features, seen = read_parquet(file), [digest()]
    write_parquet(features.map(lambda value: np.nextafter(value, 9)), file)
    seen.append(digest())
    read_parquet(file).to_parquet(file, compression="gzip")
    about = file.with_name("about.json")
    about.write_text(json.dumps(read_json(about)), encoding="utf-8")
    assert digest() == seen[-1]
    with editing(project) as params:
        params["experiments"]["yield"]["level"] = 0.8
    seen.append(digest())
    monkeypatch.setattr(identity, "METHOD", 99)
    assert len({*seen, digest()}) == 4
