"""Ranks and chances, from draws of what the varieties' true values could be."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from aerotrait.settings.schema.traits import Better
from aerotrait.varieties.estimates import Estimates

LEVEL = 0.9
_SHOWN = ["plots", "plots_measured", "trials", "stability_sd"]
_SHOWN += ["plots_outside_domain", "adjusted_for_block"]
_DRAWS = (300, 4000)
_DRAWN_VALUES = 3_000_000


@dataclass(frozen=True, eq=False)
class Contest:
    """Varieties that compete for a number of places. Checks are ranked, but take no place."""

    names: pd.Index
    checks: Collection[str] = ()
    keep: float = 0.1
    """The share of the other varieties to keep, or from 1 up their number."""

    @cached_property
    def is_check(self) -> np.ndarray:
        return self.names.isin(self.checks)

    @property
    def places(self) -> int:
        entries = int((~self.is_check).sum())
        wanted = int(self.keep) if self.keep >= 1 else max(round(self.keep * entries), 1)
        return min(entries, wanted)

    def draw(self, table: pd.DataFrame, random: np.random.Generator) -> np.ndarray:
        """Draws × varieties of the true values."""
        count = int(np.clip(_DRAWN_VALUES // len(self.names), *_DRAWS))
        noise = random.standard_normal((count, len(self.names)), np.float32)
        spread = np.sqrt(table["contrast_variance"].to_numpy(float))
        return np.asarray(table["estimate"].to_numpy() + noise * spread)

    def kept(self, merits: np.ndarray) -> np.ndarray:
        """Who takes the places, in each row. A merit of minus infinity never does."""
        merits = np.where(self.is_check, -np.inf, merits)
        best = np.argpartition(-merits, max(self.places - 1, 0))[:, : self.places]
        kept = np.zeros(merits.shape, bool)
        np.put_along_axis(kept, best, True, axis=1)
        return np.asarray(kept & (merits > -np.inf))

    def standing(
        self, merit: np.ndarray, drawn: np.ndarray, known: np.ndarray, level: float = LEVEL
    ) -> pd.DataFrame:
        """`rank`, the bounds of the true rank, and `p_top`. A variety of which nothing is `known`
        has no rank, but may still be among the best."""
        table = rank_table(pd.Series(merit, self.names).where(known), [drawn], level)
        table["p_top"] = np.where(self.is_check, np.nan, self.kept(drawn).mean(axis=0))
        if self.is_check.any():
            beats = drawn > drawn[:, self.is_check].max(axis=1, keepdims=True)
            table["p_beats_checks"] = np.where(self.is_check, np.nan, beats.mean(axis=0))
        return table


def rank_table(merit: pd.Series, drawn: Iterable[np.ndarray], level: float) -> pd.DataFrame:
    """`rank`, from 1 for the highest merit, and the `rank_best` and `rank_worst` that hold the
    true rank with probability `level`. `drawn` has blocks of draws × the true merits."""
    blocks = []
    for merits in drawn:
        blocks.append(np.empty(merits.shape, np.int32))
        np.put_along_axis(blocks[-1], np.argsort(-merits), np.arange(1, len(merit) + 1), axis=1)
    ranks = np.vstack(blocks)
    ranks.sort(axis=0)
    rank, cut = merit.rank(method="min", ascending=False), int(len(ranks) * (1 - level) / 2)
    best, worst = rank.clip(upper=ranks[cut]), rank.clip(lower=ranks[-1 - cut])
    return pd.DataFrame({"rank": rank, "rank_best": best, "rank_worst": worst}).astype("Int64")


def merit_of(values: np.ndarray, better: Better | None) -> np.ndarray:
    """More is better. Unless `better` says otherwise, that is the higher value.

    >>> merit_of(np.array([70, 95]), 90).tolist()
    [-20, -5]
    """
    if better is None or isinstance(better, str):
        return -values if better == "lower" else values
    return np.asarray(-np.abs(values - better))


def expected_merit(table: pd.DataFrame, better: Better | None) -> np.ndarray:
    """An uncertain estimate that happens to lie on a target is still likely to miss it."""
    values, spread = table["estimate"].to_numpy(), np.sqrt(table["contrast_variance"].to_numpy())
    if better is None or isinstance(better, str):
        return merit_of(values, better)
    z = (values - better) / spread.clip(1e-12)
    return np.asarray(-spread * (np.sqrt(2 / np.pi) * np.exp(-(z**2) / 2) + z * (2 * ndtr(z) - 1)))


def ranked(
    found: Estimates,
    better: Better | None = None,
    checks: Collection[str] = (),
    keep: float = 0.1,
    level: float = LEVEL,
    limits: tuple[float, float] | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The rows of varieties.csv, best first. Intervals end at the trait's `limits`."""
    own, contest = found.table, Contest(found.table.index, checks, keep)
    drawn = merit_of(contest.draw(own, np.random.default_rng(seed)), better)
    known = own["known"].to_numpy(bool)
    value, deviation = own["estimate"].where(own["listed"]), np.sqrt(own["variance"])
    deviation = deviation.where(own["listed"])
    margin, (least, most) = ndtri((1 + level) / 2) * deviation, limits or (None, None)
    interval = pd.DataFrame({"estimate": value, "lower": value - margin, "upper": value + margin})
    parts = [
        interval.clip(least, most).assign(standard_error=deviation),
        own[["blue", "blue_error"]],
        own[["reliability", "reliability_measured"]].where(own["separable"], axis=0),
        contest.standing(expected_merit(own, better), drawn, known, level),
        own.filter(_SHOWN),
    ]
    table = pd.concat(parts, axis=1)
    if contest.is_check.any():
        table["percent_of_checks"] = percent_of_checks(value, contest)
    return table.sort_values("rank", kind="stable").rename_axis("variety").reset_index()


def percent_of_checks(values: pd.Series, contest: Contest) -> pd.Series:
    """Of the checks' mean. A trait that goes below zero has no such scale."""
    mean = values[contest.is_check].mean()
    return 100 * values / mean if mean > 0 and values.min() >= 0 else values * np.nan
