"""What is learned from the out-of-fold scores: probabilities, the threshold, intervals, and how good the model is."""

from dataclasses import dataclass, field

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import warn
from milcli.methods.method import Method
from milcli.model.model import UsualScores
from milcli.targets import Target
from milcli.targets.calibration import Calibration
from milcli.targets.metrics import Metrics
from milcli.targets.thresholds import choose_cut, prevalence_cut
from milcli.training.trials import Problem


@dataclass(frozen=True, eq=False)
class Decision:
    threshold: Array  # (outputs,)
    calibration: Calibration | None = None
    forecast: Array = field(default_factory=lambda: np.zeros(0))
    usual_scores: UsualScores | None = None
    metrics: Metrics | None = None
    beats_chance: bool | None = None

    @classmethod
    def learn(cls, method: Method, problem: Problem, scores: Array, unbiased: Array) -> "Decision":
        """Both are (bags, outputs), with NaN for bags that were never held out. `unbiased` give the metrics."""
        target, held_out = problem.target, ~np.isnan(scores[:, 0])
        threshold = np.zeros(target.outputs)
        if not held_out.any():
            if method.calibrate:
                warn("There are no probabilities: calibration needs two bags, from different groups, of every class.")
            return cls(threshold)
        scores, unbiased, y = scores[held_out], unbiased[held_out], problem.y[held_out]
        if not method.calibrate:
            metrics = target.metrics(unbiased, None, y)
            return cls(threshold, metrics=metrics, beats_chance=target.beats_chance(metrics, y))
        weights = problem.weights[held_out]
        calibration = target.calibrate(scores, y, weights, method.balances_classes)
        logits = calibration(scores)
        if "threshold" in target.offers:
            threshold = np.array([_cut(method, target, output, logits, y, weights) for output in range(target.outputs)])
        usual = UsualScores(logits.mean(axis=0), logits.std(axis=0), target.expected(logits).mean(axis=0))
        fair = calibration(unbiased)
        metrics, forecast = target.metrics(fair - threshold, fair, y), target.fit_forecast(logits, y)
        return cls(threshold, calibration, forecast, usual, metrics, target.beats_chance(metrics, y))


def _cut(method: Method, target: Target, output: int, logits: Array, y: Array, weights: Array) -> float:
    known = target.known(y)[:, output]
    values, positive = logits[known, output], target.truth(y)[known, output]
    if method.threshold is None:  # balanced probabilities already suit a rare class
        return 0.0 if method.balances_classes else prevalence_cut(values, positive, weights[known])
    cut, nearest = choose_cut(method.threshold, values, positive)
    if nearest is not None:
        label = f" for {target.output_names[output]!r}" if target.outputs > 1 else ""
        warn(
            f"--threshold {method.threshold} cannot be met{label} on these bags. The nearest that they can show is "
            f"{nearest:.3f}, which is used."
        )
    return cut
