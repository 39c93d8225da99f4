"""The options of every kernel machine, and how they lay the training data out."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from milcli.data.arrays import Array, Matrix
from milcli.data.statistics import Statistics, sparse_if_it_pays
from milcli.errors import InputError
from milcli.methods.method import Conflict, Learner
from milcli.methods.svm.space import Geometry, Space, suits_single
from milcli.methods.training_data import TrainingData
from milcli.model.kernel_machine import KernelMachine
from milcli.model.kernels import Kernel
from milcli.model.record import Options
from milcli.model.scorer import Scorer
from milcli.options import choice, number, option, positive, whole
from milcli.preprocessing.scaling import Scaling

FEWEST_FEATURES = 32
EXTREME_GAMMA = 1e12  # times too wide or too narrow


def bandwidth(value: Any) -> float | str:
    text = str(value).strip().lower()
    if text != "auto" and not 0 < number(text.removesuffix("x")) < np.inf:
        raise ValueError("auto, a number above 0, or a multiple of 1 / mean squared distance such as 2x")
    return text if text == "auto" or text.endswith("x") else number(text)


def absolute_gamma(gamma: float | str, mean_distance: float) -> float:
    absolute = float(gamma.removesuffix("x")) / mean_distance if isinstance(gamma, str) else gamma
    if not 1 / EXTREME_GAMMA < absolute * mean_distance < EXTREME_GAMMA:
        raise InputError(
            f"A gamma of {gamma} makes all instances look {'apart' if absolute * mean_distance > 1 else 'the same'}. "
            f"For this data, give --gamma a value near {1 / mean_distance:.2g}, or 1x."
        )
    return absolute


def powers_of_two(low: int, high: int, suffix: str = "") -> list[str]:
    return [f"{2.0**power:g}{suffix}" for power in range(low, high + 1)]


def path_option() -> str:
    paths = "auto", "exact", "low-rank"
    return choice("auto", "Use the exact kernel, or a low-rank approximation that suits large data.", *paths)


def rank_option() -> int | None:
    return option(None, "The size of the low-rank approximation.  [default: by the data]", whole(1), "N")


def solver_option() -> str:
    return option("decomposition", "The SVM's solver: ours, or one from qpsolvers, such as osqp.", metavar="NAME")


def path_conflicts(path: str, rank: int | None, solver: str) -> list[Conflict]:
    return [
        Conflict(rank is not None and path == "exact", ("rank", "path"), "--rank is not used with --path exact."),
        Conflict(
            solver != "decomposition" and (path == "low-rank" or (path == "auto" and rank is not None)),
            ("solver", "path", "rank"),
            "--solver is used only with --path exact. Leave it out, or leave out --rank and --path.",
        ),
    ]


@dataclass(kw_only=True, eq=False)
class Machine(Learner):
    """A method that is a kernel machine."""

    family: ClassVar[str] = "the SVMs: smile, mkmi-svm, mi-svm-bag, mi-svm-instance, set-kernel, embedding"
    default_cost: ClassVar[float]
    default_gamma: ClassVar[str]
    default_rank: ClassVar[int]
    largest_exact: ClassVar[int]  # distinct instances; past this the exact kernel costs more than it gains
    untunable: ClassVar[tuple[str, ...]] = ("multiclass", "path", "rank", "solver")
    warm_starts: ClassVar[bool] = True

    path: str = path_option()
    rank: int | None = rank_option()
    solver: str = solver_option()
    kernel: str = choice("auto", "The kernel between instances.", "auto", "rbf", "linear", "poly")
    gamma: float | str = option(
        "auto", "The kernel's bandwidth: absolute, or like 2x for 2 / mean squared distance.", bandwidth, "auto|NUMBER"
    )
    degree: int | None = option(None, "The degree of --kernel poly.  [default: 3]", whole(1, 1000), "N")
    C: float | None = option(
        None,
        "The cost of a training error; higher fits the training bags more closely.  [default: by method]",
        positive,
        "NUMBER",
        flag="-C",
    )

    def conflicts(self) -> list[Conflict]:
        return [
            *super().conflicts(),
            *path_conflicts(self.path, self.rank, self.solver),
            Conflict(
                self.kernel == "linear" and self.gamma != "auto",
                ("kernel", "gamma"),
                "--gamma is not used with --kernel linear.",
            ),
            Conflict(
                self.kernel != "poly" and self.degree is not None,
                ("kernel", "degree"),
                "--degree is used only with --kernel poly.",
            ),
        ]

    def unused_options(self) -> set[str]:
        return {"gamma"} if self.kernel == "linear" else set()

    def adapted(self, statistics: Statistics) -> Self:
        scale = self.scale
        if scale == "auto":
            scale = "none" if statistics.look_like_counts else "range"
        return replace(self, scale=scale, kernel="rbf" if self.kernel == "auto" else self.kernel)

    def joined(self, scorers: list[Scorer]) -> Scorer | None:
        """Machines on the same points with the same kernels need each kernel value only once."""
        machines = [scorer for scorer in scorers if isinstance(scorer, KernelMachine)]
        first = machines[0]
        if not all(each.kernels == first.kernels and _equal(each.points, first.points) for each in machines[1:]):
            return None
        coefficients = np.hstack([each.coefficients for each in machines])
        return replace(first, coefficients=coefficients, bias=np.hstack([each.bias for each in machines])).pruned()

    @property
    def cost(self) -> float:
        return self.C or self.default_cost

    def base_kernel(self, geometry: Geometry) -> Kernel:
        if self.kernel == "linear":
            return Kernel("linear", 1.0)
        gamma = absolute_gamma(self.default_gamma if self.gamma == "auto" else self.gamma, geometry.mean_distance())
        return Kernel(self.kernel, gamma, (self.degree or 3) if self.kernel == "poly" else 1)

    def learned(self, geometry: Geometry, rank: int | None) -> Options:
        """The values that the options come to on this data."""
        kernel = self.base_kernel(geometry)
        return {
            "gamma": None if kernel.family == "linear" else kernel.gamma,
            "degree": kernel.degree if kernel.family == "poly" else None,
            "C": self.cost,
            "path": "exact" if rank is None else "low-rank",
            "rank": rank,
        }

    def geometry(self, data: TrainingData) -> Geometry:
        scaling = Scaling.learn(self.scale, data.statistics)
        variances = (data.statistics.deviation * scaling.factor) ** 2
        if not 1e-30 < variances.sum() < 1e30:
            raise InputError(
                f"{data.bags.source}: the features are too large or too small to use unscaled. Use --scale range."
            )
        means = (data.statistics.mean - scaling.shift) * scaling.factor
        return Geometry(scaling, variances, means, data.bags.features, float(data.bags.sizes.mean()))

    def goes_exact(self, data: TrainingData, points: int) -> bool:
        """`points` is how many the kernel matrix would have."""
        if self.path == "exact" or self.solver != "decomposition":
            needed = 8 * 8 * len(data.bags.instances) * data.width
            if not data.complete and needed > data.memory:
                raise InputError(
                    f"--path exact needs --memory {np.ceil(needed / 2**20):.0f}M for this data. Raise it, or use "
                    "--path low-rank."
                )
            return True
        return self.path == "auto" and not self.rank and data.complete and points <= self.largest_exact

    def rank_for(self, rows: int, candidates: int, most: int | None = None) -> int:
        """For a matrix of low-rank features with this many rows, and landmarks from this many candidates."""
        affordable = int(self.memory_bytes / 4 / (4 * rows))
        usual = max(FEWEST_FEATURES, min(most or self.default_rank, affordable // 2))
        rank = min(candidates, self.rank or usual)
        if rank > 2 * affordable:
            raise InputError(
                f"{rank} low-rank features of {rows} rows need --memory {np.ceil(8 * rows * rank / 2**20):.0f}M. "
                "Raise --memory, or lower --rank."
            )
        return rank

    def space_of(self, points: Matrix, offsets: Array, geometry: Geometry, rank: int | None) -> Space:
        """In which every row is a point of its own, and stands for itself."""
        masses = np.ones(offsets[-1])
        return Space(points, None, offsets, masses, geometry, rank, self.solver, self.memory_bytes, self.seed)


def scaled(values: Matrix, geometry: Geometry, statistics: Statistics) -> Matrix:
    """In double precision, and sparse if that pays."""
    return sparse_if_it_pays(geometry.scaling(values.astype(float, copy=False)), statistics)


def for_scoring(points: Matrix, kernels: tuple[Kernel, ...], geometry: Geometry, data: TrainingData) -> Matrix:
    """Landmarks in single precision where data is large, which halves the time of every pass over such bags."""
    centred = geometry.mean_squared_length() < 1e4 * geometry.mean_distance()
    return points.astype(np.float32) if not data.complete and centred and suits_single(kernels, geometry) else points


def _equal(one: Matrix, other: Matrix) -> bool:
    return one is other or (one.shape == other.shape and not (one != other).sum())
