"""What aligning could not settle, put as questions that the user can answer."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from aerotrait.core.errors import listing
from aerotrait.placement.aligning.judging import Judgement, Season
from aerotrait.placement.aligning.mending import shift_for
from aerotrait.placement.aligning.network import Node
from aerotrait.placement.aligning.site import REACH_M


@dataclass(frozen=True)
class Doubt:
    """What could not be told, and was left as it is."""

    text: str
    node: Node | None = None
    """The layer to look at."""
    shifts_m: tuple[tuple[float, float], ...] = ()
    """The likeliest moves of its flight."""
    flights: tuple[str, ...] = ()
    is_usual: bool = False
    """Nothing shows a fault, as with a first flight over bare soil."""


def doubts(found: Judgement, movable: Collection[str], trusted: str | None) -> Iterator[Doubt]:
    trial = found.trial
    for node, why in trial.unread.items():
        if node.flight in movable:
            yield Doubt(f"{node.flight}: {why}", flights=(node.flight,))
    is_whole = trial.site.shows(trial.site.centres).all()
    for node in (own for own in trial.blank if own.flight in movable):
        what = (
            f"the trial {trial.name}"
            if is_whole
            else f"the parts of {trial.name} that are compared"
        )
        yield Doubt(
            f"{node.flight}: {trial.layers[node].label} shows nothing of {what}. Check that both "
            "are of the same field, and that each declares its true CRS.",
            flights=(node.flight,),
        )
    for name, why in found.strangers.items():
        if name in movable:
            yield Doubt(f"{name}: {why}", found.flights[name][0], flights=(name,))
    for season in found.seasons:
        names = [node.flight for node in season.mains if node.flight not in found.strangers]
        if {*names} & {*movable} and trusted not in names and (doubt := _doubt(found, season)):
            yield replace(doubt, text=f"{listing(names, 3)}: {doubt.text}", flights=(*names,))


def _doubt(found: Judgement, season: Season) -> Doubt | None:
    site, held = found.trial.site, season.anchor
    node = held.agreeing[len(held.agreeing) // 2]
    trust = f"aerotrait align --trust {node.flight}"
    if node != found.flights[node.flight][0]:
        return Doubt(f"its {node.key} cannot be matched. If it is off, give its shift_m.", node)
    if misfit := held.pattern.misfit:
        return Doubt(
            "the plots are drawn {:.2f} m apart, but the crop repeats every {:.2f} m. Check their "
            "counts and corners, and that the mosaic is of this field.".format(*misfit),
            node,
        )
    if held.plots is None and held.choices:
        layer = found.trial.layers[node]
        offsets = (season.lies[node].against(own) for own in held.choices)
        shifts = tuple(shift_for(site, layer, held.pattern.shift_of(own)) for own in offsets)
        ways = (f"{at}: `{trust} --shift={e:g},{n:g}`" for at, (e, n) in enumerate(shifts, 1))
        text = "the crop fits the plots in several places, whole plots apart. Find the right one "
        return Doubt(f"{text}in the picture, and run {'; or '.join(ways)}.", node, shifts)
    by_hand = f"`{trust} --shift=EAST,NORTH` moves it by so many metres"
    if held.plots is None:
        return Doubt(
            "the flights lie apart, and none shows the plots clearly. Name one that is in place, "
            f"as in `{trust}`; {by_hand} first.",
            node,
        )
    others = (own[0] for name, own in found.flights.items() if name != node.flight)
    is_shared = any(
        np.isin(found.trial.covered(o), found.trial.covered(node)).any() for o in others
    )
    is_unmatched = is_shared and season is not found.seasons[0] and len(season.mains) == 1
    if is_unmatched and not held.pattern.axes:
        return Doubt(
            "neither the plots nor what other flights show can be made out, as on bare soil, on "
            f"another field or over {REACH_M:g} m off. If the picture shows it off, {by_hand}.",
            node,
        )
    if not held.pattern.axes and any(axis.pitch_m for axis in site.axes):
        return Doubt(
            "the plots cannot be made out, as on bare soil, under a closed canopy, among green "
            "alleys, on another field or with wrong counts. If the picture shows them off the "
            f"crop, {by_hand}.",
            node,
            is_usual=True,
        )
    if is_unmatched:
        return Doubt(
            "the plots lie on a crop, but no other flight confirms that it is their own. If the "
            f"picture shows otherwise, {by_hand}.",
            node,
        )
    return None
