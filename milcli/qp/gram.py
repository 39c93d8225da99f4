"""A kernel matrix in its two forms: rows computed on demand, or a product of explicit features.

In both, K[rows] @ weights is `product(rows, embed(everything, weights))`. An embedding is linear, so a sum
over a set of points can be kept up to date as points come and go.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.qp.cache import RowCache
from milcli.qp.dual import ROUGH, TOLERANCE, Dual, Solution
from milcli.qp.merging import Merger, sum_by

# Given some points as columns, a function from any rows to their values against those columns.
KernelSource = Callable[[Array], Callable[[Array], Array]]

FEW_ROWS = 32  # are read again sooner than their duplicates are found
POOL = 16  # landmarks are picked from this many times their number of points
ROUND = 32  # of them are proposed at once
STILL_NEW = 0.5  # a proposal is taken unless those before it in its round explain this much of what was left of it


@dataclass(frozen=True, eq=False)
class ExactGram:
    """The kernel itself. `solver` is ours or one that qpsolvers knows, which may use `memory` bytes."""

    cache: RowCache
    solver: str = "decomposition"
    memory: float = np.inf

    @property
    def size(self) -> int:
        return self.cache.size

    def rows(self, rows: Array) -> Array:
        """Kernel values, (len(rows), points)."""
        return self.cache.rows(rows)

    def select(self, points: Array) -> "ExactGram":
        return replace(self, cache=self.cache.select(points))

    def solve(self, dual: Dual, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
        if self.solver == "decomposition":
            from milcli.qp import decomposition

            return decomposition.solve(self.cache, dual, start, tolerance)
        from milcli.qp import whole

        return whole.solve(self.cache, dual, self.solver, self.memory)

    def coefficients(self, solution: Solution) -> Array:
        """The solution as a weighted sum of kernels, one row per point."""
        return solution.dual.coefficients(solution.beta)

    def embed(self, rows: Array, weights: Array) -> Array:
        """From weights that are (len(rows), columns) to (points, columns)."""
        return self.cache.combine(rows, weights)

    def product(self, rows: Array, embedded: Array) -> Array:
        """(len(rows), columns)."""
        return embedded[rows]

    def between(self, rows: Array, others: Array, weights: Array) -> Array:
        """K[rows, others] @ weights, for which only these `rows` are computed."""
        spread: Array = sum_by(others, weights, self.size).astype(self.cache.precision)
        parts = blocks(len(rows), 4 * self.size)
        return np.concatenate([self.cache.rows(rows[part]) @ spread for part in parts], dtype=float)


@dataclass(frozen=True, eq=False)
class FeatureGram:
    """The kernel is features @ features.T. No dual is solved more finely than `tolerance`."""

    features: Array  # (points, width)
    mixing: Array  # (landmarks, width): features = K[:, landmarks] @ mixing
    tolerance: float = TOLERANCE

    @property
    def size(self) -> int:
        return len(self.features)

    def rows(self, rows: Array) -> Array:
        """Kernel values, (len(rows), points)."""
        return self.features[rows] @ self.features.T

    def select(self, points: Array) -> "FeatureGram":
        return replace(self, features=self.features[points])

    def solve(self, dual: Dual, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
        from milcli.qp import newton

        return newton.solve(self.features, dual, start, max(tolerance, self.tolerance))

    def coefficients(self, solution: Solution) -> Array:
        """The solution as a weighted sum of kernels, one row per landmark."""
        assert solution.weights is not None
        return self.mixing @ solution.weights

    def embed(self, rows: Array, weights: Array) -> Array:
        """From weights that are (len(rows), columns) to (width, columns)."""
        embedded = np.zeros((self.features.shape[1], weights.shape[1]))
        for part in blocks(len(rows), 8 * len(embedded)):
            embedded += self.features[rows[part]].T @ weights[part]
        return embedded

    def product(self, rows: Array, embedded: Array) -> Array:
        """(len(rows), columns)."""
        parts = blocks(len(rows), 8 * len(embedded))
        return np.concatenate([self.features[rows[part]] @ embedded for part in parts])

    def between(self, rows: Array, others: Array, weights: Array) -> Array:
        return self.product(rows, self.embed(others, weights))


@dataclass(frozen=True, eq=False)
class MergedGram:
    """A kernel matrix in which some points are equal. `gram` holds each distinct point once."""

    gram: ExactGram | FeatureGram
    point_of: Array  # (points,): each one's place in `gram`

    @property
    def size(self) -> int:
        return len(self.point_of)

    def solve(self, dual: Dual, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
        merger = Merger(dual, self.point_of)
        unchanged = np.array_equal(merger.points, np.arange(self.gram.size))
        gram = self.gram if unchanged else self.gram.select(merger.points)
        return merger.split(gram.solve(merger.merged, merger.merge(start), tolerance))

    def coefficients(self, solution: Solution) -> Array:
        """The solution as a weighted sum of kernels, one row for each of the inner gram's points or landmarks."""
        coefficients = self.gram.coefficients(solution)
        if isinstance(self.gram, FeatureGram):
            return coefficients
        return sum_by(self.point_of, coefficients, self.gram.size)

    def embed(self, rows: Array, weights: Array) -> Array:
        points = self.point_of[rows]
        if len(rows) > FEW_ROWS:
            points, place = np.unique(points, return_inverse=True)
            weights = sum_by(place, weights, len(points))
        return self.gram.embed(points, weights)

    def product(self, rows: Array, embedded: Array) -> Array:
        return self.gram.product(self.point_of[rows], embedded)

    def between(self, rows: Array, others: Array, weights: Array) -> Array:
        points, place = np.unique(self.point_of[rows], return_inverse=True)
        return self.gram.between(points, self.point_of[others], weights)[place]


