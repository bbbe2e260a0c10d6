"""aerotrait's side of the search benchmark: the part of its work that the peers also do."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from search_tasks import SEED, perform

from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.candidates import list_candidates
from aerotrait.modelling.search.fitter import Fitter
from aerotrait.modelling.search.fitting import Dataset
from aerotrait.modelling.search.folds import split
from aerotrait.modelling.search.selectors import Table, recursive_elimination
from aerotrait.modelling.search.tuning import Study, run_studies
from aerotrait.settings.schema.search import Search, Validation


def samples_of(table):
    info = pd.DataFrame({"trial": "t", "plot_id": table["plot"], "easting": table["easting"]})
    features = table.drop(columns=["y", "plot", "easting", "northing"])
    return Samples(features, table["y"], info.assign(northing=table["northing"]))


def three_folds(table):
    return split(samples_of(table), Validation(scheme="random", folds=3), SEED)


def candidates(table, task):
    from aerotrait.settings.project import ProjectFolder
    from aerotrait.settings.schema.traits import Trait
    from aerotrait.tracking.card import Card
    from aerotrait.tracking.origin import Origin
    from aerotrait.tracking.runs import log_experiment
    from aerotrait.tracking.store import open_store

    algorithms = {name: {"scale_target": name != "svr"} for name in task["algorithms"]}
    search = Search(algorithms=algorithms, groups=task["groups"], rule="winner", explain=False)
    result = run_experiment(samples_of(table), search, SEED, Path("cache"))
    names = dict.fromkeys(["name", "trait_name", "digest", "data_digest", "commit"], "bench")
    card = Card.model_construct(
        **names, trait=Trait(), search=search, seed=SEED, metrics=result.metrics, simulated=True
    )
    with open_store(ProjectFolder()) as store:
        log_experiment(store, card, Origin(), result, None)
    return result.metrics["nested"]["rmse"]


def grids(table, task):
    samples, folds, found = samples_of(table), three_folds(table), {}
    width = samples.X.shape[1]
    fitter = Fitter(Dataset(samples.X, samples.y, 0, np.zeros(width, bool), SEED, False))
    for name, grid in task["grids"].items():
        started, space = time.perf_counter(), dict(sorted(grid.items()))
        search = Search(algorithms={name: {"space": space, "scale_target": False}})
        (candidate,) = list_candidates(search, {"all": np.arange(width)}, classify=False)
        study = Study(candidate, folds, "r2", SEED)
        run_studies(fitter, [study], name)
        found[name] = time.perf_counter() - started, [t.scores["rmse"] ** 2 for t in study.trials]
    return found


def elimination(table, task):
    samples, started = samples_of(table), time.perf_counter()
    recursive_elimination(Table(samples.X, samples.y, seed=SEED))
    return time.perf_counter() - started


def experiment(table, task):
    return run_experiment(samples_of(table), Search(**task), SEED).metrics["nested"]["rmse"]


def stored_model(table, task):
    run_experiment(samples_of(table), Search(**task), SEED).model.save(Path("model"))


if __name__ == "__main__":
    perform(candidates, grids, elimination, experiment, stored_model)
