"""Variety analyses in MLflow."""

from pathlib import Path

import pandas as pd

from aerotrait.pipeline.registering.sources import origin_of
from aerotrait.pipeline.versioning import data_state, git_commit
from aerotrait.settings.plans import Survey
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.origin import STATES_TAG
from aerotrait.tracking.runs import log_analysis
from aerotrait.tracking.store import open_store

_METRICS = ["heritability", "reliability", "reliability_measured", "cv_percent"]
_FILES = ("varieties", "trials", "selection", "gain", "by_trial", "dates")


def log_tables(
    project: ProjectFolder,
    name: str,
    trials: pd.DataFrame,
    folder: Path,
    simulated: bool,
    survey: Survey,
    started_ms: int,
) -> None:
    """One run, with each trait's heritability and reliability, and the tables in `folder`."""
    several = trials["trial"].nunique() > 1
    labels = trials.get("model", trials["trait"]) + (" " + trials["trial"] if several else "")
    values = trials.reindex(columns=_METRICS).astype(float).set_axis(labels).stack()
    metrics = {f"{metric}_{label}": value for (label, metric), value in values.items()}
    files = [file for own in _FILES if (file := folder / f"{own}.csv").exists()]
    origin = origin_of(project, started_ms, survey, inputs={})
    tags = {"git_commit": git_commit(project), "simulated": str(simulated).lower()}
    tags[STATES_TAG] = data_state(project)
    with open_store(project) as store:
        log_analysis(store, name, metrics, files, origin, tags)
