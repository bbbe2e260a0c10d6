"""`aerotrait run`, as its user sees it."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count

import psutil
import pytest
from projects import command, environment, shell

import aerotrait
from aerotrait.cli import terminal
from aerotrait.pipeline.reporting.summary import outcome
from aerotrait.pipeline.running.display import Display
from aerotrait.pipeline.running.events import RUN
from aerotrait.pipeline.running.transcript import Transcript
from aerotrait.settings import paths
from aerotrait.settings.project import ProjectFolder

on_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and a terminal")


def project_of(folder, **commands):
    """With these stages alone, each of which always runs."""
    aerotrait.init(folder)
    stages = {name: {"cmd": line, "always_changed": True} for name, line in commands.items()}
    (folder / "dvc.yaml").write_text(json.dumps({"stages": stages}), encoding="utf-8")
    return folder


@pytest.mark.xdist_group("varieties")
def test_it_ends_with_the_reports_verdicts_its_top_varieties_and_its_path(selected):
    text = outcome(ProjectFolder(selected))
    verdicts = json.loads((selected / paths.VERDICTS).read_bytes())
    assert verdicts.keys() == {"spad", "height"}
    assert all(f"\n{trait:6}  {sentence}\n" in text for trait, sentence in verdicts.items())
    rows = [line.split() for line in text.splitlines() if line.startswith("  L")]
    best = aerotrait.Project(selected).selection().head(5)
    assert [[row[0], row[-1]] for row in rows] == best[["variety", "decision"]].values.tolist()
    assert [float(row[2]) for row in rows] == pytest.approx(list(best["spad"]), abs=0.05)
    assert "SIMULATED" in text
    assert text.endswith(f"The report: {selected.as_posix()}/outputs/report.html")


def test_a_warning_is_said_once_and_a_note_only_if_asked_for(capsys):
    for verbose in (False, True):
        transcript = Transcript(Display(None, quiet=False), verbose)
        for level, text in [(30, "Odd."), (20, "Done."), (30, "Odd.")]:
            transcript.take_event("note", level, text)
        assert capsys.readouterr().err == "Warning: Odd.\n" + "Done.\n" * verbose


def test_a_log_gets_a_plain_line_now_and_then_in_place_of_a_bar(monkeypatch, capsys):
    clock = count(step=8)
    monkeypatch.setattr(terminal.time, "monotonic", lambda: next(clock))
    assert list(terminal._counted(range(9), "Fitting", 9)) == list(range(9))
    assert capsys.readouterr().err == "Fitting: 4 of 9\nFitting: 8 of 9\n"


def test_a_stage_whose_host_is_gone_does_its_own_work(tmp_path, monkeypatch):
    aerotrait.init(tmp_path)
    monkeypatch.setenv(RUN, json.dumps([str(tmp_path / "gone"), "key", 0]))
    assert command(tmp_path, "stage", "prepare").exit_code == 0
    assert (tmp_path / paths.PREPARED).exists()


@pytest.mark.slow
def test_a_users_own_stage_is_heard_and_its_failure_named(tmp_path):
    project_of(tmp_path, prepare="aerotrait stage prepare", mine="echo Counting&& exit 3")
    done = shell(tmp_path, "aerotrait", "run", check=False)
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "[1/2] Checking the settings",
        "[2/2] Running mine",
        "Counting",
        "Error: The stage mine of dvc.yaml failed, with code 3.",
    ]
    with pytest.raises(aerotrait.AerotraitError, match=r'no stage "mnie"\. Did you mean "mine"'):
        aerotrait.run("mnie", project=tmp_path)


@pytest.mark.slow
@on_posix
def test_a_terminal_has_one_bar_and_ctrl_c_leaves_nothing_running(tmp_path):
    import pty
    import termios

    project_of(tmp_path, wait="touch begun && sleep 600")
    screen, own = pty.openpty()
    termios.tcsetwinsize(own, (24, 100))
    options = {"cwd": tmp_path, "env": environment(), "start_new_session": True}
    # A shell's background jobs, as these tests may be, pass on that they ignore Ctrl-C.
    options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    run = subprocess.Popen(["aerotrait", "run"], stdout=own, stderr=own, **options)
    os.close(own)
    shown = b""
    while b"Running wait" not in shown:
        shown += os.read(screen, 4096)
    while not (tmp_path / "begun").exists():
        assert run.poll() is None
        time.sleep(0.02)
    family = psutil.Process(run.pid).children(recursive=True)
    os.killpg(run.pid, signal.SIGINT)
    assert run.wait() == 130
    with suppress(OSError):
        shown += os.read(screen, 4096)
    os.close(screen)
    bar, *after = shown.decode().split("\r\n")
    assert "| [1/1] Running wait" in bar
    assert after == ["Stopped. What was finished is kept, and the next run goes on.", ""]
    alive = psutil.wait_procs(family, timeout=30)[1]
    assert not [process for process in alive if process.status() != psutil.STATUS_ZOMBIE]
