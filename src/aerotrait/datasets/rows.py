"""The features of flights or scenes as the rows that a model sees, in training and in scoring."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from aerotrait.core.errors import about, listing
from aerotrait.core.wording import counted
from aerotrait.datasets.flight_features import feature_columns
from aerotrait.datasets.trial import Trial
from aerotrait.features.coverage import is_covered
from aerotrait.features.season.columns import FlightTables, as_flown, enough_season
from aerotrait.features.season.lining import course_of, odd_lines
from aerotrait.features.season.odd_flights import Flown
from aerotrait.features.season.position import season_positions
from aerotrait.settings.plans import Scene
from aerotrait.settings.schema.flights import Flight
from aerotrait.settings.schema.season import Season, SeasonAxis
from aerotrait.settings.schema.trials import Exclusion

log = logging.getLogger(__name__)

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
    gaps: pd.Series | None = None
    """In a season: what each plot that some flights exclude is excluded from."""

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
        left_out = _left_out(covered, _excluded(trial, flight.exclude))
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


def season_flights(
    trial: Trial, flights: Mapping[str, Flight], tables: Mapping[str, pd.DataFrame], season: Season
) -> Flown:
    """Each flight's position and features up to the cut-off, with none for excluded plots."""
    flown = {}
    for name, day in season_days(trial, flights, season).items():
        table = tables[name][feature_columns(tables[name])].copy()
        with about(f"Flight {name}"):
            table.loc[table.index.isin(trial.excluded(flights[name].exclude))] = float("nan")
        flown[name] = day, table
    return flown


def season_rows(
    trial: Trial,
    flights: Mapping[str, Flight],
    tables: Mapping[str, pd.DataFrame],
    axis: SeasonAxis,
    columns: Sequence[str] | None = None,
) -> Rows:
    """Each plot's season. Name `columns` to insist on them; the default is all there are."""
    flown = season_flights(trial, flights, tables, axis)
    with about(f"Trial {trial.name}"):
        course = course_of(flown, axis, columns)
        for line in odd_lines(course.odd):
            log.warning("%s", line)
        features = course.features({name: table for name, (_, table) in flown.items()}, columns)
    tags = [flights[name].tags.items() for name in flown]
    shared = {tag: value for tag, value in tags[0] if all((tag, value) in own for own in tags)}
    gaps = _gaps(trial, {name: flights[name] for name in course.days})
    left_out = _left_out(enough_season(features, axis), _excluded(trial), gaps)
    kept = [flown[name] for name in course.days]
    if columns is not None and axis.line_up:
        for line in (*course.lines(), *_seldom_seen(kept, left_out, axis)):
            log.warning("Trial %s: %s", trial.name, line)
    return Rows(trial, list(flown)[-1], shared, features, left_out, as_flown(kept, axis), gaps)


def _gaps(trial: Trial, flights: Mapping[str, Flight]) -> pd.Series:
    names: dict[str, list[str]] = {}
    for name, flight in flights.items():
        for plot, text in _excluded(trial, flight.exclude, name).items() if flight.exclude else ():
            names.setdefault(plot, []).append(text)
    texts = {plot: f"{EXCLUDED} from flight {listing(own, 3)}" for plot, own in names.items()}
    return pd.Series(texts, dtype="str")


def _seldom_seen(flown: FlightTables, left_out: pd.Series, axis: SeasonAxis) -> Iterator[str]:
    days = as_flown([(day, t.notna().any(axis=1).to_frame("seen")) for day, t in flown], axis) > 0
    seen = days.sum(axis=1)
    is_seldom = (seen < axis.min_share * seen.median()) | ~days.iloc[:, -1]
    if len(few := seen.index[is_seldom & left_out.isna()]):
        yield (
            f"The values of {counted(len(few), 'plot')} ({listing(few, 5)}) lack the last flight "
            "or several others, and are less sure than their intervals say."
        )


def narrowed_season(rows: Rows, columns: Sequence[str], axis: SeasonAxis) -> Rows:
    """A season with only these columns, which alone decide the plots that are left out."""
    features = rows.features[list(columns)]
    left_out = _left_out(enough_season(features, axis), _excluded(rows.trial), rows.gaps)
    return replace(rows, features=features, left_out=left_out)


def _excluded(trial: Trial, also: Exclusion | None = None, text: str = EXCLUDED) -> dict[str, str]:
    """The text for each excluded plot, and after it the user's reason, if there is one."""
    why = trial.reasons(also)
    return {own: f"{text} ({why[own]})" if own in why else text for own in trial.excluded(also)}


def _left_out(
    covered: pd.Series, excluded: dict[str, str], gaps: pd.Series | None = None
) -> pd.Series:
    reason = pd.Series(gaps, index=covered.index, dtype="str").fillna(UNCOVERED)
    return reason.mask(covered).mask(covered.index.isin(excluded), pd.Series(excluded, dtype="str"))
