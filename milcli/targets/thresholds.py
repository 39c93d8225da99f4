"""`--threshold`: where scores are cut into positive and negative."""

from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.options import number
from milcli.targets.metrics import counts_above

GOALS = ("precision", "sensitivity", "specificity")
ABOUT = 0.05  # of the rarer class: how far the number of flagged bags may be from that of the positive ones
HAIR = 1e-9  # keeps a cut off the score that it was taken from


def probability(value: Any) -> float:
    if not 0 < number(value) < 1:
        raise ValueError("a probability between 0 and 1")
    return number(value)


def rule(value: Any) -> float | str:
    """A probability, `f1`, or a goal such as `precision=0.9`."""
    name, _, level = str(value).lower().replace(" ", "").replace("recall", "sensitivity").partition("=")
    if name == "f1" and not level:
        return name
    if name in GOALS and 0 < number(level) <= 1:
        return f"{name}={number(level):g}"
    if 0 < number(value) < 1:
        return number(value)
    raise ValueError("a probability between 0 and 1, f1, or like precision=0.9, sensitivity=0.95 or specificity=0.9")


def logit(chance: float) -> float:
    return float(np.log(chance) - np.log1p(-chance))


def prevalence_cut(logits: Array, positive: Array, weights: Array) -> float:
    """The cut nearest to a probability of 0.5 that flags about as many bags as are positive."""
    order = np.argsort(-logits, kind="stable")
    last_of_ties = np.flatnonzero(np.diff(logits[order]) != 0)
    positives, total = weights @ positive, weights.sum()
    if not len(last_of_ties) or positive.all() or not positive.any():
        return 0.0
    misses = np.abs(np.cumsum(weights[order])[last_of_ties] - positives)
    fitting = last_of_ties[misses <= max(ABOUT * min(positives, total - positives), misses.min())]
    above, below = logits[order[fitting[0]]], logits[order[fitting[-1] + 1]]
    if below <= 0 < above:
        return 0.0
    nearest = fitting[0] if above <= 0 else fitting[-1]
    return float(logits[order[nearest : nearest + 2]].mean())


def choose_cut(rule: float | str, logits: Array, positive: Array) -> tuple[float, float | None]:
    """Where to cut one output's out-of-fold log-odds; and the nearest level, if the goal is out of reach."""
    if not isinstance(rule, str):
        return logit(rule), None
    if positive.all() or not positive.any():
        return 0.0, None
    name, _, level = rule.partition("=")
    if name == "sensitivity":
        cut, nearest = _exceeded_by(logits[positive], float(level))
        return cut - HAIR, nearest
    if name == "specificity":
        cut, nearest = _exceeded_by(-logits[~positive], float(level))
        return HAIR - cut, nearest
    scores, true, false = counts_above(logits, positive)
    cuts = (scores + np.append(scores[1:], scores[-1] - 1)) / 2
    if name == "f1":
        return float(cuts[np.argmax(true / (true + false + true[-1]))]), None
    precision = true / (true + false)
    reached = min(float(level), precision.max())
    enough = np.flatnonzero(precision >= reached)
    most_found = enough[np.argmax(true[enough])]
    return float(cuts[most_found]), None if reached == float(level) else float(reached)


def _exceeded_by(scores: Array, share: float) -> tuple[float, float | None]:
    """A new score exceeds the k-th lowest of n with a chance of 1 - k / (n + 1), so n scores vouch for no more."""
    most = len(scores) / (len(scores) + 1)
    return float(np.quantile(scores, 1 - share, method="weibull")), None if share <= most else most
