"""Turning features into plot polygons: repairs, quadrats and inward buffers."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from shapely import GeometryType

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.plots.crop_rows import joined_rows
from aerotrait.field.plots.metres import as_complex, metric_frame
from aerotrait.settings.schema.trials import Buffer, PlotLayer

SQUARE_RATIO = 1.05
"""A plot whose length is less than this times its width does not show which way the rows run."""
_POLYGONS = [GeometryType.POLYGON, GeometryType.MULTIPOLYGON]
_NO_BUFFER_M = 1e-6


def plot_polygons(features: gpd.GeoSeries, ids: pd.Series, layer: PlotLayer) -> gpd.GeoSeries:
    """The area of each plot that is to be measured, in the coordinates of the features.

    Crop rows that share an ID become one plot, in the place of the first. Where features that
    share one are anything else, the plot is None.
    """

    def refuse(faulty: np.ndarray, fault: str) -> None:
        if faulty.any():
            raise AerotraitError(f"{layer.file}: plot {listing(pd.unique(ids[faulty]))} {fault}")

    shapes = _repaired(features.to_numpy())
    points = shapely.get_type_id(shapes) == GeometryType.POINT
    refuse(
        ~points & ~(shapely.area(shapes) > 0),
        "is neither a point nor an area. Draw it again, or list it under `skip`.",
    )
    refuse(points & (layer.size_m is None), "is a point. Set `size_m` to the side of its quadrat.")
    if layer.size_m and not points.any():
        raise AerotraitError(
            f"{layer.file} has no points for `size_m` to apply to. To trim plots, use `buffer_m`."
        )
    repaired = gpd.GeoSeries(shapes, index=features.index, crs=features.crs)
    first = ~pd.Index(ids).duplicated()
    if not points.any() and layer.buffer_m == Buffer() and first.all():
        return repaired
    metric, restore = metric_frame(repaired)
    metric[points] = _quadrats(metric[points], layer)
    even = layer.buffer_m.along == layer.buffer_m.across
    along = (
        np.ones(len(ids)) if even and first.all() else _row_directions(metric, layer.bearing_deg)
    )
    if not first.all():
        metric = joined_rows(metric, ids, np.where(points, np.nan, along))
        ids, along = ids[first], along[first]
    if not even:
        refuse(
            np.isnan(along) & ~shapely.is_missing(metric),
            "is square, so `buffer_m` cannot tell along from across. Set `bearing_deg` to the "
            "direction of the crop rows.",
        )
    if layer.buffer_m != Buffer() and not shapely.is_missing(metric).any():
        metric = _trimmed(metric, along, layer.buffer_m)
    refuse(shapely.is_empty(metric), "has nothing left inside `buffer_m`. Make the buffer smaller.")
    return restore(metric).set_axis(features.index[first])


def _repaired(shapes: np.ndarray) -> np.ndarray:
    """Valid polygons and single points. What cannot be made one of those is left as it is."""
    shapes = shapes.copy()
    single = (shapely.get_type_id(shapes) >= GeometryType.MULTIPOINT) & (
        shapely.get_num_geometries(shapes) == 1
    )
    shapes[single] = shapely.get_geometry(shapes[single], 0)
    # CAD programs and GPS tracks give outlines as lines.
    outlines = shapely.is_closed(shapes)
    shapes[outlines] = shapely.build_area(shapes[outlines])
    # Google Earth groups a polygon with the point of its label.
    for at in np.flatnonzero(shapely.get_type_id(shapes) == GeometryType.GEOMETRYCOLLECTION):
        parts = shapely.get_parts(shapely.get_parts(shapes[at]))
        shapes[at] = shapely.multipolygons(parts[shapely.get_dimensions(parts) == 2]) or None
    invalid = np.isin(shapely.get_type_id(shapes), _POLYGONS) & ~shapely.is_valid(shapes)
    shapes[invalid] = _untangled(shapes[invalid])
    return shapes


def _untangled(shapes: np.ndarray) -> np.ndarray:
    # Four corners clicked in a Z make a bow tie, whose two triangles are half the plot.
    bow_tie = shapely.get_num_coordinates(shapes) == 5
    valid = shapely.make_valid(shapes, method="structure", keep_collapsed=False)
    return np.where(bow_tie, shapely.convex_hull(shapes), valid)


def _quadrats(points: np.ndarray, layer: PlotLayer) -> np.ndarray:
    if not len(points):
        return points
    length, width = np.broadcast_to(np.asarray(layer.size_m), 2)
    if layer.shape == "circle":
        return shapely.buffer(points, length / 2, quad_segs=16)
    corners = np.array([-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j])
    offsets = (corners.real * length + 1j * corners.imag * width) / 2
    rings = as_complex(points)[:, None] + offsets * _direction(layer.bearing_deg or 0.0)
    return shapely.polygons(np.stack([rings.real, rings.imag], axis=-1))


def _direction(bearing_deg: float) -> complex:
    return complex(1j * np.exp(-1j * np.radians(bearing_deg)))


def rectangle_sides(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two adjoining sides of the smallest rectangle around each plot, as easting + i northing."""
    corners = as_complex(shapely.oriented_envelope(shapes)).reshape(-1, 5)
    return corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 1]


def rings(shapes: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """The outline of every part of some polygons, and the polygon that each belongs to."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    points, part = shapely.get_coordinates(shapely.get_exterior_ring(parts), return_index=True)
    return np.split(points, np.flatnonzero(np.diff(part)) + 1), owners[np.unique(part)]


def _row_directions(shapes: np.ndarray, bearing_deg: float | None) -> np.ndarray:
    """A unit step along each plot: its longer side, or the side nearer to the bearing."""
    one, other = rectangle_sides(shapes)
    if bearing_deg is None:
        ratio = abs(one) / abs(other)
        along = np.where(ratio > 1, one, other)
        return np.where(np.maximum(ratio, 1 / ratio) < SQUARE_RATIO, np.nan, along / abs(along))
    one, other = one / abs(one), other / abs(other)
    rows = _direction(bearing_deg)
    return np.where(abs((one / rows).real) >= abs((other / rows).real), one, other)


def _trimmed(shapes: np.ndarray, along: np.ndarray, buffer_m: Buffer) -> np.ndarray:
    """Stretch each plot until both buffers are 1, trim it by that, and stretch it back."""
    if buffer_m.along == buffer_m.across:
        return shapely.buffer(shapes, -buffer_m.along, join_style="mitre")
    centres = as_complex(shapely.centroid(shapes))
    scale = np.maximum([buffer_m.along, buffer_m.across], _NO_BUFFER_M)

    owner = shapely.get_coordinates(shapes, return_index=True)[1]
    local = (as_complex(shapes) - centres[owner]) / along[owner]
    stretched = np.column_stack([local.real, local.imag]) / scale
    trimmed = shapely.buffer(
        shapely.set_coordinates(shapes.copy(), stretched), -1.0, join_style="mitre"
    )
    points, owner = shapely.get_coordinates(trimmed, return_index=True)
    placed = (points * scale) @ np.array([1, 1j]) * along[owner] + centres[owner]
    return shapely.set_coordinates(trimmed, np.column_stack([placed.real, placed.imag]))
