"""An axis-parallel rectangle, after Dietterich, Lathrop and Lozano-Pérez (1997)."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, segment_max
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.model.instancewise import measured
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

_ARRAYS = ("features", "low", "high")


@dataclass(frozen=True, eq=False)
class Rectangle:
    """An instance scores 1 at the centre, 0 on the boundary, and less outside. A bag scores as its best instance."""

    kind: ClassVar[str] = "rectangle"

    scaling: Scaling
    features: Array  # (sides,): the columns that have bounds
    low: Array  # (sides,)
    high: Array

    @property
    def outputs(self) -> int:
        return 1

    def score(self, bags: Bags) -> tuple[Array, Array]:
        evidence = measured(bags, self.scaling, self._depth, len(self.features))
        return segment_max(evidence, bags.offsets), evidence

    def _depth(self, values: Array) -> Array:
        centre, reach = self.high / 2 + self.low / 2, self.high / 2 - self.low / 2
        distances = np.abs(values[:, self.features] - centre) / reach
        return 1 - np.log2(1 + distances.max(axis=1, keepdims=True))

    def state(self) -> State:
        return asdict(self.scaling) | {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, SCALING | dict.fromkeys(_ARRAYS, np.ndarray)))
        sides = state["features"].size
        features = shaped(state["features"], sides, kind="i")
        low, high = shaped(state["low"], sides), shaped(state["high"], sides)
        require(outputs == 1 and 0 < sides <= width)
        require(((features >= 0) & (features < width)).all())
        require((high / 2 - low / 2 > 0).all())
        return cls(scaling_from(state, width), features, low, high)
