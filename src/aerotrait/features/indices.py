"""Spectral and colour indices. An index is a row of data: a name and a formula.

A name means what it does in Awesome Spectral Indices, whose catalogue spyndex ships, unless a row
here takes it; the catalogue's entry is then NAME_asi. Where a paper uses a catalogue name for
something else, its index has a name of its own here.
"""

import json
import re
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.features.formulas import Formula, parse
from aerotrait.imagery.bands import RGB
from aerotrait.settings.schema.features import DEFAULT_DESCRIPTORS, DEFAULT_INDICES, Recipe
from aerotrait.settings.schema.layers import BANDS

_SUM = "(red + green + blue)"
# Kaufman and Tanré (1992): red - gamma (blue - red), with gamma = 1.
_RED_BLUE = "(2 * red - blue)"
_HUE_COSINE = (
    "(2 * red - green - blue) / (2 * sqrt((red - green) ** 2 + (red - blue) * (green - blue)))"
)
_OWN = {
    "rvi": ("nir / red", "Ratio Vegetation Index"),
    "ndre": ("(nir - rededge) / (nir + rededge)", "Normalized Difference Red Edge"),
    "redvi": ("nir - rededge", "Red-Edge Difference Vegetation Index"),
    "mtci": ("(nir - rededge) / (rededge - red)", "MERIS Terrestrial Chlorophyll Index, one edge"),
    "savi": ("1.5 * (nir - red) / (nir + red + 0.5)", "Soil-Adjusted Vegetation Index, L = 0.5"),
    "gsavi": ("1.5 * (nir - green) / (nir + green + 0.5)", "Green SAVI, L = 0.5"),
    "mnli": ("1.5 * (nir ** 2 - red) / (nir ** 2 + red + 0.5)", "Modified NLI, L = 0.5"),
    # The catalogue turns a sign in these two, which leaves blue in the place of red.
    "arvi": (f"(nir - {_RED_BLUE}) / (nir + {_RED_BLUE})", "Atmospherically Resistant Index"),
    "sarvi": (f"1.5 * (nir - {_RED_BLUE}) / (nir + {_RED_BLUE} + 0.5)", "Soil-adjusted ARVI"),
    "kndvi": ("tanh(((nir - red) / (nir + red)) ** 2)", "Kernel NDVI, with an RBF kernel"),
    "osavi_116": ("1.16 * (nir - red) / (nir + red + 0.16)", "OSAVI, times 1.16"),
    "sr_rededge": ("nir / rededge", "Red-Edge Simple Ratio"),
    "gdvi_green": ("nir - green", "Green Difference Vegetation Index"),
    "psri_green": ("(red - green) / rededge", "Plant Senescence Reflectance Index, with green"),
    "sipi_blue": ("(nir - blue) / (nir - red)", "Structure Insensitive Pigment Index, with blue"),
    "msr_root": ("(nir / red - 1) / (sqrt(nir / red) + 1)", "Modified Simple Ratio, 1 outside"),
    "msr_blue": ("(nir - blue) / (rededge - blue)", "Modified Red-Edge Simple Ratio"),
    "msrre": ("(nir / rededge - 1) / sqrt(nir / rededge + 1)", "Red-Edge Modified Simple Ratio"),
    "lci": ("(nir - rededge) / (nir + red)", "Leaf Chlorophyll Index"),
    "mndblue": ("(blue - rededge) / (blue + nir)", "Modified Normalized Difference Blue"),
    "nrbdi": ("(red - blue) / (red + blue)", "Normalized Red-Blue Difference Index"),
    "pndvi": (f"(nir - {_SUM}) / (nir + {_SUM})", "Pan NDVI"),
    "rbndvi": ("(nir - (red + blue)) / (nir + (red + blue))", "Red-Blue NDVI"),
    "spvi": ("0.4 * (3.7 * (nir - red) - 1.2 * abs(green - red))", "Spectral Polygon Index"),
    "bgratio": ("blue / green", "Blue-Green Ratio"),
    "exg_norm": (f"(2 * green - red - blue) / {_SUM}", "Excess Green, normalised"),
    "exr_norm": (f"(1.4 * red - green) / {_SUM}", "Excess Red, normalised"),
    "exb_norm": (f"(1.4 * blue - green) / {_SUM}", "Excess Blue, normalised"),
    "exgr_norm": (f"(3 * green - 2.4 * red - blue) / {_SUM}", "ExG minus ExR, normalised"),
    "cive": (
        f"(0.441 * red - 0.811 * green + 0.3856 * blue) / {_SUM} + 18.78745",
        "Colour Index of Vegetation Extraction",
    ),
    "ipca": (
        "0.994 * abs(red - blue) + 0.961 * abs(green - blue) + 0.914 * abs(green - red)",
        "Principal Component Analysis Index",
    ),
    "hue": (
        f"abs(360 * step(blue - green) - degrees(arccos(min(max({_HUE_COSINE}, -1), 1))))",
        "Hue, in degrees",
    ),
    "saturation": (f"1 - 3 * min(red, min(green, blue)) / {_SUM}", "Saturation"),
    "intensity": (f"{_SUM} / 3", "Intensity"),
}
# Each paper's indices, for `indices` and for `descriptors`. Its own name for one precedes a colon.
_PAPERS = {
    "soybean-traits": (" ".join(DEFAULT_INDICES), " ".join(DEFAULT_DESCRIPTORS)),
    "wheat-spad": (
        "rvi tvi rdvi msavi gndvi evi savi OSAVI:osavi_116 ndvi SR:sr_rededge MTVI:mtvi1 "
        "CIgreen:cig evi2 REV:ndre mcari msr cire",
        "",
    ),
    "tea-physiology": (
        "ari arvi bndvi cire cvi dvi endvi evi evi2 gbndvi gari GDVI:gdvi_green gli gndvi gosavi "
        "grndvi GRVI:ngrdi gsavi GVI:sr2 ipvi lci mcari mndblue mnli MSAVI2:msavi MSR:msr_root "
        "msrre mSR:msr_blue mtvi1 mtvi2 ndre NDRER:ndci ndvi NGI:gcc nli nrbdi OSAVI:osavi_116 "
        "pndvi PSRI:psri_green rbndvi rdvi rgbvi RGI:rgri rvi savi SIPI:sipi_blue spvi "
        "TCARI:tcariosavi tdvi TVI:trivi",
        "b:bcc g:gcc r:rcc cive ExB:exb_norm ExG:exg_norm ExR:exr_norm ExGR:exgr_norm gli "
        "GRVI:ngrdi INT/VAL:intensity ikaw ipca mgrvi rgbvi hue SAT:saturation vari",
    ),
    "rye-biomass": ("bgratio ngrdi ndre", ""),
}
_CATALOGUE_BANDS = dict(
    zip(("A B G1 G Y R RE1 RE2 RE3 N N2 S1 S2").split(), BANDS, strict=True)  # noqa: SIM905
)
# The catalogue leaves wavelengths to the user. These are the usual centres, in nanometres.
WAVELENGTHS = {
    **{"lambdaG": 560, "lambdaR": 660, "lambdaN": 840},
    **{"lambdaN2": 865, "lambdaS1": 1610, "lambdaS2": 2200},
}


