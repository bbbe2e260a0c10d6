"""Exact statistics of many plots without sorting their values, compiled.

A histogram shows which few bins hold the wanted ranks, and only those bins are put in order. That
takes a third of the time of a sort, but loading the compiled code takes as long as sorting 10⁸
values.
"""

import numpy as np
from numba import njit

_MOST_BINS = 2048
_SAMPLE = 64
_MOST_WHOLE = 1 << 22  # float32 holds these, and their differences, exactly


@njit(nogil=True, cache=True)
def summarise_runs(values: np.ndarray, ends: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """What `statistics.summarise` gives, for rows that are laid end to end."""
    found = np.full((len(ends), 2 + len(quantiles)), np.nan)
    longest = max(ends[0], np.diff(ends).max() if len(ends) > 1 else 0)
    bins, ordered = np.empty(longest, np.uint16), np.empty(longest, values.dtype)
    hits = np.empty(longest + 1, np.uint32)
    for number in range(len(ends)):
        row, out = values[ends[number - 1] if number else 0 : ends[number]], found[number]
        low, high = _bulk(row)
        n, total, squares = moments(row, low)
        if n == 0:
            continue
        out[0], out[1] = low + total / n, np.sqrt(max(squares / n - (total / n) ** 2, 0.0))
        if len(quantiles) == 0 or squares == 0:
            out[2:] = low
            continue
        own, count = bins[: len(row)], min(_MOST_BINS, len(row) // 2 + 1)
        least, most = _whole_extremes(row) if low % 1 == high % 1 == 0 else (0.0, np.inf)
        # Stored values repeat so often that copying a bin would be slow. With a bin for each
        # whole number, the histogram alone gives the answer.
        counted, margin = most - least < count, (high - low) / 4
        low, high = (least, least + count) if counted else (low - margin, high + margin)
        _assign(row, low, high, count, own)
        starts = _bin_starts(own, count)
        if not counted:
            _collect(row, own, starts, quantiles, hits, ordered)
        for at in range(len(quantiles)):
            rank = (n - 1) * quantiles[at]
            first, second = int(rank), int(np.ceil(rank))
            if counted:
                below, above = least + _bin_of(starts, first), least + _bin_of(starts, second)
            else:
                below, above = _ranked(ordered, starts, first), _ranked(ordered, starts, second)
            out[2 + at] = below + (above - below) * (rank % 1)
    return found


@njit(nogil=True, cache=True)
def _whole_extremes(row: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value if all are whole numbers, and otherwise an endless range."""
    least, most, others = np.int32(_MOST_WHOLE), np.int32(-_MOST_WHOLE), np.int32(0)
    for at in range(len(row)):
        whole = np.int32(row[at] if abs(row[at]) < np.float32(_MOST_WHOLE) else np.float32(0))
        least, most = min(least, whole), max(most, whole)
        others = np.int32(others + (np.float32(whole) != row[at]))
    return (0.0, np.inf) if others else (np.float64(least), np.float64(most))


@njit(nogil=True, cache=True)
def _bulk(row: np.ndarray) -> tuple[float, float]:
    """The second lowest and second highest of a sample, which ignore a ratio's wild values."""
    lowest = low = np.inf
    highest = high = -np.inf
    for at in range(0, len(row), len(row) // _SAMPLE + 1):
        value = np.float64(row[at])
        if np.isfinite(value):
            lowest, low = min(lowest, value), min(low, max(lowest, value))
            highest, high = max(highest, value), max(high, min(highest, value))
    if not low <= high:
        for at in range(len(row)):
            if np.isfinite(row[at]):
                return np.float64(row[at]), np.float64(row[at])
    return low, high


@njit(nogil=True, cache=True, fastmath={"reassoc", "contract"})
def moments(row: np.ndarray, pivot: float) -> tuple[int, float, float]:
    """The count of finite values, and the sums of their deviations and squared deviations."""
    n, total, squares = 0, 0.0, 0.0
    for at in range(len(row)):
        finite = abs(row[at]) < np.float32(np.inf)
        deviation = np.float64(row[at]) - pivot if finite else 0.0
        n += finite
        total += deviation
        squares += deviation * deviation
    return n, total, squares


@njit(nogil=True, cache=True)
def _assign(row: np.ndarray, low: float, high: float, count: int, bins: np.ndarray) -> None:
    """Put each value in a bin, never a larger one in a lower bin. One more takes the missing."""
    origin, per_unit = np.float32(low), np.float32(count / max(high - low, 1e-30))
    for at in range(len(row)):
        place = (row[at] - origin) * per_unit
        place = place if place > np.float32(0) else np.float32(0)
        place = place if place < np.float32(count - 1) else np.float32(count - 1)
        bins[at] = np.int32(place) if abs(row[at]) < np.float32(np.inf) else np.int32(count)


@njit(nogil=True, cache=True)
def _bin_starts(bins: np.ndarray, count: int) -> np.ndarray:
    """Where each bin would start in the sorted row."""
    starts = np.zeros(count + 1, np.int32)
    for at in range(len(bins)):
        starts[bins[at]] += 1
    before = 0
    for at in range(count + 1):
        starts[at], before = before, before + starts[at]
    return starts


@njit(nogil=True, cache=True)
def _collect(
    row: np.ndarray,
    bins: np.ndarray,
    starts: np.ndarray,
    quantiles: np.ndarray,
    hits: np.ndarray,
    out: np.ndarray,
) -> None:
    """Copy the bins that hold the quantiles to where they would lie in the sorted row."""
    wanted = np.zeros(len(starts), np.uint8)
    for quantile in quantiles:
        rank = (starts[-1] - 1) * quantile
        wanted[_bin_of(starts, int(rank))] = wanted[_bin_of(starts, int(np.ceil(rank)))] = 1
    # Without a branch, which the processor would mispredict at every hit.
    count = np.uint64(0)
    for at in range(len(row)):
        hits[count] = at
        count += np.uint64(wanted[bins[at]])
    filled = starts.copy()
    for hit in hits[:count]:
        out[filled[bins[hit]]] = row[hit]
        filled[bins[hit]] += 1


@njit(nogil=True, cache=True)
def _bin_of(starts: np.ndarray, rank: int) -> int:
    low, high = 0, len(starts) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= rank else (low, middle)
    return low


@njit(nogil=True, cache=True)
def _ranked(ordered: np.ndarray, starts: np.ndarray, rank: int) -> float:
    """The value of a rank, by Hoare's selection within its bin."""
    own = _bin_of(starts, rank)
    left, right = starts[own], starts[own + 1] - 1
    if rank == left:
        return np.float64(ordered[left : right + 1].min())
    if rank == right:
        return np.float64(ordered[left : right + 1].max())
    while left < right:
        pivot, up, down = ordered[(left + right) // 2], left, right
        while up <= down:
            while ordered[up] < pivot:
                up += 1
            while ordered[down] > pivot:
                down -= 1
            if up <= down:
                ordered[up], ordered[down] = ordered[down], ordered[up]
                up, down = up + 1, down - 1
        left, right = (up if down < rank else left), (down if rank < up else right)
    return np.float64(ordered[rank])
