"""The files of a finished experiment, in a project or from `aerotrait compare`."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.files import write_json
from aerotrait.core.parallel import side_by_side
from aerotrait.core.progress import track
from aerotrait.core.tables import read_output, write_csv
from aerotrait.modelling.experiment import Result
from aerotrait.modelling.results.metrics import FILE, Metrics
from aerotrait.report import accuracy, candidates, importance
from aerotrait.report.candidates import row_labels
from aerotrait.report.methods import what_ran
from aerotrait.report.style import Subject, save_figure

# The tables that are read again. The first have their columns of text by name, and in the others
# those come ahead of the first count.
_BY_NAME = ("predictions", "comparison", "paired_tests", "feature_selection", "forecasts")
_BY_PLACE = ("classes", "sources", "label_agreement", "repeats", "within", "errors_by_tag")
_TEXT = ("trial", "plot_id", "observed", "predicted", "candidate", "group", "algorithm", "feature")


class StoredResults(NamedTuple):
    metrics: Metrics
    tables: dict[str, pd.DataFrame]
    """By the stem of its file: each that the experiment has, of those that the report needs."""


def write_results(result: Result, subject: Subject, folder: Path) -> Metrics:
    """Write the metrics, tables and figures, and return the metrics as written."""
    about = {"trait": subject.name, "unit": subject.unit, "simulated": subject.simulated}
    methods = what_ran([run.params for run in result.runs], result.model.final.feature_names)
    metrics = Metrics({**about, **result.metrics, "methods": methods})
    write_json(metrics, folder / FILE)
    tables = {"comparison": result.comparison, "predictions": result.predictions, **result.tables}
    for name, table in tables.items():
        write_csv(table, folder / f"{name}.csv")
    figures = [(folder / f"{name}.png", own) for name, own in _figures(metrics, tables, subject)]
    list(track(side_by_side(_save, figures), "Drawing", len(figures)))
    return metrics


def _save(job: tuple[Path, partial[Figure]]) -> None:
    file, draw = job
    save_figure(draw(), file, vector=True)


def read_results(folder: Path) -> StoredResults:
    tables = {}
    for name in (*_BY_NAME, *_BY_PLACE):
        if (file := folder / f"{name}.csv").exists() and file.read_bytes().strip():
            labels = row_labels(pd.read_csv(file, nrows=0)) if name in _BY_PLACE else _TEXT
            tables[name] = read_output(file, labels)
    return StoredResults(Metrics.read(folder), tables)


def _figures(
    metrics: Metrics, tables: Mapping[str, pd.DataFrame], subject: Subject
) -> Iterator[tuple[str, partial[Figure]]]:
    """Each figure that an experiment's tables allow, with the stem of its file."""
    drawings = {
        "observed_predicted": (accuracy.observed_predicted, "predictions"),
        "comparison": (candidates.matrices, "comparison"),
        "ablation": (candidates.ablation, "ablation"),
        "selection": (candidates.selection, "selection"),
        "feature_counts": (candidates.feature_counts, "feature_counts"),
        "repeats": (candidates.repeats, "repeats"),
        "errors_by_tag": (accuracy.errors_by_tag, "errors_by_tag"),
    }
    for name, (draw, table) in drawings.items():
        # One row leaves nothing to compare.
        if len(tables.get(table, ())) > 1:
            yield name, partial(draw, tables[table], metrics, subject)
    if "class_curves" in tables:
        curves = tables["class_curves"], tables["classes"]
        yield "class_curves", partial(accuracy.class_curves, *curves, subject)
    if "importance" in tables:
        shuffled = tables["importance"], tables["family_importance"]
        yield "importance", partial(importance.importance, *shuffled, metrics, subject)
    if "shap" in tables:
        yield "shap", partial(importance.shap_summary, tables["shap"], subject)
