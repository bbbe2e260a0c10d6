"""The `raster` of a map: a model applied across the whole mosaic."""

from typing import Self

from pydantic import Field, model_validator

from aerotrait.settings.schema.base import Settings


class RasterMap(Settings):
    """The cells of a raster map."""

    cell_m: float | None = Field(default=None, gt=0, le=10_000)
    """The side of a cell. The default gives it the area of the plots the model was trained on."""
    native: bool = False
    """Predict each pixel of the mosaic. The model may use only means and medians."""

    @model_validator(mode="after")
    def _one_size(self) -> Self:
        if self.native and self.cell_m:
            raise ValueError("Give cell_m or native, and not both.")
        return self
