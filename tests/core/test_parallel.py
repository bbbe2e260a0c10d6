import threading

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
