"""The `gather` stage: one table of samples for each experiment."""

import logging
from functools import lru_cache, partial

import pandas as pd

from aerotrait.core.aside import setting_aside
from aerotrait.core.errors import about
from aerotrait.core.files import replacing, write_json
from aerotrait.core.tables import write_csv, write_parquet
from aerotrait.datasets.flight_features import stored_features
from aerotrait.datasets.joining import FeatureSource, match_records, sample_table
from aerotrait.datasets.trial import load_trial
from aerotrait.field.records.readings import UNUSED_COLUMNS
from aerotrait.satellite.upscaling.labelling import store_labelling
from aerotrait.settings import paths
from aerotrait.settings.plans import SamplesPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.varieties.results.slips import record_lines

log = logging.getLogger(__name__)

_FLIGHTS_HELD = 16


def gather(project: ProjectFolder) -> None:
    trials = {plan.name: load_trial(project, plan) for plan in TrialPlan.read_all(project)}
    unused = [trial.records.unused.assign(trial=name) for name, trial in trials.items()]
    # Flights come first: their samples may go on to label scenes.
    plans = sorted(SamplesPlan.read_all(project), key=lambda plan: bool(plan.survey.scenes))
    features_of = lru_cache(_FLIGHTS_HELD)(partial(stored_features, project))
    doubtful: list[pd.DataFrame] = []
    with replacing(project / paths.SAMPLES) as draft, setting_aside(project.cache) as aside:
        source = FeatureSource(features_of, aside)
        write_json([plan.name for plan in plans], draft / "experiments.json")
        for plan in plans:
            with about(f"Experiment {plan.name}"):
                if plan.labelling:
                    store_labelling(project, plan, draft)
                table, dropped = sample_table(match_records(plan, trials), source, doubtful)
            table.write(draft / plan.name)
            unused.append(dropped.assign(experiment=plan.name))
            log.info("%s: %d samples of %d features.", plan.name, *table.features.shape)
        odd = pd.concat([pd.DataFrame(), *doubtful]).drop_duplicates(ignore_index=True)
        write_parquet(odd, draft / paths.DOUBTFUL.name)
    for line in record_lines(odd):
        log.warning("%s", line)
    listed = pd.concat([pd.DataFrame(), *unused])
    write_csv(
        listed.reindex(columns=["experiment", "trial", *UNUSED_COLUMNS]),
        project / paths.UNUSED_RECORDS,
    )
    if len(listed):
        log.info(
            "%d records are not used; %s says why.", len(listed), project / paths.UNUSED_RECORDS
        )
