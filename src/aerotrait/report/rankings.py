"""Varieties that the report sets side by side: a selection's, or those that no selection has."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.selection import Decision


@dataclass(frozen=True)
class Ranking:
    name: str
    found: VarietyTables
    simulated: bool = False
    home: Path | None = None
    """The selection's folder. Without one nobody asked for a decision, and none is shown."""
    lines: Sequence[str] = ()
    cautions: Sequence[str] = ()

    @property
    def decides(self) -> bool:
        return self.home is not None

    def averaged(self, trait: str) -> str:
        """What to say of a trait whose values are means over several dates."""
        plots = self.found.analysis.plots.reindex(columns=["trial", "trait", "date"])
        visits = plots[plots["trait"] == trait].groupby("trial")["date"].nunique()
        count = visits.max() if visits.nunique() == 1 else "its"
        return f"mean of {count} dates" if visits.gt(1).any() else ""

    @cached_property
    def groups(self) -> list["Group"]:
        return [Group(self, at, own) for at, own in enumerate(self.found.decisions, 1)]


@dataclass(frozen=True)
class Group:
    """Those of a ranking's trials that share varieties, and can be compared."""

    ranking: Ranking
    number: int
    decision: Decision

    @property
    def trials(self) -> list[str]:
        return self.ranking.found.linked_trials[self.number - 1]

    @property
    def label(self) -> str:
        alone = len(self.ranking.groups) == 1
        return self.ranking.name if alone else f"{self.ranking.name} ({listing(self.trials, 3)})"

    def settings(self, trait: str) -> Trait:
        return self.ranking.found.traits.get(trait, Trait())

    def estimates(self, trait: str) -> pd.DataFrame:
        """By variety, best by the index first. One that has no data has no values."""
        rows = self.ranking.found.varieties.query("trait == @trait and group == @self.number")
        return rows[rows["rank"].notna()].set_index("variety").reindex(self.decision.standing.index)

    def decimals(self, trait: str, more: int = 0) -> int:
        """Down to the last digit that is at most half the standard error, and some `more`."""
        error = self.estimates(trait)["standard_error"].median()
        return int(np.clip(more - np.floor(np.log10(error / 2)), 0, 8)) if error > 0 else 3
