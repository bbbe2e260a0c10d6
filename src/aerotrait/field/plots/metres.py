"""Measuring in metres on the ground, whatever the coordinate system."""

import warnings
from collections.abc import Callable

import geopandas as gpd
import numpy as np
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from aerotrait.core.errors import AerotraitError

# Their "metres" stretch away from the equator: by half in Switzerland, for Web Mercator.
_WORLD_PROJECTIONS = {"merc", "webmerc", "eqc"}


def parse_crs(text: str) -> CRS:
    try:
        return CRS.from_user_input(text)
    except CRSError as error:
        raise AerotraitError(
            f'"{text}" is not a coordinate system. Set `crs` to a code such as EPSG:32614.'
        ) from error


def could_be_degrees(shapes: gpd.GeoSeries) -> bool:
    """Whether coordinates fit on the globe, with plots that are not many kilometres wide."""
    west, south, east, north = shapes.bounds.to_numpy().T
    on_globe = max(-west.min(), east.max()) <= 360 and max(-south.min(), north.max()) <= 90
    return bool(on_globe and np.median(np.maximum(east - west, north - south)) < 0.1)


def metric_frame(shapes: gpd.GeoSeries) -> tuple[np.ndarray, Callable[[np.ndarray], gpd.GeoSeries]]:
    """The shapes with coordinates in metres, and a function that takes shapes back.

    A projected layer is only scaled. It never goes through longitude and latitude, because a
    false coordinate system that the imagery shares would distort it. A layer with no
    coordinate system is taken to be in metres, unless it is plainly in degrees.
    """
    crs = shapes.crs
    if crs is None and could_be_degrees(shapes) and _span(shapes) < 0.5:
        crs = CRS.from_epsg(4326)
    if crs and (crs.is_geographic or _projection(crs) in _WORLD_PROJECTIONS):
        located = shapes.set_crs(crs, allow_override=True)
        utm = _utm_zone(located)

        def unproject(metric: np.ndarray) -> gpd.GeoSeries:
            moved = gpd.GeoSeries(metric, crs=utm).to_crs(crs)
            return moved.set_crs(shapes.crs, allow_override=True)

        return np.array(located.to_crs(utm).to_numpy()), unproject
    unit_m = crs.axis_info[0].unit_conversion_factor if crs and crs.axis_info else 1.0

    def unscale(metric: np.ndarray) -> gpd.GeoSeries:
        return gpd.GeoSeries(_scaled(metric, 1 / unit_m), crs=shapes.crs)

    return _scaled(np.array(shapes.to_numpy()), unit_m), unscale


def as_complex(shapes: np.ndarray) -> np.ndarray:
    """Coordinates as easting + i northing, so that turning is multiplying."""
    return shapely.get_coordinates(shapes) @ np.array([1, 1j])


def _span(shapes: gpd.GeoSeries) -> float:
    west, south, east, north = shapes.total_bounds
    return float(max(east - west, north - south))


def _scaled(shapes: np.ndarray, factor: float) -> np.ndarray:
    return shapes if factor == 1 else shapely.transform(shapes, lambda points: points * factor)


def _projection(crs: CRS) -> str | None:
    with warnings.catch_warnings(action="ignore"):  # that a PROJ string loses detail
        return crs.to_dict().get("proj")


def _utm_zone(shapes: gpd.GeoSeries) -> CRS:
    longitude, latitude = shapes.iloc[:1].to_crs(4326).total_bounds[:2]
    zone = int((longitude + 180) % 360 // 6) + 1
    return CRS.from_epsg((32600 if latitude >= 0 else 32700) + zone)
