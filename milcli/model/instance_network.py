"""A network that scores each instance, under a smooth maximum, after Ramon and De Raedt (2000)."""

from dataclasses import asdict, dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.state import NUMBER, State, conforms, require, shaped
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
        return np.maximum(values @ self.hidden + self.hidden_bias, 0)

    def scores(self, values: Array) -> Array:
        """(instances,)"""
        return self.activations(values) @ self.output + self.output_bias


class Pooling(NamedTuple):
    """A smooth maximum: the log of the mean, or of the sum, of exp(score), with scores in units of the temperature."""

    temperature: float
    averaged: bool

    def pooled(self, scores: Array, offsets: Array) -> tuple[Array, Array]:
        """Each bag's score, and its derivative in each instance's."""
        peaks, sizes = segment_max(scores, offsets), np.diff(offsets)
        terms = np.exp((scores - np.repeat(peaks, sizes)) / self.temperature)
        sums = np.add.reduceat(terms, offsets[:-1])
        return peaks + self.temperature * np.log(sums / sizes if self.averaged else sums), terms / sums.repeat(sizes)


_STATE = {**SCALING, **dict.fromkeys(Layers._fields, np.ndarray), "temperature": NUMBER, "averaged": bool}


@dataclass(frozen=True, eq=False)
class InstanceNetwork:
    kind: ClassVar[str] = "instance-network"

    scaling: Scaling
    layers: Layers
    pooling: Pooling

    @property
    def outputs(self) -> int:
        return 1

    def score(self, bags: Bags) -> tuple[Array, Array]:
        evidence = measured(bags, self.scaling, self.layers.scores, len(self.layers.output))
        return self.pooling.pooled(evidence, bags.offsets)[0][:, None], evidence[:, None]

    def state(self) -> State:
        return asdict(self.scaling) | self.layers._asdict() | self.pooling._asdict()

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, _STATE))
        units = state["output"].size
        require(outputs == 1 and units and 0 < state["temperature"] < np.inf)
        layers = Layers(
            shaped(state["hidden"], width, units),
            shaped(state["hidden_bias"], units),
            shaped(state["output"], units),
            shaped(state["output_bias"], 1),
        )
        return cls(scaling_from(state, width), layers, Pooling(state["temperature"], state["averaged"]))
