"""Work that is shared or skipped leaves the results as the plain method gives them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from modelling.planted import linear, quick, small
from scipy.stats import zscore
from sklearn.ensemble import RandomForestRegressor
from sklearn.feature_selection import RFE
from sklearn.impute import SimpleImputer
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBRegressor

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.fitted import Decoding, Ensemble, Fitted, Member
from aerotrait.modelling.model.predictors import Network
from aerotrait.modelling.model.preparation import Preparation
from aerotrait.modelling.search import fitter
from aerotrait.modelling.search.candidates import Variant, list_candidates
from aerotrait.modelling.search.conversion import portable
from aerotrait.modelling.search.fitter import Fit, Fitter
from aerotrait.modelling.search.fitting import Dataset
from aerotrait.modelling.search.kernels import GaussianProcess
from aerotrait.modelling.search.selectors import Table, recursive_elimination
from aerotrait.modelling.search.setups import Setup
from aerotrait.settings.schema.search import Search

BOOSTING = {"subsample": 0.85, "colsample_bytree": 0.85, "tree_method": "exact", "n_jobs": 1}


def fitted_together(samples, path, grid, train):
    width = samples.X.shape[1]
    data = Dataset(samples.X, samples.y, 0, np.zeros(width, bool), 3, bound_features=False)
    fits = [Fit(train, np.arange(width), "none", Setup(path, each, False)) for each in grid]
    return [outcome.outputs[:, 0] for outcome in Fitter(data).run(fits, "grid")]


def test_a_grid_equals_xgboost_fitted_setting_by_setting(fits):
    samples, train = linear(90), np.arange(90) < 60
    space = {"n_estimators": [3, 12], "max_depth": [2, 4, 5, 6, 7, 30, 40], "learning_rate": [0.3]}
    grid = [BOOSTING | each for each in ParameterGrid(space)]
    found = fitted_together(samples, "xgboost.XGBRegressor", grid, train)
    for settings, outputs in zip(grid, found, strict=True):
        alone = make_pipeline(StandardScaler(), XGBRegressor(**settings, random_state=3))
        alone.fit(samples.X[train], samples.y[train])
        np.testing.assert_array_equal(outputs, alone.predict(samples.X))
    assert len(fits) < 7


def test_the_fits_of_one_training_set_are_shared_out_among_the_workers(monkeypatch):
    sizes, run_job = [], fitter.run_job

    def recorded(job):
        sizes.append(len(job.series))
        return run_job(job)

    recorded.__module__ = run_job.__module__
    monkeypatch.setattr(fitter, "run_job", recorded)
    monkeypatch.setattr(fitter, "jobs_at_once", lambda: 4)
    grid = [{"alpha": alpha} for alpha in range(1, 41)]
    fitted_together(linear(), "sklearn.linear_model.Ridge", grid, np.arange(60) < 40)
    assert sum(sizes) == 40
    assert max(sizes) > 1
    assert sizes[-4:] == [1] * 4


@pytest.mark.parametrize(("rows", "trees"), [(60, 100), (1000, 30)])
def test_elimination_equals_that_of_scikit_learn(rows, trees):
    samples = linear(rows, width=6)
    X, y = zscore(samples.X), zscore(samples.y)
    forest = RandomForestRegressor(trees, max_features="sqrt", min_samples_leaf=2, random_state=0)
    expected = RFE(forest, n_features_to_select=2).fit(X, y).ranking_
    assert list(expected[recursive_elimination(Table(X, y, fewest=2))]) == [1, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("fewest", [3, 9, 11, 14])
def test_elimination_that_stops_early_keeps_the_same_features(fewest):
    samples = linear(30, width=14, noise=3)
    X, y = zscore(samples.X), zscore(samples.y)
    whole, early = (recursive_elimination(Table(X, y, fewest=each)) for each in (1, fewest))
    assert list(early[fewest:]) == list(whole[fewest:])


def test_a_ranking_that_stopped_early_does_not_answer_a_smaller_count(tmp_path):
    def predicted(count, cache):
        search = quick(selectors={"rfe": {"counts": [count]}}, validation={"folds": 3})
        samples = linear(30, width=4)
        reverse = type(samples)(samples.features.iloc[:, ::-1], samples.target, samples.info)
        return run_experiment(reverse, search, 1, cache).predictions

    predicted(4, tmp_path)
    pd.testing.assert_frame_equal(predicted(2, tmp_path), predicted(2, None))


@given(arrays(float, (7, 3), elements=st.floats(-1e6, 1e6) | st.just(np.nan)))
def test_preparation_imputes_scales_and_reins_in(new):
    X, given_rows = linear(width=3).X, new.copy()
    plain = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(X)
    seen, scaled = plain.transform(X), plain.transform(new)
    inside = scaled.clip(seen.min(axis=0) - 1, seen.max(axis=0) + 1)
    expected = inside + 2 * (scaled - inside) / (2 + np.abs(scaled - inside))
    np.testing.assert_allclose(Preparation.learn(X).apply(new), expected, atol=1e-9)
    np.testing.assert_array_equal(new, given_rows)


def test_members_share_a_preparation_only_where_it_is_the_same():
    features, members, expected = linear(1300).features, [], []
    cases = [(["band_0", "vi_5"], 50), (["vi_5", "band_0"], 50), (["band_0", "vi_5"], 20)]
    for number, (columns, rows) in enumerate([*cases, cases[0]]):
        X, weights = features[columns].to_numpy(), np.array([[1.0], [number]])
        preparation = Preparation.learn(X[:rows], bound=False)
        fitted = Fitted(preparation, Network(weights, np.zeros(1)), Decoding(np.eye(1), [0]))
        members.append(Member(str(number), columns, fitted))
        expected.append(StandardScaler().fit(X[:rows]).transform(X) @ weights)
    np.testing.assert_allclose(Ensemble(members).outputs(features), np.mean(expected, axis=0))


@pytest.mark.parametrize("kind", [RandomForestRegressor, XGBRegressor])
def test_trees_as_arrays_predict_many_rows_as_their_library_does(kind):
    samples, new = linear(200), linear(1300, seed=1).X
    estimator = kind(n_estimators=10, random_state=0, n_jobs=1).fit(samples.X, samples.y)
    trees = portable(estimator, samples.X, samples.y, 0)
    np.testing.assert_allclose(trees.scores(new)[:, 0], estimator.predict(new), rtol=1e-5)


def test_a_stored_forest_is_the_same_as_a_fresh_one(tmp_path, fits):
    samples, search = linear(), quick(algorithms=[small("extra_trees")], validation={"folds": 3})
    fresh = run_experiment(samples, search, 1, tmp_path).model.predict(samples.features)
    fits.clear()
    recalled = run_experiment(samples, search, 1, tmp_path).model.predict(samples.features)
    assert not fits
    pd.testing.assert_frame_equal(recalled, fresh, check_exact=True)


@pytest.mark.parametrize("cores", ["1", "2"])
def test_a_long_table_gets_the_values_that_its_rows_get_alone(cores, monkeypatch):
    search = quick(algorithms=[small("extra_trees")], validation={"folds": 3})
    model, new = run_experiment(linear(), search, 1).model, linear(4500, seed=1).features
    monkeypatch.setenv("AEROTRAIT_CORES", cores)
    alone = pd.concat(model.predict(new[start : start + 450]) for start in range(0, 4500, 450))
    pd.testing.assert_frame_equal(model.predict(new), alone)


def test_large_weights_are_halved_only_where_the_predictions_stay():
    def stored(X, y):
        estimator = GaussianProcess(weighted=True, random_state=0).fit(X, y)
        predictor = portable(estimator, X, y, 0)
        np.testing.assert_allclose(predictor.predict(X)[:, 0], estimator.predict(X), atol=1e-5)
        return predictor.weights.dtype

    wide = linear(width=400)
    assert stored(wide.X, zscore(wide.y)) == np.float32
    # Centres that nearly coincide get large coefficients, which cancel.
    close = np.tile(np.linspace(-2, 2, 700)[:, None], 40)
    assert stored(close, np.sign(close[:, 0])) == np.float64


@pytest.mark.parametrize(("classify", "sizes"), [(False, [200, 50, 25]), (True, [500, 500, 50])])
def test_the_default_forest_shrinks_with_the_samples_and_a_named_one_does_not(classify, sizes):
    def forest(search, count):
        last = list_candidates(search, {"all": np.arange(3)}, classify, count)[-1]
        return last.setup(Variant()).settings

    trees = [forest(Search(), count)["n_estimators"] for count in (20, 200, 2000, 200_000)]
    assert trees == [*sizes, sizes[-1]]
    assert forest(Search(), 200_000)["max_rows"] == 10_000
    assert forest(Search(algorithms="extra_trees"), 200_000)["n_estimators"] == 500
