"""Putting questions to the user, where there is one."""

import datetime as dt
from collections.abc import Callable, Sequence
from typing import TypeVar

from aerotrait.core.errors import AerotraitError

T = TypeVar("T")
Ask = Callable[[str, str], str]
"""It takes a question and the best guess, which may be empty, and gives the answer."""

DATE_FORM = "YYYY-MM-DD"
NONE = "none"
_TRIES = 3


class UnsaidError(AerotraitError):
    """`add` cannot go on without a hint, which the answer to a question would give."""

    def __init__(self, message: str, hint: str, question: str, guess: str = "") -> None:
        super().__init__(message)
        self.hint, self.question, self.guess = hint, question, guess


class Questions:
    """Each question is put once. Without a way to `ask`, or without an answer, it gives None."""

    def __init__(self, ask: Ask | None) -> None:
        self._ask = ask
        self._answers: dict[tuple[str, str], str] = {}

    def answer(self, question: str, guess: str, read: Callable[[str], T]) -> T | None:
        """An answer that `read` refuses is asked for again."""
        if self._ask is None:
            return None
        text, tries = self._answers.get((question, guess)), 0
        if text is None:
            text = self._ask(question, guess).strip() or guess
        while True:
            self._answers[question, guess] = text
            try:
                return read(text) if text else None
            except AerotraitError as error:
                if (tries := tries + 1) == _TRIES:
                    raise
                text = self._ask(f"{error}\n{question}", guess).strip() or guess

    def pick(self, question: str, choices: Sequence[T]) -> T | None:
        """The first of the choices is the best guess."""
        numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
        lines = "".join(f"  {number}: {choice}\n" for number, choice in numbered.items())
        return self.answer(f"{question}\n{lines}Its number", "1", lambda own: _among(own, numbered))

    def confirm(self, question: str, guess: bool | None) -> bool | None:
        words = {"yes": True, "no": False, "y": True, "n": False}
        shown = {True: "yes", False: "no", None: ""}[guess]
        return self.answer(f"{question} (yes or no)", shown, lambda own: _among(own.lower(), words))


def _among(text: str, choices: dict[str, T]) -> T:
    if text not in choices:
        raise AerotraitError(f'"{text}" is none of {", ".join(choices)}.')
    return choices[text]


def as_names(text: str) -> list[str]:
    """The names between commas.

    >>> as_names("HT, YLD,"), as_names("None")
    (['HT', 'YLD'], [])
    """
    return [] if text.lower() == NONE else list(filter(None, map(str.strip, text.split(","))))


def as_date(text: str) -> dt.date:
    try:
        return dt.date.fromisoformat(text)
    except ValueError:
        raise AerotraitError(f'"{text}" is no date. Write it as 2025-06-30.') from None
