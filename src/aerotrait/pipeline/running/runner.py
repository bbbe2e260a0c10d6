"""Starting `dvc repro` and the host of its stages, following them, and ending them."""

import os
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from typing import Any

from aerotrait.core.errors import AerotraitError, suggestion
from aerotrait.core.processes import running, stop_gently
from aerotrait.pipeline.dvc_file import complete_pipeline, stage_names, version_workbook
from aerotrait.pipeline.running.display import Display
from aerotrait.pipeline.running.events import event_line, parsed
from aerotrait.pipeline.running.host import meeting_place
from aerotrait.pipeline.running.transcript import Transcript
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

_PIPED = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}
_TO_TIDY_UP_S = 5
_ENDED = ["ended"]


def reproduce(project: ProjectFolder, stages: Sequence[str], quiet: bool, verbose: bool) -> None:
    """All is printed from this process, since a notebook shows no other's."""
    if not (file := project / paths.PIPELINE).exists():
        project.require()
        raise AerotraitError(f"{file} is missing. Copy it from a project of `aerotrait init`.")
    before = file.read_bytes()
    news = complete_pipeline(project)  # before DVC reads it, so that one run is enough
    version_workbook(file)
    names = stage_names(project)
    with closing(Display(None if stages else len(names), quiet)) as display:
        if file.read_bytes() != before:
            display.say("\n".join(news) or f"{paths.PIPELINE} is brought up to date.")
        transcript = Transcript(display, verbose)
        with _started(project, stages) as (lines, dvc, host):
            for text, event in lines:
                transcript.take_text(text)
                if event:
                    transcript.take_event(*event)
            if not dvc.returncode:
                return
            if transcript.stage and not transcript.errors and host.poll() not in (None, 0):
                raise AerotraitError(
                    f"The stage {transcript.stage} was killed, perhaps for lack of memory. What "
                    "was finished is kept. Run again, if need be with AEROTRAIT_CORES=1."
                )
    if not transcript.stage:
        project.params()  # DVC reads params.yaml before we do, and explains its faults less well
        known = [*names, *(name.partition("@")[0] for name in names)]
        for stage in (stage for stage in stages if names and stage not in known):
            raise AerotraitError(f'There is no stage "{stage}". {suggestion(stage, known)}')
    raise AerotraitError(transcript.failure())


@contextmanager
def _started(
    project: ProjectFolder, stages: Sequence[str]
) -> Iterator[tuple[Iterator[tuple[str, list[Any]]], subprocess.Popen[str], subprocess.Popen[str]]]:
    """The lines of both in their order until DVC ends, DVC, and the host."""
    read, write = os.pipe()
    options = {"cwd": project.root, "stdin": subprocess.DEVNULL, "stdout": write, "stderr": write}
    with (
        open(read, encoding="utf-8", errors="replace") as output,  # noqa: PTH123
        open(write, "wb", buffering=0) as own,  # noqa: PTH123
        meeting_place() as place,
        # With -P, as under the `aerotrait` command, no file of the project shadows a module.
        running(["aerotrait", "host"], _PIPED | place, flags=["-P"], **options) as host,
        running(["dvc", "repro", "--", *stages], _PIPED | place, flags=["-P"], **options) as dvc,
    ):
        # The pipe has no end of its own while any process that they started lives.
        _after(dvc, lambda: own.write(f"\n{event_line(*_ENDED)}".encode()))
        try:
            yield iter(lambda: parsed(output.readline()), ("", _ENDED)), dvc, host
        finally:
            stop_gently(host, _TO_TIDY_UP_S)
            with suppress(subprocess.TimeoutExpired):
                dvc.wait(_TO_TIDY_UP_S)  # its stage has failed, so it lifts its locks and ends


def _after(process: subprocess.Popen[str], action: Callable[[], object]) -> None:
    def wait() -> None:
        process.wait()
        with suppress(OSError, ValueError):  # the reader has left
            action()

    threading.Thread(target=wait, daemon=True).start()
