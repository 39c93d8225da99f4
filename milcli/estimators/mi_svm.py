"""MI-SVM and mi-SVM (Andrews, Tsochantaridis and Hofmann, 2002): guess the positive instances, fit, repeat."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milcli.arrays import Array, segment_argmax, segment_max
from milcli.estimators.method import Fit, Grid, Machine, Task
from milcli.estimators.space import Space
from milcli.kernels import Kernel
from milcli.qp.dual import Dual, Solution
from milcli.scorer import Scorer

MAX_ITERATIONS = 200
LEAST_GAIN_AT_SCALE = 0.01  # among a million instances some guess always changes

# Solves one round's dual from a warm start, and says with which kernels.
Solver = Callable[[Dual, Solution | None], tuple[Solution, tuple[Kernel, ...]]]


class Witnesses:
    """MI-SVM's guess: one witness in each positive bag. The instances of a negative bag share one slack."""

    def __init__(self, space: Space, task: Task, cost: float) -> None:
        self._offsets, self._size = space.offsets, space.size
        self._bags = np.flatnonzero(task.targets * task.weights)
        self._costs = cost * task.weights[self._bags]
        negative = cost * task.weights * (task.targets == 0)
        rows = np.repeat(np.arange(len(negative)), np.diff(space.offsets))
        self._negative = np.pad(negative[rows], (0, len(negative)))  # the bag means have no such cost
        self._shared = np.where(self._negative > 0, np.pad(rows, (0, len(negative))), -1)

    def first(self) -> Array:
        means: Array = self._offsets[-1] + self._bags  # the space keeps them after the instances
        return means

    def next(self, scores: Array) -> Array:
        return segment_argmax(scores, self._offsets)[self._bags]

    def dual(self, guess: Array) -> Dual:
        positive = np.zeros(self._size)
        positive[guess] = self._costs
        return Dual(positive, self._negative, self._shared)


class ImputedLabels:
    """mi-SVM's guess: which instances of positive bags are positive, at least one in each."""

    def __init__(self, space: Space, task: Task, cost: float) -> None:
        self._offsets = space.offsets
        self._costs = np.repeat(cost * task.weights, np.diff(space.offsets))
        self._open = np.repeat(task.targets * task.weights > 0, np.diff(space.offsets))

    def first(self) -> Array:
        return self._open

    def next(self, scores: Array) -> Array:
        guess = scores > 0
        guess[segment_argmax(scores, self._offsets)] = True
        labels: Array = guess & self._open
        return labels

    def dual(self, guess: Array) -> Dual:
        return Dual(self._costs * guess, self._costs * ~guess)


def alternate(space: Space, guesses: Witnesses | ImputedLabels, solve: Solver, start: Solution | None) -> Fit:
    """Stop when a guess comes round again, at once or after a cycle, and keep the best round."""
    instances = space.offsets[-1]
    guess = guesses.first()
    first, kernels = solve(guesses.dual(guess), start)
    # Bag means only set the first witnesses going: they are no instances, so their round is no answer.
    rounds = [] if isinstance(guesses, Witnesses) else [first.objective]
    best, solution, seen = (first, kernels), first, {guess.tobytes()}
    converged = True
    for _ in range(MAX_ITERATIONS):
        guess = guesses.next(solution.scores[:instances, 0])
        if guess.tobytes() in seen:
            break
        seen.add(guess.tobytes())
        solution, kernels = solve(guesses.dual(guess), solution)
        if solution.objective < min(rounds, default=np.inf):
            best = solution, kernels
        rounds.append(solution.objective)
        if space.rank is not None and len(rounds) > 1 and rounds[-1] > (1 - LEAST_GAIN_AT_SCALE) * rounds[-2]:
            break
    else:
        converged = False
    solution, kernels = best
    gram, points = space.basis(kernels)
    scorer = Scorer("max", space.scaling, kernels, points, gram.coefficients(solution), solution.bias)
    return Fit(scorer, segment_max(solution.scores[:instances], space.offsets), rounds, converged, warm_start=first)


@dataclass(kw_only=True, eq=False)
class MiSvm(Machine):
    """The two differ only in what they guess."""

    default_cost: ClassVar[float] = 4.0
    default_gamma: ClassVar[str] = "2x"
    default_grid: ClassVar[Grid] = {"gamma": ["0.5x", "1x", "2x", "4x"], "C": [1, 4, 16, 64]}

    def guesses(self, space: Space, task: Task) -> Witnesses | ImputedLabels:
        return (Witnesses if self.needs_bag_means else ImputedLabels)(space, task, self.cost)

    def fit_task(self, space: Space, task: Task, start: Solution | None) -> Fit:
        kernels = (self.base_kernel(space),)
        gram = space.basis(kernels).gram
        return alternate(space, self.guesses(space, task), lambda dual, last: (gram.solve(dual, last), kernels), start)


@dataclass(kw_only=True, eq=False)
class MiSvmBag(MiSvm):
    name: ClassVar[str] = "mi-svm-bag"

    @property
    def needs_bag_means(self) -> bool:
        return True


@dataclass(kw_only=True, eq=False)
class MiSvmInstance(MiSvm):
    name: ClassVar[str] = "mi-svm-instance"
