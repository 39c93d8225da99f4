"""Each bag has a number."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped
from milcli.data.labels import spelled
from milcli.data.statistics import ranks
from milcli.errors import InputError, quoted
from milcli.options import number
from milcli.targets.calibration import Calibration, fit_line
from milcli.targets.metrics import CHANCE, Metrics, spearman
from milcli.targets.target import Loss, Target

COVERAGE = 0.9  # of a prediction interval
STRATA = 5
LARGEST = 1e100  # sums of squares must stay finite


@dataclass(frozen=True)
class Regression(Target):
    """`y` is the number, and the one output predicts it."""

    task: ClassVar[str] = "regression"
    headline: ClassVar[str] = "r2"
    outcomes: ClassVar[Mapping[str, str]] = {"label": "number"}
    offers: ClassVar[frozenset[str]] = frozenset({"interval"})

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        target = cls(())
        if np.ptp(target.encode(bags)) == 0:
            raise InputError(f"{bags.source}: every bag has the same label. Name the right column with --label-column.")
        return target

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("value",)

    def encode(self, bags: Grouped) -> Array:
        return numbers_in(bags, "label", "a finite number")

    def truth(self, y: Array) -> Array:
        return y[:, None]

    def strata(self, y: Array) -> Array:
        return (STRATA * (ranks(y) - 1) // len(y))[:, None] == np.arange(STRATA)

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_line(scores, y, weights)

    def loss(self, logits: Array, y: Array, weights: Array) -> Loss:
        """The error is taken to be normal, with the variance of the labels."""
        variance = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights) or 1
        residuals = logits[:, 0] - y
        return Loss(weights * residuals**2 / (2 * variance), (weights * residuals / variance)[:, None])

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


def numbers_in(bags: Grouped, role: str, needed: str, least: float = -LARGEST) -> Array:
    """A column of the table of bags, which holds text where it was read for another task."""
    cells = bags.bag_table[role]
    numbers = cells if cells.dtype.kind == "f" else np.array([number(cell) for cell in cells])
    if not (valid := (numbers >= least) & (numbers <= LARGEST)).all():
        bag = valid.argmin()
        raise InputError(
            f"{bags.place(bags.offsets[bag])}: the {role} is {quoted(spelled(cells[bag]))}, and this task needs "
            f"{needed}. Correct it."
        )
    return numbers
