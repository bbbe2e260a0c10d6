"""Telling a mosaic whose soil another program has removed from one with holes or an edge."""

import numpy as np
import shapely
from geopandas import GeoSeries

from aerotrait.features.derived import painted
from aerotrait.features.masks.rules import green_rule
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.rasters import Raster
from aerotrait.imagery.zones import place

_PLOTS, _MARGIN_M, _MOST_PX = 24, 0.5, 512
# One field that is cut out of its surroundings looks like one row of crop.
_FEWEST_PLOTS = 3
WHOLE = 0.97
"""A plot with this share of valid pixels lacks none to speak of."""


def soil_is_removed(plots: GeoSeries, mosaic: Mosaic) -> bool:
    """Whether background runs all through the plots, and no soil is left in or around them."""
    placed = place(plots, mosaic)
    seen = []
    for image, _, shapes, _ in placed[:: -(-len(placed) // _PLOTS)]:
        tree, count = shapely.STRtree(shapes), max(1, _PLOTS // len(placed))
        in_order = np.lexsort(shapely.bounds(shapes).T)
        seen += _looks(image, mosaic, tree, in_order[:: -(-len(shapes) // count)])
    if not seen:
        return False
    riddled, soil_left = np.array(seen).T
    return bool(riddled.sum() >= max(_FEWEST_PLOTS, len(seen) / 4) and np.median(soil_left) < 0.1)


def _looks(
    image: Raster, mosaic: Mosaic, tree: shapely.STRtree, chosen: np.ndarray
) -> list[tuple[bool, float]]:
    """For each plot with pixels, whether it is riddled, and the share nearby that may be soil."""
    rule, found = green_rule(mosaic), []
    margin = round(_MARGIN_M / max(image.grid.resolution_m()))
    with image.open() as read:
        for shape in tree.geometries[chosen]:
            middle = np.tile(shapely.get_coordinates(shape.centroid)[0], 2)
            window = image.grid.window_around(
                np.clip(shape.bounds, middle - _MOST_PX, middle + _MOST_PX), margin
            )
            if not (window.width and window.height):
                continue
            patch = read(window)
            near = tree.geometries[tree.query(shape.envelope.buffer(margin + 1))]
            own, others = painted(np.array([shape]), window), painted(near, window)
            if not patch.valid[own].any():
                continue
            left = patch.valid[~others].mean() if not others.all() else 1.0
            if rule and rule.border:
                index = rule.values(patch, image.bands)[patch.valid]
                left = min(left, (index < rule.border[0]).mean())
            found.append((_is_riddled(patch.valid, own), float(left)))
    return found


def _is_riddled(valid: np.ndarray, plot: np.ndarray) -> bool:
    """Whether lines across a plot pass in and out of background. At an edge they do so once."""
    crossings = [
        ((seen[1:] != seen[:-1]) & own[1:] & own[:-1]).sum(axis=0)[own.any(axis=0)].mean()
        for seen, own in ((valid, plot), (valid.T, plot.T))
    ]
    return bool(valid[plot].mean() < WHOLE and max(crossings) > 1.2)
