"""Drawing a plot layer from the four corners of a trial and its layout.

The layout is seen as a field map is printed. A range is a line of plots from left to right, and
a row is a column of plots from bottom to top.
"""

import re
from collections.abc import Sequence
from typing import Annotated, Literal, Self, get_args

import geopandas as gpd
import numpy as np
import shapely
from pydantic import Field, model_validator
from pyproj import CRS

from aerotrait.core.errors import AerotraitError
from aerotrait.field.plots.fieldmap import FieldMap, read_field_map
from aerotrait.field.plots.metres import could_be_degrees, metric_frame, parse_crs
from aerotrait.field.tables.cells import refuse_beyond
from aerotrait.field.tables.vectors import MAX_FEATURES
from aerotrait.settings.schema.base import Settings, Text
from aerotrait.settings.schema.trials import Length, Margin

Compass = Literal[
    "north", "northeast", "east", "southeast", "south", "southwest", "west", "northwest"
]
_COMPASS = get_args(Compass)
_Count = Annotated[int, Field(ge=1)]
# Two sides that face `top` within this many degrees of each other leave the choice open.
_CLEAR_DEG = 10.0


class Layout(Settings):
    """How the plots of a trial are arranged and numbered."""

    ranges: _Count | None = None
    """The number of plots from bottom to top. A field map gives it."""
    rows: _Count | None = None
    """The number of plots from left to right. A field map gives it."""
    plot_size_m: tuple[Length, Length] | None = None
    """A plot's `[length, width]`: bottom to top, then left to right. The gaps follow from it."""
    gaps_m: tuple[Margin, Margin] | None = None
    """The alleys `[between ranges, between rows]`. The plot size follows from them."""
    top: Compass = "north"
    """The side of the field that is at the top of the layout or field map."""
    start: Literal["bottom-left", "bottom-right", "top-left", "top-right"] = "bottom-left"
    """The corner with the first plot, in range 1 and row 1."""
    along: Literal["range", "row"] = "range"
    """Whether consecutive IDs run along a range (sideways) or along a row (up or down)."""
    serpentine: bool = False
    """Whether every second line is numbered backwards."""
    first_id: Text = "1"
    """The first plot's ID. It ends in a number, and keeps any prefix and zeros: `P001`."""
    line_step: _Count | None = None
    """How much higher each line starts than the last: 100 gives 101, 102 ... 201, 202 ..."""
    field_map: FieldMap | None = None
    """A table of IDs, in place of numbering them."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.field_map and not (self.ranges and self.rows):
            raise ValueError("Give the number of ranges and of rows, or a field map.")
        if self.plot_size_m and self.gaps_m:
            raise ValueError("Give the plot size or the gaps: with the corners, each fixes both.")
        if not re.fullmatch(r".*?[0-9]{1,15}", self.first_id):
            raise ValueError(
                f'The first ID has to end in a number, and "{self.first_id}" does not.'
            )
        return self


def draw_grid(
    corners: Sequence[tuple[float, float]], crs: CRS | str | None, layout: Layout
) -> gpd.GeoDataFrame:
    """The plots of a trial, with `plot_id`, `row`, `range` and `geometry`.

    `corners` are the outer corners of the four corner plots, in any order, as easting and
    northing (or longitude and latitude) in `crs`. They need not form an exact rectangle.

    >>> layout = Layout(ranges=2, rows=3, serpentine=True, first_id=101)
    >>> plots = draw_grid([(0, 0), (6, 0), (6, 10), (0, 10)], "EPSG:32614", layout)
    >>> plots.loc[3, "plot_id"], plots.geometry[3].bounds
    ('104', (4.0, 5.0, 6.0, 10.0))
    """
    points = _corner_points(corners, parse_crs(crs) if isinstance(crs, str) else crs)
    metric, restore = metric_frame(points)
    frame = corner_order(shapely.get_coordinates(metric), layout.top)
    if layout.field_map:
        ids = read_field_map(layout.field_map, layout.ranges, layout.rows)[::-1]
    else:
        ids = _numbered(layout)
    up, right = np.nonzero(ids != "")
    if not layout.field_map:
        order = np.argsort(_ordinals(layout), axis=None)
        up, right = up[order], right[order]
    ranges, rows = ids.shape
    return gpd.GeoDataFrame(
        {
            "plot_id": ids[up, right].astype(str),
            "row": rows - right if layout.start.endswith("right") else right + 1,
            "range": ranges - up if layout.start.startswith("top") else up + 1,
        },
        geometry=restore(_polygons(frame, ids.shape, up, right, layout)),
    )


def facing(way: complex) -> Compass:
    """The point of the compass nearest to a step of east + i north.

    >>> facing(-1 + 0.9j)
    'northwest'
    """
    return _COMPASS[round(np.degrees(np.arctan2(way.real, way.imag)) / 45) % 8]


def layout_shape(layout: Layout) -> tuple[int, int]:
    """The number of ranges and of rows."""
    if layout.field_map:
        return read_field_map(layout.field_map, layout.ranges, layout.rows).shape
    return layout.ranges or 1, layout.rows or 1


def _corner_points(corners: Sequence[tuple[float, float]], crs: CRS | None) -> gpd.GeoSeries:
    if np.shape(corners) != (4, 2) or not np.isfinite(corners).all():
        raise AerotraitError("A grid needs four corners, each an easting and a northing.")
    points = gpd.GeoSeries(shapely.points(corners), crs=crs)
    if crs and crs.is_geographic and not could_be_degrees(points):
        raise AerotraitError(
            "The corners are not longitude and latitude, in that order. Correct them, or give "
            "the coordinate system that they are in."
        )
    return points


def corner_order(points: np.ndarray, top: str) -> np.ndarray:
    """The corners in the order top left, top right, bottom right, bottom left."""
    hull = shapely.convex_hull(shapely.multipoints(points))
    if shapely.get_num_coordinates(hull) != 5 or hull.area < 0.01:
        raise AerotraitError(
            "The four corners do not enclose a field: two coincide, or one lies between the "
            "others. Check their coordinates and their coordinate system."
        )
    ring = shapely.get_coordinates(shapely.orient_polygons(hull, exterior_cw=True))
    east, north = np.diff(ring, axis=0).T
    facing_deg = np.degrees(np.arctan2(-north, east)) % 360
    off_deg = abs((facing_deg - 45 * _COMPASS.index(top) + 180) % 360 - 180)
    best, second = np.argsort(off_deg)[:2]
    if off_deg[second] - off_deg[best] < _CLEAR_DEG:
        sides = [_COMPASS[round(facing_deg[side] / 45) % 8] for side in (best, second)]
        raise AerotraitError(
            f"No side of the field clearly faces {top}. Set `top` to {' or '.join(sorted(sides))}, "
            "whichever side is at the top of your layout."
        )
    return np.roll(ring[:4], -best, axis=0)


def _ordinals(layout: Layout) -> np.ndarray:
    """How far each plot's number is from the first, with the bottom left plot at [0, 0]."""
    shape = (layout.ranges or 1, layout.rows or 1)
    refuse_beyond("The grid", shape[0] * shape[1], MAX_FEATURES, "plots")
    lines, length = shape if layout.along == "range" else shape[::-1]
    if layout.line_step and layout.line_step < length:
        raise AerotraitError(
            f"A line has {length} plots, so a `line_step` of {layout.line_step} would repeat IDs. "
            "Make it larger."
        )
    ordinals = np.arange(lines)[:, None] * (layout.line_step or length) + np.arange(length)
    if layout.serpentine:
        ordinals[1::2] = ordinals[1::2, ::-1]
    if layout.along == "row":
        ordinals = ordinals.T
    vertical, horizontal = layout.start.split("-")
    return ordinals[:: -1 if vertical == "top" else 1, :: -1 if horizontal == "right" else 1]


