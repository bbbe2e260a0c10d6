"""Statistics of formulas over plots: the one path from pixels to numbers.

Each window is decoded once, each plot's pixels are gathered once, and every formula is computed
on those alone, for a batch of plots at a time.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import shapely
from geopandas import GeoSeries

from aerotrait.features.formulas import Formula, evaluate_all, parse
from aerotrait.features.zonal.statistics import MOMENTS, quantile_of, summarise
from aerotrait.imagery.bands import VALUE
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.rasters import Patch, Read
from aerotrait.imagery.spans import Spans, find_spans
from aerotrait.imagery.zones import Zones, measure_plots, pieces

# Enough to hide the cost of a NumPy call, which hands the interpreter lock to another thread, and
# little enough to stay in the processor's cache.
_BATCH_PX = 1 << 18
# Compiled selection beats a sort on long rows, and repays its loading on enough values.
_LONG_ROW_PX = 1000
_COMPILED_FROM_VALUES = 200_000_000


@dataclass(frozen=True)
class Request:
    """What to compute from the pixels of each plot."""

    formulas: tuple[Formula, ...]
    quantiles: tuple[float, ...]
    scale: float
    compiled: bool

    def evaluate(self, bands: Sequence[str], values: np.ndarray) -> Iterator[np.ndarray]:
        """Each formula of the pixels, before `factors`."""
        as_stored = [formula for formula in self.formulas if formula.degree is not None]
        others = [formula for formula in self.formulas if formula.degree is None]
        if self.scale == 1 or not others:
            return evaluate_all(self.formulas, dict(zip(bands, values, strict=True)))
        stored = evaluate_all(as_stored, dict(zip(bands, values, strict=True)))
        scaled = evaluate_all(others, dict(zip(bands, values * self.scale, strict=True)))
        return (next(scaled if f.degree is None else stored) for f in self.formulas)

    def factors(self) -> np.ndarray:
        """Scaling last keeps whole numbers whole, so a zero denominator is exactly zero."""
        return np.array([self.scale ** (formula.degree or 0) for formula in self.formulas])

    def blank(self, plots: int) -> np.ndarray:
        return np.full((plots, len(self.formulas), len(MOMENTS) + len(self.quantiles)), np.nan)


@dataclass(frozen=True)
class Summary:
    """The statistics of each plot."""

    valid: np.ndarray
    """The share of each plot that has valid pixels."""
    statistics: dict[tuple[Formula, str], np.ndarray]


def zonal_statistics(
    plots: GeoSeries, mosaic: Mosaic, formulas: Sequence[Formula], statistics: Sequence[str]
) -> Summary:
    """Each statistic of each formula, for each plot."""
    formulas = list(dict.fromkeys(formulas))
    ranked = [name for name in dict.fromkeys(statistics) if name not in MOMENTS]
    pixels = sum(image.grid.height * image.grid.width for image in mosaic.images)
    compiled = pixels * (len(formulas) + 1) >= _COMPILED_FROM_VALUES
    request = Request(tuple(formulas), tuple(map(quantile_of, ranked)), mosaic.scale or 1, compiled)
    valid, table = measure_plots(plots, mosaic, partial(_measure, mosaic.bands, request))
    table *= request.factors()[:, None]
    columns = {
        (formula, name): table[:, row, column]
        for row, formula in enumerate(formulas)
        for column, name in enumerate([*MOMENTS, *ranked])
    }
    return Summary(valid, columns)


def value_statistics(
    plots: GeoSeries, mosaic: Mosaic, statistics: Sequence[str]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Each plot's share of valid pixels, and the statistics of a layer that has one band."""
    summary = zonal_statistics(plots, mosaic, [parse(VALUE)], statistics)
    return summary.valid, {name: column for (_, name), column in summary.statistics.items()}


