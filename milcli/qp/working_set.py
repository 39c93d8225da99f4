"""Where each dual variable stands, and which ones the next step should move."""

from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from milcli.arrays import Array
from milcli.qp.dual import Dual

KEPT = 2
FLOOR = 0.0


class Room(NamedTuple):
    """The steps that are allowed: lower <= step <= upper, and members @ step >= -spare."""

    lower: Array
    upper: Array
    members: Array  # one row for each shared slack with several variables in the step
    spare: Array


class WorkingSet:
    """Holds the variables, flattened, with the slope of the dual's gain just above and just below each.

    Raising a variable pays while the slope above it exceeds its margin, and lowering it pays while the slope
    below it is under its margin. Past a bound the slope is infinite. Where the two agree the variable is free.
    """

    def __init__(self, dual: Dual, beta: Array, size: int) -> None:
        self._dual, self._size = dual, size
        self._corners = np.stack([-dual.negative.ravel(), dual.kink.ravel(), dual.positive.ravel()])
        self.beta, self._above, self._below = np.empty((3, beta.size))
        self._place(np.arange(beta.size), beta.ravel())
        self.chosen = self._by_age = np.zeros(0, int)
        self.slopes = np.zeros(0)  # of the side of its kink on which each chosen variable will move

    def choose(self, margins: Array) -> float:
        """Choose the worst violators up and down, and some free variables of the last step. Returns the worst."""
        rise, fall = self._above - margins, margins - self._below
        trades, worst = [], 0.0
        if self._dual.shared is not None:
            trades, worst = self._trades(rise, fall)
        last = self._by_age
        kept = last[self._above[last] == self._below[last]][: self._size // KEPT]
        worst = max(worst, rise.max(), fall.max())
        risers, fallers = (_largest(gains, self._size, worst * FLOOR) for gains in (rise, fall))
        in_turn = [each for pair in zip_longest(risers, fallers) for each in pair if each is not None]
        wanted = dict.fromkeys([*trades, *in_turn[:2], *kept.tolist(), *in_turn])
        chosen = np.fromiter(wanted, int, min(len(wanted), self._size))
        # The next step keeps the free variables that have been here the shortest.
        self.chosen = chosen
        old = set(kept.tolist())
        self._by_age = np.array(sorted(chosen.tolist(), key=old.__contains__), int)
        above, below = self._above[chosen], self._below[chosen]
        self.slopes = np.where(above - margins[chosen] > margins[chosen] - below, above, below)
        return float(worst)

    def _trades(self, rise: Array, fall: Array) -> tuple[Array, float]:
        """Where a shared slack is used up, a member can fall only as another rises: find the best such pairs."""
        dual = self._dual
        self._spare = np.maximum(0, dual.caps + dual.group_sums(self.beta[dual.members]))
        full = (self._spare <= 1e-9 * dual.caps)[dual.groups]
        blocked, groups = dual.members[full], dual.groups[full]
        gains, who = np.full((2, len(dual.caps)), -np.inf), np.zeros((2, len(dual.caps)), int)
        for side, gain in enumerate((rise[blocked], fall[blocked])):
            np.maximum.at(gains[side], groups, gain)
            best = gain == gains[side, groups]
            who[side, groups[best]] = blocked[best]
        fall[blocked] = -np.inf
        each = gains.sum(axis=0) / 2
        return who[:, _largest(each, self._size // 8, 0)].T.ravel().tolist(), each.max(initial=0)

    def room(self) -> Room:
        lowest, kink, highest = self._corners[:, self.chosen] - self.beta[self.chosen]
        lower, upper = np.where(self.slopes > 0, (lowest, kink), (kink, highest))
        if self._dual.shared is None:
            return Room(lower, upper, np.zeros((0, len(lower))), np.zeros(0))
        groups = self._dual.shared[self.chosen]
        counts = np.bincount(groups + 1)[1:]
        alone = np.isin(groups, np.flatnonzero(counts == 1))
        lower[alone] = np.maximum(lower[alone], -self._spare[groups[alone]])
        several = np.flatnonzero(counts > 1)
        return Room(lower, upper, 1.0 * (groups == several[:, None]), self._spare[several])

    def move(self, step: Array) -> None:
        self._place(self.chosen, self.beta[self.chosen] + step)

    def _place(self, chosen: Array, beta: Array) -> None:
        lowest, kink, highest = corners = self._corners[:, chosen]
        reached = np.abs(corners - beta) <= 1e-12 * (highest - lowest)
        self.beta[chosen] = beta = np.where(reached[1], kink, np.where(reached[0], lowest, np.where(reached[2], highest, beta)))
        self._above[chosen] = np.where(beta < kink, 1.0, np.where(beta < highest, -1.0, -np.inf))
        self._below[chosen] = np.where(beta > kink, -1.0, np.where(beta > lowest, 1.0, np.inf))


def _largest(values: Array, count: int, floor: float) -> list[int]:
    """Where the `count` largest positive values are, largest first."""
    where = np.flatnonzero(values > floor)
    if len(where) > count:
        where = where[np.argpartition(values[where], -count)[-count:]]
    return where[np.argsort(-values[where])].tolist()
