"""The stages before `scan`: checking the settings, versioning new inputs and simulating."""

import importlib
from pathlib import Path

from aerotrait.core.digests import code_digest
from aerotrait.core.files import read_json, remove_abandoned_drafts, write_json
from aerotrait.examples.studies import simulator_of
from aerotrait.pipeline.dvc_file import complete_ignored, complete_pipeline
from aerotrait.pipeline.versioning import version_inputs
from aerotrait.settings import paths
from aerotrait.settings.params import load_params
from aerotrait.settings.schema.simulation import Simulation
from aerotrait.settings.simulated import SIMULATED


def prepare() -> None:
    """Stop on bad settings, hand new input files to DVC, and write the simulators' plan."""
    params = load_params()
    complete_ignored()
    complete_pipeline(needed=bool(params.selections))
    studies = {
        study: {
            "settings": settings.model_dump(mode="json"),
            "seed": params.seed,
            "code": code_digest(simulator_of(study)),
        }
        for study, settings in params.simulate.items()
    }
    for folder in paths.INPUTS:
        folder.mkdir(parents=True, exist_ok=True)
    for folder in (Path("data"), paths.TRAINED.parent, paths.OUTPUTS, paths.CACHE):
        remove_abandoned_drafts(folder)
    version_inputs(params.input_files())
    write_json(studies, paths.PREPARED)


def simulate(study: str) -> None:
    """Write a study's inputs into the folders that belong to the simulator alone."""
    plan = read_json(paths.PREPARED)[study]
    folders: list[Path] = [folder / SIMULATED / study for folder in paths.INPUTS]
    simulator = importlib.import_module(simulator_of(study))
    simulator.simulate(Simulation(**plan["settings"]), plan["seed"], *folders)
