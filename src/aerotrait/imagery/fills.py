"""How a layer's files mark their background, whether or not they declare it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from aerotrait.imagery.background import Background
from aerotrait.imagery.sources import Source
from aerotrait.settings.schema.layers import (
    CanopyHeight,
    Layer,
    Multispectral,
    OneBand,
    Rgb,
    Spectral,
    Surface,
    Thermal,
)

_USUAL_FILLS = (-999.0, -1.0, 1.0, 255.0, 9999.0, 32767.0, 65535.0)
# Zero is a fill only where the ground is nowhere near sea level, or near freezing.
_FAR_FROM_ZERO = 5
_COLDEST = -90


def background_of(source: Source, layer: Layer) -> Background:
    header, nodata, fills = source.header, _nodata(source, layer), fills_of(source, layer)
    if isinstance(layer, Multispectral) and len(source.used) > 2:
        # No spectrum is exactly flat at these, so they need not show in the sample.
        fills = (*fills, 0.0, *((-1.0, 1.0) if header.dtype.kind == "f" else ()))
    if isinstance(layer, Rgb) or header.dtype == np.uint8:
        blurred = header.lossy and bool(nodata + fills) and not (source.alpha or header.mask_band)
        return Background(source.alpha, header.mask_band, (), nodata + fills, blurred)
    if header.dtype.kind == "f":
        nodata = (*nodata, -999.0)
    return Background(source.alpha, header.mask_band, nodata, fills)


def declares_background(source: Source, layer: Layer) -> bool:
    return bool(_nodata(source, layer) or source.alpha or source.header.mask_band)


def fills_of(source: Source, layer: Layer) -> tuple[float, ...]:
    """The layer's `fill`, or else black, white or a usual fill that covers whole patches."""
    if layer.fill is not None:
        return tuple(fill for fill in layer.fill if _can_hold(source.header.dtype, fill))
    if declares_background(source, layer) or not isinstance(layer, Spectral | Surface | OneBand):
        return ()
    sample = source.header.sample[np.subtract(source.indexes, 1)]
    values = sample[:, Background().valid(sample)].astype(float)
    if not values.size or values.min() == values.max():
        return ()
    fills = [0.0, *(fill for fill in _USUAL_FILLS if fill in (values.min(), values.max()))]
    if isinstance(layer, Thermal) and values.min() < _COLDEST:
        fills.append(values.min())  # such as absolute zero
    if isinstance(layer, CanopyHeight):
        fills.remove(0.0)
    if isinstance(layer, Surface | Thermal):
        gaps = {fill: abs(values[values != fill] - fill).min() for fill in fills}
        fills = [fill for fill, gap in gaps.items() if gap > _FAR_FROM_ZERO]
    return tuple(float(fill) for fill in fills if _has_patch((sample == fill).all(axis=0)))


def _has_patch(marked: np.ndarray, side: int = 3) -> bool:
    """Whether a square of pixels is all marked, in any of some patches."""
    if min(marked.shape[-2:]) < side or not marked.any():
        return False
    return bool(sliding_window_view(marked, (side, side), axis=(-2, -1)).all(axis=(-2, -1)).any())


def _nodata(source: Source, layer: Layer) -> tuple[float, ...]:
    stated = {layer.nodata, *(source.header.nodata[index - 1] for index in source.indexes)}
    return tuple(own for own in stated if own is not None and _can_hold(source.header.dtype, own))


def _can_hold(dtype: np.dtype, value: float) -> bool:
    if dtype.kind == "f":
        return not float(np.finfo(dtype).max) < abs(value) < np.inf
    return float(value).is_integer() and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
