"""A study's observation units as a table of plots, and the plot that each plant belongs to."""

import json
from collections import Counter
from contextlib import suppress
from typing import Any

import pandas as pd
import shapely
from shapely.errors import ShapelyError
from shapely.geometry import shape

from aerotrait.brapi.client import Record
from aerotrait.brapi.fetching import Fetched
from aerotrait.brapi.loose import items, part, text
from aerotrait.core.errors import AerotraitError
from aerotrait.field.tables.ids import id_keys

UNIT, NAME, NUMBER = "observationUnitDbId", "observationUnitName", "plotNumber"
VARIETY, ENTRY, SHAPE = "germplasmName", "entryType", "shape"

_POSITION = "observationUnitPosition"
_ABOVE_PLOTS = {"study", "field", "entry", "rep", "block", "subblock"}
_AXES = {
    **dict.fromkeys(("GRID_ROW", "PLANTED_ROW", "MEASURED_ROW"), "row"),
    **dict.fromkeys(("GRID_COL", "PLANTED_INDIVIDUAL", "MEASURED_COL"), "column"),
    "LONGITUDE": "longitude",
    "LATITUDE": "latitude",
}
_OTHER_AXIS = {"row": "column", "column": "row", "longitude": "latitude", "latitude": "longitude"}


def plot_table(study: Fetched) -> pd.DataFrame:
    """A row of text for each plot, in an order that does not depend on the server's."""
    level = plot_level(study.units)
    plots = pd.DataFrame([_row(u, study) for u in study.units if _level(u) == level], dtype="str")
    if (plots[UNIT] == "").any():
        raise AerotraitError(f"{study.server} sent plots without an {UNIT}, which BrAPI requires.")
    plots[SHAPE] = _longitude_first(plots[SHAPE])
    keys = plots[[NUMBER, NAME, UNIT]].apply(lambda own: own.str.zfill(40))
    return plots.loc[keys.sort_values(list(keys)).index].reset_index(drop=True)


def plot_level(units: list[Record]) -> str:
    """In a study without plots, such as an orchard, its plants take their place."""
    counts = Counter(map(_level, units))
    ranked = sorted(counts, key=lambda own: (own in _ABOVE_PLOTS, counts[own], own))
    return "plot" if "plot" in counts else ranked[0]


def plots_of_parts(units: list[Record], plots: pd.DataFrame) -> dict[str, str]:
    """The plot of each plant, subplot or sample that says which it is, both by DbId."""
    named: dict[str, str] = {}
    for column in (UNIT, NAME, NUMBER):
        distinct = plots.drop_duplicates(column, keep=False)
        named |= dict(zip(distinct[column], distinct[UNIT], strict=True))
    named.pop("", None)
    level, ids, found = plot_level(units), set(plots[UNIT]), {}
    for unit in (own for own in units if _level(own) not in (level, *_ABOVE_PLOTS)):
        above = _relations(unit).get(level)
        stated = text(above, UNIT), text(unit, "additionalInfo", "observationUnitParent")
        if plot := next(filter(ids.__contains__, stated), named.get(text(above, "levelCode"))):
            found[text(unit, UNIT)] = plot
    return found


def own_id(plots: pd.DataFrame) -> str:
    """The shortest of the columns that tell every plot apart."""
    return next((name for name in (NUMBER, NAME) if identifies(plots[name])), UNIT)


def identifies(ids: pd.Series) -> bool:
    return bool((ids != "").all() and id_keys(ids).is_unique)


def _row(unit: Record, study: Fetched) -> dict[str, str]:
    above, place, germplasm = _relations(unit), _place(unit), text(unit, "germplasmDbId")
    code = text(unit, _POSITION, "observationLevel", "levelCode")
    given = ((text(own, "factor"), text(own, "modality")) for own in items(unit, "treatments"))
    return {
        NUMBER: code or text(above, _level(unit), "levelCode"),
        NAME: text(unit, NAME),
        VARIETY: text(unit, VARIETY) or study.germplasm.get(germplasm) or germplasm,
        ENTRY: text(unit, _POSITION, ENTRY).lower(),
        **{level: text(above, level, "levelCode") for level in ("rep", "block", "subblock")},
        "treatment": ", ".join(sorted(" ".join(pair).strip() for pair in given if any(pair))),
        "row": place.get("row", ""),
        "column": place.get("column", ""),
        UNIT: text(unit, UNIT),
        "germplasmDbId": germplasm,
        SHAPE: _shape(part(unit, _POSITION, "geoCoordinates"), place),
    }


def _level_name(level: Any) -> str:
    name = "".join(filter(str.isalpha, text(level, "levelName").lower()))
    return "rep" if name == "replicate" else name


def _level(unit: Record) -> str:
    return _level_name(part(unit, _POSITION, "observationLevel")) or "plot"


def _relations(unit: Record) -> dict[str, Any]:
    return {
        _level_name(own): own for own in items(unit, _POSITION, "observationLevelRelationships")
    }


def _place(unit: Record) -> dict[str, str]:
    """Servers differ on which of X and Y is the row, so their types decide."""
    position = part(unit, _POSITION)
    x, y = (_AXES.get(text(position, f"positionCoordinate{k}Type").upper(), "") for k in "XY")
    if x == y:
        x, y = "column", "row"
    axes = {"X": x or _OTHER_AXIS[y], "Y": y or _OTHER_AXIS[x]}
    return {axis: text(position, f"positionCoordinate{key}") for key, axis in axes.items()}


def _shape(given: Any, place: dict[str, str]) -> str:
    """As well-known text, or "" for none that can be used."""
    found = None
    with suppress(ShapelyError, ValueError, TypeError, LookupError, AttributeError):
        if given:
            given = json.loads(given) if isinstance(given, str) else given
            found = shape(part(given, "geometry") or given)
        else:
            found = shapely.Point(float(place["longitude"]), float(place["latitude"]))
    # A receiver without a fix writes zeros.
    if found is None or found.is_empty or not any(abs(own) > 0 for own in found.bounds):
        return ""
    return str(shapely.to_wkt(found, rounding_precision=-1, output_dimension=2))


def _longitude_first(texts: pd.Series) -> pd.Series:
    """Latitudes that come first show themselves only beyond 90° east or west."""
    given = texts[texts != ""]
    shapes = shapely.from_wkt(given.to_numpy())
    first, second = abs(shapely.get_coordinates(shapes)).T
    if len(given) and (first <= 90).all() and ((second > 90) & (second <= 180)).all():
        swapped = shapely.transform(shapes, lambda points: points[:, ::-1])
        given = pd.Series(shapely.to_wkt(swapped, rounding_precision=-1), given.index, "str")
    return given.reindex(texts.index, fill_value="")
