"""How well a season model does on a season that it never saw, and which flights are found odd.

    python benchmarks/accuracy_seasons.py [--search]

Each trial is left out in turn. Ridge regression stands in for the search unless that is asked for.
"""

import argparse

import numpy as np
import pandas as pd
from accuracy_data import DATA
from sklearn.linear_model import Ridge

from aerotrait.features.season.columns import enough_season, season_groups
from aerotrait.features.season.lining import course_of, lined_axis
from aerotrait.features.season.odd_flights import odd_flights
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.model.preparation import informative
from aerotrait.modelling.samples import Samples
from aerotrait.settings.groups import resolve_groups
from aerotrait.settings.schema.search import Search
from aerotrait.settings.schema.season import Season

BANDS = ("blue", "green", "red", "red_edge", "nir")
POTATO = {
    **{n: f"rgb_{n.lower()}_mean" for n in ("Red", "Green", "Blue", "NGRDI", "BGI", "GLI")},
    **{"PH": "table_height_mean", "Volume": "table_volume_mean", "Canopy": "table_cover_mean"},
}
WHEAT = {
    **{n: f"band_{n.lower()}_mean" for n in ("Blue", "Green", "Red", "RedEdge", "NIR")},
    **{n: f"vi_{n.lower()}_mean" for n in ("NGRDI", "BGI", "GLI", "NDVI", "NDRE")},
    **{"Canopy": "cover", "Height_90": "height_p90"},
}
ALPHAS = 10 ** np.arange(-2.5, 2, 1)


def barley():
    """For each trial, its flights and its plots."""
    plots, flights = (
        pd.read_csv(DATA / f"barley-seasons/{name}.csv", index_col="plot_id")
        for name in ("plots", "flights")
    )
    names = {
        c: f"{'band' if c in BANDS else 'vi'}_{c.replace('_', '')}_mean"
        for c in flights.columns[2:]
    }
    sown = pd.to_datetime(plots["sowing_date"])[flights.index].to_numpy()
    flights["DAP"] = (pd.to_datetime(flights["date"]) - sown).dt.days
    return {
        t: (_flown(own, names), plots[plots["trial"] == t]) for t, own in flights.groupby("trial")
    }


def potato():
    seasons = {}
    for year, file in {"2020": "dt_potato.csv", "2022": "chips_2022.csv"}.items():
        table = pd.read_csv(DATA / "potato-table" / file, index_col="Plot")
        table = table.rename(columns={"Total.yield": "Yield", "vine.maturity": "VineMaturity"})
        seasons[year] = _flown(table, POTATO), table.groupby(level=0).first()
    return seasons


def wheat():
    table = pd.read_csv(DATA / "wheat-trial/DataTotal.csv", index_col="PLOT")
    return {"wheat": (_flown(table, WHEAT), table.groupby(level=0).first())}


def _flown(table, names):
    days = table.rename(columns=names).groupby("DAP")
    return {f"day {day}": (float(day), own[list(names.values())]) for day, own in days}


def tables_of(flown):
    return {name: table for name, (_, table) in flown.items()}


def held_out(seasons, trial, named_days):
    """The training trials' features, the other's, and the default groups."""
    others = {name: flown for name, (flown, _) in seasons.items() if name != trial}
    axis = lined_axis(others, Season(), named_days)
    own = {name: course_of(f, axis).features(tables_of(f)) for name, f in others.items()}
    train = pd.concat({n: t[enough_season(t, axis)] for n, t in own.items()}, join="inner")
    flown, columns = seasons[trial][0], list(train)
    test = course_of(flown, axis, columns).features(tables_of(flown), columns)
    return train, test[enough_season(test, axis)], season_groups(columns, axis)


