"""A model as the report sees it: its card, its place in the registry, and how it did on maps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from aerotrait.maps.findings import Findings
from aerotrait.maps.trait_map import TraitMap
from aerotrait.tracking.card import Card

_FAR_LESS_SKILL = 0.2


@dataclass(frozen=True)
class Standing:
    """One version of a model, and its place in the registry and on the maps."""

    card: Card
    version: int
    champion: int | None
    pinned: bool
    decisions: dict[int, str]
    """What was decided about this version, and about the one last trained."""
    maps: list[str] = field(default_factory=list)
    flights: list[tuple[str, Findings]] = field(default_factory=list)
    trials: dict[str, str] = field(default_factory=dict)
    """The trial of each of those flights."""
    parcels: list[bool] = field(default_factory=list)
    """For each of its means of a parcel, whether that is mostly outside the domain."""
    simulated_flights: bool = False
    reaches: dict[str, float] = field(default_factory=dict)
    """For each mapped trial, how far the usual plot's interval reaches on its least sure flight."""

    @property
    def simulated(self) -> bool:
        return self.card.simulated or self.simulated_flights

    @property
    def knows_varieties_by_heart(self) -> bool:
        """Whether it does far worse on varieties that it never saw."""
        nested, new = self.card.metrics.nested, self.card.metrics.new_varieties
        return bool("skill" in new and new["skill"] < nested["skill"] - _FAR_LESS_SKILL)

    @property
    def is_simulated_on_real(self) -> bool:
        return bool(self.card.simulated and self.maps and not self.simulated_flights)

    @property
    def checks(self) -> list[dict[str, Any]]:
        """How the mapped values did on each new flight that has enough measured plots to tell."""
        settled = [(own.measured, own.corrected) for _, own in self.flights if own.is_settled]
        found = (own.after if corrected else own.before for own, corrected in settled if own)
        return list(filter(None, found))

    def within(self, trials: Collection[str]) -> "Standing":
        """With only what was found on these trials."""
        flights = [(name, own) for name, own in self.flights if self.trials[name] in trials]
        reaches = {trial: own for trial, own in self.reaches.items() if trial in trials}
        return replace(self, flights=flights, reaches=reaches, parcels=[])

    def on(self, maps: Iterable[TraitMap]) -> "Standing":
        """With what was found on those of the maps that have this version."""
        flights: list[tuple[str, Findings]] = []
        reaches: dict[str, float] = {}
        names, trials, parcels, simulated = [], {}, [], False
        for found in maps:
            # NAME and NAME/3 may be one version, whose plots count once.
            column = next((m.column for m in found.models if m.card.digest == self.card.digest), "")
            if not column:
                continue
            names.append(found.plan.name)
            simulated |= found.plan.simulated
            # Another map may have the same flight, with or without a correction.
            known = dict(flights)
            for flight, own in found.findings[column].items():
                if known.get(flight) != own:
                    label = f"{flight} on map {found.plan.name}" if flight in known else flight
                    flights.append((label, own))
                    trials[label] = found.flights[flight].trial
            parcels += [] if found.of_plots else list(found.unlike_means(column))
            if found.of_plots and f"{column}_upper" in found.table:
                widths = found.shown[f"{column}_upper"] - found.shown[f"{column}_lower"]
                for name, width in widths.groupby(found.table["flight"]).median().dropna().items():
                    trial = found.flights[str(name)].trial
                    reaches[trial] = max(width / 2, reaches.get(trial, 0))
        placed = replace(self, maps=names, flights=flights, trials=trials, parcels=parcels)
        return replace(placed, reaches=reaches, simulated_flights=simulated)
