"""What the stages make of the simulated example, against its planted truth."""

import json
from io import StringIO
from pathlib import Path

import geopandas as gpd
import mlflow
import numpy as np
import pandas as pd
import pytest
from projects import BOOK, TRUTH, aliases, client, command, editing, plots_csv, succeed
from scipy.stats import zscore
from sklearn.metrics import r2_score


@pytest.mark.parametrize("trait", ["spad", "height"])
def test_unmeasured_plots_follow_the_planted_truth(finished, trait):
    table, truth = plots_csv(finished), pd.read_csv(finished / TRUTH)
    assert list(table["plot_id"]) == list(truth["plot"].astype(str))
    unseen = table[f"{trait}_measured"].isna()
    assert unseen.sum() >= 30
    # The planted noise leaves about 0.7 to be explained, and 30 plots measure that roughly.
    assert r2_score(truth[trait][unseen], table[trait][unseen]) > 0.5


def test_the_measurement_stands_beside_the_prediction(finished):
    book = pd.read_csv(finished / BOOK, dtype={"plot": str}).set_index("plot")
    mapped = plots_csv(finished).set_index("plot_id").loc[book.index]
    np.testing.assert_allclose(mapped["height_measured"], book["PH"])


def test_the_headline_is_the_score_of_the_nested_predictions(finished):
    folder = finished / "outputs/experiments/spad"
    nested = json.loads((folder / "metrics.json").read_text(encoding="utf-8"))["nested"]
    held_out = pd.read_csv(folder / "predictions.csv")
    assert nested["r2"] == pytest.approx(r2_score(held_out["observed"], held_out["predicted"]))
    assert f"R² {nested['r2']:.2f}" in command(finished, "results").output


def test_the_geopackage_holds_the_table_with_shapes(finished):
    layer = gpd.read_file(finished / "outputs/maps/march/plots.gpkg")
    np.testing.assert_allclose(layer["spad"], plots_csv(finished)["spad"])
    np.testing.assert_allclose(layer.to_crs(32649).area, 1.5, rtol=1e-4)
    pictures = {path.stem for path in (finished / "outputs/maps/march").glob("*.png")}
    assert pictures == {"spad", "height", "spad_height_class"}


def test_it_is_labelled_as_simulated(finished):
    assert plots_csv(finished)["simulated"].all()
    assert "SIMULATED" in command(finished, "results").output
    assert client(finished).get_model_version("spad", "1").tags["simulated"] == "true"


def test_every_candidate_is_a_run_under_the_parent(finished):
    tracking = client(finished)
    experiment = [tracking.get_experiment_by_name("height").experiment_id]
    (parent,) = tracking.search_runs(experiment, "tags.level = 'experiment'")
    children = tracking.search_runs(experiment, f"tags.mlflow.parentRunId = '{parent.info.run_id}'")
    found = {
        tuple(r.data.params[k] for k in ("algorithm", "group", "validation")) for r in children
    }
    assert found == {(a, g, "spatial") for a in ("bayesian_ridge", "plsr") for g in ("G1", "G5")}
    assert {run.data.tags["data_digest"] for run in children} == {parent.data.tags["data_digest"]}
    spatial = "params.validation = 'spatial'"
    best = tracking.search_runs(experiment, spatial, order_by=["metrics.rmse"])[0]
    for prefix in ("", "random_"):
        text = mlflow.artifacts.load_text(f"{best.info.artifact_uri}/{prefix}predictions.csv")
        held_out = pd.read_csv(StringIO(text))
        error = held_out["predicted"] - held_out["observed"]
        assert best.data.metrics[f"{prefix}rmse"] == pytest.approx(np.sqrt((error**2).mean()))


def test_the_parent_run_holds_the_figures(finished):
    run = client(finished).get_model_version("height", "1").run_id

    def attached(folder=None):
        return {Path(file.path).name for file in client(finished).list_artifacts(run, folder)}

    assert "observed_predicted.png" in attached()
    assert "correlations.png" in attached("report/data/height")
    assert "height.march.png" in attached("report/maps/march")


def test_mlflow_loads_the_champion_and_predicts_as_the_map_does(finished):
    assert aliases(finished, "height")["champion"] == 1
    source = client(finished).get_model_version_by_alias("height", "champion").source
    model = mlflow.pyfunc.load_model(source)
    features = pd.read_parquet(finished / "data/features/march.parquet")
    predicted = model.predict(features[model.metadata.get_input_schema().input_names()])
    np.testing.assert_allclose(predicted["value"], plots_csv(finished)["height"])


def test_impossible_predictions_stay_raw_and_out_of_the_relative_classes(project):
    book = pd.read_csv(project / BOOK)
    short = book[book["PH"] <= book["PH"].quantile(0.7)]
    short.to_csv(project / BOOK, index=False)
    with editing(project) as params:
        params["traits"]["height"]["range"] = [0, float(short["PH"].max())]
    succeed(project)
    table = plots_csv(project)
    impossible = table["height_value"] > short["PH"].max()
    assert impossible.sum() > 3
    assert list(table["height_in_range"]) == list(~impossible)
    assert table.loc[impossible, ["height_z", "spad_height_class"]].isna().all().all()
    possible = table[~impossible]
    z = zscore(possible["height_value"])
    np.testing.assert_allclose(possible["height_z"], z)
    both_high = (z > 0) & (possible["spad_value"] > table["spad_value"].mean())
    assert list(possible["spad_height_class"] == "High spad, High height") == list(both_high)


def test_excluded_plots_are_neither_trained_on_nor_scored(project):
    measured = pd.read_csv(project / BOOK).dropna()["plot"].tolist()
    with editing(project) as params:
        params["trials"]["simulated"]["exclude"] = {"ids": measured[:2]}
        params["flights"]["march"]["exclude"] = {"ids": measured[2]}
    succeed(project)
    left_out = {str(plot) for plot in measured[:3]}
    table = plots_csv(project)
    assert set(table.loc[table["spad"].isna(), "plot_id"]) == left_out
    trained = pd.read_csv(project / "outputs/experiments/spad/predictions.csv", dtype=str)
    assert not left_out & set(trained["plot_id"])
    unused = pd.read_csv(project / "outputs/unused_records.csv", dtype=str)
    assert set(unused["plot_id"]) == left_out


def test_no_result_names_the_folder_it_was_made_in(finished):
    """Otherwise a clone would run every stage again."""
    for folder in ("data/plan", "data/samples", "data/validated", "models", "outputs"):
        for file in filter(Path.is_file, (finished / folder).rglob("*")):
            assert str(finished).encode() not in file.read_bytes(), file
