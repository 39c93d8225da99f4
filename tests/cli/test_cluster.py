"""Real Dask schedulers and workers, all on loopback."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster

from milcli.api import batches
from milcli.data.spool import SpoolFile
from milcli.errors import MilError
from milcli.options import Workers
from milcli.parallel import cluster
from milcli.parallel.jobs import run_each
from tests.helpers import MIL, PRELUDE, TEST, TRAIN, process, saved, toy, wait_for

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture
def reserved():
    """A port of our own on which nothing listens."""
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{bound.getsockname()[1]}"


@pytest.fixture
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOCAL) as workers, Client(workers) as connected:
        yield connected


def test_a_cluster_gives_the_same_results_even_if_a_worker_dies(client, mil):
    remote = f"--scheduler={client.scheduler.address}"
    for name, flags in (("here", []), ("there", [remote])):
        mil("train", TRAIN, "-o", name, "--grid=gamma=1x,3x", *flags)
    scored = mil("predict", TEST, TRAIN, "-m", "here").stdout
    assert mil("predict", TEST, TRAIN, "-m", "there", remote).stdout == scored
    assert "absent.csv" in mil("predict", TEST, "absent.csv", "-m", "there", remote, code=2).stderr

    run = subprocess.Popen(
        [*MIL, "evaluate", TRAIN, "--method=smile", "--predictions=there.csv", remote], stderr=subprocess.PIPE
    )
    pids = client.run(os.getpid)
    while not (busy := [worker for worker, jobs in client.processing().items() if jobs]):
        assert run.poll() is None
        time.sleep(0.02)
    os.kill(pids[busy[0]], signal.SIGKILL)
    assert run.communicate(timeout=120)[1] == b"" and run.returncode == 0
    assert process("evaluate", TRAIN, "--method=smile", "--predictions=here.csv").returncode == 0
    assert Path("there.csv").read_text() == Path("here.csv").read_text()


def hide(*folders):
    """Runs on a worker. From then on it can open nothing in these folders, as if it were on another machine."""

    def refuse(event, arguments):
        if event == "open" and str(arguments[0]).startswith(folders):
            raise FileNotFoundError(2, "No such file or directory", str(arguments[0]))

    sys.addaudithook(refuse)


def test_workers_that_see_none_of_our_files(client, mil, monkeypatch, tmp_path):
    remote = f"--scheduler={client.scheduler.address}"
    client.run(hide, str(tmp_path), f"/proc/{os.getpid()}/")
    monkeypatch.setattr(batches, "VALUES", 200)
    spooled, append = [], SpoolFile.append
    monkeypatch.setattr(SpoolFile, "append", lambda *given: spooled.append(1) or append(*given))
    data = saved(toy(60), "data.csv")
    mil("train", data, "-o", "model", "--method=linear")
    assert (
        mil("predict", data, "-m", "model", "--memory=16K", remote).stdout == mil("predict", data, "-m", "model").stdout
    )
    assert spooled
    for name, flags in (("here.csv", []), ("there.csv", [remote])):
        mil("evaluate", data, "--method=linear", "--folds=2", "--memory=16K", "--predictions", name, *flags)
    assert Path("there.csv").read_text() == Path("here.csv").read_text()

    np.save("slide.npy", np.asfortranarray(toy()[0]))
    np.save("other.npy", toy()[1])
    for files, code in ((["slide.npy"], 2), (["other.npy"], 1), (["other.npy", "slide.npy"], 2)):
        assert files[0] in mil("predict", *files, "-m", "model", remote, code=code).stderr
    with pytest.raises(MilError, match=r"worker cannot read its data: .*data\.csv: No such file"):
        list(run_each([Path.read_bytes], tmp_path / "data.csv", "", Workers(scheduler=client.scheduler.address)))


@pytest.fixture
def scheduler():
    """Starts one with no workers, after running some code in its process. Gives the process and the address."""
    started = []

    def start(code=""):
        code += (
            "\nfrom distributed import LocalCluster\n"
            f"print((cluster := LocalCluster(n_workers=0, **{LOCAL})).scheduler_address, flush=True); input()"
        )
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        started.append(subprocess.Popen([sys.executable, "-c", PRELUDE + code], **pipes))
        return started[-1], started[-1].stdout.readline().decode().strip()

    yield start
    for each in started:
        each.kill()
        each.communicate()


def test_a_scheduler_without_milcli(scheduler):
    _, address = scheduler("import sys; sys.modules['milcli'] = None")
    result = process("evaluate", TRAIN, "--scheduler", address)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and "Install the same milcli" in result.stderr


def test_a_scheduler_that_dies(scheduler):
    remote, address = scheduler()
    run = subprocess.Popen([*MIL, "evaluate", TRAIN, "--scheduler", address], stderr=subprocess.PIPE, text=True)
    with Client(address, set_as_default=False) as client:
        wait_for(lambda: client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks) > 1))
    remote.kill()
    message = f"error: The Dask scheduler at {address} went away. Start it and run this again.\n"
    assert run.communicate(timeout=60)[1] == message and run.returncode == 1


def test_a_scheduler_without_workers(scheduler, mil, monkeypatch):
    monkeypatch.setattr(cluster, "IDLE_SECONDS", 0.2)
    assert "has had no worker" in mil("evaluate", TRAIN, "--scheduler", scheduler()[1], code=1).stderr


@pytest.mark.parametrize("protocol", ["tls", "nonesuch"])
def test_a_protocol_that_is_not_set_up(mil, reserved, protocol):
    assert "--scheduler cannot be" in mil("evaluate", TRAIN, f"--scheduler={protocol}://{reserved}", code=2).stderr


@pytest.mark.parametrize("flags", [["train", "-o", "model"], ["evaluate"]])
def test_an_address_where_nothing_listens(mil, monkeypatch, reserved, flags):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.5)
    address = f"tcp://{reserved}"
    message = mil(*flags, TRAIN, "--scheduler", address, code=1).stderr
    assert message == f"error: No Dask scheduler answers at {address}. Start one, or leave out --scheduler.\n"
