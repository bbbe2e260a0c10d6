"""The plots as they are being edited: a layer's features, and the outlines that they give."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from rasterio import Affine

from aerotrait.core.errors import AerotraitError
from aerotrait.editor.plane import Plane
from aerotrait.field.plots.layer import read_features
from aerotrait.field.plots.places import plot_places
from aerotrait.field.plots.shapes import plot_polygons
from aerotrait.field.tables.ids import id_keys
from aerotrait.field.tables.names import name_key
from aerotrait.imagery.pixel_grid import transformed, true_crs
from aerotrait.settings.schema.trials import Buffer, PlotLayer

MAX_PLOTS = 100_000
_OF_A_GRID = ("plot_id", "range", "row")


def refuse_too_many(count: int) -> None:
    if count > MAX_PLOTS:
        raise AerotraitError(
            f"That is {count:,} plots, and the editor shows up to {MAX_PLOTS:,}. Check the counts, "
            "or use `aerotrait grid`."
        )


@dataclass(frozen=True, eq=False)
class Outlines:
    features: gpd.GeoDataFrame
    """As `read_features` gives them: a plot may be a point, or several crop rows."""
    lines: pd.DataFrame
    """By plot ID, a number for its `range` and one for its `row`."""

    @classmethod
    def read(cls, layer: PlotLayer) -> "Outlines":
        read = cls(read_features(layer), pd.DataFrame())
        refuse_too_many(len(read.attributes))
        return read if layer.shapeless else replace(read, lines=read._lines(layer))

    @classmethod
    def drawn(
        cls, grid: gpd.GeoDataFrame, earlier: "Outlines | None", fillers: list[str]
    ) -> "Outlines":
        """A new grid, whose plots take over the attributes of earlier plots of the same ID."""
        ids = grid["plot_id"].mask(grid["plot_id"].isin(fillers), "").to_numpy()
        lines = pd.DataFrame(grid[["range", "row"]]).set_axis(ids)[ids != ""]
        if earlier:
            known = earlier.attributes.set_axis(id_keys(earlier.attributes.index))
            known = known[~known.index.duplicated()].reindex(id_keys(grid["plot_id"]))
            known = known.set_axis(grid.index).dropna(axis=1, how="all")
            # An earlier grid's ranges and rows are replaced. A user's own are part of the design.
            redrawn = set(_OF_A_GRID) <= set(known)
            replaced = _OF_A_GRID if redrawn else _OF_A_GRID[:1]
            known = known.drop(columns=[name for name in known if name.casefold() in replaced])
            grid = grid.drop(columns=list({*map(str.casefold, known)} & {*_OF_A_GRID})).join(known)
        return cls(grid.set_axis(ids), lines)

    @cached_property
    def attributes(self) -> pd.DataFrame:
        """By plot ID."""
        own = (self.features.index != "") & ~self.features.index.duplicated()
        return pd.DataFrame(self.features[own].drop(columns="geometry"))

    def measured(self, layer: PlotLayer) -> gpd.GeoSeries:
        """By plot ID, what `read_plots` will give once the features are saved."""
        own = self.features.geometry[self.features.index != ""]
        shapes = plot_polygons(own.reset_index(drop=True), pd.Series(own.index), layer)
        return shapes.set_axis(own.index[shapes.index])

    def whole(self, layer: PlotLayer) -> gpd.GeoSeries:
        """The same before the buffer is taken off."""
        return self.measured(layer.model_copy(update={"buffer_m": Buffer()}))

    def moved(self, ids: list[str], move: Affine, plane: Plane) -> "Outlines":
        """With some plots moved on the page. The others keep their coordinates exactly."""
        chosen, shapes = self.features.index.isin(ids), self.features.geometry.to_numpy().copy()
        own = self.features.geometry[chosen]
        shapes[chosen] = plane.restore(transformed(plane.locate(own), move), true_crs(own))
        return self._with(shapes)

    def settled(self, before: gpd.GeoSeries, after: gpd.GeoSeries) -> "Outlines":
        """With `whole` outlines in new places. Points and crop rows follow their plot's centre."""
        ids, shapes = self.features.index, self.features.geometry.to_numpy().copy()
        centres = (shapely.get_coordinates(shapely.centroid(own.array)) for own in (before, after))
        steps = -np.subtract(*centres)
        own = np.flatnonzero(ids != "")
        plot = before.index.get_indexer(ids[own])
        points, owner = shapely.get_coordinates(shapes[own], return_index=True)
        followed = shapely.set_coordinates(shapes[own], points + steps[plot[owner]])
        single = ~ids[own].duplicated(keep=False) & (shapely.area(followed) > 0)
        shapes[own] = np.where(single, after.to_numpy()[plot], followed)
        return self._with(shapes)

    def table(self) -> gpd.GeoDataFrame:
        """The features to write. A GeoPackage numbers them again by itself."""
        counting = pd.Series(range(1, len(self.features) + 1))
        table = self.features.reset_index(drop=True)
        numbers = [name for name in table if re.fullmatch("fid_*", name)]
        return table.drop(columns=[n for n in numbers if table[n].tolist() == counting.tolist()])

    def _with(self, shapes: np.ndarray) -> "Outlines":
        features = self.features.set_geometry(gpd.array.from_shapely(shapes, self.features.crs))
        return replace(self, features=features)

    def _lines(self, layer: PlotLayer) -> pd.DataFrame:
        """The layer's own ranges and rows where it has them, or else those that its shapes show."""
        places = plot_places(self.whole(layer))
        lines = pd.DataFrame({"range": places["row"], "row": places["column"]})
        named = {name_key(name): name for name in self.attributes}
        own = [named[line] for line in lines if line in named]
        if len(own) == 2 and self.attributes[own].notna().all(axis=None):
            lines = self.attributes[own].set_axis(lines.columns, axis=1)
        return lines.apply(lambda line: line.groupby([places["field"], line]).ngroup())
