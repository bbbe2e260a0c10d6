"""Reading the features of shapefiles, GeoPackages, GeoJSON and KML."""

import warnings
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import pyogrio.raw
import shapely
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError
from shapely.errors import GEOSException

from aerotrait.core.digests import with_sidecars
from aerotrait.core.errors import AerotraitError
from aerotrait.field.tables.cells import Cells, cell_text, refuse_beyond, require_file, tidy
from aerotrait.field.tables.names import choose

MAX_FEATURES = 1_000_000
MAX_VECTOR_BYTES = 2_000_000_000
# GDAL gives every KML placemark these, whether or not the file has them.
_KML_DISPLAY = ["altitudeMode", "tessellate", "extrude", "visibility", "drawOrder", "icon"]
_DAMAGE = (DataSourceError, DataLayerError, GEOSException, CRSError, zipfile.BadZipFile, OSError)


def read_layers(path: Path, wanted: Sequence[str] = (), encoding: str | None = None) -> list[Cells]:
    """Read the named layers of a vector file, or by default all that have geometry."""
    require_file(path)
    refuse_beyond(path, path.stat().st_size, MAX_VECTOR_BYTES, "bytes")
    try:
        with warnings.catch_warnings(action="ignore"):
            sources = _sources(path)
            names = [choose(name, list(sources), f"{path} has no layer") for name in wanted]
            if not sources:
                raise AerotraitError(f"{path} holds no layer of features. Export the plots again.")
            layers = []
            for name in dict.fromkeys(names or sources):
                place = f'{path}, layer "{name}"' if len(sources) > 1 else str(path)
                layers.append(_read_layer(place, name, *sources[name], encoding))
            return layers
    except UnicodeError as error:
        raise AerotraitError(
            f"{path} has text in an encoding that it does not declare. Set `encoding` for this "
            "file, such as windows-1252."
        ) from error
    except _DAMAGE as error:
        raise AerotraitError(
            f"{path} cannot be read as a plot layer: it is damaged or incomplete "
            f"({str(error).split(';')[0].rstrip('.')}). Export it again."
        ) from error


def _sources(path: Path) -> dict[str, tuple[str, int]]:
    """Each layer's name, with the data set that GDAL opens for it and its position there."""
    # pyogrio takes "!" for the start of a path inside an archive, unless the path is virtual.
    whole = str(with_sidecars(path))
    files = {"": f"/vsisubfile/0,{whole}" if "!" in whole else whole}
    if path.suffix.lower() == ".shp":
        _require_parts(path)
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        size = sum(member.file_size for member in members)
        refuse_beyond(path, size, MAX_VECTOR_BYTES, "bytes when unpacked")
        files = {
            str(name): f"/vsizip/{with_sidecars(path).as_posix()}/{name}"
            for name in (PurePosixPath(member.filename) for member in members)
            if name.suffix.lower() in {".shp", ".gpkg", ".geojson", ".kml"}
            and not name.name.startswith(".")
        }
    sources: dict[str, tuple[str, int]] = {}
    for member, file in files.items():
        for position, (name, geometry_type) in enumerate(pyogrio.list_layers(file)):
            if geometry_type:
                sources[f"{member}:{name}" if name in sources else name] = (file, position)
    return sources


def _require_parts(path: Path) -> None:
    for suffix in (".shx", ".dbf"):
        if not any(path.with_suffix(case).exists() for case in (suffix, suffix.upper())):
            raise AerotraitError(
                f"{path.with_suffix(suffix)} is missing. A shapefile is several files: keep the "
                ".shp, .shx, .dbf and .prj together."
            )


def _read_layer(place: str, name: str, file: str, position: int, encoding: str | None) -> Cells:
    info = pyogrio.read_info(file, layer=position, encoding=encoding)
    refuse_beyond(place, info["features"], MAX_FEATURES, "features")
    geojson = info["driver"] == "GeoJSON"
    # The raw reader leaves text alone. The other makes a number of 2466E153 in a mixed column.
    meta, fids, wkb, values = pyogrio.raw.read(
        file,
        layer=position,
        encoding=encoding,
        force_2d=True,
        return_fids=True,
        datetime_as_string=True,
        **({"DATE_AS_STRING": "YES"} if geojson else {}),
    )
    attributes = pd.DataFrame(dict(zip(meta["fields"], values, strict=True)), range(len(fids)))
    if "KML" in info["driver"]:
        attributes = attributes.drop(columns=_KML_DISPLAY, errors="ignore")
        attributes = attributes.dropna(axis=1, how="all")
    own_ids = geojson and (fids != np.arange(len(fids))).any()
    if (fid := info["fid_column"] or ("id" if own_ids else "")) and fid not in attributes:
        attributes[fid] = fids
    rows = pd.RangeIndex(len(fids) + 1)
    text = {at: tidy([key, *_texts(attributes[key])]) for at, key in enumerate(attributes)}
    numeric = np.array([pd.api.types.is_numeric_dtype(kind) for kind in attributes.dtypes], bool)
    typed = pd.DataFrame(np.tile(numeric, (len(rows), 1)))
    shapes = gpd.GeoSeries(shapely.from_wkb(wkb, on_invalid="fix"), rows[1:], crs=meta["crs"])
    return Cells(place, pd.DataFrame(text, index=rows), typed, name=name, geometry=shapes)


def _texts(values: pd.Series) -> np.ndarray:
    if values.dtype == "float32":
        values = values.astype("str").astype("float64")  # or 0.1 would read 0.100000001490116
    if values.dtype.kind in "fOM" and values.dtype != "str":
        values = values.map(cell_text, na_action="ignore")
    return np.asarray(values.astype("str").fillna(""), dtype=object)
