"""Exact statistics of more values than fit in memory, from two passes over them.

The first pass counts float32 values by their upper 16 bits, which shows in which few buckets the
wanted ranks lie. The second counts those buckets by the lower 16 bits, which gives the values.
"""

from collections.abc import Sequence

import numpy as np

from aerotrait.core.compiling import kernel
from aerotrait.features.zonal.quantiles import moments

_HALF = np.arange(1 << 16, dtype=np.uint32)
# A value of each bucket. Setting the last bit tells -0 from +0, and makes infinities NaN.
_OF_BUCKET = (_HALF << 16 | 1).view(np.float32)
# The buckets of finite values, in their order.
_ASCENDING = np.argsort(_OF_BUCKET)[: np.isfinite(_OF_BUCKET).sum()]
_SIGN = 1 << 15


class Tally:
    """Give every chunk to `count`, then every chunk to `refine`, and ask for the `result`."""

    def __init__(self, quantiles: Sequence[float]) -> None:
        self._quantiles = np.array(quantiles, float)
        self._n, self._mean, self._squares = 0, 0.0, 0.0
        self._coarse = np.zeros(1 << 16, np.int64)
        # Each wanted bucket has a row of fine counts. Row 0 is left empty, for the others.
        self._row_of = np.zeros(1 << 16, np.uint16)
        self._fine = np.zeros((0, 1 << 16), np.int64)

    def count(self, values: np.ndarray) -> None:
        values = _single(values)
        n, total, _ = moments(values, 0.0)
        if not n:
            return
        mean = total / n
        step, both = mean - self._mean, self._n + n
        self._squares += moments(values, mean)[2] + step**2 * self._n * n / both
        self._n, self._mean = both, self._mean + step * n / both
        if len(self._quantiles):
            _count_upper(values.view(np.uint32), self._coarse)

    def refine(self, values: np.ndarray) -> None:
        if not self._n:
            return
        if not len(self._fine):
            buckets = np.unique(self._locate(self._ranks())[0])
            self._row_of[buckets] = np.arange(len(buckets)) + 1
            self._fine = np.zeros((len(buckets) + 1, 1 << 16), np.int64)
        _count_lower(_single(values).view(np.uint32), self._row_of, self._fine)

    def result(self) -> np.ndarray:
        """The mean, the standard deviation and the quantiles, as `summarise` gives them."""
        if not self._n:
            return np.full(2 + len(self._quantiles), np.nan)
        buckets, within = self._locate(self._ranks())
        below, above = np.vectorize(self._value, otypes=[float])(buckets, within)
        between = below + (above - below) * ((self._n - 1) * self._quantiles % 1)
        return np.array([self._mean, np.sqrt(self._squares / self._n), *between])

    def _ranks(self) -> np.ndarray:
        rank = (self._n - 1) * self._quantiles
        return np.array([np.floor(rank), np.ceil(rank)], np.int64)

    def _locate(self, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The bucket of each rank, and its rank in there."""
        counts = self._coarse[_ASCENDING]
        ends = counts.cumsum()
        place = np.searchsorted(ends, ranks, "right")
        return _ASCENDING[place], ranks - (ends - counts)[place]

    def _value(self, bucket: int, rank: int) -> float:
        counts = self._fine[self._row_of[bucket]]
        order = _HALF[::-1] if bucket & _SIGN else _HALF
        lower = order[np.searchsorted(counts[order].cumsum(), rank, "right")]
        return float(np.uint32(bucket << 16 | lower).view(np.float32))


def _single(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(values, np.float32)


@kernel()
def _count_upper(bits: np.ndarray, counts: np.ndarray) -> None:
    for at in range(len(bits)):
        counts[np.uint16(bits[at] >> 16)] += 1


@kernel()
def _count_lower(bits: np.ndarray, row_of: np.ndarray, counts: np.ndarray) -> None:
    # Without a branch, which the processor would mispredict at every hit.
    hits, found = np.empty(len(bits) + 1, np.uint32), np.uint64(0)
    for at in range(len(bits)):
        hits[found] = bits[at]
        found += np.uint64(row_of[np.uint16(bits[at] >> 16)] != 0)
    for hit in hits[:found]:
        counts[row_of[np.uint16(hit >> 16)], np.uint16(hit)] += 1