Gram = ExactGram | FeatureGram | MergedGram


class Landmarks(NamedTuple):
    points: Array  # (landmarks,): their positions among all the points
    mixing: Array  # (landmarks, landmarks): K[:, points] @ mixing gives Nyström features
    pool_features: Array  # (pool, landmarks): those features, for the points that the landmarks were picked from


def pick_landmarks(source: KernelSource, diagonal: Array, rank: int, seed: int) -> Landmarks:
    """Pivoted Cholesky: take next the points that the landmarks so far explain badly, so none is a duplicate.

    Two proposals in three are the worst explained of all, which finds the small clusters where witnesses live. The
    third is drawn in proportion, so that outliers do not take every place. A round at a time is one matrix product.
    """
    from scipy.linalg import solve_triangular

    random = np.random.default_rng(seed)
    pool = np.sort(random.permutation(len(diagonal))[: POOL * rank])
    against_pool = source(pool)
    unexplained = diagonal[pool].astype(float)
    factor = np.zeros((rank, len(pool)))
    negligible = 1e-5 * unexplained.mean()
    picked: list[int] = []
    while (done := len(picked)) < rank and unexplained.max() > negligible:
        count = min(ROUND, rank - done, 1 + done)
        drawn = random.choice(len(pool), -(-count // 3), p=unexplained / unexplained.sum())
        proposed = np.concatenate([drawn, np.argsort(-unexplained, kind="stable")[: max(count - len(drawn), 1)]])
        known = factor[:done, proposed]
        block = source(pool[proposed])(pool[proposed]) - known.T @ known
        taken, root = _independent(block, np.maximum(STILL_NEW * unexplained[proposed], negligible))
        columns = against_pool(pool[proposed[taken]]) - known[:, taken].T @ factor[:done]
        new = (np.linalg.inv(root) @ columns)[: rank - done]
        factor[done : done + len(new)] = new
        unexplained = np.maximum(unexplained - np.einsum("lp,lp->p", new, new), 0)
        unexplained[proposed[taken] if len(taken) else proposed] = 0
        picked += proposed[taken][: len(new)].tolist()
    if not picked:  # the kernel is 0 everywhere
        return Landmarks(pool[:1], np.zeros((1, 1)), factor[:1].T)
    factor = factor[: len(picked)]
    return Landmarks(pool[picked], solve_triangular(factor[:, picked], np.eye(len(picked))), factor.T)


def _independent(block: Array, least: Array) -> tuple[Array, Array]:
    """The points of which more than `least` is left unexplained by those before them, and their Cholesky factor."""
    root, taken = np.zeros(block.shape), []
    for point in range(len(block)):
        column = block[:, point] - root @ root[point]
        if column[point] > least[point]:
            root[point:, point] = column[point:] / np.sqrt(column[point])
            taken.append(point)
    return np.array(taken, int), root[np.ix_(taken, taken)]


def nystrom(source: KernelSource, landmarks: Landmarks, size: int) -> FeatureGram:
    """Features whose dot products are the kernel, projected on the span of the landmarks."""
    features = np.empty((size, len(landmarks.points)), np.float32)
    if len(landmarks.pool_features) == size:
        features[:] = landmarks.pool_features
    else:
        against_landmarks = source(landmarks.points)
        for part in blocks(size, 4 * len(landmarks.points)):
            features[part] = against_landmarks(np.arange(part.start, part.stop)) @ landmarks.mixing
    return FeatureGram(features, landmarks.mixing, ROUGH)  # the projection errs by more than that
