"""The features of a flight that is a table: its columns of numbers, but for design and traits."""

import datetime as dt
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from aerotrait.core.digests import array_digest, code_digest, digest_of
from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.trait_copies import copies
from aerotrait.datasets.trial import Trial
from aerotrait.features.coverage import layer_of
from aerotrait.features.table_names import feature_names, is_own, is_recognised
from aerotrait.field.flight_table import FlightTable, read_flight_table
from aerotrait.field.tables import headings
from aerotrait.field.tables.names import name_key, split_unit
from aerotrait.field.tables.notation import rough_numbers
from aerotrait.settings.feature_names import FeatureName, valid_column, valid_columns
from aerotrait.settings.schema.trials import FeatureTable

DESIGN = "of the design"
BY_HAND = "seemingly measured by hand"
WORDS = "not plain numbers"
UNCHANGING = "the same for a plot on every flight"
_FEWEST_COUNTED = 10


@dataclass(frozen=True)
class TableFlight:
    features: pd.DataFrame
    """For every plot of the trial, as `extract_features` gives them from mosaics."""
    names: dict[str, str]
    """The feature that each column became."""
    left_out: dict[str, str]
    """The other columns of numbers, each with what it is."""
    strangers: list[str]

    @property
    def covered(self) -> int:
        return int(self.features[feature_columns(self.features)].notna().any(axis=1).sum())

    def naming(self) -> str:
        pairs = (own if own == name else f"{own} as {name}" for own, name in self.names.items())
        return f"Features: {listing(pairs, 30)}."

    def lines(self) -> Iterator[str]:
        """What is not used."""
        for why in dict.fromkeys(self.left_out.values()):
            names = [name for name, own in self.left_out.items() if own == why]
            yield f"Not a feature, being {why}: {listing(names, 30)}."
        if self.strangers:
            yield f"Not among the trial's plots: {listing(self.strangers)}."

    def review(self) -> dict[str, Any]:
        counts = {"plots": len(self.features), "covered": {"table": self.covered}, "masks": []}
        return counts | {"features": self.names, "left_out": self.left_out}


def table_flight(trial: Trial, settings: FeatureTable, date: dt.date) -> TableFlight:
    """Read a flight's table. A plot that it lacks has no values.

    All the trial's records are looked at, to find copies of them. That can only take away a
    column that would predict them perfectly, so it cannot flatter the accuracy of a model.
    """
    project, records = trial.project, trial.records.table[["plot_id", "date", "trait", "value"]]
    key = digest_of(
        [
            project.digest(settings),
            project.input_digests(settings),
            str(date),
            list(trial.plots.index),
        ],
        [project.digest(trial.settings), trial.traits, code_digest(__name__)],
        array_digest(pd.util.hash_pandas_object(records, index=False).to_numpy()),
    )
    file = project.cache / "features" / f"{key}.parquet"
    if file.exists() and (said := file.with_suffix(".json")).exists():
        return TableFlight(read_parquet(file).set_axis(trial.plots.index), *read_json(said))
    found = _read(trial, settings, date)
    write_parquet(found.features, file)
    write_json([found.names, found.left_out, found.strangers], file.with_suffix(".json"))
    return found


def _read(trial: Trial, settings: FeatureTable, date: dt.date) -> TableFlight:
    _require_sown(trial, settings, date)
    read = read_flight_table(settings, date, trial.plots.index.to_series(), trial.project.cache)
    shares = [
        name for name in valid_columns(read.headings).values() if any(map(is_own, read.headings))
    ]
    names = feature_names([name for name in read.headings if name not in shares])
    # Where an index is expected, a stray word is an error to be named.
    names = {own: n for own, n in names.items() if is_recognised(n) or read.holds_numbers(own)}
    left_out = _by_heading(trial, read, names, exported=bool(shares))
    numbers = read.numbers([own for own in (*names, *shares) if own not in left_out])
    numbers = numbers.reindex(trial.plots.index)
    left_out |= {
        own: WORDS for own in names if own not in {*numbers, *left_out} and read.is_filled(own)
    }
    left_out |= _by_values(trial, read, numbers.drop(columns=shares, errors="ignore"), names)
    kept = {own: str(name) for own, name in names.items() if own in numbers and own not in left_out}
    if not kept:
        reasons = listing(f"{name} is {why}" for name, why in left_out.items())
        raise AerotraitError(
            f"{read.table.sheet.place} has no features for this flight"
            f"{f': {reasons}' if reasons else ''}. Remove the flight, or name its `columns`."
        )
    features = numbers[list(kept)].rename(columns=kept)
    valid = _valid_shares(features, numbers)
    return TableFlight(pd.concat([features, valid], axis=1), kept, left_out, read.strangers)


