"""Simulated rye fields, with quadrats, flights, Sentinel-2 scenes and the truth behind them."""

import datetime as dt
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import pandas as pd
from affine import Affine
from rasterio.enums import Resampling
from rasterio.warp import reproject
from scipy.ndimage import gaussian_filter

from aerotrait.core.progress import track
from aerotrait.core.tables import write_csv
from aerotrait.examples.landscape import CRS, FLOWN, LOT_M, ORIGIN, VERGE_M, Farm
from aerotrait.examples.painting import new_raster
from aerotrait.examples.survey import write_plots
from aerotrait.settings.schema.simulation import Simulation

QUADRAT_M = 0.5
PASSES = [FLOWN[0] + dt.timedelta(days) for days in range(-3, 50, 5)]
_SENTINEL = {"blue": "B02", "green": "B03", "red": "B04", "rededge": "B06", "nir": "B08"}
_PIXELS = Affine(10, 0, ORIGIN[0], 0, -10, ORIGIN[1])
_VEGETATION, _CLOUD = 4, 9


def simulate(settings: Simulation, seed: int, flights: Path, plots: Path, records: Path) -> None:
    """Write the mosaics and scenes, the fields and quadrats, the cuts and the truth."""
    rng, per_farm = np.random.default_rng(seed), -(-settings.fields // len(FLOWN))
    farms = [Farm(n, per_farm, settings.resolution_m, seed) for n in range(len(FLOWN) + 1)]
    cuts = max(round(settings.measured / (per_farm * len(FLOWN))), 1)
    quadrats = []
    for farm, date in track(zip(farms, FLOWN, strict=False), "Simulating flights", len(FLOWN)):
        _fly(farm, date, flights / f"farm_{'abcd'[farm.number]}", rng)
        quadrats.append(_cut(farm, date, cuts, rng))
    for date in track(PASSES, "Simulating scenes", len(PASSES)):
        _pass_over(farms, date, flights / "sentinel2", rng)
    fields = pd.concat([farm.boundaries() for farm in farms], ignore_index=True)
    write_plots(fields[["field"]], fields.geometry, plots / "fields.geojson")
    truth = pd.concat(quadrats, ignore_index=True)
    write_csv(truth[["quadrat", "field", "easting", "northing"]], plots / "quadrats.csv")
    weighed = (truth["biomass"] * rng.lognormal(0, 0.08, len(truth))).round(1)
    write_csv(truth[["quadrat", "date"]].assign(biomass=weighed), records / "cuts.csv")
    write_csv(truth, records / "truth.csv")
    write_csv(pd.DataFrame(_field_means(farms)), records / "truth_fields.csv")


def _fly(farm: Farm, date: dt.date, folder: Path, rng: np.random.Generator) -> None:
    light = rng.lognormal(0, 0.08, farm.shape)
    bands = {
        band: values * light * rng.lognormal(0, 0.04, farm.shape)
        for band, values in farm.reflectance(date).items()
    }
    _write(folder / "multispectral.tif", bands, farm.transform, "float32")
    _write(folder / "dsm.tif", {"elevation": farm.surface_m(date)}, farm.transform, "float32")


def _cut(farm: Farm, date: dt.date, cuts: int, rng: np.random.Generator) -> pd.DataFrame:
    """Quadrats at random in each field, with their true biomass and that of their 10 m pixel."""
    fields = farm.boundaries().loc[np.arange(farm.fields).repeat(cuts)].reset_index(drop=True)
    west, south, east, north = fields.bounds.to_numpy().T
    easting = rng.uniform(west + VERGE_M, east - VERGE_M).round(2)
    northing = rng.uniform(south + VERGE_M, north - VERGE_M).round(2)
    biomass = farm.biomass(date)

    def mean_in(west_m: float, north_m: float, side_m: float) -> float:
        corners = (west_m, north_m), (west_m + side_m, north_m - side_m)
        (left, top), (right, bottom) = np.rint([~farm.transform @ c for c in corners]).astype(int)
        return float(biomass[top:bottom, left:right].mean())

    places, half = list(zip(easting, northing, strict=True)), QUADRAT_M / 2
    return pd.DataFrame(
        {
            "quadrat": fields["field"] + "-" + (fields.index % cuts + 1).astype("str"),
            "field": fields["field"],
            **{"easting": easting, "northing": northing, "date": str(date)},
            "biomass": [mean_in(e - half, n + half, QUADRAT_M) for e, n in places],
            "pixel_biomass": [mean_in(e // 10 * 10, n // 10 * 10 + 10, 10) for e, n in places],
        }
    )


def _pass_over(farms: list[Farm], date: dt.date, folder: Path, rng: np.random.Generator) -> None:
    """One scene, as a product stores it: 20 m red edge and classes, and the offset of 1000."""
    name = f"S2A_MSIL2A_{date:%Y%m%d}T162829_N0400_R083_T17TLF_simulated"
    by_farm = [{b: _averaged(v, farm) for b, v in farm.reflectance(date).items()} for farm in farms]
    cloud = _clouds(date, farms[0].fields, rng)
    for band, code in _SENTINEL.items():
        # The sensor blurs, and the correction for the atmosphere leaves a little of it.
        seen = gaussian_filter(np.vstack([own[band] for own in by_farm]), 0.45)
        seen = seen * rng.lognormal(0, 0.02) + rng.normal(0, 0.002)
        seen = seen + rng.normal(0, 0.002, seen.shape)
        seen, side = np.where(cloud.repeat(2, 0).repeat(2, 1), 0.6, seen), 1 + (code == "B06")
        seen = seen.reshape(len(seen) // side, side, -1, side).mean(axis=(1, 3))
        stored, grid = np.rint(seen * 10_000 + 1000), _PIXELS @ Affine.scale(side)
        _write(folder / name / f"{code}_{10 * side}m.tif", {code: stored}, grid, "uint16")
    classes = {"SCL": np.where(cloud, _CLOUD, _VEGETATION)}
    _write(folder / name / "SCL_20m.tif", classes, _PIXELS @ Affine.scale(2), "uint8")


def _clouds(date: dt.date, per_farm: int, rng: np.random.Generator) -> np.ndarray:
    """At 20 m. Small ones drift by, and two fields are never seen near the day of their flight."""
    rows, columns = LOT_M[1] // 20, LOT_M[0] // 20
    cloud = np.zeros(((len(FLOWN) + 1) * rows, per_farm * columns), bool)
    top, left = rng.integers(cloud.shape)
    cloud[top : top + 2, left : left + 3] = True
    for farm in (1, 2):
        if abs((date - FLOWN[farm]).days) <= 6:
            cloud[farm * rows + 1 : (farm + 1) * rows - 1, : columns - 1] = True
    return cloud


def _averaged(values: np.ndarray, farm: Farm) -> np.ndarray:
    """A farm's fine pixels as means over 10 m."""
    coarse = np.empty((LOT_M[1] // 10, LOT_M[0] // 10 * farm.fields), np.float32)
    grid = _PIXELS @ Affine.translation(0, farm.number * len(coarse))
    grids = {"src_transform": farm.transform, "dst_transform": grid, "src_crs": CRS, "dst_crs": CRS}
    reproject(values, coarse, resampling=Resampling.average, **grids)
    return coarse


def _field_means(farms: list[Farm]) -> Iterator[dict[str, object]]:
    for farm in farms:
        inside = np.hsplit(farm.in_field, farm.fields)
        for date in PASSES:
            lots = np.hsplit(farm.biomass(date), farm.fields)
            for name, lot, crop in zip(farm.boundaries()["field"], lots, inside, strict=True):
                yield {"field": name, "date": str(date), "biomass": float(lot[crop].mean())}


def _write(path: Path, bands: Mapping[str, np.ndarray], grid: Affine, dtype: str) -> None:
    pixels = np.array(list(bands.values()), dtype)
    with new_raster(path, list(bands), pixels.shape[1:], CRS, grid, dtype=dtype) as raster:
        raster.write(pixels)
