"""`METHOD` stands for the code in a model's identity, so results may change only with it.

The expected values are that method's own, by design. If a change of them is meant, raise `METHOD`
and run `python -m stored.test_method` in tests/. If a new library changed them, do the same.
"""

import json
from pathlib import Path

import numpy as np
import pytest
from modelling.planted import binned, linear, quick

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.method import METHOD
from aerotrait.modelling.search.catalogue import (
    ALGORITHMS,
    RESAMPLERS,
    SELECTORS,
    algorithms_of,
    resamplers_of,
)
from aerotrait.settings.schema.search import Search

RESULTS = Path(__file__).with_name(f"method-{METHOD}.json")


def every(kind):
    trees = ("random_forest", "extra_trees", "xgboost", "lightgbm")
    few = {name: {"n_estimators": 5} for name in trees} | {"neural_network": {"max_iter": 5}}
    names = (name for name, each in ALGORITHMS.items() if getattr(each, kind))
    return [{"name": name, "settings": few.get(name, {})} for name in names]


THREE = {"folds": 3}
SEARCHES = {
    "quantities": quick(algorithms=every("regressor"), validation=THREE),
    "classes": quick(
        algorithms=every("classifier"),
        resamplers=None,
        validation={"scheme": "stratified", **THREE},
    ),
    "resampled classes": quick(
        algorithms=["weighted_logistic"],
        resamplers=RESAMPLERS,
        validation={"scheme": "random", **THREE},
    ),
    "selectors": quick(
        selectors={name: {"counts": [3]} for name in SELECTORS[1:]},
        rule="winner",
        validation={"scheme": "holdout", **THREE},
    ),
    "tuning": quick(algorithms=["ridge"], tuning="grid", validation={"group": "variety", **THREE}),
    "trials": quick(groups=None, validation="auto"),
}


def defaults():
    """What a search takes from the catalogue, and so does not show in a model's settings."""
    found = {name: repr([each.settings, each.space]) for name, each in ALGORITHMS.items()}
    for classify in (False, True):
        sized = (algorithms_of(Search(), classify, count) for count in (50, 500, 5000))
        names = [(each.name, each.settings) for own in sized for each in own]
        found[f"classify {classify}"] = repr(names + resamplers_of(Search(), classify))
    return found


def results(name):
    """Each candidate's mean held-out output, the scores, and the model's answers for new plots."""
    samples = linear(60, width=4, trials=3 if name == "trials" else 1)
    samples.features.iloc[::7, 1] = np.nan
    result = run_experiment(binned(samples) if "classes" in name else samples, SEARCHES[name], 1)
    found = {key: value for key, value in result.metrics["nested"].items() if key != "rpd_grade"}
    for run in (run for run in result.runs if run.predictions is not None):
        outputs = run.predictions.filter(regex="^(predicted|probability_)").select_dtypes("number")
        found[run.name] = outputs.iloc[:, 0].mean()
    answers = result.model.predict(4 * linear(2, width=4, seed=1).features).select_dtypes("number")
    found |= {f"{column} {row}": value for (row, column), value in answers.stack().items()}
    return {key: float(f"{value:.7g}") for key, value in found.items()}


@pytest.mark.parametrize("name", SEARCHES)
def test_results_change_only_with_the_method(name):
    expected, found = json.loads(RESULTS.read_bytes())[name], results(name)
    # A new algorithm changes no model that does not name it.
    assert {key: found.get(key) for key in expected} == pytest.approx(expected, rel=1e-4, abs=1e-6)


def test_defaults_change_only_with_the_method():
    assert json.loads(RESULTS.read_bytes())["defaults"].items() <= defaults().items()


if __name__ == "__main__":
    found = {name: results(name) for name in SEARCHES} | {"defaults": defaults()}
    RESULTS.write_text(json.dumps(found, indent=1) + "\n", encoding="utf-8")
