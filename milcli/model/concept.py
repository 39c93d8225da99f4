"""One point and a scale for each feature, after Maron and Lozano-Pérez (1998)."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.model.instancewise import measured
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

POOLINGS = ("noisy-or", "max")
SOFTENING = 0.1  # is added to a distance, whose logarithm would otherwise have no bound


@dataclass(frozen=True, eq=False)
class Concept:
    """An instance at the squared distance d has the probability exp(-d), and a bag the noisy-or or the most of those.

    A score falls with the logarithm of -log(probability), and is 0 where the probability is 1/2. Log-odds would fall
    with d itself, so that a few far bags would decide the calibration.
    """

    kind: ClassVar[str] = "concept"

    scaling: Scaling
    point: Array  # (columns,)
    scales: Array  # (columns,)
    pooling: str

    @property
    def outputs(self) -> int:
        return 1

    def score(self, bags: Bags) -> tuple[Array, Array]:
        distances = measured(bags, self.scaling, self._distances)
        pooled = -segment_max(-distances, bags.offsets)
        if self.pooling == "noisy-or":
            pooled = np.minimum(pooled, _noisy_or(distances, bags.offsets))
        return _closeness(pooled), _closeness(distances)

    def _distances(self, values: Array) -> Array:
        return squared_distances(values, self.point[None], self.scales[None])

    def state(self) -> State:
        return asdict(self.scaling) | {"point": self.point, "scales": self.scales, "pooling": self.pooling}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, SCALING | {"point": np.ndarray, "scales": np.ndarray, "pooling": str}))
        require(outputs == 1 and state["pooling"] in POOLINGS)
        point, scales = shaped(state["point"], width), shaped(state["scales"], width)
        return cls(scaling_from(state, width), point, scales, state["pooling"])


def squared_distances(values: Array, points: Array, scales: Array) -> Array:
    """From each row to each point, in that point's own scales: (rows, points)."""
    relevance = scales**2
    distances = values**2 @ relevance.T - 2 * values @ (relevance * points).T + np.vecdot(relevance, points**2)
    return np.maximum(distances, 0)


def _noisy_or(distances: Array, offsets: Array) -> Array:
    """-log of each bag's probability, which is infinite where that underflows."""
    with np.errstate(divide="ignore"):
        log_of_none = np.add.reduceat(np.log1p(-np.exp(-distances)), offsets[:-1])
        pooled: Array = -np.log(-np.expm1(log_of_none))
    return pooled


def _closeness(distances: Array) -> Array:
    return np.log(np.log(2) + SOFTENING) - np.log(distances + SOFTENING)
