"""Scores beside the true labels, and the metrics that sum them up."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, warn
from milcli.evaluation.bootstrap import drawn_values, intervals
from milcli.evaluation.instance_metrics import instance_metrics
from milcli.evaluation.risk_groups import RiskGroups
from milcli.evaluation.seen_bags import WHY, seen_bags
from milcli.evaluation.valueless import scorable_among
from milcli.model.model import Model
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.targets import Target
from milcli.targets.cases import cases_of, means_by_case
from milcli.targets.metrics import Metrics, mean_metrics, standard_deviation
from milcli.training.folds import units_by_group, units_of


class Repeat(NamedTuple):
    """The tests of all folds. Given splits may test a bag twice, or never."""

    tested: Array  # (tests,): positions among the bags
    folds: Array  # (tests,)
    scores: Scores


@dataclass(frozen=True, eq=False)
class Assessment:
    """A method's scores of bags that it was not trained on."""

    method: str
    bags: Bags
    y: Array
    units: Array  # (bags,): equal for bags that are not independent
    repeats: list[Repeat]
    record: Record  # of the model, or of the first fold's
    fit_seconds: float | None = None
    label_noise: float = 0.0
    test_share: float | None = None  # the size of a test set over that of its training set; None for a saved model
    not_counted: int = 0  # tests of bags that the model had seen
    on_training_bags: bool = False  # there were no others
    confounders: dict[str, float | None] = field(default_factory=dict)  # the headline metric with folds by each
    reference: "Assessment | None" = None  # the plain model on the same folds
    covariates_only: "Assessment | None" = None  # a model of the user's covariates, on the same tests

    @property
    def target(self) -> Target:
        return self.repeats[0].scores.target

    def metrics(self) -> Metrics:
        """The metrics over all the bags of a repeat, averaged over the repeats."""
        return mean_metrics([scores.metrics(self.y[tested]) for tested, _, scores in self.repeats])

    def only(self, tests: list[Array]) -> "Assessment":
        """With only some tests. `tests` has, for each repeat, True for those that count."""
        kept = [
            Repeat(tested[each], folds[each], scores.take(np.flatnonzero(each)))
            for (tested, folds, scores), each in zip(self.repeats, tests, strict=True)
        ]
        return replace(self, repeats=kept)

    def of_scorable_bags(self) -> "Assessment":
        """Without the tests of bags to which `mil predict` would give no prediction."""
        empty = [
            np.zeros(len(tested), bool) if each.unscorable is None else each.unscorable
            for tested, _, each in self.repeats
        ]
        if not np.concatenate(empty).any():
            return self
        scorable_among(self.bags.take(np.concatenate([each.tested for each in self.repeats])), np.concatenate(empty))
        return self.only([~each for each in empty])

    @cached_property
    def by_group(self) -> "Assessment | None":
        """The same with one test for each patient, which has the mean of their bags' scores; None if that is no change.

        It has no scores of instances.
        """
        _, cases = cases_of(units_of(self.bags.groups, np.arange(len(self.y))), self.y)
        repeats = [_once_per_case(repeat, cases) for repeat in self.repeats]
        return replace(self, repeats=repeats) if len(repeats[0].tested) < len(self.repeats[0].tested) else None

    @property
    def counted(self) -> "Assessment":
        """What the main metrics are taken over. A time to an event is a patient's, and a class may be a bag's."""
        return (self.by_group if "survival" in self.target.offers else None) or self

    @property
    def is_cross_validation(self) -> bool:
        return len(np.unique(self.repeats[0].folds)) > 1

    def risk_groups(self) -> RiskGroups:
        """The first repeat's risk groups. A single model's scores are cut at its training cut-points."""
        tested, _, scores = self.counted.repeats[0]
        cuts = None if self.is_cross_validation else self.record.risk_cuts
        return RiskGroups.of(scores.bags[:, 0], self.y[tested], self.units[tested], cuts, self.is_cross_validation)

    def of_unseen_bags(self, copies: Array, seen: Array) -> "Assessment":
        """Without the tests of bags that the model had seen. Both are as in `SeenBags`, one for each test."""
        source = self.bags.source
        if copies.all():
            warn(f"{source}: the model was trained on {len(seen)} of these {len(seen)} bags, so this is no test of it.")
            return replace(self, on_training_bags=True)
        if seen.all():
            raise InputError(
                f"{source}: none of the {len(seen)} test bags can be counted, because the model {WHY}. Test on other "
                "groups, or cross-validate with --folds, which keeps groups whole."
            )
        if seen.any():
            warn(f"{source}: {seen.sum()} of the {len(seen)} test bags are not counted, because the model {WHY}.")
        return replace(self.only([~seen]), not_counted=int(seen.sum()))

    def gain_over(self, other: "Assessment") -> dict[str, Any]:
        """The paired difference in the headline metric from another method on the same folds, with its 95% interval."""
        name, drawn = self.target.headline, []
        own, theirs = self.counted.metrics()[name], other.counted.metrics()[name]
        for (tested, _, scores), repeat in zip(self.counted.repeats, other.counted.repeats, strict=True):
            drawn += drawn_values(name, self.y[tested], self.units[tested], scores, repeat.scores)
        difference = None if own is None or theirs is None else own - theirs
        interval = None if difference is None else [difference + side * 1.96 * float(np.std(drawn)) for side in (-1, 1)]
        names = {"data": self.bags.source, "against": self.method, "label_noise": self.label_noise, "metric": name}
        return names | {"score": theirs, "difference": difference, "interval": interval}

    def by_fold(self) -> list[Metrics]:
        return [
            scores.metrics(self.y[tested], folds == fold)
            for tested, folds, scores in self.repeats
            for fold in np.unique(folds)
        ]

    def summary(self) -> dict[str, Any]:
        target, by_fold, metrics = self.target, self.counted.by_fold(), self.counted.metrics()
        of_instances = [
            instance_metrics(scores, self.bags.take(tested), self.y[tested]) for tested, _, scores in self.repeats
        ]
        every_score = Scores.joined([repeat.scores for repeat in self.repeats])
        every_y = np.concatenate([self.y[repeat.tested] for repeat in self.repeats])
        return {
            "method": self.method,
            "data": self.bags.source,
            "task": target.task,
            "bags": len(np.unique(self.repeats[0].tested)),
            "label_noise": self.label_noise,
            **metrics,
            **mean_metrics(of_instances),
            "intervals": self.counted._intervals(),
            **{f"{name}_std": standard_deviation(fold.get(name) for fold in by_fold) for name in metrics},
            "compared_by": target.headline,
            **{
                f"fold_{name}": [fold[name] for fold in by_fold]
                for name in (target.headline, "accuracy")
                if name in metrics
            },
            **target.details(every_score.bags, every_score.logits, every_score.forecasts, every_y),
            **self._of_cases(),
            "baseline": baseline(target, self.y[self.repeats[0].tested]),
            "late_rows": self.bags.as_dataset().late_rows,
            "backtest_from": self._backtest_from(),
            "not_counted": self.not_counted,
            "on_training_bags": self.on_training_bags,
            "out_of_fold": self.record.out_of_fold if self.on_training_bags else None,
            "confounders": self.confounders,
            "fit_seconds": self.fit_seconds,
        }

    def _intervals(self) -> dict[str, list[float] | None]:
        return intervals([(scores, self.y[tested], self.units[tested]) for tested, _, scores in self.repeats])

    def _of_cases(self) -> dict[str, Any]:
        """The facts in which each patient counts once."""
        if "survival" in self.target.offers:
            found = self.risk_groups().summary(is_a_test=not self.on_training_bags)
            return {"groups": self.by_group and len(self.by_group.repeats[0].tested), **found, "by_group": None}
        if (merged := self.by_group) is None:
            return {"groups": None, "by_group": None}
        tested, _, scores = merged.repeats[0]
        details = self.target.details(scores.bags, scores.logits, scores.forecasts, self.y[tested])
        return {"groups": len(tested), "by_group": {**merged.metrics(), "intervals": merged._intervals(), **details}}

    def _backtest_from(self) -> str | None:
        """The first cutoff that was tested, if every bag left untested has an earlier one."""
        cutoffs, tested = self.bags.cutoffs, self.repeats[0].tested
        if cutoffs is None or self.test_share is None or not len(others := np.delete(cutoffs, tested)):
            return None
        first = cutoffs[tested].min()
        return str(np.datetime_as_string(first, "auto")) if others.max() < first else None


def _once_per_case(repeat: Repeat, cases: Array) -> Repeat:
    _, firsts, owners = np.unique(cases[repeat.tested], return_index=True, return_inverse=True)
    scores = repeat.scores
    means = means_by_case(owners, scores.bags)
    logits = None if scores.logits is None else means_by_case(owners, scores.logits)
    merged = Scores(scores.target, means, logits, {}, means, np.arange(len(means) + 1))
    return Repeat(repeat.tested[firsts], repeat.folds[firsts], merged)


def baseline(target: Target, y: Array) -> Metrics:
    """What always giving the commonest class, or the mean, would score."""
    guess = target.truth(y).mean(axis=0) - target.neutral
    return target.metrics(np.tile(guess, (len(y), 1)), None, y)


def assess_model(model: Model, bags: Bags) -> Assessment:
    y, known = model.target.encode(bags), seen_bags(model, bags)
    repeat = Repeat(np.arange(len(bags)), np.zeros(len(bags), int), model.score(bags))
    assessment = Assessment(model.method, bags, y, units_by_group(bags), [repeat], model.record)
    return assessment.of_unseen_bags(known.copies, known.seen)
