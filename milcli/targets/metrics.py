"""How good scores are. A metric that the data cannot define is None."""

from collections.abc import Iterable

import numpy as np

from milcli.data.arrays import Array
from milcli.data.statistics import ranks

Metrics = dict[str, float | None]

TITLES = {
    "quadratic_kappa": "quadratic kappa",
    "auc": "AUC",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "average_precision": "average precision",
    "f1": "F1",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "hamming_loss": "Hamming loss",
    "c_index": "C-index",
    "r2": "R2",
    "log_r2": "R2 of the logarithms",
    "rmse": "RMSE",
    "mae": "MAE",
    "spearman": "Spearman",
    "interval_coverage": "within the 90% interval",
    "instance_auc": "instance AUC",
    "key_instance_accuracy": "key instance right",
}
OCCASIONAL = ("log_r2", "interval_coverage", "instance_auc", "key_instance_accuracy")  # only some data has these
ERRORS = ("rmse", "mae", "hamming_loss")  # the metrics in which less is better
# The standard errors that chance exceeds once in twenty times. Folds share their training bags, which about doubles
# the variance of a metric.
CHANCE = 1.645 * np.sqrt(2)


def written(name: str, value: float | None, sign: str = "") -> str:
    """A metric, as it is written everywhere. Those in the label's own unit have four digits."""
    return "-" if value is None else format(value, sign + (".4g" if name in ("rmse", "mae") else ".3f"))


def auc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive outscores a negative; a tie counts half."""
    negatives = np.sort(scores[~positive])
    if not 0 < len(negatives) < len(scores):
        return None
    positives = scores[positive]
    beaten, beaten_or_tied = negatives.searchsorted(positives, "left"), negatives.searchsorted(positives, "right")
    return float((beaten + beaten_or_tied).sum() / len(positives) / 2 / len(negatives))


def auc_beats_chance(area: float | None, positives: Array, negatives: Array) -> bool:
    """For the mean AUC of outputs that have these numbers of positive and negative bags."""
    pairs = positives * negatives
    variances = (positives + negatives + 1)[pairs > 0] / (12 * pairs[pairs > 0])
    return area is not None and bool(area - 0.5 > CHANCE * np.sqrt(variances.sum()) / len(variances))


def counts_above(scores: Array, positive: Array) -> tuple[Array, Array, Array]:
    """Each distinct score from the highest down, and how many positives and negatives score at least that."""
    order = np.argsort(-scores, kind="stable")
    last_of_ties = np.flatnonzero(np.append(np.diff(scores[order]) != 0, True))
    positives = np.cumsum(positive[order])[last_of_ties]
    return scores[order][last_of_ties], positives, last_of_ties + 1 - positives


def average_precision(scores: Array, positive: Array) -> float | None:
    """The precision at each positive's score, averaged over the positives."""
    positives, everyone = np.sort(scores[positive]), np.sort(scores)
    if not 0 < len(positives) < len(scores):
        return None
    true = len(positives) - positives.searchsorted(positives)
    return float((true / (len(scores) - everyone.searchsorted(positives))).sum() / len(positives))


def two_class_metrics(scores: Array, flagged: Array, positive: Array) -> Metrics:
    """Of one class against the rest. All three are (bags,), and `scores` serve only to rank."""
    hits, alarms, positives = (int(np.count_nonzero(each)) for each in (flagged & positive, flagged, positive))
    negatives = len(positive) - positives
    both = positives and negatives
    return {
        "auc": auc(scores, positive),
        "f1": _ratio(2 * hits, alarms + positives) if both else None,
        "average_precision": average_precision(scores, positive),
        "precision": (_ratio(hits, alarms) or 0.0) if both else None,
        "sensitivity": _ratio(hits, positives),
        "specificity": _ratio(negatives - (alarms - hits), negatives),
    }


def spearman(one: Array, other: Array) -> float | None:
    if np.ptp(one) == 0 or np.ptp(other) == 0:
        return None
    return float(np.corrcoef(ranks(one), ranks(other))[0, 1])


def mean_metrics(each: list[Metrics]) -> Metrics:
    return {name: mean(metrics.get(name) for metrics in each) for name in each[0]}


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(sum(known)) / len(known) if known else None


def standard_deviation(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return float(np.std(known, ddof=1)) if len(known) > 1 else None


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