def _numbered(layout: Layout) -> np.ndarray:
    prefix = layout.first_id.rstrip("0123456789")
    digits = layout.first_id.removeprefix(prefix)
    numbers = (int(digits) + _ordinals(layout)).astype(str)
    return np.strings.add(prefix, np.strings.zfill(numbers, len(digits)))


def _polygons(
    frame: np.ndarray, shape: tuple[int, ...], up: np.ndarray, right: np.ndarray, layout: Layout
) -> np.ndarray:
    top_left, top_right, bottom_right, bottom_left = frame
    sides_m = np.linalg.norm(frame - np.roll(frame, -1, axis=0), axis=1)
    bottom, top = _spans(up, shape[0], sides_m[1::2].mean(), layout, 0)
    left, far = _spans(right, shape[1], sides_m[::2].mean(), layout, 1)
    across = np.stack([left, far, far, left], axis=1)[..., None]
    along = np.stack([bottom, bottom, top, top], axis=1)[..., None]
    lower = bottom_left + across * (bottom_right - bottom_left)
    upper = top_left + across * (top_right - top_left)
    return shapely.polygons(lower + along * (upper - lower))


def _spans(
    positions: np.ndarray, count: int, side_m: float, layout: Layout, axis: int
) -> tuple[np.ndarray, np.ndarray]:
    """Where each plot starts and ends, as shares of one side of the field."""
    gap_m = layout.gaps_m[axis] if layout.gaps_m else 0.0
    size_m = layout.plot_size_m[axis] if layout.plot_size_m else (side_m + gap_m) / count - gap_m
    # Clicked corners are a little off, so plots that touch may seem not quite to fit.
    if size_m <= 0 or size_m * count > 1.02 * side_m:
        name, way = (("ranges", "bottom to top"), ("rows", "left to right"))[axis]
        given = f"of {size_m:g} m" if layout.plot_size_m else f"with gaps of {gap_m:g} m"
        raise AerotraitError(
            f"{count} {name} {given} do not fit in the {side_m:.1f} m from {way}. Check the "
            "corners, `top`, and whether rows and ranges, or length and width, are swapped."
        )
    size = min(size_m / side_m, 1 / count)
    starts = positions * (1 - size) / (count - 1) if count > 1 else positions + (1 - size) / 2
    return starts, starts + size
