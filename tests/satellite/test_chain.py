"""From quadrats to drone to satellite on the simulated landscape, against its planted truth."""

import json
from contextlib import chdir

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from projects import aliases, command, contents, editing, finish
from scipy import stats
from sklearn.metrics import r2_score

import aerotrait
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.features.sentinel.clip_features import plot_features
from aerotrait.imagery.sentinel.pins import read_clips
from aerotrait.modelling.samples import usable
from aerotrait.satellite.upscaling.chain import label_pixels
from aerotrait.settings.plans import SamplesPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.packaged import PackagedModel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("satellite")]

RECORDS, PLOTS = (f"data/{kind}/simulated/rye-biomass" for kind in ("records", "plots"))
QUICK = {"algorithms": ["ridge"], "tuning": "fixed", "explain": False}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = aerotrait.init(tmp_path_factory.mktemp("rye"), "rye-biomass")
    with editing(project) as params:
        params["simulate"]["rye-biomass"] |= {"fields": 12, "measured": 144}
        params["defaults"]["experiments"] |= QUICK
        params["experiments"]["drone"]["algorithms"] = ["polynomial"]
        params["experiments"]["upscaled"]["explain"] = {"repeats": 2, "samples": 20}
    return finish(project)


def stages(project, *steps):
    output = ""
    for step in steps:
        result = command(project, "stage", *step.split())
        assert result.exit_code == 0, result.output
        output += result.output
    return output


def table(project, name, experiment="upscaled"):
    return pd.read_csv(project / f"outputs/experiments/{experiment}/{name}.csv")


def chain_of(project):
    with chdir(project):
        plan = TrainingPlan.read(ProjectFolder(), "upscaled")
        ground = usable(SampleTable.read(project / "data/samples/upscaled").samples(plan.trait))
        scenes = SamplesPlan.read(ProjectFolder(), "upscaled")
        return label_pixels(ProjectFolder(), scenes, ground, plan)


def change_cuts(project, change):
    change(pd.read_csv(project / RECORDS / "cuts.csv")).to_csv(
        project / RECORDS / "cuts.csv", index=False
    )
    stages(project, "scan", "validate spring", "clip sentinel2", "gather")


def test_every_model_finds_the_planted_biomass_and_the_drone_finds_it_best(finished):
    truth = pd.read_csv(finished / RECORDS / "truth.csv")
    both = table(finished, "source_predictions").merge(truth, left_on="plot_id", right_on="quadrat")
    r2 = {
        name: r2_score(both["biomass"], both[name]) for name in table(finished, "sources")["model"]
    }
    assert len(r2) == 6
    assert min(r2.values()) > 0.3
    assert max(r2, key=r2.get).startswith("drone")


def test_the_paired_test_has_one_pair_for_each_field(finished):
    rows = table(finished, "source_predictions")
    errors = rows[["drone", "upscaled_all"]].sub(rows["observed"], axis=0).abs()
    by_field = errors.groupby(rows["plot_id"].str[:2]).mean()
    found = table(finished, "sources").set_index("model").loc["drone", "p_value"]
    assert found == pytest.approx(stats.ttest_rel(*by_field.to_numpy().T).pvalue)
    assert (rows.groupby(rows["plot_id"].str[:2])["fold"].nunique() == 1).all()


