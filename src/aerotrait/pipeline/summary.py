"""Each experiment's accuracy and where the results are: the `report` stage."""

from collections.abc import Iterator
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json
from aerotrait.core.wording import SIMULATED, said_of
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.resolved import latest_trainings, left_off, resolved_maps


def summary(project: ProjectFolder) -> str:
    """The project's latest results, in a few lines."""
    if not (project / paths.STANDING).exists():
        raise AerotraitError("There are no results here yet. Run `dvc repro` in a project.")
    lines, simulated, current = [], False, set()
    for latest in latest_trainings(project):
        current.add(folder := project / paths.EXPERIMENTS / latest.name)
        metrics = Metrics.read(folder)
        simulated |= metrics.simulated
        lines += [f"{latest.name}: {metrics.headline}"]
        lines.append(f"  {latest.decision}")
        if latest.champion and (latest.pinned or latest.champion != latest.version):
            champion = f"version {latest.champion}{', which is pinned' if latest.pinned else ''}"
            lines.append(f"  The champion is {champion}: {latest.champion_accuracy}")
        lines.append(f"  Details: {folder.as_posix()}")
    for name, resolved in resolved_maps(project).items():
        current.add(folder := project / paths.MAPS / name)
        lines.append(f"Map {name}: {folder.as_posix()}")
        lines += [f"  {model} is left off: {why}" for model, why in left_off(resolved).items()]
        lines += _said_of_map(folder / paths.ABOUT_MAP)
    summaries = analysed(project)
    selections = {folder for folder in summaries if folder.parent == project / paths.SELECTIONS}
    for folder, own in summaries.items():
        simulated |= own["simulated"]
        kind = "Selection" if folder in selections else "Trial"
        lines.append(f"{kind} {folder.name}: {folder.as_posix()}")
        if folder in selections or not selections:
            lines += [f"  {line}" for line in (*own["lines"], *own["cautions"])]
    if not lines:
        return f"Nothing was trained or mapped: {paths.PARAMS} has no experiments and no maps."
    parents = (paths.EXPERIMENTS, paths.MAPS, paths.SELECTIONS)
    stored = (folder for parent in parents for folder in sorted((project / parent).glob("[!.]*")))
    if stale := [folder.as_posix() for folder in stored if folder not in current | selections]:
        lines.append(f"Out of date, as {paths.PARAMS} no longer has them: {listing(stale)}")
    lines.append("Every run: `aerotrait ui`. To keep this state: `git add --all`, then commit.")
    if simulated:
        lines.append(f"{SIMULATED} shows that the pipeline works, not how accurate it is.")
    if (project / paths.WORKBOOK).exists():
        lines.append(f"The workbook: {(project / paths.WORKBOOK).as_posix()}")
    if (project / paths.REPORT).exists():
        lines.append(f"The report: {(project / paths.REPORT).as_posix()}")
    return "\n".join(lines)


def outcome(project: ProjectFolder) -> str:
    return summary(project)


def _said_of_map(file: Path) -> Iterator[str]:
    """From its map.json, as it stands: reading a whole `TraitMap` would take seconds."""
    for column, model in read_json(file)["models"].items() if file.exists() else ():
        flights = model.get("flights", {}).items()
        keys = ("outlook", "measured", "learning_curve")
        said = [{name: own[k]["summary"] for name, own in flights if k in own} for k in keys]
        for texts in (*said, {name: own["lineage"] for name, own in flights if "lineage" in own}):
            yield from (f"  {column}, {where}: {text}" for text, where in said_of(texts))
