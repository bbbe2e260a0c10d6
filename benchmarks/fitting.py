"""How many plots `grid --fit` puts on their own crop from corners 0.5 m off, and how fast."""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio
import rasterio.shutil
import shapely
from accuracy_data import DATA, ROOT
from rasterio.features import rasterize
from rasterio.vrt import WarpedVRT
from scipy import ndimage

from aerotrait.field.grid import Layout, draw_grid
from aerotrait.placement.fitting.outcome import UnsettledError
from aerotrait.placement.fitting.settling import fit_plots
from aerotrait.settings.schema.layers import Multispectral, Rgb

sys.path.insert(0, str(ROOT / "tests"))
from sown_trials import CRS, Sown, centres_of, on_own_crop

SIMULATED = {
    "wide plots, borders": Sown(12, 8, (1.6, 4), (1.3, 3), borders=(1, 1)),
    "single rows": Sown(),
    "single rows, borders": Sown(borders=(2, 1)),
    "single rows, in grass": Sown(grass=True),
    "seedlings, 30% gaps": Sown(crop_m=(0.1, 4.2), gaps=0.3),
    "alleys of 0.4 m": Sown(40, 3, crop_m=(0.5, 4.6)),
    "two rows to a plot": Sown(12, 6, (1.5, 5), crop_rows=2),
    "twice the drift": Sown(drift=2),
    "40% gaps, 15% empty, 10% weeds": Sown(gaps=0.4, empty=0.15, weeds=0.1),
}


def corner_errors(rng, attempt):
    """Each corner 0.5 m off its own way, and every fourth time all the same way."""
    return 0.5 * np.exp(2j * np.pi * rng.random(4 if attempt % 4 else 1))


def show(name, errors, spacing_m):
    """`errors` has each fit's errors as across + i along, or None where it asked."""
    fits = [own for own in errors if own is not None]
    line = f"{name:34} asked {len(errors) - len(fits):2} of {len(errors)}"
    if fits:
        every = np.concatenate(fits)
        jumps = np.sum(abs(every.real) > spacing_m / 2)
        line += f"  on own crop {on_own_crop(every, spacing_m).mean():6.1%}"
        line += f"  median {np.median(abs(every)):.2f} m  on a neighbour {jumps}"
    print(line, flush=True)


def fitted(corners, crs, layout, layer):
    try:
        return fit_plots(draw_grid(corners, crs, Layout(**layout)), layer).plots
    except UnsettledError:
        return None


def green_centres(plots, file, green):
    """The middle of the green pixels in each of some well placed plots."""
    with rasterio.open(file) as mosaic:
        shapes = zip(plots.geometry, plots.index + 1, strict=True)
        labels = rasterize(shapes, mosaic.shape, transform=mosaic.transform)
        mask = green(mosaic.read().astype(float))
        rows, columns = np.transpose(ndimage.center_of_mass(mask, labels, plots.index + 1))
        return np.array(mosaic.transform @ (columns + 0.5, rows + 0.5)).T @ [1, 1j]


def real(name, layer, corners, crs, layout, truth, turn, spacing_m, tries):
    rng, errors = np.random.default_rng(0), []
    for attempt in range(tries):
        off = corners + corner_errors(rng, attempt)
        plots = fitted(np.column_stack([off.real, off.imag]), crs, layout, layer)
        errors.append(None if plots is None else (centres_of(plots) - truth) / turn)
    show(name, errors, spacing_m)


def wheat(tries):
    """The truth is where each published plot is green on day 49."""
    folder = DATA / "wheat-trial"
    files = {int(re.findall(r"DAP_(\d+)", f.name)[0]): f for f in folder.glob("5band/*.tif")}
    theirs, layout = gpd.read_file(folder / "Shapefile/Shapefile.shp"), {"ranges": 20, "rows": 11}
    corners = shapely.get_coordinates(shapely.box(*theirs.total_bounds))[:4]
    plots = draw_grid(corners, theirs.crs, Layout(**layout))
    truth = green_centres(plots, files[49], lambda bands: bands[4] > 5 * bands[0])
    for day, file in sorted(files.items()):
        layer = Multispectral(file=file, bands="red,green,blue,rededge,nir")
        real(f"wheat, day {day}", layer, corners @ [1, 1j], plots.crs, layout, truth, 1, 1.6, tries)


def soybean(tries):
    """Seven of pliman's single rows in three ranges, with more on every side. Corners by eye."""
    file, layout = DATA / "rasters/pliman/orthosmall.tif", {"ranges": 7, "rows": 3}
    corners = (
        734_300 + 4_488_900j + np.array([15.75 + 73.33j, 27.2 + 73.65j, 26.95 + 79j, 15.5 + 78.68j])
    )
    plots = draw_grid(np.column_stack([corners.real, corners.imag]), "EPSG:32414", Layout(**layout))
    truth = green_centres(plots, file, lambda bands: bands[1] > 1.15 * bands[0])
    real("real single rows", Rgb(file=file), corners, plots.crs, layout, truth, 1j, 0.76, 5 * tries)


def simulated(tries):
    with tempfile.TemporaryDirectory() as folder:
        for name, sown in SIMULATED.items():
            errors = []
            for seed in range(tries):
                rng = np.random.default_rng(seed)
                own = Sown(**vars(sown) | {"seed": 100 + seed, "turn_deg": rng.uniform(0, 360)})
                truth = own.write(Path(folder, f"{seed}.tif"))
                plots = fitted(
                    truth.corners(corner_errors(rng, seed)), CRS, truth.layout(), truth.layer
                )
                errors.append(None if plots is None else truth.errors_m(plots))
            show(name, errors, sown.pitch_m[0] / sown.crop_rows)


def speed(tries):
    """10,000 single rows, in a mosaic with overviews."""
    with tempfile.TemporaryDirectory() as folder:
        for turn_deg in (40,):
            truth = Sown(250, 40, turn_deg=turn_deg, pixel_m=0.05).write(
                Path(folder, f"{turn_deg}.tif")
            )
            layer = Rgb(file=Path(folder, f"north-up-{turn_deg}.tif"))
            with rasterio.open(truth.layer.file) as turned, WarpedVRT(turned, nodata=0) as north_up:
                rasterio.shutil.copy(north_up, layer.file, driver="GTiff", tiled=True)
            with rasterio.open(layer.file, "r+") as mosaic:
                mosaic.build_overviews([2, 4, 8], rasterio.enums.Resampling.average)
            corners = truth.corners(corner_errors(np.random.default_rng(0), 1))
            start = time.process_time()
            plots = fitted(corners, CRS, truth.layout(), layer)
            name = f"10,000 at {turn_deg}°: {time.process_time() - start:.1f} s of CPU"
            show(name, [None if plots is None else truth.errors_m(plots)], 0.75)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (wheat, soybean, simulated, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), default=list(parts))
    parser.add_argument("--tries", type=int, default=8)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.tries)
