"""Accuracy with varieties held out, where the truth about them is planted."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from modelling.planted import binned, layout, linear, quick, table, with_target
from sklearn.metrics import r2_score

import aerotrait
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.folds import Fold
from aerotrait.modelling.search.new_varieties import _parts
from aerotrait.modelling.search.searching import run_search

NEAREST = [{"name": "knn", "settings": {"n_neighbors": 1}}]


def fingerprints(varieties=40, replicates=4, seed=0):
    """The features tell which variety a plot has, and nothing of its trait."""
    rng, own = np.random.default_rng(seed), np.tile(np.arange(varieties), replicates)
    X = rng.normal(size=(varieties, 8))[own] + 0.05 * rng.normal(size=(len(own), 8))
    y = rng.normal(size=varieties)[own] + 0.2 * rng.normal(size=len(own))
    return Samples(table(X), pd.Series(y), layout(len(own)).assign(variety=[f"v{n}" for n in own]))


def test_recognising_varieties_earns_nothing_on_new_ones():
    metrics = run_experiment(fingerprints(), quick(algorithms=NEAREST), 0).metrics
    nested, new = metrics["nested"], metrics["new_varieties"]
    assert nested["r2"] > 0.85
    assert new["r2"] < 0
    assert (new["has_skill"], new["n_varieties"], new["replicated"]) == (False, 40, 1)
    assert Metrics(metrics).headline.endswith(
        f"had not seen; R² {new['r2']:.2f} on varieties that it never saw"
    )


def test_classes_get_a_kappa():
    metrics = run_experiment(binned(fingerprints()), quick(algorithms=NEAREST), 0).metrics
    assert metrics["new_varieties"]["kappa"] < 0.25 < 0.6 < metrics["nested"]["kappa"]


def test_a_real_relation_holds_for_new_varieties():
    metrics = run_experiment(linear(200), quick(), 0).metrics
    assert metrics["new_varieties"]["r2"] == pytest.approx(5 / 5.25, abs=0.02)


def test_no_measurement_of_a_variety_reaches_its_fits_however_it_is_spelled():
    samples, search = fingerprints(), quick(selectors={"pearson": {"counts": 3}})
    own = (samples.info["variety"] == "v3").to_numpy()
    samples.info.loc[3, "variety"] = "V3 "
    first, second = (
        run_search(each, search, 0, in_full=True).new_varieties
        for each in (samples, with_target(samples, samples.y + 50 * own))
    )
    np.testing.assert_allclose(first[own], second[own])
    assert r2_score(first[~own], second[~own]) < 0


@pytest.mark.parametrize(
    ("varieties", "validation"),
    [
        (np.arange(160) % 40, {"group": "variety"}),
        (np.arange(160) % 155, {}),
        (np.arange(160) % 2, {}),
        ([None] * 160, {}),
    ],
)
def test_nothing_is_added_without_replicates_in_training(varieties, validation, fits):
    samples = fingerprints()
    samples = replace(samples, info=samples.info.assign(variety=pd.Series(varieties, dtype="str")))
    metrics = run_experiment(samples, quick(validation=validation), 0).metrics
    assert "new_varieties" not in metrics
    assert "never saw" not in Metrics(metrics).headline
    assert len(fits) == 10 + 5 + 1


@given(st.integers(0, 999), st.integers(5, 80))
def test_parts_test_each_sample_once_and_share_no_variety_with_training(seed, count):
    rng = np.random.default_rng(seed)
    varieties, test = rng.integers(count, size=100), np.arange(100) < 20
    parts = _parts(Fold(~test, test), varieties)
    assert len(parts) <= 5
    assert (sum(part.test.astype(int) for part in parts) == test).all()
    for part in parts:
        assert not (part.train & test).any()
        assert set(varieties[part.train]).isdisjoint(varieties[part.test])


def test_compare_finds_the_varieties_by_their_heading(tmp_path):
    samples = fingerprints()
    rows = samples.features.assign(y=samples.y, plot=range(160), Genotype=samples.info["variety"])
    aerotrait.compare(rows, "y", "*", algorithms=NEAREST, explain=False, output=tmp_path)
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    assert metrics["new_varieties"]["r2"] < 0 < 0.85 < metrics["nested"]["r2"]
