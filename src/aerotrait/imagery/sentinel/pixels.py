"""Which pixels of a scene belong to which plot or parcel."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from rasterio.windows import Window

from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.sentinel.clips import blocks_under

# A strip narrower than a pixel can be this large and still miss every centre.
_MAY_HOLD_NO_CENTRE_PX = 50


class Overlay:
    """Shapes on a grid.

    A pixel belongs to a shape when its centre does. A shape that holds no centre, such as a
    quadrat, has the pixel that it lies in.
    """

    def __init__(self, grid: Grid, shapes: GeoSeries) -> None:
        self.grid, located = grid, grid.locate(shapes)
        located[~np.isfinite(shapely.bounds(located)).all(axis=1)] = None
        inside = shapely.area(shapely.clip_by_rect(located, 0, 0, grid.width, grid.height))
        self.share_inside = np.nan_to_num(inside / shapely.area(located)).round(6)
        """How much of each shape lies on the grid at all."""
        for at in np.flatnonzero((inside > 0) & (inside < _MAY_HOLD_NO_CENTRE_PX)):
            if not _centres(located[at], grid.window).size:
                column, row = np.floor(located[at].representative_point().coords[0])
                located[at] = shapely.box(column, row, column + 1, row + 1)
        self.shapes, self._tree = located, shapely.STRtree(located)

    def pixels(self, window: Window) -> pd.DataFrame:
        """The `row` and `column` of the window's pixels in each `shape`, which is a position."""
        (top, bottom), (left, right) = window.toranges()
        near = np.sort(self._tree.query(shapely.box(left, top, right, bottom)))
        near = near if right > left and bottom > top else near[:0]
        found = [_centres(self.shapes[at], window) for at in near]
        rows, columns = np.concatenate([np.empty((2, 0), int), *found], axis=1)
        owners = np.repeat(near, np.array([each.shape[1] for each in found], int))
        return pd.DataFrame({"shape": owners, "row": rows, "column": columns})

    def blocks(self) -> Iterator[tuple[Window, pd.DataFrame]]:
        """All the `pixels`, a block at a time."""
        for block in blocks_under(self.grid, self.shapes):
            if len(pixels := self.pixels(block)):
                yield block, pixels


def _centres(shape: shapely.Geometry, window: Window) -> np.ndarray:
    """The rows and columns of the window's pixels whose centres lie in a shape."""
    (top, bottom), (left, right) = window.toranges()
    limits = np.clip(np.floor(shape.bounds), (left, top) * 2, (right - 1, bottom - 1) * 2)
    first_column, first_row, last_column, last_row = limits.astype(int)
    rows, columns = np.mgrid[first_row : last_row + 1, first_column : last_column + 1]
    # Off centre by a hair, so that a centre on the line between two shapes belongs to one.
    inside = shapely.contains_xy(shape, columns + 0.5 + 1e-7, rows + 0.5 + 2e-7)
    return np.array([rows[inside], columns[inside]])
