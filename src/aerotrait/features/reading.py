"""One layer measured on plots or cells, with regard to what its background is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from geopandas import GeoSeries

from aerotrait.features.families import Columns, measure
from aerotrait.features.masks.cover import Cover
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.zones import place
from aerotrait.settings.schema.features import Recipe


@dataclass(frozen=True)
class FlightState:
    """What the trial's plots show of a flight as a whole."""

    ripening: bool
    canopy_c: float


@dataclass(frozen=True)
class Reading:
    """The columns of some families, and each shape's share of valid pixels."""

    valid: np.ndarray
    columns: dict[str, Columns]

    def without_soil(self, shapes: GeoSeries, mosaic: Mosaic, *, certain: bool) -> "Reading":
        """For a mosaic whose soil is nodata. Unless that is `certain`, some of it may be holes."""
        inside = np.zeros(len(shapes))
        for _, positions, _, share in place(shapes, mosaic):
            inside[positions] = np.maximum(inside[positions], share)
        columns = dict(self.columns)
        if "cover" in columns:
            left = self.valid / np.where(certain & (inside > 0), inside, np.nan)
            columns["cover"] = {"cover": left}
        return Reading(inside * (certain | (self.valid > 0)), columns)


def read_layer(
    shapes: GeoSeries,
    layer: str,
    mosaic: Mosaic | None,
    families: Sequence[str],
    recipe: Recipe,
    cover_of: Callable[[], Cover] | None,
    flight: FlightState | None = None,
) -> Reading:
    """`cover_of` gives the shapes' cover under the layer's mask. Ripe ones get no values.

    `flight` is for shapes other than the trial's own plots.
    """
    # The mask is made as the layer is read, so that its cover then costs no more decoding.
    if layer != "mask":
        canopy_c = flight.canopy_c if flight else None
        valid, columns = measure(shapes, layer, mosaic, families, recipe, canopy_c)
    if cover_of is None:
        return Reading(valid, columns)
    cover = cover_of()
    if layer == "mask":
        valid, columns = cover.valid, {"cover": {"cover": cover.share}}
    if (ripe := cover.ripe(ripening=flight.ripening if flight else cover.is_ripening())).any():
        columns = {
            family: {name: np.where(ripe, np.nan, values) for name, values in own.items()}
            for family, own in columns.items()
        }
    return Reading(valid, columns)
