"""MI-SVM and mi-SVM (Andrews, Tsochantaridis and Hofmann, 2002): the alternation, with one fixed kernel."""

from dataclasses import dataclass
from typing import ClassVar

from milcli.methods.grids import Grid
from milcli.methods.svm.alternation import alternate
from milcli.methods.svm.instance_level import InstanceLevel, Solved, Task
from milcli.methods.svm.space import Space


@dataclass(kw_only=True, eq=False)
class MiSvmInstance(InstanceLevel):
    """Andrews' mi-SVM, which guesses a label for every instance of the positive bags."""

    name: ClassVar[str] = "mi-svm-instance"
    default_cost: ClassVar[float] = 4.0
    default_gamma: ClassVar[str] = "2x"
    default_grid: ClassVar[Grid] = {"gamma": ["0.5x", "1x", "2x", "4x"], "C": [1, 4, 16, 64]}

    def solve(self, space: Space, task: Task) -> Solved:
        kernels = (self.base_kernel(space.geometry),)
        gram = space.basis(kernels).gram
        return alternate(self, space, task, lambda dual, last: (gram.solve(dual, last, task.tolerance), kernels))


@dataclass(kw_only=True, eq=False)
class MiSvmBag(MiSvmInstance):
    """Andrews' MI-SVM, which guesses one witness in each positive bag."""

    name: ClassVar[str] = "mi-svm-bag"

    @property
    def starts_from_bag_means(self) -> bool:
        return True
