"""The main job on a real trial: NDSU's spring wheat at Casselton, 2021."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from projects import aliases, plots_csv, repro, succeed

import aerotrait

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("wheat")]

PARAMS = """
seed: 42
trials:
  casselton:
    plots: {file: data/plots/Shapefile.shp, id: PLOT}
    records: [{file: data/records/EX_DATA.csv, id: PLOT}]
    sown: "2021-05-07"
flights:
  dap80:
    trial: casselton
    date: "2021-07-26"
    tags: {stage: ripening}
    multispectral: {file: data/flights/dap80/5band.tif, bands: [blue, green, red, rededge, nir]}
    dsm: {file: data/flights/dap80/dem.tif}
traits:
  height: {column: HT, unit: in, range: [10, 60]}
  lodging: {column: LODG, classes: {upright: [0, 1], lodged: [2, 3]}}
experiments:
  height: {trait: height, flights: [dap80]}
maps:
  july: {flights: [dap80], models: [height]}
"""


def wheat_project(folder, wheat):
    aerotrait.init(folder)
    (folder / "params.yaml").write_text(PARAMS, encoding="utf-8")
    (folder / "data/flights/dap80").mkdir()
    for file in (wheat / "Shapefile").iterdir():
        shutil.copyfile(file, folder / "data/plots" / file.name)
    shutil.copyfile(wheat / "EX_DATA.csv", folder / "data/records/EX_DATA.csv")
    for kind, name in (("5band", "5band.tif"), ("DSM", "dem.tif")):
        shutil.copyfile(next((wheat / kind).glob("*DAP_80*")), folder / "data/flights/dap80" / name)
    return folder


def nested(project):
    path = project / "outputs/experiments/height/metrics.json"
    return json.loads(path.read_text(encoding="utf-8"))["nested"]


@pytest.fixture(scope="module")
def project(wheat, tmp_path_factory):
    folder = wheat_project(tmp_path_factory.mktemp("wheat"), wheat)
    repro(folder)
    return folder


def test_ndvi_agrees_with_the_authors(project, wheat):
    theirs = pd.read_csv(wheat / "DataTotal.csv", dtype={"PLOT": str}).query("DAP == 80")
    ours = pd.read_parquet(project / "data/features/dap80.parquet")
    both = ours.merge(theirs, left_on="plot_id", right_on="PLOT")
    assert len(both) == 220
    assert both["vi_ndvi_mean"].corr(both["NDVI"]) >= 0.9


def test_height_is_learned_and_every_plot_mapped_by_the_champion(project):
    assert nested(project)["r2"] >= 0.45
    assert plots_csv(project, "july")["height"].notna().sum() == 220
    about = json.loads((project / "outputs/maps/july/map.json").read_text(encoding="utf-8"))
    assert about["models"]["height"]["version"] == aliases(project, "height")["champion"]
    assert not about["simulated"]


@pytest.mark.thorough
def test_shuffled_measurements_give_no_accuracy(wheat, tmp_path):
    project = wheat_project(tmp_path, wheat)
    book = pd.read_csv(wheat / "EX_DATA.csv")
    book["HT"] = np.random.default_rng(0).permutation(book["HT"])
    book.to_csv(project / "data/records/EX_DATA.csv", index=False)
    succeed(project)
    assert nested(project)["r2"] < 0.05
