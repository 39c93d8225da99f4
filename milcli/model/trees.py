"""Decision trees as plain arrays, which NumPy alone can walk."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.data.state import NUMBER, State, require, shaped

LARGEST = 1e30  # trees split in single precision
STRIDE = 4  # steps down a tree, between two looks at who has reached a leaf
TREES = {**dict.fromkeys(("roots", "children", "statistic", "cut", "value"), np.ndarray), "doubt": (None, *NUMBER)}


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all trees, one after another. A child comes after its parent, and a leaf is its own child."""

    roots: Array  # (trees,)
    children: Array  # (nodes, 2): where to go if the statistic is at most `cut`, and if it is more
    statistic: Array  # (nodes,): the column that each node looks at
    cut: Array  # (nodes,)
    value: Array  # (nodes, outputs): the mean target
    doubt: float | None  # where values are shares, this keeps their logits finite

    def mean(self, rows: Array) -> Array:
        """The mean value of the leaves that each row ends in, (rows, outputs)."""
        totals = np.zeros((len(rows), self.value.shape[1]))
        for part in blocks(len(rows), max(rows.shape[1] // 2, 64)):
            values = np.ascontiguousarray(rows[part])
            for trees in blocks(len(self.roots), 32 * len(values)):
                totals[part] += self.value[self._leaves(values, self.roots[trees])].sum(axis=0, dtype=float)
        return totals / len(self.roots)

    def _leaves(self, rows: Array, roots: Array) -> Array:
        """The leaf of each tree that each row ends in, (trees, rows)."""
        leaves = np.repeat(roots, len(rows))
        walkers, nodes = np.arange(len(leaves)), leaves.astype(np.intp)
        starts = np.tile(np.arange(len(rows)) * rows.shape[1], len(roots))
        while len(walkers):
            for _ in range(STRIDE):
                before = nodes
                above = rows.take(starts + self.statistic.take(nodes)) > self.cut.take(nodes)
                nodes = self.children.take(2 * nodes + above).astype(np.intp)
            leaves[walkers] = nodes
            moving = np.flatnonzero(nodes != before)
            walkers, nodes, starts = walkers.take(moving), nodes.take(moving), starts.take(moving)
        return leaves.reshape(len(roots), -1)

    def scores(self, means: Array) -> Array:
        """Shares become logits, and numbers stay as they are."""
        return means if self.doubt is None else np.log(means + self.doubt) - np.log(1 - means + self.doubt)

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        count, doubt = state["cut"].size, state["doubt"]
        roots = shaped(state["roots"], state["roots"].size, kind="i")
        children = shaped(state["children"], count, 2, kind="i")
        statistic = shaped(state["statistic"], count, kind="i")
        value = shaped(state["value"], count, outputs)
        require(roots.size and ((roots >= 0) & (roots < count)).all())
        require(((children >= np.arange(count)[:, None]) & (children < count)).all())
        require(((statistic >= 0) & (statistic < width)).all())
        require(doubt is None or (doubt > 0 and ((value >= 0) & (value <= 1)).all()))
        return cls(roots, children, statistic, shaped(state["cut"], count), value, doubt)
