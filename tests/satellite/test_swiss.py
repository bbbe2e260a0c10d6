"""The satellite-only path on real leaf area of Swiss wheat (Graf et al. 2023)."""

import runpy

import numpy as np
import pandas as pd
import pytest
from projects import REPOSITORY, command, editing
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict


@pytest.mark.slow
@pytest.mark.thorough
def test_by_parcel_it_beats_a_straight_line_on_ndvi(real_data, tmp_path):
    benchmark = runpy.run_path(str(REPOSITORY / "benchmarks/satellite_swiss.py"))
    benchmark["make_project"](real_data / "swiss-lai", tmp_path)
    with editing(tmp_path) as params:
        params["experiments"] = {"lai": params["experiments"]["lai"] | {"explain": False}}
        del params["scenes"]["chips"]["nir"]
    for step in benchmark["STAGES"]:
        result = command(tmp_path, "stage", *step.split())
    assert "Set `nir: B8A`" in result.output
    with editing(tmp_path) as params:
        params["scenes"]["chips"]["nir"] = "B8A"
    for step in ("scan", "gather", "train lai"):
        assert command(tmp_path, "stage", *step.split()).exit_code == 0

    info, bands = (
        pd.read_parquet(tmp_path / f"data/samples/lai/{n}.parquet") for n in ("samples", "features")
    )
    # Of the file's 277 rows, 13 repeat another exactly.
    assert len(info) + len(pd.read_csv(tmp_path / "outputs/unused_records.csv")) == 264
    ndvi, lai = bands[["vi_ndvi_s2"]], info["observed"]
    assert np.corrcoef(ndvi.iloc[:, 0], lai)[0, 1] == pytest.approx(0.74, abs=0.04)
    line = cross_val_predict(
        LinearRegression(), ndvi, lai, groups=info["parcel"], cv=LeaveOneGroupOut()
    )
    found = pd.read_csv(tmp_path / "outputs/experiments/lai/sources.csv").set_index("model")
    assert found.loc["ndvi_line", "mae"] == pytest.approx(abs(line - lai).mean(), rel=1e-4)
    assert found.loc["satellite", "rmse"] < found.loc["ndvi_line", "rmse"]
    assert found.loc["ndvi_line", "p_value"] < 0.05
