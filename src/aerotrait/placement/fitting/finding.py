"""Finding a trial in a mosaic: its direction, its spacing, and how far its plots go."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy import fft, ndimage
from skimage.measure import block_reduce

from aerotrait.placement.fitting.block import on_waves
from aerotrait.placement.fitting.ground import Ground, as_points
from aerotrait.placement.fitting.lattice import ACROSS, ALONG, Lattice
from aerotrait.placement.fitting.matching import Stand, alley_depths
from aerotrait.placement.fitting.periods import Repeats

_PERIODS_M = (0.35, 20.0)
_TRIES = 3
_MOST_CELLS = 200_000


@dataclass(frozen=True)
class Found:
    """A block of plots. Pairs are (across, along)."""

    centres: np.ndarray
    """Across × along, as east + i north in the picture's metres."""
    crop_m: tuple[float, float]
    pitch_m: tuple[float, float]


def find_block(ground: Ground) -> Found | None:
    """The largest block of plots where the picture repeats most strongly, if there is one."""
    detail = _detail(ground)
    for _ in range(_TRIES):  # a neighbouring field's rows may be stronger than the trial's
        if not detail.any():
            break
        region = _region(detail, ground.pixel_m, _strongest_wave(detail, ground.pixel_m))
        if found := _block_in(ground, detail * region, region):
            return found
        detail = detail * ~region
    return None


def _detail(ground: Ground) -> np.ndarray:
    """The picture without its broad patches, and zero off the mosaic."""
    known, size = np.isfinite(ground.crop), round(8 / ground.pixel_m)
    total, seen = (
        ndimage.uniform_filter(own.astype(np.float32), size, mode="constant")
        for own in (np.nan_to_num(ground.crop), known)
    )
    return np.where(known, ground.crop - total / np.maximum(seen, 1e-6), 0)


