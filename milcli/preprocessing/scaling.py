"""Puts features in comparable units."""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, Matrix, is_sparse
from milcli.data.state import State, shaped
from milcli.data.statistics import Statistics, reciprocal

SINGLE_RANGE = 1e30  # a factor beyond this, or under its reciprocal, is not safe in single precision


@dataclass(frozen=True, eq=False)
class Scaling:
    """(x - shift) * factor, each of them (columns,)."""

    shift: Array
    factor: Array

    @classmethod
    def learn(cls, kind: str, statistics: Statistics) -> "Scaling":
        """Learns the scaling of this `kind`: standard, range or none."""
        if kind == "none":
            return cls(np.zeros_like(statistics.mean), np.ones_like(statistics.mean))
        shift = statistics.mean if kind == "standard" else statistics.low
        unit = statistics.deviation if kind == "standard" else statistics.high - statistics.low
        # A constant feature says nothing, so it is switched off. One that is mostly 0 is not shifted,
        # so that sparse data stays sparse, and gives the same model as its dense copy.
        return cls(np.where(statistics.zeros > 0.5, 0, shift), reciprocal(unit))

    def __call__(self, values: Matrix) -> Matrix:
        """A new matrix, in single precision if that of the values is."""
        if not is_sparse(values):
            single = values.dtype == np.float32 and self.factor.max() < SINGLE_RANGE
            precision = np.float32 if single else np.float64
            scaled = values - self.shift.astype(precision)
            scaled *= self.factor.astype(precision)
            return scaled
        from scipy import sparse

        shifts = sparse.csr_array(np.ones((values.shape[0], 1))) @ sparse.csr_array(self.shift[None])
        return (values - shifts) @ sparse.diags_array(self.factor, format="csr")


SCALING = {"shift": np.ndarray, "factor": np.ndarray}  # its form in a scorer's state


def scaling_from(state: State, width: int) -> Scaling:
    return Scaling(shaped(state["shift"], width), shaped(state["factor"], width))