def test_records_take_the_nearest_clear_scene_and_the_others_are_listed(finished):
    cuts = pd.read_csv(finished / RECORDS / "truth.csv", parse_dates=["date"]).set_index("quadrat")
    points = gpd.GeoSeries.from_xy(cuts["easting"], cuts["northing"], crs=32617).buffer(0.01)
    with chdir(finished):
        recipe = SamplesPlan.read(ProjectFolder(), "satellite").recipe
    expected = {}
    clips = read_clips(finished / "data/scenes/trials/sentinel2", "spring")
    for days in range(6, -1, -1):
        for clip in clips:
            near = (cuts["date"] - pd.Timestamp(clip.date)).dt.days.abs() == days
            clear = plot_features(clip.path, points[near], recipe).index if near.any() else []
            expected |= dict.fromkeys(clear, str(clip.date))
    used = table(finished, "predictions", "satellite").set_index("plot_id")["date"]
    assert used.to_dict() == expected
    unused = pd.read_csv(finished / "outputs/unused_records.csv").query("experiment == 'satellite'")
    assert set(unused["plot_id"]) == set(cuts.index) - set(used.index)
    assert set(unused["reason"]) == {"no clear scene within 6 days"}
    assert {"B1", "C1"} <= set(unused["plot_id"].str[:2])
    assert set(table(finished, "labelled_fields").dropna(subset="reason")["field"]) == {"B1", "C1"}


def test_labels_are_the_planted_means_of_the_scenes_own_pixels(finished):
    truth, pairs = pd.read_csv(finished / RECORDS / "truth.csv"), []
    for each in chain_of(finished).regions:
        own = truth[truth["field"] == each.region.name]
        columns, rows = np.floor(~each.grid.transform @ (own["easting"], own["northing"])).astype(
            int
        )
        labels = pd.Series(
            each.labels[:, -1], pd.MultiIndex.from_frame(each.pixels[["row", "column"]])
        )
        pairs.append(own.assign(label=labels.reindex(zip(rows, columns, strict=True)).to_numpy()))
        assert each.pixels["quadrat"].sum() <= len(own) < len(each.pixels) <= 12 * 10
    pairs = pd.concat(pairs).dropna()
    assert len(pairs) > 80
    assert r2_score(pairs["pixel_biomass"], pairs["label"]) > r2_score(
        pairs["biomass"], pairs["label"]
    )
    assert r2_score(pairs["pixel_biomass"], pairs["label"]) > 0.8


def test_no_record_of_a_test_field_reaches_its_folds_labels_or_predictions(finished, project):
    before = chain_of(finished)
    held = before.split.held_out[0]
    change_cuts(
        project,
        lambda c: c.assign(
            biomass=c["biomass"].mask(c["quadrat"].str[:2].isin(held), c["biomass"] * 3)
        ),
    )
    after = chain_of(project)
    np.testing.assert_array_equal(after.labels[:, 0], before.labels[:, 0])
    assert np.nanmean(after.labels[:, 1]) > 1.1 * np.nanmean(before.labels[:, 1])
    stack = after.stack("all")
    assert not held & set(stack.samples.info["field"][stack.folds[0].train])
    stages(project, "train upscaled")
    old, new = (table(p, "source_predictions").query("fold == 1") for p in (finished, project))
    models = list(table(finished, "sources")["model"])
    pd.testing.assert_frame_equal(new[models], old[models])


def test_intervals_come_from_field_measurements_and_not_from_labels(finished):
    model = PackagedModel.load(finished / "models/trained/upscaled/data/content")
    rows = table(finished, "predictions")
    measured = pd.read_csv(finished / RECORDS / "cuts.csv").set_index("quadrat")["biomass"]
    errors = abs(rows["predicted"] - measured[rows["plot_id"]].to_numpy())
    np.testing.assert_allclose(model.estimator.calibration.residuals, errors)
    assert model.card.metrics["n_plots"] == len(rows) < model.card.metrics["n_pixels"]
    agreement = table(finished, "label_agreement").set_index("model")
    assert agreement.loc["upscaled_all", "mae"] < errors.mean()


