"""The maps of plots that the `score` stage stored, read back as layers for the report."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd
import pyogrio

from aerotrait.core.files import read_json
from aerotrait.datasets.trial import Trial
from aerotrait.maps.relative import joint_classes
from aerotrait.pipeline.reporting.models import Standings
from aerotrait.report.verdicts import NO_SKILL, check_of
from aerotrait.report.viewer import Layer
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan
from aerotrait.settings.schema.flights import Flight
from aerotrait.tracking.card import Card

Trials = Mapping[str, Trial]

_UNLIKE = "This flight is unlike the training data: the intervals do not hold."
_SIDES = "High and Low are above and below this field's mean prediction."


@dataclass(frozen=True)
class StoredMap:
    """A map of plots, as the `score` stage left it."""

    plan: MapPlan
    standings: Standings
    trials: Trials

    @cached_property
    def about(self) -> dict[str, Any]:
        return dict(read_json(paths.MAPS / self.plan.name / "map.json"))

    @cached_property
    def rows(self) -> dict[str, pd.DataFrame]:
        """Each flight's table. The GeoPackage has its text exactly, which the CSV guards."""
        file = paths.MAPS / self.plan.name / "plots.gpkg"
        table = pd.concat(
            pyogrio.read_dataframe(file, layer=name, read_geometry=False, use_arrow=True)
            for name, _ in pyogrio.list_layers(file)
        )
        return {
            flight: own.set_index("plot_id").reindex(self.trials[trial].plots.index)
            for (trial, flight), own in table.groupby(["trial", "flight"], sort=False)
        }

    def card(self, column: str) -> Card:
        model = self.about["models"][column]
        return self.standings[model["model"], model["version"]].card

    @cached_property
    def layers(self) -> dict[tuple[str, str], Layer]:
        """By column and flight: each model's, and each pair's joint classes."""
        found = {
            (column, flight): self._layer(column, flight)
            for column, model in self.about["models"].items()
            for flight in model["flights"]
        }
        for (first, second), flight in itertools.product(self.pairs, self.rows):
            if (first, flight) in found and (second, flight) in found:
                joint = _joint(found[first, flight], found[second, flight])
                found[joint.column, flight] = joint
        return found

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        columns = next(iter(self.rows.values())).columns
        both = itertools.permutations(self.about["models"], 2)
        return [(a, b) for a, b in both if f"{a}_{b}_class" in columns]

    def _layer(self, column: str, flight: str) -> Layer:
        card, model = self.card(column), self.about["models"][column]
        found = model["flights"][flight]
        note = (
            f"{card.name} version {model['version']}. Nested validation: {card.metrics.accuracy}."
        )
        if check := check_of(found, card):
            note += f" This flight: {check}."
        warning = "" if found["intervals_hold"] else _UNLIKE
        return Layer(
            *(self.plan.name, column, self.plan.survey.flights[flight].trial, flight),
            rows=self.rows[flight],
            classes=list(card.trait.classes or ()),
            note=note,
            simulated=self.about["simulated"],
            unit=card.trait.unit,
            level=card.search.level,
            warning=warning if card.metrics["nested"]["has_skill"] else f"A weak model. {NO_SKILL}",
        )


def _joint(first: Layer, second: Layer) -> Layer:
    empty = pd.Series(dtype=float)
    return replace(
        first,
        column=f"{first.column}_{second.column}_class",
        classes=list(joint_classes(empty, empty, (first.column, second.column)).cat.categories),
        ordered=False,
        unit="",
        level=None,
        note=_SIDES,
        warning=first.warning or second.warning,
    )


def latest_first(layers: Sequence[Layer], flights: Mapping[str, Flight]) -> list[list[Layer]]:
    """The layers in tiers: each column's latest flight of each trial, then the one before, ..."""
    series: dict[tuple[str, str, str], list[Layer]] = {}
    for layer in sorted(layers, key=lambda own: flights[own.flight].date):
        series.setdefault((layer.map, layer.column, layer.trial), []).insert(0, layer)
    return [list(filter(None, tier)) for tier in itertools.zip_longest(*series.values())]
