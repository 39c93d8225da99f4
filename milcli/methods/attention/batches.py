"""The instances that each training step sees."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, offsets_of, segment_rows, stack
from milcli.data.bags import Bags
from milcli.data.instances import InMemory, Instances
from milcli.data.spool import Spool
from milcli.data.statistics import sparse_if_it_pays
from milcli.data.survey import fair_share
from milcli.methods.training_data import TrainingData
from milcli.model.attention import AttentionNetwork, inputs
from milcli.preprocessing.scaling import Scaling

ROWS = 128  # of a bag, in one step
REMEMBERED = 16  # of those: the ones that had the most attention when the bag was last seen
POOL = 1 << 26  # values


@dataclass(frozen=True, eq=False)
class Pool:
    """The network's inputs for a random sample of each bag: for all of it, where the data is small."""

    instances: Instances
    offsets: Array

    @classmethod
    def of(cls, data: TrainingData, scaling: Scaling) -> "Pool":
        if data.complete:
            values = sparse_if_it_pays(inputs(scaling, data.bags.instances.matrix()), data.statistics)
            return cls(InMemory(values.astype(np.float32)), data.bags.offsets)
        rows, offsets = data.draw(max(fair_share(data.bags.sizes, POOL / data.width), ROWS))
        spool = Spool(data.width, np.float32, data.memory / 8)
        for part in blocks(len(rows), data.width // 2):
            spool.append(inputs(scaling, data.bags.instances.take(rows[part])))
        return cls(spool.instances(), offsets)

    @property
    def nbytes(self) -> int:
        return self.instances.nbytes


class Batches:
    """A step sees a small bag whole. Of a large one it sees a random sample, and the instances that it remembers."""

    def __init__(self, pool: Pool, memory: float, random: np.random.Generator) -> None:
        self._pool, self._random = pool, random
        self._sizes = np.diff(pool.offsets)
        self._remembered: dict[int, Matrix] = {}
        large = max(int((self._sizes >= ROWS).sum()), 1)
        self._count = int(np.clip(memory / 8 / (4 * pool.instances.shape[1] * large), 1, REMEMBERED))

    def of(self, bags: Array) -> tuple[Matrix, Array]:
        """The instances of these bags, and their offsets."""
        if self._sizes[bags].max() < ROWS:
            return self._pool.instances.take(segment_rows(self._pool.offsets, bags)), offsets_of(self._sizes[bags])
        samples = [self._sample(bag) for bag in bags]
        return stack([part for sample in samples for part in sample]), offsets_of(
            [sum(part.shape[0] for part in sample) for sample in samples]
        )

    def _sample(self, bag: int) -> list[Matrix]:
        start, size = self._pool.offsets[bag], self._sizes[bag]
        if size < ROWS:
            return [self._pool.instances.take(np.arange(start, start + size))]
        drawn = self._pool.instances.take(start + np.sort(self._random.permutation(size)[: ROWS - self._count]))
        return [self._remembered[bag], drawn] if bag in self._remembered else [drawn]

    def remember(self, bags: Array, values: Matrix, offsets: Array, attention: Array) -> None:
        for place in np.flatnonzero(self._sizes[bags] >= ROWS):
            start, stop = offsets[place : place + 2]
            self._remembered[bags[place]] = values[
                start + _distinct_best(attention[start:stop], values[start:stop], self._count)
            ]

    def search(self, network: AttentionNetwork, data: TrainingData, bags: Array) -> None:
        """Look at every instance of those of these bags that the pool has only in part, and remember the best."""
        bags = bags[(self._sizes[bags] >= ROWS) & (self._sizes[bags] < data.bags.sizes[bags])]
        if len(bags):
            chunks = data.each_chunk(partial(_most_attended, network, self._count), "Searching bags", bags)
            self._remembered.update(zip(bags, (best for chunk in chunks for best in chunk), strict=True))


def _distinct_best(attention: Array, values: Matrix, count: int) -> Array:
    """An instance that was both remembered and drawn must not take two places."""
    ranked = np.argsort(-attention)[: 2 * count]
    _, firsts = np.unique(np.asarray(values[ranked].sum(axis=1)), return_index=True)
    return ranked[np.sort(firsts)[:count]]


def _most_attended(network: AttentionNetwork, count: int, bags: Bags) -> list[Matrix]:
    attention = network.of_instances(bags)[0].mean(axis=1)
    best = []
    for start, stop in zip(bags.offsets, bags.offsets[1:], strict=False):
        behind = attention[start:stop].max(axis=0) - attention[start:stop]
        rows = start + np.argsort(behind.min(axis=1))[:count]
        best.append(inputs(network.scaling, bags.instances.take(rows)).astype(np.float32))
    return best
