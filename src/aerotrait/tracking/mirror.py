"""The copy of the registry under models/, which DVC versions and from which a registry refills."""

import logging
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import read_json, replacing, write_json
from aerotrait.core.formats import MIRROR_FORMAT, require_readable
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder
from aerotrait.tracking.card import CARD, CODE, CONTENT
from aerotrait.tracking.descriptions import with_revision
from aerotrait.tracking.origin import GIT_TAGS
from aerotrait.tracking.registry import AUTOMATIC_TAG, CHAMPION, PORTABLE_TAG, Registered
from aerotrait.tracking.resolved import copy_of_results
from aerotrait.tracking.runs import COMPARISON
from aerotrait.tracking.store import Store, local_path

log = logging.getLogger(__name__)

_INDEX = "registry.json"
# Tells a version that someone deleted from one that this registry never had.
_SEEN_TAG = "aerotrait.seen"
_SEEN_LENGTH = 10
_PIN_TAG = "aerotrait.pin"
# Each store works these out. In the copy, every commit would call for another.
_NOT_COPIED = (*GIT_TAGS, PORTABLE_TAG)


def mirrored_names(project: ProjectFolder) -> list[str]:
    indexes = (project / paths.REGISTRY_COPY).glob(f"*/{_INDEX}")
    return sorted(index.parent.name for index in indexes)


def refill_all(store: Store) -> None:
    for name in mirrored_names(store.project):
        refill(Registered(store, name))


def refill(model: Registered) -> None:
    """Give the registry the copy's versions that it has never seen, under the same numbers."""
    folder = model.store.project / paths.REGISTRY_COPY / model.name
    if not (folder / _INDEX).exists():
        return
    index = read_json(folder / _INDEX)
    require_readable(folder / _INDEX, index["format"], MIRROR_FORMAT)
    _restore_lost_files(model, folder)
    seen = model.tags().get(_SEEN_TAG, "").split()
    copied = {int(n): version for n, version in index["versions"].items()}
    unseen = [n for n, version in copied.items() if _short(version["tags"]) not in seen]
    _stamp_pin(model)
    if not unseen:
        _follow_pin(model, index)
        return
    own = {_short(version.tags) for version in model.versions().values()}
    merely_behind = own <= {_short(version["tags"]) for version in copied.values()}
    for number in unseen:
        _restore(model, number, copied[number], folder)
    # A registry with versions or a pin of its own keeps its aliases.
    if merely_behind and not (seen and (model.is_pinned() or model.is_set_aside())):
        _restore_aliases(model, index)
    _follow_pin(model, index)
    _mark_seen(model)
    log.info("Restored %s, version %s, from %s.", model.name, listing(unseen), folder.as_posix())


def mirror(model: Registered) -> None:
    """Bring the copy up to date with the registry. Call `refill` first."""
    if (entry := model.entry()) is None:
        return
    _mark_seen(model)
    _stamp_pin(model)
    folder = model.store.project / paths.REGISTRY_COPY / model.name
    versions = {n: v for n, v in model.versions().items() if "digest" in v.tags}
    for number, version in versions.items():
        target = folder / version.tags["digest"]
        if not (target / CODE if PORTABLE_TAG in version.tags else target).exists():
            with model.files(number) as files, replacing(target) as draft:
                shutil.copytree(files, draft, copy_function=shutil.copyfile)
        if not model.is_adapted:
            _copy_results(model, version)
    index = {
        "format": MIRROR_FORMAT,
        "description": entry.description or "",
        "tags": model.tags(),
        "aliases": {alias: n for alias, n in model.aliases().items() if n in versions},
        "versions": {
            number: {"tags": _copied_tags(v), "description": with_revision(v.description or "")}
            for number, v in versions.items()
        },
    }
    write_json(index, folder / _INDEX)
    kept = {version.tags["digest"] for version in versions.values()}
    for stale in folder.iterdir():
        if stale.is_dir() and stale.stem not in kept:
            shutil.rmtree(stale)


def _copied_tags(version: ModelVersion) -> dict[str, str]:
    return {key: value for key, value in sorted(version.tags.items()) if key not in _NOT_COPIED}


