"""The model search on simulated tables, against scikit-learn and at other sizes."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from search_ours import three_folds
from search_tasks import WHOLE_FORESTS, contest
from timing import heading, timed

from aerotrait.core.parallel import cores
from aerotrait.settings.groups import resolve_groups

# soybean-traits' features and algorithms.
WIDTHS = {"band": 36, "vi": 144, "rgb": 90, "dsm": 19}
SIX = ["plsr", "bayesian_ridge", "svr", "random_forest", "extra_trees", "xgboost"]
RESAMPLERS = "smote,smote_tomek,smote_enn,borderline_smote,adasyn"
# The grids that the tea-physiology example gives as its study's.
TREES, RATES = [50, 75, 100, 125, 150], [0.001, 0.005, 0.01, 0.05, 0.1]
GRIDS = {
    "random_forest": {
        "n_estimators": TREES,
        "max_depth": [3, 5, 9, 16, 28, 50],
        "min_samples_split": list(range(5, 51, 5)),
    },
    "xgboost": {"n_estimators": TREES, "max_depth": [3, 5, 7, 11, 16, 25], "learning_rate": RATES},
    "lightgbm": {
        "n_estimators": TREES,
        "num_leaves": list(range(50, 151, 10)),
        "learning_rate": RATES,
    },
}


def simulated(n, widths=WIDTHS):
    """Correlated features of the given families, and a trait that depends on what they share."""
    rng = np.random.default_rng(0)
    names = [f"{family}_{k}" for family, width in widths.items() for k in range(width)]
    hidden = rng.normal(size=(n, 6))
    X = hidden @ rng.normal(size=(6, len(names))) + rng.normal(size=(n, len(names)))
    y = 40 + 5 * hidden[:, 0] + 3 * np.abs(hidden[:, 1]) + 3 * rng.normal(size=n)
    place = {"plot": [f"P{each:05}" for each in range(n)], "easting": np.arange(n), "northing": 0}
    return pd.DataFrame(X, columns=names).assign(y=y, **place)


def _folder(bench):
    return Path(tempfile.mkdtemp(dir=bench.scratch))


def _race(bench, work, table, task, peer):
    """The speed-up, and both answers."""
    task = task | {"cores": cores()}
    ours, our_answer = contest("search_ours", work, _folder(bench), table, task)
    ours.show("aerotrait")
    theirs, their_answer = contest("search_peers", work, _folder(bench), table, task)
    return theirs.show(peer).wall_s / ours.wall_s, our_answer, their_answer


def candidates(bench):
    table = simulated(235)
    groups = resolve_groups(None, table.columns[: sum(WIDTHS.values())])
    task = {"groups": groups, "algorithms": bench.pick(quick=SIX[:3], standard=SIX)}
    label = f"{len(groups) * len(task['algorithms'])} candidates"
    heading(f"{label}, three schemes, logged to MLflow")
    speed_up, ours, theirs = _race(bench, "candidates", table, task, "scikit-learn")
    print(f"Nested RMSE {ours:.3f} against {theirs:.3f}")
    bench.at_least(f"{label}, faster than scikit-learn", speed_up, 4)
    bench.at_most(f"{label}, difference in nested RMSE", abs(ours / theirs - 1) * 100, 2, "%")


def grids(bench):
    table, most = simulated(300, {"vi": 30}), bench.pick(quick=2, standard=None)
    task = {
        "grids": {name: {k: v[:most] for k, v in grid.items()} for name, grid in GRIDS.items()},
        "folds": np.argmax([fold.test for fold in three_folds(table)], axis=0).tolist(),
    }
    heading("Forest and boosted grids, three folds")
    speed_up, ours, theirs = _race(bench, "grids", table, task, "GridSearchCV")
    for name in GRIDS:
        (ours_s, scores), (theirs_s, expected) = ours[name], theirs[name]
        gap = np.abs(np.divide(scores, expected) - 1).max()
        times = f"{ours_s:.1f} s against {theirs_s:.1f} s"
        print(f"{name}, {len(scores)} settings: {times}; scores differ by at most {gap:.0e}")
        if not gap < 1e-5:
            sys.exit(f"The scores of {name} differ from GridSearchCV's.")
    bench.at_least("Forest and boosted grids, faster than GridSearchCV", speed_up, 4)


def _compare(folder, *options):
    columns = ["--trait", "y", "--id", "plot", "--xy", "easting,northing"]
    features = ["--features", ",".join(f"{family}_*" for family in WIDTHS)]
    command = ["aerotrait", "compare", "table.csv", *columns, *features, "-o", "compared"]
    return timed(*command, *options, cwd=folder)


def added_algorithm(bench):
    folder = _folder(bench)
    simulated(235).to_csv(folder / "table.csv", index=False)
    heading("One algorithm added: aerotrait compare")
    for names in (["First"], ["First", "Added"]):
        (folder / "fits.txt").write_text("", encoding="utf-8")
        algorithms = ",".join(f"search_counted.{name}" for name in names)
        timing = _compare(folder, "--algorithms", algorithms, "--set", "explain=false")
        fits = (folder / "fits.txt").read_text(encoding="utf-8").split()
        timing.show(" and ".join(names), ", ".join(f"{fits.count(n)} fits of {n}" for n in names))
        if names[-1] not in fits:
            sys.exit(f"No fit of {names[-1]} was counted.")
    bench.at_most("One algorithm added, fits of the other", fits.count("First"), 0, "")


def _experiment(bench, label, count, **search):
    timing, _ = contest("search_ours", "experiment", _folder(bench), simulated(count), search)
    timing.show(f"{label}, {count:,} samples")


def selectors(bench):
    heading("One candidate on 289 features, nested")
    one = {"groups": {"all": "*"}, "rule": "winner", "algorithms": "ridge", "explain": False}
    cases = {
        f"ridge, selector {name}": {"selectors": name}
        for name in ("none", "pearson", "mrmr", "gra", "cfs")
    }
    forest = {"algorithms": {"random_forest": {"settings": {"n_estimators": 50}}}}
    cases["ridge, SHAP and permutations"] = {"explain": True}
    cases |= {"forest": forest, "forest, SHAP and permutations": forest | {"explain": True}}
    cases["ridge, selector rfe"] = {"selectors": "rfe"}
    for label, settings in cases.items():
        for count in bench.pick(quick=[100], standard=[120, 1200], full=[235, 2350]):
            _experiment(bench, label, count, **one | settings)


def _compare_simulated(label, count, *options, classes=False):
    """Time `aerotrait compare`. The classes hold 70%, 22% and 8% of the samples."""
    table = simulated(count)
    if classes:
        table["y"] = np.digitize(table["y"], table["y"].quantile([0.7, 0.92]))
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "table.csv", index=False, float_format="%.5f")
        timing = _compare(folder, *options, *(["--classify"] if classes else []))
    return timing.show(f"{label}, {count:,} samples")


def _with_whole_forests(count, classes=False):
    names = ",".join(WHOLE_FORESTS[classes])
    return _compare_simulated("with whole forests", count, "--algorithms", names, classes=classes)


def default_search(bench):
    """Against its algorithms with unbounded forests. Below `full`, the largest is scaled up."""
    heading("The default search: aerotrait compare")
    targets = bench.pick(quick={60: 3, 120: 5, 600: 8}, standard={235: 3, 2350: 5, 10_000: 8})
    whole_s_a_sample = None
    for count, target in targets.items():
        ours = _compare_simulated("the default", count)
        if bench.size == "full" or count < max(targets):
            whole_s_a_sample = _with_whole_forests(count).wall_s / count
        work = f"Default search of {count:,}, faster than with whole forests"
        bench.at_least(work, whole_s_a_sample * count / ours.wall_s, target)
    bench.at_most(f"Default search of {count:,}, peak memory", ours.peak_mb, 1500, " MB")


def elimination(bench):
    table = simulated(bench.pick(quick=300, standard=1880))
    heading(f"rfe on one training set of {len(table):,} × 289")
    _, ours_s, theirs_s = _race(bench, "elimination", table, {}, "scikit-learn")
    print(f"Without imports, {ours_s:.2f} s against {theirs_s:.2f} s")
    bench.at_least("rfe, faster than with scikit-learn's forests", theirs_s / ours_s, 4)


def many_samples(bench):
    heading("aerotrait compare, 289 features")
    one_group = ["--set", "groups={all: ['*']}"]
    boosted = ["--set", "algorithms={ridge: {}, lightgbm: {settings: {n_estimators: 30}}}"]
    for count in bench.pick(quick=[300], standard=[1000, 10_000]):
        _compare_simulated("ridge and LightGBM", count, *boosted, *one_group)
    for count in bench.pick(quick=[60], standard=[235], full=[235, 2350]):
        _compare_simulated("the default search for classes", count, classes=True)
        _with_whole_forests(count, classes=True)
    resampled = ["--algorithms", "weighted_logistic", "--resamplers", RESAMPLERS, *one_group]
    for count in bench.pick(quick=[100], standard=[235, 2350], full=[235, 2350, 10_000]):
        _compare_simulated("five resamplers", count, *resampled, classes=True)
    _predictions(bench)


def _predictions(bench):
    heading("A stored model: values, intervals and domain")
    counts = bench.pick(quick=[1, 620], standard=[1, 6200, 100_000])
    searches = {
        "ridge and GP": {"algorithms": ["weighted_ridge", "weighted_gp"]},
        **{
            name: {"algorithms": name, "groups": {"all": "*"}}
            for name in ("random_forest", "xgboost")
        },
    }
    table = simulated(235 + max(counts))
    for label, search in searches.items():
        folder, search = _folder(bench), search | {"explain": False, "validation": {"beside": []}}
        contest("search_ours", "stored_model", folder, table[:235], search)
        timing, steps = contest("search_scoring", "steps", folder, table[235:], {"counts": counts})
        timing.show(f"{label}, all steps")
        print("    " + "; ".join(f"{step} {seconds:.3f} s" for step, seconds in steps.items()))
