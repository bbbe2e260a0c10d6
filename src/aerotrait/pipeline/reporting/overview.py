"""The workbook beside the report: the decision first, then what it rests on."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

import pandas as pd

from aerotrait.core.forms import set_aside
from aerotrait.core.wording import SIMULATED
from aerotrait.datasets.trial import Trial
from aerotrait.field.tables.workbook import was_saved_since
from aerotrait.maps.trait_map import TraitMap
from aerotrait.pipeline.reporting.said import said_verdicts
from aerotrait.pipeline.sheets.of_plots import map_sheet, measured_once, plots_sheet
from aerotrait.pipeline.sheets.of_varieties import selection_sheet, varieties_sheet
from aerotrait.pipeline.sheets.readable import Sheet, write_sheets
from aerotrait.report.rankings import Ranking
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

# Past this, a map's sheet has only the latest flights. Its own workbook has them all.
_MOST_ROWS = 100_000
# Excel allows 31 characters, and some are kept for a number.
_TITLE = 26


def write_overview(
    project: ProjectFolder,
    trials: Mapping[str, Trial],
    maps: Sequence[TraitMap],
    rankings: Sequence[Ranking],
) -> None:
    selections = [own for own in rankings if own.decides]
    lists = {own.name if own.decides else f"trial {own.name}": own.found for own in rankings}
    simulated = project.is_simulated(*(trial.settings for trial in trials.values()))
    simulated |= any(own.simulated for own in rankings) or any(own.simulated for own in maps)
    notes = [("all", f"{SIMULATED}: it says nothing of a real field.")] * simulated
    notes += said_verdicts(project).items()
    notes += [(own.name, line) for own in selections for line in (*own.lines, *own.cautions)]
    notes += [
        (own.plan.name, f"Only its latest flights are here; see {_home(own)}.")
        for own in maps
        if own.of_plots and len(own.table) > _MOST_ROWS
    ]
    kinds = {
        "selection": [(own.name, selection_sheet(own.found, own.simulated)) for own in selections],
        "varieties": [("", varieties_sheet(lists, simulated))] if lists else [],
        "plots": list(_plots(trials, maps, simulated)),
        "parcels": [(own.plan.name, map_sheet(own, own.table)) for own in maps if not own.of_plots],
        "notes": [("", Sheet.of("notes", pd.DataFrame(notes, columns=["about", "notes"])))],
    }
    sheets: dict[str, Sheet] = {}
    for kind, own in kinds.items():
        for name, sheet in own:
            sheets[_free_title(f"{kind} {name}" if len(own) > 1 else kind, sheets)] = sheet
    if was_saved_since(target := project / paths.WORKBOOK):
        set_aside(target)
    write_sheets(sheets, target)


def _home(found: TraitMap) -> str:
    return (paths.MAPS / found.plan.name).as_posix()


def _plots(
    trials: Mapping[str, Trial], maps: Sequence[TraitMap], simulated: bool
) -> Iterator[tuple[str, Sheet]]:
    """Each map's, and then those of the trials that are on none."""
    for found in (own for own in maps if own.of_plots):
        table = found.shown.reset_index(drop=True)
        if len(table) > _MOST_ROWS:
            latest = ({found.flights[f].trial: f for f in own} for own in found.findings.values())
            table = table[table["flight"].isin([f for own in latest for f in own.values()])]
        yield found.plan.name, plots_sheet(table, [trials[name] for name in found.plots], found)
    unmapped = (own for name, own in trials.items() if not any(name in m.plots for m in maps))
    if others := [own for own in unmapped if any(measured_once(own, t) for t in own.traits)]:
        tables = (pd.DataFrame(own.plots).reset_index().assign(trial=own.name) for own in others)
        table = pd.concat(tables, ignore_index=True)
        table = table.assign(simulated=True) if simulated else table
        yield "not mapped", plots_sheet(table, others, None)


def _free_title(wanted: str, taken: Mapping[str, Sheet]) -> str:
    titles = (wanted[:_TITLE] + f"~{number}" * (number > 1) for number in count(1))
    return next(own for own in titles if own.casefold() not in map(str.casefold, taken))
