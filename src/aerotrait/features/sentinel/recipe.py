"""The recipe of a satellite model, from the settings of its scenes."""

import re

from aerotrait.core.errors import AerotraitError
from aerotrait.features.formulas import Formula
from aerotrait.features.indices import chosen, formula_named
from aerotrait.features.texture.glcm import RANGES, grey_range, window_margin_px
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import BANDS
from aerotrait.settings.schema.satellite import MARGIN_PX, SENTINEL_BANDS, SceneSource


def scene_recipe(source: SceneSource, formulas: dict[str, str]) -> Recipe:
    """The recipe that a satellite model carries: every formula, in the very bands that it reads."""
    nir, rededge = SENTINEL_BANDS[source.nir], SENTINEL_BANDS[source.rededge]

    def in_bands(formula: Formula) -> str:
        text = formula.text.lower()
        if "nir2" not in formula.bands:
            text = re.sub(r"\bnir\b", nir, text)
        if not formula.bands & {"rededge2", "rededge3"}:
            text = re.sub(r"\brededge\b", rededge, text)
        return text

    plain = Recipe(indices=source.indices, descriptors=[], formulas=formulas)
    written = {name: in_bands(f) for name, f in chosen(plain, "vi").items() if name not in BANDS}
    layers = [nir if name == "nir" else name for name in source.texture.layers or ["nir"]]
    ranges = {nir if k == "nir" else k: v for k, v in source.texture.ranges.items()}
    ranges = {nir: RANGES["nir"]} | ranges
    texture = source.texture.model_copy(update={"layers": layers, "ranges": ranges})
    if window_margin_px(texture) > MARGIN_PX:
        raise AerotraitError(f"texture reaches over {MARGIN_PX} pixels. Lower its window_px.")
    recipe = Recipe(indices=list(written), descriptors=[], formulas=written, texture=texture)
    for layer in layers:
        formula_named(layer, recipe)
        grey_range(layer, texture)
    return recipe
