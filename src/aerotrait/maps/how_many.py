"""How many plots to measure for an accuracy, from the trial's own plots or from earlier trials."""

from collections.abc import Iterator
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from aerotrait.core.wording import counted, score
from aerotrait.field.tables.headings import variety_tag
from aerotrait.maps.evidence import occasions, variety_records
from aerotrait.maps.findings import Curve
from aerotrait.modelling.model.learning_curve import FEWEST_FOR_A_CURVE, learning_curve
from aerotrait.modelling.model.likeness import NewPlots
from aerotrait.modelling.model.trait_model import TraitModel
from aerotrait.tracking.packaged import PackagedModel

_FEWEST_PLOTS, _MOST_TRIALS = 40, 6
# An earlier trial is replayed with this many of its plots measured.
_REPLAYED = 100
_NAMED = 3
_replays: WeakKeyDictionary[TraitModel, list[pd.DataFrame]] = WeakKeyDictionary()


def curve_for(
    model: PackagedModel, value: pd.Series, known: pd.Series, plots: NewPlots, wanted: float | None
) -> Curve:
    """For a flight with these predicted values and measurements, and perhaps a `wanted` R²."""
    if model.card.trait.classes:
        return Curve(summary="How many plots to measure is not worked out for classes.")
    count, table = int(known[value.notna()].count()), None
    if count >= FEWEST_FOR_A_CURVE:
        table = learning_curve(value.to_numpy(float), known.to_numpy(float), plots)
    if table is not None:
        return _told(table, "this trial", f"its {count} measured plots", count, wanted)
    if model.estimator not in _replays:
        _replays[model.estimator] = list(_replayed(model))
    if curves := _replays[model.estimator]:
        each = pd.concat(curves).groupby("plots")
        table = each.mean().assign(r2_lowest=each["r2"].min(), r2_highest=each["r2"].max())
        table = table[(each.size() == len(curves)) & (table.index < value.count())].reset_index()
    if table is None or table.empty:
        return Curve(
            summary="How many plots to measure cannot be known from the model's earlier trials. "
            f"Measure {FEWEST_FOR_A_CURVE} or more, and the map will say."
        )
    return _told(table, "earlier trials", counted(len(curves), "earlier trial"), count, wanted)


def _told(
    table: pd.DataFrame,
    source: Literal["this trial", "earlier trials"],
    basis: str,
    count: int,
    wanted: float | None,
) -> Curve:
    def at(row: pd.Series) -> str:
        low, high = (score(row.get(f"r2_{end}", 0)) for end in ("lowest", "highest"))
        spread = f" ({low} to {high})" if low != high else ""
        return f"{score(row['r2'])}{spread} with {row['plots']:.0f}"

    needed, last = None, table.iloc[-1]
    if wanted is None:
        doubled = max(count, 25) * 2 ** np.arange(_NAMED)
        rows = np.unique(np.searchsorted(table["plots"], doubled).clip(max=len(table) - 1))
        steps = ", ".join(at(table.iloc[row]) for row in rows)
        text = f"expect an R² on the other plots of about {steps} plots measured"
    elif len(enough := table[table["r2"] >= wanted]):
        needed = int(enough["plots"].iloc[0])
        more = f"measure {needed - count} more" if needed > count else "no more need measuring"
        text = f"{more} for an R² of {wanted:g}: expect about {at(enough.iloc[0])} plots measured"
    else:
        text = f"an R² of {wanted:g} is out of reach: expect about {at(last)} plots measured"
    points = [{str(k): v for k, v in row.items()} for row in table.round(4).to_dict("records")]
    return Curve(source=source, points=points, needed=needed, summary=f"Going by {basis}, {text}.")


def _replayed(model: PackagedModel) -> Iterator[pd.DataFrame]:
    """The curves of the trials that the model learned from, each as if it were new.

    The domain holds their features. Predictions that had seen their trial would flatter it, and so
    do the features that were chosen on it: then they are not used, but set a ceiling.
    """
    tested, features = model.out_of_fold, model.estimator.domain.training
    if len(tested) != len(features) or tested["fold"].nunique() < 2:
        return
    groups = [own for _, own in tested.groupby(occasions(tested)) if len(own) >= _FEWEST_PLOTS]
    largest = {own["trial"].iloc[0]: own for own in sorted(groups, key=len)}
    for trial, own in list(largest.items())[-_MOST_TRIALS:]:
        y, value = own["observed"].to_numpy(float), own["predicted"].to_numpy(float)
        unseen = tested.loc[tested["trial"] == trial, "fold"].nunique() == 1
        plots = NewPlots(
            pd.DataFrame(features[tested.index.get_indexer(own.index)]).add_prefix("feature "),
            _places(own),
            own[tag] if (tag := variety_tag(own.columns)) else None,
            variety_records(tested[tested["trial"] != trial]),
        )
        some = np.where(np.random.default_rng(0).permutation(len(y)) < _REPLAYED, y, np.nan)
        if (curve := learning_curve(value * unseen, some, plots)) is not None:
            if not unseen:
                r2 = curve["r2"].clip(upper=max(1 - np.var(value - y) / y.var(), 0))
                wider = np.sqrt((1 - r2) / (1 - curve["r2"]))
                curve = curve.assign(r2=r2, rmse=curve["rmse"] * wider)
            yield curve


def _places(samples: pd.DataFrame) -> pd.DataFrame | None:
    tags = samples.rename(columns=str.lower).filter(["row", "column", "col", "range"]).iloc[:, :2]
    if tags.shape[1] < 2:
        return None
    numbers = tags.apply(pd.to_numeric, errors="coerce")
    return numbers.set_axis(["row", "column"], axis=1).assign(field=1)
