"""Feature families, and the groups of them that experiments compare."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import translate

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.settings.feature_names import FAMILIES, RELATIVE, FeatureName

# Absolute elevation shifts by metres between flights, so only a group that names it uses it.
STRUCTURE = ("dsm", "height")
# The same holds for temperature, which follows the air.
RELATIVE_THERMAL = FeatureName("thermal", RELATIVE, "*")
USUAL_FAMILIES = ("bands", "vi", "rgb", *STRUCTURE, "thermal", "table")
DEFAULT_GROUPS = {
    "G1": ("bands",),
    "G2": ("vi",),
    "G3": ("bands", "vi"),
    "G4": ("bands", "vi", "rgb"),
    "G5": ("bands", "vi", *STRUCTURE),
    "G6": ("bands", "vi", "rgb", *STRUCTURE),
    "G7": ("bands", "vi", "rgb", *STRUCTURE, str(RELATIVE_THERMAL)),
    "G8": ("bands", "vi", "rgb", *STRUCTURE, str(RELATIVE_THERMAL), "table"),
}

Groups = Mapping[str, Sequence[str]]


def family_of(column: str) -> str | None:
    """The family of a feature column, or None for any other column."""
    return FeatureName.parse(column).family


def families_needed(groups: Groups | None = None) -> list[str]:
    """The families to extract for these groups, or for the default ones."""
    members = {member for group in (groups or DEFAULT_GROUPS).values() for member in group}
    # A pattern such as *_p90 names no family, and picks from the default ones.
    named: set[str | None] = {own for member in members for own in _families_named(member)}
    named |= {family_of(member) for member in members if not _families_named(member)}
    if None in named:
        named |= set(USUAL_FAMILIES)
    return [family for family in FAMILIES if family in named]


def resolve_groups(groups: Groups | None, columns: Iterable[str]) -> dict[str, list[str]]:
    """The columns of each group. A member is a family, `structure` or a pattern like `vi_nd*`.

    The default groups shrink to the columns there are, and those left empty or alike are dropped.
    In the user's own groups, a member that matches nothing is an error.
    """
    columns = list(columns)
    resolved: dict[str, list[str]] = {}
    for name, members in (groups or DEFAULT_GROUPS).items():
        matches = {member: _matching(member, columns) for member in members}
        if groups:
            _require_matches(name, matches, columns)
        wanted = set().union(*matches.values())
        chosen = [column for column in columns if column in wanted]
        if groups or (chosen and chosen not in resolved.values()):
            resolved[name] = chosen
    if not groups and "G4" in resolved and not {"G1", "G2"} & resolved.keys():
        resolved.pop("G5", None)  # without spectra it is structure alone, which G6 adds to colour
    return resolved


def _families_named(member: str) -> Sequence[str]:
    return STRUCTURE if member == "structure" else [member] if member in FAMILIES else []


def _matching(member: str, columns: list[str]) -> list[str]:
    if families := _families_named(member):
        return [column for column in columns if family_of(column) in families]
    fits = re.compile(translate(member)).match
    return [column for column in columns if column == member or fits(column)]


def _require_matches(group: str, matches: dict[str, list[str]], columns: list[str]) -> None:
    for member, found in matches.items():
        if not found:
            families = [family for family in FAMILIES if _matching(family, columns)]
            raise AerotraitError(
                f'Group {group} names "{member}", but the flights give no such feature. '
                "Give the flights what it is made from, or change the group. "
                f"{suggestion(member, families or columns)}"
            )
