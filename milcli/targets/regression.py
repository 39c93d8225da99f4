"""Each bag has a number."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.labels import LabelKind
from milcli.errors import InputError
from milcli.options import number
from milcli.targets.calibration import Calibration, fit_line
from milcli.targets.metrics import Metrics, ranks, spearman
from milcli.targets.target import Target

COVERAGE = 0.9  # of a prediction interval
STRATA = 5
LARGEST = 1e100  # sums of squares must stay finite


@dataclass(frozen=True)
class Regression(Target):
    """`y` is the number, and the one output predicts it."""

    label_kind: ClassVar[LabelKind] = "number"
    task: ClassVar[str] = "regression"
    headline: ClassVar[str] = "r2"
    gate_metric: ClassVar[str] = "r2"
    numeric: ClassVar[bool] = True

    @classmethod
    def of(cls, bags: Bags, positive_label: str | None) -> Target:
        if positive_label is not None:
            raise InputError("--positive-label is not used with --task regression. Leave it out.")
        target = cls(())
        if np.ptp(target.encode(bags)) == 0:
            raise InputError(f"{bags.source}: every bag has the same label. Name the right column with --label-column.")
        return target

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("value",)

    def encode(self, bags: Bags) -> Array:
        assert bags.labels is not None
        y = np.array([number(label) for label in bags.labels])
        for bag in np.flatnonzero(~(np.abs(y) <= LARGEST))[:1]:
            raise InputError(
                f"{bags.place(bags.offsets[bag])}: the label is {bags.labels[bag]!r}, and --task regression needs a "
                "finite number. Correct it."
            )
        return y

    def truth(self, y: Array) -> Array:
        return y[:, None]

    def strata(self, y: Array) -> Array:
        members: Array = (STRATA * (ranks(y) - 1) // len(y))[:, None] == np.arange(STRATA)
        return members

    def prior_shift(self, y: Array, before: Array, after: Array) -> Array:
        return np.zeros(1)

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_line(scores, y, weights)

    def expected(self, logits: Array) -> Array:
        return logits

    def losses(self, logits: Array, y: Array) -> Array:
        """Under a normal error with the variance of the labels."""
        losses: Array = (logits[:, 0] - y) ** 2 / (2 * (y.var() or 1))
        return losses

    def gradient(self, logits: Array, y: Array) -> Array:
        scaled: Array = super().gradient(logits, y) / (y.var() or 1)
        return scaled

    def errors(self, scores: Array, y: Array) -> Array:
        return self.losses(scores, y)

    def probabilities(self, logits: Array) -> None:
        return None

    def margin(self, logits: Array, y: Array) -> float:
        """The conformal quantile of the residuals."""
        residuals = np.sort(np.abs(logits[:, 0] - y))
        rank = int(np.ceil(COVERAGE * (len(y) + 1)))
        return float(residuals[min(rank, len(y)) - 1])

    def decide(self, scores: Array) -> Array:
        return scores[:, 0]

    def certainty(self, scores: Array) -> Array:
        """A number is never in doubt between two answers. The unusual ones stand in for the certain."""
        distances: Array = np.abs(scores[:, 0] - np.median(scores))
        return distances

    def constant_scores(self, y: Array) -> Array:
        return np.array([y.mean()])

    def decode(self, y: Array) -> list[Any]:
        return list(y.tolist())

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        residuals = scores[:, 0] - y
        return {
            "r2": float(1 - (residuals**2).mean() / y.var()) if np.ptp(y) else None,
            "rmse": float(np.sqrt((residuals**2).mean())),
            "mae": float(np.abs(residuals).mean()),
            "spearman": spearman(scores[:, 0], y),
        }

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        return bool((metrics["spearman"] or 0) > 1.645 * np.sqrt(2 / len(y)))
