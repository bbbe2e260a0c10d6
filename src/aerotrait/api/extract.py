"""Features for every plot, without a project."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.files import adding_to, refuse_overwriting
from aerotrait.core.tables import write_csv, write_layers, write_parquet
from aerotrait.datasets.flight_features import feature_columns, plots_under, write_textures
from aerotrait.datasets.flight_review import write_review
from aerotrait.features.extract import mosaic_features
from aerotrait.features.indices import INDICES
from aerotrait.features.mosaics import Mosaics
from aerotrait.imagery.band_names import words_of
from aerotrait.imagery.header import Header
from aerotrait.imagery.sources import describes
from aerotrait.settings.feature_names import FAMILIES
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Index, Layers
from aerotrait.settings.schema.trials import PlotLayer

_FORMATS = (".csv", ".parquet", ".gpkg")
_USUAL_FAMILIES = ("bands", "vi", "rgb", "dsm", "elevation", "height", "thermal")


def extract(
    plots: Mapping[str, Any],
    *,
    families: Sequence[str] | None = None,
    features: Mapping[str, Any] | None = None,
    output: Path | str | None = None,
    review: Path | str | None = None,
    texture_rasters: Path | str | None = None,
    **layers: Any,
) -> pd.DataFrame:
    """Turn one flight's mosaics into features for every plot.

    Use it to get a table for your own analysis; it needs no project.

    Parameters
    ----------
    plots : dict
        The plot layer's `file` and `id`, and any other key of a trial's `plots`.
    families : list of str, optional
        Such as "bands", "vi" or "texture". By default, the usual ones that the layers allow.
    features : dict, optional
        The keys of `features` in params.yaml, such as `indices`, `statistics` and `mask`.
    output : path, optional
        A .csv, .parquet or .gpkg file.
    review : path, optional
        A folder for previews of the masks.
    texture_rasters : path, optional
        A folder for the moving-window measures of texture.
    **layers
        `multispectral`, `rgb`, `dsm` and a flight's other layers: each its file, or a dict of its
        keys in params.yaml. `index` can be a file whose bands are described.

    Returns
    -------
    DataFrame
        `plot_id`, the plots' `tags` and the features.

    Examples
    --------
    >>> plots = "nursery/data/plots/simulated/soybean-traits/plots.geojson"
    >>> mosaic = "nursery/data/flights/simulated/soybean-traits/multispectral.tif"
    >>> table = aerotrait.extract(
    ...     {"file": plots, "id": "plot"},
    ...     multispectral={"file": mosaic, "bands": "green,red,rededge,nir"},
    ...     families=["vi"],
    ...     features={"indices": ["ndvi"], "statistics": ["mean"]},
    ... )
    >>> bool(table["vi_ndvi_mean"].between(0, 1).all())
    True
    """
    layer = parse_settings(PlotLayer, plots)
    if isinstance(stack := layers.get("index"), str | Path):
        layers["index"] = described_indices(stack)
    flight, recipe = parse_settings(Layers, layers), parse_settings(Recipe, features or {})
    _check_request(layer, flight, families, output)
    tagged = plots_under(layer, flight).set_index("plot_id")
    polygons = tagged.geometry
    usual = [*_USUAL_FAMILIES, *(["cover"] if "mask" in (features or {}) else [])]
    mosaics = Mosaics(polygons, flight, recipe)
    table = mosaic_features(mosaics, families or usual)
    for family in families or ():
        if not feature_columns(table, [family]):
            raise AerotraitError(
                f"These layers give no {family} features. Add the layer that they come from, or "
                "leave that family out."
            )
    if review is not None:
        with adding_to(Path(review), keep=flight.input_files()) as draft:
            write_review(mosaics, table, draft)
    if texture_rasters is not None:
        with adding_to(Path(texture_rasters), keep=flight.input_files()) as draft:
            write_textures(polygons, flight, recipe, draft)
    table = _with_tags(table, pd.DataFrame(tagged[list(layer.tags)]))
    if output is not None:
        _write(table, polygons, Path(output))
    return table.reset_index()


def _with_tags(table: pd.DataFrame, tags: pd.DataFrame) -> pd.DataFrame:
    # A GeoPackage's columns must differ in more than case.
    taken = {name.lower() for name in ("plot_id", *table.columns)}
    for tag in tags.columns:
        if tag.lower() in taken:
            raise AerotraitError(f'The tag "{tag}" names another column of the result. Rename it.')
        taken.add(tag.lower())
    return tags.join(table)


def described_indices(file: str | Path) -> dict[str, dict[str, Any]]:
    """The `index` settings for a raster whose descriptions, or else its name, say what it holds."""
    header = Header(parse_settings(Index, {"file": file}).input_files()[0])
    texts = header.descriptions[: header.data_bands]
    found = {}
    for band, text in enumerate(texts, 1):
        words = words_of(text or (header.path.stem if len(texts) == 1 else ""))
        names = {word for word in (*words, "".join(words)) if word in INDICES}
        names = {name for name in names if describes(" ".join(words), name)}
        found[names.pop() if len(names) == 1 else "_".join(words_of(text or ""))] = band
    if "" in found or len(found) < len(texts):
        raise AerotraitError(
            f"{header.label} does not say which index each of its {len(texts)} band(s) holds. "
            "Name them in the file's order, as in --index ndvi,ndre=FILE."
        )
    return {name: {"file": file, "band": band} for name, band in found.items()}


def _check_request(
    layer: PlotLayer, flight: Layers, families: Sequence[str] | None, output: Path | str | None
) -> None:
    if layer.shapeless:
        raise AerotraitError(
            f"The plots of {layer.file} have only a row and a column, and imagery needs their "
            "shapes. Give a plot layer, or coordinates with size_m."
        )
    if flight.table or not flight.input_files():
        raise AerotraitError("There is no imagery. Give a layer, such as multispectral or rgb.")
    for family in families or ():
        if family not in FAMILIES:
            raise AerotraitError(f'There is no family "{family}". {suggestion(family, FAMILIES)}')
    if output is None:
        return
    if Path(output).suffix.lower() not in _FORMATS:
        raise AerotraitError(f"Cannot write {output}. End its name in {' or '.join(_FORMATS)}.")
    refuse_overwriting([Path(output)], layer.input_files() + flight.input_files())


def _write(table: pd.DataFrame, polygons: gpd.GeoSeries, output: Path) -> None:
    if output.suffix.lower() == ".gpkg":
        write_layers({"features": gpd.GeoDataFrame(table, geometry=polygons).reset_index()}, output)
    else:
        write = write_csv if output.suffix.lower() == ".csv" else write_parquet
        write(table.reset_index(), output)
