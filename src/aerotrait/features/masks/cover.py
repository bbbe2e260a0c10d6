"""Each plot's share of canopy, and whether the rest of it is soil."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from geopandas import GeoSeries

from aerotrait.core.rules import is_most
from aerotrait.features.zonal.measure import value_statistics
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.rasters import Read
from aerotrait.imagery.spans import Spans, find_spans
from aerotrait.imagery.zones import Zones, measure_plots, pieces

# Ridges and beds are lower than this.
_STANDING_M = 0.3
_SAMPLED_PLOTS = 32


class Cover(NamedTuple):
    """For each plot, the share with valid pixels, and the share of those that is canopy."""

    valid: np.ndarray
    share: np.ndarray
    unlike: np.ndarray
    straw: np.ndarray
    """The shares of background of each of the `Soil.kinds`."""
    ripening: bool | None = None
    """What the trial's plots show of the flight, where these are other shapes."""

    @property
    def bare(self) -> np.ndarray:
        """The plots with next to no green."""
        return np.asarray(self.share < 0.1)

    def is_ripening(self) -> bool:
        """Whether enough of the plots show straw for it to be expected in any."""
        return bool(self._replace(ripening=False).ripe().sum() > 0.1 * (self.valid > 0).sum())

    def ripe(self) -> np.ndarray:
        """The plots in which the mask may take so much crop for background that it is no use."""
        # Without green leaves to cast it, shade is a sign of a standing crop as well.
        plainly = (self.straw > 0.2) | (self.bare & is_most(self.unlike))
        # Dead straw can have the very colour of the soil.
        perhaps = self.bare | (self.straw > self.share / 4) | (self.unlike > self.share)
        ripening = self.is_ripening() if self.ripening is None else self.ripening
        return np.asarray(plainly | (perhaps & ripening))


def cover_of(plots: GeoSeries, mask: Mosaic, ripening: bool | None) -> Cover:
    """`mask` is 1 on canopy, and may have the `Soil.kinds` as further bands."""
    valid, shares = measure_plots(plots, mask, _shares)
    return Cover(valid, *shares.T)._replace(ripening=ripening)


def standing(height: Mosaic, plots: GeoSeries) -> np.ndarray:
    """The plots on most of which something tall stands. On a bare field only some are read."""

    def tall(some: GeoSeries) -> np.ndarray:
        return value_statistics(some, height, ["median"])[1]["median"] > _STANDING_M

    step = len(plots) // _SAMPLED_PLOTS
    return tall(plots) if step < 2 or tall(plots[::step]).any() else np.zeros(len(plots), bool)


def _shares(read: Read, zones: Zones) -> tuple[np.ndarray, np.ndarray]:
    counts = np.zeros((5, len(zones.shapes)))
    for window in pieces(zones.window, zones.blocks) if zones.huge else [zones.window]:
        spans = find_spans(zones.shapes, window, at_least_one=not zones.huge)
        if spans.count.any():
            patch = read(window)
            found = [spans.count, *_counts([patch.valid, *patch.values], spans)]
            counts[: len(found)] += found
    total, valid = counts[:2]
    return valid / np.maximum(total, 1), (counts[2:] / np.where(valid, valid, np.nan)).T


def _counts(planes: list[np.ndarray], spans: Spans) -> Iterator[np.ndarray]:
    # In the order of their starts, the stretches between runs add up to one pass at most.
    order = np.argsort(spans.start)
    edges = np.column_stack([spans.start, spans.start + spans.length])[order].ravel()
    in_runs = np.empty(len(order), np.int64)
    for plane in planes:
        in_runs[order] = np.add.reduceat(np.append(plane, False), edges, dtype=np.int32)[::2]
        yield spans.by_plot(in_runs * (spans.length > 0))
