import operator
import os
import subprocess
import time
from functools import partial

import pytest

from milcli.methods.passes import processes_for
from milcli.options import Workers
from milcli.parallel import processes
from milcli.parallel.jobs import cores_of, in_threads, run_each
from tests.helpers import toy, wait_for


def test_short_work_starts_no_worker(monkeypatch):
    started = []
    monkeypatch.setattr(subprocess, "Popen", lambda *line, **_: started.append(line))
    assert list(run_each([partial(operator.add, number) for number in range(4)], 1, "", Workers())) == [1, 2, 3, 4]
    assert not started


def process_of_a_job(shared):
    """The parent's job lasts until a worker has done another."""
    parent, path = shared
    if os.getpid() != parent:
        path.touch()
    wait_for(path.exists)
    return os.getpid()


@pytest.mark.skipif(cores_of(Workers()) < 2, reason="there is only one core")
def test_long_work_is_shared_unasked(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "LATEST", 0.1)
    assert len(set(run_each([process_of_a_job] * 2, (os.getpid(), tmp_path / "done"), "", Workers()))) == 2


def test_memory_limits_the_processes():
    assert processes_for(toy(), 2**27) == 1 < processes_for(toy(), 2**30)


def test_threads_keep_the_order():
    assert list(in_threads(lambda delay: time.sleep(delay) or delay, [0.05, 0, 0.02] * 3, 2)) == [0.05, 0, 0.02] * 3
