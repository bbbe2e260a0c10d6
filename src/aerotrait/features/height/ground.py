"""Where a surface shows the ground, and the ground surface that follows from those places.

The lowest points of a cell are ground only if the canopy is open there. A lower envelope of the
cells is therefore cut into patches at its steps, and each is judged by how the points lie above it:
visible ground is a floor, with many points on it and few just above.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import grey_opening, maximum_filter, minimum_filter
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from aerotrait.features.zonal.statistics import summarise
from aerotrait.settings.schema.height import Height

GROUND_QUANTILE = 0.01
MIN_POINTS = 9
"""A cell with fewer has no lowest point."""
STEP_M = 0.15
"""More than the ground of a field rises from one cell to the next, beyond its slope."""
SOIL_SPREAD_M = 0.15
"""More than bare soil varies within a cell, with the noise of photogrammetry."""
FINER = 3
"""The ground surface has this many values along each side of a cell."""
_THINNEST_FLOOR_M, _THICKEST_FLOOR_M = 0.02, 0.15
_ENVELOPE_CELLS, _FEWEST_CELLS = 5, 9
# Ground varies from cell to cell by less than this share of the height of what stands on it.
_EVEN_SHARE = 0.05
_NONE, _FAINT, _CLEAR = range(3)
_JUDGED_POINTS = 200_000


@dataclass(frozen=True)
class Lows:
    """The lowest points of each cell. Each array is rows × columns of cells."""

    elevation: np.ndarray
    """The 1st percentile, at the cell's centre."""
    place: np.ndarray
    """Where in the cell such a point is, counted through its points."""
    low: np.ndarray
    """They are as low as those of the cells around."""
    floor: np.ndarray
    """They are a floor that something stands on."""
    faint: np.ndarray
    """They look like one, but so can the shortest plots of a closed canopy."""
    unclear: np.ndarray
    """They might be soil, or the top of a closed canopy."""
    spread_m: np.ndarray
    """How far the points of the cell's patch reach above its lowest."""


