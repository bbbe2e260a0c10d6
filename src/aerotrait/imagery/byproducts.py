"""What photogrammetry programs write beside their products, told by names alone."""

import re
from collections.abc import Sequence
from pathlib import Path

from aerotrait.imagery.band_names import words_of
from aerotrait.settings.schema.layers import band_named

PHOTO_SUFFIXES = (".jpg", ".jpeg", ".png")
SUFFIXES = (".tif", ".tiff", ".vrt", ".jp2", ".img", *PHOTO_SUFFIXES)
"""Those of rasters, the most faithful format first."""

_PREVIEWS = {"preview", "thumb", "thumbnail", "hillshade", "colorized", "legend", "gsddsm"}
_WORKING_COPY = r".*(\.(original|tmp|unfilled|euclideand)|_render|_cut|_feathered)"
_WORKING_FOLDERS = (
    r"tiles|.*_tiles|temp|tmp|project_data|report|odm_report|opensfm|odm_texturing.*|odm_meshing|"
    r"odm_filterpoints|submodels|(entwine|potree)_pointcloud|1_initial|2_densification|.*\.files"
)
_PRODUCT_FOLDERS = r"3_dsm_ortho|4_index|odm_(orthophoto|dem|georeferencing)"
# Words for the form in which one product was exported, the most faithful first.
_FORMS = ("data", "transparent", "", "noalpha")
_LAYER_WORDS = {"rgb", "ms", "dsm", "dem", "dtm", "chm", "ndvi", "ndre"}


def working_folder(path: Path, given: Path) -> Path | None:
    """The outermost folder of working files that holds a path, within the folder given."""
    for folder in reversed(path.relative_to(given).parents[:-1]):
        name = folder.name.lower()
        # Tiles that were never merged are the product.
        unmerged = name == "tiles" and not _has_rasters(given / folder.parent)
        if re.fullmatch(_WORKING_FOLDERS, name) and not unmerged:
            return given / folder
    return None


def written_by_software(path: Path, given: Path) -> bool:
    """Whether a file lies where a program writes its index grids, contours and logs."""
    folders = path.relative_to(given).parts[:-1]
    return any(re.fullmatch(f"{_WORKING_FOLDERS}|{_PRODUCT_FOLDERS}", f.lower()) for f in folders)


def _has_rasters(folder: Path) -> bool:
    return any(next(folder.glob(f"*{suffix}"), None) for suffix in (".tif", ".tiff", ".vrt"))


def copies_among(rasters: Sequence[Path]) -> dict[Path, str]:
    """The previews, working copies and lesser exports of another raster, each with its sign."""
    found = {
        path: "a preview or a working copy, by its name"
        for path in rasters
        if _PREVIEWS & set(words_of(path.stem)) or re.fullmatch(_WORKING_COPY, path.stem)
    }
    best: dict[tuple[Path, str], Path] = {}
    for path in sorted(set(rasters) - set(found), key=_faithfulness):
        if best.setdefault(_product(path), path) != path:
            found[path] = "a second export of a raster beside it"
    for path in best.values():
        name, _, step = path.stem.rpartition(".")
        source = best.get(_product(path.with_stem(name))) if name and step.isalpha() else None
        own_layer = step.lower() in _LAYER_WORDS or band_named(step)
        if source and source != path and (source.stem.endswith(".data") or not own_layer):
            found[path] = "made from a raster beside it"
    return found


def _form(path: Path) -> tuple[str, str]:
    """The word for a file's form, and its name without that word."""
    found = re.search(r"\.(data)$|_(transparent|noalpha)(?=_)", path.stem)
    return (found[1] or found[2], path.stem.replace(found[0], "")) if found else ("", path.stem)


def _product(path: Path) -> tuple[Path, str]:
    return path.parent, _form(path)[1]


def _faithfulness(path: Path) -> tuple[int, int, Path]:
    return _FORMS.index(_form(path)[0]), SUFFIXES.index(path.suffix.lower()), path
