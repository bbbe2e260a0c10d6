"""Which inputs a simulator wrote."""

from pathlib import Path

from aerotrait.settings import paths
from aerotrait.settings.schema.base import Settings

SIMULATED = "simulated"


def is_simulated(settings: Settings) -> bool:
    """Whether any of the files that these settings name comes from a simulator."""
    return any(map(is_simulated_file, settings.input_files()))


def is_simulated_file(path: Path) -> bool:
    return any(path.is_relative_to(folder / SIMULATED) for folder in paths.INPUTS)
