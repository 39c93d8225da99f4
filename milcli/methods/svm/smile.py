"""SMILE: similarity-based multiple-instance learning (Xiao, Liu, Hao and Cao, 2014)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array, blocks
from milcli.data.dataset import Grouped
from milcli.errors import InputError
from milcli.methods.grids import Grid
from milcli.methods.method import Conflict
from milcli.methods.svm.candidates import Candidates, Costs
from milcli.methods.svm.instance_level import LARGE_BAGS, InstanceLevel, Solved, Task
from milcli.methods.svm.machine import FEWEST_FEATURES, powers_of_two
from milcli.methods.svm.similarity import similarity_gram
from milcli.methods.svm.space import Geometry, Space
from milcli.methods.training_data import TrainingData
from milcli.model.record import Options
from milcli.options import choice, option, positive
from milcli.parallel.deadline import check_time
from milcli.qp.dual import ROUGH, TOLERANCE, Dual, JointDual
from milcli.targets import TASKS, Target

SMALL = 3000  # instances; with more, only the last dual of the final fit is solved to the full tolerance
LEAST_GAIN = 0.01  # epsilon in (30)
LEAST_GAIN_IN_A_TRIAL = 0.05
MAX_ITERATIONS = 100
BYTES_PER_JOINT_VARIABLE = 120
JOINT_UNKNOWNS = 2048  # on the low-rank path, the joint machine's Hessian has (classes * rank)^2 cells
WIDE_GAMMA = "1.5x"
COSTS = ("c1", "c2", "c3", "c4")


def _shared_cost(of: str, divisor: str) -> float | str | None:
    def parse(value: Any) -> float | str:
        return "auto" if str(value).strip().lower() == "auto" else positive(value)

    return option(None, f"The cost of {of}.  [default: -C, or else auto: --c1 / {divisor}]", parse, "auto|NUMBER")


@dataclass(kw_only=True, eq=False)
class Smile(InstanceLevel):
    """An SVM in which each positive bag has a likeliest witness, and its other instances count for both classes."""

    name: ClassVar[str] = "smile"
    default_cost: ClassVar[float] = 8.0
    default_gamma: ClassVar[str] = "3x"
    default_grid: ClassVar[Grid] = {
        "gamma": ["0.75x", "1.5x", "3x", "6x", "12x"],
        "C": [2, 8, 32],
        "c2": ["auto"],
        "c3": ["auto"],
        "c4": ["auto"],
    }
    paper_grid: ClassVar[Grid | None] = {
        "gamma": powers_of_two(-5, 5),
        "c1+c2": powers_of_two(-5, 5),
        "c3+c4": powers_of_two(-5, 5),
    }

    multiclass: str = choice(
        "one-vs-all", "Learn 3 or more classes one by one, or jointly as SMILE-M does.", "one-vs-all", "joint"
    )
    c1: float | None = option(
        None,
        "The cost of an error on a positive bag's likeliest witness.  [default: -C, or else 8]",
        positive,
        "NUMBER",
    )
    c2: float | str | None = _shared_cost("an ambiguous instance, as a positive", "mean bag size")
    c3: float | str | None = _shared_cost("an ambiguous instance, as a negative", "mean bag size")
    c4: float | str | None = _shared_cost(
        "a negative bag's instance", "sqrt(mean bag size), times the positive bags for each negative one"
    )
    similarity: str = choice("gaussian", "How instances are compared.", "gaussian", "cosine", "laplacian")
    init: str = choice(
        "auto",
        "The first candidates: by the paper's rule (similarity), at random (SMILE_R), or by a search for rare "
        "witnesses. With auto, small bags take the rule, and in large ones the inner folds choose.",
        *("auto", "similarity", "search", "random"),
    )
    prune: bool = option(False, "With --multiclass joint, drop the weights below their class's mean.")

    def conflicts(self) -> list[Conflict]:
        joint = self.multiclass == "joint"
        return [
            *super().conflicts(),
            Conflict(
                self.prune and not joint, ("prune", "multiclass"), "--prune is used only with --multiclass joint."
            ),
            Conflict(
                joint and self.c3 is not None,
                ("multiclass", "c3"),
                "--c3 is not used with --multiclass joint.",
            ),
            Conflict(
                joint and "multiclass" not in TASKS[self.task].offers,
                ("multiclass", "task"),
                f"--multiclass joint is not used with --task {self.task}.",
            ),
        ]

    @classmethod
    def settled_by(cls, names: set[str]) -> set[str]:
        return names.union(COSTS) if "C" in names else names

    def unused_options(self) -> set[str]:
        return super().unused_options() | ({"c3"} if self.multiclass == "joint" else set())

    def target_of(self, bags: Grouped) -> Target:
        target = super().target_of(bags)
        if self.multiclass == "joint" and target.outputs == 1:
            raise InputError(
                f"--multiclass joint needs three or more classes, and {bags.source} has two. Leave it out."
            )
        return target

    def searches(self, geometry: Geometry) -> bool:
        return self.init == "search" or (self.init == "auto" and geometry.bag_size >= LARGE_BAGS)

    @property
    def one_vs_all(self) -> bool:
        return self.multiclass != "joint"

    def starts_to_try(self, data: TrainingData) -> list[Options]:
        """The search finds rare witnesses, and misleads where they are common. Nothing but a trial tells which.

        Common witnesses are spread more widely, so the paper's rule gets a wider kernel.
        """
        if self.init != "auto" or data.bags.sizes.mean() < LARGE_BAGS:
            return [{}]
        wider = {"gamma": WIDE_GAMMA} if self.gamma == "auto" and self.kernel == "rbf" else {}
        return [{"init": "search"}, {"init": "similarity"} | wider]

    def most_features(self, target: Target) -> int | None:
        return (
            None
            if self.one_vs_all
            else int(np.clip(JOINT_UNKNOWNS // (target.outputs + 1), FEWEST_FEATURES, self.default_rank))
        )

    def costs(self, geometry: Geometry, task: Task) -> dict[str, float]:
        """A bag has one candidate and many other instances, which at equal costs would drown it.

        Ambiguous instances together cost as much as their candidate. Those of a negative bag cost more: their label
        is certain, and one of them on the wrong side is enough to get the bag wrong. Negative bags share that cost
        among them, so that however many they are, calling everything negative is no solution.
        """
        c1, size = self.c1 or self.cost, geometry.bag_size
        odds = task.weights[task.classes == 1].sum() / task.weights[task.classes != 1].sum()
        odds = odds if self.one_vs_all else 1 / task.classes.max()
        costs = {"c1": c1}
        for name, usual in (("c2", c1 / size), ("c3", c1 / size), ("c4", c1 * float(odds) / size**0.5)):
            given = getattr(self, name) or self.C or "auto"
            costs[name] = usual if given == "auto" else float(given)
        return costs

    def solve(self, space: Space, task: Task) -> Solved:
        kernels = (self.base_kernel(space.geometry),)
        gram = space.basis(kernels).gram
        tolerance = max(task.tolerance, ROUGH if space.size > SMALL else TOLERANCE)
        candidates = self.first_candidates(space, task)
        solution = gram.solve(self.dual(candidates), task.starts.get("first"), tolerance)
        task.starts.setdefault("first", solution)
        objective = [solution.objective]
        converged = True
        for _ in range(MAX_ITERATIONS):
            check_time()
            if not candidates.update(losses(solution.scores)):
                break
            trial = gram.solve(self.dual(candidates), solution, tolerance)
            if trial.objective > objective[-1]:  # (31) rules this out, but for solver tolerance and pruning
                break
            solution = trial
            objective.append(trial.objective)
            if (
                objective[-2] - objective[-1]
                <= (LEAST_GAIN_IN_A_TRIAL if task.is_trial else LEAST_GAIN) * objective[-2]
            ):
                break
        else:
            converged = False
        if tolerance != task.tolerance and space.rank is None:
            solution = min(solution, gram.solve(solution.dual, solution), key=lambda each: each.objective)
            objective[-1] = solution.objective
        return Solved(kernels, solution, objective, converged, params=self.costs(space.geometry, task))

    def first_candidates(self, space: Space, task: Task) -> Candidates:
        c1, c2, c3, c4 = self.costs(space.geometry, task).values()
        sizes, trained = np.diff(space.offsets), task.weights > 0
        scale = np.repeat(task.weights, sizes)
        if self.one_vs_all:
            open_bags = trained & (task.classes == 1)
            costs = Costs(np.array([c4, c1]), np.array([c3, c2]), scale, space.masses)
        else:
            count = int(task.classes.max()) + 1
            _check_joint_size(space, count)
            open_bags = trained
            costs = Costs(np.full(count, c1), np.full(count, c2), scale, space.masses, background=c4)
        similarity, own = similarity_gram(space, self.base_kernel(space.geometry), self.similarity)
        classes = np.repeat(task.classes, sizes)
        candidates = Candidates(similarity, own, space.offsets, np.flatnonzero(open_bags), classes, costs)
        if self.init == "random":
            return candidates.at_random(self.seed)
        if self.searches(space.geometry) and task.evidence is not None:
            return candidates.highest(task.evidence)
        return candidates.most_similar()

    def dual(self, candidates: Candidates) -> Dual:
        costs = candidates.costs(self.prune)
        if self.one_vs_all:
            return Dual(costs[:, 1].copy(), costs[:, 0].copy())
        # The background is a last class. It must beat every class but that of the instance's bag.
        dual = JointDual.of(np.pad(costs, [(0, 0), (0, 1)]))
        dual.negative[:, dual.directions[:, -1] != 0] = 2 * candidates.background_costs()
        return dual


def losses(scores: Array) -> Array:
    """The slack that each instance needs if it is held to each class: the constraints of (8) and (35).

    The joint machine's last output is the background, to which no instance is held in this way.
    """
    if scores.shape[1] == 1:
        return np.maximum(0, np.hstack([1 + scores, 1 - scores]))
    parts = (scores[part] for part in blocks(len(scores), scores.shape[1] ** 2))
    hinges = (np.maximum(0, 2 - part[:, :-1, None] + part[:, None, :]) for part in parts)
    return np.concatenate([each.sum(axis=2) - 2 for each in hinges])  # each class against itself comes to 2


def _check_joint_size(space: Space, classes: int) -> None:
    needed = BYTES_PER_JOINT_VARIABLE * space.size * classes * (classes + 1) / 2
    if needed > space.memory:
        raise InputError(
            f"--multiclass joint needs --memory {np.ceil(needed / 2**20):.0f}M for {space.size} instances in "
            f"{classes} classes. Raise it, or use --multiclass one-vs-all."
        )
