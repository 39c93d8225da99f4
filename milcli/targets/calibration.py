"""From raw scores to log-odds, or to the target's own units: a slope and an intercept for each output.

Slopes stay above 0, so that the best instance of a bag stays its best. One that the scores cannot tell from 0 is
raised to its standard error, which is about its expected value given that it is positive.
"""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array

NEWTON_STEPS = 100
UNLIMITED = 1e300
BEYOND = np.log(100)  # a prediction from logarithms stays within this factor of the training labels


@dataclass(frozen=True, eq=False)
class Calibration:
    slope: Array  # (outputs,)
    intercept: Array  # (outputs,)

    def __call__(self, scores: Array) -> Array:
        return scores * self.slope + self.intercept


@dataclass(frozen=True)
class Link:
    """From the number that a regression has learned to the user's unit. By default it changes nothing."""

    logarithmic: bool = False  # whether it learned the labels' natural logarithms
    low: float = -UNLIMITED  # the limits of the learned number
    high: float = UNLIMITED

    @classmethod
    def keeping_the_sign(cls, labels: Array) -> "Link":
        return cls(False, 0.0 if labels.min() >= 0 else -UNLIMITED, 0.0 if labels.max() <= 0 else UNLIMITED)

    @classmethod
    def of_logarithms(cls, labels: Array) -> "Link":
        return cls(True, float(np.log(labels.min()) - BEYOND), float(np.log(labels.max()) + BEYOND))

    def limited(self, learned: Array) -> Array:
        return learned.clip(self.low, self.high)

    def __call__(self, learned: Array) -> Array:
        return np.exp(self.limited(learned)) if self.logarithmic else self.limited(learned)


def sigmoid(logits: Array) -> Array:
    lesser = np.exp(-np.abs(logits))
    return np.where(logits > 0, 1, lesser) / (1 + lesser)


def softplus(logits: Array) -> Array:
    """log(1 + exp(logits)), several times as fast as `np.logaddexp`."""
    return np.maximum(logits, 0) + np.log1p(np.exp(-np.abs(logits)))


def log_softmax(logits: Array) -> Array:
    return logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True)


def fit_sigmoids(scores: Array, positive: Array, weights: Array) -> Calibration:
    """Platt scaling of each output by itself. All three are (bags, outputs); a weight of 0 leaves a label out."""
    standard, centre, unit = standardised(scores)
    fitted = [_platt(*columns) for columns in zip(standard.T, positive.T, weights.T, strict=True)]
    slope, intercept = np.transpose(fitted)
    return Calibration(slope / unit, intercept - slope * centre / unit)


def _platt(scores: Array, positive: Array, weights: Array) -> Array:
    """Platt's softened targets keep the slope finite when the classes are apart."""
    scores, positive, weights = (each[weights > 0] for each in (scores, positive, weights))
    positives, negatives = positive.sum(), (~positive).sum()
    soft = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    ones = np.ones(len(scores))
    line = _logistic(np.column_stack([scores, ones]), 0 * ones, soft, weights)
    least = _least_slope(positives, len(scores))
    if line[0] >= least:
        return line
    return np.append(least, _logistic(ones[:, None], least * scores, soft, weights))


def _logistic(design: Array, offset: Array, soft: Array, weights: Array) -> Array:
    """Logistic regression by Newton's method, with steps halved until they gain."""

    def loss(parameters: Array) -> float:
        logits = design @ parameters + offset
        return float(weights @ (softplus(logits) - soft * logits))

    parameters = np.zeros(design.shape[1])
    for _ in range(NEWTON_STEPS):
        predicted = sigmoid(design @ parameters + offset)
        gradient = design.T @ (weights * (predicted - soft))
        hessian = (design.T * (weights * predicted * (1 - predicted))) @ design
        step = np.linalg.solve(hessian + 1e-9 * np.eye(len(hessian)), gradient)
        while loss(parameters - step) > loss(parameters) + 1e-12:
            step /= 2
        parameters -= step
        if np.abs(step).max() < 1e-9:
            break
    return parameters


def fit_softmax(scores: Array, classes: Array, weights: Array) -> Calibration:
    """Platt scaling for several classes. `scores` are (bags, classes), and the others (bags,)."""
    from scipy import optimize

    count = scores.shape[1]
    standard, centre, unit = standardised(scores)
    sizes = np.bincount(classes, minlength=count)
    softening = 1 / (sizes[classes, None] + 2)
    soft = np.where(np.arange(count) == classes[:, None], 1 - softening, softening / (count - 1))
    shares = weights[:, None] / weights.sum()

    def loss(parameters: Array) -> tuple[float, Array]:
        logs = log_softmax(standard * parameters[:count] + parameters[count:])
        errors = shares * (np.exp(logs) - soft)
        gradient = np.concatenate([(errors * standard).sum(axis=0), errors.sum(axis=0)])
        return -(shares * soft * logs).sum(), gradient

    bounds = [(_least_slope(size, len(classes)), None) for size in sizes] + [(None, None)] * count
    start = np.repeat([1.0, 0.0], count)
    found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-12).x
    slope = found[:count] / unit
    return Calibration(slope, found[count:] - slope * centre)


def fit_line(scores: Array, values: Array, weights: Array) -> Calibration:
    """Least squares. `scores` are (bags, 1), and the others (bags,)."""
    shares = weights / weights.sum()
    centre, mean = shares @ scores[:, 0], shares @ values
    deviations = scores[:, 0] - centre
    variance = max(shares @ deviations**2, 1e-18 * values.var(), 1e-300)
    least = np.sqrt(values.var() / variance / len(values))
    slope = max((shares * deviations) @ (values - mean) / variance, min(least, 1.0))
    return Calibration(np.array([slope]), np.array([mean - slope * centre]))


def _least_slope(positives: int, bags: int) -> float:
    """The standard error of a slope near 0, for scores of unit variance."""
    return float(np.sqrt(bags / (positives + 1) / (bags - positives + 1)))


def standardised(scores: Array) -> tuple[Array, Array, Array]:
    """Scores that hardly differ are not magnified: what differences they have are the solver's rounding."""
    centre, spread = scores.mean(axis=0), scores.std(axis=0)
    unit = np.where(spread > 1e-9, spread, 1.0)
    return (scores - centre) / unit, centre, unit
