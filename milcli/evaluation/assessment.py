"""Scores beside the true labels, and the figures that sum them up."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.evaluation.bootstrap import intervals
from milcli.evaluation.instance_metrics import instance_metrics
from milcli.model.model import Model
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.targets import Target
from milcli.targets.metrics import Metrics, mean_metrics, standard_deviation


class Repeat(NamedTuple):
    """The tests of all folds. Given splits may test a bag twice, or never."""

    tested: Array  # (tests,): positions among the bags
    folds: Array  # (tests,)
    scores: Scores


@dataclass(frozen=True, eq=False)
class Assessment:
    """Scores of bags that the model had no hand in learning."""

    method: str
    bags: Bags
    y: Array
    units: Array  # (bags,): equal for bags that are not independent
    repeats: list[Repeat]
    record: Record  # of the model, or of the first fold's
    fit_seconds: float | None = None
    label_noise: float = 0.0

    @property
    def target(self) -> Target:
        return self.repeats[0].scores.target

    def by_fold(self) -> list[Metrics]:
        return [
            scores.metrics(self.y[tested], folds == fold)
            for tested, folds, scores in self.repeats
            for fold in np.unique(folds)
        ]

    def summary(self) -> dict[str, Any]:
        """Each figure is taken over all the bags of a repeat, and then averaged over the repeats."""
        target, by_fold = self.target, self.by_fold()
        metrics = mean_metrics([scores.metrics(self.y[tested]) for tested, _, scores in self.repeats])
        of_instances = [
            instance_metrics(scores, self.bags.take(tested), self.y[tested]) for tested, _, scores in self.repeats
        ]
        every_score = Scores.joined([repeat.scores for repeat in self.repeats])
        every_y = np.concatenate([self.y[repeat.tested] for repeat in self.repeats])
        samples = [(scores, self.y[tested], self.units[tested]) for tested, _, scores in self.repeats]
        return {
            "method": self.method,
            "data": self.bags.source,
            "task": target.task,
            "bags": len(np.unique(self.repeats[0].tested)),
            "label_noise": self.label_noise,
            **metrics,
            **mean_metrics(of_instances),
            "intervals": intervals(samples),
            **{f"{name}_std": standard_deviation(fold[name] for fold in by_fold) for name in metrics},
            "compared_by": target.gate_metric,
            f"fold_{target.gate_metric}": [fold[target.gate_metric] for fold in by_fold],
            **target.details(every_score.bags, every_score.logits, every_y),
            **every_score.interval_metrics(every_y),
            "fit_seconds": self.fit_seconds,
        }

    def baseline(self) -> Metrics:
        """What always giving the commonest class, or the mean, would score."""
        y = self.y[self.repeats[0].tested]
        guess = self.target.constant_scores(y)
        return self.target.metrics(np.tile(guess, (len(y), 1)), None, y)


def assess_model(model: Model, bags: Bags, units: Array) -> Assessment:
    y = model.target.encode(bags)
    repeat = Repeat(np.arange(len(bags)), np.zeros(len(bags), int), model.score(bags))
    return Assessment(model.method, bags, y, units, [repeat], model.record)