def _measure(
    bands: Sequence[str], request: Request, read: Read, zones: Zones
) -> tuple[np.ndarray, np.ndarray]:
    if zones.huge:
        return _measure_in_pieces(bands, request, read, zones)
    patch = read(zones.window).contiguous()
    # Plots of like size need the least padding.
    order = np.argsort(shapely.area(zones.shapes), kind="stable")
    spans = find_spans(zones.shapes[order], zones.window)
    share, table = np.zeros(len(order)), request.blank(len(order))
    for batch in _batches(spans.count):
        own = spans.of(batch.start, batch.stop)
        select = request.compiled and own.count.max() >= _LONG_ROW_PX
        valid, results = (_by_selection if select else _by_sorting)(patch, own, bands, request)
        share[order[batch]] = valid / np.maximum(own.count, 1)
        if results:
            table[order[batch]] = np.stack(results, axis=1)
    return share, table


def _by_selection(
    patch: Patch, spans: Spans, bands: Sequence[str], request: Request
) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each plot's number of valid pixels, and its statistics of each formula."""
    from aerotrait.features.zonal.gathering import gather
    from aerotrait.features.zonal.quantiles import summarise_runs

    values, ends, valid = gather(patch, spans)
    quantiles = np.array(request.quantiles, float)
    return valid, [summarise_runs(own, ends, quantiles) for own in request.evaluate(bands, values)]


def _by_sorting(
    patch: Patch, spans: Spans, bands: Sequence[str], request: Request
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The same by NumPy alone."""
    pixels, valid = _where(patch.valid, spans.pixels(), spans.count)
    pixels, counts = _where(patch.canopy, pixels, valid)
    if not (len(pixels) and request.formulas):
        return valid, []
    results = request.evaluate(bands, _padded(patch.values, pixels, counts))
    return valid, [summarise(rows.copy(), counts, request.quantiles) for rows in results]


def _measure_in_pieces(
    bands: Sequence[str], request: Request, read: Read, zones: Zones
) -> tuple[np.ndarray, np.ndarray]:
    from aerotrait.features.zonal.gathering import gather
    from aerotrait.features.zonal.streaming import Tally

    tallies = [Tally(request.quantiles) for _ in request.formulas]
    for take in (Tally.count, Tally.refine)[: 2 if request.quantiles else 1]:
        valid = total = 0
        for window in pieces(zones.window, zones.blocks):
            spans = find_spans(zones.shapes, window, at_least_one=False)
            if not spans.count.any():
                continue
            values, _, seen = gather(read(window).contiguous(), spans)
            valid, total = valid + seen[0], total + spans.count[0]
            for start in range(0, values.shape[1], _BATCH_PX):
                results = request.evaluate(bands, values[:, start : start + _BATCH_PX])
                for tally, result in zip(tallies, results, strict=True):
                    take(tally, result)
    table = np.reshape([tally.result() for tally in tallies], request.blank(1).shape)
    return np.array([valid / max(total, 1)]), table


def _batches(counts: np.ndarray) -> Iterator[slice]:
    """Runs of plots that fill a batch when padded to the largest."""
    first = 0
    while first < len(counts):
        widest = np.maximum.accumulate(counts[first : first + 4096])
        size = np.searchsorted(widest * np.arange(1, len(widest) + 1), _BATCH_PX, "right")
        yield slice(first, first := first + max(int(size), 1))


def _where(use: np.ndarray | None, pixels: np.ndarray, counts: np.ndarray) -> Sequence[np.ndarray]:
    """The pixels that `use` marks, or all without it, and how many each plot has left."""
    if use is None or (kept := use.ravel().take(pixels)).all():
        return pixels, counts
    places = np.flatnonzero(kept)
    return pixels.take(places), np.diff(np.searchsorted(places, counts.cumsum()), prepend=0)


def _padded(bands: np.ndarray, pixels: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The pixels as bands × plots × pixels, padded with NaN."""
    least, most = counts.min(), counts.max()
    if least < most:
        used = np.arange(most) < counts[:, None]
        pixels, own = np.zeros(used.shape, np.intp), pixels
        pixels[used] = own
    taken = np.empty((len(bands), len(counts), most), bands.dtype)
    for band, own in zip(bands, taken, strict=True):
        band.take(pixels.reshape(own.shape), out=own, mode="wrap")
    values = taken.astype(np.result_type(bands, np.float32), copy=False)
    if least < most:
        np.copyto(values[..., least:], np.nan, where=~used[:, least:])
    return values
