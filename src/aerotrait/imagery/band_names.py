"""The bands that descriptions and file names speak of."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import and_

from aerotrait.settings.schema.layers import BANDS, band_named

# In nanometres: the shortest, the usual and the longest centre that cameras give each band.
_USUAL_NM = {
    "blue": (430, 475, 510),
    "green": (511, 560, 590),
    "red": (620, 668, 690),
    "rededge": (691, 717, 790),
    "nir": (760, 842, 960),
}
# What a camera's second band of a colour is called, between which wavelengths.
_SECOND = {
    "coastal": ("blue", 400, 455),
    "green1": ("green", 510, 550),
    "rededge2": ("rededge", 730, 755),
    "rededge3": ("rededge", 765, 795),
    "nir2": ("nir", 850, 960),
}
# What may follow a band's name in a file name or description without changing its meaning.
_TRAILING = r"\d+|\d{3}nm|nm|band|reflectance|refl|ortho|orthomosaic|mosaic|cog|clip|clipped"
# Beside one of these, a colour is part of the name of something computed from the band.
_COMPUTED = r"\w*(nd|sa|e|d|r)vi\d?|ndre|ci|ratio|excess|difference|chlorophyll|mask|std|stdev"
_FIRST_OF_TWO = r"red(?= edge\d?\b)|coastal(?= blue\b)|infra(?= red\b)|swir(?= \d\b)"
_VOUCHING = r"band|reflectance|(\d{3})?nm"


def words_of(text: str) -> list[str]:
    """The words of a name.

    >>> words_of("result_RedEdge")
    ['result', 'red', 'edge']
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z]{3})(?=\d{3})", " ", text)
    return re.findall(r"[^\W_]+", spaced.casefold())


def _terms(text: str) -> list[str]:
    """The words, with those joined that name a band together."""
    joined = re.sub(r"\b(near ?)(infra ?red|ir)\b", "nir", " ".join(words_of(text)))
    joined = re.sub(r"\b(thermal (infra ?red|ir))\b", "thermal", joined)
    return re.sub(rf"\b({_FIRST_OF_TWO}) ", r"\1", joined).split()


def split_band(text: str) -> tuple[str | None, str]:
    """The band that a file name or description ends in, and the rest of it.

    >>> split_band("north_transparent_reflectance_red edge")
    ('rededge', 'north transparent reflectance')
    >>> split_band("Blue 475 nm"), split_band("red_river_ortho")[0], split_band("B 4")[0]
    (('blue', '475 nm'), None, None)
    """
    words = _terms(text)
    for at in reversed(range(len(words))):
        band = band_named(words[at])
        # An initial is too easily something else, unless it is last or has its wavelength.
        plain = len(words[at]) > 2 or at == len(words) - 1
        if band and band != "skip" and (plain or wavelength(band, " ".join(words[at:]))):
            return band, " ".join(words[:at] + words[at + 1 :])
        if not re.fullmatch(_TRAILING, words[at]):
            break
    return None, " ".join(words)


def wavelength(band: str, text: str) -> int | None:
    """The number in a name that can be that band's wavelength in nanometres."""
    low, _, high = _USUAL_NM.get(band, (0, 0, 0))
    numbers = map(int, re.findall(r"(?<![\d.])\d{3}(?!\d)", text))
    return next((number for number in numbers if low <= number <= high), None)


def without_wavelength(band: str, text: str) -> str:
    return re.sub(rf" ?\b{wavelength(band, text)} ?(nm)?\b", "", text).strip()


def bands_described(descriptions: Sequence[str]) -> list[str | None]:
    """The band that each description of one file names, among whatever other words.

    >>> bands_described(["RedEdge-MX Blue (cal)", "RedEdge-MX NIR v2", "RedEdge-MX Green NDVI"])
    ['blue', 'nir', None]
    """
    terms = [Counter(_terms(text)) for text in descriptions]
    filled = [words for words in terms if words and "alpha" not in words]
    several = len(filled) > 1
    # What is in every description names the camera or the site, even if it is a colour.
    shared = reduce(and_, filled) if several else Counter()
    endings = [split_band(text)[0] for text in descriptions]
    bands = []
    for ending, words in zip(endings, terms, strict=True):
        own = words - shared
        mentions = {band_named(word) for word in own if len(word) > 2} - {None, "skip"}
        vouched = several or any(re.fullmatch(_VOUCHING, word) for word in words)
        mentioned = mentions.pop() if vouched and len(mentions) == 1 else None
        if mentioned in endings or "index" in own:
            mentioned = None
        computed = any(re.fullmatch(_COMPUTED, word) for word in own)
        bands.append(None if computed else ending or mentioned)
    return bands


def by_wavelength(description: str) -> str | None:
    """The band of a description that gives only a wavelength.

    >>> by_wavelength("Band 4 (717 nm)"), by_wavelength("Band 717")
    ('rededge', None)
    """
    found = re.search(r"(?<![\d.])(\d{3})(\.\d+)?[ _]?(nm|nanomet)", description.casefold())
    fitting = [band for band in _USUAL_NM if found and wavelength(band, found[1])]
    return fitting[-1] if fitting else None


def told_apart(bands: Sequence[str | None], texts: Sequence[str]) -> list[str | None]:
    """One band of each name, where several have one colour and their texts tell them apart.

    The name goes to the band without a wavelength, or else to the one nearest the usual.

    >>> told_apart(["blue", "blue", "red", "red"], ["Blue-444", "Blue", "Red 650", "Red 668"])
    ['coastal', 'blue', 'skip', 'red']
    """
    names = list(bands)
    for band, (_, usual, _) in _USUAL_NM.items():
        rivals = [at for at, name in enumerate(bands) if name == band]
        if len(rivals) < 2:
            continue
        centres = {at: wavelength(band, texts[at]) for at in rivals}
        numbered = [band_named(band + _terms(texts[at])[-1]) or band for at in rivals]
        if len(set(centres.values())) == len(rivals):
            for at in sorted(rivals, key=lambda at: abs((centres[at] or usual) - usual))[1:]:
                names[at] = _second(band, centres[at] or usual, names)
        elif len(set(numbered) & set(BANDS)) == len(rivals):
            for at, name in zip(rivals, numbered, strict=True):
                names[at] = name
    return names


def _second(band: str, centre: int, taken: Sequence[str | None]) -> str:
    for name, (colour, low, high) in _SECOND.items():
        if colour == band and low <= centre <= high and name not in taken:
            return name
    return "skip"


def colour_of(band: str) -> str:
    """What a file may call a band: `coastal` is a blue."""
    return _SECOND[band][0] if band in _SECOND else band
