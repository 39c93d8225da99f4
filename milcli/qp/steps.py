"""Steps that are allowed and sure to gain, from OSQP's approximate answer to a subproblem or without it.

Throughout, a step gains  pull . step - step' block step / 2,  where `pull` and `step` are (variables,)
and `block` is positive definite.
"""

from functools import partial

import numpy as np

from milcli.data.arrays import Array
from milcli.qp.cholesky import add_to_diagonal, cholesky_solve
from milcli.qp.working_set import Room

MOST_BENDS = 30
MOST_CELLS = 2_000_000  # of the matrices that one polish factorises
MOST_PINNINGS = 3
MOST_HALVINGS = 11
DAMPING = 0.1  # in a flat valley, a wide step goes at most 1 / DAMPING times a variable's range
ENOUGH = 0.45  # of its slope times its length, a step to the very top gains a half


def gain_of(step: Array, block: Array, pull: Array) -> float:
    return float(step.dot(pull) - step.dot(block.dot(step)) / 2)


def snapped(step: Array, bound_prices: Array, cap_prices: Array, room: Room) -> Array:
    """Put an approximate step exactly on the constraints that OSQP's multipliers say hold it back."""
    step = np.minimum(np.maximum(step, room.lower), room.upper)
    np.copyto(step, room.upper, where=bound_prices > 1e-9)
    np.copyto(step, room.lower, where=bound_prices < -1e-9)
    return _within_caps(step, room, cap_prices < -1e-9)


def _within_caps(step: Array, room: Room, filled: Array) -> Array:
    """Scales the multipliers of the groups that are past their caps, and of the `filled` ones, to meet the caps."""
    if not len(room.spare):
        return step
    left = room.members @ step + room.spare
    multipliers = room.upper - step
    totals = room.members @ multipliers
    scaled = (filled | (left < 0)) & (totals > 0)
    growth = np.divide(left, totals, out=np.zeros_like(left), where=scaled)
    return step - multipliers * (growth @ room.members)


def simple_step(block: Array, pull: Array, room: Room) -> tuple[Array, float]:
    """The exact best move of one variable, or of the first two against each other, and its gain."""
    lower = room.lower
    if len(room.spare):
        to_cap = np.where(room.members.any(axis=0), -room.spare @ room.members, -np.inf)
        lower = np.maximum(lower, to_cap)
    diagonal = block.diagonal()
    moves = np.minimum(np.maximum(pull / diagonal, lower), room.upper)
    gains = moves * (pull - moves * diagonal / 2)
    best = gains.argmax()
    step = np.zeros(len(pull))
    if len(room.spare) and room.members[:, 0] @ room.members[:, 1]:
        slope = pull[0] - pull[1]
        curvature = max(block[0, 0] + block[1, 1] - 2 * block[0, 1], 1e-12 * block[0, 0])
        trade = np.clip(slope / curvature, 0, min(room.upper[0], -room.lower[1]))
        trade_gain = trade * (slope - trade * curvature / 2)
        if trade_gain > gains[best]:
            step[:2] = trade, -trade
            return step, trade_gain
    step[best] = moves[best]
    return step, gains[best]


def wide_step(block: Array, pull: Array, room: Room) -> Array:
    """Polishes any number of free variables at once. If rounding spoils it, there is no step.

    Where the kernel's rank is low, clipping Newton's step can undo all its gain. Then a shorter one is clipped, as in
    a projected search, and `polished` goes on from there.
    """
    gain = partial(gain_of, block=block, pull=pull)
    no_step = np.zeros(len(pull))
    try:
        trials = _pinned_steps(block, pull, room)
        best = max((_clipped(trial, room) for trial in trials), key=gain)
        if gain(best) > 0:
            return best
        shortened = (_clipped(trials[0] / 2**halvings, room) for halvings in range(1, MOST_HALVINGS + 1))
        best = max(no_step, *shortened, key=gain)
        return max(best, polished(best, block, pull, room), key=gain)
    except np.linalg.LinAlgError:
        return no_step


