"""The standard analysis: against SpATS and lme4, dense algebra, and planted designs."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nurseries import nursery

from aerotrait.core.errors import AerotraitError
from aerotrait.varieties.analysis import Visit, analyse_trait
from aerotrait.varieties.estimates import INSEPARABLE, estimate
from aerotrait.varieties.layout import Layout, field_map
from aerotrait.varieties.one_trial import NothingToCompare, TrialModel

REFERENCES = ["gilmour.serpentine", "stroup.nin", "wheat-casselton", "barley-ket21", "john.alpha"]


def model_of(plots, labels=("rep",), mapped=True):
    places = plots.reindex(columns=["field", "row", "column"]).fillna(0) if mapped else None
    layout = Layout(plots["variety"], places, plots[list(labels)])
    return TrialModel(layout, plots["value"].to_numpy())


def blups(model):
    return pd.Series(model.scale * model.fit.effects.varieties[:, 0], model.layout.names)


def blup_errors(model):
    return model.scale * np.sqrt(model.fit.system.variety_variances(0 * model.columns.mean()))


@pytest.mark.parametrize("name", REFERENCES)
def test_the_reference_trials(real_data, name):
    folder = real_data / "variety-trials" / name
    plots = pd.read_csv(folder / "input.csv")
    model = model_of(plots, plots.columns.intersection(["rep", "block"]), "row" in plots)
    random, fixed = (
        pd.read_csv(folder / f"{kind}.csv", index_col="variety").reindex(model.layout.names)
        for kind in ("blups", "blues")
    )
    summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
    assert blups(model).corr(random["effect"]) > 0.9999
    assert pd.Series(model.blues[0], fixed.index).corr(fixed["predicted_mean"]) > 0.9999
    assert (blup_errors(model) / random["standard_error"] - 1).abs().max() < 0.002
    assert model.heritability == pytest.approx(summary["heritability"], abs=0.001)
    error = summary["variety_random"]["residual_variance"]
    assert model.variances["error"] == pytest.approx(error, rel=0.005)


def test_in_complete_blocks_the_trend_is_the_blocks_and_the_rest_is_variety_and_residual():
    plots = nursery(1, varieties=30, reps=3, width=10).plots
    model, values = model_of(plots, mapped=False), plots["value"]
    found = analyse_trait("a", "t", model.layout, [Visit(values)])
    blocks = values.groupby(plots["rep"]).transform("mean") - values.mean()
    varieties = plots["variety"].map(found.estimates.set_index("variety")["estimate"])
    np.testing.assert_allclose(found.plots["trend"], blocks, atol=1e-6)
    np.testing.assert_allclose(found.plots["residual"], values - blocks - varieties, atol=1e-2)


def test_complete_blocks_give_the_analysis_of_variance():
    plots = nursery(1, varieties=30, reps=3, width=10).plots
    table = plots.pivot(index="variety", columns="rep", values="value")
    residuals = (table - table.mean()).sub(table.mean(axis=1) - table.mean().mean(), axis=0)
    error, between = (residuals**2).sum().sum() / (29 * 2), 3 * table.mean(axis=1).var()
    model = model_of(plots, mapped=False)
    assert model.variances == pytest.approx(
        {"error": error, "variety": (between - error) / 3}, 1e-3
    )
    assert model.heritability == pytest.approx(1 - error / between, 1e-3)
    means, errors, difference = model.blues
    assert means == pytest.approx(table.mean(axis=1))
    assert (errors[0], difference) == pytest.approx(np.sqrt([error / 3, 2 * error / 3]), 1e-3)
    summary = estimate(model).summary
    assert summary["cv_percent"] == pytest.approx(100 * error**0.5 / plots["value"].mean(), 1e-3)


@given(st.integers(0, 10**6), st.floats(0.5, 1))
@settings(max_examples=10)
def test_absorbing_the_varieties_changes_nothing(seed, share):
    model = model_of(nursery(seed, varieties=30, checks=2, width=8).measuring(share, seed).plots)
    own, variances = model.equations, model.fit.variances
    dense = np.hstack([own.columns.dense, own.columns.scattered.toarray(), own.members.T.toarray()])
    terms = np.array([*own.columns.terms, *["variety"] * 30])
    ridge = [variances["error"] / variances.get(term, np.inf) for term in terms]
    inverse = np.linalg.inv(dense.T @ dense + np.diag(ridge))
    effects, errors = blups(model).to_numpy(), blup_errors(model)
    expected = (inverse @ dense.T @ model.fit.values)[-30:, 0]
    assert effects == pytest.approx(model.scale * expected, abs=1e-5)
    assert errors**2 == pytest.approx(model.variances["error"] * inverse.diagonal()[-30:], 1e-4)


@given(st.floats(1e-4, 1e4), st.floats(-1e3, 1e3), st.integers(0, 99))
@settings(max_examples=5)
def test_neither_the_unit_nor_the_order_of_the_plots_matters(scale, offset, seed):
    plots = nursery(3, varieties=40, width=8).plots
    other = plots.assign(value=offset + scale * plots["value"]).sample(frac=1, random_state=seed)
    assert (blups(model_of(other)) / scale).values == pytest.approx(
        blups(model_of(plots)), abs=1e-3
    )


@pytest.mark.parametrize("outline", ["row + column < 22", "(row < 3) | (column < 9)"])
def test_an_irregular_field_has_its_trend_taken_out(outline):
    trial = nursery(2, varieties=80, reps=3, error=0.3)
    plots = trial.plots.query(outline)
    means = plots.groupby("variety")["value"].mean()
    assert blups(model_of(plots)).corr(trial.truth) > 0.95 > means.corr(trial.truth)


def test_fields_that_number_their_rows_alike_each_get_a_surface():
    merit = np.random.default_rng(0).normal(size=100)
    fields = [nursery(seed, reps=1, width=10, error=0.3, merit=merit) for seed in (1, 2)]
    plots = pd.concat([own.plots for own in fields], keys=[0, 1], names=["place", None])
    plots = plots.reset_index("place").reset_index(drop=True).eval("value = value + 9 * place")
    places = field_map(plots["row"], plots["column"], plots[["rep", "place"]])
    assert places["field"].tolist() == plots["place"].tolist()
    assert blups(model_of(plots.assign(field=places["field"]))).corr(fields[0].truth) > 0.96
    assert field_map(plots["row"], plots["column"], plots[["rep"]]) is None


def test_a_variety_gains_nothing_from_having_more_fertilised_plots():
    plots = pd.DataFrame({"variety": list("AAAABBBBCCCC"), "n": list("000101110011")})
    merit = plots["variety"].map({"A": 11, "B": 10, "C": 7})
    plots["value"] = merit + 10 * (plots["n"] == "1") + np.tile([0.01, -0.01], 6)
    assert model_of(plots, ["n"], False).blues[0] == pytest.approx([16, 15, 12], abs=0.02)


def test_a_tag_counts_by_what_it_divides_and_not_by_its_name():
    plots = nursery(4, varieties=48, width=8).plots
    plots = plots.assign(block=plots["row"] % 6, pedigree=plots["variety"].str[:3])
    usual = model_of(plots, ["rep", "block"], False)
    renamed = plots.drop(columns="row").rename(columns={"rep": "zone", "block": "row"})
    odd = model_of(renamed, ["pedigree", "row", "zone", "f0"], False)
    assert list(odd.layout.factors) == ["zone", "row"]
    assert blups(odd).values == pytest.approx(blups(usual), abs=1e-4)


def test_a_tag_that_follows_from_the_varieties_takes_nothing_from_them():
    plots = nursery(7, error=0.3).plots
    plots["value"] = plots["variety"].str[1:].astype(int) / 30 + plots["f5"] / 3
    model = model_of(plots.assign(early=plots["value"] > 1.6), ["early", "rep"], False)
    assert (list(model.layout.factors), model.layout.unused) == (["rep"], ["early"])


def test_subplots_of_a_main_plot_are_not_replicates():
    plots = nursery(8, varieties=60, reps=3).plots
    noise = np.random.default_rng(0).normal(0, 0.2, 4 * len(plots))
    split = plots.loc[plots.index.repeat(4)].reset_index(drop=True)
    split["value"] += noise
    expected = model_of(plots, mapped=False).heritability
    assert model_of(split, mapped=False).heritability == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("related", [0, 1.5])
def test_checks_tell_a_good_family_from_a_good_block(related):
    random, block = np.random.default_rng(0), np.arange(232) // 29
    variety = np.where(np.arange(232) % 29 < 4, np.arange(232) % 29, np.arange(232))
    merit = random.normal(size=232) + related * random.normal(size=8)[block] * (variety > 3)
    value = merit[variety] + random.normal(size=8)[block] + random.normal(0, 0.6, 232)
    plots = pd.DataFrame({"variety": variety, "block": block, "value": value})
    model = model_of(plots, ["block"], False)
    found = estimate(model)
    truth, table = pd.Series(merit)[found.table.index], found.table
    assert ("variance_family" in found.summary) == bool(related)
    assert table["estimate"].corr(truth) > 0.8
    missed = table["estimate"] - truth - (table["estimate"] - truth).mean()
    assert 0.8 < (missed.abs() < 1.645 * table["contrast_variance"] ** 0.5).mean() < 0.97


def test_without_replicates_there_is_no_heritability():
    trial = nursery(5, varieties=200, reps=1, error=0.3)
    found = trial.estimated(features=False)
    assert found.summary["note"] == INSEPARABLE
    assert np.isnan([found.summary[k] for k in ("heritability", "variance_error", "sed")]).all()
    assert found.table["blue"].corr(trial.truth) > 0.9
    assert (found.table["variance"] > 0.1).all()


def test_varieties_that_do_not_differ_keep_their_intervals():
    trial = nursery(1, merit=np.zeros(100))
    found = trial.estimated(features=False)
    assert found.summary["heritability"] < 0.3
    assert (found.table["estimate"] - 50).abs().max() < 3 * found.table["variance"].min() ** 0.5


def test_scores_and_values_without_error_are_ranked():
    trial = nursery(6, reps=3, error=0.4)
    scores = trial.plots.assign(value=(trial.plots["value"] - 49.5).round().clip(0, 3))
    assert blups(model_of(scores)).corr(trial.truth, "spearman") > 0.85
    exact = model_of(trial.plots.assign(value=trial.plots["variety"].map(trial.truth)))
    assert exact.blues[0] == pytest.approx(trial.truth, abs=1e-3)
    assert exact.heritability > 0.999


def test_what_cannot_be_analysed_says_why():
    plots = nursery(0, varieties=20, width=8).plots
    with pytest.raises(NothingToCompare, match="Every value is 7"):
        _ = model_of(plots.assign(value=7.0)).fit
    with pytest.raises(NothingToCompare, match="3 plots"):
        _ = model_of(plots.assign(value=plots["value"].head(3))).fit
    many = pd.DataFrame({"variety": np.arange(28_000) % 999, "block": np.arange(28_000) // 4})
    with pytest.raises(AerotraitError, match="7,000 levels"):
        _ = model_of(many.assign(value=many.index * 1.0), ["block"], False).fit
