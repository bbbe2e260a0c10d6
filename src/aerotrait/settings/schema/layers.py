"""The layers of a flight: the rasters that its features are extracted from."""

import re
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, model_validator

from aerotrait.core.errors import suggestion
from aerotrait.settings.schema.base import RasterPath, Settings, Stretch, Text, Turn, as_list
from aerotrait.settings.schema.height import Levelling, Points
from aerotrait.settings.schema.masks import MaskLimits
from aerotrait.settings.schema.trials import FeatureTable

BANDS = (
    *("coastal", "blue", "green1", "green", "yellow", "red"),
    *("rededge", "rededge2", "rededge3", "nir", "nir2", "swir1", "swir2"),
)
"""The bands that features are computed from, in order of wavelength."""
UNUSED_BANDS = ("alpha", "thermal", "pan", "skip")
_SPELLINGS = {
    "b": "blue",
    "g": "green",
    "gre": "green",
    "r": "red",
    "re": "rededge",
    "reg": "rededge",
    "rededge1": "rededge",
    "n": "nir",
    "nearir": "nir",
    "nearinfrared": "nir",
    "coastalblue": "coastal",
    "lwir": "thermal",
    "tir": "thermal",
    "thermalir": "thermal",
    "panchro": "pan",
    "panchromatic": "pan",
    "": "skip",
    "none": "skip",
}


def band_named(text: object) -> str | None:
    """The band that a name means, however it is spelled.

    >>> band_named("Red edge"), band_named("Band 4")
    ('rededge', None)
    """
    word = re.sub(r"[\W_]", "", str(text).casefold())
    return word if word in BANDS + UNUSED_BANDS else _SPELLINGS.get(word)


def _band(text: Any) -> str:
    if band := band_named(text):
        return band
    raise ValueError(
        f'"{text}" is not a band. {suggestion(text, BANDS + UNUSED_BANDS)} '
        "Write skip for a band that is not to be used."
    )


