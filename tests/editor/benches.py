"""A small project to edit: 4 ranges of 6 green plots on soil, flown twice."""

import base64

import geopandas as gpd
import numpy as np
import shapely
from imagery.scenes import CRS, write
from rasterio.features import rasterize
from rasterio.transform import from_origin

from aerotrait.editor.actions import ACTIONS
from aerotrait.editor.workbench import Workbench
from aerotrait.field.plots.layer import read_plots
from aerotrait.settings.params import parse_settings
from aerotrait.settings.project import ProjectFolder

WEST, SOUTH = 600_000, 5_200_000
MIDDLE = (WEST + 8, SOUTH + 11)
"""Of the mosaics, which are 16 by 22 m, and so the origin of the page."""
SOIL, CROP = (150, 120, 90), (40, 130, 50)
IDS = [str(100 * line + row) for line in range(1, 5) for row in range(1, 7)]
# Plots of 1.4 by 4 m, at every 2 by 5 m.
BOXES = [
    shapely.box(x, y, x + 1.4, y + 4)
    for y in SOUTH + 1.5 + 5 * np.arange(4)
    for x in WEST + 2.3 + 2 * np.arange(6)
]
CORNERS = [(x, y) for x in (-5.7, 5.7) for y in (-9.5, 9.5)]
LAYOUT = {"ranges": 4, "rows": 6, "gaps_m": [1, 0.6], "first_id": "101", "line_step": 100}
TRIALS = """\
trials:
  north:
    plots:
      file: data/plots/plots.shp  # from the surveyor
      id: PLOT
    records: [{file: data/records/book.csv, id: plot, tags: {variety: line}}]
"""
FLIGHTS = """\
# Flown by Ana.
flights:
  may: {trial: north, date: "2025-05-01", rgb: data/flights/may.tif}
  june:
    trial: north
    date: "2025-06-01"  # windy
    rgb: {file: data/flights/june.tif}
    dsm: {file: data/flights/dsm.tif}
"""


def make_project(folder):
    transform, noise = from_origin(WEST, SOUTH + 22, 0.1, 0.1), np.random.default_rng(0)
    sown = rasterize(BOXES, (220, 160), transform=transform).astype(bool)
    for name in ("may", "june"):
        colours = np.where(sown, *(np.reshape(own, (3, 1, 1)) for own in (CROP, SOIL)))
        colours = (colours + noise.integers(-4, 5, colours.shape)).astype("u1")
        write(folder / f"data/flights/{name}.tif", colours, transform=transform, photometric="rgb")
    write(folder / "data/flights/dsm.tif", (200 + 0.8 * sown).astype("f4"), transform=transform)
    for name in ("plots", "records"):
        (folder / "data" / name).mkdir()
    attributes = {"PLOT": list(map(int, IDS)), "SEED": [f"00{plot}" for plot in IDS], "KG": 0.25}
    gpd.GeoDataFrame(attributes, geometry=BOXES, crs=CRS).to_file(folder / "data/plots/plots.shp")
    lines = ["plot,line", *(f"{plot},<b>L{plot}</b>" for plot in IDS)]
    (folder / "data/records/book.csv").write_text("\n".join(lines), encoding="utf-8")
    (folder / "params.yaml").write_text(TRIALS + FLIGHTS, encoding="utf-8")
    return folder


def rewrite(folder, old, new):
    text = (folder / "params.yaml").read_text(encoding="utf-8")
    assert old in text
    (folder / "params.yaml").write_text(text.replace(old, new), encoding="utf-8")


def bench_of(folder, trial=None, mosaic=None):
    return Workbench(ProjectFolder.at(folder), trial, mosaic)


def do(bench, action, **details):
    return parse_settings(ACTIONS[action], details).apply(bench)


def table(name, text):
    return {"name": name, "content": base64.b64encode(text.encode()).decode()}


def params_of(folder):
    return ProjectFolder.at(folder).params()


def saved_plots(folder):
    """As the pipeline reads them, by ID."""
    return read_plots(params_of(folder).trials["north"].plots).set_index("plot_id")


def moves_m(folder):
    """How far east and north each saved plot is from its crop."""
    centres = saved_plots(folder).geometry.to_crs(CRS).centroid.loc[IDS]
    return shapely.get_coordinates(centres) - shapely.get_coordinates(shapely.centroid(BOXES))


def files(folder):
    found = (path for path in folder.rglob("*") if ".aerotrait" not in path.parts)
    return {path: path.read_bytes() for path in found if path.is_file()}
