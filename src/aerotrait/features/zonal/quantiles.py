"""Exact statistics of many plots without sorting their values, compiled.

A histogram shows which few bins hold the wanted ranks, and only those bins are put in order. That
takes a third of the time of a sort, but loading the compiled code takes as long as sorting 10⁸
values.
"""

import numpy as np

from aerotrait.core.compiling import inner, kernel

_MOST_BINS = 2048
_VALUES_A_BIN = 4
_HALF_BITS, _LOWER_HALF = np.uint64(32), np.uint64(0xFFFFFFFF)
_ONE_MORE = np.uint64(1 << 32)
_SAMPLE = 64
_MOST_WHOLE = 1 << 22  # float32 holds these, and their differences, exactly


def summarise_runs(values: np.ndarray, ends: np.ndarray, quantiles: np.ndarray) -> np.ndarray:
    """What `statistics.summarise` gives, for rows that are laid end to end."""
    found, longest = np.empty((len(ends), 2 + len(quantiles))), len(values)
    bins, earlier = np.empty(longest, np.uint16), np.empty(longest, np.uint32)
    tallies, starts = np.empty(_MOST_BINS + 1, np.uint64), np.empty(_MOST_BINS + 1, np.int64)
    _summarise(
        values, ends, quantiles, bins, earlier, tallies, starts, np.empty_like(values), found
    )
    return found


@kernel()
def _summarise(
    values: np.ndarray,
    ends: np.ndarray,
    quantiles: np.ndarray,
    bins: np.ndarray,
    earlier: np.ndarray,
    tallies: np.ndarray,
    starts: np.ndarray,
    ordered: np.ndarray,
    found: np.ndarray,
) -> None:
    for number in range(len(ends)):
        row, out = values[ends[number - 1] if number else 0 : ends[number]], found[number]
        low, high = _bulk(row)
        n, total, squares = moments(row, low)
        for at in range(len(out)):
            out[at] = low if n else np.nan
        if n == 0 or squares == 0:
            out[1] = 0.0 if n else np.nan
            continue
        out[0], out[1] = low + total / n, np.sqrt(max(squares / n - (total / n) ** 2, 0.0))
        if len(quantiles) == 0:
            continue
        count = min(_MOST_BINS, len(row) // _VALUES_A_BIN + 1)
        least, most = _whole_extremes(row) if low % 1 == high % 1 == 0 else (0.0, np.inf)
        # Stored values repeat so often that copying a bin would be slow. With a bin for each
        # whole number, the histogram alone gives the answer.
        counted, margin = most - least < _MOST_BINS and most - least < len(row), (high - low) / 4
        count = int(most - least) + 1 if counted else count
        low, high = (least, least + count) if counted else (low - margin, high + margin)
        _assign(row, low, high, count, bins)
        _tally(bins[: len(row)], count, tallies, earlier[: 0 if counted else len(row)], starts)
        for at in range(len(quantiles)):
            rank = (n - 1) * quantiles[at]
            below = above = 0.0
            for place in range(int(rank), int(np.ceil(rank)) + 1):
                own = _bin_of(starts[: count + 1], place)
                members = ordered[starts[own] : starts[own + 1]]
                if counted:
                    above = least + own
                else:
                    _collect(row, own, tallies, earlier, members)
                    above = _ranked(members, place - starts[own])
                below = above if place <= rank else below
            out[2 + at] = below + (above - below) * (rank % 1)


@inner()
def _whole_extremes(row: np.ndarray) -> tuple[float, float]:
    """The lowest and highest value if all are whole numbers, and otherwise an endless range."""
    least, most, others = np.int32(_MOST_WHOLE), np.int32(-_MOST_WHOLE), np.int32(0)
    for at in range(len(row)):
        whole = np.int32(row[at] if abs(row[at]) < np.float32(_MOST_WHOLE) else np.float32(0))
        least, most = min(least, whole), max(most, whole)
        others = np.int32(others + (np.float32(whole) != row[at]))
    return (0.0, np.inf) if others else (np.float64(least), np.float64(most))


@inner()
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


@kernel(fastmath={"reassoc", "contract"})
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


@inner()
def _assign(row: np.ndarray, low: float, high: float, count: int, bins: np.ndarray) -> None:
    """Put each value in a bin, never a larger one in a lower bin. One more takes the missing."""
    origin, per_unit = np.float32(low), np.float32(count / max(high - low, 1e-30))
    for at in range(len(row)):
        place = (row[at] - origin) * per_unit
        place = place if place > np.float32(0) else np.float32(0)
        place = place if place < np.float32(count - 1) else np.float32(count - 1)
        bins[at] = np.int32(place) if abs(row[at]) < np.float32(np.inf) else np.int32(count)


@inner()
def _tally(
    bins: np.ndarray, count: int, tallies: np.ndarray, earlier: np.ndarray, starts: np.ndarray
) -> None:
    """Find where each bin would start in the sorted row, and chain its values together.

    A tally holds a bin's size in its upper half, and in its lower the place of its last value.
    Each value has the place of the `earlier` one, unless that is empty.
    """
    for own in range(count + 1):
        tallies[own] = 0
    if len(earlier):
        for at in range(len(bins)):
            tally = tallies[bins[at]]
            earlier[at], tallies[bins[at]] = tally, (tally | _LOWER_HALF) + np.uint64(at + 1)
    else:
        for at in range(len(bins)):
            tallies[bins[at]] += _ONE_MORE
    before = np.int64(0)
    for own in range(count + 1):
        starts[own] = before
        before += np.int64(tallies[own] >> _HALF_BITS)


@inner()
def _collect(
    row: np.ndarray, own: int, tallies: np.ndarray, earlier: np.ndarray, members: np.ndarray
) -> None:
    """Copy a bin's values, unless that has been done."""
    place = np.uint32(tallies[own])
    for at in range(len(members) if tallies[own] else 0):
        members[at], place = row[place], earlier[place]
    tallies[own] = 0


@inner()
def _bin_of(starts: np.ndarray, rank: int) -> int:
    low, high = 0, len(starts) - 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if starts[middle] <= rank else (low, middle)
    return low


@inner()
def _ranked(ordered: np.ndarray, rank: int) -> float:
    """The value of a rank, by Hoare's selection."""
    left, right = 0, len(ordered) - 1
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
