"""What the page knows of a trial beyond its map: each plot's values, and the season's curves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from aerotrait.datasets.trial import Trial
from aerotrait.field.records.matching import each_visit
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.report.boards import listed, packed_json
from aerotrait.report.layers import Layer, latest_first
from aerotrait.report.style import Subject, decimals_for
from aerotrait.report.variety_figures import FLOWN_LABELS

_CURVE_DIGITS = 4


def varieties_of(trial: Trial) -> pd.Series:
    """By plot. Those that the analysis leaves out have none."""
    names = trial.layout.variety
    return names.mask((names == "") | names.index.isin(trial.excluded()))


def trial_data(
    trial: Trial, layers: Sequence[Layer], curves: pd.DataFrame, dates: pd.DataFrame
) -> dict[str, Any]:
    """`curves` and `dates` are the trial's tables of those names, and may be empty."""
    varieties = varieties_of(trial)
    codes, names = pd.factorize(spelling_keys(varieties))
    plots = {
        "ids": list(varieties.index),
        "curveRows": codes.tolist(),
        "columns": list(_columns(trial, layers, varieties.index)),
        "curves": [_curve(str(t), own, pd.Index(names)) for t, own in _by_trait(curves)],
    }
    heritability = [
        {"name": FLOWN_LABELS.get(str(trait), trait), "dates": list(own["date"])}
        | {"values": listed(own["heritability"], 2)}
        for trait, own in _by_trait(dates)
        if own["heritability"].count()
    ]
    return {"name": trial.name, "heritability": heritability, "plots": packed_json(plots)}


def _by_trait(table: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    return list(table.groupby("trait", sort=False)) if len(table) else []


def _curve(trait: str, rows: pd.DataFrame, varieties: pd.Index) -> dict[str, Any]:
    keyed = rows.assign(variety=spelling_keys(rows["variety"]))
    table = keyed.pivot_table("estimate", "variety", "date").reindex(varieties)
    size = table.abs().max(axis=None)
    decimals = max(_CURVE_DIGITS - 1 - int(np.floor(np.log10(size))), 0) if size > 0 else 0
    return {
        "name": FLOWN_LABELS.get(trait, trait),
        "dates": list(table.columns),
        "values": [listed(table[date], decimals) for date in table],
    }


def _columns(trial: Trial, layers: Sequence[Layer], ids: pd.Index) -> Iterator[dict[str, Any]]:
    """Each model's latest values with their measurements, and then the traits without a model."""
    own = [layer for layer in layers if layer.trial == trial.name and not layer.pair]
    latest = next(latest_first(own), [])
    for layer in latest:
        rows, name = layer.rows.set_index("plot_id").reindex(ids), layer.column
        twins = sum(other.column == name for other in latest) > 1
        dated = sum((other.map, other.column) == (layer.map, name) for other in own) > 1
        label = Subject(name, layer.subject.unit).label + f", map {layer.map}" * twins
        decimals = None if layer.classes else decimals_for(layer.rows[name])
        yield {
            "label": label + f", {layer.date}" * dated,
            "decimals": decimals,
            "value": listed(rows[name], decimals),
            "measured": listed(rows[f"{name}_measured"]),
        }
    for trait in trial.records.table["trait"].unique():
        visits = each_visit(trial.measurements(trait), trial.is_repeated(trait))
        if visits and all(layer.subject.name != trait for layer in latest):
            values, settings = visits[-1]["value"].reindex(ids), trial.traits[trait]
            if settings.classes:
                values = values.map(dict(enumerate(settings.classes)))
            label = Subject(trait, settings.unit).label + ", last visit" * (len(visits) > 1)
            yield {"label": label, "measured": listed(values)}
