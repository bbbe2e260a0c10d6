"""Scenes in the place of flights, on two trials whose trait is planted in the near infrared."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from projects import command, contents, editing, plots_csv, succeed
from satellite.archives import CROP, boxes, stored, write

import aerotrait
from aerotrait import AerotraitError
from aerotrait.imagery.sentinel import pins

pytestmark = pytest.mark.xdist_group("scene scoring")

TRAINED, LATER, NEXT_YEAR = "2023-06-10", "2023-06-15", "2024-06-12"
# 36 plots of 4 × 4 pixels, 10 pixels apart. A cloud lies over the last row on the later day.
ROW, COLUMN = np.divmod(np.arange(36), 6)
PLOTS = pd.Index([f"p{n:02}" for n in range(36)], name="plot_id")
OLD, NEW = (pd.Series(np.random.default_rng(n).uniform(2, 6, 36), PLOTS) for n in (0, 1))
HAZE = 1.0
"""How much more leaf next year's scene seems to show."""


def scene(folder, day, lai, cloudy=False):
    nir = np.kron(0.2 + 0.05 * lai.to_numpy().reshape(6, 6), np.ones((10, 10)))
    bands = np.array(
        [*(stored(v, 0) for v in (CROP | {"B08": nir}).values()), np.full_like(nir, 4)]
    )
    bands[-1, 52:] = 9 if cloudy else 4
    names = (*CROP, "SCL")
    write(folder / f"{day}.tif", bands.astype("uint16"), descriptions=names)


