"""The `selections` section: which varieties go on."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from aerotrait.settings.schema.base import Name, Settings, Text, as_list
from aerotrait.settings.schema.traits import Better

# Each trait that flights give by themselves, and the feature that it is.
FLOWN_TRAITS = {
    "ndvi": "vi_ndvi_mean",
    "gli": "rgb_gli_mean",
    "cover": "cover",
    "canopy_height": "height_p95",
}
FLOWN_SUMMARIES = ("peak", "area", "half_day", "senescence")


class Aim(Settings):
    """What a selection wants of one trait. A number alone is its weight."""

    weight: float = Field(1, ge=0, allow_inf_nan=False)
    """Its weight in the index, per genetic standard deviation. With 0, only its limits count."""
    min: FiniteFloat | None = None
    """A variety whose estimate is lower is culled. Classes count as 0, 1, ... from the lowest."""
    max: FiniteFloat | None = None
    """A variety whose estimate is higher is culled."""
    better: Better | None = None
    """`higher`, `lower` or a target value, in place of the trait's own."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min must not be above max.")
        return self


def _aims(given: Any) -> Any:
    if isinstance(given, str | list | tuple):
        given = dict.fromkeys(as_list(given))
    if not isinstance(given, dict):
        return given
    return {k: {"weight": v} if isinstance(v, int | float) else v or {} for k, v in given.items()}


class Selection(Settings):
    """Varieties of one or more trials, ranked on one or more traits."""

    trials: Annotated[list[Name] | None, BeforeValidator(as_list)] = None
    """The trials to combine. The default is all of them."""
    traits: Annotated[dict[Text, Aim], BeforeValidator(_aims)] = {}
    """A list of traits, or each with its weight and limits. A season's summary such as `ndvi_area`
    is a trait too. The default is every entry of `traits`, with equal weights."""
    checks: Annotated[list[Text], BeforeValidator(as_list)] = []
    """Known varieties that the others are held against. They take none of the places."""
    keep: float = Field(0.1, gt=0, allow_inf_nan=False)
    """The share of the varieties to keep, or from 1 up, their number."""
    measure_next: int = Field(20, ge=0)
    """How many plots to suggest measuring next."""

    @model_validator(mode="after")
    def _something_to_rank_by(self) -> Self:
        if self.traits and not any(aim.weight for aim in self.traits.values()):
            raise ValueError("Every trait has weight 0. Give one a weight to rank by.")
        if self.keep > 1 and self.keep % 1:
            raise ValueError("keep is a share below 1, or a whole number of varieties.")
        return self
