"""Where each plot lies in the design of its trial, found from the plots' shapes."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from aerotrait.field.plots.layer import has_shapes, in_metres
from aerotrait.field.plots.metres import as_complex
from aerotrait.field.plots.shapes import SQUARE_RATIO, rectangle_sides
from aerotrait.field.tables.names import name_key

_POSITION_TAGS = {"row", "range", "col", "column"}
_WIDEST_ALLEY_M = 30
_FEWEST_IN_FIELD = 5


def design_columns(plots: gpd.GeoDataFrame) -> pd.DataFrame:
    """`easting` and `northing` in metres, and `row` and `range` where the plots form a grid.

    Ranges follow one another along the plots' length, and rows lie side by side. Both count from
    the south or west, and a line without plots keeps its number, as spatial models expect. They
    are left out if the plots have such tags of their own.
    """
    if not has_shapes(plots):
        return pd.DataFrame(index=plots.index)
    shapes = in_metres(plots.geometry)
    centres = shapes.centroid
    design = pd.DataFrame({"easting": centres.x, "northing": centres.y})
    if len(plots) < 2 or _POSITION_TAGS & set(map(name_key, plots.columns)):
        return design
    grid = _grid_positions(shapes.to_numpy())
    return pd.concat([pd.DataFrame(grid, design.index, dtype="Int64"), design], axis=1)


def plot_places(shapes: gpd.GeoSeries) -> pd.DataFrame:
    """Every plot's `field`, `row` and `column`, each counted from 1, for a model of field trend.

    Fields lie over 30 m apart, and far apart for the spacing of their plots. They are numbered
    from the west. In a grid, columns lie side by side and rows follow along the plots' length.
    Elsewhere they count steps of about the plots' spacing, and two plots may share a place.
    """
    places = np.ones((len(shapes), 3), dtype=np.int64)
    if len(shapes) > 1:
        metric = in_metres(shapes).to_numpy()
        centres = shapely.get_coordinates(shapely.centroid(metric))
        sides_m = np.sort(abs(np.column_stack(rectangle_sides(metric))), axis=1)
        fields = sorted(_fields(centres, sides_m[:, 1]), key=lambda own: centres[own, 0].min())
        for number, own in enumerate(fields, 1):
            places[own, 0] = number
            if len(own) > 1:
                places[own, 1:] = _places(metric[own], centres[own], sides_m[own, 0])
    return pd.DataFrame(places, shapes.index, ["field", "row", "column"])


def _fields(centres: np.ndarray, lengths_m: np.ndarray) -> list[np.ndarray]:
    """The positions of each field's plots. Those left over are grouped at their own spacing."""
    fields, left = [], np.arange(len(centres))
    while len(left) >= _FEWEST_IN_FIELD:
        # Half the plots have a field's worth of neighbours this near, so each pass takes half.
        spacing_m = _spacing(centres[left], _FEWEST_IN_FIELD - 1)
        gap_m = np.median(lengths_m[left]) + max(_WIDEST_ALLEY_M, 4 * spacing_m)
        labels = _clusters(centres[left], gap_m)
        groups = pd.Series(labels).groupby(labels).indices.values()
        fields += [left[own] for own in groups if len(own) >= _FEWEST_IN_FIELD]
        left = left[np.bincount(labels)[labels] < _FEWEST_IN_FIELD]
    return [*fields, left] if len(left) else fields


def _spacing(centres: np.ndarray, neighbour: int) -> float:
    """The median distance to each point's first, second or later nearest neighbour."""
    return float(np.median(KDTree(centres).query(centres, [min(neighbour + 1, len(centres))])[0]))


def _clusters(centres: np.ndarray, gap_m: float) -> np.ndarray:
    """Label the points that steps of about `gap_m` link. Cells bound the number of links."""
    reach = 16
    snapped = np.round((centres - centres.min(axis=0)) * reach / gap_m)
    cells, cell_of = np.unique(snapped, axis=0, return_inverse=True)
    first, second = KDTree(cells).query_pairs(reach, output_type="ndarray").T
    links = coo_array((np.ones(len(first), bool), (first, second)), (len(cells), len(cells)))
    return connected_components(links, directed=False)[1][cell_of]


def _places(shapes: np.ndarray, centres: np.ndarray, widths_m: np.ndarray) -> np.ndarray:
    """The rows and columns of one field. A grid's outline may leave most of its places empty."""
    if grid := _grid_positions(shapes, least_filled=0.1):
        return np.column_stack([grid["range"], grid["row"]])
    centres = centres - centres.mean(axis=0)
    corners = as_complex(shapely.oriented_envelope(shapely.multipoints(centres)))
    turned = centres @ np.array([1, 1j]) / _east(corners[:2] - corners[:2].mean())
    along = np.column_stack([turned.imag, turned.real])
    step_m = max(_spacing(centres, 2), float(np.median(widths_m)))
    return 1 + np.round((along - along.min(axis=0)) / step_m)


def _grid_positions(shapes: np.ndarray, least_filled: float = 0.4) -> dict[str, np.ndarray]:
    """Positions are easting + i northing, so that turning is multiplying."""
    one, other = rectangle_sides(shapes)
    east = _east(one)
    width = np.median(np.maximum(abs((one / east).real), abs((other / east).real)))
    height = np.median(np.maximum(abs((one / east).imag), abs((other / east).imag)))
    centres = as_complex(shapely.centroid(shapes)) / east
    points = _unskewed(np.column_stack([centres.real / width, centres.imag / height]))
    across, up = _line_numbers(points[:, 0]), _line_numbers(points[:, 1])
    if across is None or up is None:
        return {}
    one_each = len(np.unique(across + 1j * up)) == len(shapes)
    if not one_each or len(shapes) < least_filled * across.max() * up.max():
        return {}
    sideways = width > SQUARE_RATIO * height
    return {"row": up, "range": across} if sideways else {"row": across, "range": up}


def _east(sides: np.ndarray) -> complex:
    """The mean direction of rectangles, which repeats every quarter turn, from a side of each."""
    return complex(np.exp(1j * np.angle(np.mean(np.exp(4j * np.angle(sides)))) / 4))


def _unskewed(points: np.ndarray) -> np.ndarray:
    """Centres, counted in plots, with the lines of neighbours made parallel to the axes.

    Ranges are seldom quite square to the rows, and over a large field the drift exceeds a plot.
    """
    nearest = KDTree(points).query(points, min(7, len(points)))[1]
    steps = (points[nearest] - points[:, None]).reshape(-1, 2)
    axes = np.eye(2)
    for axis in (0, 1):
        in_line = steps[(abs(steps[:, axis]) > 0.5) & (abs(steps[:, 1 - axis]) < 0.25)]
        if len(in_line):
            axes[axis, 1 - axis] = np.mean(in_line[:, 1 - axis] / in_line[:, axis])
    return points @ np.linalg.inv(axes)


def _line_numbers(positions: np.ndarray) -> np.ndarray | None:
    """Which line each plot is in along one axis, or None if they do not line up."""
    ordered = np.sort(positions)
    starts = np.flatnonzero(np.diff(ordered, prepend=-np.inf) > 0.5)
    if (np.maximum.reduceat(ordered, starts) - ordered[starts]).max() > 1:
        return None
    line = np.searchsorted(ordered[starts], positions, "right") - 1
    steps = np.diff(np.bincount(line, positions) / np.bincount(line))
    usual = np.quantile(steps, 0.5, method="lower") if len(steps) else 1
    # An alley that is wider than the others is not yet a missing line.
    return np.cumsum([1, *(steps / usual + 0.25).clip(1).astype(int)])[line]
