"""Results take their place whole, and what people wrote in them is never lost."""

import codecs
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from projects import contents

from aerotrait.core.files import adding_to, remove_abandoned_drafts, replacing, write_json
from aerotrait.core.tables import write_csv, write_layers

FORM = "to_measure.csv"


def write(folder, files, way=replacing):
    with way(folder) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text)


def seen(folder):
    return {p.as_posix(): text for p, text in contents(folder).items() if p.name[0] != "."}


@pytest.mark.parametrize("way", [replacing, adding_to])
def test_a_filled_form_stays_through_later_runs_and_a_blank_one_is_renewed(tmp_path, way):
    folder = tmp_path / "map"
    write(folder, {FORM: b"1,"}, way)
    write(folder, {FORM: b"2,"}, way)
    assert seen(folder) == {FORM: b"2,"}
    (folder / FORM).write_bytes(b"2,81")
    write(folder, {FORM: b"3,"}, way)
    write(folder, {FORM: b"4,"}, way)
    assert seen(folder) == {FORM: b"2,81", "to_measure.new.csv": b"4,"}
    (folder / "to_measure.new.csv").write_bytes(b"4,79")
    write(folder, {FORM: b"5,"}, way)
    assert sorted(seen(folder).values()) == [b"2,81", b"4,79", b"5,"]
    write(folder, {"plots.csv": b"p"}, way)
    assert {b"2,81", b"4,79"} <= set(seen(folder).values())


@pytest.mark.parametrize("way", [replacing, adding_to])
def test_an_edited_workbook_makes_room_and_a_saved_copy_stays(tmp_path, way):
    write(tmp_path / "map", {FORM: b"1,", "plots.xlsx": b"old"}, way)
    (tmp_path / "map/plots.xlsx").write_bytes(b"filled")
    (tmp_path / "map/Tuesday.xlsx").write_bytes(b"mine")
    for _ in range(2):
        write(tmp_path / "map", {FORM: b"1,", "plots.xlsx": b"new"}, way)
    kept = {"plots.edited.xlsx": b"filled", "Tuesday.xlsx": b"mine"}
    assert seen(tmp_path / "map") == {FORM: b"1,", "plots.xlsx": b"new", **kept}


def test_a_form_is_kept_at_any_depth_and_without_a_record_of_it(tmp_path):
    (tmp_path / "all/one").mkdir(parents=True)
    (tmp_path / "all/one" / FORM).write_bytes(b"1,81")
    (tmp_path / "all/one/plots.csv").write_bytes(b"old")
    write(tmp_path / "all", {"one/plots.csv": b"new"})
    assert seen(tmp_path / "all") == {f"one/{FORM}": b"1,81", "one/plots.csv": b"new"}


def test_a_record_of_sha256_digests_still_tells_a_blank_form_from_an_edit(tmp_path):
    write(tmp_path / "map", {FORM: b"1,", "plots.csv": b"edited"})
    for record, name, text in ((".to_measure", FORM, b"1,"), (".written", "plots.csv", b"old")):
        write_json({name: hashlib.sha256(text).hexdigest()}, tmp_path / f"map/{record}.json")
    write(tmp_path / "map", {FORM: b"2,", "plots.csv": b"new"})
    assert seen(tmp_path / "map") == {
        FORM: b"2,",
        "plots.csv": b"new",
        "plots.edited.csv": b"edited",
    }


def refuse(*_):
    raise PermissionError("in use")


def test_a_failed_rename_leaves_the_old_folder(tmp_path, monkeypatch):
    write(tmp_path / "result", {"a": b"old"})
    monkeypatch.setattr(os, "replace", refuse)
    with pytest.raises(PermissionError):
        write(tmp_path / "result", {"a": b"new"})
    assert contents(tmp_path) == {Path("result/a"): b"old"}


KILLED = """
import os, pathlib, sys
from aerotrait.core.files import replacing
os.replace = lambda *_: os._exit(9)
with replacing(pathlib.Path(sys.argv[1])) as draft:
    draft.mkdir()
"""


