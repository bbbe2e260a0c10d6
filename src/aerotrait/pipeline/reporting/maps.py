"""The report's still maps, which are also saved for publication, and each flight's findings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.errors import listing
from aerotrait.core.files import read_json
from aerotrait.core.progress import track
from aerotrait.field.plots.layer import in_metres
from aerotrait.pipeline.reporting.data import Shelf
from aerotrait.pipeline.reporting.fields import StoredMap, latest_first
from aerotrait.report.field_map import field_map
from aerotrait.report.page import Block, Picture, Table
from aerotrait.report.relations import paired_values, relation_figure
from aerotrait.report.style import Subject
from aerotrait.report.verdicts import Findings, check_of
from aerotrait.report.viewer import Layer
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.resolved import resolved_maps

MOST_STILLS = 12
_RELATION = (
    "If the predictions correlate more strongly than the measurements, the two models share a "
    "signal such as vigour, and the joint classes overstate how the traits go together."
)


def map_blocks(project: ProjectFolder, maps: Sequence[StoredMap], draft: Path) -> Iterator[Block]:
    allowed = max(MOST_STILLS // max(len(maps), 1), 3)
    for stored in track(maps, "Drawing maps for the report", len(maps)):
        name = stored.plan.name
        texts = [
            f"Every plot's values, and a picture of each flight: {(paths.MAPS / name).as_posix()}"
        ]
        pictures = list(_stills(stored, allowed, Shelf(draft, Path("maps", name))))
        tables = [Table.of("Each flight", found)] if len(found := _findings(stored)) else []
        yield Block(f"Map {name}", texts, pictures, tables, stored.about["simulated"])
    for name in sorted(resolved_maps(project).keys() - {stored.plan.name for stored in maps}):
        files = sorted((paths.MAPS / name).glob("*.png"))[:MOST_STILLS]
        texts = [f"Every parcel's values: {(paths.MAPS / name).as_posix()}"]
        simulated = read_json(paths.MAPS / name / "map.json")["simulated"]
        yield Block(f"Map {name}", texts, [Picture.of(file) for file in files], (), simulated)


def _findings(stored: StoredMap) -> pd.DataFrame:
    rows = [
        {
            "model": column,
            "flight": flight,
            "plots": found["scored"],
            "outside the domain": found["outside"],
            "intervals": _intervals(found),
            "on its own measurements": check_of(found, stored.card(column)),
            "features that moved most": listing(found.get("moved_features", ()), 3),
        }
        for column, model in stored.about["models"].items()
        for flight, found in model["flights"].items()
    ]
    table = pd.DataFrame(rows)
    return table.loc[:, (table != "").any()]


def _intervals(found: Findings) -> str:
    if found["corrected"]:
        return "from this flight"
    return "from training" if found["intervals_hold"] else "DO NOT HOLD"


def _stills(stored: StoredMap, allowed: int, shelf: Shelf) -> Iterator[Picture]:
    """Each trial's latest flight: the pairs of traits, and then each model, as far as allowed."""
    tiers = latest_first(list(stored.layers.values()), stored.plan.survey.flights)
    pairs = {f"{a}_{b}_class": (a, b) for a, b in stored.pairs}
    latest = [layer for tier in tiers[:1] for layer in tier if layer.rows[layer.column].count()]
    joint = [layer for layer in latest if layer.column in pairs][: max(allowed // 4, 1)]
    for layer in [layer for layer in latest if layer.column not in pairs][:allowed]:
        yield _still(stored, layer, layer.column, shelf)
    for layer in joint:
        first, second = pairs[layer.column]
        for column in (first, second):
            yield _still(stored, stored.layers[column, layer.flight], f"{column}_z", shelf)
        yield _still(stored, layer, layer.column, shelf)
        if panels := paired_values(layer.rows, (first, second)):
            units = {name: stored.card(name).trait.unit for name in (first, second)}
            a, b = (Subject(name, unit, layer.simulated) for name, unit in units.items())
            figure = relation_figure(panels, f"{first} and {second}: {layer.flight}", (a, b))
            yield shelf.picture(f"{first}_{second}_correlation.{layer.flight}", figure, _RELATION)


def _still(stored: StoredMap, layer: Layer, column: str, shelf: Shelf) -> Picture:
    # With thousands of outlines the picture is the smaller file.
    figure, vector = _map(stored, layer, column), len(layer.rows) < 1000
    return shelf.picture(f"{column}.{layer.flight}", figure, layer.note, vector)


def _map(stored: StoredMap, layer: Layer, column: str) -> Figure:
    values, is_z = layer.rows[column], column != layer.column
    if layer.classes:
        values = values.astype(pd.CategoricalDtype(layer.classes, layer.ordered))
    name = f"{layer.column} z-score" if is_z else layer.column
    subject = Subject(name, "SD" if is_z else layer.unit, layer.simulated)
    flags = [layer.rows.get(f"{layer.column}_{flag}") for flag in ("in_range", "in_domain")]
    impossible, unusual = (None if own is None else own.astype(float) == 0 for own in flags)
    plots = in_metres(stored.trials[layer.trial].plots.geometry)
    title = f"Predicted {name}: {layer.trial}, {layer.flight}"
    return field_map(plots, values, title, layer.warning, subject, impossible, unusual, is_z)
