"""The `scan` stage: params.yaml and the inputs, resolved into one plan for each later stage."""

from pathlib import Path

from aerotrait import report
from aerotrait.core.digests import digest_of, input_digest
from aerotrait.core.errors import raise_all
from aerotrait.core.files import replacing, write_json
from aerotrait.pipeline.planner import Planner, missing_files, unknown_methods
from aerotrait.pipeline.stages import code_of
from aerotrait.placement.aligning.guard import require_in_place
from aerotrait.settings import paths
from aerotrait.settings.plans import FlightPlan, SamplesPlan
from aerotrait.settings.project import ProjectFolder

# Later stages depend on these folders, also in a project that has nothing to put in them yet.
_FOLDERS = (
    *(paths.VALIDATED, paths.FEATURES, paths.TRIAL_CLIPS),
    *(paths.TRAINED, paths.EXPERIMENTS, paths.MAPS, paths.TRIALS, paths.SELECTIONS),
)


def scan(project: ProjectFolder) -> None:
    params = project.params()
    raise_all([*missing_files(project, params), *unknown_methods(params)])
    require_in_place(project, params)
    plans = list(Planner(project, params).all_plans())
    with replacing(project / paths.PLAN) as draft:
        for kind in (FlightPlan.folder, SamplesPlan.folder):
            (draft / kind).mkdir(parents=True)
            (draft / kind / "kind").write_bytes(kind.encode())  # DVC drops an empty dependency
        for plan in plans:
            write_json(
                plan.model_dump(mode="json", context=project.relative), plan.path(plan.name, draft)
            )
        write_json(report_digest(), draft / "report.json")
    for folder in _FOLDERS:
        (project / folder).mkdir(parents=True, exist_ok=True)
    for folder in (paths.TRIAL_CLIPS, paths.SELECTIONS):
        (project / folder / ".keep").touch()  # DVC warns of an empty dependency


def report_digest() -> str:
    """The digest of the report's code and templates."""
    templates = Path(report.__file__).with_name("templates")
    return digest_of(code_of("report"), input_digest(templates))
