"""The default search against the same with whole forests of 500 trees, on every public data set.

    python benchmarks/accuracy_defaults.py [PART OF A NAME ...]

For each: nested R² or kappa, the same within trials, and the coverage of 90% intervals or sets.
They are means over SEEDS seeds, 3 unless that variable is set.
"""

import os
import sys

import accuracy_data as data
import numpy as np
import pandas as pd
from accuracy import STORE
from accuracy_seasons import barley, tables_of
from search_tasks import WHOLE_FORESTS

from aerotrait.features.season.columns import season_groups
from aerotrait.features.season.lining import course_of, lined_axis
from aerotrait.modelling.model.intervals import Calibration, residuals_of
from aerotrait.modelling.prediction_scores import scores
from aerotrait.modelling.samples import Samples, usable
from aerotrait.modelling.search.searching import run_search
from aerotrait.modelling.skill import bootstrap
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season

SEEDS = range(int(os.environ.get("SEEDS", 3)))
LAST_FLIGHTS = 5


def barley_samples(features, plots, trait):
    """The features are indexed by trial and plot, and perhaps then by flight."""
    info = features.index.to_frame(index=False).astype(str)
    info.columns = ["trial", "plot_id", "flight"][: info.shape[1]]
    own = plots.loc[features.index.get_level_values(1)].reset_index(drop=True)
    info["grid_row"], info["grid_column"] = own["row"], own["column"]
    return Samples(features.reset_index(drop=True), own[trait], info)


def barley_season(seasons, trait):
    flights = {trial: flown for trial, (flown, _) in seasons.items()}
    axis = lined_axis(flights, Season())
    parts = {t: course_of(own, axis).features(tables_of(own)) for t, own in flights.items()}
    features, plots = pd.concat(parts, join="inner"), pd.concat(p for _, p in seasons.values())
    return barley_samples(features, plots, trait), season_groups(features.columns, axis)


def barley_rows(seasons, trait):
    """A sample for each plot on each of its trial's last flights: the largest real set."""
    late = {
        (trial, name): table
        for trial, (flown, _) in seasons.items()
        for name, table in list(tables_of(flown).items())[-LAST_FLIGHTS:]
    }
    plots = pd.concat(own for _, own in seasons.values())
    return barley_samples(pd.concat(late).swaplevel(1, 2), plots, trait), None


def barley_sets():
    seasons, traits = barley(), ("yield", "height", "heading_day")
    sets = {f"barley yield, {t}": barley_season({t: own}, "yield") for t, own in seasons.items()}
    sets |= {f"barley {trait}, five trials": barley_season(seasons, trait) for trait in traits}
    sets |= {f"barley {trait}, by flight": barley_rows(seasons, trait) for trait in traits[:2]}
    for kind in ("five trials", "by flight"):
        samples, groups = sets[f"barley height, {kind}"]
        stature = pd.cut(samples.target, [0, 75, 88, 200], labels=["low", "middle", "high"])
        sets[f"barley stature, {kind}"] = Samples(samples.features, stature, samples.info), groups
    return sets


def every_set():
    sets = data.quantities(STORE) | data.classes(STORE) | barley_sets()
    return {name: (usable(samples), groups) for name, (samples, groups) in sets.items()}


def search_for(name, groups, **settings):
    """Barley is held out by blocks: across whole trials, the luck of the level hides all else."""
    scheme = "spatial" if name.startswith("barley") else "auto"
    return Search(groups=groups, validation={"scheme": scheme, "beside": []}, **settings)


def judged(findings):
    y, outputs, nested = findings.tested.y, findings.outputs, findings.nested
    calibration = Calibration(residuals_of(y, outputs), nested.fold_of[nested.tested], 0.9)
    return {
        "score": scores(y, outputs)["kappa" if findings.samples.classes else "r2"],
        "within": bootstrap(y, outputs, findings.design, 0)["skill"],
        "coverage": calibration.measured(outputs).get("coverage", np.nan),
    }


def over_seeds(samples, search):
    return pd.DataFrame(judged(run_search(samples, search, seed)) for seed in SEEDS).mean()


def main(*wanted):
    rows = {}
    for name, (samples, groups) in every_set().items():
        if not wanted or any(part in name for part in wanted):
            whole = {"algorithms": WHOLE_FORESTS[bool(samples.classes)]}
            found = {
                label: over_seeds(samples, search_for(name, groups, **settings))
                for label, settings in {"default": {}, "whole": whole}.items()
            }
            rows[name] = pd.concat(found)
            print(name, len(samples), *rows[name].round(3), flush=True)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main(*sys.argv[1:])
