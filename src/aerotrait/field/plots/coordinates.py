"""Points from a table of coordinates."""

import geopandas as gpd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.field.plots.metres import parse_crs
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.field.tables.numbers import parse_numbers
from aerotrait.field.tables.sheets import Sheet
from aerotrait.settings.schema.trials import PlotLayer

_LONGITUDES = ("longitude", "long", "lon", "lng")
_PROJECTED = (("easting", "east", "utme", "utmx"), ("northing", "north", "utmn", "utmy"))
_GEOGRAPHIC = (_LONGITUDES, ("latitude", "lat"))
_PLAIN = (("x", "xcoord", "pointx"), ("y", "ycoord", "pointy"))


def coordinate_columns(
    sheet: Sheet, given: tuple[str, str] | None = None, projected: bool = False
) -> tuple[int, int] | None:
    """The columns of eastings and northings, or of longitudes and latitudes.

    A GPS export often has both. Degrees say where they are by themselves, so they come first
    unless the settings give a `projected` coordinate system.
    """
    if given:
        choices = [(sheet.candidates(given[0]), sheet.candidates(given[1]))]
    else:
        pairs = (_PROJECTED, _PLAIN) if projected else (_GEOGRAPHIC, _PROJECTED, _PLAIN)
        choices = [(sheet.named(east), sheet.named(north)) for east, north in (*pairs, _GEOGRAPHIC)]
    return next(((e[0], n[0]) for e, n in choices if len(e) == len(n) == 1), None)


def table_points(sheet: Sheet, layer: PlotLayer) -> gpd.GeoSeries:
    """A point for each row, or None where a coordinate is not a number."""
    projected = bool(layer.crs) and not parse_crs(str(layer.crs)).is_geographic
    columns = coordinate_columns(sheet, layer.coordinates, projected)
    if columns is None:
        raise AerotraitError(
            f"{sheet.place} has no columns {listing(layer.coordinates or ['of coordinates'])}. "
            f"Set `coordinates: [easting, northing]` to two of {listing(sheet.names, 30)}. "
            "For plots without shapes, set `tags: {row: ..., column: ...}` and no `size_m`."
        )
    first, second = (name_key(split_unit(sheet.headings[at])[0]) for at in columns)
    if second in _LONGITUDES or second in _PROJECTED[0]:
        raise AerotraitError(
            f"`coordinates` of {layer.file} are the wrong way round. Give the easting or "
            "longitude first."
        )
    east, north = (parse_numbers(sheet, at, sheet.rows.index, ["°"]) for at in columns)
    # Columns called longitude and latitude are also seen holding metres.
    degrees = first in _LONGITUDES and north.abs().median() <= 360
    if degrees and projected:
        raise AerotraitError(
            f"{sheet.place} has longitudes and latitudes, but `crs: {layer.crs}` is not in "
            "degrees. Remove `crs`: the points are reprojected to the imagery."
        )
    off_globe = (east.abs() > 360) | (north.abs() > 90)
    if degrees and off_globe.any():
        row = off_globe.idxmax()
        raise AerotraitError(
            f"{sheet.row_prefix} {row}: longitude {east[row]:g} and latitude {north[row]:g} are "
            "not on the globe. Correct the cells, or swap the two headings."
        )
    points = gpd.GeoSeries.from_xy(east, north, crs=4326 if degrees else None)
    no_fix = (east == 0) & (north == 0) & degrees  # a receiver without one writes zeros
    return points.mask(east.isna() | north.isna() | no_fix)
