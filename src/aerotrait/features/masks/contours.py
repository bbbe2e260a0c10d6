"""Chan-Vese contours, compiled. Numba is slow to import, so import this module where it is used.

The scheme is Getreuer's (Chan-Vese Segmentation, Image Processing On Line, 2012), with all pixels
stepping at once. In float32 and in this order of operations it gives scikit-image's masks exactly.
"""

import numpy as np

from aerotrait.core.compiling import inner, kernel

_HALF, _ONE, _TINY = np.float32(0.5), np.float32(1), np.float32(1e-16)
_TIME_STEP = np.float32(0.5)


def chan_vese(image: np.ndarray, start: np.ndarray, smoothness: float, steps: int) -> np.ndarray:
    """The inside of a contour that begins around `start` and takes some steps over an image."""
    image = np.ascontiguousarray(image - image.min(), np.float32)
    image /= image.max() or 1
    inside = start.astype(np.float32)
    level = np.pad(np.where(start, np.float32(0.1), np.float32(-0.1)), 1, mode="edge")
    following = np.empty_like(level)
    for _ in range(steps):
        means = _mean(image, inside), _mean(image, 1 - inside)
        _step(image, level, *means, np.float32(smoothness), following, inside)
        level, following = following, level
    return inside > 0


def _mean(image: np.ndarray, weights: np.ndarray) -> np.float32:
    return np.float32((image * weights).sum() / (weights.sum() or 1))


@kernel()
def _step(
    image: np.ndarray,
    level: np.ndarray,
    mean_inside: np.float32,
    mean_outside: np.float32,
    smoothness: np.float32,
    following: np.ndarray,
    inside: np.ndarray,
) -> None:
    """Fill in the `following` level set, which like `level` has a rim, and where it is positive."""
    for row in range(len(image)):
        above, here, below, out = level[row], level[row + 1], level[row + 2], following[row + 1]
        for at in range(image.shape[1]):
            own, west, east, north, south = (
                here[at + 1],
                here[at],
                here[at + 2],
                above[at + 1],
                below[at + 1],
            )
            across, down = (east - west) * _HALF, (south - north) * _HALF
            to_east, to_west = _weight(east - own, down), _weight(own - west, down)
            to_south, to_north = _weight(across, south - own), _weight(across, own - north)
            pull = east * to_east + west * to_west + south * to_south + north * to_north
            off_inside, off_outside = image[row, at] - mean_inside, image[row, at] - mean_outside
            fit = off_outside * off_outside - off_inside * off_inside
            rate = _TIME_STEP * (_ONE / (_ONE + own * own))
            damping = _ONE + smoothness * rate * (to_east + to_west + to_south + to_north)
            out[at + 1] = (own + rate * (smoothness * pull + fit)) / damping
        for at in range(image.shape[1]):
            inside[row, at] = out[at + 1] > 0
        out[0], out[-1] = out[1], out[-2]
    for at in range(level.shape[1]):
        following[0, at], following[-1, at] = following[1, at], following[-2, at]


@inner()
def _weight(across: np.float32, down: np.float32) -> np.float32:
    return np.float32(_ONE / np.sqrt(_TINY + across * across + down * down))
