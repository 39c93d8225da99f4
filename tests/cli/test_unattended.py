"""Crashes, signals, full disks and bare environments, through the real command."""

import os
import pty
import resource
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest

import milcli
from milcli.api import batches
from milcli.io import read_dataset
from tests.helpers import MIL, PRELUDE, TEST, TRAIN, process, rows_of, saved, toy, wait_for


@pytest.fixture(params=["train", "predict"])
def writer(request, mil, sample_model):
    """A command that writes `out`, which already holds something."""
    shutil.copy(sample_model, "out")
    if request.param == "train":
        return ["train", str(TRAIN), "-o", "out", "--method=set-kernel"]
    return ["predict", str(TEST), "-m", str(sample_model), "-o", "out"]


def signalled_at(event, number, arguments, **options):
    """Runs the command, and has it send itself a signal as it reaches this audit event on its temporary file."""
    code = PRELUDE + (
        "import os; from milcli.cli.main import main\n"
        f"sys.addaudithook(lambda event, about: event == {event!r} and str(about[0]).endswith('.tmp') "
        f"and os.kill(os.getpid(), {int(number)}))\nmain()"
    )
    return subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, timeout=120, **options)


def test_kill_9_leaves_the_old_file(writer, sample_model):
    assert signalled_at("os.rename", signal.SIGKILL, writer).returncode == -9
    assert Path("out").read_bytes() == sample_model.read_bytes()


def test_sigterm_during_the_write_leaves_no_temporary_file(writer, sample_model):
    assert signalled_at("os.rename", signal.SIGTERM, writer).returncode == 130
    assert [*Path().iterdir()] == [Path("out")] and Path("out").read_bytes() == sample_model.read_bytes()


def test_a_signal_that_was_ignored_stays_ignored(writer, sample_model):
    for number in (signal.SIGINT, signal.SIGTERM):
        ignoring = partial(signal.signal, number, signal.SIG_IGN)
        assert signalled_at("os.rename", number, writer, preexec_fn=ignoring).returncode == 0
    assert Path("out").read_bytes() != sample_model.read_bytes()


def test_a_full_disk_is_exit_1_and_leaves_the_old_file(writer, sample_model):
    result = process(*writer, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)))
    assert (result.returncode, result.stderr.count("\n")) == (1, 1) and "untouched" in result.stderr
    assert [*Path().iterdir()] == [Path("out")] and Path("out").read_bytes() == sample_model.read_bytes()


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_full_standard_output_is_exit_1(command, sample_model):
    with Path("/dev/full").open("w") as full:
        result = subprocess.run([*MIL, command, TEST, "-m", sample_model], stdout=full, stderr=subprocess.PIPE, env={})
    assert (result.returncode, result.stderr.count(b"\n")) == (1, 1) and b"No space" in result.stderr


def test_a_reader_always_finds_a_whole_model_while_two_runs_write_it(mil, sample_model):
    shutil.copy(sample_model, "model")
    methods = ("set-kernel", "embedding")
    runs = [subprocess.Popen([*MIL, "train", TRAIN, "-o", "model", "-q", "--method", each]) for each in methods]
    wait_for(lambda: milcli.load_model("model") and all(run.poll() is not None for run in runs))
    assert [run.returncode for run in runs] == [0, 0] and milcli.load_model("model").name in methods


@pytest.fixture
def long_run(mil):
    """Starts one as a terminal would, even if the tests run in the background, where Ctrl-C is ignored."""
    started = []

    def in_the_foreground():
        os.setsid()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def start(jobs):
        line = [*MIL, "train", TRAIN, "-o", "model", "--grid=paper", f"--jobs={jobs}"]
        started.append(psutil.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=in_the_foreground))
        return started[-1]

    yield start
    for run in started:
        if run.poll() is None:
            run.kill()


def wait_until_busy(run, jobs):
    wait_for(lambda: sum(each.cpu_times().user > 1.2 for each in [run, *run.children()]) >= jobs)


def ctrl_c(run):
    os.killpg(run.pid, signal.SIGINT)


