"""Saved views of an experiment's runs, in the form that MLflow's UI keeps them in its tags."""

import json
from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlencode

VIEW_TAG = "mlflow.sharedViewState."
METRIC_TAG = "mlflow.experiment.primaryMetric.name"
CANDIDATES = "candidates"
TRIAL_SCORE = "inner_score"
_NAME = "attributes.`Run Name`"


def table(metric: str) -> dict[str, Any]:
    """The columns that tell runs apart."""
    second = "accuracy" if metric == "kappa" else "rmse"
    columns = [f"metrics.`{name}`" for name in (metric, second, f"random_{metric}")]
    columns += ["params.`validation`", "tags.`in_model`", "attributes.`Dataset`"]
    widths = {_NAME: 290, "attributes.`Dataset`": 200}
    return {"selectedColumns": columns, "columnOrder": [_NAME, *columns], "columnWidths": widths}


def candidates(metric: str) -> dict[str, str]:
    order = {"orderByKey": f"metrics.`{metric}`", "orderByAsc": False}
    state = table(metric) | order | {"searchFilter": "tags.level = 'candidate'"}
    return _tag(CANDIDATES, "Candidates, best first", state)


def tuning(algorithm: str, settings: Iterable[str], digest: str) -> dict[str, str]:
    """An algorithm's trials in one training: all settings side by side, and then each alone."""
    settings, score = list(settings)[:8], {"type": "METRIC", "key": TRIAL_SCORE}
    charts: list[dict[str, Any]] = [
        {"type": "PARALLEL", "selectedParams": settings, "selectedMetrics": [TRIAL_SCORE]},
        *(
            {"type": "SCATTER", "xaxis": {"type": "PARAM", "key": k}, "yaxis": score}
            for k in settings
        ),
    ]
    common = {"metricSectionId": "tuning", "runsCountToCompare": 100, "isGenerated": False}
    state = {
        "searchFilter": f"tags.level = 'trial' AND params.algorithm = '{algorithm}' "
        f"AND tags.digest = '{digest}'",
        "orderByKey": f"metrics.`{TRIAL_SCORE}`",
        "orderByAsc": False,
        "selectedColumns": [f"metrics.`{TRIAL_SCORE}`", *(f"params.`{k}`" for k in settings)],
        "runsHiddenMode": "SHOW_ALL",
        "compareRunCharts": [each | common | {"uuid": f"c{n}"} for n, each in enumerate(charts)],
        "compareRunSections": [{"uuid": "tuning", "name": "Tuning", "display": True, "columns": 2}],
        "isAccordionReordered": True,
    }
    return _tag(f"tuning-{algorithm}", f"Latest tuning of {algorithm}", state)


def links(experiment: str, tags: Mapping[str, str]) -> dict[str, str]:
    """The address of each of these views, by its name."""
    found = {}
    for key, value in tags.items():
        query = {"viewStateShareKey": (view := key.removeprefix(VIEW_TAG))}
        query |= {} if view == CANDIDATES else {"compareRunsMode": "CHART"}
        query |= {"workflowType": "machine_learning"}
        found[json.loads(value)["name"]] = f"#/experiments/{experiment}/runs?{urlencode(query)}"
    return found


def _tag(view: str, name: str, state: Mapping[str, Any]) -> dict[str, str]:
    return {VIEW_TAG + view: json.dumps({"name": name, "createdAt": 0, "state": json.dumps(state)})}
