"""LAS and LAZ point clouds, read in chunks and reduced to grids."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import laspy
import numpy as np
import pyproj
from lazrs import LazrsError
from rasterio import Affine
from rasterio.crs import CRS

from aerotrait.core.compiling import kernel
from aerotrait.core.digests import with_sidecars
from aerotrait.core.errors import AerotraitError
from aerotrait.core.progress import track
from aerotrait.imagery.header import read_prj
from aerotrait.imagery.pixel_grid import Grid
from aerotrait.imagery.units import METRES_PER, length_unit
from aerotrait.settings.schema.height import Points

CHUNK_POINTS = 1_000_000
PIXEL_M = 0.01
"""The size of the pixels of `Cloud.grid`, in which all cells are measured."""
_NOISE_CLASSES = (7, 18)
# GeoTIFF's keys and its codes of units, which files before LAS 1.4 use.
_LINEAR_UNIT_KEY, _VERTICAL_CRS_KEY, _VERTICAL_UNIT_KEY = 3076, 4096, 4099
_UNIT_CODES = {9001: "m", 9002: "ft", 9003: "us_ft"}
_NO_POINT = np.iinfo(np.uint64).max
_FIELDS = laspy.DecompressionSelection.base().decompress_z().decompress_classification()


@dataclass(frozen=True)
class Cloud:
    """A point cloud. Make one with `open_cloud`; the grids passed to it derive from its own."""

    settings: Points
    grid: Grid
    """The extent of the points, north up."""
    count: int
    metres_per_z: float
    move: Affine
    """What brings the file's eastings and northings under the plots."""

    def survey(self, fine: Grid, coarse: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The elevation of one point drawn from each fine cell, and the count in each coarse one.

        The draw depends on the points' coordinates alone, not on their order in the file.
        """
        drawn = np.full(fine.height * fine.width, _NO_POINT, np.uint64)
        counts = np.zeros(coarse.height * coarse.width + 1, np.int64)  # the last is for outside
        for x, y, z, lots in self._chunks("Finding the ground in"):
            _draw(_cells(fine, x, y), z.view(np.uint32), lots, drawn)
            np.add.at(counts, _cells(coarse, x, y), 1)
        elevations = drawn.astype(np.uint32).view(np.float32)  # `_NO_POINT` reads as NaN
        return elevations.reshape(fine.height, -1), counts[:-1].reshape(coarse.height, -1)

    def upper_percentile(self, grid: Grid, counts: np.ndarray, percent: float) -> np.ndarray:
        """The exact percentile of elevation in each cell, keeping only the points above it."""
        rank = np.maximum(counts.ravel() - 1, 0) * (percent / 100)
        starts = np.concatenate([[0], np.cumsum(counts.ravel() - rank.astype(np.int64))])
        heaps = np.full(starts[-1], -np.inf, np.float32)
        for x, y, z, _ in self._chunks("Finding the canopy in"):
            _keep_highest(_cells(grid, x, y), z, starts, heaps)
        return np.asarray(_between_lowest_two(heaps, starts, rank % 1)).reshape(counts.shape)

    def _chunks(self, task: str) -> Iterator[tuple[np.ndarray, ...]]:
        """Eastings, northings, metres of elevation, and a hash of each point that is not noise."""
        seen, label = 0, self.settings.label
        with _reader(self.settings) as reader:
            chunks = reader.chunk_iterator(CHUNK_POINTS)
            for chunk in track(chunks, f"{task} {label}", -(-self.count // CHUNK_POINTS)):
                seen += len(chunk)
                noise = np.isin(chunk.classification, _NOISE_CLASSES) | (chunk.withheld != 0)
                kept = ~noise if noise.any() else slice(None)
                stored = [np.ascontiguousarray(chunk.array[name][kept]) for name in "XYZ"]
                x, y, z = (stored[at] * chunk.scales[at] + chunk.offsets[at] for at in range(3))
                yield *(self.move @ (x, y)), (z * self.metres_per_z).astype("f4"), _hashes(*stored)
            if seen < self.count:
                raise ValueError(f"it holds {seen} of its {self.count} points")


def open_cloud(settings: Points, assumed: pyproj.CRS | None = None) -> Cloud:
    """Read a cloud's header: where it lies, and in which units. `assumed` is the plots' system."""
    if not settings.file.is_file():
        raise AerotraitError(f"{settings.label} is not a file. Correct the path, or `dvc pull`.")
    with _reader(settings) as reader:
        header = reader.header
    (west, south, _), (east, north, _) = header.mins, header.maxs
    if not header.point_count or not 0 < (east - west) * (north - south) < np.inf:
        raise AerotraitError(f"{settings.label} has no points, or no extent. Export it again.")
    systems = _systems(settings, header) or ([assumed] if assumed else [])
    crs = systems[0] if systems else None
    horizontal = CRS.from_wkt(crs.to_2d().to_wkt()) if crs else None
    whole = Grid(Affine(east - west, 0, west, 0, south - north, north), horizontal, 1, 1)
    move = whole.move(settings)
    west, south, east, north = whole.moved(move).footprint().bounds
    across, down = (PIXEL_M / metres for metres in whole.metres_per_unit())
    shape = math.floor((north - south) / down) + 2, math.floor((east - west) / across) + 2
    # Half a pixel out, or points on a centimetre lattice would all lie on the edges of cells.
    transform = Affine(across, 0, west - across / 2, 0, -down, north + down / 2)
    unit = METRES_PER[_unit(settings, header, systems)]
    return Cloud(settings, Grid(transform, horizontal, *shape), header.point_count, unit, move)


@contextmanager
def _reader(settings: Points) -> Iterator[laspy.LasReader]:
    try:
        with laspy.open(settings.file, decompression_selection=_FIELDS.decompress_flags()) as file:
            yield file
    except (laspy.LaspyException, LazrsError, OSError, ValueError) as error:
        raise AerotraitError(
            f"{settings.label} cannot be read: it is truncated, corrupt or not a LAS or LAZ file "
            f"({error}). Copy or export it again."
        ) from None


def _systems(settings: Points, header: Any) -> list[pyproj.CRS]:
    """The systems that are stated: by the settings, by the file, and in a .prj beside it."""
    found = []
    for source in (
        lambda: settings.crs,
        header.parse_crs,
        lambda: read_prj(with_sidecars(settings.file)),
    ):
        try:
            found += [pyproj.CRS(crs)] if (crs := source()) else []
        except pyproj.exceptions.CRSError:
            if not found:
                raise AerotraitError(
                    f"The CRS of {settings.label} is not understood. Set points.crs, as in "
                    "EPSG:32615."
                ) from None
    return found


def _unit(settings: Points, header: Any, systems: list[pyproj.CRS]) -> str:
    records = header.vlrs.get("GeoKeyDirectoryVlr")
    keys = {key.id: key.value_offset for record in records for key in record.geo_keys}
    # Writers pair NAVD88's code in metres with a unit in feet, and mean the unit.
    if unit := settings.unit or _UNIT_CODES.get(keys.get(_VERTICAL_UNIT_KEY, 0)):
        return unit
    with suppress(pyproj.exceptions.CRSError):  # no key, or one of GeoTIFF's own older codes
        if (vertical := pyproj.CRS.from_epsg(keys.get(_VERTICAL_CRS_KEY, 0))).is_vertical:
            systems = [*systems, vertical]
    in_feet = _UNIT_CODES.get(keys.get(_LINEAR_UNIT_KEY, 0), "m") != "m"
    return length_unit(settings.label, [], systems, in_feet=in_feet)


def _cells(grid: Grid, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each point's place in the flattened grid, or -1."""
    t = grid.transform
    return np.asarray(_places(x, y, t.c, t.f, t.a, t.e, grid.height, grid.width))


@kernel()
def _places(
    x: np.ndarray, y: np.ndarray, x0: float, y0: float, dx: float, dy: float, rows: int, width: int
) -> np.ndarray:
    places = np.empty(len(x), np.int64)
    for at in range(len(x)):
        row, column = (y[at] - y0) / dy, (x[at] - x0) / dx
        inside = 0 <= row < rows and 0 <= column < width
        places[at] = int(row) * width + int(column) if inside else -1
    return places


def _hashes(*coordinates: np.ndarray) -> np.ndarray:
    mixed = np.zeros(len(coordinates[0]), np.uint32)
    for values in coordinates:
        mixed ^= values.view(np.uint32)
        mixed *= np.uint32(0x9E3779B1)
        mixed ^= mixed >> 15
    return mixed


@kernel()
def _draw(cells: np.ndarray, bits: np.ndarray, lots: np.ndarray, drawn: np.ndarray) -> None:
    for at in range(len(cells)):
        if cells[at] >= 0:
            ticket = np.uint64(lots[at]) << np.uint64(32) | np.uint64(bits[at])
            drawn[cells[at]] = min(drawn[cells[at]], ticket)


@kernel()
def _keep_highest(cells: np.ndarray, z: np.ndarray, starts: np.ndarray, heaps: np.ndarray) -> None:
    """Each cell has a heap with its lowest value first, which a higher point replaces."""
    for at in range(len(cells)):
        if cells[at] < 0:
            continue
        first, stop, place = starts[cells[at]], starts[cells[at] + 1], 0
        if first == stop or z[at] <= heaps[first]:
            continue
        while first + 2 * place + 1 < stop:
            child = first + 2 * place + 1
            child += child + 1 < stop and heaps[child + 1] < heaps[child]
            if heaps[child] >= z[at]:
                break
            heaps[first + place] = heaps[child]
            place = child - first
        heaps[first + place] = z[at]


@kernel()
def _between_lowest_two(heaps: np.ndarray, starts: np.ndarray, shares: np.ndarray) -> np.ndarray:
    found = np.full(len(shares), np.nan, np.float32)
    for cell in range(len(shares)):
        first, size = starts[cell], starts[cell + 1] - starts[cell]
        if size:
            second = min(heaps[first + min(1, size - 1)], heaps[first + min(2, size - 1)])
            found[cell] = heaps[first] + (second - heaps[first]) * shares[cell]
    return found
