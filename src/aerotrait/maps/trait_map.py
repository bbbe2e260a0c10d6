"""A map's results as one value, and the files that hold it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from pathlib import Path
from typing import Any, Self

import geopandas as gpd
import pandas as pd
import pyogrio

from aerotrait.core.files import read_json, write_json
from aerotrait.core.rules import is_few
from aerotrait.core.tables import write_csv, write_layers
from aerotrait.datasets.field_layout import outlines
from aerotrait.maps.findings import Findings
from aerotrait.maps.plot_values import one_value
from aerotrait.maps.relative import joint_column
from aerotrait.maps.units import per_area
from aerotrait.settings import paths
from aerotrait.settings.plans import MapPlan, SceneMapPlan, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.tracking.card import CONTENT, Card
from aerotrait.tracking.resolved import copy_of_model

PARCELS = "parcels"


@dataclass(frozen=True)
class ModelColumn:
    """A version of a model, and the name that its columns have on a map."""

    column: str
    version: int
    card: Card

    def origin(self) -> dict[str, Any]:
        card = self.card
        return {
            "model": card.name,
            "version": self.version,
            "trait": card.trait_name,
            "unit": card.trait.unit,
            "level": card.search.level,
            "digest": card.digest,
            "data_digest": card.data_digest,
            "git_commit": card.commit,
        }


def is_simulated(plan: MapPlan | SceneMapPlan, models: Sequence[ModelColumn]) -> bool:
    return plan.simulated or any(model.card.simulated for model in models)


@dataclass(frozen=True)
class TraitMap:
    """Models applied to plots on some flights, or to parcels on some scenes."""

    plan: MapPlan | SceneMapPlan
    models: Sequence[ModelColumn]
    left_off: dict[str, str]
    """The models that were asked for but have no champion, each with the reason."""
    table: pd.DataFrame
    """One row for each plot and flight, or for each parcel and day."""
    plots: Mapping[str, gpd.GeoDataFrame]
    """Each trial's, by ID and with their tags. Parcels are under `PARCELS`."""
    sources: list[str]
    """The flights or the scenes."""
    findings: dict[str, dict[str, Findings]] = field(default_factory=dict)
    """On a map of plots: by the model's column and the flight."""

    @property
    def of_plots(self) -> bool:
        return isinstance(self.plan, MapPlan)

    @property
    def flights(self) -> Mapping[str, Flight]:
        """Those of a map of plots, where a scene stands as a flight."""
        return self.plan.survey.flights if isinstance(self.plan, MapPlan) else {}

    @property
    def simulated(self) -> bool:
        return is_simulated(self.plan, self.models)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The columns of the models that have joint classes."""
        return [own for own in permutations(self.findings, 2) if joint_column(own) in self.table]

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The `table` as people see it, with one value for each plot and model."""
        return one_value(self.table, [model.column for model in self.models])

    @cached_property
    def outlines(self) -> dict[str, gpd.GeoSeries]:
        """The `plots` as they are drawn."""
        return {name: outlines(own) for name, own in self.plots.items()}

    def unlike_means(self, column: str) -> pd.Series:
        """For each mean of a parcel, whether most of its pixels are outside the domain."""
        return is_few(self.table[f"{column}_in_domain_share"].dropna())

    def file_stem(self, column: str, flight: str) -> str:
        several = self.of_plots and self.table["flight"].nunique() > 1
        return f"{column}.{flight}" if several else column

    def write(self, folder: Path) -> None:
        """Write plots.csv and plots.gpkg, or parcels.csv and parcels.gpkg, and map.json."""
        stem, sources = _names(self.plan)
        write_csv(self.table, folder / f"{stem}.csv")
        write_layers(self._layers(stem), folder / f"{stem}.gpkg")
        plans = (*_trials(self.plan).values(), self.plan)
        about = {
            "simulated": self.simulated,
            "models": {model.column: self._about(model) for model in self.models},
            "left_off": self.left_off,
            sources: self.sources,
            "inputs": {path: d for plan in plans for path, d in plan.inputs.items()},
        }
        write_json(about, folder / paths.ABOUT_MAP)

    @classmethod
    def read(
        cls,
        project: ProjectFolder,
        plan: MapPlan | SceneMapPlan,
        plots: Mapping[str, gpd.GeoDataFrame],
    ) -> Self:
        """A project's map, with those of the trials' `plots` that it covers.

        Its own outlines, which the files repeat for every flight or day, are not read.
        """
        folder, (stem, sources) = project / paths.MAPS / plan.name, _names(plan)
        # The GeoPackage has its text exactly, which the CSV guards against spreadsheets.
        about, file = read_json(folder / paths.ABOUT_MAP), folder / f"{stem}.gpkg"
        table = pd.concat(
            pyogrio.read_dataframe(file, layer=name, read_geometry=False, use_arrow=True)
            for name, _ in pyogrio.list_layers(file)
        )
        models, findings = [], {}
        for column, own in about["models"].items():
            card = Card.read(copy_of_model(project, own["model"], own["digest"]) / CONTENT)
            models.append(ModelColumn(column, own["version"], card))
            findings[column] = {k: Findings(**found) for k, found in own.get("flights", {}).items()}
        own_plots = {name: plots[name] for name in _trials(plan)}
        return cls(plan, models, about["left_off"], table, own_plots, about[sources], findings)

    def _about(self, model: ModelColumn) -> dict[str, Any]:
        card = model.card
        about = model.origin() | {"nested": card.metrics.nested}
        if not self.of_plots:
            per = per_area(card.trait.unit)
            return about | card.tags() | {"total_unit": per and per[0]}
        found = self.findings[model.column].items()
        return about | {"flights": {name: own.model_dump(exclude_none=True) for name, own in found}}

    def _layers(self, stem: str) -> dict[str, gpd.GeoDataFrame]:
        """One layer, or one for each trial where their coordinate systems differ."""
        plain = self.table.astype(dict.fromkeys(self.table.select_dtypes("category"), "str"))
        layers = {}
        for name, rows in plain.groupby("trial", sort=False) if self.of_plots else [(stem, plain)]:
            shapes = self.plots[str(name)].geometry
            layers[str(name)] = gpd.GeoDataFrame(
                rows, geometry=shapes[rows[shapes.index.name]].array
            )
        first, *others = layers.values()
        alike = all(other.crs == first.crs for other in others)
        return {stem: pd.concat(layers.values())} if alike else layers


def _trials(plan: MapPlan | SceneMapPlan) -> dict[str, TrialPlan]:
    return plan.survey.trials if isinstance(plan, MapPlan) else {}


def _names(plan: MapPlan | SceneMapPlan) -> tuple[str, str]:
    """What the rows of a map are, and what they were seen on."""
    return ("plots", "flights") if isinstance(plan, MapPlan) else (PARCELS, "scenes")
