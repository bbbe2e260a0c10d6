"""Variety analyses in MLflow."""

from pathlib import Path

import pandas as pd

from aerotrait.pipeline.versioning import git_commit
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.runs import log_analysis
from aerotrait.tracking.store import open_store

_METRICS = ["heritability", "reliability", "reliability_measured", "cv_percent"]
_FILES = ("varieties", "trials", "selection", "gain", "by_trial", "dates")


def log_tables(
    project: ProjectFolder, name: str, trials: pd.DataFrame, folder: Path, simulated: bool
) -> None:
    """One run, with each trait's heritability and reliability, and the tables in `folder`."""
    several = trials["trial"].nunique() > 1
    labels = trials.get("model", trials["trait"]) + (" " + trials["trial"] if several else "")
    values = trials.reindex(columns=_METRICS).astype(float).set_axis(labels).stack()
    metrics = {f"{metric}_{label}": value for (label, metric), value in values.items()}
    files = [file for own in _FILES if (file := folder / f"{own}.csv").exists()]
    with open_store(project) as store:
        log_analysis(store, name, metrics, files, git_commit(project), simulated)
