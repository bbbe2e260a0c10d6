"""Intervals, prediction sets and the applicability domain."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mapie.regression import CrossConformalRegressor
from modelling.planted import as_classes, linear, quick, with_target
from scipy.spatial.distance import cdist, pdist
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.domain import Domain
from aerotrait.modelling.model.intervals import Calibration
from aerotrait.modelling.model.trait_model import TraitModel


@pytest.mark.parametrize("level", [0.8, 0.9])
def test_intervals_equal_mapies(level):
    samples, new = linear(75, noise=1), linear(30, seed=1).features
    found = run_experiment(samples, quick(level=level, bound_features=False), 1).model.predict(new)
    pipeline = make_pipeline(StandardScaler(), BayesianRidge())
    oracle = CrossConformalRegressor(pipeline, level, method="plus", cv=KFold(5))
    _, expected = oracle.fit_conformalize(samples.X, samples.y).predict_interval(new.to_numpy())
    np.testing.assert_allclose(found[["lower", "upper"]], expected[:, :, 0], rtol=1e-5)


@given(st.integers(9, 60), st.integers(0, 99))
def test_bounds_are_the_order_statistics_of_the_definition(n, seed):
    rng = np.random.default_rng(seed)
    residuals, folds, by_fold = rng.random(n), rng.integers(0, 3, n), rng.normal(size=(1, 3))
    lower = np.sort(by_fold[0, folds] - residuals)[(n + 1) // 10 - 1]
    upper = np.sort(by_fold[0, folds] + residuals)[-(-9 * (n + 1) // 10) - 1]
    assert Calibration(residuals, folds, 0.9).bounds(by_fold).tolist() == [[lower, upper]]


def test_new_plots_are_covered_at_the_level_and_the_coverage_is_measured():
    result, new = run_experiment(linear(400, noise=1), quick(), 1), linear(3000, noise=1, seed=1)
    found = result.model.predict(new.features)
    assert new.target.between(found["lower"], found["upper"]).mean() == pytest.approx(0.9, abs=0.03)
    assert result.metrics["nested"]["coverage"] == pytest.approx(0.9, abs=0.03)
    assert result.metrics["nested"]["interval_width"] == pytest.approx(2 * 1.645, rel=0.1)
    assert found["in_domain"].mean() > 0.85


def test_prediction_sets_cover_the_true_class():
    def classed(samples):
        return with_target(samples, as_classes(np.digitize(samples.y, [10, 12])))

    search = quick(algorithms=["logistic_regression"])
    result, new = (
        run_experiment(classed(linear(400, noise=1)), search, 1),
        classed(linear(2000, noise=1, seed=1)),
    )
    found = result.model.predict(new.features)
    sets = found["set"].str.split(" | ", regex=False)
    assert np.mean(
        [name in each for name, each in zip(new.target, sets, strict=True)]
    ) == pytest.approx(0.9, abs=0.03)
    assert all(name in each for name, each in zip(found["value"], sets, strict=True))
    assert 1 < sets.map(len).mean() < 1.6
    assert result.metrics["nested"]["set_size"] == pytest.approx(sets.map(len).mean(), abs=0.1)


def test_too_few_residuals_give_no_interval_and_say_so(caplog):
    samples = linear(20)
    result = run_experiment(samples, quick(validation="holdout"), 1)
    assert result.model.predict(samples.features)[["lower", "upper"]].isna().all(axis=None)
    assert "coverage" not in result.metrics["nested"]
    assert "4 tested samples are too few" in caplog.text


def test_trained_plots_can_be_left_to_the_models_that_never_saw_them(tmp_path):
    samples = linear()
    result = run_experiment(samples, quick(algorithms=["svr"]), 1)
    result.model.save(tmp_path / "model")
    fold = result.predictions["fold"].where(samples.info.index < 30)
    found = TraitModel.load(tmp_path / "model").held_out(samples.features, fold)
    np.testing.assert_allclose(found["value"][:30], result.predictions["predicted"][:30])
    errors = np.sort((result.predictions["predicted"] - samples.target).abs())
    np.testing.assert_allclose((found["upper"] - found["value"])[:30], errors[54])
    pd.testing.assert_frame_equal(found[30:], result.model.predict(samples.features)[30:])


def test_on_a_shifted_flight_the_folds_do_not_show_as_blocks():
    samples = linear(100, width=40, noise=1)
    result = run_experiment(samples, quick(bound_features=False), 1)
    found = result.model.held_out(samples.features + 20, result.predictions["fold"])
    drift = (found["value"] - result.predictions["predicted"]).groupby(result.predictions["fold"])
    assert not found["in_domain"].any()
    assert np.ptp(drift.mean()) < 0.3


def test_the_domain_follows_its_definition():
    samples, new = linear(50, width=4), linear(20, width=4, seed=1).features * 2
    importance, blocks = np.array([0.5, 0.2, -0.1, 0.1]), np.arange(50) // 10
    domain = Domain.learn(
        samples.features, importance, [(blocks != k, blocks == k) for k in range(5)]
    )
    factors = np.maximum(importance, 0) / samples.X.std(axis=0)
    points = samples.X * factors
    mean = pdist(points).mean()
    own = np.where(blocks[:, None] == blocks, np.inf, cdist(points, points)).min(axis=1) / mean
    low, high = np.percentile(own, [25, 75])
    assert domain.threshold == pytest.approx(min(high + 1.5 * (high - low), own.max()))
    expected = cdist(new * factors, points).min(axis=1) / mean
    np.testing.assert_allclose(domain.dissimilarity(new), expected, atol=1e-6)


def test_only_a_shift_in_what_the_model_uses_puts_a_flight_outside():
    model, new = run_experiment(linear(150), quick(), 1).model, linear(200, seed=1).features
    assert model.predict(new.assign(vi_7=new["vi_7"] + 6))["in_domain"].mean() > 0.85
    shifted = new.assign(band_0=new["band_0"] - 7)
    found = model.predict(shifted)
    assert found["in_domain"].mean() < 0.05
    assert found["value"].corr(model.predict(new)["value"]) > 0.3
    moved = model.moved_features(shifted).iloc[0]
    assert (moved["feature"], moved["shift"]) == ("band_0", pytest.approx(-7, rel=0.15))
