"""The small QP of one decomposition step, on one OSQP object that is updated in place.

minimise  d' P d / 2 - pull . d   where  lower <= d <= upper  and  members d >= -spare
"""

import threading
from functools import partial
from operator import attrgetter

import numpy as np
import osqp
from scipy import sparse

from milcli.data.arrays import Array
from milcli.qp.interrupts import run_osqp
from milcli.qp.steps import gain_of, polished, simple_step, snapped
from milcli.qp.working_set import Room

# These suit the units that `_load` gives a problem. Sigma outweighs the rounding of a
# single-precision kernel, which could otherwise make the block look non-convex.
SETTINGS = {
    "scaling": 0,
    "sigma": 1e-3,
    "adaptive_rho": False,
    "warm_starting": False,
    "check_dualgap": False,
    "check_termination": 5,
    "max_iter": 100,
    "eps_abs": 1.0,
    "eps_rel": 0.0,
    "eps_prim_inf": 1e-15,
    "eps_dual_inf": 1e-15,
    "polishing": False,
    "verbose": False,
}
_LOCAL = threading.local()


class Subproblem:
    """Has room for `size` variables and `groups` shared slacks; a step may use fewer of both."""

    def __init__(self, size: int, groups: int) -> None:
        self.size = size
        self.groups = groups
        # The patterns are built by index, because `sparse.triu` would drop zeros that later steps fill.
        columns, rows = np.tril_indices(size)
        self._triangle = rows * size + columns
        curvature = sparse.csc_matrix((1.0 * (rows == columns), rows, np.cumsum(np.arange(size + 1))))
        self._constraints = np.ones((size, 1 + groups))  # one row per column of OSQP's A = [I; members]
        pattern = np.column_stack([np.arange(size), np.tile(size + np.arange(groups), (size, 1))])
        starts = np.arange(size + 1) * (1 + groups)
        constraints = sparse.csc_matrix((self._constraints.flatten(), pattern.ravel(), starts))
        self._solver = osqp.OSQP(algebra="builtin")
        ones = np.ones(size + groups)
        self._solver.setup(curvature, np.zeros(size), constraints, -ones, ones, rho=0.6 if groups else 0.2, **SETTINGS)

    def solve(self, block: Array, pull: Array, room: Room, accuracy: float, thorough: bool) -> Array:
        """An allowed step that gains at least as much as the best move of one variable, or of one trade.

        `block` is (variables, variables), and `pull` and the step are (variables,). OSQP stops once the margins are
        within `accuracy`. Its answer is polished if it did not get there, and always if `thorough`.
        """
        used = len(pull)
        contrast = block.trace() / used - np.abs(block).sum() / block.size  # the curvature that sets points apart
        scale = max(contrast, 1e-4 * block[0, 0])
        self._load(block, pull, room, scale, accuracy)
        result = run_osqp(partial(self._solver.solve, raise_error=False), attrgetter("info.status_val"))
        cap_prices = result.y[self.size : self.size + len(room.spare)]
        approximate = result.x[:used] * (accuracy / scale)
        step = snapped(approximate, result.y[:used], cap_prices, room)
        simple, simple_gain = simple_step(block, pull, room)
        good = gain_of(step, block, pull) >= simple_gain
        if good and result.info.status_val == osqp.SolverStatus.OSQP_SOLVED and not thorough:
            return step
        step = step if good else simple
        return max(polished(step, block, pull, room), step, key=lambda each: gain_of(each, block, pull))

    def _load(self, block: Array, pull: Array, room: Room, scale: float, accuracy: float) -> None:
        """In units in which the curvature is near 1 and the accuracy is 1. Unused places get a trivial problem."""
        used = len(pull)
        groups = slice(self.size, self.size + len(room.spare))
        stretch = scale / accuracy
        curvature = block
        if used < self.size:
            curvature = scale * np.eye(self.size)
            curvature[:used, :used] = block
        linear = np.zeros(self.size)
        linear[:used] = -pull / accuracy
        ceilings = np.ones(self.size + self.groups)
        floors = -ceilings
        floors[:used] = room.lower * stretch
        ceilings[:used] = room.upper * stretch
        matrices = {"Px": curvature.take(self._triangle) / scale}
        if self.groups:
            floors[groups] = -room.spare * stretch
            ceilings[groups] = room.members @ room.upper * stretch + 1
            self._constraints[:, 1:] = 0
            self._constraints[:used, 1 : 1 + len(room.spare)] = room.members.T
            matrices["Ax"] = self._constraints.ravel()
        self._solver.update(q=linear, l=floors, u=ceilings, **matrices)


def subproblem_for(size: int, groups: int) -> Subproblem:
    """Setting OSQP up costs as much as several steps, so each thread keeps its objects."""
    kept: dict[tuple[int, int], Subproblem] = _LOCAL.__dict__.setdefault("kept", {})
    if (size, groups) not in kept:
        kept[size, groups] = Subproblem(size, groups)
    return kept[size, groups]
