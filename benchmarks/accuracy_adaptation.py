"""What measured plots add to a model on a season that it never saw: five of barley, two of potato.

python benchmarks/accuracy_adaptation.py WORK PART

The part `train` makes a project for each crop in WORK, and trains a model without each trial in
turn. `random`, `classes`, `chosen`, `curve` and `varieties` then measure some plots of the trial
that was left out, and judge by the rest. `within` trains on each trial alone. The variable DRAWS
sets the number of draws, and ONLY the sets, as in `barley-yield`.
"""

import os
import pickle
import sys
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from accuracy_data import DATA, POTATO_FEATURES
from ruamel.yaml import YAML
from scipy.special import ndtri
from sklearn.linear_model import RidgeCV

import aerotrait
from aerotrait.datasets.field_layout import with_varieties
from aerotrait.datasets.rows import Rows
from aerotrait.datasets.sample_table import SampleTable
from aerotrait.datasets.trial import load_trials
from aerotrait.maps.evidence import evidence_for, new_plots
from aerotrait.maps.how_many import curve_for
from aerotrait.maps.predictions import model_rows
from aerotrait.maps.scoring import score_rows
from aerotrait.maps.varieties import mapped_varieties
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.adapted import chances_of, numbers_of
from aerotrait.modelling.model.learning_curve import learning_curve
from aerotrait.modelling.model.likeness import NewPlots
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.model.sampling import plots_for_a_refit
from aerotrait.modelling.samples import Samples
from aerotrait.pipeline.at_once import plan_now
from aerotrait.pipeline.identity import card_of
from aerotrait.pipeline.planner import Planner
from aerotrait.pipeline.stages import run_stage
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan, TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.search import Search
from aerotrait.tracking.packaged import PackagedModel
from aerotrait.varieties.estimates import estimate
from aerotrait.varieties.one_trial import TrialModel

DRAWS, COUNTS, LEVEL = int(os.environ.get("DRAWS", 30)), (10, 25, 50, 100), 0.9
# The priors were chosen on these trials, and the others confirm them.
CHOSEN_ON = ("KET21", "SNY22", "MCG23")
TRAITS = {
    "barley": ["yield", "height", "heading_day", "stature"],
    "potato": ["yield", "maturity", "earliness"],
}
CLASSES = {"classes": {"low": [0], "middle": [1], "high": [2]}}
CLASSED = ("stature", "earliness")
ONLY = os.environ.get("ONLY", "")
QUICK = {"explain": False, "validation": {"beside": []}}


@dataclass
class Case:
    name: str
    plan: MapPlan
    model: PackagedModel
    rows: Rows
    predicted: pd.DataFrame
    truth: pd.Series
    plots: NewPlots

    def measure(self, rows):
        return self.truth.where(np.isin(np.arange(len(self.truth)), rows))

    def draw(self, count, seed):
        order = np.random.default_rng([seed, count]).permutation(len(self.truth))
        return self.measure(order[:count])

    def corrected(self, measured):
        return recalibrate(self.predicted, measured, LEVEL).table

    def adapt(self, measured):
        return recalibrate(self.predicted, measured, LEVEL, self.plots, doubted=True)


def barley():
    plots = pd.read_csv(DATA / "barley-seasons/plots.csv")
    plots["stature"] = pd.cut(plots["height"], [0, 75, 88, 200], labels=False)
    return plots, pd.read_csv(DATA / "barley-seasons/flights.csv")


