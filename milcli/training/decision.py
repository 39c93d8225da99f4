"""What is learned from the out-of-fold scores: probabilities, the threshold, intervals, and how good the model is."""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import warn
from milcli.methods.method import Method
from milcli.model.model import UsualScores
from milcli.targets.calibration import Calibration
from milcli.targets.metrics import Metrics
from milcli.targets.thresholds import choose_cut
from milcli.training.trials import Problem


@dataclass(frozen=True, eq=False)
class Decision:
    threshold: Array  # (outputs,)
    calibration: Calibration | None = None
    margin: float | None = None
    usual_scores: UsualScores | None = None
    metrics: Metrics | None = None
    beats_chance: bool | None = None
    predictions: Array | None = None  # out of fold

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
        calibration = margin = usual = logits = None
        if method.calibrate:
            calibration = target.calibrate(scores, y, problem.weights[held_out], method.balances_classes)
            logits = calibration(scores)
            margin = target.margin(logits, y)
            usual = UsualScores(logits.mean(axis=0), logits.std(axis=0), target.expected(logits).mean(axis=0))
            if method.threshold is not None:
                threshold = _cuts(method.threshold, logits, target.truth(y), target.output_names)
            scores = logits - threshold
        logits = calibration(unbiased) if calibration else None
        metrics = target.metrics(unbiased if logits is None else logits - threshold, logits, y)
        return cls(
            threshold, calibration, margin, usual, metrics, target.beats_chance(metrics, y), target.decide(scores)
        )


def _cuts(rule: float | str, logits: Array, positive: Array, names: tuple[str, ...]) -> Array:
    cuts = []
    for column, name in enumerate(names):
        cut, nearest = choose_cut(rule, logits[:, column], positive[:, column])
        cuts.append(cut)
        if nearest is not None:
            label = f" for {name!r}" if len(names) > 1 else ""
            warn(
                f"--threshold {rule} cannot be met{label} on these bags. The nearest that they can show is "
                f"{nearest:.3f}, which is used."
            )
    return np.array(cuts)
