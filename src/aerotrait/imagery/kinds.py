"""What kind of layer one raster is, by its name, its descriptions and a sample of its values."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from rasterio.enums import ColorInterp

from aerotrait.imagery.band_names import words_of
from aerotrait.imagery.bands import RGB, band_of_file, described_bands
from aerotrait.imagery.header import Header
from aerotrait.settings.schema.layers import BANDS

Kind = Literal[
    "multispectral", "band", "second_band", "rgb", "dsm", "ground", "height", "thermal", "index",
    "ignore",
]  # fmt: skip

_INDICES = {
    *("ndvi", "gndvi", "bndvi", "endvi", "ndre", "lci", "savi", "osavi", "msavi", "evi", "vari"),
    *("exg", "gli", "tgi", "mcari", "tcari", "sipi", "sipi2", "ccci", "cwsi", "ndwi", "ngrdi"),
}
_QUANTITIES: dict[str, Kind] = {
    **dict.fromkeys(("dsm", "dem", "surface", "elevation"), "dsm"),
    **dict.fromkeys(("dtm", "terrain"), "ground"),
    **dict.fromkeys(("chm", "height", "heights"), "height"),
    **dict.fromkeys(("thermal", "lwir", "tir", "temperature"), "thermal"),
    **dict.fromkeys(_INDICES, "index"),
}
_MOSAIC = {"ortho", "orthophoto", "orthomosaic", "mosaic", "rgb"}
_EVERYDAY = {"index", "surface", "terrain", "elevation", "vari"}
# These also name trials, flights and cameras, and so give way to a model's own abbreviation.
_LOOSE = {"height", "heights", "temperature"}
_MODELS = {"dsm", "dem", "dtm"}
_FILLER = r"\d+|colou?r(ed)?|map|export|clip(ped)?|cog|data"
_HEIGHT_MODEL = r"\b(normali[sz]ed dsm|dsm minus d[te]m|chm from .*)\b"
# These make an index into another one, or into a statistic of it.
_QUALIFIED = (
    r"\b(blue|green|red|edge|re) {0}\b|\b{0} (std|sd|diff\w*|change|mask|zones?|class\w*)\b"
)
# No index and no crop's height in metres has a median beyond this. Nearly every elevation does.
_SMALL = 20
_PICTURE = "is a picture of an index, of temperatures or of elevations"


@dataclass(frozen=True)
class Verdict:
    kind: Kind | None
    """`band` is one band of a multispectral mosaic, and `second_band` a further one of the same
    colour. `ground` is a terrain model, and `height` a canopy height model."""
    reason: str
    """What it was told by, or why it could not be, to follow the file's name in a message."""
    bands: tuple[str, ...] | None = None
    indices: tuple[str, ...] = ()
    """The index in each band, or "" for a band that holds none."""
    sure: bool = True
    """If not, it gives way to another file of its kind, day and place."""

    @property
    def is_band(self) -> bool:
        return self.kind in ("band", "second_band")


def kind_of_bands(names: Iterable[str]) -> Kind:
    return "rgb" if set(names) & set(BANDS) == set(RGB) else "multispectral"


def kind_of(header: Header, indices: Collection[str] = ()) -> Verdict:
    """Tell a raster's kind. `indices` are the names of more indices than the commonest."""
    if header.grid.transform.is_identity:
        return Verdict("ignore", "is not georeferenced")
    if ColorInterp.palette in header.colours:
        return Verdict("ignore", _PICTURE)
    known = {*_INDICES, *indices}
    words = _words(header.path.stem)
    if header.is_single:
        return _single(header, words, known)
    verdict = _stack(header, words, known)
    # A product's name ends in what it is; earlier words are as likely to name the trial.
    telling = [word for word in words if word in {*_QUANTITIES, *_MOSAIC, "index"} - _LOOSE]
    if telling and telling[-1] in _MOSAIC:
        telling = [word for word in telling if word not in _MOSAIC | _EVERYDAY]
    if verdict.kind != "rgb" or not telling:
        return verdict
    if telling[-1] == words[-1]:
        return Verdict("ignore", _PICTURE)
    return Verdict(None, f'is a colour mosaic, or by its name a picture of "{telling[-1]}"')


def _words(name: str) -> list[str]:
    words = words_of(re.sub(r"(?i)(?<![a-z])ndsm", "chm", name))
    words = re.sub(_HEIGHT_MODEL, "chm", " ".join(words)).split()
    if _MODELS & set(words):
        words = [word for word in words if word not in {*_LOOSE, "thermal"}]
    return [word for word in words if not re.fullmatch(_FILLER, word)]


