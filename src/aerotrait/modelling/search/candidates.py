"""The candidates of a search, and the variants of each that the inner folds choose between."""

import itertools
import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from aerotrait.core.errors import AerotraitError
from aerotrait.modelling.search.catalogue import NONE, Space, algorithms_of, learner, resamplers_of
from aerotrait.modelling.search.setups import Setup
from aerotrait.settings.schema.search import Algorithm, Range, Search, Selector, Tuning

_DEFAULT_COUNTS = (1, 2, 4, 8, 16, 32, 64)
_MOST_VARIANTS = 100_000
_COUNTING_TREES = 100


@dataclass(frozen=True)
class Variant:
    """A number of features (None for all that the selector gives) and tuned settings."""

    count: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    def describe(self) -> dict[str, Any]:
        return ({"n_features": self.count} if self.count else {}) | self.settings


@dataclass(frozen=True, eq=False)
class Candidate:
    """One group × selector × resampler × algorithm."""

    group: str
    columns: np.ndarray
    selector: Selector
    resampler: str
    algorithm: Algorithm
    path: str
    tuning: Tuning

    @property
    def parts(self) -> dict[str, str]:
        return {
            "group": self.group,
            "selector": self.selector.name,
            "resampler": self.resampler,
            "algorithm": self.algorithm.label or self.algorithm.name,
        }

    @property
    def name(self) -> str:
        group, *steps, algorithm = self.parts.values()
        return "/".join([algorithm, group, *(step for step in steps if step != NONE)])

    @property
    def space(self) -> Space:
        if self.tuning.method == "fixed":
            return {}
        space = self.algorithm.space or learner(self.algorithm.name).space
        return {key: each for key, each in space.items() if key not in self.algorithm.settings}

    @property
    def counts(self) -> list[int | None]:
        """The numbers of features to try."""
        given, width = self.selector.counts, len(self.columns)
        if self.selector.name == NONE or given == "cfs":
            return [None]
        if self.selector.name == "cfs" and given is None:
            return [None]
        return [*sorted({min(int(count), width) for count in given or (*_DEFAULT_COUNTS, width)})]

    @property
    def is_sequential(self) -> bool:
        """Whether each variant is proposed from the scores of the earlier ones."""
        return self.tuning.method == "tpe" and bool(self.space)

    @property
    def n_variants(self) -> int:
        if self.is_sequential:
            return self.tuning.trials
        return len(self.counts) * math.prod(len(grid_values(each)) for each in self.space.values())

    def grid(self) -> list[Variant]:
        values = itertools.product(*(grid_values(each) for each in self.space.values()))
        settings = [dict(zip(self.space, each, strict=True)) for each in values]
        return [Variant(count, each) for count in self.counts for each in settings]

    def as_forest(self, classify: bool) -> "Candidate":
        """The untuned forest that chooses the number of features under `choose: forest`."""
        forest = Algorithm(name="random_forest", settings={"n_estimators": _COUNTING_TREES})
        path, selector = learner(forest.name).path(classify), self.selector
        return Candidate(self.group, self.columns, selector, NONE, forest, str(path), Tuning())

    def with_count(self, count: int | None) -> "Candidate":
        counts = [count] if count else self.selector.counts
        return replace(self, selector=self.selector.model_copy(update={"counts": counts}))

    def setup(self, variant: Variant) -> Setup:
        defaults = learner(self.algorithm.name).settings
        settings = defaults | self.algorithm.settings | variant.settings
        return Setup(self.path, settings, self.algorithm.scale_target)


def is_whole(span: Range) -> bool:
    return all(isinstance(limit, int) for limit in (span.low, span.high, span.step or 1))


def grid_values(values: list[Any] | Range) -> list[Any]:
    """The values that a grid takes from a list or a range.

    >>> grid_values(Range(low=50, high=150, step=25))
    [50, 75, 100, 125, 150]
    """
    if isinstance(values, list):
        return values
    if values.step:
        steps = int((values.high - values.low) / values.step + 1e-9)
        points = values.low + values.step * np.arange(min(steps, _MOST_VARIANTS) + 1)
    else:
        spaced = np.geomspace if values.log else np.linspace
        points = spaced(values.low, values.high, values.points)
    rounded = (round(point) if is_whole(values) else float(f"{point:.6g}") for point in points)
    return list(dict.fromkeys(rounded))


def list_candidates(
    search: Search, groups: dict[str, np.ndarray], classify: bool, n_samples: int = 0
) -> list[Candidate]:
    """Every candidate, in the fixed order that breaks ties."""
    selectors = search.selectors or [Selector(name=NONE)]
    algorithms = algorithms_of(search, classify, n_samples)
    combinations = itertools.product(groups, selectors, resamplers_of(search, classify), algorithms)
    candidates = []
    for group, selector, resampler, algorithm in combinations:
        path, tuning = str(learner(algorithm.name).path(classify)), _tuning(algorithm, search)
        each = Candidate(group, groups[group], selector, resampler, algorithm, path, tuning)
        if each.n_variants > _MOST_VARIANTS:
            raise AerotraitError(
                f"The grid of {each.name} has over {_MOST_VARIANTS:,} combinations. Narrow its "
                "space, or use tuning: tpe."
            )
        candidates.append(each)
    return candidates


def _tuning(algorithm: Algorithm, search: Search) -> Tuning:
    wants_grid = algorithm.space and search.tuning.method == "fixed"
    return algorithm.tuning or (Tuning(method="grid") if wants_grid else search.tuning)