def _catalogue() -> dict[str, tuple[str, str]]:
    """The catalogue's entries on optical bands, with its default constants written in."""
    # Importing spyndex takes seconds, so only its data are read.
    spec = find_spec("spyndex")
    assert spec and spec.origin

    def load(name: str) -> Any:
        return json.loads((Path(spec.origin or "").parent / "data" / name).read_bytes())

    constants = {name: row["default"] for name, row in load("constants.json").items()}
    words = {name: str(v) for name, v in (constants | WAVELENGTHS).items() if v is not None}
    words |= _CATALOGUE_BANDS
    found: dict[str, tuple[str, str]] = {}
    for short, row in load("spectral-indices-dict.json")["SpectralIndices"].items():
        if set(row["bands"]) <= set(words):
            name = short.lower()
            name += "_asi" if name in _OWN else "_2" if name in found else ""
            formula = re.sub(r"\b[A-Za-z]\w*", lambda word: words[word[0]], row["formula"])
            found[name] = formula, f"{row['long_name']} (Awesome Spectral Indices: {short})"
    return found


_ROWS = _OWN | _catalogue()
INDICES = {name: formula for name, (formula, _) in sorted(_ROWS.items())}
"""Every built-in formula, by name."""


@dataclass(frozen=True)
class Index:
    """An index, as it is listed."""

    name: str
    formula: str
    bands: tuple[str, ...]
    needs_scale: bool
    source: str
    papers: tuple[str, ...]
    """The papers that use it, each with its own name for it where that differs."""


