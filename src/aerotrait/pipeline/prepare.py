"""The stages before `scan`: checking the settings, versioning new inputs and simulating."""

import importlib
import logging
import shutil
from pathlib import Path

from aerotrait.core.digests import code_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, remove_abandoned_drafts, write_json
from aerotrait.examples.studies import simulator_of
from aerotrait.pipeline.dvc_file import (
    GAINED_STAGES,
    complete_ignored,
    complete_pipeline,
    stage_names,
)
from aerotrait.pipeline.versioning import version_inputs
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.simulation import Simulation

log = logging.getLogger(__name__)


def prepare(project: ProjectFolder) -> None:
    """Stop on bad settings, hand new input files to DVC, and write the simulators' plan."""
    params = project.params()
    complete_ignored(project)
    for news in complete_pipeline(project):
        if news != GAINED_STAGES:
            log.info("%s", news)
        elif params.selections:  # DVC has read the file already
            raise AerotraitError(f"{news} Run `dvc repro` again.")
        else:
            log.info("%s They run from the next `dvc repro` on.", news)
    studies = {
        study: {
            "settings": settings.model_dump(mode="json"),
            "seed": params.seed,
            "code": code_digest(simulator_of(study)),
        }
        for study, settings in params.simulate.items()
    }
    for folder in paths.INPUTS:
        (project / folder).mkdir(parents=True, exist_ok=True)
    for folder in (Path("data"), paths.TRAINED.parent, paths.OUTPUTS, paths.CACHE):
        remove_abandoned_drafts(project / folder)
    _forget_former_stages(project)
    version_inputs(project, params.input_files())
    write_json(studies, project / paths.PREPARED)


def _forget_former_stages(project: ProjectFolder) -> None:
    if kept := {folder.name for folder in (project / paths.RECALLED).glob("*")}:
        for name in kept - set(stage_names(project)):
            shutil.rmtree(project / paths.RECALLED / name, ignore_errors=True)


def simulate(project: ProjectFolder, study: str) -> None:
    """Write a study's inputs into the folders that belong to the simulator alone."""
    plan = read_json(project / paths.PREPARED)[study]
    folders: list[Path] = [project / folder / paths.SIMULATED / study for folder in paths.INPUTS]
    simulator = importlib.import_module(simulator_of(study))
    simulator.simulate(Simulation(**plan["settings"]), plan["seed"], *folders)
