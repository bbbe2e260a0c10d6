"""A flight's automatic thresholds, kept below any plot whose closed canopy is yellowing.

Among all pixels, a yellowing crop looks like the mixed pixels at the edges of green leaves, and one
early variety is too rare to show in a sample. Only a look into every plot finds it.
"""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import shapely

from aerotrait.features.formulas import Formula, parse
from aerotrait.features.masks_rules import Rule, guarded_otsu
from aerotrait.features.zonal import zonal_statistics
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.zones import NoValidPixelsError, place
from aerotrait.project.errors import AerotraitError, listing

if TYPE_CHECKING:
    from geopandas import GeoSeries

log = logging.getLogger(__name__)

# A plot's middle is clear of alleys, and takes few blocks to decode.
_MIDDLE_SCALE, _MIDDLE_M2, _FEWEST_PX = 0.5, 1.0, 16
# Leaves keep most of their near infrared as they yellow. Soil with as high an index is dark.
_LEAFY_NIR_SHARE = 0.7


@dataclass(frozen=True)
class _Middles:
    """Percentiles of a signed index in the middle of each plot."""

    p25: np.ndarray
    median: np.ndarray
    p90: np.ndarray
    nir: np.ndarray | None


def fit_rules(
    rules: Sequence[Rule], samples: np.ndarray, plots: "GeoSeries", mosaic: Mosaic
) -> list[Rule]:
    """The rules with their thresholds. `samples` has each one's index at some pixels of plots."""
    samples_of = {r: sample[r.allows(sample)] for r, sample in zip(rules, samples, strict=True)}
    watched = [rule for rule, sample in samples_of.items() if _may_cut_plots(rule, sample)]
    middles, fitted = _look_into(plots, mosaic, watched), []
    for rule, sample in samples_of.items():
        if rule.border is None or not len(sample):
            fitted.append(rule)
            continue
        threshold, clear = guarded_otsu(sample, *rule.border)
        if rule in middles:
            threshold = _below_yellowing(threshold, rule, middles[rule], plots, mosaic)
        if not clear:
            log.warning(
                "%s: %s does not clearly separate canopy from background. The threshold is %.3g; "
                "look at the mask's preview, and set the flight's mask.thresholds if it is wrong.",
                *(mosaic.label, rule.name, threshold * rule.sign),
            )
        fitted.append(replace(rule, threshold=threshold))
    return fitted


def _may_cut_plots(rule: Rule, sample: np.ndarray) -> bool:
    """A single band finds shadow. Without green leaves, no plot is yellower than others."""
    if rule.border is None or not rule.usual_border or len(rule.formula.bands) == 1:
        return False
    return bool((sample > rule.border[1]).any())


def _signed(rule: Rule) -> Formula:
    return rule.formula if rule.sign > 0 else parse(f"-({rule.formula.text})")


def _look_into(plots: "GeoSeries", mosaic: Mosaic, rules: list[Rule]) -> dict[Rule, _Middles]:
    if not rules:
        return {}
    image, _, shapes, _ = place(plots, mosaic)[0]
    area_px = float(np.median(shapely.area(shapes)))
    # In a few pixels, an even canopy cannot be told from a thin stand.
    if area_px * _MIDDLE_SCALE**2 < _FEWEST_PX:
        return {}
    wanted_px = max(_MIDDLE_M2 / math.prod(image.grid.resolution_m()), _FEWEST_PX)
    middles = _shrunk(plots, min(_MIDDLE_SCALE, math.sqrt(wanted_px / area_px)))
    nir = [parse("nir")] if "nir" in mosaic.bands else []
    names = ["p25", "median", "p90"]
    try:
        found = zonal_statistics(middles, mosaic, [*map(_signed, rules), *nir], names).statistics
    except NoValidPixelsError:
        return {}
    brightness = found[nir[0], "median"] if nir else None
    return {
        rule: _Middles(**{name: found[_signed(rule), name] for name in names}, nir=brightness)
        for rule in rules
    }


def _shrunk(plots: "GeoSeries", factor: float) -> "GeoSeries":
    """Each plot scaled about a point inside it."""
    shapes = plots.to_numpy().copy()
    corners, owner = shapely.get_coordinates(shapes, return_index=True)
    centres = shapely.get_coordinates(shapely.point_on_surface(shapes)[owner])
    scaled = shapely.set_coordinates(shapes, centres + factor * (corners - centres))
    return type(plots)(scaled, plots.index, crs=plots.crs)


def _yellowing_below(
    threshold: float, middles: _Middles, lowest: float, highest: float
) -> np.ndarray:
    """The plots that a threshold cuts, though evenly covered by something that is not soil."""
    green, width = middles.p25 > highest, highest - lowest
    if not green.any():
        return green
    # A thin stand spreads from the soil towards the leaves of the green plots.
    widest = np.maximum(width / 3, (np.median(middles.median[green]) - middles.median) / 2)
    even = middles.p90 - middles.p25 < widest
    too_green = (middles.p25 > lowest + width / 3) & (middles.median > lowest + width / 2)
    cut = too_green & (middles.median < threshold)
    if middles.nir is not None:
        bright = middles.nir >= _LEAFY_NIR_SHARE * np.median(middles.nir[green])
        cut |= bright & (middles.median > lowest) & (middles.p25 < threshold)
    return np.asarray(even & cut)


def _below_yellowing(
    threshold: float, rule: Rule, middles: _Middles, plots: "GeoSeries", mosaic: Mosaic
) -> float:
    """The threshold, lowered if it cuts a yellowing plot, as far as the soil allows."""
    assert rule.border
    lowest, highest = rule.border
    cut = _yellowing_below(threshold, middles, lowest, highest) & rule.allows(middles.median)
    if not cut.any():
        return threshold
    # On a bell curve, 99.5% of a plot lies above this.
    foot = (middles.p25 - np.maximum(middles.p90 - middles.p25, (highest - lowest) / 10))[cut].min()
    index = _signed(rule)
    lows = zonal_statistics(plots[~cut], mosaic, [index], ["p10"]).statistics[index, "p10"]
    lows = lows[lows < min((lowest + highest) / 2, threshold)]
    soil = np.median(lows) if len(lows) else -np.inf
    above_soil = max(soil + (highest - lowest) / 3, (soil + middles.median[cut].min()) / 2)
    lowered = float(min(max(foot, above_soil), threshold))
    if (lost := cut & (middles.median < lowered)).any():
        raise AerotraitError(
            f"{mosaic.label}: plots {listing(plots.index[lost])} look like a closed, yellowing "
            f"canopy, but their {rule.name} is too near the soil's for a threshold to part them. "
            f"Set the flight's mask.thresholds.{rule.name} to {threshold * rule.sign:.2f} to count "
            f"green leaves only, or to {foot * rule.sign:.2f} to keep those plots along "
            "with some soil."
        )
    log.info(
        "%s: the threshold of %s is %.3g, which keeps the yellowing canopy of plots %s.",
        *(mosaic.label, rule.name, lowered * rule.sign, listing(plots.index[cut])),
    )
    return lowered
