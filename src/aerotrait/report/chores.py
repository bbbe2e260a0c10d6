"""What to do next: plots to distrust, records to look at again, and plots to measure."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from aerotrait.core.errors import listing
from aerotrait.core.rules import is_most
from aerotrait.core.wording import number
from aerotrait.datasets.rows import EXCLUDED
from aerotrait.maps.trait_map import TraitMap
from aerotrait.report.layers import Layer
from aerotrait.report.rankings import Ranking
from aerotrait.varieties.results.slips import MISTYPED

MOST_LISTED = 2000
COLUMNS = ["trial", "plot_id", "variety", "why"]
_KEY = ["trial", "plot_id"]
_UNLIKE = "looks unlike the plots that the model learned from"


@dataclass(frozen=True)
class Chore:
    name: str
    """Of its file."""
    title: str
    advice: str
    none: str
    """What to say if there is no such plot."""
    rows: pd.DataFrame
    """Of `COLUMNS`, most pressing first."""


def plots_to_distrust(
    layers: Sequence[Layer], seen: Mapping[str, pd.DataFrame], varieties: Mapping[str, pd.Series]
) -> Chore:
    """`seen` has each trial's plots.csv: a row for each plot and date that gave values."""
    doubts = [own for layer in layers if not layer.pair for own in _doubts(layer)]
    flights = Counter(trial for trial, _ in {(own.trial, own.flight) for own in layers})
    reasons = [*_by_reason(doubts, max(flights.values(), default=0))]
    reasons += [_unseen(trial, own, varieties[trial].dropna().index) for trial, own in seen.items()]
    advice = "Look at them in the pictures, and measure or exclude those that matter."
    none = "No plot stands out." if layers or seen else "No flight was analysed."
    rows = _by_plot(reasons, varieties)
    return Chore("plots_to_distrust", "Plots to distrust", advice, none, rows)


def _doubts(layer: Layer) -> Iterator[pd.DataFrame]:
    rows, name = layer.rows, layer.column
    why = rows[f"{name}_left_out"].astype("str").mask(layer.stands_in)
    unplanned = [own for own in why.dropna().unique() if own.partition(" (")[0] != EXCLUDED]
    found = {f"has no value: it is {own}": why == own for own in unplanned}
    # The trait's verdict speaks for a flight on which most plots are unlike.
    if not is_most((unlike := rows[f"{name}_in_domain"].eq(False))[rows[name].notna()].mean()):
        found[_UNLIKE] = unlike
    if not layer.classes:
        found["is predicted outside the possible range"] = rows[f"{name}_in_range"].eq(False)
        miss = (rows[f"{name}_measured"].astype(float) - rows[name]).abs()
        width = rows[f"{name}_upper"] - rows[f"{name}_lower"]
        if not layer.warning:
            found["was measured far from what the flights suggest"] = miss > width
    for reason, chosen in found.items():
        plots = rows.loc[chosen.fillna(False).astype(bool), _KEY]
        yield plots.assign(reason=reason, column=name, flight=layer.flight)


def _by_reason(doubts: Sequence[pd.DataFrame], n_flights: int) -> Iterator[pd.DataFrame]:
    """One sentence for each plot and reason, which names the traits and flights."""
    if not any(map(len, doubts)):
        return
    found = pd.concat(doubts).groupby([*_KEY, "reason"], sort=False)[["column", "flight"]]
    table = found.agg(lambda names: listing(dict.fromkeys(names), 3)).reset_index()
    where = table["column"] + (", on " + table["flight"] if n_flights > 1 else "")
    yield table.assign(why="It " + table["reason"] + " (" + where + ").")