def by_cell(values: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """Regroup an image of whole cells of this shape as rows × columns × the points of a cell."""
    rows, columns = values.shape[0] // shape[0], values.shape[1] // shape[1]
    cells = values.reshape(rows, shape[0], columns, shape[1]).swapaxes(1, 2)
    return cells.reshape(rows, columns, -1)


def cell_quantile(cells: np.ndarray, quantile: float, at_least: int = 1) -> np.ndarray:
    """A quantile along the last of three axes, leaving out NaN."""
    found = np.full(cells.shape[:2], np.nan)
    for row, points in enumerate(cells):
        counts = np.isfinite(points).sum(axis=1)
        own = summarise(points.copy(), counts, [quantile])[:, -1]
        found[row] = np.where(counts >= at_least, own, np.nan)
    return found


def find_lows(sample: np.ndarray, shape: tuple[int, int]) -> Lows:
    """Judge the cells, each `shape` pixels large, of an image of elevations."""
    cells = by_cell(sample, shape).copy()
    first = cell_quantile(cells, GROUND_QUANTILE, MIN_POINTS)
    beneath = _envelope(first)
    first = np.where(first - beneath > STEP_M, beneath, first)
    slopes = [_slope(first), _slope(first.T).T]
    for slope, offsets, side in zip(slopes, np.indices(shape), shape, strict=True):
        # On a slope the lowest points would be the lower edge of the cell, not its centre.
        cells -= slope[..., None].astype("f4") * ((offsets.ravel() + 0.5) / side - 0.5).astype("f4")
    elevation = cell_quantile(cells, GROUND_QUANTILE, MIN_POINTS)
    beneath = _envelope(elevation)
    cells -= elevation[..., None].astype("f4")
    patch, raised, judged = _patches(beneath, slopes)
    evidence, spread = _judge(cells, elevation - beneath, patch, judged)
    # A bare margin has nothing standing on it, but the crop beside it steps up.
    evidence[(raised < 0) & (spread <= SOIL_SPREAD_M)] = _CLEAR
    low = judged & (elevation - beneath <= STEP_M)
    kinds = [evidence == _CLEAR, (evidence == _FAINT) & (raised <= 0), raised <= 0]
    floor, faint, lowest = (low & kind[patch] for kind in kinds)
    place = np.array([np.nan_to_num(np.abs(row), nan=np.inf).argmin(axis=1) for row in cells])
    return Lows(elevation, place, low, floor, faint, lowest & ~floor, spread[patch])


def _envelope(lows: np.ndarray) -> np.ndarray:
    """The lows, with whatever is narrower than `_ENVELOPE_CELLS` cut down to its surroundings."""
    known = np.isfinite(lows)
    if not known.any():
        return lows
    # With nothing known beyond the edges, a slope that rises towards one is not cut.
    rest = np.full(lows.shape, np.inf)
    rest[known] = _plane(np.argwhere(known), lows[known])[1]
    edge = _ENVELOPE_CELLS // 2
    opened = grey_opening(np.pad(rest, edge, constant_values=np.inf), _ENVELOPE_CELLS)
    found = lows.copy()
    found[known] -= rest[known] - opened[edge:-edge, edge:-edge][known]
    return found


def _slope(lows: np.ndarray) -> np.ndarray:
    """The rise from row to row: the median nearby, which the edge of a crop does not move."""
    rises = np.diff(lows, axis=0, append=np.nan)
    if not np.isfinite(rises).any():
        return np.zeros(lows.shape)
    usual = np.nanmedian(rises)
    gentle = np.where(np.abs(rises - usual) < 2 * STEP_M, rises, np.nan)
    nearby = sliding_window_view(np.pad(gentle, 2, constant_values=np.nan), (5, 5))
    local = cell_quantile(nearby.reshape(*lows.shape, -1), 0.5, at_least=3)
    return np.where(np.isnan(local), usual, local)


def _patches(lows: np.ndarray, slopes: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    """Each cell's patch, each patch's steps down less its steps up, and the cells to judge."""
    number = np.arange(lows.size).reshape(lows.shape)
    one = np.concatenate([number[:-1].ravel(), number[:, :-1].ravel()])
    other = np.concatenate([number[1:].ravel(), number[:, 1:].ravel()])
    expected = np.concatenate([slopes[0][:-1].ravel(), slopes[1][:, :-1].ravel()])
    rise = lows.ravel()[other] - lows.ravel()[one] - expected
    joined = np.abs(rise) <= STEP_M
    links = coo_array((np.ones(joined.sum()), (one[joined], other[joined])), (lows.size,) * 2)
    count, patch = connected_components(links, directed=False)
    # A patch of a few cells is a pit in the reconstruction, a lodged plot or a bush.
    sizes = np.bincount(patch, np.isfinite(lows).ravel())
    counted = sizes >= np.clip(sizes.max(), 1, _FEWEST_CELLS)
    steps = (np.abs(rise) > STEP_M) & counted[patch[one]] & counted[patch[other]]
    step = np.where(steps, np.sign(rise), 0)
    raised = np.bincount(patch[other], step, count) - np.bincount(patch[one], step, count)
    patch = patch.reshape(lows.shape)
    # A raised patch may be a terrace, but a narrow one is crop along the edge of the raster.
    inner = (minimum_filter(patch, 3, mode="constant", cval=-1) == maximum_filter(patch, 3)).ravel()
    counted &= (raised <= 0) | (np.bincount(patch.ravel(), inner) > 0)
    return patch, raised, counted[patch]


def _judge(
    above: np.ndarray, lift: np.ndarray, patch: np.ndarray, judged: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each patch's evidence of a floor, and its spread, from points `above` their cell's lowest.

    `lift` is how far that lies above the envelope.
    """
    evidence, spread = np.full(patch.max() + 1, _NONE), np.full(patch.max() + 1, np.nan)
    order = np.flatnonzero(judged)[np.argsort(patch[judged], kind="stable")]
    for members in np.split(order, np.flatnonzero(np.diff(patch.ravel()[order])) + 1):
        if len(members):
            own = patch.flat[members[0]]
            some = members[:: 1 + len(members) * above.shape[2] // _JUDGED_POINTS]
            points = above.reshape(patch.size, -1)[some]
            known = np.isfinite(points)
            spread[own] = np.quantile(points[known], 0.99)
            if _has_floor((points + lift.flat[some][:, None])[known]):
                # Each flat-topped plot is a floor too, but not one that its neighbours share.
                uneven_m = lift.flat[members][lift.flat[members] <= STEP_M].mean()
                evidence[own] = _CLEAR if uneven_m <= _EVEN_SHARE * spread[own] else _FAINT
    return evidence, spread


def _has_floor(above: np.ndarray) -> bool:
    """Whether points lie more densely on their lowest level than just over it."""
    # Relative to the spread, so that noise alone fails at any size: it is densest in the middle.
    for thickness in np.minimum(np.quantile(above, 0.99) / np.array([8, 4, 3]), _THICKEST_FLOOR_M):
        on, near = (above <= thickness).mean(), (above <= 2 * thickness).mean()
        # The lowest hundredth is on the floor by definition, whatever it is.
        chance = GROUND_QUANTILE + 2 * np.sqrt(near / len(above))
        if thickness >= _THINNEST_FLOOR_M and on - chance > 1.25 * (near - on):
            return True
    return False


def level(lows: np.ndarray, ground: np.ndarray, settings: Height) -> tuple[np.ndarray, np.ndarray]:
    """A quadratic surface through the ground cells, and where it can be relied on."""
    ground = _without_outliers(lows, ground)
    terms = 6 if ground.sum() >= 12 else 3 if ground.sum() >= 4 else 1
    cells, fine = np.argwhere(ground), _fine_centres(lows.shape)
    design = _design(cells, cells, terms)
    kept = np.ones(len(cells), bool)
    for _ in range(4):
        # The ridge settles directions that the cells do not span, and shows them as leverage.
        inverse = np.linalg.inv(design[kept].T @ design[kept] + np.diag([0] + [1e-6] * (terms - 1)))
        coefficients = inverse @ design[kept].T @ lows[ground][kept]
        misfit = np.abs(design @ coefficients - lows[ground])
        kept = misfit <= max(4 * np.median(misfit), STEP_M / 3)
    everywhere = _design(fine, cells, terms)
    surrounded = (((everywhere @ inverse) * everywhere).sum(axis=1) <= 1) & (terms == 6)
    known = surrounded | (KDTree(cells).query(fine)[0] <= settings.reach_cells)
    return _as_image(everywhere @ coefficients, lows.shape), _as_image(known, lows.shape)


def spread(lows: np.ndarray, ground: np.ndarray, settings: Height) -> tuple[np.ndarray, np.ndarray]:
    """The ground cells spread by inverse distance weighting, and where they are near enough."""
    ground = _without_outliers(lows, ground)
    cells, fine = np.argwhere(ground), _fine_centres(lows.shape)
    # Weighting flattens a slope towards the edges, so it works on what a plane leaves.
    plane, rest = _plane(cells, lows[ground])
    tree, count = KDTree(cells), min(settings.neighbours, len(cells))
    found, known = _design(fine, cells, 3) @ plane, np.empty(len(fine), bool)
    for first in range(0, len(fine), 1 << 16):
        part = slice(first, first + (1 << 16))
        distance, nearest = tree.query(fine[part], range(1, count + 1))
        weights = np.maximum(distance, 1e-6) ** -settings.power
        found[part] += (weights * rest[nearest]).sum(axis=1) / weights.sum(axis=1)
        known[part] = distance[:, 0] <= settings.reach_cells
    return _as_image(found, lows.shape), _as_image(known, lows.shape)


def _without_outliers(lows: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """Leave out pits of a failed reconstruction, and lone cells of crop."""
    cells = np.argwhere(ground)
    _, rest = _plane(cells, lows[ground])
    _, nearest = KDTree(cells).query(cells, range(1, min(9, len(cells)) + 1))
    misfit = np.abs(rest - np.median(rest[nearest], axis=1))
    kept = ground.copy()
    kept[ground] = misfit <= max(STEP_M, np.median(misfit))
    return kept


def _plane(cells: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    design = _design(cells, cells, 3)
    coefficients = np.linalg.lstsq(design, values)[0]
    return coefficients, values - design @ coefficients


def _design(places: np.ndarray, cells: np.ndarray, terms: int) -> np.ndarray:
    row, column = ((places - cells.mean(axis=0)) / np.maximum(cells.std(axis=0), 1)).T
    columns = [np.ones(len(places)), row, column, row * row, row * column, column * column]
    return np.column_stack(columns[:terms])


def _fine_centres(shape: tuple[int, ...]) -> np.ndarray:
    return (np.indices(np.multiply(shape, FINER).tolist()).reshape(2, -1).T + 0.5) / FINER - 0.5


def _as_image(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return values.reshape(shape[0] * FINER, -1)
