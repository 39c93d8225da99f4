"""Passes over every instance of some bags, a chunk at a time, and how many workers there is memory for."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.options import Workers
from milcli.parallel.deadline import in_time
from milcli.parallel.jobs import cores_of, in_threads, run_each
from milcli.progress import track

T = TypeVar("T")

LARGE_DATA = 1 << 27  # values; with more, the passes take longer than the fits
JOB = 1 << 25  # values
WORTH_THREADS = 1 << 23  # values
# What a worker takes, in bytes: a thread for its chunk, and a process for its libraries and what it makes of the data.
A_THREAD, A_PROCESS, A_VALUE, A_KERNEL_VALUE = 128 << 20, 150 << 20, 40, 8
A_STORED_VALUE, A_ROW = 7, 500  # where fits see only a sample
LARGEST_KERNEL = 8192  # instances
LARGEST_SAMPLE = 1 << 24  # values


def is_large(bags: Bags) -> bool:
    count, width = bags.instances.shape
    return count * width > LARGE_DATA and not bags.instances.sparse


def processes_for(bags: Bags, memory: float) -> int:
    """How many can each train on these bags at once."""
    count, width = bags.instances.shape
    values = count * (min(width, 256) if bags.instances.sparse else width)
    if values > LARGEST_SAMPLE:  # fits then work on samples, and on no exact kernel
        each = A_PROCESS + (A_VALUE // 2) * LARGEST_SAMPLE + A_STORED_VALUE * values + A_ROW * count
    else:
        each = A_PROCESS + A_VALUE * values + A_KERNEL_VALUE * min(count, LARGEST_KERNEL) ** 2
    return max(1, int((memory + A_PROCESS) // each))


def threads_for(bags: Bags, memory: float, workers: Workers) -> int:
    count, width = bags.instances.shape
    if count * width < WORTH_THREADS or bags.instances.sparse:
        return 1
    return max(1, min(cores_of(workers), int(memory / 2 // A_THREAD)))


def over_chunks(work: Callable[[Bags], T], bags: Bags, label: str, workers: Workers, memory: float) -> Iterator[T]:
    """What `work` makes of each `loaded` chunk, in order. Only large data is worth sending to a cluster."""
    chunks = bags.chunks()
    if not (is_large(bags) and workers.scheduler):
        results = in_threads(partial(_on_chunk, work, bags), chunks, threads_for(bags, memory, workers))
        return map(in_time, track(results, label, len(chunks)))
    values_before = bags.offsets[[chunk[0] for chunk in chunks]] * bags.instances.shape[1]
    _, starts = np.unique(values_before // JOB, return_index=True)
    jobs = [partial(_job, chunks[start:stop]) for start, stop in zip(starts, [*starts[1:], None], strict=True)]
    return map(in_time, chain.from_iterable(run_each(jobs, (work, bags), label, workers)))


def _job(chunks: list[Array], shared: tuple[Callable[[Bags], T], Bags]) -> list[T]:
    return [_on_chunk(*shared, chunk) for chunk in chunks]


def _on_chunk(work: Callable[[Bags], T], bags: Bags, chunk: Array) -> T:
    return work(bags.take(chunk).loaded())