def _single(header: Header, words: list[str], known: set[str]) -> Verdict:
    band = band_of_file(header)
    if "index" in words[-3:-1] and band in BANDS and words[-2 - ("edge" in words)] == "index":
        return Verdict("ignore", "is a copy of a band among the index maps")
    initial = bool(words) and len(words[-1]) <= 2 and band not in described_bands(header)
    named = [word for word in words if word in _QUANTITIES]
    if band in BANDS and not (named and (initial or words[-1] in _INDICES | {"chm"})):
        return Verdict("band", f"is the {band} band", (band,))
    if band and band not in (*BANDS, "thermal"):
        return Verdict("ignore", f"is the {band} band, which is not used")
    if band == "thermal" and not _MODELS & set(words):
        return _quantity(header, "thermal", words, sure="index" not in words)
    # What a file says of itself counts for more than the name of its folder.
    described, folder = _words(header.descriptions[0] or ""), _words(header.path.parent.name)
    for own in (words, described, folder):
        found = [w for w in own if w in _QUANTITIES or (w in known and w == own[-1] and w[3:])]
        if found and not (own is folder and words[-2:-1] == ["index"]):
            return _quantity(header, found[-1], own, own is not folder)
    if words[-2:-1] == ["index"]:
        return Verdict("ignore", "is a map of an unknown index")
    return Verdict(None, "has one band, and nothing says of what")


def _quantity(header: Header, word: str, words: list[str], sure: bool) -> Verdict:
    kind = _QUANTITIES.get(word, "index")
    if header.dtype == "uint8" and header.scales[0] == 1:
        return Verdict("ignore", _PICTURE)
    if kind == "index" and re.search(_QUALIFIED.format(word), " ".join(words)):
        return Verdict(None, f"is by its name made from {word}, or like it")
    if kind in ("index", "height") and header.dtype.kind == "f":
        values = _shown(header, 0)
        if len(values) and abs(np.median(values)) > _SMALL:
            return Verdict(None, f'is called "{word}", but its values are too large for that')
    indices = (word,) if kind == "index" else ()
    return Verdict(kind, f'is called "{word}"', indices=indices, sure=sure)


def _shown(header: Header, band: int) -> np.ndarray:
    """Sampled values of one band, counted from 0, without zeros and the usual fills."""
    values = header.sample[band]
    return values[(np.abs(values) < 9999 if values.dtype.kind == "f" else True) & (values != 0)]


def _stack(header: Header, words: list[str], known: set[str]) -> Verdict:
    described = described_bands(header)
    used = [name for name in described if name in BANDS]
    if used and len(used) == len(set(used)):
        bands = tuple(name or "skip" for name in described[: header.data_bands])
        return Verdict(kind_of_bands(used), "names its bands", bands)
    indices = tuple(_index_in(text or "", known) for text in header.descriptions)
    if known & set(indices) and len({*indices} - {""}) == sum(map(bool, indices)):
        return Verdict("index", "names its indices", indices=indices[: header.data_bands])
    if header.dtype != "uint8" and {"indices", "vis", *_INDICES} & set(words[-2:]):
        return Verdict(None, "is by its name a stack of indices, in an order it does not give")
    if header.data_bands > 3:
        return Verdict("multispectral", f"has {header.data_bands} bands, in no order that it gives")
    flagged, usual = tuple(colour.name for colour in header.colours[:3]), header.dtype == "uint8"
    if set(flagged) == set(RGB):
        return Verdict("rgb", "has red, green and blue bands", flagged, sure=usual)
    if header.data_bands == 3 and (usual or "rgb" in words or _up_to_255(header)):
        return Verdict("rgb", "has three bands of colour", RGB, sure=usual)
    return Verdict(None, f"has {header.data_bands} bands, and nothing says of what")


def _index_in(description: str, known: set[str]) -> str:
    """The known index that a description names, or else the description as a name."""
    words = words_of(description)
    names = [word for word in words if word in known and word[2:]]
    if "".join(words) in known:
        return "".join(words)
    if len(names) == 1 and not re.search(_QUALIFIED.format(names[0]), " ".join(words)):
        return names[0]
    name = "_".join(words)
    return name if re.fullmatch(r"(?!band|layer|alpha)[a-z][a-z0-9_]{0,39}", name) else ""


def _up_to_255(header: Header) -> bool:
    """Whether values fill the range of 8 bits, as reflectance in percent does not."""
    values = np.concatenate([_shown(header, band) for band in range(3)])
    return bool(len(values) and 100 < np.percentile(values, 99.5) <= 280)
