"""What the two bag-level methods share: an ordinary SVM in which each bag is one point."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.grids import Grid
from milcli.methods.method import Fit, Prepared
from milcli.methods.svm.machine import Machine, scaled
from milcli.methods.svm.space import Geometry, Space
from milcli.methods.training_data import TrainingData
from milcli.model.kernel_machine import KernelMachine
from milcli.model.record import Options
from milcli.qp.cache import RowCache
from milcli.qp.dual import Dual, RegressionDual, Solution
from milcli.qp.gram import ExactGram, FeatureGram, Gram
from milcli.targets import Target, balanced

REGRESSION_COST = 1.0  # in standard deviations of the target, as is the next
EPSILON = 0.1
FEW_BAGS = 2500  # up to here the dual is solved faster than the primal
LANDMARK_CANDIDATES = 8192


class BagKernel(Protocol):
    """A kernel between the training bags."""

    @property
    def rank(self) -> int | None: ...

    @property
    def nbytes(self) -> int: ...

    def gram(self, included: Array) -> tuple[Gram, float]:
        """For a fit on the included bags: the kernel matrix over all, and their variance in feature space."""

    def scorer(self, included: Array, solutions: list[Solution]) -> KernelMachine:
        """With one output for each solution."""


@dataclass(kw_only=True, eq=False)
class BagLevel(Machine):
    default_cost: ClassVar[float] = 16.0
    default_gamma: ClassVar[str] = "3x"
    default_rank: ClassVar[int] = 512
    largest_exact: ClassVar[int] = 12_000
    default_grid: ClassVar[Grid] = {"gamma": ["0.75x", "1.5x", "3x", "6x"], "C": [2, 16, 128]}

    @abstractmethod
    def bag_kernel(self, data: TrainingData, space: Space) -> BagKernel:
        """The space has every instance on the exact path, and on the other those to take landmarks from."""

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        geometry = self.geometry(data)
        key = self.name, self.scale, self.base_kernel(geometry), self.shape()
        kernel = data.kept(key, lambda: self.bag_kernel(data, self._space(data, geometry)))
        return _Prepared(self, target, kernel, self.learned(geometry, kernel.rank)).fit

    def shape(self) -> tuple[str, ...]:
        """The method's own options that change its kernel."""
        return ()

    def landmark_candidates(self, data: TrainingData) -> Array:
        """Rows of the sample."""
        count = max(LANDMARK_CANDIDATES, 2 * (self.rank or 0))
        return np.sort(np.random.default_rng(self.seed).permutation(len(data.sample.instances))[:count])

    def _space(self, data: TrainingData, geometry: Geometry) -> Space:
        if self.goes_exact(data, len(data.bags.instances)):
            points = scaled(data.bags.instances.matrix(), geometry, data.statistics)
            return self.space_of(points, data.bags.offsets, geometry, None)
        rows = self.landmark_candidates(data)
        points, count = scaled(data.sample.instances.take(rows), geometry, data.statistics), len(rows)
        rank = self.rank_for(len(data.bags), count, self.default_rank // 2 if data.large else None)
        return self.space_of(points, np.array([0, count]), geometry, rank)


@dataclass(frozen=True, eq=False)
class _Prepared:
    machine: BagLevel
    target: Target
    kernel: BagKernel
    params: Options
    starts: dict[int, Solution] = field(default_factory=dict)  # by output

    def fit(self, y: Array, weights: Array) -> Fit:
        included, truth = weights > 0, self.target.truth(y)
        params = self.params | {
            "C": self.machine.C or (self.machine.default_cost if truth.dtype == bool else REGRESSION_COST)
        }
        gram, variance = self.kernel.gram(included)
        # The cost is relative to the bags' variance in feature space, which differs widely between data sets.
        costs = weights * params["C"] / max(variance, 1e-9)
        solutions = [self._solve(gram, output, column, costs) for output, column in enumerate(truth.T)]
        scores = np.hstack([solution.scores for solution in solutions])
        objective = sum(solution.objective for solution in solutions)
        return Fit(self.kernel.scorer(included, solutions), scores[~included], params, [objective])

    def _solve(self, gram: Gram, output: int, truth: Array, costs: Array) -> Solution:
        seen = truth[costs > 0].astype(float)
        if seen.min() == seen.max():
            return _constant(gram, 2 * seen[0] - 1 if truth.dtype == bool else seen[0])
        if truth.dtype != bool:
            dual: Dual = RegressionDual.of(costs * seen.std(), truth, EPSILON * seen.std())
        else:
            costs = balanced(truth.astype(int), costs) if self.machine.balances_classes else costs
            dual = Dual(costs * truth, costs * ~truth)
        self.starts[output] = gram.solve(dual, self.starts.get(output))
        return self.starts[output]


def _constant(gram: Gram, value: float) -> Solution:
    """For a rare label that none of a fold's bags has."""
    nothing = np.zeros(gram.size)
    weights = np.zeros((gram.features.shape[1], 1)) if isinstance(gram, FeatureGram) else None
    return Solution(Dual(nothing, nothing), nothing, np.full((gram.size, 1), value), np.array([value]), weights)


def linear_gram(features: Array, solver: str, memory: float, exact: bool) -> Gram:
    """Between bags that are rows of features."""
    if not exact and len(features) > FEW_BAGS:
        return FeatureGram(features, np.eye(features.shape[1]))
    precise = features.astype(float)
    cache = RowCache(lambda bags: precise[bags] @ precise.T, len(precise), memory / 8, np.float64)
    return ExactGram(cache.fill(lambda bags, others: precise[bags] @ precise[others].T), solver, memory)


def linear_weights(features: Array, solutions: list[Solution]) -> Array:
    """Of solutions on a `linear_gram`: (features, outputs)."""
    return np.hstack([features.T @ each.beta[:, None] if each.weights is None else each.weights for each in solutions])


def biases(solutions: list[Solution]) -> Array:
    return np.hstack([solution.bias for solution in solutions])
