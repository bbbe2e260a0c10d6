"""The `texture` of a recipe: which images are measured, and in which grey levels."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, FiniteFloat, field_validator, model_validator

from aerotrait.settings.schema.base import Settings, as_list


class Texture(Settings):
    """Co-occurrence texture. The levels are the same for every plot and flight."""

    layers: Annotated[list[str] | None, BeforeValidator(as_list)] = None
    """Bands and indices, or `grey` and names such as `rgb_exg` for the RGB mosaic. The default is
    `grey` and `nir`, where flown."""
    levels: int = Field(32, ge=2, le=256)
    """The number of grey levels."""
    ranges: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}
    """The values that the levels divide, by layer. Bands and `grey` have defaults."""
    distance_px: int = Field(1, ge=1, le=100)
    """How far apart the two pixels of a pair are."""
    window_px: int = Field(3, ge=3, le=31)
    """The side of the moving window, an odd number."""
    pixel_tolerance: FiniteFloat = Field(0.2, ge=0)
    """By what share pixel sizes may differ between the flights that a model with texture is
    trained on, and between those and a flight that it scores."""

    @field_validator("window_px")
    @classmethod
    def _odd(cls, side: int) -> int:
        if side % 2 == 0:
            raise ValueError(f"a window of {side} pixels has no centre. Use an odd number.")
        return side

    @model_validator(mode="after")
    def _ordered_ranges(self) -> Self:
        for layer, (lowest, highest) in self.ranges.items():
            if lowest >= highest:
                raise ValueError(f"ranges.{layer} must be [lowest, highest].")
        return self
