"""Solves a dual a few variables at a time, each step a small QP for OSQP.

The constraint that the coefficients sum to 0 is kept by the method of multipliers: a constant added to the
kernel prices any imbalance, and the bias absorbs that price until no imbalance is left. Steps then need
respect only bounds, and one loop serves two classes, shared slacks, regression and the joint machine.
"""

import math

import numpy as np

from milcli.data.arrays import Array
from milcli.qp.cache import RowCache
from milcli.qp.cholesky import add_to_diagonal
from milcli.qp.dual import ROUGH, TOLERANCE, Dual, Solution, starting_point
from milcli.qp.failures import lost_in_rounding, out_of_steps
from milcli.qp.steps import wide_step
from milcli.qp.subproblem import subproblem_for
from milcli.qp.working_set import Room, WorkingSet

SIZE = 56  # variables per step
SIZE_WITH_GROUPS = 64
PATIENCE = 4  # passes over the variables, after which every step is polished
# Small steps find which variables are free, but then zigzag among them. So from this violation on, now and then all
# the free ones are polished at once: after one step, and one more for each square of WIDE_SPAN in their matrix.
WIDE_BELOW = 0.6
WIDE_SPAN = 300
WIDEST = 2000  # free variables
# The budget of steps grows with the problem, so that a hopeless small one ends soon and an honest large one ends well.
FEWEST_STEPS = 500
MOST_PASSES = 400
MAX_STEPS = 200_000
RIDGE: dict[type, float] = {np.float32: 1e-6, np.float64: 1e-10}  # outweighs the rounding of the kernel
MOST_NOISE = 0.1  # in a score, from the rounding of the kernel
SMALL_KINK = 0.25  # of a variable that would move a margin by 1