def _comma_separated(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else value


def _each_once(bands: list[str]) -> list[str]:
    if repeated := [band for band in BANDS if bands.count(band) > 1]:
        raise ValueError(f"{repeated[0]} is named twice. Write skip for the one not to be used.")
    return bands


def _fraction(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"\d+ */ *[1-9]\d*", value):
        return float(Fraction(value.replace(" ", "")))
    return value


Band = Annotated[str, BeforeValidator(_band)]
Bands = Annotated[list[Band], BeforeValidator(_comma_separated), AfterValidator(_each_once)]
Scale = Annotated[FiniteFloat, BeforeValidator(_fraction), Field(gt=0)]


class Layer(Settings):
    """A raster. A bare path stands for `{file: PATH}`."""

    file: RasterPath | None = None
    """The raster, or a folder of them: one per band, or images that each cover some plots.
    A GeoTIFF in object storage is `s3://BUCKET/KEY`."""
    files: list[RasterPath] | dict[Band, RasterPath] | None = None
    """In place of `file`: a list of rasters, or each band with its own file."""
    scale: Scale | None = None
    """Stored value × scale + offset is the true value, such as reflectance or elevation. A
    fraction such as 1/32768 is allowed. The default is the file's own, or what is plain."""
    offset: FiniteFloat | None = None
    """Added after scaling. The default is the file's own offset, or 0."""
    crs: str | None = None
    """The true CRS, such as EPSG:32614, of a raster that declares none or a wrong one."""
    nodata: FiniteFloat | None = None
    """A stored value that marks background, besides what the file declares."""
    fill: Annotated[list[FiniteFloat] | None, BeforeValidator(as_list)] = None
    """Stored values that mark background where every band holds them, as black does. The default
    is those that cover whole patches of a file that declares no background; `[]` is none."""
    inferred_from: Text | None = None
    """Written by `aerotrait add`: a mark of the files that `scale`, `unit` and `fill` were found
    for. Once the files change, those keys are refused unless the new files show the same."""
    shift_m: tuple[FiniteFloat, FiniteFloat] = (0.0, 0.0)
    """How far to move the raster [east, north], in metres, to bring it under the plots.
    `aerotrait align` finds it, and the next two."""
    turn_deg: Turn = 0.0
    """How far to turn the raster about its middle, in degrees anticlockwise."""
    stretch: Stretch = 1.0
    """The factor by which to enlarge the raster about its middle."""
    soil_removed: bool | None = None
    """Whether nodata in the plots is soil that another program removed. `true` makes `cover` the
    share that is left. By default this is recognised, and thin plots keep their other features."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str | Path) else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.file is None) == (not self.files):
            raise ValueError("Give either file (a raster or a folder) or files, and not both.")
        return self

    @property
    def label(self) -> str:
        """What messages call the layer: its file, or the first of its files."""
        first, *others = self.input_files()
        return first.as_posix() + (f" (and {len(others)} more)" if others else "")


class Spectral(Layer):
    """A mosaic with bands."""

    bands: Bands | None = None
    """The bands in the file's order, with skip for unused ones. A final alpha may be left out.
    The default is what the band descriptions or the file names say."""
    ignore_descriptions: bool = False
    """Follow `bands` even where the file's own band descriptions contradict it."""


class Multispectral(Spectral):
    """A mosaic of reflectance bands."""

    check_spectrum: bool = True
    """Refuse the mosaic if its red or red edge looks like the near infrared."""


class Rgb(Spectral):
    """A colour mosaic. Unless it says otherwise, its bands are red, green and blue."""


class Surface(Layer):
    """A raster of elevations."""

    unit: Literal["m", "cm", "mm", "ft", "us_ft"] | None = None
    """The unit of the elevations. The default is what the file says, or metres."""


class Ground(Surface):
    """A raster of the elevations of the bare ground."""


class CanopyHeight(Surface):
    """A canopy height model: a raster of heights above the ground."""


class OneBand(Layer):
    """A raster of one quantity, which may be one band of a stack."""

    band: int | None = Field(default=None, ge=1)
    """Its band in a stack, counted from 1. The default is the band that is described as it."""


class Thermal(OneBand):
    """A mosaic of temperatures."""

    unit: Literal["celsius", "kelvin", "centikelvin", "fahrenheit"] | None = None
    """The unit after any scale. The default is what the file says, or its values make plain."""


class Index(OneBand):
    """A raster of an index that another program computed."""


class NamedIndex(Index):
    """The same with its key in `Layers.index`, as `Layers.rasters` gives it."""

    name: str


def _index_name(name: Any) -> Any:
    if not re.fullmatch(r"[a-z][a-z0-9_]{0,39}", word := str(name).strip().lower()):
        raise ValueError(f'"{name}" cannot name an index. Use up to 40 letters, digits and _.')
    return word


def _by_name(given: Any) -> Any:
    if isinstance(given, str | Path) or (isinstance(given, dict) and {"file", "files"} & {*given}):
        raise ValueError("Name each index, as in {ndvi: FILE}. Several may name one stack.")
    return given


Indices = Annotated[
    dict[Annotated[str, BeforeValidator(_index_name)], Index], BeforeValidator(_by_name)
]
INDEX = "index_"
"""How the key of a ready-made index starts among a flight's rasters, as in `index_ndvi`."""


def mask_raster(mask: MaskLimits) -> Layer | None:
    """A flight's own mask as a layer, if it has one."""
    moved = {key: getattr(mask, key) for key in ("shift_m", "turn_deg", "stretch")}
    return Layer(file=mask.file, **moved) if mask.file else None


class Layers(Settings):
    """Everything about a flight that decides its features."""

    multispectral: Multispectral | None = None
    """The reflectance mosaic, which gives the families `bands` and `vi`."""
    rgb: Rgb | None = None
    """The colour mosaic, which gives the family `rgb`."""
    index: Indices = {}
    """Ready-made indices by name, such as `{ndvi: FILE}`, which give their columns of `vi`."""
    thermal: Thermal | None = None
    """The thermal mosaic, which gives the family `thermal`."""
    dsm: Surface | None = None
    """The surface model, which gives the families `dsm`, `elevation` and `height`."""
    ground: Ground | None = None
    """A terrain model, or the DSM of a flight over bare soil, from which `height` is measured."""
    points: Points | None = None
    """A point cloud, which gives the family `height` in place of the surface model."""
    height: CanopyHeight | None = None
    """A canopy height model, which gives the family `height` in place of either."""
    # Unset, it is left out of the plans, which then keep their digests.
    table: FeatureTable | None = Field(None, exclude_if=lambda own: own is None)
    """In place of all the imagery: a table that has each plot's features."""
    levelling: Levelling = "auto"
    """`auto` finds the ground in the flight's own surface, and gives no height where it cannot.
    `always` takes the lowest surface for ground. `never` subtracts `ground` as it is."""
    mask: MaskLimits = MaskLimits()
    """This flight's thresholds for the canopy mask, or its own mask raster."""
    min_valid: float = Field(default=0.5, gt=0, le=1)
    """The share of a plot that a layer must cover with valid pixels to give it features."""

    @model_validator(mode="after")
    def _table_or_imagery(self) -> Self:
        if self.table and (self.rasters() or self.points):
            raise ValueError("A flight has a table or imagery, not both. Make two flights of it.")
        return self

    def rasters(self) -> dict[str, Layer]:
        """The raster layers that the flight has, by key."""
        named = {INDEX + n: NamedIndex(name=n, **dict(own)) for n, own in self.index.items()}
        return {key: value for key, value in self if isinstance(value, Layer)} | named


RASTER_KEYS = ("multispectral", "rgb", "thermal", "dsm", "ground", "points", "height")
IMAGERY_KEYS = (*RASTER_KEYS, "index")
