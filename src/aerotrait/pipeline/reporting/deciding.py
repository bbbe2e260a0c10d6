"""What the top of the page is made of: the varieties' data, and what to do next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.tables import read_output, read_parquet
from aerotrait.core.wording import counted
from aerotrait.datasets.trial import Trial
from aerotrait.field.records.readings import UNUSED_COLUMNS
from aerotrait.maps.trait_map import TraitMap
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.report.boards import board_data
from aerotrait.report.choices import Choice, choice_of
from aerotrait.report.chores import Chore, plots_to_distrust, plots_to_measure, typing_errors
from aerotrait.report.layers import Layer, layers_of
from aerotrait.report.rankings import Group, Ranking
from aerotrait.report.shelf import Shelf
from aerotrait.report.trial_data import trial_data, varieties_of
from aerotrait.settings import paths
from aerotrait.settings.plans import AnalysisPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.varieties.results.slips import record_lines


@dataclass(frozen=True)
class Deciding:
    project: ProjectFolder
    trials: Mapping[str, Trial]
    maps: Sequence[TraitMap]
    rankings: Sequence[Ranking]

    @property
    def about(self) -> str:
        """The size of the season."""
        flown = [own.flights for own in self.maps]
        flown += [own.flights for own in AnalysisPlan.read_all(self.project)]
        dates = sorted({flight.date for own in flown for flight in own.values()})
        parts = [counted(sum(len(own.plots) for own in self.trials.values()), "plot")]
        if dates:
            span = f"{dates[0]} to {dates[-1]}" if dates[1:] else dates[0]
            parts.append(f"seen on {counted(len(dates), 'date')}, {span}")
        return ", ".join(parts) if self.trials else ""

    @property
    def choices(self) -> list[Choice]:
        return [choice_of(own, at) for at, own in enumerate(self._groups) if own.ranking.decides]

    @property
    def data(self) -> dict[str, Any]:
        """For the page's scripts. A name without data is left out."""
        boards = [board_data(own, self._varieties) for own in self._groups]
        trials = [
            trial_data(trial, self._layers, *(self._season(name, t) for t in ("curves", "dates")))
            for name, trial in self.trials.items()
            if any(name in own.trials for own in self._groups)
        ]
        return {name: own for name, own in {"boards": boards, "trials": trials}.items() if own}

    def chores(self, shelf: Shelf) -> list[tuple[Chore, Path | None]]:
        """Each list of plots, with the file that it is saved in unless it is empty."""
        if not self.trials:
            return []
        seen = {name: own for name in self.trials if len(own := self._season(name, "plots"))}
        found = [
            plots_to_distrust(self._layers, seen, self._varieties),
            typing_errors(self._odd, self.unused, self._varieties),
            plots_to_measure(self.rankings, self.maps, self._varieties),
        ]
        simulated = self.project.is_simulated(*(own.settings for own in self.trials.values()))
        return [(o, shelf.table(o.name, o.rows, simulated) if len(o.rows) else None) for o in found]

    @property
    def cautions(self) -> list[str]:
        """Those of the analyses, but for what the list of typing errors or a longer one has."""
        listed = {line for odd in self._odd for line in record_lines(odd)}
        said = (line for own in analysed(self.project).values() for line in own["cautions"])
        lines = [line for line in dict.fromkeys(said) if line not in listed]
        return [own for own in lines if not any(it.startswith(f"{own[:-1]}, ") for it in lines)]

    @cached_property
    def unused(self) -> pd.DataFrame:
        text = ("experiment", "trial", *UNUSED_COLUMNS)
        return read_output(self.project / paths.UNUSED_RECORDS, text)

    @cached_property
    def _odd(self) -> list[pd.DataFrame]:
        files = [paths.TRIALS / name / paths.ANALYSIS / "odd.parquet" for name in self.trials]
        stored = (self.project / file for file in (*files, paths.DOUBTFUL))
        ranked = [own.found.odd_records for own in self.rankings]
        return ranked + [read_parquet(file) for file in stored if file.exists()]

    @cached_property
    def _groups(self) -> list[Group]:
        return [group for ranking in self.rankings for group in ranking.groups]

    @cached_property
    def _layers(self) -> list[Layer]:
        return [own for found in self.maps if found.of_plots for own in layers_of(found).values()]

    @cached_property
    def _varieties(self) -> dict[str, pd.Series]:
        return {name: varieties_of(trial) for name, trial in self.trials.items()}

    def _season(self, trial: str, table: str) -> pd.DataFrame:
        if not (file := self.project / paths.TRIALS / trial / f"{table}.csv").exists():
            return pd.DataFrame()
        return read_output(file, ("plot_id", "variety", "date", "trait"))
