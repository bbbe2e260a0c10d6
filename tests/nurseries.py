"""Simulated variety trials with a planted truth."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.estimates import estimate
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import TrialModel


@dataclass(frozen=True)
class Nursery:
    plots: pd.DataFrame
    """`variety`, `rep`, `row`, `column`, `value`, and the features `f0`, `f1`, ..."""
    truth: pd.Series

    @property
    def layout(self):
        places = self.plots[["row", "column"]].assign(field=0)
        return Layout(self.plots["variety"], places, self.plots[["rep"]])

    def measuring(self, share, seed=0):
        kept = self.plots["value"].sample(frac=share, random_state=seed)
        return replace(self, plots=self.plots.assign(value=kept))

    def estimated(self, features=True):
        covariates = Covariates.of(self.plots.filter(regex=r"^f\d")) if features else None
        return estimate(TrialModel(self.layout, self.plots["value"].to_numpy()), covariates)


def nursery(seed, varieties=100, reps=2, checks=0, width=20, error=1.0, sees="plot", merit=None):
    """Varieties have a standard deviation of 1 around 50, on a curved trend of the same size.

    `checks` have a further 10 plots each. Three of the features see the `plot`'s value, its
    `variety`'s, or `nothing`, each with an error that is partly the variety's own. With `names`,
    they only tell which variety it is.
    """
    random = np.random.default_rng(seed)
    merit = random.normal(size=varieties) if merit is None else merit
    extra = np.arange(checks).repeat(10)
    blocks = [random.permutation([*range(varieties), *extra[at::reps]]) for at in range(reps)]
    variety, rep = np.concatenate(blocks), np.repeat(range(reps), [len(own) for own in blocks])
    row, column = np.divmod(np.arange(len(variety)), width)
    trend = np.sin(3 * row / row.max() + random.uniform(0, 6)) + np.cos(4 * column / width)
    trend -= trend.mean()
    value = merit[variety] + trend + error * random.normal(size=len(variety))
    features = random.normal(size=(len(variety), 30))
    if sees == "names":
        features = random.normal(size=(varieties, 30))[variety] + 0.05 * features
    elif sees != "nothing":
        seen = value if sees == "plot" else merit[variety] + trend
        seen = seen + 0.5 * random.normal(size=varieties)[variety]
        features[:, :3] += 1.5 * seen[:, None]
    names = np.array([f"V{number:03}" for number in range(varieties)])
    plots = {"variety": names[variety], "rep": rep, "row": row, "column": column}
    table = pd.DataFrame(plots | {"value": 50 + value}).join(pd.DataFrame(features).add_prefix("f"))
    return Nursery(table.rename(index=lambda at: str(101 + at)), pd.Series(50 + merit, names))
