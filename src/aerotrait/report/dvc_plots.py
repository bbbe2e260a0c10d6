"""Small tables with the same columns for every experiment, as dvc.yaml's `plots` name them."""

from collections.abc import Mapping
from pathlib import Path

from aerotrait.core.tables import write_csv
from aerotrait.report.candidates import scored_candidates
from aerotrait.report.experiment_files import StoredResults

_NOTHING = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="300" height="24">'
    '<text y="16">This project has no {}.</text></svg>'
)


def write_dvc_plots(experiments: Mapping[str, StoredResults], target: Path) -> None:
    for name, (metrics, tables) in experiments.items():
        metric = metrics.main_metric
        file = f"{name}.simulated.csv" if metrics.simulated else f"{name}.csv"
        predictions = tables["predictions"][["trial", "plot_id", "observed", "predicted"]]
        kind = "quantities" if metric == "r2" else "classes"
        write_csv(predictions, target / kind / file, for_people=False)
        scored = scored_candidates(tables["comparison"])
        scored = scored[scored["validation"] == metrics.validation].dropna(subset=metric)
        table = scored[["candidate", metric]].rename(columns={metric: "score"})
        write_csv(table, target / "candidates" / file, for_people=False)
    # DVC stores no empty folder, and `dvc plots diff` then reports it as an error.
    for kind in ("quantities", "classes", "candidates"):
        if not (folder := target / kind).exists():
            folder.mkdir(parents=True)
            (folder / "none.svg").write_text(_NOTHING.format(kind), encoding="utf-8")
