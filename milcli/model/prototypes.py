"""An SVM on a bag's least distance to each of some prototypes, after Chen and Wang (2004)."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, blocks, squared_norms
from milcli.data.bags import Bags
from milcli.data.state import NUMBER, State, conforms, require, shaped
from milcli.model.concept import squared_distances
from milcli.model.instancewise import measured
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

_ARRAYS = ("points", "scales", "support", "coefficients")
_STATE = {**SCALING, **dict.fromkeys(_ARRAYS, np.ndarray), "bias": NUMBER, "gamma": NUMBER}


@dataclass(frozen=True, eq=False)
class PrototypeMachine:
    """An instance's evidence is the score that it would get as a bag by itself."""

    kind: ClassVar[str] = "prototypes"

    scaling: Scaling
    points: Array  # (prototypes, columns)
    scales: Array  # (prototypes, columns)
    support: Array  # (support vectors, prototypes): the least distances of some training bags
    coefficients: Array  # (support vectors,)
    bias: float
    gamma: float

    @property
    def outputs(self) -> int:
        return 1

    def score(self, bags: Bags) -> tuple[Array, Array]:
        distances = measured(bags, self.scaling, self._distances, len(self.points))
        least = np.minimum.reduceat(distances, bags.offsets[:-1])
        return self._decision(least), self._decision(distances)

    def _distances(self, values: Array) -> Array:
        return np.sqrt(squared_distances(values, self.points, self.scales))

    def _decision(self, features: Array) -> Array:
        parts = blocks(len(features), len(self.support))
        sums = [gaussian_kernel(features[part], self.support, self.gamma) @ self.coefficients for part in parts]
        return np.concatenate(sums)[:, None] + self.bias

    def state(self) -> State:
        return asdict(self.scaling) | {name: getattr(self, name) for name in (*_ARRAYS, "bias", "gamma")}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, _STATE))
        require(outputs == 1 and state["support"].ndim == 2 and state["gamma"] > 0)
        vectors, prototypes = state["support"].shape
        require(prototypes)
        return cls(
            scaling_from(state, width),
            shaped(state["points"], prototypes, width),
            shaped(state["scales"], prototypes, width),
            shaped(state["support"], vectors, prototypes),
            shaped(state["coefficients"], vectors),
            state["bias"],
            state["gamma"],
        )


def gaussian_kernel(left: Array, right: Array, gamma: float) -> Array:
    """(len(left), len(right))"""
    distances = squared_norms(left)[:, None] + squared_norms(right) - 2 * left @ right.T
    return np.exp(-gamma * np.maximum(distances, 0))
