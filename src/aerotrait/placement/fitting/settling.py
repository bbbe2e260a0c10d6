"""Settling plots on the crop. `field.grid.draw_grid` makes rough ones from corners and a layout."""

from collections.abc import Iterator
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from aerotrait.core.errors import AerotraitError
from aerotrait.field.grid import facing
from aerotrait.field.plots.layer import in_metres
from aerotrait.field.plots.shapes import rectangle_sides
from aerotrait.imagery.mosaic import Mosaic, open_mosaic
from aerotrait.imagery.pixel_grid import Grid, true_crs
from aerotrait.placement.coarse import grid_around
from aerotrait.placement.fitting.block import ROW_SPACING_M, on_waves
from aerotrait.placement.fitting.choosing import (
    WITHIN_M,
    Place,
    bare_ends,
    between_even_borders,
    corner_errors,
    crop_beyond,
    places,
    rows_belong_together,
    suggests_another_count,
)
from aerotrait.placement.fitting.ground import Ground
from aerotrait.placement.fitting.lattice import ACROSS, ALONG, Lattice
from aerotrait.placement.fitting.matching import Stand, settle_plots
from aerotrait.placement.fitting.outcome import Fitted, UnsettledError
from aerotrait.placement.fitting.periods import Repeats
from aerotrait.settings.schema.layers import Layer

MOST_WITHIN_M = 3.0
_PIXELS, _MOST_PIXELS = 3_000_000, 100_000_000
_FEWEST_PLOTS = 4
_UNCHANGED = "Nothing was changed."


def fit_plots(
    plots: gpd.GeoDataFrame,
    layer: Layer,
    within_m: float | None = None,
    choose: str | None = None,
    crop_rows: int | None = None,
) -> Fitted:
    """Move plots onto their crop: the whole block, then each range and row, then each plot.

    `within_m` is the user's word for how far off the plots can be, and `crop_rows` for how many
    each has. Raises `UnsettledError` where the mosaic shows no such plots, or leaves a choice.
    `choose` answers that by its letter.
    """
    if within_m is not None and not 0 < within_m <= MOST_WITHIN_M:
        raise AerotraitError(f"`within_m` has to be above 0 and at most {MOST_WITHIN_M:g}.")
    if len(plots) < _FEWEST_PLOTS or not (shapely.area(plots.geometry.to_numpy()) > 0).all():
        raise AerotraitError(f"Fitting needs {_FEWEST_PLOTS} or more plots, each with an outline.")
    mosaic = open_mosaic(layer, true_crs(plots.geometry))
    ground = Ground.read(layer, mosaic, _grid_under(plots.geometry, mosaic, within_m or WITHIN_M))
    shapes = ground.shapes(plots.geometry)
    drawn = Lattice.of(shapes)
    return _Fit(plots, mosaic.label, ground, shapes, drawn, within_m, choose, crop_rows).run()


def _grid_under(plots: gpd.GeoSeries, mosaic: Mosaic, within_m: float) -> Grid:
    extent = mosaic.extent()
    if (
        np.sum(
            shapely.intersects(extent.locate(plots), shapely.box(0, 0, extent.width, extent.height))
        )
        < _FEWEST_PLOTS
    ):
        raise AerotraitError(
            f"The plots are not on {mosaic.label}. Is it a mosaic of another field? If not, check "
            f"the coordinate system of both. {_UNCHANGED}"
        )
    metric = in_metres(plots)
    width_m, length_m = np.median(
        np.sort(np.abs(rectangle_sides(metric.to_numpy())), axis=0), axis=1
    )
    margin_m = 2 * length_m + 2 * within_m + 1
    area_m2 = np.prod(np.ptp(metric.total_bounds.reshape(2, 2), axis=0) + 2 * margin_m)
    # Plots trimmed to a thin strip are no closer together for that.
    pixel_m = np.clip(np.sqrt(area_m2 / _PIXELS), *np.array([1 / 16, 1 / 5]) * max(width_m, 0.5))
    if area_m2 / pixel_m**2 > _MOST_PIXELS:
        raise AerotraitError(
            f"The plots are spread over {area_m2 / 1e4:,.0f} ha. Fit one trial at a time."
        )
    return grid_around(plots, float(pixel_m), margin_m, extent.crs)


