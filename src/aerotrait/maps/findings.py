"""What scoring finds out about one model on one flight."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from aerotrait.core.rules import is_most
from aerotrait.maps.outlook import Outlook
from aerotrait.modelling.model.learning_curve import FEWEST_FOR_A_CURVE

_PLOTS_FOR_A_CHECK = 10


class Check(BaseModel):
    """The model on the flight's own measured plots, as `recalibrate` reports it."""

    n_measured: int
    corrected: bool
    """Whether a correction helps. The map may be set to go without."""
    before: dict[str, Any] | None = None
    changed: str | None = None
    refitted: bool | None = None
    """Whether plots have a refit's values. Then the three below are for raster cells only."""
    offset: float | None = None
    slope: float | None = None
    weights: dict[str, float] | None = None
    odd_plots: list[str] | None = None
    """Those whose records look mistyped, and were not learned from."""
    after: dict[str, Any] | None = None
    summary: str


class Curve(BaseModel):
    """The accuracy to expect on the unmeasured plots, for some numbers of measured ones."""

    source: Literal["this trial", "earlier trials"] | None = None
    """None if it cannot be known."""
    points: list[dict[str, int | float]] = []
    """`plots`, `r2` and `rmse`. From earlier trials also `r2_lowest` and `r2_highest`."""
    needed: int | None = None
    """The plots to measure in all for the wanted R², if some number is expected to reach it."""
    summary: str

    def more(self, measured: int) -> int:
        """How many plots to measure next. Without a curve of its own, a trial first needs one."""
        least = 0 if self.source == "this trial" else FEWEST_FOR_A_CURVE
        return max(max(self.needed or 0, least) - measured, 0)


class Findings(BaseModel):
    """A flight's entry in map.json."""

    scored: int
    outside: int
    outside_share: float
    moved_features: dict[str, float] | None = None
    """Where the flight is `unlike`: the features that are furthest off, with their shifts."""
    measured: Check | None = None
    outlook: Outlook | None = None
    """On a trial that the model never saw, while too few plots are measured to tell."""
    adapted: str | None = None
    """The registered version that has these values."""
    lineage: str | None = None
    """The same in words, or that the adaptation was rolled back."""
    learning_curve: Curve | None = None
    """On a flight that the model did not learn from, while some plots are unmeasured."""
    to_measure: list[str] | None = None
    """The plots that to_measure.csv was written with."""
    corrected: bool = False
    intervals_hold: bool = False
    suggests_plots: bool = Field(False, exclude=True)

    @property
    def unlike(self) -> bool:
        """Whether most plots are outside the model's domain."""
        return bool(is_most(self.outside_share))

    @property
    def is_settled(self) -> bool:
        """Whether the flight's own measurements say how good the model is there."""
        check = self.measured
        return check is not None and (check.corrected or check.n_measured >= _PLOTS_FOR_A_CHECK)

    @property
    def doubted(self) -> bool:
        """Whether it takes measurements to believe the intervals."""
        return self.unlike or (self.outlook is not None and self.outlook.intervals is False)
