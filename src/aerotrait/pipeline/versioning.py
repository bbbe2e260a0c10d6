"""What aerotrait asks of git and DVC."""

import logging
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from functools import cache
from itertools import product
from pathlib import Path

from aerotrait.core.digests import digest_of, dvc_digest, member_files
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)

_WRITTEN_WITHIN_S = 1
# As many as fit on a Windows command line.
_COMMITS_SEARCHED = 500
_LOCKED_STAGE = re.compile(r"^  (\S+):.*\n(?:    .*\n)*", re.MULTILINE)


def start_repository(folder: Path) -> None:
    """Make a folder a git and DVC repository that sends no usage data."""
    if not shutil.which("git"):
        raise AerotraitError("git is not installed, and DVC needs it. Install git, then try again.")
    if not (folder / ".git").exists():
        _run(["git", "init", "--quiet"], folder)
    if not (folder / ".dvc").exists():
        _dvc(["init"], folder)
    _dvc(["config", "core.analytics", "false"], folder)
    _dvc(["config", "core.check_update", "false"], folder)


def version_inputs(project: ProjectFolder, inputs: Iterable[Path]) -> None:
    """Hand to DVC those inputs inside the three input folders that nothing versions yet.

    What DVC gets is the file or folder directly under data/flights, data/plots or data/records.
    From then on, `dvc repro` records every change to it.
    """
    _remove_unwritten(project)
    root = _absolute(project.root)
    present = (path for path in map(_absolute, inputs) if _entry(root, path) and path.exists())
    files = (_absolute(file) for path in present for file in _with_sidecars(path))
    loose = {f: entry for f in files if (entry := _entry(root, f)) and not _has_pointer(f, entry)}
    if not loose or not (root / ".dvc").is_dir():
        return
    in_git = [
        root / name for name in _git(root, "ls-files", "-z", "--", "data").split("\0") if name
    ]
    targets = {_widest_free(file, entry, in_git) for file, entry in loose.items()} - {None}
    if targets:
        names = sorted(target.relative_to(root).as_posix() for target in targets if target)
        log.info("Versioning %s with DVC.", listing(names))
        _dvc(["add", "--", *names], root)


def is_versioned(project: ProjectFolder, name: str) -> bool:
    """Whether a commit can bring back an input, by its path in params.yaml."""
    root = _absolute(project.root)
    file = _absolute(root / name)
    folders = (each for each in (file, *file.parents) if root in each.parents)
    is_linked = any(each.is_symlink() and each.is_dir() for each in folders)
    return not is_linked and any(root / folder in file.parents for folder in paths.INPUTS)


def reproduce_alone(project: ProjectFolder, stage: str) -> None:
    _dvc(["repro", "--single-item", stage], project.root)


def git_commit(project: ProjectFolder) -> str:
    """The commit that the project's folder is at."""
    return _git(project.root, "rev-parse", "--verify", "--quiet", "HEAD").strip() or "uncommitted"


def git_changes(project: ProjectFolder) -> list[str]:
    """The files that differ from that commit, or are new, besides those that a run writes."""
    own = ("--", ".", ":!dvc.lock", f":!{paths.OUTPUTS}")
    changed = _git(project.root, "diff", "-z", "--name-only", "--relative", "HEAD", *own)
    new = _git(
        project.root,
        "ls-files",
        "-z",
        "--others",
        "--exclude-standard",
        "--directory",
        "--no-empty-directory",
        *own,
    )
    return sorted(filter(None, (changed + new).split("\0")))


def data_state(project: ProjectFolder) -> str:
    """What tells a commit of today's settings and data: its dvc.lock, and its files under data/.

    dvc.lock alone would not do, since an input can be added to DVC after the last run.
    """
    root, listed = project.root, ("ls-files", "-z", "--exclude-standard")
    names = _git(root, *listed, "--", "data") + _git(root, *listed, "-o", "--", "data/*.dvc")
    files = [name for name in names.split("\0") if name and (root / name).is_file()]
    lines = "".join(f"{(root / name).absolute()}\n" for name in files)
    blobs = _git(root, "hash-object", "--stdin-paths", given=lines).split()
    return (
        f"{dvc_digest(project / paths.PLAN)[:16]}+{_inputs(dict(zip(files, blobs, strict=False)))}"
    )


