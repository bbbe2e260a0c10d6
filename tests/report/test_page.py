"""What the report says, against the files of the project that it sums up."""

import html
import json
import re
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from projects import client, command, commit, editing, plots_csv, shell

import aerotrait
from aerotrait.datasets.trial import load_trial
from aerotrait.maps.findings import Check, Curve, Findings
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.reporting.models import read_standings
from aerotrait.pipeline.reporting.said import said_verdicts
from aerotrait.pipeline.reporting.stage import read_maps
from aerotrait.report.model_cards import model_card
from aerotrait.report.rankings import Ranking
from aerotrait.report.verdicts import plot_verdict, trait_verdicts
from aerotrait.settings.plans import TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.selections import Selection
from aerotrait.varieties.analysis import Visit, analyse_traits
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.results.frames import VarietyTables

pytestmark = pytest.mark.slow

PARTS = ["summary", "chores", "field", "details"]


def page_of(project):
    return (project / "outputs/report.html").read_text(encoding="utf-8")


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", markup)).split())


def cards_of(project):
    cards = map(words, re.findall(r"<article.*?</article>", page_of(project), re.S))
    return {card.split()[0]: card for card in cards}


def section(project, name):
    return words(re.search(rf'<section id="{name}">.*?</section>', page_of(project), re.S)[0])


def book_of(project):
    return pd.read_csv(project / "data/records/book.csv")


def metrics_of(project, name):
    return json.loads((project / f"outputs/experiments/{name}/metrics.json").read_bytes())


def maps_of(project):
    folder = ProjectFolder(project)
    return read_maps(folder, {"simulated": load_trial(folder, TrialPlan.read(folder, "simulated"))})


def test_the_stage_ends_by_naming_the_report(reported):
    printed = (reported / "printed.txt").read_text(encoding="utf-8")
    assert printed.endswith("The report: outputs/report.html\n")


def test_the_page_opens_with_a_verdict_on_each_trait(reported):
    said = said_verdicts(ProjectFolder(reported))
    assert said.keys() == {"spad", "height", "green", "noise"}
    assert said["noise"].startswith("Do not trust it: the model was no better than a guess")
    assert "wrong class" in said["green"]
    assert "hazy on map raw is unlike the plots that the model learned from" in said["spad"]
    opening = section(reported, "summary").replace(" :", ":")
    assert all(f"{name} SIMULATED data {text}" in opening for name, text in said.items())
    assert re.findall(r'<section id="(\w+)', page_of(reported))[:4] == PARTS


def test_a_verdict_gives_the_reach_of_the_intervals_on_the_map(reported):
    standing = read_standings(ProjectFolder(reported), maps_of(reported))["height", 1]
    rows = plots_csv(reported, "all")
    reach = (
        (rows["height_value_upper"] - rows["height_value_lower"]).groupby(rows["flight"]).median()
    )
    sentence = plot_verdict(replace(standing, flights=[])).sentence
    assert sentence.endswith(f"up to {float(f'{reach.max() / 2:.2g}'):g} cm (9 times in 10).")
    assert plot_verdict(replace(standing, simulated_flights=False)).trust == "distrust"


def test_a_doubtful_map_is_not_hidden_by_the_varieties_of_another_trial(reported):
    standing = read_standings(ProjectFolder(reported), maps_of(reported))["spad", 1]
    names = pd.Series([f"v{n % 30}" for n in range(90)])
    values = pd.Series(np.arange(90) % 30 + np.random.default_rng(0).normal(size=90))
    old = analyse_traits("old", Layout(names), [("spad", [Visit(values)])], True, 0)[0]
    verdicts = trait_verdicts([standing], [Ranking("old", VarietyTables(old, {}, Selection()))])
    said = {own.name: own.trust for own in verdicts}
    assert said == {"spad": "trust", "spad on the map of simulated": "rough"}


@pytest.mark.parametrize(("r2", "trust"), [(0.8, "trust"), (0.1, "rough")])
def test_a_new_flights_own_measurements_outweigh_the_models_test(reported, r2, trust):
    standing = read_standings(ProjectFolder(reported), maps_of(reported))["height", 1]
    check = Check(n_measured=20, corrected=True, after={"r2": r2}, summary="")
    found = Findings(scored=9, outside=0, outside_share=0, measured=check, corrected=True)
    found.intervals_hold = True
    assert plot_verdict(replace(standing, flights=[("new", found)])).trust == trust


