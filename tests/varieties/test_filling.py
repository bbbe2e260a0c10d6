"""Unmeasured plots count through their features, and never as measurements."""

import numpy as np
import pandas as pd
import pytest
from nurseries import nursery

from aerotrait.varieties.analysis import Visit, analyse_trait
from aerotrait.varieties.estimates import estimate
from aerotrait.varieties.filling import NO_USE, Predictions, fill
from aerotrait.varieties.one_trial import TrialModel
from aerotrait.varieties.ranking import ranked


def against_truth(trial, found):
    table = ranked(found).set_index("variety").assign(truth=trial.truth)
    held = table["truth"].between(table["lower"], table["upper"])
    return table.assign(held=held, top=table["truth"].rank(pct=True) > 0.9)


@pytest.fixture(scope="module")
def thirds():
    trials = [nursery(seed, sees=sees) for seed in range(6) for sees in ("plot", "variety")]
    trials = [own.measuring(1 / 3, seed) for seed, own in enumerate(trials)]
    return [(own, own.estimated(), own.estimated(features=False)) for own in trials]


def test_features_bring_the_estimates_nearer_the_truth(thirds):
    gains = [
        both.table["estimate"].corr(own.truth) - alone.table["estimate"].corr(own.truth)
        for own, both, alone in thirds
    ]
    assert np.mean(gains) > 0.15


def test_intervals_and_chances_are_calibrated(thirds):
    table = pd.concat(against_truth(own, both) for own, both, _ in thirds)
    assert table.groupby(table["plots_measured"] > 0)["held"].mean().between(0.85, 0.95).all()
    by_chance = table.groupby(pd.cut(table["p_top"], [-1, 0.05, 0.3, 1]))[["p_top", "top"]].mean()
    assert by_chance["top"].values == pytest.approx(by_chance["p_top"], abs=0.08)


def test_predictions_are_not_data(thirds):
    for _, both, alone in thirds:
        for name in ("heritability", "variance_error", "sed", "plots_measured"):
            assert both.summary[name] == pytest.approx(alone.summary[name], nan_ok=True)
        assert both.table["blue"].equals(alone.table["blue"])
        summary = both.summary
        assert summary["reliability_measured"] < summary["reliability"] < summary["reliability_all"]


def test_the_plots_saved_would_have_done_as_well():
    trial = nursery(0, varieties=300, width=30)
    summary = trial.measuring(0.3).estimated().summary
    more = trial.measuring(0.3 + summary["plots_saved"] / 600).estimated(features=False).summary
    assert summary["plots_saved"] > 100
    assert more["reliability"] == pytest.approx(summary["reliability"], abs=0.1)


@pytest.mark.parametrize("sees", ["nothing", "names"])
def test_features_that_tell_nothing_of_new_varieties_change_nothing(sees):
    trial = nursery(1, sees=sees).measuring(0.4)
    both, alone = trial.estimated(), trial.estimated(features=False)
    assert NO_USE in both.summary["note"]
    assert both.table.drop(columns="listed").equals(alone.table.drop(columns="listed"))
    assert ranked(both).query("plots_measured == 0")["rank"].isna().all()


def test_with_every_plot_measured_the_features_have_no_say():
    trial = nursery(2)
    assert trial.estimated().table.equals(trial.estimated(features=False).table)


def test_a_variety_of_which_nothing_is_known_is_listed_without_an_estimate():
    trial = nursery(3).measuring(0.5)
    lost = trial.plots["variety"] == "V007"
    trial.plots.loc[lost, ["value", *trial.plots.filter(regex=r"^f\d")]] = np.nan
    for found in (trial.estimated(), trial.estimated(features=False)):
        row = ranked(found).set_index("variety").loc["V007"]
        assert row[["estimate", "rank"]].isna().all()
        assert (row["plots"], row["plots_measured"], row["reliability"]) == (2, 0, 0)


@pytest.mark.parametrize("measured", [0, 8, 30])
def test_another_model_stands_in_where_few_plots_are_measured(measured):
    held = []
    for seed in range(4):
        random, trial = np.random.default_rng(99 + seed), nursery(seed, error=0.5)
        # Each variety has a part that the model cannot see, and each plot one too.
        unseen = pd.Series(random.normal(0, 0.7, 100), trial.truth.index)
        predicted = trial.plots["value"].to_numpy()
        values = predicted + unseen[trial.plots["variety"]].to_numpy() + random.normal(0, 0.7, 200)
        values[measured:] = np.nan
        model = Predictions(predicted, np.full(200, 0.7 * 2**0.5), 0.5, True, checked=True)
        found = estimate(TrialModel(trial.layout, values), None, model)
        table = ranked(found).set_index("variety").sort_index()
        held.append((trial.truth + unseen).between(table["lower"], table["upper"]).mean())
        assert found.summary["unmeasured_by"] == "a model"
        assert measured > 8 or np.isnan(found.summary["heritability"])
    assert 0.85 < np.mean(held) < 0.96


def test_a_measured_plot_is_not_counted_again_for_replicates_that_were_refitted_to_it():
    trial = nursery(0)
    predicted = trial.plots["value"].to_numpy()
    values = predicted + np.random.default_rng(0).normal(0, 1, 200)
    values[trial.plots["variety"].duplicated().to_numpy() | (np.arange(200) >= 60)] = np.nan
    model = Predictions(predicted, np.ones(200), 0.9, False, checked=True, refitted=True)
    draws, _ = fill(TrialModel(trial.layout, values), None, model, np.random.default_rng(0))
    level = np.nanmean(values - predicted)
    np.testing.assert_allclose(draws.values.mean(axis=1), predicted + level, atol=1e-9)


def test_visits_to_a_few_plots_or_without_differences_are_left_out():
    trial = nursery(4, varieties=40, width=8)
    values = trial.plots["value"]
    visits = [
        Visit(0 * values),
        Visit(values),
        Visit((values + 30).where(values > values.median() + 1)),
    ]
    found = analyse_trait("a", "t", trial.layout, visits)
    assert found.estimates["estimate"].tolist() == trial.estimated(False).table["estimate"].tolist()
    assert found.summaries["note"][0].endswith("2 of 3.")
