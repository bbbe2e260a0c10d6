"""A trial's plots, and the terms of the model that their places and labels call for.

A label's part follows from how it divides the plots, and never from its name.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import linalg, sparse

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.rules import is_few, is_most
from aerotrait.varieties.design_matrix import FAMILY, FIXED, indicators
from aerotrait.varieties.surface import MOST_SEGMENTS, surface_terms

MOST_LEVELS = 6000
"""Of rows, columns and blocks together, in one trial."""
# A label whose levels each hold this share of the varieties is a replicate or a treatment.
_COMPLETE = 0.75
# A label on which a variety's plots agree by this much beyond chance describes the variety.
_DESCRIBES = 0.4
# Blanks on this share of the plots with a record are a level, such as the untreated control.
_BLANK_LEVEL = 0.15
_MOST_MAIN_PLOTS = 2000
_OWN_TERMS = ("row", "column", "variety", "error", FIXED, FAMILY)
# Fewer levels than this say too little about their variance to be taken as random.
_FEWEST_RANDOM = 4
# A field with fewer values than this cannot bear a surface.
_FEWEST_FOR_A_SURFACE = 24


@dataclass(frozen=True, eq=False)
class Layout:
    """Everything is under one index of plots."""

    variety: pd.Series
    places: pd.DataFrame | None = None
    """`field`, `row` and `column` as numbers, if there is a field map."""
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Replicates, blocks, treatments, and any other tags. Those that divide nothing are ignored."""
    stated: Collection[str] = ()
    """The labels that the user has said to be of the design."""
    by_family: bool = False
    """Whether the lines that share a block are taken to be related."""

    def take(self, kept: np.ndarray) -> "Layout":
        places = None if self.places is None else self.places[kept]
        variety = self.variety[kept]
        return Layout(variety, places, self.labels.reindex(variety.index), self.stated)

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(self.variety.unique()).sort_values()

    @cached_property
    def codes(self) -> np.ndarray:
        return self.names.get_indexer(self.variety)

    @cached_property
    def factors(self) -> dict[str, np.ndarray]:
        """The labels that belong to the design, as codes, coarsest first.

        One that repeats the places or another label does not, nor one that most plots have to
        themselves. Unless it is stated, it also has to be dealt to the varieties as if at random.
        """
        return {n: c for n, c in self._dividing.items() if n in self.stated or self._is_dealt(c)}

    @property
    def unused(self) -> list[str]:
        """The labels that divide the plots, but seem to describe the varieties."""
        return [name for name in self._dividing if name not in self.factors]

    @cached_property
    def _dividing(self) -> dict[str, np.ndarray]:
        seen, found = list(self._lines.values()), {}
        coded = {str(name): _codes(own) for name, own in self.labels.items()}
        for name, codes in sorted(coded.items(), key=lambda item: (item[1].max(), item[0])):
            repeats = any(_within(codes, own) and _within(own, codes) for own in seen)
            if _holds_several(codes) and not repeats:
                found[name] = codes
                seen.append(codes)
        return found

    def _is_dealt(self, codes: np.ndarray) -> bool:
        """Whether a variety's plots share a level little more often than any two plots do."""
        known = codes >= 0
        same, pairs, chance = (
            _pairs(own[known]) for own in (_crossed(self.codes, codes), self.codes, codes)
        )
        chance /= known.sum() * (known.sum() - 1)
        return bool(pairs and same / pairs - chance < _DESCRIBES * (1 - chance))

    @cached_property
    def families(self) -> np.ndarray | None:
        """In an augmented design, the block of each line that grows in only one."""
        for codes in reversed(self.factors.values()):
            confined = pd.Series(codes).groupby(self.codes).transform("nunique").to_numpy() == 1
            if is_most(confined.mean()) and len(np.unique(codes[~confined])) >= _FEWEST_RANDOM:
                return np.where(confined, codes, -1)
        return None

    @cached_property
    def _lines(self) -> dict[str, np.ndarray]:
        if self.places is None:
            return {}
        fields = _codes(self.places["field"])
        lines = {name: _crossed(fields, _codes(self.places[name])) for name in ("row", "column")}
        return {"field": fields, **lines}

    def terms(self, fitted: np.ndarray) -> dict[str, np.ndarray | sparse.csr_array]:
        """The columns for every plot, of a model that has values on the `fitted` ones."""
        fixed, random = self._by_part()
        fields = self._lines.get("field", np.zeros(len(fitted), int))
        surface = self._surface(fields, fitted)
        parts = [np.ones((len(fitted), 1)), *(_centred(own, fitted) for own in (fields, *fixed))]
        for name in self._lines.keys() & {"row", "column"}:
            if 0 < self._lines[name].max() < len(fitted) / 1.5:
                random[name] = self._lines[name]
        if self.by_family and self.families is not None:
            random[FAMILY] = self.families
        if (levels := sum(own.max() + 1 for own in random.values())) > MOST_LEVELS:
            raise AerotraitError(
                f"{listing(sorted(random))} have {levels:,} levels, and the limit for one trial is "
                f"{MOST_LEVELS:,}. Check those tags, or analyse the plots as several trials."
            )
        plane = np.hstack([*parts, surface.pop(FIXED, np.zeros((len(fitted), 0)))])
        return {FIXED: plane, **surface, **{n: indicators(random[n]) for n in sorted(random)}}

    def _by_part(self) -> tuple[list[np.ndarray], dict[str, np.ndarray]]:
        """Replicates and treatments are fixed. Blocks are random, within those and the fields."""
        fixed = {name: codes for name, codes in self.factors.items() if self._is_fixed(codes)}
        outer = {"field": self._lines["field"]} if self._lines else {}
        cells = _crossed(np.zeros(len(self.codes), int), *outer.values(), *fixed.values())
        random = {
            f"{first} × {second}": _crossed(fixed[first], fixed[second])
            for first, second in combinations(fixed, 2)
        }
        for name, codes in self.factors.items():
            if name not in fixed:
                nested = _crossed(cells, codes)
                random[name] = nested if _holds_several(nested) else codes
        for name, codes in fixed.items():
            # A variety's plots that share a main plot or a treatment are less than replicates.
            shared = _crossed(codes, self.codes)
            several = (np.bincount(shared + 1)[shared + 1] > 1).mean() > _COMPLETE
            if several and len(self.names) <= shared.max() < _MOST_MAIN_PLOTS:
                random[f"variety × {name}"] = shared
        useful = {
            f"{name} tag" if name in _OWN_TERMS else name: codes
            for name, codes in random.items()
            if _holds_several(codes) and not any(_within(own, codes) for own in fixed.values())
        }
        return list(fixed.values()), useful

    def _is_fixed(self, codes: np.ndarray) -> bool:
        pairs, levels = _crossed(codes, self.codes).max() + 1, codes.max() + 1
        varieties = len(np.unique(self.codes[codes >= 0]))
        return bool(levels < _FEWEST_RANDOM or pairs >= _COMPLETE * levels * varieties)

    def _surface(self, fields: np.ndarray, fitted: np.ndarray) -> dict[str, np.ndarray]:
        """Each field has a surface of its own. They share their variances and the columns' cost."""
        large = np.flatnonzero(np.bincount(fields[fitted]) >= _FEWEST_FOR_A_SURFACE)
        if self.places is None or not len(large):
            return {}
        segments = max(2, 2 * int(MOST_SEGMENTS / 2 / np.sqrt(len(large))))
        row, column = (self.places[name].to_numpy(float) for name in ("row", "column"))
        inside = [np.flatnonzero(fields == number) for number in large]
        each = [surface_terms(row[own], column[own], fitted[own], segments) for own in inside]
        if len(inside[0]) == len(fields):
            return {term: own for term, own in each[0].items() if own.any()}
        terms = {}
        for term in each[0]:
            stacked = linalg.block_diag(*(own[term] for own in each))
            terms[term] = np.zeros((len(fields), stacked.shape[1]))
            terms[term][np.concatenate(inside)] = stacked
        return {term: own for term, own in terms.items() if own.any()}


