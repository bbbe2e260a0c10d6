"""From a user's folders to a project that checks out."""

import datetime as dt
import os
import shutil
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
import rasterio
import shapely
from projects import command, contents, editing, plots_csv, succeed

import aerotrait
from aerotrait.settings.params import load_params

CRS = "EPSG:32614"
BANDS = ("green", "red", "red edge", "nir")


def raster(path, count=1, dtype="float32", west=500_000, value=0.2, names=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    grid = rasterio.Affine(0.25, 0, west, 0, -0.25, 5_000_010)
    with rasterio.open(path, "w", "GTiff", 40, 40, count, CRS, grid, dtype) as target:
        noise = np.random.default_rng(0).uniform(0.9, 1.1, (count, 40, 40))
        target.write((value * noise).astype(dtype))
        target.descriptions = names or target.descriptions
    return path


def pix4d(folder, **options):
    for band in BANDS:
        raster(folder / f"4_index/reflectance/f_transparent_reflectance_{band}.tif", **options)
        raster(folder / f"3_dsm_ortho/2_mosaic/f_transparent_mosaic_{band}.tif", **options)
    raster(folder / "4_index/indices/ndvi/f_index_ndvi.tif", **options)
    raster(folder / "3_dsm_ortho/1_dsm/f_dsm.tif", **options)
    raster(folder / "3_dsm_ortho/1_dsm/tiles/f_dsm_1_1.tif", **options)
    return folder


@pytest.fixture(scope="module")
def empty(tmp_path_factory):
    return aerotrait.init(tmp_path_factory.mktemp("empty") / "farm")


@pytest.fixture
def project(empty, tmp_path):
    return shutil.copytree(empty, tmp_path / "farm")


@pytest.fixture
def own(tmp_path):
    """The user's folder, with a plot layer and a field book."""
    (folder := tmp_path / "own").mkdir()
    east, north = np.meshgrid(500_001 + 2 * np.arange(4), 5_000_001 + 2 * np.arange(4))
    boxes = shapely.box(east, north, east + 1.5, north + 1.5).ravel()
    plots = gpd.GeoDataFrame({"PLOT": range(101, 117)}, geometry=boxes, crs=CRS)
    plots.to_file(folder / "plots.shp")
    pd.DataFrame({"Plot": range(101, 117), "HT": range(50, 66)}).to_excel(
        folder / "book.xlsx", index=False
    )
    return folder


def params_of(project):
    return load_params(project / "params.yaml")


def add(project, *arguments):
    result = command(project, "add", *arguments)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.mark.slow
def test_vendor_folders_become_flights_and_the_originals_stay(project, own):
    pix4d(own / "2025-06-03")
    raster(own / "ODM 28.06.2025/odm_orthophoto/odm_orthophoto.tif", 3, "uint8", value=100)
    raster(own / "ODM 28.06.2025/odm_dem/dsm.tif")
    raster(own / "ODM 28.06.2025/odm_dem/dtm.tif")
    before, comments = contents(own), (project / "params.yaml").read_text(encoding="utf-8")
    assert "Still open" not in add(project, own)

    params = params_of(project)
    first, second = params.flights.values()
    assert (first.date, second.date) == (dt.date(2025, 6, 3), dt.date(2025, 6, 28))
    assert set(first.multispectral.files) == {"green", "red", "rededge", "nir"}
    assert all("reflectance" in file.name for file in first.multispectral.files.values())
    assert first.dsm.file.name == "f_dsm.tif"
    assert set(second.rasters()) == {"rgb", "dsm", "ground"}
    assert params.trials["farm"].records[0].id == ["Plot"]
    assert all(
        (project / file).is_file() and file.parts[0] == "data" for file in params.input_files()
    )
    assert len(list(project.glob("data/*/*.dvc"))) == 4
    assert contents(own) == before
    text = (project / "params.yaml").read_text(encoding="utf-8")
    assert text.startswith(comments)

    add(project, own, own / "plots.shp", own / "book.xlsx")
    assert (project / "params.yaml").read_text(encoding="utf-8") == text


@pytest.fixture
def started(project, own, monkeypatch):
    """A project with its plots. Versioning is slow, and the test above covers it."""
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *_: None)
    add(project, own / "plots.shp")
    return project