def potato():
    """The tables give days after planting, so the dates are made up from a planting on 1 May."""
    names = {"Total.yield": "Yield", "vine.maturity": "VineMaturity", "Name": "Gen"}
    files = {2020: "dt_potato.csv", 2022: "chips_2022.csv"}
    tables = (pd.read_csv(DATA / "potato-table" / f).assign(year=y) for y, f in files.items())
    table = pd.concat(t.rename(columns=names | {"row": "Row", "range": "Range"}) for t in tables)
    sown = pd.to_datetime(table["year"].astype(str) + "-05-01")
    table = table.assign(
        trial="potato" + table["year"].astype(str),
        plot_id=table["Plot"],
        sowing_date=sown.astype(str),
        date=(sown + pd.to_timedelta(table["DAP"], "D")).astype(str),
        earliness=pd.cut(table["VineMaturity"], [0, 4, 6, 9], labels=False),
    )
    names = {"Gen": "variety", "Row": "row", "Range": "column", "Yield": "yield"}
    plots = table.drop_duplicates(["trial", "plot_id"]).rename(columns=names)
    flights = table[["trial", "plot_id", "date", *POTATO_FEATURES]]
    return plots.rename(columns={"VineMaturity": "maturity"}), flights


def project(folder, crop, experiments):
    plots, flights = {"barley": barley, "potato": potato}[crop]()
    if not folder.exists():
        aerotrait.init(folder)
    kept = ["trial", "plot_id", "variety", "row", "column", *TRAITS[crop]]
    plots[kept].to_csv(folder / "plots.csv", index=False)
    flights.to_csv(folder / "flights.csv", index=False)
    book = {"file": "plots.csv", "id": "plot_id", "where": {"trial": "{trial}"}}
    table = {"file": "flights.csv", "id": "plot_id", "where": book["where"] | {"date": "{date}"}}
    tags = {name: name for name in ("variety", "row", "column")}
    sown = plots.groupby("trial")["sowing_date"].first()
    flown = flights[["trial", "date"]].drop_duplicates().to_numpy()
    params = {
        "defaults": {
            "trials": {"plots": book | {"tags": tags}, "records": [book]},
            "flights": {"table": table},
        },
        "trials": {trial: {"sown": day} for trial, day in sown.items()},
        "flights": {f"{trial}_{day}": {"trial": trial, "date": day} for trial, day in flown},
        "traits": {t: CLASSES if t in CLASSED else {} for t in TRAITS[crop]},
        "experiments": experiments(list(sown.index)),
    }
    YAML(typ="safe").dump(params, folder / "params.yaml")
    os.chdir(folder)
    run_stage("scan")
    if not (folder / paths.SAMPLES).exists():
        for stage in ("validate", "extract", "gather"):
            items = params["trials"] if stage == "validate" else None
            for item in [[name] for name in items] if items else [[]]:
                run_stage(stage, *item)
    return params


def trained(home, name):
    """The `train` stage, without its figures and runs."""
    plan, table = TrainingPlan.read(home, name), SampleTable.read(home / paths.SAMPLES / name)
    result = run_experiment(table.samples(plan.trait), table.search(plan.search), plan.seed)
    card = card_of(home, plan, table, {}, result.metrics)
    return PackagedModel(card, result.model, result.predictions, table.info)


def train(work, crops=tuple(TRAITS)):
    for crop in crops:

        def experiments(trials, traits=TRAITS[crop]):
            return {
                f"{trait}-{trial}": {
                    "trait": trait,
                    "flights": {"trial": [other for other in trials if other != trial]},
                    **QUICK,
                }
                for trait in traits
                for trial in trials
            }

        params, home = project(work / crop, crop, experiments), ProjectFolder.at(work / crop)
        planner = Planner(home, home.params())
        for name in (n for n in params["experiments"] if fnmatch(f"{crop}-{n}", f"{ONLY}*")):
            (trait, trial), model = name.split("-"), trained(home, name)
            plan = plan_now(planner, {"flights": {"trial": trial}})
            (rows,) = model_rows(model, plan.survey, load_trials(home, plan.survey))
            predicted = model.predict(rows.features[rows.left_out.isna()]).dropna(subset="value")
            truth = evidence_for(plan, model, rows).usable[predicted.index].dropna()
            known = predicted.loc[truth.index], truth, new_plots(rows, truth.index, model.trained)
            case = Case(f"{crop} {trait}", plan, model, rows, *known)
            if trait not in CLASSED:
                value = case.predicted["value"]
                print(name, f"r {value.corr(truth):.2f}, R² {r2(case, truth * np.nan, value):.2f}")
            (work / f"{crop}-{name}.pickle").write_bytes(pickle.dumps(vars(case)))


