"""One layer measured on plots or cells, with regard to what its background is."""

from collections.abc import Callable, Sequence

import numpy as np
from geopandas import GeoSeries

from aerotrait.features.families import Reading, measure
from aerotrait.features.masks.cover import Cover
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.zones import place
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layer

_COVER = FeatureName("cover")


def read_layer(
    shapes: GeoSeries,
    layer: str,
    mosaic: Mosaic | None,
    families: Sequence[str],
    recipe: Recipe,
    cover_of: Callable[[], Cover] | None,
    canopy_c: float | None = None,
) -> Reading:
    """`cover_of` gives the shapes' cover under the layer's mask. Ripe ones get no values.

    `canopy_c` is the flight's, for shapes other than the trial's own plots.
    """
    # The mask is made as the layer is read, so that its cover then costs no more decoding.
    if layer != "mask":
        valid, columns = measure(shapes, layer, mosaic, families, recipe, canopy_c)
    if cover_of is None:
        return valid, columns
    cover = cover_of()
    if layer == "mask":
        valid, columns = cover.valid, {_COVER: cover.share}
    if (ripe := cover.ripe()).any():
        columns = {name: np.where(ripe, np.nan, values) for name, values in columns.items()}
    return valid, columns


def soil_aside(found: Reading, shapes: GeoSeries, mosaic: Mosaic, bared: Layer) -> Reading:
    """For a mosaic whose soil is nodata. Unless `bared` says so, some of it may be holes."""
    (valid, columns), inside = found, np.zeros(len(shapes))
    for _, positions, _, share in place(shapes, mosaic):
        inside[positions] = np.maximum(inside[positions], share)
    certain = bool(bared.soil_removed)
    if _COVER in columns:
        columns = {_COVER: valid / np.where(certain & (inside > 0), inside, np.nan)}
    return inside * (certain | (valid > 0)), columns
