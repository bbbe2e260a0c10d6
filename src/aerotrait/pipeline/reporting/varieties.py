"""The report's section on varieties: each selection, and each trial's analysis."""

from collections.abc import Iterator
from pathlib import Path

from aerotrait.core.tables import read_parquet
from aerotrait.pipeline.reporting.data import Shelf
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.pipeline.selecting.workbooks import DECIDED, ESTIMATED, SHOWN, WORKBOOK
from aerotrait.report.page import Block, Picture, Table
from aerotrait.report.style import Subject
from aerotrait.report.variety_figures import selection_figure
from aerotrait.settings import paths
from aerotrait.settings.plans import SelectionPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.traits import Trait

_TRIAL_COLUMNS = ["trait", "plots_measured", "mean", "heritability", "cv_percent", "reliability"]
_MOST_LISTED = 40
_SELECTION = "Each line is a 90% interval for the variety's true value."
_SEASON = "Fly when the heritability is high: varieties then differ most, for the noise."


def variety_blocks(project: ProjectFolder, draft: Path) -> Iterator[Block]:
    for folder, summary in analysed(project).items():
        texts, simulated = [*summary["lines"], *summary["cautions"]], summary["simulated"]
        if folder.parent == paths.SELECTIONS:
            title, (pictures, tables) = "Selection", _selection(project, folder, draft)
        else:
            title, (pictures, tables) = "Trial", _trial(folder)
        yield Block(f"{title} {folder.name}", texts, pictures, tables, simulated)


def _selection(
    project: ProjectFolder, folder: Path, draft: Path
) -> tuple[list[Picture], list[Table]]:
    plan, estimates = SelectionPlan.read(project, folder.name), read_parquet(folder / ESTIMATED)
    traits = estimates["trait"].unique()
    labels = {t: Subject(t, plan.traits.get(t, Trait()).unit).label for t in traits}
    subject = Subject(plan.name, simulated=plan.simulated)
    figure = selection_figure(read_parquet(folder / DECIDED), estimates, labels, subject)
    picture = Shelf(draft, Path("selections", plan.name)).picture("selection", figure, _SELECTION)
    # They are rounded already, each to what it can bear.
    shown = read_parquet(folder / SHOWN).head(_MOST_LISTED)
    table = Table.of("The top of the list", shown, file=folder / WORKBOOK, rounded=True)
    return [picture], [table]


def _trial(folder: Path) -> tuple[list[Picture], list[Table]]:
    season, rows = (
        folder / "season.png",
        read_parquet(folder / paths.ANALYSIS / "summaries.parquet"),
    )
    rows = rows.reindex(columns=[*_TRIAL_COLUMNS, "adjusted_for"]).dropna(axis=1, how="all")
    tables = [Table.of("Each trait", rows, file=folder / "trials.csv")] if len(rows) else []
    return [Picture.of(season, _SEASON)] if season.exists() else [], tables
