"""What the heading of a measured column says: a name, a unit, and which way is better."""

import re
from typing import Literal

from aerotrait.field.tables import headings
from aerotrait.field.tables.names import UNITS, name_key, split_unit

YIELD, HEIGHT = "yield", "height"
_USUAL = {
    YIELD: (
        "yield yld gy gyld grainyield ertrag kornertrag rendement rdt rendimiento rendimento "
        "produtividade resa",
        "grain seed tuber total dry final crop adj adjusted korn grains grano grão grãos granella "
        "de di en",
    ),
    HEIGHT: (
        "height ht hgt pht plantheight höhe wuchshöhe hauteur altura altezza",
        "plant crop final de planta plante",
    ),
    "lodging": ("lodging lodg lodge lodged lager verse acame acamamento", "score rating"),
}
"""The names that traits get, each with its words and those that may stand beside them."""
_HARMS = {
    *_USUAL["lodging"][0].split(),
    *("disease", "severity", "incidence", "rust", "mildew", "blight", "septoria", "fusarium"),
    *("fhb", "scab", "damage", "shattering", "winterkill", "infection", "audpc"),
}
_TURNING = {
    "resistance",
    "resistant",
    "tolerance",
    "res",
    "tol",
    "free",
    "non",
    "no",
    "days",
    "best",
}
_EVENTS = (
    r"head|flower|anthes|matur|emerg|silk|tassel|ripe|senesc|bloom|bolt|boot|^d[th]h?$"
    r"|ährenschieben|blüh|blüte|reife|[eé]piaison|flora[cçi]|espiga|madurez"
)
_DEALT = {"rate", "dose", "dosage", "level", "applied", "spacing", "fertiliser", "fertilizer"}
_LABELS = {"id", "code", "barcode", "rank", "lot", "source", "tray", "bag", "packet", "flag"}
_LABELS |= {"discard", "exclude", "tester", "testigo"}
_KIN = {"pedigree", "family", "cross", "parent", "generation", "gid", "type", "group"}
_SPELLED = {"pct": "%", "percent": "%", "%": "%", "days": "days", "mg": "mg", "kg/hl": "kg/hl"}


def name_and_unit(heading: str) -> tuple[str, str]:
    """A heading without its unit, and the unit if it has one.

    >>> [name_and_unit(own) for own in ("yield_t_ha", "Height in cm", "Protein%", "Rust (1-9)")]
    [('yield', 't/ha'), ('Height', 'cm'), ('Protein', '%'), ('Rust', '')]
    >>> name_and_unit("plantHeightCm"), name_and_unit("Vitamin"), name_and_unit("Leaf G")
    (('plantHeight', 'cm'), ('Vitamin', ''), ('Leaf G', ''))
    """
    bare, stated = split_unit(heading)
    if bare != heading:
        # Breedbase has the unit before its ontology term: Grain yield - kg/ha|CO_321:0001218.
        return (bare, as_unit(stated)) if stated else name_and_unit(bare)
    for gap in re.finditer(r"(?:[\s_.,-]+in)?[\s_.,-]+|(?=%)|(?<=[a-z])(?=[A-Z])", heading):
        start, rest = heading[: gap.start()], heading[gap.end() :]
        key = re.sub(r"[\s_./]+(?:per[\s_.]+)?", "/", rest.lower())
        unit = _SPELLED.get(key) or UNITS.get(key) or UNITS.get(name_key(rest))
        # One capital is as likely to tell readings apart.
        if start and unit and not (len(rest) == 1 and rest.isupper()):
            return start, unit
    return heading, ""


def as_unit(text: str) -> str:
    """What stands in brackets or in a row of units, unless it is a scale, a date or a count."""
    return text if re.match(r"[^\W\d]|[%°]", text) and not re.search(r"\d\s?-\s?\d", text) else ""


def trait_name(heading: str) -> str:
    """A name for params.yaml and the results.

    >>> [trait_name(own) for own in ("YLD", "Grain yield (t/ha)", "Straw yield", "1000 KW")]
    ['yield', 'yield', 'straw_yield', 'trait_1000_kw']
    """
    bare = name_and_unit(heading)[0]
    words = set(headings.words_of(bare))
    for name, (own, beside) in _USUAL.items():
        if words & {*own.split()} and words <= {*own.split(), *beside.split()}:
            return name if not re.search(r"\d", bare) else as_key(bare)
    return as_key(bare)


def as_key(heading: str) -> str:
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).replace("%", " pct")
    key = re.sub(r"[\W_]+", "_", spaced.casefold()).strip("_")[:60]
    return key if key[:1].isalpha() else f"trait_{key}"


def likely_better(heading: str) -> Literal["higher", "lower"] | None:
    """Height, earliness and quality are wanted one way by one breeder, and another by the next.

    >>> [likely_better(own) for own in ("GY", "Leaf rust", "Rust resistance", "Rust (9=best)")]
    ['higher', 'lower', None, None]
    """
    words = set(headings.words_of(heading))
    if trait_name(heading) == YIELD:
        return "higher"
    is_turned = words & _TURNING or "=" in heading  # a scale with a key may run either way
    return "lower" if words & _HARMS and not is_turned else None


def is_known(heading: str) -> bool:
    """Whether a heading has a word that only a measurement would have."""
    words = set(headings.words_of(heading))
    return trait_name(heading) in _USUAL or not words.isdisjoint({*_HARMS, *headings.BY_HAND})


def is_event(heading: str) -> bool:
    """Whether a column of dates says when the crop did something, and not when people did."""
    return any(re.search(_EVENTS, word) for word in headings.words_of(heading))


def is_label(heading: str) -> bool:
    """Whether a column of numbers says what a plot is or was given, and not how it grew.

    >>> [is_label(own) for own in ("Entry no", "N rate", "Seed lot", "Pod count", "Growth rate")]
    [True, True, True, False, False]
    """
    bare = name_and_unit(heading)[0]
    words = set(headings.words_of(bare))
    dealt = words & _DEALT and words.isdisjoint({"growth", "germination", "survival", *_HARMS})
    counted = re.sub(r"(?i)(?<=\w)[\s_.]*(count|sum)$", "", bare)
    return bool(dealt or words & (_LABELS | _KIN) or headings.is_design(counted))
