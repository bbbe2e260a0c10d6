"""The `simulate` section, which only the examples have."""

from pydantic import Field

from aerotrait.settings.schema.base import Settings


class Simulation(Settings):
    """The size of a simulated trial."""

    rows: int = Field(20, ge=2, le=500)
    """Plots across the field."""
    ranges: int = Field(20, ge=2, le=500)
    """Plots along the field."""
    fields: int = Field(20, ge=8, le=200)
    """In a landscape, in place of rows and ranges: how many fields are flown."""
    replicates: int = Field(1, ge=1, le=10)
    """In `breeding-trial` and `soybean-traits`: how many plots each line has."""
    measured: int = Field(120, ge=1)
    """How many plots are in the field book."""
    resolution_m: float = Field(0.04, ge=0.005, le=0.25)
    """The multispectral pixel size. The RGB mosaic and the DSM are finer, as a camera's are."""
