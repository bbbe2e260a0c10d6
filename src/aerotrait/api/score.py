"""Scoring flights and choosing plots to measure, at once and outside the pipeline."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import adding_to
from aerotrait.core.tables import write_csv
from aerotrait.field.tables.workbook import write_workbook
from aerotrait.maps.mapping import announce
from aerotrait.pipeline.app_files import write_app_files
from aerotrait.pipeline.at_once import map_now, next_plots, plan_now
from aerotrait.pipeline.map_files import book_to_fill, write_map
from aerotrait.pipeline.planner import Planner
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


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
        Flights or trials in params.yaml, or the values that tags may have, as {"year": 2025}.
    output : path, optional
        A folder for a map's files.
    project : path
        The project's folder; the working folder by default.
    **settings
        A map's other keys in params.yaml, such as `raster` and `recalibrate`.

    Returns
    -------
    DataFrame
        The columns of plots.csv: each plot's value, interval, rank and flags. For plots that a
        model learned from, go by NAME_value.

    Examples
    --------
    >>> plots = aerotrait.score("spad", "march", project="nursery")
    >>> plots.nlargest(3, "spad")[["plot_id", "spad", "spad_lower", "spad_upper"]].shape
    (3, 4)
    """
    home = ProjectFolder.at(project)
    planner = Planner(home, home.params())
    plan = plan_now(planner, {"models": models, "flights": flights, **settings})
    plot_map = map_now(planner, plan)
    if output is not None:
        with adding_to(Path(output), planner.params.input_files()) as draft:
            write_map(plot_map, draft)
        announce(plot_map.result, Path(output))
    return plot_map.table


def suggest(
    flights: Sequence[str] | str,
    count: int | None = None,
    model: str | None = None,
    output: Path | str | None = None,
    *,
    project: Path | str = ".",
    trials: Sequence[str] | str | None = None,
    between: Sequence[str] | None = None,
    r2: float | None = None,
) -> pd.DataFrame:
    """Choose the plots of one trial to measure next, as a field book to fill in.

    Use it before the first measurements, or to correct a model on a new season. The plots are
    spread over what the flights show, away from those that are measured already.

    Parameters
    ----------
    flights : str or list of str
        Flights in params.yaml, or a trial for all of its flights.
    count : int, optional
        How many plots; 20 by default.
    model : str, optional
        Choose the plots that add most to this registered model.
    output : path, optional
        A new .csv or .xlsx file. The files for the Field Book app are written beside it.
    project : path
        The project's folder; the working folder by default.
    trials : str or list of str, optional
        With an entry of `scenes` in place of flights: the trial.
    between : (str, str), optional
        With scenes: the first and last day. By default, the days near the records.
    r2 : float, optional
        In place of `count`, with a `model`: the R² that is wanted on the unmeasured plots.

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
    planner = Planner(home, home.params())
    if output is not None:
        _check_output(Path(output))
    given: dict[str, Any] = {"flights": flights, "trials": trials, "between": between}
    if r2 is not None and (count is not None or model is None):
        raise AerotraitError("To ask for an R², name a model and give no count.")
    given |= {"measure_next": 20 if count is None and r2 is None else count, "wanted_r2": r2}
    plan = plan_now(planner, given | {"models": model})
    trial, plots, traits = next_plots(planner, plan)
    book = book_to_fill(trial, plots, traits)
    if output is None or (book.empty and r2 is not None):
        return book
    if (file := Path(output)).suffix.lower() == ".xlsx":
        write_workbook({"to_measure": book}, file)
    else:
        write_csv(book, file)
    listed = book[["plot_id"]].assign(trial=trial.name, flight=list(plan.survey.flights)[-1])
    for field in write_app_files(listed, {trial.name: trial}, traits, file.parent, file.stem):
        log.info("For the Field Book app: %s, with its .trt file of traits.", field)
    return book


def _check_output(output: Path) -> None:
    if output.suffix.lower() not in (".csv", ".xlsx"):
        raise AerotraitError(f"Cannot write {output}. End its name in .csv or .xlsx.")
    if output.exists():
        raise AerotraitError(f"{output} exists, and may hold measurements. Choose another name.")
