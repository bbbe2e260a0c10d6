"""Varieties in a project: analyses, maps and selections."""

import shutil

import numpy as np
import pandas as pd
import pytest
from projects import (
    BOOK,
    TRUTH,
    client,
    command,
    commit,
    editing,
    own_book,
    repro,
    run_stages,
    succeed,
)

import aerotrait
from aerotrait.features.season.curves import season_traits
from aerotrait.field.records.matching import each_visit

pytestmark = pytest.mark.xdist_group("varieties")


@pytest.fixture
def project(selected, tmp_path):
    return shutil.copytree(selected, tmp_path / "a copy")


def table(project, path):
    return pd.read_csv(project / f"outputs/{path}.csv", dtype={"plot_id": str})


def estimates(project, folder, trait="spad"):
    found = table(project, f"{folder}/varieties")
    return found[found["trait"] == trait].set_index("variety")["estimate"].sort_index()


def truth(project):
    return pd.read_csv(project / TRUTH).groupby("line").mean()


def test_maps_trials_and_selections_find_the_planted_lines(selected):
    for folder in ("maps/march", "trials/simulated", "selections/best"):
        assert estimates(selected, folder).corr(truth(selected)["spad"]) > 0.85
    mapped = table(selected, "maps/march/varieties")
    kept = {"model", "group", "trials", "plots_outside_domain", "adjusted_for_block", "simulated"}
    assert kept < set(mapped) and mapped["plots"].tolist() == [3] * 40
    assert [own.name for own in (selected / "outputs/maps/march/analysis").iterdir()] == ["1"]
    row = table(selected, "maps/march/trials").iloc[0]
    assert row["reliability"] > row["reliability_measured"] and row["plots_saved"] > 0


def test_the_selection_is_greener_and_shorter_and_is_reported(selected):
    chosen = table(selected, "selections/best/selection").query("selected")["variety"]
    gain = truth(selected).loc[chosen].mean() - truth(selected).mean()
    assert len(chosen) == 5 and gain["spad"] > 3 and gain["height"] < -3
    asked = table(selected, "selections/best/to_measure")
    assert len(asked) == 6 and asked[["SPAD (SPAD)", "PH (cm)"]].isna().all(axis=None)
    page = (selected / "outputs/report.html").read_text(encoding="utf-8")
    for text in (page, command(selected, "results").output):
        assert "5 of 39 varieties are selected" in text and chosen.iloc[0] in text


def test_heritabilities_and_estimates_are_in_mlflow(selected):
    store = client(selected)
    runs = store.search_runs([store.get_experiment_by_name("variety analyses").experiment_id])
    (run,) = (run for run in runs if run.info.run_name.startswith("selection best"))
    trials = table(selected, "selections/best/trials").set_index("trait")
    assert run.data.metrics["heritability_spad"] == pytest.approx(trials["heritability"]["spad"])
    assert "varieties.csv" in [file.path for file in store.list_artifacts(run.info.run_id)]
    assert len(runs) == 3


@pytest.mark.thorough
def test_other_names_for_the_tags_change_nothing(project, selected):
    with editing(project) as params:
        params["trials"]["simulated"]["plots"]["tags"] = {"Genotype": "line", "strip": "rep"}
    succeed(project)
    for folder in ("maps/march", "selections/best"):
        assert estimates(project, folder).values == pytest.approx(estimates(selected, folder))
    with editing(project) as params:
        params["trials"]["simulated"]["plots"]["tags"] = {"material": "line"}
    assert "no tag called variety (they have material)" in run_stages(project)[1]


def test_with_nothing_measured_the_flights_are_traits(project):
    with editing(project) as params:
        del params["traits"], params["experiments"], params["maps"]
        params["trials"]["simulated"]["plots"]["tags"] = {}
        entries = {"file": TRUTH, "id": "plot", "tags": {"variety": "line"}}
        params["trials"]["simulated"]["records"] = [entries]
        params["flights"]["april"] = params["flights"]["march"] | {"date": "2024-04-15"}
        params["flights"]["april"]["check_position"] = False
        params["selections"] = {"best": {"traits": "canopy_height"}}
    succeed(project)
    assert "Highest heritability from the air" in (project / "outputs/report.html").read_text(
        "utf-8"
    )
    heights = estimates(project, "selections/best", "canopy_height")
    assert heights.corr(truth(project)["height"]) > 0.85
    dates = table(project, "trials/simulated/dates")
    assert dates["trait"].tolist() == ["ndvi"] * 2 + ["cover"] * 2 + ["canopy_height"] * 2
    assert len(table(project, "trials/simulated/plots").dropna()) == 240
    assert (project / "outputs/trials/simulated/season.png").exists()


def test_a_field_book_needs_no_flight(project):
    with editing(project) as params:
        del params["flights"], params["experiments"], params["maps"]
    succeed(project)
    assert estimates(project, "selections/best").corr(truth(project)["spad"]) > 0.6


def test_a_new_trial_is_ranked_by_the_model_without_a_heritability(project):
    with editing(project) as params:
        params["trials"]["next"] = {"plots": params["trials"]["simulated"]["plots"]}
        params["flights"]["later"] = params["flights"]["march"] | {"trial": "next"}
        params["maps"] = {"later": {"flights": "later"}}
        params["selections"] = {"best": {"trials": "next", "traits": "spad"}}
    succeed(project)
    row = table(project, "selections/best/trials").iloc[0]
    assert (row["unmeasured_by"], row["plots_measured"]) == ("a model", 0)
    assert np.isnan(row["heritability"])
    assert estimates(project, "selections/best").corr(truth(project)["spad"]) > 0.8


