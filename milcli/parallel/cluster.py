"""Runs jobs on a Dask cluster."""

import logging
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from itertools import islice
from typing import Any, TypeVar

from milcli.errors import InputError, MilError

T = TypeVar("T")

AHEAD = 256  # jobs that may be under way, or done and not yet collected
CONNECT_SECONDS = 10
IDLE_SECONDS = 60  # without any worker, before giving up


def on_cluster(
    run: Callable[[Any, Any], T], jobs: Sequence[Any], shared: Any, address: str
) -> Generator[T, None, None]:
    """The shared value is sent once, and each job refers to it.

    It goes as a task, which the scheduler can run again if a worker dies. Scattered data would be lost.
    """
    try:
        import distributed

        from milcli.parallel.shipping import pickled_for_workers
    except ImportError:
        raise InputError(
            "--scheduler needs Dask. Install the extra: pip install '.[dask]' in milcli's folder."
        ) from None
    for name in ("distributed", "distributed.client", "tornado.application"):  # Dask sets a level for each
        logging.getLogger(name).setLevel(logging.CRITICAL)  # what matters is raised below
    try:
        client = distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError, ImportError) as error:  # the last two for a protocol that is not set up
        raise InputError(f"--scheduler cannot be {address!r}: {error}. Give one like tcp://HOST:8786.") from None
    except OSError:
        raise MilError(f"No Dask scheduler answers at {address}. Start one, or leave out --scheduler.") from None
    with client:
        try:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # that it is large
                reference = client.submit(bytes, pickled_for_workers(shared, client), pure=False)
            waiting = iter(jobs)
            futures: deque[Any] = deque()
            for _ in jobs:
                for job in islice(waiting, AHEAD - len(futures)):
                    futures.append(client.submit(_run_on_a_copy, run, job, reference, pure=False))
                future = futures.popleft()
                while not _finished(future):
                    _wait_for_a_worker(client, address)
                yield future.result()
        except distributed.KilledWorker:
            raise MilError("A job kept killing its Dask workers, perhaps for lack of memory. Lower --memory.") from None
        except (RuntimeError, ImportError) as error:  # as the scheduler, and a worker, report what they cannot unpickle
            raise MilError(
                f"The Dask cluster at {address} could not run a job: {str(error).partition('.')[0]}. "
                "Install the same milcli and Dask for the scheduler and every worker."
            ) from None
        except (CancelledError, OSError):
            raise MilError(f"The Dask scheduler at {address} went away. Start it and run this again.") from None


def _run_on_a_copy(run: Callable[[Any, Any], T], job: Any, pickled: bytes) -> T:
    """A worker's threads must not share what a job may change."""
    try:
        return run(job, pickle.loads(pickled))
    except OSError as error:  # or it would be taken for a lost connection
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error) or "no answer came"
        raise MilError(f"A Dask worker cannot read its data: {cause}. Let it see files under the same paths.") from None


def _finished(future: Any) -> bool:
    try:
        future.exception(timeout=1)
    except TimeoutError:
        return False
    return True


def _wait_for_a_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, timeout=IDLE_SECONDS)
    except TimeoutError:
        raise MilError(
            f"The Dask scheduler at {address} has had no worker for {IDLE_SECONDS} s. Start one that has milcli."
        ) from None
