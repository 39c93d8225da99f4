"""Solves a dual a few variables at a time, each step a small QP for OSQP.

The constraint that the coefficients sum to 0 is kept by the method of multipliers: a constant added to the
kernel prices any imbalance, and the bias absorbs that price until no imbalance is left. Steps then need
respect only bounds, and one loop serves two classes, shared slacks and the joint machine.
"""

import numpy as np

from milcli.arrays import Array
from milcli.errors import SolverError
from milcli.qp.cache import RowCache
from milcli.qp.dual import TOLERANCE, Dual, Solution, starting_point
from milcli.qp.subproblem import Subproblem, STATS
from milcli.qp.working_set import WorkingSet

SIZE = 64
ACC = 0.05
PRICE = 0.5
MAX_STEPS = 100_000


def solve(kernel: RowCache, dual: Dual, start: Solution | None = None) -> Solution:
    """Stop when no margin is further than TOLERANCE / 2 from what the KKT conditions ask of it."""
    beta, bias = starting_point(dual, start)
    working = WorkingSet(dual, beta, SIZE)
    subproblem = Subproblem(SIZE, 0 if dual.shared is None else SIZE // 2)
    directions = dual.directions
    overlaps = directions @ directions.T
    coefficients = dual.coefficients(beta)
    support = np.flatnonzero(coefficients.any(axis=1))
    values = kernel.combine(support, coefficients[support])  # scores without the bias
    imbalance = coefficients.sum(axis=0)
    price = PRICE * _spread(kernel)
    for _ in range(MAX_STEPS):
        scores = values + bias
        margins = dual.margins(scores).ravel()
        violation = working.choose(margins)
        drift = price * np.abs(imbalance).max()
        if max(violation, drift) <= TOLERANCE / 2:
            return Solution(dual, working.beta.reshape(beta.shape), scores, bias)
        if violation < drift:
            bias = bias + price * imbalance
            continue
        rows, pairs = np.divmod(working.chosen, len(directions))
        points, point_of = np.unique(rows, return_inverse=True)
        block = (kernel.block(points).astype(float)[point_of][:, point_of] + price) * overlaps[pairs][:, pairs]
        accuracy = max(ACC * min(2 * violation, 1), 0.1 * TOLERANCE)
        step = subproblem.solve(block, working.slopes - margins[working.chosen], working.room(), accuracy)
        working.move(step)
        change = np.zeros((len(points), len(bias)))
        np.add.at(change, point_of, step[:, None] * directions[pairs])
        moved = change.any(axis=1)
        values += kernel.combine(points[moved], change[moved])
        imbalance += change.sum(axis=0)
        bias = bias + price * change.sum(axis=0)
    raise SolverError(f"The solver had not converged after {MAX_STEPS} steps. Scale the features or lower -C.")


def _spread(kernel: RowCache) -> float:
    """Roughly the variance of the points in the kernel's feature space."""
    block = kernel.block(np.unique(np.linspace(0, kernel.size - 1, 16).astype(int))).astype(float)
    diagonal = block.diagonal().mean()
    return float(max(diagonal - block.mean(), 1e-3 * diagonal) or 1)
