"""Correcting a new flight's predictions, and choosing the plots to measure for it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from modelling.planted import as_classes, linear, quick, with_target

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.model.sampling import plots_to_measure


def flight(offset=0.0, slope=1.0, noise=1.0, n=400, seed=0):
    """Predictions whose intervals suit a noise of 1, and the truth."""
    rng, index = np.random.default_rng(seed), pd.Index([f"p{k}" for k in range(n)])
    value = pd.Series(rng.normal(30, 3, n), index)
    table = pd.DataFrame({"value": value, "lower": value - 1.645, "upper": value + 1.645})
    truth = 30 + offset + slope * (value - 30) + rng.normal(0, noise, n)
    return table.assign(in_domain=True), truth


def first(truth, n):
    return truth.where(np.arange(len(truth)) < n)


def test_a_planted_bias_and_slope_are_removed():
    table, truth = flight(offset=-4, slope=0.6)
    checked = recalibrate(table, first(truth, 40), 0.9)
    report = json.loads(json.dumps(checked.report, allow_nan=False))
    assert report["corrected"]
    assert report["slope"] == pytest.approx(0.6, abs=0.12)
    assert report["before"]["bias"] == pytest.approx(4, abs=0.7)
    assert np.sqrt(((checked.table["value"] - truth) ** 2).mean()) < 1.1
    pd.testing.assert_frame_equal(checked.adapted.correction.apply(table)[40:], checked.table[40:])


@pytest.mark.parametrize("n", [6, 10, 20])
def test_corrected_intervals_cover_unmeasured_plots(n):
    covered = []
    for seed in range(100):
        table, truth = flight(offset=5, noise=2, n=100, seed=seed)
        found = recalibrate(table, first(truth, n), 0.9).table
        covered.append(truth.between(found["lower"], found["upper"])[n:].mean())
    assert 0.86 < np.mean(covered) < 0.95


def test_a_plots_own_measurement_does_not_move_its_value():
    table, truth = flight(offset=5)
    measured = first(truth, 12)
    before = recalibrate(table, measured, 0.9).table["value"]
    after = recalibrate(table, measured + 3 * (truth.index == "p0"), 0.9).table["value"]
    assert after["p0"] == pytest.approx(before["p0"])
    assert after["p1"] != pytest.approx(before["p1"])


def test_sound_predictions_are_mostly_left_alone():
    flights = (flight(n=20, seed=seed) for seed in range(100))
    assert sum(recalibrate(*each, 0.9).report["corrected"] for each in flights) < 25


def test_intervals_that_fall_short_are_widened_and_the_values_kept():
    table, truth = flight(noise=4)
    checked = recalibrate(table, first(truth, 60), 0.9)
    assert checked.report["changed"] == "intervals"
    pd.testing.assert_series_equal(checked.table["value"], table["value"])
    assert (checked.table["upper"] - table["value"]).mean() == pytest.approx(4 * 1.645, rel=0.2)


def test_outside_the_domain_ten_plots_restore_slightly_short_intervals():
    covered = []
    for seed in range(100):
        table, truth = flight(noise=1.5, n=100, seed=seed)
        found = recalibrate(table.assign(in_domain=False), first(truth, 10), 0.9).table
        covered.append(truth.between(found["lower"], found["upper"])[10:].mean())
    assert 0.87 < np.mean(covered) < 0.94


@given(st.floats(-2, 2), st.integers(0, 30), st.integers(0, 99))
def test_a_correction_never_reorders_the_unmeasured_plots(slope, n, seed):
    table, truth = flight(offset=3, slope=slope, n=50, seed=seed)
    checked = recalibrate(table, first(truth, n), 0.9)
    assert checked.table["value"][n:].rank().equals(table["value"][n:].rank())
    assert n >= 5 or not checked.report["corrected"]
    assert json.dumps(checked.report, allow_nan=False)


def test_classes_are_reweighted_when_a_flight_has_shifted():
    def classed(samples):
        return with_target(samples, as_classes((samples.y > 10).astype(int), ["low", "high"]))

    search = quick(algorithms=["logistic_regression"])
    model, new = run_experiment(classed(linear(200)), search, 1).model, classed(linear(500, seed=1))
    table = model.predict(new.features.assign(band_0=new.features["band_0"] + 1.2))
    truth = new.target.astype("str")
    checked = recalibrate(table, first(truth, 40), 0.9)
    assert checked.report["weights"]["low"] > 1 > checked.report["weights"]["high"]
    assert (checked.table["value"] == truth).mean() > (table["value"] == truth).mean() + 0.1
    assert not recalibrate(model.predict(new.features), first(truth, 40), 0.9).report["corrected"]


def clusters():
    """Four kinds of plot, 25 of each."""
    centres = np.array([[0, 0], [10, 0], [0, 10], [10, 10]]).repeat(25, axis=0)
    values = centres + np.random.default_rng(0).normal(0, 0.3, (100, 2))
    return pd.DataFrame(values, columns=["band_0", "band_1"])


def test_with_nothing_measured_each_kind_of_plot_is_chosen():
    features = clusters()
    chosen = plots_to_measure(features, 4, pd.Series(False, features.index), None, 0)
    assert sorted(chosen // 25) == [0, 1, 2, 3]


def test_kinds_that_are_measured_and_plots_without_features_are_passed_over():
    features = clusters()
    features.loc[99] = np.nan
    measured = pd.Series(features.index.isin([3, 30]))
    assert sorted(plots_to_measure(features, 2, measured, None, 0) // 25) == [2, 3]
    assert sorted(plots_to_measure(features, 500, measured, None, 0)) == sorted(
        set(range(99)) - {3, 30}
    )


def test_with_a_model_the_plots_it_has_not_seen_come_first():
    model, new = run_experiment(linear(100), quick(), 1).model, linear(100, seed=1).features
    new.loc[80:, "band_0"] += 6
    new.loc[:19, "vi_7"] += 6
    assert (plots_to_measure(new, 3, pd.Series(False, new.index), model, 0) >= 80).all()
