"""The errors that a user can act on."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import get_close_matches


class AerotraitError(Exception):
    """A problem with the user's settings or files. The message names the cause and the remedy."""


def listing(items: Iterable[object], limit: int = 8) -> str:
    """Join items for a message, cutting a long list short.

    >>> listing(range(5), limit=3)
    '0, 1, 2 and 2 more'
    """
    names = [str(item) for item in items]
    shown = ", ".join(names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit} more"


def suggestion(name: object, valid: Iterable[object]) -> str:
    """A sentence that points from a mistyped name to the nearest valid one.

    >>> suggestion("flihgts", ["trials", "flights"])
    'Did you mean "flights"?'
    """
    choices = {str(choice).casefold(): str(choice) for choice in valid}
    if nearest := get_close_matches(str(name).casefold(), choices, n=1):
        return f'Did you mean "{choices[nearest[0]]}"?'
    return f"Choose from: {listing(choices.values(), 20)}." if choices else "There are none."


def raise_all(problems: Sequence[str], limit: int = 20) -> None:
    """Raise one error that lists every problem, if there are any."""
    if problems:
        more = [f"... and {len(problems) - limit} more."] if len(problems) > limit else []
        raise AerotraitError("\n".join([*problems[:limit], *more]))


@contextmanager
def about(subject: str) -> Iterator[None]:
    """Say what an error from lower down is about, such as which flight."""
    try:
        yield
    except AerotraitError as error:
        raise AerotraitError(f"{subject}: {error}") from None
