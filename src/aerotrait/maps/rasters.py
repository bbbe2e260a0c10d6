"""A model applied to every cell of a grid, written as a Cloud-Optimized GeoTIFF.

Nothing here knows where the features come from: a flight, a season or a satellite scene.
"""

import json
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from rasterio import Affine
from rasterio.windows import Window

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.blocks import Blocks
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.rasters import Patch, Raster, Read
from aerotrait.imagery.writing import write_cog
from aerotrait.tracking.card import Card

MAX_CELLS = 100_000_000
# What is held at once: cells, and feature values of all of them.
_BLOCK_CELLS, _BLOCK_VALUES = 1 << 16, 4_000_000

Features = Callable[[Grid], pd.DataFrame]
"""Gives the features of those cells of a part of the grid that can be scored. The index counts
that part's cells in reading order."""
Predict = Callable[[pd.DataFrame], pd.DataFrame]


def cell_grid(pixels: Grid, cell_m: float) -> Grid:
    """Square cells over a grid of pixels, from its first corner."""
    across, down = (cell_m / side_m for side_m in pixels.resolution_m())
    height, width = (math.ceil(n - 1e-6) for n in (pixels.height / down, pixels.width / across))
    return Grid(pixels.transform @ Affine.scale(across, down), pixels.crs, height, width)


@dataclass(frozen=True)
class Mapper:
    """A model, as a raster map uses it."""

    card: Card
    predict: Predict
    bands: tuple[str, ...]
    """The columns of the predictions that become bands."""
    values_per_cell: int
    """How many feature values it takes to score one cell."""


def prediction_bands(example: pd.DataFrame) -> tuple[str, ...]:
    """The columns of some predictions that a raster can hold, the main ones first."""
    held = {"value", *example.select_dtypes(["number", "bool", "boolean"])}
    first = [name for name in ("value", "lower", "upper", "in_domain") if name in held]
    return (*first, *(name for name in example if name in held and name not in first))


def write_predictions(
    grid: Grid,
    features: Features,
    mapper: Mapper,
    target: Path,
    tags: Mapping[str, str],
    *,
    portable: bool = False,
    tiled: bool = False,
) -> None:
    """Predict a block of cells at a time. Classes are numbered from 1, and flags are 0 or 1.

    The `tags` are stored in the file beside the model's own.
    With `portable`, the features and the model hold no open file, and may be sent to a cluster.
    Blocks are whole rows, or squares if the features come from `tiled` files, whose tiles a few
    long rows would decode many times over.
    """
    if (cells := grid.height * grid.width) > MAX_CELLS:
        raise AerotraitError(
            f"The raster map would have {cells:,} cells, and the limit is {MAX_CELLS:,}. Set a "
            "larger raster.cell_m, or clip the mosaic."
        )
    card = mapper.card
    tags = {**card.tags(), "model": card.name, "unit": card.trait.unit, **tags}
    if card.trait.classes:
        tags["classes"] = json.dumps(dict(enumerate(card.trait.classes, 1)))
    at_once = max(1, min(_BLOCK_CELLS, _BLOCK_VALUES // mapper.values_per_cell))
    columns = min(grid.width, math.isqrt(at_once)) if tiled else grid.width
    raster = _Predicted(grid, mapper.bands, Blocks(1, grid.width, 4), features, mapper)
    write_cog(raster, target, (max(1, at_once // columns), columns), tags, portable=portable)


@dataclass(frozen=True)
class _Predicted(Raster):
    features: Features
    mapper: Mapper

    @contextmanager
    def open(self) -> Iterator[Read]:
        yield self._read

    def _read(self, window: Window) -> Patch:
        shape = (int(window.height), int(window.width))
        values = np.full((len(self.bands), math.prod(shape)), np.nan, np.float32)
        if len(table := self.features(self.grid.part(window))):
            found = self.mapper.predict(table)[list(self.bands)]
            if classes := self.mapper.card.trait.classes:
                numbers = {name: number for number, name in enumerate(classes, 1)}
                found = found.assign(value=found["value"].astype(object).map(numbers))
            values[:, found.index] = found.to_numpy(np.float32, na_value=np.nan).T
        return Patch(values.reshape(-1, *shape), ~np.isnan(values[0]).reshape(shape))