def ridge(train, y, test, groups):
    """The group and penalty with the least error on whole trials, or on fifths of one."""
    trials = train.index.codes[0]
    folds = trials if trials.max() > 1 else np.arange(len(y)) * 5 // len(y)
    mean, scale = train.mean(), train.std().where(informative(train.to_numpy()))
    train, test = (((t - mean) / scale).fillna(0).clip(-8, 8) for t in (train, test))

    def fit(X, y, new):
        every = np.tile(y, (len(ALPHAS), 1)).T
        return Ridge(ALPHAS * len(y)).fit(X, every).predict(new)

    tried = []
    for columns in resolve_groups(groups, train).values():
        X = train[columns].to_numpy()
        errors = sum(
            ((fit(X[folds != k], y[folds != k], X[folds == k]) - y[folds == k, None]) ** 2).sum(0)
            for k in set(folds)
        )
        tried.append((errors.min(), fit(X, y, test[columns].to_numpy())[:, errors.argmin()]))
    return min(tried, key=lambda each: each[0])[1]


def search(train, y, test, groups):
    info = train.index.to_frame(index=False, name=["trial", "plot_id"]).astype(str)
    samples = Samples(train.reset_index(drop=True), pd.Series(y), info)
    settings = Search(groups=groups, explain=False, validation={"beside": []})
    return run_experiment(samples, settings, 0).model.predict(test)["value"].to_numpy()


def accuracies(seasons, traits, learn):
    for method, named_days in {"days as flown": True, "default": False}.items():
        for trial, (_, plots) in seasons.items():
            train, test, groups = held_out(seasons, trial, named_days)
            for trait in traits:
                y = pd.concat({n: own[trait] for n, (_, own) in seasons.items()})[train.index]
                found = learn(train[y.notna()], y.dropna().to_numpy(float), test, groups)
                truth, found = plots[trait], pd.Series(found, test.index)
                yield {
                    **{"trait": trait, "method": method, "trial": trial},
                    **{"scored": len(test) / len(plots), "r": found.corr(truth)},
                    "r2": 1 - ((found - truth) ** 2).mean() / truth.var(ddof=0),
                }


def spoilt(table, rng):
    """A flight with each fault that its columns allow."""
    yield "shuffled plots", table.set_axis(rng.permutation(table.index))
    bands = [column for column in table if column.startswith(("band_", "rgb_red", "rgb_blue"))]
    yield "bands times 100", table.assign(**{column: table[column] * 100 for column in bands})
    if "band_nir_mean" in table:
        for one, other in [("red", "nir"), ("rededge", "nir"), ("green", "red")]:
            pair = [f"band_{one}_mean", f"band_{other}_mean"]
            yield f"{one} and {other} swapped", table.rename(columns=dict([pair, pair[::-1]]))
        white = {column: rng.normal(0.7, 0.02, len(table)) for column in bands}
        yield "snow", table.assign(**white, vi_ndvi_mean=rng.normal(0, 0.02, len(table)))


def faults(seasons):
    rng = np.random.default_rng(0)
    for trial, (flown, _) in seasons.items():
        names = list(flown)
        odd = {
            n
            for last in range(len(names))
            for n in odd_flights({n: flown[n] for n in names[: last + 1]})
        }
        print(f"{trial}: odd at any cut-off: {sorted(odd)}")
        honest = {name: own for name, own in flown.items() if name not in odd}
        for name, (day, table) in honest.items():
            for fault, wrong in spoilt(table, rng):
                found = odd_flights(honest | {name: (day, wrong)})
                yield {"fault": fault, "found": name in found, "others": len(found.keys() - {name})}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--search", action="store_true")
    learn = search if parser.parse_args().search else ridge
    sets = [(barley(), ["yield", "height", "heading_day"]), (potato(), ["Yield", "VineMaturity"])]
    found = pd.DataFrame([row for each in sets for row in accuracies(*each, learn)])
    print(found.groupby(["trait", "method"], sort=False).mean(numeric_only=True).round(3))
    planted = pd.DataFrame(faults(sets[0][0] | sets[1][0] | wheat()))
    print(planted.groupby("fault").agg({"found": ["sum", "size"], "others": "sum"}))


if __name__ == "__main__":
    main()
