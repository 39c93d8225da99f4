"""Rows of a square matrix that is too costly, or too large, to compute whole."""

from collections.abc import Callable

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.qp.failures import finite

# Rows cost about a third as much in large batches. So once this share of a matrix that fits has been asked for,
# the rest is computed in one go. A small matrix is computed whole at once.
FILL_AT = 1 / 3
SMALL_CELLS = 1 << 18  # so few that they stay in the processor's cache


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
        self._fill_at = _fill_at(size) if capacity == size else np.inf
        self._filled = 0
        self._complete = False
        self._clock = 0

    def rows(self, rows: Array) -> Array:
        """These rows, as a new array."""
        fits = len(rows) <= len(self._store)
        values: Array = self._store.take(self._slots(rows), axis=0) if fits else finite(self._compute(rows))
        return values.astype(self.precision, copy=False)

    def block(self, rows: Array) -> Array:
        """The square of these rows and the same columns."""
        if len(rows) > len(self._store):
            return np.concatenate([self.rows(rows[part])[:, rows] for part in blocks(len(rows), self.size)])
        return self._store.take(self._slots(rows)[:, None] * self.size + rows)

    def combine(self, rows: Array, weights: Array) -> Array:
        """The weighted sum of these rows: (size, outputs) from weights that are (rows, outputs)."""
        if len(rows) * self.size <= SMALL_CELLS:
            return self._combine_block(rows, weights).astype(float)
        if len(rows) <= len(self._store):
            self._slots(rows)  # computes the absent ones in large batches
        total = np.zeros((self.size, *weights.shape[1:]))
        for part in blocks(len(rows), 4 * self.size):
            total += self._combine_block(rows[part], weights[part])
        return total

    def select(self, points: Array) -> "RowCache":
        """The matrix of these rows and the same columns, in a quarter as much memory. Points may repeat."""

        def compute(rows: Array) -> Array:
            return self.rows(points[rows]).take(points, axis=1)

        selection = RowCache(compute, len(points), self._memory / 4, self.precision)
        selection._fill_at = np.inf  # copies are no cheaper in batches
        return selection

    def _combine_block(self, rows: Array, weights: Array) -> Array:
        combined: Array = weights.T.astype(self.precision) @ self.rows(rows)
        return combined.T

    def _slots(self, rows: Array) -> Array:
        """Where these rows are stored, once the absent ones have been loaded."""
        slots: Array = self._slot_of[rows]
        if self._complete:
            return slots
        self._clock += 1
        absent = slots < 0
        self._last_used[slots[~absent]] = self._clock
        if not absent.any():
            return slots
        wanted = np.array(sorted(set(rows[absent].tolist())))
        if self._filled + len(wanted) > self._fill_at:
            wanted = np.flatnonzero(self._slot_of < 0)
        self._load(wanted)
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
        self._complete = self._filled == len(self._store) == self.size


def _fill_at(size: int) -> float:
    return 0.0 if size * size <= SMALL_CELLS else FILL_AT * size
