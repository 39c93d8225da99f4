"""Decides whether a new model may take the place of the old one. It vouches only for what it has measured."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.labels import label_key
from milcli.errors import InputError, warn
from milcli.evaluation.bootstrap import standard_error
from milcli.evaluation.cross_validation import Design, cross_validate
from milcli.evaluation.familiarity import familiar
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.scores import Scores
from milcli.monitoring.incumbent import (
    Incumbent,
    doubt_about_coding,
    doubt_about_labels,
    fall_from_the_record,
    shrinkage,
)
from milcli.options import choice, number, option, whole
from milcli.targets import Target
from milcli.training.folds import units_by_group

FEWEST_BAGS = 10  # to judge on, once some have had to be left out
FEWEST_NEW_BAGS = 20  # to show that a far smaller training set is as good
SLIGHT_LOSS, GRAVE_LOSS = 0.02, 0.1  # of AUC; between the two, a loss counts if it is over its standard error
BY_CHANCE = 2.33  # standard errors, which chance exceeds on one night in a hundred
ROUNDING = 1e-12

SCORES = "accuracy balanced-accuracy auc f1 average-precision precision sensitivity specificity r2 spearman"
LOSSES = "rmse mae hamming-loss"


def _fraction(value: Any) -> float:
    if not 0 <= number(value) < 2:  # 1.01 refuses every model, for a dry run; 85 is a slip
        raise ValueError("a fraction of 1, such as 0.85")
    return number(value)


class _Test(NamedTuple):
    """The scores of the new model, and of any old one, on bags that neither learned from."""

    new: Scores
    old: Scores | None
    y: Array
    units: Array
    bags: Bags  # which they are among

    def metrics(self, name: str) -> tuple[float | None, float | None]:
        return self.new.metrics(self.y).get(name), None if self.old is None else self.old.metrics(self.y).get(name)

    def standard_error(self, name: str) -> float:
        """Of the difference between the two."""
        return standard_error(name, self.y, self.units, self.new, self.old)

    def is_a_clear_win(self, name: str) -> bool:
        score, old_score = self.metrics(name)
        if score is None or old_score is None:
            return False
        return score - old_score > max(SLIGHT_LOSS, BY_CHANCE * self.standard_error(name))


@dataclass(frozen=True)
class Verdict:
    on: str
    metric: str
    bags: int  # that were judged on
    score: float | None = None
    old_score: float | None = None
    reason: str | None = None  # for a refusal

    @property
    def passed(self) -> bool:
        return self.reason is None


@dataclass(frozen=True, kw_only=True)
class Gate:
    heading: ClassVar[str] = "Quality gate"

    holdout: str | None = option(None, "Labelled bags to judge the model on.", metavar="FILE")
    min_score: float | None = option(None, "Refuse a model that scores below this.", _fraction, "FRACTION")
    no_worse: bool = option(False, "Refuse a model that scores below the one it would replace.", flag="--no-worse")
    metric: str | None = choice(
        None,
        "What the gate measures.  [default: accuracy; r2 for regression; auc for multi-label]",
        *SCORES.split(),
        *LOSSES.split(),
    )
    folds: int = option(5, "The gate's folds, when there is no holdout.", whole(2), "N")

    @property
    def measures(self) -> bool:
        return self.holdout is not None or self.min_score is not None or self.no_worse

    def metric_for(self, target: Target, y: Array) -> str:
        """Ask before the work starts."""
        metric = self.metric or target.gate_metric
        metrics = target.metrics(np.zeros((len(y), target.outputs)), None, y)
        known = [name.replace("_", "-") for name in metrics]
        if metric not in known:
            raise InputError(f"--metric cannot be {metric} with --task {target.task}. Use one of {', '.join(known)}.")
        if metric in LOSSES.split() and self.min_score is not None:
            raise InputError(f"--min-score needs a --metric in which more is better, and {metric} is an error.")
        return metric

    def on_holdout(self, model: Model, holdout: Bags, old: Incumbent | None) -> Verdict:
        target, y = model.target, model.target.encode(holdout)
        unseen = ~familiar(model, holdout).any
        if old is not None:
            unseen &= ~familiar(*old).any
        fair = np.flatnonzero(unseen)
        verdict = Verdict("holdout", self.metric_for(target, y), len(fair))
        if not unseen.all():
            whose = "the model" if old is None else "the new model or the old one"
            left_out = (
                f"{holdout.source}: {len(holdout) - len(fair)} of its {len(holdout)} bags are not counted, because "
                f"{whose} was trained on them, on earlier versions of them, or on others of their group."
            )
            if _too_few(target, y, fair, FEWEST_BAGS):
                left_out += " Too few are left to judge on. Give a holdout of other bags and groups."
                if self.min_score is not None or old is not None:
                    return replace(verdict, reason=left_out)
                warn(left_out)
                return verdict
            warn(left_out)
        judged = holdout.take(fair)
        old_scores = None if old is None else old.model.score(old.bags.take(fair))
        verdict = self._judge(verdict, _Test(model.score(judged), old_scores, y[fair], units_by_group(judged), holdout))
        if old is None or not verdict.passed:
            return verdict
        if len(np.unique(y[fair], axis=0)) == 1:
            reason = f"{holdout.source} has only one label, so it cannot tell which model is better. Add other bags."
            return replace(verdict, reason=reason)
        if (shrunk := shrinkage(old.model, model)) and (len(fair) < FEWEST_NEW_BAGS or target.unlearnable(y[fair])):
            reason = f"{shrunk}, and {holdout.source} is too small to show that the new model is as good. Add bags."
            return replace(verdict, reason=reason)
        return verdict

    def by_cross_validation(self, model: Model, method: Method, design: Design, old: Incumbent | None) -> Verdict:
        """`model` is what `method` made of all the design's bags."""
        bags, target = design.bags, model.target
        y = target.encode(bags)
        new = cross_validate(method, design, target).repeats[0].scores
        verdict = Verdict("cross-validation", self.metric_for(target, y), len(bags))
        verdict = self._judge(verdict, _Test(new, None, y, design.units, bags))
        if old is None or not verdict.passed:
            return verdict
        known = familiar(*old)
        if doubt := doubt_about_labels(old.model, known, new, y):
            return replace(verdict, reason=doubt)

        seen = np.isin(design.units, design.units[known.any])
        fair = np.flatnonzero(~seen)
        shrunk = shrinkage(old.model, model)
        if shrunk and _too_few(target, y, fair, FEWEST_NEW_BAGS):
            reason = f"{shrunk}, and too few are new to it to show that the new model is as good. Give --holdout."
            return replace(verdict, reason=reason)
        parts = [old.model.score(old.bags.take(fair))] if len(fair) else []
        if parts and (doubt := doubt_about_coding(old.model, parts[0], y[fair])):
            return replace(verdict, reason=doubt)
        if seen.any() and not shrunk:
            parts.append(old.stand_in(method, design, known, new).take(np.flatnonzero(seen)))
            fair = np.append(fair, np.flatnonzero(seen))
        test = _Test(new.take(fair), Scores.joined(parts), y[fair], design.units[fair], bags)
        verdict = self._judge(replace(verdict, bags=len(fair)), test)
        fall = fall_from_the_record(old.model, known, new, y, design.units)
        if verdict.passed and fall and not test.is_a_clear_win(target.headline):
            return replace(verdict, reason=fall)
        return verdict

    def without_folds(self, model: Model, old: Model, obstacle: InputError) -> Verdict:
        """Data that is too small for folds may be an export that was cut short, and fewer folds would not mend that."""
        shrunk = shrinkage(old, model)
        if shrunk is None:
            raise obstacle
        reason = f"{shrunk}, which are too few to cross-validate. Check the export, or give --holdout."
        return Verdict("cross-validation", self.metric or model.target.gate_metric, 0, reason=reason)

    def _judge(self, verdict: Verdict, test: _Test) -> Verdict:
        name = verdict.metric.replace("-", "_")
        score, old_score = test.metrics(name)
        if score is None:
            raise InputError(f"{test.bags.source}: {verdict.metric} needs bags with different labels. Add some.")
        verdict = replace(verdict, score=score, old_score=old_score)
        measured = f"The new model's {verdict.metric} ({verdict.on}) is {score:.4f}"
        if self.min_score is not None and score < self.min_score - ROUNDING:
            return replace(verdict, reason=f"{measured}, below --min-score {self.min_score:.4f}.")
        if old_score is None:
            return verdict
        is_an_error = verdict.metric in LOSSES.split()
        loss = score - old_score if is_an_error else old_score - score
        if loss > ROUNDING:
            side = "above" if is_an_error else "below"
            return replace(verdict, reason=f"{measured}, {side} the old model's {old_score:.4f}.")
        return replace(verdict, reason=_loss_of_ranking(test))


def check_comparable(old: Model, target: Target, path: str) -> None:
    if (old.target.task, *map(label_key, old.target.names)) != (target.task, *map(label_key, target.names)):
        raise InputError(
            f"--no-worse cannot compare the models: the old one, {path}, has other classes or another task. "
            "Leave the flag out."
        )


def _too_few(target: Target, y: Array, fair: Array, fewest: int) -> bool:
    return len(fair) < fewest or target.unlearnable(y[fair]) != target.unlearnable(y)


def _loss_of_ranking(test: _Test) -> str | None:
    """With rare positives, a model that has learned nothing is as accurate as a good one."""
    area, old_area = test.metrics("auc")
    if area is None or old_area is None or old_area - area <= SLIGHT_LOSS:
        return None
    if old_area - area <= min(GRAVE_LOSS, test.standard_error("auc")):
        return None
    return f"The new model ranks bags worse: its AUC is {area:.4f}, and the old model's is {old_area:.4f}."
