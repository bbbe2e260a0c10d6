"""Digests of settings, input files and code: they decide what has to be computed again."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol
from xml.etree import ElementTree

import xxhash

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import read_json, write_json
from aerotrait.core.formats import earlier_hash
from aerotrait.core.remote import ObjectPath

_PACKAGE = Path(__file__).resolve().parents[1]
# Files beside an input that change how it is read.
_SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".tfw", ".tifw", ".jgw", ".pgw", ".wld")
_APPENDED_SIDECARS = (".aux.xml", ".msk", "-wal")
# Smaller files are hashed faster than their digest is looked up.
_REMEMBER_FROM_BYTES = 1 << 18
# Coarse file clocks can hide an edit made just after a file was hashed.
_SETTLED_AFTER_S = 2
# Parsing the modules instead would add half a second to every `dvc repro`.
_OWN_IMPORT = re.compile(r"^ *from (aerotrait[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
# A docstring or comment, or else a string, which is captured: one may hold what looks like either.
_STRING_OR_COMMENT = re.compile(
    r'''(?=[\n#"'])(?:\n *+"""(?s:.*?)"""|#.*|("""(?s:.*?)"""|"(?:[^"\\\n]++|\\.)*+"'''
    r"""|'''(?s:.*?)'''|'(?:[^'\\\n]++|\\.)*+'))"""
)


class NamesFiles(Protocol):
    def input_files(self) -> list[Path]: ...