def r2(case, measured, value):
    """Against the mean of the unmeasured plots themselves."""
    truth = case.truth[measured.isna()]
    return 1 - ((value[measured.isna()] - truth) ** 2).mean() / truth.var(ddof=0)


def judged(case, measured):
    found, unseen = case.adapt(measured), measured.isna()
    table, stated = found.table[unseen], found.report.get("after", found.report["before"])
    return {
        "r2": r2(case, measured, found.table["value"]),
        "correction": r2(case, measured, case.corrected(measured)["value"]),
        "coverage": case.truth[unseen].between(table["lower"], table["upper"]).mean(),
        "stated": stated["rmse"] / case.truth.std(),
        "expected": stated.get("expected_rmse", stated["rmse"]) / case.truth.std(),
        "real": np.sqrt(((table["value"] - case.truth[unseen]) ** 2).mean()) / case.truth.std(),
    }


def alone(case, measured):
    """A ridge on the trial's own flights, with its penalty chosen by leaving plots out."""
    X, seen = case.plots.features, measured.notna()
    X = ((X - X.mean()) / X.std()).clip(-4, 4).fillna(0).to_numpy()
    ridge = RidgeCV(np.logspace(0, 4, 9)).fit(X[seen], measured[seen])
    return r2(case, measured, pd.Series(ridge.predict(X), measured.index))


def labels(case, **more):
    return {"set": case.name, "trial": case.rows.trial.name, **more}


def quantities(cases):
    return [case for case in cases if "set" not in case.predicted]


def random(cases):
    found = pd.DataFrame(
        labels(case, plots=count, **judged(case, measured), alone=alone(case, measured))
        for case in quantities(cases)
        for count in COUNTS
        for measured in (case.draw(count, seed) for seed in range(DRAWS))
    )
    print(found.groupby(["set", "plots"]).mean(numeric_only=True))
    gain = found.groupby(["set", "trial", "plots"]).mean()
    print(gain["r2"].unstack())
    gain = gain["r2"] - gain[["correction", "alone"]].max(axis=1)
    print("Against the better rival:", gain.nsmallest(5), (gain > 0).mean(), sep="\n")
    print(gain.groupby([gain.index.isin(CHOSEN_ON, "trial"), "plots"]).mean().unstack())


def classes(cases):
    rows = []
    for case in (case for case in cases if "set" in case.predicted):
        for count, seed in ((count, seed) for count in COUNTS for seed in range(DRAWS)):
            found = case.adapt(measured := case.draw(count, seed))
            truth, table = case.truth[measured.isna()], found.table[measured.isna()]
            tables = {
                "model": case.predicted,
                "correction": case.corrected(measured),
                "right": table,
            }
            row = {n: (own["value"][truth.index] == truth).mean() for n, own in tables.items()}
            row["coverage"] = np.mean([a in b for a, b in zip(truth, table["set"], strict=True)])
            row["stated"] = found.report.get("after", found.report["before"])["accuracy"]
            row["sure"] = chances_of(table).max(axis=1).mean()
            rows.append(labels(case, plots=count, **row))
    print(pd.DataFrame(rows).groupby(["set", "plots"]).mean(numeric_only=True))


