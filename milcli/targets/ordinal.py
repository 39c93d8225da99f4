"""Each bag has a grade: one of several classes that have an order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import label_key, sorted_labels, spelled
from milcli.errors import InputError, listed, quoted
from milcli.targets.calibration import sigmoid
from milcli.targets.classes import Classes
from milcli.targets.metrics import Metrics
from milcli.targets.target import Columns, Target

MOST_GRADES = 20  # more different numbers than this are measurements


@dataclass(frozen=True)
class Ordinal(Classes):
    """`y` is the position of each bag's grade, from the lowest.

    Each grade but the lowest has an output: the log-odds that a bag has that grade or a higher one (Frank and Hall,
    2001). So every method that can tell two classes apart can learn grades.
    """

    task: ClassVar[str] = "ordinal"
    headline: ClassVar[str] = "quadratic_kappa"
    offers: ClassVar[frozenset[str]] = frozenset({"probabilities", "class_weight", "grades"})

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        grades = sorted_labels(list(map(spelled, bags.bag_table["label"])))
        if any(isinstance(label_key(grade), str) for grade in grades):
            raise InputError(
                f"{bags.source}: the order of {listed(grades, MOST_GRADES)} is not known. "
                "List them from the lowest to the highest with --grades A,B,C."
            )
        if len(grades) > MOST_GRADES:
            raise InputError(f"{bags.source}: {len(grades)} labels are too many for grades. Use --task regression.")
        return cls.named(tuple(grades), bags)

    @classmethod
    def named(cls, names: tuple[str, ...], bags: Grouped) -> Target:
        target = cls(names)
        y = target._numbers(bags)
        if y.min() < 0:
            label = spelled(bags.bag_table["label"][y.argmin()])
            raise InputError(f"{bags.source}: the label {quoted(label)} is not among the --grades. Add it there.")
        if np.ptp(y) == 0:
            raise InputError(f"{bags.source}: every bag has the same grade. Name the right column with --label-column.")
        for end in (0, len(names) - 1):
            if end not in y:
                raise InputError(f"{bags.source}: no bag has the grade {quoted(names[end])}. Take it out of --grades.")
        return target

    @classmethod
    def restored(cls, names: tuple[str, ...], horizons: tuple[float, ...]) -> Target:
        return cls(names)

    @property
    def output_names(self) -> tuple[str, ...]:
        return tuple(f"{name}_or_higher" for name in self.names[1:])

    def truth(self, y: Array) -> Array:
        return y[:, None] > np.arange(self.outputs)

    def unlearnable(self, y: Array) -> str | None:
        return None if len(np.unique(y)) > 1 else "bags of another grade"

    def probabilities(self, logits: Array) -> Array:
        """The outputs are learned apart, and may cross. Sorted, they leave no grade a negative probability."""
        at_least = np.sort(sigmoid(logits), axis=1)[:, ::-1]
        return np.abs(np.diff(at_least, axis=1, prepend=1, append=0))

    def decide(self, scores: Array) -> Array:
        """The median grade."""
        return (scores > 0).sum(axis=1)

    def _shown(self, scores: Array) -> Array:
        return self.decide(scores)

    def columns(self, scores: Array, logits: Array | None, keys: Callable[[int], Array], every_name: bool) -> Columns:
        return super().columns(scores, logits, keys, True)

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """The AUC is the mean over the outputs."""
        of_classes = super().metrics(scores, logits, y)
        kappa = quadratic_kappa(self._confusion(self.decide(scores), y))
        return {self.headline: kappa} | {name: of_classes[name] for name in ("accuracy", "balanced_accuracy", "auc")}

    def ends(self, output: int = 0) -> tuple[str, str]:
        return "a higher grade", "a lower grade"


def quadratic_kappa(counts: Array) -> float | None:
    """Cohen's kappa of a confusion matrix, in which a mistake costs the square of the grades that it is off by."""
    actual, predicted = counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(actual) < 2:
        return None
    positions = np.arange(len(counts))
    costs = (positions[:, None] - positions) ** 2
    return float(1 - (costs * counts).sum() / (actual @ costs @ predicted / counts.sum()))
