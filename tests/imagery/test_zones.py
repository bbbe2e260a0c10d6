"""How plots are shared out, on grids far larger than a test could write."""

import numpy as np
import pytest
import shapely
from rasterio import Affine

from aerotrait.imagery import zones
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import InMemory, edges


def field(side_px, blocks):
    raster = InMemory(Grid(Affine.identity(), None, side_px, side_px), ("value",), blocks, None)
    left, top = np.mgrid[5 : side_px - 80 : 90, 5 : side_px - 115 : 125].reshape(2, -1)
    shapes = np.random.default_rng(0).permutation(shapely.box(left, top, left + 71, top + 107))
    return raster, shapes


def blocks_of(job, blocks):
    found = set()
    for left, top, right, bottom in (edges(each.window) for each in job):
        rows = range(top // blocks.rows, (bottom - 1) // blocks.rows + 1)
        columns = range(left // blocks.columns, (right - 1) // blocks.columns + 1)
        found |= {(row, column) for row in rows for column in columns}
    return found


@pytest.mark.parametrize("cores", [1, 2, 8])
@pytest.mark.parametrize("side_px", [9000, 20_000])
@pytest.mark.parametrize("striped", [False, True])
def test_jobs_share_the_plots_evenly_and_few_blocks(monkeypatch, cores, side_px, striped):
    monkeypatch.setenv("AEROTRAIT_CORES", str(cores))
    blocks = Blocks(1, side_px, 16) if striped else Blocks(256, 256, 16)
    raster, shapes = field(side_px, blocks)

    jobs = zones._jobs(raster, np.arange(len(shapes)), shapes)

    plots = [np.concatenate([each.positions for each in job]) for job in jobs]
    assert sorted(np.concatenate(plots)) == list(range(len(shapes)))
    assert max(map(len, plots)) < 1.6 * len(shapes) / len(jobs)
    assert len(jobs) >= (min(cores, 2) if striped else cores)
    read = [blocks_of(job, blocks) for job in jobs]
    assert sum(map(len, read)) < (1.25 if cores <= 2 else 1.45) * len(set().union(*read))
