"""Where each dual variable stands, and which ones the next step should move."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.qp.dual import Dual

SEEDS = 6  # the worst violators, whose free neighbours fill much of a step
NEIGHBOURS = 0.5  # of a step's places
DISCORD = 0.2  # how much nearer a neighbour counts, if it pulls another way by as much as the worst violation
SLIGHT = 0.01  # of the worst violation: a smaller one earns no place
ROUNDING = 1e-12  # a variable this near to a corner, relative to its size, is on it


class Room(NamedTuple):
    """The steps that are allowed: lower <= step <= upper, and members @ step >= -spare."""

    lower: Array  # (variables,)
    upper: Array
    members: Array  # (groups, variables): one row for each shared slack with several variables in the step
    spare: Array  # (groups,)


class WorkingSet:
    """Holds the variables, flattened, with the slope of the dual's gain just above and just below each.

    Raising a variable pays while the slope above it exceeds its margin, and lowering it pays while the slope
    below it is under its margin. Past a bound the slope is infinite. Off the bounds and the kink a variable is free.
    A step moves `size` variables. `typical` is the size of one that would move a margin by 1.
    """

    def __init__(self, dual: Dual, beta: Array, size: int, typical: float = 1.0) -> None:
        self._dual = dual
        self._size = size
        self._corners = np.stack([-dual.negative.ravel(), dual.kink.ravel(), dual.positive.ravel()])
        self._reach = ROUNDING * np.maximum(np.abs(self._corners), np.minimum(dual.costs.ravel(), typical))
        self._slopes = np.empty((2, beta.size))
        self._slopes[0], self._slopes[1] = dual.slopes  # before the kink, and after it
        self.beta, self._above, self._below, self._rise, self._fall = np.zeros((5, beta.size))
        self._is_free = np.zeros(beta.size, bool)
        self._trades: list[int] = []
        self._spare = dual.caps
        self._worst = 0.0
        self.move(np.arange(beta.size), beta.ravel())

    def violation(self, margins: Array) -> float:
        """The most that a variable could gain at these (variables,) margins: how far the KKT conditions are off."""
        np.subtract(self._above, margins, out=self._rise)
        np.subtract(margins, self._below, out=self._fall)
        best_trade = self._find_trades() if len(self._dual.members) else 0.0
        self._worst = float(max(self._rise.max(), self._fall.max(), best_trade))
        return self._worst

    @property
    def free(self) -> Array:
        return self._is_free.nonzero()[0]

    def choose(self, nearness: Callable[[Array, Array], Array]) -> Array:
        """The variables of the next step: the worst violators up and down, and the free ones nearest the very worst.

        Violators far apart hardly interact: it is among neighbours that the dual is ill-conditioned.
        """
        risers = _largest(self._rise, self._size, SLIGHT * self._worst)
        fallers = _largest(self._fall, self._size, SLIGHT * self._worst)
        violators = _in_turns(risers, fallers)
        seeds = violators[:SEEDS]
        free = self.free
        near = self._neighbours(seeds, free, nearness)
        # Any places still open go to other free variables: a step with more of them is never worse.
        wanted = dict.fromkeys([*self._trades, *seeds, *near, *violators, *free[: self._size].tolist()])
        return np.array(list(wanted)[: self._size])

    def _neighbours(self, seeds: list[int], free: Array, nearness: Callable[[Array, Array], Array]) -> list[int]:
        places = int(NEIGHBOURS * self._size)
        if seeds and len(free) > places:
            rows = np.array(seeds)
            rise = self._rise[rows]
            pulls = np.where(rise > 0, rise, -self._fall[rows])
            # Among duplicates, which are equally near, prefer those that pull another way.
            discord = np.abs(pulls[:, None] - self._rise[free])
            closeness = nearness(rows, free) * (discord + self._worst / DISCORD)
            each = places // SEEDS
            nearest = closeness.argpartition(-each, axis=1)[:, -each:]
            free = free[nearest.ravel()]
        return free[:places].tolist()

    def room(self, chosen: Array) -> tuple[Array, Room]:
        """Each variable moves on one side of its kink. Returns the slopes there, and the steps that are allowed."""
        lowest, kink, highest = self._corners.take(chosen, axis=1) - self.beta[chosen]
        rising = self._rise[chosen] > self._fall[chosen]
        on_kink_going_down = (kink == 0) & (lowest < 0) & (~rising | (highest == 0))
        before_kink = (kink > 0) | on_kink_going_down
        before, after = self._slopes.take(chosen, axis=1)
        slopes = np.where(before_kink, before, after)
        lower = np.where(before_kink, lowest, kink)
        upper = np.where(before_kink, kink, highest)
        if self._dual.shared is None:
            return slopes, Room(lower, upper, np.zeros((0, len(chosen))), np.zeros(0))
        groups = self._dual.shared[chosen]
        counts = np.bincount(groups + 1)
        alone = (groups >= 0) & (counts[groups + 1] == 1)
        lower[alone] = np.maximum(lower[alone], -self._spare[groups[alone]])
        several = np.flatnonzero(counts[1:] > 1)
        return slopes, Room(lower, upper, 1.0 * (groups == several[:, None]), self._spare[several])

    def move(self, chosen: Array, step: Array) -> None:
        """Adds `step` to the `chosen` variables, and puts those that come within rounding of a corner on it."""
        beta = self.beta[chosen] + step
        corners = self._corners.take(chosen, axis=1)
        lowest, kink, highest = corners
        on = np.abs(corners - beta) <= self._reach.take(chosen, axis=1)
        for corner in (0, 2, 1):  # the kink last, since it may be one of the bounds
            np.copyto(beta, corners[corner], where=on[corner])
        before, after = self._slopes.take(chosen, axis=1)
        self.beta[chosen] = beta
        self._above[chosen] = np.where(beta < kink, before, np.where(beta < highest, after, -np.inf))
        self._below[chosen] = np.where(beta > kink, after, np.where(beta > lowest, before, np.inf))
        self._is_free[chosen] = ~on.any(axis=0)

    def _find_trades(self) -> float:
        """Where a shared slack is used up, a member can fall only as another rises: find the best such pairs."""
        dual = self._dual
        self._spare = np.maximum(0, dual.caps + dual.group_sums(self.beta[dual.members]))
        full = (self._spare <= 1e-9 * dual.caps)[dual.groups]
        blocked = dual.members[full]
        groups = dual.groups[full]
        gains = np.full((2, len(dual.caps)), -np.inf)
        traders = np.zeros((2, len(dual.caps)), int)
        for side, gain in enumerate((self._rise[blocked], self._fall[blocked])):
            np.maximum.at(gains[side], groups, gain)
            best = gain == gains[side][groups]
            traders[side, groups[best]] = blocked[best]
        self._fall[blocked] = -np.inf
        trades = gains.sum(axis=0) / 2
        best_groups = _largest(trades, self._size // 8, 0)
        self._trades = traders[:, best_groups].T.ravel().tolist()
        return float(trades.max(initial=0))


def _in_turns(first: list[int], second: list[int]) -> list[int]:
    """One from each list in turn, and then the rest of the longer."""
    both = min(len(first), len(second))
    turns = [0] * (2 * both)
    turns[::2] = first[:both]
    turns[1::2] = second[:both]
    return turns + first[both:] + second[both:]


def _largest(values: Array, count: int, floor: float) -> list[int]:
    """Where the `count` largest values above `floor` are, largest first."""
    (where,) = (values > floor).nonzero()
    if len(where) > 8 * count:  # fewer are sorted as fast as they are partitioned
        where = where[values[where].argpartition(-count)[-count:]]
    order = values[where].argsort()[::-1]
    return where[order[:count]].tolist()
