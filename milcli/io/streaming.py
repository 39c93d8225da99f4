"""Work on a few bags at a time, so that memory does not grow with the input."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import groupby, pairwise
from operator import itemgetter
from typing import TypeVar

import numpy as np

from milcli.data.bags import Bags
from milcli.io.files import InputFile, Replay
from milcli.io.gather import gather
from milcli.io.layout import Reading
from milcli.io.overrides import with_last_label_column
from milcli.io.read import checked, read_rows, title
from milcli.io.rows import Rows
from milcli.io.stored import is_sparse_batch
from milcli.preprocessing.matching import Matcher

T = TypeVar("T")

CHUNK_CELLS = 1 << 20


class _ScatteredError(Exception):
    """A bag's rows are not adjacent."""


def map_bags(sources: Sequence[str], reading: Reading, work: Callable[[Bags], T]) -> list[T]:
    """What `work` makes of each chunk of whole bags, in input order. All chunks have the same encoding.

    If a bag turns out not to be adjacent, the results so far are discarded and `work` sees those bags again.
    """
    reading = with_last_label_column(reading)
    with ExitStack() as stack:
        files = [_rereadable(file, stack) for file in checked(sources, reading)]
        name = title(files)
        if reading.wanted and not reading.merge_groups:
            with suppress(_ScatteredError):
                return _worked(_adjacent(read_rows(files, reading), reading, name), reading, work, name)
        return _worked(_scattered(read_rows(files, reading), reading, name), reading, work, name)


def _worked(chunks: Iterable[Bags], reading: Reading, work: Callable[[Bags], T], name: str) -> list[T]:
    if reading.wanted is None:
        return list(map(work, chunks))
    matcher = Matcher(reading.wanted)
    results = list(map(work, map(matcher.match, chunks)))
    matcher.warn_of_new_categories(name)
    return results


def _rereadable(file: InputFile, stack: ExitStack) -> InputFile:
    if file.is_folder or file.is_plain:
        return file
    return replace(file, copy=Replay(file.open(stack), stack.enter_context(tempfile.TemporaryFile())))


def _adjacent(batches: Iterable[Rows], reading: Reading, name: str) -> Iterator[Bags]:
    for _, chunk in groupby(_numbered(batches), itemgetter(0)):
        yield gather(map(itemgetter(1), chunk), reading, name, verify=False)


def _numbered(batches: Iterable[Rows]) -> Iterator[tuple[int, Rows]]:
    """The batches with the number of their chunk, cut where a chunk ends with a bag."""
    met: set[str] = set()
    chunk, cells, last_bag = 0, 0, None
    for rows in batches:
        ids = rows.text["bag"]
        changes = np.flatnonzero(ids.codes[1:] != ids.codes[:-1]) + 1
        starts = changes if ids.cell(0) == last_bag else np.append(0, changes)
        expected = len(met) + len(starts)
        met.update(ids[starts].array())
        if len(met) < expected:
            raise _ScatteredError
        last_bag = ids.cell(-1)
        if cells >= CHUNK_CELLS and len(starts):
            if cut := int(starts[0]):
                yield chunk, rows[:cut]
                rows = rows[cut:]
            chunk += 1
            cells = 0
        yield chunk, rows
        cells += len(rows) + (rows.values.size if is_sparse_batch(rows) else len(rows) * len(rows.features))


def _scattered(batches: Iterator[Rows], reading: Reading, name: str) -> Iterator[Bags]:
    """All bags are gathered with their dense values in files, and then read a chunk at a time."""
    bags = gather(batches, replace(reading, memory=min(reading.memory, 8 * CHUNK_CELLS)), name, verify=False)
    width = bags.instances.shape[1]
    if bags.instances.sparse:
        width = bags.instances.matrix().size // len(bags.instances) + 1
    _, starts = np.unique(bags.offsets[:-1] * width // CHUNK_CELLS, return_index=True)
    itemsize = bags.instances.take(np.arange(1)).dtype.itemsize
    for start, end in pairwise([*starts, len(bags)]):
        chunk = bags.take(np.arange(start, end))
        fits = len(chunk.instances) * width * itemsize <= reading.memory
        yield chunk.holding(chunk.instances.matrix()) if fits else chunk
