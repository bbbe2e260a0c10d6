"""Which of a flight's measurements can fairly judge a model, and which it has already seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.rows import Rows
from aerotrait.field.tables.headings import variety_tag
from aerotrait.maps.predictions import kind_of
from aerotrait.modelling.model.likeness import NewPlots, earlier_records
from aerotrait.settings.plans import MapPlan
from aerotrait.tracking.packaged import PackagedModel

# A trial that has this share of a training trial's very records is that trial, renamed.
_SAME_RECORDS = 0.95


@dataclass(frozen=True)
class Evidence:
    """Each series is by plot ID, for every plot of the trial."""

    measured: pd.Series
    """What is shown beside the prediction."""
    usable: pd.Series
    """The measurements that describe this flight, on plots that some model has not seen."""
    fold: pd.Series
    """For a plot that was trained on, the fold that held it out."""
    in_sample: pd.Series
    """Whether every model has learned the plot's value, as under a hold-out."""
    validated: pd.Series | None
    """On a flight that was trained on: the predictions of the nested validation."""
    earlier: pd.DataFrame
    """The samples that the model learned from in other trials."""


def evidence_for(plan: MapPlan, model: PackagedModel, rows: Rows) -> Evidence:
    card, trial, plots = model.card, rows.trial, rows.features.index
    records = trial.measurements(card.trait_name)
    name = _training_name(model.trained, trial.name, records)
    trained, tested = (t[t["trial"] == name] for t in (model.trained, model.out_of_fold))
    here, trained_here = (_of_flight(samples, model, rows) for samples in (tested, trained))
    is_training = len(trained_here)
    fold = pd.concat([here, tested]).groupby("plot_id")["fold"].first().reindex(plots)
    validated = here.groupby("plot_id")["predicted"].first().reindex(plots)
    always_seen = fold.isna() & plots.isin(trained["plot_id"])
    if records.empty:
        measured = usable = pd.Series(np.nan, plots)
    else:
        _require_same_trait(model, rows)
        flights = None if card.season_axis else plan.survey.flights_of(trial.name)
        matched, _ = trial.matched(card.trait_name, flights, plan.settings.within_days)
        measured = usable = rows.values_of(matched)
        if flights and trial.traits[card.trait_name].repeated is not False:
            usable = _current(plan, model, rows, trained, trained_here)
            measured = usable.fillna(measured)
        # A hold-out leaves most plots without a model that never saw them.
        usable = usable.mask(always_seen)
        if plan.survey.scenes and not is_training:
            # A record lies near several scenes. Having taught the model on one, it judges on none.
            known = _among(usable.rename("value").reset_index(), "value", trained, "observed")
            usable = usable.mask(known.to_numpy())
    if classes := card.trait.classes:
        labels = dict(enumerate(classes))
        measured, usable = (values.map(labels).astype("str") for values in (measured, usable))
    earlier = model.trained[model.trained["trial"] != name]
    learned = measured.notna() | plots.isin(trained_here["plot_id"])
    in_sample = always_seen & learned
    return Evidence(measured, usable, fold, in_sample, validated if is_training else None, earlier)


def new_plots(rows: Rows, plots: pd.Index, earlier: pd.DataFrame) -> NewPlots:
    """What a refit may know of these plots."""
    layout = rows.trial.layout
    places = None if layout.places is None else layout.places.loc[plots]
    return NewPlots(rows.own.loc[plots], places, layout.variety[plots], variety_records(earlier))


def variety_records(samples: pd.DataFrame) -> pd.Series:
    if (tag := variety_tag(samples.columns)) is None:
        return pd.Series(dtype=float)
    return earlier_records(samples["observed"].astype(float), samples[tag], occasions(samples))


def occasions(samples: pd.DataFrame) -> pd.Series:
    """A number for each trial, or for each of its flights."""
    keys = list(samples.columns.intersection(["trial", "flight"]))
    return samples.groupby(keys, dropna=False).ngroup()


def _training_name(trained: pd.DataFrame, name: str, records: pd.DataFrame) -> str:
    if not (trained["trial"] == name).any():
        shares = _among(trained, "observed", records, "value").groupby(trained["trial"]).mean()
        if shares.max() >= _SAME_RECORDS:
            return str(shares.idxmax())
    return name


def _among(table: pd.DataFrame, column: str, other: pd.DataFrame, its_column: str) -> pd.Series:
    """Which rows have a plot and value that the other table has too."""
    own, theirs = (
        pd.MultiIndex.from_frame(each[["plot_id", value]])
        for each, value in ((table, column), (other, its_column))
    )
    return pd.Series(own.isin(theirs), table.index)


def _of_flight(samples: pd.DataFrame, model: PackagedModel, rows: Rows) -> pd.DataFrame:
    if model.card.season_axis:
        return samples
    that_day = samples[samples["date"] == rows.tags["date"]]
    # Scenes of one day overlap or adjoin, and a map takes them as one.
    return that_day[(that_day["flight"] == rows.flight) | (kind_of(model.card) == "scenes")]


def _current(
    plan: MapPlan, model: PackagedModel, rows: Rows, trained: pd.DataFrame, learned: pd.DataFrame
) -> pd.Series:
    """A crop changes, so a record describes a flight only if it is dated near it.

    An undated record is taken to, unless the model learned it from another flight. Of the trial's
    `trained` samples, the `learned` ones are this flight's.
    """
    name, date = model.card.trait_name, plan.survey.flights[rows.flight].date
    near, undated = rows.trial.near(name, date, plan.settings.within_days), rows.trial.undated(name)
    if len(undated) and learned.empty:
        undated = undated[~_among(undated, "value", trained, "observed")]
    return rows.values_of(near).fillna(rows.values_of(undated))


def _require_same_trait(model: PackagedModel, rows: Rows) -> None:
    then, name = model.card.trait, model.card.trait_name
    today = rows.trial.traits[name]
    if (today.unit, today.classes) != (then.unit, then.classes):
        raise AerotraitError(
            f"It was trained when traits.{name} had another unit or other classes, so its values "
            "cannot stand beside today's records. Map a newer version (see `aerotrait models`), "
            "or give today's trait another name."
        )
