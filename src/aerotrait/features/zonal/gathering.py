"""The pixels of plots, copied out of a window run by run, compiled."""

import numpy as np

from aerotrait.core.compiling import kernel
from aerotrait.imagery.rasters import Patch
from aerotrait.imagery.spans import Spans


def gather(patch: Patch, spans: Spans) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pixels that count as bands × pixels, where each plot's end, and each plot's valid ones.

    The patch's arrays should be C-ordered, or they are copied.
    """
    stored = patch.values.reshape(len(patch.values), -1)
    values = np.empty((len(stored), spans.count.sum()), np.result_type(stored, np.float32))
    counted = patch.counted.ravel().view(np.uint8)
    kept = _tally(counted, spans.start, spans.length)
    for band, own in zip(stored, values, strict=True):
        _copy(np.ascontiguousarray(band), counted, spans.start, spans.length, kept, own)
    counts = spans.by_plot(kept)
    valid = counts if patch.canopy is None else count_in_plots(patch.valid, spans)
    return values[:, : counts.sum()], counts.cumsum(), valid


def count_in_plots(mask: np.ndarray, spans: Spans) -> np.ndarray:
    """How many of each plot's pixels a mask of the window marks."""
    return spans.by_plot(_tally(mask.ravel().view(np.uint8), spans.start, spans.length))


@kernel()
def _tally(mask: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    found = np.empty(len(starts), np.int64)
    for run in range(len(starts)):
        own, count = mask[starts[run] : starts[run] + lengths[run]], np.uint32(0)
        for at in range(len(own)):
            count = np.uint32(count + (own[at] != 0))
        found[run] = count
    return found


@kernel()
def _copy(
    band: np.ndarray,
    mask: np.ndarray,
    starts: np.ndarray,
    lengths: np.ndarray,
    kept: np.ndarray,
    out: np.ndarray,
) -> None:
    done = 0
    for run in range(len(starts)):
        start, stop = starts[run], starts[run] + lengths[run]
        source, wanted, target = band[start:stop], mask[start:stop], out[done : done + kept[run]]
        if len(target) == len(source):
            for at in range(len(source)):
                target[at] = source[at]
        else:
            # Without a branch, which the processor would mispredict at every leaf's edge.
            seen = filled = np.uint64(0)
            while filled < len(target):
                target[filled] = source[seen]
                filled += np.uint64(wanted[seen] != 0)
                seen += np.uint64(1)
        done += len(target)
