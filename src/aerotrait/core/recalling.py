"""What a stage worked out in its last run, so that it redoes only the jobs whose inputs changed."""

import datetime as dt
import pickle
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import fields, is_dataclass
from functools import cache, partial
from operator import call
from pathlib import Path
from typing import Any, TypeVar

from aerotrait.core.digests import array_digest, code_digest, digest_of
from aerotrait.core.files import replacing

Result = TypeVar("Result")

# A stage's folder, what else decides its results, and the keys that it has asked for.
_stage: ContextVar[tuple[Path, str, set[str]] | None] = ContextVar("stage", default=None)
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "shapely", "matplotlib", "pillow")


@contextmanager
def recalling(folder: Path, module: str) -> Iterator[None]:
    """Keep in a folder the `recalled` results of a module's stage, and after it no older ones.

    They are pickles, so this is only for stages: who can change those can change dvc.yaml too.
    """
    used: set[str] = set()
    token = _stage.set((folder, module, used))
    try:
        yield
    finally:
        _stage.reset(token)
    for file in (file for file in folder.glob("[!.]*") if file.name not in used):
        file.unlink(missing_ok=True)


def recalled(jobs: Sequence[partial[Result]], portable: bool = False) -> Iterator[Result]:
    """Each job's result, in order. Those that are not kept are worked out `side_by_side`.

    A job must depend on its arguments alone, and have no effect, not even a line in the log.
    """
    from aerotrait.core.parallel import side_by_side  # every stage would wait for it

    files = list(map(_file_of, jobs))
    kept = [_read(file) if file else [] for file in files]
    due = [job for job, known in zip(jobs, kept, strict=True) if not known]
    fresh = side_by_side(call, due, portable)
    for file, known in zip(files, kept, strict=True):
        result = known.pop() if (was_kept := bool(known)) else next(fresh)
        if file and not was_kept:
            with replacing(file) as draft:
                draft.write_bytes(zlib.compress(pickle.dumps(result), 1))
        yield result
    list(fresh)  # joblib ends its processes if it is dropped unfinished


def _file_of(job: partial[Any]) -> Path | None:
    if (stage := _stage.get()) is None:
        return None
    folder, module, used = stage
    used.add(key := digest_of(code_digest(module), _versions(), _content(job)))
    return folder / key


def _read(file: Path) -> list[Any]:
    with suppress(Exception):  # a spoilt pickle can fail in any way
        return [pickle.loads(zlib.decompress(file.read_bytes()))]
    return []


@cache
def _versions() -> list[str]:
    from importlib.metadata import version

    return list(map(version, _LIBRARIES))


def _content(value: Any) -> Any:
    """What `digest_of` can take. It refuses a kind of value that neither knows."""
    import numpy as np
    import pandas as pd

    match value:
        case partial():
            function = pickle.dumps(value.func).hex()  # which refuses one with hidden inputs
            return function, _content(value.args), _content(value.keywords)
        case pd.DataFrame():
            columns = [_cells(own) for _, own in value.items()]
            return _content(value.columns), _content(value.index), columns
        case pd.Series():
            return str(value.name), _content(value.index), _cells(value)
        case pd.Index():
            levels = (value.get_level_values(at).to_series() for at in range(value.nlevels))
            return [(str(own.name), _cells(own)) for own in levels]
        case np.ndarray() if not value.dtype.hasobject:
            return value.shape, str(value.dtype), array_digest(value)
        case np.generic() | dt.date():
            return repr(value)
        case Mapping():
            return [_content(item) for item in value.items()]
        case list() | tuple():
            return list(map(_content, value))
        case set() | frozenset():
            return sorted(value)
        case _ if is_dataclass(value):
            return type(value).__name__, [_content(getattr(value, f.name)) for f in fields(value)]
    return value


def _cells(column: Any) -> Any:
    if str(column.dtype) == "geometry":
        return _cells(column.to_wkb())
    if str(column.dtype) == "category":
        return repr(list(column.cat.categories)), column.cat.ordered, _cells(column.cat.codes)
    if (values := column.to_numpy()).dtype.hasobject:
        return str(column.dtype), digest_of(repr(values.tolist()))
    return str(column.dtype), array_digest(values)
