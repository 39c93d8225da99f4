"""Forests of decision trees: on each bag's summary statistics, and on its instances."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, dense
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.model.summaries import STATISTICS, batches, evidence_of, summarise
from milcli.model.trees import LARGEST, TREES, Trees
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from


@dataclass(frozen=True, eq=False)
class Forest:
    """It scores only whole bags. So an instance's evidence follows what the trees' splits reward on average."""

    kind: ClassVar[str] = "forest"

    scaling: Scaling
    trees: Trees  # on the columns of `summarise`
    rise: Array  # (columns, outputs)
    fall: Array  # (columns, outputs)

    @property
    def outputs(self) -> int:
        return int(self.trees.value.shape[1])

    def score(self, bags: Bags) -> tuple[Array, Array]:
        scaled = bags.mapped(self.scaling).loaded()
        means = np.concatenate([self.trees.mean(summarise(batch)) for batch in batches(scaled)])
        return self.trees.scores(means), evidence_of(scaled, self.rise, self.fall)

    def state(self) -> State:
        return asdict(self.scaling) | self.trees.state() | {"rise": self.rise, "fall": self.fall}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, SCALING | TREES | dict.fromkeys(("rise", "fall"), np.ndarray)))
        trees = Trees.from_state(state, len(STATISTICS) * width + 1, outputs)
        rise, fall = (shaped(state[name], width, outputs) for name in ("rise", "fall"))
        return cls(scaling_from(state, width), trees, rise, fall)


@dataclass(frozen=True, eq=False)
class InstanceForest:
    """The trees give each instance a probability, or a number, and `pooled` makes the bag's of those."""

    kind: ClassVar[str] = "instance-forest"

    columns: Array  # those that the trees look at
    scaling: Scaling  # of those
    trees: Trees

    @property
    def outputs(self) -> int:
        return int(self.trees.value.shape[1])

    def score(self, bags: Bags) -> tuple[Array, Array]:
        parts = (tree_inputs(self.columns, self.scaling, x) for _, x in bags.instances.blocks(len(self.columns) // 8))
        means = np.concatenate([self.trees.mean(dense(part)) for part in parts])
        return pooled(self.trees, means, bags.offsets), self.trees.scores(means)

    def state(self) -> State:
        return {"columns": self.columns} | asdict(self.scaling) | self.trees.state()

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, {"columns": np.ndarray} | SCALING | TREES))
        columns = shaped(state["columns"], state["columns"].size, kind="i")
        require(((columns >= 0) & (columns < width)).all())
        return cls(columns, scaling_from(state, len(columns)), Trees.from_state(state, len(columns), outputs))


def tree_inputs(columns: Array, scaling: Scaling, values: Matrix) -> Matrix:
    """These columns, scaled and in single precision."""
    scaled = scaling(values[:, columns].astype(float, copy=False))
    cells = scaled if isinstance(scaled, np.ndarray) else scaled.data
    np.clip(cells, -LARGEST, LARGEST, out=cells)
    return scaled.astype(np.float32)


def pooled(trees: Trees, means: Array, offsets: Array) -> Array:
    """The bags' scores. Numbers are averaged, and probabilities take the cubic mean, which leans to the highest."""
    sizes = np.diff(offsets)[:, None]
    if trees.smoothing is None:
        return np.add.reduceat(means, offsets[:-1]) / sizes
    return trees.scores(np.cbrt(np.add.reduceat(means**3, offsets[:-1]) / sizes))
