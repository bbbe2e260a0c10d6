"""The files of a variety analysis, and the workbook that a selection is read from."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from aerotrait.core.files import adding_to
from aerotrait.core.tables import write_csv
from aerotrait.field.tables.workbook import field_book_template
from aerotrait.pipeline.sheets.of_varieties import analysis_sheet, selection_sheet
from aerotrait.pipeline.sheets.readable import Sheet, write_sheets
from aerotrait.settings import paths
from aerotrait.settings.schema.traits import Trait
from aerotrait.varieties.results.frames import VarietyTables

WORKBOOK = "selection.xlsx"
# What a project's selection keeps for the report, and for comparing with a later run.
DECIDED, ESTIMATED = paths.ANALYSIS / "decided.parquet", paths.ANALYSIS / "estimated.parquet"
SHOWN = paths.ANALYSIS / "shown.parquet"
ESTIMATE_TABLES = ("varieties", "trials", "by_trial", "odd_records", "similar_names")


def write_tables(
    tables: Mapping[str, pd.DataFrame], folder: Path, simulated: bool = False
) -> dict[str, pd.DataFrame]:
    """Write as CSV those that have rows, and give them as written."""
    label = {"simulated": True} if simulated else {}
    written = {name: table.assign(**label) for name, table in tables.items() if len(table)}
    for name, table in written.items():
        # People read this one beside their field book. Programs read the others.
        shown = Sheet.of(name, table).table if name == "odd_records" else table
        write_csv(shown, folder / f"{name}.csv")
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
    written = write_tables(tables | {"to_measure": _field_book(found)}, folder, simulated)
    sheets = {"selection": selection_sheet(found, simulated)}
    # The varieties' rows are in their CSV file, and would double the time of a large analysis.
    for name in (name for name in written if name not in ("selection", "varieties")):
        sheets[name] = analysis_sheet(name, written[name], found.varieties)
    sheets["notes"] = Sheet.of("notes", pd.DataFrame({"notes": notes}))
    write_sheets(sheets, folder / WORKBOOK)


def add_selection(found: VarietyTables, folder: Path, notes: list[str], source: Path) -> None:
    """Write into a folder that the user chose, and clear it of an earlier analysis' tables."""
    with adding_to(folder, keep=[source]) as draft:
        write_selection(found, draft, notes)
        stale = [folder / f"{n}.csv" for n in ESTIMATE_TABLES if not (draft / f"{n}.csv").exists()]
    for file in stale:
        if file.resolve() != source.resolve():
            file.unlink(missing_ok=True)


def traits_to_measure(found: VarietyTables) -> dict[str, Trait]:
    lacking = set(found.analysis.unmeasured["trait"])
    return {name: own for name, own in found.traits.items() if name in lacking}


def _field_book(found: VarietyTables) -> pd.DataFrame:
    plots, traits = found.to_measure, traits_to_measure(found)
    if not traits:
        return plots[:0]
    return field_book_template(plots, traits).assign(trial=plots["trial"])