def test_a_misplaced_point_is_named_and_left_out_until_it_is_trusted(project, selected):
    book = pd.read_csv(project / BOOK)
    at = book["SPAD"].idxmax()
    own_book(project, lambda own: own.assign(SPAD=own["SPAD"].mask(own.index == at, 0.6)))
    assert f"book.csv, row {at + 2}: spad = 0.6 is left out" in succeed(project)
    assert table(project, "unused_records")["plot_id"].tolist() == [str(book["plot"][at])]
    assert len(table(project, "experiments/spad/predictions")) == book["SPAD"].count() - 1
    with editing(project) as params:
        params["trials"]["simulated"]["trust"] = [int(book["plot"][at])]
    assert "left out" not in succeed(project)
    assert len(table(project, "experiments/spad/predictions")) == book["SPAD"].count()


def test_a_book_on_the_wrong_plots_stops_the_run(project):
    own_book(project, lambda book: book.assign(plot=2121 - book["plot"]))
    code, output = run_stages(project)
    assert code and "far better with the plots in reverse order" in output


def test_plots_without_a_variety_are_counted_aloud(project):
    own_book(project, lambda book: book.assign(code=book["plot"] % 20))
    with editing(project) as params:
        params["trials"]["simulated"]["plots"]["tags"] = {}
        params["trials"]["simulated"]["records"][0]["tags"] = {"variety": "code"}
        params["selections"]["best"]["checks"] = []
    succeed(project)
    assert "60 of the 120 plots of simulated have no variety" in command(project, "results").output


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"traits": ["spd"]}, 'Did you mean "spad"'),
        ({"trials": "north"}, 'no trial "north"'),
        ({"traits": {"spad": 0}}, "weight 0"),
        ({"traits": "lodging"}, "Set traits.lodging.better"),
    ],
)
def test_a_selection_that_cannot_work_is_refused_at_once(project, selection, message):
    with editing(project) as params:
        params["traits"]["lodging"] = {"classes": {"upright": 0, "flat": 1}}
        params["selections"]["best"] = selection
    assert message in command(project, "stage", "prepare").output


@pytest.mark.slow
@pytest.mark.thorough
def test_an_older_pipeline_gains_the_stages_and_changes_are_told(project):
    with editing(project) as params:
        del params["experiments"], params["maps"]
    text = (project / "dvc.yaml").read_text(encoding="utf-8")
    for first, last in (("  analyse:", "  train:"), ("  select:", "  report:")):
        text = text[: text.index(first)] + text[text.index(last) :]
    for line in (
        "  - {selections: {}}\n",
        "      - outputs/trials\n",
        "      - outputs/selections\n",
    ):
        text = text.replace(line, "")
    (project / "dvc.yaml").write_text(f"# Ours\n{text}", encoding="utf-8")
    assert "Run `dvc repro` again" in command(project, "stage", "prepare").output
    assert (project / "dvc.yaml").read_text(encoding="utf-8").startswith("# Ours")
    assert "select@best" in repro(project)
    before, name = table(project, "selections/best/selection"), commit(project)
    with editing(project) as params:
        params["selections"]["best"]["keep"] = 6
    assert repro(project) == {"select@best", "report"}
    sixth = before.query("decision != 'check'")["variety"].iloc[5]
    assert (
        f"Since commit {name[:7]}, newly selected: {sixth}." in command(project, "results").output
    )


def test_compare_leaves_a_misplaced_point_out():
    random = np.random.default_rng(0)
    plots = pd.DataFrame({"plot": range(100), "x": random.normal(size=100)})
    plots["y"] = (50 + 2 * plots["x"] + random.normal(size=100)) * np.r_[10, np.ones(99)]
    quick = {"algorithms": ["ridge"], "explain": False}
    assert aerotrait.compare(plots, "y", "x", **quick).metrics["nested"]["r2"] > 0.7
    assert aerotrait.compare(plots, "y", "x", trust=[0], **quick).metrics["nested"]["r2"] < 0.1


def test_a_season_is_summed_up_by_arithmetic():
    days = [10, 20, 30, 40, 60]
    curve = pd.DataFrame([[0, 0.2, 0.8, 0.8, 0.4], [0, np.nan, 0.4, 0.8, 0.8]] * 5, columns=days)
    curve.iloc[2:, 1] = 0.2
    found = season_traits({"cover": curve, "ndvi": curve}).head(2)
    assert found["cover_half_day"].tolist() == pytest.approx([20 + 10 / 3, 30])
    assert found["ndvi_area"].tolist() == pytest.approx([1 + 5 + 8 + 12, 1 + 3 + 6 + 16])
    assert found["ndvi_senescence"].tolist() == pytest.approx([0.02, 0])


def test_a_visit_ends_at_a_pause_or_when_the_plots_come_round_again():
    days = np.repeat([1, 2, 4, 20, 40], [6, 6, 12, 12, 1])
    plots = [*range(12), *range(12), *range(20, 32), 0]
    records = pd.DataFrame(
        {"plot_id": list(map(str, plots)), "date": pd.to_datetime(days, unit="D")}
    )
    assert [own["record"].min() for own in each_visit(records, True)] == [0, 12, 24]
