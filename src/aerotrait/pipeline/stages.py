"""The stages that dvc.yaml calls. Each imports only what it uses, and `--help` none of it."""

import importlib

from aerotrait.modelling.method import METHOD

# Each stage, with the module in this package and the function that run it.
STAGES = {
    "prepare": ("prepare", "prepare"),
    "simulate": ("prepare", "simulate"),
    "scan": ("scan", "scan"),
    "validate": ("validate", "validate"),
    "extract": ("extract", "extract"),
    "clip": ("clip", "clip_trials"),
    "gather": ("gather", "gather"),
    "analyse": ("selecting.analyse", "analyse_trial"),
    "train": ("train", "train"),
    "register": ("registering.register", "register"),
    "score": ("score", "score_map"),
    "select": ("selecting.select", "select"),
    "clip_parcels": ("clip", "clip_parcels"),
    "score_parcels": ("parcel_maps", "score_parcels"),
    "report": ("reporting.stage", "report"),
}
# After one of these stages, much is to be done, and other processes will need these modules.
LEAD_TO_SHARED_WORK = ("validate", "extract", "gather", "analyse", "train")
SHARED_WORK = ("aerotrait.modelling.search.fitter", "aerotrait.report.sections.data")


def run_stage(stage: str, *item: str) -> None:
    """DVC starts each in the project's root."""
    from aerotrait.core.recalling import recalling
    from aerotrait.settings import paths
    from aerotrait.settings.project import ProjectFolder

    project, module = ProjectFolder(), module_of(stage)
    work = getattr(importlib.import_module(module), STAGES[stage][1])
    with recalling(project / paths.RECALLED / "@".join([stage, *item]), module):
        work(project, *item)


def module_of(stage: str) -> str:
    return f"{__package__}.{STAGES[stage][0]}"


def code_of(stage: str) -> str:
    """The digest of all the code that a stage runs. Training is too dear to follow every edit."""
    from aerotrait.core.digests import code_digest

    if stage == "train":
        return f"method {METHOD}"
    return code_digest(module_of(stage))
