"""Keeping numerical libraries on one thread."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def on_one_thread() -> Iterator[None]:
    """The matrices are small, and fits run side by side. On a busy machine, threads that wait for
    each other make a fit fifty times as slow. One thread also makes results the same anywhere."""
    with _thread_pools(len(sys.modules)).limit(limits=1):
        yield


@contextmanager
def quietly_on_one_thread() -> Iterator[None]:
    """For other libraries' estimators, whose warnings a user cannot act on."""
    with on_one_thread(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


@lru_cache(1)
def _thread_pools(modules_loaded: int) -> ThreadpoolController:
    """Finding them is slow, and only an import can bring a new one."""
    return ThreadpoolController()
