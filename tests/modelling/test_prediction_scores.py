import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from modelling.planted import linear
from scipy import stats
from sklearn import metrics as reference

from aerotrait.modelling.prediction_scores import full_scores, per_class, rpd_grade, scores
from aerotrait.modelling.skill import Design, bootstrap, holm, paired_test
from aerotrait.settings.schema.search import Validation


def independent(n, strata=None):
    return Design("plot", np.arange(n), [], np.zeros(n, int) if strata is None else strata)


def test_regression_scores_by_hand():
    found = scores(np.array([1.0, 2, 3, 6]), np.array([[2.0], [2], [2], [8]]))
    rmse = np.sqrt(6 / 4)
    expected = {"r2": 1 - 6 / 14, "rmse": rmse, "mae": 1, "bias": 0.5, "rrmse": 100 * rmse / 3}
    assert found == pytest.approx(expected | {"rpd": np.sqrt(14 / 3) / rmse})
    grades = [rpd_grade(value) for value in (1.39, 1.4, 1.8, 2.0, 2.5)]
    assert grades == ["very poor", "fair", "good", "very good", "excellent"]


@given(st.integers(0, 1000), st.integers(3, 5))
def test_class_scores_equal_those_of_scikit_learn(seed, k):
    rng = np.random.default_rng(seed)
    y, outputs = np.arange(60) ** 2 // 7 % k, rng.dirichlet(np.ones(k), 60)
    y[:k], outputs[:k] = np.arange(k), np.eye(k)
    predicted = outputs.argmax(axis=1)
    assert full_scores(y, outputs) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(y, predicted),
            "balanced_accuracy": reference.balanced_accuracy_score(y, predicted),
            "kappa": reference.cohen_kappa_score(y, predicted),
            "weighted_kappa": reference.cohen_kappa_score(y, predicted, weights="quadratic"),
            "macro_f1": reference.f1_score(y, predicted, average="macro"),
            "roc_auc": reference.roc_auc_score(y, outputs, multi_class="ovr"),
            "average_precision": reference.average_precision_score(y, outputs),
        }
    )
    each = per_class(y, outputs)
    found = [each[name] for name in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(found, reference.precision_recall_fscore_support(y, predicted))


def test_the_interval_agrees_with_scipy():
    rng = np.random.default_rng(0)
    y = rng.normal(500, 10, 150)
    predicted = y + rng.normal(0, 6, 150)
    expected = stats.bootstrap(
        (y, predicted),
        lambda a, b, axis: 1 - ((a - b) ** 2).mean(axis) / a.var(axis),
        paired=True,
        method="percentile",
        rng=0,
    )
    found = bootstrap(y, predicted[:, None], independent(150), 0)
    interval = tuple(expected.confidence_interval)
    assert (found["r2_lower"], found["r2_upper"]) == pytest.approx(interval, abs=0.015)
    lower = np.quantile(expected.bootstrap_distribution, 0.05)
    assert found["skill_lower"] == pytest.approx(lower, abs=0.015)
    assert found["has_skill"]


def test_repeating_each_plot_does_not_narrow_the_interval():
    y, outputs = linear().y, linear(noise=2).y[:, None]
    repeated = Design("plot", np.tile(np.arange(60), 5), [], np.zeros(300, int))
    once = bootstrap(y, outputs, independent(60), 0)
    assert bootstrap(np.tile(y, 5), np.tile(outputs, (5, 1)), repeated, 0) == pytest.approx(once)


def test_knowing_only_the_site_is_no_skill():
    rng, site = np.random.default_rng(0), np.arange(200) % 2
    y = 10 * site + rng.normal(size=200)
    found = bootstrap(
        y, 10 * site[:, None] + rng.normal(0, 0.1, (200, 1)), independent(200, site), 0
    )
    assert found["r2_lower"] > 0.9
    assert not found["has_skill"]
    labels = np.where(rng.random(200) < 0.9, site, 1 - site)
    found = bootstrap(labels, np.eye(2)[site], independent(200, site), 0)
    assert found["kappa_lower"] > 0.6
    assert found["skill"] == pytest.approx(0)
    assert not found["has_skill"]


def test_ranking_plots_within_sites_is_skill_despite_an_offset():
    y, site = linear(200).y, np.arange(200) % 2
    found = bootstrap(y, (y + 5 * site)[:, None], independent(200, site), 0)
    assert found["r2_upper"] < 0
    assert found["skill"] == pytest.approx(1)


def test_whole_fields_are_resampled_where_they_were_held_out():
    samples = linear(60, visits=2, trials=6)
    by_field, by_stage = (Design.of(samples, Validation(group=tag)) for tag in ("trial", "stage"))
    assert (by_field.unit, by_field.units.max() + 1, by_field.stratum_tags) == (
        "trial",
        6,
        ["trial", "stage"],
    )
    assert (by_stage.unit, by_stage.stratum_tags) == ("plot", ["trial", "stage"])


def test_the_paired_test_is_scipys_on_the_means_of_plots():
    first, second = np.random.default_rng(0).random((2, 90))
    plots = np.arange(90) // 3
    expected = stats.ttest_rel(*(pd.Series(each).groupby(plots).mean() for each in (first, second)))
    assert paired_test(first, second, plots)["p_value"] == pytest.approx(expected.pvalue)
    assert paired_test(first, first, plots)["p_value"] == 1


def test_holm_leaves_out_tests_that_were_not_made():
    np.testing.assert_allclose(holm([0.04, np.nan, 0.01, 0.6]), [0.08, np.nan, 0.03, 0.6])