def test_what_cannot_be_told_is_said_and_not_guessed(started, own):
    raster(own / "a/03-06-2025_stack.tif", 5)
    result = command(started, "add", own / "a")
    assert result.exit_code == 1
    assert "--date" in result.output
    assert not params_of(started).flights
    assert "which band is which" in add(started, own / "a", "--date", "2025-06-03")
    assert params_of(started).flights["farm_2025-06-03"].multispectral.bands is None
    add(started, own / "a", "--date", "2025-06-03", "--bands", "b,g,r,re,nir")
    assert params_of(started).flights["farm_2025-06-03"].multispectral.bands[3] == "rededge"


def test_imagery_can_stay_where_it_is(started, own):
    raster(own / "20250603.tif", 4)
    add(started, own / "20250603.tif", "--in-place", "--bands", "red,green,nir,rededge")
    layer = params_of(started).flights["farm_2025-06-03"].multispectral
    assert (layer.file, layer.bands) == (own / "20250603.tif", ["red", "green", "nir", "rededge"])
    assert not list(started.rglob("*.tif"))


def test_two_flights_of_one_day_are_told_apart_by_their_folders(started, own):
    for altitude in ("20m", "40m"):
        pix4d(own / "2025-06-03" / altitude)
    add(started, own / "2025-06-03")
    assert list(params_of(started).flights) == ["farm_2025-06-03_20m", "farm_2025-06-03_40m"]


def test_a_date_is_not_borrowed_from_another_folder_or_an_export(started, own):
    raster(own / "f/2025-06-03/dsm.tif")
    raster(own / "f/bare soil/ortho.tif", 3, "uint8", value=100)
    for folder in ("June3", "June17"):
        raster(own / f"f/export_2025-09-30/{folder}/dsm.tif")
    output = add(started, own / "f")
    assert output.count("--date") == 2
    (flight,) = params_of(started).flights.values()
    assert (flight.date, list(flight.rasters())) == (dt.date(2025, 6, 3), ["dsm"])


def test_two_sites_flown_on_one_day_go_to_their_own_trials(started, own):
    plots = gpd.read_file(own / "plots.shp")
    plots.set_geometry(plots.translate(30_000)).to_file(own / "far.gpkg")
    add(started, own / "far.gpkg", "--trial", "far")
    for site, west in (("a", 500_000), ("b", 530_000)):
        raster(own / f"f/{site}/2025-06-03/dsm.tif", west=west)
    add(started, own / "f")
    assert list(params_of(started).flights) == ["far_2025-06-03", "farm_2025-06-03"]


def test_adding_again_completes_a_flight_or_says_why_not(started, own):
    green, red = (own / f"2025-06-03/result_{band}.tif" for band in ("Green", "Red"))
    raster(green, value=0.1)
    raster(red, value=0.05)
    add(started, green)
    assert "files together" in command(started, "add", red).output
    add(started, green, red, "--tag", "altitude=30")
    (flight,) = params_of(started).flights.values()
    assert (set(flight.multispectral.files), flight.tags) == ({"green", "red"}, {"altitude": "30"})
    assert "already" in command(started, "add", green, "--date", "2025-06-04").output


def test_records_are_not_paired_with_a_layers_own_counter(project, own):
    plots = gpd.read_file(own / "plots.shp")[["geometry"]].assign(
        id=range(1, 17), Nr=range(16, 0, -1)
    )
    plots.to_file(own / "q.geojson")
    pd.DataFrame({"Nr": range(1, 17), "HT": 50.5}).to_csv(own / "b.csv", index=False)
    assert "--id Nr" in command(project, "add", own / "q.geojson", own / "b.csv").output


