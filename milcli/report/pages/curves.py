"""Charts of scores against the truth. With several outputs, each stands against the rest, and they are pooled."""

import numpy as np

from milcli.data.arrays import Array
from milcli.evaluation.risk_groups import RiskGroups, curve
from milcli.model.scores import Scores
from milcli.report.pages.charts import Points, Steps, chart, kaplan_meier
from milcli.report.pages.html import Html
from milcli.targets.metrics import counts_above

Tests = dict[str, tuple[Scores, Array]]  # each method's scores, with the true labels

MOST_POINTS = 1000
BINS = 5
DIAGONAL: Points = (0, 1), (0, 1)
RISKS = {"low": "#1f7ae0", "middle": "#7d8794", "high": "#f2500a"}


def roc(tests: Tests) -> Html:
    counts = {name: _counts(*test) for name, test in tests.items()}
    curves = {name: ([0, *false / false[-1]], [0, *true / true[-1]]) for name, (true, false) in counts.items()}
    return chart(curves, "false positive rate", "true positive rate", DIAGONAL)


def precision_recall(tests: Tests) -> Html:
    curves: dict[str, Points] = {}
    for name, test in tests.items():
        true, false = _counts(*test)
        precision = true / (true + false)
        curves[name] = np.append(0, true / true[-1]).repeat(2)[1:-1], precision.repeat(2)
    return chart(curves, "recall (sensitivity)", "precision", ((0, 1), (precision[-1],) * 2), up_to=(0, 1))


def calibration(tests: Tests) -> Html:
    curves: dict[str, Points] = {}
    for name, (scores, y) in tests.items():
        if scores.logits is not None:
            values, truth = _pooled(scores, y)
            numbers = np.minimum(values * BINS, BINS - 1).astype(int)
            bins = [numbers == each for each in np.unique(numbers)]
            curves[name] = [values[each].mean() for each in bins], [truth[each].mean() for each in bins]
    return chart(curves, "predicted probability", "observed share", DIAGONAL, dots=True)


def agreement(tests: Tests, logarithmic: bool) -> Html:
    """Draw predicted against measured values. A label that is a bound is drawn at the bound."""
    points: dict[str, Points] = {}
    for name, (scores, y) in tests.items():
        pairs = np.array([scores.target.truth(y)[:, 0], scores.reported])[:, :: 1 + len(y) // MOST_POINTS]
        measured, predicted = np.log10(pairs) if logarithmic else pairs
        points[name] = measured, predicted
    unit = ", log10" if logarithmic else ""
    ends = measured.min(), measured.max()
    return chart(points, f"measured{unit}", f"predicted{unit}", (ends, ends), lines=False, dots=True)


def survival(groups: RiskGroups, time: str) -> Html:
    curves = [Steps(name, RISKS[name], curve(y), np.sort(y[:, 0])) for name, y in groups.outcomes().items()]
    return kaplan_meier(curves, time)


def _pooled(scores: Scores, y: Array) -> tuple[Array, Array]:
    values = scores.bags if scores.logits is None else scores.target.expected(scores.logits)
    known = scores.target.known(y)
    return values[known], scores.target.truth(y)[known]


def _counts(scores: Scores, y: Array) -> tuple[Array, Array]:
    """The numbers of true and false positives, as the threshold falls."""
    _, true, false = counts_above(*_pooled(scores, y))
    shown = np.linspace(0, len(true) - 1, min(len(true), MOST_POINTS)).astype(int)
    return true[shown], false[shown]
