"""No setting lets a held-out measurement reach its own prediction."""

import numpy as np
import pandas as pd
import pytest
from modelling.planted import as_classes, binned, layout, linear, quick, small, table, with_target
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.impute import SimpleImputer
from sklearn.linear_model import BayesianRidge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search import selectors
from aerotrait.modelling.search.catalogue import RESAMPLERS, SELECTORS
from aerotrait.modelling.search.folds import SPLITTERS
from aerotrait.modelling.search.searching import run_search

SCHEMES = [
    *({"scheme": name} for name in SPLITTERS if name not in ("group", "leave_out")),
    {"buffer_m": 2.5},
    {"inner_folds": 3},
    {"group": "variety"},
    {"leave_out": "trial"},
    {"leave_out": "stage", "folds": 3},
    {"scheme": "holdout", "group": "variety"},
]


def assert_blind(samples, search):
    """Replacing the measurements of a fold changes the other folds, and not its own outputs."""
    first = run_search(samples, search, 1)
    folds = [outer.fold for outer in first.nested.outer]
    test, rng = folds[-1].test, np.random.default_rng(5)
    if samples.classes:
        target = as_classes(np.where(test, (samples.y + 1) % 3, samples.y))
    else:
        target = np.where(test, rng.normal(500, 100, len(test)), samples.y)
    second = run_search(with_target(samples, target), search, 1, folds=folds)
    before, after = (each.nested.outer[-1].outputs() for each in (first, second))
    np.testing.assert_array_equal(before[test], after[test])
    assert not first.nested.outer[-1].failure(first.candidates[-1])
    if len(folds) > 1 and (folds[0].train & test).any():
        assert not np.array_equal(first.outputs, second.outputs)


@pytest.mark.parametrize("validation", SCHEMES, ids=str)
@pytest.mark.parametrize("rule", ["winner", "ensemble"])
def test_no_scheme_or_rule_sees_held_out_measurements(validation, rule):
    algorithms = ["weighted_ridge", {"plsr": {"space": {"n_components": [1, 3]}}}]
    search = quick(validation=validation, rule=rule, algorithms=algorithms)
    assert_blind(linear(50, noise=2, visits=2, trials=2), search)


@pytest.mark.parametrize(
    "algorithm",
    [
        "weighted_gp",
        {"weighted_gp": {"settings": {"max_centres": 20}}},
        {"extra_trees": {"settings": {"n_estimators": 5, "max_rows": 20}}},
        {"random_forest": {"settings": {"n_estimators": 5, "max_rows": 20}}},
    ],
    ids=str,
)
def test_no_draw_of_centres_or_rows_sees_held_out_measurements(algorithm):
    assert_blind(linear(noise=2), quick(algorithms=[algorithm]))


@pytest.mark.parametrize("name", SELECTORS)
def test_no_selector_sees_held_out_measurements(name, monkeypatch):
    monkeypatch.setattr(selectors, "_RFE_TREES", 5)
    assert_blind(linear(noise=3), quick(selectors={name: {"counts": [1, 3]}}))


def test_the_forest_that_counts_features_does_not_see_held_out_measurements():
    selector = {"pearson": {"counts": [1, 2, 8], "choose": "forest"}}
    assert_blind(linear(30, noise=3), quick(selectors=selector, validation={"folds": 3}))


@pytest.mark.parametrize("name", RESAMPLERS)
def test_no_resampler_sees_held_out_classes(name):
    samples = binned(linear(80, noise=2))
    samples.features["vi_7"] = (samples.features["vi_7"] > 0).astype(float)
    assert_blind(samples, quick(resamplers=[name], algorithms=["knn"], validation={"folds": 3}))


def test_tpe_does_not_see_held_out_measurements():
    tuning = {"method": "tpe", "trials": 4}
    assert_blind(linear(noise=2), quick(algorithms=["svr"], tuning=tuning, validation={"folds": 3}))


def test_held_out_features_do_not_move_the_preparation():
    samples = linear()
    samples.features.iloc[::7, 0] = np.nan
    first = run_experiment(samples, quick(), 1).predictions
    kept, *others = first.index[first["fold"] == 1]
    features = samples.features.copy()
    features.loc[others] = features.loc[others] * 100 + 50
    second = run_experiment(Samples(features, samples.target, samples.info), quick(), 1).predictions
    assert second["predicted"][kept] == pytest.approx(first["predicted"][kept], rel=1e-12)