def _unseen(trial: str, rows: pd.DataFrame, ids: pd.Index) -> pd.DataFrame:
    """The plots that are missing on dates on which most were seen."""
    values = rows.set_index(["plot_id", "date"]).drop(columns=["variety", "day"])
    seen = values.select_dtypes("number").notna().any(axis=1).unstack(fill_value=False)
    seen = seen.reindex(ids, fill_value=False)
    missed = ~seen.loc[:, is_most(seen.mean())]
    missed = missed[missed.any(axis=1)]
    why = [f"It was not seen on {listing(missed.columns[own], 3)}." for own in missed.to_numpy()]
    return pd.DataFrame({"trial": trial, "plot_id": missed.index, "why": why})


def typing_errors(
    odd: Iterable[pd.DataFrame], unused: pd.DataFrame, varieties: Mapping[str, pd.Series]
) -> Chore:
    """From the `odd` records of every screening, and the `unused` records."""
    gone = unused[unused["reason"] == MISTYPED].assign(left_out=True)
    gone = gone.assign(value=gone["value"].astype(float))
    rows = pd.concat([gone, *(own for own in odd if len(own))], ignore_index=True)
    rows = rows.reindex(columns=[*_KEY, "trait", "source", "value", "expected", "left_out"])
    rows = rows.sort_values("left_out", ascending=False, kind="stable")
    rows = rows.drop_duplicates([*_KEY, "trait", "value"])
    rows["why"] = [_slip(row) for _, row in rows.iterrows()]
    advice = (
        "Check it against the field notes. If it is right, add the plot to the trial's “trust”."
    )
    none = "No record looks mistyped."
    listed = _by_plot([rows], varieties, most_first=False)
    return Chore("suspected_typing_errors", "Suspected typing errors", advice, none, listed)


def _slip(row: pd.Series) -> str:
    expected = "far from the other plots"
    if pd.notna(row["expected"]):
        expected = f"where about {number(row['expected'])} is expected"
    fate = "It was left out" if row["left_out"] else "It still counts"
    return f"{row['trait']} is {row['value']:g}, {expected}. {fate} ({row['source']})."


def plots_to_measure(
    rankings: Sequence[Ranking],
    maps: Sequence[TraitMap],
    varieties: Mapping[str, pd.Series],
) -> Chore:
    """Those of each selection, and of each map."""
    parts = []
    for ranking in (own for own in rankings if own.decides and len(own.found.to_measure)):
        lacking = ranking.found.to_measure[_KEY].merge(ranking.found.analysis.unmeasured)
        parts.append(_to_measure(lacking, f"to firm up selection {ranking.name} as it is saved"))
    for found in maps:
        asked = pd.DataFrame(
            [
                (found.flights[flight].trial, plot, model.card.trait_name)
                for model in found.models
                for flight, own in found.findings[model.column].items()
                for plot in own.to_measure or ()
            ],
            columns=[*_KEY, "trait"],
        )
        parts.append(_to_measure(asked, f"to check and correct map {found.plan.name}"))
    advice = "Fill in the to_measure.csv of the selection or map, add it, and run again."
    none = "No further measurement is suggested."
    rows = _by_plot(parts, varieties)
    return Chore("plots_to_measure", "Plots to measure next", advice, none, rows)


def _to_measure(rows: pd.DataFrame, purpose: str) -> pd.DataFrame:
    traits = rows.drop_duplicates().groupby(_KEY, sort=False)["trait"].agg(list).reset_index()
    return traits.assign(why=[f"Measure {listing(own)}, {purpose}." for own in traits["trait"]])


def _by_plot(
    parts: Sequence[pd.DataFrame], varieties: Mapping[str, pd.Series], most_first: bool = True
) -> pd.DataFrame:
    """One row for each plot, with all its reasons. Those with the most come first."""
    if not (parts := [own[[*_KEY, "why"]] for own in parts if len(own)]):
        return pd.DataFrame(columns=COLUMNS)
    found = pd.concat(parts).drop_duplicates().groupby(_KEY, sort=False)["why"]
    table = found.agg(why=" ".join, reasons="size")
    if most_first:
        table = table.sort_values("reasons", ascending=False, kind="stable")
    table["variety"] = pd.concat(varieties).reindex(table.index).fillna("")
    return table.reset_index()[COLUMNS]
