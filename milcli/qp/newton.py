"""Solves a dual whose kernel is an explicit, narrow feature matrix, in time linear in the number of points.

Proximal steps on the dual round off the hinges. Each of these stages is then a smooth, piecewise quadratic problem
in (w, b), which Newton's method solves with a Hessian no larger than the features are wide. The rounding shrinks
from stage to stage, and the fixed point is the exact optimum.
"""

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.qp.active_set import ActiveSet
from milcli.qp.dual import TOLERANCE, Dual, Solution, starting_point
from milcli.qp.failures import lost_in_rounding, out_of_steps
from milcli.qp.hessian import Hessian
from milcli.qp.rounding import Rounded

MAX_STEPS = 1000
COLD = 1.6  # the first sharpness, which is 1 over the width of a rounded hinge
WARM = 3.2  # the same, after a warm start
GROWTH = 2.0  # of the sharpness, from one stage to the next
SETTLED = 3.0  # a stage ends once a step moves no score by more than this many times its residual
FIRST_CURVATURE = 0.3  # of the stiffness: with it on every point, a cold start's first step is least squares
MOST_EFFORT = 8  # times the usual sample for the Hessian, in a stage that is slow to settle


def solve(features: Array, dual: Dual, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
    """`features` is (points, width). Stops when no margin is further than the tolerance from its condition."""
    tolerance *= dual.unit
    beta, bias = starting_point(dual, start)
    if start is None or start.weights is None:
        weights = np.zeros((features.shape[1], len(bias)))
        sharpness = COLD * _gentleness(features, dual)
    else:
        weights = start.weights
        sharpness = WARM * _gentleness(features, dual)
    scores = _times(features, weights) + bias
    active = ActiveSet(dual, beta, dual.margins(scores))
    descent = _Descent(features, dual, weights, bias)
    descent.focus(active.rows, scores)
    while True:
        beta[descent.rows], residual = descent.stage(beta[descent.rows], sharpness, tolerance)
        scores = descent.all_scores()
        outside = active.extend(dual.margins(scores), tolerance / 2)
        if outside > tolerance / 2:
            descent.focus(active.rows, scores)
        elif residual <= tolerance:
            return Solution(dual, beta, scores, descent.bias, descent.weights).centred()
        if residual > tolerance and outside <= SETTLED * residual:
            # At this ceiling, even a variable that crosses its whole range is within the tolerance.
            sharpness = min(GROWTH * sharpness, 1.001 / tolerance)


def _gentleness(features: Array, dual: Dual) -> float:
    """Costs far above what the features' spread calls for are seldom reached, so they start with wider hinges."""
    variance = features[:: 1 + len(features) // 128].var(axis=0, dtype=float).sum()
    return float(1 / max(dual.unit, dual.costs.max() * variance / 10))


class _Descent:
    """Newton's method on one rounded problem after another. `weights` is (width, outputs), and `bias` (outputs,)."""

    def __init__(self, features: Array, dual: Dual, weights: Array, bias: Array) -> None:
        self._all_features = features
        self._whole_dual = dual
        self.weights = weights
        self.bias = bias
        self._steps = 0
        self._random = np.random.default_rng(0)

    def focus(self, rows: Array, scores: Array) -> None:
        """Work on these points alone. `scores` are of all the points."""
        self.rows = rows
        self._complete = len(rows) == len(scores)
        self._features = self._all_features if self._complete else self._all_features[rows]
        self._dual = self._whole_dual if self._complete else self._whole_dual.take(rows)
        self._scores: Array = scores[rows]
        self._beta = np.zeros(self._dual.positive.shape)
        self._pulled = np.zeros_like(self.weights)  # the weights that `_beta` would give

    def all_scores(self) -> Array:
        return self._scores if self._complete else _times(self._all_features, self.weights) + self.bias

    def stage(self, anchor: Array, sharpness: float, tolerance: float) -> tuple[Array, float]:
        """Take a proximal step from `anchor`. Returns the new variables, and how far they are from optimal."""
        dual = self._dual
        rounded = Rounded(dual, anchor, sharpness)
        beta = rounded.best_response(dual.margins(self._scores))
        for taken in range(MAX_STEPS - self._steps):
            step = self._newton_step(rounded, beta, effort=min(1 + taken // 3, MOST_EFFORT))
            change = _times(self._features, step[:-1]) + step[-1]
            size = float(np.abs(change).max())
            if not np.isfinite(size):
                raise lost_in_rounding()
            margins = dual.margins(self._scores)
            length, beta = rounded.line_search(beta, margins, dual.margins(change), self.weights, step[:-1])
            self.weights = self.weights + length * step[:-1]
            self.bias = self.bias + length * step[-1]
            self._scores += length * change
            residual = rounded.residual(beta)
            if size <= (SETTLED * residual if residual > tolerance else tolerance / 2):
                return beta, residual
            if length == 0:
                raise lost_in_rounding()
        raise out_of_steps(MAX_STEPS)

    def _newton_step(self, rounded: Rounded, beta: Array, effort: int) -> Array:
        """(width + 1, outputs), with the bias last."""
        cold = self._steps == 0 and not self.weights.any()
        self._steps += 1
        curvature = FIRST_CURVATURE * rounded.stiffness if cold else rounded.curvature(beta)
        count, width = self._features.shape
        sample = effort * (2 * width + 8 * count // width)  # about as costly as the passes over the points
        hessian = Hessian(self._features, self._dual, beta, curvature, sample, self._random)
        try:
            return -hessian.solve(self._gradient(beta))
        except np.linalg.LinAlgError:
            raise lost_in_rounding() from None

    def _gradient(self, beta: Array) -> Array:
        self._pulled += _transposed_times(self._features, self._dual.coefficients(beta - self._beta))
        self._beta = beta
        return np.vstack([self.weights - self._pulled, -self._dual.coefficients(beta).sum(axis=0)])


def _times(features: Array, weights: Array) -> Array:
    return (features @ weights.astype(features.dtype)).astype(float)


def _transposed_times(features: Array, coefficients: Array) -> Array:
    """In blocks, so that single precision never has to hold a long sum."""
    total = np.zeros((features.shape[1], coefficients.shape[1]))
    used = np.flatnonzero((coefficients != 0).any(axis=1))
    coefficients = coefficients.astype(features.dtype)
    if 3 * len(used) > len(features):
        for part in blocks(len(features), features.shape[1]):
            total += features[part].T @ coefficients[part]
    else:
        for part in blocks(len(used), 4 * features.shape[1]):
            total += features[used[part]].T @ coefficients[used[part]]
    return total
