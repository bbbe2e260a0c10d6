"""The workbench as the page is told of it."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from aerotrait.core.errors import listing
from aerotrait.editor.variety_names import keys_of, unplaced, varieties_of
from aerotrait.editor.workbench import View, Workbench
from aerotrait.settings.schema.trials import Buffer, Exclusion


def snapshot(bench: Workbench) -> dict[str, Any]:
    state = bench.state
    return {
        "revision": bench.revision,
        "trial": bench.name,
        "unsaved": state is not bench.saved,
        "canUndo": bool(bench.past),
        "canRedo": bool(bench.undone),
        "views": [_view(bench, view) for view in bench.views()],
        "corners": state.corners,
        "buffer": state.trial.plots.buffer_m.model_dump(),
        "plots": _plots(bench) if state.outlines else None,
        "leftOut": _left_out(bench),
    }


def extent(bench: Workbench, mark: str) -> dict[str, Any]:
    """Where a view's picture lies on the page, and the size of its pixels."""
    grid = bench.picture(mark).extent
    return {"bounds": bench.plane.outline(grid).bounds, "pixelM": min(grid.resolution_m())}


def _view(bench: Workbench, view: View) -> dict[str, Any]:
    flight = bench.state.flights.get(view.flight)
    return {
        "mark": view.mark,
        "flight": view.flight,
        "key": view.key,
        "date": str(flight.date) if flight else view.layer.input_files()[0].name,
        "shift": view.layer.shift_m,
    }


def _plots(bench: Workbench) -> dict[str, Any]:
    state, layer = bench.state, bench.state.trial.plots
    assert state.outlines is not None
    whole, measured = bench.shapes(state)
    lines, booked = state.outlines.lines.loc[whole.index], pd.concat([bench.lent, bench.booked])
    absent = unplaced(booked, whole.index.tolist() + bench.skipped)
    return {
        "ids": whole.index.tolist(),
        "varieties": varieties_of(state.outlines.attributes, layer, booked).tolist(),
        "range": lines["range"].tolist(),
        "row": lines["row"].tolist(),
        "whole": _rings(bench.plane.locate(whole)),
        "measured": None if layer.buffer_m == Buffer() else _rings(bench.plane.locate(measured)),
        "doubtful": list(state.doubtful.items()),
        "absent": f"In the field book but not on the map: {listing(absent)}." if absent else "",
    }


def _rings(shapes: np.ndarray) -> dict[str, list[int]]:
    """The corners of all rings in millimetres, end to end, and the size and plot of each ring."""
    parts, plot = shapely.get_parts(shapes, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    corners = np.nan_to_num(shapely.get_coordinates(rings), posinf=0, neginf=0)
    return {
        "mm": (corners * 1000).round().astype(np.int64).ravel().tolist(),
        "sizes": shapely.get_num_coordinates(rings).tolist(),
        "plots": plot[part].tolist(),
    }


def _left_out(bench: Workbench) -> list[dict[str, Any]]:
    """The plots that are left out, by flight ("" for all) and reason."""
    state, found = bench.state, []
    plot_ids = state.outlines.lines.index.tolist() if state.outlines else []
    for flight, own in state.exclusions.items():
        found += _by_reason(own, plot_ids, flight)
        if ruled := sorted(bench.ruled_out.get(flight, ())):
            found.append({"flight": flight, "reason": "exclude.where", "ids": ruled, "fixed": True})
    return found


def _by_reason(exclusion: Exclusion, plot_ids: list[str], flight: str) -> list[dict[str, Any]]:
    spelled = dict(zip(keys_of(plot_ids), plot_ids, strict=True))
    exact, groups = set(plot_ids), dict[str, list[str]]()
    for named, key in zip(exclusion.ids, keys_of(exclusion.ids), strict=True):
        plot = named if named in exact else spelled.get(key, named)
        groups.setdefault(exclusion.reasons.get(named, "no reason given"), []).append(plot)
    return [{"flight": flight, "reason": reason, "ids": ids} for reason, ids in groups.items()]