def list_indices(recipe: Recipe | None = None) -> list[Index]:
    """Every index there is, by name, with the recipe's own formulas."""
    own = {name: (text, "params.yaml") for name, text in (recipe or Recipe()).formulas.items()}
    used: dict[str, list[str]] = {}
    for paper, lists in _PAPERS.items():
        for entry in dict.fromkeys(" ".join(lists).split()):
            label, _, name = entry.rpartition(":")
            used.setdefault(name, []).append(f"{paper} (as {label})" if label else paper)
    listed = []
    for name, (text, source) in sorted((_ROWS | own).items()):
        formula = parse(text)
        bands = tuple(band for band in BANDS if band in formula.bands)
        papers = () if name in own else tuple(used.get(name, ()))
        listed.append(Index(name, text, bands, formula.degree != 0, source, papers))
    return listed


def formula_named(name: str, recipe: Recipe) -> Formula:
    """The formula of a band, an index or one of the recipe's own formulas."""
    known = {band: band for band in BANDS} | INDICES | recipe.formulas
    if name not in known:
        raise AerotraitError(
            f'"{name}" is not an index. {suggestion(name, [*known, *_PAPERS, "all"])} '
            "`aerotrait indices` lists them, and features.formulas takes your own."
        )
    if not (formula := parse(known[name])).bands <= set(BANDS):
        raise AerotraitError(f'The formula "{name}" names no band. Use {listing(BANDS, 20)}.')
    return formula


def chosen(recipe: Recipe, family: str) -> dict[str, Formula]:
    """The formulas that a recipe asks of `vi` or `rgb`, by name. Unknown names are an error."""
    names = []
    for name in recipe.indices if family == "vi" else recipe.descriptors:
        if name in _PAPERS:
            names += [e.rpartition(":")[2] for e in _PAPERS[name][family == "rgb"].split()]
        elif name == "all":
            names += [*RGB, *INDICES] if family == "rgb" else INDICES
        else:
            names.append(name)
            if family == "rgb" and not formula_named(name, recipe).bands <= set(RGB):
                raise AerotraitError(
                    f'features.descriptors names "{name}", which needs more than red, green and '
                    "blue. Move it to features.indices."
                )
    names += [name for name in recipe.formulas if name not in recipe.indices + recipe.descriptors]
    formulas = {name: formula_named(name, recipe) for name in names}
    return {name: f for name, f in formulas.items() if family == "vi" or f.bands <= set(RGB)}


def pinned(recipe: Recipe) -> Recipe:
    """The recipe with every formula written out, for a model to outlast changes of the catalogue.

    It gives the same features, and is also the quick way to find a mistyped name or formula.
    """
    indices, descriptors = chosen(recipe, "vi"), chosen(recipe, "rgb")
    formulas = {name: f.text for name, f in (indices | descriptors).items() if name not in BANDS}
    lists = {"indices": list(indices), "descriptors": list(descriptors)}
    return recipe.model_copy(update={**lists, "formulas": formulas})
