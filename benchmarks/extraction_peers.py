"""The contestants of the extraction benchmark. Each runs as a process of its own.

A task names the plots, the layers, the formulas of each layer and where to save the answers, as
plots × formulas × `STATISTICS`. Every contestant computes all nine statistics, on all cores.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window, from_bounds

PERCENTILES = [10, 25, 50, 75, 90]
STATISTICS = ["mean", "std", "min", "max", "p10", "p25", "median", "p75", "p90"]
BANDS = {
    "multispectral": ["green", "red", "rededge", "nir"],
    "rgb": ["red", "green", "blue"],
    "dsm": ["value"],
}


def aerotrait(task):
    from aerotrait import extract

    started, plots = time.perf_counter(), {"file": task["plots"], "id": "plot"}
    table = extract(plots, families=task["families"], **task["layers"])
    return started, answers_of(table, task["formulas"])


def answers_of(table, formulas):
    """aerotrait's features in the peers' order."""
    names = [f"{name}_{each}" for own in formulas.values() for name in own for each in STATISTICS]
    chosen = table.rename(columns={"dsm_std": "elevation_std"}).reindex(columns=names)
    return chosen.to_numpy().reshape(len(table), -1, len(STATISTICS))


def decode(task):
    """Read every block once, and nothing else."""

    def rows(path, top):
        with rasterio.Env(GDAL_CACHEMAX=64 << 20), rasterio.open(path) as file:
            for row in range(top, min(top + 1024, file.height), 256):
                file.read(window=Window(0, row, file.width, min(256, file.height - row)))

    started = time.perf_counter()
    with ThreadPoolExecutor(task["cores"]) as pool:
        for layer in task["layers"].values():
            with rasterio.open(layer["file"]) as file:
                list(pool.map(partial(rows, layer["file"]), range(0, file.height, 1024)))
    return started, []


def read_plots(task):
    import geopandas as gpd

    return gpd.read_file(task["plots"]).geometry


def images(key, formulas, pixels):
    values = pixels.astype("float32") / 255 if key == "rgb" else pixels
    bands = dict(zip(BANDS[key], values, strict=True))
    with np.errstate(all="ignore"):
        found = np.array([eval(text, {}, bands) for text in formulas.values()])
    found[np.isinf(found)] = np.nan
    return found


def mask_loop(file, key, formulas, plots):
    from rasterio.mask import mask

    answers = []
    for plot in plots:
        cut, _ = mask(file, [plot], crop=True, filled=False)
        rows = images(key, formulas, cut.data[:, ~cut.mask[0]])
        found = []
        for row in rows:
            row = row[~np.isnan(row)]
            moments = row.mean(dtype=float), row.std(dtype=float), row.min(), row.max()
            found.append([*moments, *np.percentile(row, PERCENTILES)])
        answers.append(found)
    return answers


def _around(file, key, formulas, plots):
    window = from_bounds(*plots.total_bounds, file.transform)
    left, top = int(window.col_off) - 1, int(window.row_off) - 1
    window = Window(left, top, int(window.width) + 4, int(window.height) + 4)
    return window, images(key, formulas, file.read(window=window))


def rasterstats(file, key, formulas, plots):
    from rasterstats import zonal_stats

    window, layers = _around(file, key, formulas, plots)
    wanted = ["mean", "std", "min", "max", *(f"percentile_{p}" for p in PERCENTILES)]
    options = {"affine": file.window_transform(window), "nodata": np.nan, "stats": wanted}
    found = [zonal_stats(list(plots), layer, **options) for layer in layers]
    answers = [[[plot[each] for each in wanted] for plot in layer] for layer in found]
    return np.swapaxes(answers, 0, 1)


def exactextract(file, key, formulas, plots):
    from exactextract import exact_extract
    from exactextract.raster import NumPyRasterSource

    window, layers = _around(file, key, formulas, plots)
    bounds = file.window_bounds(window)
    crs = plots.crs.to_wkt()
    sources = [
        NumPyRasterSource(a, *bounds, name=f"b{n}", srs_wkt=crs) for n, a in enumerate(layers)
    ]
    wanted = ["mean", "stdev", "min", "max", *(f"quantile(q={p / 100})" for p in PERCENTILES)]
    found = exact_extract(sources, plots.to_frame(), wanted, output="pandas")
    return found.to_numpy().reshape(len(plots), len(wanted), len(layers)).swapaxes(1, 2)


def _chunk(peer, task, plots):
    found = []
    for key, formulas in task["formulas"].items():
        with rasterio.open(task["layers"][key]["file"]) as file:
            found.append(peer(file, key, formulas, plots))
    return np.hstack(found)


def in_chunks(peer, task):
    """The peers work on one core, so neighbouring plots are shared out among processes."""
    plots = read_plots(task)
    started = time.perf_counter()
    cells = [plots.centroid.x // 15, plots.centroid.y // 15]
    chunks = [chunk for _, chunk in plots.groupby(cells)]
    with ProcessPoolExecutor(task["cores"]) as pool:
        found = np.vstack(list(pool.map(partial(_chunk, peer, task), chunks)))
    return started, found[np.argsort(np.concatenate([chunk.index for chunk in chunks]))]


def main(name, task_file):
    task = json.loads(Path(task_file).read_text(encoding="utf-8"))
    peers = {"rasterio.mask": mask_loop, "rasterstats": rasterstats, "exactextract": exactextract}
    contestants = {name: partial(in_chunks, peer) for name, peer in peers.items()}
    started, answers = (contestants | {"aerotrait": aerotrait, "decode": decode})[name](task)
    work_s = time.perf_counter() - started
    np.savez(task["result"], work_s=work_s, answers=np.asarray(answers, float))


if __name__ == "__main__":
    main(*sys.argv[1:])
