"""Simulated flights that are moved by known amounts are stopped, and brought back."""

import re
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import rasterio
from click.testing import CliRunner
from flown import SINGLE_ROWS, Field, move, write

import aerotrait
from aerotrait.cli.main import main
from aerotrait.core.errors import AerotraitError
from aerotrait.pipeline.scan import scan
from aerotrait.placement.aligning import pictured
from aerotrait.placement.aligning.guard import misplaced
from aerotrait.settings.editing import ParamsEditor
from aerotrait.settings.project import ProjectFolder

FIELD = Field(columns=10, ranges=5, pixel_m=0.125)
AMONG_BORDERS = Field(columns=10, ranges=5, pixel_m=0.125, border=3, bearing_deg=0)
SEASON = {"may": ("young",), "june": ("grown",), "july": ("ripe",)}


def stopped(folder):
    home = ProjectFolder.at(folder)
    return misplaced(home, home.params())


def set_key(folder, place, value):
    editor = ParamsEditor(folder / "params.yaml")
    editor.set(place, value)
    editor.save()


def assert_unchanged_by_align(folder):
    before = (folder / "params.yaml").read_bytes()
    found = aerotrait.align(project=folder)
    assert (folder / "params.yaml").read_bytes() == before
    return found


@pytest.mark.parametrize(
    ("field", "rgb"), [(FIELD, False), (Field(**SINGLE_ROWS | {"ranges": 4}, pixel_m=0.1), True)]
)
def test_every_flight_comes_back_at_every_stage(tmp_path, field, rgb):
    flights = {
        "april": ("bare", -2.1, 1.9, 0.5),
        "may": ("young", 2.9, 0.4, -0.4),
        "june": ("closed", 0.8, -2.5, 0.3, 1.005),
        "july": ("ripe", 1.5, 2.2, -0.5),
    }
    field.project(tmp_path, flights, rgb=rgb)
    raster = (tmp_path / "may.tif").read_bytes()
    assert list(stopped(tmp_path)) == list(flights)
    assert aerotrait.align(project=tmp_path).problems == []
    assert max(field.errors_m(tmp_path).values()) < 0.15
    assert (tmp_path / "may.tif").read_bytes() == raster and stopped(tmp_path) == {}
    assert_unchanged_by_align(tmp_path)


def test_a_jump_of_one_plot_stops_everything_until_it_is_mended_or_overruled(tmp_path):
    AMONG_BORDERS.project(tmp_path, SEASON | {"june": ("grown", 1.5)})
    said = "Flight june: It lies 1.5 m off the plots, to the east. Run `aerotrait align`"
    (problem,) = aerotrait.check(pictures=False, project=tmp_path).problems
    assert problem.startswith(said)
    with pytest.raises(AerotraitError, match=said):
        scan(ProjectFolder.at(tmp_path))
    with pytest.raises(AerotraitError, match=said):
        aerotrait.score("height/1", "june", project=tmp_path)
    set_key(tmp_path, ("flights", "june", "check_position"), False)
    assert stopped(tmp_path) == {} and assert_unchanged_by_align(tmp_path).moves == {}
    set_key(tmp_path, ("flights", "june", "check_position"), True)
    (moved,) = aerotrait.align(project=tmp_path).moves.items()
    assert moved[0] == "june"
    assert moved[1]["multispectral"].shift_m == pytest.approx((-1.5, 0), abs=0.03)