def trial(folder, name, day, lai):
    noise = np.random.default_rng(2).normal(0, 0.05, len(lai))
    (lai + noise).rename("lai").reset_index().assign(date=day).to_csv(folder / name, index=False)
    plots = {"file": "data/plots/plots.gpkg", "id": "plot_id"}
    return {"plots": plots, "records": [{"file": f"data/records/{name}", "id": "plot_id"}]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = aerotrait.init(tmp_path_factory.mktemp("scenes"))
    folder, records = project / "data/flights/s2", project / "data/records"
    scene(folder, TRAINED, OLD)
    scene(folder, LATER, OLD, cloudy=True)
    scene(folder, NEXT_YEAR, NEW + HAZE)
    shapes = boxes(
        *(
            (10 * c + 3, 10 * r + 3, 10 * c + 7, 10 * r + 7)
            for r, c in zip(ROW, COLUMN, strict=True)
        )
    )
    gpd.GeoDataFrame({"plot_id": PLOTS}, geometry=shapes).to_file(project / "data/plots/plots.gpkg")
    quick = {"algorithms": ["ridge"], "groups": {"nir": ["band_nir_s2"]}, "explain": False}
    with editing(project) as params:
        params.clear()
        params["trials"] = {
            "old": trial(records, "old.csv", "2023-06-11", OLD[:26]),
            "new": trial(records, "new.csv", "2024-06-13", NEW[:12]),
        }
        params["scenes"] = {"s2": {"folder": "data/flights/s2", "offset": 0}}
        params["traits"] = {"lai": {"repeated": True}}
        validation = {"scheme": "random", "folds": 3, "beside": []}
        params["experiments"] = {
            "lai": {"scenes": "s2", "trials": "old", "validation": validation, **quick}
        }
        params["maps"] = {"seen": {"flights": "s2", "trials": "new"}}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AEROTRAIT_CORES", "1")
        succeed(project)
    return project


def test_a_map_of_a_new_season_is_corrected_by_the_plots_measured_near_its_scene(finished):
    plots = plots_csv(finished, "seen").set_index("plot_id")
    assert set(plots["flight"]) == {f"s2_new_{NEXT_YEAR}"}
    np.testing.assert_allclose(plots["lai_uncorrected"], NEW + HAZE, atol=0.25)
    np.testing.assert_allclose(plots["lai"], NEW, atol=0.15)
    assert NEW.between(plots["lai_lower"], plots["lai_upper"]).mean() > 0.8
    assert plots["lai_rank"].idxmin() == NEW.idxmax()
    assert f"s2_new_{NEXT_YEAR}" in (finished / "outputs/report.html").read_text("utf-8")


def test_score_takes_each_clear_day_and_no_model_is_judged_by_its_own_samples(finished, tmp_path):
    plots = aerotrait.score("lai", "s2", tmp_path, trials="old", project=finished)
    values = plots.pivot(index="plot_id", columns="flight", values="lai")
    assert list(values) == [f"s2_old_{TRAINED}", f"s2_old_{LATER}"]
    np.testing.assert_allclose(values.iloc[:, 0], OLD, atol=0.25)
    assert values.iloc[:, 1].isna().tolist() == (ROW == 5).tolist()
    found = json.loads((tmp_path / "map.json").read_bytes())["models"]["lai"]["flights"]
    assert not any("measured" in each for each in found.values())
    assert plots.groupby("flight")["lai_out_of_fold"].count().tolist() == [26, 26]


def test_a_trial_is_not_scored_on_another_seasons_crop(project):
    days = {"between": [LATER, NEXT_YEAR], "project": project}
    with editing(project) as params:
        params["trials"]["new"].pop("records")
    with pytest.raises(AerotraitError, match="in which season new stood"):
        aerotrait.score("lai", "s2", **days)
    with editing(project) as params:
        params["trials"]["new"]["sown"] = "2024-05-01"
    flights = set(aerotrait.score("lai", "s2", **days)["flight"])
    assert flights == {f"s2_old_{LATER}", f"s2_new_{NEXT_YEAR}"}


def test_days_are_chosen_by_between(finished):
    plots = aerotrait.score("lai", "s2", between=[LATER, LATER], project=finished)
    assert set(plots["flight"]) == {f"s2_old_{LATER}"}
    with pytest.raises(AerotraitError, match="No scene of s2 shows a plot"):
        aerotrait.score("lai", "s2", between=["2023-07-01", "2023-07-09"], project=finished)


@pytest.mark.parametrize("model", [None, "lai"])
def test_unmeasured_plots_are_suggested(finished, model):
    book = aerotrait.suggest("s2", 5, model, trials="new", project=finished)
    assert len(book) == 5
    assert set(book["plot_id"]) <= set(PLOTS[12:])
    with pytest.raises(AerotraitError, match="set `trials`"):
        aerotrait.suggest("s2", 5, model, project=finished)


def test_a_changed_scene_changes_the_maps_plan_and_another_map_no_samples(project):
    before = contents(project / "data/samples"), contents(project / "data/plan/maps")
    scene(project / "data/flights/s2", NEXT_YEAR, NEW)
    with editing(project) as params:
        params["maps"]["all"] = {"flights": "s2", "between": [TRAINED, NEXT_YEAR]}
    command(project, "stage", "scan")
    assert not before[1].items() & contents(project / "data/plan/maps").items()
    for step in (["clip", "s2"], ["gather"]):
        assert command(project, "stage", *step).exit_code == 0
    assert contents(project / "data/samples") == before[0]


def test_check_counts_the_records_that_find_a_scene(project):
    shutil.rmtree(project / "data/scenes")
    (project / f"data/flights/s2/{TRAINED}.tif").unlink()
    with editing(project) as params:
        params["trials"]["old"] = trial(project / "data/records", "old.csv", "2023-06-11", OLD)
    found = aerotrait.check(project=project)
    assert found.problems == []
    assert "Experiment lai: 30 samples from 30 plots, one row per scene each" in found.notes
    assert "  6 records are not used: no clear scene within 6 days" in found.notes
    assert [picture.name for picture in found.pictures if picture.exists()] == ["s2.old.png"]
    with editing(project) as params:
        params["experiments"]["lai"]["within_days"] = 1
    assert "Only 0 measured plots match its scenes" in aerotrait.check(project=project).problems[0]


def test_check_asks_no_catalogue(project, monkeypatch):
    monkeypatch.setattr(pins, "stac_products", lambda *query: pytest.fail("it was asked"))
    with editing(project) as params:
        params["scenes"]["s2"] = {"stac": "http://127.0.0.1/"}
    assert "26 samples from 26 plots" in aerotrait.check(False, project=project).notes[-1]
    shutil.rmtree(project / "data/scenes")
    assert "`aerotrait run` asks the catalogue" in aerotrait.check(False, project=project).notes[-1]


def test_plots_that_share_pixels_are_warned_of(project, caplog):
    shapes = boxes(
        *((c / 3, r / 3, (c + 1) / 3, (r + 1) / 3) for r, c in zip(ROW, COLUMN, strict=True))
    )
    gpd.GeoDataFrame({"plot_id": PLOTS}, geometry=shapes).to_file(project / "data/plots/plots.gpkg")
    aerotrait.score("lai", "s2", trials="new", project=project)
    assert "Most plots of new share their pixel" in caplog.text