def with_blank_levels(labels: pd.DataFrame, recorded: np.ndarray) -> pd.DataFrame:
    """Labels whose blanks are a level where they are common among the `recorded` plots."""
    blank = labels[recorded].isna().mean()
    return labels.fillna(dict.fromkeys(blank.index[blank > _BLANK_LEVEL], ""))


def field_map(row: pd.Series, column: pd.Series, labels: pd.DataFrame) -> pd.DataFrame | None:
    """Places from numbered rows and columns. None if two plots share a place.

    Where the numbers start again in each field or replicate, a label that tells those apart is
    the field.
    """
    places = pd.DataFrame({"field": 0, "row": row, "column": column})
    sharing = places.groupby(["row", "column"]).size().max()
    options = [_codes(own) for _, own in labels.items()]
    options += [_crossed(*pair) for pair in combinations(options, 2)]
    options = [np.zeros(len(row), int), *(own for own in options if own.max() < 2 * sharing)]
    for codes in sorted(options, key=np.max):
        if codes.min() >= 0 and not places.assign(field=codes).duplicated().any():
            return places.assign(field=codes)
    return None


def _codes(labels: pd.Series) -> np.ndarray:
    return np.asarray(pd.factorize(labels)[0])


def _crossed(*codes: np.ndarray) -> np.ndarray:
    """Codes for the combinations, negative where any is."""
    combined = np.zeros(len(codes[0]), int)
    for own in codes:
        pairs = np.where((combined < 0) | (own < 0), np.nan, combined * (own.max() + 1) + own)
        combined = pd.factorize(pairs)[0]
    return combined


def _within(inner: np.ndarray, outer: np.ndarray) -> bool:
    """Whether each level of one lies in a single level of the other."""
    known = (inner >= 0) & (outer >= 0)
    return bool(_crossed(inner, outer).max() + 1 == len(np.unique(inner[known])))


def _pairs(codes: np.ndarray) -> float:
    sizes = np.bincount(codes).astype(float)
    return float(sizes @ (sizes - 1))


def _holds_several(codes: np.ndarray) -> bool:
    return bool(codes.max() > 0 and is_few(codes.max() / (codes >= 0).sum()))


def _centred(codes: np.ndarray, fitted: np.ndarray) -> np.ndarray:
    """Columns under which a level with no value, or a plot with no level, is an average one."""
    levels = np.unique(codes[fitted & (codes >= 0)])
    columns = (codes[:, None] == levels).astype(float)
    return np.asarray(columns - columns.any(axis=1, keepdims=True) / max(len(levels), 1))[:, 1:]
