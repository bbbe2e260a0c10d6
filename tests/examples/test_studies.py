"""Every example through every stage at a small size, against its planted truth."""

import json

import pandas as pd
import pytest
from projects import aliases, editing, plots_csv, succeed
from sklearn.metrics import cohen_kappa_score, r2_score

import aerotrait
from aerotrait.examples.studies import STUDIES

pytestmark = pytest.mark.slow


def run(study, folder, size, **search):
    """The example as shipped, but for its size and these keys of each experiment."""
    aerotrait.init(folder, study)
    with editing(folder) as params:
        params["simulate"][study] |= size
        for experiment in params["experiments"].values():
            experiment |= {"explain": False, **search}
    succeed(folder)
    for name in params["experiments"]:
        assert aliases(folder, name)["champion"] == 1
        metrics = folder / f"outputs/experiments/{name}/metrics.json"
        found = json.loads(metrics.read_text(encoding="utf-8"))
        assert found["simulated"]
        assert found["n_failed"] == 0


def truth_of(study, folder, file="truth.csv"):
    return pd.read_csv(folder / "data/records/simulated" / study / file, dtype={"plot": str})


def unmeasured(mapped, truth, trait):
    """The true and the predicted values of the plots that are not in the field book."""
    both = mapped.merge(truth, left_on="plot_id", right_on="plot", suffixes=("", "_true"))
    assert len(both) == len(mapped)
    assert both[trait].notna().all()
    unseen = both[both[f"{trait}_measured"].isna()]
    assert len(unseen) >= 20
    return unseen[f"{trait}_true"], unseen[trait]


def table_of(folder, experiment, name):
    return pd.read_csv(folder / f"outputs/experiments/{experiment}/{name}.csv")


def breeding_trial(study, folder):
    run(study, folder, {"resolution_m": 0.12})
    truth = truth_of(study, folder).groupby("variety")["variety_yield"].first()
    chosen = aerotrait.Project(folder).selection().set_index("variety")
    assert chosen["yield"].corr(truth) > 0.7
    assert truth[chosen.index[chosen["selected"]]].mean() > truth.mean()
    assert list(chosen["decision"]).count("check") == 3


def soybean_traits(study, folder):
    size = {"rows": 10, "ranges": 10, "measured": 70, "resolution_m": 0.08}
    few = {"settings": {"n_estimators": 30}}
    algorithms = ["plsr", "bayesian_ridge", "svr", {"random_forest": few, "extra_trees": few}]
    run(study, folder, size, algorithms=[*algorithms, {"xgboost": few}])
    for trait in ("spad", "height"):
        assert r2_score(*unmeasured(plots_csv(folder), truth_of(study, folder), trait)) > 0.4
    assert pd.read_parquet(folder / "data/samples/spad/features.parquet").shape[1] == 289


def wheat_spad(study, folder):
    size = {"rows": 12, "ranges": 8, "measured": 72, "resolution_m": 0.05}
    run(study, folder, size, repeat_over=["stage"])
    mapped, truth = plots_csv(folder, "40m"), truth_of(study, folder)
    # Within a stage, since knowing the stage alone explains a quarter of the variance.
    for stage, own in truth.groupby("stage"):
        assert r2_score(*unmeasured(mapped[mapped["flight"] == f"{stage}-40m"], own, "spad")) > 0.4
    assert pd.read_parquet(folder / "data/samples/spad/features.parquet").shape[1] == 22
    assert set(table_of(folder, "spad", "repeats")["stage"]) == {"(all)", "green-up", "jointing"}


def soybean_lodging(study, folder):
    run(study, folder, {"rows": 20, "ranges": 20, "measured": 300})
    true, predicted = unmeasured(plots_csv(folder, "august"), truth_of(study, folder), "lodging")
    # On 100 plots, guessing gives 0 with a standard deviation of about 0.1.
    assert cohen_kappa_score(true, predicted) > 0.3
    assert pd.read_parquet(folder / "data/samples/lodging/features.parquet").shape[1] == 14


def tea_physiology(study, folder):
    size = {"rows": 5, "ranges": 5, "measured": 16, "resolution_m": 0.07}
    ranking = {"choose": "fewest", "counts": [3, 20]}
    run(study, folder, size, selectors=dict.fromkeys(["pearson", "mrmr", "gra"], ranking))
    mapped, truth = plots_csv(folder, "summer"), truth_of(study, folder).query("season == 'summer'")
    # A quarter of PRI's variance is planted where no camera sees it.
    for trait, least in (("lai", 0.5), ("pri", 0.2), ("phi_psii", 0.5)):
        assert r2_score(*unmeasured(mapped, truth, trait)) > least
    assert table_of(folder, "lai", "errors_by_tag")["by"].value_counts().max() == 3 * 2 * 4


def rye_biomass(study, folder):
    run(study, folder, {"measured": 120}, tuning={"method": "fixed"})
    parcels = pd.read_csv(folder / "outputs/maps/county/parcels.csv")
    truth = truth_of(study, folder, "truth_fields.csv").rename(columns={"field": "parcel_id"})
    clear = parcels.dropna(subset=["satellite", "upscaled"]).merge(truth, on=["parcel_id", "date"])
    assert len(clear) >= 20
    for model in ("satellite", "upscaled"):
        assert r2_score(clear["biomass"], clear[model]) > 0.4


CHECKS = {
    "breeding-trial": breeding_trial,
    "soybean-traits": soybean_traits,
    "wheat-spad": wheat_spad,
    "soybean-lodging": soybean_lodging,
    "tea-physiology": tea_physiology,
    "rye-biomass": rye_biomass,
}
QUICKEST = ("breeding-trial", "soybean-lodging")


@pytest.mark.parametrize(
    "study",
    [pytest.param(n, marks=[pytest.mark.thorough] * (n not in QUICKEST)) for n in STUDIES],
)
def test_it_ends_with_champions_and_a_map_of_the_truth(study, tmp_path):
    CHECKS[study](study, tmp_path)


def test_an_example_can_be_pointed_at_a_real_trial(wheat, tmp_path):
    aerotrait.init(tmp_path, "wheat-spad")
    with editing(tmp_path) as params:
        del params["simulate"], params["defaults"]["flights"]["mask"]
        del (
            params["experiments"]["spad"]["repeat_over"],
            params["experiments"]["spad"]["treatments"],
        )
        trial = params["trials"]["simulated"]
        trial["plots"] = {"file": str(wheat / "Shapefile/Shapefile.shp"), "id": "PLOT"}
        trial["records"] = [{"file": str(wheat / "EX_DATA.csv"), "id": "PLOT"}]
        mosaic = str(next(wheat.glob("5band/*_DAP_73_*")))
        flight = {"date": "2021-07-19", "tags": {"altitude": "40m"}, "multispectral": mosaic}
        params["flights"] = {"july": flight}
        params["traits"]["spad"] = {"column": "MAT_DAY", "unit": "days"}
    succeed(tmp_path)
    mapped = plots_csv(tmp_path, "40m")
    assert "simulated" not in mapped
    # Late lines are still green on this day. The hold-out has over 40 plots.
    assert mapped["spad_out_of_fold"].corr(mapped["spad_measured"]) > 0.5
