"""One contract for every registered algorithm, and our own estimators against scikit-learn's."""

import itertools
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest
from modelling.planted import binned, linear, quick, small
from sklearn import ensemble
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF
from sklearn.linear_model import BayesianRidge, Ridge
from sklearn.metrics import r2_score
from sklearn.metrics.pairwise import rbf_kernel

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, write_json
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.predictors import Wrapped
from aerotrait.modelling.model.trait_model import TraitModel
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.catalogue import ALGORITHMS
from aerotrait.modelling.search.estimators import (
    ForestClassifier,
    ForestRegressor,
    WideBayesianRidge,
)
from aerotrait.modelling.search.kernels import GaussianProcess, WeightedRidge, relevance

REGRESSORS = [name for name, each in ALGORITHMS.items() if each.regressor]
CLASSIFIERS = [name for name, each in ALGORITHMS.items() if each.classifier]


def run(samples, algorithm, **settings):
    return run_experiment(
        samples, quick(algorithms=[algorithm], validation={"folds": 3}, **settings), 1
    )


def assert_stored_models_repeat_the_search(result, samples, folder):
    columns = [name for name in result.predictions if name.startswith("probability_")]
    result.model.save(folder)
    found = TraitModel.load(folder).held_out(samples.features, result.predictions["fold"])
    expected = result.predictions[columns or ["predicted"]]
    np.testing.assert_allclose(found[columns or ["value"]], expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("name", REGRESSORS)
def test_a_regressor_learns_in_any_unit_and_is_stored_as_arrays(name, tmp_path):
    samples = linear(90, width=4)
    result = run(samples, small(name))
    assert result.metrics["nested"]["r2"] > 0.4
    assert not isinstance(result.model.final.members[0].fitted.predictor, Wrapped)
    assert_stored_models_repeat_the_search(result, samples, tmp_path / "model")
    rescaled = Samples(samples.features, samples.target * 0.002 - 0.01, samples.info)
    in_other_unit = run(rescaled, small(name)).predictions["predicted"]
    np.testing.assert_allclose(
        (in_other_unit + 0.01) / 0.002, result.predictions["predicted"], 1e-6
    )


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("shares", [(0.5, 0.75), (0.5, 0.5)], ids=["three", "no_middle"])
def test_a_classifier_learns_and_is_stored_as_arrays(name, shares, tmp_path):
    samples = binned(linear(120, width=4), shares)
    result = run(samples, small(name), resamplers=["class_weights"])
    assert result.metrics["nested"]["kappa"] > 0.3
    assert result.metrics["n_failed"] == 0
    assert not any(
        isinstance(each.fitted.predictor, Wrapped) for each in result.model.final.members
    )
    assert_stored_models_repeat_the_search(result, samples, tmp_path / "model")
    predicted = result.model.predict(samples.features)
    assert list(predicted)[:4] == ["value", *(f"probability_{each}" for each in samples.classes)]
    np.testing.assert_allclose(predicted.iloc[:, 1:4].sum(axis=1), 1)


@pytest.mark.parametrize("name", [name for name, each in ALGORITHMS.items() if each.space])
def test_every_default_space_can_be_searched(name):
    samples = linear(30, width=4) if name in REGRESSORS else binned(linear(30, width=4))
    result = run(samples, small(name), tuning={"method": "tpe", "trials": 2})
    assert result.runs[-1].trials["score"].notna().all()


@pytest.mark.parametrize(
    "algorithm",
    [
        "sklearn.linear_model.HuberRegressor",
        {"sklearn.ensemble.GradientBoostingRegressor": {"settings": {"n_estimators": 10}}},
        {"xgboost.XGBRFRegressor": {"settings": {"n_estimators": 5}}},
        {"xgboost": {"settings": {"n_estimators": 5, "colsample_bynode": 0.5}}},
        {"xgboost": {"settings": {"n_estimators": 5, "max_depth": 0, "max_leaves": 4}}},
        {"svr": {"settings": {"kernel": "sigmoid", "C": 0.3}}},
        {"knn": {"settings": {"weights": "distance"}}},
        {"neural_network": {"settings": {"hidden_layer_sizes": [4, 4], "max_iter": 20}}},
    ],
    ids=str,
)
def test_other_estimators_and_settings_are_stored_faithfully(algorithm, tmp_path):
    samples = linear(40, width=4)
    assert_stored_models_repeat_the_search(run(samples, algorithm), samples, tmp_path / "model")


def test_a_classifier_without_probabilities_votes(tmp_path):
    samples = binned(linear(90, width=4))
    result = run(samples, "sklearn.svm.LinearSVC")
    assert result.metrics["nested"]["kappa"] > 0.3
    assert_stored_models_repeat_the_search(result, samples, tmp_path / "model")


@pytest.mark.parametrize(
    ("theirs", "ours", "extra"),
    [
        (ensemble.RandomForestRegressor, ForestRegressor, {}),
        (ensemble.ExtraTreesRegressor, ForestRegressor, {"bootstrap": False, "splitter": "random"}),
        (ensemble.RandomForestRegressor, ForestClassifier, {}),
        (
            partial(ensemble.RandomForestRegressor, max_samples=25),
            ForestRegressor,
            {"max_rows": 25},
        ),
    ],
)
def test_forests_equal_those_of_scikit_learn(theirs, ours, extra):
    classify = ours is ForestClassifier
    samples, new = binned(linear()) if classify else linear(), linear(seed=1).X
    settings = {
        "n_estimators": 20,
        "max_features": "sqrt",
        "min_samples_leaf": 2,
        "random_state": 7,
    }
    expected = theirs(**settings).fit(samples.X, samples.truth.squeeze())
    found = ours(**settings, **extra).fit(samples.X, samples.y)
    method = "predict_proba" if classify else "predict"
    np.testing.assert_allclose(getattr(found, method)(new), expected.predict(new))
    np.testing.assert_allclose(found.feature_importances_, expected.feature_importances_)


def test_a_forest_for_classes_splits_by_gini_impurity():
    samples, new = binned(linear(300, noise=1)), linear(seed=1).X
    # Uneven weights and large leaves leave no ties, which rounding would break.
    weights = np.random.default_rng(0).uniform(1, 3, 300)
    settings = {"n_estimators": 5, "bootstrap": False, "max_depth": 2, "min_samples_leaf": 30}
    ours, theirs = (
        kind(**settings, max_features=None, random_state=0).fit(samples.X, samples.y, weights)
        for kind in (ForestClassifier, ensemble.RandomForestClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(new), theirs.predict_proba(new))


@pytest.mark.parametrize("bootstrap", [True, False])
def test_each_tree_grows_on_its_own_draw_of_rows(bootstrap):
    samples = linear(400, width=4)
    forest = ForestRegressor(30, bootstrap, max_rows=50, random_state=0).fit(samples.X, samples.y)
    assert {tree.weighted_n_node_samples[0] for tree in forest.trees_} == {50}
    means = [tree.value[0, 0, 0] for tree in forest.trees_]
    assert np.std(means) == pytest.approx(samples.y.std() / np.sqrt(50), rel=0.4)


def test_the_gaussian_process_equals_that_of_scikit_learn():
    samples, new = linear(), linear(seed=1).X
    ours = GaussianProcess(weighted=True).fit(samples.X, samples.y)
    kernel = RBF(1 / (ours.factors_ * np.sqrt(2 * ours.gamma_)))
    theirs = GaussianProcessRegressor(kernel, alpha=ours.noise_, optimizer=None)
    expected = theirs.fit(samples.X, samples.y - samples.y.mean()).predict(new) + samples.y.mean()
    np.testing.assert_allclose(ours.predict(new), expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_length_scale_and_noise_are_the_likeliest_of_the_grid(seed):
    samples = linear(40, width=3, noise=0.3 * 3**seed, seed=seed)
    y = samples.y + 3 * np.sin(seed * samples.X[:, 2])
    ours, y = GaussianProcess().fit(samples.X, y), y - y.mean()

    def cost(gamma, noise):
        covariance = rbf_kernel(samples.X, gamma=gamma / 3) + noise * np.eye(40)
        return 40 * np.log(y @ np.linalg.solve(covariance, y)) + np.linalg.slogdet(covariance)[1]

    grid = itertools.product([1 / 32, 1 / 8, 1 / 2, 2], np.logspace(-4, 2, 31))
    assert (ours.gamma_, ours.noise_) == min(grid, key=lambda pair: cost(*pair))


def test_a_gaussian_process_on_few_centres_still_learns_from_all_rows():
    X = np.random.default_rng(0).normal(size=(1500, 2))
    truth = np.sin(2 * X[:, 0]) * X[:, 1]
    y = truth + np.random.default_rng(1).normal(0, 0.3, 1500)
    found = GaussianProcess(max_centres=120, random_state=0).fit(X[:1000], y[:1000])
    assert r2_score(truth[1000:], found.predict(X[1000:])) > 0.95


@pytest.mark.parametrize("width", [8, 200])
def test_weighted_ridge_is_ridge_on_columns_scaled_by_their_correlation(width):
    samples = linear(width=width)
    X, y = samples.X, samples.y
    r2 = np.corrcoef(X.T, y)[-1, :-1] ** 2
    np.testing.assert_allclose((X * relevance(X, y)).var(axis=0), r2 / r2.sum())
    ours = WeightedRidge().fit(X, y)
    expected = Ridge(ours.noise_).fit(X * ours.factors_, y).coef_ * ours.factors_
    np.testing.assert_allclose(ours.coef_, expected, atol=1e-8)


@pytest.mark.parametrize("width", [8, 100])
def test_the_penalty_is_the_one_that_scikit_learn_finds_likeliest(width):
    samples = linear(80, width=width, noise=1)
    ours = WeightedRidge().fit(samples.X, samples.y)
    theirs = BayesianRidge().fit(samples.X * ours.factors_, samples.y)
    assert ours.noise_ == pytest.approx(theirs.lambda_ / theirs.alpha_, rel=0.3)


def test_bayesian_ridge_on_a_wide_table_equals_that_of_scikit_learn():
    samples, new = linear(30, width=80), linear(30, width=80, seed=1).X
    ours, theirs = (kind().fit(samples.X, samples.y) for kind in (WideBayesianRidge, BayesianRidge))
    np.testing.assert_allclose(ours.predict(new), theirs.predict(new), rtol=1e-6)


def test_a_linear_model_extrapolates_a_little_and_does_not_follow_a_wild_value():
    samples = linear(noise=0.01)
    highest, spread = samples.X[:, 0].max(), samples.X[:, 0].std()
    plots = samples.features.iloc[[0] * 4].assign(
        band_0=highest + spread * np.array([0, 1, 9, 1e6])
    )
    values = run(samples, "plsr").model.predict(plots)["value"].to_numpy()
    # The slope is 2, and the 8 standard deviations past the margin count as 2 × 8 / (2 + 8).
    np.testing.assert_allclose((values - values[0]) / (2 * spread), [0, 1, 2.6, 3], atol=0.01)
    assert run(samples, "plsr", bound_features=False).model.predict(plots)["value"].max() > 1e6


class TestStoredModel:
    @pytest.fixture
    def stored(self, tmp_path):
        samples = linear()
        run(samples, "svr").model.save(tmp_path / "model")
        return tmp_path / "model", samples.features

    def test_rows_and_columns_are_matched_by_name(self, stored):
        folder, features = stored
        model = TraitModel.load(folder)
        jumbled = features.iloc[::-1, ::-1].assign(other="text")
        pd.testing.assert_frame_equal(model.predict(jumbled), model.predict(features).iloc[::-1])
        assert model.predict(features.iloc[:0]).empty

    def test_a_missing_column_is_named_and_a_blind_plot_gets_no_value(self, stored):
        folder, features = stored
        with pytest.raises(AerotraitError, match="band_1"):
            TraitModel.load(folder).predict(features.drop(columns="band_1"))
        features.iloc[0, :], features.iloc[1, 0] = np.nan, np.inf
        assert TraitModel.load(folder).predict(features)["value"].isna().tolist()[:2] == [
            True,
            False,
        ]

    def test_a_newer_format_and_a_damaged_file_are_explained(self, stored):
        folder, _ = stored
        (folder / "member-0.npz").write_bytes((folder / "member-0.npz").read_bytes()[:100])
        with pytest.raises(AerotraitError, match="damaged"):
            TraitModel.load(folder)
        write_json(read_json(folder / "model.json") | {"format": 99}, folder / "model.json")
        with pytest.raises(AerotraitError, match="Upgrade"):
            TraitModel.load(folder)

    def test_loading_imports_no_learning_library(self, stored):
        code = (
            "import sys; from aerotrait.modelling.model.trait_model import TraitModel;"
            "from aerotrait.modelling.model import recalibration, sampling;"
            "TraitModel.load(sys.argv[1]);"
            "heavy = {'sklearn', 'xgboost', 'lightgbm', 'numba', 'skops', 'scipy'};"
            "print(sorted(heavy & set(sys.modules)))"
        )
        command = [sys.executable, "-c", code, str(stored[0])]
        assert subprocess.check_output(command, text=True).strip() == "[]"
