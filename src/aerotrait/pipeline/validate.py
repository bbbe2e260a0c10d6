"""The `validate` stage: a trial's field books, read and checked once."""

import logging

from aerotrait.datasets.trial import store_records, validated_records
from aerotrait.field.plots.layer import excluded_ids, read_plots
from aerotrait.settings.plans import TrialPlan
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def validate(project: ProjectFolder, name: str) -> None:
    plan = TrialPlan.read(project, name)
    plots = read_plots(plan.trial.plots)
    excluded_ids(plan.trial.plots, plan.trial.exclude)
    records = validated_records(project, plan, plots)
    store_records(project, plan, records)
    counts = records.table.groupby("trait", sort=False)["plot_id"].nunique()
    measured = ", ".join(f"{trait} on {count}" for trait, count in counts.items()) or "nothing"
    log.info("%s: %d plots, with %s measured.", name, len(plots), measured)
