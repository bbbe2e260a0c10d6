"""The analyses of some traits in some trials, as tables that can be joined and stored."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.field.tables.labels import one_spelling
from aerotrait.varieties.across import averaged
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.estimates import Estimates, estimate
from aerotrait.varieties.filling import Predictions
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import NothingToCompare, TrialModel
from aerotrait.varieties.order import refuse_wrong_order
from aerotrait.varieties.screening import odd_records

_KEY = ["trial", "trait"]
Trust = bool | Collection[str]
"""The plots whose records are right however odd, or True for all of them and their order."""


@dataclass(frozen=True, eq=False)
class Visit:
    """What is known of one trait at one time. Everything follows the layout's plots."""

    values: pd.Series
    sources: pd.Series | None = None
    """Where each value is written. Without that, the values are not typed, and not screened."""
    covariates: Covariates | None = None
    predictions: Predictions | None = None


@dataclass(frozen=True, eq=False)
class Analysis:
    """Every table has `trial` and `trait`."""

    estimates: pd.DataFrame = field(default_factory=pd.DataFrame)
    summaries: pd.DataFrame = field(default_factory=pd.DataFrame)
    unmeasured: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `plot_id` and `variety` of each plot without a value."""
    odd: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The records that look mistyped."""

    @classmethod
    def joined(cls, parts: Iterable["Analysis"]) -> Self:
        tables = zip(*([*vars(part).values()] for part in (cls(), *parts)), strict=True)
        # An empty table's columns would change the types of the others'.
        filled = ([table for table in own if len(table)] or own[-1:] for own in tables)
        return cls(*(pd.concat(own, ignore_index=True) for own in filled))

    def __bool__(self) -> bool:
        return not self.summaries.empty

    def parts(self) -> Iterator[tuple[tuple[str, str], "Analysis"]]:
        """Each trial and trait by itself."""
        for key in self.summaries.reindex(columns=_KEY).itertuples(index=False, name=None):
            tables = vars(self).values()
            yield key, Analysis(*(own[(own[_KEY] == list(key)).all(axis=1)] for own in tables))

    def by_trait(self) -> dict[str, dict[str, Estimates]]:
        """For each trait, each trial's estimates, under one spelling of the varieties."""
        found: dict[str, dict[str, Estimates]] = {}
        if self:
            spelled = self.estimates.assign(variety=one_spelling(self.estimates["variety"]))
            tables = spelled.set_index("variety").groupby(_KEY)
            for row in self.summaries.to_dict("records"):
                trial, trait = row.pop("trial"), row.pop("trait")
                own = tables.get_group((trial, trait)).drop(columns=_KEY)
                found.setdefault(trait, {})[trial] = Estimates(own, row)
        return found

    def write(self, folder: Path) -> None:
        for name, table in vars(self).items():
            write_parquet(table, folder / f"{name}.parquet")

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls(*(read_parquet(folder / f"{own.name}.parquet") for own in fields(cls)))


def analyse_trait(
    trial: str, trait: str, layout: Layout, visits: list[Visit], trust: Trust = False, seed: int = 0
) -> Analysis:
    """Screen a trait's values, and estimate each variety's mean over the visits."""
    most = max(visit.values.count() for visit in visits)
    # A visit to a few chosen plots says nothing of how the others stood then.
    whole = [own for own in visits if own.predictions or own.values.count() >= most / 2]
    found, failure = [], None
    for visit in whole:
        try:
            found.append(_analyse_visit(layout, visit, trait, trust, seed))
        except NothingToCompare as error:
            failure = error
    if failure and not found:
        raise failure
    estimates, odd, lacking = zip(*found, strict=True)
    result, unmeasured = averaged(list(estimates)), lacking[-1]
    if skipped := len(visits) - len(found):
        left = f"Visits left out, for too few plots or no differences: {skipped} of {len(visits)}."
        result.summary["note"] = f"{result.summary['note']} {left}".strip()
    tables = (
        result.table.reset_index(),
        pd.DataFrame([result.summary]),
        unmeasured.reset_index(),
        pd.concat(odd, ignore_index=True),
    )
    labelled = (own.assign(trial=trial, trait=trait) for own in tables)
    return Analysis(*(own[[*_KEY, *own.columns.drop(_KEY)]] for own in labelled))


def _analyse_visit(
    layout: Layout, visit: Visit, trait: str, trust: Trust, seed: int
) -> tuple[Estimates, pd.DataFrame, pd.Series]:
    """The estimates, the odd records, and the variety of each plot that has no value."""
    values, odd, gross = visit.values.astype(float), pd.DataFrame(), []
    model = TrialModel(layout, values.to_numpy())
    if visit.sources is not None and trust is not True and visit.covariates:
        refuse_wrong_order(layout.places, model.values, visit.covariates, trait)
    if visit.sources is not None:
        odd = odd_records(layout, values, visit.sources, visit.covariates, trust, model)
        gross = list(odd["plot_id"][odd["left_out"]])
        values = values.mask(values.index.isin(gross))
    real = _real_plots(layout, values, visit)
    if gross or not real.all():
        model = TrialModel(layout.take(real), values.to_numpy()[real])
    found = estimate(model.layout, model.values, visit.covariates, visit.predictions, seed, model)
    return found, odd, layout.variety[real & values.isna()].rename("variety").rename_axis("plot_id")


def _real_plots(layout: Layout, values: pd.Series, visit: Visit) -> np.ndarray:
    """Fillers can carry a real variety's name. They have no value, and are in no replicate."""
    real = np.ones(len(values), bool)
    if not (visit.covariates or visit.predictions):
        for codes in layout.factors.values():
            placed = np.isin(layout.codes, layout.codes[codes >= 0])
            if (codes >= 0).mean() > 0.75:
                real &= (codes >= 0) | values.notna().to_numpy() | ~placed
    return real