def _copy_results(model: Registered, version: ModelVersion) -> None:
    """The figures of its run, and its table of candidates."""
    target = copy_of_results(model.store.project, model.name, version.tags["digest"])
    if target.exists():
        return
    run_id = str(version.run_id)
    with suppress(MlflowException):  # the run may have been removed for good
        artifacts = model.store.artifacts(run_id)
        names = [file.path for file in artifacts.list_artifacts()]
        if wanted := [name for name in names if name.endswith(".png") or name == COMPARISON]:
            with replacing(target) as draft:
                draft.mkdir()
                home = model.store.local_files(run_id)
                for name in wanted:
                    if home:  # MLflow would show a progress bar for each
                        shutil.copyfile(home / name, draft / name)
                    else:
                        artifacts.download_artifacts(name, str(draft))


def _restore(model: Registered, number: int, copied: dict[str, Any], folder: Path) -> None:
    digest = copied["tags"]["digest"]
    if not (folder / digest / CONTENT / CARD).exists():
        raise AerotraitError(f"{folder / digest} is missing. Run `dvc checkout` or `dvc pull`.")
    if model.version_with(digest) is not None:
        return
    # MLflow hands out numbers in order and never twice, so those of deleted versions are used up.
    while (given := model.add(folder / digest, copied["tags"], copied["description"])) < number:
        model.client.delete_model_version(model.name, str(given))


def _restore_aliases(model: Registered, index: dict[str, Any]) -> None:
    numbers = {n: model.version_with(v["tags"]["digest"]) for n, v in index["versions"].items()}
    for key, value in index["tags"].items():
        if key == AUTOMATIC_TAG:
            value = " ".join(str(numbers.get(n, n)) for n in value.split())
        if key != _SEEN_TAG:
            model.set_tag(key, value)
    if index["description"]:
        model.client.update_registered_model(model.name, index["description"])
    for alias, copied in index["aliases"].items():
        if (number := numbers[str(copied)]) is not None:
            model.set_alias(alias, number)


def _stamp_pin(model: Registered) -> None:
    """Note when a pin was set or lifted, so that of two copies the later choice can win."""
    pinned = model.versions()[model.aliases()[CHAMPION]] if model.is_pinned() else None
    state = pinned.tags.get("digest", "foreign") if pinned else "none"
    state = "parent" if model.is_set_aside() else state
    if model.tags().get(_PIN_TAG, "0 none").split()[1] != state:
        model.set_tag(_PIN_TAG, f"{time.time():.3f} {state}")


def _follow_pin(model: Registered, index: dict[str, Any]) -> None:
    """Take over a pin that was set or lifted in another copy of the project, after ours."""
    ours, theirs = (tags.get(_PIN_TAG, "0 none") for tags in (model.tags(), index["tags"]))
    when, digest = theirs.split()
    if float(when) <= float(ours.split()[0]):
        return
    if digest == "none":
        model.unpin()
    elif digest == "parent":
        model.set_aside()
    elif (number := model.version_with(digest)) is not None:
        model.pin(number)
    else:
        return
    model.set_tag(_PIN_TAG, theirs)
    log.info(
        "%s: the champion follows the choice in %s.", model.name, paths.REGISTRY_COPY.as_posix()
    )


def _restore_lost_files(model: Registered, folder: Path) -> None:
    """Put back the files of versions that outlived a deleted mlruns/."""
    for number, version in model.versions().items() if model.store.artifact_root else ():
        digest, target = version.tags.get("digest", "none"), local_path(str(version.source))
        if target and (folder / digest).is_dir() and not target.exists():
            if (results := copy_of_results(model.store.project, model.name, digest)).is_dir():
                shutil.copytree(results, target.parent, dirs_exist_ok=True)
            if PORTABLE_TAG in version.tags and not (folder / digest / CODE).exists():
                model.client.delete_model_version_tag(model.name, str(number), PORTABLE_TAG)
            with replacing(target) as draft:
                shutil.copytree(folder / digest, draft)


def _mark_seen(model: Registered) -> None:
    seen = set(model.tags().get(_SEEN_TAG, "").split())
    present = {_short(v.tags) for v in model.versions().values() if "digest" in v.tags}
    if present - seen:
        model.set_tag(_SEEN_TAG, " ".join(sorted(seen | present)))


def _short(tags: dict[str, str]) -> str:
    return tags.get("digest", "")[:_SEEN_LENGTH]
