"""Progress of long work, reported to whoever is watching.

The library is silent by default. The command line installs a display with `show_progress`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
Display = Callable[[Iterable[Any], str, int | None], Iterable[Any]]

LOGGED_EVERY_S = 30
"""A log that is no terminal gets no bars, but a plain line this often."""

_display: Display | None = None


def show_progress(display: Display | None) -> None:
    """Pass all tracked work through `display(items, label, total)`, which yields the items."""
    global _display
    _display = display


def track(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, reporting each as one step of the work called `label`."""
    return iter(_display(items, label, total) if _display else items)