@pytest.mark.parametrize("cleaned_first", [True, False])
def test_a_kill_between_the_two_renames_loses_no_form(tmp_path, cleaned_first):
    folder = tmp_path / "map-1"
    write(folder, {FORM: b"1,"})
    (folder / FORM).write_bytes(b"1,81")
    assert subprocess.run([sys.executable, "-c", KILLED, folder]).returncode == 9
    if cleaned_first:
        remove_abandoned_drafts(tmp_path)
    write(folder, {FORM: b"1,"})
    remove_abandoned_drafts(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["map-1"]
    assert (folder / FORM).read_bytes() == b"1,81"


def test_drafts_are_not_private_and_their_paths_do_not_pile_up(tmp_path):
    (plain := tmp_path / "plain").mkdir()
    with replacing(tmp_path / "a") as a, replacing(a / "b") as b, replacing(b / "c") as c:
        assert c.parent.stat().st_mode == plain.stat().st_mode
        assert len(str(c)) - len(str(tmp_path / "c")) < 35
        c.touch()
    assert (tmp_path / "a/b/c").exists()


@pytest.mark.parametrize(
    ("table", "marked"),
    [({"variety": ["小麦"]}, True), ({"g/m²": [1.5]}, True), ({"variety": ["Rex"]}, False)],
)
def test_a_csv_tells_excel_its_encoding_where_that_matters(tmp_path, table, marked):
    write_csv(pd.DataFrame(table), tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_bytes().startswith(codecs.BOM_UTF8) == marked
    assert pd.read_csv(tmp_path / "t.csv").to_dict("list") == table


def test_a_geopackage_takes_columns_of_any_name(tmp_path):
    columns = {"FID": ["1", "1"], "geom": ["a", "b"], "rep": [1, 2], "Rep": [3, 4], "fid": [5, 5]}
    columns["Geometry"] = ["wide", "narrow"]
    layer = gpd.GeoDataFrame(columns, geometry=shapely.points([0, 1], [2, 3]), crs=32614)
    write_layers({"plots": layer}, tmp_path / "p.gpkg")
    read = gpd.read_file(tmp_path / "p.gpkg")
    assert list(read.drop(columns="geometry").to_dict("list").values()) == list(columns.values())
    assert list(read)[:3] == ["FID", "geom", "rep"]
    assert read.geometry.geom_equals(layer.geometry).all()


def test_a_blank_form_is_renewed_after_a_checkout_of_the_other_files(tmp_path):
    write(tmp_path / "map", {FORM: b"1,", "plots.csv": b"first"})
    stored = {
        name: (tmp_path / "map" / name).read_bytes() for name in ("plots.csv", ".written.json")
    }
    write(tmp_path / "map", {FORM: b"2,", "plots.csv": b"second"})
    for name, text in stored.items():
        (tmp_path / "map" / name).write_bytes(text)
    write(tmp_path / "map", {FORM: b"3,", "plots.csv": b"third"})
    assert seen(tmp_path / "map") == {FORM: b"3,", "plots.csv": b"third"}


ON_A_SMALL_DISK = """
import errno, pathlib, sys
import geopandas as gpd, numpy as np, rasterio, shapely
from aerotrait.core.files import replacing
from aerotrait.core.tables import write_layers

def layer(target):
    points = shapely.points(np.arange(9000), 0)
    write_layers({"plots": gpd.GeoDataFrame(geometry=points, crs=32614)}, target)

def raster(target):
    shape = {"width": 500, "height": 500, "count": 1, "dtype": "float64", "compress": "deflate"}
    with replacing(target) as draft, rasterio.open(draft, "w", "GTiff", **shape) as file:
        for row, values in enumerate(np.random.default_rng(0).random((500, 1, 1, 500))):
            file.write(values, window=((row, row + 1), (0, 500)))

for write, name in ((layer, "a.gpkg"), (raster, "a.tif")):
    (target := pathlib.Path(sys.argv[1], name)).write_bytes(b"old")
    try:
        write(target)
    except OSError as error:
        print(errno.errorcode[error.errno], target.read_text())
"""


def test_a_full_disk_is_named_and_replaces_nothing(tmp_path):
    script = 'mount -t tmpfs -o size=200k none "$0" && exec "$@"'
    on_it = ["unshare", "--mount", "sh", "-c", script, tmp_path]
    if not shutil.which("unshare") or subprocess.run([*on_it, "true"]).returncode:
        pytest.skip("needs the right to mount a small disk")
    command = [*on_it, sys.executable, "-c", ON_A_SMALL_DISK, tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["ENOSPC old"] * 2, done.stderr
