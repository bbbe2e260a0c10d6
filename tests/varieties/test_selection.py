"""The decision, on estimates that are given."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from aerotrait.settings.schema.selections import Aim
from aerotrait.varieties.estimates import Estimates
from aerotrait.varieties.ranking import Contest
from aerotrait.varieties.selection import Decision, changes

NAMES = pd.Index(list("ABCDE"))


def trait(values, error=0.001, spread=1.0):
    values = pd.Series(values, NAMES, float).dropna()
    table = pd.DataFrame({"estimate": values, "effect": values - values.mean(), "known": True})
    variances = {"contrast_variance": error**2, "genetic_variance": spread**2}
    return Estimates(table.assign(**variances, reliability=0.5, reliability_all=0.8), {})


def decide(keep=2, checks=(), **traits):
    estimates, goals = ({name: own[at] for name, own in traits.items()} for at in (0, 1))
    return Decision(estimates, goals, Contest(NAMES, checks, keep))


@pytest.mark.parametrize(
    ("better", "order"), [("higher", "EDCBA"), ("lower", "ABCDE"), (3.9, "DCEBA")]
)
def test_rank_one_is_the_best(better, order):
    table = decide(t=(trait([1, 2, 3, 4, 5]), Aim(better=better))).table
    assert "".join(table.index) == order
    assert table["decision"].tolist() == ["keep"] * 2 + ["drop"] * 3


def test_the_index_weighs_genetic_standard_deviations():
    grain = trait([100, 200, 300, 400, 500], spread=100), Aim(weight=3)
    table = decide(grain=grain, lodging=(trait([0, 0, 0, 0, 5]), Aim(better="lower"))).table
    expected = (3 * np.array([-2, -1, 0, 1, 2]) - np.array([-1, -1, -1, -1, 4])) / 4
    assert table["index"].sort_index().values == pytest.approx(expected)


def test_a_limit_culls_the_best_and_checks_take_no_place():
    height = trait([80, 80, 80, 80, 120]), Aim(weight=0, max=100)
    decision = decide(checks=["D"], grain=(trait([1, 2, 3, 4, 5]), Aim()), height=height)
    table = decision.table
    assert table["decision"].to_dict() == dict(
        zip("DCBAE", ["check", *["keep"] * 2, *["drop"] * 2], strict=True)
    )
    assert (table.loc["E", "fails"], table.loc["E", "p_top"]) == ("height", 0)
    assert table.loc["C", "grain_percent_of_checks"] == 75
    assert decision.gains.loc[0, ["gain", "mean_checks"]].tolist() == [2.5 - 2.75, 4]


def test_the_chance_to_beat_the_check_follows_the_normal_curve():
    table = decide(checks=["A"], t=(trait([0, 1, 2, -1, 0], error=1), Aim())).table
    expected = stats.norm.cdf(np.array([1, 2, -1, 0]) / 2**0.5)
    assert table["p_beats_checks"].sort_index().values[1:] == pytest.approx(expected, abs=0.03)


@given(st.lists(st.floats(-3, 3), min_size=5, max_size=5), st.integers(1, 5))
def test_the_chances_add_up_to_the_places(values, keep):
    table = decide(keep, t=(trait(values, error=1), Aim())).table
    assert table["p_top"].sum() == pytest.approx(keep) == table["selected"].sum()
    assert table["rank"].between(table["rank_best"], table["rank_worst"]).all()


def test_a_lacking_trait_is_named_and_counts_as_average():
    first, second = trait([1, 2, 3, 4, np.nan]), trait([np.nan, 2, 2, 2, np.nan])
    table = decide(a=(first, Aim()), b=(second, Aim())).table
    assert table.loc["A", ["lacks", "index"]].tolist() == ["b", -0.75]
    assert table.loc["E", "decision"] == "no data"


def test_a_variety_untested_for_a_limit_is_no_clear_keep():
    height = trait([80, 80, 80, 80, np.nan]), Aim(weight=0, max=100)
    table = decide(grain=(trait([1, 2, 3, 4, 5]), Aim()), height=height).table
    assert table["decision"].head(2).to_dict() == {"E": "borderline", "D": "keep"}


def test_the_plots_to_measure_are_those_near_the_cut():
    decision = decide(t=(trait([-9, -5, 0.1, 0, 9], error=0.7), Aim()))
    plots = pd.Series(list("ABCDE"), [f"p{at}" for at in range(5)])
    assert set(decision.to_measure({"t": plots}, 2).index) == {"p2", "p3"}


def test_changes_name_only_those_that_moved():
    before, now = (
        decide(t=(trait(own), Aim())).table for own in ([1, 2, 3, 4, 5], [1, 2, 4, 3, 5])
    )
    found = changes(before, now)[["decision_before", "decision"]]
    assert found.T.to_dict("list") == {"C": ["drop", "keep"], "D": ["keep", "drop"]}
