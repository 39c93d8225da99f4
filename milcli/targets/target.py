"""What every kind of target can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.labels import LabelKind
from milcli.targets.calibration import Calibration
from milcli.targets.metrics import Metrics


@dataclass(frozen=True)
class Target(ABC):
    """All that depends on the kind of label.

    `y` is what `encode` gives, with one row a bag. `scores` are (bags, outputs), and `logits` are calibrated scores.
    """

    label_kind: ClassVar[LabelKind] = "class"  # how reading takes its labels
    task: ClassVar[str]
    headline: ClassVar[str]  # the figure that says best whether there is anything to the scores
    gate_metric: ClassVar[str]  # what the gate measures unless it is told otherwise
    takes_threshold: ClassVar[bool] = False
    numeric: ClassVar[bool] = False  # whether `truth` holds numbers, and not True and False

    names: tuple[str, ...]  # of the classes or the labels

    @classmethod
    def named(cls, names: tuple[str, ...]) -> "Target":
        """The target of a saved model. A ValueError if there is none with these names."""
        return cls(names)

    @classmethod
    @abstractmethod
    def of(cls, bags: Bags, positive_label: str | None) -> "Target":
        """The target that these labels make, or an InputError."""

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def outputs(self) -> int:
        return len(self.output_names)

    @abstractmethod
    def encode(self, bags: Bags) -> Array:
        """Their labels as `y`."""

    @abstractmethod
    def truth(self, y: Array) -> Array:
        """What each output should find, (bags, outputs): True or False, or else the number."""

    def known(self, y: Array) -> Array:
        """False where a bag's label says nothing of an output, (bags, outputs)."""
        return np.ones((len(y), self.outputs), bool)

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """True where a bag is in a stratum, (bags, strata). Folds get equal shares of each."""

    def unlearnable(self, y: Array) -> str | None:
        """What a model needs, and bags with these labels lack."""
        return None if len(y) > 1 else "bags"

    def class_weights(self, y: Array, weights: Array) -> Array:
        """These weights, (bags,), changed so that rare classes count as much as common ones."""
        return weights

    def prior_shift(self, y: Array, before: Array, after: Array) -> Array:
        """What to add to each output's log-odds when the bags' weights change so: (outputs,)."""

        def logit(weights: Array) -> Array:
            wanted = self.truth(y)
            logits: Array = np.log((weights @ wanted + 0.5) / (weights @ ~wanted + 0.5))
            return logits

        shift: Array = logit(after) - logit(before)
        return shift

    @abstractmethod
    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        """Fit to out-of-fold scores. With `balance`, classes count the same."""

    @abstractmethod
    def expected(self, logits: Array) -> Array:
        """The mean of `wanted` that they imply."""

    @abstractmethod
    def losses(self, logits: Array, y: Array) -> Array:
        """Each bag's negative log-likelihood, (bags,)."""

    def gradient(self, logits: Array, y: Array) -> Array:
        """Of `losses`, (bags, outputs)."""
        residuals: Array = self.expected(logits) - self.truth(y)
        return residuals

    def errors(self, scores: Array, y: Array) -> Array:
        """Each bag's loss where the scores are not calibrated, (bags,)."""
        wrong: Array = self.truth(self.decide(scores)) != self.truth(y)
        shares: Array = wrong.mean(axis=1)
        return shares

    def probabilities(self, logits: Array) -> Array | None:
        """One column for each of `names`."""
        return self.expected(logits)

    def margin(self, logits: Array, y: Array) -> float | None:
        """Half the width of a prediction interval, where predictions have one."""
        return None

    @abstractmethod
    def decide(self, scores: Array) -> Array:
        """The predictions, as `y`."""

    def certainty(self, scores: Array) -> Array:
        """How far each bag is from another prediction, (bags,)."""
        nearest: Array = np.abs(scores).min(axis=1)
        return nearest

    def constant_scores(self, y: Array) -> Array:
        """Those that are right most often if every bag gets the same, (outputs,)."""
        majority: Array = self.truth(y).mean(axis=0) - 0.5
        return majority

    @abstractmethod
    def decode(self, y: Array) -> list[Any]:
        """As users read them: text, or numbers."""

    @abstractmethod
    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """The main figures. `scores` decide, and `logits` rank if there are any."""

    def details(self, scores: Array, logits: Array | None, y: Array) -> dict[str, Any]:
        """What an evaluation gives besides."""
        return {}

    @abstractmethod
    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        """Whether scores that know nothing would reach these figures less than once in twenty times."""

    def counts(self, y: Array) -> dict[str, int]:
        """How many bags have each of `names`."""
        return dict(zip(self.names, self.strata(y).sum(axis=0).tolist(), strict=False))


def balanced(classes: Array, weights: Array) -> Array:
    """The weights, scaled so that each class has the same total, and all together the same as before."""
    totals = np.bincount(classes, weights)
    each = weights.sum() / np.count_nonzero(totals)
    scaled: Array = weights * each / np.where(totals > 0, totals, 1)[classes]
    return scaled


def auc_beats_chance(auc: float | None, wanted: Array) -> bool:
    """For the mean AUC of the outputs. Folds share their training bags, which about doubles its variance."""
    positives = wanted.sum(axis=0)
    pairs = positives * (len(wanted) - positives)
    variances = (len(wanted) + 1) / (12 * pairs[pairs > 0])
    return auc is not None and bool(auc - 0.5 > 1.645 * np.sqrt(2 * variances.sum()) / len(variances))
