"""`aerotrait analyse`, as a user calls it."""

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner
from nurseries import nursery

import aerotrait
from aerotrait.cli.analyse import analyse

TRIAL = nursery(0, varieties=40, width=8)
PLOTS = TRIAL.plots.rename_axis("plot").reset_index()
PLACES = {"row": "row", "column": "column"}


def estimates(table, trait="value", **options):
    found = aerotrait.analyse(table, trait, "variety", **options)
    return found.varieties.set_index("variety")["estimate"].sort_index()


def test_the_command_writes_the_list_and_the_tables(tmp_path):
    plots = PLOTS.assign(value=PLOTS["value"].mask(PLOTS.index % 4 == 0), lodging=PLOTS.index % 3)
    plots.loc[5, "value"] *= 10
    plots["variety"] = plots["variety"].replace({"V001": "=1+1", "V002": "007"})
    plots.to_csv(book := tmp_path / "book.csv", index=False, sep=";", decimal=",")
    words = "--trait value --trait lodging --variety variety --id plot --row row --column column"
    words += " --features f* --check v003 --keep 5 --set trait.lodging.better=lower"
    done = CliRunner().invoke(analyse, [str(book), *words.split(), "-o", str(tmp_path)])
    assert (
        "5 of 39 varieties are selected, on value (higher is better); lodging (lower" in done.output
    )
    named = "variety estimate lower upper blue reliability rank rank_best rank_worst p_top plots"
    assert {*named.split(), "plots_measured"} <= set(pd.read_csv(tmp_path / "varieties.csv"))
    assert pd.read_csv(tmp_path / "trials.csv")["plots_measured"].tolist() == [59, 80]
    odd = pd.read_csv(tmp_path / "odd_records.csv").query("left_out")
    assert odd["source"].tolist() == [f"{book}, row 7"]
    rows = list(openpyxl.load_workbook(tmp_path / "selection.xlsx").worksheets[0].values)
    assert rows[0][:5] == ("variety", "rank", "decision", "value", "value, % of checks")
    assert {"=1+1", "007"} < {row[0] for row in rows}
    assert all(row[3] == round(row[3], 1) for row in rows[1:])
    asked = pd.read_csv(tmp_path / "to_measure.csv", dtype=str)["plot_id"]
    assert set(asked) <= {*plots["plot"][plots["value"].isna()], "106"} and len(asked)


def test_spellings_are_joined_and_near_misses_listed():
    names = PLOTS["variety"].replace({"V000": "TEPEE", "V001": "SY TEPEE"})
    names = names.mask(~names.duplicated(), " " + names.str.lower().str.replace("v", "v "))
    found = aerotrait.analyse(PLOTS.assign(variety=names), "value", "variety")
    assert found.varieties["plots"].tolist() == [2] * 40
    assert found.similar_names.map(str.upper).values.tolist() == [["SY TEPEE", "TEPEE"]]


def test_other_forms_of_a_table_give_the_same_estimates():
    plots = TRIAL.measuring(0.6).plots.rename_axis("plot").reset_index()
    plots = plots.drop(columns=[f"f{at}" for at in range(2, 30)])
    expected = estimates(plots, features="f*", **PLACES)
    long = plots.melt(plots.columns.drop(["f0", "f1"]), var_name="date", value_name="f")
    lettered = plots.assign(row=plots["row"].map("ABCDEFGHIJ".__getitem__))
    lettered["column"] = "C" + plots["column"].astype(str)
    for table in (long, lettered):
        assert estimates(table, features="f*", **PLACES).values == pytest.approx(expected, abs=1e-3)


def test_readings_of_one_plot_are_not_replicates():
    twice = pd.concat([PLOTS.assign(value=PLOTS["value"] + by) for by in (-1, 1)])
    assert estimates(twice).values == pytest.approx(estimates(PLOTS))


