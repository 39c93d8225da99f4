"""Prediction intervals that are as wide as the error to be expected.

The logarithm of the half-width is a quantile regression of the out-of-fold errors, on the prediction and on the size
of the bag. A ridge penalty keeps the width nearly constant until there are enough bags to show otherwise.
"""

from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.statistics import reciprocal

COVERAGE = 0.9
LEVELS = np.linspace(0, 1, 21)  # the quantiles of the predictions that are kept
BENDS = (0.2, 0.5, 0.8)  # the quantiles at which the width may change its slope
TERMS = len(BENDS) + 3
PACKED = len(LEVELS) + TERMS + 2  # numbers that a model stores
PENALTY = 3.0  # amounts to a prior with a deviation of 0.2, for the coefficient of a standardised term
SMOOTHING = 0.05  # of the corner of the quantile loss
UNFAMILIAR = 0.95  # the novelty from which an interval widens further


class Widths(NamedTuple):
    quantiles: Array  # (LEVELS,)
    coefficients: Array  # (TERMS,)
    intercept: float
    ignorant: float  # the half-width that would be needed if nothing were known of a bag

    @classmethod
    def fit(cls, predictions: Array, values: Array, sizes: Array) -> "Widths":
        from scipy import optimize, special

        quantiles, count = np.quantile(predictions, LEVELS), len(values)
        ignorant = float(np.quantile(np.abs(values - np.median(values)), COVERAGE) or values.std() or 1)
        errors = np.log(np.abs(predictions - values) + 1e-6 * ignorant)
        terms = _terms(quantiles, predictions, sizes)
        factors = reciprocal(terms.std(axis=0).round(9))
        standard, centred = (terms - terms.mean(axis=0)) * factors, errors - np.quantile(errors, COVERAGE)

        def objective(parameters: Array) -> tuple[float, Array]:
            shift, slopes = parameters[0], parameters[1:]
            excess = (centred - standard @ slopes - shift) / SMOOTHING
            loss = SMOOTHING * (np.logaddexp(0, excess) - (1 - COVERAGE) * excess).sum() + PENALTY * slopes @ slopes
            pulls = 1 - COVERAGE - special.expit(excess)
            return loss, np.append(pulls.sum(), pulls @ standard + 2 * PENALTY * slopes)

        found = optimize.minimize(objective, np.zeros(1 + TERMS), jac=True, method="L-BFGS-B", tol=1e-12).x
        coefficients = found[1:] * factors
        rank = min(int(np.ceil(COVERAGE * (count + 1))), count)  # as in conformal prediction
        return cls(quantiles, coefficients, np.sort(errors - terms @ coefficients)[rank - 1], ignorant)

    def packed(self) -> Array:
        return np.hstack(self)

    @classmethod
    def unpacked(cls, numbers: Array) -> "Widths":
        return cls(numbers[: len(LEVELS)], numbers[len(LEVELS) : -2], *numbers[-2:])

    def __call__(self, predictions: Array, sizes: Array, novelty: Array | None) -> Array:
        """Training says little about the error on a bag unlike its own, whose interval grows to take in most labels."""
        widths = np.exp(_terms(self.quantiles, predictions, sizes) @ self.coefficients + self.intercept)
        if novelty is None:
            return widths
        strangeness = np.clip((novelty - UNFAMILIAR) / (1 - UNFAMILIAR), 0, 1)
        widest = self.ignorant + np.abs(predictions - np.median(self.quantiles))
        return widths * np.maximum(widest / widths, 1) ** strangeness


def _terms(quantiles: Array, predictions: Array, sizes: Array) -> Array:
    """The prediction's rank, with bends; its logarithm, for a long upper tail; and that of the bag's size."""
    ranks = np.interp(predictions, quantiles, LEVELS)
    above_lowest = np.maximum(predictions - quantiles[0], 0) / (np.mean(quantiles[:-1] - quantiles[0]) or np.inf)
    bends = [np.maximum(ranks - bend, 0) for bend in BENDS]
    return np.column_stack([ranks, *bends, np.log1p(above_lowest), np.log(sizes)])
