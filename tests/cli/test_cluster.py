"""A real Dask scheduler with two worker processes, all on loopback."""

import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from distributed import Client, LocalCluster

from milcli.evaluation import cluster
from tests.helpers import MIL, TEST, TRAIN, process


@pytest.fixture(scope="module")
def client():
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=1, **local) as workers, Client(workers) as connected:
        yield connected


def test_a_cluster_gives_the_same_results_even_if_a_worker_dies(client, mil):
    remote = f"--scheduler={client.scheduler.address}"
    for name, flags in (("here", []), ("there", [remote])):
        mil("train", TRAIN, "-o", name, "--grid=gamma=1x,3x", *flags)
    scored = mil("predict", TEST, TRAIN, "-m", "here").stdout
    assert mil("predict", TEST, TRAIN, "-m", "there", remote).stdout == scored
    assert "absent.csv" in mil("predict", TEST, "absent.csv", "-m", "there", remote, code=2).stderr

    run = subprocess.Popen([*MIL, "evaluate", TRAIN, "--predictions=there.csv", remote], stderr=subprocess.PIPE)
    pids = client.run(os.getpid)
    while not (busy := [worker for worker, jobs in client.processing().items() if jobs]):
        assert run.poll() is None
        time.sleep(0.02)
    os.kill(pids[busy[0]], signal.SIGKILL)
    assert run.communicate(timeout=120)[1] == b"" and run.returncode == 0
    assert process("evaluate", TRAIN, "--predictions=here.csv").returncode == 0
    assert Path("there.csv").read_text() == Path("here.csv").read_text()


@pytest.mark.parametrize("flags", [["train", "-o", "model"], ["evaluate"]])
def test_an_address_where_nothing_listens(mil, monkeypatch, flags):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        message = mil(*flags, TRAIN, "--scheduler", address, code=1).stderr
    assert message == f"error: No Dask scheduler answers at {address}. Start one, or leave out --scheduler.\n"
