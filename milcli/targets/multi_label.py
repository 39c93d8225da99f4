"""Each bag has any number of labels."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.labels import LabelKey, LabelKind, label_key, sorted_labels
from milcli.errors import InputError, listed, warn
from milcli.targets.calibration import Calibration, fit_sigmoids, sigmoid
from milcli.targets.metrics import Metrics, mean_metrics, two_class_metrics
from milcli.targets.target import Target, auc_beats_chance, balanced

SEPARATOR = ";"


@dataclass(frozen=True)
class MultiLabel(Target):
    """`y` is (bags, labels), and True where a bag has a label. Each label has an output."""

    label_kind: ClassVar[LabelKind] = "list"
    task: ClassVar[str] = "multi-label"
    headline: ClassVar[str] = "auc"
    gate_metric: ClassVar[str] = "auc"
    takes_threshold: ClassVar[bool] = True

    @classmethod
    def of(cls, bags: Bags, positive_label: str | None) -> Target:
        assert bags.labels is not None
        if positive_label is not None:
            raise InputError("--positive-label is not used with --task multi-label. Leave it out.")
        spellings: dict[LabelKey, str] = {}
        for label in sorted({label for joined in set(bags.labels) for label in _split(joined)}):
            spellings.setdefault(label_key(label), label)
        if len(set(bags.labels)) < 2:
            raise InputError(
                f"{bags.source}: every bag has the same labels. Name the right columns with --label-column."
            )
        return cls(tuple(sorted_labels(spellings.values())))

    def encode(self, bags: Bags) -> Array:
        assert bags.labels is not None
        columns = {label_key(name): column for column, name in enumerate(self.names)}
        y = np.zeros((len(bags), len(self.names)), bool)
        unknown = set()
        for bag, joined in enumerate(bags.labels):
            for label in _split(joined):
                if label_key(label) in columns:
                    y[bag, columns[label_key(label)]] = True
                else:
                    unknown.add(label)
        if unknown:
            warn(f"{bags.source}: the model does not know {listed(sorted(unknown))}, which its figures leave out.")
        return y

    def truth(self, y: Array) -> Array:
        return y

    def strata(self, y: Array) -> Array:
        return np.column_stack([y, ~y.any(axis=1)])

    def class_weights(self, y: Array, weights: Array) -> Array:
        mean: Array = _balanced_by_label(y, weights).mean(axis=1)
        return mean

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        alike = np.broadcast_to(weights[:, None], y.shape)
        return fit_sigmoids(scores, y, _balanced_by_label(y, weights) if balance else alike)

    def expected(self, logits: Array) -> Array:
        return sigmoid(logits)

    def losses(self, logits: Array, y: Array) -> Array:
        losses: Array = np.logaddexp(0, np.where(y, -logits, logits)).sum(axis=1)
        return losses

    def decide(self, scores: Array) -> Array:
        return scores > 0

    def decode(self, y: Array) -> list[Any]:
        return [SEPARATOR.join(self.names[column] for column in np.flatnonzero(row)) for row in y]

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """`accuracy` is the share of bags whose labels are all right. The others are means over the labels."""
        wrong = self.decide(scores) != y
        present = [each for each, column in zip(self._by_label(scores, logits, y), y.T, strict=True) if column.any()]
        return {
            "accuracy": float(1 - wrong.any(axis=1).mean()),
            **mean_metrics(present or self._by_label(scores, logits, y)),
            "hamming_loss": float(wrong.mean()),
        }

    def details(self, scores: Array, logits: Array | None, y: Array) -> dict[str, Any]:
        each = zip(self.names, y.sum(axis=0).tolist(), self._by_label(scores, logits, y), strict=True)
        return {"labels": {name: {"bags": count, **metrics} for name, count, metrics in each}}

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        return auc_beats_chance(metrics["auc"], y)

    def _by_label(self, scores: Array, logits: Array | None, y: Array) -> list[Metrics]:
        ranking = scores if logits is None else logits
        return [two_class_metrics(*each) for each in zip(ranking.T, self.decide(scores).T, y.T, strict=True)]


def _split(joined: str) -> list[str]:
    return [label for part in joined.split(SEPARATOR) if (label := part.strip())]


def _balanced_by_label(y: Array, weights: Array) -> Array:
    return np.column_stack([balanced(column.astype(int), weights) for column in y.T])