def test_a_table_of_quadrats_is_both_plots_and_records(project, own, monkeypatch):
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *_: None)
    table = {"quadrat": ["a", "b"], "lon": [8.5001, 8.5002], "lat": [47.1, 47.1], "LAI": [1.5, 2.5]}
    pd.DataFrame(table).to_csv(own / "q.csv", index=False)
    assert "--size-m" in command(project, "add", own / "q.csv").output
    add(project, own / "q.csv", "--size-m", 0.5)
    trial = params_of(project).trials["farm"]
    assert (trial.plots.size_m, trial.records[0].file) == (0.5, trial.plots.file)


@pytest.mark.parametrize(("name", "west"), [("2026-06-03", 500_000), ("2025-06-10", 700_000)])
def test_next_season_or_another_field_does_not_join_the_trial(started, own, name, west):
    add(started, pix4d(own / "2025-06-03"))
    before = contents(started / "data"), (started / "params.yaml").read_bytes()
    result = command(started, "add", own / "plots.shp", pix4d(own / name, west=west))
    assert "--trial" in result.output
    assert (contents(started / "data"), (started / "params.yaml").read_bytes()) == before


def test_a_changed_file_does_not_overwrite_the_projects_copy(started, own):
    add(started, own / "book.xlsx")
    kept = (started / "data/records/farm/book.xlsx").read_bytes()
    pd.DataFrame({"Plot": [101, 102], "HT": [1, 2]}).to_excel(own / "book.xlsx", index=False)
    assert "--replace" in command(started, "add", own / "book.xlsx").output
    assert (started / "data/records/farm/book.xlsx").read_bytes() == kept


def only_flight(project):
    (flight,) = params_of(project).flights.values()
    return flight


def test_every_file_of_a_survey_is_added_or_named(project, own, monkeypatch):
    monkeypatch.setattr("aerotrait.api.add.version_inputs", lambda *_: None)
    day = pix4d(own / "2025-06-03")
    raster(day / "4_index/reflectance/f_noalpha_reflectance_red.tif")
    raster(day / "3_dsm_ortho/2_mosaic/f_transparent_mosaic_blue.tif")
    raster(day / "odm_dem/tiles.small_filled.tif", value=3)
    shutil.copy(day / "3_dsm_ortho/1_dsm/f_dsm.tif", day / "3_dsm_ortho/1_dsm/f_dsm - Copy.tif")
    cells = gpd.read_file(own / "plots.shp").rename(columns={"PLOT": "ID"})
    cells.to_file(day / "4_index/indices/ndvi/f_grid.gpkg")
    cells.to_file(own / "zones.geojson")
    for name in ("notes.txt", "cloud.laz", "report.pdf", "broken.tif", "weather.csv"):
        (own / name).write_text("wet", encoding="utf-8")
    (own / "elsewhere").symlink_to(project, target_is_directory=True)
    output = add(project, own)
    assert params_of(project).trials["farm"].plots.file.name == "plots.shp"
    assert set(only_flight(project).multispectral.files) == {"green", "red", "rededge", "nir"}
    assert set(only_flight(project).rasters()) == {"multispectral", "dsm"}
    copied = {file.name for file in (project / "data").rglob("*")}
    for path in own.rglob("*"):
        if path.is_file() or path.is_symlink():
            assert path.name in copied or path.name in output or path.parent.name == "tiles"
    assert "1_dsm/tiles is a folder of working files" in output


def test_a_legends_colours_are_no_rgb_layer_unless_the_user_says_so(started, own):
    raster(own / "2025-06-03/dsm.tif")
    with rasterio.open(raster(own / "2025-06-03/vigour.tif", 3, "uint8"), "r+") as file:
        ramp = mpl.colormaps["RdYlGn"](np.linspace(0, 1, 1600).reshape(40, 40), bytes=True)
        file.write(np.moveaxis(ramp, 2, 0)[:3])
    assert "vigour.tif has the colours of a legend" in add(started, own / "2025-06-03")
    assert only_flight(started).rgb is None
    add(started, own / "2025-06-03/vigour.tif", "--kind", "rgb")
    assert only_flight(started).rgb.file.name == "vigour.tif"


