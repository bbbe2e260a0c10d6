"""The report's section on varieties: each selection, and each trial's analysis."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aerotrait.report.page import Block, Picture, Shelf, Table
from aerotrait.report.style import Subject
from aerotrait.report.variety_figures import selection_figure
from aerotrait.settings.plans import SelectionPlan
from aerotrait.settings.schema.traits import Trait

_TRIAL_COLUMNS = ["trait", "plots_measured", "mean", "heritability", "cv_percent", "reliability"]
_MOST_LISTED = 40
_SELECTION = "Each line is a 90% interval for the variety's true value."
_SEASON = "Fly when the heritability is high: varieties then differ most, for the noise."


def selection_block(
    plan: SelectionPlan, texts: list[str], tables: Sequence[pd.DataFrame], file: Path, shelf: Shelf
) -> Block:
    """The `tables` are the decisions, the estimates and the list as its workbook `file` has it."""
    decided, estimates, shown = tables
    traits = estimates["trait"].unique()
    labels = {t: Subject(t, plan.traits.get(t, Trait()).unit).label for t in traits}
    figure = selection_figure(decided, estimates, labels, Subject(plan.name, "", plan.simulated))
    picture = shelf.picture("selection", figure, _SELECTION)
    # They are rounded already, each to what it can bear.
    table = Table.of("The top of the list", shown.head(_MOST_LISTED), file=file, rounded=True)
    return Block(f"Selection {plan.name}", texts, [picture], [table], plan.simulated)


def trial_block(
    home: Path, texts: list[str], traits: pd.DataFrame, season: Picture | None, simulated: bool
) -> Block:
    """The analysis whose files are in `home`, with the picture of its `season` if it has one."""
    rows = traits.reindex(columns=[*_TRIAL_COLUMNS, "adjusted_for"]).dropna(axis=1, how="all")
    tables = [Table.of("Each trait", rows, file=home / "trials.csv")] if len(rows) else []
    pictures = [replace(season, caption=_SEASON)] if season else []
    return Block(f"Trial {home.name}", texts, pictures, tables, simulated)
