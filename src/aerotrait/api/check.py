"""Every problem in params.yaml and the inputs, found in seconds and reported at once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import replacing
from aerotrait.core.progress import track
from aerotrait.core.wording import SIMULATED
from aerotrait.datasets.joining import is_season, match_records, measured_trials, season_axis
from aerotrait.datasets.trial import Trial, load_trial
from aerotrait.features.indices import pinned
from aerotrait.features.mosaics import Mosaics
from aerotrait.field.plots.layer import in_metres, read_plots
from aerotrait.imagery.describe import describe
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.overview import Overview, overview_of
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.pipeline.planner import Planner, missing_files, unknown_methods
from aerotrait.report.overlay import Overlay, save_picture
from aerotrait.satellite.clipping import describe_scenes
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.layers import Layer

log = logging.getLogger(__name__)

_CLOSE_UP_PLOTS = 9


@dataclass
class Findings:
    notes: list[str] = field(default_factory=list)
    """How the inputs are understood."""
    problems: list[str] = field(default_factory=list)
    """What would stop `dvc repro`, each with its remedy."""
    pictures: list[Path] = field(default_factory=list)

    @contextmanager
    def noting(self, subject: str) -> Iterator[None]:
        """Write down an error and go on."""
        try:
            yield
        except AerotraitError as error:
            if not any(problem.endswith(str(error)) for problem in self.problems):
                self.problems.append(f"{subject}: {error}")


class _Field(Overlay):
    """A trial's plots, with what the pictures of all its flights share."""

    @cached_property
    def centres_m(self) -> pd.DataFrame:
        return in_metres(self.plots).centroid.get_coordinates()

    def ends(self, poor: pd.Index) -> Iterator[gpd.GeoSeries]:
        """The plots around each of the two that lie furthest apart, without the `poor` ones."""
        centres = self.centres_m.drop(poor)

        def distances(at: int) -> pd.Series:
            return pd.Series(
                np.hypot(*(centres.to_numpy() - centres.to_numpy()[at]).T), centres.index
            )

        if len(centres):
            from_start = distances(int(distances(0).argmax()))
            for own in (distances(int(from_start.argmax())), from_start):
                yield self.plots[own.nsmallest(_CLOSE_UP_PLOTS).index]


def check(pictures: bool = True, *, project: Path | str = ".") -> Findings:
    """Find every problem in params.yaml and the inputs, in seconds.

    Use it after adding files or editing settings, before the pipeline runs. It also says how each
    file is understood.

    Parameters
    ----------
    pictures : bool
        Draw the plots over each layer, in outputs/check, to see whether they lie on the crop.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    Findings
        `notes`, `problems` and `pictures`. Problems are returned, not raised.

    Examples
    --------
    >>> found = aerotrait.check(project="nursery")
    >>> found.problems, [picture.name for picture in found.pictures]
    ([], ['march.png'])
    """
    home = ProjectFolder.at(project)
    params, problems = home.inspect()
    found = Findings(problems=problems)
    if params is None:
        return found
    found.problems += [*missing_files(home, params, simulated=False), *unknown_methods(params)]
    if not _present(params) and home.is_simulated(params):
        found.notes.append("The simulated inputs are not there yet: `dvc repro` writes them.")
    with found.noting("features"):
        pinned(params.features)
    planner = Planner(home, params)
    shapes, trials = _check_trials(planner, found)
    fields = {name: _Field(plots) for name, plots in shapes.items()}
    with replacing(home / paths.CHECK) as draft:
        draft.mkdir()
        for name in track(params.flights, "Checking flights", len(params.flights)):
            flown = fields.get(params.flights[name].trial)
            _check_flight(planner, name, flown, found, draft if pictures else None)
            if trial := trials.get(params.flights[name].trial):
                with found.noting(f"Flight {name}"):
                    trial.excluded(params.flights[name].exclude)
    for name, source in params.scenes.items():
        with found.noting(f"Scenes {name}"):
            if _present(source):
                found.notes.append(describe_scenes(name, source, params.features.formulas))
    for name in params.experiments:
        faulty = any(f"experiments.{name}." in problem for problem in problems)
        if not faulty and not params.experiments[name].scenes:
            with found.noting(f"Experiment {name}"):
                _check_experiment(planner, name, trials, found)
    return found


def _present(settings: Settings) -> bool:
    return all(path.exists() for path in settings.input_files())


