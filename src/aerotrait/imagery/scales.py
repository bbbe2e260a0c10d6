"""What stored values mean: reflectance, colour from 0 to 1, metres or degrees Celsius."""

from collections.abc import Callable, Sequence

import numpy as np
from rasterio.crs import CRS
from rasterio.enums import ColorInterp

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.header import Header
from aerotrait.imagery.percentiles import percentiles
from aerotrait.imagery.spectra import Sample, unlike_a_field
from aerotrait.imagery.units import METRES_PER, TO_CELSIUS, elevation_unit
from aerotrait.settings.schema.layers import Layer, Multispectral, OneBand, Rgb, Surface, Thermal

# The bright end of a field's brightest band lies well within this, if it is reflectance.
_REFLECTANCE = (0.02, 2.0)
# A scale that the user sets is refused only beyond all doubt.
_CREDIBLE = (0.002, 3.0)
# Cubic resampling takes some values past white.
_OVERSHOOT = 1.1


def declared(header: Header, layer: Layer, index: int) -> tuple[float, float]:
    """The scale and offset of a band by the settings or else the file, to metres or Celsius."""
    scale = layer.scale or header.scales[index - 1] or 1.0
    offset = header.offsets[index - 1] if layer.offset is None else layer.offset
    factor, zero = 1.0, 0.0
    if isinstance(layer, Surface):
        factor = METRES_PER[elevation_unit(header, layer, crs_of(header, layer))]
    elif isinstance(layer, Thermal) and layer.unit:
        factor, zero = TO_CELSIUS[layer.unit]
    return scale * factor, offset * factor + zero


def crs_of(header: Header, layer: Layer) -> CRS | None:
    """The system by the settings, or else by the file."""
    try:
        return CRS.from_user_input(layer.crs) if layer.crs else header.grid.crs
    except ValueError:
        raise AerotraitError(
            f'The crs of {layer.label}, "{layer.crs}", is unknown. Write it like EPSG:32614.'
        ) from None


def infer_scale(
    layer: Layer, headers: Sequence[Header], sample: Callable[[], Sample]
) -> tuple[float | None, str | None]:
    """The factor still needed after the declared scale, or None and a note on what to set.

    `sample` gives some valid values of each band, after the declared scale.
    """
    if not isinstance(layer, Rgb | Multispectral):
        return 1.0, None
    chosen = layer.scale is not None or layer.offset is not None
    scaled = any(set(header.scales) != {1} for header in headers)
    dtype = headers[0].dtype
    if isinstance(layer, Rgb) and dtype == np.uint8 and not (chosen or scaled):
        return 1 / 255, None
    bands = {band: values for band, values in sample().items() if len(values)}
    if not bands:
        return (1.0, None) if chosen or scaled or dtype.kind == "f" else (None, _unknown(layer, 0))
    top = _brightest(bands, 95)
    if chosen:
        _require_credible(layer, top)
        return 1.0, None
    if _REFLECTANCE[0] <= top <= _REFLECTANCE[1] and (scaled or dtype.kind == "f"):
        if isinstance(layer, Multispectral) and not scaled and (sign := unlike_a_field(bands)):
            return None, (
                f"The values of {layer.label} do not look like reflectance: {sign}, unlike soil "
                "or leaves. Check the bands, and export the mosaic with radiometric calibration; "
                "or if it is reflectance, set the layer's scale to 1."
            )
        return 1.0, None
    if isinstance(layer, Rgb) and (white := _white(headers[0], top, _brightest(bands, 99.5))):
        return 1 / white, None
    return None, _unknown(layer, top)


def _brightest(bands: Sample, percentile: float) -> float:
    return max(float(percentiles(values, [percentile])[0]) for values in bands.values())


def _white(header: Header, top: float, peak: float) -> int | None:
    """The value of white in a colour mosaic, where the file or its values leave no doubt."""
    if header.dtype == np.uint16 and header.bits:
        return (1 << header.bits) - 1
    if top >= 16 and peak <= 255 * _OVERSHOOT:
        return 255
    # What fits in 14 bits is as likely a bright picture of 10, 12 or 14 as a dark one of 16.
    return 65535 if 4096 <= top <= 65535 and peak > 16383 * _OVERSHOOT else None


def _require_credible(layer: Layer, top: float) -> None:
    if not _CREDIBLE[0] <= top <= _CREDIBLE[1]:
        raise AerotraitError(
            f"With its scale and offset, {layer.label} reaches {top:.4g}, where values should run "
            "from 0 to 1. Set scale to what stored values are multiplied by, such as 1/32768 or "
            "0.0001, or remove it if the file holds reflectance."
        )


def _unknown(layer: Layer, top: float) -> str:
    if isinstance(layer, Rgb):
        example = "to 1 over the value of white: 1/4095 for 12 bits, 1/16383 for 14, 1/65535 for 16"
    else:
        example = (
            "to what turns them into reflectance, such as 1/32768 for a calibrated Metashape "
            "mosaic or 0.0001"
        )
    return (
        f"The scale of {layer.label} is unknown: its values reach about {top:.4g}. "
        f"Set the layer's scale {example}."
    )


def require_values(header: Header, layer: OneBand, band: int) -> None:
    """Refuse a picture of an index or of temperatures, and an index in unscaled whole numbers."""
    scaled = layer.scale or header.scales[band - 1] != 1
    if ColorInterp.palette in header.colours or (header.dtype == np.uint8 and not scaled):
        raise AerotraitError(
            f"{header.label} is a picture ({header.count} band(s) of {header.dtype}), not measured "
            "values. Export the raw values as a GeoTIFF, or set the layer's scale and offset."
        )
    if header.dtype.kind != "f" and not (scaled or isinstance(layer, Thermal)):
        raise AerotraitError(
            f"{header.label} holds whole numbers and does not say what index values they stand "
            "for. Set the layer's scale, such as 0.0001, and any offset."
        )


def require_elevations(header: Header, layer: Surface) -> None:
    """Refuse a picture of a surface, and whole numbers in a unit that nothing states."""
    stated = layer.unit or layer.scale or header.scales[0] != 1
    coloured = header.count >= 3 or ColorInterp.palette in header.colours
    if coloured or (header.dtype == np.uint8 and not stated):
        raise AerotraitError(
            f"{header.label} is a picture ({header.count} band(s) of {header.dtype}), not "
            "elevations. Export the surface model as a GeoTIFF with one band of raw values."
        )
    if header.dtype.kind != "f" and not (stated or header.units[0]):
        raise AerotraitError(
            f"{header.label} holds whole numbers and does not say in what unit. Set the layer's "
            "unit (mm, cm, m or ft) or scale; if it is a grey picture, export raw elevations."
        )
