"""An analysis as the tables that users read: varieties, trials, and the selection."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.recalling import recalled
from aerotrait.field.tables.labels import near_misses, one_spelling, spelling_keys
from aerotrait.settings.schema.selections import Aim, Selection
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.across import ALL_TRIALS, combine, linked_groups
from aerotrait.varieties.analysis import Analysis
from aerotrait.varieties.checks import apart_from_checks
from aerotrait.varieties.estimates import Estimates
from aerotrait.varieties.ranking import LEVEL, Contest, ranked
from aerotrait.varieties.selection import Decision

_FIRST = ["trial", "trait", "varieties", "plots", "plots_measured", "mean", "heritability"]
_USUAL = ["variance_variety", "variance_error", "cv_percent", "sed"]
_BY_TRIAL = ["variety", "trait", "estimate", "stability_sd"]
_LAST = ["unmeasured_by", "adjusted_for", "tags_unused", "note"]


@dataclass(frozen=True, eq=False)
class VarietyTables:
    """Trials that share no variety are in different `group`s, and each is ranked by itself."""

    analysis: Analysis
    traits: Mapping[str, Trait]
    settings: Selection
    seed: int = 0
    level: float = LEVEL

    @cached_property
    def varieties(self) -> pd.DataFrame:
        """One row for each variety and trait, best first."""
        jobs, labels = [], []
        for group, traits in enumerate(self._combined, 1):
            for trait, found in traits.items():
                own = self.traits.get(trait, Trait())
                limits = (0, len(own.classes) - 1) if own.classes else own.range
                better, keep = self.aim(trait).better, self.settings.keep
                rules = better, self.checks, keep, self.level, limits, self.seed
                jobs.append(partial(ranked, Estimates(found.table, {}), *rules))
                labels.append({"trait": trait, "group": group})
        tables = zip(recalled(jobs, portable=True), labels, strict=True)
        blocks = [_labelled(table, 1, **own) for table, own in tables]
        return pd.concat([pd.DataFrame(), *blocks], ignore_index=True)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each trial and trait, and one for the trials together."""
        together = [
            {"trial": ALL_TRIALS, "trait": trait, "group": group, **found.summary}
            for group, traits in enumerate(self._combined, 1)
            for trait, found in traits.items()
            if "variance_variety_by_trial" in found.summary
        ]
        table = pd.concat([self.analysis.summaries, pd.DataFrame(together)], ignore_index=True)
        others = table.columns.difference([*_FIRST, *_USUAL, *_LAST], sort=False)
        others = sorted(others, key=lambda name: name.startswith("variance_"))
        table = table.reindex(columns=[*_FIRST, *_USUAL, *others, *_LAST])
        counts = table.columns.intersection(["varieties", "plots", "plots_measured", "plots_saved"])
        return table.astype(dict.fromkeys(counts, "Int64"))

    @cached_property
    def by_trial(self) -> pd.DataFrame:
        """Variety × trial: each trial's own estimates. It is empty for one trial."""
        blocks = []
        for trait, trials in self._by_trait.items():
            own = {name: e.table["estimate"].where(e.table["known"]) for name, e in trials.items()}
            if len(own) > 1:
                rows = self.varieties[self.varieties["trait"] == trait]
                rows = rows.reindex(columns=_BY_TRIAL)
                blocks.append(rows.join(pd.DataFrame(own).rename(columns=_free), "variety"))
        return pd.concat([pd.DataFrame(), *blocks], ignore_index=True)

    @cached_property
    def selection(self) -> pd.DataFrame:
        """One row for each variety, best first, with its `decision`."""
        return self._by_group([own.table.reset_index() for own in self.decisions], 1)

    @cached_property
    def gain(self) -> pd.DataFrame:
        """For each trait, what keeping the selected varieties is expected to bring."""
        return self._by_group([own.gains for own in self.decisions], 0)

    @cached_property
    def to_measure(self) -> pd.DataFrame:
        """`trial`, `plot_id` and `variety` of the plots that would most improve the decision."""
        plots, count = self.analysis.unmeasured, self.settings.measure_next
        plots = plots.assign(variety=self._as_analysed(plots["variety"]))
        plots = plots.set_index(["trial", "plot_id"])
        worth = []
        for own in self.decisions:
            mine = plots[plots["variety"].isin(own.contest.names) & plots["trait"].isin(own.traits)]
            if len(mine):
                worth.append(own.to_measure(dict(iter(mine.groupby("trait")["variety"])), count))
        best = pd.concat(worth).nlargest(count).index if worth else []
        chosen = plots.index.isin(best) & ~plots.index.duplicated()
        return plots.loc[chosen, ["variety"]].reset_index()

    @cached_property
    def similar_names(self) -> pd.DataFrame:
        return pd.DataFrame(near_misses(self._names), columns=["variety", "may_be"])

    @property
    def odd_records(self) -> pd.DataFrame:
        return self.analysis.odd

    def aim(self, trait: str) -> Aim:
        """The selection's, with the trait's own `better` where the selection has none."""
        aim, own = self.settings.traits.get(trait, Aim()), self.traits.get(trait, Trait())
        return aim.model_copy(update={"better": own.better}) if aim.better is None else aim

    @cached_property
    def checks(self) -> list[str]:
        found = self._as_analysed(pd.Series(self.settings.checks, dtype="str"))
        for name in np.array(self.settings.checks)[found.isna()]:
            raise AerotraitError(f'No plot has the check "{name}". {suggestion(name, self._names)}')
        return list(found)

    def _as_analysed(self, names: pd.Series) -> pd.Series:
        return spelling_keys(names).map(self._names.set_axis(spelling_keys(self._names)))

    @cached_property
    def _names(self) -> pd.Series:
        every = (own.table.index for trials in self._by_trait.values() for own in trials.values())
        return pd.Series(sorted(set().union(*every)), dtype="str")

    @cached_property
    def _by_trait(self) -> dict[str, dict[str, Estimates]]:
        """For each trait, each trial's estimates, under one spelling of the varieties."""
        found: dict[str, dict[str, Estimates]] = {}
        if self.analysis:
            spelled = self.analysis.estimates.assign(variety=lambda t: one_spelling(t["variety"]))
            tables = spelled.set_index("variety").groupby(["trial", "trait"])
            for row in self.analysis.summaries.to_dict("records"):
                trial, trait = row.pop("trial"), row.pop("trait")
                own = tables.get_group((trial, trait)).drop(columns=["trial", "trait"])
                found.setdefault(trait, {})[trial] = Estimates(own, row)
        return found

    @cached_property
    def linked_trials(self) -> list[list[str]]:
        """The trials of each group."""
        grown: dict[str, set[str]] = {}
        for trials in self._by_trait.values():
            for name, own in trials.items():
                grown.setdefault(name, set()).update(own.table.index[own.table["known"]])
        return linked_groups(grown)

    @cached_property
    def _combined(self) -> list[dict[str, Estimates]]:
        return [
            {
                trait: apart_from_checks(combine(some), self.checks)
                for trait, trials in self._by_trait.items()
                if (some := {name: trials[name] for name in group if name in trials})
            }
            for group in self.linked_trials
        ]

    @cached_property
    def decisions(self) -> list[Decision]:
        """One for each group of trials."""
        found = []
        for traits in self._combined:
            names = pd.Index(sorted(set().union(*(own.table.index for own in traits.values()))))
            aims = {trait: self.aim(trait) for trait in traits}
            contest = Contest(names, self.checks, self.settings.keep)
            found.append(Decision(traits, aims, contest, self.seed))
        return found

    def _by_group(self, tables: list[pd.DataFrame], at: int) -> pd.DataFrame:
        if len(tables) > 1:
            tables = [_labelled(own, at, group=group) for group, own in enumerate(tables, 1)]
        return pd.concat(tables, ignore_index=True)


def _free(trial: str) -> str:
    return f"{trial} (trial)" if trial in _BY_TRIAL else trial


def _labelled(table: pd.DataFrame, at: int, **labels: object) -> pd.DataFrame:
    return pd.concat([table.iloc[:, :at].assign(**labels), table.iloc[:, at:]], axis=1)
