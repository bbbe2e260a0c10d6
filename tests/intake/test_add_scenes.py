"""Sentinel-2 products go under `scenes`, and drone mosaics never do."""

import datetime as dt
import shutil

import geopandas as gpd
import numpy as np
import pytest
from projects import contents
from satellite.archives import (
    CROP,
    DAY,
    NAME,
    band_files,
    bands_of,
    boxes,
    clipped,
    safe,
    stack,
    write,
)

import aerotrait
from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.sentinel.folders import folder_products
from aerotrait.settings.params import load_params

LATER = {"name": NAME.replace("20230630", "20230710"), "day": dt.date(2023, 7, 10)}
BAND_FILES = "T32TNT_20230630T101559_{band}_{m}m.tif"


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "farm").mkdir()
    (folder / "params.yaml").write_text("seed: 1\n", encoding="utf-8")
    return folder


@pytest.fixture
def own(tmp_path):
    (folder := tmp_path / "own").mkdir()
    shapes = boxes(*((x / 4, 0, x / 4 + 0.2, 1) for x in range(8)))
    gpd.GeoDataFrame({"PLOT": range(101, 109)}, geometry=shapes).to_file(folder / "plots.gpkg")
    return folder


def params_of(project):
    return load_params(project / "params.yaml")


def folder_of(project):
    (entry,) = params_of(project).scenes.values()
    return project / entry.folder


def days_in(project):
    return sorted(product.date for product in folder_products(folder_of(project)))


def mosaic(path):
    values = np.array([0.06, 0.04, 0.45], "float32")[:, None, None] * np.ones((40, 40), "float32")
    write(path, values, 0.5, ["green", "red", "nir"])


@pytest.mark.parametrize("form", ["safe", "zip", "band files", "stack"])
def test_scenes_and_a_flight_in_one_folder(project, own, tmp_path, form):
    if form == "safe":
        safe(own)
    elif form == "zip":
        shutil.make_archive(own / NAME, "zip", safe(tmp_path / "unzipped").parent)
    elif form == "band files":
        band_files(own, name=BAND_FILES)
    else:
        stack(own / f"{NAME}.tif")
    mosaic(own / f"for_{NAME[:19]}T101559/2023-06-30.tif")
    before = contents(own)
    added = aerotrait.add([own, own / "plots.gpkg"], project=project)
    assert added.open_points == added.left_out == []
    (flight,) = params_of(project).flights.values()
    assert flight.multispectral.file.name == "2023-06-30.tif"
    assert folder_of(project) == project / "data/flights/sentinel2"
    (clip,) = clipped(tmp_path / "clips", folder=folder_of(project))
    assert bands_of(clip)["nir"].mean() == pytest.approx(CROP["B08"])
    assert contents(own) == before


@pytest.mark.parametrize("in_place", [False, True])
def test_later_scenes_join_the_entry_once(project, own, in_place):
    aerotrait.add([safe(own / "s2")], project=project, in_place=in_place)
    assert days_in(project) == [DAY]
    safe(own / "s2", **LATER)
    for _ in range(2):
        aerotrait.add([own / "s2"], project=project, in_place=in_place)
        assert days_in(project) == [DAY, LATER["day"]]
    assert bool(list(project.rglob("*.jp2"))) != in_place


def test_a_folder_in_place_holds_nothing_else_and_is_not_written_to(project, own):
    first, second = safe(own / "a"), safe(own / "b", **LATER)
    mosaic(own / "2023-06-30.tif")
    aerotrait.add([first], project=project, in_place=True)
    for in_place, remedy in ((True, "no other rasters"), (False, "read in place")):
        with pytest.raises(AerotraitError, match=remedy):
            aerotrait.add([second], project=project, in_place=in_place)
    aerotrait.add([second], project=project, name="july")
    assert list(params_of(project).scenes) == ["sentinel2", "july"]


def test_a_mosaic_named_as_a_product_is_a_flight(project, own):
    mosaic(own / f"{NAME}_drone.tif")
    aerotrait.add([own, own / "plots.gpkg"], project=project, date="2023-06-30")
    assert (len(params_of(project).flights), params_of(project).scenes) == (1, {})


def test_what_is_doubtful_or_unusable_is_asked_about(project, own):
    stack(own / "2023-06-30.tif")
    safe(own, name=NAME.replace("L2A", "L1C"))
    level, coarse = aerotrait.add([own, own / "plots.gpkg"], project=project).open_points
    assert "Level-1C" in level
    assert "satellite's size" in coarse
    assert params_of(project).flights == params_of(project).scenes == {}
