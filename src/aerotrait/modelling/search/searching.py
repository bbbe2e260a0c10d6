"""Setting a search up from its settings and samples, and carrying it out."""

import logging
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.wording import counted
from aerotrait.modelling.model.preparation import MOST_MISSING, informative
from aerotrait.modelling.samples import Samples
from aerotrait.modelling.search.candidates import Candidate, list_candidates
from aerotrait.modelling.search.fitter import Fitter
from aerotrait.modelling.search.fitting import Dataset
from aerotrait.modelling.search.folds import Fold, resolve
from aerotrait.modelling.search.nested import Evaluation, Findings, Searcher
from aerotrait.modelling.search.new_trials import new_trial_evaluation
from aerotrait.modelling.search.new_varieties import new_variety_outputs
from aerotrait.settings.groups import resolve_groups
from aerotrait.settings.schema.search import Search, Validation

log = logging.getLogger(__name__)

MOST_FITS = 2_000_000


def run_search(
    samples: Samples,
    search: Search,
    seed: int,
    cache: Path | None = None,
    folds: list[Fold] | None = None,
    final: np.ndarray | None = None,
    in_full: bool = False,
) -> Findings:
    """Validate every candidate and refit the best, on samples that are all `usable`.

    `folds` replaces the scheme's own outer folds and the schemes beside it. `final` masks the
    samples to refit on, where that is not all. `in_full` holds out varieties and trials too.
    """
    classes = samples.classes or []
    candidates = list_candidates(search, _groups(samples, search), bool(classes), len(samples))
    categorical = _categorical(samples, search)
    data = Dataset(samples.X, samples.y, len(classes), categorical, seed, search.bound_features)
    validation = resolve(search.validation, samples)
    with closing(Fitter(data, cache)) as fitter:
        searcher = Searcher(samples, search, candidates, fitter)
        nested = searcher.plan(validation, choose=True, folds=folds)
        beside = [
            searcher.plan(Validation(scheme=scheme, folds=validation.folds), choose=False)
            for scheme in dict.fromkeys(validation.beside)
            if scheme != validation.scheme and folds is None
        ]
        _announce(candidates, [nested, *beside])
        searcher.evaluate(nested, beside)
        refitted = searcher.refit(nested, final)
        findings = Findings(samples, search, seed, candidates, nested, beside, refitted)
        if in_full:
            findings = replace(
                findings,
                new_varieties=new_variety_outputs(findings, fitter),
                new_trials=new_trial_evaluation(nested, None if folds else searcher),
            )
    if failed := [each for each in candidates if nested.failure(each)]:
        log.warning(
            f"{len(failed)} of {len(candidates)} models failed, and the rest went on: "
            f"{listing((each.name for each in failed), 3)}. {nested.failure(failed[0])}"
        )
    return findings


def _groups(samples: Samples, search: Search) -> dict[str, np.ndarray]:
    """The positions of each group's columns. A table of unknown names is one group."""
    columns = samples.features.columns
    named = resolve_groups(search.groups, columns) or {"all": list(columns)}
    groups = {name: columns.get_indexer(members) for name, members in named.items()}
    useful = informative(samples.X)
    if not any(useful[members].any() for members in groups.values()):
        raise AerotraitError(
            f"No feature of the groups ({listing(groups)}) is usable: each is constant, or missing "
            f"for over {MOST_MISSING:.0%} of the measured plots. Check that the plots lie on the "
            "imagery, or choose other features."
        )
    return groups


def _categorical(samples: Samples, search: Search) -> np.ndarray:
    columns, X = samples.features.columns, samples.X
    if "smote_nc" not in (search.resamplers or []):
        return np.zeros(len(columns), dtype=bool)
    if search.categorical:
        named = resolve_groups({"categorical": search.categorical}, columns)["categorical"]
        return columns.isin(named)
    flags = ((X == 0) | (X == 1) | np.isnan(X)).all(axis=0) & informative(X)
    if not flags.any():
        log.warning(
            "smote_nc needs a categorical feature, and there is none. Name one under categorical, "
            "or use smote."
        )
    return flags


def _announce(candidates: list[Candidate], evaluations: list[Evaluation]) -> None:
    """Count the fits that validation takes, if none is stored or shared by chance."""
    outer = [each for evaluation in evaluations for each in evaluation.outer]
    fits = len(outer) * len(candidates)
    for candidate in candidates:
        studies = [each.studies[candidate] for each in outer if candidate in each.studies]
        sets = [fold.train.tobytes() for study in studies for fold in study.folds]
        variants = max((study.candidate.n_variants for study in studies), default=0)
        fits += variants * len(sets if candidate.is_sequential else set(sets))
    if fits > MOST_FITS:
        raise AerotraitError(
            f"This search takes {fits:,} fits, and the limit is {MOST_FITS:,}. Compare fewer "
            "models, narrow the grids, or use tuning: tpe."
        )
    log.info(
        f"Comparing {counted(len(candidates), 'model')} on plots that they have not seen: up to "
        f"{fits:,} fits."
    )