def test_three_unnamed_bands_are_what_bands_says(started, own):
    add(started, raster(own / "2025-06-03.tif", 3), "--bands", "green,red,nir")
    assert only_flight(started).multispectral.bands == ["green", "red", "nir"]


def test_a_ten_band_cameras_files_make_one_layer(started, own):
    for band in ("blue-444", "blue", "red-650", "red", "red edge-740", "red edge", "nir"):
        raster(own / f"2025-06-03/f_transparent_reflectance_{band}.tif")
    assert "red-650.tif is a second red band" in add(started, own / "2025-06-03")
    files = only_flight(started).multispectral.files
    assert {band: file.stem.rpartition("_")[2] for band, file in files.items()} == {
        **{"coastal": "blue-444", "blue": "blue", "red": "red", "nir": "nir"},
        **{"rededge": "red edge", "rededge2": "red edge-740"},
    }
    assert command(started, "check", "--no-pictures").exit_code == 0


def test_ready_made_layers(started, own):
    day = own / "2025-06-03"
    raster(day / "indices/field_NDVI.tif", value=0.7)
    raster(day / "stack.tif", 2, names=["NDRE", "CIgreen"])
    raster(day / "thermal.tif", dtype="uint16", value=30_000)
    raster(day / "CHM.tif", value=0.8)
    raster(day / "mine.tif")
    assert "mine.tif has one band" in add(started, day)
    add(started, day / "mine.tif", "--index", "Vigour")
    layers = only_flight(started).rasters()
    assert {key: (own.file.name, getattr(own, "band", None)) for key, own in layers.items()} == {
        "index_ndvi": ("field_NDVI.tif", None),
        "index_ndre": ("stack.tif", 1),
        "index_cigreen": ("stack.tif", 2),
        "index_vigour": ("mine.tif", None),
        "thermal": ("thermal.tif", None),
        "height": ("CHM.tif", None),
    }
    text = (started / "params.yaml").read_bytes()
    add(started, day)
    assert (started / "params.yaml").read_bytes() == text
    assert command(started, "check", "--no-pictures").exit_code == 0


@pytest.mark.parametrize(("stored", "plain"), [(300, True), (0.9, False)])
def test_a_stacks_thermal_band_is_a_layer_if_its_unit_is_plain(started, own, stored, plain):
    values = np.array([0.05, 0.4, stored])[:, None, None]
    add(started, raster(own / "2025-06-03.tif", 3, value=values, names=["Red", "NIR", "LWIR"]))
    assert set(only_flight(started).rasters()) == {"multispectral", *["thermal"] * plain}


def test_an_edit_of_params_during_the_copying_is_kept(started, own, monkeypatch):
    copy = shutil.copyfile

    def slowly(source, target):
        with (started / "params.yaml").open("a", encoding="utf-8") as stream:
            stream.write("# my note\n")
        return copy(source, target)

    monkeypatch.setattr(shutil, "copyfile", slowly)
    assert "again" in command(started, "add", own / "book.xlsx").output
    assert "# my note" in (started / "params.yaml").read_text(encoding="utf-8")


DYING = """
import os, sys
import aerotrait

left, rename = int(sys.argv[1]), os.replace

def dying(source, target):
    global left
    if ".aerotrait" not in str(target) and (left := left - 1) == 0:
        os._exit(9)
    rename(source, target)

os.replace = dying
aerotrait.add(sys.argv[2:])
"""


