import datetime as dt
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.params import load_params
from aerotrait.settings.schema.root import Params

TRIAL = "trials: {a: {plots: {file: p.gpkg, id: PLOT}}}\n"
FLIGHT = 'flights: {f1: {trial: a, date: "2025-06-01", rgb: r.tif}}\n'

PROGRAMME = """
defaults:
  trials:
    plots: {file: "data/plots/{trial}.gpkg", id: PLOT}
    records: {file: "data/records/{site}.xlsx", id: Plot}
  flights:
    multispectral: {file: "data/flights/{site}/{date}/ms.tif", bands: [green, red, rededge, nir]}
    dsm: {unit: ft}
  experiments: {algorithms: [plsr]}
trials:
  n24: {tags: {site: north}}
  n25: {tags: {site: north}, records: [{file: other.csv}]}
  s25: {tags: {site: south}}
flights:
  n24a: {trial: n24, date: "2024-06-01", dsm: d.tif}
  n25b: {trial: n25, date: "2025-07-01", tags: {altitude: 30}}
  n25a: {trial: n25, date: "2025-06-01", multispectral: {bands: [red, green, nir, rededge]}}
  s25a: {trial: s25, date: "2025-06-02", multispectral: own.tif}
traits:
  grain:
experiments:
  grain: {flights: {year: 2025}}
"""


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        (tmp_path / "params.yaml").write_text(text, encoding="utf-8")
        return load_params(tmp_path / "params.yaml")

    return from_text


def test_shared_settings_reach_every_entry_and_its_own_win(load):
    params = load(PROGRAMME)
    flights, trials = params.flights, params.trials
    assert trials["s25"].plots.file == Path("data/plots/s25.gpkg")
    assert trials["s25"].records[0].file == Path("data/records/south.xlsx")
    assert trials["n25"].records[0].file == Path("other.csv")
    assert flights["n25b"].multispectral.file == Path("data/flights/north/2025-07-01/ms.tif")
    assert flights["n25a"].multispectral.bands == ["red", "green", "nir", "rededge"]
    assert flights["s25a"].multispectral.file == Path("own.tif")
    assert flights["s25a"].multispectral.bands == ["green", "red", "rededge", "nir"]
    assert flights["n24a"].dsm.unit == "ft"
    assert flights["n25a"].dsm is None
    assert [algorithm.name for algorithm in params.experiments["grain"].algorithms] == ["plsr"]


@pytest.mark.parametrize(
    ("choice", "names"),
    [
        ({"year": ["2025"]}, ["n25a", "n25b", "s25a"]),
        ({"site": ["north"], "year": ["2024", "2025"]}, ["n24a", "n25a", "n25b"]),
        ({"altitude": ["30"]}, ["n25b"]),
        ({"trial": ["s25"]}, ["s25a"]),
        (["n25b", "n25a", "n25b"], ["n25a", "n25b"]),
    ],
)
def test_flights_are_chosen_by_tag_or_name_and_ordered(load, choice, names):
    assert load(PROGRAMME).select_flights(choice) == names


