"""Where on the plots a group of layers belongs, once they are known against each other."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from aerotrait.placement.aligning.network import Group, Node
from aerotrait.placement.aligning.offsets import Offset, middle_of
from aerotrait.placement.aligning.pattern import Laid, Pattern, find_pattern
from aerotrait.placement.aligning.pictured import PicturedTrial
from aerotrait.placement.aligning.views import TALL, kind_of
from aerotrait.placement.aligning.whole_plots import by_edges, by_varieties, places

# Shares of a plot. Plots are drawn by eye, so they are allowed more than flights are.
_AGREED, _ON_THE_CROP = 0.08, 0.16
_LEAST_M = 0.1
_GPS_ERROR_M = 1.7
_DECIDED = 3.0
_MOST_MAIN, _MOST_TALL = 10, 3
_MOST_CHOICES = 3


@dataclass(frozen=True)
class Anchor:
    """Offsets are on the same footing as the group's."""

    plots: Offset | None
    """How a layer lies that is on the plots. None where that is in doubt."""
    agreeing: list[Node]
    """The most main layers that lie as each other."""
    usual: Offset
    """How those lie."""
    pattern: Pattern
    choices: list[Offset] = field(default_factory=list)
    """In doubt, the likeliest places."""
    nearest: Offset | None = None
    """In doubt, the place on a crop that is nearest to `usual`."""


def anchor(trial: PicturedTrial, group: Group, mains: list[Node], kept: Collection[str]) -> Anchor:
    """`mains` are the group's main layers. The flights that are `kept` will not be moved."""
    site = trial.site
    covered = np.unique(np.concatenate([trial.covered(node) for node in mains]))
    middle = complex(covered.mean())
    sets = _agreeing(trial, {node: group[node] for node in mains}, middle)
    weights = [len(own) + len(mains) * any(node.flight in kept for node in own) for own in sets]
    lies = [middle_of([group[node] for node in own], middle) for own in sets]
    first = int(np.argmax(weights))
    is_lead = weights.count(weights[first]) == 1 and (
        2 * weights[first] > len(mains) or weights[first] > 2
    )
    start = lies[first] if is_lead else middle_of(lies, middle)
    season = _season(trial, group, mains, start)
    pattern = find_pattern(site, season, covered)
    found = sets[first], lies[first], pattern
    if not pattern.axes or pattern.misfit:
        return Anchor(lies[first] if is_lead and not pattern.misfit else None, *found)

    near = places(pattern)
    options = [start.then(own.undone()) for own in near]
    beside = np.array([[pattern.beside(own.against(o)) for own in lies] for o in options])
    shares = np.array([len(own) for own in sets]) / len(mains)
    # Flights that agree have one error between them. One that lies on a crop was likely drawn on.
    errors_m = np.array([[abs(own.against(o).at(middle)) for own in lies] for o in options])
    evidence = -(errors_m**2).sum(axis=1) / (2 * _GPS_ERROR_M**2)
    evidence += ((beside <= _ON_THE_CROP) * np.minimum(1 + 6 * shares, 5)).max(axis=1)
    evidence += by_edges(site, pattern, near) + by_varieties(site, season, near, trial.varieties)
    best, *others = np.argsort(-evidence).tolist()
    drawn_on = [
        at
        for at in np.argsort(weights, kind="stable")[::-1].tolist()
        if beside[best, at] <= (_ON_THE_CROP if weights[at] >= min(3, len(mains) / 2) else _AGREED)
    ]
    is_decided = not others or evidence[best] - evidence[others[0]] >= _DECIDED
    if drawn_on and (is_decided or (is_lead and drawn_on[0] == first)):
        return Anchor(lies[drawn_on[0]], *found)
    if is_decided and (is_lead or len(pattern.axes) == 2):
        # The pattern is measured again there, since gaps between plots need not be even.
        again = find_pattern(site, _season(trial, group, mains, options[best]), covered)
        is_same = again.axes == pattern.axes
        return Anchor(options[best].then(again.offset.undone() if is_same else Offset()), *found)
    choices = [options[at] for at in (best, *others)[:_MOST_CHOICES]]
    return Anchor(None, *found, choices, options[int(beside[:, first].argmin())])


def _agreeing(trial: PicturedTrial, lies: Group, middle: complex) -> list[list[Node]]:
    """The layers in sets that lie alike, the largest first."""
    sets: list[list[Node]] = []
    middles: list[Offset] = []
    for node, offset in lies.items():
        gaps = [offset.against(own) for own in middles]
        alike = (
            trial.lost(node, own) <= _AGREED or trial.distance_m(node, own) <= _LEAST_M
            for own in gaps
        )
        if (at := next((at for at, is_alike in enumerate(alike) if is_alike), None)) is None:
            sets.append([node])
            middles.append(offset)
        else:
            sets[at].append(node)
            middles[at] = middle_of([lies[own] for own in sets[at]], middle)
    return sorted(sets, key=len, reverse=True)


def _season(trial: PicturedTrial, group: Group, mains: list[Node], start: Offset) -> list[Laid]:
    """Some views from all through the season, against a place."""
    tall = [
        n
        for n in trial.layers
        if n in group and n not in mains and kind_of(trial.layers[n]) == TALL
    ]
    chosen = [*_spread(mains, _MOST_MAIN), *_spread(tall[len(tall) // 2 :], _MOST_TALL)]
    return [(trial.view(node), group[node].against(start)) for node in chosen]


def _spread(nodes: Sequence[Node], count: int) -> list[Node]:
    chosen = np.linspace(0, len(nodes) - 1, min(count, len(nodes))).round().astype(int)
    return [nodes[at] for at in chosen]
