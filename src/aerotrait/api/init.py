"""Making a project."""

import shutil
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.examples.studies import project_files
from aerotrait.pipeline.versioning import start_repository
from aerotrait.settings import paths

# Ours are added to what the folder has already.
_LISTS = (".gitignore", ".dvcignore")


def init(folder: Path | str, example: str | None = None) -> Path:
    """Make a project, with its git and DVC repository. No existing file is overwritten.

    Use it once for a breeding programme or study, then `add` its files.

    Parameters
    ----------
    folder : path
        It is made if need be.
    example : str, optional
        Start from a simulated study: "breeding-trial", "soybean-traits", "wheat-spad",
        "soybean-lodging", "tea-physiology" or "rye-biomass".

    Returns
    -------
    Path
        The project's folder.

    Examples
    --------
    >>> folder = aerotrait.init("lodging", example="soybean-lodging")
    >>> list(aerotrait.Project(folder).params.simulate)
    ['soybean-lodging']
    """
    folder, files = Path(folder), project_files(example)
    if taken := [name for name in files if (folder / name).exists() and name.name not in _LISTS]:
        raise AerotraitError(f"{folder} already has {listing(taken)}. Choose another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    start_repository(folder)
    for name, source in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if name.name in _LISTS:
            with (folder / name).open("a", encoding="utf-8") as stream:
                stream.write(("\n" if stream.tell() else "") + source.read_text(encoding="utf-8"))
        else:
            shutil.copyfile(source, folder / name)
    for empty in (*paths.INPUTS, paths.TRAINED.parent):
        (folder / empty).mkdir(parents=True, exist_ok=True)
        (folder / empty / ".gitkeep").touch()
    return folder