def test_sites_are_told_apart_unasked_and_unlinked_ones_are_ranked_apart():
    far = PLOTS.assign(Site="far", variety="x" + PLOTS["variety"])
    rich = PLOTS.assign(Site="rich", value=PLOTS["value"] + 20).query("variety < 'V020'")
    found = aerotrait.analyse(pd.concat([PLOTS.assign(Site="poor"), rich, far]), "value", "variety")
    assert found.trials["trial"].tolist() == ["poor", "rich", "far", "(all)"]
    assert found.varieties.query("rank == 1")["group"].tolist() == [1, 2]
    assert found.varieties.query("group == 1")["estimate"].between(55, 65).all()
    assert found.by_trial["rich"].count() == 20


def test_a_treatment_is_found_and_its_blank_control_is_a_level():
    fed = np.random.default_rng(0).random(80) < 0.5
    plots = PLOTS.assign(Treatment=np.where(fed, "N", "-"), value=PLOTS["value"] + 20 * fed)
    footer = pd.DataFrame({"variety": ["Mean"], "value": 60.0, "plot": 999})
    assert estimates(pd.concat([plots, footer])).corr(estimates(PLOTS)) > 0.98


def test_a_named_block_is_fitted_without_replicates():
    trial = nursery(1, varieties=120, reps=1, error=0.2)
    plots = trial.plots.eval("value = value + 5 * (row % 3)")
    assert (
        estimates(plots, block="row").corr(trial.truth) > 0.7 > estimates(plots).corr(trial.truth)
    )


def test_ordered_words_count_by_their_position():
    positions = (PLOTS["value"] - 49).round().clip(0, 2)
    words = PLOTS.assign(value=positions.map(dict(enumerate(["None", "some", "FLAT"]))))
    found = estimates(words, classes=["none", "some", "flat"])
    assert found.values == pytest.approx(estimates(PLOTS.assign(value=positions)))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"row": "row"}, "both `row` and `column`"),
        ({}, {"checks": "V001x"}, 'Did you mean "V001"'),
        ({"row": 1}, PLACES, "have the same row and column"),
        ({"row": PLOTS["row"].mask(PLOTS.index == 3)}, PLACES, "row 5 has no row or column"),
        ({"plot": PLOTS.index % 40}, {"id": "plot"}, "with another variety"),
        ({"rep": PLOTS["rep"].drop_duplicates()}, {"rep": "rep"}, "row 3 has no rep"),
        ({}, {"trust": [7]}, "names no plot"),
        ({"value": np.nan}, {}, "0 plots with a value"),
        ({"value": "tall"}, {}, "list them from the lowest"),
        ({"value": PLOTS["value"].values[::-1]}, {"features": "f*"}, "joined to the wrong plots"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(change, options, message):
    with pytest.raises(aerotrait.AerotraitError, match=message):
        estimates(PLOTS.assign(**change), **options)


def test_fillers_are_not_a_variety_s_plots(real_data):
    file = real_data / "variety-trials/stroup.nin/input.csv"
    found = aerotrait.analyse(file, "value", "variety", rep="rep", **PLACES)
    assert found.varieties["plots"].tolist() == [4] * 56


def test_a_third_of_the_barley_yields_and_the_drone_come_near_all_of_them(real_data):
    plots = pd.read_csv(real_data / "barley-seasons/plots.csv", index_col="plot_id")
    flights = pd.read_csv(real_data / "barley-seasons/flights.csv", index_col="plot_id")
    found = []
    for _, own in plots.groupby("trial"):
        full = aerotrait.analyse(own, "yield", "variety", **PLACES)
        assert not full.odd_records["left_out"].any()
        features = flights.loc[own.index].set_index("date", append=True).drop(columns="trial")
        features = features.unstack().pipe(lambda t: t.set_axis(range(t.shape[1]), axis=1))
        part = own.assign(**{"yield": own["yield"].sample(frac=1 / 3, random_state=0)})
        part = estimates(part.join(features.add_prefix("f")), "yield", features="f*", **PLACES)
        found.append(part.corr(full.varieties.set_index("variety")["estimate"]))
    assert np.mean(found) > 0.8
