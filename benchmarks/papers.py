"""The five studies' full searches through `aerotrait compare`, on simulated tables of their size.

The two longest are estimated from slices unless the size is `full`. To run only some:
python benchmarks/papers.py [--full] STUDY ...
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from search import simulated
from timing import Bench, heading, timed

from aerotrait.settings.schema.studies import SEARCHES

# The samples of one trait, and how many columns have each kind of name.
TABLES = {
    "soybean-traits": (
        234,
        {"band_{}": 36, "vi_{}": 144, "rgb_{}": 90, "dsm_{}": 11, "elevation_{}": 8},
    ),
    "wheat-spad": (144, {"band_{}_mean": 5, "vi_{}_of_means": 17}),
    "rye-biomass": (150, {"vi_{}": 3, "height_mean": 1}),
    "soybean-lodging": (1266, {"texture_{}": 14}),
    "tea-physiology": (876, {"rgb_{}": 19, "band_{}": 5, "vi_{}": 50}),
}
OPTIONS = {
    "soybean-traits": ["--xy", "easting,northing"],
    "wheat-spad": ["--set", "repeat_over=stage"],
    "soybean-lodging": ["--classify"],
}
LODGED = [964, 206, 85, 11]
# Each slice, with how many of it make the search. The first has all the rankings.
SLICES = {
    "soybean-lodging": [
        (1, {"algorithms": {"knn": {"settings": {"n_neighbors": 3}}}}),
        # The middle of the space, for each of 50 trials.
        (50, {"algorithms": {"xgboost": {"settings": {"n_estimators": 280, "max_depth": 4}}}}),
        (
            25,
            {"algorithms": {"random_forest": {"settings": {"n_estimators": 20}, "tuning": "grid"}}},
        ),
        (6, {"algorithms": {"neural_network": {}}}),
    ],
    "tea-physiology": [
        (1, {"algorithms": "polynomial"}),
        # Three rankings have 19 + 55 counts each, of 23 features on average.
        (222, {"groups": {"own": ["bands", "vi"]}, "selectors": {"pearson": {"counts": 23}}}),
    ],
}


def table_of(study):
    count, widths = TABLES[study]
    names = [name.format(f"f{k}") for name, width in widths.items() for k in range(width)]
    table = simulated(count, {"x": len(names)})
    table.columns = [*names, *table.columns[len(names) :]]
    if study == "wheat-spad":  # 72 plots at two stages, from one altitude
        stage, plot = np.divmod(np.arange(count), 72)
        return table.assign(plot=plot, stage=np.array(["green-up", "jointing"])[stage])
    if study == "soybean-lodging":
        return table.assign(y=np.digitize(table["y"].rank() - 1, np.cumsum(LODGED)))
    return table.assign(field=np.arange(count) % 21) if study == "rye-biomass" else table


def compare(study, folder, settings):
    patterns = ",".join(name.format("*") for name in TABLES[study][1])
    command = ["aerotrait", "compare", "table.csv", "--study", study, *OPTIONS.get(study, [])]
    command += [
        word for key, own in settings.items() for word in ("--set", f"{key}={json.dumps(own)}")
    ]
    return timed(
        *command, "--trait", "y", "--id", "plot", "--features", patterns, "-o", "out", cwd=folder
    )


def estimate(study, folder):
    """The slices' CPU time beyond that of a run whose fits are all stored, each times its share."""
    slices = [(times, own | {"explain": False}) for times, own in SLICES[study]]
    timings = [compare(study, folder, own).show(f"    slice, × {times}") for times, own in slices]
    idle = compare(study, folder, slices[0][1]).show("    the first again, with its fits stored")
    extra = (
        times * (own.cpu_s - idle.cpu_s) for (times, _), own in zip(slices, timings, strict=True)
    )
    return idle.cpu_s + sum(extra)


def searches(bench, studies=None):
    heading("The studies' full searches, for one trait")
    for study in studies or bench.pick(quick=["soybean-traits"], standard=SEARCHES):
        folder, label = (
            Path(tempfile.mkdtemp(dir=bench.scratch)),
            f"{study}, {TABLES[study][0]:,} samples",
        )
        table_of(study).to_csv(folder / "table.csv", index=False, float_format="%.5f")
        if study in SLICES and bench.size != "full":
            print(f"{label}: an estimated {estimate(study, folder):,.0f} CPU s", flush=True)
            continue
        timing = compare(study, folder, {})
        found = json.loads((folder / "out" / "metrics.json").read_text(encoding="utf-8"))
        timing.show(label, f"{found['n_candidates']} candidates")
        if found["n_failed"]:
            sys.exit(f"{found['n_failed']} candidates of {study} failed.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        size, place = "full" if "--full" in sys.argv else "standard", Path(scratch)
        searches(Bench(size, place, place), [word for word in sys.argv[1:] if word != "--full"])
