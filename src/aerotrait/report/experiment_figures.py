"""Which figures an experiment gets, and how to read each."""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.modelling.results.metrics import Metrics
from aerotrait.report import accuracy, candidates, importance
from aerotrait.report.style import Subject

CAPTIONS = {
    "observed_predicted": "Each plot as predicted by a model that was chosen and fitted without "
    "it. For classes, the percentages are of each measured class.",
    "class_curves": "How well each class is told from the others at every threshold. AUC is the "
    "area under the ROC curve, and AP the average precision.",
    "comparison": "Random validation lets a model learn from a plot's neighbours, so it tends to "
    "score higher than a scheme that holds out whole blocks or groups.",
    "ablation": "With a small p, a group's errors differ from the leader's by more than chance.",
    "selection": "A choice that every fold makes is stable. Scattered choices mean that several "
    "candidates are about equally good.",
    "feature_counts": "Where a curve levels off, further features add nothing.",
    "repeats": "Whether a model for one subset does better there than the model of all samples.",
    "errors_by_tag": "Where the model errs most, and where it is biased.",
    "importance": "What the final model relies on. Features that move together share their credit, "
    "so a family says more than one feature.",
    "shap": "How far each feature moves each plot's prediction. It describes the model, not the "
    "crop's biology.",
}
"""By the stem of the figure's file, in the order of the report."""


def experiment_figures(
    metrics: Metrics, tables: Mapping[str, pd.DataFrame], subject: Subject
) -> Iterator[tuple[str, Figure]]:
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
            yield name, draw(tables[table], metrics, subject)
    if "class_curves" in tables:
        curves = tables["class_curves"], tables["classes"]
        yield "class_curves", accuracy.class_curves(*curves, subject)
    if "importance" in tables:
        shuffled = tables["importance"], tables["family_importance"]
        yield "importance", importance.importance(*shuffled, metrics, subject)
    if "shap" in tables:
        yield "shap", importance.shap_summary(tables["shap"], subject)
