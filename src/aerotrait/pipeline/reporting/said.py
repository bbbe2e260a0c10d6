"""What the report said of each trait. It is light to import."""

from aerotrait.core.files import read_json
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder


def said_verdicts(project: ProjectFolder) -> dict[str, str]:
    """By trait, one plain sentence: whether to trust it, and by how much a value may be off."""
    file = project / paths.VERDICTS
    return read_json(file) if file.exists() else {}
