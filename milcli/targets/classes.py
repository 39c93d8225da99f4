"""Each bag has one class."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import finder, positive_of, sorted_labels
from milcli.errors import InputError, listed, quoted
from milcli.options import number
from milcli.targets.calibration import Calibration, fit_sigmoids, fit_softmax, log_softmax, sigmoid
from milcli.targets.metrics import Metrics, auc_beats_chance, mean_metrics, two_class_metrics
from milcli.targets.target import Target, balanced

FEWEST_BAGS_A_GRADE = 10  # on average, for many different numbers to be classes and not measurements


@dataclass(frozen=True)
class Classes(Target):
    """`y` is the number of each bag's class."""

    task: ClassVar[str] = "classification"
    headline: ClassVar[str] = "auc"
    exclusive: ClassVar[bool] = True

    @classmethod
    def restored(cls, names: tuple[str, ...], horizons: tuple[float, ...]) -> Target:
        if len(names) < 2:
            raise ValueError(names)
        return TwoClasses(names) if len(names) == 2 else ManyClasses(names)

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        assert bags.labels is not None
        labels = sorted_labels(bags.labels.tolist())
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
        assert bags.labels is not None
        find = finder(self.names)
        found = {label: find(label) for label in set(bags.labels)}
        y = np.array([found[label] for label in bags.labels])
        if y.min() < 0:
            bag = y.argmin()
            raise InputError(
                f"{bags.source}: bag {bags.ids[bag]!r} has the label {bags.labels[bag]!r}, and the model knows only "
                f"{listed(self.names, 20)}. Correct the label, or train a model that knows it."
            )
        return y

    def truth(self, y: Array) -> Array:
        return self.strata(y)[:, -self.outputs :]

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
        assert bags.labels is not None
        return float(np.average(self.decide(scores) == [*map(finder(self.names), bags.labels)], weights=weights))

    def details(self, scores: Array, logits: Array | None, forecasts: dict[str, Array], y: Array) -> dict[str, Any]:
        return {"classes": list(self.names), "confusion_matrix": self._confusion(self.decide(scores), y).tolist()}

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        positives = self.truth(y).sum(axis=0)
        return auc_beats_chance(metrics["auc"], positives, len(y) - positives)

    def _ranking(self, logits: Array) -> Array:
        return logits

    def _confusion(self, predicted: Array, y: Array) -> Array:
        """One row a true class, one column a predicted one."""
        count = len(self.names)
        return np.bincount(y * count + predicted, minlength=count**2).reshape(count, count)


@dataclass(frozen=True)
class TwoClasses(Classes):
    """The second class is the positive one, and the only one with an output."""

    takes_threshold: ClassVar[bool] = True

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names[1:]

    @property
    def positive_label(self) -> str:
        return self.names[1]

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_sigmoids(scores, self.truth(y), (balanced(y, weights) if balance else weights)[:, None])

    def expected(self, logits: Array) -> Array:
        return sigmoid(logits)

    def probabilities(self, logits: Array) -> Array:
        return sigmoid(np.hstack([-logits, logits]))

    def losses(self, logits: Array, y: Array) -> Array:
        return np.logaddexp(0, np.where(y == 1, -logits[:, 0], logits[:, 0]))

    def decide(self, scores: Array) -> Array:
        return (scores[:, 0] > 0).astype(int)


@dataclass(frozen=True)
class ManyClasses(Classes):
    """Each class has an output, and the highest wins."""

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_softmax(scores, y, balanced(y, weights) if balance else weights)

    def expected(self, logits: Array) -> Array:
        return np.exp(log_softmax(logits))

    def losses(self, logits: Array, y: Array) -> Array:
        return -log_softmax(logits)[np.arange(len(y)), y]

    def decide(self, scores: Array) -> Array:
        return scores.argmax(axis=1)

    def errors(self, scores: Array, y: Array) -> Array:
        wrong: Array = self.decide(scores) != y
        return wrong.astype(float)

    def _ranking(self, logits: Array) -> Array:
        return log_softmax(logits)


def _check_that_they_are_classes(labels: list[str], bags: Grouped) -> None:
    values = np.array([number(label) for label in labels])
    numeric = bool(np.isfinite(values).all())
    if joined := _lists_among(labels):
        raise InputError(
            f"{bags.source}: the label {quoted(joined[0])} looks like several labels. Use --task multi-label, with ; "
            "between them, or rename it if it is one class."
        )
    fractions = numeric and (values % 1).any() and len(labels) > max(4, len(bags) / FEWEST_BAGS_A_GRADE)
    if fractions or len(labels) > max(20, len(bags) / (FEWEST_BAGS_A_GRADE if numeric else 2)):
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
