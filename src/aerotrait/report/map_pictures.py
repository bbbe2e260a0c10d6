"""The pictures of a map: one for each model and pair, on each flight."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.progress import track
from aerotrait.field.plots.layer import in_metres
from aerotrait.maps.plot_map import PlotMap
from aerotrait.report.field_map import field_map
from aerotrait.report.style import Subject, save_figure


def write_pictures(plot_map: PlotMap, folder: Path) -> None:
    flights = list(plot_map.table.groupby("flight", sort=False))
    for flight, rows in track(flights, "Drawing maps", len(flights)):
        for name, figure in _pictures(plot_map, str(flight), rows):
            save_figure(figure, folder / f"{plot_map.file_stem(name, str(flight))}.png")


def _pictures(plot_map: PlotMap, flight: str, rows: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    trial = rows["trial"].iloc[0]
    plots = in_metres(plot_map.trials[trial].plots.geometry[rows["plot_id"]])
    for model in plot_map.models:
        card, name = model.packaged.card, model.column
        if rows[name].notna().any():
            caption = (
                f"{card.name} version {model.version}, data {card.data_digest[:8]}, commit "
                f"{card.commit[:11]}\nNested validation: {card.metrics.accuracy}"
            )
            (found,) = (s.findings for s in plot_map.scores[name] if s.rows.flight == flight)
            if "measured" in found:
                caption += "\n" + textwrap.fill(f"This flight: {found['measured']['summary']}", 110)
            if found["outside_share"] > 0.5:
                caption += (
                    "\nThis flight is unlike the training data: the nested figure does not hold."
                )
            subject = Subject(card.trait_name, card.trait.unit, plot_map.simulated)
            impossible, unusual = (_negated(rows, f"{name}_in_{f}") for f in ("range", "domain"))
            title = f"Predicted {name}: {trial}, {flight}"
            yield name, field_map(plots, rows[name], title, caption, subject, impossible, unusual)
    for first, second in plot_map.pairs:
        if rows[name := f"{first}_{second}_class"].notna().any():
            title = f"{first} and {second}: {trial}, {flight}"
            caption = "High and Low are above and below this field's mean prediction."
            subject = Subject(name, simulated=plot_map.simulated)
            yield name, field_map(plots, rows[name], title, caption, subject)


def _negated(rows: pd.DataFrame, column: str) -> pd.Series | None:
    return ~rows[column].astype("boolean") if column in rows else None
