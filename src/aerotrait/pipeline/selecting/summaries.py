"""What the selections and the trials' analyses said of themselves. It is light to import."""

from pathlib import Path
from typing import Any

from aerotrait.core.files import read_json
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder


def analysed(project: ProjectFolder) -> dict[Path, dict[str, Any]]:
    """The `lines` and `cautions` in the folder of each that params.yaml has, selections first."""
    planned = {paths.SELECTIONS: "selections", paths.TRIALS: "analyses"}
    folders = [
        project / parent / plan.stem
        for parent, plans in planned.items()
        for plan in sorted((project / paths.PLAN / plans).glob("*.json"))
    ]
    found = {
        own: read_json(own / paths.SUMMARY) for own in folders if (own / paths.SUMMARY).exists()
    }
    return {folder: own for folder, own in found.items() if "absent" not in own}