def test_settings_survive_being_stored(load):
    params = load(PROGRAMME)
    assert Params.model_validate(params.model_dump(mode="json")) == params


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("trails: {}", 'Unknown key "trails". Did you mean "trials"'),
        (TRIAL.replace("id:", "Id:"), r'trials\.a\.plots: Unknown key "Id". Did you mean "id"'),
        (TRIAL + FLIGHT.replace('"', ""), r'flights\.f1\.date: .* "2025-06-01" in quotes'),
        (TRIAL + FLIGHT.replace("f1", "2025-06-01"), "DVC would skip it"),
        (TRIAL + FLIGHT.replace("f1", "20250601"), "DVC would skip it"),
        (TRIAL + FLIGHT.replace("f1", "june.1"), "cannot be a name"),
        (TRIAL + FLIGHT.replace("f1", "'a; rm b'"), "cannot be a name"),
        (TRIAL + FLIGHT.replace("2025-06-01", "01/06/2025"), "year-month-day"),
        (TRIAL + FLIGHT.replace('"2025-06-01"', "20250601"), "year-month-day"),
        (TRIAL + FLIGHT.replace("trial: a", "trial: b"), 'no trial "b"'),
        (TRIAL + FLIGHT.replace(", rgb: r.tif", ""), "has no imagery"),
        (TRIAL + FLIGHT.replace("rgb:", "tags: {fold: 1}, rgb:"), '"fold" names a column'),
        (TRIAL + FLIGHT + "experiments: {spad: {}}", '`traits` has no "spad"'),
        (TRIAL + FLIGHT + "maps: {m: {flights: [f2], models: [x]}}", 'no flight or trial "f2"'),
        (TRIAL + FLIGHT + "maps: {m: {flights: {year: 2052}, models: x}}", "year = 2052"),
        (TRIAL + FLIGHT + "maps: {m: {flights: {yaer: 2025}, models: x}}", 'mean "year"'),
        (TRIAL + FLIGHT + "maps: {m: {models: [x@]}}", "NAME@alias"),
        ("maps:\n", "maps is empty, which DVC rejects"),
        ("trials: {a: {}}", r"trials\.a\.plots: is missing"),
        ("seed: 1\nseed: 2", "line 2: found duplicate key"),
        ("trials: {a: [}", "line 1"),
        ("- a", "must hold sections"),
    ],
)
def test_an_error_names_the_place_and_the_remedy(load, text, message):
    with pytest.raises(AerotraitError, match=message):
        load(text)


def test_every_problem_is_reported_at_once(load):
    text = TRIAL + FLIGHT.replace("trial: a", "trial: b") + "experiments: {spad: {flights: f9}}"
    with pytest.raises(AerotraitError) as caught:
        load(text)
    assert len(str(caught.value).splitlines()) == 3


scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=3)
keys = st.sampled_from(["a", "file", "plots", "records", "trial", "tags", "rgb", "flights", 1])
trees = st.recursive(
    scalars | st.just(dt.date(2025, 1, 1)),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=3),
)


@given(st.dictionaries(st.sampled_from(list(Params.model_fields)), trees, max_size=4))
def test_any_yaml_loads_or_gets_our_own_error(tmp_path_factory, content):
    from ruamel.yaml import YAML

    path = tmp_path_factory.getbasetemp() / "any.yaml"
    YAML().dump(content, path)
    try:
        assert isinstance(load_params(path), Params)
    except AerotraitError as error:
        assert str(error).startswith(str(path))


def test_an_inferred_key_does_not_silently_beat_a_default(load):
    def with_dsm(keys):
        return load(PROGRAMME.replace("dsm: d.tif", f"dsm: {{file: d.tif, {keys}}}"))

    with pytest.raises(AerotraitError, match="inferred unit: m, and `defaults` says ft"):
        with_dsm("unit: m, inferred_from: float32-0")
    assert with_dsm("unit: m").flights["n24a"].dsm.unit == "m"


def test_an_experiments_own_study_beats_the_defaults_and_a_shared_one_does_not(load):
    def search(shared, own):
        shared = f"{{algorithms: [knn], selectors: [rfe], explain: false, {shared}}}"
        rest = f"defaults: {{experiments: {shared}}}\ntraits: {{y: }}\nexperiments: {{y: {own}}}"
        found = load(TRIAL + FLIGHT + rest).experiments["y"]
        return [each.name for each in found.algorithms], len(found.selectors), found.explain

    assert search("", "{study: rye-biomass}") == (["random_forest", "xgboost"], 0, False)
    assert search("", "{study: rye-biomass, algorithms: [svr]}") == (["svr"], 0, False)
    assert search("study: rye-biomass", "{}") == (["knn"], 1, False)