def _spectrum(detail: np.ndarray, pixel_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The power of each wave, and its waves to a metre as east + i north."""
    shape = [fft.next_fast_len(max(1024, side), real=True) for side in detail.shape]
    power = abs(fft.rfft2(detail, shape)) ** 2
    east, south = fft.rfftfreq(shape[1], pixel_m), fft.fftfreq(shape[0], pixel_m)
    waves = (east - 1j * south[:, None]).astype(np.complex64)
    size = abs(waves)
    # Fields have more power in long waves, whatever grows on them.
    return power * np.sqrt(size) * ((size > 1 / _PERIODS_M[1]) & (size < 1 / _PERIODS_M[0])), waves


def _strongest_wave(detail: np.ndarray, pixel_m: float) -> complex:
    power, waves = _spectrum(detail, pixel_m)
    return complex(waves.flat[np.argmax(power)]) or 1


def _region(detail: np.ndarray, pixel_m: float, wave: complex) -> np.ndarray:
    """The one area in which a wave is strongest."""
    down, east = (2j * np.pi * pixel_m * np.arange(side) for side in detail.shape)
    level = detail * np.exp(down * wave.imag)[:, None].astype(np.complex64)
    level *= np.exp(-east * wave.real).astype(np.complex64)
    step = max(1, round(0.5 / pixel_m))
    blur = max(1.5, 0.7 / abs(wave)) / (step * pixel_m)
    strength = abs(ndimage.gaussian_filter(block_reduce(level, step, np.sum), blur))
    # The closing bridges alleys and empty plots.
    strong = ndimage.maximum_filter(strength > 0.3 * np.percentile(strength, 99.5), 7)
    labels = ndimage.label(ndimage.minimum_filter(strong, 7))[0]
    best = 1 + np.argmax(np.bincount(labels.ravel(), strength.ravel(), 2)[1:])
    return (labels == best).repeat(step, 0).repeat(step, 1)[: len(detail), : detail.shape[1]]


def _ways(detail: np.ndarray, pixel_m: float) -> tuple[complex, complex]:
    """The ways in which the two sets of gaps follow each other: nearly at a right angle."""
    power, waves = _spectrum(detail, pixel_m)
    first = complex(waves.flat[np.argmax(power)]) or 1
    first /= abs(first)
    # Short alleys have weak waves, but many, and all on one ray.
    tried = 1j * first * np.exp(1j * np.radians(np.linspace(-15, 15, 301)))
    tried = np.where(tried.real < 0, -tried, tried)
    rays = tried[:, None] * np.linspace(1 / _PERIODS_M[1], 1 / _PERIODS_M[0], 1500)
    at = [rays.imag / waves[1, 0].imag, rays.real / waves[0, 1].real]
    sums = ndimage.map_coordinates(power, at, order=1, mode="grid-wrap").sum(axis=1)
    return first, complex(tried[np.argmax(sums)])


def _block_in(ground: Ground, detail: np.ndarray, region: np.ndarray) -> Found | None:
    if not region.any():
        return None
    down, east = np.nonzero(region[::4, ::4])
    places = (east - 1j * down) * 4 * ground.pixel_m
    ways = _ways(detail, ground.pixel_m)
    periods_m = (
        [Repeats.of(ground, places, way, 10).period_m for way in ways] if len(places) else []
    )
    if not (periods_m and periods_m[0] and periods_m[1]):
        return None
    waves = sorted((w / p for w, p in zip(ways, periods_m, strict=True) if p), key=abs)[::-1]
    if (cells := _cells(places, waves)) is None:
        return None
    shape, plots = cells
    plots, rows = on_waves(ground, plots, reach_m=1.0, most_rows=1)
    if len(rows) < 2:
        return None
    stand = Stand.of(ground, plots)
    grown = (stand.bare(plots) == 0).reshape(shape)
    block = _fullest(grown)
    ridges = np.nan_to_num(stand.ridges(plots)).reshape(shape)
    alleys = alley_depths(ground, plots).reshape(shape) / (stand.full - stand.soil)
    # Grass and weeds have no gaps at their sides, and a guard strip has no alleys.
    for signs, axis in ((ridges, ACROSS), (ridges, ALONG), (alleys, ALONG)):
        block = _trimmed(block, signs, axis)
    centres = plots.centres.reshape(shape)[block]
    if stand.is_faint or min(centres.shape) < 2 or grown[block].mean() < 0.6:
        return None
    if np.median(alleys[block]) < 0.15:  # gaps in the stands, which only happen to line up
        return None
    across, along = plots.axes
    crop_m = stand.crop_m(plots, ACROSS), stand.crop_m(plots, ALONG)
    return Found(centres, crop_m, (across.pitch_m, along.pitch_m))


def _cells(places: np.ndarray, waves: list[complex]) -> tuple[tuple[int, ...], Lattice] | None:
    """A lattice of two waves that reaches a little beyond some places."""
    to_cells = as_points(np.array(waves))
    spans = as_points(places) @ to_cells.T
    ends = zip(spans.min(axis=0) - [2, 0.5], spans.max(axis=0) + np.array([2.5, 1.5]), strict=True)
    cells = np.stack(np.meshgrid(*(np.arange(*own) for own in ends), indexing="ij"), axis=-1)
    if cells[..., 0].size > _MOST_CELLS:
        return None
    outline = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) * [0.5, 0.4]
    rings = (cells.reshape(-1, 1, 2) + outline) @ np.linalg.inv(to_cells).T
    plots = Lattice.of(shapely.polygons(rings))
    return cells.shape[:2], replace(plots, odd=np.zeros_like(plots.odd))


def _trimmed(block: tuple[slice, slice], signs: np.ndarray, axis: int) -> tuple[slice, slice]:
    """Without the lines at either end that show much less of a sign than most do."""
    if not signs[block].size:
        return block
    lines = np.median(signs[block], axis=1 - axis)
    kept = block[axis].start + np.flatnonzero(lines > 0.3 * np.percentile(lines, 75))
    own = slice(kept[0], kept[-1] + 1) if len(kept) else slice(0, 0)
    return (own, block[1]) if axis == ACROSS else (block[0], own)


def _fullest(grown: np.ndarray) -> tuple[slice, slice]:
    """The rectangle with the most grown cells, where each line adds if half of it has grown."""
    sums = np.pad(np.where(grown, 1, -0.9).cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    best, block = 0.0, (slice(0), slice(0))
    for start in range(grown.shape[1]):
        strips = sums[:, start + 1 :] - sums[:, [start]]
        gains = strips - np.minimum.accumulate(strips)
        last, width = divmod(int(np.argmax(gains)), gains.shape[1])
        if gains[last, width] > best:
            first = int(np.argmin(strips[: last + 1, width]))
            best, block = gains[last, width], (slice(first, last), slice(start, start + width + 1))
    return block
