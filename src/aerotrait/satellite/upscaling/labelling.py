"""What labels depend on. It is stored beside the samples, so that a change trains anew."""

import shutil
from pathlib import Path

from aerotrait.core.digests import input_digest
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import write_json
from aerotrait.datasets.sample_table import DRONE_SAMPLES, SampleTable
from aerotrait.datasets.scenes import clips_near
from aerotrait.imagery.sentinel.pins import Clip, read_clips
from aerotrait.settings import paths
from aerotrait.settings.plans import SamplesPlan, Survey
from aerotrait.settings.project import ProjectFolder


def flight_clips(project: ProjectFolder, survey: Survey, name: str) -> list[Clip]:
    """The clips that a flight may label, the nearest first."""
    flight, folder = survey.flights[name], project / paths.TRIAL_CLIPS / str(survey.scenes)
    return clips_near(read_clips(folder, flight.trial), flight.date, survey.within_days)


def store_labelling(project: ProjectFolder, plan: SamplesPlan, samples: Path) -> None:
    """`samples` is the folder of all experiments' samples, with the drone's in it already."""
    labelling, survey = plan.labelling, plan.survey
    assert labelling is not None
    if SampleTable.read(samples / labelling.samples.name).kind == "season":
        raise AerotraitError("A model of a whole season cannot label one scene. Use combine: rows.")
    shutil.copytree(samples / labelling.samples.name, samples / plan.name / DRONE_SAMPLES)
    plots = [
        each.trial.plots for each in (labelling.samples.survey.trials | survey.trials).values()
    ]
    used = [
        labelling.settings,
        labelling.search,
        labelling.samples.recipe,
        *survey.flights.values(),
        *plots,
    ]
    stored = {
        "settings": [
            each.model_dump(mode="json", exclude_defaults=True, context=project.relative)
            for each in used
        ],
        "inputs": project.input_digests(*used),
        "clips": {
            name: [input_digest(c.path, project.cache) for c in flight_clips(project, survey, name)]
            for name in survey.flights
        },
    }
    write_json(stored, samples / plan.name / "labelling.json")
