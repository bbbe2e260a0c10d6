"""Screening records for typing errors, and for being joined to the wrong plots."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace

import pandas as pd
from geopandas import GeoDataFrame

from aerotrait.datasets.field_layout import plot_layout
from aerotrait.field.records.matching import each_visit, is_repeated
from aerotrait.field.records.measurements import Records
from aerotrait.field.records.readings import unused_records
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.one_trial import TrialModel
from aerotrait.varieties.results.slips import MISTYPED, record_lines
from aerotrait.varieties.screening import Trust, odd_records, require_trusted, screen, stands_apart

log = logging.getLogger(__name__)


def gross_errors(
    visit: pd.DataFrame, layout: Callable[[], Layout], trust: Trust, trait: str
) -> list[int]:
    """Warn of the typing errors among one visit's `value`s, and give their `record`s.

    `visit` is by plot ID, and has each value's `source`. Most visits never need their `layout`.
    No feature has a say in this, so it cannot flatter the accuracy of a model.
    """
    if not stands_apart(visit["value"].to_numpy()).any():
        return []
    visit = visit.reindex((plots := layout()).variety.index)
    model = TrialModel(plots, visit["value"].to_numpy(float))
    odd = odd_records(model, visit["source"], None, trust).query("left_out")
    for line in record_lines(odd.assign(trait=trait)):
        log.warning("%s", line)
    return list(visit["record"].iloc[odd.index])


def without_slips(
    records: Records, plots: GeoDataFrame, traits: Mapping[str, Trait], trust: Trust
) -> Records:
    """The records, with the gross errors moved to the unused."""
    require_trusted(trust, plots.index)
    table, mistyped = records.table, []
    for name, own in table.groupby("trait", sort=False):
        if not (trait := traits[name]).classes:
            repeated = is_repeated(own) if trait.repeated is None else trait.repeated
            for visit in each_visit(own, repeated):
                mistyped += gross_errors(visit, lambda: plot_layout(plots, table), trust, name)
    gross = table.index.to_series().isin(mistyped)
    unused = unused_records(table, pd.Series(MISTYPED, table.index).where(gross))
    unused = pd.concat([records.unused, unused], ignore_index=True).astype(records.unused.dtypes)
    return replace(records, table=table[~gross].reset_index(drop=True), unused=unused)


def against_features(
    layout: Layout,
    values: pd.Series,
    sources: pd.Series,
    features: pd.DataFrame,
    trust: Trust,
    trait: str,
) -> pd.DataFrame:
    """The doubtful records among a model's samples. They stay in, or its accuracy would flatter.

    Records that belong on other plots are an error.
    """
    plots = layout.variety.index
    model = TrialModel(layout, values.reindex(plots).astype(float).to_numpy())
    covariates = Covariates.of(features.reindex(plots))
    odd = screen(model, sources.reindex(plots), covariates, trust, trait)
    return odd.assign(trait=trait, left_out=False)
