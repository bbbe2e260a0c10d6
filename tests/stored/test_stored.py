"""A project that an earlier release stored still opens, scores the same and carries on.

The expected values are that release's own, by design. When a test here fails, mend the code that
reads the project: making the archive again would hide what a user's upgrade will show.
"""

import json
import shutil
import tarfile
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest
from pipeline.conftest import _one_core_and_no_terminal  # noqa: F401
from projects import editing, plots_csv, repro, shell
from ruamel.yaml import YAML

import aerotrait
from aerotrait.core.formats import current_card
from aerotrait.core.tables import read_parquet
from aerotrait.settings.params import load_params
from aerotrait.tracking.card import Card

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
BOTH = {"champion", "challenger"}
# Each version's aliases, and whether it is pinned. params.yaml no longer trains `lodged`.
VERSIONS = {
    ("height", 1): ({"champion"}, True),
    ("height", 2): ({"challenger"}, False),
    **{(name, 1): (BOTH, False) for name in ("lodged", "lodging", "satellite", "yield")},
}
PLOT = ["trial", "plot_id", "flight"]
EXPECTED = Path("../expected")


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def project(request, tmp_path, monkeypatch):
    """The stored project, as the working folder."""
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def versions():
    return {(v.name, v.version): (set(v.aliases), v.pinned) for v in aerotrait.models()}


def assert_same(found, expected):
    """Columns may be added. The tolerance is for another processor's rounding."""
    pd.testing.assert_frame_equal(
        found[expected.columns], expected, check_dtype=False, rtol=1e-6, atol=1e-6
    )


def assert_same_plots(found):
    """Values, intervals, classes and domains. Ranks and z-scores are not a model's own."""
    expected = pd.read_csv(EXPECTED / "plots.csv", dtype={"plot_id": str}).set_index(PLOT)
    own = "(_lower|_upper|_probability_.*|_set|_in_domain|_dissimilarity|_measured|_out_of_fold)?"
    expected = expected.filter(regex=f"^(height|height_v2|yield|lodging|lodged){own}$")
    assert expected.shape == (120, 38)
    assert_same(found.set_index(PLOT).sort_index(), expected.sort_index())


def assert_within(given, read):
    """Every setting that was written is there after reading, though perhaps in a longer form."""
    if isinstance(given, dict):
        for key, value in given.items():
            assert_within(value, read[key])
    elif isinstance(given, list) and not isinstance(read[0] if given else None, dict):
        assert given == read
    elif not isinstance(given, list):
        assert given == read or read in ([given], [[given]]) or given in read.values()


def assert_cards_open_whole(project):
    """A key that leaves the schema fails here, until core/formats.py migrates it."""
    for file in project.glob("models/registry/*/*/data/content/card.json"):
        stored = current_card(json.loads(file.read_bytes()))
        assert_within(stored, Card.read(file.parent).model_dump(mode="json"))


def test_every_kind_of_model_is_stored(project):
    kinds = set()
    for member in project.glob("models/registry/*/*/data/content/estimator/member-*.npz"):
        with np.load(member) as arrays:
            stored = json.loads(arrays["header"].item())["predictor"]
        kind = stored.get("activation", stored["type"])
        kinds.add((kind, stored.get("link", "classes" if stored.get("n_classes") else "identity")))
    quantities = ("identity", "exp", "power", "nearest", "relu", "Trees", "Wrapped")
    assert kinds >= {(kind, "identity") for kind in quantities}
    assert kinds >= {(k, link) for k in ("identity", "Trees") for link in ("logistic", "softmax")}
    assert ("Wrapped", "classes") in kinds

    manifests = project.glob("models/registry/height/*/data/content/estimator/model.json")
    finals = [json.loads(path.read_bytes())["ensembles"][0] for path in manifests]
    winner, ensemble = sorted(({m["name"].split("/")[0] for m in f} for f in finals), key=len)
    assert len(winner) == 1
    assert ensemble >= {"random_forest", "xgboost", "lightgbm", "svr", "gaussian_process"}

    files = project.glob("models/registry/*/*/data/content/card.json")
    cards = {card["name"]: card for card in (json.loads(path.read_bytes()) for path in files)}
    assert cards["yield"]["season_axis"] and not cards["height"]["season_axis"]
    assert "satellite" in cards["satellite"]["metrics"]
    assert list(project.glob("data/scenes/trials/sentinel2/*/*.tif"))


def test_cards_open_whole(project):
    assert_cards_open_whole(project)


def test_params_open_whole(project):
    given = YAML(typ="safe").load(project / "params.yaml")
    for section, defaults in given.pop("defaults").items():
        given[section] = {name: defaults | own for name, own in given[section].items()}
    given["flights"] = {
        name: json.loads(json.dumps(flight).replace("{flight}", name))
        for name, flight in given["flights"].items()
    }
    assert_within(given, load_params().model_dump(mode="json", by_alias=True))
    assert aerotrait.check(pictures=False).problems == []


def test_tables_open_whole(project):
    tables = list(project.rglob("*.parquet"))
    assert {"validated", "features", "samples", "registry"} <= {p for t in tables for p in t.parts}
    for table in tables:
        assert_same(read_parquet(table), pd.read_parquet(table))


@pytest.mark.parametrize(
    "lost", [(), ("mlruns",), ("mlruns", "mlflow.db")], ids=["moved", "no files", "no store"]
)
def test_every_version_scores_the_same(project, lost, monkeypatch):
    for path in map(Path, lost):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert versions() == VERSIONS

    models = ["height", "height/2", "yield", "lodging", "lodged"]
    aerotrait.score(models, ["june", "july"], "outputs/maps/now", recalibrate=False)
    assert_same_plots(plots_csv(project, "now"))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{project / 'mlflow.db'}")
    for name, number in VERSIONS:
        model = mlflow.pyfunc.load_model(f"models:/{name}/{number}")
        features = pd.read_parquet(EXPECTED / f"{name}-{number}-features.parquet")
        answers = pd.read_parquet(EXPECTED / f"{name}-{number}-answers.parquet")
        assert_same(model.predict(features), answers)


@pytest.mark.slow
def test_dvc_repro_carries_on(project):
    shell(project, "git", "init", "--quiet")
    # Whatever the code has changed, one model is then trained, and both maps are drawn.
    with editing(project) as params:
        params["experiments"]["height"]["algorithms"] = ["bayesian_ridge"]
    shutil.rmtree("outputs/maps")
    parcels = pd.read_csv(EXPECTED / "parcels.csv").drop(columns="scene")

    assert "train@height" in repro(project, plain=True)
    after = versions()
    assert after.keys() >= VERSIONS.keys()
    assert after["height", 1] == ({"champion"}, True)
    assert after["height", 3] == ({"challenger"}, False)
    assert after["lodged", 1] == (BOTH, False)
    assert {name for (name, _), (aliases, _) in after.items() if "champion" in aliases} == {
        name for name, _ in VERSIONS
    }
    assert_same_plots(plots_csv(project, "field"))
    assert_same(pd.read_csv("outputs/maps/farm/parcels.csv"), parcels)
    assert Path("outputs/report.html").stat().st_size

    assert not [stage for stage in repro(project) if stage.startswith("train")]
    assert versions() == after
    assert_same_plots(plots_csv(project, "field"))
