"""Large values that are needed more than once, and that wait on disk meanwhile."""

import os
import pickle
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Aside:
    file: IO[bytes]
    places: dict[Hashable, int] = field(default_factory=dict)

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` gives. It is called only the first time that a key is asked for."""
        if key in self.places:
            self.file.seek(self.places[key])
            value: Value = pickle.load(self.file)
            return value
        value = make()
        self.places[key] = self.file.seek(0, os.SEEK_END)
        pickle.dump(value, self.file, pickle.HIGHEST_PROTOCOL)
        return value


@contextmanager
def setting_aside(folder: Path) -> Iterator[Aside]:
    """The file goes when this process does. The system's own temporary folder may be memory."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=folder) as file:
        yield Aside(file)