@dataclass
class _Fit:
    given: gpd.GeoDataFrame
    label: str
    ground: Ground
    shapes: np.ndarray
    drawn: Lattice
    within_m: float | None
    choose: str | None
    crop_rows: int | None

    @property
    def limit_m(self) -> float:
        return self.within_m or WITHIN_M

    def run(self) -> Fitted:
        plots, rows = on_waves(self.ground, self.drawn, 2 * max(self.limit_m, WITHIN_M))
        stand = Stand.of(self.ground, plots)
        if ACROSS in rows and stand.is_faint:
            raise self._unseen("green crop with gaps between the plots")
        for axis in (ACROSS, ALONG):
            self._check_spacing(plots, axis, rows.get(axis))
        if ACROSS not in rows:
            raise self._unseen("gaps between the plots' sides")
        for axis, own in rows.items():
            plots = self._chosen(plots, axis, own, stand)
        self._check_crop_rows(plots, rows[ACROSS], stand)
        beyond = {
            axis: crop_beyond(plots, axis, stand) for axis in rows if plots.axes[axis].count > 1
        }
        # Crop rows alone could be any field's, unless they end where the trial does.
        vouched = self.within_m or plots.axes[ALONG].count == 1 or not any(beyond.get(ACROSS, [1]))
        if ALONG not in rows and not vouched:
            raise self._unseen(
                "alleys at the plots' ends",
                " If the trial has none, set `within_m` to fit the plots only sideways.",
            )
        bare = stand.bare(plots, rows[ACROSS])
        free, held = (bare < 1) & ~plots.odd, np.zeros(len(bare), bool)
        for axis, own in rows.items():
            plots, at_limit = settle_plots(self.ground, plots, axis, own, free)
            held |= at_limit
        reasons = {
            "off the mosaic": np.isnan(bare),
            "unlike the others in size or direction": plots.odd,
            "no crop stands out": bare == 1,
            "moved as far as one plot may": held,
        }
        index = self.given.index
        doubtful = pd.Series(np.select(list(reasons.values()), list(reasons), ""), index)
        return Fitted(
            self.given.set_geometry(self._outlines(plots).rename(self.given.geometry.name)),
            pd.Series(abs(plots.centres - self.drawn.centres), index),
            doubtful[doubtful != ""],
            tuple(self._notes(rows, beyond)),
        )

    def _outlines(self, plots: Lattice) -> gpd.GeoSeries:
        shapes = self.ground.located(plots.carried(self.shapes, self.drawn))
        return gpd.GeoSeries(shapes, self.given.index, self.given.crs)

    def _side(self, axis: int, end: int) -> str:
        return facing(self.drawn.ways(axis).mean() * (1 if end else -1))

    def _way(self, axis: int) -> str:
        return f"from {self._side(axis, 0)} to {self._side(axis, 1)}"

    def _notes(self, rows: dict[int, int], beyond: dict[int, list[bool]]) -> Iterator[str]:
        if ALONG not in rows:
            yield "No alleys show at the plots' ends, so they were fitted only sideways."
        if rows[ACROSS] > 1:
            yield f"Each plot holds {rows[ACROSS]} crop rows."
        sides = [
            self._side(axis, end) for axis, own in beyond.items() for end in (0, 1) if own[end]
        ]
        if sides:
            yield (
                f"More plots lie to the {', '.join(sides)}, and were taken for borders. Check that "
                "the corner plots are the right ones."
            )

    def _unseen(self, what: str, remedy: str = "") -> UnsettledError:
        return UnsettledError(
            f"{self.label} shows no {what}. Is it a mosaic of another field, or are the counts "
            "wrong? On bare soil, a closed canopy or a ripe crop, use another flight: the best "
            f"shows green plots with soil between them.{remedy} {_UNCHANGED}",
            {"as given": self.given.geometry},
        )

    def _miscounted(self, axis: int, pitch_m: float, remedy: str = "") -> UnsettledError:
        own = self.drawn.axes[axis]
        found = (own.place.max() * own.pitch_m + own.size_m) / pitch_m
        return UnsettledError(
            f"The grid has {own.count} plots {self._way(axis)}, {own.pitch_m:.2f} m apart, but "
            f"{self.label} shows about {round(found + 0.15)} there, {pitch_m:.2f} m apart. Check "
            "the corners and the counts, whether ranges and rows are swapped, and that the "
            f"mosaic is of this field.{remedy} {_UNCHANGED}",
            {"as given": self.given.geometry},
        )

    def _check_spacing(self, plots: Lattice, axis: int, rows: int | None) -> None:
        """Refuse plots if the crop repeats more strongly at a spacing that is not theirs."""
        own, way = plots.axes[axis], plots.ways(axis).mean()
        # Wide strips show short alleys best, and narrow ones rows that run a little askew.
        strip_m = 3 if axis == ACROSS else 10
        repeats = Repeats.of(self.ground, plots.centres, way / abs(way), strip_m, own.pitch_m / 2)
        if not (period_m := repeats.period_m):
            return
        if rows and axis == ACROSS and period_m > 2.5 * own.pitch_m and repeats.likeness < 0.4:
            return  # in a closing canopy, a few empty plots stand out more than the gaps do
        to_a_plot = own.pitch_m / period_m
        nearest = max(1, round(to_a_plot)) if period_m <= ROW_SPACING_M[1] else 1
        if abs(to_a_plot / nearest - 1) < 0.12 and (rows or nearest > 1):
            return
        if rows and to_a_plot < 1 and repeats.at(own.pitch_m):
            return
        if own.count == 1 and not (repeats.plain and own.size_m > 1.7 * period_m):
            return
        if not rows and (not repeats.plain or abs(to_a_plot - 1) * own.count < 0.5):
            return
        if not rows or repeats.strength(period_m) > 0.7 * repeats.strength(own.pitch_m / rows):
            raise self._miscounted(axis, period_m)

    def _check_crop_rows(self, plots: Lattice, rows: int, stand: Stand) -> None:
        """Half the true count of single rows fits as well as plots of two rows would."""
        if (
            rows > 1
            and rows != self.crop_rows
            and (self.crop_rows or not rows_belong_together(plots, rows, stand))
        ):
            remedy = f" If each plot does have {rows} crop rows, set `crop_rows` to {rows}."
            raise self._miscounted(ACROSS, plots.axes[ACROSS].pitch_m / rows, remedy)

    def _chosen(self, plots: Lattice, axis: int, rows: int, stand: Stand) -> Lattice:
        pitch_m = plots.axes[axis].pitch_m
        off_m = corner_errors(self.drawn, plots, axis, stand)
        surplus_m = (off_m[0] - off_m[1]).mean()  # how much longer the grid is than its crop
        if abs(surplus_m) > max(2.1 * self.limit_m, 0.55 * pitch_m):
            raise self._miscounted(axis, pitch_m)
        found = places(plots, off_m, axis, rows, stand, self.limit_m)
        if self.within_m is None:
            # One more line of crop that the corners take in, at one end alone, is no border.
            spare = surplus_m > 0.5 * pitch_m and found[0].borders.sum() == 1
            if spare or suggests_another_count(found[0], axis):
                remedy = f" If the counts are right, set `within_m` to {WITHIN_M:g}."
                raise self._miscounted(axis, pitch_m, remedy)
            if all(any(bare_ends(place, axis)) for place in found):
                raise self._on_bare_ground(found[0], axis)
            if len(found) == 1:
                found += between_even_borders(found[0], axis, stand)
        if len(found) > 1:
            lettered = dict(zip("ABCD", found, strict=False))
            # An answer is to one question only.
            answer, self.choose = self.choose, None
            if answer not in lettered:
                raise self._question(lettered, axis)
            return lettered[answer].plots
        return found[0].plots

    def _on_bare_ground(self, place: Place, axis: int) -> UnsettledError:
        side = self._side(axis, bare_ends(place, axis)[1])
        return UnsettledError(
            f"The last line of plots to the {side} would lie on bare ground in {self.label}. Are "
            "the plots a whole plot off, or is there one line too many? If that line truly "
            f"failed, set `within_m`. {_UNCHANGED}",
            {"as given": self.given.geometry, "fitted": self._outlines(place.plots)},
        )

    def _question(self, lettered: dict[str, Place], axis: int) -> UnsettledError:
        moves = {letter: place.off_m.mean() for letter, place in lettered.items()}
        ways = [f"{abs(m):.2f} m {self._side(axis, m > 0)} ({name})" for name, m in moves.items()]
        borders = "".join(
            f" {name} leaves {own.borders[0]:.0f} and {own.borders[1]:.0f} lines of borders."
            for name, own in lettered.items()
            if np.isfinite(own.borders).all()
        )
        return UnsettledError(
            f"The plots fit {self.label} equally well {' and '.join(ways)} of where they are."
            f"{borders} {_UNCHANGED} Check the counts, and move the plots closer to their crop.",
            {letter: self._outlines(place.plots) for letter, place in lettered.items()},
        )
