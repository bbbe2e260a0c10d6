"""The report's section on the data: validation, unused records, and each trait's measurements."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from aerotrait.core.progress import track
from aerotrait.core.tables import read_parquet, write_csv
from aerotrait.core.wording import counted
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.datasets.trial import Trial
from aerotrait.field.records.readings import UNUSED_COLUMNS
from aerotrait.pipeline.reporting.experiments import read_output
from aerotrait.report.data_figures import correlation_figure, crossed_figure, treatment_figure
from aerotrait.report.descriptive import correlations, describe, dividing_tags, varies_within_plots
from aerotrait.report.page import Block, Picture, Table
from aerotrait.report.style import Subject, save_figure
from aerotrait.report.treatments import differences, plot_means, treatment_tags
from aerotrait.settings import paths
from aerotrait.settings.plans import TrainingPlan
from aerotrait.settings.project import ProjectFolder

_MOST_TAGS = 8
_TESTS = (
    "Values that share a letter do not differ at p = 0.05, by Tukey's test, or after Welch's by "
    "Games and Howell's. Each plot counts once. Blocks and spatial trend are not modelled."
)


class Shelf:
    """Saves the report's own figures and tables in a draft of its folder."""

    def __init__(self, draft: Path, part: Path) -> None:
        self.folder, self.final = draft / part, paths.REPORT_FILES / part

    def picture(self, name: str, figure: Figure, caption: str = "", vector: bool = True) -> Picture:
        """Save a figure both ways. The page gets the SVG, unless `vector` is off."""
        self.folder.mkdir(parents=True, exist_ok=True)
        save_figure(figure, file := self.folder / f"{name}.png", vector=True)
        return Picture.of(file, caption, vector, self.final)

    def table(self, name: str, table: pd.DataFrame, simulated: bool) -> Path:
        write_csv(table.assign(simulated=True) if simulated else table, self.folder / f"{name}.csv")
        return self.final / f"{name}.csv"


def data_blocks(
    project: ProjectFolder, trials: Mapping[str, Trial], simulated: bool, draft: Path
) -> Iterator[Block]:
    if trials:
        yield _field_books(trials, simulated)
    plans = TrainingPlan.read_all(project)
    for plan in track(plans, "Describing the data", len(plans)):
        yield _measurements(plan, Shelf(draft, Path("data", plan.name)))


def _field_books(trials: Mapping[str, Trial], simulated: bool) -> Block:
    checks = pd.DataFrame(
        {"trial": name, **check} for name, own in trials.items() for check in own.records.checks
    )
    if checks.empty:
        return Block("Field books", ["There are no records to validate."], simulated=simulated)
    passed = checks.pop("success")
    checks["outcome"] = passed.map({True: "passed", False: "FAILED, as a warning"})
    checks["expectation"] = checks["expectation"].str.replace("_", " ")
    unused = read_output(paths.UNUSED_RECORDS, ("experiment", "trial", *UNUSED_COLUMNS)).fillna("")
    text = (
        f"{passed.sum():,} of {counted(len(checks), 'check')} passed. "
        f"Records left out of an experiment, or of all: {len(unused):,}."
    )
    failed_first = checks.loc[passed.sort_values(kind="stable").index]
    tables = [Table.of("Validation", failed_first, folded=bool(passed.all()))]
    if len(unused):
        reasons = unused.value_counts(["experiment", "trial", "trait", "reason"])
        tables += [
            Table.of("Why records are unused", reasons.reset_index(name="records")),
            Table.of("Unused records", unused, file=paths.UNUSED_RECORDS, folded=True),
        ]
    if len(doubtful := read_parquet(paths.DOUBTFUL)):
        columns = ["trial", "trait", "plot_id", "source", "value", "expected"]
        tables.append(Table.of("Doubtful records, which are kept", doubtful[columns]))
    return Block("Field books", [text], tables=tables, simulated=simulated)


def _measurements(plan: TrainingPlan, shelf: Shelf) -> Block:
    stored, classes = SampleTable.read(paths.SAMPLES / plan.name), list(plan.trait.classes or ())
    samples, subject = stored.info, Subject(plan.trait_name, plan.trait.unit, plan.simulated)
    asked = [
        *(tag for tags in plan.search.errors_by or () for tag in tags),
        *plan.search.repeat_over,
    ]
    tags = dividing_tags(samples, asked)[:_MOST_TAGS]
    summary = describe(samples, tags, classes)
    file = shelf.table("descriptive", summary, plan.simulated)
    tables = [Table.of(f"Descriptive statistics of {subject.label}", summary, file=file)]
    # Stages and altitudes change what a feature means, so their columns come first.
    found = correlations(
        samples,
        stored.features,
        sorted(tags, key=lambda t: not varies_within_plots(samples, t))[:3],
    )
    file, pictures = shelf.table("correlations", found, plan.simulated), []
    if found.loc[found["by"] == "", "r"].count():
        order = " Classes count as 0, 1, ... from the lowest." if classes else ""
        caption = f"Every feature is in {file.name}.{order}"
        pictures.append(shelf.picture("correlations", correlation_figure(found, subject), caption))
    if not classes:
        figures, tests = _treatments(samples, treatment_tags(samples, tags), subject, shelf)
        pictures, tables = pictures + figures, tables + tests
    return Block(f"The measurements of {plan.name}", [], pictures, tables, plan.simulated)


def _treatments(
    samples: pd.DataFrame, tags: list[str], subject: Subject, shelf: Shelf
) -> tuple[list[Picture], list[Table]]:
    plots = plot_means(samples, tags)
    if (tests := differences(plots, tags)).empty:
        return [], []
    pictures = [shelf.picture("treatments", treatment_figure(plots, tests, subject), _TESTS)]
    if (tests["within"] != "").any():
        pictures.append(shelf.picture("treatments_crossed", crossed_figure(plots, tests, subject)))
    file = shelf.table("treatments", tests, subject.simulated)
    return pictures, [Table.of("Differences between treatments", tests, _TESTS, file, folded=True)]
