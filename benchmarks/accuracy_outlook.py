"""Whether what a map says of an unmeasured trial comes true, on the five barley seasons.

python benchmarks/accuracy_outlook.py

A model is trained on every two, three and four of them, and its statement is held against each of
the others. The features are three indices, read off each plot's curve on five days of spring.
"""

from itertools import combinations, product

import numpy as np
import pandas as pd
from accuracy_data import DATA

from aerotrait.maps.outlook import outlook
from aerotrait.modelling.experiment import run_experiment
from aerotrait.modelling.samples import Samples
from aerotrait.settings.schema.search import Search

DAYS = [120, 132, 144, 156, 168]
SEARCH = Search(algorithms=["bayesian_ridge"], explain=False, validation={"beside": []})


def barley():
    plots = pd.read_csv(DATA / "barley-seasons/plots.csv", dtype={"year": str}, index_col="plot_id")
    flights = pd.read_csv(DATA / "barley-seasons/flights.csv", parse_dates=["date"]).dropna()
    flights = flights[flights["date"].dt.month.between(4, 7)].sort_values("date")
    curves = {
        plot: {
            f"vi_{index}_d{day}": np.interp(day, own["date"].dt.day_of_year, own[index])
            for index, day in product(("ndvi", "ndre", "gndvi"), DAYS)
        }
        for plot, own in flights.groupby("plot_id")
    }
    features = pd.DataFrame.from_dict(curves, orient="index")
    return plots.loc[features.index].rename_axis(None), features


def cases(plots, features, trait):
    plots = plots.dropna(subset=trait)
    names = sorted(set(plots["trial"]))
    for trained in (each for count in (2, 3, 4) for each in combinations(names, count)):
        own = plots[plots["trial"].isin(trained)]
        info = own[["trial", "year"]].assign(plot_id=own.index.astype(str))
        result = run_experiment(Samples(features.loc[own.index], own[trait], info), SEARCH, 0)
        for _, new in plots.drop(own.index).groupby("trial"):
            table, y = result.model.predict(features.loc[new.index]), new[trait]
            unlike = table["in_domain"].mean() < 0.5
            said = outlook(result.metrics, SEARCH.level, "", new["year"].iloc[0], unlike)
            yield said.model_dump(exclude={"summary"}) | {
                "r": y.corr(table["value"]),
                "off_in_sd": abs((table["value"] - y).mean()) / y.std(),
                "coverage": y.between(table["lower"], table["upper"]).mean(),
            }


if __name__ == "__main__":
    plots, features = barley()
    found = pd.DataFrame(
        case
        for trait in ("yield", "height", "heading_day")
        for case in cases(plots, features, trait)
    )
    for said, figure, came_true in (
        ("ranking", "r", found["r"] >= 0.5),
        ("level", "off_in_sd", found["off_in_sd"] < 0.5),
        ("intervals", "coverage", found["coverage"] >= 0.8),
    ):
        groups = found.assign(came_true=came_true).groupby(said, dropna=False)
        print(groups[figure].agg(["size", "min", "median", "max"]).join(groups["came_true"].sum()))
