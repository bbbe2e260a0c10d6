"""The `select` stage: the trials' analyses combined into a decision."""

import io
import logging
from collections.abc import Collection, Iterable, Iterator
from itertools import compress
from pathlib import Path

import pandas as pd

from aerotrait.core.errors import AerotraitError, about, listing, suggestion
from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.tables import read_parquet, write_parquet
from aerotrait.datasets.trial import load_trial
from aerotrait.pipeline.app_files import write_app_files
from aerotrait.pipeline.selecting import workbooks
from aerotrait.pipeline.selecting.tracked import log_tables
from aerotrait.pipeline.sheets.of_varieties import selection_sheet
from aerotrait.pipeline.versioning import committed_file, git_commit
from aerotrait.settings import paths
from aerotrait.settings.plans import SelectionPlan, Survey, TrialPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.origin import now_ms
from aerotrait.varieties.analysis import Analysis
from aerotrait.varieties.results.frames import VarietyTables
from aerotrait.varieties.results.wording import caution_lines, selection_lines, trial_lines
from aerotrait.varieties.selection import changes

log = logging.getLogger(__name__)


def select(project: ProjectFolder, name: str) -> None:
    plan, folder = SelectionPlan.read(project, name), project / paths.SELECTIONS / name
    started_ms = now_ms()
    with about(f"Selection {name}"), replacing(folder) as draft:
        folders = [project / paths.TRIALS / trial for trial in plan.trials]
        summaries = [read_json(own / paths.SUMMARY) for own in folders]
        for absent in (own["absent"] for own in summaries if "absent" in own):
            raise AerotraitError(f"{absent} Or leave it out of the selection's `trials`.")
        found = selection_tables(project, plan)
        changed, since = _changes(project, found.selection, name)
        cautions = [line for own in summaries for line in own["cautions"]]
        cautions = list(dict.fromkeys([*cautions, *caution_lines(found), *_left_out(plan, found)]))
        lines = [*selection_lines(found), *since, *trial_lines(found)]
        workbooks.write_selection(found, draft, lines + cautions, plan.simulated, changes=changed)
        _write_for_the_app(project, found, draft)
        write_parquet(found.selection, draft / workbooks.DECIDED)
        write_parquet(found.varieties, draft / workbooks.ESTIMATED)
        write_parquet(selection_sheet(found).table, draft / workbooks.SHOWN)
        summary = {"lines": lines, "cautions": cautions, "simulated": plan.simulated}
        write_json(summary, draft / paths.SUMMARY)
        survey = Survey(trials={n: TrialPlan.read(project, n) for n in plan.trials}, flights={})
        title = f"selection {name}"
        log_tables(project, title, found.trials, draft, plan.simulated, survey, started_ms)
    log.info("%s: %s", name, lines[0])


def _write_for_the_app(project: ProjectFolder, found: VarietyTables, folder: Path) -> None:
    if traits := workbooks.traits_to_measure(found):
        plans = (TrialPlan.read(project, name) for name in found.to_measure["trial"].unique())
        trials = {plan.name: load_trial(project, plan) for plan in plans}
        write_app_files(found.to_measure, trials, traits, folder)


def most_reliable(
    project: ProjectFolder, trials: Collection[str], maps: Iterable[str]
) -> dict[tuple[str, str], Analysis]:
    """For each trial and trait, the trial's own analysis or a map's, whichever knows more."""
    folders = [project / paths.TRIALS / trial / paths.ANALYSIS for trial in trials]
    for name in maps:
        folders += sorted((project / paths.MAPS / name / paths.ANALYSIS).glob("*"))
    found: dict[tuple[str, str], list[Analysis]] = {}
    for folder in folders:
        for key, part in Analysis.read(folder).parts():
            if key[0] in trials:
                found.setdefault(key, []).append(part)
    return {key: _best(parts) for key, parts in found.items()}


def selection_tables(project: ProjectFolder, plan: SelectionPlan) -> VarietyTables:
    found = most_reliable(project, plan.trials, plan.maps)
    analysed = list(dict.fromkeys(trait for _, trait in found))
    wanted = list(plan.settings.traits) or [trait for trait in plan.traits if trait in analysed]
    for trait in (trait for trait in wanted if trait not in analysed):
        raise AerotraitError(
            f"No trial has values of {trait} to analyse. Measure it, or map it with a model. "
            f"{suggestion(trait, analysed)}"
        )
    if not wanted:
        raise AerotraitError(f"Name the `traits` to select on. {suggestion('', analysed)}")
    keys = [(trial, trait) for trait in wanted for trial in plan.trials if (trial, trait) in found]
    analysis = Analysis.joined(found[key] for key in keys)
    return VarietyTables(analysis, plan.traits, plan.settings, plan.seed)


def _best(parts: list[Analysis]) -> Analysis:
    """Only those compete that rest on the same measurements as the first, of a single visit."""
    rows = pd.concat([own.summaries for own in parts]).reindex(columns=["plots_measured", "visits"])
    alike = rows["visits"].isna() & (rows["plots_measured"] == rows["plots_measured"].iloc[0])
    rivals = compress(parts, alike) if alike.iloc[0] else parts[:1]
    return max(rivals, key=lambda own: round(float(own.estimates["reliability"].mean()), 2))


def _left_out(plan: SelectionPlan, found: VarietyTables) -> Iterator[str]:
    has = found.analysis.summaries.groupby("trait")["trial"].agg(set)
    for trait in plan.settings.traits or plan.traits:
        if lacking := [trial for trial in plan.trials if trial not in has.get(trait, ())]:
            yield f"There is no estimate of {trait} from {listing(lacking)}."


def _changes(
    project: ProjectFolder, now: pd.DataFrame, name: str
) -> tuple[pd.DataFrame, list[str]]:
    if (stored := committed_file(project, paths.SELECTIONS / name / workbooks.DECIDED)) is None:
        return pd.DataFrame(), []
    before = read_parquet(io.BytesIO(stored)).set_index("variety")  # type: ignore[arg-type]
    table = changes(before, now.set_index("variety")).reset_index()
    selected, was = table["selected"].eq(True), table["selected_before"].eq(True)
    moves = {"newly selected": selected & ~was, "no longer selected": was & ~selected}
    parts = [f"{how}: {listing(table['variety'][own])}" for how, own in moves.items() if own.any()]
    told = "; ".join(parts) or "the same are selected"
    return table, [f"Since commit {git_commit(project)[:7]}, {told}."]
