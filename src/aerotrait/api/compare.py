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
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.search import Search
from aerotrait.tracking.origin import now_ms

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
    project: Path | str | None = None,
    **settings: Any,
) -> Result:
    """Find the model that best predicts one column of a table from others, and how well it does.

    Use it for features and measurements that you have already; it needs no project. The accuracy
    is that of plots which had no part in choosing or fitting the model. Columns that name the
    trial, the date or the variety are found by themselves.

    Parameters
    ----------
    table : DataFrame or path
        A file is read as a field book is.
    trait : str
        The column to learn.
    features : str or list of str
        Patterns such as "vi_*".
    id : str or list of str, optional
        Rows with one ID are one plot, and stay on one side of every split.
    group : str, optional
        So do rows with one value of this column.
    xy : (str, str), optional
        The coordinates, to hold out blocks of the field.
    tags : list of str
        Columns to validate or report by.
    classify : bool
        The trait holds classes.
    classes : dict, optional
        Each class, lowest first, with the scores that belong to it.
    output : path, optional
        A folder for the same files as an experiment's.
    seed : int
        Seeds every random step.
    trust : bool or list of str
        Gross typing errors are left out, except on these plots.
    project : path, optional
        A project in whose MLflow store to log the runs, under "compare TRAIT".
    **settings
        An experiment's keys in params.yaml, such as `algorithms`, and a field book's `sheet`,
        `where`, `missing`, `encoding`, `separator` and `decimal`.

    Returns
    -------
    Result
        `metrics`, the held-out `predictions`, the candidates' `comparison`, other `tables`, and
        the `model`, whose `predict` gives each row's value and interval.

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> random = np.random.default_rng(1)
    >>> table = pd.DataFrame({"plot": range(60), "ndvi": random.uniform(0.3, 0.9, 60)})
    >>> table["height"] = 100 * table["ndvi"] + random.normal(0, 2, 60)
    >>> result = aerotrait.compare(table, "height", "ndvi", id="plot", algorithms=["ridge"])
    >>> result.metrics["nested"]["r2"] > 0.95
    True
    >>> result.model.predict(pd.DataFrame({"ndvi": [0.6]}))["value"].round().tolist()
    [60.0]
    """
    started_ms, home = now_ms(), None if project is None else ProjectFolder.at(project)
    if home:
        home.require()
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
    if home:
        from aerotrait.pipeline.registering.comparisons import log_comparison  # it imports MLflow

        log_comparison(home, table, trait, samples, search, seed, result, started_ms)
    return result
