"""Whether a surface's lowest points are soil, where its shape alone cannot tell."""

from collections.abc import Callable, Sequence

import numpy as np
import shapely
from scipy.ndimage import minimum_filter, uniform_filter

from aerotrait.features.height.gaps import ALLEY_M, GAP_M, Floors, reaching_ground
from aerotrait.features.height.ground import SOIL_SPREAD_M, STEP_M, Lows
from aerotrait.features.masks.rules import green_rule
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.pixel_grid import Grid

_PLACES = 12
# The layers of a flight can be a metre or two apart, so soil is looked for around each place.
_RADIUS_M = 1.5
_CLOSED, _SOME_GREEN = 0.99, 0.05
# One narrow gap with soil in it takes twice as much from the green around a place.
_NO_GAP = 0.95
_CLOD_M, _SAME_RELIEF = 0.7, 0.25
# A canopy that is even enough to pass for a floor is no taller than a cereal.
_EVEN_CROP_M = 1.2


def ground_cells(
    lows: Lows,
    sample: Grid,
    imagery: Sequence[Mosaic],
    floors: Floors | None,
    is_terrain: Callable[[], bool] | None,
) -> np.ndarray:
    """The cells that show ground.

    `floors` is None for a point cloud, whose single points may reach the ground anywhere. Where the
    lows are measured from a terrain, `is_terrain` says whether the surface repeats its relief.
    """
    above_ground = is_terrain is not None
    green = _green_shares(lows, lows.floor | lows.faint, sample, imagery)
    # Green beside something else is a crop with gaps. No green at all may be a ripe canopy.
    has_gaps = bool(len(green) and np.median(green) > _SOME_GREEN)
    floor = lows.floor | (lows.faint & has_gaps)
    if not floor.any() or (len(green) and np.quantile(green, 0.2) > _CLOSED):
        return _smooth_soil(lows, sample, imagery, is_terrain)
    relief_m = np.median(lows.spread_m[floor])
    if floors:
        floor = _deep_enough(lows, floor, floors, green, above_ground)
        if not floor.any():
            return floor
    level_m = np.median(lows.elevation[floor])
    # Further above the terrain than anything stands on it, a floor may be the lowest of the crop.
    if above_ground and not has_gaps and max(STEP_M, relief_m) < level_m < _EVEN_CROP_M - relief_m:
        return np.zeros_like(floor)
    # Bare land that a gap in the data sets apart from the floor is at the same level.
    level = np.abs(lows.elevation - level_m) <= STEP_M
    return np.asarray(floor | (lows.unclear & level & (lows.spread_m <= SOIL_SPREAD_M)))


def _deep_enough(
    lows: Lows, floor: np.ndarray, floors: Floors, green: np.ndarray, above_ground: bool
) -> np.ndarray:
    """The floors that reach the ground: by the wide ones, or else by the terrain or their look."""
    relief_m, offset_m = np.median(lows.spread_m[floor]), np.median(lows.elevation[floor])
    flat = ~floors.rounded(floor, float(relief_m))
    checked = reaching_ground(floor, floors.as_wide_as(ALLEY_M) & flat, lows.elevation)
    if checked is not None:
        return checked
    if above_ground and -STEP_M <= offset_m < _EVEN_CROP_M:
        return floor & bool(offset_m <= STEP_M)
    if len(green) and np.quantile(green, 0.2) > _NO_GAP:
        return np.zeros_like(floor)
    shallow = len(green) and np.median(green) > _SOME_GREEN and relief_m <= GAP_M
    return floor & bool(shallow or (floors.as_wide_as(GAP_M) & flat)[floor].mean() >= 0.25)


def repeats_relief(surface: np.ndarray, terrain: np.ndarray, grid: Grid) -> bool:
    """Whether a surface has the terrain's clods and wheel tracks, which a canopy would hide."""
    size = max(3, round(_CLOD_M / max(grid.resolution_m())))
    known = minimum_filter(np.isfinite(surface + terrain), size)
    filled = (np.nan_to_num(own.astype(float)) for own in (surface, terrain))
    one, other = ((own - uniform_filter(own, size))[known] for own in filled)
    return bool(one @ other > _SAME_RELIEF * np.sqrt((one @ one) * (other @ other)))


def _smooth_soil(
    lows: Lows, sample: Grid, imagery: Sequence[Mosaic], is_terrain: Callable[[], bool] | None
) -> np.ndarray:
    """The cells that are soil with nothing standing on it."""
    smooth = lows.unclear & (lows.spread_m <= SOIL_SPREAD_M)
    green = _green_shares(lows, lows.unclear, sample, imagery)
    if not lows.unclear.any() or (len(green) and np.median(green) > _CLOSED):
        return np.zeros_like(smooth)
    if len(green) and np.median(green) > _SOME_GREEN:
        # Soil between young plants. A ripe canopy is not green either, but is rougher than that.
        return lows.unclear & (lows.spread_m <= 2 * SOIL_SPREAD_M)
    # A flat surface above the terrain may as well be a crop as an offset.
    offset_m = np.median(lows.elevation[lows.unclear])
    if len(green):
        return smooth & (not (is_terrain and STEP_M < offset_m < _EVEN_CROP_M))
    if is_terrain is None or offset_m > STEP_M:
        return np.zeros_like(smooth)
    # Below the terrain the flight is plainly offset, by an amount that may hide a crop.
    return smooth & bool(offset_m >= -STEP_M or is_terrain())


def _green_shares(
    lows: Lows, cells: np.ndarray, sample: Grid, imagery: Sequence[Mosaic]
) -> np.ndarray:
    """The share of green pixels around the lowest points of some of the cells."""
    usable = [(mosaic, rule) for mosaic in imagery if (rule := green_rule(mosaic))]
    if not usable or not cells.any():
        return np.array([])
    (mosaic, rule), shares = usable[0], []
    shape = sample.height // cells.shape[0], sample.width // cells.shape[1]
    chosen = np.random.default_rng(0).permutation(np.argwhere(cells))[:_PLACES]
    within = np.unravel_index(lows.place[tuple(chosen.T)], shape)
    rows, columns = (chosen * shape).T + np.array(within) + 0.5
    places = shapely.points(*sample.transform * (columns, rows))
    for image in mosaic.images:
        margin = int(_RADIUS_M / max(image.grid.resolution_m()))
        bounds = shapely.bounds(image.grid.to_pixels(places, sample.crs))
        windows = [w for b in bounds if (w := image.grid.window_around(b, margin)).width * w.height]
        if windows:
            with image.open() as read:
                patches = [patch for patch in map(read, windows) if patch.valid.any()]
            shares += [rule.passes(rule.values(p, image.bands))[p.valid].mean() for p in patches]
    return np.array(shares)
