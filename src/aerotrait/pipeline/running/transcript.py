"""What DVC and the stages print, sorted into progress, warnings, errors and chatter."""

import logging
import re
from collections import deque
from typing import Any

from aerotrait.pipeline.running.display import Display
from aerotrait.settings import paths

_LINES_OF_AN_ERROR = 40
_STARTED = re.compile(r"Running stage '(.+)':")
_SKIPPED = re.compile(r"Stage '.+' (didn't change|is cached)")
_CHATTER = re.compile(
    r"$|> |(Updating|Generating) lock file|'.+' didn't change|Verifying |To track the changes"
    r"|To enable auto staging|\t(git add|dvc config)|Use `dvc push`|Data and pipelines are up"
    r"|WARNING: .*(Auto removed it from the lock file|' is empty\.)"
)
_BUSY = re.compile(r"Unable to acquire lock|is busy, it is being blocked")


class Transcript:
    def __init__(self, display: Display, verbose: bool) -> None:
        self._display, self._verbose = display, verbose
        self.stage = ""
        self.errors: list[str] = []
        """The stages' own."""
        self._printed: deque[str] = deque(maxlen=_LINES_OF_AN_ERROR)
        self._of_dvc: list[str] = []

    def take_event(self, kind: str, *details: Any) -> None:
        if kind == "progress":
            self._display.advance(*details)
        elif kind == "error":
            self.errors += details
        elif kind == "note" and details[0] >= logging.WARNING:
            self._display.say_once(f"Warning: {details[1]}")
        elif kind == "note" and self._verbose:
            self._display.say_once(details[1])

    def take_text(self, line: str) -> None:
        if started := _STARTED.fullmatch(line):
            self.stage = started[1]
            self._printed.clear()
            self._display.start(self.stage)
        elif _SKIPPED.match(line):
            self._display.skip()
        elif self._of_dvc or self._is_dvcs_error(line):
            self._of_dvc.append(line)
        elif line.startswith("WARNING: ") and not _CHATTER.match(line):
            self._display.say_once(line.replace("WARNING", "Warning", 1))
        elif not _CHATTER.match(line):
            self._printed.append(line)  # from a stage of the user's, or a library
            self._display.say(line)

    def _is_dvcs_error(self, line: str) -> bool:
        """A user's stage may print the word too."""
        return line.startswith("ERROR: failed to reproduce" if self.stage else "ERROR: ")

    def failure(self) -> str:
        """Why DVC stopped."""
        said = "\n".join(self._of_dvc).removeprefix("ERROR: ").strip()
        if self.errors:
            return "\n".join(self.errors)
        if _BUSY.search(said):
            return "Another run is at work in this project. Let it finish, then run again."
        if "not inside of a DVC repository" in said:
            return "This project has no .dvc folder. Run `git init` and `dvc init` in it."
        if code := re.search(r"failed to run: .*exited with (-?\d+)", said):
            cause = f"The stage {self.stage} of {paths.PIPELINE} failed, with code {code[1]}."
        else:
            cause = f"DVC stopped: {said}" if said else "DVC stopped before the end."
        return "\n".join([cause, *(self._printed if self._display.quiet else ())])