def digest_of(*parts: Any) -> str:
    """The digest of settings and of anything JSON can hold. The order of keys counts."""
    text = json.dumps(parts, default=lambda part: part.model_dump(mode="json"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def array_digest(*arrays: Any) -> str:
    """The digest of the values of NumPy arrays."""
    return xxhash.xxh3_128_hexdigest(b"|".join(array.tobytes() for array in arrays))


def content_digest(*parts: Any, cache_dir: Path | None) -> str:
    """As `digest_of`, but a file in the settings counts by name and content, not by place."""

    def known_as(path: Path) -> Path:
        return Path(input_digest(path, cache_dir), path.name)

    return digest_of(
        json.dumps(parts, default=lambda s: s.model_dump(mode="json", context=known_as))
    )


def input_digests(settings: NamesFiles, cache_dir: Path | None = None) -> dict[str, str]:
    """The digest of each input that the settings name, by path."""
    return {path.as_posix(): input_digest(path, cache_dir) for path in settings.input_files()}


def input_digest(path: Path, cache_dir: Path | None = None) -> str:
    """The digest of a file with its sidecars, or of a folder.

    With a `cache_dir`, a large file is read again only when its size or times change. An object
    in storage is never read: the server's own digests of it stand in.
    """
    if isinstance(path, ObjectPath):
        return digest_of(list(object_versions(path).values()))
    if not path.exists():
        raise AerotraitError(f"{path} does not exist. Correct the path, or run `dvc pull`.")
    return _combined(path, lambda file: _file_digest(file, cache_dir))


def dvc_digest(folder: Path) -> str:
    """The digest by which dvc.lock knows a folder."""
    files = sorted((file.relative_to(folder).as_posix(), file) for file in member_files(folder))
    listed = [{"md5": _md5(file.read_bytes()), "relpath": name} for name, file in files]
    return _md5(json.dumps(listed).encode())


def _md5(data: bytes) -> str:
    return hashlib.md5(data, usedforsecurity=False).hexdigest()


def has_digest(path: Path, digest: str) -> bool:
    """Whether an input has a digest that was stored, perhaps beside a model of format 1."""
    if not path.exists():
        return False
    return digest in (input_digest(path), _combined(path, lambda f: earlier_hash(f) or _hash(f)))


def _combined(path: Path, digest: Callable[[Path], str]) -> str:
    files = member_files(path)
    names = [f.relative_to(path).as_posix() if path.is_dir() else f.suffix for f in files]
    return digest_of(names, [digest(file) for file in files])


def member_files(path: Path) -> list[Path]:
    """All the files that make up an input: a folder's files, or a file and those it needs."""
    if path.is_dir():
        return sorted(f for f in path.rglob("*") if f.is_file() and not f.name.startswith("."))
    read = with_sidecars(path) if path.is_symlink() else path
    sources = _vrt_sources(read) if path.suffix.lower() == ".vrt" else []
    return list(dict.fromkeys([path, *sidecars(read), *(f for f in sources if f.is_file())]))


def sidecars(path: Path) -> list[Path]:
    """The files beside an input that change how it is read."""
    return [file for file in _beside(path) if file.is_file()]


def with_sidecars(path: Path) -> Path:
    """The absolute path under which a file is found together with the files that belong to it.

    A link into DVC's cache is not followed: a file there has lost its name and its neighbours.
    A link to a file of the same kind is, unless the link has sidecars of its own.
    """
    if isinstance(path, ObjectPath):
        return path
    own, target = path.parent.resolve() / path.name, path.resolve()
    return target if target.suffix.lower() == own.suffix.lower() and not sidecars(own) else own


def object_versions(path: ObjectPath) -> dict[str, str]:
    """The versions of an object and of the sidecars that it has, by name."""
    found = path.namesakes()
    if path.name not in found:
        raise AerotraitError(f"{path} does not exist. Correct the address, or upload the file.")
    return {file.name: found[file.name] for file in (path, *_beside(path)) if file.name in found}


def _beside(path: Path) -> list[Path]:
    beside = [path.with_suffix(s.upper() if path.suffix.isupper() else s) for s in _SIDECARS]
    return beside + [path.with_name(path.name + suffix) for suffix in _APPENDED_SIDECARS]


def _vrt_sources(path: Path, seen: frozenset[Path] = frozenset()) -> Iterator[Path]:
    try:
        tree = ElementTree.parse(path)
    except ElementTree.ParseError as error:
        raise AerotraitError(f"{path} is not a readable VRT ({error}). Export it again.") from None
    for node in tree.iter():
        if node.tag in ("SourceFilename", "SourceDataset") and node.text:
            relative = node.get("relativeToVRT") == "1"
            source = path.parent / node.text if relative else Path(node.text)
            yield source
            if source.suffix.lower() == ".vrt" and source.is_file() and source not in seen:
                yield from _vrt_sources(source, seen | {source})


def _file_digest(path: Path, cache_dir: Path | None) -> str:
    stat = path.stat()
    if cache_dir is None or stat.st_size < _REMEMBER_FROM_BYTES:
        return _hash(path)
    state = (str(path.resolve()), stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
    memo = cache_dir / "digests" / digest_of(state)
    if memo.exists():
        return str(read_json(memo))
    settled = time.time() - stat.st_ctime > _SETTLED_AFTER_S
    digest = _hash(path)
    if settled:
        write_json(digest, memo)
    return digest


def _hash(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, xxhash.xxh3_128).hexdigest()


@cache
def code_digest(module: str) -> str:
    """The digest of one of our modules and of all of ours that importing it runs, at any depth.

    Comments, docstrings and the names of modules do not count.
    """
    return digest_of(sorted(set(map(_linked, modules_behind(module)))))


def modules_behind(module: str) -> dict[str, Path]:
    """The files of one of our modules and of all of ours that it imports, at any depth."""
    reached, queue = {module}, [module]
    while queue:
        fresh = _loaded_with(queue.pop()) - reached
        reached |= fresh
        queue += fresh
    return {name: _modules()[name] for name in sorted(reached)}


def users_code_digest(package: str) -> str:
    """That of a user's own module or package without its comments, or "" for an installed one."""
    origin = getattr(find_spec(package), "origin", None) if package.isidentifier() else None
    if not origin or "site-packages" in (file := Path(origin)).parts or not file.is_file():
        return ""
    files = sorted(file.parent.rglob("*.py")) if file.stem == "__init__" else [file]
    texts = (each.read_text(encoding="utf-8", errors="replace") for each in files)
    # In other people's code, what looks like a docstring may be a value.
    bare = (
        _STRING_OR_COMMENT.sub(lambda m: "" if m[0][0] == "#" else m[0], text) for text in texts
    )
    return digest_of([[*filter(None, map(str.rstrip, text.splitlines()))] for text in bare])


def package_digest() -> str:
    """The digest of all our code, which tells two installations of one release apart."""
    return digest_of(sorted(set(map(_linked, _modules()))))


@cache
def _linked(module: str) -> str:
    """An import counts by the code that it comes from. Modules without code come out alike."""
    code, imports = _source(module)
    return digest_of(code, sorted((_source(origin)[0], name) for origin, name in imports))


@cache
def _loaded_with(module: str) -> set[str]:
    """Its package, and the modules that it imports."""
    imports = _source(module)[1]
    names = {each for origin, name in imports for each in (origin, f"{origin}.{name}")}
    return {module.rpartition(".")[0], *names} & _modules().keys()


@cache
def _source(module: str) -> tuple[str, set[tuple[str, str]]]:
    """The digest of a module's code without our imports, and the origin of each imported name."""
    text = "\n" + _modules()[module].read_text(encoding="utf-8")
    text = "".join(filter(None, _STRING_OR_COMMENT.split(text)))
    imports = {
        (origin, name)
        for origin, names in _OWN_IMPORT.findall(text)
        for name in re.findall(r"\w+", names)
    }
    lines = map(str.rstrip, _OWN_IMPORT.sub("", text).splitlines())
    return digest_of("\n".join(filter(None, lines))), imports


@cache
def _modules() -> dict[str, Path]:
    files = {f.relative_to(_PACKAGE.parent).with_suffix(""): f for f in _PACKAGE.rglob("*.py")}
    return {".".join(name.parts).removesuffix(".__init__"): f for name, f in files.items()}
