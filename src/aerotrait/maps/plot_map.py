"""A map as tables: every plot's values, and the rankings that follow from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.trial import Trial
from aerotrait.maps.ranking import rank_plots
from aerotrait.maps.relative import in_range, joint_classes, z_scores
from aerotrait.maps.scoring import Scored
from aerotrait.maps.varieties import mapped_varieties
from aerotrait.settings.plans import MapPlan
from aerotrait.tracking.card import Card
from aerotrait.tracking.packaged import PackagedModel
from aerotrait.varieties.results.frames import VarietyTables


@dataclass(frozen=True)
class MappedModel:
    column: str
    reference: str
    version: int
    packaged: PackagedModel


@dataclass(frozen=True)
class PlotMap:
    plan: MapPlan
    trials: dict[str, Trial]
    models: list[MappedModel]
    scores: dict[str, list[Scored]]
    """For each model's column, its flights."""
    pairs: list[tuple[str, str]]
    left_off: dict[str, str]
    """The models that were asked for but have no champion, each with the reason."""

    @property
    def simulated(self) -> bool:
        return self.plan.simulated or any(model.packaged.card.simulated for model in self.models)

    @cached_property
    def flights(self) -> dict[str, dict[str, str]]:
        """The tags of each flight or scene, with its `trial`. A season goes by its last flight."""
        found = {name: flight.tags for name, flight in self.plan.survey.flights.items()}
        for rows in (each.rows for scores in self.scores.values() for each in scores):
            found.setdefault(rows.flight, {**rows.tags, "trial": rows.trial.name})
        return found

    @cached_property
    def table(self) -> pd.DataFrame:
        """One row for each plot and flight. A season's values are in its last flight's rows."""
        flights = self.flights
        columns: dict[str, list[pd.DataFrame]] = {} if self.models else {f: [] for f in flights}
        for model in self.models:
            for scored in self.scores[model.column]:
                flight = scored.rows.flight
                rank = self._standings[model.column, flight]["rank"]
                own = _named(_model_columns(model.packaged.card, scored, rank), model.column)
                columns.setdefault(flight, []).append(own)
        blocks = [
            pd.concat([self._labels(f), *columns[f]], axis=1) for f in flights if f in columns
        ]
        table = pd.concat(map(_distinct, blocks), ignore_index=True)
        for first, second in self.pairs:
            z = (table[f"{first}_z"], table[f"{second}_z"])
            table[f"{first}_{second}_class"] = joint_classes(*z, (first, second))
        return self.labelled(table)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """Each model's plots, best first. One that was trained on has its out-of-fold value."""
        blocks = []
        for model in self.models:
            for scored in self.scores[model.column]:
                own = self._standings[model.column, scored.rows.flight]
                block = self._labels(scored.rows.flight).join(own.add_prefix("_"))
                block = block.dropna(subset="_rank").sort_values("_rank")
                block = block.rename(columns=lambda name: name.removeprefix("_"))
                blocks.append(
                    _distinct(
                        pd.concat(
                            [pd.Series(model.column, block.index, name="model"), block], axis=1
                        )
                    )
                )
        return self.labelled(pd.concat([pd.DataFrame(), *blocks], ignore_index=True))

    @cached_property
    def analyses(self) -> dict[str, VarietyTables]:
        """By the model's column, where the plots have varieties."""
        found = {m.column: mapped_varieties(m.packaged, self.scores[m.column]) for m in self.models}
        return {column: own for column, own in found.items() if own}

    def variety_table(self, name: str) -> pd.DataFrame:
        """One of the analyses' tables, for all the models."""
        blocks = {column: getattr(own, name) for column, own in self.analyses.items()}
        table = pd.concat(blocks or {"": pd.DataFrame()}, names=["model", None]).reset_index(
            "model"
        )
        return self.labelled(table.reset_index(drop=True))

    @cached_property
    def _standings(self) -> dict[tuple[str, str], pd.DataFrame]:
        """By the model's column and the flight."""
        return {
            (model.column, scored.rows.flight): _standing(model.packaged.card, scored)
            for model in self.models
            for scored in self.scores[model.column]
        }

    def file_stem(self, name: str, flight: str) -> str:
        return name if len(self._flights) == 1 else f"{name}.{flight}"

    @cached_property
    def _flights(self) -> set[str]:
        return set(self.table["flight"])

    def labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(simulated=True) if self.simulated and len(table) else table

    def _labels(self, flight: str) -> pd.DataFrame:
        trial = self.trials[self.flights[flight]["trial"]]
        labels = {"trial": trial.name, "plot_id": trial.plots.index, "flight": flight}
        return pd.DataFrame(labels, trial.plots.index).join(trial.plots.drop(columns="geometry"))


def _distinct(table: pd.DataFrame) -> pd.DataFrame:
    for clash in table.columns[table.columns.str.casefold().duplicated()]:
        raise AerotraitError(f'Two columns would be "{clash}". Rename the tag or the experiment.')
    return table


def _named(columns: pd.DataFrame, name: str) -> pd.DataFrame:
    return columns.rename(columns=lambda own: name if own == "value" else f"{name}_{own}")


def _model_columns(card: Card, scored: Scored, rank: pd.Series) -> pd.DataFrame:
    table = scored.shown.join(scored.extra)
    if card.trait.classes:
        table["value"] = pd.Categorical(table["value"], [*card.trait.classes], ordered=True)
    else:
        table["in_range"] = in_range(table["value"], card.trait.range)
        table["z"] = z_scores(table["value"], table["in_range"])
    return table.assign(rank=rank, left_out=scored.rows.left_out)


def _standing(card: Card, scored: Scored) -> pd.DataFrame:
    """What plots are ranked by, with their ranks. Impossible values are not ranked."""
    honest = scored.honest
    if card.trait.classes:
        # A class ranks by its expected position, from 0 for the lowest.
        chances = honest[[f"probability_{name}" for name in card.trait.classes]].to_numpy(float)
        positions = np.arange(chances.shape[1])
        value = pd.Series(chances @ positions, honest.index)
        reached, tail = chances.cumsum(axis=1), (1 - card.search.level) / 2
        lower, upper = ((reached < share).sum(axis=1) for share in (tail, 1 - tail))
        own = pd.DataFrame(
            {"value": value, "lower": value.clip(upper=lower), "upper": value.clip(lower=upper)}
        )
    else:
        possible = in_range(honest["value"], card.trait.range).fillna(False).astype(bool)
        own = honest[["value", "lower", "upper"]].where(possible, axis=0)
    better = scored.rows.trial.traits.get(card.trait_name, card.trait).better
    bounds = own["lower"], own["upper"], card.search.level
    ranks = rank_plots(own["value"], *bounds, "higher" if better is None else better)
    return ranks.join(own).join(honest["in_domain"]).join(scored.extra["measured"])
