"""MI-SVM and mi-SVM (Andrews, Tsochantaridis and Hofmann, 2002): the alternation, with one fixed kernel."""

from dataclasses import dataclass, replace
from typing import ClassVar

from milcli.methods.grids import Grid
from milcli.methods.svm.alternation import Guesses, ImputedLabels, Witnesses, alternate
from milcli.methods.svm.instance_level import InstanceLevel, Solved, Task
from milcli.methods.svm.space import Space
from milcli.targets import balanced


@dataclass(kw_only=True, eq=False)
class MiSvm(InstanceLevel):
    """The two differ only in what they guess."""

    default_cost: ClassVar[float] = 4.0
    default_gamma: ClassVar[str] = "2x"
    default_grid: ClassVar[Grid] = {"gamma": ["0.5x", "1x", "2x", "4x"], "C": [1, 4, 16, 64]}

    @property
    def starts_from_search(self) -> bool:
        return self.starts_from_bag_means

    def guesses(self, space: Space, task: Task) -> Guesses:
        if self.C is None:  # or with rare positives, the cheapest solution is to call everything negative
            task = replace(task, weights=balanced(task.classes, task.weights))
        return (Witnesses if self.starts_from_bag_means else ImputedLabels)(space, task, self.cost)

    def solve(self, space: Space, task: Task) -> Solved:
        kernels = (self.base_kernel(space.geometry),)
        gram = space.basis(kernels).gram
        return alternate(space, task, self.guesses(space, task), lambda dual, last: (gram.solve(dual, last), kernels))


@dataclass(kw_only=True, eq=False)
class MiSvmBag(MiSvm):
    name: ClassVar[str] = "mi-svm-bag"

    @property
    def starts_from_bag_means(self) -> bool:
        return True


@dataclass(kw_only=True, eq=False)
class MiSvmInstance(MiSvm):
    name: ClassVar[str] = "mi-svm-instance"
