"""Co-occurrence texture: grey levels, and eight moving-window measures."""

import numpy as np

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.schema.texture import Texture

GREY = "0.299 * red + 0.587 * green + 0.114 * blue"
"""The formula of the layer `grey`: luma, as in ITU-R BT.601."""
DEFAULT_LAYERS = ("grey", "nir")
# Leaves reflect little visible light: over 0-1 a canopy would fall into two or three levels.
RANGES = {
    "grey": (0.0, 1.0),
    "blue": (0.0, 0.25),
    "green": (0.0, 0.25),
    "red": (0.0, 0.25),
    "rededge": (0.0, 0.6),
    "nir": (0.0, 1.0),
}


def grey_range(layer: str, settings: Texture) -> tuple[float, float]:
    """The values that a layer's grey levels divide."""
    if found := settings.ranges.get(layer) or RANGES.get(layer):
        return float(found[0]), float(found[1])
    raise AerotraitError(
        f'The texture of "{layer}" needs grey levels that stay the same on every flight. Give the '
        f"values they divide, as texture.ranges: {{{layer}: [lowest, highest]}}."
    )


def window_texture(image: np.ndarray, layer: str, settings: Texture) -> np.ndarray:
    """The `WINDOW_MEASURES` around each pixel of a 2-D image, as an 8 × rows × columns array.

    Each pixel of the window is paired with the one `distance_px` down and to the right. Missing
    pixels (NaN) form no pair. Read tiles with a margin of `window_margin_px` to hide their seams.
    """
    from aerotrait.features.texture.loops import window_measures

    everywhere = np.ones(image.shape, bool)
    grey, _ = grey_levels(image, everywhere, grey_range(layer, settings), settings.levels)
    return np.asarray(
        window_measures(grey, settings.levels, settings.window_px // 2, settings.distance_px)
    )


def window_margin_px(settings: Texture) -> int:
    """How far from a pixel `window_texture` looks."""
    return settings.window_px // 2 + settings.distance_px


def grey_levels(
    image: np.ndarray, inside: np.ndarray, limits: tuple[float, float], levels: int
) -> tuple[np.ndarray, float]:
    """Levels from 0, with `levels` itself for a pixel left out; and the share that was clipped."""
    from aerotrait.features.texture.loops import quantise

    if image.ndim != 2 or image.shape != inside.shape:
        raise ValueError(f"Expected 2-D arrays of one shape, not {image.shape}, {inside.shape}.")
    # One memory layout and type, so that the kernel is compiled once.
    values, chosen = np.ascontiguousarray(image, np.float32), np.ascontiguousarray(inside, bool)
    return quantise(values, chosen, *limits, levels)
