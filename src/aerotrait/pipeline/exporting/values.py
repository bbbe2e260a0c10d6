"""Which of the maps' values leave the project.

A database shows a number without its flags, so what a map flags stays behind.
"""

import datetime as dt
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, listing, suggestion
from aerotrait.core.wording import SIMULATED, UNLIKE
from aerotrait.maps.findings import Findings
from aerotrait.maps.trait_map import ModelColumn, TraitMap
from aerotrait.pipeline.sheets.of_plots import errors_of

_IF_ASKED = " (--doubtful)"


@dataclass(frozen=True, eq=False)
class Predicted:
    """One model's values for one trial, on one flight or over a season."""

    found: TraitMap
    model: ModelColumn
    flight: str

    @property
    def trial(self) -> str:
        return self.found.flights[self.flight].trial

    @property
    def trait(self) -> str:
        return self.model.card.trait_name

    @property
    def date(self) -> dt.date:
        return self.found.flights[self.flight].date

    @property
    def findings(self) -> Findings:
        return self.found.findings[self.model.column][self.flight]

    @property
    def version(self) -> str:
        return self.findings.adapted or f"{self.model.card.name}/{self.model.version}"

    @property
    def description(self) -> str:
        label = f" {SIMULATED}." * self.found.simulated
        return f"Not a measurement: {self.trait} as aerotrait predicts it from imagery.{label}"

    @property
    def decimals(self) -> int:
        """One more than the workbooks show, so that few plots tie."""
        error = errors_of(self.found)[self.model.column]
        return int(np.clip(1 - np.floor(np.log10(error / 2)), 0, 12))

    def table(self, doubtful: bool) -> pd.DataFrame:
        """For every plot, its `value`, `lower` and `upper` as text, or why it is `left_out`.

        A plot that was trained on has the value of the model that never saw it.
        """
        name, shown = self.model.column, self.found.shown
        rows = shown[shown["flight"] == self.flight].set_index("plot_id")
        rows = rows.reindex(columns=[name, *(f"{name}_{end}" for end in _COLUMNS)])
        rows = rows.set_axis(["value", *_COLUMNS], axis=1)
        reasons = self._reasons(rows, doubtful)
        texts = rows[["value", "lower", "upper"]][reasons.isna()]
        if not self.model.card.trait.classes:
            texts = texts.map(f"{{:z.{self.decimals}f}}".format, na_action="ignore")
        return texts.reindex(rows.index).astype("str").assign(left_out=reasons)

    def _reasons(self, rows: pd.DataFrame, doubtful: bool) -> pd.Series:
        flagged = rows[["in_range", "in_domain"]].astype("boolean").eq(False).fillna(False)
        reasons = ("the plot is " + rows["left_out"].astype("str")).where(rows["value"].isna())
        rules = [
            (rows["value"].isna(), "the plot has no value"),
            (
                not self.model.card.metrics.has_skill,
                "the model is not clearly better than guessing",
            ),
            (flagged["in_range"], "the value is outside the trait's range"),
        ]
        if not doubtful:
            doubt = _doubt(self.findings)
            # Where most plots are unlike, it is the trial's own measurements that vouch for them.
            alone = flagged["in_domain"] & (not self.findings.unlike)
            rules += [(bool(doubt), doubt + _IF_ASKED), (alone, f"the plot is {UNLIKE}{_IF_ASKED}")]
        for applies, reason in rules:
            reasons = reasons.mask(reasons.isna() & applies, reason)
        return reasons


_COLUMNS = ("lower", "upper", "in_range", "in_domain", "left_out")


def _doubt(findings: Findings) -> str:
    """Why none of a flight's values can be taken as they stand."""
    check = findings.measured
    if check and findings.is_settled:
        scores = (check.after if findings.corrected else check.before) or {}
        if scores.get("r2", scores.get("kappa", 0)) <= 0:
            return "on this trial's measured plots, the model does no better than guessing"
        if check.corrected and not findings.corrected:
            return "this trial's measured plots call for a correction, and `recalibrate` is off"
    elif findings.unlike or (findings.outlook and not findings.outlook.is_good):
        return "the model is unproven here, until the plots in to_measure.csv are measured"
    return ""


def predictions_of(
    maps: Sequence[TraitMap],
    trials: Sequence[str],
    models: Sequence[str],
    flights: Sequence[str],
) -> list[Predicted]:
    """One for each trial and trait: of its latest flight, among those chosen if any are."""
    every = [
        Predicted(found, model, flight)
        for found in maps
        for model in found.models
        for flight in found.findings[model.column]
    ]
    every = _named(every, "trial", trials, [own.trial for own in every])
    every = _named(every, "model", models, [own.model.column for own in every])
    every = _named(every, "flight", flights, [own.flight for own in every])
    return list(_latest(every))


def _named(
    every: list[Predicted], kind: str, wanted: Sequence[str], names: list[str]
) -> list[Predicted]:
    for name in (name for name in wanted if name not in names):
        raise AerotraitError(f'No map has values of the {kind} "{name}". {suggestion(name, names)}')
    return [own for own, name in zip(every, names, strict=True) if name in wanted or not wanted]


def _latest(every: list[Predicted]) -> Iterator[Predicted]:
    for trial, trait in dict.fromkeys((own.trial, own.trait) for own in every):
        rivals = [own for own in every if (own.trial, own.trait) == (trial, trait)]
        last = max(own.date for own in rivals)
        first, *others = (own for own in rivals if own.date == last)
        if any(not own.table(True).equals(first.table(True)) for own in others):
            choices = (
                f"{own.model.column} on {own.flight} in map {own.found.plan.name}"
                for own in (first, *others)
            )
            raise AerotraitError(
                f"{trait} of trial {trial} has several values for a plot: {listing(choices)}. "
                "Choose with --model, --flights or --map."
            )
        yield first
