"""Cuts a large batch into pieces, which cores or Dask workers score apart."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from milcli.data.dataset import Dataset

VALUES, CELLS = 1 << 20, 500  # a piece has about this many numbers, or this many different texts or molecules
FEWEST_PIECES, MOST_PIECES = 4, 32  # less work is done before a worker could start
A_PROCESS = 300 << 20  # bytes, for its libraries, the model and a piece


def pieces_of(dataset: Dataset) -> list[range]:
    """Runs of bags with about equally many rows. They depend on the data alone, and so does the result."""
    rows = len(dataset.instances)
    cells = sum(len(each.distinct) for each in dataset.columns.values() if each.kind not in ("category", "date"))
    count = min(MOST_PIECES, int(rows * len(dataset.features) / VALUES + cells / CELLS))
    usable = np.flatnonzero(~dataset.marked("skipped"))
    if count < FEWEST_PIECES or not len(usable):
        return [range(len(dataset))]
    # Every piece gets a bag that can be scored.
    firsts = np.unique(dataset.offsets[usable].searchsorted(np.linspace(0, rows, count, endpoint=False)))
    cuts = usable[firsts[(firsts > 0) & (firsts < len(usable))]]
    return [range(*ends) for ends in pairwise([0, *cuts.tolist(), len(dataset)])]


def piece(dataset: Dataset, bags: range) -> Dataset:
    if len(bags) == len(dataset):
        return dataset
    taken = dataset.take(np.array(bags))
    columns = {name: each.compacted() for name, each in taken.columns.items()}
    return replace(taken, columns=columns, late_rows=0 if bags.start else dataset.late_rows)


def most_processes(dataset: Dataset, memory: float) -> int:
    """Each gets a copy of the data that is in memory."""
    count, width = dataset.instances.shape
    return max(1, int(memory // (A_PROCESS + 8 * count * width * dataset.instances.is_held)))
