"""The feature that a heading in a user's table stands for."""

import re
from collections.abc import Sequence

from aerotrait.features.formulas import parse
from aerotrait.features.indices import INDICES
from aerotrait.field.tables.headings import FILLERS, statistic_named
from aerotrait.imagery.bands import RGB
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.schema.layers import BANDS, band_named

# Another program's cover may be in percent and its height in centimetres, so they are kept apart
# from ours: no model of ours is fed the one for the other.
COVER, HEIGHT = "cover", "height"
STAND_INS = {
    "cover": [str(FeatureName("table", COVER, "mean"))],
    "canopy_height": [str(FeatureName("table", HEIGHT, s)) for s in ("p95", "p90", "mean")],
}
"""For the varieties' curves, what a table has in the place of our own features."""

_JOINED_STATISTIC = r"(?i)(?<=[a-z]{2})(?=(?:mean|median|stdev|std|min|max)(?![a-z]))"
_COVER = re.compile(
    r"(?:canopy|ground|green|veg|vegetation)?(?:cover|coverage)(?:pct|percent)?"
    r"|canopy|cc|gc|fvc|fcover|areapercentage"
)
_HEIGHT = re.compile(r"(?:canopy|plant|crop)?height(?:c?m|mm)?|ph|eph|chm")
_OF_SURFACE = re.compile(
    r"mean|median|std|min|max|cv|range|iqr|p\d+|(?:p\d+|max|median)_(?:p\d+|median)"
)
# The catalogue's shortest names, such as bi and si, mean other things in other programs.
_FEWEST_LETTERS = 3


def is_own(heading: str) -> bool:
    """Whether a heading is the name of a feature as aerotrait writes it.

    >>> [is_own(name) for name in ("vi_ndvi_p90", "height_p95", "cover", "height_cm", "coverage")]
    [True, True, True, False, False]
    """
    name = FeatureName.parse(heading)
    if name.family in ("dsm", "elevation", "height", "thermal"):
        return not name.position and bool(_OF_SURFACE.fullmatch(name.statistic))
    return heading == COVER or bool(name.statistic and not name.position and not name.sentinel)


def feature_names(headings: Sequence[str]) -> dict[str, FeatureName]:
    """The feature of each heading. Without an infrared band or index, colours are of `rgb`.

    >>> [str(name) for name in feature_names(["Red edge", "NDVI_sd", "Red", "Canopy"]).values()]
    ['band_rededge_mean', 'vi_ndvi_std', 'band_red_mean', 'table_cover_mean']
    >>> [str(name) for name in feature_names(["Red", "GLI", "Volume"]).values()]
    ['rgb_red_mean', 'rgb_gli_mean', 'table_volume_mean']
    """
    names = {own: FeatureName.parse(own) if is_own(own) else _foreign(own) for own in headings}
    spectral = {own: name for own, name in names.items() if name.family in ("bands", "vi")}
    if all(not is_own(own) and _is_colour(name.image) for own, name in spectral.items()):
        names |= {own: name._replace(family="rgb") for own, name in spectral.items()}
    taken = {names[own] for own in names if is_own(own)}
    for own in (own for own in names if not is_own(own)):
        if names[own] in taken:
            names[own] = FeatureName("table", "_".join(_words(own)), "mean")
        while names[own] in taken:
            names[own] = names[own]._replace(image=f"{names[own].image}_2")
        taken.add(names[own])
    return names


def is_recognised(name: FeatureName) -> bool:
    """Whether it is known to be something that is seen from the air."""
    return name.family != "table" or name.image in (COVER, HEIGHT)


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", heading.casefold())


def _foreign(heading: str) -> FeatureName:
    words = _words(re.sub(_JOINED_STATISTIC, " ", heading))
    found = {word: own for word in words if (own := statistic_named(word))}
    # Of several, as in "Mean index value SD", the last is the plot's.
    statistic = [*found.values()][-1] if found else "mean"
    rest = [word for word in words if word not in found]
    core = [word for word in rest if word not in FILLERS]
    key = "".join(core)
    if _HEIGHT.fullmatch("".join(core[:-1])) and re.fullmatch(r"\d\d?|100", core[-1]):
        # FIELDimageR's quantiles.
        ends = {"0": "min", "50": "median", "100": "max"}
        return FeatureName("table", HEIGHT, ends.get(core[-1], f"p{int(core[-1])}"))
    if (band := band_named(key)) in BANDS:
        return FeatureName("bands", band, statistic)
    if _COVER.fullmatch(key) or _HEIGHT.fullmatch(key):
        return FeatureName("table", COVER if _COVER.fullmatch(key) else HEIGHT, statistic)
    if (key in INDICES and len(key) >= _FEWEST_LETTERS) or re.fullmatch(r"[a-z]{1,5}vi", key):
        return FeatureName("vi", key, statistic)
    return FeatureName("table", "_".join(rest) or "value", statistic)


def _is_colour(image: str) -> bool:
    return image in RGB or (image in INDICES and parse(INDICES[image]).bands <= set(RGB))