def solve(kernel: RowCache, dual: Dual, start: Solution | None = None, tolerance: float = TOLERANCE) -> Solution:
    """Stop when no margin is further than half the tolerance from what the KKT conditions ask of it."""
    tolerance *= dual.unit
    has_groups = len(dual.members) > 0
    size = SIZE_WITH_GROUPS if has_groups else SIZE
    subproblem = subproblem_for(size, size // 2 if has_groups else 0)
    state = _State(kernel, dual, start, size)
    steps_per_pass = dual.positive.size / size
    budget = min(MAX_STEPS, int(FEWEST_STEPS + MOST_PASSES * steps_per_pass))
    nudges = 0
    since_wide = 0
    for count in range(budget):
        violation = state.violation()
        if max(violation, state.drift) <= tolerance / 2:
            return state.solution()
        # A second nudge with no step between would overshoot, unless no variable has yet felt the first.
        if violation <= tolerance / 2 or (violation < state.drift and not nudges):
            state.nudge_bias(2.0**nudges)
            nudges += 1
            continue
        nudges = 0
        free = state.working.free
        due = since_wide >= 1 + (len(free) / WIDE_SPAN) ** 2
        slow = count > PATIENCE * steps_per_pass
        near = violation < WIDE_BELOW * dual.unit
        if due and (near or slow) and size // 2 < len(free) <= WIDEST:
            chosen = free
            step = wide_step(*state.problem(chosen))
            since_wide = 0
        else:
            chosen = state.working.choose(state.nearness)
            accuracy = max(min(violation, dual.unit / 2), tolerance) / 10
            step = subproblem.solve(*state.problem(chosen), accuracy, thorough=slow)
            since_wide += 1
        state.move(chosen, step)
    if max(state.violation(), state.drift) <= ROUGH * dual.unit / 2:  # a kernel's rounding can hide the last digits
        return state.solution()
    raise out_of_steps(budget)


class _State:
    """The variables, and the scores, bias and imbalance that go with them.

    Variables are numbered as in the flattened costs. The scores are (points, outputs), and the bias and the imbalance,
    which is the sum of the coefficients, are (outputs,).
    """

    def __init__(self, kernel: RowCache, dual: Dual, start: Solution | None, size: int) -> None:
        self._kernel = kernel
        self._dual = dual
        self._directions = dual.directions
        sample = np.arange(0, kernel.size, 1 + kernel.size // 16)
        diagonal = float(kernel.block(sample).diagonal().mean())
        self._noise = float(np.finfo(kernel.precision).eps) * diagonal  # in a score, for each unit of a variable
        # Comparable to the constant that a wide kernel already holds, or the bias would take for ever to settle.
        # With tiny costs it must be higher still, or no imbalance would be felt.
        self._price = max(diagonal / 2, 10 * dual.unit / float(dual.costs.sum()))
        typical = dual.unit / self._price
        beta, self._bias = starting_point(dual, start)
        # Most points that have both costs end on their kinks. New ones whose kinks are small can start there.
        is_new = True if start is None else start.dual.costs == 0
        both = (dual.positive > 0) & (dual.negative > 0)
        beta = np.where(is_new & both & (np.abs(dual.kink) < SMALL_KINK * typical), dual.kink, beta)
        coefficients = dual.coefficients(beta)
        support = np.flatnonzero(coefficients.any(axis=1))
        self._values = kernel.combine(support, coefficients[support])  # the scores without the bias
        self._imbalance = coefficients.sum(axis=0)
        self.working = WorkingSet(dual, beta, size, typical)

    @property
    def drift(self) -> float:
        """How far the imbalance moves the scores."""
        return self._price * float(max(map(abs, self._imbalance.tolist())))

    def violation(self) -> float:
        """How far the KKT conditions are off. Call it after each change, before the next is chosen."""
        self._margins = self._dual.margins(self._values + self._bias).ravel()
        violation = self.working.violation(self._margins)
        noise = self._noise * math.sqrt(self.working.beta @ self.working.beta)
        if not (math.isfinite(violation) and noise <= MOST_NOISE * self._dual.unit):
            raise lost_in_rounding()
        return violation

    def nudge_bias(self, factor: float) -> None:
        """With a factor of 1, the update of the method of multipliers."""
        self._bias = self._bias + factor * self._price * self._imbalance

    def problem(self, chosen: Array) -> tuple[Array, Array, Room]:
        """The curvature of the dual in these variables, its slope in each, and the steps that are allowed."""
        rows, pairs = np.divmod(chosen, len(self._directions))
        block = self._kernel.block(rows).astype(float)
        block += self._price
        if self._directions.size > 1:
            block *= self._directions[pairs] @ self._directions[pairs].T
        add_to_diagonal(block, RIDGE[self._kernel.precision] * block.diagonal())
        slopes, room = self.working.room(chosen)
        return block, slopes - self._margins[chosen], room

    def move(self, chosen: Array, step: Array) -> None:
        """Adds `step` to the `chosen` variables. Both are (variables,)."""
        (moved,) = step.nonzero()
        chosen = chosen[moved]
        step = step[moved]
        self.working.move(chosen, step)
        rows, pairs = np.divmod(chosen, len(self._directions))
        change = step[:, None] * self._directions.take(pairs, axis=0)
        total = change.sum(axis=0)
        self._values += self._kernel.combine(rows, change)
        self._imbalance = self._imbalance + total
        self._bias = self._bias + self._price * total

    def nearness(self, some: Array, others: Array) -> Array:
        """How strongly each of some variables interacts with each of the others: (some, others)."""
        directions = self._directions
        if len(directions) == 1:
            return self._kernel.rows(some).take(others, axis=1)
        rows, pairs = np.divmod(some, len(directions))
        columns, other_pairs = np.divmod(others, len(directions))
        overlaps = np.abs(directions[pairs] @ directions.T)
        return self._kernel.rows(rows).take(columns, axis=1) * overlaps.take(other_pairs, axis=1)

    def solution(self) -> Solution:
        beta = self.working.beta.reshape(self._dual.positive.shape)
        return Solution(self._dual, beta, self._values + self._bias, self._bias).centred()
