"""Store a small simulated project as a release leaves it, for test_stored.py.

    mkdir /tmp/released && git archive 0b11a8f | tar -x -C /tmp/released
    python tests/stored/make.py /tmp/released tests/stored/0b11a8f.tar.xz

An archive in `recipes/` is of the project described there, with other recipes and estimators.

Run it in an environment with that release's dependencies. The archive holds `project/`, without
its git history and with blank pictures, and `expected/`: the release's maps, and each version's
answers through MLflow. Add an archive for a new release, and never make an old one again.
"""

import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio
import shapely
from affine import Affine
from PIL import Image
from ruamel.yaml import YAML

ROOT = "/stored/project"
CRS, WEST, NORTH = "EPSG:32617", 300_000, 4_560_000
BLOCKS, VARIETIES, PITCH_M = 6, 10, 20
FLIGHTS = {"june": ("2024-06-10", 0.6), "july": ("2024-07-01", 1.0)}
# Each band's Sentinel-2 name, and the reflectance of soil and of leaves.
BANDS = [("B03", 0.12, 0.08), ("B04", 0.16, 0.03), ("B05", 0.2, 0.26), ("B08", 0.24, 0.55)]
ANSWER = """
import aerotrait, mlflow, pandas as pd
for each in aerotrait.models():
    model = mlflow.pyfunc.load_model(f"models:/{each.name}/{each.version}")
    samples = pd.read_parquet(f"data/samples/{each.name}/features.parquet")
    asked = samples[model.metadata.get_input_schema().input_names()].astype(float)
    asked.iloc[0, 0], asked.iloc[1], asked.iloc[2] = None, None, 3 * asked.iloc[2]
    asked.to_parquet(f"../expected/{each.name}-{each.version}-features.parquet")
    model.predict(asked).to_parquet(f"../expected/{each.name}-{each.version}-answers.parquet")
"""


