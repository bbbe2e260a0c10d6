"""Typing errors, and field books that are joined the wrong way round."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nurseries import nursery

from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import TrialModel
from aerotrait.varieties.screening import odd_records, stands_apart
from aerotrait.varieties.wrong_order import better_order

TRIAL = nursery(0)
VALUES, COVARIATES = TRIAL.plots["value"], Covariates.of(TRIAL.plots.filter(regex=r"^f\d"))


def left_out(values, covariates=None, trust=False, layout=TRIAL.layout):
    found = odd_records(
        TrialModel(layout, values.to_numpy(float)), values.astype("str"), covariates, trust
    )
    return found.set_index("plot_id")["left_out"].to_dict()


def test_misplaced_points_are_left_out_and_hide_no_doubtful_value():
    values = VALUES.copy()
    values[["110", "150", "160"]] *= [10, 0.1, 1.18]
    assert left_out(values) == {"110": True, "150": True, "160": False}
    assert left_out(values, trust=["150", "160"]) == {"110": True}
    assert left_out(values, trust=True) == left_out(VALUES, COVARIATES) == {}


@pytest.mark.parametrize("factor", [10, 0.1, 0])
def test_many_slips_do_not_hide_each_other(factor):
    wrong = VALUES.index[:100:4]
    found = left_out(VALUES.mask(VALUES.index.isin(wrong), VALUES * factor))
    assert [plot for plot, gross in found.items() if gross] == list(wrong)


def test_a_line_s_only_record_and_a_small_treatment_stay_in():
    lone = nursery(1, varieties=200, reps=1)
    values = lone.plots["value"] + 18 * (VALUES.index == "150")
    assert left_out(values, layout=lone.layout) == {"150": False}
    dry = pd.DataFrame({"dry": np.arange(200) % 8 == 0}, VALUES.index)
    layout = Layout(TRIAL.layout.variety, None, dry, ["dry"])
    assert not any(left_out(VALUES.mask(dry["dry"], VALUES - 45), layout=layout).values())


def test_features_find_a_slip_within_the_range_of_the_trait():
    random = np.random.default_rng(1)
    values = pd.Series(random.uniform(300, 8000, 200), VALUES.index)
    covariates = Covariates.of(pd.DataFrame({"f": values + random.normal(0, 200, 200)}))
    values[values.idxmax()] /= 10
    assert left_out(values) == {}
    assert list(left_out(values, covariates).values()) == [True]


def test_a_variety_that_is_extreme_in_every_plot_is_no_slip():
    dwarf = TRIAL.plots["variety"] == "V003"
    assert not any(left_out(VALUES.mask(dwarf, VALUES / 10)).values())


@given(st.integers(0, 10**6))
def test_long_tails_bounds_and_scores_do_not_stand_apart(seed):
    random = np.random.default_rng(seed)
    scores = random.choice([0.0, 5, 10, 80], 200, p=[0.7, 0.2, 0.095, 0.005])
    for values in (scores, 100 - scores, random.poisson(3, 200), random.uniform(size=200)):
        assert not stands_apart(values.astype(float)).any()
    assert stands_apart(random.lognormal(size=200)).mean() <= 0.005


def test_a_trial_without_varieties_or_a_map_is_screened():
    values = VALUES.head(15) * np.r_[10, np.ones(14)]
    assert left_out(values, layout=Layout(pd.Series("", values.index))) == {"101": True}


@pytest.mark.parametrize("share", [1, 0.5])
@pytest.mark.parametrize(
    ("turn", "named"),
    [
        (lambda grid: grid, None),
        (lambda grid: grid[::-1, ::-1], "the plots in reverse order"),
        (lambda grid: grid[:, ::-1], "every row reversed"),
        (lambda grid: np.roll(grid, 1), "every value moved back"),
        (lambda grid: grid[::-1], "every column reversed"),
        (lambda grid: np.where(np.c_[:10] % 2, grid[:, ::-1], grid), "every other row reversed"),
    ],
)
def test_a_book_in_another_order_is_found(turn, named, share):
    values = turn(VALUES.to_numpy().reshape(10, 20)).ravel()
    values = np.where(np.random.default_rng(0).random(200) < share, values, np.nan)
    found = better_order(TRIAL.layout.places, values, COVARIATES)
    assert found == named or found.startswith(named)


def test_a_trend_that_mirrors_another_is_no_evidence():
    random, places = np.random.default_rng(2), TRIAL.layout.places
    stripes = random.normal(size=20)
    features = stripes[places["column"], None] + 0.3 * random.normal(size=(200, 5))
    values = stripes[19 - places["column"]] + 0.3 * random.normal(size=200)
    assert better_order(places, values, Covariates.of(pd.DataFrame(features))) is None
