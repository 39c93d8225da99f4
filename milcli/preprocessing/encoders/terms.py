"""Counts of terms, which are the words of a text or the substructures of a molecule."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of, segment_rows
from milcli.data.dataset import Column

FEWEST_BAGS = 2  # a term of one bag alone teaches nothing, and may be a name or an id, which a model must not keep


@dataclass(frozen=True, eq=False)
class Counts:
    """How often each term occurs in each of some items. It is made once, and every fold takes its part."""

    matrix: Matrix  # (items, terms), sparse
    positions: dict[str, int]  # of the terms

    @classmethod
    def of(cls, items: Iterable[Iterable[Hashable]], name: Callable[[Any], str] = str) -> "Counts":
        from scipy import sparse

        positions: defaultdict[Hashable, int] = defaultdict(count().__next__)
        found, ends = array("i"), array("q", [0])
        for terms in items:
            found.extend(map(positions.__getitem__, terms))
            ends.append(len(found))
        matrix = sparse.csr_array((np.ones(len(found), np.float32), found, ends), (len(ends) - 1, len(positions)))
        matrix.sum_duplicates()
        return cls(matrix, {name(term): position for term, position in positions.items()})

    def shared_terms(self, items: Array, offsets: Array) -> dict[str, int]:
        """The terms that several bags have, and how many do. `offsets` cut the items at these positions into bags."""
        bags = np.bincount(summed(self.matrix, items, offsets).indices, minlength=len(self.positions))
        terms = list(self.positions)
        return {terms[position]: int(bags[position]) for position in np.flatnonzero(bags >= FEWEST_BAGS)}

    def of_terms(self, terms: Sequence[str]) -> Matrix:
        """(items, these terms)."""
        from scipy import sparse

        positions = np.array([self.positions.get(term, -1) for term in terms])
        known = np.flatnonzero(positions >= 0)
        choice = np.ones(len(known), np.float32), (positions[known], known)
        return self.matrix @ sparse.csr_array(choice, (len(self.positions), len(terms)))


def commonest(frequencies: dict[str, int] | dict[str, float], most: int) -> tuple[str, ...]:
    """The commonest first. Where there is no term, one that never occurs holds the column's place."""
    return tuple(sorted(frequencies, key=lambda term: (-frequencies[term], term))[:most]) or ("",)


def summed(matrix: Matrix, rows: Array, offsets: Array) -> Matrix:
    """The sums of the runs into which `offsets` cut these rows of a sparse matrix."""
    from scipy import sparse

    runs = sparse.csr_array((np.ones(len(rows), np.float32), rows, offsets), (len(offsets) - 1, matrix.shape[0]))
    sums = (runs @ matrix).sorted_indices()
    if sums.nnz < 2**31:  # scikit-learn's trees take no wider indices
        sums.indices, sums.indptr = sums.indices.astype(np.int32), sums.indptr.astype(np.int32)
    return sums


def pieces_of(codes: Array, offsets: Array) -> tuple[Array, Array]:
    """The pieces of each row in turn, and where each row's start. `offsets` cut all pieces into the distinct cells."""
    return segment_rows(offsets, codes), offsets_of(np.diff(offsets)[codes])


def sample_of(column: Column) -> list[str]:
    """Some of the different cells that are not blank, whatever the order of the rows."""
    texts = sorted(filter(None, column.distinct[column.counts() > 0]))
    return texts[:: len(texts) // 200 + 1]
