"""Timing of whole processes, on Linux, and the record of which targets they met."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent


@dataclass(frozen=True)
class Timing:
    wall_s: float
    cpu_s: float
    """Of the process and its workers."""
    peak_mb: float
    """Of the largest of them."""
    others_s: float
    """The CPU time that the rest of the machine took meanwhile. Much of it spoils `wall_s`."""

    def show(self, label, note=""):
        figures = f"{self.wall_s:9.2f}{self.cpu_s:9.2f}{self.peak_mb:9.0f}{self.others_s:9.1f}"
        print(f"{label:48}{figures}  {note}".rstrip(), flush=True)
        return self


@dataclass
class Bench:
    """What every part of the benchmark is given."""

    size: str
    mosaics: Path
    scratch: Path
    before: Path | None = None
    """A checkout of an earlier release."""
    verdicts: list[tuple[str, str, str, bool]] = field(default_factory=list)

    def pick(self, **by_size):
        """The value for this run's size. `full` is the same as `standard` unless it is given."""
        return by_size.get(self.size, by_size["standard"])

    def at_most(self, work, value, limit, unit="×"):
        self.verdicts.append((work, f"{value:.4g}{unit}", f"≤ {limit}{unit}", value <= limit))

    def at_least(self, work, value, limit, unit="×"):
        self.verdicts.append((work, f"{value:.4g}{unit}", f"≥ {limit}{unit}", value >= limit))


def heading(text):
    print(f"\n{text:48}   wall s    CPU s  peak MB others s", flush=True)


def environment():
    """As after an ordinary installation: the commands are on the PATH, and bytecode is kept."""
    own = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    path = os.pathsep.join([str(Path(sys.executable).parent), own["PATH"]])
    modules = os.pathsep.join(filter(None, [str(HERE), own.get("PYTHONPATH")]))
    return own | {"PATH": path, "PYTHONPATH": modules}


def timed(*command, cwd=None):
    """Run a command to its end. If it fails, so does the benchmark."""
    words = [str(word) for word in command]
    # A process inherits its parent's peak memory, so a small one starts it.
    with tempfile.NamedTemporaryFile() as figures:
        done = subprocess.run(
            [sys.executable, "-S", __file__, figures.name, *words],
            cwd=cwd,
            env=environment(),
            capture_output=True,
            encoding="utf-8",
        )
        if done.returncode:
            sys.exit(f"`{' '.join(words)}` failed:\n{done.stdout[-2000:]}{done.stderr[-4000:]}")
        return Timing(*json.load(figures))


def in_turns(*contestants, rounds=3):
    """Each contestant's median run. Taking turns spreads the machine's slow spells over all."""
    runs = [[contestant() for contestant in contestants] for _ in range(rounds)]
    return [sorted(own, key=lambda t: t.wall_s)[rounds // 2] for own in zip(*runs, strict=True)]


def median_of(rounds, *command, cwd=None):
    return in_turns(lambda: timed(*command, cwd=cwd), rounds=rounds)[0]


def _busy_s():
    user, nice, system = Path("/proc/stat").read_text(encoding="utf-8").split()[1:4]
    return (int(user) + int(nice) + int(system)) / os.sysconf("SC_CLK_TCK")


def _launch(figures, *command):
    busy_s, started = _busy_s(), time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
    wall_s, cpu_s = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    found = [wall_s, cpu_s, usage.ru_maxrss * 1024 / 1e6, max(0, _busy_s() - busy_s - cpu_s)]
    Path(figures).write_text(json.dumps(found), encoding="utf-8")
    sys.exit(bool(status))


if __name__ == "__main__":
    _launch(*sys.argv[1:])
