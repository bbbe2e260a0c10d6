"""A flight's features in a project, and the plots that they are of."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyproj
from cachetools import LRUCache, cached

from aerotrait.core.digests import content_digest
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.tables import read_parquet
from aerotrait.field.plots.layer import read_plots
from aerotrait.imagery.sources import find_images
from aerotrait.settings import paths
from aerotrait.settings.feature_names import FAMILIES, FeatureName
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.trials import PlotLayer

_MOST_CAUSES = 3


def plots_under(
    layer: PlotLayer, flight: Layers, read: Callable[[PlotLayer], gpd.GeoDataFrame] = read_plots
) -> gpd.GeoDataFrame:
    """The plots. Without a coordinate system of their own, they are in the imagery's unit."""
    plots = read(layer)
    crs = _crs_of(flight) if plots.crs is None else None
    if crs and crs.is_projected and crs.axis_info[0].unit_conversion_factor != 1:
        return read(layer.model_copy(update={"crs": crs.to_wkt()}))
    return plots


@cached(LRUCache(2), partial(content_digest, cache_dir=None))
def shared_plots(layer: PlotLayer) -> gpd.GeoDataFrame:
    """A trial's flights share them. They are kept by their content, so no project is."""
    return read_plots(layer)


def _crs_of(flight: Layers) -> pyproj.CRS | None:
    for layer in flight.rasters().values():
        if crs := layer.crs or find_images(layer)[0][0].header.grid.crs:
            return pyproj.CRS(crs)
    if flight.points:
        from aerotrait.imagery.points import open_cloud

        crs = open_cloud(flight.points, None).grid.crs
        return pyproj.CRS(crs) if crs else None
    return None


def stored_features(project: ProjectFolder, name: str) -> pd.DataFrame:
    """What the stage extracted from a flight, by plot ID."""
    return read_parquet(project / paths.FEATURES / f"{name}.parquet").set_index("plot_id")


def feature_columns(table: pd.DataFrame, families: Sequence[str] = tuple(FAMILIES)) -> list[str]:
    return [name for name in table.columns.tolist() if FeatureName.parse(name).family in families]


@contextmanager
def naming_causes(
    flights: Mapping[str, Flight], recipe: Recipe, lacking: Callable[[str], Sequence[str]]
) -> Iterator[None]:
    """Head an error about features with why some flights are `lacking` theirs.

    Later steps see only that a column is absent, and not that its layer has no scale or band.
    """
    try:
        yield
    except AerotraitError as error:
        from aerotrait.features.extract import explain_missing  # it is slow to import

        alike: dict[tuple[str, ...], list[str]] = {}
        for name in flights:
            alike.setdefault(tuple(lacking(name)), []).append(name)
        causes = [
            f"Flight {first} lacks features{f', and so do {listing(rest, 3)}' * bool(rest)}. "
            + explain_missing(columns, flights[first].layers(), recipe)
            for columns, (first, *rest) in alike.items()
            if columns
        ]
        raise AerotraitError("\n".join([*causes[:_MOST_CAUSES], str(error)])) from None


def write_textures(plots: gpd.GeoSeries, layers: Layers, recipe: Recipe, folder: Path) -> None:
    from aerotrait.features.glcm_rasters import write_texture_rasters  # it imports Numba

    write_texture_rasters(plots, layers, recipe, folder)
