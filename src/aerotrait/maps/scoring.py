"""One model's columns for one flight: predictions, how far they hold, and what to measure next."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_few, is_most
from aerotrait.datasets.rows import Rows
from aerotrait.maps.evidence import evidence_for, new_plots
from aerotrait.maps.findings import Check, Findings
from aerotrait.maps.how_many import curve_for
from aerotrait.maps.outlook import outlook
from aerotrait.modelling.model.adapted import Adapted, numbers_of
from aerotrait.modelling.model.recalibration import recalibrate
from aerotrait.modelling.model.sampling import plots_for_a_refit, plots_to_measure
from aerotrait.settings.plans import MapPlan
from aerotrait.tracking.packaged import PackagedModel

log = logging.getLogger(__name__)

# A correction needs about this many measured plots.
PLOTS_FOR_A_CORRECTION = 20
_MOVED_SHOWN = 5
_FEW_VARIETIES = 15


@dataclass(frozen=True)
class Scored:
    """By plot ID, with a row for every plot. Those that are left out have no values."""

    rows: Rows
    shown: pd.DataFrame
    """What the model gives, adapted to the flight's own measurements where that helps."""
    honest: pd.DataFrame
    """The same, but for a plot that was trained on, from the model that never saw it."""
    plain: pd.DataFrame
    """`honest` without the varieties' earlier records, which a selection would count twice."""
    extra: pd.DataFrame
    """`measured`, `out_of_fold`, and `uncorrected` if there was a correction."""
    findings: Findings
    to_measure: pd.Index
    adapted: Adapted | None
    """What the measured plots added to the model. It reads `rows.own` and `rows.trial.layout`."""
    in_sample: pd.Series
    """Whether even `honest` is from a model that learned the plot's value."""
    if_blank: str = "without most of the features that the model needs"
    """Why a plot that is not left out has no value all the same."""

    @cached_property
    def values(self) -> pd.DataFrame:
        """Each plot's one value: `honest`, and none where that is in-sample."""
        return self.honest[~self.in_sample].reindex(self.honest.index)

    @property
    def left_out(self) -> pd.Series:
        """For every plot without a value, why. Each reason follows "the plot is"."""
        reason = self.rows.left_out
        if self.rows.gaps is not None:
            reason = reason.fillna(self.rows.gaps)
        return reason.fillna(self.if_blank).where(self.shown["value"].isna())

    @property
    def correction(self) -> Callable[[pd.DataFrame], pd.DataFrame] | None:
        """For what is no plot, such as a raster's cells."""
        return self.adapted.correction.apply if self.adapted else None


def score_rows(plan: MapPlan, model: PackagedModel, rows: Rows, advise: bool = True) -> Scored:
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
    findings, plain, adapted = _domain(model, features, honest), honest, None
    card, settings, given = model.card, plan.settings, honest
    if len(evidence.earlier) == len(model.trained):
        unit, year = "classes" if card.trait.classes else card.trait.unit, rows.tags.get("year")
        findings.outlook = outlook(card.metrics, card.search.level, unit, year, findings.unlike)
    is_new = evidence.validated is None
    plots = new_plots(rows, features.index, evidence.earlier) if is_new else None
    fair = known if plots is None else _without_replicates(known, rows)
    if plots and known.notna().any():
        doubted = findings.unlike or (findings.outlook is not None and not findings.outlook.level)
        checked = recalibrate(honest, fair, card.search.level, plots, doubted)
        findings.measured = check = Check(**checked.report)
        if check.corrected and settings.recalibrate:
            extra["uncorrected"] = shown["value"]
            shown = honest = plain = checked.table
            if (adapted := checked.adapted) and adapted.uses_records:
                alone = replace(plots, earlier=plots.earlier.iloc[:0])
                plain = recalibrate(given, fair, card.search.level, alone, doubted).table
        elif check.corrected:
            before, gain = checked.clauses
            check.summary = (
                f"{before}. `recalibrate` is off, so the map has no correction ({gain})."
            )
    findings.corrected = adapted is not None
    findings.outlook = None if findings.is_settled else findings.outlook
    findings.intervals_hold = _intervals_hold(findings)
    count, chosen = 0 if findings.intervals_hold else PLOTS_FOR_A_CORRECTION, features.index[:0]
    if advise and plots and settings.recalibrate and known.isna().any():
        wanted = settings.wanted_r2
        if wanted or not card.trait.classes:
            findings.learning_curve = curve = curve_for(model, given["value"], fair, plots, wanted)
            count = curve.more(int(fair.count())) if wanted else count
    if (count := min(settings.measure_next or count, int(known.isna().sum()))) > 0:
        done = known.notna()
        if plots and settings.recalibrate:
            chosen = plots_for_a_refit(numbers_of(given), plots, count, done.to_numpy(), card.seed)
        else:
            chosen = plots_to_measure(features, count, done, model.estimator, card.seed)
    findings.suggests_plots = len(chosen) > 0
    shown, honest, plain, extra = (_for_all_plots(t, rows) for t in (shown, honest, plain, extra))
    return Scored(rows, shown, honest, plain, extra, findings, chosen, adapted, evidence.in_sample)


def _without_replicates(known: pd.Series, rows: Rows) -> pd.Series:
    """Where a few varieties such as the checks were measured, one plot of each.

    Its replicates would vouch for a plot that is left out, but they say nothing of other varieties.
    """
    variety = rows.trial.layout.variety[known.index].replace("", None)
    measured = variety[known.notna()].dropna()
    again = measured.index[measured.duplicated()]
    others = variety[known.isna()].dropna()
    few = measured.nunique() < _FEW_VARIETIES and not is_few(len(again) / max(known.count(), 1))
    if not (few and is_most((~others.isin(measured)).mean())):
        return known
    log.warning(
        "Flight %s: the measured plots are of only %s, so one plot of each counts for the others. "
        "Measure more varieties.",
        *(rows.flight, listing(measured.unique())),
    )
    return known.mask(known.index.isin(again))


def _intervals_hold(findings: Findings) -> bool:
    """Enough measurements settle it. Without them, there has to be no reason for doubt."""
    if (check := findings.measured) and check.corrected:
        return findings.corrected
    return not findings.doubted or findings.is_settled


def _for_all_plots(table: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    flags = {str(name): own.astype("boolean") for name, own in table.items() if own.dtype == bool}
    return table.assign(**flags).reindex(rows.features.index)


def _domain(model: PackagedModel, features: pd.DataFrame, predicted: pd.DataFrame) -> Findings:
    outside = ~predicted.loc[predicted["value"].notna(), "in_domain"].astype(bool)
    share = outside.mean() if len(outside) else 0.0
    found = Findings(scored=len(outside), outside=outside.sum(), outside_share=share)
    if found.unlike:
        moved = model.estimator.moved_features(features).head(_MOVED_SHOWN)
        found.moved_features = dict(zip(moved["feature"], moved["shift"].round(2), strict=True))
    return found
