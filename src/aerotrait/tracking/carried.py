"""How MLflow enters a stored model. The code that a model carries has this as its `__init__`.

That code has a name of its own, so it hides no installed aerotrait and no other model's code.
"""

import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from zipfile import ZipFile

from mlflow.exceptions import MlflowException

USERS_CODE = "estimators.zip"


def _load_pyfunc(data_path: str) -> object:
    """Where aerotrait is installed it answers, as it does on the maps, with today's libraries."""
    is_installed, users = _is_installed(), Path(data_path).resolve().parents[1] / USERS_CODE
    if users.exists():
        # Last, so that it hides nothing either.
        sys.path += [] if str(users) in sys.path else [str(users)]
        if not is_installed:
            _require_same_code(users)
    package = "aerotrait" if is_installed else __name__
    return import_module(f"{package}.stored_model")._load_pyfunc(data_path)


def _is_installed() -> bool:
    """Something else of that name is not imported."""
    folders = getattr(find_spec("aerotrait"), "submodule_search_locations", None) or ()
    return any(Path(folder, "stored_model.py").is_file() for folder in folders)


def _require_same_code(users: Path) -> None:
    """A user's estimator is stored by its module's name, which other code here may have."""
    with ZipFile(users) as archive:
        for name in archive.namelist():
            top = name.partition("/")[0].removesuffix(".py")
            if _found(top, name) != archive.read(name):
                raise MlflowException(
                    f"This model was trained with its own {name}, and Python finds another {top} "
                    "here. Load it in a process and a folder that have no other."
                )


def _found(top: str, name: str) -> bytes | None:
    """The file of that name where Python finds the module or package `top`."""
    spec = find_spec(top)
    if not (spec and spec.origin and (read := getattr(spec.loader, "get_data", None))):
        return None
    try:
        return bytes(read(str(Path(spec.origin).parents["/" in name] / name)))
    except OSError:
        return None
