"""A trial's plots and validated records: the `validate` stage, and reading what it stored."""

import datetime as dt
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import geopandas as gpd
import pandas as pd

from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.datasets.field_layout import grid_places, plot_layout
from aerotrait.datasets.slipped_records import without_slips
from aerotrait.field.plots.layer import centres_m, excluded_ids, has_shapes, in_metres, read_plots
from aerotrait.field.plots.tags import plot_tags
from aerotrait.field.records.matching import is_repeated, match_to_flights, once_per_plot
from aerotrait.field.records.measurements import Records, read_records
from aerotrait.field.tables.ids import id_keys
from aerotrait.settings import paths
from aerotrait.settings.plans import Survey, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.traits import Trait
from aerotrait.settings.schema.trials import Exclusion
from aerotrait.settings.schema.trials import Trial as TrialSettings
from aerotrait.varieties.layout import Layout

_TABLES = {"table": "records.parquet", "unused": "unused.parquet", "tags": "tags.parquet"}
_CHECKS = "checks.json"


@dataclass(frozen=True)
class Trial:
    name: str
    settings: TrialSettings
    traits: dict[str, Trait]
    plots: gpd.GeoDataFrame
    """By plot ID, with the tags from the layer and the field books."""
    records: Records
    project: ProjectFolder

    def excluded(self, also: Exclusion | None = None) -> set[str]:
        """The plots that the trial leaves out, and `also` those of a flight."""
        wanted = filter(None, (self.settings.exclude, also))
        return set().union(*(excluded_ids(self.settings.plots, each) for each in wanted))

    def reasons(self, also: Exclusion | None = None) -> dict[str, str]:
        """Why they are left out, for the plots whose exclusion says so."""
        found = {}
        for own in filter(None, (also, self.settings.exclude)):
            spelled = dict(zip(id_keys(list(own.reasons)), own.reasons.values(), strict=True))
            ids = sorted(excluded_ids(self.settings.plots, own)) if spelled else []
            for plot, key in zip(ids, id_keys(ids), strict=True):
                if why := own.reasons.get(plot) or spelled.get(key):
                    found[plot] = why
        return found

    def measurements(self, trait: str) -> pd.DataFrame:
        return self.records.table[self.records.table["trait"] == trait]

    def sources(self, trait: str, values: pd.Series) -> pd.Series:
        """Where each plot's value is written: its record of that value, or else its last."""
        records = self.measurements(trait)
        last = (records["value"] == records["plot_id"].map(values)).sort_values(kind="stable").index
        return records.loc[last].groupby("plot_id")["source"].last().reindex(values.index)

    @cached_property
    def layout(self) -> Layout:
        return plot_layout(self.plots, self.records.table)

    @cached_property
    def places(self) -> pd.DataFrame:
        """Each plot's centre in metres, or without shapes its place in the grid, and its tags."""
        found = centres_m(self.plots) if has_shapes(self.plots) else grid_places(self.plots)
        return found.join(pd.DataFrame(self.plots.drop(columns="geometry")))

    def is_repeated(self, trait: str) -> bool:
        stated = self.traits[trait].repeated
        return is_repeated(self.measurements(trait)) if stated is None else stated

    def matched(
        self, trait: str, flights: Mapping[str, Flight] | None, within_days: int
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A trait's value for each plot and flight, or for each plot, and the records left over."""
        dates = None if flights is None else tuple((n, own.date) for n, own in flights.items())
        return self._match(trait, dates, within_days, self.traits[trait].repeated)

    def near(self, trait: str, date: dt.date, within_days: int) -> pd.DataFrame:
        """Each plot's value from the records that are dated near a day."""
        return self._match(trait, (("", date),), within_days, True)[0].drop(columns="flight")

    def undated(self, trait: str) -> pd.DataFrame:
        """Each plot's value from the records that have no date."""
        return self._match(trait, None, 0, None, only_undated=True)[0]

    def _match(
        self,
        trait: str,
        dates: tuple[tuple[str, dt.date], ...] | None,
        within_days: int,
        repeated: bool | None,
        only_undated: bool = False,
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """Worked out once, since a map asks for the same on each of its flights."""
        if (key := (trait, dates, within_days, repeated, only_undated)) not in self._matches:
            records, classes = self.measurements(trait), bool(self.traits[trait].classes)
            records = records[records["date"].isna()] if only_undated else records
            self._matches[key] = (
                once_per_plot(records, classes)
                if dates is None
                else match_to_flights(records, dict(dates), within_days, classes, repeated)
            )
        matched, unused = self._matches[key]
        return matched.copy(deep=False), unused.copy(deep=False)

    @cached_property
    def _matches(self) -> dict[object, tuple[pd.DataFrame, pd.DataFrame]]:
        return {}


Trials = Mapping[str, Trial]


def plot_side_m(trials: Iterable[Trial]) -> float | None:
    """The side of a square as large as the usual plot, if any has a shape."""
    areas = [in_metres(own.plots.geometry).area for own in trials if has_shapes(own.plots)]
    return round(float(pd.concat(areas).median()) ** 0.5, 3) if areas else None


def load_trial(
    project: ProjectFolder, plan: TrialPlan, plots: gpd.GeoDataFrame | None = None
) -> Trial:
    """A trial's data. Its records are validated now unless the stage has done that already."""
    plots = read_plots(plan.trial.plots) if plots is None else plots
    records = _stored(project, plan) or _validated(project, plan, plots)
    tagged = plots.set_index("plot_id").assign(**records.tags.set_index("plot_id"))
    return Trial(plan.name, plan.trial, plan.traits, tagged, records, project)


def load_trials(project: ProjectFolder, *surveys: Survey) -> Trials:
    plans = {name: plan for survey in surveys for name, plan in survey.trials.items()}
    return {name: load_trial(project, plan) for name, plan in plans.items()}


def validate_trial(project: ProjectFolder, plan: TrialPlan) -> Records:
    """Validate the records and store them, so that how they came about is said only once."""
    plots = read_plots(plan.trial.plots)
    excluded_ids(plan.trial.plots, plan.trial.exclude)
    records = _validated(project, plan, plots)
    with replacing(project / paths.VALIDATED / plan.name) as draft:
        for field, file in _TABLES.items():
            write_parquet(getattr(records, field), draft / file)
        write_json({"plan": project.digest(plan), "checks": records.checks}, draft / _CHECKS)
    return records


def _validated(project: ProjectFolder, plan: TrialPlan, plots: gpd.GeoDataFrame) -> Records:
    """The records, with the tags of every plot."""
    suites = project / paths.EXPECTATIONS if (project / paths.EXPECTATIONS).is_dir() else None
    records = read_records(plan.trial, plan.traits, plots, suites, plan.flight_years)
    layer = pd.DataFrame(plots.drop(columns="geometry")).set_index("plot_id")
    tags = plot_tags(plan.trial, layer, records.tags.set_index("plot_id"))
    tagged = plots.set_index("plot_id").assign(**tags)
    if not has_shapes(tagged):
        grid_places(tagged)  # refuses two plots in one place
    records = without_slips(records, tagged, plan.traits, plan.trial.trust)
    return replace(records, tags=tags.reset_index())


def _stored(project: ProjectFolder, plan: TrialPlan) -> Records | None:
    folder = project / paths.VALIDATED / plan.name
    stored = read_json(folder / _CHECKS) if (folder / _CHECKS).exists() else {}
    if stored.get("plan") != project.digest(plan):
        return None
    tables = {field: read_parquet(folder / file) for field, file in _TABLES.items()}
    return Records(**tables, checks=stored["checks"])
