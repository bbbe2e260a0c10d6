"""The models that the report speaks of: those on the maps, and each experiment's champion."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aerotrait.core.files import read_json
from aerotrait.core.tables import read_parquet
from aerotrait.report.methods import methods_paragraph
from aerotrait.report.page import Block
from aerotrait.report.verdicts import Standing
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan, SceneMapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CONTENT, Card
from aerotrait.tracking.registry import CHALLENGER, CHAMPION, has_pin
from aerotrait.tracking.resolved import resolved_maps

Standings = dict[tuple[str, int], Standing]


def read_standings(project: ProjectFolder) -> Standings:
    """By model and version, from the copy of the registry."""
    found: Standings = {}
    for name, entries in resolved_maps(project).items():
        for key in dict.fromkeys((e.name, e.version) for e in entries if e.version):
            found[key] = _on_map(project, found.get(key) or _standing(*key), name)
    for name, own in read_json(paths.STANDING).items():
        version = own["aliases"].get(CHAMPION) or own["aliases"].get(CHALLENGER)
        if version and (name, version) not in found:
            found[name, version] = _standing(name, version)
    return dict(sorted(found.items()))


def left_off(project: ProjectFolder) -> Iterator[str]:
    for name, entries in resolved_maps(project).items():
        for entry in (entry for entry in entries if entry.version is None):
            yield f"{entry.reference} is left off map {name}: {entry.reason}"


def _content(name: str, digest: str) -> Path:
    return paths.REGISTRY_COPY / name / digest / CONTENT


def _standing(name: str, version: int) -> Standing:
    index = read_json(paths.REGISTRY_COPY / name / "registry.json")
    tags = {int(number): own["tags"] for number, own in index["versions"].items()}
    champion, latest = (index["aliases"].get(alias) for alias in (CHAMPION, CHALLENGER))
    return Standing(
        card=Card.read(_content(name, tags[version]["digest"])),
        version=version,
        champion=champion,
        pinned=has_pin(index["aliases"], index["tags"]),
        decisions={
            n: tags[n]["decision"] for n in (version, latest) if "decision" in tags.get(n, ())
        },
    )


def _on_map(project: ProjectFolder, standing: Standing, name: str) -> Standing:
    of_plots, about = MapPlan.exists(project, name), read_json(paths.MAPS / name / "map.json")
    flights, (outside, scored) = list(standing.flights), standing.parcels
    columns = [c for c, own in about["models"].items() if own["digest"] == standing.card.digest]
    columns = columns[:1]  # NAME and NAME/3 may be one version, whose plots count once
    if of_plots:
        found = (each for column in columns for each in about["models"][column]["flights"].items())
        # Another map may have the same flight, with or without a correction.
        known = dict(flights)
        flights += [
            (f"{flight} on map {name}" if flight in known else flight, own)
            for flight, own in found
            if known.get(flight) != own
        ]
    else:
        shares = [f"{column}_in_domain_share" for column in columns]
        inside = pd.read_csv(paths.MAPS / name / "parcels.csv", usecols=shares).stack().dropna()
        outside, scored = outside + int((inside < 0.5).sum()), scored + len(inside)
    simulated = (MapPlan if of_plots else SceneMapPlan).read(project, name).simulated
    return replace(
        standing,
        maps=[*standing.maps, name],
        flights=flights,
        parcels=(outside, scored),
        simulated_flights=standing.simulated_flights or simulated,
    )


def methods_blocks(standings: Standings) -> Iterator[Block]:
    for (name, version), own in standings.items():
        trained_on = read_parquet(_content(name, own.card.digest) / "trained.parquet")
        paragraph = methods_paragraph(own.card, version, trained_on)
        yield Block(f"{name}, version {version}", [paragraph], simulated=own.card.simulated)
