"""Listing the registered versions, and choosing the champion by hand."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aerotrait.core.errors import AerotraitError
from aerotrait.pipeline.registering.promotion import CONSIDERED_TAG, UNDECIDED, consider
from aerotrait.pipeline.registering.revisions import refresh
from aerotrait.settings import paths
from aerotrait.settings.plans import TrainingPlan
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.maps import ModelReference
from aerotrait.tracking.mirror import mirror, refill_all
from aerotrait.tracking.registry import CHAMPION, Registered, registered_names
from aerotrait.tracking.resolving import NAME_A_VERSION, resolve
from aerotrait.tracking.store import open_store

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Version:
    name: str
    version: int
    aliases: list[str]
    pinned: bool
    rolled_back: bool
    accuracy: str
    decision: str
    data_digest: str
    commit: str
    parent: str
    trial: str
    changes: str
    revision: str


def models(name: str | None = None, *, project: Path | str = ".") -> list[Version]:
    """List the registered versions, oldest first.

    Use it to see which version the maps use and why, before `promote` or `score`.

    Parameters
    ----------
    name : str, optional
        One model; all by default.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    list of Version
        Each with its `name`, `version`, `aliases`, `pinned`, `accuracy`, `decision`,
        `data_digest` and `commit`, the `changes` on top of that commit, and the `revision`: the
        commit that holds its data. One that was adapted to a `trial` has its `parent`, and is
        `rolled_back` while maps show that in its place.

    Examples
    --------
    >>> [(each.version, each.aliases) for each in aerotrait.models("spad", project="nursery")]
    [(1, ['challenger', 'champion'])]
    """
    home = ProjectFolder.at(project)
    home.require()
    with open_store(home) as store:
        refresh(store)
        names = [ModelReference.parse(name).name] if name else registered_names(store)
        return [version for each in names for version in _versions(Registered(store, each))]


def promote(
    name: str, version: int | Literal["parent"] | None, *, project: Path | str = "."
) -> None:
    """Pin a version as champion, whatever is trained later.

    Use it to roll back, or to overrule the pipeline. The maps follow on its next run.

    Parameters
    ----------
    name : str
        The model.
    version : int, "parent" or None
        None lifts the pin, so that the pipeline decides again. "parent" rolls a model that was
        adapted to a trial back to the one that it came from.
    project : path
        The project's folder; the working folder by default.

    Examples
    --------
    >>> aerotrait.promote("spad", 1, project="nursery")
    >>> aerotrait.models("spad", project="nursery")[0].pinned
    True
    """
    home = ProjectFolder.at(project)
    home.require()
    with open_store(home) as store:
        refill_all(store)
        model = Registered(store, ModelReference.parse(name).name)
        model.require()
        if version is None:
            _lift_pin(model)
        elif version != "parent":
            model.pin(version)
            _warn_of_old_parent(model, version)
        elif model.is_adapted:
            model.set_aside()
        else:
            raise AerotraitError(f"{model.name} was trained, not adapted, so it has no parent.")
        mirror(model)


def export_model(model: str, output: Path | str, *, project: Path | str = ".") -> Path:
    """Write a registered model as a folder that runs without the project and without aerotrait.

    Use it to hand a model to a server or a colleague. It is an MLflow model, with the code that it
    needs and its libraries in requirements.txt. It holds the measurements that it learned from.

    Parameters
    ----------
    model : str
        NAME for its champion, NAME@alias or NAME/3.
    output : path
        A new or empty folder.
    project : path
        The project's folder; the working folder by default.

    Returns
    -------
    Path
        The folder.

    Examples
    --------
    >>> folder = aerotrait.export_model("spad", "nursery/spad-model", project="nursery")
    >>> "aerotrait" in (folder / "requirements.txt").read_text()
    False
    """
    from aerotrait.tracking.exporting import export

    home, folder = ProjectFolder.at(project), Path(output).expanduser()
    home.require()
    with open_store(home) as store:
        refresh(store)
        (entry,) = resolve(store, [model])
        if entry.version is None:
            raise AerotraitError(f"{model} cannot be exported: {entry.reason} {NAME_A_VERSION}")
        export(Registered(store, entry.name), entry.version, folder)
    return folder


def _warn_of_old_parent(model: Registered, version: int) -> None:
    if "parent" not in (tags := model.versions()[version].tags):
        return
    parent = Registered(model.store, ModelReference.parse(tags["parent"]).name)
    if parent.version_with(tags["parent_digest"]) != parent.aliases().get(CHAMPION):
        log.warning(
            "Its parent %s is not the champion, so the pin holds only on maps that name that "
            "version, or %s.",
            *(tags["parent"], model.name),
        )


def _lift_pin(model: Registered) -> None:
    """Let the pipeline decide: now, or once it has run on the files as they are today."""
    from aerotrait.pipeline.identity import is_current  # listing versions needs no pandas

    if not model.is_adapted:
        model.set_tag(CONSIDERED_TAG, UNDECIDED)
    project = model.store.project
    trained = project / paths.TRAINED / model.name
    if not (trained.exists() and TrainingPlan.exists(project, model.name)):
        model.unpin()
    elif is_current(project, model.name):
        model.unpin()
        consider(model, trained)
    elif (champion := model.aliases().get(CHAMPION)) is not None:
        model.crown(champion)
        log.warning(
            "The records have changed since %s was trained. Version %d stays champion until "
            "`aerotrait run` decides.",
            *(model.name, champion),
        )


def _versions(model: Registered) -> list[Version]:
    model.require()
    aliases, pinned, aside = model.aliases(), model.is_pinned(), model.is_set_aside()
    texts: tuple[str, ...] = (
        "accuracy",
        "decision",
        "data_digest",
        "git_commit",
        "parent",
        "trial",
    )
    texts += ("git_changes", "dvc_revision")
    return [
        Version(
            model.name,
            number,
            [alias for alias, target in aliases.items() if target == number],
            pinned and aliases[CHAMPION] == number,
            aside,
            *(version.tags.get(key, "") for key in texts),
        )
        for number, version in model.versions().items()
    ]