def stopped_by(send, run):
    """The exit code and all that was printed, once the run and all its children have ended."""

    def alive(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() != psutil.STATUS_ZOMBIE

    children = run.children(recursive=True)
    send(run)
    printed = b"".join(run.communicate(timeout=20))
    wait_for(lambda: not any(map(alive, children)))
    return run.returncode, printed


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.parametrize("send", [ctrl_c, psutil.Popen.terminate])
def test_a_signal_stops_the_work_and_its_workers(long_run, send, jobs):
    wait_until_busy(run := long_run(jobs), jobs)
    assert stopped_by(send, run) == (130, b"") and not [*Path().iterdir()]


def test_ctrl_c_while_the_workers_are_starting_is_as_silent(long_run):
    run = long_run(2)
    wait_for(lambda: any("serve()" in str(each.cmdline()) and each.cpu_times().user > 0.05 for each in run.children()))
    assert stopped_by(ctrl_c, run) == (130, b"")


def test_workers_do_not_outlive_a_killed_parent(long_run):
    wait_until_busy(run := long_run(2), 2)
    assert stopped_by(psutil.Popen.kill, run)[0] == -9


def test_a_killed_worker_is_exit_1(long_run):
    wait_until_busy(run := long_run(2), 2)
    code, printed = stopped_by(lambda _: max(run.children(), key=lambda each: each.cpu_times().user).kill(), run)
    assert (code, printed.count(b"\n")) == (1, 1) and b"A worker process died" in printed


@pytest.mark.parametrize("command", ["predict", "evaluate"])
def test_a_closed_pipe_is_silent(command, sample_model):
    reader, writer = os.pipe()
    os.close(reader)
    result = subprocess.run([*MIL, command, TEST, "-m", sample_model], stdout=writer, stderr=subprocess.PIPE, env={})
    os.close(writer)
    assert (result.returncode, result.stderr) == (0, b"")


def test_a_bare_environment_with_an_ascii_locale(mil):
    env = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0", "FORCE_COLOR": "1"}
    saved(toy(20).with_columns(label=np.array(["süß", "苦", "é", "e"] * 5, object)), "data.csv")
    lines = "train data.csv -o model", "predict data.csv -m model", "inspect model", "evaluate data.csv -m model"
    results = [process(*line.split(), env=env) for line in lines]
    assert [each.returncode for each in results] == [0] * 4
    assert {row["prediction"] for row in rows_of(results[1].stdout)} & {"süß", "苦", "é"}
    assert not any("\x1b" in each.stdout + each.stderr for each in results)


def test_a_terminal_shows_progress(mil):
    ours, theirs = pty.openpty()
    run = subprocess.Popen([*MIL, "train", TRAIN, "-o", "model"], stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert run.wait() == 0 and b"Fitting" in shown and b"Saved model" in shown


@pytest.mark.parametrize(
    "flags", [["--grid=gamma=1x,3x;C=1,8"], ["--method=trees", "--no-calibrate"], ["--path=low-rank"]]
)
def test_the_number_of_jobs_does_not_change_a_digit(mil, flags):
    saved(toy(36, 3), "data.csv")
    outputs = set()
    for jobs in (1, 2):
        mil("train", "data.csv", "-o", "model", "--jobs", jobs, *flags)
        outputs.add(milcli.load_model("model").decision_function(toy(9, seed=1)).tobytes())
    assert len(outputs) == 1


@pytest.mark.parametrize("shared_bag", [False, True])
def test_files_scored_in_parallel_give_the_same_rows(mil, sample_model, shared_bag):
    header, *lines = TEST.read_text().splitlines(keepends=True)
    cut = next(at for at, line in enumerate(lines) if line.startswith("test-20")) + shared_bag
    Path("a.csv").write_text("".join([header, *lines[:cut]]))
    Path("b.csv").write_text("".join([header, *lines[cut:]]))
    assert (
        mil("predict", "a.csv", "b.csv", "-m", sample_model, "--jobs=2").stdout
        == mil("predict", TEST, "-m", sample_model).stdout
    )


@pytest.mark.parametrize(("instances", "jobs"), [(False, 1), (True, 2)])
def test_one_file_scored_in_pieces_gives_the_same_rows_and_summary(mil, monkeypatch, instances, jobs):
    header, *lines = Path(saved(toy(60), "data.csv")).read_text().splitlines()
    coloured = (
        f"{line},{'red' if number % 3 else 'blue' if number < 99 else 'tan'}" for number, line in enumerate(lines)
    )
    Path("data.csv").write_text("\n".join([f"{header},colour", *coloured]))
    mil("train", "data.csv", "-o", "model", "--method=linear")
    whole = milcli.predict("data.csv", model="model", instances=instances)
    monkeypatch.setattr(batches, "VALUES", 200)
    assert len(batches.pieces_of(read_dataset(["data.csv"]))) > 4
    shared = milcli.predict("data.csv", model="model", instances=instances, jobs=jobs)
    assert (shared["bags"], shared["warnings"]) == (whole["bags"], whole["warnings"])
    assert shared["predictions"] == {name: pytest.approx(cells) for name, cells in whole["predictions"].items()}


def test_a_link_keeps_its_own_name_in_any_number_of_jobs(mil):
    mil("train", saved(toy(), "data.csv"), "-o", "model", "--method=set-kernel")
    for number, name in enumerate(["9f3c", "77aa"], 1):
        np.save(name, toy(seed=1)[number])
        Path(f"slide{number}.npy").symlink_to(f"{name}.npy")
    np.save("empty", np.zeros((0, 4)))
    for more in ([], ["empty.npy", "--skip-empty"]):
        one, two = (mil("predict", "slide1.npy", "slide2.npy", *more, "-m", "model", "--jobs", jobs) for jobs in (1, 2))
        assert one.output == two.output and [row["bag"] for row in rows_of(two.stdout)] == [
            "slide1",
            "slide2",
            *["empty"][: len(more)],
        ]