def test_fields_that_no_drone_has_flown_get_rasters_means_and_totals(finished):
    folder = finished / "outputs/maps/county"
    parcels = pd.read_csv(folder / "parcels.csv").dropna(subset="upscaled")
    truth = pd.read_csv(finished / RECORDS / "truth_fields.csv")
    both = parcels.merge(truth, left_on=["parcel_id", "date"], right_on=["field", "date"])
    assert {"E1", "E2", "E3"} <= set(both["field"])
    assert r2_score(both["biomass"], both["upscaled"]) > 0.4
    assert both["biomass"].between(both["upscaled_lower"], both["upscaled_upper"]).mean() > 0.75
    np.testing.assert_allclose(both["upscaled_total"], both["upscaled"] * 126 * 106, rtol=1e-4)
    row = both[both["field"] == "E2"].iloc[0]
    with rasterio.open(folder / f"upscaled.{row['scene']}.tif") as raster:
        assert raster.descriptions[:4] == ("value", "lower", "upper", "in_domain")
        assert raster.tags()["simulated"] == "true"
        value, lower, upper = raster.read((1, 2, 3))[:, 48:, 14:28]
    assert np.nanmean(value) == pytest.approx(row["upscaled"])
    assert not (lower >= value).any() and not (upper <= value).any()
    assert (finished / "outputs/experiments/upscaled/side_by_side.png").exists()
    assert '"trial": "county (parcels)"' in (finished / "outputs/report.html").read_text("utf-8")


@pytest.mark.thorough
def test_a_holdout_of_quadrat_pixels_meets_the_champion_on_todays_folds(project):
    with editing(project) as params:
        own = params["experiments"]["upscaled"]
        own |= {"validation": {"scheme": "holdout", "group": "field", "test_share": 0.3}, **QUICK}
        own["labels"] |= {"pixels": "quadrats", "compare": False}
    output = stages(project, "scan", "gather", "train upscaled", "register")
    rows = table(project, "predictions")
    assert set(rows["fold"]) == {1}
    assert rows["field"].nunique() <= round(0.3 * 12)
    metrics = json.loads((project / "outputs/experiments/upscaled/metrics.json").read_bytes())
    assert metrics["n_pixels"] <= 144
    assert "worse than version 1's settings" in output
    assert aliases(project, "upscaled")["challenger"] == 2


def test_without_boundaries_a_mosaic_is_held_out_with_every_field_on_it(project):
    with editing(project) as params:
        params["experiments"]["upscaled"]["labels"] = {"experiment": "drone", "cells_per_side": 1}
    stages(project, "scan", "gather")
    upscaling = chain_of(project)
    assert upscaling.regions[0].region.fields == {"A1", "A2", "A3"}
    stack = upscaling.stack("all")
    for fold, held in zip(stack.folds, upscaling.split.held_out, strict=True):
        farms = {name[0] for name in stack.samples.info["field"][fold.train]}
        assert not farms & {name[0] for name in held}


def test_a_new_map_leaves_the_training_plans_alone(project):
    before = contents(project / "data/plan")
    with editing(project) as params:
        params["scene_maps"]["june"] = params["scene_maps"]["county"] | {
            "between": ["2022-07-01"] * 2
        }
    stages(project, "scan", "register", "clip_parcels june")
    after = contents(project / "data/plan")
    assert {path.stem for path in after if after[path] != before.get(path)} <= {"june", "report"}
    assert "Widen `between`" in command(project, "stage", "score_parcels", "june").output


def test_neither_kind_of_model_scores_the_others_pixels(project):
    kept = contents(project / "outputs/maps/county")
    with editing(project) as params:
        del params["experiments"]["drone"], params["experiments"]["upscaled"]
        params["scene_maps"]["county"]["models"] = ["drone"]
    stages(project, "scan", "register")
    assert "learned from flights" in command(project, "stage", "score_parcels", "county").output
    assert contents(project / "outputs/maps/county") == kept
    result = command(project, "score", "--model", "satellite", "--flights", "farm_a", "-o", "out")
    assert result.exit_code == 1
    assert "cannot be scored" in result.output
    result = command(project, "score", "--model", "drone", "--flights", "sentinel2", "-o", "out")
    assert "learned from single flights, so scenes cannot be scored" in result.output


def test_no_record_behind_the_labels_judges_their_model(finished):
    trained = PackagedModel.load(finished / "models/trained/upscaled/data/content").trained
    assert set(trained["plot_id"]) >= set(table(finished, "predictions", "drone")["plot_id"])