def _by_heading(
    trial: Trial, read: FlightTable, names: dict[str, FeatureName], exported: bool
) -> dict[str, str]:
    """A column that the user has named under `columns` is only refused as a trait."""
    traits = dict(_trait_headings(trial))
    books = (trial.settings.plots, *trial.settings.records)
    tags = {_key(heading) for own in books for heading in (*own.id, *own.tags.values())}
    found = {}
    for own, name in names.items():
        if exported and is_own(own):
            continue
        if trait := traits.get(_key(own)):
            found[own] = f"the trait {trait}"
        elif read.settings.columns or is_recognised(name):
            continue
        elif _key(own) in tags or headings.is_design(own):
            found[own] = DESIGN
        elif not {*headings.BY_HAND, *traits}.isdisjoint(headings.words_of(own)):
            found[own] = BY_HAND
    return found


def _trait_headings(trial: Trial) -> Iterator[tuple[str, str]]:
    for name, trait in trial.traits.items():
        in_books = (own for book in trial.settings.records for own in book.columns.get(name, ()))
        yield from ((_key(heading), name) for heading in (name, trait.column or name, *in_books))


def _key(heading: str) -> str:
    return name_key(split_unit(heading)[0])


def _by_values(
    trial: Trial, read: FlightTable, numbers: pd.DataFrame, names: dict[str, FeatureName]
) -> dict[str, str]:
    unknown = [own for own in numbers if not is_recognised(names[own])]
    found = {}
    if not read.settings.columns:
        once = read.unchanging([own for own in numbers if not is_own(own)])
        found = {own: UNCHANGING for own, repeated in once.items() if repeated or own in unknown}
        found |= {own: DESIGN for own in unknown if _counts(numbers[own])}
    # Without a green band beside it, BLUE is more likely a breeder's estimate.
    if not any("green" in own.lower() for own in numbers):
        unknown = [*unknown, *(own for own in numbers if "blue" in own.lower())]
    for (trait, _), records in trial.records.table.groupby(["trait", "date"], dropna=False):
        values = records.set_index("plot_id")["value"]
        found |= dict.fromkeys(copies(numbers, values, unknown), f"a copy of the trait {trait}")
    return found


def _counts(column: pd.Series) -> bool:
    """Whether it numbers the rows or the plots."""
    steps = column.dropna().sort_values().diff().dropna()
    return (
        len(steps) >= _FEWEST_COUNTED and steps.nunique() == 1 and steps.iloc[0] in range(1, 1000)
    )


def _require_sown(trial: Trial, settings: FeatureTable, date: dt.date) -> None:
    """A flight's date follows from the days in its table, and must change when the sowing does."""
    for name, values in settings.where.items():
        if name_key(name) in headings.DAYS_AFTER_SOWING and (sown := trial.settings.sown):
            days = rough_numbers(pd.Series(values))
            if (days - (date - sown).days).abs().min() > 1:
                raise AerotraitError(
                    f"Its {name} is {listing(values)}, but {date} is {(date - sown).days} days "
                    f"after the trial's sowing on {sown}. Correct one of those dates."
                )


def _valid_shares(features: pd.DataFrame, given: pd.DataFrame) -> pd.DataFrame:
    """Those that we exported with the features. Otherwise a plot with a value is wholly valid."""
    shares = {}
    for layer, columns in features.columns.groupby(features.columns.map(layer_of)).items():
        name, seen = valid_column(str(layer)), features[columns].notna().any(axis=1)
        shares[name] = given[name].fillna(0) if name in given else seen.astype(float)
    return pd.DataFrame(shares)
