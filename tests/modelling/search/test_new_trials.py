"""Trials held out, and what a map says from them, where the truth is planted."""

from dataclasses import replace

import numpy as np
import pytest
from modelling.planted import binned, linear, quick, with_target

from aerotrait.maps.outlook import outlook
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.modelling.search.searching import run_search


def shifted(shifts, signs=None):
    """Trials of 80 plots whose levels differ in a way that no feature shows."""
    samples = linear(80 * len(shifts), width=4, trials=len(shifts))
    trial = samples.codes(["trial"])
    signs = np.ones(len(shifts)) if signs is None else np.array(signs)
    return with_target(samples, (samples.y - 10) * signs[trial] + np.array(shifts)[trial])


def said(samples, **settings):
    metrics = run_experiment(samples, quick(**settings), 0).metrics
    return metrics.new_trials, outlook(metrics, 0.9, "cm")


def test_a_shift_between_two_trials_spoils_the_level_and_the_intervals_only():
    trials, found = said(shifted([0, 3]))
    assert [own["bias"] for own in trials.values()] == pytest.approx([3, -3], abs=0.2)
    # The signal has a variance of 5, and the noise one of 0.25.
    assert [own["r"] for own in trials.values()] == pytest.approx([(5 / 5.25) ** 0.5] * 2, abs=0.02)
    assert (found.ranking, found.level, found.intervals) == ("good", False, False)
    assert found.summary.startswith("The ranking can be trusted, but the level cannot be trusted")


@pytest.mark.parametrize("validation", ["auto", "spatial"])
def test_like_trials_can_be_trusted_whichever_folds_gave_the_headline(validation):
    _, found = said(shifted([0, 0, 0]), validation=validation)
    assert (found.ranking, found.level, found.intervals) == ("good", True, True)


def test_a_relation_that_turns_round_ranks_nothing():
    assert said(shifted([0, 0], [1, -1]))[1].ranking == "poor"


def test_classes_count_by_their_position():
    trials, _ = said(binned(shifted([0, 3])), algorithms=["weighted_logistic"])
    assert trials["t0"]["bias"] > 0.3 > -0.3 > trials["t1"]["bias"]


def test_a_trial_of_the_same_year_does_not_give_the_level_away():
    samples = shifted([0, 0, 3, 3])
    years = np.where(samples.codes(["trial"]) < 2, "2024", "2025")
    trials, _ = said(replace(samples, info=samples.info.assign(year=years)))
    assert [own["level_error"] for own in trials.values()] == pytest.approx([3] * 4, abs=0.2)


def test_trials_of_one_year_do_not_vouch_for_another_nor_for_strange_plots():
    samples = shifted([0, 0, 0])
    metrics = run_experiment(
        replace(samples, info=samples.info.assign(year="2024")), quick(), 0
    ).metrics
    assert outlook(metrics, 0.9, "", "2024").level
    for found in (outlook(metrics, 0.9, "", "2025"), outlook(metrics, 0.9, "", "2024", True)):
        assert (found.ranking, found.level, found.intervals) == ("rough", None, None)


def test_one_trial_or_an_older_model_leaves_it_unknown():
    for found in (said(shifted([0]))[1], outlook(Metrics(), 0.9, "")):
        assert (found.ranking, found.level, found.intervals) == (None, None, None)
        assert "is not known" in found.summary


def test_a_held_out_trial_has_no_say_in_the_choice_of_its_model():
    samples = shifted([0, 0])
    held = samples.codes(["trial"]) == 0
    other = with_target(samples, np.where(held, 50 * samples.features["vi_3"], samples.y))
    search = quick(groups={"bands": ["band_*"], "indices": ["vi_*"]}, rule="winner")
    first, second = (
        run_search(each, search, 0, in_full=True).new_trials.out_of_fold()[held]
        for each in (samples, other)
    )
    np.testing.assert_allclose(first, second)
