"""The one problem that every method solves.

    minimise  |w|^2 / 2 + sum_i positive_i max(0, 1 - f_i) + negative_i max(0, 1 + f_i),   f_i = w.phi(x_i) + b

A point may have both costs, as SMILE's ambiguous instances do, or neither, as held-out ones do. Its two
multipliers enter w only as their difference beta_i, and for any difference it pays to make both as large as
their bounds allow. So the dual has one variable per point:

    maximise  sum_i min(2 negative_i + beta_i, 2 positive_i - beta_i) - beta' K beta / 2
    where     -negative_i <= beta_i <= positive_i  and  sum_i beta_i = 0

Each term rises with slope 1 up to its kink, positive_i - negative_i, and falls with slope 1 after it. Regression
has the same form, with other slopes and kinks.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from milcli.data.arrays import Array

TOLERANCE = 1e-3  # how far a score may be from what optimality asks of it, as in LIBSVM
ROUGH = 2e-2  # on a large dual, two thirds of the steps go on getting from here to there


@dataclass(frozen=True, eq=False)
class Dual:
    """Two classes. `positive`, `negative` and `shared` are (points,); a point with no cost is held out."""

    positive: Array
    negative: Array
    # Points with one number here share a slack: only their worst hinge counts, so their multipliers *sum* to
    # at most the negative cost, which they have in common. None of them has a positive cost; -1 is no group.
    shared: Array | None = None

    @cached_property
    def kink(self) -> Array:
        return self.positive - self.negative

    @cached_property
    def costs(self) -> Array:
        """The larger of each variable's two."""
        return np.maximum(self.positive, self.negative)

    @property
    def slopes(self) -> tuple[Array | float, Array | float]:
        """Of each variable's gain, before its kink and after it. A free variable's margin equals its slope."""
        return 1.0, -1.0

    @property
    def unit(self) -> float:
        """The size of a typical margin, which tolerances are relative to."""
        return 1.0

    @property
    def first_bias(self) -> Array:
        """(outputs,): where a cold start puts the bias."""
        return np.zeros(self.directions.shape[1])

    @property
    def kinds(self) -> Array | None:
        """(points,) whole numbers: equal points can be one variable only if these are equal too."""
        return None if self.shared is None else self.shared + 1

    def take(self, rows: Array) -> Self:
        """The problem of these points alone."""
        shared = None if self.shared is None else self.shared[rows]
        return replace(self, positive=self.positive[rows], negative=self.negative[rows], shared=shared)

    @cached_property
    def members(self) -> Array:
        """The points that share a slack."""
        return np.zeros(0, int) if self.shared is None else np.flatnonzero(self.shared >= 0)

    @cached_property
    def groups(self) -> Array:
        """The group of each member."""
        return self.members if self.shared is None else self.shared[self.members]

    @cached_property
    def caps(self) -> Array:
        """The most that each group's multipliers may sum to."""
        caps = np.zeros(self.groups.max(initial=-1) + 1)
        if len(caps):  # the joint machine has no groups, and its costs have another shape
            caps[self.groups] = self.negative[self.members]
        return caps

    def group_sums(self, values: Array) -> Array:
        return np.bincount(self.groups, values, len(self.caps))

    def loss(self, margins: Array) -> float:
        """The primal objective without |w|^2 / 2."""
        hinges = self.negative * np.maximum(0, 1 + margins)
        if self.shared is not None:
            worst = np.zeros(len(self.caps))
            np.maximum.at(worst, self.groups, hinges[self.members])
            hinges = np.concatenate([worst, hinges[self.shared < 0]])
        return float(hinges.sum() + np.vdot(self.positive, np.maximum(0, 1 - margins)))

    def gain(self, beta: Array) -> float:
        """The dual objective without -beta' K beta / 2."""
        return float(np.minimum(2 * self.negative + beta, 2 * self.positive - beta).sum())

    @property
    def directions(self) -> Array:
        """How the outputs make up the margins, one row per column of costs. Here the output is the margin."""
        return np.ones((1, 1))

    def margins(self, scores: Array) -> Array:
        """From one column per output to the shape of the costs."""
        if scores.shape[1] == 1:
            return scores[:, 0]
        return np.dot(scores, self.directions.T).reshape(self.positive.shape)

    def coefficients(self, beta: Array) -> Array:
        """From the shape of the costs to one column per output."""
        if beta.ndim == 1:
            return beta[:, None]
        return np.dot(beta.reshape(len(beta), -1), self.directions)


