"""Runs independent jobs here, in worker processes or on a Dask cluster, with the same results in each."""

import os
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import AbstractContextManager, closing
from functools import cache
from typing import Any, TypeVar

from milcli.errors import MilError
from milcli.options import Workers
from milcli.progress import track

T = TypeVar("T")


def run_all(jobs: Iterable[Callable[[], T]], count: int, label: str, workers: Workers) -> list[T]:
    """The jobs' results, in order. Their warnings are raised again here."""
    if workers.scheduler is not None:
        from milcli.evaluation.cluster import on_cluster

        outcomes = on_cluster(_run, jobs, workers.scheduler)
    elif workers.jobs == 1 or count == 1:
        outcomes = (_run(job) for job in jobs)
    else:
        outcomes = _in_processes(jobs, workers.jobs, count)
    results = []
    with closing(outcomes):
        for result, raised in track(outcomes, label, count):
            results.append(result)
            for warning in raised:
                warnings.warn(warning, stacklevel=2)
    return results


def one_blas_thread() -> AbstractContextManager[Any]:
    """The last bits of a matrix product depend on the number of threads, and workers would fight over cores."""
    limit: AbstractContextManager[Any] = _thread_pools().limit(limits=1)
    return limit


@cache
def _thread_pools() -> Any:
    import scipy.linalg  # noqa: F401  # it brings a BLAS of its own, which must be loaded to be found
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _run(job: Callable[[], T]) -> tuple[T, list[Any]]:
    with one_blas_thread(), warnings.catch_warnings(record=True, action="always") as caught:
        return job(), [each.message for each in caught or []]


def _run_apart(job: Callable[[], T], parent: int) -> tuple[T, list[Any]]:
    """Ctrl-C should reach the parent alone, which stops its workers. In a worker, OSQP would print a remark."""
    if os.getpid() != parent and hasattr(os, "setpgrp"):
        os.setpgrp()
    return _run(job)


def _in_processes(
    jobs: Iterable[Callable[[], T]], processes: int, count: int
) -> Generator[tuple[T, list[Any]], None, None]:
    from concurrent.futures.process import BrokenProcessPool

    import joblib

    workers = min(joblib.effective_n_jobs(processes), count)
    # Arrays are sent, not mapped from temporary files, which a killed run would leave behind.
    parallel = joblib.Parallel(workers, return_as="generator", batch_size=1, pre_dispatch="n_jobs", max_nbytes=None)
    try:
        yield from parallel(joblib.delayed(_run_apart)(job, os.getpid()) for job in jobs)
    except BrokenProcessPool:
        raise MilError("A worker process died, perhaps for lack of memory. Lower --jobs or --memory.") from None
