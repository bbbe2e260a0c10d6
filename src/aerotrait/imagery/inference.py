"""What a layer's settings and files leave open, inferred in one way for `add` and for reading."""

import hashlib
from contextlib import suppress
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np
import pyproj

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.imagery.bands import RGB, VALUE
from aerotrait.imagery.fills import background_of, declares_background, fills_of
from aerotrait.imagery.scales import crs_of, declared, infer_scale
from aerotrait.imagery.sources import Source, find_images
from aerotrait.imagery.units import elevation_unit, temperature_unit
from aerotrait.settings.schema.layers import CanopyHeight, Layer, Rgb, Spectral, Surface, Thermal

_SAMPLED_IMAGES = 8
_KEYS = ("scale", "unit", "fill")


class Inference:
    """A layer's files with their bands, background, unit and scale, from a sample of pixels.

    `assumed` is the plots' system, which a raster without one is taken to be in.
    """

    def __init__(self, layer: Layer, assumed: pyproj.CRS | None = None) -> None:
        self.images, self._stated = find_images(layer), layer
        self._sources = [source for image in self.images for source in image]
        self._sampled = [
            s for own in self.images[:: -(-len(self.images) // _SAMPLED_IMAGES)] for s in own
        ]
        _require_alike(layer, self.images)
        if layer.inferred_from and layer.inferred_from != self._fingerprint():
            _require_borne_out(layer, assumed)
        if assumed and not (layer.crs or any(own.header.grid.crs for own in self._sources)):
            layer = layer.model_copy(update={"crs": assumed.to_wkt()})
        if isinstance(layer, Thermal):
            first, values = self._sources[0], self._values(layer.model_copy(update={"unit": None}))
            unit = temperature_unit(first.header, first.indexes[0], layer, values[VALUE])
            layer = layer.model_copy(update={"unit": unit})
        self.layer = layer
        """With a system where its files have none, and with the unit of its temperatures."""
        headers = [source.header for source in self.images[0]]
        self.factor, self.scale_note = infer_scale(layer, headers, lambda: self.sample)

    @cached_property
    def sample(self) -> dict[str, np.ndarray]:
        """Some valid values of each band, with the scale and offset that are declared."""
        return self._values(self.layer)

    def new_keys(self) -> dict[str, Any]:
        """What to add to the layer in params.yaml, so that nothing is inferred again."""
        found = self.shown()
        if all(declares_background(source, self.layer) for source in self._sources):
            del found["fill"]
        if self._sources[0].header.dtype == np.uint8:
            del found["scale"]
        keys = {
            key: _as_written(value)
            for key, value in found.items()
            if value is not None and getattr(self._stated, key) is None
        }
        vouched = keys or self._stated.inferred_from
        return keys | {"inferred_from": self._fingerprint()} if vouched else {}

    def shown(self) -> dict[str, Any]:
        """The value of each key that all the files are read by, or None where there is none."""
        layer, headers = self.layer, [source.header for source in self._sources]
        fills = {fills_of(source, layer) for source in self._sources}
        units = {getattr(layer, "unit", None)}
        # A canopy height model's `unit` vouches for plants of any height, which only a user can.
        if isinstance(layer, Surface) and not isinstance(layer, CanopyHeight):
            units = {elevation_unit(header, layer, crs_of(header, layer)) for header in headers}
        unscaled = all(set(h.scales) == {1} and not any(h.offsets) for h in headers)
        return {
            "scale": self.factor if isinstance(layer, Spectral) and unscaled else None,
            "unit": units.pop() if len(units) == 1 else None,
            "fill": list(fills.pop()) if len(fills) == 1 else None,
        }

    def _values(self, layer: Layer) -> dict[str, np.ndarray]:
        found: dict[str, list[np.ndarray]] = {}
        for source in self._sampled:
            sample = source.header.sample
            valid = background_of(source, layer).valid(sample[np.subtract(source.indexes, 1)])
            if source.alpha:
                valid &= sample[source.alpha - 1] > 0
            for band, index in zip(source.used, source.indexes, strict=True):
                scale, offset = declared(source.header, layer, index)
                values = sample[index - 1][valid].astype(float) * scale + offset
                found.setdefault(band, []).append(values)
        return {band: np.concatenate(parts) for band, parts in found.items()}

    def _fingerprint(self) -> str:
        """It changes with whatever in the files an inference rests on, and not with their names."""
        digest, layer = hashlib.sha256(), self._stated
        for source in self._sources:
            header = source.header
            systems = [crs_of(header, layer), header.prj, header.grid.crs]
            systems = list(filter(None, systems)) if isinstance(layer, Surface) else []
            units = [axis.unit_name for crs in systems for axis in pyproj.CRS(crs).axis_info]
            units += header.unit_texts(1)
            said = header.dtype.name, header.bits, header.scales, header.offsets, header.nodata
            digest.update(repr((said, units)).encode())
            if source in self._sampled or not (any(header.nodata) or header.mask_band):
                digest.update(header.sample.tobytes())
        return f"{self._sources[0].header.dtype}-{digest.hexdigest()[:8]}"


def _require_borne_out(layer: Layer, assumed: pyproj.CRS | None) -> None:
    """Keys that were written for other files hold only if these files show the same."""
    stated = {key: value for key in _KEYS if (value := getattr(layer, key, None)) is not None}
    bare = layer.model_copy(update=dict.fromkeys([*stated, "inferred_from"]))
    shown = {}
    with suppress(AerotraitError):  # without the keys, nothing about the files is plain
        shown = Inference(bare, assumed).shown()
    if wrong := [key for key, value in stated.items() if shown.get(key) != value]:
        then = _spelled({key: stated[key] for key in wrong})
        now = _spelled({key: shown[key] for key in wrong if shown.get(key) is not None})
        raise AerotraitError(
            f"{layer.label} has changed since it was added with {then}, and now shows "
            f"{now or 'nothing of the kind'}. In params.yaml, correct or remove the layer's "
            f"{listing(wrong)}, and remove its inferred_from."
        )


def _spelled(keys: dict[str, Any]) -> str:
    return " and ".join(f"{key}: {_as_written(value)}" for key, value in keys.items())


def _as_written(value: Any) -> Any:
    """A value as a person would write it.

    >>> _as_written(1 / 65535), _as_written([0.0, -273.15])
    ('1/65535', [0, -273.15])
    """
    if isinstance(value, list):
        return [int(fill) if fill.is_integer() else fill for fill in value]
    if isinstance(value, float):
        return int(value) if value.is_integer() else str(Fraction(value).limit_denominator())
    return value


def _require_alike(layer: Layer, images: list[list[Source]]) -> None:
    first = images[0][0].header
    bands = [[band for source in image for band in source.used] for image in images]
    for image, own in zip(images, bands, strict=True):
        if own != bands[0] or len(set(own)) < len(own):
            raise AerotraitError(
                f"{image[0].header.label} comes with the bands {listing(own)}, and {first.label} "
                f"with {listing(bands[0])}. Every image of a layer needs the same bands, once "
                "each: list the files that belong together as files."
            )
    if isinstance(layer, Rgb) and not set(RGB) <= set(bands[0]):
        raise AerotraitError(
            f"{layer.label} is given as rgb but has the bands {listing(bands[0])}. Give a mosaic "
            "with red, green and blue, or give this one as multispectral."
        )
    headers = [source.header for image in images for source in image]
    kinds = {
        "reflectance" if h.dtype.kind == "f" or set(h.scales) != {1} else h.dtype.name: h
        for h in headers
    }
    if isinstance(layer, Spectral) and len(kinds) > 1:
        one, other, *_ = kinds.values()
        raise AerotraitError(
            f"{one.label} holds {one.dtype} and {other.label} {other.dtype}, on scales that cannot "
            "be related. Export all files of a layer in the same way."
        )
