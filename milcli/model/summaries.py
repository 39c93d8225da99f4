"""The statistics that sum a bag up, for the forest and the linear model. Training and scoring share these."""

from collections.abc import Iterator

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, dense
from milcli.data.bags import Bags
from milcli.data.encoding import TABLE_KINDS
from milcli.model.pooling import spaced_by_length
from milcli.model.trees import LARGEST

MOMENTS = ("mean", "min", "max", "sd")
STATISTICS = (*MOMENTS, "sum", "q25", "median", "q75")
QUANTILES = (0.25, 0.5, 0.75)
QUANTILE_ROWS = 256  # of a larger bag, from which its quantiles are taken
# What it means for a value above 0, and for one below 0, when a higher statistic is rewarded.
_DIRECTIONS = {"min": (0, -1), "max": (1, 0), "sd": (1, 1)}


def batches(bags: Bags) -> Iterator[Bags]:
    """So few bags at a time that their summaries are small, however wide and sparse the instances are."""
    return (bags.take(np.arange(part.start, part.stop)) for part in blocks(len(bags), bags.instances.shape[1]))


def slopes_of(effects: Array, statistics: tuple[str, ...]) -> Array:
    """From the effect of each statistic of each column, the `rise` and `fall` of `evidence_of`."""
    directions = np.array([_DIRECTIONS.get(name, (1, -1)) for name in statistics])
    return np.tensordot(directions.T, effects.reshape(len(statistics), -1, effects.shape[1]), 1)


def evidence_of(scaled: Bags, rise: Array, fall: Array) -> Array:
    """An instance gets `rise` for each unit that a feature lies above 0, and `fall` for each unit below."""
    odd, even = (rise - fall) / 2, (rise + fall) / 2
    parts = (values for _, values in scaled.instances.blocks())
    return np.concatenate([x @ odd.astype(x.dtype) + abs(x) @ even.astype(x.dtype) for x in parts])


def means(bags: Bags) -> Matrix:
    """Each bag's mean, which is sparse if its instances are."""
    if not bags.instances.sparse:
        return summarise(bags, MOMENTS)[:, : bags.instances.shape[1]]
    from scipy import sparse

    found = sparse.csr_array((bags.shares, np.arange(bags.offsets[-1]), bags.offsets)) @ bags.instances.matrix()
    kinds = {feature.kind for feature in bags.encoding.features}
    if "category" in kinds and kinds <= TABLE_KINDS:  # only a large table is sparse, and it must score as a small one
        found.data = found.data.round(5).astype(np.float32)
    return found


def summarise(bags: Bags, statistics: tuple[str, ...] = STATISTICS) -> Array:
    """One row per bag: each of STATISTICS, or of MOMENTS, for every column in turn, and last the bag's size."""
    width = bags.instances.shape[1]
    total, squares = np.zeros((2, len(bags), width))
    low, high = np.full((len(bags), width), np.inf), np.full((len(bags), width), -np.inf)
    for block in bags.blocks(width):
        values = dense(block.values)
        total[block.bags] += _by_bag(np.add, values, block.offsets)
        squares[block.bags] += _by_bag(np.add, values * values, block.offsets)
        low[block.bags] = np.minimum(low[block.bags], _by_bag(np.minimum, values, block.offsets))
        high[block.bags] = np.maximum(high[block.bags], _by_bag(np.maximum, values, block.offsets))
    sizes = bags.sizes[:, None]
    mean = np.clip(total / sizes, low, high)
    deviation = np.sqrt(np.maximum(squares / sizes - mean**2, 0)) * (high > low)
    further = [] if statistics == MOMENTS else [total, *_quantiles(bags)]
    summaries = np.hstack([mean, low, high, deviation, *further, sizes])
    # Rounded, so that the last bits of a sum, which depend on the order of the rows, offer the trees no split.
    return summaries.clip(-LARGEST, LARGEST).round(5).astype(np.float32)


def _by_bag(reduction: np.ufunc, values: Array, offsets: Array) -> Array:
    """For one bag, `reduce` is many times as fast as `reduceat`."""
    return reduction.reduce(values) if len(offsets) == 2 else reduction.reduceat(values, offsets[:-1])


def _quantiles(bags: Bags) -> Array:
    """(quantiles, bags, columns). Bags of one size are sorted together."""
    found = np.empty((len(QUANTILES), len(bags), bags.instances.shape[1]))
    counts = np.minimum(bags.sizes, QUANTILE_ROWS)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for part in blocks(len(alike), count * found.shape[2]):
            values = np.sort(
                dense(bags.instances.take(_quantile_rows(bags, alike[part], count))).reshape(-1, count, found.shape[2]),
                axis=1,
            )
            places = np.array(QUANTILES) * (count - 1)
            below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
            between = values[:, below] + (values[:, above] - values[:, below]) * (places - below)[:, None]
            found[:, alike[part]] = between.swapaxes(0, 1)
    return found


def _quantile_rows(bags: Bags, chosen: Array, count: int) -> Array:
    """`count` rows of each of these bags."""
    starts, sizes = bags.offsets[chosen], bags.offsets[chosen + 1] - bags.offsets[chosen]
    rows = starts[:, None] + np.arange(count)
    for bag in np.flatnonzero(sizes > count):
        rows[bag] = starts[bag] + spaced_by_length(bags.instances.segments(starts[[bag]], sizes[[bag]]), count)
    return rows.ravel()
