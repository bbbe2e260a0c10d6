"""The data of the page's tables of varieties. templates/varieties/ draws and re-ranks them."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd
from scipy.special import ndtri

from aerotrait.field.tables.labels import spelling_keys
from aerotrait.report.inlining import packed
from aerotrait.report.rankings import Group
from aerotrait.varieties.selection import CHECK, UNTESTED

_SAVED = ["decision", "selected", "rank", "rank_best", "rank_worst", "p_top", "p_beats_checks"]


def listed(values: pd.Series, decimals: int | None = None) -> list[Any]:
    """For JSON, with None where there is no value."""
    values = values if decimals is None else values.astype(float).round(decimals)
    return values.astype(object).where(values.notna(), None).tolist()


def packed_json(content: Any) -> str:
    return packed(json.dumps(content, separators=(",", ":"), allow_nan=False))


def board_data(group: Group, varieties: Mapping[str, pd.Series]) -> dict[str, Any]:
    """`varieties` has each trial's, in the order of its plots."""
    decision, ranking = group.decision, group.ranking
    table = decision.standing
    places = pd.Series(range(len(table)), spelling_keys(table.index.to_series()))
    saved = table.reindex(columns=_SAVED) if ranking.decides else pd.DataFrame()
    rows = {
        "names": list(table.index),
        "check": listed(table["decision"] == CHECK),
        "tested": listed(table["rank"].notna() & (table["decision"] != UNTESTED)),
        "fails": listed(table["fails"]),
        "saved": {name: listed(own) for name, own in saved.items()},
        "traits": [_values(group, trait) for trait in decision.traits],
        "owners": [
            listed(spelling_keys(varieties[trial]).map(places).astype("Int64"))
            for trial in group.trials
        ],
    }
    return {
        "name": ranking.name,
        "label": f"{'Selection' if ranking.decides else 'Trial'} {group.label}",
        "trials": group.trials,
        "decides": ranking.decides,
        "simulated": ranking.simulated,
        "places": decision.contest.places,
        "level": ranking.found.level,
        "z": float(ndtri((1 + ranking.found.level) / 2)),
        "traits": [_trait(group, trait) for trait in decision.traits],
        "rows": packed_json(rows),
    }


def _trait(group: Group, trait: str) -> dict[str, Any]:
    aim, own = group.decision.aims[trait], group.settings(trait)
    return {
        "name": trait,
        "unit": own.unit,
        "averaged": group.ranking.averaged(trait),
        "classes": list(own.classes or ()),
        "decimals": group.decimals(trait),
        **aim.model_dump(),
        "better": "higher" if aim.better is None else aim.better,
        "isAssumed": aim.better is None,
    }


def _values(group: Group, trait: str) -> dict[str, list[Any]]:
    shown, decimals = group.estimates(trait), group.decimals(trait, more=2)
    merits = group.decision.merits(trait).loc[shown.index]
    return {
        **{name: listed(shown[name], decimals) for name in ("estimate", "lower", "upper")},
        # In full, so that the page ranks exactly as Python does.
        "merit": listed(merits["merit"]),
        "variance": listed(merits["variance"], 6),
    }