def simulate(data):
    """Strip plots large enough for Sentinel-2, of varieties with three levels of vigour."""
    rng = np.random.default_rng(0)
    block, column = np.divmod(np.arange(BLOCKS * VARIETIES), VARIETIES)
    variety = np.concatenate([rng.permutation(VARIETIES) for _ in range(BLOCKS)])
    vigour = 0.35 + 0.25 * (variety % 3) + rng.normal(0, 0.015, len(variety))
    west, north = WEST + PITCH_M * column, NORTH - PITCH_M * block
    plots = gpd.GeoDataFrame(
        {"plot": 101 + 100 * block + column, "variety": [f"V{n}" for n in variety]},
        geometry=shapely.box(west + 2, north - PITCH_M + 2, west + PITCH_M - 2, north - 2),
        crs=CRS,
    ).assign(block=block + 1)
    plots.to_file(data / "plots/plots.geojson")
    halves = plots.dissolve(np.where(column < VARIETIES // 2, "west", "east")).envelope
    halves.rename_axis("parcel").to_file(data / "plots/parcels.geojson")

    measured, heights = np.sort(rng.permutation(len(plots))[:48]), []
    for name, (date, growth) in FLIGHTS.items():
        cover = growth * vigour.reshape(BLOCKS, VARIETIES)
        bands = np.array([soil + (leaf - soil) * cover for _, soil, leaf in BANDS])
        fine = bands.repeat(8, 1).repeat(8, 2)
        fine *= rng.lognormal(0, 0.03, fine.shape)
        surface = 200 + cover.repeat(8, 0).repeat(8, 1) * rng.uniform(0.5, 1, fine[:1].shape)
        write_raster(data / f"flights/{name}/multispectral.tif", fine.round(3), "float32")
        write_raster(data / f"flights/{name}/dsm.tif", surface.round(2), "float32")
        colours = np.array([fine[1], fine[0], fine[1] / 2]) * 1000
        write_raster(data / f"flights/{name}/rgb.tif", colours, "uint8")
        scene = data / f"flights/sentinel2/S2A_MSIL2A_{date.replace('-', '')}T162829_N0400_T17TLF"
        seen = bands.repeat(2, 1).repeat(2, 2)
        for (code, *_), band in zip(BANDS, seen + rng.normal(0, 0.003, seen.shape), strict=True):
            write_raster(scene / f"{code}_10m.tif", band[None] * 10_000 + 1000, "uint16")
        write_raster(scene / "SCL_20m.tif", np.full_like(bands[:1], 4), "uint8")
        height = (100 * cover.ravel() + rng.normal(0, 3, len(plots))).round(1)
        heights.append(plots[["plot"]].assign(date=date, height=height).iloc[measured])
    pd.concat(heights).to_csv(data / "records/heights.csv", index=False)
    harvest = plots[["plot"]].assign(lodging=1 + variety % 3, lodged=variety % 3 // 2)
    harvest["yield"] = (2 + 6 * vigour + rng.normal(0, 0.3, len(plots))).round(2)
    harvest.iloc[measured].to_csv(data / "records/harvest.csv", index=False)


def write_raster(path, pixels, dtype):
    path.parent.mkdir(parents=True, exist_ok=True)
    side_m = PITCH_M * BLOCKS / pixels.shape[1]
    grid = Affine(side_m, 0, WEST, 0, -side_m, NORTH)
    with rasterio.open(path, "w", "GTiff", *pixels.shape[::-1], CRS, grid, dtype) as raster:
        raster.write(pixels.astype(dtype))


def build(project, checkout, source):
    env = {key: value for key, value in os.environ.items() if key != "MLFLOW_TRACKING_URI"}
    env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"
    env["PYTHONPATH"] = f"{checkout / 'src'}{os.pathsep}{source}"
    env |= {"AEROTRAIT_CORES": "1", "DVC_NO_ANALYTICS": "1"}

    def run(*words):
        subprocess.run(words, cwd=project, env=env, check=True)

    run("python", "-c", f"import aerotrait as a; assert a.__file__.startswith({str(checkout)!r})")
    run("aerotrait", "init", ".")
    simulate(project / "data")
    shutil.copy(source / "params.yaml", project)
    run("dvc", "repro")
    (project.parent / "expected").mkdir()
    run("python", "-c", ANSWER)
    if source.name != "recipes":
        carry_on(project, run)
    for table in project.glob("outputs/maps/*/p*s.csv"):
        shutil.copy(table, project.parent / "expected")

    blank_pictures(project)
    run("dvc", "commit", "--force")
    run("dvc", "gc", "--workspace", "--force")
    for local in (".git", ".aerotrait", ".dvc/tmp", ".dvc/cache/runs"):
        shutil.rmtree(project / local, ignore_errors=True)


def carry_on(project, run):
    """Pin `height`, retire `lodged`, and train a second `height`."""
    run("aerotrait", "promote", "height", "1")
    yaml = YAML()
    params = yaml.load(project / "params.yaml")
    del params["experiments"]["lodged"]
    params["experiments"]["height"].update(algorithms=["plsr", "ridge"], rule="winner")
    params["maps"]["field"]["models"].append("height/2")
    yaml.dump(params, project / "params.yaml")
    run("dvc", "repro")
    run("python", "-c", ANSWER.replace("models()", "models('height')"))


def blank_pictures(project):
    """They would be nine tenths of the archive."""
    for path in [*project.glob("outputs/**/*.*"), *project.glob("mlruns/**/*.*")]:
        if path.suffix in (".png", ".jpg"):
            Image.new("RGB", (1, 1)).save(path)
        elif path.suffix in (".svg", ".pdf", ".html"):
            path.write_bytes(b"")


def move(project):
    """Make the store say that it was made in ROOT, as that of a moved project does."""
    with closing(sqlite3.connect(project / "mlflow.db", isolation_level=None)) as database:
        columns = "SELECT t.name, c.name FROM sqlite_master t, pragma_table_info(t.name) c"
        for table, column in database.execute(f"{columns} WHERE t.type = 'table'").fetchall():
            database.execute(
                f'UPDATE {table} SET "{column}" = replace("{column}", :old, :new) '
                f'WHERE instr("{column}", :old)',
                {"old": str(project), "new": ROOT},
            )
        database.execute("VACUUM")


def pack(folder, checkout, target):
    def anonymous(entry):
        return entry.replace(uid=0, gid=0, uname="", gname="", mtime=int(entry.mtime), deep=False)

    places = (folder, checkout, sys.prefix, Path.home(), Path(__file__).resolve().parent)
    local = re.compile(b"|".join(re.escape(os.fsencode(f"{place}/")) for place in places))
    files = [path for path in folder.rglob("*") if path.is_file()]
    if leaks := [str(path) for path in files if local.search(path.read_bytes())]:
        sys.exit(f"These files hold a local path: {', '.join(leaks)}")
    with tarfile.open(target, "w:xz", preset=9) as archive:
        for name in ("project", "expected"):
            archive.add(folder / name, name, filter=anonymous)


if __name__ == "__main__":
    checkout, target = (Path(argument).resolve() for argument in sys.argv[1:])
    with TemporaryDirectory() as scratch:
        (project := Path(scratch).resolve() / "project").mkdir()
        build(project, checkout, target.parent)
        move(project)
        pack(project.parent, checkout, target)
