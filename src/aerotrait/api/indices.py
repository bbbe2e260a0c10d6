"""The list of indices."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from aerotrait.features.indices import list_indices
from aerotrait.settings import paths
from aerotrait.settings.params import parse_settings
from aerotrait.settings.project import ProjectFolder
from aerotrait.settings.schema.base import Settings
from aerotrait.settings.schema.layers import Bands


class _Camera(Settings):
    bands: Bands | None = None


def indices(bands: Sequence[str] | None = None, *, project: Path | str = ".") -> pd.DataFrame:
    """List the spectral and colour indices.

    Use it to choose `features.indices`, or to cite an index's formula and source.

    Parameters
    ----------
    bands : list of str, optional
        List only those that these bands allow.
    project : path
        If this folder is a project, its own formulas are included.

    Returns
    -------
    DataFrame
        Each index's `name`, `formula`, `bands`, `source`, and the `papers` that use it.

    Examples
    --------
    >>> aerotrait.indices(["red", "nir"]).set_index("name").loc["ndvi", "formula"]
    '(nir - red)/(nir + red)'
    """
    allowed = parse_settings(_Camera, {"bands": bands}).bands
    home = ProjectFolder.at(project)
    params = home.inspect()[0] if (home / paths.PARAMS).is_file() else None
    return pd.DataFrame(
        asdict(index) | {"bands": ", ".join(index.bands), "papers": ", ".join(index.papers)}
        for index in list_indices(params.features if params else None)
        if allowed is None or set(index.bands) <= set(allowed)
    )
