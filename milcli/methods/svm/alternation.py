"""The loop of MI-SVM, mi-SVM and MKMI-SVM: guess the positive instances, fit, repeat."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array, segment_argmax
from milcli.methods.svm.instance_level import InstanceLevel, Solved, Task
from milcli.methods.svm.space import Space
from milcli.model.kernels import Kernel
from milcli.qp.dual import Dual, Solution
from milcli.targets import balanced

MAX_ITERATIONS = 200
CLEARLY_BETTER = 0.9
LEAST_GAIN = 0.01  # ends a run whose duals are solved only roughly, in which some guess may always change

# Solves one round's dual from a warm start, and says with which kernels.
Solver = Callable[[Dual, Solution | None], tuple[Solution, tuple[Kernel, ...]]]


class Witnesses:
    """MI-SVM's guess: one witness in each positive bag. The instances of a negative bag share one slack."""

    def __init__(self, space: Space, task: Task, cost: float) -> None:
        self._offsets, self._size = space.offsets, space.size
        self._bags = np.flatnonzero(task.classes * task.weights)
        self._costs = cost * task.weights[self._bags]
        owners = np.repeat(np.arange(len(task.classes)), np.diff(space.offsets))
        means = (0, space.size - len(owners))  # which have no negative cost
        self._negative = np.pad((cost * task.weights * (task.classes == 0))[owners], means)
        self._shared = np.where(self._negative > 0, np.pad(owners, means), -1)

    def bag_means(self) -> Array:
        return self._offsets[-1] + self._bags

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
        self._costs = space.masses * np.repeat(cost * task.weights, np.diff(space.offsets))
        self._open = np.repeat(task.classes * task.weights > 0, np.diff(space.offsets))

    def all_positive(self) -> Array:
        return self._open

    def next(self, scores: Array) -> Array:
        guess = scores > 0
        guess[segment_argmax(scores, self._offsets)] = True
        return guess & self._open

    def dual(self, guess: Array) -> Dual:
        return Dual(self._costs * guess, self._costs * ~guess)


Guesses = Witnesses | ImputedLabels


class _Run:
    """Alternates from one first guess until a guess comes round again, at once or after a cycle."""

    def __init__(self, guesses: Guesses, solve: Solver, guess: Array, start: Solution | None) -> None:
        self._guesses, self._solve, self._seen = guesses, solve, {guess.tobytes()}
        self.first, self.kernels = solve(guesses.dual(guess), start)
        self.best = self.first
        self.objective = [self.first.objective]
        self.converged = False

    def finish(self, space: Space, is_trial: bool = False) -> "_Run":
        solution = self.best
        while not self.converged and len(self.objective) < MAX_ITERATIONS:
            guess = self._guesses.next(solution.scores[: space.offsets[-1], 0])
            self.converged = guess.tobytes() in self._seen
            if not self.converged:
                self._seen.add(guess.tobytes())
                solution, kernels = self._solve(self._guesses.dual(guess), solution)
                if solution.objective < self.best.objective:
                    self.best, self.kernels = solution, kernels
                stalled = solution.objective > (1 - LEAST_GAIN) * self.objective[-1]
                self.converged = stalled and (is_trial or space.rank is not None)
                self.objective.append(solution.objective)
        return self


def guesses_of(machine: InstanceLevel, space: Space, task: Task) -> Guesses:
    if machine.C is None:  # or with rare positives, the cheapest solution is to call everything negative
        task = replace(task, weights=balanced(task.classes, task.weights))
    return (Witnesses if machine.starts_from_bag_means else ImputedLabels)(space, task, machine.cost)


def alternate(machine: InstanceLevel, space: Space, task: Task, solve: Solver) -> Solved:
    guesses = guesses_of(machine, space, task)
    run = _from_the_papers_start(space, task, guesses, solve)
    if task.evidence is not None:
        # Where witnesses are rare, the paper's start ends on ordinary instances. The searched one takes over
        # only if its very first round is clearly better than that end.
        highest = guesses.next(task.evidence - task.evidence.max())
        rival = _Run(guesses, solve, highest, task.starts.get("rival", None if run is None else run.best))
        task.starts.setdefault("rival", rival.first)
        if run is None or rival.best.objective < CLEARLY_BETTER * run.best.objective:
            run = rival.finish(space, task.is_trial)
    assert run is not None
    return Solved(run.kernels, run.best, run.objective, run.converged)


def _from_the_papers_start(space: Space, task: Task, guesses: Guesses, solve: Solver) -> _Run | None:
    """None on a shortlist, which has no bag means."""
    if isinstance(guesses, ImputedLabels):
        run = _Run(guesses, solve, guesses.all_positive(), task.starts.get("first"))
        task.starts.setdefault("first", run.first)
        return run.finish(space, task.is_trial)
    if not space.has_bag_means:
        return None
    # Bag means only set the first witnesses going: they are no instances, so their round is no answer.
    first, _ = solve(guesses.dual(guesses.bag_means()), task.starts.get("first"))
    task.starts.setdefault("first", first)
    run = _Run(guesses, solve, guesses.next(first.scores[: space.offsets[-1], 0]), task.starts.get("second", first))
    task.starts.setdefault("second", run.first)
    return run.finish(space, task.is_trial)
