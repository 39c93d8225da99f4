"""Each bag has one class."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import finder, positive_of, sorted_labels, spelled
from milcli.errors import InputError, listed, quoted
from milcli.options import number
from milcli.targets.calibration import Calibration, fit_softmax, log_softmax, sigmoid
from milcli.targets.categorical import Categorical, balanced
from milcli.targets.metrics import Metrics, mean_metrics, two_class_metrics
from milcli.targets.target import Loss, Target

FEWEST_BAGS_PER_CLASS = 10  # on average, for many different numbers to be classes and not measurements


@dataclass(frozen=True)
class Classes(Categorical):
    """`y` is the number of each bag's class."""

    task: ClassVar[str] = "classification"
    outcomes: ClassVar[Mapping[str, str]] = {"label": "class"}
    offers: ClassVar[frozenset[str]] = frozenset(
        {"probabilities", "class_weight", "threshold", "positive_label", "label_noise", "multiclass"}
    )

    @classmethod
    def restored(cls, names: tuple[str, ...], horizons: tuple[float, ...]) -> Target:
        if len(names) < 2:
            raise ValueError(names)
        return TwoClasses(names) if len(names) == 2 else ManyClasses(names)

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        labels = sorted_labels(_labels(bags))
        if len(labels) < 2:
            raise InputError(
                f"{bags.source}: only one class: every bag has the label "
                f"{labels[0]!r}. Add bags of another class, or name the right column with --label-column."
            )
        _check_that_they_are_classes(labels, bags)
        if len(labels) == 2:
            first_is_positive = positive_of(labels, positive_label) == labels[0]
            return TwoClasses(tuple(reversed(labels) if first_is_positive else labels))
        if positive_label is not None:
            raise InputError(f"--positive-label is for two classes, and {bags.source} has {len(labels)}. Leave it out.")
        return ManyClasses(tuple(labels))

    def encode(self, bags: Grouped) -> Array:
        """Labels match in any spelling."""
        y = self._numbers(bags)
        if y.min() < 0:
            bag = y.argmin()
            raise InputError(
                f"{bags.source}: bag {bags.ids[bag]!r} has the label {_labels(bags)[bag]!r}, and the model knows only "
                f"{listed(self.names, 20)}. Correct the label, or train a model that knows it."
            )
        return y

    def _numbers(self, bags: Grouped) -> Array:
        return np.fromiter(map(cache(finder(self.names)), _labels(bags)), int)

    def truth(self, y: Array) -> Array:
        return y[:, None] == np.arange(len(self.names))[-self.outputs :]

    def strata(self, y: Array) -> Array:
        return y[:, None] == np.arange(len(self.names))

    def unlearnable(self, y: Array) -> str | None:
        absent = [name for name, count in self.counts(y).items() if not count]
        return f"bags labelled {absent[0]!r}" if absent else None

    def class_weights(self, y: Array, weights: Array) -> Array:
        return balanced(y, weights)

    def decode(self, predictions: Array) -> list[Any]:
        return [self.names[number] for number in predictions]

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """With more than two classes, all but the accuracies are means over the classes, each against the rest."""
        predicted = self.decide(scores)
        counts = self._confusion(predicted, y)
        right, actual = counts.diagonal(), counts.sum(axis=1)
        recalls = right[actual > 0] / actual[actual > 0]
        ranking = scores if logits is None else self._ranking(logits)
        columns = zip(ranking.T, self.truth(predicted).T, self.truth(y).T, strict=True)
        return {
            "accuracy": float(right.sum() / len(y)),
            "balanced_accuracy": float(recalls.mean()) if len(recalls) > 1 else None,
            **mean_metrics([two_class_metrics(*each) for each in columns]),
        }

    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        """A label that the model does not know counts as a mistake."""
        return float(np.average(self.decide(scores) == self._numbers(bags), weights=weights))

    def details(self, scores: Array, logits: Array | None, forecasts: dict[str, Array], y: Array) -> dict[str, Any]:
        return {"classes": list(self.names), "confusion_matrix": self._confusion(self.decide(scores), y).tolist()}

    def _ranking(self, logits: Array) -> Array:
        return logits

    def _confusion(self, predicted: Array, y: Array) -> Array:
        """One row per true class, one column per predicted one."""
        count = len(self.names)
        return np.bincount(y * count + predicted, minlength=count**2).reshape(count, count)


@dataclass(frozen=True)
class TwoClasses(Classes):
    """The second class is the positive one, and the only one with an output."""

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names[1:]

    @property
    def positive_label(self) -> str:
        return self.names[1]

    def probabilities(self, logits: Array) -> Array:
        return sigmoid(np.hstack([-logits, logits]))

    def _shown(self, scores: Array) -> int:
        return 1

    def ends(self, output: int = 0) -> tuple[str, str]:
        return self.names[1], self.names[0]

    def decide(self, scores: Array) -> Array:
        return (scores[:, 0] > 0).astype(int)


@dataclass(frozen=True)
class ManyClasses(Classes):
    """Each class has an output, and the highest wins."""

    offers: ClassVar[frozenset[str]] = Classes.offers - {"threshold"}

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_softmax(scores, y, balanced(y, weights) if balance else weights)

    def expected(self, logits: Array) -> Array:
        return np.exp(log_softmax(logits))

    def loss(self, logits: Array, y: Array, weights: Array) -> Loss:
        logs = log_softmax(logits)
        return Loss(-weights * logs[np.arange(len(y)), y], weights[:, None] * (np.exp(logs) - self.truth(y)))

    def decide(self, scores: Array) -> Array:
        return scores.argmax(axis=1)

    def errors(self, scores: Array, y: Array) -> Array:
        wrong: Array = self.decide(scores) != y
        return wrong.astype(float)

    def are_negative(self, scores: Array) -> Array:
        return np.zeros(len(scores), bool)

    def _ranking(self, logits: Array) -> Array:
        return log_softmax(logits)

    def _certainty(self, scores: Array) -> Array:
        return np.diff(np.sort(scores, axis=1)[:, -2:])[:, 0]


def _labels(bags: Grouped) -> list[str]:
    return list(map(spelled, bags.bag_table["label"]))


def _check_that_they_are_classes(labels: list[str], bags: Grouped) -> None:
    values = np.array([number(label) for label in labels])
    numeric = bool(np.isfinite(values).all())
    if joined := _lists_among(labels):
        raise InputError(
            f"{bags.source}: the label {quoted(joined[0])} looks like several labels. Use --task multi-label, with ; "
            "between them, or rename it if it is one class."
        )
    fractions = numeric and (values % 1).any() and len(labels) > max(4, len(bags) / FEWEST_BAGS_PER_CLASS)
    if fractions or len(labels) > max(20, len(bags) / (FEWEST_BAGS_PER_CLASS if numeric else 2)):
        advice = "Use --task regression" if numeric else "Bin them"
        raise InputError(
            f"{bags.source}: {len(bags)} bags have {len(labels)} different labels, which look like measurements or "
            f"ids, not classes. {advice}, or name the right column with --label-column."
        )


def _lists_among(labels: list[str]) -> list[str]:
    """Those with a semicolon, and those that join other labels with a comma or a bar."""
    known = set(labels)

    def joins_others(label: str, mark: str) -> bool:
        return mark in label and all(part.strip() in known for part in label.split(mark))

    return [label for label in labels if ";" in label or any(joins_others(label, mark) for mark in ",|")]
