"""Which layers of a trial to move, and the keys that move them."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, replace

import numpy as np
import shapely

from aerotrait.imagery.mosaic import pivot
from aerotrait.imagery.pixel_grid import Grid, transformed
from aerotrait.placement.aligning.judging import Judgement, Season, judge
from aerotrait.placement.aligning.moves import Movable, Move
from aerotrait.placement.aligning.network import Node
from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.aligning.pictured import PicturedTrial
from aerotrait.placement.aligning.site import Site
from aerotrait.settings.schema.height import Points

# Shares of a plot. A surface is smoothed, and shadows move what it is matched with.
_WORTH_MOVING, _WORTH_MOVING_APART = 0.06, 0.15
_LEAST_M, _ALWAYS_M = 0.06, 0.5
# How far they must move the outermost plot to be written. Together they are less than _LEAST_M,
# or what is left would be mended again at every run.
_TURN_MATTERS_M, _STRETCH_MATTERS_M = 0.03, 0.05
_ROUNDS = 2


def align_trial(
    trial: PicturedTrial, movable: Collection[str], trusted: str | None = None
) -> Judgement:
    """Move the trial's `layers`, and say how they lie then. A `trusted` flight is on the plots."""
    kept = [name for name in trial.flights if name not in movable]
    for left in range(_ROUNDS, -1, -1):
        found = _trusting(judge(trial, kept), trusted)
        offsets = {n: own for n, own in _offsets(found) if n.flight in movable} if left else {}
        if not offsets:
            break
        for node, offset in offsets.items():
            move = _mended(trial.site, trial.layers[node], offset, trial.covered(node))
            trial.replace_layer(node, move.applied_to(trial.layers[node]))
    return found


def _trusting(found: Judgement, flight: str | None) -> Judgement:
    def anchored(season: Season) -> Season:
        if not (own := [node for node in season.mains if node.flight == flight]):
            return season
        return replace(season, anchor=replace(season.anchor, plots=season.lies[own[0]]))

    strangers = {name: why for name, why in found.strangers.items() if name != flight}
    return replace(found, seasons=[*map(anchored, found.seasons)], strangers=strangers)


def _offsets(found: Judgement) -> Iterator[tuple[Node, Offset]]:
    """The layers to move. Those of one flight that agree stay together."""

    def matters(node: Node, offset: Offset, share: float) -> bool:
        trial = found.trial
        least_m = max(_LEAST_M, trial.site.pixel_m / 2, trial.view(node).pixel_m / 2)
        moved_m = trial.distance_m(node, offset)
        return moved_m > least_m and (trial.lost(node, offset) > share or moved_m > _ALWAYS_M)

    for season in found.seasons:
        if (plots := season.anchor.plots) is None:
            continue
        for node, lies in season.lies.items():
            main = found.flights[node.flight][0]
            if node.flight in found.strangers:
                continue
            if node in season.mains or main not in season.lies:
                if matters(node, lies.against(plots), _WORTH_MOVING):
                    yield node, lies.against(plots)
            elif matters(node, lies.against(season.lies[main]), _WORTH_MOVING_APART):
                if matters(node, lies.against(plots), _WORTH_MOVING_APART):
                    yield node, lies.against(plots)
            elif matters(main, season.lies[main].against(plots), _WORTH_MOVING):
                yield node, season.lies[main].against(plots)


def _middle(site: Site, layer: Movable) -> Grid:
    if not isinstance(layer, Points):
        return pivot(layer, site.crs)
    from aerotrait.imagery.points import open_cloud  # it imports Numba

    return open_cloud(layer.model_copy(update=asdict(Move())), site.crs).grid


def _in_layer(site: Site, middle: Grid, places: np.ndarray) -> np.ndarray:
    """Places as points in a layer's CRS."""
    points = shapely.points(places.real, places.imag)
    on_site = transformed(points, site.grid.transform @ ~site.to_metres)
    return np.asarray(middle.carried(on_site, site.grid.crs))


def _from_middle_m(middle: Grid, points: np.ndarray) -> np.ndarray:
    apart = shapely.get_coordinates(points) - shapely.get_coordinates(middle.middle())
    return np.asarray((apart * middle.metres_per_unit()) @ np.array([1, 1j]))


def _mended(site: Site, layer: Movable, offset: Offset, centres: np.ndarray) -> Move:
    """The keys that undo an offset, in the layer's own CRS and about its own middle."""
    middle, radius_m = _middle(site, layer), max(float(abs(centres - centres.mean()).max()), 1.0)
    places = centres.mean() + np.array([0, radius_m])
    wanted = _from_middle_m(middle, _in_layer(site, middle, places))
    shown = _in_layer(site, middle, places + offset.at(places))
    stored = _from_middle_m(middle, transformed(shown, ~middle.move(layer)))
    factor = complex(np.diff(wanted)[0] / np.diff(stored)[0])
    turn = float(np.angle(factor)) * (abs(np.angle(factor)) * radius_m > _TURN_MATTERS_M)
    stretch = abs(factor) if abs(abs(factor) - 1) * radius_m > _STRETCH_MATTERS_M else 1.0
    shift = wanted[0] - stretch * np.exp(1j * turn) * stored[0]
    return Move((shift.real, shift.imag), np.degrees(turn), stretch).rounded()


def shift_for(site: Site, layer: Movable, shift: complex) -> tuple[float, float]:
    """How much further east and north a layer must go, in its own CRS, to undo a shift."""
    middle = _middle(site, layer)
    moved = np.diff(_from_middle_m(middle, _in_layer(site, middle, np.array([shift, 0]))))
    return round(float(moved[0].real), 2) + 0.0, round(float(moved[0].imag), 2) + 0.0
