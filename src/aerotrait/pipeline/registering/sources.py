"""The user's files behind a model, as the plans name them."""

from collections.abc import Iterator, Mapping

from aerotrait.core.digests import input_digest
from aerotrait.pipeline.versioning import git_changes, is_versioned
from aerotrait.settings import paths
from aerotrait.settings.plans import FlightPlan, Survey
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Settings
from aerotrait.tracking.origin import Origin, Source


def origin_of(
    project: ProjectFolder, started_ms: int, *surveys: Survey, inputs: Mapping[str, str]
) -> Origin:
    """Of work that ends now. `inputs` has the digests that the trials' and flights' plans lack."""
    found = (source for survey in surveys for source in _sources(project, survey, inputs))
    sources = {(source.kind, source.name): source for source in found}
    ordered = sorted(sources.values(), key=lambda source: source.kind, reverse=True)
    given = (source for source in ordered if source.kind != "scenes")  # those are our own clips
    loose = [s.name for s in given if not all(is_versioned(project, file) for file in s.files)]
    changes = git_changes(project)
    return Origin(sources=ordered, unversioned=loose, changes=changes, started_ms=started_ms)


def _sources(project: ProjectFolder, survey: Survey, inputs: Mapping[str, str]) -> Iterator[Source]:
    def files(settings: Settings, digests: Mapping[str, str]) -> dict[str, str]:
        names = (project.relative(file).as_posix() for file in settings.input_files())
        return {name: digests[name] for name in names if name in digests}

    for plan in survey.trials.values():
        for name, digest in files(plan.trial.plots, plan.inputs).items():
            yield Source(kind="plot layer", name=name, files={name: digest})
        for book in plan.trial.records:
            for name, digest in files(book, plan.inputs).items():
                yield Source(kind="field book", name=name, files={name: digest})
    for name, flight in survey.flights.items():
        own = FlightPlan.read(project, name).inputs if FlightPlan.exists(project, name) else {}
        if found := files(flight, {**inputs, **own}):
            yield Source(kind="flight", name=name, files=found)
    if survey.scenes and (project / (clips := paths.TRIAL_CLIPS / survey.scenes)).is_dir():
        digest = input_digest(project / clips, project.cache)
        yield Source(kind="scenes", name=survey.scenes, files={clips.as_posix(): digest})
