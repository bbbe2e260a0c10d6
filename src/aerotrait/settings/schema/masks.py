"""Canopy masks: the method, which a model carries, and the limits that belong to one flight."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from aerotrait.settings.schema.base import (
    InputPath,
    RasterPath,
    Settings,
    Stretch,
    Text,
    Turn,
    as_list,
)

Sensor = Literal["multispectral", "rgb", "index"]


class Mask(Settings):
    """How canopy is told from background. A bare name stands for `{method: NAME}`."""

    method: str = "none"
    """`none`, `threshold`, `slic`, `chan_vese`, or `raster` for the flight's own `mask.file`."""
    sensor: Sensor | None = None
    """The mosaic that it is made from. The default is the multispectral one, then a ready-made
    index, then the colour mosaic."""
    vegetation: str | None = None
    """The index, band or formula that finds vegetation: by default `ndvi`, or `gli` for RGB."""
    soil: str | None = None
    """A further one that must show a pixel not to be soil, such as `ndwi`."""
    shadow: str | None = None
    """A further one that must show a pixel not to be shadow, such as `osavi` or `nir`."""
    lower_in_canopy: Annotated[list[str], BeforeValidator(as_list)] = []
    """Those of the three that are lower in canopy than elsewhere. Common indices are known."""
    superpixel_m: float = Field(0.15, gt=0, le=10)
    """`slic`: the side of a superpixel."""
    compactness: float | None = Field(None, gt=0, le=1000)
    """`slic`: how square superpixels stay. The default is 20 for RGB and 0.05 for reflectance."""
    smoothness: float = Field(0.1, ge=0, le=1)
    """`chan_vese`: the weight of the contour's length."""
    min_area_m2: float = Field(0.002, ge=0, le=10)
    """`chan_vese`: smaller regions of canopy are removed as noise."""

    @model_validator(mode="before")
    @classmethod
    def _bare_method(cls, given: Any) -> Any:
        return {"method": given} if isinstance(given, str) else given


class Masking(Mask):
    """The mask of every layer of a flight, and the layers that have their own."""

    layers: dict[Literal["multispectral", "rgb", "index", "thermal", "dsm", "height"], Mask] = {}
    """Masks for single layers, in place of the common one. A mosaic's is made from itself."""


class ReferencePoints(Settings):
    """Points known to be canopy or background, to check a mask against."""

    file: InputPath
    """A point layer, such as a GeoPackage or shapefile."""
    column: Text = "class"
    """The attribute that holds each point's class."""
    canopy: Annotated[list[Text], BeforeValidator(as_list)] = ["1", "true", "canopy", "vegetation"]
    """The classes that are canopy. All others are background."""


class MaskLimits(Settings):
    """What a mask needs to know of one flight. The keys are the indices that the mask names."""

    thresholds: dict[str, FiniteFloat] = {}
    """Fixed thresholds. An index without one gets Otsu's."""
    otsu_within: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}
    """The range in which Otsu's threshold may fall. Common indices have defaults."""
    limits: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}
    """The lowest and highest values that canopy can have, to leave out weeds or structures."""
    file: RasterPath | None = None
    """For the method `raster`: a raster that is 0 on background and above 0 on canopy."""
    shift_m: tuple[FiniteFloat, FiniteFloat] = Field(
        (0.0, 0.0), exclude_if=lambda own: not any(own)
    )
    """How far to move `file` [east, north], in metres, as for a layer."""
    turn_deg: Turn = 0.0
    """How far to turn it about its middle, in degrees anticlockwise."""
    stretch: Stretch = 1.0
    """The factor by which to enlarge it about its middle."""
    reference: ReferencePoints | None = None
    """Points against which overall accuracy and kappa are reported."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        for key, ranges in (("otsu_within", self.otsu_within), ("limits", self.limits)):
            for index, (lowest, highest) in ranges.items():
                if lowest >= highest:
                    raise ValueError(f"{key}.{index} must be [lowest, highest].")
        return self
