"""What every kind of target can do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import LabelKind
from milcli.targets.calibration import Calibration
from milcli.targets.metrics import Metrics


@dataclass(frozen=True)
class Target(ABC):
    """All that depends on the task.

    `y` is what `encode` gives, with one row a bag. `scores` are (bags, outputs), and `logits` are calibrated scores.
    """

    label_kind: ClassVar[LabelKind] = "class"  # how reading takes its labels
    task: ClassVar[str]
    headline: ClassVar[str]  # the metric by which models are judged and compared
    numeric: ClassVar[bool] = False  # whether `truth` holds numbers, and not True and False
    exclusive: ClassVar[bool] = False  # whether each bag has just one of `names`
    takes_threshold: ClassVar[bool] = False  # whether each output is a decision of its own

    names: tuple[str, ...]  # of the classes or the labels
    horizons: tuple[float, ...] = ()  # the times at which survival is predicted

    @classmethod
    def restored(cls, names: tuple[str, ...], horizons: tuple[float, ...]) -> "Target":
        """The target of a saved model, or a ValueError if there can be no such target."""
        return cls(names, horizons)

    @classmethod
    @abstractmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> "Target":
        """The target that these bags' labels make, or an InputError."""

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.names

    @property
    def outputs(self) -> int:
        return len(self.output_names)

    @property
    def positive_label(self) -> str | None:
        """The class whose bags hold the witnesses, if there is just one."""
        return None

    # Labels

    @abstractmethod
    def encode(self, bags: Grouped) -> Array:
        """The bags' labels as `y`."""

    @abstractmethod
    def truth(self, y: Array) -> Array:
        """What each output should find, (bags, outputs): True or False, or else a number."""

    def known(self, y: Array) -> Array:
        """False where a bag's label says nothing of an output, (bags, outputs)."""
        return np.ones((len(y), self.outputs), bool)

    @abstractmethod
    def strata(self, y: Array) -> Array:
        """True where a bag is in a stratum, (bags, strata). Folds get equal shares of each."""

    def counts(self, y: Array) -> dict[str, int]:
        """How many bags have each of `names`."""
        return dict(zip(self.names, self.strata(y).sum(axis=0).tolist(), strict=False))

    def unlearnable(self, y: Array) -> str | None:
        """What a model needs, and bags with these labels lack."""
        return None if len(y) > 1 else "bags"

    # Learning

    @abstractmethod
    def losses(self, logits: Array, y: Array) -> Array:
        """Each bag's part of the negative log-likelihood of this batch of bags, (bags,)."""

    def gradient(self, logits: Array, y: Array) -> Array:
        """The gradient of the sum of `losses`, (bags, outputs)."""
        return (self.expected(logits) - self.truth(y)) * self.known(y)

    def errors(self, scores: Array, y: Array) -> Array:
        """Each bag's loss where the scores are not calibrated, (bags,)."""
        if self.numeric:
            return self.losses(scores, y)
        wrong: Array = (self.truth(self.decide(scores)) != self.truth(y)) & self.known(y)
        return wrong.mean(axis=1)

    def class_weights(self, y: Array, weights: Array) -> Array:
        """These weights, (bags,), changed so that rare classes count as much as common ones."""
        return weights

    def prior_shift(self, y: Array, before: Array, after: Array) -> Array:
        """What to add to each output's logits when the bags' weights change so: (outputs,)."""
        if self.numeric:
            return np.zeros(self.outputs)
        positive, negative = self.truth(y), ~self.truth(y) & self.known(y)
        then, now = (np.log((each @ positive + 0.5) / (each @ negative + 0.5)) for each in (before, after))
        return now - then

    @abstractmethod
    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        """Fit logits to out-of-fold scores. With `balance`, classes count the same."""

    def fit_forecast(self, logits: Array, y: Array) -> Array:
        """The numbers that `forecasts` needs, from out-of-fold logits."""
        return np.zeros(0)

    # Predicting

    def expected(self, logits: Array) -> Array:
        """The mean of `truth` that the logits imply."""
        return logits

    def probabilities(self, logits: Array) -> Array | None:
        """One column for each of `names`, if there are any."""
        return None if self.numeric else self.expected(logits)

    def forecasts(self, logits: Array, fitted: Array) -> dict[str, Array]:
        """The further columns of a prediction, each (bags,)."""
        return {}

    def decide(self, scores: Array) -> Array:
        """The predictions, which `decode` reads."""
        return scores[:, 0]

    def decode(self, predictions: Array) -> list[Any]:
        """The predictions as users read them: text, or numbers."""
        return list(predictions.tolist())

    # Judging

    @abstractmethod
    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        """The main metrics. `scores` decide, and `logits` rank if there are any."""

    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        """The one number that scikit-learn expects of an estimator."""
        return float(np.average(self.errors(scores, self.encode(bags)) == 0, weights=weights))

    def details(self, scores: Array, logits: Array | None, forecasts: dict[str, Array], y: Array) -> dict[str, Any]:
        """What an evaluation gives besides the main metrics."""
        return {}

    @abstractmethod
    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        """Whether scores that know nothing would reach these metrics less than once in twenty times."""


def balanced(classes: Array, weights: Array) -> Array:
    """The weights, scaled so that each class has the same total, and all together the same as before."""
    totals = np.bincount(classes, weights)
    each = weights.sum() / max(np.count_nonzero(totals), 1)
    return weights * each / np.where(totals > 0, totals, 1)[classes]
