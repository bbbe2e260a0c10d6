"""Intervals, the domain, recalibration and the choice of plots, on the public data sets.

python benchmarks/accuracy_uncertainty.py coverage|recalibration|sampling
"""

import sys

import accuracy_data as data
import numpy as np
import pandas as pd
from accuracy import SEED, STORE

from aerotrait.modelling.experiment import trait_model
from aerotrait.modelling.model.preparation import Preparation
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.model.sampling import plots_to_measure
from aerotrait.modelling.samples import usable
from aerotrait.modelling.search.kernels import WeightedRidge
from aerotrait.modelling.search.searching import run_search
from aerotrait.settings.schema.search import Search

LEVEL = 0.9
SPLITS = 20


def trained(samples):
    findings = run_search(samples, Search(validation={"beside": []}), SEED, STORE)
    return trait_model(findings, LEVEL, SEED)


def hidden_third(samples, seed):
    return np.random.default_rng(seed).permutation(len(samples)) < len(samples) / 3


def judged(table, truth):
    return {
        "rmse": np.sqrt(((table["value"] - truth) ** 2).mean()),
        "coverage": truth.between(table["lower"], table["upper"]).mean(),
        "width": (table["upper"] - table["lower"]).mean(),
    }


def coverage():
    """Height on day 80, with a third of the records hidden."""
    samples, rows = usable(data.wheat("HT", 80, STORE)[0]), []
    early = data.wheat("HT", 16, STORE)[0].features
    for seed in range(SPLITS):
        hidden = hidden_third(samples, seed)
        model = trained(samples.take(~hidden))
        table = model.predict(samples.features[hidden])
        outside = {
            "outside": 1 - table["in_domain"].mean(),
            "day 16 outside": 1 - model.predict(early)["in_domain"].mean(),
        }
        rows.append(judged(table, samples.target[hidden]) | outside)
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).round(3))
    print("5th to 95th percentile:", np.ptp(np.percentile(samples.y, [5, 95])))


def recalibration():
    """Models of day 80 on other flights, each plot scored by the model that never saw it."""
    for trait in ("HT", "MAT_DAY"):
        samples = usable(data.wheat(trait, 80, STORE)[0])
        findings = run_search(samples, Search(validation={"beside": []}), SEED, STORE)
        model = trait_model(findings, LEVEL, SEED)
        fold = pd.Series(findings.nested.fold_of + 1, samples.info.index)
        for day in (74, 73, 67):
            features = usable(data.wheat(trait, day, STORE)[0]).features
            table, truth = model.held_out(features, fold), samples.target
            rows = {"0": judged(table, truth)}
            for count in (10, 20):
                draws = (
                    np.random.default_rng(s).choice(truth.index, count, False) for s in range(200)
                )
                rows[f"{count} at random"] = pd.DataFrame(
                    corrected(table, truth, d) for d in draws
                ).mean()
                chosen = plots_to_measure(features, count, truth.isna(), model, SEED)
                rows[f"{count} chosen"] = corrected(table, truth, chosen)
            outside, r = 1 - table["in_domain"].mean(), table["value"].corr(truth)
            print(f"\n{trait}, day {day}: r = {r:.2f}, {outside:.0%} outside, SD {truth.std():.2f}")
            print(pd.DataFrame(rows).T.round(2), flush=True)


def corrected(table, truth, plots):
    measured = truth.index.isin(plots)
    return judged(
        recalibrate(table, truth.where(measured), LEVEL).table[~measured], truth[~measured]
    )


def sampling_error(samples, measured, tested):
    X = Preparation.learn(samples.X[measured]).apply(samples.X)
    predicted = WeightedRidge().fit(X[measured], samples.y[measured]).predict(X[tested])
    return np.sqrt(np.mean((predicted - samples.y[tested]) ** 2))


def sampling():
    """RMSE on a hidden third after measuring chosen plots of the rest, over that of random ones."""
    rows = {}
    for name, (samples, _) in data.quantities(STORE).items():
        samples = usable(samples)
        for count in (20, 50) if len(samples) > 100 else ():
            errors = []
            for seed in range(40):
                hidden = hidden_third(samples, seed)
                pool = samples.features[~hidden]
                chosen = plots_to_measure(pool, count, pd.Series(False, pool.index), None, seed)
                drawn = np.random.default_rng(seed + 1000).choice(pool.index, count, False)
                masks = (samples.info.index.isin(each) for each in (chosen, drawn))
                errors.append([sampling_error(samples, mask, hidden) for mask in masks])
            rows.setdefault(name, {})[count] = np.divide(*np.mean(errors, axis=0))
    table = pd.DataFrame(rows).T
    print(table.round(3), table.mean().round(3), (table < 1).sum(), sep="\n")


if __name__ == "__main__":
    {"coverage": coverage, "recalibration": recalibration, "sampling": sampling}[sys.argv[1]]()
