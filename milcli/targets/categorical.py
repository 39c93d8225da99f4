"""What classes and labels share: each output is the log-odds of a yes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.targets.calibration import Calibration, fit_sigmoids, sigmoid, softplus
from milcli.targets.metrics import Metrics, auc_beats_chance
from milcli.targets.target import Columns, Loss, Target


@dataclass(frozen=True)
class Categorical(Target):
    headline: ClassVar[str] = "auc"
    neutral: ClassVar[float] = 0.5

    def loss(self, logits: Array, y: Array, weights: Array) -> Loss:
        truth, counted = self.truth(y), weights[:, None] * self.known(y)
        losses = softplus(np.where(truth, -logits, logits))
        return Loss((counted * losses).sum(axis=1), counted * (sigmoid(logits) - truth))

    def errors(self, scores: Array, y: Array) -> Array:
        return ((self.truth(self.decide(scores)) != self.truth(y)) & self.known(y)).mean(axis=1)

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        by_output = self._balanced_by_output(y, weights) if balance else weights[:, None] * self.known(y)
        return fit_sigmoids(scores, self.truth(y), by_output)

    def class_weights(self, y: Array, weights: Array) -> Array:
        return self._balanced_by_output(y, weights).mean(axis=1)

    def _balanced_by_output(self, y: Array, weights: Array) -> Array:
        pairs = zip(self.truth(y).T, self.known(y).T, strict=True)
        return np.column_stack([balanced(truth.astype(int), weights * known) for truth, known in pairs])

    def expected(self, logits: Array) -> Array:
        return sigmoid(logits)

    def probabilities(self, logits: Array) -> Array:
        return self.expected(logits)

    def columns(self, scores: Array, logits: Array | None, keys: Callable[[int], Array], every_name: bool) -> Columns:
        chances = np.full((len(scores), len(self.names)), None) if logits is None else self.probabilities(logits)
        shown = {"probability": chances[np.arange(len(scores)), self._shown(scores)]}
        return shown | (by_name("probability", self.names, chances) if every_name else {})

    def _shown(self, scores: Array) -> Array | int:
        """Which of `names` each bag's `probability` is that of."""
        return scores.argmax(axis=1)

    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        return float(np.average(self.errors(scores, self.encode(bags)) == 0, weights=weights))

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        truth, known = self.truth(y), self.known(y)
        return auc_beats_chance(metrics["auc"], truth.sum(axis=0), (~truth & known).sum(axis=0))

    def ends(self, output: int = 0) -> tuple[str, str]:
        return self.output_names[output], f"not {self.output_names[output]}"

    def are_negative(self, scores: Array) -> Array:
        return scores.max(axis=1) <= 0

    def extremes(self, scores: Array) -> tuple[Array, str, str]:
        return self._certainty(scores), "Most certain", "Least certain"

    def _certainty(self, scores: Array) -> Array:
        """How far each bag is from another prediction."""
        return np.abs(scores).min(axis=1)


def by_name(prefix: str, names: tuple[str, ...], columns: Array) -> Columns:
    return {f"{prefix}_{name}": column for name, column in zip(names, columns.T, strict=True)}


def balanced(classes: Array, weights: Array) -> Array:
    """The weights, scaled so that each class has the same total, and all together the same as before."""
    totals = np.bincount(classes, weights)
    each = weights.sum() / max(np.count_nonzero(totals), 1)
    return weights * each / np.where(totals > 0, totals, 1)[classes]
