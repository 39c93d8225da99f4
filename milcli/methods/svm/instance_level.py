"""What SMILE and the MI-SVMs share: an SVM on instances, whose best instance scores a bag."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, Matrix, segment_max, stack
from milcli.data.fingerprint import row_digests
from milcli.data.statistics import Statistics
from milcli.data.survey import fair_share
from milcli.methods.method import CLASSES_AND_LABELS, Fit, Prepared
from milcli.methods.svm.machine import Machine, for_scoring, scaled
from milcli.methods.svm.search import WitnessSearch
from milcli.methods.svm.shortlist import shortlist
from milcli.methods.svm.space import Geometry, Space
from milcli.methods.training_data import TrainingData, affordable_bags
from milcli.model.kernel_machine import KernelMachine
from milcli.model.kernels import Kernel
from milcli.qp.dual import TOLERANCE, Solution
from milcli.targets import Target, balanced

LARGE_BAGS = 8  # instances on average, from which on witnesses are searched for
LARGEST_WHOLE = 10_000  # instances; with more, each fit works on a shortlist
SHORTLIST, FEWEST_PER_BAG, LONGEST_SHORTLIST = 2000, 8, 40_000
RANK_PER_COLUMN, HIGHEST_RANK = 4, 512  # on a shortlist, where wide data needs more landmarks and can afford them
COUNTS_GAMMA = "0.75x"
TRIAL = 0.05  # the tolerance of a fit that holds bags out
WORTH_MERGING = 0.9  # the share of the rows that may be distinct


@dataclass(frozen=True, eq=False)
class Task:
    """What to learn in a space."""

    classes: Array  # (bags,): 1 or 0 for a two-class machine, or else the number of the class
    weights: Array  # (bags,): multiplies the costs; 0 holds the bag out
    evidence: Array | None = None  # (instances,): from the search for witnesses, if there was one
    starts: dict[str, Solution] = field(default_factory=dict)  # left by earlier fits in this space, by role
    is_trial: bool = False  # its scores of held-out bags only calibrate and compare, so a rough fit is enough

    @property
    def tolerance(self) -> float:
        return TRIAL if self.is_trial else TOLERANCE


@dataclass(frozen=True, eq=False)
class Solved:
    kernels: tuple[Kernel, ...]
    solution: Solution
    objective: list[float]  # one value per outer iteration
    converged: bool
    kernel_weights: dict[str, float] = field(default_factory=dict)
    params: dict[str, float] = field(default_factory=dict)  # the options that the labels gave a value


@dataclass(kw_only=True, eq=False)
class InstanceLevel(Machine):
    tasks: ClassVar[tuple[str, ...]] = CLASSES_AND_LABELS
    needs_positive_label: ClassVar[bool] = True
    default_rank: ClassVar[int] = 256
    largest_exact: ClassVar[int] = 8192  # whose kernel just fits its share of the default --memory
    many_kernels: ClassVar[bool] = False

    @abstractmethod
    def solve(self, space: Space, task: Task) -> Solved:
        """Alternate between guessing the positive instances and fitting to the guess."""

    @property
    def one_vs_all(self) -> bool:
        return True

    @property
    def starts_from_bag_means(self) -> bool:
        return False

    def adapted(self, statistics: Statistics) -> Self:
        """Among counts, a narrow kernel leaves an instance of most bags far from all others. Those bags then score
        the bias, which says nothing of them and moves from fit to fit, so that no calibration holds."""
        wide = self.gamma == "auto" and self.kernel in ("auto", "rbf") and not self.many_kernels
        return Machine.adapted(
            replace(self, gamma=COUNTS_GAMMA) if wide and statistics.look_like_counts else self, statistics
        )

    def searches(self, geometry: Geometry) -> bool:
        """Whether it wants the search for witnesses even where it needs no shortlist."""
        return self.starts_from_bag_means and geometry.bag_size >= LARGE_BAGS

    def most_features(self, target: Target) -> int | None:
        """Where the machine cannot afford the usual rank."""
        return None

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        geometry = self.geometry(data)
        whole = self._whole_space(data, geometry, target)
        return _Prepared(self, data, target, geometry, whole).fit

    def _whole_space(self, data: TrainingData, geometry: Geometry, target: Target) -> Space | None:
        """With every instance, or None if they are too many."""
        count = len(data.bags.instances)
        distinct = data.kept("distinct", lambda: _distinct_rows(data))
        if self.goes_exact(data, distinct.max() + 1 if data.complete else count):
            rank = None
        elif is_whole(data):
            rank = self.rank_for(count, count, self.most_features(target))
        else:
            return None

        def build() -> Space:
            points = scaled(data.bags.instances.matrix(), geometry, data.statistics)
            space = self.space_of(points, data.bags.offsets, geometry, rank)
            space = _merged(space, distinct) if data.complete else space
            return _with_bag_means(space, points, data) if self.starts_from_bag_means else space

        if self.many_kernels:
            return replace(build(), many_kernels=True)
        key = self.scale, self.base_kernel(geometry), self.starts_from_bag_means, rank
        space = data.kept(key, build)
        return space if rank or space.fits_whole else replace(space, _latest={})


@dataclass(frozen=True, eq=False)
class _Prepared:
    machine: InstanceLevel
    data: TrainingData
    target: Target
    geometry: Geometry
    whole: Space | None
    starts: dict[str, Solution] = field(default_factory=dict)

    def fit(self, y: Array, weights: Array) -> Fit:
        held_out = np.flatnonzero(weights == 0)
        if self.machine.balances_classes:
            weights = balanced(y, weights)
        if self.whole is None:
            space, task = self._on_a_shortlist(y, weights)
        else:
            evidence = self._evidence(y, weights) if self.machine.searches(self.geometry) else None
            space, task = self.whole, Task(y, weights, evidence, self.starts)
        solved = self.machine.solve(space, replace(task, is_trial=len(held_out) > 0))

        gram, points = space.basis(solved.kernels)
        if space.rank is not None:
            points = for_scoring(points, solved.kernels, self.geometry, self.data)
        coefficients, bias = _outputs(gram.coefficients(solved.solution)), _outputs(solved.solution.bias)
        scorer = KernelMachine("max", self.geometry.scaling, solved.kernels, points, coefficients, bias)
        if self.machine.many_kernels:
            scorer = scorer.pruned()
        if self.whole is None:
            scores = self.data.score(scorer, held_out)
        else:
            scores = segment_max(_outputs(solved.solution.scores[: space.offsets[-1]]), space.offsets)[held_out]
        params = self.machine.learned(self.geometry, space.rank) | solved.params
        return Fit(scorer, scores, params, solved.objective, solved.converged, solved.kernel_weights)

    def _evidence(self, y: Array, weights: Array) -> Array:
        if self.machine.one_vs_all:
            return self._search.evidence(self.data, y == 1, weights)
        evidence = np.zeros(len(self.data.bags.instances), np.float32)
        for number in range(self.target.outputs):  # each bag is searched for witnesses of its own class
            own = np.repeat(y == number, self.data.bags.sizes)
            evidence[own] = self._search.evidence(self.data, y == number, weights)[own]
        return evidence

    @cached_property
    def _search(self) -> WitnessSearch:
        key = "search", self.machine.scale
        return self.data.kept(key, lambda: WitnessSearch.of(self.data, self.geometry, self.machine.seed))

    def _on_a_shortlist(self, y: Array, weights: Array) -> tuple[Space, Task]:
        data, machine = self.data, self.machine
        longest = min(LONGEST_SHORTLIST, max(SHORTLIST, data.memory / 4 / (24 * data.width)))
        most_bags = longest / min(FEWEST_PER_BAG, self.geometry.bag_size)
        weights = affordable_bags(weights, self.target.strata(y), most_bags, machine.seed)
        bags = np.flatnonzero(weights)
        evidence = self._evidence(y, weights)
        rows_per_bag = max(FEWEST_PER_BAG, fair_share(data.bags.sizes[bags], max(SHORTLIST, 2 * (machine.rank or 0))))
        rows, offsets, masses = shortlist(data, bags, rows_per_bag, evidence)

        points = scaled(data.bags.instances.take(rows), self.geometry, data.statistics)
        usual = int(np.clip(RANK_PER_COLUMN * data.width, machine.default_rank, HIGHEST_RANK))
        rank = machine.rank_for(len(rows), len(rows), machine.most_features(self.target) or usual)
        space = machine.space_of(points, offsets, self.geometry, rank)
        space = replace(space, masses=masses, many_kernels=machine.many_kernels)
        return space, Task(y[bags], weights[bags], evidence[rows])


def _outputs(values: Array) -> Array:
    """A joint machine scores each class by its lead over the background, which is its last column."""
    return values if values.shape[-1] == 1 else values[..., :-1] - values[..., -1:]


def is_whole(data: TrainingData) -> bool:
    """Whether a fit can have every instance, and needs no shortlist."""
    most = max(LARGEST_WHOLE, min(FEWEST_PER_BAG * len(data.bags), LONGEST_SHORTLIST))
    return data.complete and len(data.bags.instances) <= most


def _distinct_rows(data: TrainingData) -> Array:
    """For each instance of complete data, a number that only its equals share, counted as they first appear."""
    if not data.complete:
        return np.zeros(1, int)
    _, firsts, numbers = np.unique(row_digests(data.bags.instances.matrix()), return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts))[numbers]


def _merged(space: Space, point_of: Array) -> Space:
    _, firsts = np.unique(point_of, return_index=True)
    if len(firsts) > WORTH_MERGING * space.size:
        return space
    return replace(space, points=space.points[firsts], point_of=point_of)


def _with_bag_means(space: Space, rows: Matrix, data: TrainingData) -> Space:
    from scipy import sparse

    bags = data.bags
    means = sparse.csr_array((bags.shares, np.arange(bags.offsets[-1]), bags.offsets)) @ rows
    point_of = None if space.point_of is None else np.append(space.point_of, space.count + np.arange(len(bags)))
    return replace(space, points=stack([space.points, means]), point_of=point_of)
