"""Time texture against mahotas and scikit-image, on the same simulated pixels and grey levels.

Times are CPU time on one core, after compilation.
"""

import time
from functools import partial

import numpy as np
from mahotas.features import haralick
from scipy.ndimage import gaussian_filter
from skimage.feature import graycomatrix, graycoprops
from threadpoolctl import threadpool_limits

from aerotrait.features.texture.glcm import window_texture
from aerotrait.features.texture.loops import features_of_runs
from aerotrait.settings.schema.texture import Texture

PLOTS = {"small": (14, 36), "medium": (125, 188), "large": (500, 1500)}
PROPERTIES = "mean variance homogeneity contrast dissimilarity entropy ASM correlation"


def canopy(shape):
    noise = gaussian_filter(np.random.default_rng(0).normal(size=shape), 1.5)
    return np.clip(0.5 + 0.12 * noise / noise.std(), 0, 0.999).astype(np.float32)


def seconds(work):
    """The best of five rounds, each long enough for the clock."""
    work()
    rounds = []
    for _ in range(5):
        start, calls = time.process_time(), 0
        while (spent := time.process_time() - start) < 0.1:
            work()
            calls += 1
        rounds.append(spent / calls)
    return min(rounds)


def plots():
    print("plot    pixels  levels  ours (14), ms  mahotas (14), ms  ratio  ratio to its 13")
    for levels in (32, 256):
        for name, shape in PLOTS.items():
            image, inside = canopy(shape), np.ones(shape, bool)
            runs = np.array([(row, 0, shape[1]) for row in range(shape[0])], np.int64)
            plot = image, inside, runs, np.array([0, len(runs)])
            # mahotas is handed its levels ready-made; our time includes making them.
            peer = partial(haralick, (image * levels).astype(np.uint8), return_mean=True)
            ours = seconds(partial(features_of_runs, *plot, (0.0, 1.0), levels, 1))
            full, short = seconds(partial(peer, compute_14th_feature=True)), seconds(peer)
            print(
                f"{name:6} {image.size:7} {levels:7} {ours * 1e3:14.3f} {full * 1e3:17.3f} "
                f"{full / ours:6.1f} {short / ours:16.1f}"
            )


def windows():
    image = canopy((1000, 1000))
    grey = (image[:4, :4] * 32).astype(np.uint8)

    def one_window():
        matrix = graycomatrix(grey, [1], [np.pi / 4], levels=32, normed=True)
        return [graycoprops(matrix, name) for name in PROPERTIES.split()]

    ours = seconds(partial(window_texture, image, "grey", Texture())) / image.size
    print(
        f"moving window: {1e-6 / ours:.1f} million pixels a second, "
        f"{seconds(one_window) / ours:.0f} times scikit-image called on each window"
    )


def race(bench):
    print("\nTexture, in CPU time on one core")
    with threadpool_limits(1):
        plots()
        windows()
