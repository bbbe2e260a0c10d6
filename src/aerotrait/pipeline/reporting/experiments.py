"""The report's section on each experiment's latest training, and the tables of `dvc plots`."""

from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.files import read_json
from aerotrait.core.tables import write_csv
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.reporting.models import Standings
from aerotrait.report.candidates import scored_candidates
from aerotrait.report.experiment_figures import CAPTIONS
from aerotrait.report.page import Block, Picture, Table
from aerotrait.settings import paths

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
_NOTHING = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="24">'
    '<text y="16">This project has no {}.</text></svg>'
)
_LABELS = ("trial", "plot_id", "class", "value", "candidate", "group", "algorithm", "failure")


def read_output(file: Path, text: tuple[str, ...] = _LABELS) -> pd.DataFrame:
    """One of our CSV files, with these columns as text and without the quotes against formulas."""
    table = pd.read_csv(file, dtype=dict.fromkeys(text, "str"), keep_default_na=False, na_values="")
    for name in table.select_dtypes("str"):
        table[name] = table[name].str.replace(r"^'([=+\-@\t\r])", r"\1", regex=True)
    return table


def experiment_blocks(standings: Standings) -> Iterator[Block]:
    for name, standing in read_json(paths.STANDING).items():
        folder, latest = paths.EXPERIMENTS / name, standing["aliases"].get("challenger")
        metrics = Metrics.read(folder)
        texts = [f"{metrics.headline}. {standing['decision']}"]
        if others := [n for own, n in standings if own == name and n != latest]:
            texts.append(
                f"These figures are of the latest training, version {latest}. The top of this page "
                f"describes version {listing(others)}, whose figures are with its MLflow run."
            )
        known = [folder / f"{stem}.png" for stem in CAPTIONS]
        files = [*filter(Path.exists, known), *sorted(set(folder.glob("*.png")) - set(known))]
        pictures = [Picture.of(file, CAPTIONS.get(file.stem, "")) for file in files]
        tables = [*_tables(folder, metrics), *_optional_tables(folder, metrics)]
        yield Block(name, texts, pictures, tables, metrics["simulated"])


def _scores(table: pd.DataFrame, *others: str) -> pd.DataFrame:
    return table[[name for name in table if name in (*_SCORES, *others)]]


def _tables(folder: Path, metrics: Metrics) -> Iterator[Table]:
    sides = {"held out (nested)": "nested", "baseline": "baseline", "training rows": "training"}
    rows = pd.DataFrame({"plots": label, **metrics[key]} for label, key in sides.items())
    yield Table.of("Scores", _scores(rows, "plots", "rrmse", "rpd_grade", "macro_f1", "roc_auc"))
    table = read_output(file := folder / "paired_tests.csv")
    note = (
        f"Each against {table['against'].iloc[0]}, by a paired t-test of the errors. A positive "
        'difference is a larger error. "selected" is the nested choice.'
    )
    table = _scores(table, "candidate", "error_difference", "p_value", "p_holm")
    yield Table.of("Paired tests", table.sort_values("error_difference"), note, file, folded=True)
    if (file := folder / "feature_selection.csv").exists():
        table = read_output(file, ("candidate", "feature"))
        if len(table := table[table["candidate"].isin(metrics["winner"]["members"])]):
            note = "How many outer folds kept each feature, for the final model's candidates."
            yield Table.of("Features chosen", table, note, file, folded=True)
    failed = read_output(folder / "comparison.csv").dropna(subset="failure")
    if len(failed):
        table = failed[["candidate", "failure"]].drop_duplicates("candidate")
        yield Table.of("Candidates that failed", table)


def _optional_tables(folder: Path, metrics: Metrics) -> Iterator[Table]:
    for stem, (title, note) in _OPTIONAL.items():
        if not (file := folder / f"{stem}.csv").exists() or not file.read_bytes().strip():
            continue
        # The columns ahead of the first count say what a row is about, and are text.
        names = pd.read_csv(file, nrows=0).columns
        labels = [*takewhile(lambda name: name not in ("n_samples", "n_pixels", "support"), names)]
        table = read_output(file, tuple(labels))
        if stem != "classes":
            across = f"across_{metrics.main_metric}"
            table = _scores(table, *labels, *_COUNTS_AND_TESTS, across, "failure")
        yield Table.of(title, table, note, file, folded=stem in ("within", "errors_by_tag"))


def write_dvc_plots(target: Path) -> None:
    """Small tables with the same columns for every experiment, as dvc.yaml's `plots` name them."""
    for name in read_json(paths.STANDING):
        folder = paths.EXPERIMENTS / name
        metrics = Metrics.read(folder)
        metric = metrics.main_metric
        file = f"{name}.simulated.csv" if metrics["simulated"] else f"{name}.csv"
        columns = ("trial", "plot_id", "observed", "predicted")
        predictions = read_output(folder / "predictions.csv", columns)[list(columns)]
        kind = "quantities" if metric == "r2" else "classes"
        write_csv(predictions, target / kind / file, for_people=False)
        scored = scored_candidates(read_output(folder / "comparison.csv"))
        scored = scored[scored["validation"] == metrics["validation"]].dropna(subset=metric)
        table = scored[["candidate", metric]].rename(columns={metric: "score"})
        write_csv(table, target / "candidates" / file, for_people=False)
    # DVC stores no empty folder, and `dvc plots diff` then reports it as an error.
    for kind in ("quantities", "classes", "candidates"):
        if not (folder := target / kind).exists():
            folder.mkdir(parents=True)
            (folder / "none.svg").write_text(_NOTHING.format(kind), encoding="utf-8")
