"""Pictures of scores against the truth. With several outputs, each stands against the rest, and they are pooled."""

import numpy as np
from matplotlib.axes import Axes

from milcli.data.arrays import Array
from milcli.model.scores import Scores
from milcli.targets.metrics import counts_above

Tests = dict[str, tuple[Scores, Array]]  # each method's scores, with the true labels

MOST_POINTS = 1000
BINS = 5


def roc(tests: Tests, axes: Axes) -> None:
    for name, test in tests.items():
        true, false = _counts(*test)
        axes.plot([0, *false / max(false[-1], 1)], [0, *true / max(true[-1], 1)], label=name)
    _diagonal(axes, 0, 1, "false positive rate", "true positive rate")


def precision_recall(tests: Tests, axes: Axes) -> None:
    for name, test in tests.items():
        true, false = _counts(*test)
        precision = true / (true + false)
        axes.step([0, *true / max(true[-1], 1)], [precision[0], *precision], label=name)
    axes.axhline(precision[-1], color="0.75", linestyle=":")
    axes.set(xlabel="recall (sensitivity)", ylabel="precision", ylim=(-0.03, 1.03))
    axes.legend(loc="best")


def calibration(tests: Tests, axes: Axes) -> None:
    for name, (scores, y) in tests.items():
        if scores.logits is not None:
            values, truth = _pooled(scores, y)
            bins = np.minimum(values * BINS, BINS - 1).astype(int)
            points = [(values[bins == each].mean(), truth[bins == each].mean()) for each in np.unique(bins)]
            axes.plot(*zip(*points, strict=True), marker="o", label=name)
    _diagonal(axes, 0, 1, "predicted probability", "observed share")


def agreement(tests: Tests, axes: Axes) -> None:
    for name, (scores, y) in tests.items():
        step = 1 + len(y) // MOST_POINTS
        axes.plot(y[::step], scores.reported[::step], ".", alpha=0.5, label=name)
    _diagonal(axes, y.min(), y.max(), "measured", "predicted")


def _pooled(scores: Scores, y: Array) -> tuple[Array, Array]:
    values = scores.bags if scores.logits is None else scores.target.expected(scores.logits)
    return values.ravel(), scores.target.truth(y).ravel()


def _counts(scores: Scores, y: Array) -> tuple[Array, Array]:
    """Of true and false positives, as the threshold falls."""
    _, true, false = counts_above(*_pooled(scores, y))
    shown = np.linspace(0, len(true) - 1, min(len(true), MOST_POINTS)).astype(int)
    return true[shown], false[shown]


def _diagonal(axes: Axes, low: float, high: float, across: str, up: str) -> None:
    axes.plot([low, high], [low, high], color="0.75", linestyle=":")
    axes.set(xlabel=across, ylabel=up)
    axes.legend(loc="lower right")
