"""A trial's plots as the page draws them: turned square to the screen, with y pointing down."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import geopandas as gpd
import numpy as np
import shapely
from rasterio import Affine

from aerotrait.datasets.field_layout import outlines
from aerotrait.field.plots.layer import has_shapes
from aerotrait.field.plots.places import plot_places
from aerotrait.field.plots.shapes import rectangle_sides
from aerotrait.imagery.pixel_grid import transformed

# How well the plots have to agree on a direction, from 0 for not at all to 1.
_AGREEMENT = 0.8
# Fields that take up less of the ground around them than this get a picture each.
_SPARSE = 0.25


class Box(NamedTuple):
    left: float
    top: float
    width: float
    height: float


@dataclass(frozen=True)
class FieldFrame:
    shapes: gpd.GeoSeries
    """By plot ID, from the field's upper left corner. Those that have real shapes are in metres."""
    north_deg: float | None
    """Clockwise from the top. Plots without shapes have no north."""

    @classmethod
    def of(cls, plots: gpd.GeoDataFrame, turned: bool = True) -> Self:
        drawn = outlines(plots).to_numpy()
        # Coordinates in the millions would cost the directions their last digits.
        drawn = transformed(drawn, Affine.translation(*-shapely.total_bounds(drawn)[:2]))
        angle_deg = _slant_deg(drawn) if turned else 0.0
        drawn = transformed(drawn, Affine.scale(1, -1) @ Affine.rotation(-angle_deg))
        drawn = transformed(drawn, Affine.translation(*-shapely.total_bounds(drawn)[:2]))
        return cls(gpd.GeoSeries(drawn, plots.index), angle_deg if has_shapes(plots) else None)

    @cached_property
    def margin(self) -> float:
        """How much of the ground is shown around the plots."""
        return max(self._near, 0.015 * float(self.shapes.total_bounds.max()))

    @cached_property
    def _near(self) -> float:
        return 0.8 * float(np.sqrt(self.shapes.area.median()))

    @cached_property
    def boxes(self) -> list[Box]:
        """The ground to take pictures of."""
        whole = _box(self.shapes, self.margin)
        fields = self.shapes.groupby(plot_places(self.shapes)["field"])
        apart = [_box(own, self._near) for _, own in fields]
        covered = sum(box.width * box.height for box in apart) / (whole.width * whole.height)
        return apart if covered < _SPARSE else [whole]


def _slant_deg(shapes: np.ndarray) -> float:
    """Anticlockwise, by how much the plots' sides miss east and north, if they agree."""
    mean = np.mean(np.exp(4j * np.angle(rectangle_sides(shapes)[0])))
    return float(np.degrees(np.angle(mean)) / 4) if abs(mean) > _AGREEMENT else 0.0


def _box(shapes: gpd.GeoSeries, margin: float) -> Box:
    left, top, right, bottom = (shapes.total_bounds + margin * np.array([-1, -1, 1, 1])).tolist()
    return Box(left, top, right - left, bottom - top)
