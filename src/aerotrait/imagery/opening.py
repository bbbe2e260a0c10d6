"""Opening a raster file, with no change to GDAL that the rest of the process could see."""

import socket
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from contextvars import ContextVar
from math import prod
from pathlib import Path
from typing import Any, TypeVar

import rasterio
from rasterio import DatasetReader
from rasterio.enums import Compression
from rasterio.errors import NotGeoreferencedWarning
from rasterio.session import DummySession

from aerotrait.core.digests import object_versions
from aerotrait.core.errors import AerotraitError
from aerotrait.core.redaction import without_secrets
from aerotrait.core.remote import ObjectPath, gdal_access, is_address

Result = TypeVar("Result")

_SMALL_VALUES, _MOST_KEPT = 1 << 21, 8
_idle: ContextVar[dict[str, "Opened"] | None] = ContextVar("idle", default=None)

# Such a raster gets a message of our own. `catch_warnings` is not safe among threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning)


class Opened:
    """An open dataset, with the settings of GDAL that it is read under."""

    def __init__(self, name: object, label: object, settings: dict[str, Any], **options: Any):
        self.label, self._settings, self._aside = label, settings, ThreadPoolExecutor(1)
        self.kept_as: str | None = None
        self.dataset: DatasetReader = self._run(lambda: rasterio.open(name, **options))
        if self.dataset.driver != "GTiff" or self.dataset.compression == Compression.jpeg:
            # A JPEG block that is cut short is otherwise only a warning, and reads as grey.
            self._settings = settings | {"GDAL_ERROR_ON_LIBJPEG_WARNING": True}

    def use(self, work: Callable[..., Result], *args: Any, **options: Any) -> Result:
        """Call `work(dataset, ...)`. All reading goes through here."""
        return self._run(lambda: work(self.dataset, *args, **options))

    def close(self) -> None:
        idle = _idle.get()
        if (
            self.kept_as
            and idle is not None
            and len(idle) < _MOST_KEPT
            and self.kept_as not in idle
        ):
            idle[self.kept_as] = self
            return
        self._aside.shutdown()
        self.dataset.close()

    def _run(self, work: Callable[[], Result]) -> Result:
        # rasterio gives the main thread's settings to the whole process. Any other keeps its own.
        if self._settings and threading.current_thread() is threading.main_thread():
            return self._aside.submit(self._run, work).result()
        # Without a session, rasterio makes one with boto3 for every file when AWS keys are set.
        with rasterio.Env(**{"session": DummySession()} | self._settings), reading(self.label):
            return work()


@contextmanager
def keeping_small_files() -> Iterator[None]:
    """Meanwhile, this thread opens and decodes a small file once, however often it is read."""
    if _idle.get() is not None:
        yield
        return
    idle: dict[str, Opened] = {}
    token = _idle.set(idle)
    try:
        yield
    finally:
        _idle.reset(token)
        for file in idle.values():
            file.close()


def opened(
    path: Path, label: object, stamp: dict[str, str] | None = None, **options: Any
) -> Opened:
    """Open a raster file, which must still have any `stamp` given."""
    key = repr((path, label, options))
    if file := (_idle.get() or {}).pop(key, None):
        return file
    file = _opened_anew(path, label, stamp, options)
    is_small = file.dataset.count * prod(file.dataset.shape) <= _SMALL_VALUES
    file.kept_as = key if is_small else None
    return file


def _opened_anew(
    path: Path, label: object, stamp: dict[str, str] | None, options: dict[str, Any]
) -> Opened:
    found = stamp_of(path) if isinstance(path, ObjectPath) or (stamp and path.exists()) else {}
    if stamp and found != stamp:
        raise AerotraitError(
            f"On {socket.gethostname()}, {path} is missing or is not the file that this run began "
            "with. If it changed, run again. The workers of a cluster need the imagery in object "
            "storage, or on a shared disk under the same path."
        )
    if isinstance(path, ObjectPath):
        access = gdal_access(path, sidecars=len(found) > 1)
        # Other formats can point at files that no digest covers.
        return Opened(path.gdal_name, label, access, driver="GTiff", **options)
    if path.suffix.lower() == ".vrt" and path.is_symlink():
        options["ROOT_PATH"] = str(path.parent)  # GDAL would look beside the target
    return Opened(path, label, {}, **options)


@contextmanager
def open_file(path: Path | str, label: object) -> Iterator[DatasetReader]:
    """A local dataset, for its header or for pixels that we wrote. Wrap reads in `reading`."""
    with closing(Opened(path, label, {})) as file:
        yield file.dataset


@contextmanager
def reading(label: object) -> Iterator[None]:
    """Turn GDAL's failures into an error that names the file."""
    try:
        yield
    except Exception as error:
        # The errors that rasterio passes on from GDAL have no public class in common.
        if not type(error).__module__.startswith("rasterio"):
            raise
        cause: BaseException = error
        while cause.__cause__:
            cause = cause.__cause__
        raise unreadable(label, cause) from None


def unreadable(label: object, cause: object) -> AerotraitError:
    if is_address(label):
        return AerotraitError(
            f"{label} cannot be read ({without_secrets(str(cause))}). Check the connection and the "
            "permission to read it, and that it is a whole GeoTIFF."
        )
    return AerotraitError(
        f"{label} cannot be read: it is truncated, corrupt or not a raster ({cause}). Copy or "
        "export it again."
    )


def stamp_of(path: Path) -> dict[str, str]:
    """What tells this file from another at the same path, without reading it."""
    if isinstance(path, ObjectPath):
        return object_versions(path)
    if not path.exists():
        raise AerotraitError(f"{path} does not exist. Correct the path, or run `dvc pull`.")
    stat = path.stat()
    return {"file": f"{stat.st_size} {int(stat.st_mtime)}"}
