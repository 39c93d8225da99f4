"""What one pass over all instances learns of them, and the sample that it chooses."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, Matrix, column_range, is_sparse, offsets_of
from milcli.data.bags import Bags
from milcli.data.fingerprint import covariate_digests, mix, row_digests
from milcli.data.sketch import Sketcher


@dataclass(frozen=True, eq=False)
class Survey:
    digests: Array  # (bags,)
    sketches: Array  # (bags, any)
    drawn: Array  # positions within each bag, bag after bag, in an order that is random but follows from the values
    drawn_sizes: Array  # (bags,): how many of those each bag has
    distinct: Array  # (bags,): how many different rows each has
    low: Array  # (columns,): of the values that are there
    high: Array

    @classmethod
    def of(cls, sketcher: Sketcher, most: int, bags: Bags) -> "Survey":
        """Draws up to `most` instances of each bag."""
        digests, ranges = [], []
        for _, values in bags.instances.blocks():
            digests.append(row_digests(values))
            ranges.append(known_range(values))
        rows = np.concatenate(digests)
        of_bags = np.add.reduceat(rows, bags.offsets[:-1])
        owners = np.repeat(np.arange(len(bags)), bags.sizes)
        shuffled = np.lexsort([mix(rows ^ mix(of_bags.copy())[owners]), owners])
        positions = np.arange(len(rows)) - bags.offsets[owners]
        drawn = positions[shuffled][positions < most]
        low, high = np.min(ranges, axis=0)[0], np.max(ranges, axis=0)[1]
        is_new = np.append(True, (np.diff(rows[shuffled]) != 0) | (np.diff(owners) != 0))
        distinct = np.add.reduceat(is_new, bags.offsets[:-1], dtype=int)
        return cls(
            of_bags + covariate_digests(bags), sketcher(bags), drawn, np.minimum(bags.sizes, most), distinct, low, high
        )

    @classmethod
    def joined(cls, parts: Iterable["Survey"]) -> "Survey":
        lists: list[tuple[Array, ...]] = []
        low, high = np.array(np.inf), np.array(-np.inf)
        for part in parts:
            lists.append((part.digests, part.sketches, part.drawn, part.drawn_sizes, part.distinct))
            low, high = np.minimum(low, part.low), np.maximum(high, part.high)
        digests, sketches, drawn, sizes, distinct = map(np.concatenate, zip(*lists, strict=True))
        empty = low > high
        return cls(digests, sketches, drawn, sizes, distinct, np.where(empty, 0.0, low), np.where(empty, 0.0, high))


def known_range(values: Matrix) -> tuple[Array, Array]:
    if is_sparse(values):
        known = values.copy()
        np.nan_to_num(known.data, copy=False)
        return column_range(known)
    return np.fmin.reduce(values, axis=0, initial=np.inf), np.fmax.reduce(values, axis=0, initial=-np.inf)


def fair_share(sizes: Array, total: float) -> int:
    """The most instances that each bag may give, so that all give at most `total`; but at least 1."""
    ordered = np.sort(sizes)
    before = np.cumsum(ordered) - ordered
    shares = (total - before) // np.arange(len(ordered), 0, -1)
    return int(np.clip(shares.max(), 1, ordered[-1]))


def first_of_each(items: Array, offsets: Array, most: int) -> tuple[Array, Array]:
    """The first `most` items of each segment, and the offsets that cut those into segments."""
    sizes = np.diff(offsets)
    places = np.arange(len(items)) - np.repeat(offsets[:-1], sizes)
    return items[places < most], offsets_of(np.minimum(sizes, most))


def thinned(bags: Bags, most: int) -> Bags:
    """The bags in memory and in double precision, with up to `most` evenly spaced instances each."""
    sizes = np.minimum(bags.sizes, most)
    offsets = offsets_of(sizes)
    owners = np.repeat(np.arange(len(bags)), sizes)
    rows = bags.offsets[owners] + (np.arange(offsets[-1]) - offsets[owners]) * bags.sizes[owners] // sizes[owners]
    return bags.with_rows(bags.instances.take(rows).astype(float, copy=False), offsets)