def test_the_plots_to_distrust_and_to_measure_are_those_of_the_maps(reported):
    def listed(name):
        return set(pd.read_csv(reported / f"outputs/{name}.csv", dtype=str)["plot_id"])

    rows = plots_csv(reported, "all").query("flight == 'march' and not height_in_domain")
    assert set() < set(rows["plot_id"]) <= listed("report/plots_to_distrust")
    assert len(listed("report/plots_to_distrust")) < 50  # a whole flight is the verdict's matter
    asked = {
        p
        for f in reported.glob("outputs/maps/*/to_measure.csv")
        for p in listed(f"maps/{f.parent.name}/to_measure")
    }
    assert listed("report/plots_to_measure") == asked
    assert "looks unlike the plots that the model learned from" in section(reported, "chores")


def test_a_card_has_accuracy_baseline_champion_and_domain(reported):
    card = cards_of(reported)["height"]
    rows = plots_csv(reported, "all").query("flight == 'march'")
    error = (rows["height_out_of_fold"] - rows["height_measured"]).abs().mean()
    assert f"off by {error:#.3g} cm on average" in card and "95% interval" not in card
    assert f"the mean off by {metrics_of(reported, 'height')['baseline']['mae']:#.3g} cm" in card
    assert "Version 1 became champion: it is better than guessing" in card
    assert f"{(~rows['height_in_domain']).sum()} of 100 plots in march" in card
    assert all("SIMULATED" in card for card in cards_of(reported).values())


def test_a_trait_without_a_champion_is_not_recommended(reported):
    card = cards_of(reported)["noise"]
    assert "on no map" in card
    assert "Do not select on this model" in card
    assert "There is no champion. Version 1 did not become champion" in card
    assert "noise is left off map all" in section(reported, "summary")


def test_a_strange_flight_is_warned_of_and_each_map_shows_its_own_error(reported):
    assert "The accuracy below does not hold for hazy on map raw," in cards_of(reported)["spad"]
    assert "needed a correction for hazy." in cards_of(reported)["spad"]
    raw = plots_csv(reported, "raw")
    error = (raw["spad_out_of_fold"] - raw["spad_measured"]).abs().mean()
    checked = f"checked on {raw['spad_measured'].count()} measured plots"
    expected = f"DO NOT HOLD {checked}, where values were off by {error:#.3g}"
    assert expected in section(reported, "field")


def test_a_card_describes_a_pinned_version_and_not_the_latest(reported, run, tmp_path):
    project, before = shutil.copytree(reported, tmp_path / "p"), cards_of(reported)["spad"]
    run(command, project, "promote", "spad", 1)
    with editing(project) as params:
        params["experiments"]["spad"]["algorithms"] = ["knn"]
    for stage in (["scan"], ["train", "spad"], ["register"], ["report"]):
        assert run(command, project, "stage", *stage).exit_code == 0
    card = cards_of(project)["spad"]
    assert card.split(" Model ")[0] == before.split(" Model ")[0]
    assert "Version 1 is champion because someone pinned it. Version 2 did not become" in card
    assert "These figures are of the latest training, version 2" in section(project, "experiments")
    assert "knn" not in section(project, "methods").split("spad, version 1")[1]


def test_other_standings_are_put_into_words(reported):
    standing = read_standings(ProjectFolder(reported), maps_of(reported))["height", 1]
    older = model_card(
        replace(standing, champion=3, decisions={1: "Long ago.", 3: "It is better."})
    )
    assert older.facts["Model"].endswith("the champion is version 3. It is better.")
    found = dict(standing.flights)["hazy"]
    found = found.model_copy(update={"corrected": False, "intervals_hold": True})
    (warning,) = model_card(replace(standing, flights=[("hazy", found)])).warnings
    assert "measurements bear out the intervals" in warning
    found.learning_curve = Curve(summary="Measure 30 more.")
    facts = model_card(replace(standing, flights=[("hazy", found)])).facts
    assert facts["How many plots"] == "For hazy: Measure 30 more."
    assert "mean nothing" in model_card(replace(standing, simulated_flights=False)).warnings[-1]
    metrics = standing.card.metrics | {"within": {"by": ["trial"]}}
    metrics["nested"] = metrics["nested"] | {"skill": 0.123}
    pooled = replace(standing, card=standing.card.model_copy(update={"metrics": Metrics(metrics)}))
    assert re.search(r"of the same trial, .* it is 0\.12\.", model_card(pooled).facts["Accuracy"])


