"""Hands a whole dual to any solver that qpsolvers knows. Slow and hungry, but independent of our own."""

import warnings
from typing import Any

import numpy as np
import qpsolvers
from scipy import sparse

from milcli.data.arrays import Array
from milcli.errors import InputError, SolverError
from milcli.qp.cache import RowCache
from milcli.qp.dual import Dual, RegressionDual, Solution
from milcli.qp.interrupts import run_osqp

BYTES_PER_CELL = 80  # the dense matrix, its sparse copies and the solver's factor
RIDGE = 1e-5  # outweighs the rounding of a single-precision kernel
SETTINGS = {"osqp": {"eps_abs": 1e-5, "eps_rel": 1e-5, "max_iter": 100_000, "raise_error": False}}


def solve(kernel: RowCache, dual: Dual, solver: str, memory: float) -> Solution:
    """Uses the textbook variables, one multiplier for each hinge that has a cost, in the dual's own unit."""
    costs = np.stack([dual.positive.ravel(), dual.negative.ravel()])
    side, variable = np.nonzero(costs)
    _check(solver, len(side), memory)
    signs = 1.0 - 2 * side
    rows, pairs = np.divmod(variable, len(dual.directions))
    directions = signs[:, None] * dual.directions[pairs]
    points, point_of = np.unique(rows, return_inverse=True)
    curvature = kernel.block(points)[np.ix_(point_of, point_of)] * (directions @ directions.T)
    curvature[np.diag_indices(len(side))] *= 1 + RIDGE
    as_matrix = sparse.csc_matrix if solver in qpsolvers.sparse_solvers else np.asarray
    members = None if dual.shared is None else 1.0 * (dual.shared[rows] == np.arange(len(dual.caps))[:, None])
    outputs = directions.shape[1]
    balances = directions.T[: max(1, outputs - 1)]  # the joint machine's last one follows from the others
    problem = qpsolvers.Problem(
        P=as_matrix((curvature + curvature.T) / 2),
        q=-signs * _hinges(dual)[side, variable] / dual.unit,
        G=None if members is None else as_matrix(members),
        h=None if members is None else dual.caps / dual.unit,
        A=as_matrix(balances),
        b=np.zeros(len(balances)),
        lb=np.zeros(len(side)),
        ub=costs[side, variable] / dual.unit,
    )
    found = _solved(problem, solver)
    multipliers = np.clip(found.x * dual.unit, 0, costs[side, variable])
    beta = np.bincount(variable, signs * multipliers, dual.positive.size).reshape(dual.positive.shape)
    bias = dual.first_bias + dual.unit * np.append(found.y, np.zeros(outputs - len(balances)))
    scores = kernel.combine(points, dual.coefficients(beta)[points]) + bias
    return Solution(dual, beta, scores, bias).centred()


def _check(solver: str, variables: int, memory: float) -> None:
    if solver not in qpsolvers.available_solvers:
        known = ", ".join(["decomposition", *qpsolvers.available_solvers])
        raise InputError(f"--solver cannot be {solver!r}: the installed ones are {known}.")
    needed = BYTES_PER_CELL * variables**2
    if needed > memory:
        raise InputError(
            f"For this --solver the problem has {variables} variables and needs about {needed / 2**30:.1f} GiB. "
            "Raise --memory, or leave out --solver."
        )


def _solved(problem: Any, solver: str) -> Any:
    def attempt() -> Any:
        with warnings.catch_warnings(action="ignore"):  # it warns of what we raise below
            return qpsolvers.solve_problem(problem, solver, **SETTINGS.get(solver, {}))

    found = run_osqp(attempt, _osqp_status) if solver == "osqp" else attempt()
    if not found.found:
        raise SolverError(f"{solver} did not converge. Leave out --solver, or lower -C.")
    return found


def _osqp_status(found: Any) -> int:
    return int(found.extras["info"].status_val)


def _hinges(dual: Dual) -> Array:
    """(2, variables): the margin below which the positive cost is paid, and that above which the negative is."""
    if isinstance(dual, RegressionDual):
        centred = dual.targets - dual.first_bias
        return np.stack([centred - dual.epsilon, centred + dual.epsilon])
    return np.repeat([[1.0], [-1.0]], dual.positive.size, axis=1)
