"""Ready-made indices and heights, held against what such values can be."""

from functools import partial
from itertools import product

import numpy as np
from geopandas import GeoSeries

from aerotrait.core.errors import AerotraitError
from aerotrait.features.derived import pixelwise
from aerotrait.features.formulas import parse
from aerotrait.features.indices import INDICES
from aerotrait.features.zonal.measure import value_statistics
from aerotrait.imagery.band_names import words_of
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.rasters import Patch
from aerotrait.imagery.zones import NoValidPixelsError, place
from aerotrait.settings.schema.layers import CanopyHeight

_SAMPLED_PLOTS = 16
# Sugar cane and sorghum stay below this.
_TALLEST_CROP_M = 7
_LOWEST_TOP_M = -0.15
# Resampling and rounding take some values just past an index's limits.
_LIMIT = 1.01


def checked_index(mosaic: Mosaic, plots: GeoSeries) -> Mosaic:
    """Leave out the pixels that are beyond the limits of an index, and refuse it if most are."""
    said = "".join(words_of(mosaic.description or ""))
    if said != mosaic.index and {said, mosaic.index} <= INDICES.keys():
        raise AerotraitError(
            f"{mosaic.label} is given as {mosaic.index}, but describes that band as {said}. "
            "Correct the index's name, file or band."
        )
    if not _is_bounded(str(mosaic.index)):
        return mosaic
    if abs(typical := _typical(mosaic, plots, "median")) > _LIMIT:
        raise AerotraitError(
            f"{mosaic.label} is about {typical:.4g} on the plots, but {mosaic.index} lies between "
            "-1 and 1. Set the layer's scale and offset, or export the index's own values."
        )
    limit = _LIMIT / (mosaic.scale or 1)
    return mosaic.derive(lambda own: pixelwise(own, own.bands, partial(_within, limit)))


def checked_height(mosaic: Mosaic, layer: CanopyHeight, plots: GeoSeries) -> Mosaic:
    """Refuse heights that no field crop has, unless the settings vouch for their unit."""
    typical = _typical(mosaic, plots, "p95")
    if typical < _LOWEST_TOP_M:
        raise AerotraitError(
            f"{mosaic.label} puts the top of the crop {-typical:.3g} m below the ground, so the "
            "surfaces that it was made from are offset. Give those as dsm and ground, which are "
            "levelled."
        )
    if not layer.unit and typical > _TALLEST_CROP_M:
        raise AerotraitError(
            f"{mosaic.label} would make the crop {typical:.4g} m tall. If it holds elevations, "
            "give it as dsm. If it holds heights, set the layer's unit, such as cm, or m for trees."
        )
    return mosaic


def _is_bounded(index: str) -> bool:
    """Whether the index's formula stays within ±1 over the whole range of reflectance."""
    if index not in INDICES:
        return False
    formula = parse(INDICES[index])
    spectra = np.array(list(product([1e-4, 0.03, 0.3, 1.0], repeat=len(formula.bands))))
    values = formula(dict(zip(formula.bands, spectra.T, strict=True)))
    return formula.degree == 0 and bool((np.abs(values) <= 1).all())


def _typical(mosaic: Mosaic, plots: GeoSeries, statistic: str) -> float:
    """The median of a statistic on some of the plots, or 0 if those have no pixels."""
    on = np.unique(np.concatenate([positions for _, positions, *_ in place(plots, mosaic)]))
    some = plots.iloc[on[:: -(-len(on) // _SAMPLED_PLOTS)]]
    try:
        return float(np.nanmedian(value_statistics(some, mosaic, [statistic])[1][statistic]))
    except NoValidPixelsError:
        return 0.0


def _within(limit: float, patch: Patch) -> Patch:
    return Patch(patch.values, patch.valid & (np.abs(patch.values[0]) <= limit))