@pytest.mark.slow
@pytest.mark.parametrize("step", ["a sidecar", "params.yaml"])
def test_a_killed_add_loses_nothing_and_is_finished_by_the_next(project, own, step):
    raster(own / "2025-06-03/dsm.tif")
    originals, settings = contents(own), (project / "params.yaml").read_bytes()
    renames = 2 if step == "a sidecar" else len(originals) + 1
    killed = subprocess.run([sys.executable, "-c", DYING, str(renames), own], cwd=project)
    assert killed.returncode == 9
    assert (contents(own), (project / "params.yaml").read_bytes()) == (originals, settings)
    add(project, own)
    copies = [f for f in project.glob("data/*/*/**/*") if f.is_file()]
    assert sorted(f.read_bytes() for f in copies) == sorted(
        f.read_bytes() for f in own.rglob("*.*")
    )
    assert len(list(project.glob("data/*/*.dvc"))) == 3
    assert not list((project / "data").rglob(".partial-*"))


@pytest.mark.slow
def test_add_carries_on_after_a_kill_inside_dvc(project, own):
    for name in (".dvc/tmp/rwlock", "data/plots/farm.dvc"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_bytes(b"")
        os.utime(project / name, (0, 0))
    add(project, own / "plots.shp")
    assert "md5" in (project / "data/plots/farm.dvc").read_text(encoding="utf-8")


def test_check_reports_every_problem_at_once(started, own):
    add(started, own / "book.xlsx", pix4d(own / "2025-06-03"))
    raster(started / "data/flights/far.tif", west=700_000)
    with editing(started) as params:
        flight = {"trial": "farm", "date": dt.date(2025, 7, 1), "rgb": "data/flights/gone.tif"}
        params["flights"]["july"] = {**flight, "dsm": "data/flights/far.tif"}
        params["traits"] = {"height": {"column": "HT", "range": [0, 64]}}
        params["experiments"] = {"height": {"algorithms": ["plrs"]}}
    result = command(started, "check")
    assert result.exit_code == 1
    for words in ('"2025-07-01" in quotes', "gone.tif", "far.tif", '"plsr"', "plot 116"):
        assert words in result.output.partition("Error:")[2]
    assert "covers 16 of 16 plots" in result.output
    assert (started / "outputs/check/farm_2025-06-03.png").exists()


def test_a_programme_of_48_flights_takes_a_line_each(tmp_path):
    trials = [(site, year) for site in ("north", "south", "west") for year in (2024, 2025)]
    lines = [
        "defaults:",
        '  trials: {plots: {file: "data/plots/{trial}.gpkg", id: PLOT}}',
        '  flights: {multispectral: {file: "{site}/{date}.tif", bands: [green, red, nir]}}',
        "trials:",
        *(f"  {site}{year}: {{tags: {{site: {site}}}}}" for site, year in trials),
        "flights:",
        *(
            f'  {site}{year}_{day}: {{trial: {site}{year}, date: "{year}-06-0{day}"}}'
            for site, year in trials
            for day in range(1, 9)
        ),
    ]
    (tmp_path / "params.yaml").write_text("\n".join(lines), encoding="utf-8")
    params = params_of(tmp_path)
    assert len(params.select_flights({"year": ["2025"]})) == 24
    assert params.flights["west2025_8"].multispectral.file == Path("west/2025-06-08.tif")


HAND_WRITTEN = """\
traits:
  grain: {column: YLD}
experiments:
  grain: {}
maps:
  season: {}
"""


@pytest.mark.slow
@pytest.mark.thorough
def test_the_wheat_trials_15_flights_from_init_to_a_map(project, wheat):
    add(project, wheat)
    with (project / "params.yaml").open("a", encoding="utf-8") as stream:
        stream.write(HAND_WRITTEN)
    days = [(f.date - dt.date(2021, 5, 7)).days for f in params_of(project).flights.values()]
    assert days == sorted(int(file.name.split("_")[3]) for file in (wheat / "5band").iterdir())
    with chdir(project):
        assert aerotrait.check(pictures=False).problems == []
    succeed(project)
    assert plots_csv(project, "season")["grain"].notna().sum() == 220
    metrics = pd.read_json(project / "outputs/metrics.json")
    assert metrics["grain"]["r2"] >= 0.5
