"""A season in which the tallest plots stand too far from visible ground to have a height."""

from io import StringIO

import mlflow
import numpy as np
import pandas as pd
import pytest
from canopies import boxes, write
from mlflow.pyfunc.scoring_server import parse_csv_input
from projects import QUICK, editing, plots_csv, succeed

import aerotrait

pytestmark = pytest.mark.slow

PLOTS = boxes([(x, y, x + 2, y + 2) for y in range(1, 13, 3) for x in range(1, 61, 3)])
FAR = (PLOTS.centroid.x > PLOTS.total_bounds[0] + 51).to_numpy()
HEIGHT_M = np.where(FAR, 1.2, np.random.default_rng(0).uniform(0.4, 1.0, len(PLOTS)))


@pytest.fixture
def season(tmp_path):
    """The terrain model ends before the last plots, so subtracting it leaves them no height."""
    project = aerotrait.init(tmp_path)
    PLOTS.rename_axis("plot").reset_index().to_file(project / "data/plots/plots.gpkg")
    book = pd.DataFrame({"plot": PLOTS.index, "tall": HEIGHT_M})
    book[::2].to_csv(project / "data/records/book.csv", index=False)
    canopy = np.kron(HEIGHT_M.reshape(4, 20), np.pad(np.ones((8, 8)), [(4, 0), (4, 0)]))
    canopy += np.random.default_rng(1).normal(0, 0.01, canopy.shape)
    write(project / "data/flights/ground.tif", np.full((48, 206), 100, "f4"), 0.25)
    flights = {}
    for month, grown in ((6, 0.5), (7, 1)):
        write(project / f"data/flights/{month}.tif", (100 + grown * canopy).astype("f4"), 0.25)
        flights[f"m{month}"] = {
            **{"trial": "t", "date": f"2024-0{month}-01", "levelling": "never"},
            **{"dsm": f"data/flights/{month}.tif", "ground": "data/flights/ground.tif"},
        }
    plots = {"file": "data/plots/plots.gpkg", "id": "plot"}
    records = {"file": "data/records/book.csv", "id": "plot"}
    with editing(project) as params:
        params["trials"] = {"t": {"plots": plots, "records": records, "sown": "2024-05-01"}}
        params |= {"flights": flights, "traits": {"tall": {}}}
        params["experiments"] = {"tall": {"trait": "tall", "combine": "season", **QUICK}}
        params["maps"] = {"all": {"flights": list(flights), "models": ["tall/1"]}}
    return project


def test_a_model_of_height_gives_such_plots_no_value(season):
    with editing(season) as params:
        params["experiments"]["tall"]["groups"] = {"structure": ["dsm", "height_mean_*"]}
    succeed(season)
    found = plots_csv(season, "all").set_index("plot_id").loc[PLOTS.index, "tall"]
    assert found[FAR].isna().all(), found[FAR]
    np.testing.assert_allclose(found[~FAR], HEIGHT_M[~FAR], atol=0.03)


def test_the_default_groups_keep_the_plots_and_do_without_height(season):
    output = " ".join(succeed(season).split())
    assert f"height is left out, as {FAR.sum()} plots of trial t have none" in output
    assert "tall: 40 samples" in output
    assert plots_csv(season, "all")["tall"].notna().all()


def test_the_flights_tables_load_as_the_map_does_and_forecasts_are_reported(season):
    with editing(season) as params:
        params["experiments"]["tall"]["season"] = {"forecasts": True}
        params["flights"]["m6"]["exclude"] = {"ids": [PLOTS.index[1]]}
    succeed(season)
    model = mlflow.pyfunc.load_model(str(season / "models/trained/tall"))
    mapped = plots_csv(season, "all").set_index("plot_id").loc[PLOTS.index[1::2], "tall"]
    files = pd.concat(map(pd.read_parquet, (season / "data/features").glob("*.parquet")))
    for table, first in [(aerotrait.Project(season).features(), 0), (files, 1)]:
        found = model.predict(table).set_index("plot_id")["value"]
        np.testing.assert_allclose(found[mapped.index[first:]], mapped[first:], rtol=1e-6)
    padded = {plot: f"{number:03}" for number, plot in enumerate(PLOTS.index)}
    sent = StringIO(files.assign(plot_id=files["plot_id"].map(padded)).to_csv(index=False))
    served = model.predict(parse_csv_input(sent, model.metadata.get_input_schema()))
    assert list(served["plot_id"]) == list(found.index.map(padded))
    wide = pd.read_parquet(season / "data/samples/tall/features.parquet")
    np.testing.assert_allclose(model.predict(wide[:3])["value"], found[PLOTS.index[:6:2]])
    with pytest.raises(mlflow.MlflowException, match="5 of its 80 plots"):
        model.predict(files.groupby("flight").head(5))
    assert len(pd.read_csv(season / "outputs/experiments/tall/forecasts.csv")) > 1
    assert "Accuracy by date" in next((season / "outputs").rglob("*.html")).read_text("utf-8")
