"""Learning a new trial from its own measured plots, on a field with a planted truth."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.model import refit as refits
from aerotrait.modelling.model.adapted import Adapted
from aerotrait.modelling.model.learning_curve import learning_curve
from aerotrait.modelling.model.likeness import Encoding, NewPlots
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.model.sampling import plots_for_a_refit


def trial(feature=0.0, trend=0.0, record=0.0, n=300, seed=0):
    """Predictions that are 5 too low, and lack some effects. The noise is 1."""
    rng, index = np.random.default_rng(seed), pd.Index([f"p{k}" for k in range(n)])
    features = pd.DataFrame(rng.normal(size=(n, 6)), index).add_prefix("band_")
    places = pd.DataFrame({"field": 1, "row": np.arange(n) // 20, "column": np.arange(n) % 20})
    varieties = pd.Series([f"V{k}" for k in rng.permutation(n)], index)
    earlier = pd.Series(rng.normal(size=n), varieties.str.lower())
    value = 30 + 2 * features["band_0"]
    truth = value + 5 + feature * features["band_1"] + rng.normal(size=n)
    truth += trend * (places["column"].to_numpy() - 9.5) / 5.77 + record * earlier.to_numpy()
    table = pd.DataFrame({"value": value, "lower": value - 2, "upper": value + 2})
    plots = NewPlots(features, places.set_axis(index), varieties, earlier * 2 * record)
    return table.assign(in_domain=True), truth, plots


def some(truth, n, seed=0):
    return truth.where(np.random.default_rng(seed).permutation(len(truth)) < n)


def rmse(table, truth, measured):
    return np.sqrt(((table["value"] - truth)[measured.isna()] ** 2).mean())


@pytest.mark.parametrize("effect", ["feature", "trend", "record"])
def test_what_the_model_lacks_is_learned(effect):
    table, truth, plots = trial(**{effect: 2})
    found = recalibrate(table, measured := some(truth, 60), 0.9, plots)
    assert json.loads(json.dumps(found.report, allow_nan=False))["refitted"]
    assert rmse(found.table, truth, measured) < 1.35
    corrected = recalibrate(table, measured, 0.9).table
    assert rmse(corrected, truth, measured) == pytest.approx(np.sqrt(5), rel=0.15)


def test_a_left_out_value_is_that_of_a_refit_without_the_plot():
    table, truth, plots = trial(feature=1, trend=1, record=1)
    encoding = Encoding.learn(table["value"].to_numpy(), plots)
    points, y = encoding.points(table["value"].to_numpy(), plots)[::20], truth.to_numpy()[::20]
    _, left_out, _ = refits.refit(encoding, points, y)
    for k in (0, 7):
        without, _, _ = refits.refit(encoding, np.delete(points, k, 0), np.delete(y, k))
        assert without.predict(encoding, points[[k]])[0] == pytest.approx(left_out[k])


def test_ten_plots_give_intervals_that_cover_and_an_accuracy_that_holds():
    covered, stated, real = [], [], []
    for seed in range(30):
        table, truth, plots = trial(feature=1, trend=1, n=100, seed=seed)
        found = recalibrate(table, measured := some(truth, 10, seed), 0.9, plots)
        inside = truth.between(found.table["lower"], found.table["upper"])
        covered.append(inside[measured.isna()].mean())
        stated.append(found.report["after"]["rmse"])
        real.append(rmse(found.table, truth, measured))
    assert 0.85 < np.mean(covered) < 0.95
    assert np.mean(stated) == pytest.approx(np.mean(real), rel=0.15)


def test_plots_far_from_the_measured_ones_have_wider_intervals():
    table, truth, plots = trial(trend=3)
    column = plots.places["column"]
    found = recalibrate(table, truth.where(column < 4), 0.9, plots)
    width = found.table["upper"] - found.table["lower"]
    assert width[column > 15].mean() > 1.1 * width[column == 4].mean()
    assert "no fair sample" in found.report["summary"]


def test_a_slip_is_named_and_moves_no_value_but_widens_the_intervals():
    table, truth, plots = trial(feature=1)
    slip = (measured := some(truth, 9)).first_valid_index()
    found = recalibrate(table, measured.mask(truth.index == slip, 10 * truth), 0.9, plots)
    without = recalibrate(table, measured.mask(truth.index == slip), 0.9, plots)
    assert found.report["odd_plots"] == [slip]
    np.testing.assert_allclose(found.table["value"], without.table["value"])
    np.testing.assert_allclose(found.report["offset"], without.report["offset"])
    assert (found.table["upper"] > without.table["upper"]).all()


def test_a_few_wild_predictions_do_not_reach_the_refit():
    table, truth, plots = trial()
    table.iloc[:5, :3] += 500
    plots.features.iloc[0] = np.nan
    measured = some(truth, 25).mask(table["value"] > 100)
    assert rmse(recalibrate(table, measured, 0.9, plots).table, truth, measured) < 1.4


def test_a_sound_model_that_is_not_in_doubt_is_left_alone():
    table, truth, plots = trial()
    assert not recalibrate(table, some(truth - 5, 80), 0.9, plots).report["corrected"]


def test_the_unit_does_not_matter():
    table, truth, plots = trial(feature=1, record=1)
    found = recalibrate(table, some(truth, 20), 0.9, plots).table
    numbers = ["value", "lower", "upper"]
    table[numbers] *= 1000
    plots = replace(plots, earlier=plots.earlier * 1000)
    scaled = recalibrate(table, some(truth, 20) * 1000, 0.9, plots).table
    np.testing.assert_allclose(scaled[numbers], found[numbers] * 1000)


@pytest.mark.parametrize("lacking", ["features", "places", "varieties", "variation"])
def test_a_bare_trial_is_still_brought_to_its_level(lacking):
    table, truth, plots = trial()
    if lacking == "variation":
        truth = truth * 0 + 35
    else:
        plots = replace(plots, **{lacking: plots.features[[]] if lacking == "features" else None})
    found = recalibrate(table, measured := some(truth, 20), 0.9, plots)
    assert rmse(found.table, truth, measured) < 1.3


def test_a_stored_model_gives_the_maps_values_and_the_same_bytes(tmp_path):
    table, truth, plots = trial(feature=2, trend=1, record=1)
    plots.features.iloc[0] = table.iloc[1, :3] = np.nan
    measured = some(truth, 30).mask(truth.index.isin(["p0", "p1"]))
    found = recalibrate(table, measured, 0.9, plots)
    found.adapted.save(file := tmp_path / "adapted.npz")
    assert file.read_bytes() == recalibrate(table, measured, 0.9, plots).adapted.to_bytes()
    loaded = Adapted.load(file)
    again = loaded.predict(table, plots.features, plots.places, plots.varieties.str.lower())
    pd.testing.assert_frame_equal(again[measured.isna()], found.table[measured.isna()])
    assert again["value"]["p0"] == found.adapted.correction.apply(table)["value"]["p0"]
    assert np.isnan(again["value"]["p1"])
    assert loaded.predict(table[1:2], plots.features[1:2])["value"].isna().all()
    assert loaded.predict(table[2:5], plots.features[2:5])["upper"].notna().all()
    with pytest.raises(AerotraitError, match="band_1"):
        loaded.predict(table, plots.features.drop(columns="band_1"))


def test_past_its_limits_a_refit_still_judges_by_unseen_plots(monkeypatch):
    monkeypatch.setattr(refits, "_MOST_WEIGHED", 40)
    monkeypatch.setattr(refits, "_MOST_FITTED", 150)
    table, truth, plots = trial(feature=2, n=600)
    found = recalibrate(table, measured := some(truth, 300), 0.9, plots)
    assert found.report["after"]["rmse"] == pytest.approx(1.05, abs=0.12)
    assert rmse(found.table, truth, measured) == pytest.approx(1.05, abs=0.12)


def test_classes_are_refitted():
    table, truth, plots = trial(feature=4)
    classes = pd.Series(np.where(truth > 35, "high", "low"), truth.index, "str")
    high = 1 / (1 + np.exp(30 - table["value"]))
    value = pd.Series(np.where(high > 0.5, "high", "low"), truth.index, "str")
    table = pd.DataFrame({"value": value, "probability_low": 1 - high, "probability_high": high})
    found = recalibrate(table.assign(set=value, in_domain=True), some(classes, 60), 0.9, plots)
    assert (value == classes).mean() < 0.7 < 0.83 < (found.table["value"] == classes).mean()
    assert np.mean([a in b for a, b in zip(classes, found.table["set"], strict=True)]) > 0.85


def test_a_learning_curve_rises_to_the_planted_ceiling():
    table, truth, plots = trial(feature=2, n=500)
    value = table["value"].to_numpy()
    assert learning_curve(value, some(truth, 19).to_numpy(), plots) is None
    curve = learning_curve(value, some(truth, 100).to_numpy(), plots).set_index("plots")
    assert curve["r2"].is_monotonic_increasing
    assert curve.index.max() == 400
    assert curve["r2"][400] == pytest.approx(8 / 9, abs=0.05)
    assert curve["rmse"][10] > 1.3 * curve["rmse"][400]


def test_suggested_plots_are_unmeasured_and_away_from_the_measured():
    table, _, plots = trial()
    value, done = table["value"].to_numpy(copy=True), (plots.places["column"] < 8).to_numpy()
    value[-1] = np.nan
    assert (plots.places["column"][plots_for_a_refit(value, plots, 5, done, 0)] > 9).all()
    every = plots_for_a_refit(value, plots, 1000, done, 0)
    assert sorted(every) == sorted(table.index[~done][:-1])
