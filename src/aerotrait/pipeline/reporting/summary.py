"""A project's latest results in a few lines, from what the stages stored. It is light to import."""

from collections.abc import Iterator
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json
from aerotrait.core.wording import SIMULATED, said_of
from aerotrait.modelling.results.metrics import Metrics
from aerotrait.pipeline.reporting.said import said_verdicts
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.resolved import latest_trainings, left_off, resolved_maps

_NOTHING = f"Nothing was trained or mapped: {paths.PARAMS} has no experiments and no maps."


def summary(project: ProjectFolder) -> str:
    """Each model, map and selection, and then the `outcome`."""
    if not (project / paths.STANDING).exists():
        raise AerotraitError("There are no results here yet. Run `aerotrait run` in a project.")
    lines, current = [], set()
    for latest in latest_trainings(project):
        current.add(folder := project / paths.EXPERIMENTS / latest.name)
        metrics = Metrics.read(folder)
        lines.append(f"{latest.name}: {metrics.headline}")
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
        kind = "Selection" if folder in selections else "Trial"
        lines.append(f"{kind} {folder.name}: {folder.as_posix()}")
        if folder in selections or not selections:
            lines += [f"  {line}" for line in (*own["lines"], *own["cautions"])]
    if not lines:
        return _NOTHING
    parents = (paths.EXPERIMENTS, paths.MAPS, paths.SELECTIONS)
    stored = (folder for parent in parents for folder in sorted((project / parent).glob("[!.]*")))
    if stale := [folder.as_posix() for folder in stored if folder not in current | selections]:
        lines.append(f"Out of date, as {paths.PARAMS} no longer has them: {listing(stale)}")
    lines.append("Every run: `aerotrait ui`. To keep this state: `git add --all`, then commit.")
    return "\n".join([*lines, outcome(project)])


def outcome(project: ProjectFolder) -> str:
    """What a run ends with: each trait's verdict, the top varieties, and where the report is."""
    if not (project / paths.REPORT).exists():
        return ""
    verdicts, top = said_verdicts(project), project / paths.TOP_VARIETIES
    width = max(map(len, verdicts), default=0)
    trainings = latest_trainings(project) if (project / paths.STANDING).exists() else []
    said = analysed(project).values()
    simulated = any(own["simulated"] for own in said) or any(
        Metrics.read(project / paths.EXPERIMENTS / own.name).simulated for own in trainings
    )
    notes = [f"{SIMULATED} shows that the pipeline works, not how accurate it is."] * simulated
    files = {"The workbook": project / paths.WORKBOOK, "The report": project / paths.REPORT}
    parts = [
        [f"{trait:{width}}  {sentence}" for trait, sentence in verdicts.items()],
        read_json(top) if top.exists() else [],
        [_NOTHING] * (not (verdicts or trainings or said or resolved_maps(project))),
        notes + [f"{name}: {file.as_posix()}" for name, file in files.items() if file.exists()],
    ]
    return "\n" + "\n\n".join("\n".join(part) for part in parts if part)


def _said_of_map(file: Path) -> Iterator[str]:
    """From its map.json, as it stands: reading a whole `TraitMap` would take seconds."""
    for column, model in read_json(file)["models"].items() if file.exists() else ():
        flights = model.get("flights", {}).items()
        keys = ("outlook", "measured", "learning_curve")
        said = [{name: own[k]["summary"] for name, own in flights if k in own} for k in keys]
        for texts in (*said, {name: own["lineage"] for name, own in flights if "lineage" in own}):
            yield from (f"  {column}, {where}: {text}" for text, where in said_of(texts))
