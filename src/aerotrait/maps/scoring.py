"""One model's columns for one flight: predictions, how far they hold, and what to measure next."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.rows import Rows
from aerotrait.maps.evidence import evidence_for
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.model.sampling import plots_to_measure
from aerotrait.settings.plans import MapPlan
from aerotrait.tracking.packaged import PackagedModel

# A correction needs about this many measured plots.
PLOTS_FOR_A_CORRECTION = 20
_PLOTS_FOR_A_CHECK = 10
_MOVED_SHOWN = 5


@dataclass(frozen=True)
class Scored:
    """By plot ID, with a row for every plot. Those that are left out have no values."""

    rows: Rows
    shown: pd.DataFrame
    """What the model gives, corrected by the flight's own measurements where that helps."""
    honest: pd.DataFrame
    """The same, but for a plot that was trained on, from the model that never saw it."""
    extra: pd.DataFrame
    """`measured`, `out_of_fold`, and `uncorrected` if there was a correction."""
    usable: pd.Series
    """The measurements that `honest` can fairly be compared with."""
    findings: dict[str, Any]
    to_measure: pd.Index
    correction: Callable[[pd.DataFrame], pd.DataFrame] | None


def score_rows(plan: MapPlan, model: PackagedModel, rows: Rows) -> Scored:
    features = rows.features[rows.left_out.isna()]
    if features.empty:
        raise AerotraitError(
            f"Flight {rows.flight} has no plot that can be scored: each is excluded or mostly "
            "outside the imagery. Look at the pictures of `aerotrait check`."
        )
    evidence = evidence_for(plan, model, rows)
    fold, known = (own.reindex(features.index) for own in (evidence.fold, evidence.usable))
    shown = honest = model.predict(features)
    if fold.notna().any():
        honest = model.estimator.held_out(features, fold, level=True)
    unseen = honest["value"].where(fold.notna())
    if evidence.validated is not None:
        unseen = evidence.validated.astype(unseen.dtype).fillna(unseen)
    extra = pd.DataFrame({"measured": evidence.measured, "out_of_fold": unseen})
    findings, correction = _domain(model, features, honest), None
    if known.notna().any() and evidence.validated is None:
        checked = recalibrate(honest, known, model.card.search.level)
        findings["measured"] = dict(checked.report)
        if checked.report["corrected"] and plan.settings.recalibrate:
            extra["uncorrected"] = shown["value"]
            shown, honest, correction = checked.table, checked.table, checked.apply
        elif checked.report["corrected"]:
            before, _, after = checked.report["summary"].partition("; ")
            summary = (
                f"{before}. `recalibrate` is off, so the map has no correction ({after[:-1]})."
            )
            findings["measured"]["summary"] = summary
    findings["corrected"] = correction is not None
    findings["intervals_hold"] = _intervals_hold(findings)
    chosen = _to_measure(plan, model, features, known, findings)
    shown, honest, extra = (_for_all_plots(table, rows) for table in (shown, honest, extra))
    return Scored(rows, shown, honest, extra, evidence.usable, findings, chosen, correction)


def _to_measure(
    plan: MapPlan,
    model: PackagedModel,
    features: pd.DataFrame,
    known: pd.Series,
    findings: dict[str, Any],
) -> pd.Index:
    usual = 0 if findings["intervals_hold"] else PLOTS_FOR_A_CORRECTION
    if count := min(plan.settings.measure_next or usual, int(known.isna().sum())):
        return plots_to_measure(features, count, known.notna(), model.estimator, model.card.seed)
    return features.index[:0]


def _intervals_hold(findings: dict[str, Any]) -> bool:
    """Enough measurements settle it. Without them, the flight has to be mostly in the domain."""
    checked = findings.get("measured", {"n_measured": 0, "corrected": False})
    if checked["corrected"]:
        return bool(findings["corrected"])
    return bool(checked["n_measured"] >= _PLOTS_FOR_A_CHECK or findings["outside_share"] <= 0.5)


def _for_all_plots(table: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    flags = dict.fromkeys(table.select_dtypes("bool").columns, "boolean")
    return table.astype(flags).reindex(rows.features.index)


def _domain(
    model: PackagedModel, features: pd.DataFrame, predicted: pd.DataFrame
) -> dict[str, Any]:
    scored = predicted["value"].notna()
    outside = ~predicted.loc[scored, "in_domain"].astype(bool)
    found: dict[str, Any] = {
        "scored": int(scored.sum()),
        "outside": int(outside.sum()),
        "outside_share": float(outside.mean()) if len(outside) else 0.0,
    }
    if found["outside_share"] > 0.5:
        moved = model.estimator.moved_features(features).head(_MOVED_SHOWN)
        found["moved_features"] = dict(zip(moved["feature"], moved["shift"].round(2), strict=True))
    return found
