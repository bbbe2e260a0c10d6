"""Giving an older project's dvc.yaml and .dvcignore what they lack."""

import logging
from pathlib import Path

from ruamel.yaml import YAML

from aerotrait.core.errors import AerotraitError
from aerotrait.core.files import replacing
from aerotrait.examples.studies import project_files
from aerotrait.settings import paths
from aerotrait.settings.params import read_yaml
from aerotrait.settings.project import ProjectFolder

log = logging.getLogger(__name__)

# The stages that the first release did not have, each with the folder that the report reads.
_ADDED = {"analyse": paths.TRIALS, "select": paths.SELECTIONS}
_IGNORED = Path(".dvcignore")


def complete_ignored(project: ProjectFolder) -> None:
    if not (target := project / _IGNORED).exists():
        return
    own, usual = (file.read_bytes() for file in (target, project_files(None)[_IGNORED]))
    parts = usual.replace(b"\r", b"").strip().split(b"\n\n")
    if lacking := [part for part in parts if part.splitlines()[-1] not in own]:
        with replacing(target) as draft:
            draft.write_bytes(b"\n\n".join([own.rstrip(), *lacking]) + b"\n")


def complete_pipeline(project: ProjectFolder, needed: bool) -> None:
    """The user's own stages and comments stay. DVC has read the file already, so the new stages
    run from the next `dvc repro` on; if params.yaml has `needed` them, this one stops."""
    file = project / paths.PIPELINE
    text = file.read_text(encoding="utf-8") if file.exists() else None
    if text is None or all(f"stage {name}" in text for name in _ADDED):
        return
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 10_000
    own, usual = (read_yaml(f, yaml) for f in (file, project_files(None)[paths.PIPELINE]))
    stages = own["stages"]
    if not (lacking := [name for name in _ADDED if name not in stages]) or "report" not in stages:
        return
    for name in lacking:
        stages.insert(list(stages).index("report"), name, usual["stages"][name])
        stages["report"]["deps"].append(_ADDED[name].as_posix())
    if not any("selections" in entry for entry in own.setdefault("vars", [])):
        own["vars"].insert(0, {"selections": {}})
    with replacing(file) as draft, draft.open("w", encoding="utf-8") as stream:
        yaml.dump(own, stream)
    news = f"{paths.PIPELINE} now has the stages that analyse and select varieties."
    if needed:
        raise AerotraitError(f"{news} Run `dvc repro` again.")
    log.info("%s They run from the next `dvc repro` on.", news)