def test_methods_name_the_settings_versions_and_digests(reported):
    text = section(reported, "methods").split("spad, version 1")[1]
    model = json.loads((reported / "outputs/maps/all/map.json").read_bytes())["models"]["spad"]
    for expected in (
        f"{book_of(reported)['SPAD'].count()} plots of simulated",
        "4 candidates (groups: G1, G5; algorithms: bayesian_ridge, plsr [n_components = 10])",
        "nested spatial validation (5 outer folds)",
        f"pandas {pd.__version__}",
        f"seed 42, model digest {model['digest']}, data digest {model['data_digest']}",
    ):
        assert expected in text


def test_the_data_section_finds_the_planted_treatment(reported, awkward):
    book, folder = book_of(reported), reported / "outputs/report/data"
    described = pd.read_csv(folder / "spad/descriptive.csv").iloc[0]
    assert (described["n"], described["sd"]) == pytest.approx(
        tuple(book["SPAD"].agg(["count", "std"]))
    )
    tests = pd.read_csv(folder / "spad/treatments.csv").set_index("value")
    assert tests["letters"].to_dict() == {awkward["tag"]: "a", "control": "b"}
    assert tests["simulated"].all()
    assert re.search(r"(\d+) of \1 checks passed", section(reported, "data"))


def test_maps_are_saved_for_publication_and_figures_are_with_the_parent_run(reported):
    saved = {file.name for file in (reported / "outputs/report/maps/all").glob("*.svg")}
    names = ("spad", "green", "spad_z", "height_z", "spad_height_class", "spad_height_correlation")
    assert saved >= {f"{name}.march.svg" for name in names}
    mlflow = client(reported)
    experiment = mlflow.get_experiment_by_name("spad").experiment_id
    (parent,) = mlflow.search_runs([experiment], "tags.level = 'experiment'")
    attached = {file.path for file in mlflow.list_artifacts(parent.info.run_id)}
    assert attached >= {"observed_predicted.png", "comparison.svg", "ablation.svg"}


def test_a_map_that_is_read_writes_the_same_findings(reported, tmp_path):
    maps_of(reported)[1].write(tmp_path)
    stored = reported / "outputs/maps/raw"
    assert (tmp_path / "map.json").read_bytes() == (stored / "map.json").read_bytes()
    pd.testing.assert_frame_equal(*(pd.read_csv(own / "plots.csv") for own in (tmp_path, stored)))


def test_dvc_draws_its_plots(reported, tmp_path):
    shown = shell(reported, "dvc", "plots", "show", "--json", "--out", tmp_path).stdout
    plots = json.loads(shown)["data"]
    (spad,) = plots["outputs/plots/quantities/spad.simulated.csv"]
    assert len(spad["content"]["data"]["values"]) == book_of(reported)["SPAD"].count()
    assert "outputs/plots/classes/green.simulated.csv" in plots


def test_an_empty_project_gets_a_page_and_plots_that_dvc_can_compare(tmp_path, run):
    aerotrait.init(tmp_path)
    for stage in ("scan", "gather", "register", "report"):
        assert run(command, tmp_path, "stage", stage).exit_code == 0
    assert "Nothing was trained or mapped" in section(tmp_path, "summary")
    shell(tmp_path, "dvc", "commit", "--force", "report")
    commit(tmp_path)
    assert "errors" not in json.loads(shell(tmp_path, "dvc", "plots", "diff", "--json").stdout)


def test_printing_the_results_imports_nothing_heavy():
    script = "import sys, aerotrait; aerotrait.results; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pandas", "matplotlib", "jinja2", "mlflow"} & set(loaded)
