"""Naming the commit that holds a version's data, once the user has made one.

A run comes before its commit. So `register` notes the state of the project, as digests that
dvc.lock and git will have, and later commands look for a commit in that state.
"""

from collections.abc import Iterable

from mlflow.entities import Run, RunTag

from aerotrait.pipeline.versioning import commits_holding, data_state
from aerotrait.tracking.descriptions import NOTE_TAG, with_revision
from aerotrait.tracking.mirror import mirrored_names, refill_all
from aerotrait.tracking.origin import REVISION_TAG, STATES_TAG, UNCOMMITTED
from aerotrait.tracking.registry import Registered
from aerotrait.tracking.runs import ANALYSES
from aerotrait.tracking.store import Store
from aerotrait.tracking.upgrading import upgrade

# Within the length of a tag. Each change of params.yaml adds one.
_MOST_STATES = 150
_LATER = "made before this commit, which is the first to hold its data"


def refresh(store: Store) -> None:
    """Bring the registry up to date with models/, with this release and with git."""
    refill_all(store)
    for name in mirrored_names(store.project):
        upgrade(Registered(store, name))
    name_revisions(store)


def note_state(store: Store, versions: Iterable[tuple[str, str | None]]) -> None:
    """Today's data give the versions of these names and digests."""
    state = data_state(store.project)
    for name, digest in versions:
        model = Registered(store, name)
        if (number := model.version_with(str(digest))) is None:
            continue
        if state not in (states := model.versions()[number].tags.get(STATES_TAG, "").split()):
            kept = [*states[:1], *states[1:][-_MOST_STATES:], state]
            model.tag_version(number, {STATES_TAG: " ".join(kept)})


def name_revisions(store: Store) -> None:
    models = [Registered(store, name) for name in mirrored_names(store.project)]
    versions = [(model, *each) for model in models for each in model.versions().items()]
    experiment = store.client.get_experiment_by_name(ANALYSES)
    waiting = f"tags.{REVISION_TAG} = '{UNCOMMITTED}'"
    analyses = store.runs([experiment.experiment_id], waiting, 100) if experiment else []
    labels = [version.tags for *_, version in versions] + [run.data.tags for run in analyses]
    states = {state for tags in labels for state in tags.get(STATES_TAG, "").split()}
    commits = commits_holding(store.project, states)
    experiments = [each.experiment_id for each in store.client.search_experiments()]
    trainings = store.runs(experiments, f"{waiting} AND tags.level = 'experiment'")
    unnamed = {run.data.tags.get("digest") for run in trainings}
    for model, number, version in versions:
        if tags := _changes(version.tags, commits):
            _tag_runs(store, experiments, version.tags["digest"], tags)
            words = with_revision(version.description or "", tags[REVISION_TAG])
            store.client.update_model_version(model.name, str(number), words)
            model.tag_version(number, tags)
        elif (known := version.tags.get(REVISION_TAG, UNCOMMITTED)) != UNCOMMITTED and (
            version.tags.get("digest") in unnamed  # it was trained again
        ):
            _tag_runs(store, experiments, version.tags["digest"], {REVISION_TAG: known})
    for run in analyses:
        if tags := _changes(run.data.tags, commits):
            _tag_run(store, run, tags)


def _changes(tags: dict[str, str], commits: dict[str, str]) -> dict[str, str]:
    """`commits` is best first. One that was found before stays, unless another is found now."""
    states = tags.get(STATES_TAG, "").split()
    commit = next((commit for state, commit in commits.items() if state in states), None)
    if commit is None or commit == tags.get(REVISION_TAG):
        return {}
    had_none = tags.get("git_commit") == UNCOMMITTED or tags.get("git_changes") == _LATER
    later = {"git_commit": commit, "git_changes": _LATER} if had_none else {}
    return later | {REVISION_TAG: commit}


def _tag_runs(store: Store, experiments: list[str], digest: str, tags: dict[str, str]) -> None:
    """A version's run and those of its candidates, unless they have been deleted."""
    for run in store.runs(experiments, f"tags.digest = '{digest}' AND tags.level != 'trial'"):
        # The same model may have been trained again, from another commit.
        own = tags if run.data.tags.get("git_commit") in (UNCOMMITTED, None) else {}
        own = tags if run.data.tags.get("git_changes") == _LATER else own
        _tag_run(store, run, own | {REVISION_TAG: tags[REVISION_TAG]})


def _tag_run(store: Store, run: Run, tags: dict[str, str]) -> None:
    if NOTE_TAG in run.data.tags:
        tags = tags | {NOTE_TAG: with_revision(run.data.tags[NOTE_TAG], tags[REVISION_TAG])}
    if "git_commit" in tags:
        tags = tags | {"mlflow.source.git.commit": tags["git_commit"]}
    store.client.log_batch(
        run.info.run_id, tags=[RunTag(key, value) for key, value in tags.items()]
    )
