"""The `report` stage: the page, and each experiment's accuracy."""

import logging

from aerotrait.core.files import read_json, write_json
from aerotrait.pipeline.reporting.page import write_report
from aerotrait.pipeline.summary import results
from aerotrait.settings import paths

log = logging.getLogger(__name__)


def report() -> None:
    write_report()
    headlines = {
        name: {"simulated": metrics["simulated"], **metrics["nested"]}
        | {key: metrics[key] for key in metrics.keys() & {"new_varieties"}}
        for name in read_json(paths.STANDING)
        for metrics in [read_json(paths.EXPERIMENTS / name / "metrics.json")]
    }
    write_json(headlines, paths.METRICS)
    log.info("%s", results())
