"""Scoring flights and choosing plots to measure, at once and outside the pipeline."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, raise_all
from aerotrait.core.files import adding_to
from aerotrait.core.tables import write_csv
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.rows import flight_rows
from aerotrait.datasets.trial import Trial, load_trial
from aerotrait.field.tables.workbook import write_workbook
from aerotrait.maps.mapping import announce, load_models, make_map
from aerotrait.maps.plot_map import PlotMap
from aerotrait.maps.predictions import recipe_features
from aerotrait.modelling.model.sampling import plots_to_measure
from aerotrait.pipeline.map_files import book_to_fill, write_map
from aerotrait.pipeline.planner import Planner
from aerotrait.settings.groups import families_needed
from aerotrait.settings.params import parse_settings
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.maps import Map
from aerotrait.settings.schema.root import Params
from aerotrait.tracking.mirror import refill_all
from aerotrait.tracking.resolving import NAME_A_VERSION, resolve
from aerotrait.tracking.store import open_store


def score(
    models: Sequence[str] | str,
    flights: Sequence[str] | str | dict[str, Any],
    output: Path | str | None = None,
    *,
    project: Path | str = ".",
    **settings: Any,
) -> pd.DataFrame:
    """Apply registered models to flights or scenes now, outside the pipeline.

    Use it for a quick look at a new flight, or at another version of a model. A map in
    params.yaml does the same under version control.

    Parameters
    ----------
    models : str or list of str
        NAME for its champion, NAME@alias or NAME/3.
    flights : str, list of str or dict
        Names in params.yaml, or the values that their tags may have, as {"year": 2025}.
    output : path, optional
        A folder for a map's files.
    project : path
        The project's folder; the working folder by default.
    **settings
        A map's other keys in params.yaml, such as `raster` and `recalibrate`.

    Returns
    -------
    DataFrame
        The columns of plots.csv: each plot's value, interval, rank and flags.

    Examples
    --------
    >>> plots = aerotrait.score("spad", "march", project="nursery")
    >>> plots.nlargest(3, "spad")[["plot_id", "spad", "spad_lower", "spad_upper"]].shape
    (3, 4)
    """
    home = ProjectFolder.at(project)
    params = home.params()
    plot_map = _map(home, _plan(home, params, {"models": models, "flights": flights, **settings}))
    if output is not None:
        with adding_to(Path(output), params.input_files()) as draft:
            write_map(plot_map, draft)
        announce(plot_map.result, Path(output))
    return plot_map.table


def suggest(
    flights: Sequence[str] | str,
    count: int = 20,
    model: str | None = None,
    output: Path | str | None = None,
    *,
    project: Path | str = ".",
) -> pd.DataFrame:
    """Choose the plots of one trial to measure next, as a field book to fill in.

    Use it before the first measurements, or to correct a model on a new season. The plots are
    spread over what the flights show, away from those that are measured already.

    Parameters
    ----------
    flights : str or list of str
        Names in params.yaml.
    count : int
        How many plots.
    model : str, optional
        Prefer plots that are unlike this registered model's training plots.
    output : path, optional
        A new .csv or .xlsx file.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    DataFrame
        The plots, with an empty column for the date and for each trait.

    Examples
    --------
    >>> len(aerotrait.suggest("march", count=12, model="spad", project="nursery"))
    12
    """
    home = ProjectFolder.at(project)
    params = home.params()
    if output is not None:
        _check_output(Path(output))
    plan = _plan(home, params, {"flights": flights, "models": model, "measure_next": count})
    if len(plan.survey.trials) > 1:
        raise AerotraitError("A field book is of one trial. Name flights of one trial.")
    if model:
        plot_map = _map(home, plan)
        (mapped,), scored = plot_map.models, next(iter(plot_map.scores.values()))[-1]
        trial, plots = scored.rows.trial, list(scored.to_measure)
        traits = {mapped.packaged.card.trait_name: mapped.packaged.card.trait}
    else:
        (trial,) = (load_trial(home, own) for own in plan.survey.trials.values())
        plots, traits = _spread(params, plan, trial, count), params.traits
    book = book_to_fill(trial, plots, traits)
    if output is not None and Path(output).suffix.lower() == ".xlsx":
        write_workbook({"to_measure": book}, Path(output))
    elif output is not None:
        write_csv(book, Path(output))
    return book


def _check_output(output: Path) -> None:
    if output.suffix.lower() not in (".csv", ".xlsx"):
        raise AerotraitError(f"Cannot write {output}. End its name in .csv or .xlsx.")
    if output.exists():
        raise AerotraitError(f"{output} exists, and may hold measurements. Choose another name.")


def _plan(project: ProjectFolder, params: Params, settings: dict[str, Any]) -> MapPlan:
    return Planner(project, params).map("now", parse_settings(Map, settings))


def _map(project: ProjectFolder, plan: MapPlan) -> PlotMap:
    with open_store(project) as store:
        refill_all(store)
        resolved = resolve(store, plan.models)
        if all(entry.version is None for entry in resolved):
            raise_all([f"{e.name} cannot be used: {e.reason} {NAME_A_VERSION}" for e in resolved])
        models = load_models(store, resolved)
    return make_map(project, plan, models, resolved)


def _spread(params: Params, plan: MapPlan, trial: Trial, count: int) -> list[str]:
    blocks = []
    for name, flight in plan.survey.flights.items():
        table = recipe_features(trial, name, flight, params.features, families_needed())
        rows = flight_rows(trial, name, flight, table, feature_columns(table))
        blocks.append(rows.features[rows.left_out.isna()].add_prefix(f"{name}."))
    features = pd.concat(blocks, axis=1, join="inner")
    measured = pd.Series(features.index.isin(trial.records.table["plot_id"]), features.index)
    if measured.all():
        raise AerotraitError(
            "Every plot has a record already. Name a model to choose for its trait."
        )
    return list(
        plots_to_measure(features, min(count, (~measured).sum()), measured, None, params.seed)
    )
