"""Learns the weights of a sum of kernels: SimpleMKL's problem, by spectral projected gradient.

minimise J(d) over the simplex,   J(d) the SVM's optimum with K = sum_m d_m K_m,
dJ/dd_m = -beta' K_m beta / 2
"""

from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import SolverError
from milcli.methods.svm.space import Space
from milcli.model.kernels import Kernel
from milcli.qp.dual import TOLERANCE, Dual, Solution

GAP = 0.01  # the relative duality gap at which SimpleMKL stops
MAX_SOLVES = 200


def weighted(bank: tuple[Kernel, ...], weights: Array) -> tuple[Kernel, ...]:
    return tuple(replace(kernel, weight=float(weight)) for kernel, weight in zip(bank, weights, strict=True) if weight)


def learn_weights(
    space: Space,
    bank: tuple[Kernel, ...],
    dual: Dual,
    weights: Array,
    start: Solution | None,
    tolerance: float = TOLERANCE,
) -> tuple[Array, Solution]:
    def solve(weights: Array, start: Solution | None) -> Solution:
        return space.basis(weighted(bank, weights)).gram.solve(dual, start, tolerance)

    solution = solve(weights, start)
    descent = _half_norms(space, bank, solution.beta)
    length = 2 / max(np.ptp(descent), 1e-100)
    for _ in range(MAX_SOLVES):
        if descent.max() - weights @ descent <= GAP * solution.objective:
            return weights, solution
        trial_weights = _onto_simplex(weights + length * descent)
        step = trial_weights - weights
        trial = solve(trial_weights, solution)
        trial_descent = _half_norms(space, bank, trial.beta)
        curvature = step @ (descent - trial_descent)
        # J is convex, so it has surely fallen if it is still falling, however rounded its values are.
        if trial.dual_objective <= solution.dual_objective or step @ trial_descent >= 0:
            weights, solution, descent = trial_weights, trial, trial_descent
            length = min(step @ step / curvature, 100 * length) if curvature > 0 else 4 * length
        else:
            length = min(length / 2, step @ step / max(curvature, 1e-100))
    raise SolverError(f"The kernel weights had not converged after {MAX_SOLVES} solves. Try fewer kernels in --bank.")


def _half_norms(space: Space, bank: tuple[Kernel, ...], beta: Array) -> Array:
    """beta' K_m beta / 2 for each kernel."""
    support = np.flatnonzero(beta)
    beta = beta[support]
    norms = np.zeros(len(bank))
    for measure in {kernel.measure for kernel in bank}:
        for part, measured in space.measured(measure, support):
            for number, kernel in enumerate(bank):
                if kernel.measure == measure:
                    norms[number] += beta[part].astype(measured.dtype) @ kernel.of(measured) @ beta / 2
    return norms


def _onto_simplex(point: Array) -> Array:
    point = point - point.max()
    thresholds = (np.cumsum(np.sort(point)[::-1]) - 1) / np.arange(1, len(point) + 1)
    return np.maximum(point - thresholds.max(), 0)
