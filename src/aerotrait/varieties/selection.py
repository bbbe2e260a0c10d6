"""The decision: an index of several traits, culling limits, and the varieties to keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr

from aerotrait.core.errors import AerotraitError
from aerotrait.settings.schema.selections import Aim
from aerotrait.varieties.estimates import Estimates
from aerotrait.varieties.ranking import LEVEL, Contest, expected_merit, merit_of, percent_of_checks

KEEP, BORDERLINE, DROP, CHECK, UNTESTED = "keep", "borderline", "drop", "check", "no data"
# The chance of truly deserving a place from which a variety is a clear keep, or no clear drop.
_LIKELY, _POSSIBLE = 0.5, 0.25
_GAINS = ["trait", "gain", "lower", "upper", "mean_selected", "mean_candidates", "mean_checks"]


@dataclass(frozen=True, eq=False)
class Decision:
    """Errors are taken as independent between traits."""

    estimates: Mapping[str, Estimates]
    aims: Mapping[str, Aim]
    contest: Contest
    seed: int = 0

    @cached_property
    def traits(self) -> dict[str, pd.DataFrame]:
        """A variety that lacks a trait could have any of its values."""
        tables = {}
        for trait, found in self.estimates.items():
            own = found.table.reindex(self.contest.names)
            spread, level = own["genetic_variance"].mean(), (own["estimate"] - own["effect"]).mean()
            prior = {"estimate": level, "contrast_variance": spread, "genetic_variance": spread}
            tables[trait] = own.fillna(prior).assign(known=own["known"].eq(True))
        return tables

    @cached_property
    def _drawn(self) -> dict[str, np.ndarray]:
        random = np.random.default_rng(self.seed)
        return {trait: self.contest.draw(own, random) for trait, own in self.traits.items()}

    def _weight(self, trait: str) -> float:
        """Per unit of the trait. The weights add up to one."""
        share = self.aims[trait].weight / (sum(self.aims[name].weight for name in self.traits) or 1)
        return float(share / self.traits[trait]["genetic_variance"].mean() ** 0.5)

    def merits(self, trait: str) -> pd.DataFrame:
        """By variety, what the trait adds to the index at a weight of one, and its `variance`."""
        own, better = self.traits[trait], self.aims[trait].better
        merit, genetic = expected_merit(own, better), own["genetic_variance"].mean()
        # Of a distance from a target, the mean square less the square of the mean.
        variance = own["contrast_variance"] + merit_of(own["estimate"].to_numpy(), better) ** 2
        variance = (variance - merit**2).clip(0)
        return pd.DataFrame({"merit": merit / genetic**0.5, "variance": variance / genetic})

    def _fails(self, trait: str, values: Any) -> Any:
        # No value compares with the NaN that stands for a missing limit.
        least, most = np.array([self.aims[trait].min, self.aims[trait].max], float)
        return (values < least) | (values > most)

    @cached_property
    def standing(self) -> pd.DataFrame:
        """By variety, best first. Those that fail a limit come after all that pass."""
        contest, aims, traits = self.contest, self.aims, self.traits.items()
        known = pd.DataFrame({t: own["known"] for t, own in traits})
        failed = pd.DataFrame({t: self._fails(t, own["estimate"]) for t, own in traits}) & known
        culled = np.any([self._fails(t, own) for t, own in self._drawn.items()], axis=0)
        index: Any = sum(self._weight(t) * expected_merit(own, aims[t].better) for t, own in traits)
        drawn = sum(self._weight(t) * merit_of(self._drawn[t], aims[t].better) for t in known)
        tested = known.any(axis=1).to_numpy()
        limited = [t for t in known if aims[t].min is not None or aims[t].max is not None]
        far = 2 * np.ptp(drawn) + 1
        passed = tested & ~failed.any(axis=1).to_numpy()
        table = contest.standing(index - far * ~passed, drawn - far * culled, tested)
        if culled.any():
            chance = contest.kept(np.where(culled, -np.inf, drawn)).mean(axis=0)
            table["p_top"] = np.where(contest.is_check, np.nan, chance)
        selected = contest.kept(np.where(passed, index, -np.inf)[None])[0]
        verdicts = {
            CHECK: contest.is_check,
            UNTESTED: ~tested,
            KEEP: selected & (table["p_top"] >= _LIKELY) & known[limited].all(axis=1),
            BORDERLINE: selected | (table["p_top"] >= _POSSIBLE),
        }
        table.insert(0, "decision", np.select([*verdicts.values()], [*verdicts], DROP))
        table.insert(1, "selected", selected)
        table.insert(2, "index", np.where(tested, index - index[self._entries].mean(), np.nan))
        table["fails"], table["lacks"] = _named(failed), _named(~known)
        return table.sort_values("rank", kind="stable").rename_axis("variety")

    @cached_property
    def table(self) -> pd.DataFrame:
        """The `standing`, with each trait's values."""
        table, contest = self.standing.copy(), self.contest
        for trait, own in self.traits.items():
            if trait in (*table.columns, "variety", "group"):
                raise AerotraitError(
                    f'"{trait}" names a column of the selection. Rename the trait.'
                )
            table[trait] = value = own["estimate"].where(own["known"])
            table[f"{trait}_gain"] = value - own["estimate"][self._entries].mean()
            if contest.is_check.any():
                table[f"{trait}_percent_of_checks"] = percent_of_checks(value, contest)
        return table

    @property
    def _entries(self) -> np.ndarray:
        return ~self.contest.is_check | self.contest.is_check.all()

    @cached_property
    def gains(self) -> pd.DataFrame:
        """For each trait: by how much the selected varieties should exceed all the candidates."""
        chosen, rows = self.table["selected"].reindex(self.contest.names).to_numpy(), []
        for trait, own in self.traits.items() if chosen.any() else ():
            drawn, values = self._drawn[trait], own["estimate"]
            gains = drawn[:, chosen].mean(axis=1) - drawn[:, self._entries].mean(axis=1)
            lower, upper = np.quantile(gains, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
            kept, mean = values[chosen].mean(), values[self._entries].mean()
            checks = values[self.contest.is_check & own["known"]].mean()
            rows.append((trait, kept - mean, lower, upper, kept, mean, checks))
        return pd.DataFrame(rows, columns=_GAINS)

    def to_measure(self, unmeasured: Mapping[str, pd.Series], count: int) -> pd.Series:
        """The plots whose measurement should most improve the decision, each with how much.

        `unmeasured` has, for each trait, the variety of each plot that lacks it. A measurement is
        worth the most where it can move a variety across the cut (the expected value of sample
        information). A second plot of a variety adds less than the first.
        """
        table = self.table.reindex(self.contest.names)
        plots = pd.concat(unmeasured.values())
        plots = plots[~plots.index.duplicated() & plots.isin(table.index[~self.contest.is_check])]
        moves = pd.Series(0.0, plots.index)
        for trait, varieties in unmeasured.items():
            own = self.traits[trait]
            open_ = (own["reliability_all"] - own["reliability"]).clip(0) * own["genetic_variance"]
            each = self._weight(trait) ** 2 * open_ / varieties.value_counts()
            moves += varieties.map(each).reindex(plots.index).fillna(0)
        cut = table["index"][table["selected"]].min()
        distance = plots.map((table["index"].fillna(0) - cut).abs())
        moves = moves[moves > 0].sort_values(ascending=False, kind="stable")
        total = moves.groupby(plots).cumsum()
        worth = _worth(total, distance[moves.index]) - _worth(total - moves, distance[moves.index])
        worth = worth.groupby(plots).cummin() * plots.map(table["fails"].eq(""))[moves.index]
        return worth[worth > 0].sort_values(ascending=False, kind="stable").head(count)


def _worth(variance: pd.Series, distance: pd.Series) -> pd.Series:
    deviation = np.sqrt(variance.clip(1e-12))
    z = distance / deviation
    return deviation * (np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi) - z * ndtr(-z))


def _named(flags: pd.DataFrame) -> list[str]:
    names = flags.columns.to_numpy()
    return [", ".join(names[row]) for row in flags.to_numpy()]


def changes(before: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """The varieties whose decision or place among the selected differs. Both are by variety."""
    columns = ["decision", "selected", "rank"]
    both = now[columns].join(before[columns].add_suffix("_before"), how="outer")
    both = both.fillna({"decision": "gone", "decision_before": "absent"})
    moved = both["selected"].eq(True) != both["selected_before"].eq(True)
    both = both[moved | (both["decision"] != both["decision_before"])]
    return both.sort_values("rank").astype({"rank": "Int64", "rank_before": "Int64"})
