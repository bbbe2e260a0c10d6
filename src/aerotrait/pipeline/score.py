"""Registered models applied to every plot: the `score` stage."""

from itertools import zip_longest
from pathlib import Path

from aerotrait.maps.mapping import announce, drafting, make_map
from aerotrait.maps.plot_map import PlotMap
from aerotrait.pipeline.map_files import write_map
from aerotrait.pipeline.selecting.tracked import log_tables
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.origin import now_ms
from aerotrait.varieties.analysis import Analysis


def score_map(project: ProjectFolder, name: str) -> None:
    plan, started_ms = MapPlan.read(project, name), now_ms()
    with drafting(project, name) as (models, resolved, draft):
        plot_map = make_map(project, plan, models, resolved)
        write_map(plot_map, draft)
        _keep_analyses(project, plot_map, draft, started_ms)
    announce(plot_map.result, project / paths.MAPS / name)


def _keep_analyses(
    project: ProjectFolder, plot_map: PlotMap, folder: Path, started_ms: int
) -> None:
    """For MLflow, and for the selections, which go by today's units and classes.

    The traits share their files. Only a trait's second model needs a second folder.
    """
    today = next(iter(plot_map.plan.survey.trials.values())).traits
    by_trait: dict[str, list[Analysis]] = {}
    for _, found in sorted(plot_map.analyses.items()):
        ((name, then),) = found.traits.items()
        if name in today and (today[name].unit, today[name].classes) == (then.unit, then.classes):
            by_trait.setdefault(name, []).append(found.analysis)
    for number, parts in enumerate(zip_longest(*by_trait.values()), 1):
        Analysis.joined(filter(None, parts)).write(folder / paths.ANALYSIS / str(number))
    if plot_map.analyses:
        trials = plot_map.variety_table("trials")
        name, survey = f"map {plot_map.plan.name}", plot_map.plan.survey
        log_tables(project, name, trials, folder, plot_map.simulated, survey, started_ms)