def _pinned_steps(block: Array, pull: Array, room: Room) -> list[Array]:
    """Newton's steps, damped so that flat valleys cannot throw them far, and not yet clipped.

    Whatever one takes past a constraint is pinned there in the next, and the rest are solved for again.
    """
    extent = room.upper - room.lower
    reach = np.maximum(extent, 1e-9 * extent.max())  # a full group may leave a variable no room at all
    damping = DAMPING * np.abs(pull).max() / reach
    capped = room.spare <= 1e-9 * (room.members @ extent)
    free = np.arange(len(pull))
    step = np.zeros(len(pull))
    trials = []
    for _ in range(MOST_PINNINGS):
        step = _newton_step(step, free, capped, damping, block, pull, room)
        trials.append(step)
        inside = (room.lower[free] < step[free]) & (step[free] < room.upper[free])
        overdrawn = ~capped & (room.members @ step + room.spare < 0)
        unhindered = inside.all() and not overdrawn.any()
        if unhindered or not inside.any():
            break
        allowed = _clipped(step, room)
        if gain_of(allowed, block, pull) > ENOUGH * (pull @ allowed) > 0:
            break
        step = step.clip(room.lower, room.upper)
        free = free[inside]
        capped |= overdrawn
    return trials


def _clipped(step: Array, room: Room) -> Array:
    return _within_caps(step.clip(room.lower, room.upper), room, np.zeros(len(room.spare), bool))


def _newton_step(
    step: Array, free: Array, capped: Array, damping: Array, block: Array, pull: Array, room: Room
) -> Array:
    """`step` with the best moves of the `free` variables that fill the `capped` groups, whatever their bounds."""
    step = step.copy()
    step[free] = 0
    curvature = block.copy() if len(free) == len(step) else block.take(free, axis=0).take(free, axis=1)
    add_to_diagonal(curvature, damping[free])
    members = room.members.take(free, axis=1)
    held = capped & members.any(axis=1)
    members = members[held]
    solved = cholesky_solve(curvature, np.column_stack([(pull - block @ step)[free], members.T]))
    move = solved[:, 0]
    responses = solved[:, 1:]  # to the multiplier of each group's cap
    if held.any():
        left = (room.members @ step + room.spare)[held] + members @ move
        move = move - responses @ cholesky_solve(members @ responses, left)
    step[free] = move
    return step


def polished(step: Array, block: Array, pull: Array, room: Room) -> Array:
    """Go on by Newton's method in the variables that are off their bounds, bending at each constraint met.

    Duplicates and wide kernels make valleys that are all but flat, along which OSQP's method only creeps.
    """
    step = step.copy()
    capped = room.members @ step + room.spare <= 1e-12 * (room.members @ (room.upper - room.lower))
    for _ in range(min(MOST_BENDS, MOST_CELLS // len(step) ** 2)):
        free = np.flatnonzero((room.lower < step) & (step < room.upper))
        members = room.members[:, free]
        held = members[capped & members.any(axis=1)]
        curvature = block.take(free, axis=0).take(free, axis=1)
        direction = _direction(curvature, (pull - block @ step)[free], held)
        ends = np.where(direction > 0, room.upper[free], room.lower[free])
        # How soon each variable meets its bound and each group its cap; the last entry is the whole step.
        distances = np.concatenate([np.abs(ends - step[free]), np.maximum(room.members @ step + room.spare, 0), [1]])
        speeds = np.concatenate([np.abs(direction), -(members @ direction) * ~capped, [1]])
        times = np.divide(distances, speeds, out=np.ones_like(speeds), where=speeds > distances)
        first = times.argmin()
        step[free] += times[first] * direction
        if times[first] == 1:
            break
        if first < len(free):
            step[free[first]] = ends[first]
        else:
            capped[first - len(free)] = True
    return step.clip(room.lower, room.upper)


def _direction(curvature: Array, pull: Array, held: Array) -> Array:
    """Newton's, among the directions that keep the sum of each group in `held`, which is (groups, variables)."""
    count = len(pull)
    system = np.zeros((count + len(held), count + len(held)))
    system[:count, :count] = curvature
    system[count:, :count] = held
    system[:count, count:] = held.T
    return np.linalg.solve(system, np.concatenate([pull, np.zeros(len(held))]))[:count]
