"""Trees of up to 16 leaves, which NumPy scores about as fast as compiled code walks them.

This is QuickScorer (Lucchese and colleagues, 2015). A tree's leaves are numbered from left to right, with one bit
each. Wherever a row would turn right, it rules out the leaves to the left of that split, and it ends in the first
leaf that is not ruled out. So one look-up for each column serves all the trees at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.data.state import State, conforms, require, shaped

MOST_LEAVES = 16
_FORM = dict.fromkeys(("tree", "column", "cut", "ruled_out", "leaves"), np.ndarray) | {"numbers": int}


@dataclass(frozen=True, eq=False)
class ShallowTrees:
    """A number turns right from `cut` upwards. A split of a category has one entry for each code that turns right."""

    tree: Array  # (entries,), as are the next three. Trees are numbered round by round, with one for each output.
    column: Array
    cut: Array
    ruled_out: Array
    leaves: Array  # (rounds, outputs, MOST_LEAVES): their values
    numbers: int  # how many columns are numbers; the later ones hold the codes of categories

    @classmethod
    def of_nothing(cls, outputs: int) -> Self:
        none = np.zeros(0, np.int32)
        return cls(none, none, np.zeros(0), none, np.zeros((0, outputs, MOST_LEAVES)), 0)

    def total(self, rows: Array) -> Array:
        """The sum of the leaves that each row ends in, (rows, outputs)."""
        rounds, outputs, _ = self.leaves.shape
        totals, firsts = np.zeros((len(rows), outputs)), MOST_LEAVES * np.arange(rounds * outputs)
        for part in blocks(len(rows), rounds * outputs // 2) if rounds else ():
            ruled_out = np.zeros((part.stop - part.start, rounds * outputs), np.uint16)
            for column, cuts, table in self._tables:
                values = rows[part, column]
                places = np.searchsorted(cuts, values, side="right")
                if column >= self.numbers:
                    places *= cuts[places - 1] == values
                ruled_out |= table.take(places, axis=0)
            leaves = np.bitwise_count(ruled_out & ~(ruled_out + 1))  # the bits up to the first that is 0
            totals[part] = self.leaves.take(firsts + leaves).reshape(-1, rounds, outputs).sum(axis=1)
        return totals

    @cached_property
    def _tables(self) -> list[tuple[int, Array, Array]]:
        """For each column, its cuts, and what a value rules out in each tree, by the number of cuts that it reaches."""
        tables = []
        for column in np.unique(self.column).tolist():
            own = self.column == column
            cuts, places = np.unique(self.cut[own], return_inverse=True)
            table = np.zeros((len(cuts) + 1, self.leaves[..., 0].size), np.uint16)
            np.bitwise_or.at(table, (places + 1, self.tree[own]), self.ruled_out[own].astype(np.uint16))
            tables.append((column, cuts, np.bitwise_or.accumulate(table) if column < self.numbers else table))
        return tables

    def state(self) -> State:
        return {name: getattr(self, name) for name in _FORM}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, _FORM))
        entries, trees = state["cut"].size, state["leaves"].size // MOST_LEAVES
        shaped(state["cut"], entries)
        shaped(state["leaves"], trees // outputs, outputs, MOST_LEAVES)
        for name, limit in (("tree", trees), ("column", width), ("ruled_out", 1 << (MOST_LEAVES - 1))):
            require(((shaped(state[name], entries, kind="i") >= 0) & (state[name] < limit)).all())
        return cls(**state)
