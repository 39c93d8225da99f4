"""Rows of a square matrix that is too costly, or too large, to compute whole."""

from collections.abc import Callable
from typing import Self

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.qp.failures import finite

# `fill` works on this many rows and twice as many columns, which stay in the processor's cache. A power of two
# would make the transposed copy several times slower.
TILE = 240


class RowCache:
    """Computes rows on demand, and keeps the most recently used ones within `memory` bytes.

    `compute` goes from (rows,) indices to their (rows, size) values.
    """

    def __init__(
        self, compute: Callable[[Array], Array], size: int, memory: float, precision: type = np.float32
    ) -> None:
        self.size = size
        self.precision = precision
        self._compute = compute
        self._memory = memory
        capacity = int(np.clip(memory / (size * np.dtype(precision).itemsize), 1, size))
        self._store: Array = np.empty((capacity, size), precision)  # a page costs nothing until it is written
        self._slot_of = np.full(size, -1)
        self._row_in = np.full(capacity, -1)
        self._last_used = np.zeros(capacity, int)
        self._filled = 0
        self._complete = False
        self._clock = 0

    def fill(self, compute: Callable[[Array, slice], Array]) -> Self:
        """Computes the whole matrix now if it fits, which takes half the work because it is symmetric.

        `compute` gives the values of some rows in some columns.
        """
        if len(self._store) == self.size:
            for top in range(0, self.size, TILE):
                rows = slice(top, top + TILE)
                for left in range(top, self.size, 2 * TILE):
                    columns = slice(left, left + 2 * TILE)
                    values = finite(compute(np.arange(self.size)[rows], columns))
                    self._store[columns, rows] = values.T
                    self._store[rows, columns] = values
            self._complete = True
        return self

    def rows(self, rows: Array) -> Array:
        """These rows, as a new array."""
        if len(rows) > len(self._store):
            return finite(self._compute(rows)).astype(self.precision, copy=False)
        return self._store.take(self._slots(rows), axis=0)

    def block(self, rows: Array) -> Array:
        """The square of these rows and the same columns."""
        if len(rows) > len(self._store):
            return np.concatenate([self.rows(rows[part])[:, rows] for part in blocks(len(rows), self.size)])
        return self._store.take(self._slots(rows)[:, None] * self.size + rows)

    def combine(self, rows: Array, weights: Array) -> Array:
        """The weighted sum of these rows: (size, outputs) from weights that are (rows, outputs)."""
        if len(self._store) >= len(rows) > TILE:
            self._slots(rows)  # computes the absent ones in large batches
        total = np.zeros((weights.shape[1], self.size))
        weights = np.ascontiguousarray(weights.T, self.precision)[:, None]  # one by one is faster than a matrix product
        for part in blocks(len(rows), 4 * self.size):
            total += (weights[..., part] @ self.rows(rows[part]))[:, 0]
        return total.T

    def select(self, points: Array) -> "RowCache":
        """The matrix of these rows and the same columns, in a quarter as much memory. Points may repeat."""

        def compute(rows: Array) -> Array:
            return self.rows(points[rows]).take(points, axis=1)

        return RowCache(compute, len(points), self._memory / 4, self.precision)

    def _slots(self, rows: Array) -> Array:
        """Where these rows are stored, once the absent ones have been loaded."""
        if self._complete:
            return rows
        slots: Array = self._slot_of[rows]
        self._clock += 1
        absent = slots < 0
        self._last_used[slots[~absent]] = self._clock
        if absent.any():
            self._load(np.array(sorted(set(rows[absent].tolist()))))
        return self._slot_of.take(rows)

    def _load(self, rows: Array) -> None:
        if self._filled + len(rows) <= len(self._store):
            slots = np.arange(self._filled, self._filled + len(rows))
        else:
            slots = np.argpartition(self._last_used, len(rows) - 1)[: len(rows)]
            evicted = self._row_in[slots]
            self._slot_of[evicted[evicted >= 0]] = -1
        self._filled += len(rows)
        for part in blocks(len(rows), self.size):
            self._store[slots[part]] = finite(self._compute(rows[part]))
        self._slot_of[rows] = slots
        self._row_in[slots] = rows
        self._last_used[slots] = self._clock
