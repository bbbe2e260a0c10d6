"""The `report` stage: the page, and each experiment's accuracy."""

import logging

from aerotrait.core.files import read_json, write_json
from aerotrait.pipeline.reporting.page import write_report
from aerotrait.pipeline.summary import summary
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)


def report(project: ProjectFolder) -> None:
    write_report(project)
    headlines = {
        name: {"simulated": metrics["simulated"], **metrics["nested"]}
        | {key: metrics[key] for key in metrics.keys() & {"new_varieties"}}
        for name in read_json(project / paths.STANDING)
        for metrics in [read_json(project / paths.EXPERIMENTS / name / "metrics.json")]
    }
    write_json(headlines, project / paths.METRICS)
    log.info("%s", summary(project))