@pytest.mark.slow
def test_resampled_noise_has_no_kappa():
    rng = np.random.default_rng(0)
    codes = rng.permutation(np.repeat(np.arange(4), [964, 206, 85, 11]))
    target = pd.Series(as_classes(codes, ["none", "mild", "heavy", "severe"]))
    samples = Samples(table(rng.normal(size=(len(codes), 12))), target, layout(len(codes)))
    search = quick(
        algorithms=[small("random_forest")], resamplers=["smote_enn"], validation="stratified"
    )
    result = run_experiment(samples, search, 1)
    assert result.metrics["n_failed"] == 0
    assert result.comparison["kappa"].abs().max() < 0.1
    assert not result.metrics["nested"]["has_skill"]


def test_the_best_of_2000_noise_columns_have_no_r2():
    rng = np.random.default_rng(0)
    samples = Samples(
        table(rng.normal(size=(100, 2000))), pd.Series(rng.normal(size=100)), layout(100)
    )
    search = quick(selectors=["none", "pearson"], algorithms=["bayesian_ridge", "weighted_ridge"])
    result = run_experiment(samples, search, 1)
    assert result.comparison["r2"].max() < 0.1
    assert not result.metrics["nested"]["has_skill"]


@pytest.mark.parametrize("validation", SCHEMES, ids=str)
def test_plots_repeated_on_five_dates_are_not_recognised(validation):
    rng = np.random.default_rng(0)
    features = np.tile(rng.normal(size=(80, 10)), (5, 1)) + 0.01 * rng.normal(size=(400, 10))
    target = pd.Series(np.tile(rng.normal(size=80), 5))
    samples = Samples(table(features), target, layout(80, visits=5, trials=2))
    search = quick(algorithms=["knn"], validation={**validation, "beside": ["random"]})
    assert run_experiment(samples, search, 1).comparison["r2"].max() < 0.1


def plain_nested_loop(pipelines, X, y, blocks):
    predicted, chosen = np.empty(len(y)), []
    for train, test in LeaveOneGroupOut().split(X, groups=blocks):
        losses = {}
        for name, each in pipelines.items():
            inner = cross_val_predict(
                each, X[train], y[train], groups=blocks[train], cv=LeaveOneGroupOut()
            )
            losses[name] = np.mean((inner.ravel() - y[train]) ** 2)
        chosen.append(min(losses, key=losses.get))
        predicted[test] = pipelines[chosen[-1]].fit(X[train], y[train]).predict(X[test]).ravel()
    return predicted, chosen


def prepared(*steps):
    return make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), *steps)


def test_nested_figures_equal_a_plain_scikit_learn_loop():
    samples = linear(75, width=12, noise=2.5, seed=0)
    samples.features.iloc[::6, 1] = np.nan
    forest = {"n_estimators": 10, "max_features": "sqrt", "min_samples_leaf": 2}
    pipelines = {
        "plsr/all": prepared(PLSRegression(10)),
        "bayesian_ridge/all": prepared(BayesianRidge()),
        "svr/all": prepared(SVR(C=10)),
        "extra_trees/all": prepared(ExtraTreesRegressor(**forest, random_state=1)),
    }
    algorithms = {name.split("/")[0]: {"scale_target": False} for name in pipelines}
    algorithms["extra_trees"]["settings"] = forest
    result = run_experiment(
        samples, quick(algorithms=algorithms, rule="winner", bound_features=False), 1
    )
    expected, chosen = plain_nested_loop(pipelines, samples.X, samples.y, np.arange(75) // 15)
    assert len(set(chosen)) > 1
    assert result.tables["folds"]["chosen"].tolist() == chosen
    assert chosen.count(result.metrics["winner"]["name"]) == max(map(chosen.count, chosen))
    np.testing.assert_allclose(result.predictions["predicted"], expected, rtol=1e-6)
    r2 = 1 - np.mean((expected - samples.y) ** 2) / samples.y.var()
    assert result.metrics["nested"]["r2"] == pytest.approx(r2)


def test_the_feature_count_is_that_of_a_plain_scikit_learn_loop():
    samples, counts = linear(75, width=30, noise=2.5), [1, 2, 8, 20]
    pipelines = {k: prepared(SelectKBest(f_regression, k=k), BayesianRidge()) for k in counts}
    expected, _ = plain_nested_loop(pipelines, samples.X, samples.y, np.arange(75) // 15)
    result = run_experiment(
        samples, quick(selectors={"pearson": {"counts": counts}}, bound_features=False), 1
    )
    np.testing.assert_allclose(result.predictions["predicted"], expected, rtol=1e-4)
