"""The report's still maps, which are also saved for publication, and each flight's findings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.maps.findings import Findings
from aerotrait.maps.trait_map import TraitMap
from aerotrait.report.field_map import drawn_columns, field_map
from aerotrait.report.layers import Layer, check_of, latest_first, layers_of
from aerotrait.report.page import Block, Table
from aerotrait.report.relations import paired_values, relation_figure
from aerotrait.report.shelf import Picture, Shelf, drawn
from aerotrait.report.style import Subject

MOST_STILLS = 12
_RELATION = (
    "If the predictions correlate more strongly than the measurements, the two models share a "
    "signal such as vigour, and the joint classes overstate how the traits go together."
)


def plots_block(found: TraitMap, home: Path, n_maps: int, shelf: Shelf) -> Block:
    """One of `n_maps`, which share the room for pictures. `home` is where its own files are."""
    texts = [f"Every plot's values, and a picture of each flight: {home.as_posix()}"]
    texts += _left_off(found)
    pictures = shelf.fill(list(_stills(found, max(MOST_STILLS // n_maps, 3))))
    flights = pd.DataFrame(
        {
            "model": model.column,
            "flight": flight,
            "plots": own.scored,
            "unlike those learned from": own.outside,
            "intervals": _intervals(own),
            "on its own measurements": check_of(own, model.card),
            "features that moved most": listing(own.moved_features or (), 3),
        }
        for model in found.models
        for flight, own in found.findings[model.column].items()
    )
    tables = (
        [Table.of("Each flight", flights.loc[:, (flights != "").any()])] if len(flights) else []
    )
    title = f"Map {found.plan.name}: still pictures, and each flight"
    return Block(title, texts, pictures, tables, found.simulated)


def parcels_block(found: TraitMap, home: Path, pictures: Sequence[Picture]) -> Block:
    texts = [f"Every parcel's values: {home.as_posix()}", *_left_off(found)]
    return Block(f"Map {found.plan.name}", texts, pictures[:MOST_STILLS], (), found.simulated)


def _left_off(found: TraitMap) -> list[str]:
    return [f"{model} is left off: {reason}" for model, reason in found.left_off.items()]


def _intervals(found: Findings) -> str:
    if found.corrected:
        return "from this flight"
    return "from training" if found.intervals_hold else "DO NOT HOLD"


def _stills(found: TraitMap, allowed: int) -> Iterator[partial[Picture]]:
    """Each trial's latest flight: each model, and then the pairs of traits, as far as allowed."""

    def still(layer: Layer, z: bool = False) -> partial[Picture]:
        subject = _by_column(layer)
        if z:
            subject = replace(subject, name=f"{layer.column} z-score", unit="SD")
        title = f"Predicted {subject.name}: {layer.trial}, {layer.flight}"
        plots = found.outlines[layer.trial]
        own = replace(layer, subject=subject, rows=drawn_columns(layer))
        figure = partial(field_map, own, plots, title, layer.warning, z, ids=True)
        name = f"{layer.column}{'_z' if z else ''}.{layer.flight}"
        # With thousands of outlines the picture is the smaller file.
        return drawn(name, figure, layer.note, vector=len(plots) < 1000)

    layers = layers_of(found)
    latest = [
        own for own in next(latest_first(layers.values()), []) if own.rows[own.column].count()
    ]
    yield from map(still, [own for own in latest if not own.pair][:allowed])
    for layer, pair in [(own, own.pair) for own in latest if own.pair][: max(allowed // 4, 1)]:
        first, second = (layers[column, layer.flight] for column in pair)
        yield from (still(first, z=True), still(second, z=True), still(layer))
        if panels := paired_values(layer.rows, pair):
            title = f"{' and '.join(pair)}: {layer.flight}"
            figure = partial(
                relation_figure, panels, title, (_by_column(first), _by_column(second))
            )
            yield drawn(f"{'_'.join(pair)}_correlation.{layer.flight}", figure, _RELATION)


def _by_column(layer: Layer) -> Subject:
    """On one page, two models of one trait have to be told apart."""
    return replace(layer.subject, name=layer.column)
