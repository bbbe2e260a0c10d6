"""Screening a project's records for typing errors, and for being joined to the wrong plots."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd
from geopandas import GeoDataFrame

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.datasets.field_layout import plot_layout
from aerotrait.field.records.matching import each_visit, is_repeated
from aerotrait.field.records.measurements import Records
from aerotrait.field.records.readings import unused_records
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.analysis import Trust
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.layout import Layout
from aerotrait.varieties.order import refuse_wrong_order
from aerotrait.varieties.results.slips import MISTYPED, record_lines
from aerotrait.varieties.screening import odd_records, stands_apart

log = logging.getLogger(__name__)


def without_slips(
    records: Records, plots: GeoDataFrame, traits: Mapping[str, Trait], trust: Trust
) -> Records:
    """The records, with the gross errors moved to the unused.

    No feature has a say in this, so it cannot flatter the accuracy of a model.
    """
    for plot in () if isinstance(trust, bool) else set(trust) - set(plots.index):
        raise AerotraitError(f'`trust` names no plot "{plot}". {suggestion(plot, plots.index)}')
    table, gross = records.table, pd.Series(False, records.table.index)
    for trait, visit in _visits(table, traits):
        if stands_apart(visit["value"].to_numpy()).any():
            layout = plot_layout(plots, table)
            own = visit.reindex(layout.variety.index)
            odd = odd_records(layout, own["value"], own["source"], trust=trust).query("left_out")
            gross[visit["record"][odd["plot_id"]]] = True
            for line in record_lines(odd.assign(trait=trait)):
                log.warning("%s", line)
    unused = unused_records(table, pd.Series(MISTYPED, table.index).where(gross))
    unused = pd.concat([records.unused, unused], ignore_index=True).astype(records.unused.dtypes)
    return replace(records, table=table[~gross].reset_index(drop=True), unused=unused)


def _visits(table: pd.DataFrame, traits: Mapping[str, Trait]) -> Iterator[tuple[str, pd.DataFrame]]:
    for name, records in table.groupby("trait", sort=False):
        if not (trait := traits[str(name)]).classes:
            repeated = is_repeated(records) if trait.repeated is None else trait.repeated
            yield from ((str(name), own) for own in each_visit(records, repeated))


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
    values, covariates = values.reindex(plots).astype(float), Covariates.of(features.reindex(plots))
    if covariates and trust is not True:
        refuse_wrong_order(layout.places, values.to_numpy(), covariates, trait)
    odd = odd_records(layout, values, sources.reindex(plots), covariates, trust)
    return odd.assign(trait=trait, left_out=False)
