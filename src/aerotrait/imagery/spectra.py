"""What a sample of a mosaic's bands shows about their order and their calibration."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from aerotrait.imagery.percentiles import percentiles
from aerotrait.settings.schema.layers import Multispectral

# The crop may be most of a mosaic, or only its brightest part.
_PERCENTILES = (50, 75, 95)
# A camera's own exposure of each band can lift one somewhat above the near infrared.
_BRIGHTER, _BRIGHTER_UNCALIBRATED = 1.15, 1.5
# Reflectances of pale, dry soil, and in red of muddy water: the one ground that is darker in nir.
_BRIGHTEST_SOIL = {"blue": 0.25, "green": 0.35}
_BRIGHTEST_WATER = 0.25

# The bands of the usual cameras, by wavelength.
_CAMERAS = (
    ("blue", "green", "red", "rededge", "nir"),
    ("green", "red", "rededge", "nir"),
    ("blue", "green", "red", "nir"),
)
_CLEARLY = np.log(1.03)
_GREEN_SHARE = 0.6
_FEWEST_PIXELS = 200

Sample = Mapping[str, np.ndarray]


class Order(NamedTuple):
    bands: tuple[str, ...]
    sure: bool
    """Whether the mosaic has both leaves and soil, and only this order fits them."""


def likely_order(pixels: np.ndarray) -> Order | None:
    """The order of bands that best fits the leafiest and barest of some bands × pixels."""
    cameras = [own for own in _CAMERAS if len(own) == len(pixels)]
    if not cameras or pixels.shape[1] < _FEWEST_PIXELS:
        return None
    levels = np.median(pixels, axis=1)
    if levels.max() < _BRIGHTER_UNCALIBRATED * levels.min():
        return None
    leafiness = pixels[levels.argmax()] / np.sort(pixels, axis=0)[:2].mean(axis=0)
    low, high = np.percentile(leafiness, [10, 90])
    bare = pixels[:, leafiness <= low]
    # Shade is lit by the sky, and so is bluer than the soil that it falls on.
    lit = bare[:, bare.sum(axis=0) >= np.median(bare.sum(axis=0))]
    leaf, soil = (np.log(np.median(own, axis=1)) for own in (pixels[:, leafiness >= high], lit))
    margins = {
        order: np.array(list(_margins(camera, order, leaf, soil)))
        for camera in cameras
        for order in _usual_orders(camera)
    }
    best = max(margins, key=lambda order: margins[order].clip(max=_CLEARLY).mean())
    # Cameras without a red edge are rare, and the usual four bands can be exposed to look so.
    return Order(best, bool(margins[best].min() > _CLEARLY and "rededge" in best))


def _usual_orders(camera: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Programs write the colours and then the infrared, each in either direction."""
    at = camera.index("red") + 1
    for first, second in product((1, -1), repeat=2):
        yield camera[:at][::first] + camera[at:][::second]


def _margins(
    camera: tuple[str, ...], order: tuple[str, ...], leaf: np.ndarray, soil: np.ndarray
) -> Iterator[float]:
    """By how much each thing holds that is true of any crop, as the logarithm of a ratio.

    Soil brightens with the wavelength. Leaves absorb red and blue, and take more red than blue
    from the soil. How a band changes from soil to leaf does not depend on its exposure.
    """
    rising = ["red", "green", "rededge", "nir"]
    for values, chains in (
        (soil, [list(camera)]),
        (leaf, [rising, ["blue", "green"]]),
        (leaf - soil, [rising, ["red", "blue", "green"]]),
    ):
        for chain in chains:
            known = [values[order.index(band)] for band in chain if band in camera]
            yield from (high - low for low, high in pairwise(known))
    if "blue" not in camera:
        # Unevenly exposed, blue and green would pass for these two. Blue changes more as red does.
        red, green, rededge = ((leaf - soil)[order.index(band)] for band in rising[:3])
        yield green - red - _GREEN_SHARE * (rededge - red)


def swapped_with_nir(layer: Multispectral, sample: Sample, *, calibrated: bool) -> str | None:
    """What to say if another band peaks as the near infrared of leaves and soil does.

    Water is darker in near infrared too, but does not rise towards the red edge.
    """
    levels = {band: percentiles(own, _PERCENTILES) for band, own in sample.items() if len(own)}
    ratio = _BRIGHTER if calibrated else _BRIGHTER_UNCALIBRATED
    for band, shorter, rise in (("rededge", "red", 1.15), ("red", "green", 2.0)):
        if layer.check_spectrum and {band, shorter, "nir"} <= levels.keys():
            above = np.maximum(ratio * levels["nir"], rise * levels[shorter])
            if ((levels[band] > above) & (levels["nir"] > 0)).any():
                return (
                    f"In {layer.label}, {band} is brighter than nir, unlike any crop or soil: the "
                    "two seem to be swapped. Correct the layer's bands; if they are right, set "
                    "check_spectrum: false."
                )
    return None


def doubts(medians: Mapping[str, float]) -> Iterator[str]:
    """The weaker signs of a wrong order, which are only noted."""
    for darker in ("red", "rededge"):
        if medians.get(darker, 0) > 1.2 * medians.get("nir", np.inf):
            yield f"{darker} is brighter than nir, unlike any crop. Check the bands."
    if medians.get("blue", 0) > max(1.2 * medians.get("red", np.inf), medians.get("green", 0)):
        yield "blue is brighter than red, unlike soil or leaves. Are the two swapped?"


def unlike_a_field(bands: Sample) -> str | None:
    """What shows that values from 0 to 1 are a camera's own numbers, if anything does.

    A camera exposes each band by itself, towards mid-grey. That lifts the visible bands, in which
    a field is dark, to the level of the near infrared.
    """
    for band, limit in _BRIGHTEST_SOIL.items():
        if band in bands and (dark := percentiles(bands[band], [5])[0]) > limit:
            return f"even its dark parts have {dark:.2f} in {band}"
    red, nir = bands.get("red"), bands.get("nir")
    # Files of single bands whose backgrounds differ are not sampled at the same pixels.
    if red is not None and nir is not None and len(red) == len(nir):
        share = np.mean(red > np.maximum(1.2 * nir, _BRIGHTEST_WATER))
        if share > 0.25:
            return f"{share:.0%} of it is bright in red and darker in nir"
    return None