def _check_trials(
    planner: Planner, found: Findings
) -> tuple[dict[str, gpd.GeoSeries], dict[str, Trial]]:
    shapes, trials = {}, {}
    for name, settings in planner.params.trials.items():
        with found.noting(f"Trial {name}"):
            if _present(settings.plots):
                shapes[name] = read_plots(settings.plots).set_index("plot_id").geometry
                area = in_metres(shapes[name]).area.median()
                found.notes.append(f"Trial {name}: {len(shapes[name])} plots of {area:.3g} m²")
            if _present(settings):
                trials[name] = load_trial(planner.project, planner.trial(name))
                found.notes += _record_notes(trials[name])
    return shapes, trials


def _record_notes(trial: Trial) -> Iterator[str]:
    if excluded := trial.excluded():
        yield f"  excluded: {listing(sorted(excluded))}"
    for name, records in trial.records.table.groupby("trait", sort=False):
        trait, dates = trial.traits[str(name)], records["date"].nunique()
        if trait.classes:
            counts = records["value"].value_counts()
            values = listing(
                f"{counts.get(at, 0)} {label}" for at, label in enumerate(trait.classes)
            )
        else:
            values = f"{records['value'].min():g} to {records['value'].max():g} {trait.unit}"
        visits = f" on {dates} dates" if dates > 1 else ""
        yield f"  {name}: {records['plot_id'].nunique()} plots{visits}, {values}".rstrip()
    for reason, count in trial.records.unused["reason"].value_counts().items():
        yield f"  {count} records are not used: {reason}"


def _check_flight(
    planner: Planner, name: str, flown: _Field | None, found: Findings, folder: Path | None
) -> None:
    project, params = planner.project, planner.params
    flight, views = params.flights[name], {}
    found.notes.append(f"Flight {name}: {flight.trial}, {flight.date}")
    for key, layer in flight.rasters().items():
        if not _present(layer):
            continue
        with found.noting(f"Flight {name}"):
            described = describe(layer, flown.plots if flown else None)
            first, *rest = described.lines()
            found.notes += [f"  {key}: {first}", *(f"  {line}" for line in rest)]
            if flown and described.coverage is not None:
                mosaic = Mosaics(flown.plots, flight, params.features).opened(key)
                poor = described.coverage.index[described.coverage < flight.min_valid]
                lacking = f"; not {listing(poor)}" if len(poor) else ""
                count = len(flown.plots)
                found.notes.append(f"    covers {count - len(poor)} of {count} plots{lacking}")
                if folder:
                    views[key] = _views(layer, mosaic, flown.ends(poor), described.quick_overview)
    if folder and flown and any(views.values()):
        title = f"Flight {name} [{SIMULATED}]" if project.is_simulated(flight) else f"Flight {name}"
        save_picture(flown.sheet(views, title), folder / f"{name}.png")
        found.pictures.append(project / paths.CHECK / f"{name}.png")


def _views(
    layer: Layer, mosaic: Mosaic, ends: Iterator[gpd.GeoSeries], whole: bool
) -> dict[str, Overview]:
    """The field where that is quick to read, and its two ends, where a shift or a turn shows."""
    views = {"whole": overview_of(layer, mosaic, 900)} if whole else {}
    for near in ends:
        views[f"around plot {near.index[0]}"] = overview_of(layer, mosaic, 700, near)
    return views


def _check_experiment(
    planner: Planner, name: str, trials: dict[str, Trial], found: Findings
) -> None:
    flights = planner.params.select_flights(planner.params.experiments[name].flights)
    if not all(planner.params.flights[flight].trial in trials for flight in flights):
        return
    plan = planner.samples(name)
    measured = measured_trials(plan, trials)
    season = is_season(plan, measured)
    if season:
        season_axis(plan, measured)
    joins = [match_records(plan, trial, season) for trial in measured.values()]
    samples, unused = (sum(len(part) for part in parts) for parts in zip(*joins, strict=True))
    plots = sum(matched["plot_id"].nunique() for matched, _ in joins)
    how = "one season" if season else "one row per flight"
    found.notes.append(f"Experiment {name}: {samples} samples from {plots} plots, {how} each")
    for _, left in joins:
        reasons = left["reason"].value_counts().items()
        found.notes += [f"  {count} records are not used: {reason}" for reason, count in reasons]
    if plots < FEWEST_PLOTS:
        raise AerotraitError(
            f"Only {plots} measured plots match its flights ({unused} records do not), and a model "
            f"needs {FEWEST_PLOTS}. Measure more, or check the dates and `within_days`."
        )
