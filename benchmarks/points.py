"""Crop height from a simulated point cloud, against reading its coordinates."""

import sys

import geopandas as gpd
import laspy
import numpy as np
import shapely
from timing import heading, timed

from aerotrait.features.formulas import parse
from aerotrait.features.height.crop import height_mosaic
from aerotrait.features.zonal.measure import zonal_statistics
from aerotrait.imagery.points import CHUNK_POINTS
from aerotrait.settings.schema.height import Height, Points

SIDE_M, CROP_M = 300, 0.7


def simulate(file, millions):
    """Ranges of 4 m with alleys of 1 m, on a slope, written strip by strip as scanners do."""
    rng, header = np.random.default_rng(0), laspy.LasHeader(point_format=2)
    header.scales = [0.001] * 3
    with laspy.open(file, "w", header=header) as writer:
        for strip in range(millions):
            points = laspy.ScaleAwarePointRecord.zeros(1_000_000, header=header)
            x = np.sort(rng.random(len(points))) * SIDE_M
            y = (strip + rng.random(len(points))) * SIDE_M / millions
            points.x, points.y = x, y
            points.z = 250 + 0.02 * x + CROP_M * (y % 5 < 4) + rng.normal(0, 0.005, len(x))
            writer.write_points(points)


def read(file):
    with laspy.open(file) as reader:
        for chunk in reader.chunk_iterator(CHUNK_POINTS):
            np.array([chunk.x, chunk.y, chunk.z])


def heights(file):
    left, bottom = np.mgrid[0:SIDE_M:2, 0:SIDE_M:5].reshape(2, -1)
    plots = gpd.GeoSeries(shapely.box(left + 0.2, bottom + 0.5, left + 1.8, bottom + 3.5))
    mosaic, value = height_mosaic(plots, Points(file=file), Height()), parse("value")
    found = zonal_statistics(plots, mosaic, [value], ["p95"]).statistics[value, "p95"]
    if not abs(np.median(found) - CROP_M) < 0.05:
        sys.exit(f"The median height is {np.median(found):.3f} m, and {CROP_M} m was planted.")


def clouds(bench):
    heading("Crop height from a point cloud of 9 ha")
    for suffix, millions in bench.pick(
        quick=[("las", 2)],
        standard=[("las", 10), ("las", 100), ("laz", 10)],
        full=[("las", 10), ("las", 100), ("laz", 10), ("laz", 100)],
    ):
        file = bench.scratch / f"cloud.{suffix}"
        simulate(file, millions)
        for work in ("read", "heights"):
            timed(sys.executable, __file__, work, file).show(
                f"{millions} million, {suffix}: {work}"
            )
        file.unlink()


if __name__ == "__main__":
    {"read": read, "heights": heights}[sys.argv[1]](sys.argv[2])
