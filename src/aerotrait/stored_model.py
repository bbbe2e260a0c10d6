"""The one name of ours that a stored model holds: it is loaded through this module."""

from pathlib import Path

from aerotrait.tracking.adaptation import Adaptation
from aerotrait.tracking.card import Lineage, read_card
from aerotrait.tracking.packaged import _load_pyfunc as _load_trained


def _load_pyfunc(data_path: str) -> object:
    if isinstance(read_card(Path(data_path)), Lineage):
        return Adaptation.load(Path(data_path))
    return _load_trained(data_path)
