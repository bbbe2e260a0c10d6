"""The pictures in a map's folder: one for each model and pair, on each flight."""

from collections.abc import Iterator
from pathlib import Path

from geopandas import GeoSeries

from aerotrait.core.parallel import side_by_side
from aerotrait.core.progress import track
from aerotrait.maps.trait_map import PARCELS, TraitMap
from aerotrait.report.field_map import field_map
from aerotrait.report.layers import Layer, layers_of, parcel_layers
from aerotrait.report.style import save_figure


def write_pictures(found: TraitMap, folder: Path) -> None:
    jobs = []
    for title, layer in _of_plots(found) if found.of_plots else _of_parcels(found):
        file = folder / f"{found.file_stem(layer.column, layer.flight)}.png"
        jobs.append((layer, found.outlines[layer.trial], title, file))
    list(track(side_by_side(_draw, jobs), "Drawing maps", len(jobs)))


def _draw(job: tuple[Layer, GeoSeries, str, Path]) -> None:
    layer, plots, title, file = job
    save_figure(field_map(layer, plots, title, layer.origin), file)


def _of_plots(found: TraitMap) -> Iterator[tuple[str, Layer]]:
    for layer in layers_of(found).values():
        if layer.rows[layer.column].count():
            shown = " and ".join(layer.pair) if layer.pair else f"Predicted {layer.column}"
            yield f"{shown}: {layer.trial}, {layer.flight}", layer


def _of_parcels(found: TraitMap) -> Iterator[tuple[str, Layer]]:
    """Each model on the last of the days on which most parcels were clear."""
    layers = list(parcel_layers(found, found.plots[PARCELS].index))
    for name in dict.fromkeys(own.column for own in layers):
        days = [own for own in layers if own.column == name]
        layer = max(days, key=lambda own: (own.rows[own.column].count(), own.date))
        yield f"Mean {name}: {layer.date}", layer
