"""The variety analysis of a table, without a project."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import AerotraitError
from aerotrait.datasets.plot_table import Roles, trial_plots
from aerotrait.datasets.table_analysis import analyse_trials
from aerotrait.datasets.table_traits import as_numbers, open_table
from aerotrait.pipeline.selecting.workbooks import add_selection
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.base import as_list
from aerotrait.settings.schema.selections import Selection
from aerotrait.settings.schema.traits import Better, Trait
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.wording import caution_lines, summary
from aerotrait.varieties.screening import Trust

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

    Use it for a trial whose values you have already; it needs no project. Field trend, replicates
    and blocks are allowed for, and every estimate and rank comes with its uncertainty.

    Parameters
    ----------
    table : DataFrame or path
        A file is read as a field book is.
    trait : str, list of str or dict
        One column, several, or each with its `weight`, `min`, `max` and `better`.
    variety : str
        The column of varieties.
    id : str or list of str, optional
        Rows with one ID are one plot.
    row, column : str, optional
        The plot's place in the field. Give both, or neither.
    rep, block : str, optional
        The replicate, and the block within it.
    tags : str or list of str, optional
        Other columns of the design, such as a treatment.
    trial : str or list of str, optional
        The columns that tell sites and years apart.
    features : str or list of str, optional
        Patterns such as "vi_*". Plots whose trait is empty count through these columns.
    classes : list of str, optional
        The words of an ordered score, lowest first.
    better : "higher", "lower" or float, optional
        A number is the target value. The default is higher.
    checks : str or list of str, optional
        The varieties that the others are held against.
    keep : float
        The share to keep or, from 1 up, their number.
    measure_next : int
        How many unmeasured plots to suggest.
    trust : bool or list of str
        The plots whose odd values are right, or True for all.
    output : path, optional
        A folder for the tables and the workbook.
    seed : int
        Seeds every random step.
    **reading
        A field book's `sheet`, `where`, `missing`, `encoding`, `separator` and `decimal`.

    Returns
    -------
    VarietyTables
        The DataFrames `varieties`, `trials`, `selection`, `gain`, `by_trial`, `to_measure`,
        `odd_records` and `similar_names`.

    Examples
    --------
    >>> import pandas as pd
    >>> table = pd.DataFrame({
    ...     "line": [*"ABCD"] * 3,
    ...     "rep": [1] * 4 + [2] * 4 + [3] * 4,
    ...     "yield": [5.1, 6.0, 4.2, 7.1, 5.4, 6.3, 4.1, 7.5, 4.9, 5.7, 3.8, 7.0],
    ... })
    >>> found = aerotrait.analyse(table, "yield", "line", rep="rep", keep=2)
    >>> found.selection.query("selected")["variety"].tolist()
    ['D', 'B']
    """
    if bool(row) != bool(column):
        raise AerotraitError("A field map takes both `row` and `column`.")
    given = {"traits": trait, "checks": checks, "keep": keep, "measure_next": measure_next}
    settings = parse_settings(Selection, given)
    place, blocks = ([*filter(None, names)] for names in ((row, column), (rep, block)))
    roles = Roles(variety, as_list(id), place, blocks, as_list(tags), as_list(trial))
    own = open_table(table, list(settings.traits)[:1], id, reading)
    values = pd.DataFrame({name: as_numbers(own, name, classes) for name in settings.traits})
    taken = [own.name_of(name, "analyse") for name in (*values, *roles.names, *own.ids)]
    columns = own.features(as_list(features), taken) if features else None
    analysis = analyse_trials(trial_plots(own, roles, values, columns), trust, seed)
    traits = {name: parse_settings(Trait, {"better": better}) for name in values}
    found = VarietyTables(analysis, traits, settings, seed)
    for line in (cautions := list(caution_lines(found))):
        log.warning("%s", line)
    if output is not None:
        add_selection(found, Path(output), [*summary(found), *cautions], own.settings.file)
    return found
