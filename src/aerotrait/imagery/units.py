"""The units of elevations and temperatures, wherever they are stated."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pyproj
from rasterio.crs import CRS

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.header import Header
from aerotrait.settings.schema.layers import Surface, Thermal

METRES_PER = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "us_ft": 1200 / 3937}
TO_CELSIUS = {
    "celsius": (1.0, 0.0),
    "kelvin": (1.0, -273.15),
    "centikelvin": (0.01, -273.15),
    "fahrenheit": (5 / 9, -160 / 9),
}
"""The factor, and what is then added."""
_LENGTHS = {
    "m": r"m|met(er|re)s?",
    "cm": r"cm|centimet(er|re)s?",
    "mm": r"mm|millimet(er|re)s?",
    "ft": r"ft|(international)?f(oo|ee)t",
    "us_ft": r"usft|ftus|f(oo|ee)tus|us(survey)?f(oo|ee)t",
}
_TEMPERATURES = {
    "celsius": r"(deg(rees?)?)?c(elsius|entigrade)?",
    "kelvin": r"(deg(rees?)?)?k(elvin)?",
    "centikelvin": r"ck|centikelvin",
    "fahrenheit": r"(deg(rees?)?)?f(ahrenheit)?",
}
# The cooler parts of a field, as bare soil may be far hotter. More is likelier to be Fahrenheit.
_FIELD_C = (-20, 50)
_CREDIBLE_C = (-50, 90)


def elevation_unit(header: Header, layer: Surface, crs: CRS | None) -> str:
    """The unit by the settings, the file, its sidecars, or `crs`, the system that it lies in."""
    if layer.unit:
        return layer.unit
    if (own := header.units[0]) and not _named(own, _LENGTHS):
        raise _left_open(header.label, f'gives its elevations in "{own}"')
    said = [unit for text in header.unit_texts(1) if (unit := _named(text, _LENGTHS))]
    systems = [pyproj.CRS(own) for own in (crs, header.grid.crs, header.prj) if own]
    return length_unit(header.label, said, systems)


def length_unit(
    label: str, said: Iterable[str], systems: Iterable[pyproj.CRS], *, in_feet: bool = False
) -> str:
    """The one unit of elevation that a file's statements and coordinate systems allow.

    `in_feet` says that its coordinates are in feet, whatever the systems.
    """
    axes = [axis for crs in systems for axis in crs.axis_info]
    upward = [axis.unit_name for axis in axes if axis.direction == "up"]
    if unknown := [name for name in upward if not _named(name, _LENGTHS)]:
        raise _left_open(label, f'gives its elevations in "{unknown[0]}"')
    units = [*said, *(str(_named(name, _LENGTHS)) for name in upward)]
    # The two feet differ by two parts in a million.
    if len({round(METRES_PER[unit], 4) for unit in units}) > 1:
        raise _left_open(label, f"is said to be in each of {listing(dict.fromkeys(units))}")
    in_feet |= any(_named(axis.unit_name, _LENGTHS) in ("ft", "us_ft") for axis in axes[:1])
    if in_feet and not units:
        raise _left_open(label, "has coordinates in feet")
    return units[0] if units else "m"


def _left_open(label: str, fact: str) -> AerotraitError:
    return AerotraitError(
        f"{label} {fact}, which leaves the unit of its elevations open. "
        "Set the layer's unit (dsm.unit, points.unit, ...) to m, ft or us_ft."
    )


def temperature_unit(header: Header, band: int, layer: Thermal, values: np.ndarray) -> str:
    """The unit by the settings or the file, or else the only one that fits a field's `values`."""
    said = [unit for text in header.unit_texts(band) if (unit := _named(text, _TEMPERATURES))]
    stated: str | None = layer.unit or (said[0] if said else None)
    if not len(values):
        return stated or "celsius"
    low, cool, high = np.percentile(values, [1, 10, 99])
    lowest, highest = _CREDIBLE_C if stated else _FIELD_C
    # A picture stretched from 0 to 1 would otherwise pass for a field at freezing point.
    if stated or not 0 <= low <= high <= 2:
        for unit in [stated] if stated else ["celsius", "kelvin", "centikelvin"]:
            if lowest <= cool * TO_CELSIUS[unit][0] + TO_CELSIUS[unit][1] <= highest:
                return unit
    raise AerotraitError(
        f"{header.label} holds values from {low:.5g} to {high:.5g}, which are not plainly a "
        f"field's temperatures in {stated or 'Celsius, kelvin or hundredths of a kelvin'}. Set "
        f"the layer's unit ({', '.join(TO_CELSIUS)}) and any scale, or export radiometric values."
    )


def _named(text: str, names: Mapping[str, str]) -> str | None:
    word = re.sub(r"[\W_]", "", text.casefold())
    return next((unit for unit, pattern in names.items() if re.fullmatch(pattern, word)), None)
