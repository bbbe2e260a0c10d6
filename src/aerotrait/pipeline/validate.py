"""The `validate` stage: a trial's field books, read and checked once."""

import logging

from aerotrait.datasets.trial import validate_trial
from aerotrait.settings.plans import TrialPlan
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def validate(project: ProjectFolder, name: str) -> None:
    records = validate_trial(project, TrialPlan.read(project, name))
    counts = records.table.groupby("trait", sort=False)["plot_id"].nunique()
    measured = ", ".join(f"{trait} on {count}" for trait, count in counts.items()) or "nothing"
    log.info("%s: %d plots, with %s measured.", name, len(records.tags), measured)
