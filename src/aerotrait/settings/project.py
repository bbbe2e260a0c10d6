"""A project on disk: its root, its settings and its paths."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from aerotrait.core.digests import digest_of, input_digest
from aerotrait.settings import paths

# The schema is imported where it is used, so that printing the results stays quick.
if TYPE_CHECKING:
    from aerotrait.settings.schema.base import Settings
    from aerotrait.settings.schema.root import Params


@dataclass(frozen=True)
class ProjectFolder:
    """`project / paths.MAPS` is a place in it. The files that its settings name open from anywhere.

    Commands and stages run in the root, and leave it as "." so that their messages stay short.
    """

    root: Path = Path()

    @staticmethod
    def at(folder: Path | str) -> "ProjectFolder":
        return ProjectFolder(
            Path() if Path(folder) == Path() else Path(folder).expanduser().resolve()
        )

    def __truediv__(self, inside: Path | str) -> Path:
        return self.root / inside

    @property
    def cache(self) -> Path:
        return self / paths.CACHE

    def require(self) -> None:
        from aerotrait.settings.params import read_yaml

        read_yaml(self / paths.PARAMS)

    def params(self) -> "Params":
        """The settings as they are now. One error lists everything that is wrong with them."""
        from aerotrait.settings.params import load_params

        return load_params(self / paths.PARAMS, self.root)

    def inspect(self) -> tuple["Params | None", list[str]]:
        from aerotrait.settings.params import inspect_params

        return inspect_params(self / paths.PARAMS, self.root)

    def relative(self, path: Path) -> Path:
        """A file's path as params.yaml has it."""
        inside = self.root.is_absolute() and path.is_relative_to(self.root)
        return path.relative_to(self.root) if inside else path

    def digest(self, settings: "Settings") -> str:
        """The digest of some settings, which is the same wherever the project lies."""
        return digest_of(settings.model_dump(mode="json", context=self.relative))

    def input_digests(self, *settings: "Settings") -> dict[str, str]:
        """The digest of each input that the settings name, by its path in params.yaml."""
        files = (path for own in settings for path in own.input_files())
        return {self.relative(path).as_posix(): input_digest(path, self.cache) for path in files}

    def is_simulated(self, *inputs: "Settings | Path") -> bool:
        """Whether a simulator wrote any of these files, or of those that these settings name."""
        files = (
            f for own in inputs for f in ([own] if isinstance(own, Path) else own.input_files())
        )
        folders = [self / folder / paths.SIMULATED for folder in paths.INPUTS]
        return any(file.is_relative_to(folder) for file in files for folder in folders)