def test_a_surface_off_its_mosaic_and_a_mosaic_of_part_of_the_trial(tmp_path):
    FIELD.project(tmp_path, SEASON, dsm=True)
    move(tmp_path / "june_dsm.tif", FIELD.error(1.4, 0.5))
    with rasterio.open(tmp_path / "july.tif", "r+") as file:
        values = file.read()
        values[:, file.height // 2 :] = np.nan
        file.write(values)
    move(tmp_path / "july.tif", FIELD.error(-1.4, -0.5))
    assert stopped(tmp_path)["june"].startswith("Its dsm lies 1.5 m off its multispectral.")
    moves = aerotrait.align(project=tmp_path).moves
    assert {name: [*own] for name, own in moves.items()} == {
        "june": ["dsm"],
        "july": ["multispectral"],
    }
    assert max(FIELD.errors_m(tmp_path).values()) < 0.1


@pytest.mark.parametrize(
    "field", [FIELD, Field(columns=18, ranges=8, pixel_m=0.15, border=3, replicated=True)]
)
def test_edges_or_replicates_show_that_an_only_flight_is_a_whole_plot_off(tmp_path, field):
    field.project(tmp_path, {"june": ("grown", 1.5 * np.cos(0.349), 1.5 * np.sin(0.349))})
    assert "1.5 m off the plots" in stopped(tmp_path)["june"]
    aerotrait.align(project=tmp_path)
    assert max(field.errors_m(tmp_path).values()) < 0.1


def test_in_doubt_nothing_changes_and_the_question_has_its_answers(tmp_path, monkeypatch):
    AMONG_BORDERS.project(tmp_path, {"may": ("young", 0.9), "june": ("grown", 0.9)})
    assert "at least 0.6 m off the plots" in stopped(tmp_path)["june"]
    found = assert_unchanged_by_align(tmp_path)
    assert [own.is_file() for own in found.pictures] == [True]
    answers = re.findall(r"`aerotrait (align --trust \w+ --shift=(.*?),.*?)`", *found.open_points)
    (command,) = [own for own, east in answers if abs(float(east) + 0.9) < 0.05]
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(main, command.split()).exit_code == 0
    assert max(AMONG_BORDERS.errors_m(tmp_path).values()) < 0.1 and stopped(tmp_path) == {}


@pytest.mark.parametrize(
    ("field", "stage"),
    [
        (FIELD, "bare"),
        (FIELD, "closed"),
        (Field(columns=10, ranges=5, pixel_m=0.125, green_alleys=True), "ripe"),
        (Field(columns=10, ranges=5, pixel_m=0.125, green_alleys=True), "bare"),
    ],
)
def test_an_only_flight_in_place_is_left_however_it_looks(tmp_path, field, stage):
    field.project(tmp_path, {"june": (stage,)})
    assert stopped(tmp_path) == {} and assert_unchanged_by_align(tmp_path).moves == {}


def test_plots_on_the_alleys_are_stopped(tmp_path):
    Field(columns=10, ranges=5, bearing_deg=0).project(tmp_path, {"june": ("grown", 0.75, 2)})
    assert "2.1 m off the plots" in stopped(tmp_path)["june"]


def test_plots_of_a_farm_far_away_change_nothing(tmp_path):
    FIELD.project(tmp_path, {"may": ("young", 0, 0, 0.1), "june": ("grown", 0, 0, 0.1)})
    near = FIELD.plots()
    far = near.assign(plot=near["plot"] + 100, line=None, geometry=near.translate(9000, 4000))
    gpd.GeoDataFrame(pd.concat([near, far])).to_file(tmp_path / "plots.geojson")
    assert stopped(tmp_path) == {} and assert_unchanged_by_align(tmp_path).moves == {}
    move(tmp_path / "may.tif", FIELD.error(-1, 2, 0.4))
    move(tmp_path / "june.tif", FIELD.error(1.6, 0, -0.3))
    assert re.match(r"It lies 1.\d m off the plots, to the east", stopped(tmp_path)["june"])
    aerotrait.align(project=tmp_path)
    assert max(FIELD.errors_m(tmp_path).values()) < 0.1


def test_passes_that_are_green_in_turn_are_no_jump_of_one_plot(tmp_path):
    field = Field(columns=10, ranges=5, pixel_m=0.125, border=1)
    field.project(tmp_path, {"may": ("grown",), "june": ("grown",)})
    transform, shape = field.grid
    across, _ = (~field.to_map @ transform) @ tuple(np.indices(shape)[::-1] + 0.5)
    for day, name in enumerate(("may", "june")):
        grown, bare = (field.painted(stage, day)[0] for stage in ("grown", "bare"))
        values = np.where(across // 1.5 % 2 == day, bare, grown)
        write(tmp_path / f"{name}.tif", values.astype("f4"), transform)
    assert stopped(tmp_path) == {} and assert_unchanged_by_align(tmp_path).moves == {}


def test_another_field_is_named_and_not_moved(tmp_path):
    FIELD.project(tmp_path, SEASON)
    other = Field(columns=9, ranges=9, pitch_m=(2, 2.5), crop_m=(1.5, 2), bearing_deg=50, seed=9)
    write(tmp_path / "june.tif", other.painted("grown", 1)[0].astype("f4"), FIELD.grid[0])
    assert "another field" in stopped(tmp_path)["june"]
    assert "another field" in assert_unchanged_by_align(tmp_path).open_points[0]
    move(tmp_path / "june.tif", FIELD.error(900))
    assert "shows nothing of the trial" in assert_unchanged_by_align(tmp_path).open_points[0]


def test_another_field_of_the_same_layout_is_named(tmp_path):
    field = Field(columns=10, ranges=5, pixel_m=0.125, bearing_deg=0)
    field.project(tmp_path, SEASON)
    # Two flights of one camera a few days apart share much of their fine detail.
    bands = field.painted("grown", 0)[0]
    for name, own in zip(SEASON, (bands, bands[:, ::-1, ::-1], bands**0.9), strict=True):
        write(tmp_path / f"{name}.tif", own.astype("f4"), field.grid[0])
    assert [*stopped(tmp_path)] == ["june"] and "another field" in stopped(tmp_path)["june"]


def test_plots_with_the_wrong_counts_are_named_and_nothing_is_moved(tmp_path):
    FIELD.project(tmp_path, {"may": ("young", 1), "june": ("grown",)})
    Field(columns=11, ranges=5, pitch_m=(15 / 11, 4)).plots().to_file(tmp_path / "plots.geojson")
    (point,) = assert_unchanged_by_align(tmp_path).open_points
    assert re.search(r"drawn 1.36 m apart, but the crop repeats every 1.(49|5\d) m", point)


@pytest.mark.parametrize("saved_again", [False, True])
def test_one_mosaic_for_two_dates_is_an_error(tmp_path, saved_again):
    FIELD.project(tmp_path, {"may": ("young",), "june": ("grown",)})
    shutil.copyfile(tmp_path / "may.tif", tmp_path / "june.tif")
    if saved_again:
        with rasterio.open(tmp_path / "june.tif", "r+") as file:
            file.update_tags(software="another")
    assert "same mosaic for may (2025-05-01) and for june" in stopped(tmp_path)["june"]
    with pytest.raises(AerotraitError, match="same mosaic"):
        aerotrait.align(project=tmp_path)


def test_add_brings_a_new_flight_to_the_others_and_reads_no_other_again(tmp_path, monkeypatch):
    farm = aerotrait.init(tmp_path / "farm")
    FIELD.project(tmp_path / "farm", {"may": ("young",), "june": ("grown",)}, rgb=True)
    assert stopped(farm) == {}
    new = FIELD.project(tmp_path / "card", SEASON | {"july": ("ripe", -2, 1)}, rgb=True)
    read, reader = [], pictured.read_view
    monkeypatch.setattr(
        pictured, "read_view", lambda site, own: read.append(own.file.name) or reader(site, own)
    )
    aerotrait.add([new / "july.tif"], date="2025-05-19", project=farm)
    assert max(FIELD.errors_m(farm).values()) < 0.1 and stopped(farm) == {}
    assert set(read) == {"july.tif"}
