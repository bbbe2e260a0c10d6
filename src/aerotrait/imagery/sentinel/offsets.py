"""What turns a scene's stored numbers into reflectance.

Since baseline 04.00 they carry an extra 1000, which some sources take off again and some only say
they do. Getting it wrong turns an NDVI of 0.85 into 0.58, so every claim meets the values.
"""

import logging
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from aerotrait.core.errors import AerotraitError
from aerotrait.imagery.sentinel.products import BOA_OFFSET, Product

log = logging.getLogger(__name__)

QUANTIFICATION = 10_000
_HIGHEST_REFLECTANCE = 7
_BRIGHTEST_GROUND = 12_000
# With the 1000 still in, these would be reflectances of −0.005, −0.02 and −0.04.
_DARK, _DARKER_THAN_SHADE, _IMPOSSIBLE = 950, 800, 600
# Ground that is redder or brighter than leaves, such as straw or red soil, also reflects some blue.
_BRIGHTER_THAN_LEAVES, _LEAST_BLUE_TO_RED = 500, 0.2
# A canopy this green reflects well under 0.1 in blue or red.
_GREEN_NDVI = 0.45
_FEWEST_GREEN_PIXELS = 10


class Scaling(NamedTuple):
    """Reflectance is (stored number + offset) / divisor."""

    offset: float
    divisor: float
    reason: str


def scaling_of(product: Product, clear: Mapping[str, np.ndarray], stated: int | None) -> Scaling:
    """Decide from the stored numbers of some clear pixels, by band, and the user's setting."""
    brightest = max(np.median(values) for values in clear.values())
    if brightest < _HIGHEST_REFLECTANCE:
        return _of_fractions(product, clear, stated)
    if brightest > _BRIGHTEST_GROUND or max(values.max() for values in clear.values()) <= 255:
        raise AerotraitError(
            f"Its brightest band is about {brightest:.0f}, which is neither reflectance nor "
            "reflectance × 10000. Export it again as 32-bit floats, or with its own numbers."
        )
    if product.offset is not None:
        return _of_listed(product.offset, clear, stated)
    if found := _shown_or_stated(clear, stated):
        return found
    raise AerotraitError(
        "Neither its metadata nor its values show whether its numbers carry the offset of 1000. "
        "Set `offset: 0` for Earth Engine's harmonized scenes, other sources that take it off, and "
        "baselines before 04.00, and otherwise `offset: -1000`."
    )


def _of_listed(listed: float, clear: Mapping[str, np.ndarray], stated: int | None) -> Scaling:
    """A listed offset holds if it leaves ground that can exist, in every visible band."""
    believed = Scaling(listed, QUANTIFICATION, "the name or metadata say so")
    if not listed or not (visible := _visible(clear)):
        return believed
    darkest, brightest = np.min(visible, axis=0), np.median(np.max(visible, axis=0))
    # Deep shade is slightly negative in good products too, and so at times is a dark crop's blue.
    typical, lowest = np.percentile(darkest, [50, 5])
    if brightest < _DARK or typical < _DARKER_THAN_SHADE or lowest < _IMPOSSIBLE:
        return Scaling(0.0, QUANTIFICATION, "the values show it")
    is_red = {"B03", "B04"} <= set(clear) and np.median(clear["B04"]) > np.median(clear["B03"])
    is_bare = is_red or brightest + listed > _BRIGHTER_THAN_LEAVES
    if typical >= (_LEAST_BLUE_TO_RED * (brightest + listed) - listed if is_bare else _DARK):
        return believed
    if stated is not None:
        return Scaling(stated, QUANTIFICATION, "set in params.yaml")
    raise AerotraitError(
        f"Its metadata list an offset of {listed:.0f}, which would leave its darkest visible band "
        f"a reflectance of {(typical + listed) / QUANTIFICATION:.3f}. Set `offset: 0` if its "
        "source has taken the offset off already, and otherwise `offset: -1000`."
    )


def _of_fractions(product: Product, clear: Mapping[str, np.ndarray], stated: int | None) -> Scaling:
    """Floats are mostly reflectance, but some were divided by 10000 with the 1000 still in."""
    numbers = {band: values * QUANTIFICATION for band, values in clear.items()}
    found = None if product.offset == 0 else _shown_or_stated(numbers, stated)
    if found is None or not found.offset:
        return Scaling(0.0, 1.0, "the values are reflectance")
    if stated is None:
        log.warning("%s still carries the offset: 0.1 is taken off its values.", product.name)
    return Scaling(found.offset / QUANTIFICATION, 1.0, found.reason)


def _shown_or_stated(clear: Mapping[str, np.ndarray], stated: int | None) -> Scaling | None:
    shown = _shown_by_values(clear)
    if shown is None:
        return None if stated is None else Scaling(stated, QUANTIFICATION, "set in params.yaml")
    if stated not in (None, shown):
        # The setting would then be as doubtful for the scenes whose values show nothing.
        raise AerotraitError(
            f"Its values show an offset of {shown:.0f}, but `offset` is {stated}. Correct or "
            "remove `offset`. If other scenes need it as it is, take this one out of the folder, "
            "or use a source that lists each scene's offset: SAFE products or sentinel-2-c1-l2a."
        )
    return Scaling(shown, QUANTIFICATION, "the values show it")


def _shown_by_values(clear: Mapping[str, np.ndarray]) -> float | None:
    """The offset, where the values leave no doubt. Bright bare ground leaves some."""
    if not (visible := _visible(clear)):
        return None
    darkest, green = np.min(visible, axis=0), _green(clear)
    if np.median(darkest) < _DARK or np.percentile(darkest, 5) < _DARKER_THAN_SHADE:
        return 0.0
    if green.sum() < _FEWEST_GREEN_PIXELS:
        return None
    if np.median(darkest[green]) < -BOA_OFFSET:
        return 0.0
    # A ripening crop's red passes 0.1 by itself, and under haze so does some of its blue.
    return BOA_OFFSET if "B02" in clear and np.percentile(clear["B02"], 1) > -BOA_OFFSET else None


def _visible(clear: Mapping[str, np.ndarray]) -> list[np.ndarray]:
    return [clear[band] for band in ("B02", "B04") if band in clear]


def _green(clear: Mapping[str, np.ndarray]) -> np.ndarray:
    nir, red = clear.get("B08", clear.get("B8A")), clear.get("B04")
    if nir is None or red is None:
        return np.zeros(1, bool)
    return np.asarray(nir - red > _GREEN_NDVI * (nir + red))
