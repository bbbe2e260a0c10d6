"""How every layer of a trial lies, and which of them are clearly wrong."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from aerotrait.placement.aligning.anchoring import Anchor, anchor
from aerotrait.placement.aligning.network import Group, Node, groups
from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.aligning.pictured import PicturedTrial
from aerotrait.placement.aligning.repeats import MAY_REPEAT, same_mosaic
from aerotrait.placement.aligning.site import REACH_M
from aerotrait.placement.aligning.views import GREEN

# A quarter of a plot, and no less than a steady hand draws to.
_CLEARLY_OFF, _CLEARLY_OFF_M = 0.25, 0.25
# The peak of a smooth field is broad, and its top says little.
_NEARLY = 0.8
_STRONG_LEAD, _NEAR_DAYS = 20, 45
_FAR_BETTER, _SAME_PIXELS = 6, 1.5
_LEAST_CONTRAST, _LEAST_OVERLAP, _ALIKE_PIXELS = 0.05, 0.5, 4
_MEND = "Run `aerotrait align`, or if it is right as it lies, set its check_position: false."


@dataclass(frozen=True)
class Season:
    """Layers that were matched with each other."""

    lies: Group
    mains: list[Node]
    anchor: Anchor


@dataclass(frozen=True)
class Judgement:
    trial: PicturedTrial
    flights: dict[str, list[Node]]
    seasons: list[Season]
    """One, unless some layers match none of the others. The largest is first."""
    strangers: dict[str, str]
    """The flights that show another field, as it seems, and why."""
    repeated: dict[str, str]
    """Likewise those with another date's pixels."""

    def problems(self) -> dict[str, str]:
        """By flight, what is clearly wrong with where it lies."""
        found = self.strangers | self.repeated
        for season in self.seasons:
            for node, text in self._misplaced(season):
                is_main = node == self.flights[node.flight][0]
                subject = "It" if is_main else f"Its {node.key}"
                found.setdefault(node.flight, f"{subject} lies {text}. {_MEND}")
        return {name: found[name] for name in self.flights if name in found}

    def _misplaced(self, season: Season) -> Iterator[tuple[Node, str]]:
        trial, held = self.trial, season.anchor
        for node in sorted(season.lies, key=lambda node: node not in season.mains):
            lies, main = season.lies[node], self.flights[node.flight][0]
            if node not in season.mains and main in season.lies:
                off, direct = lies.against(season.lies[main]), trial.match(main, node)
                fits_as_it_lies = direct.is_clear and direct.unmoved > _NEARLY * direct.peak
                if self._is_far(node, off) and not fits_as_it_lies:
                    yield node, f"{trial.distance_m(node, off):.1f} m off its {main.key}"
            elif held.plots:
                off = lies.against(held.plots)
                is_usual = node in held.agreeing and bool(held.pattern.axes)
                if self._is_far(node, off) and not (is_usual and self._is_on_crop(held, off)):
                    towards = _towards(off.at(trial.covered(node)).mean())
                    yield node, f"{trial.distance_m(node, off):.1f} m off the plots{towards}"
            elif self._is_far(node, off := lies.against(held.usual)):
                yield node, f"{trial.distance_m(node, off):.1f} m from {held.agreeing[0].flight}"
            elif held.nearest:
                off = lies.against(held.nearest)
                if self._is_far(node, off) and not self._is_on_crop(held, off):
                    yield node, f"at least {trial.distance_m(node, off):.1f} m off the plots"

    def _is_far(self, node: Node, off: Offset) -> bool:
        trial, least_m = self.trial, max(_CLEARLY_OFF_M, self.trial.view(node).pixel_m)
        return trial.lost(node, off) > _CLEARLY_OFF and trial.distance_m(node, off) > least_m

    def _is_on_crop(self, held: Anchor, off: Offset) -> bool:
        return held.pattern.beside(off) <= _CLEARLY_OFF


def judge(trial: PicturedTrial, kept: Collection[str] = ()) -> Judgement:
    """The flights that are `kept` will not be moved, so others are brought to them if possible."""
    flights, seasons = trial.readable(), []
    for group in groups(trial.site, flights, trial.match):
        mains = [own[0] for own in flights.values() if own[0] in group] or list(group)
        seasons.append(Season(group, mains, anchor(trial, group, mains, kept)))
    seasons.sort(key=lambda own: -len(own.mains))
    alone = {own.mains[0] for own in seasons if len(own.mains) == 1}
    strangers = dict(_strangers(trial, [own[0] for own in flights.values()], alone))
    trial.keep()
    return Judgement(trial, flights, seasons, strangers, _repeated(trial, flights))


def _repeated(trial: PicturedTrial, flights: dict[str, list[Node]]) -> dict[str, str]:
    """A mosaic that was saved again is another file."""
    seen: dict[str, str] = {}
    found: dict[str, str] = {}
    for node in (node for own in flights.values() for node in own if node.key not in MAY_REPEAT):
        if digest := trial.view(node).digest:
            first = seen.setdefault(digest, node.flight)
            if trial.flights[first].date != trial.flights[node.flight].date:
                found |= same_mosaic(trial.flights, first, node.flight, trial.layers[node].label)
    return found


def _strangers(
    trial: PicturedTrial, mains: list[Node], alone: set[Node]
) -> Iterator[tuple[str, str]]:
    """Flights that match nothing, although those before and after them match each other well."""
    for before, node, after in zip(mains, mains[1:], mains[2:], strict=False):
        days = (trial.flights[after.flight].date - trial.flights[before.flight].date).days
        if days > _NEAR_DAYS or not (node in alone or _is_unlike(trial, before, node, after)):
            continue
        own, other, across = trial.view(node), trial.view(before), trial.match(before, after)
        seen = np.isfinite(own.crop)
        if (
            across.is_clear
            and across.lead >= _STRONG_LEAD
            and own.kind == GREEN
            and own.pixel_m <= _ALIKE_PIXELS * max(other.pixel_m, trial.site.pixel_m / 2)
            and seen[np.isfinite(other.crop)].mean() >= _LEAST_OVERLAP
            and np.ptp(np.quantile(own.crop[seen], [0.1, 0.9])) >= _LEAST_CONTRAST  # not snow
        ):
            yield (
                node.flight,
                f"{trial.layers[node].label} matches neither {before.flight} nor {after.flight}, "
                f"which match each other. It is of another field, or over {REACH_M:g} m off. "
                "Correct the file or give a rough shift_m, and run `aerotrait align`. If it is "
                "right as it lies, set the flight's check_position: false.",
            )


def _is_unlike(trial: PicturedTrial, before: Node, node: Node, after: Node) -> bool:
    """Another field with the same layout matches a little, by its alleys alone."""
    pixels_m = [trial.view(own).pixel_m for own in (before, node, after)]
    if not (before.key == node.key == after.key and max(pixels_m) <= _SAME_PIXELS * min(pixels_m)):
        return False
    best = max(trial.match(before, node).lead, trial.match(node, after).lead)
    return trial.match(before, after).lead > _FAR_BETTER * best


def _towards(shift: complex) -> str:
    if abs(shift) < _CLEARLY_OFF_M:
        return ", turned against them"
    points = [
        "east",
        "north-east",
        "north",
        "north-west",
        "west",
        "south-west",
        "south",
        "south-east",
    ]
    return f", to the {points[round(np.angle(shift, deg=True) / 45) % 8]}"
