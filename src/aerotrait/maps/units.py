"""Units of an amount per area, from which a parcel's total follows."""

import re

_AREAS_M2 = {"m": 1.0, "ha": 10_000.0, "ac": 4046.8564224, "acre": 4046.8564224}
_PER_AREA = re.compile(
    r"(?P<amount>.+?)\s*(?:(?:/|\bper\b)\s*(?P<over>m(?=\^?[2²])|ha|acre|ac)(?:\^?[2²])?"
    r"|[ ·*](?P<times>m(?=\^?[-⁻−][2²])|ha|acre|ac)\^?[-⁻−][12¹²])"
)


def per_area(unit: str) -> tuple[str, float] | None:
    """The unit of a total, and the square metres that the trait is given per; if it is.

    >>> per_area("g/m²"), per_area("t ha-1"), per_area("kg per ha"), per_area("SPAD")
    (('g', 1.0), ('t', 10000.0), ('kg', 10000.0), None)
    """
    found = _PER_AREA.fullmatch(unit.strip())
    return (found["amount"], _AREAS_M2[found["over"] or found["times"]]) if found else None
