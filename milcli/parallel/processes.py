"""Works through jobs in this process, with worker processes that join in once the work proves long.

A worker is a fresh interpreter at the end of two pipes. It has a session of its own, so Ctrl-C reaches only its parent,
and it ends when its input does, so it never outlives that parent. They share no lock or file that could be left behind.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from typing import IO, Any, TypeVar

from milcli.errors import MilError

T = TypeVar("T")

SOONEST, LATEST = 0.4, 1.5  # seconds of work, between which workers start if enough is left
WORTH_WORKERS = 2.0  # seconds of work left
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; from milcli.parallel.processes import serve; serve()"


def in_processes(
    run: Callable[[Any, Any], T], jobs: Sequence[Any], shared: Any, processes: int, at_once: bool
) -> Generator[T, None, None]:
    """The result of `run(job, shared)` for each job, in order. This process is one of the `processes`."""
    team = _Team(run, jobs, shared)
    threads = [
        threading.Thread(target=team.employ_a_worker, args=(at_once,), daemon=True) for _ in range(processes - 1)
    ]
    try:
        for thread in threads:
            thread.start()
        for number in range(len(jobs)):
            while not team.results[number].done() and (taken := team.take()) is not None:
                team.results[taken].set_result(run(jobs[taken], shared))
            yield team.results[number].result()
            del team.results[number]
    finally:
        team.dismiss()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join()


class _Team:
    def __init__(self, run: Callable[[Any, Any], Any], jobs: Sequence[Any], shared: Any) -> None:
        self.results: dict[int, Future[Any]] = {number: Future() for number in range(len(jobs))}
        self._count, self._waiting = len(jobs), deque(range(len(jobs)))
        # Pickled now, before any job can change it. Its arrays are not copied.
        self._arrays: list[pickle.PickleBuffer] = []
        self._work = pickle.dumps((run, jobs, shared), 5, buffer_callback=self._arrays.append)
        self._workers: list[subprocess.Popen[bytes]] = []
        self._hiring, self._over = threading.Lock(), threading.Event()

    def take(self, last: bool = False) -> int | None:
        try:
            return self._waiting.pop() if last else self._waiting.popleft()
        except IndexError:
            return None

    def dismiss(self) -> None:
        self._waiting.clear()
        self._over.set()
        with self._hiring:
            for worker in self._workers:
                worker.kill()

    def employ_a_worker(self, at_once: bool) -> None:
        """Start one when it is worth it, and pass it jobs until none is left."""
        began, number = time.monotonic(), None
        while not (at_once or self._is_long(time.monotonic() - began)):
            if self._over.wait(0.1):
                return
        try:
            with self._hiring:
                if not self._waiting:
                    return
                line, pipe = [sys.executable, "-c", _SERVE, *sys.path], subprocess.PIPE
                worker = subprocess.Popen(line, stdin=pipe, stdout=pipe, start_new_session=True)
                self._workers.append(worker)
            with worker:
                assert worker.stdin and worker.stdout
                _send(worker.stdin, (self._work, self._arrays))
                pickle.load(worker.stdout)  # it is ready
                # The longest jobs tend to come last, and if they also began last, all others would wait for them.
                while (number := self.take(last=number is None)) is not None:
                    _send(worker.stdin, number)
                    error, result = pickle.load(worker.stdout)
                    if error is not None:
                        self.results[number].set_exception(error)
                    else:
                        self.results[number].set_result(result)
        except Exception:  # one that could not start had no job, and the others do its share
            while number is not None:
                died = MilError("A worker process died, perhaps for lack of memory. Lower --jobs or --memory.")
                self.results[number].set_exception(died)
                number = self.take()

    def _is_long(self, seconds: float) -> bool:
        left = seconds * len(self._waiting) / max(self._count - len(self._waiting), 1)
        return seconds > LATEST or (seconds > SOONEST and left > WORTH_WORKERS)


def _send(pipe: IO[bytes], message: Any) -> None:
    pickle.dump(message, pipe, 5)
    pipe.flush()


def serve() -> None:
    """The life of a worker."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # what a library prints must not get among the answers
    messages: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        with suppress(Exception):
            while True:
                messages.put(pickle.load(sys.stdin.buffer))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    with suppress(Exception):  # the parent reports the loss of a worker that had a job
        work, arrays = messages.get()
        run, jobs, shared = pickle.loads(work, buffers=arrays)
        _send(answers, "ready")
        while True:
            job = jobs[messages.get()]
            try:
                answer = None, run(job, shared)
            except Exception as error:
                answer = error, None  # type: ignore[assignment]
            _send(answers, answer)
    os._exit(1)
