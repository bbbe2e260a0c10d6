from pipeline.conftest import _one_core_and_no_terminal  # noqa: F401
