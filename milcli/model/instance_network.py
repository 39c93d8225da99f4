"""A network that scores each instance, under a smooth maximum, after Ramon and De Raedt (2000)."""

from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.model.instancewise import measured
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from


class Layers(NamedTuple):
    """An instance x scores relu(x hidden + hidden_bias) output + output_bias."""

    hidden: Array  # (columns, units)
    hidden_bias: Array  # (units,)
    output: Array  # (units,)
    output_bias: Array  # (1,)

    def activations(self, values: Array) -> Array:
        """(instances, units)"""
        activations: Array = np.maximum(values @ self.hidden + self.hidden_bias, 0)
        return activations

    def scores(self, values: Array) -> Array:
        """(instances,)"""
        scores: Array = self.activations(values) @ self.output + self.output_bias
        return scores


@dataclass(frozen=True, eq=False)
class InstanceNetwork:
    kind: ClassVar[str] = "instance-network"

    scaling: Scaling
    layers: Layers

    @property
    def outputs(self) -> int:
        return 1

    def score(self, bags: Bags) -> tuple[Array, Array]:
        evidence = measured(bags, self.scaling, self.layers.scores, len(self.layers.output))
        return smooth_max(evidence, bags.offsets)[:, None], evidence[:, None]

    def state(self) -> State:
        return asdict(self.scaling) | self.layers._asdict()

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, SCALING | dict.fromkeys(Layers._fields, np.ndarray)))
        units = state["output"].size
        require(outputs == 1 and units)
        layers = Layers(
            shaped(state["hidden"], width, units),
            shaped(state["hidden_bias"], units),
            shaped(state["output"], units),
            shaped(state["output_bias"], 1),
        )
        return cls(scaling_from(state, width), layers)


def smooth_max(scores: Array, offsets: Array) -> Array:
    """log sum exp of each bag's scores."""
    peaks = segment_max(scores, offsets)
    below = scores - np.repeat(peaks, np.diff(offsets))
    pooled: Array = peaks + np.log(np.add.reduceat(np.exp(below), offsets[:-1]))
    return pooled
