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


def run_stage(stage: str, *item: str) -> None:
    """DVC starts each in the project's root."""
    from aerotrait.settings.project import ProjectFolder

    module, function = STAGES[stage]
    getattr(importlib.import_module(f"{__package__}.{module}"), function)(ProjectFolder(), *item)


def code_of(stage: str) -> str:
    """The digest of all the code that a stage runs. Training is too dear to follow every edit."""
    from aerotrait.core.digests import code_digest

    if stage == "train":
        return f"method {METHOD}"
    return code_digest(f"{__package__}.{STAGES[stage][0]}")
