"""What the page opens with: the varieties that a selection keeps, and what that should bring."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.report.rankings import Group
from aerotrait.report.style import Subject
from aerotrait.settings.schema.selections import Aim
from aerotrait.varieties.selection import BORDERLINE, CHECK, KEEP

MOST_NAMED = 20


@dataclass(frozen=True)
class Shortlist:
    kind: str
    title: str
    names: list[str]
    """Best first."""


@dataclass(frozen=True)
class Gain:
    trait: str
    change: str
    means: list[str]
    """Of the selected, of all the candidates, and of the checks."""
    is_clear: bool
    """Whether its interval leaves out no change."""


@dataclass(frozen=True)
class Choice:
    board: int
    """Its place among the page's tables of varieties."""
    about: str
    headline: str
    shortlists: list[Shortlist]
    gains: list[Gain]
    simulated: bool


def choice_of(group: Group, board: int) -> Choice:
    table = group.decision.standing
    decided, selected = table["decision"], table["selected"]
    parts = {
        ("keep", "Keep"): decided == KEEP,
        ("borderline", "Selected, but borderline"): (decided == BORDERLINE) & selected,
        ("out", "Borderline, and not selected"): (decided == BORDERLINE) & ~selected,
    }
    checks = list(table.index[decided == CHECK])
    counted = [own for own in group.decision.traits if _counts(group.decision.aims[own])]
    about = f"Selection {group.label}, on {listing(counted, 6)}"
    return Choice(
        board,
        about + f", against {listing(checks, 4)}" * bool(checks),
        f"{selected.sum():,} of {len(table) - len(checks):,} varieties are selected",
        [Shortlist(*key, list(table.index[own])) for key, own in parts.items() if own.any()],
        [_gain(group, row) for row in group.decision.gains.to_dict("records")],
        group.ranking.simulated,
    )


def _counts(aim: Aim) -> bool:
    return bool(aim.weight) or aim.min is not None or aim.max is not None


def _gain(group: Group, row: dict[str, Any]) -> Gain:
    decimals = group.decimals(trait := row["trait"], more=1)  # a mean is surer than its varieties
    means = (row[f"mean_{of}"] for of in ("selected", "candidates", "checks"))
    return Gain(
        Subject(trait, group.settings(trait).unit).label,
        f"{row['gain']:+z,.{decimals}f}".replace("-", "−"),
        [f"{own:z,.{decimals}f}".replace("-", "−") if pd.notna(own) else "" for own in means],
        row["lower"] > 0 or row["upper"] < 0,
    )
