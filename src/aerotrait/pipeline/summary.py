"""Each experiment's accuracy and where the results are: the `report` stage."""

from typing import Any

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json
from aerotrait.core.wording import SIMULATED, headline
from aerotrait.pipeline.selecting.summaries import analysed
from aerotrait.settings import paths


def resolved_maps() -> dict[str, list[dict[str, Any]]]:
    """For each map, the version that each of its models came to, or why there is none."""
    files = sorted(set(paths.RESOLVED.glob("*.json")) - {paths.STANDING})
    return {file.stem: read_json(file) for file in files}


def _stale_folders() -> list[str]:
    current = {paths.EXPERIMENTS: read_json(paths.STANDING), paths.MAPS: resolved_maps()}
    current[paths.SELECTIONS] = [
        folder.name for folder in analysed() if folder.parent == paths.SELECTIONS
    ]
    return [
        folder.as_posix()
        for parent, names in current.items()
        for folder in sorted(parent.glob("[!.]*"))
        if folder.name not in names
    ]


def results() -> str:
    """The project's latest results, in a few lines."""
    if not paths.STANDING.exists():
        raise AerotraitError("There are no results here yet. Run `dvc repro` in a project.")
    lines, simulated = [], False
    for name, standing in read_json(paths.STANDING).items():
        metrics = read_json(paths.EXPERIMENTS / name / "metrics.json")
        simulated |= metrics["simulated"]
        lines += [f"{name}: {headline(metrics)}", f"  Model: {metrics['winner']['name']}."]
        lines.append(f"  {standing['decision']}")
        champion = standing["aliases"].get("champion")
        if champion and (standing["pinned"] or champion != standing["aliases"].get("challenger")):
            pin = ", which is pinned" if standing["pinned"] else ""
            lines.append(f"  The champion is version {champion}{pin}: {standing['accuracy']}")
        lines.append(f"  Details: {(paths.EXPERIMENTS / name).as_posix()}")
    for name, entries in resolved_maps().items():
        lines.append(f"Map {name}: {(paths.MAPS / name).as_posix()}")
        absent = (entry for entry in entries if entry["version"] is None)
        lines += [f"  {entry['reference']} is left off: {entry['reason']}" for entry in absent]
    summaries = analysed()
    selecting = any(folder.parent == paths.SELECTIONS for folder in summaries)
    for folder, own in summaries.items():
        simulated |= own["simulated"]
        is_selection = folder.parent == paths.SELECTIONS
        lines.append(
            f"{'Selection' if is_selection else 'Trial'} {folder.name}: {folder.as_posix()}"
        )
        if is_selection or not selecting:
            lines += [f"  {line}" for line in (*own["lines"], *own["cautions"])]
    if not lines:
        return f"Nothing was trained or mapped: {paths.PARAMS} has no experiments and no maps."
    if stale := _stale_folders():
        lines.append(f"Out of date, as {paths.PARAMS} no longer has them: {listing(stale)}")
    lines.append("Every run: `aerotrait ui`. To keep this state: `git add --all`, then commit.")
    if simulated:
        lines.append(f"{SIMULATED} shows that the pipeline works, not how accurate it is.")
    if paths.REPORT.exists():
        lines.append(f"The report: {paths.REPORT.as_posix()}")
    return "\n".join(lines)
