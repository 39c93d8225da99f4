"""A forest of decision trees on each bag's summary statistics."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, blocks, dense
from milcli.data.bags import Bags
from milcli.data.instances import Instances
from milcli.model.pooling import spaced_by_length
from milcli.model.state import NUMBER, SCALING, State, conforms, require, scaling_from, shaped
from milcli.preprocessing.scaling import Scaling

STATISTICS = ("mean", "min", "max", "sd", "sum", "q25", "median", "q75")
QUANTILES = (0.25, 0.5, 0.75)
QUANTILE_ROWS = 256  # of a larger bag, from which its quantiles are taken
LARGEST = 1e30  # trees split in single precision

_ARRAYS = ("roots", "children", "statistic", "cut", "value", "rise", "fall")
_STATE = {**SCALING, **dict.fromkeys(_ARRAYS, np.ndarray), "doubt": (None, *NUMBER)}


@dataclass(frozen=True, eq=False)
class Forest:
    """The nodes of all trees, one after another. A child always comes after its parent, and a leaf is its own child.

    A forest scores only whole bags. So an instance's evidence follows what the trees' splits reward on average:
    `rise` for each unit that a scaled feature lies above 0, and `fall` for each unit below.
    """

    kind: ClassVar[str] = "forest"

    scaling: Scaling
    roots: Array  # (trees,)
    children: Array  # (nodes, 2): where to go if the statistic is at most `cut`, and if it is more
    statistic: Array  # (nodes,): a column of `summarise`
    cut: Array  # (nodes,)
    value: Array  # (nodes, outputs): the mean target
    rise: Array  # (columns, outputs)
    fall: Array  # (columns, outputs)
    doubt: float | None  # where values are shares, this keeps their log-odds finite

    @property
    def outputs(self) -> int:
        return int(self.value.shape[1])

    def score(self, bags: Bags) -> tuple[Array, Array]:
        scaled = bags.mapped(self.scaling).loaded()
        width = len(STATISTICS) * len(self.rise)
        batches = (scaled.take(np.arange(part.start, part.stop)) for part in blocks(len(bags), width // 8))
        scores = np.concatenate([self.of_summaries(summarise(batch)) for batch in batches])
        evidence = [self._evidence(dense(values)) for _, values in scaled.instances.blocks(len(self.rise))]
        return scores, np.concatenate(evidence)

    def of_summaries(self, summaries: Array) -> Array:
        """(bags, outputs)"""
        parts = blocks(len(summaries), len(self.roots) * self.value.shape[1])
        means = np.concatenate([self.value[self._leaves(summaries[part])].mean(axis=1, dtype=float) for part in parts])
        if self.doubt is None:
            return means
        logits: Array = np.log(means + self.doubt) - np.log(1 - means + self.doubt)
        return logits

    def _leaves(self, summaries: Array) -> Array:
        """(bags, trees)"""
        nodes = np.tile(self.roots, len(summaries))
        bags = np.repeat(np.arange(len(summaries)), len(self.roots))
        moving = np.arange(len(nodes))
        while len(moving):
            here = nodes[moving]
            above = summaries[bags[moving], self.statistic[here]] > self.cut[here]
            nodes[moving] = self.children[here, above.astype(int)]
            moving = moving[nodes[moving] != here]
        return nodes.reshape(len(summaries), -1)

    def _evidence(self, values: Array) -> Array:
        rise, fall = (each.astype(values.dtype) for each in (self.rise, self.fall))
        evidence: Array = np.maximum(values, 0) @ (rise + fall) - values @ fall
        return evidence

    def state(self) -> State:
        return {**asdict(self.scaling), **{name: getattr(self, name) for name in _ARRAYS}, "doubt": self.doubt}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, _STATE))
        count, doubt = state["cut"].size, state["doubt"]
        roots = shaped(state["roots"], state["roots"].size, kind="i")
        children = shaped(state["children"], count, 2, kind="i")
        statistic = shaped(state["statistic"], count, kind="i")
        value = shaped(state["value"], count, outputs)
        require(roots.size and ((roots >= 0) & (roots < count)).all())
        require(((children >= np.arange(count)[:, None]) & (children < count)).all())
        require(((statistic >= 0) & (statistic <= len(STATISTICS) * width)).all())
        require(doubt is None or (doubt > 0 and ((value >= 0) & (value <= 1)).all()))
        rise, fall = (shaped(state[name], width, outputs) for name in ("rise", "fall"))
        cut = shaped(state["cut"], count)
        return cls(scaling_from(state, width), roots, children, statistic, cut, value, rise, fall, doubt)


def summarise(bags: Bags) -> Array:
    """(bags, len(STATISTICS) * columns + 1): each statistic of every column in turn, and last the bag's size."""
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
    summaries = np.hstack([mean, low, high, deviation, total, *_quantiles(bags), sizes])
    # Rounded, so that the last bits of a sum, which depend on the order of the rows, offer the trees no split.
    rounded: Array = summaries.clip(-LARGEST, LARGEST).round(5).astype(np.float32)
    return rounded


def _by_bag(reduction: np.ufunc, values: Array, offsets: Array) -> Array:
    """For one bag, `reduce` is many times as fast as `reduceat`."""
    reduced: Array = reduction.reduce(values) if len(offsets) == 2 else reduction.reduceat(values, offsets[:-1])
    return reduced


def _quantiles(bags: Bags) -> Array:
    """(quantiles, bags, columns). Bags of one size are sorted together."""
    found = np.empty((len(QUANTILES), len(bags), bags.instances.shape[1]))
    counts = np.minimum(bags.sizes, QUANTILE_ROWS)
    for count in np.unique(counts):
        alike = np.flatnonzero(counts == count)
        for part in blocks(len(alike), count * found.shape[2]):
            rows = np.concatenate([_quantile_rows(bags.instances, *bags.offsets[bag : bag + 2]) for bag in alike[part]])
            values = np.sort(dense(bags.instances.take(rows)).reshape(-1, count, found.shape[2]), axis=1)
            places = np.array(QUANTILES) * (count - 1)
            below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
            between = values[:, below] + (values[:, above] - values[:, below]) * (places - below)[:, None]
            found[:, alike[part]] = between.swapaxes(0, 1)
    return found


def _quantile_rows(instances: Instances, start: int, stop: int) -> Array:
    if stop - start <= QUANTILE_ROWS:
        return np.arange(start, stop)
    return start + spaced_by_length(instances.segments(np.array([start]), np.array([stop - start])), QUANTILE_ROWS)
