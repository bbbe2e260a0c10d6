import subprocess
import sys
import threading
import time
from contextlib import suppress

import psutil
import pytest

from aerotrait.core.parallel import parallel_map


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setenv("AEROTRAIT_CORES", "2")


def test_threads_work_side_by_side_and_answer_in_order():
    both = threading.Barrier(2, timeout=60)

    def square(number):
        both.wait()
        return number**2

    assert list(parallel_map(square, range(6), "Squares", threads=True)) == [0, 1, 4, 9, 16, 25]


def test_an_error_ends_the_threads_and_drops_the_jobs_that_wait():
    begun, before = [], threading.active_count()

    def work(number):
        begun.append(number)
        threading.Event().wait(0.05 * bool(number))
        return 1 / number

    with pytest.raises(ZeroDivisionError):
        list(parallel_map(work, range(1000), "Shares", threads=True))
    assert len(begun) < 1000
    assert threading.active_count() <= before


SHARING = """
import operator, os, sys
from aerotrait.core.parallel import _in_processes
print(*_in_processes(operator.call, [os.getpid], 2), flush=True)
sys.stdin.read()
"""


@pytest.mark.slow
def test_a_worker_ends_when_its_caller_is_killed():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", SHARING], **pipes) as caller:
        worker = psutil.Process(int(caller.stdout.readline()))
        family = psutil.Process(caller.pid).children(recursive=True)
        caller.kill()
    deadline = time.monotonic() + 30
    while (lives := _lives(worker)) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in filter(_lives, family):
        with suppress(psutil.NoSuchProcess):
            process.terminate()
    assert not lives


def _lives(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
