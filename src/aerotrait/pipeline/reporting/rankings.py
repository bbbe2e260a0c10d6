"""The varieties that the report speaks of."""

from collections.abc import Iterator, Mapping, Sequence

from aerotrait.datasets.trial import Trial
from aerotrait.pipeline.selecting.select import most_reliable, selection_tables
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.report.rankings import Ranking
from aerotrait.settings import paths
from aerotrait.settings.plans import AnalysisPlan, MapPlan, SelectionPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.selections import Selection
from aerotrait.varieties.analysis import Analysis
from aerotrait.varieties.results.frames import VarietyTables

_MOST_FLOWN_TRAITS = 4


def read_rankings(project: ProjectFolder, trials: Mapping[str, Trial]) -> list[Ranking]:
    """Each selection, and then each trial's traits that no selection has."""
    rankings, plans = [], []
    for folder, said in analysed(project).items():
        if (home := project.relative(folder)).parent == paths.SELECTIONS:
            plan = SelectionPlan.read(project, home.name)
            found, texts = selection_tables(project, plan), (said["lines"], said["cautions"])
            rankings.append(Ranking(plan.name, found, plan.simulated, home, *texts))
        else:
            plans.append(AnalysisPlan.read(project, home.name))
    return [*rankings, *_unselected(project, plans, trials, rankings)]


def _unselected(
    project: ProjectFolder,
    plans: Sequence[AnalysisPlan],
    trials: Mapping[str, Trial],
    selections: Sequence[Ranking],
) -> Iterator[Ranking]:
    taken = {key for own in selections for key, _ in own.found.analysis.parts()}
    maps = [plan.name for plan in MapPlan.read_all(project)]
    every = most_reliable(project, [plan.name for plan in plans], maps)
    for plan in plans:
        keys, traits = [key for key in every if key[0] == plan.name], trials[plan.name].traits
        # What the flights give by themselves is shown where there is nothing else.
        wanted = [key for key in keys if key[1] in traits or key in taken]
        if left := [key for key in wanted or keys[:_MOST_FLOWN_TRAITS] if key not in taken]:
            analysis = Analysis.joined(every[key] for key in left)
            found = VarietyTables(analysis, traits, Selection(), plan.seed)
            yield Ranking(plan.name, found, plan.simulated)
