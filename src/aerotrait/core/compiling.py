"""Loops that Numba compiles on first use and keeps on disk. It is slow to import.

Arrays that are made outside a loop, and plain loops in place of slices, compile far sooner.
"""

from functools import partial

from numba import njit
from numba.extending import register_jitable

kernel = partial(njit, cache=True, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
"""For a loop that Python calls."""
inner = partial(register_jitable, error_model="numpy")
"""For one that only kernels call. It is kept as part of them."""
