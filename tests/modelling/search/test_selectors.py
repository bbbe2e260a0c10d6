import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from modelling.planted import as_classes, binned, linear, quick, with_target
from scipy.stats import zscore
from sklearn.metrics import mutual_info_score, normalized_mutual_info_score

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.search.catalogue import RESAMPLERS, SELECTORS
from aerotrait.modelling.search.resamplers import resample
from aerotrait.modelling.search.selectors import RANKERS, Table, _Information


def table_of(samples, **options):
    y = samples.y if samples.classes else zscore(samples.y)
    return Table(zscore(samples.X), y, bool(samples.classes), **options)


def test_the_catalogue_names_every_ranker():
    assert set(SELECTORS) == {"none", *RANKERS}


@pytest.mark.parametrize("name", RANKERS)
@pytest.mark.parametrize("classify", [False, True])
def test_the_planted_features_come_first(name, classify):
    samples = linear(400, noise=0.3)
    order = RANKERS[name](table_of(binned(samples, (0.33, 0.67)) if classify else samples))
    assert order[0] == 0
    assert len(set(order)) == len(order)
    # CFS may find the weaker feature not worth adding.
    assert set(order) <= {0, 1} if name == "cfs" else order[1] == 1 and len(order) == 8


def test_mrmr_passes_over_a_copy_that_pearson_takes():
    samples = linear(400)
    samples.features["vi_7"] = samples.features["band_0"] * 3
    assert RANKERS["pearson"](table_of(samples))[:2].tolist() == [0, 7]
    assert RANKERS["mrmr"](table_of(samples))[:2].tolist() == [0, 1]


def test_information_measures_equal_those_of_scikit_learn():
    information = _Information(table_of(linear(200)))
    target, columns = information.target, information.codes.T
    np.testing.assert_allclose(
        information.mutual(target), [mutual_info_score(target, c) for c in columns]
    )
    expected = [normalized_mutual_info_score(target, column) for column in columns]
    np.testing.assert_allclose(information.symmetric_uncertainty(target), expected)


@given(st.integers(0, 1000))
def test_cfs_finds_the_subset_of_highest_merit(seed):
    rng = np.random.default_rng(seed)
    X = zscore(rng.normal(size=(200, 5)))
    y = zscore(X @ [1, 1, 0.8, 0.2, 0] + rng.normal(size=200))
    r = np.abs(np.corrcoef(X.T, y))

    def merit(subset):
        return r[-1, subset].sum() / np.sqrt(r[np.ix_(subset, subset)].sum())

    subsets = [list(s) for k in range(1, 6) for s in itertools.combinations(range(5), k)]
    assert sorted(RANKERS["cfs"](Table(X, y))) == max(subsets, key=merit)


def test_grey_relational_degree_by_hand():
    # Gaps to the trait: (0, .5, 0, 0), (0, .2, .2, 0) and, mirrored, none. With ρ·max = 0.25 the
    # degrees are (3 + 1/3) / 4 = 0.83, (2 + 2 × 5/9) / 4 = 0.78 and 1.
    y = np.array([0, 0.25, 0.75, 1])
    X = np.array([[0, 0.45, 0.55, 1], [0, 0.75, 0.75, 1], 1 - y]).T
    assert RANKERS["gra"](Table(X, y)).tolist() == [2, 1, 0]


def test_fewest_takes_the_smallest_count_within_95_percent():
    # band_0 alone explains 99% of the trait, and band_1 the rest.
    samples = linear(100)
    samples = with_target(samples, 10 * samples.X[:, 0] + samples.X[:, 1])
    sizes = {}
    for choose in ("best", "fewest"):
        result = run_experiment(samples, quick(selectors={"mrmr": {"choose": choose}}), 1)
        sizes[choose] = result.model.final.feature_names
    assert sizes["fewest"] == ["band_0"]
    assert {"band_0", "band_1"} <= set(sizes["best"])
    curve = result.tables["feature_counts"].set_index("n_features")
    assert curve["selections"].to_dict() == {1: 5, 2: 0, 4: 0, 8: 0}
    assert curve["inner_score"][1] == pytest.approx(0.99, abs=0.01)
    assert result.tables["feature_selection"].iloc[0, 1:].tolist() == ["band_0", 5]


def test_pearson_can_keep_as_many_features_as_cfs():
    measure = {"measure": "symmetric_uncertainty"}
    selectors = {"cfs": measure, "pearson": {"counts": "cfs", **measure}}
    result = run_experiment(linear(100, width=20), quick(selectors=selectors), 1)
    by_cfs, by_pearson = result.comparison["n_features"].dropna()
    assert by_cfs == by_pearson < 10


@pytest.mark.parametrize("name", RESAMPLERS[1:])
def test_resamplers_raise_the_share_of_the_rare_class(name):
    samples = binned(linear(200, noise=1.5), (0.7, 0.92))
    X = np.column_stack([samples.X, np.arange(200) % 2])
    _, y, weights = resample(name, X, samples.y, np.arange(9) == 8, 0)
    assert np.average(y == 2, weights=weights) > 0.25


@pytest.mark.parametrize("name", RESAMPLERS[1:])
@given(counts=st.lists(st.integers(0, 8), min_size=2, max_size=3))
def test_rare_and_absent_classes_do_not_stop_a_resampler(name, counts):
    y = np.repeat(np.arange(len(counts) + 1), [9, *counts])
    X = np.column_stack([np.random.default_rng(0).normal(size=(len(y), 2)), np.arange(len(y)) % 2])
    grown, labels, _ = resample(name, X, y, np.array([False, False, True]), 0)
    assert len(grown) == len(labels)
    assert set(labels) <= set(y)
    assert len(set(labels)) >= min(2, len(set(y)))


def test_a_class_of_one_plot_and_smote_nc_without_categories_do_not_stop_the_search(caplog):
    samples = linear(60)
    codes = np.where(np.arange(60) == 3, 1, 2 * (samples.y > 11))
    algorithms = [{"xgboost": {"settings": {"n_estimators": 5}}}]
    search = quick(algorithms=algorithms, resamplers=["smote", "smote_nc"])
    result = run_experiment(with_target(samples, as_classes(codes)), search, 1)
    failures = {run.params["resampler"]: run.failure for run in result.runs}
    assert (failures["none"], failures["smote"]) == (None, None)
    assert "categorical" in failures["smote_nc"]
    assert "smote_nc needs a categorical feature" in caplog.text
    assert result.tables["classes"]["support"].tolist() == np.bincount(codes).tolist()