def choices(case, count, seed):
    """Suggestions are the same every time, so they are made among a random four fifths."""
    random, value = np.random.default_rng(seed), numbers_of(case.predicted)
    places = case.plots.places[["row", "column"]]
    yield "random", (drawn := case.draw(count, seed))
    some = np.where(random.random(len(value)) < 0.8, value, np.nan)
    suggested = plots_for_a_refit(some, case.plots, count, np.zeros(len(value), bool), seed)
    yield "suggested", case.truth.where(case.truth.index.isin(suggested))
    corner = (places / places.max()).to_numpy() @ [(-1) ** seed, (-1) ** (seed // 2)]
    yield "a corner", case.measure(corner.argsort()[:count])
    looks = value / value.std() + 0.4 * random.standard_normal(len(value))
    yield "the best-looking", case.measure(looks.argsort()[-count:])
    slip = (drawn.index == drawn.first_valid_index()) * 3 * case.truth.std() * (-1) ** seed
    yield "a slip of 3 SD", drawn + slip


def chosen(cases):
    found = pd.DataFrame(
        labels(case, how=how, plots=count, **judged(case, measured))
        for case in quantities(cases)
        for count in (10, 50)
        for seed in range(DRAWS)
        for how, measured in choices(case, count, seed)
    )
    print(found.groupby(["how", "plots"]).mean(numeric_only=True))
    print(found.pivot_table("r2", ["set", "plots"], "how"))


def curve(cases):
    """The R² that a curve promised, less what that many random plots gave."""
    rows = []
    for case in quantities(cases):
        value, draws = case.predicted["value"], range(DRAWS)
        real = {n: np.mean([judged(case, case.draw(n, s))["r2"] for s in draws]) for n in COUNTS}
        earlier = curve_for(case.model, value, case.truth * np.nan, case.plots, None)
        curves = [("earlier trials", pd.DataFrame(earlier.points, columns=["plots", "r2"]))]
        for count, seed in ((count, seed) for count in (25, 50) for seed in draws):
            y = case.draw(count, 100 + seed).to_numpy(float)
            curves.append((f"{count} plots", learning_curve(value.to_numpy(), y, case.plots)))
        for source, table in curves:
            off = table.set_index("plots")["r2"].reindex(COUNTS) - pd.Series(real)
            rows += [labels(case, source=source, plots=n, off=own) for n, own in off.items()]
    found = pd.DataFrame(rows).groupby(["source", "plots"])["off"]
    print(found.agg(["mean", "std", "count"]).unstack())


def varieties(cases):
    """A map's variety estimates, against those from measuring every plot."""
    rows = []
    for case in quantities(cases):
        layout = with_varieties(case.rows.trial.layout, case.rows.trial.excluded())
        full = estimate(TrialModel(layout, case.truth.reindex(layout.variety.index).to_numpy()))
        for count, seed in ((count, seed) for count in COUNTS for seed in range(DRAWS)):
            measured = case.draw(count, seed).reindex(case.rows.features.index)
            evidence = evidence_for(case.plan, case.model, case.rows)
            some = replace(evidence, measured=measured, usable=measured)
            with patch("aerotrait.maps.scoring.evidence_for", return_value=some):
                scored = score_rows(case.plan, case.model, case.rows, advise=False)
            found = mapped_varieties(case.model, [scored]).analysis.estimates.set_index("variety")
            off = (found["effect"] - full.table["effect"]).abs() / found["contrast_variance"] ** 0.5
            r = found["estimate"].corr(full.table["estimate"])
            rows.append(labels(case, plots=count, r=r, coverage=(off < ndtri(0.95)).mean()))
    print(pd.DataFrame(rows).groupby(["set", "plots"])[["r", "coverage"]].agg(["mean", "min"]))


def within(cases):
    """The authors' kind of validation: r over random folds of each trial, with no other trial."""
    search = Search(algorithms=["weighted_ridge"], groups={"all": ["*"]}, **QUICK)
    for case in (case for case in cases if case.name == "barley yield"):
        info = pd.DataFrame({"trial": "one", "plot_id": case.truth.index}, case.truth.index)
        samples = Samples(case.plots.features, case.truth, info.rename_axis(None))
        result = run_experiment(samples, search, 0)
        r = result.predictions["observed"].corr(result.predictions["predicted"])
        print(case.rows.trial.name, result.metrics.validation, round(r, 3), flush=True)


if __name__ == "__main__":
    work, part = Path(sys.argv[1]).resolve(), sys.argv[2]
    pd.set_option("display.width", 200, "display.max_columns", 20, "display.precision", 3)
    if part == "train":
        train(work)
    else:
        files = sorted(work.glob(f"{ONLY}*.pickle"))
        globals()[part]([Case(**pickle.loads(file.read_bytes())) for file in files])
