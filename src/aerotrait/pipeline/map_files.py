"""The files of a map: its results, the tables that follow from them, pictures and rasters."""

from itertools import chain
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, about
from aerotrait.datasets.trial import Trial
from aerotrait.field.plots.places import design_columns
from aerotrait.field.tables.workbook import field_book_template
from aerotrait.maps.mosaic_map import write_raster_map
from aerotrait.maps.plot_map import PlotMap
from aerotrait.pipeline.app_files import write_app_files
from aerotrait.pipeline.selecting.workbooks import ESTIMATE_TABLES, write_tables
from aerotrait.pipeline.sheets.of_plots import errors_of, map_sheet
from aerotrait.pipeline.sheets.of_varieties import analysis_sheet
from aerotrait.pipeline.sheets.readable import Sheet, write_sheets
from aerotrait.settings.schema.raster_maps import RasterMap
from aerotrait.settings.schema.traits import Trait


def write_map(plot_map: PlotMap, folder: Path) -> None:
    from aerotrait.report.map_pictures import write_pictures  # it imports Matplotlib

    plot_map.result.write(folder)
    decisions = {
        "ranking": plot_map.ranking,
        **{name: plot_map.variety_table(name) for name in ESTIMATE_TABLES},
        "learning_curve": plot_map.learning_curves,
        "to_measure": _to_measure(plot_map),
    }
    _write_workbook(plot_map, write_tables(decisions, folder), folder / "plots.xlsx")
    write_app_files(decisions["to_measure"], plot_map.trials, _traits(plot_map), folder)
    write_pictures(plot_map.result, folder)
    if raster := plot_map.plan.settings.raster:
        _write_rasters(plot_map, raster, folder)


def _write_workbook(plot_map: PlotMap, tables: dict[str, pd.DataFrame], target: Path) -> None:
    sheets = {"plots": map_sheet(plot_map.result, _with_design(plot_map))}
    for name, table in tables.items():
        if name == "ranking":
            sheets[name] = Sheet.of(name, table, table["model"].map(errors_of(plot_map.result)))
        else:
            sheets[name] = analysis_sheet(name, table, tables.get("varieties", pd.DataFrame()))
    origins = pd.DataFrame(
        {"column": model.column, **model.origin(), "accuracy": model.card.metrics.headline}
        for model in plot_map.models
    )
    versions = [{s.findings.adapted or "" for s in own} - {""} for own in plot_map.scores.values()]
    if any(versions):
        origins["adapted"] = [", ".join(sorted(own)) for own in versions]
    write_sheets(sheets | {"models": Sheet.of("models", origins)}, target)


def _write_rasters(plot_map: PlotMap, settings: RasterMap, folder: Path) -> None:
    if (survey := plot_map.plan.survey).scenes:
        raise AerotraitError("`raster` maps flights. For rasters of scenes, use `scene_maps`.")
    for model in plot_map.models:
        for scored in plot_map.scores[model.column]:
            trial, flight = scored.rows.trial, scored.rows.flight
            season = model.card.season_axis
            flights = survey.flights_of(trial.name) if season else {flight: survey.flights[flight]}
            target = folder / f"{plot_map.result.file_stem(model.column, flight)}.tif"
            adjust, tags = scored.correction, {"version": str(model.version)}
            if scored.findings.adapted:
                tags["adapted"] = scored.findings.adapted
            with about(f"Model {model.reference}"):
                write_raster_map(model.packaged, trial, flights, settings, target, adjust, tags)


def _traits(plot_map: PlotMap) -> dict[str, Trait]:
    return {m.card.trait_name: m.card.trait for m in plot_map.models}


def _to_measure(plot_map: PlotMap) -> pd.DataFrame:
    """One field book for all the models: a walk through the field measures every trait."""
    wanted: dict[tuple[str, str], list[str]] = {}
    for each in chain(*plot_map.scores.values()):
        wanted.setdefault((each.rows.trial.name, each.rows.flight), []).extend(each.to_measure)
    traits = _traits(plot_map)
    books = [
        book_to_fill(plot_map.trials[trial], plots, traits).assign(trial=trial, flight=flight)
        for (trial, flight), plots in wanted.items()
        if plots
    ]
    return pd.concat([pd.DataFrame(), *books], ignore_index=True)


def book_to_fill(trial: Trial, plots: list[str], traits: dict[str, Trait]) -> pd.DataFrame:
    chosen = trial.plots[trial.plots.index.isin(plots)].reset_index()
    today = {name: trial.traits.get(name, own) for name, own in traits.items()}
    return field_book_template(chosen, today)


def _with_design(plot_map: PlotMap) -> pd.DataFrame:
    """The plots with the columns that mixed-model software needs, ahead of their values."""
    blocks = []
    designs = {name: design_columns(trial.plots) for name, trial in plot_map.trials.items()}
    for flight, rows in plot_map.table.groupby("flight", sort=False):
        own = plot_map.plan.survey.flights[str(flight)]
        design = designs[own.trial].loc[rows["plot_id"]].set_axis(rows.index).assign(**own.tags)
        blocks.append(design[design.columns.difference(rows.columns, sort=False)])
    table = plot_map.result.shown
    return pd.concat([table.iloc[:, :3], pd.concat(blocks), table.iloc[:, 3:]], axis=1)
