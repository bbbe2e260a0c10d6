"""Crop height: the method, which a model carries, and what belongs to one flight."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FiniteFloat, model_validator

from aerotrait.settings.schema.base import InputPath, Settings, Stretch, Text, Turn

Levelling = Literal["auto", "always", "never"]
"""`auto` finds the ground in the flight's own surface, and gives no height where it cannot.
`always` takes the lowest surface for ground, as with grassed alleys. `never` subtracts `ground` as
it is, for flights that share their ground control."""


class Height(Settings):
    """How crop height is found."""

    level_cell_m: float = Field(5, ge=0.5, le=100)
    """With `ground`: the cells whose lowest points level a flight against it."""
    ground_cell_m: float = Field(3, ge=0.5, le=100)
    """Without `ground`: the cells whose 1st percentile is taken for the ground."""
    canopy_cell_m: float | None = Field(None, ge=0.02, le=100)
    """The cells whose 99th percentile is taken for the canopy. By default a DSM keeps its pixels,
    and a point cloud gets 1 m, or less under narrow plots."""
    neighbours: int = Field(10, ge=1, le=50)
    """Without `ground`: how many ground cells are weighted by inverse distance."""
    power: float = Field(2, gt=0, le=10)
    """The power of the inverse distance."""
    reach_cells: float = Field(2, ge=1, le=100)
    """How far, in cells, heights are given from the nearest cell that shows ground. With `ground`
    they are also given further off, where such cells lie all around."""


class Points(Settings):
    """A point cloud. A bare path stands for `{file: PATH}`."""

    file: InputPath
    """The LAS or LAZ file."""
    crs: Text | None = None
    """Its CRS, such as EPSG:32615. The default is what the file says, or else the plots'."""
    unit: Literal["m", "ft", "us_ft"] | None = None
    """The unit of its elevations. The default is what the file says, or metres."""
    shift_m: tuple[FiniteFloat, FiniteFloat] = (0.0, 0.0)
    """How far to move the points [east, north], in metres, to bring them under the plots."""
    turn_deg: Turn = 0.0
    """How far to turn the points about their middle, in degrees anticlockwise."""
    stretch: Stretch = 1.0
    """The factor by which to spread the points about their middle."""

    @model_validator(mode="before")
    @classmethod
    def _bare_path(cls, given: Any) -> Any:
        return {"file": given} if isinstance(given, str | Path) else given

    @property
    def label(self) -> str:
        return self.file.as_posix()
