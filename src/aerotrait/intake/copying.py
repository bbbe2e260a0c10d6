"""Copying a user's files into the project. The originals are only read."""

import filecmp
import logging
import os
import shutil
from pathlib import Path

from aerotrait.core.digests import input_digest, member_files
from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import remove_abandoned_drafts, replacing
from aerotrait.core.progress import track
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)

_REPLACED = paths.CACHE / "replaced"


class Intake:
    """Plans copies, and makes them once nothing stands in the way."""

    def __init__(self, project: ProjectFolder) -> None:
        self.project = project
        self.copies: dict[Path, Path] = {}
        """Each target, and its original."""
        self.inside: list[Path] = []
        self.replaced: dict[Path, Path] = {}
        """Each target that exists, and where its present version will be kept."""
        self.tables: list[Path] = []
        """The project's tables of plots and features, which need no second copy."""
        self._taken: dict[Path, Path] = {}

    def take(self, source: Path, folder: Path, in_place: bool = False) -> Path:
        """Where params.yaml should look for a file: in `folder`, unless it can stay where it is."""
        source = full_path(source)
        if self.holds(source):
            self.inside.append(source)
            return source.relative_to(self.project.root.absolute())
        members = list(map(full_path, member_files(source)))
        if not in_place and not all(file.is_relative_to(source.parent) for file in members):
            log.warning("%s needs files in other folders, so it stays there, unversioned.", source)
            in_place = True
        if in_place:
            return source
        for file in members:
            self._plan(file, self.project / folder / file.relative_to(source.parent))
        self.inside.append(self.project / folder / source.name)
        return folder / source.name

    def take_once(self, source: Path, folder: Path) -> Path:
        """The same for a table that may be plots, records and flights at once."""
        if source not in self._taken:
            twins = (own for own in self.tables if self.holds(own) and self.same(source, own))
            self._taken[source] = self.take(next(twins, source), folder)
        return self._taken[source]

    def holds(self, path: Path) -> bool:
        """Whether a file lies in one of the project's input folders."""
        root = self.project.root.absolute()
        return any(full_path(path).is_relative_to(root / folder) for folder in paths.INPUTS)

    def overwrite(self, source: Path, target: Path) -> Path:
        """Put a file in the place of its earlier version, and say where that will be kept."""
        self.copies[target] = source
        self.replaced[target] = self.project / _REPLACED / input_digest(target)[:8] / target.name
        return self.replaced[target]

    def same(self, path: Path, *others: Path | None) -> bool:
        """Whether a file has the content of one of the others."""
        alike = [o for o in others if o and o.is_file() and o.stat().st_size == path.stat().st_size]
        cache = self.project.cache
        return any(input_digest(other, cache) == input_digest(path, cache) for other in alike)

    def copy(self) -> None:
        for folder in paths.INPUTS:
            remove_abandoned_drafts(self.project / folder)
        # DVC keeps a second copy in its cache.
        needed = 2 * sum(source.stat().st_size for source in self.copies.values())
        if needed > (free := shutil.disk_usage(self.project.root).free):
            raise AerotraitError(
                f"Copying and versioning these files takes {needed / 1e9:.1f} GB, and "
                f"{free / 1e9:.1f} GB is free. Free some, or leave the imagery --in-place."
            )
        for target, kept in self.replaced.items():
            _copy(target, kept)
        for target, source in track(self.copies.items(), "Copying", len(self.copies)):
            _copy(source, target)

    def _plan(self, source: Path, target: Path) -> None:
        earlier = self.copies.get(target, target)
        if not earlier.exists():
            self.copies[target] = source
        elif not filecmp.cmp(source, earlier, shallow=False):
            raise AerotraitError(
                f"{target.as_posix()} is taken by a file that differs from {source}. If this is a "
                "newer version, copy it over that file yourself; otherwise rename it."
            )


def full_path(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps its own name)


def _copy(source: Path, target: Path) -> None:
    """The copy keeps the time of the last edit, which tells a correction from a stale original."""
    with replacing(target) as draft:
        shutil.copyfile(source, draft)
        os.utime(draft, ns=(source.stat().st_atime_ns, source.stat().st_mtime_ns))
