"""The default search beside the soybean-traits method, on every public data set.

    python benchmarks/accuracy.py quantities|classes|curve [PART OF A NAME]

Figures are nested R², or kappa for classes. Fits are kept in .aerotrait, so a second run is quick.
"""

import sys

import accuracy_data as data
import numpy as np
import pandas as pd

from aerotrait.modelling.prediction_scores import scores
from aerotrait.modelling.samples import usable
from aerotrait.modelling.search.folds import Fold, resolve, split
from aerotrait.modelling.search.searching import run_search
from aerotrait.settings.paths import CACHE
from aerotrait.settings.schema.search import Search, Validation

STORE = data.ROOT / CACHE
SEED = 42
SIX = ["plsr", "bayesian_ridge", {"svr": {"scale_target": False}}]
SIX += ["random_forest", "extra_trees", "xgboost"]
# XGBoost would take most of the benchmark's time on the wheat trial's season tables.
WIDEST_FOR_SIX = 1000
PAPER = {"algorithms": SIX, "rule": "winner"}
QUANTITY_METHODS = {
    "default": {},
    "default, winner": {"rule": "winner"},
    "six, ensemble": {"algorithms": SIX},
    "soybean-traits": PAPER,
}
CLASS_METHODS = {
    "default": {},
    "default, winner": {"rule": "winner"},
    "default, no class weights": {"resamplers": []},
    "forest and KNN, SMOTE-ENN": {
        "algorithms": ["random_forest", "knn"],
        "resamplers": ["smote_enn"],
        "rule": "winner",
    },
}
# The flight on which the soybean-traits method does best.
BEST_DAY = {"YLD": 73, "HT": 80, "MAT_DAY": 80}
SHARES = (0.25, 0.5, 1)
DRAWS = 3


def accuracy(samples, groups, settings, folds=None):
    search = Search(groups=groups, validation={"beside": []}, **settings)
    findings = run_search(samples, search, SEED, STORE, folds)
    return scores(findings.tested.y, findings.outputs)["kappa" if samples.classes else "r2"]


def compare(sets, methods, wanted):
    for name, (samples, groups) in sets.items():
        if wanted in name:
            wide = samples.features.shape[1] > WIDEST_FOR_SIX
            found = {
                key: accuracy(usable(samples), groups, settings)
                for key, settings in methods.items()
                if not (wide and settings.get("algorithms") is SIX)
            }
            yield {"set": name, **found}


def thinned(samples, share, draw):
    """The usual blocks, training only on a random share of the plots and testing on them all."""
    measured = np.random.default_rng(draw).permutation(len(samples)) < share * len(samples)
    folds = split(samples, resolve(Validation(), samples), SEED)
    return [Fold(fold.train & measured, fold.test) for fold in folds]


def learning_curve(wanted):
    for trait in (each for each in BEST_DAY if wanted in each):
        flight, season = (data.wheat(trait, day, STORE) for day in (BEST_DAY[trait], None))
        methods = {
            "soybean-traits": (*flight, PAPER),
            "default, one flight": (*flight, {}),
            "default, season": (*season, {}),
        }
        for share in SHARES:
            row = {"set": f"{trait}, {share:.0%} of the plots"}
            for key, (samples, groups, settings) in methods.items():
                samples, draws = usable(samples), range(DRAWS if share < 1 else 1)
                folds = [thinned(samples, share, draw) for draw in draws]
                row[key] = np.mean([accuracy(samples, groups, settings, each) for each in folds])
            yield row


def main(part="quantities", wanted=""):
    rows = {
        "quantities": lambda: compare(data.quantities(STORE), QUANTITY_METHODS, wanted),
        "classes": lambda: compare(data.classes(STORE), CLASS_METHODS, wanted),
        "curve": lambda: learning_curve(wanted),
    }[part]()
    done = []
    for row in rows:
        done.append(row)
        print(
            *(each if isinstance(each, str) else f"{each:.3f}" for each in row.values()), flush=True
        )
    print(pd.DataFrame(done).set_index("set").round(2).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
