"""A dual whose hinges are rounded off by a proximal term, which makes its primal smooth."""

import numpy as np

from milcli.data.arrays import Array
from milcli.qp.dual import Dual

MOST_TRIALS = 60  # of a line search
FLAT = 0.1  # a line search ends once the slope has fallen to this share of its first value


class Rounded:
    """The dual less sum_i (beta_i - anchor_i)^2 / (2 stiffness_i). Every array has the shape of the costs.

    A variable's stiffness is `sharpness` times its cost, so every hinge is rounded over the same width,
    1 / sharpness, however much the costs differ.
    """

    def __init__(self, dual: Dual, anchor: Array, sharpness: float) -> None:
        self.dual = dual
        self.anchor = anchor
        self.stiffness: Array = sharpness * dual.costs
        before, after = dual.slopes
        self._before_kink = anchor + self.stiffness * before
        self._after_kink = anchor + self.stiffness * after
        self._lowest = -dual.negative

    def best_response(self, margins: Array) -> Array:
        """The variables that gain most against these margins."""
        dual = self.dual
        push = self.stiffness * margins
        beta: Array = np.minimum(dual.kink, self._before_kink - push)
        np.maximum(beta, self._after_kink - push, out=beta)
        if len(dual.members):
            wanted = (push - self._after_kink)[dual.members]
            beta[dual.members] = -_capped(wanted, dual.groups, dual.caps)
        np.maximum(beta, self._lowest, out=beta)
        np.minimum(beta, dual.positive, out=beta)
        return beta

    def curvature(self, beta: Array) -> Array:
        """Of the primal, in each margin. Only free variables have any."""
        free = (beta != self.dual.kink) & (beta != self.dual.positive) & (beta != self._lowest)
        return self.stiffness * free

    def residual(self, beta: Array) -> float:
        """How far the margins whose best response is `beta` are from the conditions of the true dual."""
        return float((np.abs(beta - self.anchor) / np.maximum(self.stiffness, np.finfo(float).tiny)).max())

    def line_search(
        self, beta: Array, margins: Array, change: Array, weights: Array, step: Array
    ) -> tuple[float, Array]:
        """About the best length, at most 1, for a `step` of the weights that makes this `change` to the margins.

        `beta` is the best response at length 0. Returns the length, and the best response there.
        """
        along = np.vdot(weights, step)
        square = np.vdot(step, step)

        def slope_at(length: float, beta: Array) -> float:
            return float(along + length * square - np.vdot(beta, change))

        short = 0.0
        at_short = slope_at(short, beta)
        if at_short >= 0:
            return 0.0, beta
        flat = -FLAT * at_short
        length = 1.0
        beta = self.best_response(margins + change)
        long = length
        at_long = slope_at(long, beta)
        if at_long <= flat:
            return length, beta
        # False position on the slope, which only rises. SciPy's root finders leave a reference cycle
        # that would keep these arrays, a million rows each, until the next garbage collection.
        for _ in range(MOST_TRIALS):
            share = at_short / (at_short - at_long)
            length = short + (long - short) * min(max(share, 0.1), 0.9)
            beta = self.best_response(margins + length * change)
            slope = slope_at(length, beta)
            if abs(slope) <= flat:
                break
            if slope < 0:
                short, at_short = length, slope
            else:
                long, at_long = length, slope
        return length, beta


def _capped(wanted: Array, groups: Array, caps: Array) -> Array:
    """The nearest non-negative values whose sum in each group is within its cap (Michelot's method)."""
    alive = np.flatnonzero(wanted > 0)
    while True:
        left = wanted[alive]
        group_of = groups[alive]
        excess = np.maximum(np.bincount(group_of, left, len(caps)) - caps, 0)
        counts = np.maximum(np.bincount(group_of, minlength=len(caps)), 1)
        left -= (excess / counts)[group_of]
        if (left > 0).all():
            values = np.zeros_like(wanted)
            values[alive] = left
            return values
        alive = alive[left > 0]
