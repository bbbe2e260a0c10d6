"""What `check` draws: a trial's plots over its imagery, where a shift or a turn would show."""

from collections.abc import Iterator
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd

from aerotrait.field.plots.layer import in_metres
from aerotrait.imagery.mosaic import Mosaic
from aerotrait.imagery.overview import Overview, overview_of
from aerotrait.report.overlay import Overlay
from aerotrait.settings.schema.layers import Layer

_CLOSE_UP_PLOTS = 9


class Preview(Overlay):
    """A trial's plots, with what the pictures of all its flights share."""

    @cached_property
    def _centres_m(self) -> pd.DataFrame:
        return in_metres(self.plots).centroid.get_coordinates()

    @cached_property
    def _usual_ends(self) -> list[gpd.GeoSeries]:
        return list(self._ends(self._centres_m))

    def views(
        self, layer: Layer, mosaic: Mosaic, poor: pd.Index, whole: bool
    ) -> dict[str, Overview]:
        """The `whole` field where that is quick to read, and its two ends, without `poor` plots."""
        views = {"whole": overview_of(layer, mosaic, 900)} if whole else {}
        for near in self._ends(self._centres_m.drop(poor)) if len(poor) else self._usual_ends:
            views[f"around plot {near.index[0]}"] = overview_of(layer, mosaic, 700, near)
        return views

    def _ends(self, centres: pd.DataFrame) -> Iterator[gpd.GeoSeries]:
        """The plots around each of the two that lie furthest apart."""

        def distances(at: int) -> pd.Series:
            return pd.Series(np.linalg.norm(centres - centres.iloc[at], axis=1), centres.index)

        if len(centres):
            from_start = distances(int(distances(0).argmax()))
            for own in (distances(int(from_start.argmax())), from_start):
                yield self.plots[own.nsmallest(_CLOSE_UP_PLOTS).index]
