"""Whether what a mask takes for background is soil. A ripe crop is no greener than that."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

_FEWEST_PIXELS = 50
# The share of a sample that must lie outside the plots for it to be taken for their alleys.
_ALLEY_SHARE = 0.05
_SHADE, _UNLIKE = 0.6, 1.3
_YELLOWER, _REDDER = 0.05, 1.1
_STRAW_NDVI, _STRAW_YELLOWNESS = 0.25, 0.35

Bands = Mapping[str, np.ndarray]


@dataclass(frozen=True)
class Soil:
    """The limits of one flight's bare soil."""

    index: float
    yellowness: float
    red: float
    red_in_alleys: tuple[float, float]

    @classmethod
    def of(cls, index: np.ndarray, bands: Bands, alley: np.ndarray, margin: float) -> "Soil | None":
        """From a sample of the background: its vegetation index, and which of it is in no plot."""
        has_alleys = alley.sum() >= max(_FEWEST_PIXELS, _ALLEY_SHARE * len(alley))
        chosen = alley if has_alleys else np.ones_like(alley)
        if chosen.sum() < _FEWEST_PIXELS:
            return None
        if "red" not in bands:
            return cls(_upper_limit(index[chosen], margin), np.inf, np.inf, (-np.inf, np.inf))
        red = bands["red"]
        darkest, bright, brightest = np.quantile(red[chosen], [0.1, 0.75, 0.9])
        chosen = chosen & (red >= min(_SHADE * bright, bright))
        if _is_straw({band: np.median(values[chosen]) for band, values in bands.items()}):
            return cls(np.inf, np.inf, np.inf, (np.inf, np.inf))  # so no pixel is like the soil
        limit = _upper_limit(index[chosen], margin)
        chosen &= index <= limit
        yellow = _upper_limit(_yellowness(bands)[chosen], _YELLOWER) if "blue" in bands else np.inf
        usual = (darkest / _UNLIKE, brightest * _UNLIKE) if has_alleys else (-np.inf, np.inf)
        return cls(limit, yellow, _REDDER * float(np.quantile(red[chosen], 0.75)), usual)

    def kinds(self, index: np.ndarray, bands: Bands) -> np.ndarray:
        """Which pixels are unlike the alleys, as shade and wet soil are too, and which are straw.

        Leaves and shade make a pixel greener than soil too, but neither redder nor yellower.
        """
        greener = index > self.index
        if "red" not in bands:
            return np.stack([greener, np.zeros_like(greener)])
        red, (darkest, brightest) = bands["red"], self.red_in_alleys
        straw = red > self.red
        if "blue" in bands:
            straw |= _yellowness(bands) > self.yellowness
        straw &= greener
        return np.stack([(red < darkest) | (red > brightest) | straw, straw])


def _is_straw(typical: Bands) -> bool:
    """Dark soils can have straw's NDVI and sands its colour, but few soils have both."""
    if not {"blue", "green", "red", "nir"} <= typical.keys():
        return False
    blue, green, red, nir = (float(typical[band]) for band in ("blue", "green", "red", "nir"))
    # Soils rich in iron are as poor in blue, but are red and not yellow.
    yellow = red - blue > _STRAW_YELLOWNESS * (red + blue) and green - blue > 0.45 * (red - blue)
    return yellow and nir - red > _STRAW_NDVI * (nir + red)


def _yellowness(bands: Bands) -> np.ndarray:
    red, blue = (bands[band].astype(np.float32, copy=False) for band in ("red", "blue"))
    with np.errstate(all="ignore"):
        return np.asarray((red - blue) / (red + blue))


def _upper_limit(values: np.ndarray, margin: float) -> float:
    """Where soil ends, judged by its low side, since straw may be most of the values."""
    lowest, low = np.quantile(np.nan_to_num(values), [0.05, 0.25])
    return float(low + max(margin, 2.5 * (low - lowest)))
