"""What the report's map is made from: maps, analyses, and a picture of each flight."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from aerotrait.core.digests import code_digest, digest_of
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, write_json
from aerotrait.core.parallel import side_by_side
from aerotrait.core.progress import track
from aerotrait.core.recalling import recalled
from aerotrait.datasets.flight_features import plots_under, shared_plots
from aerotrait.datasets.trial import Trial
from aerotrait.field.plots.layer import has_shapes, read_plots
from aerotrait.maps.trait_map import PARCELS, TraitMap
from aerotrait.report import backdrops
from aerotrait.report.backdrops import Backdrop, imagery_of, read_backdrop, season_pictures
from aerotrait.report.field_frame import FieldFrame
from aerotrait.report.layers import Layer, analysed_layers, layers_of, parcel_layers
from aerotrait.report.viewer import Field, viewer_data
from aerotrait.settings import paths
from aerotrait.settings.plans import AnalysisPlan, SceneMapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.layers import Layer as Imagery
from aerotrait.settings.schema.trials import Buffer, PlotLayer
from aerotrait.varieties.analysis import Analysis

log = logging.getLogger(__name__)

Flown = dict[str, tuple[Flight, Imagery]]


def field_view(
    project: ProjectFolder, trials: Mapping[str, Trial], maps: Sequence[TraitMap], room: int
) -> dict[str, Any] | None:
    """`room` is how many bytes the page has left."""
    plans = AnalysisPlan.read_all(project)
    flights = {n: f for own in (*(m.flights for m in maps), *(p.flights for p in plans))
               for n, f in own.items()}  # fmt: skip
    flown = {name: _flown(trial, flights) for name, trial in trials.items()}
    fields = {name: Field(own.plots, flights=len(flown[name])) for name, own in trials.items()}
    layers = [layer for found in maps if found.of_plots for layer in layers_of(found).values()]
    layers += [layer for plan in plans for layer in _analysed(project, plan, trials[plan.name])]
    for found in maps:
        if isinstance(plan := found.plan, SceneMapPlan):
            whole = plan.settings.parcels.model_copy(update={"buffer_m": Buffer()})
            name, parcels = f"{plan.name} ({PARCELS})", read_plots(whole).set_index("plot_id")
            fields[name] = Field(parcels, of_parcels=True)
            layers += [replace(own, trial=name) for own in parcel_layers(found, parcels.index)]

    def pictures(name: str, each: int) -> list[dict[str, Any]]:
        own = flown.get(name)
        return _pictures(trials[name], own, fields[name].frame, each) if own else []

    return viewer_data(fields, layers, pictures, room)


def _flown(trial: Trial, flights: Mapping[str, Flight]) -> Flown:
    """The flights that there can be a picture of, by date."""
    own = [(f.date, n) for n, f in flights.items() if f.trial == trial.name]
    found = {n: (flights[n], shown) for _, n in sorted(own) if (shown := imagery_of(flights[n]))}
    return found if has_shapes(trial.plots) else {}


def _analysed(project: ProjectFolder, plan: AnalysisPlan, trial: Trial) -> Iterator[Layer]:
    folder = project / paths.TRIALS / plan.name / paths.ANALYSIS
    if not (folder / "plots.parquet").exists():
        return iter(())
    return analysed_layers(Analysis.read(folder), trial.plots.index, trial.traits, plan.simulated)


def _pictures(trial: Trial, flown: Flown, frame: FieldFrame, room: int) -> list[dict[str, Any]]:
    """Both steps are cached: a mosaic may have to be read whole, and a season packs slowly."""
    cache = trial.project.cache / "backdrops"
    files = {}
    for name, (_, shown) in flown.items():
        with _or_no_picture(name):
            files[name] = cache / _key(trial, shown)
    due = [(name, *flown[name], file) for name, file in files.items() if not file.exists()]
    stored = side_by_side(partial(_store_backdrop, trial.settings.plots, frame), due)
    list(track(stored, f"Picturing {trial.name}", len(due)))
    found = {name: file for name, file in files.items() if file.exists()}
    (season,) = recalled([partial(_packed, trial.name, list(map(str, found.values())), room)])
    return [
        {"flight": name, "date": str(flown[name][0].date), "boxes": frame.boxes, **own}
        for name, own in zip(found, season, strict=True)
    ]


def _packed(trial: str, files: list[str], room: int) -> list[dict[str, Any]]:
    """The files are named by their digests."""
    kept = [Backdrop(**read_json(Path(file))) for file in files]
    return list(track(season_pictures(kept, room), f"Packing {trial}", len(kept)))


def _store_backdrop(
    layer: PlotLayer, frame: FieldFrame, job: tuple[str, Flight, Imagery, Path]
) -> None:
    name, flight, shown, file = job
    with _or_no_picture(name):
        plots = plots_under(layer, flight, shared_plots).set_index("plot_id").geometry
        write_json(read_backdrop(shown, plots, frame).model_dump(), file)


@contextmanager
def _or_no_picture(name: str) -> Iterator[None]:
    try:
        yield
    except AerotraitError as error:
        log.warning("The report has no picture of flight %s. %s", name, error)


def _key(trial: Trial, shown: Imagery) -> str:
    project, inputs = trial.project, (shown, trial.settings.plots)
    settings = [project.digest(own) for own in inputs]
    return digest_of(settings, project.input_digests(*inputs), code_digest(backdrops.__name__))
