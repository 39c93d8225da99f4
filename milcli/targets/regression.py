"""Each bag has a number."""

import re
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
from milcli.targets.intervals import Widths
from milcli.targets.metrics import CHANCE, Metrics, spearman
from milcli.targets.target import Loss, Target

STRATA = 5
LARGEST = 1e100  # sums of squares must stay finite
WIDE = 100  # positive labels span orders of magnitude if the middle 95% of them do so by this factor
_BOUND = re.compile(r"\s*(?:([>≥])|[<≤])[<>=]?\s*(.+)")


@dataclass(frozen=True)
class Regression(Target):
    """`y` is the number, and the one output predicts it.

    If some labels are bounds, `y` has a second column: 1 after >, -1 after <, and otherwise 0. Methods never meet
    that, since training puts estimates in their place.
    """

    task: ClassVar[str] = "regression"
    headline: ClassVar[str] = "r2"
    outcomes: ClassVar[Mapping[str, str]] = {"label": "number"}
    offers: ClassVar[frozenset[str]] = frozenset({"interval"})

    @classmethod
    def of(cls, bags: Grouped, positive_label: str | None) -> Target:
        target = cls(())
        values, sides = values_and_sides(target.encode(bags))
        if sides.all():
            raise InputError(f"{bags.source}: every label is a bound, which leaves no number to learn. Use classes.")
        if np.ptp(values) == 0:
            raise InputError(f"{bags.source}: every bag has the same label. Name the right column with --label-column.")
        return target

    @property
    def output_names(self) -> tuple[str, ...]:
        return ("value",)

    def encode(self, bags: Grouped) -> Array:
        cells, sides = bags.bag_table["label"], np.zeros(0)
        if cells.dtype.kind != "f":
            cells, sides = np.array([split_bound(spelled(cell)) for cell in cells], object).reshape(-1, 2).T
        values = numbers_in(bags.with_columns(label=cells), "label", "a finite number")
        return np.column_stack([values, sides.astype(float)]) if sides.any() else values

    def truth(self, y: Array) -> Array:
        return values_and_sides(y)[0][:, None]

    def strata(self, y: Array) -> Array:
        return (STRATA * (ranks(values_and_sides(y)[0]) - 1) // len(y))[:, None] == np.arange(STRATA)

    def calibrate(self, scores: Array, y: Array, weights: Array, balance: bool) -> Calibration:
        return fit_line(scores, y, weights)

    def loss(self, logits: Array, y: Array, weights: Array) -> Loss:
        """The error is taken to be normal, with the variance of the labels."""
        values = values_and_sides(y)[0]
        variance = np.average((values - np.average(values, weights=weights)) ** 2, weights=weights) or 1
        residuals = residuals_of(logits[:, 0], y)
        return Loss(weights * residuals**2 / (2 * variance), (weights * residuals / variance)[:, None])

    def fit_forecast(self, logits: Array, y: Array, weights: Array, sizes: Array) -> Array:
        return Widths.fit(logits[:, 0], y, sizes).packed()

    def forecasts(self, logits: Array, fitted: Array, sizes: Array, novelty: Array | None) -> dict[str, Array]:
        """Models of formats 2 and 3 have one half-width for all bags."""
        widths = fitted if len(fitted) == 1 else Widths.unpacked(fitted)(logits[:, 0], sizes, novelty)
        return {"interval_low": logits[:, 0] - widths, "interval_high": logits[:, 0] + widths}

    def metrics(self, scores: Array, logits: Array | None, y: Array) -> Metrics:
        predictions, values = scores[:, 0], values_and_sides(y)[0]
        residuals, of_logarithms = residuals_of(predictions, y), {}
        if span_orders_of_magnitude(values):
            positive = np.where(predictions > 0, predictions, values.min())
            of_logarithms["log_r2"] = _r2(np.log(positive / values) * (residuals != 0), np.log(values))
        return {
            "r2": _r2(residuals, values),
            **of_logarithms,
            "rmse": float(np.sqrt((residuals**2).mean())),
            "mae": float(np.abs(residuals).mean()),
            "spearman": spearman(predictions, values),
        }

    def score(self, scores: Array, bags: Grouped, weights: Array) -> float:
        from sklearn.metrics import r2_score

        y = self.encode(bags)
        values = values_and_sides(y)[0]
        return float(r2_score(values, values + residuals_of(scores[:, 0], y), sample_weight=weights))

    def details(self, scores: Array, logits: Array | None, forecasts: dict[str, Array], y: Array) -> dict[str, Any]:
        if not forecasts:
            return {}
        inside = (residuals_of(forecasts["interval_low"], y) <= 0) & (residuals_of(forecasts["interval_high"], y) >= 0)
        return {"interval_coverage": float(inside.mean())}

    def beats_chance(self, metrics: Metrics, y: Array) -> bool:
        return bool((metrics["spearman"] or 0) > CHANCE / np.sqrt(len(y)))


def split_bound(label: str) -> tuple[str, int]:
    """The label without a sign such as > or <=, and the side on which the true value lies: 1, -1 or 0."""
    found = _BOUND.fullmatch(label)
    return (found[2], 1 if found[1] else -1) if found else (label, 0)


def values_and_sides(y: Array) -> tuple[Array, Array]:
    return (y, np.zeros(len(y))) if y.ndim == 1 else (y[:, 0], y[:, 1])


def residuals_of(predictions: Array, y: Array) -> Array:
    """A prediction on the right side of a bound has none."""
    values, sides = values_and_sides(y)
    return np.where(sides * (predictions - values) > 0, 0, predictions - values)


def span_orders_of_magnitude(values: Array) -> bool:
    if values.min() <= 0:
        return False
    low, high = np.quantile(values, [0.025, 0.975])
    return bool(high >= WIDE * low)


def _r2(residuals: Array, values: Array) -> float | None:
    return float(1 - (residuals**2).mean() / values.var()) if np.ptp(values) else None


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
