"""The names of feature columns: the one place where they are built and taken apart."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

# Each family, and how the names of its columns start.
FAMILIES = {
    "bands": "band_",
    "vi": "vi_",
    "rgb": "rgb_",
    "dsm": "dsm_",
    "elevation": "elevation_",
    "height": "height_",
    "thermal": "thermal_",
    "cover": "cover",
    "texture": "texture_",
    "table": "table_",
}
HARALICK = (
    "asm", "contrast", "correlation", "variance", "idm", "sum_average", "sum_variance",
    "sum_entropy", "entropy", "difference_variance", "difference_entropy", "imc1", "imc2", "mcc",
)  # fmt: skip
WINDOW_MEASURES = (
    "mean", "variance", "homogeneity", "contrast", "dissimilarity", "entropy", "second_moment",
    "correlation",
)  # fmt: skip
SUMMARIES = ("area", "peak", "peak_day", "growth", "senescence")
RELATIVE = "relative"
"""The image of `thermal` that is the difference from the flight's typical canopy."""

_SENTINEL, _VALID = "_s2", "valid_"
_IN_SEASON = re.compile(rf"(.*?)_((?:dd?|rel|typ)-?[\d.]+|{'|'.join(SUMMARIES)})")
_OF_IMAGE = re.compile(r"(.+?)_(mean|median|std|min|max|p\d+|of_means)")
_OF_SURFACE = re.compile(rf"(?:({RELATIVE})_)?(.+)")
_PARTS = {
    **dict.fromkeys(("bands", "vi", "rgb", "table"), _OF_IMAGE),
    **dict.fromkeys(("dsm", "elevation", "height", "thermal"), _OF_SURFACE),
    "texture": re.compile(rf"(.+?)_({'|'.join(HARALICK + WINDOW_MEASURES)})"),
}


class FeatureName(NamedTuple):
    """A column's name in its parts. `str` gives the name, and a part that it lacks is empty.

    >>> str(FeatureName("bands", "nir", "p90")), str(FeatureName("vi", "ndvi", sentinel=True))
    ('band_nir_p90', 'vi_ndvi_s2')
    >>> FeatureName.parse("vi_sr_rededge_mean_d55")
    FeatureName(family='vi', image='sr_rededge', statistic='mean', position='d55', sentinel=False)
    """

    family: str | None
    """One of `FAMILIES`, or None for any other column, whose name is then its `image`."""
    image: str = ""
    """The band, index or colour that is measured."""
    statistic: str = ""
    position: str = ""
    """In a season: a day such as `d55`, degree-days such as `dd300`, one of `SUMMARIES`, `typ55`
    for the trial's typical plot on that day, or `rel55` for the difference from it."""
    sentinel: bool = False
    """Of a Sentinel-2 pixel. It is marked so that no drone's model is fed it, nor the reverse."""

    def __str__(self) -> str:
        name = FAMILIES.get(self.family or "", "")
        name += "_".join(filter(None, (self.image, self.statistic)))
        return name + _SENTINEL * self.sentinel + (self.position and f"_{self.position}")

    @staticmethod
    @lru_cache(1 << 16)
    def parse(column: str) -> "FeatureName":
        """The parts of any column's name."""
        family = next((own for own, start in FAMILIES.items() if column.startswith(start)), "")
        rest, position = column.removeprefix(FAMILIES.get(family, "")), ""
        if in_season := _IN_SEASON.fullmatch(rest):
            rest, position = in_season.groups()
        image, statistic, sentinel = rest.removesuffix(_SENTINEL), "", rest.endswith(_SENTINEL)
        has_statistic = family == "texture" if sentinel else family in _PARTS
        if has_statistic and (parts := _PARTS[family].fullmatch(image)):
            image, statistic = parts.groups("")
        return FeatureName(family or None, image, statistic, position, sentinel)

    def at(self, position: str) -> "FeatureName":
        """The same feature at a position in the season, or with "" on a single flight."""
        return FeatureName(self.family, self.image, self.statistic, position, self.sentinel)


def day_position(day: float, unit: str) -> str:
    """The `position` of a day on a season's axis, which is in "days" or "degree_days"."""
    return f"{'d' if unit == 'days' else 'dd'}{day:g}"


def split_positions(day: float) -> tuple[str, str]:
    """The `position` of a trial's typical plot, and of a plot's difference from it, in any unit."""
    return f"typ{day:g}", f"rel{day:g}"


def valid_column(layer: str) -> str:
    """The name of the column with each plot's share of valid pixels in a layer."""
    return _VALID + layer


def valid_columns(columns: Iterable[str]) -> dict[str, str]:
    """Those among some columns, by layer.

    >>> valid_columns(["vi_ndvi_mean", "valid_rgb"])
    {'rgb': 'valid_rgb'}
    """
    return {column.removeprefix(_VALID): column for column in columns if column.startswith(_VALID)}
