"""Races the candidates of each family on inner folds, and blends the winners."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.method import Method, Plan
from milcli.training.blending import TELLING, blend, constant_loss
from milcli.training.challenge import challenge
from milcli.training.trials import Problem, Trial, run_trials

FIRST_ROUND = 2  # folds that every candidate of a race gets
HOPELESS = 1.0  # standard errors behind the leader, after the first round

Outcome = dict[str, Any]  # a candidate's metrics, and its fate


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen candidates, and their scores.

    Both kinds of scores are out of fold, (bags, outputs), with NaN for bags that were never held out.
    """

    chosen: list[Trial]
    weights: Array  # (chosen, outputs): of their scores in the model
    scores: Array  # of the model, which was chosen for how well these turned out
    unbiased: Array  # in the same unit; those of each fold are from what the other folds would have chosen
    race: list[Outcome] = field(default_factory=list)  # of the first family
    members: list[Outcome] = field(default_factory=list)  # of a blend


def select(method: Method, plan: Plan, problem: Problem) -> Selection:
    """Chooses among the candidates on the inner folds.

    Without splits nothing can be compared, and each family's first candidate counts the same.
    """
    splits, deadline = list(problem.data.splits), plan.seconds and time.time() + plan.seconds
    families = [
        [Trial.of(candidate, problem, deadline if number else None) for candidate in family[: None if splits else 1]]
        for number, family in enumerate(plan.families)
    ]
    judge = _Judge(method, problem, splits)
    is_blend = len(families) > 1 or bool(plan.challengers)
    whole = [problem.everything, *(splits if method.calibrate or is_blend else [])]
    run_trials(
        problem, {trial: whole if len(each) == 1 else splits[:FIRST_ROUND] for each in families for trial in each}
    )
    finalists = [judge.survivors(family) for family in families]
    racing = [trial for family, each in zip(families, finalists, strict=True) if len(family) > 1 for trial in each]
    run_trials(problem, dict.fromkeys(racing, splits[FIRST_ROUND:]))
    winners = [judge.best(each, judge.held_out) for each in finalists]
    run_trials(problem, {trial: [problem.everything] for trial in winners if trial in racing})

    refused: list[Trial] = []
    if plan.challengers:
        admitted, refused = challenge(plan.challengers, problem, winners, method.seed, deadline)
        joining = [Trial.of(candidate, problem, deadline) for candidate in admitted]
        run_trials(problem, dict.fromkeys(joining, whole))
        winners += joining
        families, finalists = (each + [[trial] for trial in joining] for each in (families, finalists))

    heeded = bool(plan.challengers) or judge.covariates_tell([trial for trial in winners if trial.in_time])
    done = [at for at, trial in enumerate(winners) if trial.in_time and (heeded or trial.candidate.view == "instances")]
    members = [winners[number] for number in done]
    unbiased = [judge.unbiased_winner(families[number], finalists[number], winners[number]) for number in done]
    race = [judge.outcome(trial, _fate(trial, finalists[0], winners[0])) for trial in families[0] if plan.tuned]
    if not is_blend:
        return Selection(members, np.ones((1, problem.target.outputs)), members[0].scores, unbiased[0], race)

    # Even where the covariates say it all, the model must name a key instance.
    needed = np.array([trial.candidate.view != "covariates" for trial in members])
    folds, balance = [~split for split in splits], method.balances_classes
    shares, weights, blended = blend(
        problem.target, np.array(unbiased), problem.y, problem.weights, folds, balance, needed
    )
    scores = np.einsum("tbo,to->bo", [trial.scores for trial in members], weights)
    share_of = dict(zip(members, shares.tolist(), strict=True))
    outcomes = [judge.member(trial, share_of.get(trial, 0.0)) for trial in winners]
    outcomes += [
        judge.member(Trial.of(trial.candidate, problem), 0.0) | {"outcome": _refusal(trial)} for trial in refused
    ]
    chosen = [trial for trial in members if share_of[trial]]
    return Selection(chosen, weights[shares > 0], scores, blended, race, outcomes)


def _refusal(trial: Trial) -> str:
    return "adds nothing on a sample" if trial.in_time else "out of time"


def _fate(trial: Trial, finalists: list[Trial], winner: Trial) -> str:
    return "won" if trial is winner else "lost" if trial in finalists else "dropped early"


