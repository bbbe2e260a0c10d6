"""The public data sets as samples, for the accuracy benchmarks.

They are read from AEROTRAIT_TEST_DATA, as in the tests.
"""

import os
from functools import cache
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import rasterio

from aerotrait.features.extract import extract_features
from aerotrait.features.season.columns import fit_axis, season_features, season_groups
from aerotrait.modelling.samples import Samples
from aerotrait.settings.groups import families_needed
from aerotrait.settings.schema.features import Recipe
from aerotrait.settings.schema.layers import Layers
from aerotrait.settings.schema.season import Season

ROOT = Path(__file__).resolve().parents[1]
DATA = Path(os.environ.get("AEROTRAIT_TEST_DATA", ROOT.parent / "shared" / "data"))
# The potato tables' columns, under the names of the families that they belong to.
POTATO_FEATURES = {
    **{name: f"band_{name.lower()}" for name in ("Red", "Green", "Blue")},
    **{name: f"vi_{name.lower()}" for name in ("NGRDI", "BGI", "GLI")},
    **{"PH": "height_mean", "Volume": "height_volume", "Canopy": "vi_canopy"},
}


def season_table(tables):
    axis = fit_axis({"trial": [day for day, _ in tables]}, Season())
    features = season_features(tables, axis)
    return features, season_groups(features.columns, axis)


@cache
def wheat_plots():
    plots = gpd.read_file(DATA / "wheat-trial/Shapefile/Shapefile.shp")
    return plots.geometry.set_axis(plots["PLOT"].astype(int).astype(str))


@cache
def wheat_flight(day, store):
    folder = DATA / "wheat-trial"
    layers = Layers(
        multispectral={
            "file": next(folder.glob(f"5band/*_DAP_{day}_*")),
            "bands": "blue,green,red,rededge,nir",
        },
        dsm=next(folder.glob(f"DSM/*_DAP_{day}_*")),
    )
    table = extract_features(wheat_plots(), layers, Recipe(), families_needed(), store)
    return table.loc[:, ~table.columns.str.startswith("valid_")]


def wheat(trait, day=None, store=None):
    """One flight, or without a `day` the whole season. Gives the samples and their groups."""
    if day:
        features, groups = wheat_flight(day, store), None
    else:
        days = sorted(int(f.name.split("_")[3]) for f in DATA.glob("wheat-trial/5band/*.tif"))
        features, groups = season_table([(each, wheat_flight(each, store)) for each in days])
    book = pd.read_csv(DATA / "wheat-trial/EX_DATA.csv", dtype={"PLOT": str}).set_index("PLOT")
    target, centres = book[trait].reindex(features.index), wheat_plots().centroid[features.index]
    if trait == "LODG":
        target = pd.cut(target, [-1, 1, 3], labels=["upright", "lodged"])
    return _samples(features, target, centres.x, centres.y), groups


def potato(year, trait):
    """A season of the potato trials. Rows and ranges stand in for metres."""
    names = {"Total.yield": "Yield", "vine.maturity": "VineMaturity", "spec.grav": "Gravity"}
    file = {2020: "dt_potato.csv", 2022: "chips_2022.csv"}[year]
    table = pd.read_csv(DATA / "potato-table" / file, dtype={"Plot": str}).set_index("Plot")
    table = table.rename(columns={**names, "row": "Row", "range": "Range", **POTATO_FEATURES})
    flights = [(day, rows[list(POTATO_FEATURES.values())]) for day, rows in table.groupby("DAP")]
    features, groups = season_table(flights)
    plots = table.groupby(level=0).first().reindex(features.index)
    target = plots[trait]
    return _samples(features, target, plots["Row"], plots["Range"] * 4), groups


def potato_classes(year):
    """Vine maturity scores as early, middle and late, with the two ends rare."""
    samples, groups = potato(year, "VineMaturity")
    limits = {2020: [0, 3, 5, 9], 2022: [0, 5, 8, 9]}[year]
    target = pd.cut(samples.target, limits, labels=["early", "middle", "late"])
    return Samples(samples.features, target, samples.info), groups


def spad(trait):
    table = pd.read_csv(DATA / "spad-table/DS4_field_spectral_data.csv").set_index("layer")
    plots = gpd.read_file(DATA / "spad-table/DS4_Subplots.gpkg").set_index("layer")
    centres = plots.centroid[table.index]
    features = pd.concat(
        [table.loc[:, "GR":"NI"].add_prefix("band_"), table.loc[:, "ndvi":].add_prefix("vi_")],
        axis=1,
    )
    return _samples(features, table[trait], centres.x, centres.y), None


def swiss_lai():
    """Green LAI against the clear Sentinel-2 pixel nearest in time, with parcels as trials."""
    points = gpd.read_file(DATA / "swiss-lai/in-situ_glai.gpkg").to_crs(32632)
    pixels = pd.DataFrame([_clear_pixel(point) for point in points.itertuples()])
    features = pixels.add_prefix("band_")
    for first, second in [("B8A", b) for b in ("B03", "B04", "B05", "B06", "B11")]:
        one, other = pixels[first], pixels[second]
        features[f"vi_nd_{second}"] = (one - other) / (one + other)
        features[f"vi_ratio_{second}"] = one / other
    info = pd.DataFrame({"trial": points["parcel"], "plot_id": points["point_id"].astype(str)})
    seen = features.notna().any(axis=1)
    parts = (part[seen].reset_index(drop=True) for part in (features, points["lai"], info))
    return Samples(*parts), None


def _clear_pixel(point):
    def gap(file):
        return abs(pd.Timestamp(file.parent.name.split("_")[2]) - pd.Timestamp(point.date))

    for file in sorted(DATA.glob(f"swiss-lai/scenes/{point.location}/*/*.tiff"), key=gap):
        if gap(file) > pd.Timedelta(days=4):
            break
        with rasterio.open(file) as scene:
            values = next(scene.sample([(point.geometry.x, point.geometry.y)]))
            if values[-1] in (4, 5) and 0 < values[0] < 2:
                return dict(zip(scene.descriptions[:-1], values[:-1], strict=True))
    return {}


def _samples(features, target, easting, northing):
    info = pd.DataFrame({"trial": "trial", "plot_id": features.index})
    info["easting"], info["northing"] = np.asarray(easting, float), np.asarray(northing, float)
    return Samples(features.reset_index(drop=True), target.reset_index(drop=True), info)


def quantities(store=None):
    """Every quantity by name, each as its samples and groups."""
    traits = ("YLD", "HT", "MAT_DAY", "DH")
    return {
        **{f"wheat {trait}, season": wheat(trait, None, store) for trait in traits},
        **{
            f"wheat {trait}, day {day}": wheat(trait, day, store)
            for trait, day in zip(traits, (73, 80, 80, 55), strict=True)
        },
        **{
            f"potato {y} {t}": potato(y, t) for y in (2020, 2022) for t in ("Yield", "VineMaturity")
        },
        "potato 2022 Gravity": potato(2022, "Gravity"),
        "swiss LAI": swiss_lai(),
        **{f"subplots {trait}": spad(trait) for trait in ("SPAD", "LAI")},
    }


def classes(store=None):
    """Every trait with classes by name, each as its samples and groups."""
    return {
        "wheat LODG, season": wheat("LODG", None, store),
        "wheat LODG, day 80": wheat("LODG", 80, store),
        **{f"potato {year} maturity class": potato_classes(year) for year in (2020, 2022)},
    }
