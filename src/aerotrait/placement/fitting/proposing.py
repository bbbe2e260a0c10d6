"""A grid for a trial without corners: what `finding` sees, numbered by the user's layout."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from aerotrait.field.grid import Layout, corner_order, draw_grid, facing, layout_shape
from aerotrait.imagery.mosaic import open_mosaic
from aerotrait.placement.coarse import grid_over
from aerotrait.placement.fitting.block import ROW_SPACING_M
from aerotrait.placement.fitting.finding import Found, find_block
from aerotrait.placement.fitting.ground import Ground, as_points
from aerotrait.placement.fitting.outcome import Fitted, UnsettledError
from aerotrait.placement.fitting.settling import fit_plots
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.layers import Layer

_PIXELS, _FINEST_M, _COARSEST_M = 6_000_000, 0.08, 0.25


def propose_grid(layer: Layer, layout: Mapping[str, Any], crop_rows: int | None = None) -> Fitted:
    """Find a trial's plots in a mosaic, and settle them on the crop.

    `layout` has keys of `field.grid.Layout`, of which none is needed. Counts or a field map have
    to agree with what is found. Raises `UnsettledError` otherwise, or if nothing is found.
    """
    mapped = bool(layout.get("field_map"))
    wanted = parse_settings(Layout, {**({} if mapped else {"ranges": 1, "rows": 1}), **layout})
    counts = layout_shape(wanted) if mapped else (layout.get("ranges"), layout.get("rows"))
    ground, found = _search(layer)
    top = wanted.top if "top" in layout or mapped else _plain_top(found)
    centres, gaps_m = _upright(found, top)

    def drawn(centres: np.ndarray, layout: Layout) -> gpd.GeoDataFrame:
        sized = {} if wanted.plot_size_m or wanted.gaps_m else {"gaps_m": gaps_m}
        shape = dict(zip(("ranges", "rows"), centres.shape, strict=True))
        layout = layout.model_copy(update={"top": top, **shape, **sized})
        corners = ground.located(shapely.points(as_points(_corners(centres, layout))))
        crs = ground.grid.crs and ground.grid.crs.to_wkt()
        return draw_grid(shapely.get_coordinates(corners).tolist(), crs, layout)

    seen = f"{len(centres)} ranges and {centres.shape[1]} rows, with {top} at the top"
    note = f"Found {seen}. Border plots look like any other, so check the counts."
    if (counted := _counted(centres, counts)) is None:
        plots = drawn(centres, Layout(ranges=1, rows=1))
        raise UnsettledError(
            f"{layer.label} shows {seen}, but the layout has {counts[0] or len(centres)} ranges "
            f"and {counts[1] or centres.shape[1]} rows. Check the counts and `top`. If the rest "
            "are border plots or another trial, give this trial's corners. Nothing was changed.",
            {"found": plots.geometry},
        )
    if counted.shape != centres.shape:
        note = f"Found {seen}, and {_reading(centres, counted)}. Check that this is so."
    spacing_m = min(found.pitch_m)
    fitted = fit_plots(drawn(counted, wanted), layer, min(spacing_m / 2.6, 1), crop_rows=crop_rows)
    return replace(fitted, notes=(note, *fitted.notes))


def _search(layer: Layer) -> tuple[Ground, Found]:
    mosaic = open_mosaic(layer)
    rough = grid_over(mosaic, 1)
    area_m2 = rough.width * rough.height
    pixel_m = max(_FINEST_M, np.sqrt(area_m2 / _PIXELS))
    if pixel_m > _COARSEST_M:
        raise UnsettledError(
            f"{layer.label} spans {area_m2 / 1e4:,.0f} ha, which is too much to search. Give the "
            "trial's corners."
        )
    ground = Ground.read(layer, mosaic, grid_over(mosaic, pixel_m))
    if not (found := find_block(ground)):
        raise UnsettledError(
            f"No ranges and rows of plots were found in {layer.label}. Is it a mosaic of another "
            "field? Give the trial's corners, or a flight that shows green plots with soil between "
            "them. Nothing was changed."
        )
    return ground, found


def _plain_top(found: Found) -> str:
    """North, or for a diagonal field the northerly end of its plots."""
    way = (found.centres[:, -1] - found.centres[:, 0]).mean()
    side = facing(way if way.imag > 0 else -way)
    return side if side in ("northeast", "northwest") else "north"


def _upright(found: Found, top: str) -> tuple[np.ndarray, tuple[float, float]]:
    """The centres as ranges × rows from the bottom left, and the gaps between ranges and rows.

    Plots take in the gaps at their sides, since crop rows spread, and not the alleys.
    """
    ends = found.centres[[0, 0, -1, -1], [0, -1, 0, -1]]
    *_, bottom_right, bottom_left = corner_order(as_points(ends), top) @ [1, 1j]
    alley_m = max(0, found.pitch_m[1] - found.crop_m[1])
    readings = [
        (centres[::up, ::right], gaps_m)
        for centres, gaps_m in ((found.centres, (0.0, alley_m)), (found.centres.T, (alley_m, 0.0)))
        for up in (1, -1)
        for right in (1, -1)
    ]
    return min(
        readings, key=lambda own: abs(own[0][0, [0, -1]] - [bottom_left, bottom_right]).sum()
    )


def _counted(centres: np.ndarray, counts: tuple[int | None, int | None]) -> np.ndarray | None:
    """The centres of as many plots as the user has, where there is one plain way to get them."""
    shape = tuple(int(count or seen) for count, seen in zip(counts, centres.shape, strict=True))
    if shape == centres.shape:
        return centres
    if shape == centres[1:-1, 1:-1].shape and min(shape) > 1:
        return centres[1:-1, 1:-1]
    for axis in (0, 1):
        rows, rest = divmod(centres.shape[axis], shape[axis])
        close = np.median(abs(np.diff(centres, axis=axis))) <= ROW_SPACING_M[1]
        if close and not rest and shape[1 - axis] == centres.shape[1 - axis] and shape[axis] > 1:
            grouped = centres.reshape(*shape[: axis + 1], rows, *shape[axis + 1 :])
            return grouped.mean(axis=axis + 1)
    return None


def _reading(centres: np.ndarray, counted: np.ndarray) -> str:
    if counted.shape == centres[1:-1, 1:-1].shape:
        return "took the outer ring for border plots"
    return f"took every {centres.size // counted.size} crop rows for one plot"


def _corners(centres: np.ndarray, layout: Layout) -> np.ndarray:
    """The outer corners that put a layout's corner plots on these centres."""
    steps = np.array([np.diff(centres, axis=axis).mean() for axis in (0, 1)])
    sizes_m = np.array(layout.plot_size_m or abs(steps) - np.array(layout.gaps_m))
    ends = np.array([(0, 0), (0, -1), (-1, -1), (-1, 0)])
    return centres[tuple(ends.T)] + (-2 * ends - 1) @ (steps / abs(steps) * sizes_m / 2)
