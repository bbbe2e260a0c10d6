"""The files of a variety analysis, and the workbook that a selection is read from."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from aerotrait.core.files import adding_to
from aerotrait.core.tables import write_csv
from aerotrait.field.tables.workbook import field_book_template, write_workbook
from aerotrait.settings import paths
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.results.frames import VarietyTables

WORKBOOK = "selection.xlsx"
# What a project's selection keeps for the report, and for comparing with a later run.
DECIDED, ESTIMATED = paths.ANALYSIS / "decided.parquet", paths.ANALYSIS / "estimated.parquet"
SHOWN = paths.ANALYSIS / "shown.parquet"
ESTIMATE_TABLES = ("varieties", "trials", "by_trial", "odd_records", "similar_names")
_CHANCES = {"p_top": "chance of a place", "p_beats_checks": "chance to beat the best check"}


def write_tables(
    tables: Mapping[str, pd.DataFrame], folder: Path, simulated: bool = False
) -> dict[str, pd.DataFrame]:
    """Write as CSV those that have rows, and give them as written."""
    label = {"simulated": True} if simulated else {}
    written = {name: table.assign(**label) for name, table in tables.items() if len(table)}
    for name, table in written.items():
        write_csv(table, folder / f"{name}.csv")
    return written


def estimate_tables(found: VarietyTables) -> dict[str, pd.DataFrame]:
    return {name: getattr(found, name) for name in ESTIMATE_TABLES}


def write_selection(
    found: VarietyTables,
    folder: Path,
    notes: list[str],
    simulated: bool = False,
    **more: pd.DataFrame,
) -> None:
    tables = {"selection": found.selection, "gain": found.gain, **more, **estimate_tables(found)}
    sheets = write_tables(tables | {"to_measure": _field_book(found)}, folder, simulated)
    # Its rows are in varieties.csv, and would double the time that a large analysis takes.
    del sheets["varieties"]
    sheets = {name: _readable(own) for name, own in sheets.items()}
    sheets["selection"] = selection_list(found).assign(**{"simulated": True} if simulated else {})
    write_workbook(sheets | {"notes": pd.DataFrame({"notes": notes})}, folder / WORKBOOK)


def add_selection(found: VarietyTables, folder: Path, notes: list[str], source: Path) -> None:
    """Write into a folder that the user chose, and clear it of an earlier analysis' tables."""
    with adding_to(folder, keep=[source]) as draft:
        write_selection(found, draft, notes)
        stale = [folder / f"{n}.csv" for n in ESTIMATE_TABLES if not (draft / f"{n}.csv").exists()]
    for file in stale:
        if file.resolve() != source.resolve():
            file.unlink(missing_ok=True)


def selection_list(found: VarietyTables) -> pd.DataFrame:
    """Variety × trait, each number rounded to what its standard error can bear."""
    table = found.selection
    shown = table.filter(["variety", "group", "rank", "decision"])
    errors = found.varieties.groupby("trait", sort=False)["standard_error"].median()
    columns = {}
    for trait, error in errors.items():
        unit = found.traits.get(str(trait), Trait()).unit
        columns[f"{trait} ({unit})" if unit else trait] = rounded(table[trait], error)
        if (percent := table.get(f"{trait}_percent_of_checks")) is not None and percent.count():
            columns[f"{trait}, % of checks"] = percent.round().astype("Int64")
    if len(errors) > 1:
        columns["index"] = table["index"].round(2)
    for name, heading in _CHANCES.items():
        if name in table:
            columns[f"{heading} (%)"] = (100 * table[name]).round().astype("Int64")
    bounds = table["rank_best"].astype("str") + " to " + table["rank_worst"].astype("str")
    columns["could rank"] = bounds
    columns |= {name: table[name] for name in ("fails", "lacks") if table[name].ne("").any()}
    return pd.concat([shown, pd.DataFrame(columns)], axis=1)


def rounded(values: pd.Series, error: float) -> pd.Series:
    """To the last digit that is at most half the standard error.

    >>> [rounded(pd.Series([5181.97]), error).tolist()[0] for error in (350, 4, 0.3)]
    [5200, 5182, 5182.0]
    """
    decimals = -int(np.floor(np.log10(error / 2))) if error > 0 else 3
    return values.round(decimals) if decimals > 0 else values.round(decimals).astype("Int64")


def _readable(table: pd.DataFrame) -> pd.DataFrame:
    """Four significant digits. The CSV files have them all."""
    return table.assign(**table.select_dtypes(float).map("{:.4g}".format).astype(float))


def _field_book(found: VarietyTables) -> pd.DataFrame:
    plots, lacking = found.to_measure, set(found.analysis.unmeasured["trait"])
    traits = {name: own for name, own in found.traits.items() if name in lacking}
    if not traits:
        return plots[:0]
    return field_book_template(plots, traits).assign(trial=plots["trial"])
