"""Aligning the flights of a project."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from aerotrait.placement.aligning.moves import Move
from aerotrait.settings.project import ProjectFolder


@dataclass
class Alignment:
    moves: dict[str, dict[str, Move]] = field(default_factory=dict)
    """By flight and layer, the new keys of those that were moved."""
    done: list[str] = field(default_factory=list)
    """What was found, in sentences."""
    open_points: list[str] = field(default_factory=list)
    """What is in doubt and was left as it is, each with the way to settle it."""
    pictures: list[Path] = field(default_factory=list)


def align_project(
    project: ProjectFolder, flights: Sequence[str] | str | None, write: bool
) -> Alignment:
    project.require()
    return Alignment()
