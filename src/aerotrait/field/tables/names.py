"""Matching the names of columns, sheets and traits as a person would."""

import re
import unicodedata
from collections.abc import Sequence

from aerotrait.core.errors import AerotraitError, suggestion

# A unit in brackets (not a date), or the ontology term that Breedbase puts after a bar.
_SUFFIX = re.compile(r"(?<=\S)\s*(?:[(\[](?!\d{4}-)(?P<unit>[^()\[\]]*)[)\]]|\|\S+)$")
UNITS = {
    spelling: spellings[0]
    for spellings in map(
        str.split,
        (
            "mm",
            "cm centimeter centimeters centimetre centimetres",
            "m meter meters metre metres",
            "in inch inches",
            "ft feet",
            "g",
            "kg",
            "lb lbs",
            "g/m2 gm2",
            "kg/ha kgha1",
            "dt/ha q/ha dtha1",
            "t/ha tha1",
            "bu/ac bu/a bu/acre",
            "lb/ac lb/a lb/acre",
        ),
    )
    for spelling in spellings
}
"""Units that are easily mixed up, by their spellings."""
_AMOUNTS = {*UNITS.values(), "t", "dt", "bu"}
_PER = ("m2", "ha", "ac", "plot", "plant")


def name_key(name: str) -> str:
    """What is left of a name without case, spaces and separators.

    >>> name_key("Plot ID") == name_key("plot_id")
    True
    """
    return re.sub(r"[\s_.-]+", "", unicodedata.normalize("NFKC", name).casefold())


def split_unit(heading: str) -> tuple[str, str]:
    """A heading's name and the unit in brackets after it.

    >>> split_unit("Height (cm)")
    ('Height', 'cm')
    """
    heading = unicodedata.normalize("NFKC", heading)
    found = _SUFFIX.search(heading)
    return (heading[: found.start()], (found["unit"] or "").strip()) if found else (heading, "")


def is_unit(text: str, expected: str = "") -> bool:
    """Whether a part of a heading is a unit.

    >>> [is_unit(text) for text in ("cm", "m2/m2", "(score)", "SD", "03/06")]
    [True, True, True, False, False]
    """
    known = name_key(text) in UNITS or (bool(expected) and name_key(text) == name_key(expected))
    return known or bool(re.fullmatch(r"[(\[].*[)\]]|%|°\w?|[^\W\d]\w{0,5}/\w{1,5}", text))


def unit_parts(unit: str) -> tuple[str, str]:
    """What a unit counts and what it is per, as far as they are known."""
    amount, _, per = UNITS.get(name_key(unit), name_key(unit)).partition("/")
    amount = UNITS.get(amount, amount)
    return amount * (amount in _AMOUNTS), per * (per in _PER)


def units_differ(one: str, other: str) -> bool:
    """Whether they are plainly two units, and not two ways to write one.

    >>> [units_differ("g/plot", own) for own in ("kg/plot", "g/m2", "g", "grams per plot", "")]
    [True, True, False, False, False]
    """
    if name_key(one) in UNITS and name_key(other) in UNITS:
        return unit_parts(one) != unit_parts(other)
    return any(a and b and a != b for a, b in zip(unit_parts(one), unit_parts(other), strict=True))


def matching(name: str, headings: Sequence[str]) -> list[int]:
    """The positions of the headings that match a name best.

    The same spelling beats another case or spacing, which beats the same name with a unit.
    """
    key = name_key(name)
    bare = name_key(split_unit(name)[0])
    for matches in (
        lambda heading: heading == name,
        lambda heading: name_key(heading) == key,
        lambda heading: name_key(split_unit(heading)[0]) == key,
        lambda heading: name_key(heading) == bare,
    ):
        if found := [at for at, heading in enumerate(headings) if heading and matches(heading)]:
            return found
    return []


def choose(name: str, choices: Sequence[str], lack: str) -> str:
    """The one choice that a name stands for. `lack` starts the error: "a.xlsx has no sheet"."""
    found = matching(name, choices)
    if len(found) != 1:
        raise AerotraitError(f'{lack} "{name}". {suggestion(name, choices)}')
    return choices[found[0]]
