"""The simulated studies, and the files that a new project starts with."""

from pathlib import Path

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.settings import paths

TEMPLATE = Path(__file__).with_name("template")
# Each study, and the module whose `simulate` writes its inputs.
STUDIES = {
    "breeding-trial": "aerotrait.examples.breeding",
    "soybean-traits": "aerotrait.examples.soybean",
    "wheat-spad": "aerotrait.examples.wheat",
    "soybean-lodging": "aerotrait.examples.lodging",
    "tea-physiology": "aerotrait.examples.tea",
    "rye-biomass": "aerotrait.examples.rye",
}
# Under their real names, git and DVC would act on these inside the package.
_REAL_NAMES = {"gitignore": ".gitignore", "dvcignore": ".dvcignore", "pipeline.yaml": "dvc.yaml"}


def simulator_of(study: str) -> str:
    if study not in STUDIES:
        raise AerotraitError(f'There is no example "{study}". {suggestion(study, STUDIES)}')
    return STUDIES[study]


def project_files(study: str | None) -> dict[Path, Path]:
    """Each file of a new project, and the file in the package that it is a copy of."""
    if study is not None:
        simulator_of(study)
    files = {
        source.relative_to(TEMPLATE).with_name(_REAL_NAMES.get(source.name, source.name)): source
        for source in sorted(TEMPLATE.rglob("*"))
        if source.is_file() and source.parent.name != "params"
    }
    return {**files, paths.PARAMS: TEMPLATE / "params" / f"{study or 'empty'}.yaml"}
