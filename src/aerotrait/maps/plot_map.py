"""A map as tables: every plot's values, and the rankings that follow from them."""

from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import Trial
from aerotrait.maps.findings import Findings
from aerotrait.maps.plot_values import value_columns
from aerotrait.maps.ranking import class_positions, rank_plots
from aerotrait.maps.relative import in_range, joint_classes, joint_column, z_scores
from aerotrait.maps.scoring import Scored
from aerotrait.maps.trait_map import ModelColumn, TraitMap, is_simulated
from aerotrait.maps.varieties import mapped_varieties
from aerotrait.settings.plans import MapPlan
from aerotrait.tracking.adaptation import Adaptation
from aerotrait.tracking.card import Card
from aerotrait.tracking.packaged import PackagedModel
from aerotrait.varieties.results.frames import VarietyTables


@dataclass(frozen=True)
class MappedModel(ModelColumn):
    """One that is loaded, and can predict."""

    reference: str
    packaged: PackagedModel
    kept: dict[str, Adaptation] = field(default_factory=dict)
    """By trial, the adapted version that a person chose."""


@dataclass(frozen=True)
class PlotMap:
    """A map of plots in the making. Each table is worked out when it is first asked for."""

    plan: MapPlan
    trials: dict[str, Trial]
    models: list[MappedModel]
    scores: dict[str, list[Scored]]
    """For each model's column, its flights."""
    pairs: list[tuple[str, str]]
    left_off: dict[str, str]

    @property
    def simulated(self) -> bool:
        return is_simulated(self.plan, self.models)

    @cached_property
    def result(self) -> TraitMap:
        plots = {name: trial.plots for name, trial in self.trials.items()}
        findings = {c: {s.rows.flight: _findings(s) for s in own} for c, own in self.scores.items()}
        flights = list(self.plan.survey.flights)
        return TraitMap(self.plan, self.models, self.left_off, self.table, plots, flights, findings)

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each plot and flight. A season's values are in its last flight's rows."""
        columns: dict[str, list[pd.DataFrame]] = {name: [] for name in self.plan.survey.flights}
        for model, scored, standing in self._standings:
            columns[scored.rows.flight].append(_model_columns(model, scored, standing["rank"]))
        shown = {flight: own for flight, own in columns.items() if own} or columns
        blocks = (_beside(self._labels(flight), *own) for flight, own in shown.items())
        table = pd.concat(blocks, ignore_index=True)
        for column, scores in self.scores.items():
            flight = table["trial"].map({each.rows.trial.name: each.rows.flight for each in scores})
            elsewhere = "scored on its whole season, in the row of flight " + flight
            reason = f"{column}_left_out"
            table[reason] = table[reason].fillna(elsewhere.where(table[column].isna()))
        for pair in self.pairs:
            first, second = (table[f"{column}_z"] for column in pair)
            table[joint_column(pair)] = joint_classes(first, second, pair)
        return self._labelled(table)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each model's plots, best first. One that was trained on has its out-of-fold value."""
        blocks = [pd.DataFrame()]
        for model, scored, standing in self._standings:
            labels = self._labels(scored.rows.flight)
            block = _beside(pd.DataFrame({"model": model.column}, labels.index), labels, standing)
            blocks.append(block.dropna(subset="rank").sort_values("rank"))
        return self._labelled(pd.concat(blocks, ignore_index=True))

    @cached_property
    def analyses(self) -> dict[str, VarietyTables]:
        """By the model's column, where the plots have varieties."""
        found = {m.column: mapped_varieties(m.packaged, self.scores[m.column]) for m in self.models}
        return {column: own for column, own in found.items() if own}

    @cached_property
    def learning_curves(self) -> pd.DataFrame:
        """The accuracy to expect for some numbers of measured plots, by model and flight."""
        rows = [
            {"model": column, "flight": each.rows.flight, "source": curve.source, **point}
            for column, scores in self.scores.items()
            for each in scores
            if (curve := each.findings.learning_curve)
            for point in curve.points
        ]
        return self._labelled(pd.DataFrame(rows))

    def variety_table(self, name: str) -> pd.DataFrame:
        """One of the analyses' tables, for all the models."""
        blocks = {column: getattr(own, name) for column, own in self.analyses.items()}
        table = pd.concat(blocks or {"": pd.DataFrame()}, names=["model", None])
        return self._labelled(table.reset_index("model").reset_index(drop=True))

    @cached_property
    def _standings(self) -> list[tuple[MappedModel, Scored, pd.DataFrame]]:
        return [(m, s, _standing(m.card, s)) for m in self.models for s in self.scores[m.column]]

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(simulated=True) if self.simulated and len(table) else table

    def _labels(self, flight: str) -> pd.DataFrame:
        return self._trial_labels[self.plan.survey.flights[flight].trial].assign(flight=flight)

    @cached_property
    def _trial_labels(self) -> dict[str, pd.DataFrame]:
        return {
            name: pd.DataFrame(
                {"trial": name, "plot_id": own.plots.index, "flight": ""}, own.plots.index
            ).join(own.plots.drop(columns="geometry"))
            for name, own in self.trials.items()
        }


def _findings(scored: Scored) -> Findings:
    return scored.findings.model_copy(update={"to_measure": list(scored.to_measure) or None})


def _beside(*parts: pd.DataFrame) -> pd.DataFrame:
    table = pd.concat(parts, axis=1)
    for clash in table.columns[table.columns.str.casefold().duplicated()]:
        raise AerotraitError(f'Two columns would be "{clash}". Rename the tag or the experiment.')
    return table


def _model_columns(model: MappedModel, scored: Scored, rank: pd.Series) -> pd.DataFrame:
    card, name = model.card, model.column
    table, values = scored.shown.join(scored.extra), value_columns(scored.values)
    if card.trait.classes:
        for own in (table, values):
            own["value"] = pd.Categorical(own["value"], [*card.trait.classes], ordered=True)
    else:
        table["in_range"] = in_range(values["value"], card.trait.range)
        table["z"] = z_scores(values["value"], table["in_range"])
    table = table.assign(rank=rank, left_out=scored.left_out)
    table = table.rename(columns=lambda own: name if own == "value" else f"{name}_{own}")
    return pd.concat([table, values.add_prefix(f"{name}_")], axis=1)


def _standing(card: Card, scored: Scored) -> pd.DataFrame:
    """What plots are ranked by, with their ranks. Impossible values are not ranked."""
    honest = scored.values
    if card.trait.classes:
        # A class ranks by its expected position, from 0 for the lowest.
        value, chances = class_positions(honest, card.trait.classes)
        reached, tail = chances.cumsum(axis=1), (1 - card.search.level) / 2
        lower, upper = ((reached < share).sum(axis=1) for share in (tail, 1 - tail))
        bounds = {"lower": value.clip(upper=lower), "upper": value.clip(lower=upper)}
        own = pd.DataFrame({"value": value, **bounds})
    else:
        possible = in_range(honest["value"], card.trait.range).fillna(False).astype(bool)
        own = honest[["value", "lower", "upper"]].where(possible, axis=0)
    better = scored.rows.trial.traits.get(card.trait_name, card.trait).better
    ranks = rank_plots(own["value"], own["lower"], own["upper"], card.search.level, better)
    return ranks.join(own).join(honest["in_domain"]).join(scored.extra["measured"])
