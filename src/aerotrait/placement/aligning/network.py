"""Matches between pairs of layers, joined into groups whose layers' offsets are all known."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from aerotrait.core.parallel import parallel_map
from aerotrait.placement.aligning.matching import Match
from aerotrait.placement.aligning.offsets import Offset
from aerotrait.placement.aligning.site import Site


class Node(NamedTuple):
    """A layer of a flight."""

    flight: str
    key: str


Group = dict[Node, Offset]
Matcher = Callable[[Node, Node], Match]
_Link = tuple[Node, Node, Match]

# Two links to each flight keep errors from adding up, and the work linear in flights.
_LINKS, _LOOKED_BACK = 2, 5
_AGREED_PX = 3
_FULL_LEAD = 60


def groups(site: Site, flights: Mapping[str, Sequence[Node]], matched: Matcher) -> list[Group]:
    """`flights` are in order of date, each with its main layer first."""
    links = sorted(_links(list(flights.values()), matched), key=lambda own: -own[2].lead)
    found = {node: {node: Offset()} for nodes in flights.values() for node in nodes}
    kept = [link for link in links if _joined(site, found, link)]
    for main, *others in flights.values():
        for node in others:
            # The layers of a flight are made together, so one that shows nothing stays with it.
            if found[main] is not found[node] and matched(main, node).may_be_in_place:
                kept.append((main, node, Match(Offset(), peak=1)))
                _joined(site, found, kept[-1])
    return [_adjusted(own, kept) for own in {id(own): own for own in found.values()}.values()]


def _links(flights: list[Sequence[Node]], matched: Matcher) -> Iterator[_Link]:
    def clear(node: Node, others: list[Node], most: int) -> list[_Link]:
        found: list[_Link] = []
        for other in others:
            if len(found) < most and (own := matched(other, node)).is_clear:
                found.append((other, node, own))
        return found

    def of_flight(at: int) -> list[_Link]:
        (main, *rest), earlier = flights[at], flights[max(0, at - _LOOKED_BACK) : at][::-1]
        found = clear(main, [own[0] for own in earlier], _LINKS)
        for node in rest:
            near = [*earlier[:1], *flights[at + 1 : at + 2]]
            alike = [other for own in near for other in own if other.key == node.key]
            found += clear(node, [main], 1) or clear(node, alike, _LINKS)
        return found

    for found in parallel_map(of_flight, range(len(flights)), "Matching flights", threads=True):
        yield from found


def _joined(site: Site, found: dict[Node, Group], link: _Link) -> bool:
    """Join two groups. Within one, say whether the link agrees with the stronger ones."""
    first, second, match = link
    one, other = found[first], found[second]
    change = other[second].undone().then(one[first].then(match.offset))
    if one is other:
        return site.distance_m(change, site.centres) <= _AGREED_PX * site.pixel_m
    onto = one[first].then(match.offset).then(other[second].undone())
    for node, offset in other.items():
        one[node], found[node] = onto.then(offset), one
    return True


def _adjusted(group: Group, links: list[_Link]) -> Group:
    """What the links disagree on, shared out by least squares."""
    number = {node: at for at, node in enumerate(group)}
    if not (own := [link for link in links if link[0] in group]):
        return group
    design = sparse.lil_array((len(own), len(group)))
    errors = np.zeros((len(own), 2), complex)
    for row, (first, second, match) in enumerate(own):
        weight = min(match.lead, _FULL_LEAD) ** 0.5
        design[row, number[first]], design[row, number[second]] = -weight, weight
        seen, held = group[first].then(match.offset), group[second]
        errors[row] = weight * (seen.shift - held.shift), weight * (seen.twist - held.twist)
    normal = design.T @ design + 1e-6 * sparse.eye_array(len(group))
    changes = spsolve(normal.tocsc().astype(complex), design.T @ errors).tolist()
    return {
        node: Offset(offset.shift + shift, offset.twist + twist)
        for (node, offset), (shift, twist) in zip(group.items(), changes, strict=True)
    }
