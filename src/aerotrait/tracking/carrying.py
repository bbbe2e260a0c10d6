"""What a model needs to run away from its project: our code, the user's, and pinned libraries.

It never requires aerotrait itself: an index has none, or a stranger's.
"""

import ast
import io
import logging
import re
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import distribution, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import mlflow
from mlflow.models import Model

from aerotrait.core.digests import digest_of, modules_behind
from aerotrait.modelling.model.predictors import Predictor, Wrapped
from aerotrait.tracking import carried
from aerotrait.tracking.card import CODE, CONTENT
from aerotrait.tracking.quiet import only_mlflows_errors

log = logging.getLogger(__name__)

_OURS = "aerotrait"
_ENTRY = (f"{_OURS}.stored_model",)
# Format 1 stored some of our own estimators through skops.
_OUR_ESTIMATORS = tuple(f"{_OURS}.modelling.search.{name}" for name in ("estimators", "kernels"))
# tests/tracking/test_carrying.py runs every kind of model with these alone.
_ALWAYS = ("mlflow-skinny", "numpy", "pandas", "pyarrow", "pydantic")
_ALWAYS_SMALL = ("joblib", "psutil", "threadpoolctl", "xxhash")
_BY_KIND = {"trees": ("numba",), "skops": ("scikit-learn", "scipy", "skops")}


def write_wrapping(folder: Path, model: Model, predictors: Iterable[Predictor]) -> list[str]:
    """Write all of an MLflow model but its content. Gives the user's modules that are not found."""
    predictors = list(predictors)
    stored_by = {name for p in predictors if isinstance(p, Wrapped) for name in _packages_in(p)}
    package, code = _our_code(_ENTRY + _OUR_ESTIMATORS * (_OURS in stored_by))
    files, libraries, missing = _users_code(stored_by - {_OURS})
    libraries |= {name for each in predictors for name in _BY_KIND.get(each.stored_as, ())}
    names = sorted({*_ALWAYS, *_ALWAYS_SMALL, *libraries})
    with warnings.catch_warnings(), only_mlflows_errors():
        warnings.filterwarnings("ignore", ".*input example was not provided")
        mlflow.pyfunc.save_model(
            str(folder),
            loader_module=package,
            mlflow_model=model,
            pip_requirements=[f"{name}=={version(name).partition('+')[0]}" for name in names],
        )
    # MLflow puts `code` on sys.path. From an archive, Python writes no __pycache__ into the model.
    model.flavors[mlflow.pyfunc.FLAVOR_NAME] |= {"code": CODE, "data": CONTENT.as_posix()}
    model.save(str(folder / "MLmodel"))
    (folder / CODE).write_bytes(code)
    if files:
        (folder / carried.USERS_CODE).write_bytes(_archive(files))
    return missing


@cache
def _our_code(entries: tuple[str, ...]) -> tuple[str, bytes]:
    """The modules behind the entries, as a package that is named after its content."""
    files = {name: file for entry in entries for name, file in modules_behind(entry).items()}
    root = files[_OURS].parent
    texts = {f.relative_to(root).as_posix(): f.read_text(encoding="utf-8") for f in files.values()}
    texts["__init__.py"] = Path(carried.__file__).read_text(encoding="utf-8")
    package = f"{_OURS}_{digest_of(sorted(texts.items()))[:12]}"

    def renamed(text: str) -> bytes:
        text = re.sub(rf"(?m)^( *from ){_OURS}\b", rf"\g<1>{package}", text)
        # A server may have nowhere to write.
        return re.sub(r"(njit.*cache=)True", r"\1False", text).encode()

    return package, _archive({f"{package}/{name}": renamed(text) for name, text in texts.items()})


def _archive(files: Mapping[str, bytes]) -> bytes:
    """The same files give the same bytes, so DVC keeps one copy for all models."""
    with ZipFile(stream := io.BytesIO(), "w") as archive:
        for name in sorted(files):
            entry = ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o644 << 16
            archive.writestr(entry, files[name], ZIP_DEFLATED)
    return stream.getvalue()


def _packages_in(predictor: Wrapped) -> set[str]:
    with ZipFile(io.BytesIO(predictor.stored.tobytes())) as archive:
        schema = archive.read("schema.json").decode()
    return {predictor.package, *re.findall(r'"__module__": "(\w+)', schema)}


def _users_code(packages: set[str]) -> tuple[dict[str, bytes], set[str], list[str]]:
    """The files that no index has, the libraries that are needed besides, and what is missing."""
    files: dict[str, bytes] = {}
    libraries: set[str] = set()
    seen = {*packages, *sys.stdlib_module_names}
    queue = sorted(packages - sys.stdlib_module_names)
    missing = [name for name in queue if find_spec(name) is None]
    while queue:
        if (package := queue.pop()) == _OURS:
            log.warning("Your estimator imports aerotrait, so its model runs only beside that.")
        elif names := _from_an_index(package):
            libraries |= names
        else:
            own = dict(_sources(package))
            fresh = {name for text in own.values() for name in _imports(text)} - seen
            files, seen, queue = files | own, seen | fresh, queue + sorted(fresh)
    return files, libraries, missing


def _from_an_index(package: str) -> set[str]:
    """Its distributions, unless it lies in the user's folders or came from a file or an address.

    The same name on an index could then be someone else's.
    """
    origin = getattr(find_spec(package), "origin", None) or "site-packages"
    if not {"site-packages", "dist-packages"} & set(Path(origin).parts):
        return set()
    names = _distributions().get(package, [])
    return {name for name in names if not _is_private(name)}


def _is_private(name: str) -> bool:
    """conda records the folder that it built a public library in."""
    found = distribution(name)
    is_direct = found.read_text("direct_url.json") is not None
    return is_direct and (found.read_text("INSTALLER") or "").strip() != "conda"


_distributions = cache(packages_distributions)


def _sources(package: str) -> Iterator[tuple[str, bytes]]:
    if (spec := find_spec(package)) is None:
        return  # one that the user's code can do without
    for folder in map(Path, spec.submodule_search_locations or ()):
        if not spec.origin:
            yield f"{package}/__init__.py", b""
        for file in folder.rglob("*.py"):
            yield f"{package}/{file.relative_to(folder).as_posix()}", file.read_bytes()
    if (file := Path(spec.origin or "")).name == f"{package}.py" and file.is_file():
        yield file.name, file.read_bytes()


def _imports(source: bytes) -> Iterator[str]:
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError):
        return  # Python cannot import that file either
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            yield node.module.partition(".")[0]
