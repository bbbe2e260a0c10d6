"""The variety analysis of a table, without a project."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError, about, listing, suggestion
from aerotrait.core.files import adding_to
from aerotrait.core.progress import track
from aerotrait.datasets.plot_table import Roles, TrialPlots, trial_plots
from aerotrait.field.tables.labels import spelling_keys
from aerotrait.field.user_table import UserTable
from aerotrait.pipeline.selecting.workbooks import ESTIMATE_TABLES, write_selection
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.base import as_list
from aerotrait.settings.schema.selections import Selection
from aerotrait.settings.schema.traits import Better, Trait
from aerotrait.settings.schema.trials import FieldBook
from aerotrait.varieties.analysis import Analysis, Trust, Visit, analyse_trait
from aerotrait.varieties.covariates import Covariates
from aerotrait.varieties.one_trial import NothingToCompare
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.wording import caution_lines, selection_lines, trial_lines

log = logging.getLogger(__name__)

Names = Sequence[str] | str


def analyse(
    table: pd.DataFrame | Path | str,
    trait: Names | Mapping[str, Any],
    variety: str,
    *,
    id: Names = (),
    row: str | None = None,
    column: str | None = None,
    rep: str | None = None,
    block: str | None = None,
    tags: Names = (),
    trial: Names = (),
    features: Names = (),
    classes: Sequence[str] | None = None,
    better: Better | None = None,
    checks: Names = (),
    keep: float = 0.1,
    measure_next: int = 20,
    trust: Trust = False,
    output: Path | str | None = None,
    seed: int = 42,
    **reading: Any,
) -> VarietyTables:
    """Estimate and rank the varieties of a table that has a row for each plot.

    `trait` is a column, several, or each with its `weight`, `min`, `max` and `better`, as in a
    selection. `row` and `column` give the field map, and `tags` any treatments or fields. Plots
    whose trait is empty count through the columns that match `features`. `classes` orders the
    words of a score, lowest first. `trust` names plots whose odd values are right. `reading` takes
    a field book's `sheet`, `where`, `missing`, `encoding`, `separator` and `decimal`.

    The result has the tables `varieties`, `trials`, `selection`, `gain`, `by_trial`, `to_measure`,
    `odd_records` and `similar_names`, which `output` gets as files.
    """
    if bool(row) != bool(column):
        raise AerotraitError("A field map takes both `row` and `column`.")
    given = {"traits": trait, "checks": checks, "keep": keep, "measure_next": measure_next}
    settings = parse_settings(Selection, given)
    file = Path("the table") if isinstance(table, pd.DataFrame) else Path(table)
    book = parse_settings(FieldBook, {"file": file, "id": list(settings.traits)[:1], **reading})
    place, blocks = ([*filter(None, names)] for names in ((row, column), (rep, block)))
    roles = Roles(variety, as_list(id), place, blocks, as_list(tags), as_list(trial))
    own = UserTable(table if isinstance(table, pd.DataFrame) else file, book, roles.id)
    values = pd.DataFrame({name: _values(own, name, classes) for name in settings.traits})
    taken = [own.name_of(name, "analyse") for name in (*values, *roles.names, *own.ids)]
    columns = own.features(as_list(features), taken) if features else None
    trials = trial_plots(own, roles, values, columns)
    analysis = _analysed(trials, _trusted(trust, trials), seed)
    traits = {name: parse_settings(Trait, {"better": better}) for name in values}
    found = VarietyTables(analysis, traits, settings, seed)
    for line in (cautions := list(caution_lines(found))):
        log.warning("%s", line)
    if output is not None:
        _write(found, Path(output), file, cautions)
    return found


def summary(found: VarietyTables) -> list[str]:
    return [*trial_lines(found), *selection_lines(found)]


def _trusted(trust: Any, trials: Mapping[str, TrialPlots]) -> Trust:
    """Plots without an ID go by the number of their row."""
    if isinstance(trust, bool):
        return trust
    ids = {plot for own in trials.values() for plot in own.values.index}
    plots = [f"row {plot}" if f"row {plot}" in ids else str(plot) for plot in as_list(trust)]
    for plot in set(plots) - ids:
        raise AerotraitError(f'`trust` names no plot "{plot}". {suggestion(plot, sorted(ids))}')
    return plots


def _values(table: UserTable, trait: str, classes: Sequence[str] | None) -> pd.Series:
    name = table.name_of(trait, "trait")
    words = table.scores(name)
    if classes is None or not words.dropna().str.contains(r"[^\d\s.,+-]").any():
        if (numbers := table.numbers(name)) is None:
            raise AerotraitError(
                f"{name} holds words ({listing(words.dropna().unique(), 5)}). If they are ordered "
                "scores, list them from the lowest under `classes`."
            )
        return numbers
    order = {key: at for at, key in enumerate(spelling_keys(pd.Series(classes)))}
    positions = spelling_keys(words).map(order).astype(float)
    for row, word in words[words.notna() & positions.isna()].items():
        raise AerotraitError(
            f"{table.sheet.row_prefix} {row}: {name} = {word} is not among `classes`. Correct the "
            "cell, or add it."
        )
    return positions


def _analysed(trials: Mapping[str, TrialPlots], trust: Trust, seed: int) -> Analysis:
    parts, skipped = [], {}
    for name, own in track(trials.items(), "Analysing trials", len(trials)):
        covariates = Covariates.of(own.features)
        for trait, values in own.values.items():
            with about(f"Trial {name}"):
                try:
                    visit = Visit(values, own.sources, covariates)
                    parts.append(analyse_trait(name, str(trait), own.layout, [visit], trust, seed))
                except NothingToCompare as error:
                    skipped[name, trait] = str(error)
    analysis = Analysis.joined(parts)
    for (name, trait), why in skipped.items():
        if not analysis or trait not in set(analysis.summaries["trait"]):
            raise AerotraitError(f"{trait}: {why}")
        log.warning("%s is left out of trial %s. %s", trait, name, why)
    return analysis


def _write(found: VarietyTables, folder: Path, source: Path, cautions: list[str]) -> None:
    with adding_to(folder, keep=[source]) as draft:
        write_selection(found, draft, [*summary(found), *cautions])
        stale = [folder / f"{name}.csv" for name in ESTIMATE_TABLES]
        stale = [file for file in stale if not (draft / file.name).exists()]
    for file in stale:
        if file.resolve() != source.resolve():
            file.unlink(missing_ok=True)
