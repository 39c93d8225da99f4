"""A linear model on each bag's summary."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, Matrix
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.model.summaries import MOMENTS, batches, evidence_of, means, slopes_of, summarise
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

LIMIT = 5.0  # standard deviations, to which a statistic is clipped


@dataclass(frozen=True, eq=False)
class LinearModel:
    """A bag scores `bias` plus `coefficients` times its terms.

    The terms are the MOMENTS of its scaled instances and the log of its size, put in one unit by `standard`.
    Without that, they are its mean alone.
    """

    kind: ClassVar[str] = "linear"

    scaling: Scaling
    standard: Scaling | None
    coefficients: Array  # (terms, outputs)
    bias: Array  # (outputs,)

    @property
    def outputs(self) -> int:
        return len(self.bias)

    def score(self, bags: Bags) -> tuple[Array, Array]:
        scaled = bags.mapped(self.scaling).loaded()
        if self.standard is None:
            return self.of_summaries(means(scaled)), evidence_of(scaled, self.coefficients, -self.coefficients)
        scores = np.concatenate([self.of_summaries(summarise(batch, MOMENTS)) for batch in batches(scaled)])
        effects = self.coefficients * self.standard.factor[:, None]
        return scores, evidence_of(scaled, *slopes_of(effects[:-1], MOMENTS))

    def of_summaries(self, summaries: Matrix) -> Array:
        terms = summaries if self.standard is None else self.standard(moments_of(summaries, len(self.scaling.shift)))
        return (terms if self.standard is None else terms.clip(-LIMIT, LIMIT)) @ self.coefficients + self.bias

    def state(self) -> State:
        standard = self.standard and asdict(self.standard)
        return asdict(self.scaling) | {"standard": standard, "coefficients": self.coefficients, "bias": self.bias}

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        form = SCALING | {"standard": (None, SCALING), "coefficients": np.ndarray, "bias": np.ndarray}
        require(conforms(state, form))
        terms = width if state["standard"] is None else len(MOMENTS) * width + 1
        standard = state["standard"] and scaling_from(state["standard"], terms)
        coefficients = shaped(state["coefficients"], terms, outputs)
        return cls(scaling_from(state, width), standard, coefficients, shaped(state["bias"], outputs))


def moments_of(summaries: Array, width: int) -> Array:
    """Of what `summarise` gives, the MOMENTS and the log of the size."""
    return np.hstack([summaries[:, : len(MOMENTS) * width], np.log(summaries[:, -1:], dtype=float)])
