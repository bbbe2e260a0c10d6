"""Simulated samples with a known truth, for the tests of the search."""

import numpy as np
import pandas as pd

from aerotrait.modelling.samples import Samples
from aerotrait.settings.schema.search import Search


def layout(n_plots, visits=1, trials=1):
    """Plots on a grid five wide, in turn in each trial, each visited at some stages."""
    plot = np.tile(np.arange(n_plots), visits)
    number = plot // trials
    return pd.DataFrame(
        {
            "trial": [f"t{each}" for each in plot % trials],
            "plot_id": number.astype(str),
            "easting": number // 5 * 2.0,
            "northing": number % 5 * 1.0,
            "variety": [f"v{each}" for each in number % 7],
            "stage": np.repeat([f"s{each}" for each in range(visits)], n_plots),
        }
    )


def table(values):
    """The first half of the columns are bands, and the rest indices."""
    width = values.shape[1]
    names = [f"{'band' if 2 * k < width else 'vi'}_{k}" for k in range(width)]
    return pd.DataFrame(values, columns=names)


def linear(n_plots=60, width=8, noise=0.5, seed=0, **design):
    """The trait is 10 + 2 band_0 − band_1, plus noise."""
    rng, info = np.random.default_rng(seed), layout(n_plots, **design)
    features = table(rng.normal(size=(len(info), width)))
    target = 10 + 2 * features["band_0"] - features["band_1"] + noise * rng.normal(size=len(info))
    return Samples(features, target, info)


def with_target(samples, target):
    return Samples(samples.features, pd.Series(target, index=samples.info.index), samples.info)


def as_classes(codes, names=("low", "middle", "high")):
    return pd.Categorical.from_codes(codes, list(names), ordered=True)


def binned(samples, shares=(0.6, 0.85)):
    """The same samples with the trait cut into three unequal classes."""
    return with_target(samples, as_classes(np.digitize(samples.y, np.quantile(samples.y, shares))))


def quick(**settings):
    """A search of one group and one cheap algorithm, with nothing that is not asked for."""
    validation = settings.pop("validation", {})
    validation = {"scheme": validation} if isinstance(validation, str) else validation
    defaults = {"groups": {"all": ["*"]}, "algorithms": ["bayesian_ridge"], "explain": False}
    defaults["resamplers"] = []
    return Search(**defaults | settings, validation={"beside": [], **validation})


def small(name):
    """An algorithm's block, with few trees if it has any."""
    trees = name in ("random_forest", "extra_trees", "xgboost", "lightgbm")
    return {"name": name, "settings": {"n_estimators": 25} if trees else {}}
