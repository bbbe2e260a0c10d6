"""The head of the report's lists of varieties, as lines for a terminal."""

from collections.abc import Iterator, Sequence

import pandas as pd

from aerotrait.core.wording import number
from aerotrait.report.rankings import Ranking
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.results.wording import aims_of

_SHOWN, _TRAITS_SHOWN = 5, 5


def top_lines(rankings: Sequence[Ranking]) -> Iterator[str]:
    """Of the selections, or where there is none, of the trials."""
    for ranking in [own for own in rankings if own.decides] or rankings:
        found = ranking.found
        for group, decision in enumerate(found.decisions, 1):
            table = decision.table[decision.table["rank"].notna()]
            name = ranking.name + f", group {group} of its trials" * (len(found.decisions) > 1)
            yield f"Top varieties of {name}, on {aims_of(found)}:"
            head = table.head(_SHOWN)
            columns = {"variety": head.index, "rank": head["rank"].astype(int)}
            for trait in list(decision.traits)[:_TRAITS_SHOWN]:
                unit = found.traits.get(trait, Trait()).unit
                values = head[trait].map(number, na_action="ignore").fillna("")
                columns[f"{trait} ({unit})" if unit else trait] = values
            if ranking.decides:
                columns["decision"] = head["decision"]
            yield from _aligned(pd.DataFrame(columns))


def _aligned(table: pd.DataFrame) -> Iterator[str]:
    rows = [list(table), *table.astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield f"  {'  '.join(map(str.ljust, row, widths))}".rstrip()
