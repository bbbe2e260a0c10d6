"""The `report` stage: it loads what the other stages stored, and writes the page."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pandas as pd

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import listing
from aerotrait.core.files import replacing, write_json
from aerotrait.core.progress import track
from aerotrait.core.tables import read_parquet
from aerotrait.datasets.trial import Trial, load_trial
from aerotrait.maps.trait_map import TraitMap
from aerotrait.pipeline.reporting.deciding import Deciding
from aerotrait.pipeline.reporting.field_view import field_view
from aerotrait.pipeline.reporting.models import read_standings
from aerotrait.pipeline.reporting.overview import write_overview
from aerotrait.pipeline.reporting.rankings import read_rankings
from aerotrait.pipeline.reporting.summary import summary
from aerotrait.pipeline.reporting.top import top_lines
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.pipeline.selecting.workbooks import SHOWN, WORKBOOK
from aerotrait.report.dvc_plots import write_dvc_plots
from aerotrait.report.experiment_files import StoredResults, read_results
from aerotrait.report.model_cards import model_card
from aerotrait.report.page import Block, Page, render, room_left
from aerotrait.report.rankings import Ranking
from aerotrait.report.sections import data, experiments, fields, varieties
from aerotrait.report.shelf import Picture, Shelf
from aerotrait.report.standings import Standing
from aerotrait.report.verdicts import trait_verdicts
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan, SceneMapPlan, TrainingPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CONTENT, Card
from aerotrait.tracking.resolved import copy_of_model, latest_trainings
from aerotrait.tracking.runs import run_of_model
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)


def report(project: ProjectFolder) -> None:
    """Write the page, its own figures and tables, and what `dvc plots` and `dvc metrics` show."""
    trials = {plan.name: load_trial(project, plan) for plan in TrialPlan.read_all(project)}
    maps = read_maps(project, trials)
    standings = list(read_standings(project, maps).values())
    names = [latest.name for latest in latest_trainings(project)]
    results = {name: read_results(project / paths.EXPERIMENTS / name) for name in names}
    with (
        replacing(project / paths.REPORT) as file,
        replacing(project / paths.REPORT_FILES) as files,
        replacing(project / paths.DVC_PLOTS) as plots,
    ):
        files.mkdir()
        shelf, rankings = Shelf(files, paths.REPORT_FILES), read_rankings(project, trials)
        deciding = Deciding(project, trials, maps, rankings)
        verdicts = trait_verdicts(standings, rankings)
        write_json({own.name: own.sentence for own in verdicts}, files / paths.VERDICTS.name)
        write_json(list(top_lines(rankings)), files / paths.TOP_VARIETIES.name)
        sections = {
            "field": list(_fields(project, maps, shelf)),
            "analysis": list(_analyses(project, rankings)),
            "experiments": list(_experiments(project, results, standings)),
            "data": list(_data(project, trials, deciding.unused, shelf)),
            "methods": list(_methods(project, standings)),
        }
        page = Page(
            f"Trait report: {listing(trials, 4)}" if trials else "Trait report",
            about=deciding.about,
            trials=len(trials),
            notices=_notices(maps, is_empty=not (standings or sections["analysis"])),
            choices=deciding.choices,
            verdicts=verdicts,
            cautions=deciding.cautions,
            chores=deciding.chores(shelf),
            cards=list(map(model_card, standings)),
            sections=sections,
            data=deciding.data,
        )
        page = replace(page, viewer=field_view(project, trials, maps, room_left(page)))
        file.write_text(render(page), encoding="utf-8", newline="\n")
        write_dvc_plots(results, plots)
    _attach_figures(project, names, standings)
    write_json(
        {name: own.metrics.in_short for name, own in results.items()}, project / paths.METRICS
    )
    write_overview(project, trials, maps, rankings)
    log.info("%s", summary(project))


def read_maps(project: ProjectFolder, trials: Mapping[str, Trial]) -> list[TraitMap]:
    plots = {name: trial.plots for name, trial in trials.items()}
    plans = MapPlan.read_all(project) + SceneMapPlan.read_all(project)
    return [TraitMap.read(project, plan, plots) for plan in sorted(plans, key=lambda p: p.name)]


def _pictures(project: ProjectFolder, home: Path) -> dict[str, Picture]:
    return {png.stem: Picture.of(png, home) for png in sorted((project / home).glob("*.png"))}


def _notices(maps: Sequence[TraitMap], is_empty: bool) -> list[str]:
    notices = [
        f"{model} is left off map {found.plan.name}: no version of it is fit for use."
        for found in maps
        for model in found.left_off
    ]
    return notices or ["Nothing was trained or mapped: params.yaml has no experiments."] * is_empty


def _analyses(project: ProjectFolder, rankings: Iterable[Ranking]) -> Iterator[Block]:
    for own in rankings:
        if own.home:
            shown = read_parquet(project / own.home / SHOWN)
            yield varieties.selection_block(own, shown, own.home / WORKBOOK)
    for folder, said in analysed(project).items():
        if (home := project.relative(folder)).parent == paths.TRIALS:
            traits = read_parquet(folder / paths.ANALYSIS / "summaries.parquet")
            season = _pictures(project, home).get("season")
            yield varieties.trial_block(home, said["lines"], traits, season, said["simulated"])


def _fields(project: ProjectFolder, maps: Sequence[TraitMap], shelf: Shelf) -> Iterator[Block]:
    of_plots = [found for found in maps if found.of_plots]
    for found in track(of_plots, "Drawing maps for the report", len(of_plots)):
        name = found.plan.name
        yield fields.plots_block(found, paths.MAPS / name, len(of_plots), shelf / "maps" / name)
    for found in (found for found in maps if not found.of_plots):
        home = paths.MAPS / found.plan.name
        yield fields.parcels_block(found, home, list(_pictures(project, home).values()))


def _experiments(
    project: ProjectFolder, results: Mapping[str, StoredResults], standings: Sequence[Standing]
) -> Iterator[Block]:
    for latest in latest_trainings(project):
        home, own = paths.EXPERIMENTS / latest.name, results[latest.name]
        yield experiments.experiment_block(latest, own, _pictures(project, home), home, standings)


def _data(
    project: ProjectFolder, trials: Mapping[str, Trial], unused: pd.DataFrame, shelf: Shelf
) -> Iterator[Block]:
    if trials:
        simulated = project.is_simulated(*(trial.settings for trial in trials.values()))
        yield data.field_books_block(trials, unused, paths.UNUSED_RECORDS, simulated)
    jobs = [
        partial(data.measurements_block, plan, str(folder), input_digest(folder))
        for plan in TrainingPlan.read_all(project)
        for folder in [project / paths.SAMPLES / plan.name]
    ]
    yield from (shelf / "data").fill(jobs)


def _methods(project: ProjectFolder, standings: Iterable[Standing]) -> Iterator[Block]:
    for own in standings:
        content = copy_of_model(project, own.card.name, own.card.digest) / CONTENT
        yield experiments.methods_block(own, read_parquet(content / "trained.parquet"))


def _attach_figures(
    project: ProjectFolder, names: Iterable[str], standings: Iterable[Standing]
) -> None:
    """Each experiment's data go to its latest parent run, and each map to its models' runs."""
    parts = [(Card.read(project / paths.TRAINED / n / CONTENT), f"data/{n}") for n in names]
    parts += [(own.card, f"maps/{name}") for own in standings for name in own.maps]
    files = project / paths.REPORT_FILES
    if parts := [(card, part) for card, part in parts if (files / part).is_dir()]:
        with open_store(project) as store:
            for card, part in parts:
                run = run_of_model(store, card)
                store.attach(run, files / part, f"report/{part}", only=(".png", ".svg"))
