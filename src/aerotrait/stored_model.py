"""The one name of ours that a stored model holds: MLflow loads it through this module."""

from aerotrait.tracking.packaged import _load_pyfunc

__all__ = ["_load_pyfunc"]
