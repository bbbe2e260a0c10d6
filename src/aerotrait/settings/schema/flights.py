"""The `flights` section: the rasters of one trial on one date."""

from pydantic import Field

from aerotrait.settings.schema.base import Date, Name, Text
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.trials import Exclusion


class Flight(Layers):
    """The layers of one trial on one date."""

    trial: Name
    """The trial that was flown."""
    date: Date
    """The day of the flight."""
    tags: dict[str, Text] = {}
    """Free labels, such as stage and altitude."""
    exclude: Exclusion | None = None
    """Plots to leave out of this flight alone, such as those under a cloud's shadow."""
    check_position: bool = Field(True, exclude_if=lambda checked: checked)
    """Stop where the flight clearly lies off the plots or off its season. `false` takes it as it
    lies, and `aerotrait align` then leaves it alone."""
    texture_rasters: bool = False
    """Also write the eight moving-window texture measures as rasters, under outputs/flights."""

    def layers(self) -> Layers:
        """The part that decides the features, without the labels that do not."""
        return Layers(**{key: getattr(self, key) for key in Layers.model_fields})
