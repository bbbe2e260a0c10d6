"""The details of the variety analysis: each selection's, and each trial's."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from aerotrait.report.page import Block, Table
from aerotrait.report.rankings import Ranking
from aerotrait.report.shelf import Picture

_TRIAL_COLUMNS = ["trait", "plots_measured", "mean", "heritability", "cv_percent", "reliability"]
_SEASON = "Fly when the heritability is high: varieties then differ most, for the noise."


def selection_block(ranking: Ranking, shown: pd.DataFrame, file: Path) -> Block:
    """`shown` is the list as its workbook `file` has it. It needs no script to be read."""
    # They are rounded already, each to what it can bear.
    table = Table.of("The list at the saved weights", shown, file=file, rounded=True)
    texts = ["As saved in params.yaml, whatever the weights above are now:", *ranking.lines]
    return Block(f"Selection {ranking.name}", texts, (), [table], ranking.simulated)


def trial_block(
    home: Path, texts: list[str], traits: pd.DataFrame, season: Picture | None, simulated: bool
) -> Block:
    """The analysis whose files are in `home`, with the picture of its `season` if it has one."""
    rows = traits.reindex(columns=[*_TRIAL_COLUMNS, "adjusted_for"]).dropna(axis=1, how="all")
    tables = [Table.of("Each trait", rows, file=home / "trials.csv")] if len(rows) else []
    pictures = [replace(season, caption=_SEASON)] if season else []
    return Block(f"Trial {home.name}", texts, pictures, tables, simulated)
