"""The satellite-only path on real data: green leaf area index of Swiss winter wheat.

    python benchmarks/satellite_swiss.py DATA/swiss-lai WORK

The data are those of Graf et al. (2023), github.com/EOA-team/sentinel2_crop_traits. Every setting
but the validation and the NIR band, which the chips lack, is the default.
"""

import sys
from contextlib import chdir
from pathlib import Path

import geopandas as gpd
import pandas as pd
from ruamel.yaml import YAML

import aerotrait
from aerotrait.cli.stages import stage
from aerotrait.core.files import read_json

STAGES = ["prepare", "scan", "validate wheat", "clip chips", "gather"]
TREES = {"algorithms": ["random_forest", "xgboost"], "rule": "winner"}


def settings(data: Path) -> dict:
    points = {"file": str(data / "in-situ_glai.gpkg"), "id": ["parcel", "point_id", "date"]}
    plots = {**points, "size_m": 1, "tags": {"parcel": "parcel", "site": "location"}}
    lai = {"trait": "lai", "scenes": "chips", "validation": {"leave_out": "parcel", "beside": []}}
    parcels = {"file": "data/plots/parcels.gpkg", "id": "name", "buffer_m": 10}
    return {
        "trials": {"wheat": {"plots": plots, "records": [points]}},
        "scenes": {"chips": {"folder": str(data / "scenes"), "nir": "B8A"}},
        "traits": {"lai": {"unit": "m²/m²", "range": [0, 12], "repeated": True}},
        "experiments": {
            "lai": lai,
            "by_site": {**lai, "validation": {"leave_out": "site", "beside": []}},
            "trees": {**lai, **TREES},
        },
        "scene_maps": {
            "may": {"parcels": parcels, "between": ["2022-05-10", "2022-05-20"], "models": "lai/1"}
        },
    }


def make_project(data: Path, folder: Path) -> dict:
    aerotrait.init(folder)
    parcels = [
        gpd.read_file(file, columns=[]).to_crs(2056).dissolve().assign(name=file.stem)
        for file in sorted(data.glob("parcels/*/*.shp"))
    ]
    pd.concat(parcels).to_file(folder / "data/plots/parcels.gpkg")
    params = settings(data)
    YAML(typ="safe").dump(params, folder / "params.yaml")
    return params


def main(data: Path, folder: Path) -> None:
    names = list(make_project(data.resolve(), folder)["experiments"])
    later = ["register", "clip_parcels may", "score_parcels may"]
    with chdir(folder):
        for step in [*STAGES, *(f"train {name}" for name in names), *later]:
            stage.main(step.split(), standalone_mode=False)
        for name in names:
            results = Path("outputs/experiments", name)
            nested = read_json(results / "metrics.json")["nested"]
            print(name, {key: nested.get(key) for key in ("coverage", "skill", "skill_lower")})
            columns = ["model", "n_samples", "r2", "rmse", "mae", "p_value"]
            print(pd.read_csv(results / "sources.csv")[columns].round(3).to_string(index=False))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
