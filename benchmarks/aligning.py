"""Flights moved by known amounts, and what the stop and `aerotrait align` make of them.

    python benchmarks/aligning.py wheat|one|single|simulated [SEEDS]

Each line is one project: how many flights the stop named, how many were moved or asked about, and
how they lie afterwards. On the wheat trial that is the lowest correlation, over its flights, of
the plots' NDVI with that of the flight as published.
"""

import os
import shutil
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
from rasterio import Affine
from rasterio.features import rasterize

import aerotrait
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.placement.aligning.guard import misplaced
from aerotrait.settings.project import ProjectFolder

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from flown import SINGLE_ROWS, Field, move, save

WHEAT = Path(os.environ.get("AEROTRAIT_TEST_DATA", "."), "wheat-trial")
PARTS = 4
SHAPES = {
    "plots": {},
    "plots among borders": {"border": 2},
    "replicated plots among borders": {"border": 2, "replicated": True},
    "single rows": SINGLE_ROWS | {"pixel_m": 0.06},
    "large squares": {"columns": 6, "ranges": 5, "pitch_m": (6, 6), "crop_m": (5, 5)},
}


def gps_error(rng):
    """Up to 3 m in any direction, and up to half a degree."""
    shift = 3 * np.sqrt(rng.random()) * np.exp(2j * np.pi * rng.random())
    return shift.real, shift.imag, rng.uniform(-0.5, 0.5)


def outcome(folder):
    home = ProjectFolder.at(folder)
    params = home.params()
    stopped = len(misplaced(home, params))
    found = aerotrait.align(project=folder)
    asked = f"{len(found.open_points)} asked, {len(found.problems)} still stopped"
    return f"{stopped} of {len(params.flights)} stopped, {len(found.moves)} moved, {asked}"


def wheat(errors, varieties=True):
    """`errors` has those of the flights to use, by their days after planting."""
    plots = gpd.read_file(shapefile := next((WHEAT / "Shapefile").glob("*.shp")))
    layer = {"file": str(shapefile), "id": "PLOT", "tags": {"variety": "NAME"} if varieties else {}}
    middle, flights = plots.union_all().centroid.coords[0], {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for day, (east, north, turn) in errors.items():
            files = [shutil.copyfile(own, folder / own.name) for own in published(day)]
            for file in files:
                move(file, Affine.translation(east, north) @ Affine.rotation(turn, middle))
            mosaic = {"file": files[0].name, "bands": "red,green,blue,rededge,nir"}
            date = str(np.datetime64("2021-05-07") + day)
            own = {"trial": "wheat", "date": date, "multispectral": mosaic, "dsm": files[1].name}
            flights[f"day{day}"] = own
        save(folder, {"trials": {"wheat": {"plots": layer}}, "flights": flights})
        said, after = outcome(folder), ProjectFolder.at(folder).params().flights.values()
        scores = [
            agreement(plots, published(day)[0], open_mosaic(own.multispectral).images[0].grid)
            for day, own in zip(errors, after, strict=True)
        ]
    lowest, reached = np.min(scores, axis=0), (np.array(scores) >= 0.98).sum(axis=0)
    by_area, by_centres = (
        f"lowest r {r:.3f}, {n} reach 0.98" for r, n in zip(lowest, reached, strict=True)
    )
    return f"{said}; by area {by_area}; by centres {by_centres}"


def published(day):
    return [next((WHEAT / own).glob(f"*_DAP_{day}_*.tif")) for own in ("5band", "DSM")]


def agreement(plots, path, grid):
    """With pixels counted by their share in a plot, and by their centres as `extract` does."""
    with rasterio.open(path) as file:
        red, nir = file.read([1, 5], masked=True)
        transforms = file.transform, grid.transform
    ndvi = ((nir - red) / (nir + red)).filled(np.nan)
    return [
        np.corrcoef([plot_means(plots, ndvi, own, parts) for own in transforms])[0, 1]
        for parts in (PARTS, 1)
    ]


def plot_means(plots, values, transform, parts):
    values = values.repeat(parts, axis=0).repeat(parts, axis=1)
    shapes = zip(plots.geometry, range(1, len(plots) + 1), strict=True)
    labels = rasterize(shapes, values.shape, transform=transform @ Affine.scale(1 / parts))
    labels = (labels * np.isfinite(values)).ravel()
    sums, counts = (np.bincount(labels, own, len(plots) + 1) for own in (values.ravel(), None))
    return sums[1:] / counts[1:].clip(1)


def main(which, seeds="5"):
    days = sorted(int(own.name.split("_")[3]) for own in (WHEAT / "5band").glob("*.tif"))
    still = dict.fromkeys(days, (0, 0, 0))
    for seed in range(int(seeds)):
        rng = np.random.default_rng(seed)
        if which == "wheat":
            each = {day: gps_error(rng) for day in days}
            print("each flight moved:", wheat(each), flush=True)
            print("the same without varieties:", wheat(each, varieties=False))
            print("all moved together:", wheat(dict.fromkeys(days, gps_error(rng))))
            some = {day: gps_error(rng) for day in rng.choice(days, 3, replace=False).tolist()}
            print("three moved:", wheat(still | some))
            print("shifts alone:", wheat({day: (*own[:2], 0) for day, own in each.items()}))
        elif which == "one":
            for day in days:
                print(f"day {day} moved in its season:", wheat(still | {day: gps_error(rng)}))
        elif which == "single":
            for day in days:
                error = gps_error(rng) if seed else (0, 0, 0)
                print(f"day {day} alone, moved {np.round(error, 1)}:", wheat({day: error}))
        else:
            for name, shape in SHAPES.items():
                field = Field(**shape, seed=seed, bearing_deg=rng.uniform(0, 180))
                stages = ("bare", "young", "grown", "closed", "ripe")
                flights = {stage: (stage, *gps_error(rng)) for stage in stages}
                with tempfile.TemporaryDirectory() as scratch:
                    folder = field.project(Path(scratch), flights, rgb=bool(seed % 2))
                    said, errors = outcome(folder), field.errors_m(folder).values()
                camera = "RGB" if seed % 2 else "multispectral"
                print(f"simulated {name}, {camera}: {said}; off by", *np.round([*errors], 2))


if __name__ == "__main__":
    main(*sys.argv[1:])
