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