@dataclass(frozen=True, eq=False)
class JointDual(Dual):
    """Weston and Watkins' machine: one output per class, and one column of costs for each pair of classes.

    The margin of the pair (g, r) is (f_g - f_r) / 2, so that a hinge at 1 is the margin of 2 in SMILE's (35).
    """

    @classmethod
    def of(cls, costs: Array) -> "JointDual":
        """`costs[i, g]` is the price of point i's slack when class g fails to beat another class."""
        first, second = np.triu_indices(costs.shape[1], 1)
        return cls(2 * costs[:, first], 2 * costs[:, second])

    @cached_property
    def directions(self) -> Array:
        classes = int(np.sqrt(2 * self.positive.shape[1])) + 1
        first, second = np.triu_indices(classes, 1)
        return (np.eye(classes)[first] - np.eye(classes)[second]) / 2


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionDual(Dual):
    """Support vector regression, in which each point has its own targets for its two hinges.

    minimise  |w|^2 / 2 + sum_i cost_i max(0, |f_i - target_i| - epsilon)
    maximise  sum_i (target_i beta_i - epsilon |beta_i|) - beta' K beta / 2,   |beta_i| <= cost_i,  sum_i beta_i = 0
    """

    targets: Array
    epsilon: float

    @classmethod
    def of(cls, costs: Array, targets: Array, epsilon: float) -> "RegressionDual":
        """`costs` and `targets` are (points,). A cost of 0 holds a point out, and its target is then ignored."""
        costs = np.asarray(costs, float)
        return cls(costs, costs, targets=np.where(costs > 0, targets, 0.0).astype(float), epsilon=epsilon)

    @property
    def slopes(self) -> tuple[Array, Array]:
        return self.targets + self.epsilon, self.targets - self.epsilon

    @cached_property
    def unit(self) -> float:
        """The targets' standard deviation, unless they differ only by rounding."""
        mean = self.first_bias[0]
        variance = np.average((self.targets - mean) ** 2, weights=self.positive)
        return float(max(np.sqrt(variance), 1e-9 * abs(mean)) or 1)

    @property
    def first_bias(self) -> Array:
        return np.array([np.average(self.targets, weights=self.positive)])

    @property
    def kinds(self) -> Array:
        return np.unique(self.targets, return_inverse=True)[1]

    def take(self, rows: Array) -> Self:
        return replace(super().take(rows), targets=self.targets[rows])

    def loss(self, margins: Array) -> float:
        return float(self.positive @ np.maximum(0, np.abs(margins - self.targets) - self.epsilon))

    def gain(self, beta: Array) -> float:
        # The variables sum only nearly to 0, and a large mean target would magnify what is left.
        return float((self.targets - self.first_bias) @ beta - self.epsilon * np.abs(beta).sum())


@dataclass(frozen=True, eq=False)
class Solution:
    """Can check itself: the optimum lies between `dual_objective` and `objective`."""

    dual: Dual
    beta: Array  # in the shape of the costs
    scores: Array  # (points, outputs), held-out points too
    bias: Array  # (outputs,)
    weights: Array | None = None  # (width, outputs): w itself, where the features are explicit

    def centred(self) -> "Solution":
        """Only the differences between the joint machine's biases matter, so they are made to sum to 0."""
        if len(self.bias) == 1:
            return self
        return replace(self, scores=self.scores - self.bias.mean(), bias=self.bias - self.bias.mean())

    @cached_property
    def squared_norm(self) -> float:
        if self.weights is not None:
            return float(np.vdot(self.weights, self.weights))
        return float(np.vdot(self.dual.coefficients(self.beta), self.scores - self.bias))

    @cached_property
    def objective(self) -> float:
        """The primal objective: never below the optimum."""
        return self.squared_norm / 2 + self.dual.loss(self.dual.margins(self.scores))

    @property
    def dual_objective(self) -> float:
        """Never above the optimum, and at the solvers' tolerance much nearer to it than `objective`."""
        return self.dual.gain(self.beta) - self.squared_norm / 2


def starting_point(dual: Dual, start: Solution | None) -> tuple[Array, Array]:
    """Variables and bias carried over from a dual with other costs: what lay on a corner moves with it."""
    if start is None:
        return np.zeros(dual.positive.shape), dual.first_bias
    old = start.dual
    beta = np.clip(start.beta, -dual.negative, dual.positive)
    for was, now in ((old.positive, dual.positive), (-old.negative, -dual.negative), (old.kink, dual.kink)):
        beta = np.where((start.beta == was) & (was != 0), now, beta)
    if dual.shared is not None:
        used = -dual.group_sums(beta[dual.members])
        shrink = np.divide(dual.caps, used, out=np.ones_like(used), where=used > dual.caps)
        beta[dual.members] *= shrink[dual.groups]
    return beta, start.bias
