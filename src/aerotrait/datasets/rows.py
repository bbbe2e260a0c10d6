"""The features of flights or scenes as the rows that a model sees, in training and in scoring."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.core.errors import about
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.trial import Trial
from aerotrait.features.coverage import is_covered
from aerotrait.features.season.columns import as_flown, enough_season, season_features
from aerotrait.features.season.position import season_positions
from aerotrait.settings.plans import Scene
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.season import Season, SeasonAxis

EXCLUDED = "excluded"
UNCOVERED = "not covered by usable pixels"


@dataclass(frozen=True)
class Rows:
    """One row for each plot of a trial, by plot ID."""

    trial: Trial
    flight: str
    """The flight or scene, or the last flight of a season."""
    tags: dict[str, str]
    features: pd.DataFrame
    left_out: pd.Series
    """Why a plot can be neither trained on nor scored; missing for the others."""
    own: pd.DataFrame
    """What the flights themselves gave, whatever the model uses. A season has each flight's
    columns at that flight's own position, as in `vi_ndvi_mean_d203`, and nothing interpolated."""

    def values_of(self, matched: pd.DataFrame) -> pd.Series:
        """Each plot's measurement, from what `Trial.matched` gives."""
        own = matched[matched["flight"] == self.flight] if "flight" in matched else matched
        return own.set_index("plot_id")["value"].reindex(self.features.index)


def flight_rows(
    trial: Trial, name: str, flight: Flight, table: pd.DataFrame, columns: Sequence[str]
) -> Rows:
    covered = table[columns].notna().any(axis=1)
    if not isinstance(flight, Scene):
        covered &= is_covered(table, flight.layers(), columns)
    with about(f"Flight {name}"):
        left_out = _left_out(covered, trial.excluded(flight.exclude))
    return Rows(
        trial, name, flight.tags, table[list(columns)], left_out, table[feature_columns(table)]
    )


def season_days(trial: Trial, flights: Mapping[str, Flight], season: Season) -> dict[str, float]:
    """The position in the season of each of a trial's flights, up to the cut-off."""
    dates = [flight.date for flight in flights.values()]
    with about(f"Trial {trial.name}"):
        days = season_positions(dates, trial.settings.sown, season, trial.settings.weather)
    placed = zip(flights, days, strict=True)
    return {name: day for name, day in placed if season.cutoff is None or day <= season.cutoff}


def season_rows(
    trial: Trial,
    flights: Mapping[str, Flight],
    tables: Mapping[str, pd.DataFrame],
    axis: SeasonAxis,
    columns: Sequence[str] | None = None,
) -> Rows:
    """Each plot's season. Name `columns` to insist on them; the default is all there are."""
    days = season_days(trial, flights, axis)
    seen = []
    for name, day in days.items():
        table = tables[name][feature_columns(tables[name])].copy()
        with about(f"Flight {name}"):
            table.loc[table.index.isin(trial.excluded(flights[name].exclude))] = float("nan")
        seen.append((day, table))
    with about(f"Trial {trial.name}"):
        features = season_features(seen, axis, columns)
    tags = [flights[name].tags.items() for name in days]
    shared = {tag: value for tag, value in tags[0] if all((tag, value) in own for own in tags)}
    left_out = _left_out(enough_season(features, axis), trial.excluded())
    return Rows(trial, list(days)[-1], shared, features, left_out, as_flown(seen, axis))


def narrowed_season(rows: Rows, columns: Sequence[str], axis: SeasonAxis) -> Rows:
    """A season with only these columns, which alone decide the plots that are left out."""
    features = rows.features[list(columns)]
    left_out = _left_out(enough_season(features, axis), rows.trial.excluded())
    return replace(rows, features=features, left_out=left_out)


def _left_out(covered: pd.Series, excluded: set[str]) -> pd.Series:
    reason = pd.Series(None, index=covered.index, dtype="str")
    return reason.mask(~covered, UNCOVERED).mask(covered.index.isin(excluded), EXCLUDED)
