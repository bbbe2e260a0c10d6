"""Loops that Numba compiles on first use and keeps on disk. It is slow to import.

Arrays that are made outside a loop, and plain loops in place of slices, compile far sooner.
"""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Loop = TypeVar("Loop", bound=Callable[..., object])


def kernel(**options: object) -> Callable[[Loop], Loop]:
    """For a loop that Python calls."""
    usual = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    return cast("Callable[[Loop], Loop]", njit(**usual, **options))  # type: ignore[call-overload]


def inner(**options: object) -> Callable[[Loop], Loop]:
    """For one that only kernels call. It is kept as part of them."""
    return cast("Callable[[Loop], Loop]", register_jitable(error_model="numpy", **options))
