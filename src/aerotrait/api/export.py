"""Plot values for a breeding database: as its upload file, or posted to its server."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from aerotrait.brapi import posting
from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.core.files import adding_to
from aerotrait.core.tables import write_csv
from aerotrait.core.wording import SIMULATED, counted
from aerotrait.datasets.trial import Trial, load_trial
from aerotrait.field.records.exported import Exports
from aerotrait.maps.trait_map import TraitMap
from aerotrait.pipeline.exporting import sending
from aerotrait.pipeline.exporting.files import WRITERS, Upload
from aerotrait.pipeline.exporting.units import UNIT_ID, UNIT_NAME, units_of
from aerotrait.pipeline.exporting.values import Predicted, predictions_of
from aerotrait.pipeline.exporting.variables import variable_for
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import as_list

log = logging.getLogger(__name__)

Names = Sequence[str] | str


@dataclass
class Exported:
    values: pd.DataFrame
    """For each trial, trait and plot: its `value`, `lower` and `upper`, or why it is `left_out`."""
    files: list[Path] = field(default_factory=list)
    open_points: list[str] = field(default_factory=list)
    """What has to be seen to before a database will take the files."""
    changes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """With `post`: the `action` for each value, and what the server had `before`."""
    sent: int = 0

    @property
    def due(self) -> int:
        return int(self.changes["action"].isin(sending.DUE).sum()) if len(self.changes) else 0


def export(
    to: str = "brapi",
    output: Path | str | None = None,
    *,
    maps: Names = (),
    trials: Names = (),
    models: Names = (),
    flights: Names = (),
    variables: Mapping[str, str] | None = None,
    look_up: bool = False,
    doubtful: bool = False,
    post: bool = False,
    confirm: bool | Callable[[str], bool] = False,
    project: Path | str = ".",
) -> Exported:
    """Write the last run's plot values as a breeding database imports them, or post them to it.

    Use it to keep predictions beside a trial's measurements. They go under variables of their own,
    which aerotrait never reads back as measurements.

    Parameters
    ----------
    to : "brapi", "breedbase" or "deltabreed"
        The kind of file: a BrAPI observation table, or one of the two systems' uploads.
    output : path, optional
        A folder; outputs/export by default.
    maps, trials, models : str or list of str, optional
        Only these; all by default.
    flights : str or list of str, optional
        The flight whose values are wanted; each trial's latest by default.
    variables : dict, optional
        By trait, its variable's name in the database, which must mark it as a prediction.
    look_up : bool
        For a file, ask each trial's server for the variables' full names and IDs.
    doubtful : bool
        Include plots unlike the training plots, and trials on which the model is unproven.
    post : bool
        In place of a file, see what the server that each trial came from lacks.
    confirm : bool or callable
        Whether to send that. A callable takes the question, once the changes have been logged.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    Exported
        The `values`, the `files` and any `open_points`; with `post`, the `changes`, how many were
        `due` and how many were `sent`.

    Examples
    --------
    >>> exported = aerotrait.export("breedbase", project="nursery")
    >>> [file.name for file in exported.files]
    ['simulated_SIMULATED_breedbase.xlsx', 'values.csv']
    >>> exported.values["variable"].unique().tolist()
    ['spad predicted by aerotrait']
    """
    if to not in WRITERS:
        raise AerotraitError(f'There is no format "{to}". {suggestion(to, WRITERS)}')
    home, names = ProjectFolder.at(project), variables or {}
    folder = home / paths.EXPORT if output is None else Path(output)
    loaded, found = _read_maps(home, as_list(maps))
    chosen = predictions_of(found, as_list(trials), as_list(models), as_list(flights))
    for trait in names.keys() - (traits := {own.trait for own in chosen}):
        raise AerotraitError(f'No trait "{trait}" is exported. {suggestion(trait, traits)}')
    tables = {own: own.table(doubtful) for own in chosen}
    named = {own: variable_for(own, tables[own], loaded[own.trial], to, names) for own in chosen}
    result = Exported(_values(tables, named))
    uploads = list(_uploads(named, loaded))
    if post or look_up:
        sending.require_one_server(loaded[own.trial] for own in uploads)
    uploads = [sending.looked_up(own, loaded[own.trial]) for own in uploads] if look_up else uploads
    for own in chosen:
        _tell(own, tables[own], named[own].name)
    if not uploads:
        raise AerotraitError("No value can be exported, for the reasons above.")
    with adding_to(folder, home.params().input_files()) as draft:
        write_csv(result.values, draft / "values.csv")
        if post:
            plans = {own: sending.planned(own, loaded[own.trial], home.cache) for own in uploads}
            result.changes = sending.change_table(plans)
            write_csv(result.changes, draft / "to_post.csv")
        for upload in () if post else uploads:
            label = "_SIMULATED" * any(each.found.simulated for each in chosen)
            result.open_points += WRITERS[to](upload, draft / f"{upload.trial}{label}_{to}")
        result.files = sorted(folder / file.name for file in draft.glob("[!.]*"))
    for upload in uploads:
        ids = upload.units[[UNIT_ID, UNIT_NAME]]
        for variable in (own for own in upload.variables if not own.settings.classes):
            Exports(home.cache, upload.trial).add(variable.table["value"], ids)
    if post and result.due:
        log.info("Each of them is in %s.", (folder / "to_post.csv").as_posix())
        if confirm(f"Send {counted(result.due, 'value')}?") if callable(confirm) else confirm:
            for upload, plan in plans.items():
                result.sent += sending.send(upload, loaded[upload.trial], plan, home.cache)
    return result


def _read_maps(home: ProjectFolder, names: list[str]) -> tuple[dict[str, Trial], list[TraitMap]]:
    """As the last run left them, but with the files and servers that the trials have today."""
    params = home.params()
    known = list(params.maps)
    for name in (name for name in names if name not in known):
        raise AerotraitError(f'{paths.PARAMS} has no map "{name}". {suggestion(name, known)}')
    if not known:
        raise AerotraitError(f"{paths.PARAMS} has no map, so no plot has a predicted value.")
    for name in names or known:
        if not (home / paths.MAPS / name / paths.ABOUT_MAP).exists():
            raise AerotraitError(f"The map {name} is not there yet. Run `aerotrait run` first.")
    plans = [MapPlan.read(home, name) for name in names or known]
    wanted = {name: own for plan in plans for name, own in plan.survey.trials.items()}
    trials = {name: load_trial(home, own) for name, own in wanted.items()}
    plots = {name: own.plots for name, own in trials.items()}
    found = [TraitMap.read(home, plan, plots) for plan in plans]
    for model, reason in {m: why for own in found for m, why in own.left_off.items()}.items():
        log.warning("%s is on no map, and is not exported: %s", model, reason)
    today = {n: replace(t, settings=params.trials.get(n, t.settings)) for n, t in trials.items()}
    return today, found


def _values(
    tables: Mapping[Predicted, pd.DataFrame], named: Mapping[Predicted, posting.Variable]
) -> pd.DataFrame:
    blocks = [
        table.reset_index().assign(
            trial=own.trial, variable=named[own].name, model=own.version, flight=own.flight
        )
        for own, table in tables.items()
    ]
    columns = ["trial", "plot_id", "variable", "value", "lower", "upper", "left_out"]
    return pd.concat([pd.DataFrame(), *blocks], ignore_index=True).reindex(
        columns=[*columns, "model", "flight"]
    )


def _uploads(
    named: Mapping[Predicted, posting.Variable], trials: Mapping[str, Trial]
) -> Iterator[Upload]:
    for name, trial in trials.items():
        variables = [v for own, v in named.items() if own.trial == name and len(v.table)]
        if twice := [n for n, count in Counter(v.name for v in variables).items() if count > 1]:
            raise AerotraitError(f'Two traits would go under "{twice[0]}". Give each its own.')
        if variables:
            units, plots = units_of(trial), {p for own in variables for p in own.table.index}
            yield Upload(name, units[units.index.isin(plots)], variables)


def _tell(own: Predicted, table: pd.DataFrame, variable: str) -> None:
    label = f" [{SIMULATED}]" * own.found.simulated
    count = counted(int(table["value"].count()), "plot")
    log.info(
        '%s, "%s": %s, by %s on %s.%s', own.trial, variable, count, own.version, own.flight, label
    )
    for reason, rows in table.groupby("left_out"):
        log.info("  %s left out, as %s: %s.", f"{len(rows):,}", reason, listing(rows.index, 5))
