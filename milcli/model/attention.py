"""Attention pooling, after Ilse, Tomczak and Welling (2018)."""

from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, is_sparse, segment_max
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

LIMIT = 8.0  # of a scaled value


class Weights(NamedTuple):
    """Of several networks side by side. For an instance x, in each network:

    h = relu(x embedding + embedding_bias),   attention = tanh(h gate) query,   evidence = h head
    """

    embedding: Array  # (columns, networks * hidden)
    embedding_bias: Array  # (networks * hidden,)
    gate: Array  # (networks, hidden, gate width)
    query: Array  # (networks, gate width, outputs)
    head: Array  # (networks, hidden, outputs)
    bias: Array  # (networks, 1, outputs)

    def hidden(self, values: Matrix) -> Array:
        """(networks, instances, hidden)"""
        hidden: Array = values @ self.embedding
        hidden += self.embedding_bias
        np.maximum(hidden, 0, out=hidden)
        return hidden.reshape(len(hidden), len(self.gate), -1).swapaxes(0, 1)

    def of_instances(self, values: Matrix) -> tuple[Array, Array]:
        """Their attention, before the softmax, and their evidence: each (instances, networks, outputs)."""
        hidden = self.hidden(values)
        return (np.tanh(hidden @ self.gate) @ self.query).swapaxes(0, 1), (hidden @ self.head).swapaxes(0, 1)


@dataclass(frozen=True, eq=False)
class AttentionNetwork:
    """A bag scores the bias plus its instances' evidence, weighted by the softmax of their attention.

    Each output has attention of its own, and the networks are averaged.
    """

    kind: ClassVar[str] = "attention"

    scaling: Scaling
    weights: Weights

    @property
    def outputs(self) -> int:
        return int(self.weights.bias.shape[2])

    def score(self, bags: Bags) -> tuple[Array, Array]:
        attention, evidence = self.of_instances(bags)
        pooled = np.add.reduceat(softmax_by_bag(attention, bags.offsets) * evidence, bags.offsets[:-1])
        return (pooled + self.weights.bias[:, 0]).mean(axis=1), evidence.mean(axis=1)

    def of_instances(self, bags: Bags) -> tuple[Array, Array]:
        """As `Weights.of_instances`."""
        blocks = bags.instances.blocks(len(self.weights.embedding_bias))
        attention, evidence = zip(*(self.weights.of_instances(inputs(self.scaling, x)) for _, x in blocks), strict=True)
        return np.concatenate(attention, dtype=float), np.concatenate(evidence, dtype=float)

    def state(self) -> State:
        return asdict(self.scaling) | self.weights._asdict()

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, SCALING | dict.fromkeys(Weights._fields, np.ndarray)))
        require(state["gate"].ndim == 3 and state["gate"].size)
        networks, hidden, gate_width = state["gate"].shape
        weights = Weights(
            shaped(state["embedding"], width, networks * hidden),
            shaped(state["embedding_bias"], networks * hidden),
            shaped(state["gate"], networks, hidden, gate_width),
            shaped(state["query"], networks, gate_width, outputs),
            shaped(state["head"], networks, hidden, outputs),
            shaped(state["bias"], networks, 1, outputs),
        )
        return cls(scaling_from(state, width), weights)


def inputs(scaling: Scaling, values: Matrix) -> Matrix:
    scaled = scaling(values)
    cells = scaled.data if is_sparse(scaled) else scaled
    np.clip(cells, -LIMIT, LIMIT, out=cells)
    return scaled


def softmax_by_bag(attention: Array, offsets: Array) -> Array:
    """Over the first axis, which has the instances."""
    sizes = np.diff(offsets)
    shares: Array = np.exp(attention - np.repeat(segment_max(attention, offsets), sizes, axis=0))
    shares /= np.repeat(np.add.reduceat(shares, offsets[:-1]), sizes, axis=0)
    return shares
