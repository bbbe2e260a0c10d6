"""The `features` section: how pixels become columns. A model carries it as its recipe."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from aerotrait.core.errors import suggestion
from aerotrait.settings.schema.base import Settings, Text, as_list
from aerotrait.settings.schema.height import Height
from aerotrait.settings.schema.layers import BANDS
from aerotrait.settings.schema.masks import Masking
from aerotrait.settings.schema.texture import Texture

STATISTICS = ["mean", "median", "std", "min", "max", "p10", "p25", "p75", "p90"]
OF_MEANS = "of_means"
DEFAULT_INDICES = [
    *("ndvi", "gndvi", "ndre", "rvi", "dvi", "redvi", "ngrdi", "cig", "cire", "mtci"),
    *("mcari", "tcari", "osavi", "savi", "msavi", "evi2"),
]
DEFAULT_DESCRIPTORS = [
    *("red", "green", "blue"),
    *("exg", "exr", "exgr", "ngrdi", "gli", "mgrvi", "rgbvi"),
]


def _lower(name: Any) -> Any:
    return name.strip().lower() if isinstance(name, str) else name


def _statistic(name: str) -> str:
    if name in (*STATISTICS, OF_MEANS) or re.fullmatch(r"p[1-9]\d?", name):
        return name
    raise ValueError(
        f'"{name}" is not a statistic. {suggestion(name, [*STATISTICS, OF_MEANS])} '
        "Any percentile from p1 to p99 is allowed."
    )


def _formula_name(name: str) -> str:
    if name in (*BANDS, "all", "grey") or not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", name):
        raise ValueError(
            f'"{name}" cannot name a formula. Use up to 40 letters, digits and _, starting with a '
            "letter, and not the name of a band."
        )
    return name


_Word = Annotated[str, BeforeValidator(_lower)]
_Words = Annotated[list[_Word], BeforeValidator(as_list)]


class Recipe(Settings):
    """What is computed for each plot, the same for every flight."""

    indices: _Words = DEFAULT_INDICES
    """The family `vi`: names from `aerotrait indices`, a paper's set such as `wheat-spad`, or
    `all`. A flight gives those that its bands allow."""
    descriptors: _Words = DEFAULT_DESCRIPTORS
    """The family `rgb`: channels and colour indices, named in the same ways."""
    formulas: dict[Annotated[_Word, AfterValidator(_formula_name)], Text] = Field(
        default={}, max_length=1000
    )
    """Your own indices, such as `{mine: (nir - green) / rededge}`. One that neither list names is
    added to each family whose bands allow it."""
    statistics: Annotated[
        list[Annotated[_Word, AfterValidator(_statistic)]], BeforeValidator(as_list)
    ] = Field(default=STATISTICS, min_length=1)
    """The statistics of each band, index and descriptor: `mean`, `median`, `std`, `min`, `max`,
    `p1` to `p99`, and `of_means` for the index of the plot's mean bands."""
    mask: Masking = Masking()
    """Which pixels of a plot count. By default all do."""
    texture: Texture = Texture()
    """The family `texture`."""
    height: Height = Height()
    """The family `height`."""
