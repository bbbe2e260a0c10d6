"""An experiment's figures, on planted samples."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from modelling.planted import binned, linear, quick

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report.accuracy import observed_predicted
from aerotrait.report.data_figures import crossed_figure
from aerotrait.report.experiment_files import write_results
from aerotrait.report.page import Table
from aerotrait.report.sections.experiments import CAPTIONS
from aerotrait.report.style import Subject, save_figure
from aerotrait.report.treatments import differences

SUBJECT = Subject("spad", r"$\frac$ <b>", simulated=True)
SEARCH = {"groups": {"G1": ["bands"], "G2": ["vi"]}, "explain": {"repeats": 2, "samples": 20}}


def texts_of(svg):
    return [node.text for node in ElementTree.parse(svg).iterfind(".//{*}text")]


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder, samples = tmp_path_factory.mktemp("figures"), linear(40, 6, visits=2)
    selector = {"name": "pearson", "counts": [1, 2]}
    searches = {
        "quantity": (samples, quick(**SEARCH, selectors=[selector], repeat_over=["stage"])),
        "classes": (binned(samples), quick(**SEARCH, algorithms=["knn"])),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTRAIT_CORES", "1")
        for name, (own, search) in searches.items():
            write_results(run_experiment(own, search, seed=0), SUBJECT, folder / name)
    return folder


def test_every_figure_is_saved_both_ways_and_says_that_it_is_simulated(drawn):
    pictures = list(drawn.glob("*/*.png"))
    assert {file.stem for file in pictures} == set(CAPTIONS) - {"forecasts"}  # of seasons only
    for file in pictures:
        assert "SIMULATED" in " ".join(filter(None, texts_of(file.with_suffix(".svg"))))


def test_a_unit_stays_text(drawn):
    assert r"Measured spad ($\frac$ <b>)" in texts_of(drawn / "quantity/observed_predicted.svg")


@pytest.mark.parametrize("name", ["importance", "shap"])
def test_the_planted_feature_comes_first(drawn, name):
    texts = texts_of(drawn / f"quantity/{name}.svg")
    assert [text for text in texts if text and text.startswith("band_")][:2] == ["band_0", "band_1"]


def test_ablation_finds_the_group_of_noise_worse(drawn):
    leader, noise = (t for t in texts_of(drawn / "quantity/ablation.svg") if t and "  " in t)
    assert leader.endswith("leader")
    assert noise.endswith("p < 0.001")


def test_the_confusion_matrix_has_measured_classes_in_rows():
    predictions = pd.DataFrame({"observed": list("aaab"), "predicted": list("abbb")})
    predictions = predictions.assign(probability_b=0.5, probability_a=0.5, probability_unseen=0)
    scores = {"accuracy": 0.5, "kappa": 0.2}
    metrics = Metrics(nested=scores, baseline=scores, validation="spatial")
    (axes,) = observed_predicted(predictions, metrics, SUBJECT).axes
    cells = {text.get_position(): text.get_text() for text in axes.texts}
    assert [label.get_text() for label in axes.get_yticklabels()] == ["b", "a", "unseen"]
    assert (cells[0, 1], cells[1, 0]) == ("2\n67%", "0\n0%")


def test_crossed_boxes_cope_with_an_empty_cell_and_give_the_same_bytes(tmp_path):
    plots = pd.DataFrame({"site": np.repeat(list("aabbc"), 4), "dose": np.repeat(list("xyxyx"), 4)})
    plots["observed"] = np.tile([0.0, 1, 2, 3], 5) + np.repeat([0, 0, 0, 50, 0], 4)
    for name in ("one", "two"):
        figure = crossed_figure(plots, differences(plots, ["site", "dose"]), SUBJECT)
        save_figure(figure, tmp_path / f"{name}.png", vector=True)
    assert [label.get_text() for label in figure.axes[0].get_xticklabels()] == ["a", "b **", "c"]
    assert (tmp_path / "one.svg").read_bytes() == (tmp_path / "two.svg").read_bytes()


def test_a_tables_numbers_line_up():
    table = pd.DataFrame(
        {"bias": [-3e-16, 0.251], "mean": [103.56, np.nan], "p_value": [1e-9, 0.5]}
    )
    assert Table.of("", table).rows == [["0.000", "103.6", "< 0.001"], ["0.251", "", "0.500"]]
