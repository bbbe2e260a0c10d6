"""Varieties that the report sets side by side: a selection's, or those that no selection has."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from aerotrait.varieties.results.frames import VarietyTables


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
