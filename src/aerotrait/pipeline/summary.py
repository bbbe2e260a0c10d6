"""Each experiment's accuracy and where the results are: the `report` stage."""

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json
from aerotrait.core.wording import SIMULATED
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.resolved import resolved_maps


def _stale_folders(project: ProjectFolder) -> list[str]:
    current = {
        project / paths.EXPERIMENTS: read_json(project / paths.STANDING),
        project / paths.MAPS: resolved_maps(project),
    }
    current[project / paths.SELECTIONS] = [
        folder.name for folder in analysed(project) if folder.parent == project / paths.SELECTIONS
    ]
    return [
        folder.as_posix()
        for parent, names in current.items()
        for folder in sorted(parent.glob("[!.]*"))
        if folder.name not in names
    ]


def summary(project: ProjectFolder) -> str:
    """The project's latest results, in a few lines."""
    if not (project / paths.STANDING).exists():
        raise AerotraitError("There are no results here yet. Run `dvc repro` in a project.")
    lines, simulated = [], False
    for name, standing in read_json(project / paths.STANDING).items():
        metrics = Metrics.read(project / paths.EXPERIMENTS / name)
        simulated |= metrics["simulated"]
        lines += [f"{name}: {metrics.headline}", f"  Model: {metrics['winner']['name']}."]
        lines.append(f"  {standing['decision']}")
        champion = standing["aliases"].get("champion")
        if champion and (standing["pinned"] or champion != standing["aliases"].get("challenger")):
            pin = ", which is pinned" if standing["pinned"] else ""
            lines.append(f"  The champion is version {champion}{pin}: {standing['accuracy']}")
        lines.append(f"  Details: {(project / paths.EXPERIMENTS / name).as_posix()}")
    for name, entries in resolved_maps(project).items():
        lines.append(f"Map {name}: {(project / paths.MAPS / name).as_posix()}")
        absent = (entry for entry in entries if entry.version is None)
        lines += [f"  {entry.reference} is left off: {entry.reason}" for entry in absent]
    summaries = analysed(project)
    selecting = any(folder.parent == project / paths.SELECTIONS for folder in summaries)
    for folder, own in summaries.items():
        simulated |= own["simulated"]
        is_selection = folder.parent == project / paths.SELECTIONS
        lines.append(
            f"{'Selection' if is_selection else 'Trial'} {folder.name}: {folder.as_posix()}"
        )
        if is_selection or not selecting:
            lines += [f"  {line}" for line in (*own["lines"], *own["cautions"])]
    if not lines:
        return f"Nothing was trained or mapped: {paths.PARAMS} has no experiments and no maps."
    if stale := _stale_folders(project):
        lines.append(f"Out of date, as {paths.PARAMS} no longer has them: {listing(stale)}")
    lines.append("Every run: `aerotrait ui`. To keep this state: `git add --all`, then commit.")
    if simulated:
        lines.append(f"{SIMULATED} shows that the pipeline works, not how accurate it is.")
    if (project / paths.REPORT).exists():
        lines.append(f"The report: {(project / paths.REPORT).as_posix()}")
    return "\n".join(lines)
