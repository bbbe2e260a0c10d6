"""The `train` stage: the search, its files, its MLflow runs and the packaged winner."""

import logging
import math
from dataclasses import asdict

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.errors import about
from aerotrait.core.files import replacing
from aerotrait.datasets.forecasts import forecast_table
from aerotrait.datasets.sample_table import DRONE_SAMPLES, SampleTable
from aerotrait.features.height.tape import METRES, check_against_tape
from aerotrait.features.texture.pixel_sizes import shared_pixel_m
from aerotrait.modelling.experiment import Result, run_experiment
from aerotrait.modelling.samples import FEWEST_PLOTS
from aerotrait.pipeline.identity import card_of, keeps_model
from aerotrait.pipeline.registering.sources import origin_of
from aerotrait.report.experiment_files import write_results
from aerotrait.report.forecast_figure import forecast_figure, forecast_sentence
from aerotrait.report.style import Subject, save_figure
from aerotrait.settings import paths
from aerotrait.settings.plans import SamplesPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CONTENT
from aerotrait.tracking.location import runs_location
from aerotrait.tracking.origin import Origin, now_ms
from aerotrait.tracking.packaged import PackagedModel
from aerotrait.tracking.runs import log_experiment
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)


def train(project: ProjectFolder, name: str) -> None:
    plan, table = TrainingPlan.read(project, name), SampleTable.read(project / paths.SAMPLES / name)
    if keeps_model(project, plan):
        return
    started_ms = now_ms()
    subject = Subject(plan.trait_name, plan.trait.unit, plan.simulated)
    with about(f"Experiment {name}"):
        pixel_m = shared_pixel_m(table.texture_pixels, plan.recipe.texture)
        result, figures = _experiment(project, plan, table, subject)
    result.metrics.update(_tape_check(plan, table))
    with (
        replacing(project / paths.EXPERIMENTS / name) as outputs,
        replacing(project / paths.TRAINED / name) as model,
    ):
        card = card_of(project, plan, table, pixel_m, write_results(result, subject, outputs))
        for title, figure in figures.items():
            save_figure(figure, outputs / f"{title}.png", vector=True)
        trained = _learned_from(project, name, table)
        packaged = PackagedModel(card, result.model, result.predictions, trained)
        packaged.save(model, example=table.features.head(2))
        (origin := _origin(project, name, started_ms)).write(model / CONTENT)
        with open_store(project, runs_location(project)) as store:
            log_experiment(store, card, origin, result, outputs)
    log.info("%s: %s", name, card.metrics.headline)


def _experiment(
    project: ProjectFolder, plan: TrainingPlan, table: SampleTable, subject: Subject
) -> tuple[Result, dict[str, Figure]]:
    """The result, and any figures besides the usual ones."""
    if table.kind != "scenes":
        samples, search = table.samples(plan.trait), table.search(plan.search)
        result = run_experiment(samples, search, plan.seed, project.cache)
        return result, _forecasts(project, plan, table, result, subject)
    from aerotrait.report.upscaling import FieldImages, against_measurements, side_by_side
    from aerotrait.satellite.training import train_on_scenes

    (result, fields), figures = train_on_scenes(project, plan, table), {}
    if len(sources := result.tables["sources"]):
        predictions = result.tables["source_predictions"]
        figures["sources"] = against_measurements(predictions, sources, subject)
    if fields:
        figures["side_by_side"] = side_by_side([FieldImages(*each) for each in fields], subject)
    return result, figures


def _forecasts(
    project: ProjectFolder, plan: TrainingPlan, table: SampleTable, result: Result, subject: Subject
) -> dict[str, Figure]:
    """Add the accuracy by cut-off date to the result, if it is asked for, and give its figure."""
    if table.flights is None:
        return {}
    found = forecast_table(table, plan.trait, plan.search, plan.seed, project.cache)
    if found.empty:
        log.warning("%s: no choice of flights could be validated for forecasts.", plan.name)
        return {}
    found["enough"] &= result.metrics.has_skill
    result.tables["forecasts"], result.metrics["forecast"] = found, forecast_sentence(found)
    log.info("%s: %s", plan.name, result.metrics.forecast)
    return {"forecasts": forecast_figure(found, subject)}


def _origin(project: ProjectFolder, name: str, started_ms: int) -> Origin:
    own = SamplesPlan.read(project, name)
    surveys = [own.survey, *([own.labelling.samples.survey] if own.labelling else [])]
    return origin_of(project, started_ms, *surveys, inputs=own.inputs)


def _learned_from(project: ProjectFolder, name: str, table: SampleTable) -> pd.DataFrame:
    """The records that cannot judge the model. Those behind its labels are among them."""
    if not (drone := project / paths.SAMPLES / name / DRONE_SAMPLES).exists():
        return table.info
    both = pd.concat([table.info, SampleTable.read(drone).info], ignore_index=True)
    again = both.duplicated(["trial", "plot_id", "observed"]) & (both.index >= len(table.info))
    return both[~again]


def _tape_check(plan: TrainingPlan, table: SampleTable) -> dict[str, object]:
    """For a trait that is a length: how the crop's height from the air compares, with no model."""
    air, is_length = table.features.get("height_p95"), plan.trait.unit in METRES
    if air is None or air.count() < FEWEST_PLOTS or plan.trait.classes or not is_length:
        return {}
    found = check_against_tape(air, table.info["observed"], plan.trait.unit)
    log.info(
        "%s: the height from the air less the measured %s averages %+.2f m (RMSE %.2f m, r %.2f).",
        *(plan.name, plan.trait_name, found.bias_m, found.rmse_m, found.r),
    )
    return {"tape": {key: value for key, value in asdict(found).items() if math.isfinite(value)}}
