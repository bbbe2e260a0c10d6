"""Reading a file's windows in bounded memory, however large GDAL's cache is.

That cache belongs to the whole process, and keeps a dataset's decoded blocks until it is closed.
So a file is opened anew for every few rows of blocks, and closed for those that are left behind.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby, product
from math import ceil, prod
from typing import NamedTuple

import numpy as np
from rasterio import DatasetReader
from rasterio.windows import Window

from aerotrait.core.parallel import cores
from aerotrait.imagery.opening import Opened

HELD_BYTES = 256 << 20
"""The decoded blocks that all threads together are meant to hold."""
# Decoding this much takes far longer than opening a file.
_DATASET_BYTES = 16 << 20
# A folder may hold more files than a process may have open.
_MOST_OPEN = 64
_thread = threading.local()


class Blocks(NamedTuple):
    """The tile or strip that is decoded at once."""

    rows: int
    columns: int
    pixel_bytes: int

    @classmethod
    def of(cls, dataset: DatasetReader, pixel_bytes: int) -> "Blocks":
        rows, columns = dataset.block_shapes[0]
        return cls(rows, columns, pixel_bytes)


def bytes_per_thread() -> int:
    """The decoded blocks that a thread holds, unless its windows need more."""
    return HELD_BYTES // max(cores(), 4)


@dataclass(eq=False)
class _Held:
    """One opening of a file, and the blocks that it has decoded."""

    file: Opened
    block_bytes: int
    decoded: set[tuple[int, int]] = field(default_factory=set)
    in_use: bool = True
    """Whether the file's latest window was read from it."""

    @property
    def size_bytes(self) -> int:
        return len(self.decoded) * self.block_bytes


class Reader:
    """The windows of one file, for use in one thread. It is quickest from the top down."""

    def __init__(self, open_anew: Callable[[], Opened], blocks: Blocks) -> None:
        self._open_anew, self._blocks, self._room_bytes = open_anew, blocks, bytes_per_thread()
        # Of all the files that this thread reads, the longest unused first.
        self._pool: list[_Held] = vars(_thread).setdefault("pool", [])
        self._own: list[_Held] = []
        self._by_row: dict[int, _Held] = {}
        self._tallest = 0
        first = self._newest().file.dataset
        self.window, self._dtypes = Window(0, 0, first.width, first.height), first.dtypes

    def bands(self, indexes: Sequence[int], window: Window) -> np.ndarray:
        """Stored values. The bands of a VRT may differ in type, which one read does not allow."""
        if len(dtypes := {self._dtypes[index - 1] for index in indexes}) > 1:
            return np.concatenate([self.bands([index], window) for index in indexes])
        values = np.empty((len(indexes), int(window.height), int(window.width)), dtypes.pop())
        for file, part, rows in self._parts(window):
            file.use(DatasetReader.read, list(indexes), window=part, out=values[:, rows])
        return values

    def mask(self, index: int, window: Window) -> np.ndarray:
        """Which pixels the file's mask band shows."""
        read, parts = DatasetReader.read_masks, self._parts(window)
        return np.concatenate([file.use(read, index, window=part) > 0 for file, part, _ in parts])

    def close(self) -> None:
        for held in set(self._own) & set(self._pool):
            self._pool.remove(held)
            held.file.close()

    def _parts(self, window: Window) -> Iterator[tuple[Opened, Window, slice]]:
        """Each opening that holds rows of a window, with its part and their places in it."""
        (top, bottom), (left, right) = np.array(window.toranges(), int).tolist()
        down, across, _ = self._blocks
        self._tallest = max(self._tallest, bottom - top)
        # A mask reads a window again in slices, which says nothing of the rows still needed.
        for held in self._own if 2 * (bottom - top) >= self._tallest else ():
            held.in_use = False
        for held, run in groupby(range(top // down, ceil(bottom / down)), self._holder):
            rows = list(run)
            held.decoded.update(product(rows, range(left // across, ceil(right / across))))
            held.in_use = True
            self._pool.append(self._pool.pop(self._pool.index(held)))
            start, stop = max(top, rows[0] * down), min(bottom, (rows[-1] + 1) * down)
            part = Window(left, start, right - left, stop - start)
            yield held.file, part, slice(start - top, stop - top)
        self._make_room()

    def _holder(self, row: int) -> _Held:
        if self._by_row.get(row) not in self._pool:
            self._by_row[row] = self._newest()
        return self._by_row[row]

    def _newest(self) -> _Held:
        self._own = [held for held in self._own if held in self._pool]
        if not self._own or self._own[-1].size_bytes > _DATASET_BYTES:
            self._own.append(_Held(self._open_anew(), prod(self._blocks)))
            self._pool.append(self._own[-1])
        return self._own[-1]

    def _make_room(self) -> None:
        # Every window of a file in strips needs them across its whole width.
        most_bytes = HELD_BYTES if self._blocks.columns >= self.window.width else HELD_BYTES // 2
        for held in self._pool[:]:
            # Closing comes after decoding, so what is left behind goes before the room is full.
            room_bytes = most_bytes if held.in_use else 0.7 * self._room_bytes
            if sum(h.size_bytes for h in self._pool) > room_bytes or len(self._pool) > _MOST_OPEN:
                self._pool.remove(held)
                held.file.close()
                held.decoded.clear()
