"""The ranges and rows of any plots, told from their shapes alone."""

from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from aerotrait.field.plots.metres import as_complex
from aerotrait.field.plots.shapes import rectangle_sides
from aerotrait.placement.fitting.ground import as_points

ACROSS, ALONG = 0, 1
# A line of plots without neighbours is looked at as if they lay this many sizes away.
_LONE_PITCH = 1.3


@dataclass(frozen=True)
class Axis:
    """One of the two ways through a trial: across the plots, or along them."""

    size_m: float
    pitch_m: float
    """From one plot to the next."""
    line: np.ndarray
    """A label that plots share if they are equally far this way: their row, or their range."""
    place: np.ndarray
    """How many pitches this way each plot's line is from the first."""

    @property
    def count(self) -> int:
        return round(self.place.max()) + 1

    @property
    def span(self) -> np.ndarray:
        """The places from -1 to 1."""
        return 2 * self.place / self.place.max() - 1 if self.count > 1 else 0 * self.place


@dataclass(frozen=True)
class Lattice:
    """Where plots lie, as east + i north in metres."""

    centres: np.ndarray
    headings: np.ndarray
    """A unit step along each plot."""
    axes: tuple[Axis, Axis]
    odd: np.ndarray
    """Whether a plot has another size or direction than most."""

    @classmethod
    def of(cls, shapes: np.ndarray) -> "Lattice":
        centres = as_complex(shapely.centroid(shapes))
        headings, sizes, odd = _headings(shapes)
        heading = headings.mean() / abs(headings.mean())
        local = as_points((centres - centres.mean()) / (-1j * heading))
        across, beside = _neighbours(local, sizes, ACROSS)
        along, behind = _neighbours(local, np.array([across[ACROSS], sizes[ALONG]]), ALONG)
        places = np.linalg.solve(np.column_stack([across, along]), local.T)
        first = _axis(sizes[ACROSS], across[ACROSS], behind, places[ACROSS])
        second = _axis(sizes[ALONG], along[ALONG], beside, places[ALONG])
        return cls(centres, headings, (first, second), odd)

    def ways(self, axis: int) -> np.ndarray:
        return self.headings if axis == ALONG else -1j * self.headings

    def moved(self, axis: int, metres: np.ndarray | float) -> "Lattice":
        return replace(self, centres=self.centres + self.ways(axis) * metres)

    def with_pitch(self, axis: int, pitch_m: float) -> "Lattice":
        axes = list(self.axes)
        axes[axis] = replace(axes[axis], pitch_m=pitch_m)
        return replace(self, axes=(axes[0], axes[1]))

    def corners(self) -> np.ndarray:
        """The plots nearest to the four corners, as [across][along]."""
        across, along = (axis.span for axis in self.axes)
        return np.array([[np.argmax(a * across + b * along) for b in (-1, 1)] for a in (-1, 1)])

    def carried(self, shapes: np.ndarray, start: "Lattice") -> np.ndarray:
        """The shapes of `start`, moved and turned to where these are."""
        owner = shapely.get_coordinates(shapes, return_index=True)[1]
        turned = (as_complex(shapes) - start.centres[owner]) * (self.headings / start.headings)[
            owner
        ]
        return shapely.set_coordinates(shapes.copy(), as_points(self.centres[owner] + turned))


def _headings(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each plot's direction, the usual width and length, and which plots are unlike the rest."""
    sides = np.stack(rectangle_sides(shapes))
    common = np.exp(1j * np.angle(((sides[0] / abs(sides[0])) ** 4).sum()) / 4)
    sizes = np.stack(
        [abs((sides / common).imag).max(axis=0), abs((sides / common).real).max(axis=0)]
    )
    if np.median(sizes[0]) > np.median(sizes[1]):
        common, sizes = 1j * common, sizes[::-1]
    turn = np.angle((sides[0] / common) ** 4) / 4
    usual = np.median(sizes, axis=1)
    odd = (abs(turn) > np.radians(10)) | (abs(np.log(sizes.T / usual)) > np.log(1.5)).any(axis=1)
    return common * np.exp(1j * np.where(odd, 0, turn)), usual, odd


def _neighbours(local: np.ndarray, cell_m: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
    """The usual step to the next plot along an axis, and the pairs of plots that follow so."""
    cells = local / cell_m
    near = KDTree(cells).query(cells, range(1, min(len(cells), 24) + 1))[1]
    steps = cells[near] - cells[:, None]
    ahead = (steps[..., axis] > 0.5) & (abs(steps[..., 1 - axis]) < 0.5)
    own = np.flatnonzero(ahead.any(axis=1))
    following = near[own, ahead[own].argmax(axis=1)]
    if not len(own):
        return np.eye(2)[axis] * cell_m * _LONE_PITCH, np.stack([own, following])
    return np.median(local[following] - local[own], axis=0), np.stack([own, following])


def _axis(size_m: float, pitch_m: float, pairs: np.ndarray, places: np.ndarray) -> Axis:
    links = coo_array((np.ones(pairs.shape[1]), tuple(pairs)), shape=(len(places),) * 2)
    line = connected_components(links, directed=False)[1]
    place = (np.bincount(line, places) / np.bincount(line))[line]
    return Axis(float(size_m), float(pitch_m), line, place - place.min())
