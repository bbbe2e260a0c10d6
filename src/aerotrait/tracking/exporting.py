"""A registered version as a folder of its own."""

import shutil
import sys
from pathlib import Path

from aerotrait.core.errors import AerotraitError, listing
from aerotrait.core.files import adding_to
from aerotrait.tracking.card import CONTENT
from aerotrait.tracking.origin import REVISION_TAG
from aerotrait.tracking.packaged import rewrap
from aerotrait.tracking.registry import Registered

_README = """# {name}, version {number}

{accuracy}

Commit of its data: {revision}

This is an MLflow model. It carries the code that it needs, so do not install aerotrait for it.
In a new environment of Python {python}, from this folder:

```sh
pip install -r requirements.txt
mlflow models serve -m . --env-manager local --port 5001
```

In Python, `mlflow.pyfunc.load_model(FOLDER).predict(table)` gives the same. `MLmodel` lists the
columns of the table. Set `MLFLOW_DISABLE_TELEMETRY=true`, or MLflow sends usage data.

`data/content` has the measurements that it learned from. Pass it on only to those who may see them.
"""


def export(model: Registered, number: int, folder: Path) -> None:
    """With the code and the libraries that score it here and now."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise AerotraitError(f"{folder} exists already. Name a new folder, or an empty one.")
    tags = model.versions()[number].tags
    with model.files(number) as stored, adding_to(folder) as draft:
        if missing := rewrap(stored, draft):
            raise AerotraitError(
                f"{model.name}/{number} needs your module {listing(missing)}, which Python does "
                "not find. Put its folder on PYTHONPATH, as for training."
            )
        shutil.copytree(stored / CONTENT, draft / CONTENT, copy_function=shutil.copyfile)
        about = {
            "accuracy": tags.get("accuracy", ""),
            "revision": tags.get(REVISION_TAG, "unknown"),
        }
        python = "{}.{}".format(*sys.version_info)
        text = _README.format(name=model.name, number=number, python=python, **about)
        (draft / "README.md").write_text(text, encoding="utf-8")
