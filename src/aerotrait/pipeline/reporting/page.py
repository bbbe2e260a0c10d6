"""outputs/report.html, from what the other stages stored."""

from pathlib import Path

from aerotrait.core.errors import listing
from aerotrait.core.files import read_json, replacing
from aerotrait.datasets.trial import load_trial
from aerotrait.pipeline.reporting.data import data_blocks
from aerotrait.pipeline.reporting.experiments import experiment_blocks, write_dvc_plots
from aerotrait.pipeline.reporting.fields import StoredMap
from aerotrait.pipeline.reporting.maps import map_blocks
from aerotrait.pipeline.reporting.models import Standings, left_off, methods_blocks, read_standings
from aerotrait.pipeline.reporting.varieties import variety_blocks
from aerotrait.pipeline.reporting.viewer import viewer_data
from aerotrait.report.page import Page, render
from aerotrait.report.verdicts import verdict
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CONTENT, Card
from aerotrait.tracking.runs import run_of_model
from aerotrait.tracking.store import open_store


def write_report(project: ProjectFolder) -> None:
    """Write the page, its own figures and tables, and the tables of `dvc plots`."""
    standings = read_standings(project)
    with (
        replacing(paths.REPORT) as page,
        replacing(paths.REPORT_FILES) as files,
        replacing(paths.DVC_PLOTS) as plots,
    ):
        files.mkdir()
        page.write_text(render(_page(project, files, standings)), encoding="utf-8", newline="\n")
        write_dvc_plots(plots)
    _attach_figures(project, standings)


def _attach_figures(project: ProjectFolder, standings: Standings) -> None:
    """Each experiment's data go to its latest parent run, and each map to its models' runs."""
    trained = (Card.read(paths.TRAINED / name / CONTENT) for name in read_json(paths.STANDING))
    folders = [(card, f"data/{card.name}") for card in trained]
    folders += [(own.card, f"maps/{name}") for own in standings.values() for name in own.maps]
    if folders := [(card, part) for card, part in folders if (paths.REPORT_FILES / part).is_dir()]:
        with open_store(project) as store:
            for card, part in folders:
                run = run_of_model(store, card)
                store.client.log_artifacts(run, str(paths.REPORT_FILES / part), f"report/{part}")


def _page(project: ProjectFolder, draft: Path, standings: Standings) -> Page:
    plans = TrialPlan.read_all(project)
    trials = {plan.name: load_trial(project, plan) for plan in plans}
    simulated = any(
        project.is_simulated(path) for plan in plans for path in plan.trial.input_files()
    )
    maps = [StoredMap(plan, standings, trials) for plan in MapPlan.read_all(project)]
    notices = list(left_off(project))
    varieties = list(variety_blocks(project, draft))
    if not (standings or notices or varieties):
        notices.append(f"Nothing was trained or mapped: {paths.PARAMS} has no experiments.")
    return Page(
        title=f"Trait report: {listing(trials, 4)}" if trials else "Trait report",
        verdicts=[verdict(standing) for standing in standings.values()],
        notices=notices,
        viewer=viewer_data(maps, trials),
        sections={
            "varieties": varieties,
            "field": list(map_blocks(project, maps, draft)),
            "experiments": list(experiment_blocks(standings)),
            "data": list(data_blocks(project, trials, simulated, draft)),
            "methods": list(methods_blocks(standings)),
        },
    )
