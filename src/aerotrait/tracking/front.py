"""MLflow's own server, whose first page tells the browser how to show a project.

The UI goes by the browser's storage, not by an experiment's kind. Left alone, it opens on pages
for generative AI, and lists runs folded up and without a score. What the user has chosen stands.
"""

import json
import logging
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from starlette.requests import Request
from starlette.responses import HTMLResponse
from starlette.routing import Route

from aerotrait.tracking import views

_SCRIPT = """
localStorage["mlflow.workflowType_v1"] ??= '"machine_learning"';
localStorage["mlflow.assistant.fab.autoOpenedOnFirstLoad_v1"] ??= "true";
localStorage["_mlflow_model_registry_promo_modal_dismissed_v1"] ??= "true";
for (const [id, own] of Object.entries(%s)) {
  const key = `MLflowLocalStorage-1.1-ExperimentPage-["${id}"]-ReactComponentState`;
  const state = JSON.parse(localStorage[key] ?? "{}");
  const runsExpanded = { ...own.runsExpanded, ...state.runsExpanded };
  // Another project may have had this port, and so this storage.
  const isKnown = localStorage[`aerotrait-${id}`] === own.selectedColumns.join();
  const added = isKnown && state.selectedColumns ? [] : own.selectedColumns;
  const selectedColumns = [...new Set([...added, ...state.selectedColumns ?? []])];
  localStorage[`aerotrait-${id}`] = own.selectedColumns.join();
  localStorage[key] = JSON.stringify({ ...own, ...state, selectedColumns, runsExpanded });
}
"""


def app() -> Any:
    """For uvicorn. The store is the one in MLFLOW_TRACKING_URI."""
    warnings.filterwarnings("ignore", "starlette.middleware.wsgi is deprecated")
    if find_spec("flask_wtf") is None:
        # MLflow tries this import on every search, and other requests trip over it as it fails.
        sys.modules["mlflow.server.auth"] = None  # type: ignore[assignment]
    from mlflow.server.fastapi_app import app as server

    # The UI asks for this on every version's page, and does without.
    handlers = logging.getLogger("mlflow.server.handlers")
    handlers.addFilter(lambda record: "Presigned download is not" not in record.getMessage())
    server.router.routes.insert(0, Route("/", _first_page))
    return server


def _first_page(_: Request) -> HTMLResponse:
    from mlflow.server import app as pages

    page = Path(str(pages.static_folder), "index.html").read_text(encoding="utf-8")
    script = _SCRIPT % json.dumps(first_views(MlflowClient())).replace("<", r"\u003c")
    page = page.replace("<head>", f"<head><script>{script}</script>", 1)
    return HTMLResponse(page, headers={"Cache-Control": "no-store"})


def first_views(client: MlflowClient) -> dict[str, Any]:
    """For each experiment, the columns to show, and its latest training unfolded."""
    found = {}
    for experiment in client.search_experiments():
        own, metric = experiment.experiment_id, experiment.tags.get(views.METRIC_TAG)
        if metric:
            latest = client.search_runs([own], "tags.level = 'experiment'", max_results=1)
            unfolded = {run.info.run_id: True for run in latest}
            found[own] = views.table(metric) | {"runsExpanded": unfolded}
    return found
