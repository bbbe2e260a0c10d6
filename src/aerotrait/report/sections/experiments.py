"""The report's sections on each experiment's latest training, and on each model's methods."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.report.candidates import row_labels
from aerotrait.report.experiment_files import StoredResults
from aerotrait.report.methods import methods_paragraph
from aerotrait.report.page import Block, Table
from aerotrait.report.shelf import Picture
from aerotrait.report.standings import Standing
from aerotrait.tracking.resolved import LatestTraining

CAPTIONS = {
    "observed_predicted": "Each plot as predicted by a model that was chosen and fitted without "
    "it. For classes, the percentages are of each measured class.",
    "class_curves": "How well each class is told from the others at every threshold. AUC is the "
    "area under the ROC curve, and AP the average precision.",
    "forecasts": "One linear model, validated as the experiment is, with only some of the flights. "
    "The rings mark the fewest that keep 95% of the best accuracy. They were picked on these same "
    "plots, and next year's crop may be earlier or later, so leave a margin.",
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
_SCORES = ["r2", "rmse", "mae", "bias", "rpd", "accuracy", "balanced_accuracy", "kappa"]
_COUNTS_AND_TESTS = ("n_samples", "n_pixels", "winner", "error_difference", "p_holm")
_OPTIONAL = {
    "classes": ("Each class", ""),
    "sources": ("Drone and satellite", "Each model on the same held-out field measurements."),
    "label_agreement": ("Against the drone's labels", "Labels are not truth, so these flatter."),
    "repeats": ("A model for each subset", '"across" is the model of all samples, on the same.'),
    "within": ("Within each trial, date or group", ""),
    "errors_by_tag": ("Errors by tag", ""),
}


def experiment_block(
    latest: LatestTraining,
    results: StoredResults,
    pictures: Mapping[str, Picture],
    home: Path,
    standings: Iterable[Standing],
) -> Block:
    """`pictures` are by the stems of their files, which are in `home` with the tables."""
    texts = [f"{results.metrics.headline}. {latest.decision}"]
    texts += filter(None, [results.metrics.forecast])
    versions = (own.version for own in standings if own.card.name == latest.name)
    if others := [version for version in versions if version != latest.version]:
        texts.append(
            f"These figures are of the latest training, version {latest.version}. The maps and "
            f"verdicts are of version {listing(others)}, whose figures are with its MLflow run."
        )
    shown = {k: replace(pictures[k], caption=text) for k, text in CAPTIONS.items() if k in pictures}
    shown |= {stem: own for stem, own in pictures.items() if stem not in shown}
    tables = list(_tables(results, home))
    return Block(latest.name, texts, list(shown.values()), tables, results.metrics.simulated)


def methods_block(standing: Standing, trained_on: pd.DataFrame) -> Block:
    card, version = standing.card, standing.version
    paragraph = methods_paragraph(card, version, trained_on)
    return Block(f"{card.name}, version {version}", [paragraph], simulated=card.simulated)


def _scores(table: pd.DataFrame, *others: str) -> pd.DataFrame:
    return table[[name for name in table if name in (*_SCORES, *others)]]


def _tables(results: StoredResults, home: Path) -> Iterator[Table]:
    metrics, tables = results
    rows = pd.DataFrame([metrics.nested, metrics.baseline, metrics.training])
    rows.insert(0, "plots", ["held out (nested)", "baseline", "training rows"])
    yield Table.of("Scores", _scores(rows, "plots", "rrmse", "rpd_grade", "macro_f1", "roc_auc"))
    note = (
        f"Each against {tables['paired_tests']['against'].iloc[0]}, by a paired t-test of the "
        'errors. A positive difference is a larger error. "selected" is the nested choice.'
    )
    table = _scores(tables["paired_tests"], "candidate", "error_difference", "p_value", "p_holm")
    table = table.sort_values("error_difference")
    yield Table.of("Paired tests", table, note, home / "paired_tests.csv", folded=True)
    if "forecasts" in tables:
        note = (
            "With the flights from first to last. Accuracy is r, or kappa, within a trial. "
            "top_fifth is the share of the highest fifth of the plots that was predicted to be so."
        )
        table = tables["forecasts"].drop(columns="unit")
        yield Table.of("Accuracy by date", table, note, home / "forecasts.csv", folded=True)
    kept = tables.get("feature_selection", pd.DataFrame(columns=["candidate"]))
    if len(kept := kept[kept["candidate"].isin(metrics.members)]):
        note = "How many outer folds kept each feature, for the final model's candidates."
        yield Table.of("Features chosen", kept, note, home / "feature_selection.csv", folded=True)
    if len(failed := tables["comparison"][["candidate", "failure"]].dropna()):
        yield Table.of("Candidates that failed", failed.drop_duplicates("candidate"))
    across = f"across_{metrics.main_metric}"
    for stem in (stem for stem in _OPTIONAL if stem in tables):
        table, (title, note) = tables[stem], _OPTIONAL[stem]
        if stem != "classes":
            table = _scores(table, *row_labels(table), *_COUNTS_AND_TESTS, across, "failure")
        folded = stem in ("within", "errors_by_tag")
        yield Table.of(title, table, note, home / f"{stem}.csv", folded)
