"""Bringing an older project's dvc.yaml, dvc.lock and .dvcignore up to date."""

import re
import textwrap
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError

from aerotrait.core.files import replacing
from aerotrait.examples.studies import project_files
from aerotrait.pipeline.versioning import reproduce_alone
from aerotrait.settings import paths
from aerotrait.settings.params import read_yaml
from aerotrait.settings.project import ProjectFolder

GAINED_STAGES = f"{paths.PIPELINE} now has the stages that analyse and select varieties."
# The stages that the first release did not have, each with the folder that the report reads.
_ADDED = {"analyse": paths.TRIALS, "select": paths.SELECTIONS}
_IGNORED, _LOCK = Path(".dvcignore"), Path("dvc.lock")
# The stage that earlier releases had for each flight. The very first had no outputs/flights.
_EACH_FLIGHT = [
    {
        "foreach": "${flights}",
        "do": {
            "desc": "Turn a flight's pixels into features for every plot.",
            "cmd": "aerotrait stage extract ${key}",
            "deps": ["data/plan/flights/${key}.json"],
            "outs": [{out: {"persist": True}} for out in ("data/features/${key}.parquet", *more)],
        },
    }
    for more in ([], ["outputs/flights/${key}"])
]
_EXTRACT = re.compile(r"^( +)extract:.*\n(?:(?:\s*\n|\s*#.*\n)*+\1 +\S.*\n)+", re.MULTILINE)


def complete_ignored(project: ProjectFolder) -> None:
    if not (target := project / _IGNORED).exists():
        return
    own, usual = (file.read_bytes() for file in (target, project_files(None)[_IGNORED]))
    parts = usual.replace(b"\r", b"").strip().split(b"\n\n")
    if lacking := [part for part in parts if part.splitlines()[-1] not in own]:
        with replacing(target) as draft:
            draft.write_bytes(b"\n\n".join([own.rstrip(), *lacking]) + b"\n")


def complete_pipeline(project: ProjectFolder) -> list[str]:
    """Give dvc.yaml today's stages, and say what came of it. The user's own stages and comments
    stay, and so does one of ours that they changed."""
    if not (file := project / paths.PIPELINE).exists():
        return []
    return list(filter(None, [_add_stages(file), _extract_at_once(project, file)]))


def version_workbook(file: Path) -> None:
    """Make the workbook an output of an older report stage. Only do so before DVC reads the file:
    an output that dvc.lock lacks would fail a `dvc pull`."""
    text, own = file.read_bytes(), paths.WORKBOOK.as_posix().encode()
    line = re.compile(rb"(?m)^( +- )outputs/report\.html(: \{persist: true\}\r?\n)")
    if own not in text and line.search(text):
        with replacing(file) as draft:
            draft.write_bytes(line.sub(rb"\g<0>\1" + own + rb"\2", text, count=1))


def _add_stages(file: Path) -> str:
    text = file.read_text(encoding="utf-8")
    if all(f"stage {name}" in text for name in _ADDED):
        return ""
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 10_000
    own, usual = (read_yaml(f, yaml) for f in (file, project_files(None)[paths.PIPELINE]))
    stages = own["stages"]
    if not (lacking := [name for name in _ADDED if name not in stages]) or "report" not in stages:
        return ""
    for name in lacking:
        stages.insert(list(stages).index("report"), name, usual["stages"][name])
        stages["report"]["deps"].append(_ADDED[name].as_posix())
    if not any("selections" in entry for entry in own.setdefault("vars", [])):
        own["vars"].insert(0, {"selections": {}})
    with replacing(file) as draft, draft.open("w", encoding="utf-8") as stream:
        yaml.dump(own, stream)
    return GAINED_STAGES


def _extract_at_once(project: ProjectFolder, file: Path) -> str:
    """One stage for all flights. It is done on the text, so that no other line changes."""
    text = file.read_text(encoding="utf-8")
    if "stage extract ${key}" not in text:
        return ""
    usual = project_files(None)[paths.PIPELINE].read_text(encoding="utf-8")
    old, new = (_EXTRACT.search(each + "\n") for each in (text, usual))
    before = _stages(text)
    if old and new and before.get("extract") in _EACH_FLIGHT and not _shared(project, before):
        comments = "".join(f"{own}\n" for own in re.findall(r"(?<!\S)#.*", old[0]))
        block = textwrap.indent(comments + textwrap.dedent(new[0]), old[1])
        changed = text[: old.start()] + block + text[old.end() :]
        if _stages(changed) == before | {"extract": _stages(usual)["extract"]}:
            ending = "\r\n" if b"\r\n" in file.read_bytes() else "\n"
            with replacing(file) as draft:
                draft.write_text(changed, encoding="utf-8", newline=ending)
            return f"{paths.PIPELINE} now extracts all flights in one stage."
    return (
        f"Because of your changes, {paths.PIPELINE} keeps an extract stage for each flight. One "
        "for all, as `aerotrait init` writes it, is faster."
    )


def stage_names(project: ProjectFolder) -> list[str]:
    """As DVC names them, such as train@height, where params.yaml alone tells."""
    params, names = read_yaml(project / paths.PARAMS), []
    for name, own in _stages((project / paths.PIPELINE).read_text(encoding="utf-8")).items():
        if isinstance(own, dict) and isinstance(items := own.get("foreach"), str | list | dict):
            if isinstance(items, str):
                items = params.get(items[2:-1])
            names += [f"{name}@{item}" for item in items] if isinstance(items, list | dict) else []
        else:
            names.append(name)
    return names


def _stages(text: str) -> dict[str, Any]:
    with suppress(YAMLError, KeyError, TypeError):  # DVC says what is wrong with the file
        return dict(YAML(typ="safe").load(text)["stages"])
    return {}


def _shared(project: ProjectFolder, stages: dict[str, Any]) -> bool:
    """Whether the user keeps outputs in our two folders. DVC gives a folder to one stage alone."""
    folders = (paths.FEATURES, paths.FLIGHT_REVIEWS)
    others = (own.get("do", own) for name, own in stages.items() if name != "extract" and own)
    outputs = str([own.get(key) for own in others for key in ("outs", "metrics", "plots")])
    return any(f.as_posix() in outputs or any((project / f).rglob("*.dvc")) for f in folders)


def complete_lock(project: ProjectFolder) -> None:
    """After the flights are extracted, let dvc.lock have the one stage in place of the many.

    DVC reads dvc.yaml once, so the `dvc repro` that changed it went on with the old stages. Without
    the new one in dvc.lock, a commit and `dvc push` would leave the features behind.
    """
    lock, file = project / _LOCK, project / paths.PIPELINE
    if not lock.exists() or not file.exists() or b"\n  extract@" not in lock.read_bytes():
        return
    if "cmd" not in _stages(file.read_text(encoding="utf-8")).get("extract", {}):
        return
    if not re.search(rb"\n  extract:", lock.read_bytes()):
        reproduce_alone(project, "extract")
    kept = re.sub(rb"(?m)^  extract@.*\n(?:    .*\n)*", b"", lock.read_bytes())
    with replacing(lock) as draft:
        draft.write_bytes(kept)
