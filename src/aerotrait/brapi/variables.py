"""A study's variables as a table: what each is called, its unit, and the values it may take."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from aerotrait.brapi.client import Record
from aerotrait.brapi.fetching import Fetched
from aerotrait.brapi.loose import items, part, text
from aerotrait.field.records.predictions import is_prediction
from aerotrait.field.tables.names import is_unit, name_key

VARIABLE, HEADING = "observationVariableDbId", "variable"
_NAME = "observationVariableName"
COLUMNS = [HEADING, _NAME, VARIABLE, "dataType", "unit", "min", "max", "categories"]


@dataclass(frozen=True)
class Scale:
    """The values that a variable may take."""

    kind: str
    """BrAPI's `dataType` in lower case, or ""."""
    low: float
    high: float
    categories: dict[str, str]
    """Each value with its label, in the server's order."""

    @classmethod
    def of(cls, row: Mapping[Any, str]) -> Self:
        """From a row of `variable_table`. Numbered categories reach from their least to most."""
        kind, categories = row["dataType"].lower(), json.loads(row["categories"] or "{}")
        scores = _numbers(categories) if kind == "ordinal" and categories else np.array([np.nan])
        low, high = _numbers([row["min"], row["max"]]) if kind != "date" else (np.nan, np.nan)
        low, high = scores.min() if np.isnan(low) else low, scores.max() if np.isnan(high) else high
        if low >= high:  # two zeros stand for no limits
            low = high = np.nan
        return cls(kind, float(low), float(high), categories)

    @property
    def classes(self) -> list[str]:
        """The categories, unless they are steps that can be averaged."""
        is_worded = self.kind != "numerical" and np.isnan(_numbers(self.categories)).any()
        is_classed = len(self.categories) > 1 and (self.kind == "nominal" or is_worded)
        return list(self.categories) if is_classed else []

    @property
    def range(self) -> list[float]:
        """Both limits, or nothing."""
        both = [] if self.classes or np.isnan(self.low + self.high) else [self.low, self.high]
        return [int(own) if own.is_integer() else own for own in both]


def variable_table(study: Fetched, headings: Mapping[str, str]) -> pd.DataFrame:
    """A row of text for each variable that holds no predictions of ours.

    Each has a heading of its own. One that is in `headings`, by its DbId, keeps that.
    """
    seen = {text(own, VARIABLE): text(own, _NAME) for own in study.observations}
    taken, rows = set(map(name_key, headings.values())), []
    for db_id, own in sorted(study.variables.items()):
        name = text(own, _NAME) or seen.get(db_id) or f"Variable {db_id}"
        if any(map(is_prediction, (name, seen.get(db_id, ""), text(own, "trait", "traitName")))):
            continue
        heading = headings.get(db_id) or (f"{name} #{db_id}" if name_key(name) in taken else name)
        taken.add(name_key(heading))
        rows.append([heading, name, db_id, *_scale(own)])
    return pd.DataFrame(sorted(rows), columns=COLUMNS, dtype="str")


def scales(variables: pd.DataFrame) -> dict[str, Scale]:
    """By heading."""
    return {row[HEADING]: Scale.of(row) for row in variables.to_dict("records")}


def _scale(variable: Record) -> list[str]:
    scale = part(variable, "scale")
    valid, name = part(scale, "validValues"), text(scale, "scaleName")
    labels = dict(map(_category, items(valid, "categories")))
    labels.pop("", None)
    return [
        text(scale, "dataType"),
        text(scale, "units") or (name if is_unit(name, "days") else ""),  # as DeltaBreed has it
        text(valid, "minimumValue") or text(valid, "min"),
        text(valid, "maximumValue") or text(valid, "max"),
        json.dumps(labels, ensure_ascii=False) if labels else "",
    ]


def _category(category: Any) -> tuple[str, str]:
    """Breedbase sends "1=none" as both the value and the label, and its observations hold "1"."""
    value, label = text(category, "value"), text(category, "label")
    if label in (value, "") and (both := re.fullmatch(r"(\w[\w.]*) ?= ?(.*)", value)):
        return both[1], both[2]
    return value, label


def _numbers(texts: Any) -> np.ndarray:
    numbers = pd.to_numeric(pd.Series(list(texts), dtype="str"), errors="coerce").to_numpy(float)
    return np.where(np.isfinite(numbers), numbers, np.nan)
