"""The descriptive statistics, correlations and treatment tests, against other libraries."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.oneway import anova_oneway
from statsmodels.stats.weightstats import ttest_ind

from aerotrait.report.descriptive import correlations, describe, dividing_tags, pearson
from aerotrait.report.relations import correlation_of, paired_values
from aerotrait.report.treatments import (
    compare_groups,
    differences,
    differing_pairs,
    letters,
    plot_means,
    treatment_tags,
)


def groups_of(means, sds, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(*each) for each in zip(means, sds, sizes, strict=True)]


def samples_of(observed, **tags):
    ids = tags.pop("plot_id", range(len(observed)))
    return pd.DataFrame({"trial": "t", "plot_id": map(str, ids), "observed": observed, **tags})


@pytest.mark.parametrize(
    ("sds", "test", "variances"),
    [((1, 1), "t-test", "pooled"), ((1, 6), "Welch's t-test", "unequal")],
)
def test_two_groups_agree_with_statsmodels(sds, test, variances):
    groups = groups_of((0, 6), sds, (20, 31))
    found = compare_groups(groups)
    assert (found.test, found.letters) == (test, ["b", "a"])
    expected = ttest_ind(*groups, usevar=variances)[:2]
    assert (found.statistic, found.p_value) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize(
    ("sds", "test", "variances"),
    [((1, 1, 1), "ANOVA", "equal"), ((1, 1, 6), "Welch's ANOVA", "unequal")],
)
def test_three_groups_agree_with_statsmodels(sds, test, variances):
    groups = groups_of((0, 0, 8), sds, (20, 31, 25))
    found, expected = compare_groups(groups), anova_oneway(groups, use_var=variances)
    assert (found.test, found.letters) == (test, ["b", "b", "a"])
    assert found.statistic == pytest.approx(expected.statistic)
    assert found.p_value == pytest.approx(expected.pvalue, rel=1e-6, abs=0)


def test_anova_by_arithmetic():
    # Between: 3 × (9 + 0 + 9) / 2 = 27. Within: 1.
    found = compare_groups([np.array([1.0, 2, 3]) + shift for shift in (0, 3, 6)])
    assert found.statistic == pytest.approx(27)


@pytest.mark.parametrize("equal", [True, False])
@pytest.mark.parametrize("seed", range(4))
def test_pairs_are_those_of_tukey_and_games_howell(equal, seed):
    groups = groups_of((0, 0.7, 1.1, 1.5, 2.2), (1, 1, 1.4, 0.7, 1), (9, 12, 7, 15, 10), seed)
    p = stats.tukey_hsd(*groups, equal_var=equal).pvalue
    expected = [pair for pair in itertools.combinations(range(5), 2) if p[pair] < 0.05]
    assert 0 < len(expected) < 10
    assert list(differing_pairs(groups, equal)) == expected


@given(st.sets(st.sampled_from(list(itertools.combinations(range(7), 2)))))
def test_groups_share_a_letter_exactly_when_they_do_not_differ(differing):
    marks = letters(range(7), sorted(differing))
    assert marks[-1].startswith("a")
    for a, b in itertools.combinations(range(7), 2):
        assert bool(set(marks[a]) & set(marks[b])) == ((a, b) not in differing)


def test_groups_without_spread_get_no_verdict():
    assert compare_groups([np.ones(3), np.full(3, 2.0)]) is None
    table = differences(samples_of([1.0, 1, 2, 2, 9], dose=list("aabbc")), ["dose"])
    assert set(table["test"]) == {"too little spread"}
    assert list(table["letters"]) == ["", "", ""]


def test_crossed_tags_are_tested_within_each_other():
    cells = itertools.product(["100", "900", "1500"], ["conventional", "organic"], range(6))
    plots = pd.DataFrame(cells, columns=["elevation", "farming", "observed"])
    plots["observed"] += 20 * ((plots["elevation"] == "900") & (plots["farming"] == "organic"))
    table = differences(plots, ["farming", "elevation"])
    marks = table.groupby(["by", "at"])["letters"].agg(" ".join)
    assert marks["elevation", "organic"] == "b a b"
    assert marks["elevation", "conventional"] == "a a a"
    assert (marks["farming", "900"], marks["farming", "100"]) == ("b a", "a a")


def test_revisits_are_no_replicates_and_a_missed_visit_is_no_effect():
    samples = samples_of(
        [1.0, 3, 2, 11, 13, 12, 12],
        plot_id=[0, 1, 2, 0, 1, 2, 3],
        date=["may"] * 3 + ["july"] * 4,
        dose=list("abaabab"),
        block=list("xxyxxyy"),
    )
    assert treatment_tags(samples, dividing_tags(samples)) == ["dose"]
    means = plot_means(samples, ["dose"])["observed"]
    assert list(means - 54 / 7) == pytest.approx([-1, 1, 0, 0])


def test_descriptive_statistics_count_a_measurement_once_for_two_altitudes():
    samples = samples_of(
        [2.0, 4, 6] * 2, plot_id=[0, 1, 2] * 2, date="may", altitude=["20"] * 3 + ["100"] * 3
    )
    table = describe(samples, ["altitude"])
    assert list(table["value"]) == ["all", "20", "100"]
    expected = {"n": 3, "mean": 4, "min": 2, "max": 6, "sd": 2, "cv_percent": 50}
    assert table[list(expected)].to_dict("records") == [expected] * 3
    assert describe(samples_of([-1.0, 2]), [])["cv_percent"].isna().all()
    assert describe(samples_of([0, 1, 1]), [], ["up", "down"]).loc[0, "n_down"] == 2


def test_correlations_agree_with_scipy_and_count_plots():
    rng = np.random.default_rng(0)
    y = rng.normal(size=30)
    features = pd.DataFrame(
        {"a": 1e6 + y + rng.normal(size=30), "b": rng.normal(size=30), "c": 0.1}
    )
    features.loc[:4, "b"] = np.nan
    table = correlations(samples_of(y), features, []).set_index("feature")
    for name, first in (("a", 0), ("b", 5)):
        expected = stats.pearsonr(features[name][first:], y[first:])
        assert list(table.loc[name, ["r", "p_value"]]) == pytest.approx(list(expected))
    assert table.loc["c", ["r", "p_value"]].isna().all()
    twice = samples_of(np.tile(y, 2), plot_id=[*range(30)] * 2)
    again = correlations(twice, pd.concat([features] * 2, ignore_index=True), [])
    assert list(again["p_value"][:2]) == pytest.approx(list(table["p_value"][:2]))


@given(st.floats(-1e6, 1e6), st.integers(4, 50))
def test_a_constant_correlates_with_nothing(value, count):
    assert np.isnan(pearson(np.full((count, 1), value), np.arange(count, dtype=float))).all()


def test_two_traits_are_compared_on_held_out_and_possible_values():
    up = np.arange(6.0)
    rows = pd.DataFrame({"a": up, "b": [0, 1, 2, 3, 4, -99], "a_z": 0, "b_z": [0] * 5 + [np.nan]})
    rows = rows.assign(a_measured=up, b_measured=-up)
    found = {name: correlation_of(own) for name, own in paired_values(rows, ("a", "b")).items()}
    assert found == pytest.approx({"Measured": -1, "Predicted, held out": 1, "Predicted, all": 1})
