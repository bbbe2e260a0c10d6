"""The `season` of an experiment, the axis that its model keeps, and a trial's weather."""

from typing import Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from aerotrait.settings.schema.base import InputPath, Settings, Text


class Weather(Settings):
    """A trial's table of daily temperatures or degree-days, with one row a day."""

    file: InputPath
    """The table: CSV or Excel."""
    date: Text = "date"
    """The column of dates."""
    tmin: Text = "tmin"
    """The column of daily minimum temperatures, in °C."""
    tmax: Text = "tmax"
    """The column of daily maximum temperatures, in °C."""
    degree_days: Text | None = None
    """A column of each day's own degree-days, used as it is in place of the temperatures."""
    cumulative: bool = False
    """Whether the `degree_days` column holds running totals."""
    sheet: Text | None = None
    """The sheet of a workbook. The default is the one that has the column of dates."""
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    """How to read dates such as 03/06/2024, if the other dates leave it open."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark, if the numbers leave it open."""
    separator: str | None = Field(None, min_length=1, max_length=1)
    """The character between the columns of a text file, if it is not recognised."""
    encoding: str | None = None
    """The encoding of a text file, if it is not recognised."""


class Season(Settings):
    """How flights become one sample for each plot. Every position is in the axis's `unit`."""

    unit: Literal["days", "degree_days"] = "days"
    """Days after sowing, or degree-days after sowing from each trial's `weather`."""
    base_c: FiniteFloat = 0
    """The temperature above which degree-days count: 0 for wheat, 10 for maize and soybean."""
    cap_c: FiniteFloat | None = None
    """A temperature above which the crop develops no faster, such as 30 for maize."""
    axis: list[FiniteFloat] | None = Field(None, min_length=1, max_length=400)
    """The positions that features are given at. The default is the training flights' own."""
    start: FiniteFloat = 0
    """The axis begins no earlier. Raise it to score seasons whose flights began later."""
    cutoff: FiniteFloat | None = None
    """Later flights are ignored, in training and in scoring: for decisions before harvest."""
    reach: FiniteFloat | None = Field(None, gt=0)
    """How far from the nearest flight a value is interpolated: 10 days or 200 degree-days."""
    hold: FiniteFloat = Field(0, ge=0)
    """How far before the first flight, and after the last, that flight's values may stand in."""
    min_share: float = Field(0.75, gt=0, le=1)
    """The share of the axis that a plot needs values on to be trained on or scored."""
    line_up: bool = True
    """Leave out odd flights, move several seasons to the same stage of the crop, and let the
    nearest flights stand in where a season or a plot lacks some. `false` keeps strictly to
    `reach`, `hold` and `min_share`."""
    forecasts: bool = False
    """Also measure the accuracy with the flights up to each date, in `forecasts.csv`."""

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.cutoff is not None and self.cutoff < self.start:
            raise ValueError("cutoff must not come before start.")
        if self.cap_c is not None and self.cap_c <= self.base_c:
            raise ValueError("cap_c must be above base_c.")
        return self

    def max_distance(self) -> float:
        """`reach`, or its default for the unit."""
        return self.reach or (10 if self.unit == "days" else 200)


class SeasonAxis(Season):
    """A season whose positions are settled. A model keeps it, to treat later flights alike."""

    axis: list[FiniteFloat] = Field(min_length=1)
    """The positions that features are given at, in rising order."""
    line_up: bool = False
    """Off for a model that was stored without it."""
    relative: bool = False
    """Whether there are also columns of each plot's difference from its trial's typical plot."""
    greenness: str | None = None
    """The feature whose curve tells when a trial is greenest."""
    green_day: FiniteFloat | None = None
    """Each trial's flights are moved by whole days, so that it is greenest on this one."""
