"""Which pixels of a scene belong to which plot or parcel."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoSeries
from rasterio import Affine
from rasterio.windows import Window

from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.imagery.rasters import edges
from aerotrait.imagery.sentinel.clips import blocks_under
from aerotrait.imagery.spans import Spans, find_spans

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
        small = np.flatnonzero((inside > 0) & (inside < _MAY_HOLD_NO_CENTRE_PX))
        small = small[_spans(located[small], grid.window).count == 0]
        corners = np.floor(shapely.get_coordinates(shapely.point_on_surface(located[small]))).T
        located[small] = shapely.box(*corners, *corners + 1)
        self.shapes, self._tree = located, shapely.STRtree(located)

    def pixels(self, window: Window) -> pd.DataFrame:
        """The `row` and `column` of the window's pixels in each `shape`, which is a position."""
        near = np.sort(self._tree.query(shapely.box(*edges(window))))
        spans = _spans(self.shapes[near], window)
        rows, columns = np.divmod(spans.pixels(), int(window.width))
        places = {"row": rows + int(window.row_off), "column": columns + int(window.col_off)}
        found = pd.DataFrame({"shape": np.repeat(near, spans.count), **places})
        return found.sort_values(list(found), ignore_index=True)

    def blocks(self) -> Iterator[tuple[Window, pd.DataFrame]]:
        """All the `pixels`, a block at a time."""
        for block in blocks_under(self.grid, self.shapes):
            if len(pixels := self.pixels(block)):
                yield block, pixels


def _spans(shapes: np.ndarray, window: Window) -> Spans:
    # Off by a hair, so that a centre on the line between two shapes always belongs to the same one.
    moved = transformed(shapes, Affine.translation(-1e-7, -2e-7))
    return find_spans(moved, window, at_least_one=False)
