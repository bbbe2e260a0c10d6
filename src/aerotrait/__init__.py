"""A trait value for every plot of a field trial, from drone mosaics and a field book.

The examples in these docstrings follow `import aerotrait`. Their "nursery" is a simulated project,
made by `aerotrait.init("nursery", example="soybean-traits")` and `Project("nursery").run()`.
"""

import importlib
import os
from typing import Any

# MLflow, DVC and Great Expectations send usage data unless told otherwise before their import.
# These variables are the only switch that they offer, and all that we set for the process.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["DVC_NO_ANALYTICS"] = "1"
os.environ["GX_ANALYTICS_ENABLED"] = "false"

# Each public name, and its module. They load on first use, so that a command starts at once.
_PUBLIC = {
    "AerotraitError": "core.errors",
    "Project": "api.project",
    "add": "api.add",
    "align": "api.align",
    "analyse": "api.analyse",
    "check": "api.check",
    "compare": "api.compare",
    "edit": "api.edit",
    "export": "api.export",
    "grid": "api.grid",
    "records": "api.records",
    "export_model": "api.versions",
    "extract": "api.extract",
    "indices": "api.indices",
    "models": "api.versions",
    "promote": "api.versions",
    "score": "api.score",
    "serve": "api.servers",
    "suggest": "api.score",
    "init": "api.init",
    "run": "api.run",
    "results": "api.results",
    "ui": "api.servers",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__
