"""Runs independent jobs here, in threads, in worker processes or on a Dask cluster, with the same results in each."""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from functools import cache
from typing import Any, TypeVar

from milcli.options import Workers
from milcli.parallel.interrupts import interrupts_put_off
from milcli.progress import track

S = TypeVar("S")
T = TypeVar("T")


def run_each(
    jobs: Sequence[Callable[[S], T]], shared: S, label: str, workers: Workers, most: int = sys.maxsize
) -> Iterator[T]:
    """What each job makes of the value that all of them share, in order. Their warnings are raised again here.

    `most` is the number of processes that there is memory for.
    """
    if workers.scheduler is not None:
        from milcli.parallel.cluster import on_cluster

        outcomes = on_cluster(_run, jobs, shared, workers.scheduler)
    elif min(most, len(jobs)) > 1 and (cores := cores_of(workers)) > 1:
        from milcli.parallel.processes import in_processes

        outcomes = in_processes(_run, jobs, shared, min(most, len(jobs), cores), at_once=workers.jobs is not None)
    else:
        outcomes = (_run(job, shared) for job in jobs)
    with closing(outcomes):
        for result, raised in track(outcomes, label, len(jobs)):
            for warning in raised:
                warnings.warn(warning, stacklevel=2)
            yield result


def in_threads(work: Callable[[S], T], items: Iterable[S], threads: int) -> Iterator[T]:
    """As `map`, for work that is spent outside Python. Few items are under way at a time, which bounds the memory."""
    if threads == 1:
        yield from map(work, items)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    with ThreadPoolExecutor(threads) as executor:
        under_way: deque[Future[T]] = deque()
        for item in items:
            under_way.append(executor.submit(work, item))
            if len(under_way) > 2 * threads:
                yield under_way.popleft().result()
        while under_way:
            yield under_way.popleft().result()


def cores_of(workers: Workers) -> int:
    """Unless a number is given, as many as the process's affinity and its container allow."""
    if workers.jobs not in (None, -1):
        return workers.jobs
    from joblib import cpu_count

    return int(cpu_count())


def one_blas_thread() -> AbstractContextManager[Any]:
    """The last bits of a matrix product depend on the number of threads, and workers would fight over cores."""
    return _thread_pools().limit(limits=1)


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    with interrupts_put_off():  # it searches in a callback from C, which drops exceptions
        return ThreadpoolController()


def _run(job: Callable[[S], T], shared: S) -> tuple[T, list[Any]]:
    with one_blas_thread(), warnings.catch_warnings(record=True, action="always") as caught:
        return job(shared), [each.message for each in caught or []]