def commits_holding(project: ProjectFolder, states: Collection[str]) -> dict[str, str]:
    """The first commit in each of these states that has one: those of finished runs first.

    A state is one of `data_state`, or else only a digest in dvc.lock. A run that was stopped
    leaves its plans in dvc.lock beside the samples and models of the run before, so it counts
    only if it came as far as `register`.
    """
    root, history = project.root, (f"--max-count={_COMMITS_SEARCHED}", "--reverse", "HEAD")
    commits = _git(root, "rev-list", *history, "--", "dvc.lock", "data").split() if states else []
    if not commits:
        return {}
    digests = "".join(f"{state.partition('+')[0]}\n" for state in states)
    hits = _git(
        root, "grep", "--no-color", "-oF", "-f", "-", *commits, "--", "dvc.lock", given=digests
    )

    @cache
    def inputs_at(commit: str) -> set[str]:
        """With and without the files besides DVC's pointers, which `git add --all` may bring."""
        lines = filter(None, _git(root, "ls-tree", "-rz", commit, "--", "data").split("\0"))
        entries = (line.split("\t", 1) for line in lines)
        blobs = {name: about.split()[2] for about, name in entries}
        return {_inputs(blobs), _inputs({k: v for k, v in blobs.items() if k.endswith(".dvc")})}

    @cache
    def stages_with(digest: str, commit: str) -> set[str]:
        stages = _LOCKED_STAGE.finditer(_git(root, "show", f"{commit}:./dvc.lock"))
        return {stage[1] for stage in stages if digest in stage[0]}

    found: dict[str, str] = {}
    for last, hit in product(("report", "register"), dict.fromkeys(hits.split())):
        commit, digest = hit.partition(":")[0], hit.rpartition(":")[2]
        for state in (each for each in states if each.startswith(digest) and each not in found):
            inputs = state.partition("+")[2]
            if not inputs or (
                inputs in inputs_at(commit) and {"scan", last} <= stages_with(digest, commit)
            ):
                found[state] = commit
    return found


def _inputs(blobs: Mapping[str, str]) -> str:
    """The digest of DVC's pointers, and of the inputs that git holds itself."""
    return digest_of(sorted(each for each in blobs.items() if "/.git" not in each[0]))[:8]


def committed_file(project: ProjectFolder, path: Path) -> bytes | None:
    """An output as it was at the last commit, if it was there and DVC's cache still has it."""
    if path.parent.parent.as_posix() not in _git(project.root, "show", "HEAD:./dvc.lock"):
        return None
    from dvc.api import DVCFileSystem
    from dvc.exceptions import DvcException

    try:
        return bytes(DVCFileSystem(project.root.resolve(), rev="HEAD").read_bytes(path.as_posix()))
    except (OSError, DvcException):
        return None


def _remove_unwritten(project: ProjectFolder) -> None:
    """DVC empties these before it writes them. Killed in between, it never starts again."""
    pointers = (file for folder in paths.INPUTS for file in (project / folder).glob("*.dvc"))
    for file in filter(Path.is_file, [project / ".dvc/tmp/rwlock", *pointers]):
        with suppress(FileNotFoundError):
            if not file.stat().st_size and time.time() - file.stat().st_mtime > _WRITTEN_WITHIN_S:
                file.unlink()


def _with_sidecars(path: Path) -> list[Path]:
    return [path] if path.is_dir() else member_files(path)


def _entry(root: Path, path: Path) -> Path | None:
    """The file or folder directly under an input folder that holds a path."""
    for folder in (root / each for each in paths.INPUTS):
        if (
            folder in path.parents
            and (name := path.relative_to(folder).parts[0]) != paths.SIMULATED
        ):
            return folder / name
    return None


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links must not be followed)


def _has_pointer(file: Path, entry: Path) -> bool:
    owners = [file, *(parent for parent in file.parents if parent.is_relative_to(entry.parent))]
    return any(owner.with_name(owner.name + ".dvc").exists() for owner in owners)


def _widest_free(file: Path, entry: Path, in_git: list[Path]) -> Path | None:
    """The outermost folder around a file, or else the file, that git and DVC have no part of."""
    for candidate in reversed([file, *(p for p in file.parents if p.is_relative_to(entry))]):
        if candidate.is_symlink() and candidate.is_dir():
            return None  # DVC cannot follow it: the files stay where they are, unversioned
        taken = any(name.is_relative_to(candidate) for name in in_git)
        inside = candidate.rglob("*") if candidate.is_dir() else ()
        mixed = any(f.suffix == ".dvc" or (f.is_symlink() and f.is_dir()) for f in inside)
        if not (taken or mixed):
            return candidate
    return None


def _git(root: Path, *arguments: str, given: str = "") -> str:
    """What git prints, or nothing outside a repository."""
    command = ["git", "--no-optional-locks", *arguments]
    # As bytes, or Windows would end the lines that it is given in its own way.
    done = subprocess.run(command, cwd=root, capture_output=True, input=given.encode())
    return done.stdout.decode(errors="replace")


def _dvc(arguments: list[str], folder: Path) -> None:
    _run([sys.executable, "-m", "dvc", *arguments], folder)


def _run(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    if done.returncode:
        words = " ".join(word for word in command if word not in (sys.executable, "-m"))
        raise AerotraitError(f"`{words}` failed in {folder.resolve()}:\n{done.stderr.strip()}")
