"""What the selections and the trials' analyses said of themselves. It is light to import."""

from pathlib import Path
from typing import Any

from aerotrait.core.files import read_json
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder


def analysed(project: ProjectFolder) -> dict[Path, dict[str, Any]]:
    """The `lines` and `cautions` in the folder of each that params.yaml has, selections first."""
    planned = {paths.SELECTIONS: "selections", paths.TRIALS: "analyses"}
    found = {}
    for parent, plans in planned.items():
        for plan in sorted((project / paths.PLAN / plans).glob("*.json")):
            folder = project / parent / plan.stem
            file = folder / paths.SUMMARY
            if file.exists() and "absent" not in (summary := read_json(file)):
                found[folder] = summary
    return found
