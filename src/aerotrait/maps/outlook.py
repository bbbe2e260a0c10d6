"""Whether the ranking and the level of an unmeasured trial can be trusted, from held-out trials."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from pydantic import BaseModel
from scipy.special import bdtr, stdtrit

from aerotrait.core.wording import UNLIKE, amount, counted, score
from aerotrait.modelling.results.metrics import Metrics, Scores

Ranking = Literal["good", "rough", "poor"]

_FEWEST_PLOTS = 10
_USEFUL_R = 0.5
# On Fisher's scale. A few trials can agree by chance, and real seasons differ by more than this.
_LEAST_SPREAD = 0.2
# In standard deviations of the trait within a trial.
_TOLERATED_LEVEL = 0.5
# Coverage varies from trial to trial even where the level holds.
_COVERAGE_SLACK, _SIGNIFICANCE = 0.1, 0.05
_UNKNOWN = "Whether this trial's ranking, level or intervals can be trusted is not known: "
_RANKINGS = {"good": "can be trusted", "rough": "is a rough guide", "poor": "cannot be trusted"}
_LEVELS = {True: "can be trusted", False: "cannot be trusted", None: "is untested"}


class Outlook(BaseModel):
    """What can be trusted on a trial that a model never saw. None is not known."""

    ranking: Ranking | None = None
    level: bool | None = None
    intervals: bool | None = None
    summary: str

    @property
    def is_good(self) -> bool:
        return self.ranking == "good" and bool(self.level) and self.intervals is not False


def outlook(
    metrics: Metrics, share: float, unit: str, year: str | None = None, unlike: bool = False
) -> Outlook:
    """For a trial of some `year`, which may be `unlike` the training plots.

    `share` is that of the plots which the intervals are meant to hold.
    """
    if metrics.new_trials is None:
        return Outlook(summary=f"{_UNKNOWN}the model was trained before aerotrait tested that.")
    trials = [own for own in metrics.new_trials.values() if own["n_plots"] >= _FEWEST_PLOTS]
    if len(trials) < 2:
        return Outlook(
            summary=f"{_UNKNOWN}the model could not be tested on two trials that it had not seen."
        )
    years = {own.get("year", at) for at, own in enumerate(trials)}
    seasons = len(years) if len(years) > 1 else len(trials)
    doubt = f"this one is {UNLIKE}" if unlike else ""
    if len(years) == 1 and year not in years:
        doubt = "they were all of one year"
    rs = np.array([own.get("r", 0.0) for own in trials])
    ranking, level = _ranking(rs, seasons), _level_holds(trials, seasons)
    intervals, off = _intervals_hold(trials, share), max(own["level_error"] for own in trials)
    figures = [
        f"r was {score(rs.min())} to {score(rs.max())} (mean {score(rs.mean())})",
        f"the level was off by up to {amount(off, unit)}",
    ]
    if intervals is False:
        least = min(own.get("coverage", 1) for own in trials)
        figures.append(f"the {share:.0%} intervals held as few as {least:.0%} of the plots")
    caveat = f"; but {doubt}" if doubt and (ranking == "good" or level) else ""
    if doubt:
        ranking = "rough" if ranking == "good" else ranking
        level, intervals = (None if own else own for own in (level, intervals))
    link = "but" if (ranking != "poor" and not level) or (ranking == "poor" and level) else "and"
    summary = (
        f"The ranking {_RANKINGS[ranking]}, {link} the level {_LEVELS[level]}: on "
        f"{counted(len(trials), 'trial')} that the model had not seen, "
        f"{', '.join(figures[:-1])}, and {figures[-1]}{caveat}."
    )
    return Outlook(ranking=ranking, level=level, intervals=intervals, summary=summary)


def _ranking(rs: np.ndarray, seasons: int) -> Ranking:
    """Good if 19 new trials in 20 would reach a useful r, and rough if the average one does."""
    z = np.arctanh(rs.clip(-0.999, 0.999))
    spread = max(z.std(ddof=1), _LEAST_SPREAD) * np.sqrt(1 + 1 / seasons)
    if np.tanh(z.mean() - stdtrit(seasons - 1, 0.95) * spread) >= _USEFUL_R:
        return "good"
    return "rough" if rs.mean() >= _USEFUL_R and rs.min() > 0 else "poor"


def _level_holds(trials: Sequence[Scores], seasons: int) -> bool | None:
    """Whether nine new trials in ten would be off by little, against how their plots differ."""
    error, sd = (np.sqrt(np.mean([t[key] ** 2 for t in trials])) for key in ("level_error", "sd"))
    return bool(stdtrit(seasons - 1, 0.95) * error < _TOLERATED_LEVEL * sd)


def _intervals_hold(trials: Sequence[Scores], share: float) -> bool | None:
    """No trial is covered clearly less often than the intervals claim."""
    known = [(own["coverage"], own["n_plots"]) for own in trials if "coverage" in own]
    short = (
        held < share - _COVERAGE_SLACK and bdtr(round(held * n), n, share) < _SIGNIFICANCE
        for held, n in known
    )
    return not any(short) if known else None
