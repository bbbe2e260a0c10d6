"""The analyses of some traits in some trials, as tables that can be joined and stored."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from aerotrait.core.progress import track
from aerotrait.core.recalling import recalled
from aerotrait.core.rules import is_few
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.varieties.across import averaged
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.estimates import Estimates, estimate
from aerotrait.varieties.filling import Predictions
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import NothingToCompare, TrialModel
from aerotrait.varieties.screening import Trust, screen

_KEY = ["trial", "trait"]


@dataclass(frozen=True, eq=False)
class Visit:
    """What is known of one trait at one time. Everything follows the layout's plots."""

    values: pd.Series
    sources: pd.Series | None = None
    """Where each value is written. Without that, the values are not typed, and not screened."""
    covariates: Covariates | None = None
    predictions: Predictions | None = None
    date: str = ""


@dataclass(frozen=True, eq=False)
class Analysis:
    """Every table has `trial` and `trait`."""

    estimates: pd.DataFrame = field(default_factory=pd.DataFrame)
    summaries: pd.DataFrame = field(default_factory=pd.DataFrame)
    unmeasured: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The `plot_id` and `variety` of each plot without a value."""
    odd: pd.DataFrame = field(default_factory=pd.DataFrame)
    """The records that look mistyped."""
    plots: pd.DataFrame = field(default_factory=pd.DataFrame)
    """For each `plot_id` and visit's `date`: its `raw` value, field `trend` and `residual`."""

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
        rows = [
            (own, own.reindex(columns=_KEY).groupby(_KEY).indices) for own in vars(self).values()
        ]
        for key in self.summaries.reindex(columns=_KEY).itertuples(index=False, name=None):
            yield key, Analysis(*(own.iloc[at.get(key, [])] for own, at in rows))

    def write(self, folder: Path) -> None:
        for name, table in vars(self).items():
            write_parquet(table, folder / f"{name}.parquet")

    @classmethod
    def read(cls, folder: Path) -> Self:
        files = {own.name: folder / f"{own.name}.parquet" for own in fields(cls)}
        # Earlier releases stored no `plots`.
        plots = (
            read_parquet(own)
            if (own := files.pop("plots")).exists()
            else pd.DataFrame(columns=_KEY)
        )
        return cls(**{name: read_parquet(file) for name, file in files.items()}, plots=plots)


def analyse_traits(
    trial: str, layout: Layout, traits: Iterable[tuple[str, list[Visit]]], trust: Trust, seed: int
) -> tuple[Analysis, dict[str, str]]:
    """Those of a trial's traits that can be analysed, and why not each of the others."""
    jobs = {name: partial(_attempt, trial, name, layout, own, trust, seed) for name, own in traits}
    outcomes = track(recalled([*jobs.values()], portable=True), f"Analysing {trial}", len(jobs))
    found = dict(zip(jobs, outcomes, strict=True))
    skipped = {trait: why for trait, why in found.items() if isinstance(why, str)}
    return Analysis.joined(own for own in found.values() if isinstance(own, Analysis)), skipped


def _attempt(
    trial: str, trait: str, layout: Layout, visits: list[Visit], trust: Trust, seed: int
) -> Analysis | str:
    try:
        return analyse_trait(trial, trait, layout, visits, trust, seed)
    except NothingToCompare as error:
        return str(error)


def analyse_trait(
    trial: str, trait: str, layout: Layout, visits: list[Visit], trust: Trust = False, seed: int = 0
) -> Analysis:
    """Screen a trait's values, and estimate each variety's mean over the visits."""
    most = max(visit.values.count() for visit in visits)
    # A visit to a few chosen plots says nothing of how the others stood then.
    whole = [v for v in visits if v.predictions or not (most and is_few(v.values.count() / most))]
    found, failure = [], None
    for visit in whole:
        try:
            found.append(_analyse_visit(layout, visit, trait, trust, seed))
        except NothingToCompare as error:
            failure = error
    if failure and not found:
        raise failure
    estimates, odd, lacking, plots = zip(*found, strict=True)
    result, unmeasured = averaged(list(estimates)), lacking[-1]
    if skipped := len(visits) - len(found):
        left = f"Visits left out, for too few plots or no differences: {skipped} of {len(visits)}."
        result.summary["note"] = f"{result.summary['note']} {left}".strip()
    summary, records = pd.DataFrame([result.summary]), pd.concat(odd, ignore_index=True)
    parts = pd.concat(plots).rename_axis("plot_id").reset_index()
    tables = result.table.reset_index(), summary, unmeasured.reset_index(), records, parts
    labelled = (own.assign(trial=trial, trait=trait) for own in tables)
    return Analysis(*(own[[*_KEY, *own.columns.drop(_KEY)]] for own in labelled))


def _analyse_visit(
    layout: Layout, visit: Visit, trait: str, trust: Trust, seed: int
) -> tuple[Estimates, pd.DataFrame, pd.Series, pd.DataFrame]:
    """The estimates, the odd records, the variety of each plot without a value, and all plots."""
    values, odd = visit.values.astype(float), pd.DataFrame()
    model = TrialModel(layout, values.to_numpy())
    if visit.sources is not None:
        odd = screen(model, visit.sources, visit.covariates, trust, trait)
        values = values.mask(values.index.isin(odd["plot_id"][odd["left_out"]]))
    real = _real_plots(layout, values, visit)
    if values.count() < visit.values.count() or not real.all():
        model = TrialModel(layout.take(real), values.to_numpy()[real])
    found = estimate(model, visit.covariates, visit.predictions, seed)
    lacking = layout.variety[real & values.isna()].rename("variety").rename_axis("plot_id")
    raw, own = visit.values.astype(float), found.plots
    parts = {"date": visit.date, "raw": raw, "trend": own["trend"], "residual": raw - own["fitted"]}
    return found, odd, lacking, pd.DataFrame(parts, raw.index)


def _real_plots(layout: Layout, values: pd.Series, visit: Visit) -> np.ndarray:
    """Fillers can carry a real variety's name. They have no value, and are in no replicate."""
    real = np.ones(len(values), bool)
    if not (visit.covariates or visit.predictions):
        for codes in layout.factors.values():
            placed = np.isin(layout.codes, layout.codes[codes >= 0])
            if (codes >= 0).mean() > 0.75:
                real &= (codes >= 0) | values.notna().to_numpy() | ~placed
    return real
