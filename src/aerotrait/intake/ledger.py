"""The account of the files given to `aerotrait add`: each is added, asked about or named."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from aerotrait.core.digests import member_files
from aerotrait.imagery.byproducts import working_folder
from aerotrait.intake.copying import full_path

_BY_NAME_UP_TO = 20
_WORKING = "is a folder of working files"
# Indexes and styles that GIS programs keep beside a file, and that say nothing about its content.
_COMPANIONS = (".qmd", ".qml", ".qix", ".sbn", ".sbx", ".xml", ".ovr")


def files_in(folder: Path) -> list[Path]:
    """The files at any depth, and links to folders, without hidden files and editors' locks."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(
        path
        for path in found
        if not any(part.startswith((".", "~")) for part in path.relative_to(folder).parts)
    )


class Ledger:
    def __init__(self) -> None:
        self._settled: set[Path] = set()
        self._reasons: dict[Path, str] = {}

    def account_for(self, *files: Path) -> None:
        """Note files that are in the project or in an open question, with their sidecars."""
        self._settled.update(full_path(file) for path in files for file in _with_companions(path))

    def leave(self, path: Path, reason: str) -> None:
        """Note why a file is not added, in words that follow its name."""
        self._reasons[full_path(path)] = reason
        self._settled.update(full_path(file) for file in _with_companions(path) if file != path)

    def left_out(self, given: Sequence[Path]) -> list[str]:
        """A line for each reason and outermost folder. Together they name all that is left."""
        groups: dict[tuple[Path, str], dict[Path, None]] = defaultdict(dict)
        for start in given:
            for path in files_in(start) if start.is_dir() else [start]:
                if full_path(path) not in self._settled:
                    working = working_folder(path, start)
                    reason = self._reasons.get(full_path(path)) or _unread(path)
                    top = start.joinpath(*path.relative_to(start).parts[:-1][:1])
                    groups[top, _WORKING if working else reason][working or path] = None
        return [_line(folder, reason, list(files)) for (folder, reason), files in groups.items()]


def _with_companions(path: Path) -> list[Path]:
    beside = [name + suffix for name in (path.stem, path.name) for suffix in _COMPANIONS]
    # A broken VRT has been reported by now, and cannot list its members.
    members = member_files(path) if path.suffix.lower() != ".vrt" else [path]
    return [*members, *map(path.with_name, beside)]


def _unread(path: Path) -> str:
    if path.is_dir():
        return "is a link to a folder: add it by name"
    if path.suffix.lower() in (".las", ".laz"):
        return "is a point cloud: name it as a flight's `points` in params.yaml"
    return "is no raster, plot layer or field book that aerotrait reads"


def _line(folder: Path, reason: str, files: list[Path]) -> str:
    if len(files) == 1:
        return f"{files[0].as_posix()} {reason}."
    kinds = Counter(file.suffix for file in files)
    many = {suffix: count for suffix, count in kinds.items() if count > _BY_NAME_UP_TO}
    names = [
        file.relative_to(folder).as_posix() if reason == _WORKING else file.name
        for file in files
        if file.suffix not in many
    ]
    names += [f"{count} {suffix} files" for suffix, count in many.items()]
    return f"In {folder.as_posix()}, each of {', '.join(names)} {reason}."
