"""Each bag has a number."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import LabelKind
from milcli.errors import InputError, quoted
from milcli.options import number
from milcli.targets.calibration import Calibration, fit_line
from milcli.targets.follow_up import event_column_beside_a_time
from milcli.targets.metrics import CHANCE, Metrics, ranks, spearman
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
    numeric: ClassVar[bool] = True

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        if event := event_column_beside_a_time(bags):
            raise InputError(
                f"{bags.source}: the label looks like a time to an event, which by {quoted(event)} some bags have not "
                "had yet. A regression would get those wrong. Use --task survival, --time-column and --event-column."
            )
        target = cls(())
        if np.ptp(target.encode(bags)) == 0:
            raise InputError(f"{bags.source}: every bag has the same label. Name the right column with --label-column.")
        return target

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("value",)

    def encode(self, bags: Grouped) -> Array:
        assert bags.labels is not None
        y = np.array([number(label) for label in bags.labels])
        valid = np.abs(y) <= LARGEST  # False for NaN too
        if not valid.all():
            bag = valid.argmin()
            raise InputError(
                f"{bags.place(bags.offsets[bag])}: the label is {bags.labels[bag]!r}, and --task regression needs a "
                "finite number. Correct it."
            )
        return y

    def truth(self, y: Array) -> Array:
        return y[:, None]

    def strata(self, y: Array) -> Array:
        return (STRATA * (ranks(y) - 1) // len(y))[:, None] == np.arange(STRATA)

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_line(scores, y, weights)

    def losses(self, logits: Array, y: Array) -> Array:
        """The error is taken to be normal, with the variance of the labels."""
        return (logits[:, 0] - y) ** 2 / (2 * (y.var() or 1))

    def gradient(self, logits: Array, y: Array) -> Array:
        return super().gradient(logits, y) / (y.var() or 1)

    def fit_forecast(self, logits: Array, y: Array) -> Array:
        """Half the width of a prediction interval: the conformal quantile of the residuals."""
        residuals = np.sort(np.abs(logits[:, 0] - y))
        rank = min(int(np.ceil(COVERAGE * (len(y) + 1))), len(y))
        return residuals[rank - 1 : rank]

    def forecasts(self, logits: Array, fitted: Array) -> dict[str, Array]:
        return {"interval_low": logits[:, 0] - fitted[0], "interval_high": logits[:, 0] + fitted[0]}

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        residuals = scores[:, 0] - y
        return {
            "r2": float(1 - (residuals**2).mean() / y.var()) if np.ptp(y) else None,
            "rmse": float(np.sqrt((residuals**2).mean())),
            "mae": float(np.abs(residuals).mean()),
            "spearman": spearman(scores[:, 0], y),
        }

    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        from sklearn.metrics import r2_score

        return float(r2_score(self.encode(bags), scores[:, 0], sample_weight=weights))

    def details(self, scores: Array, logits: Array | None, forecasts: dict[str, Array], y: Array) -> dict[str, Any]:
        if not forecasts:
            return {}
        inside = (forecasts["interval_low"] <= y) & (y <= forecasts["interval_high"])
        return {"interval_coverage": float(inside.mean())}

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        return bool((metrics["spearman"] or 0) > CHANCE / np.sqrt(len(y)))
