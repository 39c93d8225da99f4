"""A kernel machine, ready to score bags."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, is_sparse, segment_max
from milcli.data.bags import Bags
from milcli.data.state import NUMBER, State, conforms, require, shaped
from milcli.model.kernels import Kernel, KernelMap
from milcli.model.pooling import WEIGHTINGS, raise_peaks, set_weights
from milcli.preprocessing.scaling import SCALING, Scaling, scaling_from

POOLINGS = ("max", "nearest", *WEIGHTINGS)
ANCHORS = 2048

_KERNEL = {
    "family": str,
    "gamma": NUMBER,
    "degree": int,
    "columns": (None, [int]),
    "group": (None, str),
    "weight": NUMBER,
}
_STATE = {
    "pooling": str,
    **SCALING,
    "kernels": [_KERNEL],
    "points": (np.ndarray, dict.fromkeys(("data", "indices", "indptr"), np.ndarray)),
    "coefficients": np.ndarray,
    "bias": np.ndarray,
    "anchors": int,
}


@dataclass(frozen=True, eq=False)
class KernelMachine:
    """An instance's evidence is g(x) = sum_j coefficients[j] K(scaling(x), points[j]). A bag scores `bias` plus

    - `max`: its largest g(x);
    - `nearest`: sum_j coefficients[j] max_x K(x, points[j]), which is the embedding;
    - any other pooling: the mean of g(x) under that weighting, which is the set kernel.
    """

    kind: ClassVar[str] = "kernel-machine"

    pooling: str
    scaling: Scaling
    kernels: tuple[Kernel, ...]
    points: Matrix  # (points, columns), already scaled
    coefficients: Array  # (points, outputs)
    bias: Array  # (outputs,)
    anchors: int = ANCHORS  # for `set_weights`

    @property
    def outputs(self) -> int:
        return len(self.bias)

    @classmethod
    def blank(cls, pooling: str, scaling: Scaling, kernels: tuple[Kernel, ...], points: Matrix) -> Self:
        """Before any coefficients are known."""
        return cls(pooling, scaling, kernels, points, np.zeros((0, 0)), np.zeros(0))

    def score(self, bags: Bags) -> tuple[Array, Array]:
        scaled = self.scaled(bags)
        if self.pooling == "nearest":
            pooled, evidence = self._nearest(scaled)
            return pooled + self.bias, evidence
        evidence = self.evidence(scaled)
        if self.pooling == "max":
            return segment_max(evidence, bags.offsets) + self.bias, evidence
        weights = set_weights(self.kernels, scaled, self.pooling, self.anchors)
        return np.add.reduceat(weights[:, None] * evidence, bags.offsets[:-1]) + self.bias, evidence

    def scaled(self, bags: Bags) -> Bags:
        return bags.mapped(self._scaled).loaded()

    def evidence(self, scaled: Bags) -> Array:
        """(instances, outputs)"""
        parts = (self.to_points(values) for _, values in scaled.instances.blocks(self.to_points.width))
        return np.concatenate([values @ self.coefficients.astype(values.dtype) for values in parts], dtype=float)

    def _scaled(self, values: Matrix) -> Matrix:
        """At no less precision than the points have."""
        return self.scaling(values.astype(np.promote_types(values.dtype, self.points.dtype), copy=False))

    def _nearest(self, bags: Bags) -> tuple[Array, Array]:
        pooled = np.empty((len(bags), len(self.bias)))
        evidence = np.empty((len(bags.instances), len(self.bias)))
        unfinished = np.full(self.to_points.width, -np.inf)  # the peaks of a bag that goes on in the next block
        for block in bags.blocks(self.to_points.width):
            values = self.to_points(block.values)
            peaks = np.full((len(block.offsets) - 1, self.to_points.width), -np.inf)
            if bags.offsets[block.bags.start] < block.rows.start:
                peaks[0] = unfinished
            raise_peaks(peaks, values, block.offsets)
            pooled[block.bags] = peaks @ self.coefficients
            evidence[block.rows] = values @ self.coefficients
            unfinished = peaks[-1]
        return pooled, evidence

    @cached_property
    def to_points(self) -> KernelMap:
        return KernelMap(self.kernels, self.points)

    def pruned(self) -> Self:
        """Without the points that have no say."""
        used = np.flatnonzero(self.coefficients.any(axis=1))
        used = used if len(used) else np.arange(1)
        return replace(self, points=self.points[used], coefficients=self.coefficients[used])

    def state(self) -> State:
        points = self.points
        if is_sparse(points):
            points = {part: getattr(points, part) for part in ("data", "indices", "indptr")}
        return {
            "pooling": self.pooling,
            **asdict(self.scaling),
            "kernels": [asdict(kernel) for kernel in self.kernels],
            "points": points,
            "coefficients": self.coefficients,
            "bias": self.bias,
            "anchors": self.anchors,
        }

    @classmethod
    def from_state(cls, state: State, width: int, outputs: int) -> Self:
        require(conforms(state, _STATE))
        count = state["coefficients"].size // outputs
        require(state["pooling"] in POOLINGS and state["kernels"] and count > 0 and 0 < state["anchors"] <= ANCHORS)
        return cls(
            pooling=state["pooling"],
            scaling=scaling_from(state, width),
            kernels=tuple(_kernel(each, width) for each in state["kernels"]),
            points=_points(state["points"], count, width),
            coefficients=shaped(state["coefficients"], count, outputs),
            bias=shaped(state["bias"], outputs),
            anchors=state["anchors"],
        )


def _kernel(state: State, width: int) -> Kernel:
    columns = state["columns"]
    require(state["family"] in ("rbf", "linear", "poly") and state["degree"] > 0)
    require(columns is None or (columns and all(0 <= column < width for column in columns)))
    return replace(Kernel(**state), columns=columns and tuple(columns))


def _points(state: Array | dict[str, Array], count: int, width: int) -> Matrix:
    if not isinstance(state, dict):
        return shaped(state, count, width)
    from scipy import sparse

    data = shaped(state["data"], state["data"].size)
    indices = shaped(state["indices"], data.size, kind="i")
    starts = shaped(state["indptr"], count + 1, kind="i")
    require(((indices >= 0) & (indices < width)).all())
    require(starts[0] == 0 and starts[-1] == data.size and (starts[1:] >= starts[:-1]).all())
    return sparse.csr_array((data, indices, starts), shape=(count, width), copy=True)
