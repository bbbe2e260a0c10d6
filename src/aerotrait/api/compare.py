"""An experiment on a table that the user already has."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from aerotrait.core.errors import listing, raise_all
from aerotrait.core.files import adding_to
from aerotrait.datasets.table_samples import table_samples
from aerotrait.datasets.table_traits import as_target, open_table
from aerotrait.modelling.experiment import Result, run_experiment
from aerotrait.modelling.search.catalogue import check_search
from aerotrait.report.experiment_files import write_results
from aerotrait.report.style import Subject
from aerotrait.settings import paths
from aerotrait.settings.feature_names import FeatureName
from aerotrait.settings.groups import DEFAULT_GROUPS
from aerotrait.settings.params import parse_settings
from aerotrait.settings.schema.search import Search

log = logging.getLogger(__name__)

_READING = ("sheet", "where", "encoding", "separator", "decimal", "missing")


def compare(
    table: pd.DataFrame | Path | str,
    trait: str,
    features: Sequence[str] | str,
    *,
    id: Sequence[str] | str | None = None,
    group: str | None = None,
    xy: Sequence[str] | None = None,
    tags: Sequence[str] = (),
    classify: bool = False,
    classes: Mapping[str, Sequence[float | str]] | None = None,
    output: Path | str | None = None,
    seed: int = 42,
    trust: bool | Sequence[str] = False,
    **settings: Any,
) -> Result:
    """Compare models of a table's `trait` column on the columns that match `features`.

    Rows with one `id` are one plot, and stay on one side of every split, as do rows with one
    value of `group`. `xy` names the coordinates, for spatial blocks. `tags` are columns to
    validate or report by. Columns that name the trial, the date or the variety are found by
    themselves. `settings` are an experiment's keys in params.yaml, and `sheet`, `where`, `missing`,
    `encoding`, `separator` and `decimal` for the file, which is read as a field book is. `output`
    gets the same files as an experiment. Gross typing errors are left out, except on the plots
    that `trust` names.
    """
    reading = {key: settings.pop(key) for key in _READING if key in settings}
    if group:
        given = settings.get("validation") or {}
        scheme = {"scheme": given} if isinstance(given, str) else given
        settings["validation"] = {**scheme, "group": group}
    search = parse_settings(Search, settings)
    raise_all(check_search(search, classify or bool(classes)))
    own = open_table(table, trait, id, reading)
    if not own.ids:
        log.warning("Each row is taken for a plot of its own. If plots repeat, name their `id`.")
    elif not id:
        log.info("Taking %s for the plot's ID; `id` names another column.", listing(own.ids))
    target = as_target(own, own.name_of(trait, "trait"), classify, classes).rename(trait)
    patterns = [features] if isinstance(features, str) else features
    samples = table_samples(own, target, patterns, search, tags, xy, trust)
    families = {FeatureName.parse(column).family for column in samples.features}
    if not search.groups and not families <= set(DEFAULT_GROUPS["G6"]):
        search = search.model_copy(update={"groups": {"all": ["*"]}})
    cache = None if output is None else Path(output) / paths.CACHE
    result = run_experiment(samples, search, seed, cache)
    if output is not None:
        with adding_to(Path(output), keep=[own.settings.file]) as draft:
            write_results(result, Subject(trait), draft)
    return result
