"""The index rules of a mask, and thresholds that know when there is nothing to separate."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.features.formulas import Formula, parse
from aerotrait.features.indices import INDICES
from aerotrait.imagery.bands import VALUE
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.rasters import Patch
from aerotrait.settings.schema.masks import Mask, MaskLimits

log = logging.getLogger(__name__)
T = TypeVar("T")

# Where the border between canopy and background can lie. Dark soils reach an NDVI of 0.4.
BORDERS = {
    "ndvi": (0.35, 0.65),
    "osavi": (0.2, 0.5),
    "ndwi": (-0.6, -0.3),
    "evi": (0.2, 0.55),
    "rvi": (2.0, 4.5),
    "gli": (0.0, 0.12),
    "rgbvi": (0.0, 0.24),
    "vari": (-0.05, 0.15),
    "ngrdi": (-0.04, 0.1),
    "exg": (0.02, 0.14),
    "nir": (0.05, 0.2),
}
LOWER_IN_CANOPY = ("ndwi", "exr", "cive")
# The share of the variance that lies between Otsu's classes is 0.64 for a bell curve and 0.75 for
# a flat histogram, so more than that takes a valley.
_VALLEY_SHARE = 0.75


@dataclass(frozen=True)
class Rule:
    """One condition that canopy meets. Its numbers are signed so that canopy is the high side."""

    name: str
    formula: Formula
    sign: float
    scale: float
    threshold: float
    border: tuple[float, float] | None
    """Where Otsu's threshold may fall, or None if the threshold is fixed."""
    limits: tuple[float, float]

    @np.errstate(all="ignore")
    def values(self, patch: Patch, bands: Sequence[str]) -> np.ndarray:
        """The signed index of each pixel, with NaN where it is undefined or not valid."""
        stored = {band: patch.values[bands.index(band)] for band in self.formula.bands}
        used = {band: values.astype(np.float32, copy=False) for band, values in stored.items()}
        # A dense canopy can read below zero in red, and is canopy all the same.
        used = {b: v if b == VALUE or v.min(initial=0) >= 0 else v.clip(0) for b, v in used.items()}
        if self.formula.degree != 0:
            used = {band: values * np.float32(self.scale) for band, values in used.items()}
        values = self.formula(used) * np.float32(self.sign)
        values[np.isinf(values) | ~patch.valid] = np.nan
        return values

    def passes(self, values: np.ndarray) -> np.ndarray:
        return (values > self.threshold) & self.allows(values)

    def allows(self, values: np.ndarray) -> np.ndarray:
        return (values >= self.limits[0]) & (values <= self.limits[1])

    def fitted(self, sample: np.ndarray, label: str) -> "Rule":
        """With Otsu's threshold for a sample of the flight, unless the threshold is fixed."""
        sample = sample[self.allows(sample)]
        if self.border is None or not len(sample):
            return self
        threshold, clear = guarded_otsu(sample, *self.border)
        if not clear:
            log.warning(
                "%s: %s does not clearly separate canopy from background. The threshold is %.3g; "
                "look at the mask's preview, and set the flight's mask.thresholds if it is wrong.",
                *(label, self.name, threshold * self.sign),
            )
        return replace(self, threshold=threshold)


def guarded_otsu(values: np.ndarray, lowest: float, highest: float) -> tuple[float, bool]:
    """Otsu's threshold where there are two classes, else one that keeps the only class whole.

    Also says whether the values left little doubt.

    >>> closed = np.linspace(0.8, 0.9, 100)
    >>> guarded_otsu(closed, 0.35, 0.65)
    (0.5, True)
    """
    from skimage.filters import threshold_otsu

    width, middle = highest - lowest, (lowest + highest) / 2
    # Ratios have long tails, which would otherwise be taken for a class.
    clipped = np.clip(values, lowest - width, highest + width).astype(float)
    upper = clipped > threshold_otsu(clipped)
    if upper.any():
        below, above = clipped[~upper].mean(), clipped[upper].mean()
        contrast = above - below
        if contrast >= width / 4 and upper.var() * contrast**2 > _VALLEY_SHARE * clipped.var():
            if not below < middle < above:
                return _beside(values[upper if above <= middle else ~upper], lowest, highest)
            # A lower class with nothing as low as bare soil may be a yellowing crop.
            has_soil = np.quantile(clipped[~upper], 0.1) < lowest + width / 3
            # Every value in the gap between two classes is as good; its middle is the safest.
            halfway = float(np.clip((below + above) / 2, lowest, highest))
            return halfway, bool(has_soil and contrast >= width / 2)
    return _beside(values, lowest, highest)


