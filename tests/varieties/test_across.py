"""Several trials as one."""

import numpy as np
import pandas as pd
import pytest
from nurseries import nursery
from statsmodels.formula.api import mixedlm

from aerotrait.varieties.across import averaged, combine
from aerotrait.varieties.checks import apart_from_checks
from aerotrait.varieties.estimates import estimate
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import TrialModel


def series(seed, errors, varieties=60, absent=0.0, erratic=0.0):
    """Trials of three replicates. Variety and variety × trial have variances of 1 and 0.49."""
    random = np.random.default_rng(seed)
    merit, tables = random.normal(size=varieties), []
    for trial, error in enumerate(errors):
        here = merit + 10 * trial + random.normal(0, 0.7, varieties)
        here[0] += erratic * (-1) ** trial
        variety = np.flatnonzero(random.random(varieties) >= absent).repeat(3)
        value = here[variety] + random.normal(0, error, len(variety))
        tables.append(pd.DataFrame({"trial": str(trial), "variety": variety, "value": value}))
    plots = pd.concat(tables, ignore_index=True)
    each = plots.groupby("trial")
    found = {
        name: estimate(TrialModel(Layout(own["variety"]), own["value"].to_numpy()))
        for name, own in each
    }
    return plots, combine(found), pd.Series(merit)


def test_two_stages_agree_with_statsmodels_in_one():
    plots, found, _ = series(0, [1, 1, 1, 1], absent=0.25)
    both = {"trial": "0 + trial"}
    theirs = mixedlm("value ~ trial", plots, "1", both, groups="variety").fit(reml=True)
    effects = pd.Series({name: own.iloc[0] for name, own in theirs.random_effects.items()})
    assert found.table["effect"].corr(effects) > 0.998
    assert found.summary["variance_variety"] == pytest.approx(theirs.cov_re.iloc[0, 0], rel=0.05)
    assert found.summary["variance_variety_by_trial"] == pytest.approx(theirs.vcomp[0], rel=0.1)


def test_a_noisy_trial_counts_for_less_and_intervals_hold():
    plots, found, merit = series(1, [0.5, 0.5, 8], varieties=400)
    table, plain = found.table, plots.groupby("variety")["value"].mean()
    for column in ("estimate", "blue"):
        assert table[column].corr(merit) > 0.83 > 0.7 > plain.corr(merit)
    held = (table["estimate"] - 10 - merit).abs() < 1.645 * table["variance"] ** 0.5
    assert 0.85 < held.mean() < 0.95


def test_a_good_site_does_not_make_a_good_variety():
    _, found, merit = series(2, [0.5] * 4, varieties=200, absent=0.5)
    assert found.table["estimate"].corr(merit) > 0.75 < found.table["blue"].corr(merit)


def test_an_erratic_variety_is_the_least_stable():
    table = series(3, [0.5] * 6, erratic=3)[1].table
    assert table["stability_sd"].idxmax() == 0
    assert table["stability_sd"].median() == pytest.approx((0.49 + 0.25 / 3) ** 0.5, rel=0.2)


def test_what_the_features_cannot_see_does_not_average_out_over_trials():
    random, trials = np.random.default_rng(4), {}
    seen, unseen = random.normal(0, 0.7, (2, 150))
    for seed in range(4):
        trial = nursery(seed, varieties=150, merit=seen)
        number = trial.plots["variety"].str[1:].astype(int).to_numpy()
        trial.plots["value"] = (trial.plots["value"] + unseen[number]).where(number < 60)
        trials[str(seed)] = trial.estimated()
    table = combine(trials).table.iloc[60:]
    held = (table["estimate"] - 50 - (seen + unseen)[60:]).abs() < 1.645 * table["variance"] ** 0.5
    assert held.mean() > 0.8


def estimated(values, seed):
    plots = values.repeat(3) + np.random.default_rng(seed).normal(size=3 * len(values))
    return estimate(
        TrialModel(Layout(plots.index.to_series().reset_index(drop=True)), plots.to_numpy())
    )


def test_a_site_where_nothing_showed_does_not_prove_the_varieties_alike():
    merit = pd.Series(np.random.default_rng(9).normal(size=80))
    shown = {"a": estimated(merit, 1), "b": estimated(merit, 2)}
    quiet = estimate(
        TrialModel(
            Layout(pd.Series(np.arange(240) % 80)), np.random.default_rng(3).normal(0, 0.02, 240)
        )
    )
    found = combine(shown | {"quiet": quiet}).table
    assert found["estimate"].corr(merit) > 0.88
    assert found["estimate"].std() == pytest.approx(2 / 3 * merit.std(), rel=0.3)
    assert found["reliability"].equals(found["reliability_measured"])


def test_checks_tell_how_two_cohorts_differ():
    merit = pd.Series(np.random.default_rng(9).normal(size=126)) + 3 * (np.arange(126) >= 66)
    trials = {"old": estimated(merit[:66], 1), "new": estimated(merit.drop(range(6, 66)) + 10, 2)}
    found = combine(trials).table["estimate"]
    assert found[66:].mean() - found[6:66].mean() == pytest.approx(3, abs=0.8)


def test_lines_advanced_on_their_first_trial_are_not_flattered():
    merit = pd.Series(np.random.default_rng(9).normal(0, 0.5, 400))
    first = estimated(merit, 1)
    advanced = first.table["estimate"].nlargest(40).index
    found = combine({"one": first, "two": estimated(merit[advanced], 2)}).table["effect"]
    assert 0.2 < found[advanced].mean() < merit[advanced].mean() - merit.mean() + 0.1


def test_far_checks_do_not_make_the_lines_seem_to_differ_more():
    merit = pd.Series(np.random.default_rng(9).normal(0, 0.5, 100))
    lines = estimated(merit, 1).table["estimate"][2:]
    found = estimated(merit + 8 * (merit.index < 2), 1)
    assert found.table["estimate"][2:].std() > 1.5 * lines.std()
    mended = apart_from_checks(found, [0, 1]).table["estimate"]
    assert mended[2:].values == pytest.approx(lines, abs=0.1)


def test_visits_are_not_replicates():
    found = nursery(5).estimated(features=False)
    assert averaged([found] * 3).table["variance"].values == pytest.approx(found.table["variance"])
