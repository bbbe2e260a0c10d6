"""The files of a finished experiment, in a project or from `aerotrait compare`."""

from pathlib import Path

from aerotrait.core.files import write_json
from aerotrait.core.tables import write_csv
from aerotrait.modelling.experiment import Result
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report.experiment_figures import experiment_figures
from aerotrait.report.methods import what_ran
from aerotrait.report.style import Subject, save_figure


def write_results(result: Result, subject: Subject, folder: Path) -> Metrics:
    """Write the metrics, tables and figures, and return the metrics as written."""
    about = {"trait": subject.name, "unit": subject.unit, "simulated": subject.simulated}
    methods = what_ran([run.params for run in result.runs], result.model.final.feature_names)
    metrics = Metrics({**about, **result.metrics, "methods": methods})
    write_json(metrics, folder / "metrics.json")
    tables = {"comparison": result.comparison, "predictions": result.predictions, **result.tables}
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    for name, figure in experiment_figures(metrics, tables, subject):
        save_figure(figure, folder / f"{name}.png", vector=True)
    return metrics
