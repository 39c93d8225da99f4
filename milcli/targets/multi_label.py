"""Each bag has any number of labels."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import LabelKind, finder, sorted_labels, usual_spellings
from milcli.errors import InputError, listed, warn
from milcli.targets.calibration import Calibration, fit_sigmoids, sigmoid
from milcli.targets.metrics import Metrics, auc_beats_chance, mean_metrics, two_class_metrics
from milcli.targets.target import Target, balanced

SEPARATOR = ";"


@dataclass(frozen=True)
class MultiLabel(Target):
    """`y` is (bags, labels), with 1 where a bag has a label, 0 where it has not, and -1 where that is unknown."""

    label_kind: ClassVar[LabelKind] = "list"
    task: ClassVar[str] = "multi-label"
    headline: ClassVar[str] = "auc"
    takes_threshold: ClassVar[bool] = True

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        assert bags.labels is not None
        spellings = usual_spellings(sorted({label for joined in set(bags.labels) for label in _split(joined)}))
        if len(set(bags.labels)) < 2:
            raise InputError(
                f"{bags.source}: every bag has the same labels. Name the right columns with --label-column."
            )
        return cls(tuple(sorted_labels(spellings.values())))

    def encode(self, bags: Grouped) -> Array:
        assert bags.labels is not None
        find, y, unknown = finder(self.names), np.zeros((len(bags), len(self.names)), np.int8), set()
        for value, lists in ((-1, () if bags.untested is None else bags.untested), (1, bags.labels)):
            for bag, joined in enumerate(lists):
                for label in _split(joined):
                    if (column := find(label)) >= 0:
                        y[bag, column] = value
                    elif value == 1:
                        unknown.add(label)
        if unknown:
            warn(f"{bags.source}: the model does not know {listed(sorted(unknown))}, which its metrics leave out.")
        return y

    def truth(self, y: Array) -> Array:
        return y > 0

    def known(self, y: Array) -> Array:
        return y >= 0

    def strata(self, y: Array) -> Array:
        return np.column_stack([y > 0, (y <= 0).all(axis=1)])

    def class_weights(self, y: Array, weights: Array) -> Array:
        return _balanced_by_label(y, weights).mean(axis=1)

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_sigmoids(scores, y > 0, _balanced_by_label(y, weights) if balance else weights[:, None] * (y >= 0))

    def expected(self, logits: Array) -> Array:
        return sigmoid(logits)

    def losses(self, logits: Array, y: Array) -> Array:
        return np.logaddexp(0, np.where(y > 0, -logits, logits)).sum(axis=1, where=y >= 0)

    def decide(self, scores: Array) -> Array:
        return scores > 0

    def decode(self, predictions: Array) -> list[Any]:
        return [SEPARATOR.join(self.names[column] for column in np.flatnonzero(row > 0)) for row in predictions]

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """`accuracy` is the share of bags whose known labels are all right. The others are means over the labels."""
        wrong = (self.decide(scores) != (y > 0)) & (y >= 0)
        by_label = self._by_label(scores, logits, y)
        present = [each for each, column in zip(by_label, y.T, strict=True) if (column > 0).any()]
        return {
            "accuracy": float(1 - wrong.any(axis=1).mean()),
            **mean_metrics(present or by_label),
            "hamming_loss": float(wrong.sum() / max((y >= 0).sum(), 1)),
        }

    def details(self, scores: Array, logits: Array | None, forecasts: dict[str, Array], y: Array) -> dict[str, Any]:
        each = zip(self.counts(y).items(), self._by_label(scores, logits, y), strict=True)
        return {"labels": {name: {"bags": count, **metrics} for (name, count), metrics in each}}

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        return auc_beats_chance(metrics["auc"], (y > 0).sum(axis=0), (y == 0).sum(axis=0))

    def _by_label(self, scores: Array, logits: Array | None, y: Array) -> list[Metrics]:
        columns = zip((scores if logits is None else logits).T, self.decide(scores).T, y.T, (y >= 0).T, strict=True)
        return [two_class_metrics(rank[known], flag[known], has[known] > 0) for rank, flag, has, known in columns]


def _split(joined: str) -> list[str]:
    return [label for part in joined.split(SEPARATOR) if (label := part.strip())]


def _balanced_by_label(y: Array, weights: Array) -> Array:
    return np.column_stack([balanced((column > 0).astype(int), weights * (column >= 0)) for column in y.T])
