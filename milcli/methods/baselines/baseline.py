"""What the baselines share: two classes, and every instance in one dense matrix."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import ClassVar, NamedTuple, Self

import numpy as np

from milcli.data.arrays import Array, blocks, dense, offsets_of, segment_rows
from milcli.data.dataset import Grouped
from milcli.data.statistics import Statistics
from milcli.errors import InputError
from milcli.methods.method import CLASSES_AND_LABELS, Fit, Learner, Plan, Prepared
from milcli.methods.training_data import TrainingData
from milcli.model.record import Options
from milcli.model.scorer import Scorer
from milcli.preprocessing.scaling import Scaling
from milcli.targets import Target, balanced

MOST_VALUES = 1 << 24  # each step of a search reads them all
MOST_INSTANCES = 250_000
BYTES_A_VALUE = 64  # of --memory; with that, the sample of the training data has every instance
OTHERS = "--method trees, attention, set-kernel or smile, which take large data"


@dataclass(frozen=True, eq=False)
class LabelledBags:
    """The bags that one fit learns from. Held-out bags are not among them."""

    values: Array  # (instances, columns): centred, and with a mean variance of 1
    offsets: Array  # (bags + 1,)
    positive: Array  # (bags,)
    weights: Array  # (bags,): all above 0
    blank: Array | None = None  # (columns,): where the features are counts, the values of an instance that has none

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Array:
        """Each instance's bag."""
        return self.spread(np.arange(len(self.sizes)))

    def spread(self, of_bags: Array) -> Array:
        """For each instance, its bag's value."""
        return np.repeat(of_bags, self.sizes, axis=0)

    def take(self, chosen: Array) -> Self:
        """The bags at these positions."""
        values = self.values[segment_rows(self.offsets, chosen)]
        return type(self)(
            values, offsets_of(self.sizes[chosen]), self.positive[chosen], self.weights[chosen], self.blank
        )

    def reduced_to(self, rows: Array) -> Self:
        """With one instance for each bag."""
        return replace(self, values=self.values[rows], offsets=np.arange(len(rows) + 1))


class Learned(NamedTuple):
    scorer: Scorer
    params: Options


@dataclass(kw_only=True, eq=False)
class Baseline(Learner):
    tasks: ClassVar[tuple[str, ...]] = CLASSES_AND_LABELS
    needs_positive_label: ClassVar[bool] = True
    most_bags: ClassVar[int] = MOST_INSTANCES

    @abstractmethod
    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        """The bags have both classes, and `scaling` has already been applied to them."""

    @property
    def one_vs_all(self) -> bool:
        return True

    def adapted(self, statistics: Statistics) -> Self:
        if self.scale != "auto":
            return self
        return replace(self, scale="none" if statistics.look_like_counts else "standard")

    def target_of(self, bags: Grouped) -> Target:
        self._check_size(bags)  # before anything reads the values
        return super().target_of(bags)

    def plan(self, data: TrainingData, target: Target) -> Plan:
        self._check_size(data.bags)
        return super().plan(data, target)

    def prepare(self, data: TrainingData, target: Target) -> Prepared:
        scaling = _centred(self.scale, data.statistics)
        values = data.kept(("baseline", self.scale), partial(_scaled_values, data, scaling))
        return _Prepared(self, data, scaling, values).fit

    def _check_size(self, bags: Grouped) -> None:
        instances, width = bags.instances.shape
        too_large = f"{bags.source} is too large for {self.name}"
        limits = {
            "bags": (len(bags), self.most_bags),
            "instances": (instances, MOST_INSTANCES),
            "values, counting zeros": (instances * width, MOST_VALUES),
        }
        for what, (count, most) in limits.items():
            if count > most:
                raise InputError(f"{too_large}: it has {count:,} {what}, and {most:,} is the most. Use {OTHERS}.")
        needed = BYTES_A_VALUE * instances * width
        if needed > self.memory_bytes:
            raise InputError(f"{too_large} without --memory {np.ceil(needed / 2**20):.0f}M. Raise it, or use {OTHERS}.")


@dataclass(frozen=True, eq=False)
class _Prepared:
    method: Baseline
    data: TrainingData
    scaling: Scaling
    values: Array

    def fit(self, y: Array, weights: Array) -> Fit:
        if self.method.balances_classes:
            weights = balanced(y, weights)
        blank = self.scaling(np.zeros(self.data.width)) if self.data.statistics.look_like_counts else None
        everything = LabelledBags(self.values, self.data.bags.offsets, y == 1, weights, blank)
        learned = self.method.learn(everything.take(np.flatnonzero(weights)), self.scaling)
        return Fit(learned.scorer, self.data.score(learned.scorer, np.flatnonzero(weights == 0)), learned.params)


def _centred(kind: str, statistics: Statistics) -> Scaling:
    """Keeps the features' relative sizes under that kind of scaling, and gives the constants of a search one unit."""
    factor = Scaling.learn(kind, statistics).factor
    deviations = (statistics.deviation * factor)[statistics.deviation > 0]
    largest = deviations.max()
    unit = largest * np.sqrt(np.mean((deviations / largest) ** 2))
    return Scaling(statistics.mean, factor * (statistics.deviation > 0) / unit)


def _scaled_values(data: TrainingData, scaling: Scaling) -> Array:
    """Dense, and in single precision."""
    instances = data.bags.instances
    values = np.empty(instances.shape, np.float32)
    for part in blocks(*instances.shape):
        rows = instances.take(np.arange(part.start, part.stop))
        values[part] = scaling(dense(rows).astype(float))
    return values


def minimise(loss: Callable[[Array], tuple[float, Array]], start: Array, steps: int) -> tuple[Array, float]:
    """Where L-BFGS has come to after at most so many steps, and the loss there. `loss` gives its gradient too."""
    from scipy import optimize

    options = {"maxiter": steps, "ftol": 1e-5}
    result = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
    return result.x, float(result.fun)