def _beside(values: np.ndarray, lowest: float, highest: float) -> tuple[float, bool]:
    """A threshold next to the only peak, and whether that peak is plainly canopy or background."""
    width, middle = highest - lowest, (lowest + highest) / 2
    ordered, half = np.sort(values).astype(float), len(values) // 2
    densest = int(np.argmin(ordered[half:] - ordered[: len(values) - half]))
    peak = ordered[densest + half // 2]
    side = 1 if peak > middle else -1
    # Seedlings and gaps give a peak a tail of mixed pixels. Its far side shows its own spread.
    outwards = (ordered - peak) * side
    reach = max(4.5 * np.median(outwards[outwards >= 0]), width / 4, abs(peak - middle))
    aside = peak - side * reach
    is_whole = lowest <= aside <= highest and (outwards < -reach).mean() < 0.1
    return float(np.clip(aside, lowest, highest)), bool(is_whole and abs(peak - middle) > width / 3)


def make_rules(mask: Mask, limits: MaskLimits, mosaic: Mosaic) -> list[Rule]:
    """The rules of a mask, vegetation first. Thresholds that are not fixed are typical ones."""
    vegetation = mask.vegetation or default_index(mosaic)
    names = dict.fromkeys(name for name in (vegetation, mask.soil, mask.shadow) if name)
    named = {*limits.thresholds, *limits.otsu_within, *limits.limits}
    if named and not {name.lower() for name in named} & {name.lower() for name in names}:
        log.warning(
            "The flight's mask limits are for %s, but the mask of %s uses %s.",
            *(listing(sorted(named)), mosaic.label, listing(names)),
        )
    return [_rule(name, mask, limits, mosaic) for name in names]


def green_rule(mosaic: Mosaic) -> Rule | None:
    """The default rule with its typical threshold, if the mosaic shows what is green."""
    name = default_index(mosaic)
    possible = name == mosaic.index or parse(INDICES[name]).bands <= set(mosaic.bands)
    return _rule(name, Mask(), MaskLimits(), mosaic) if possible and name in BORDERS else None


def default_index(mosaic: Mosaic) -> str:
    """The vegetation index for a mosaic's bands."""
    if mosaic.index or "nir" in mosaic.bands:
        return mosaic.index or "ndvi"
    return "gli" if "blue" in mosaic.bands else "ngrdi"


def _rule(name: str, mask: Mask, limits: MaskLimits, mosaic: Mosaic) -> Rule:
    key = name.lower()
    fixed, allowed = _given(limits.thresholds, key), _given(limits.limits, key)
    lower = key in LOWER_IN_CANOPY or key in map(str.lower, mask.lower_in_canopy)
    sign = -1.0 if lower else 1.0
    if fixed is not None:
        border, threshold = None, fixed * sign
    elif within := _given(limits.otsu_within, key) or BORDERS.get(key):
        border, threshold = _signed(within, sign), sign * sum(within) / 2
    else:
        raise AerotraitError(
            f'The mask uses "{name}", for which no range of thresholds is known, so Otsu\'s '
            "could cut a closed canopy in half. Give the flight mask.thresholds or "
            f"mask.otsu_within for it, or use one of {listing(BORDERS, 20)}."
        )
    bounds = _signed(allowed or (-np.inf, np.inf), sign)
    return Rule(name, _formula(key, mosaic), sign, mosaic.scale or 1, threshold, border, bounds)


def _given(by_index: Mapping[str, T], key: str) -> T | None:
    return next((value for index, value in by_index.items() if index.lower() == key), None)


def _signed(pair: tuple[float, float], sign: float) -> tuple[float, float]:
    return pair if sign > 0 else (-pair[1], -pair[0])


def _formula(name: str, mosaic: Mosaic) -> Formula:
    formula = parse(VALUE if name == mosaic.index else INDICES.get(name, name))
    if lacking := sorted(formula.bands - set(mosaic.bands)):
        raise AerotraitError(
            f'The mask uses "{name}", but {mosaic.label} has no {listing(lacking)} band. Choose '
            "another index, or another mask.sensor."
        )
    if mosaic.scale is None and formula.degree != 0:
        raise AerotraitError(
            f'The mask uses "{name}", which needs calibrated values. {mosaic.scale_note}'
        )
    return formula
