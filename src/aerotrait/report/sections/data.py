"""The report's section on the data: validation, unused records, and each trait's measurements."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from aerotrait.core.wording import counted
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.datasets.trial import Trial
from aerotrait.report.data_figures import correlation_figure, crossed_figure, treatment_figure
from aerotrait.report.descriptive import correlations, describe, dividing_tags, varies_within_plots
from aerotrait.report.page import Block, Table
from aerotrait.report.shelf import Picture, Shelf
from aerotrait.report.style import Subject
from aerotrait.report.treatments import LAYOUT_TAGS, differences, plot_means, treatment_tags
from aerotrait.settings.plans import TrainingPlan

_MOST_TAGS = 8
_TESTS = (
    "Values that share a letter do not differ at p = 0.05, by Tukey's test, or after Welch's by "
    "Games and Howell's. Each plot counts once. Blocks and spatial trend are not modelled."
)


def field_books_block(
    trials: Mapping[str, Trial],
    unused: pd.DataFrame,
    unused_file: Path,
    simulated: bool,
) -> Block:
    checks = pd.DataFrame(
        {"trial": name, **check} for name, own in trials.items() for check in own.records.checks
    )
    if checks.empty:
        return Block("Field books", ["There are no records to validate."], simulated=simulated)
    passed = checks.pop("success")
    checks["outcome"] = passed.map({True: "passed", False: "FAILED, as a warning"})
    checks["expectation"] = checks["expectation"].str.replace("_", " ")
    unused = unused.fillna("")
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
            Table.of("Unused records", unused, file=unused_file, folded=True),
        ]
    return Block("Field books", [text], tables=tables, simulated=simulated)


def measurements_block(plan: TrainingPlan, folder: str, digest: str, shelf: Shelf) -> Block:
    """Of the samples in a folder. Their `digest` tells `Shelf.fill` whether they have changed."""
    stored, shelf = SampleTable.read(Path(folder)), shelf / plan.name
    classes = list(plan.trait.classes or ())
    samples, subject = stored.info, Subject(plan.trait_name, plan.trait.unit, plan.simulated)
    asked = [tag for tags in plan.search.errors_by or () for tag in tags]
    asked += plan.search.repeat_over
    tags = dividing_tags(samples, asked)[:_MOST_TAGS]
    summary = describe(samples, tags, classes)
    file = shelf.table("descriptive", summary, plan.simulated)
    tables = [Table.of(f"Descriptive statistics of {subject.label}", summary, file=file)]
    # Stages and altitudes change what a feature means, so their columns come first.
    kinds = [tag for tag in tags if tag in asked or tag.lower() not in LAYOUT_TAGS]
    subsets = sorted(kinds, key=lambda tag: not varies_within_plots(samples, tag))[:3]
    found = correlations(samples, stored.features, subsets)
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