class _Judge:
    """Compares candidates by the log loss of their calibrated scores, which is far less noisy than accuracy."""

    def __init__(self, method: Method, problem: Problem, splits: list[Array]) -> None:
        self._method, self._problem, self._target = method, problem, problem.target
        self._folds = [~split for split in splits]
        self._losses: dict[tuple[Trial, int], Array] = {}
        self.held_out = self._union(self._folds)
        self._early = self._union(self._folds[:FIRST_ROUND])

    def survivors(self, family: list[Trial]) -> list[Trial]:
        """The candidates that the first round has not shown to be hopeless, compared bag by bag."""
        if len(family) == 1 or not all(trial.in_time for trial in family):
            return [max(family, key=lambda trial: not trial.in_time)]
        table = np.array([self._losses_of(trial)[self._early] for trial in family])
        behind = table - table[table.mean(axis=1).argmin()]
        hopeless = behind.mean(axis=1) > HOPELESS * behind.std(axis=1) / np.sqrt(table.shape[1])
        return [trial for trial, dropped in zip(family, hopeless, strict=True) if not dropped]

    def best(self, trials: list[Trial], bags: Array) -> Trial:
        if len(trials) == 1 or not bags.any():
            return trials[0]
        return min(trials, key=lambda trial: self._losses_of(trial)[bags].mean() if trial.in_time else np.inf)

    def unbiased_winner(self, family: list[Trial], finalists: list[Trial], winner: Trial) -> Array:
        """The folds of the first round chose the finalists, so for those the whole family competes again."""
        scores = winner.scores.copy()
        for number, fold in enumerate(self._folds):
            rivals, bags = (family, self._early) if number < FIRST_ROUND else (finalists, self.held_out)
            other = self.best(rivals, bags & ~fold)
            if other is not winner:
                own, usual = other.scores[other.scored], winner.scores[other.scored]
                ratio = usual.std(axis=0) / np.maximum(own.std(axis=0), 1e-9)
                scores[fold] = (other.scores[fold] - own.mean(axis=0)) * ratio + usual.mean(axis=0)
        return scores

    def covariates_tell(self, trials: list[Trial]) -> bool:
        """Whether some member gains more from them than luck would give. On few bags, noise would earn a share."""
        if not self._folds or all(trial.candidate.view == "instances" for trial in trials):
            return False
        target, y, weights = self._target, self._problem.y[self.held_out], self._problem.weights[self.held_out]
        weights = weights / weights.mean()
        losses = {}
        for trial in trials:
            scores = trial.scores[self.held_out]
            logits = target.calibrate(scores, y, weights, False)(scores)
            losses[trial.candidate.learner.name, trial.candidate.view] = target.loss(logits, y, weights).each.sum()
        constant = constant_loss(target, y, weights) * len(y)
        gains = [
            (constant if view == "covariates" else losses.get((name, "instances"), -np.inf)) - loss
            for (name, view), loss in losses.items()
            if view != "instances"
        ]
        return bool(max(gains) > TELLING + target.outputs)

    def member(self, trial: Trial, share: float) -> Outcome:
        learner, settings, view = trial.candidate
        fate = "blended" if share else "adds nothing" if trial.in_time else "out of time"
        sees = {"instances": None, "covariates": "of the covariates", "both": "with the covariates"}[view]
        outcome = self.outcome(trial, fate, self._target.headline)
        return {"method": learner.name, **settings, "sees": sees, **outcome, "share": share}

    def outcome(self, trial: Trial, fate: str, *further_metrics: str) -> Outcome:
        names = "accuracy", "auc", *further_metrics
        if not (trial.in_time and trial.scored.any()):
            return {"bags": 0, "loss": None, **dict.fromkeys(names), "outcome": fate}
        scores, logits = trial.scores[trial.scored], self._logits(trial)
        metrics = self._target.metrics(scores if logits is None else logits, logits, self._problem.y[trial.scored])
        loss = float(self._losses_of(trial)[trial.scored].mean())
        return {"bags": len(scores), "loss": loss, **{name: metrics.get(name) for name in names}, "outcome": fate}

    def _logits(self, trial: Trial) -> Array | None:
        if not self._method.calibrate:
            return None
        scores, y, weights = (each[trial.scored] for each in (trial.scores, self._problem.y, self._problem.weights))
        return self._target.calibrate(scores, y, weights, self._method.balances_classes)(scores)

    def _losses_of(self, trial: Trial) -> Array:
        """The loss of each bag that the trial has scored so far. Without calibration, 1 for an error and else 0."""
        key = trial, int(trial.scored.sum())
        if key not in self._losses:
            bags, logits, y = trial.scored, self._logits(trial), self._problem.y[trial.scored]
            self._losses[key], weights = np.full(len(bags), np.nan), self._importance(bags)
            if logits is None:
                self._losses[key][bags] = self._target.errors(trial.scores[bags], y) * weights
            else:
                self._losses[key][bags] = self._target.loss(logits, y, weights).each
        return self._losses[key]

    def _importance(self, bags: Array) -> Array:
        """What each of those bags counts for, with a mean of 1."""
        y, weights = self._problem.y[bags], self._problem.weights[bags]
        counted: Array = self._target.class_weights(y, weights) if self._method.balances_classes else weights
        return counted / float(weights.mean())

    def _union(self, folds: list[Array]) -> Array:
        return np.any([~self._problem.everything, *folds], axis=0)
