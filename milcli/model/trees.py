"""Decision trees as plain arrays, which NumPy alone can walk."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.data.state import NUMBER, State, require, shaped

LARGEST = 1e30  # trees split in single precision
STRIDE = 8  # steps down a tree, between two looks at who has reached a leaf
_ARRAYS = ("roots", "children", "statistic", "cut", "value")
TREES = {**dict.fromkeys(_ARRAYS, np.ndarray), "doubt": (None, *NUMBER)}  # their form in a state


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees, one after another. A child comes after its parent, and a leaf is its own child."""

    roots: Array  # (trees,)
    children: Array  # (nodes, 2): where to go if the statistic is at most `cut`, and if it is more
    statistic: Array  # (nodes,): the column that each node looks at
    cut: Array  # (nodes,)
    value: Array  # (nodes, outputs): the mean target
    smoothing: float | None  # where values are shares, this keeps their logits finite

    def mean(self, rows: Array) -> Array:
        """The mean value of the leaves that each row ends in, (rows, outputs). The rows are in single precision."""
        totals, roots = np.zeros((len(rows), self.value.shape[1])), np.arange(len(self.roots))
        for part in blocks(len(rows), max(2 * rows.shape[1], 128)):
            keys = _keys(rows[part])
            for trees in blocks(len(roots), 16 * len(keys)):
                totals[part] += self.value.take(self._leaves(keys, roots[trees]), axis=0).sum(axis=0, dtype=float)
        return totals / len(self.roots)

    @cached_property
    def _branches(self) -> tuple[Array, Array, Array, Array]:
        """One branch leads to each root, and then come two for each split.

        For each branch, this gives the node that it leads to, whether that is a leaf, its column, and its jump. A jump
        holds the node's first branch above 32 bits of room. The key of a value over the cut overflows that room,
        and so gives the second branch. One addition thus both compares and moves on. A leaf's jump goes nowhere.
        """
        splits = self.children[:, 0] != np.arange(len(self.children))
        nodes = np.append(self.roots, self.children[splits])
        cuts = self.cut.astype(np.float32)
        cuts = np.where(cuts > self.cut, np.nextafter(cuts, -np.inf), cuts)  # parts single-precision values alike
        firsts = len(self.roots) + 2 * (np.cumsum(splits) - 1)
        onwards = (firsts << 32) + (2**32 - 1 - _keys(cuts))
        jumps = np.where(splits[nodes], onwards[nodes], np.arange(len(nodes)) << 32)
        return nodes, ~splits[nodes], self.statistic[nodes].astype(np.int64), jumps

    def _leaves(self, keys: Array, roots: Array) -> Array:
        """The leaf of each tree that each row ends in, (trees, rows). `roots` are the branches that lead to them."""
        nodes, is_leaf, columns, jumps = self._branches
        branches, starts = roots.repeat(len(keys)), np.tile(np.arange(len(keys)) * keys.shape[1], len(roots))
        ends, walkers = np.empty_like(branches), np.arange(len(branches))
        while len(walkers):
            for _ in range(STRIDE):  # "wrap" only spares NumPy its check of the bounds
                cells = columns.take(branches, mode="wrap")
                cells += starts
                branches = jumps.take(branches, mode="wrap")
                branches += keys.take(cells, mode="wrap")
                branches >>= 32
            ends[walkers] = branches
            moving = np.flatnonzero(~is_leaf.take(branches))
            walkers, branches, starts = walkers.take(moving), branches.take(moving), starts.take(moving)
        return nodes.take(ends).reshape(len(roots), -1)

    def state(self) -> State:
        return {name: getattr(self, name) for name in _ARRAYS} | {"doubt": self.smoothing}

    def scores(self, means: Array) -> Array:
        """Shares become logits, and numbers stay as they are."""
        if self.smoothing is None:
            return means
        return np.log(means + self.smoothing) - np.log(1 - means + self.smoothing)

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        count, smoothing = state["cut"].size, state["doubt"]
        roots = shaped(state["roots"], state["roots"].size, kind="i")
        children = shaped(state["children"], count, 2, kind="i")
        statistic = shaped(state["statistic"], count, kind="i")
        value = shaped(state["value"], count, outputs)
        require(roots.size and ((roots >= 0) & (roots < count)).all())
        steps = children - np.arange(count)[:, None]
        require(((steps > 0).all(axis=1) | (steps == 0).all(axis=1)).all() and (children < count).all())
        require(((statistic >= 0) & (statistic < width)).all())
        require(smoothing is None or (smoothing > 0 and ((value >= 0) & (value <= 1)).all()))
        return cls(roots, children, statistic, shaped(state["cut"], count), value, smoothing)


def _keys(values: Array) -> Array:
    """Whole numbers from 0 to 2^32, in the order of these single-precision values. Both zeros have the same key."""
    bits = np.ascontiguousarray(values, np.float32).view(np.int32).astype(np.int64)
    return np.where(bits < 0, -bits, bits + 2**31)
