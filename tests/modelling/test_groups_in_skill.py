"""Knowing a plot's group is no skill, whatever the group is called."""

import numpy as np
import pandas as pd
import pytest
from modelling.planted import as_classes, layout, quick, table, with_target

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.strata import explaining_tags, with_places


def grouped(tag, levels=2, signal=0.0, n=120):
    """The groups differ in the trait and in one feature. Another feature carries the signal."""
    rng, group = np.random.default_rng(3), np.arange(n) % levels
    features = table(rng.normal(size=(n, 4)))
    target = 6 * group + signal * features["band_1"] + rng.normal(size=n)
    features["band_0"] += 8 * group
    info = layout(n).drop(columns="variety").assign(**{tag: [f"g{k}" for k in group]})
    return Samples(features, target, info)


@pytest.mark.parametrize(
    ("tag", "levels"),
    [("site", 2), ("location", 2), ("treatment", 3), ("Standort", 12), ("line", 2)],
)
def test_noise_with_a_difference_between_groups_has_no_skill(tag, levels):
    result = run_experiment(grouped(tag, levels), quick(), 1)
    nested, rows = result.metrics["nested"], result.predictions
    errors = rows["predicted"] - rows["observed"]
    left, whole = ((v - v.groupby(rows[tag]).transform("mean")) for v in (errors, rows["observed"]))
    assert nested["skill"] == pytest.approx(1 - (left**2).sum() / (whole**2).sum())
    assert nested["r2"] > 0.8
    assert not nested["has_skill"]
    assert f"within each {tag}" in Metrics(result.metrics).headline


def test_the_same_holds_for_classes_and_under_a_hold_out():
    samples = grouped("env")
    classes = pd.Series(as_classes((samples.y > 1).astype(int), ["low", "high"]))
    by_class = run_experiment(
        Samples(samples.features, classes, samples.info), quick(algorithms="logistic_regression"), 1
    )
    held_out = run_experiment(grouped("env", 8), quick(validation="holdout"), 1)
    for result in (by_class, held_out):
        assert result.metrics["within"]["by"] == ["env"]
        assert not result.metrics["nested"]["has_skill"]


def test_signal_within_the_groups_is_skill():
    assert run_experiment(grouped("env", signal=3), quick(), 1).metrics["nested"]["has_skill"]


def test_a_treatment_counts_even_where_another_tag_repeats_it():
    samples = grouped("nitrogen", 3)
    samples.info["rate"] = samples.info["nitrogen"] + " kg"
    nested = run_experiment(samples, quick(treatments="nitrogen"), 1).metrics["nested"]
    assert nested["skill"] == pytest.approx(nested["r2"])
    assert nested["has_skill"]
    with pytest.raises(AerotraitError, match='Did you mean "nitrogen"'):
        run_experiment(samples, quick(treatments="nitrogn"), 1)


def test_varieties_and_tags_that_explain_nothing_are_no_groups():
    assert explaining_tags(grouped("variety", 10), []) == []
    assert explaining_tags(grouped("pedigree", 40), []) == []
    samples = grouped("env")
    samples.info["block"] = (np.arange(120) // 30).astype(str)
    assert explaining_tags(samples, []) == ["env"]


@pytest.mark.parametrize("codes", [["a", "b"], [1, 2]])
def test_compare_finds_groups_in_a_column_that_nobody_named(codes):
    samples = grouped("place")
    frame = samples.features.assign(y=samples.y, place=codes * 60, plot=range(120))
    settings = {"id": "plot", "algorithms": "bayesian_ridge", "explain": False}
    assert not aerotrait.compare(frame, "y", "band_*", **settings).metrics["nested"]["has_skill"]
    seen = aerotrait.compare(frame, "y", "band_*", treatments="place", **settings)
    assert seen.metrics["nested"]["has_skill"]


def crossed(places, rates, replicates):
    """Every rate of nitrogen at every location. Both move the trait."""
    rng, at = np.random.default_rng(5), np.arange(places * rates * replicates)
    location, nitrogen = at % places, at // places % rates
    target = pd.Series(3.0 * location + 9 * nitrogen + rng.normal(size=len(at)))
    tags = {"location": location.astype(str), "nitrogen": nitrogen.astype(str)}
    info = layout(len(at)).drop(columns="variety").assign(**tags)
    return Samples(table(rng.normal(size=(len(at), 2))), target, info)


@pytest.mark.parametrize("replicates", [1, 3])
def test_a_treatment_hides_no_other_group(replicates):
    assert explaining_tags(crossed(8, 5, replicates), [], ["nitrogen"]) == ["location"]


def test_one_group_hides_no_other():
    assert explaining_tags(crossed(8, 5, 3), []) == ["nitrogen", "location"]


def test_an_entry_number_is_no_more_a_group_than_its_variety():
    samples = grouped("variety", 10)
    samples.info["code"] = samples.info["variety"] + "/1"
    assert explaining_tags(samples, []) == []


def test_a_hold_out_is_not_split_into_pairs_for_a_slight_trend():
    samples = grouped("range", 40, n=400)
    rng = np.random.default_rng(0)
    slight = pd.Series(0.5 * rng.normal(size=40)[np.arange(400) % 40] + rng.normal(size=400))
    assert explaining_tags(with_target(samples, slight), []) == ["range"]
    assert explaining_tags(with_target(samples, slight), [], tested=0.2) == []
    assert explaining_tags(samples, [], tested=0.2) == ["range"]


def test_sites_without_a_tag_are_told_by_the_gap_between_them():
    samples = grouped("farm")
    assert with_places(samples) is samples
    samples.info["northing"] += 300 * (samples.info["farm"] == "g1")
    assert with_places(samples) is samples
    del samples.info["farm"]
    metrics = run_experiment(samples, quick(validation="random"), 1).metrics
    assert (metrics["within"]["by"], metrics["nested"]["has_skill"]) == (["place"], False)
    assert metrics["nested"]["r2"] > 0.8


@pytest.mark.parametrize("features", ["band_*", "*"])
@pytest.mark.parametrize("in_order", [True, False])
def test_compare_tells_many_numbered_sites_from_another_measurement(features, in_order):
    samples, site = grouped("farm", 10), np.arange(120) % 10
    codes = 100 + (site if in_order else 3 * site % 10)
    frame = samples.features.assign(y=samples.y, loc=codes, plot=range(120))
    frame = frame.sort_values("loc") if in_order else frame
    settings = {"id": "plot", "algorithms": "bayesian_ridge", "explain": False}
    assert aerotrait.compare(frame, "y", features, **settings).metrics["within"]["by"] == ["loc"]
    tillers = np.round(samples.y / 6 + np.random.default_rng(0).normal(size=120))
    frame = samples.features.assign(y=samples.y, tillers=tillers, plot=range(120))
    assert "within" not in aerotrait.compare(frame, "y", features, **settings).metrics
