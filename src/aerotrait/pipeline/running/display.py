"""A run as its user sees it: one bar on a terminal, and a line for each step anywhere else."""

import sys
import time

from tqdm import tqdm

from aerotrait.core.progress import LOGGED_EVERY_S

_DOING = {
    "prepare": "Checking the settings",
    "simulate": "Simulating",
    "scan": "Looking for changes",
    "validate": "Reading the field books of",
    "extract": "Extracting features",
    "clip": "Clipping the scenes of",
    "gather": "Joining records to features",
    "analyse": "Analysing the varieties of",
    "train": "Training",
    "register": "Registering the models",
    "score": "Mapping",
    "select": "Selecting",
    "clip_parcels": "Clipping the scenes of",
    "score_parcels": "Mapping",
    "report": "Writing the report",
}


class _Bar(tqdm):
    monitor_interval = 0  # or it would leave a thread in the caller's process


class Display:
    """It is all on stderr, which leaves stdout to the results."""

    def __init__(self, steps: int | None, quiet: bool) -> None:
        self._steps, self.quiet, self._bar = steps, quiet, None
        self._step, self._doing, self._logged_at = 0, "", time.monotonic()
        self._parts: dict[str, str] = {}
        self._said: set[str] = set()
        if not quiet and sys.stderr.isatty():
            form = "|{bar:20}| {desc}" if steps else "{desc}"
            self._bar = _Bar(None, "Starting", steps, False, bar_format=form, dynamic_ncols=True)

    def skip(self) -> None:
        self._step += 1

    def start(self, stage: str) -> None:
        kind, _, item = stage.partition("@")
        self._step += 1
        self._doing = f"{_DOING[kind]} {item}".strip() if kind in _DOING else f"Running {stage}"
        self._parts.clear()
        self._show(due=True)

    def advance(self, label: str, how_far: str | None) -> None:
        """Of a part of the step. None ends it."""
        if how_far is None:
            self._parts.pop(label, None)
        else:
            self._parts[label] = f"{label}: {how_far}"
        self._show(due=bool(how_far) and time.monotonic() - self._logged_at > LOGGED_EVERY_S)

    def say(self, text: str) -> None:
        if not self.quiet:
            _Bar.write(text, file=sys.stderr)

    def say_once(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self.say(text)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()

    def _show(self, due: bool) -> None:
        steps = self._steps and max(self._steps, self._step)
        count = f"{self._step}/{steps}" if steps else self._step
        text = ". ".join([f"[{count}] {self._doing}", *self._parts.values()])
        if self._bar is not None:
            self._bar.n, self._bar.total = self._step - 1, steps
            self._bar.set_description_str(text)
        elif due:
            self._logged_at = time.monotonic()
            self.say(text)
