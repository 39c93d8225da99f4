"""MKMI-SVM (Yang, Li, Jing and Zhen): MI-SVM or mi-SVM, with the kernel learned as a weighted sum."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.grids import Grid
from milcli.methods.method import Conflict
from milcli.methods.svm.alternation import alternate
from milcli.methods.svm.bank import bank_entry, group_entry, make_bank
from milcli.methods.svm.instance_level import InstanceLevel, Solved, Task
from milcli.methods.svm.machine import powers_of_two
from milcli.methods.svm.mkl import learn_weights, weighted
from milcli.methods.svm.space import Space
from milcli.model.kernels import Kernel
from milcli.options import choice, option
from milcli.qp.dual import Dual, Solution

WIDTHS = [2.0**power for power in range(-7, 3)]  # times --gamma; narrower kernels win the weight and overfit
SAMPLED_BAGS = 300  # of each class, to learn the weights from on the low-rank path
SAMPLED_INSTANCES = 5  # of each of those bags


@dataclass(kw_only=True, eq=False)
class MkmiSvm(InstanceLevel):
    """MI-SVM with a learned mix of kernels. Strategy bag is the paper's model, and instance its Algorithm 4."""

    name: ClassVar[str] = "mkmi-svm"
    default_cost: ClassVar[float] = 2.0
    default_gamma: ClassVar[str] = "1x"
    default_grid: ClassVar[Grid] = {"gamma": ["0.25x", "0.5x", "1x"], "C": [1, 4, 16]}
    paper_grid: ClassVar[Grid | None] = {"C": powers_of_two(-5, 4)}
    many_kernels: ClassVar[bool] = True

    strategy: str = choice(
        "bag", "Guess one witness in each positive bag, or a label for each instance.", "bag", "instance"
    )
    bank: tuple[str, ...] = option(
        (), "Kernels to mix: rbf:0.5x,2x or poly:2,3 or linear or paper.", bank_entry, "KERNELS", repeatable=True
    )
    feature_group: tuple[str, ...] = option(
        (), "Columns with kernels of their own, as in colour=f1..f9.", group_entry, "NAME=COLUMNS", repeatable=True
    )

    def conflicts(self) -> list[Conflict]:
        shaped = self.kernel not in ("auto", "rbf") or self.gamma != "auto"
        return [
            *super().conflicts(),
            Conflict(
                bool(self.bank) and shaped,
                ("bank", "kernel", "gamma", "degree"),
                "--bank names its own kernels and their widths: leave out --kernel and --gamma.",
            ),
            Conflict(
                self.kernel == "poly" and self.gamma != "auto",
                ("kernel", "gamma"),
                "mkmi-svm does not use --gamma with --kernel poly.",
            ),
        ]

    def unused_options(self) -> set[str]:
        return {"gamma"} if self.bank or self.kernel in ("linear", "poly") else set()

    @property
    def starts_from_bag_means(self) -> bool:
        return self.strategy == "bag"

    def kernel_bank(self, space: Space) -> tuple[Kernel, ...]:
        gamma = str(self.default_gamma if self.gamma == "auto" else self.gamma)
        unit = "x" if gamma.endswith("x") else ""
        usual = {
            "rbf": "rbf:" + ",".join(f"{width * float(gamma.removesuffix('x'))}{unit}" for width in WIDTHS),
            "poly": "poly:" + ",".join(str(degree + 1) for degree in range(self.degree or 3)),
            "linear": "linear",
        }
        return make_bank(space.geometry, self.bank or (usual[self.kernel],), self.feature_group)

    def solve(self, space: Space, task: Task) -> Solved:
        bank = self.kernel_bank(space)
        if space.rank is None:
            mixer = _Mixer(space, task, bank)
        else:
            task = replace(task, starts={})  # they are in the features of other weights
            mixer = _SampledMixer(space, task, bank)
        solved = alternate(self, space, task, mixer.solve)
        weights = {kernel.name: 0.0 for kernel in bank}
        for kernel in solved.kernels:
            weights[kernel.name] += kernel.weight  # widths that agree to three digits share a name
        return replace(solved, kernel_weights=weights)


class _Mixer:
    """Learns the weights anew in every round, starting from the last round's."""

    def __init__(self, space: Space, task: Task, bank: tuple[Kernel, ...]) -> None:
        self.space, self.task, self.bank = space, task, bank
        # Most of the weight ends on the narrowest Gaussian kernels, and a few kernels cost less than all.
        narrowest = {each.columns: each for each in sorted(bank, key=lambda each: each.gamma) if each.family == "rbf"}
        first = np.array([each.family != "rbf" or each is narrowest[each.columns] for each in bank])
        self.weights = first / first.sum()

    def solve(self, dual: Dual, start: Solution | None) -> tuple[Solution, tuple[Kernel, ...]]:
        self.weights, solution = learn_weights(self.space, self.bank, dual, self.weights, start, self.task.tolerance)
        return solution, weighted(self.bank, self.weights)


class _SampledMixer(_Mixer):
    """New weights mean new low-rank features, so they are learned once: exactly, on a sample, as soon as it is
    known which instances score high."""

    learned = False

    def solve(self, dual: Dual, start: Solution | None) -> tuple[Solution, tuple[Kernel, ...]]:
        scores = self.task.evidence if start is None else start.scores[:, 0]
        guessed_instances = not (dual.positive[self.space.offsets[-1] :]).any()
        if not self.learned and scores is not None and guessed_instances:
            rows = self._sample(dual, scores)
            self.weights, _ = learn_weights(
                self.space.sample(rows), self.bank, dual.take(rows), self.weights, None, self.task.tolerance
            )
            self.learned, start = True, None
        kernels = weighted(self.bank, self.weights)
        return self.space.basis(kernels).gram.solve(dual, start, self.task.tolerance), kernels

    def _sample(self, dual: Dual, scores: Array) -> Array:
        """The highest-scoring instances of some bags of each class."""
        random, offsets, rows = np.random.default_rng(self.space.seed), self.space.offsets, []
        for target in (0, 1):
            bags = np.flatnonzero((self.task.classes == target) & (self.task.weights > 0))
            for bag in random.permutation(bags)[:SAMPLED_BAGS]:
                ranked = offsets[bag] + np.argsort(-scores[offsets[bag] : offsets[bag + 1]])
                rows.append(ranked[dual.positive[ranked] + dual.negative[ranked] > 0][:SAMPLED_INSTANCES])
        return np.concatenate(rows)
