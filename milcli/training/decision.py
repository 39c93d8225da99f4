"""What is learned from the out-of-fold scores: probabilities, the threshold, intervals, and how good the model is."""

from dataclasses import dataclass, field, replace

import numpy as np

from milcli.data.arrays import Array
from milcli.errors import warn
from milcli.methods.method import Method
from milcli.model.model import UsualScores
from milcli.targets import Target
from milcli.targets.calibration import Calibration, Link
from milcli.targets.cases import cases_of, means_by_case
from milcli.targets.metrics import Metrics
from milcli.targets.thresholds import choose_cut, prevalence_cut
from milcli.training.numeric_labels import plausible_labels
from milcli.training.selection import Selection
from milcli.training.trials import Problem


@dataclass(frozen=True, eq=False)
class Decision:
    threshold: Array  # (outputs,)
    link: Link
    calibration: Calibration | None = None
    forecast: Array = field(default_factory=lambda: np.zeros(0))
    usual_scores: UsualScores | None = None
    metrics: Metrics | None = None
    beats_chance: bool | None = None
    risk_cuts: list[float] | None = None

    @classmethod
    def learn(cls, method: Method, problem: Problem, selection: Selection, link: Link, labels: Array) -> "Decision":
        """Learns how scores become predictions.

        `labels` are the user's own `y`. The problem has what was learned, from which `link` leads back to those.
        """
        target, held_out = problem.target, ~np.isnan(selection.scores[:, 0])
        decision = cls(np.zeros(target.outputs), link)
        if not held_out.any():
            if method.calibrate:
                warn("There are no probabilities: calibration needs two bags, from different groups, of every class.")
            return decision
        if method.calibrate:
            decision = decision._calibrated(method, problem, selection.scores, labels, held_out)
        logits, labels = decision.logits(selection.unbiased[held_out]), labels[held_out]
        metrics = target.metrics(logits - decision.threshold, logits if method.calibrate else None, labels)
        firsts, cases = cases_of(problem.data.units[held_out], labels)
        if "survival" in target.offers:
            thirds = np.quantile(means_by_case(cases, logits[:, 0]), [1 / 3, 2 / 3])
            decision = replace(decision, risk_cuts=thirds.tolist())
        return replace(decision, metrics=metrics, beats_chance=target.beats_chance(metrics, labels[firsts]))

    def logits(self, scores: Array) -> Array:
        return self.link(scores if self.calibration is None else self.calibration(scores))

    def _calibrated(
        self, method: Method, problem: Problem, scores: Array, labels: Array, held_out: Array
    ) -> "Decision":
        target, threshold = problem.target, self.threshold
        scores, y, weights, sizes = (
            each[held_out] for each in (scores, problem.y, problem.weights, problem.data.bags.sizes)
        )
        calibration = target.calibrate(scores, y, weights, method.balances_classes)
        logits = self.link(calibration(scores))
        if "threshold" in target.offers:
            threshold = np.array([_cut(method, target, output, logits, y, weights) for output in range(target.outputs)])
        if "interval" in target.offers:
            y = plausible_labels(scores, labels[held_out], self.link, weights)
        forecast = target.fit_forecast(self.link.limited(calibration(scores)), y, weights, sizes)
        usual = UsualScores(logits.mean(axis=0), logits.std(axis=0), target.expected(logits).mean(axis=0))
        return Decision(threshold, self.link, calibration, forecast, usual)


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
