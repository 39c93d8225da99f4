"""Races a plan's candidates on inner folds, and keeps one winner or a blend."""

import time
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.methods.method import Method, Plan
from milcli.training.blending import blend_shares
from milcli.training.trials import Problem, Trial, run_trials

FIRST_ROUND = 2  # folds that every candidate gets
HOPELESS = 1.0  # standard errors behind the leader, after the first round
HOPELESS_IN_A_BLEND = 2.0
STILL_USEFUL = 1.15  # times the leader's loss; such a candidate may add to a blend, however surely it trails


@dataclass(frozen=True, eq=False)
class Selection:
    chosen: list[Trial]
    weights: Array  # (chosen, outputs): of their scores in the model
    outcomes: list[dict[str, Any]]  # for each candidate of a race, its figures and its fate

    @property
    def scores(self) -> Array:
        """Out of fold, (bags, outputs); NaN for bags that were never held out."""
        blended: Array = np.einsum("tbo,to->bo", [trial.scores for trial in self.chosen], self.weights)
        return blended


class _Verdict(NamedTuple):
    losses: Array  # of each bag: log loss, which is far less noisy than accuracy, or without calibration plain error
    logits: Array  # (bags, outputs)
    slopes: Array  # (outputs,): put the scores of all candidates in one unit
    metrics: dict[str, Any]


def select(method: Method, plan: Plan, problem: Problem, splits: list[Array]) -> Selection:
    trials = [Trial.of(candidate.learner, problem) for candidate in plan.candidates]
    if not plan.race:
        run_trials(problem, trials, [problem.everything, *(splits if method.calibrate else [])])
        return Selection(trials, np.ones((1, problem.target.outputs)), [])

    started = _first_round(problem, trials, splits[:FIRST_ROUND], plan.seconds)
    verdicts = {trial: _judge(method, problem, trial) for trial in started}
    alive = started
    if splits[FIRST_ROUND:]:
        hopeless = _hopeless([verdicts[trial].losses for trial in started], plan.blend)
        alive = [trial for trial, dropped in zip(started, hopeless, strict=True) if not dropped]
        run_trials(problem, alive, splits[FIRST_ROUND:])
        verdicts |= {trial: _judge(method, problem, trial) for trial in alive}

    finalists = [verdicts[trial] for trial in alive]
    found = _blend(method, problem, alive[0].scored, finalists) if plan.blend else _winner(finalists)
    shares = dict(zip(alive, found.tolist(), strict=True))
    chosen = [trial for trial in alive if shares[trial]]
    run_trials(problem, chosen, [problem.everything])
    weights = np.array([shares[trial] * verdicts[trial].slopes for trial in chosen])
    outcomes = [_outcome(plan.blend, verdicts.get(trial), shares.get(trial)) for trial in trials]
    return Selection(chosen, weights if plan.blend else np.ones_like(weights), outcomes)


def _first_round(problem: Problem, trials: list[Trial], splits: list[Array], seconds: float | None) -> list[Trial]:
    """The trials that there was time for."""
    if seconds is None:
        run_trials(problem, trials, splits)
        return trials
    began = time.monotonic()
    for count, trial in enumerate(trials, 1):
        run_trials(problem, [trial], splits)
        if time.monotonic() - began > seconds:
            return trials[:count]
    return trials


def _winner(finalists: list[_Verdict]) -> Array:
    shares: Array = np.eye(len(finalists))[np.argmin([each.losses.mean() for each in finalists])]
    return shares


def _blend(method: Method, problem: Problem, held_out: Array, finalists: list[_Verdict]) -> Array:
    logits = np.array([each.logits for each in finalists])
    return blend_shares(problem.target, logits, problem.y[held_out], _importance(method, problem, held_out))


def _importance(method: Method, problem: Problem, held_out: Array) -> Array:
    """What each of those bags counts for, with a mean of 1."""
    y, weights = problem.y[held_out], problem.weights[held_out]
    counted: Array = (problem.target.class_weights(y, weights) if method.balances_classes else weights) / weights.mean()
    return counted


def _judge(method: Method, problem: Problem, trial: Trial) -> _Verdict:
    """On the bags held out so far, with the scores as the model would give them."""
    target, held_out = problem.target, trial.scored
    scores, y, weights = trial.scores[held_out], problem.y[held_out], problem.weights[held_out]
    calibration = target.calibrate(scores, y, weights, method.balances_classes)
    logits = calibration(scores) if method.calibrate else None
    losses = target.errors(scores, y) if logits is None else target.losses(logits, y)
    losses = losses * _importance(method, problem, held_out)
    metrics = target.metrics(scores if logits is None else logits, logits, y)
    summary = {
        "bags": len(y),
        "loss": float(losses.mean()),
        "accuracy": metrics.get("accuracy"),
        "auc": metrics.get("auc"),
    }
    return _Verdict(losses, calibration(scores), calibration.slope, summary)


def _outcome(blend: bool, verdict: _Verdict | None, share: float | None) -> dict[str, Any]:
    """A candidate that never started has no verdict, and one that was dropped has no share."""
    if verdict is None:
        return {"bags": 0, "loss": None, "accuracy": None, "auc": None, "share": 0.0, "outcome": "out of time"}
    if blend:
        fate = "dropped early" if share is None else "blended" if share else "adds nothing"
        return verdict.metrics | {"share": share or 0.0, "outcome": fate}
    return verdict.metrics | {"outcome": "dropped early" if share is None else "won" if share else "lost"}


def _hopeless(losses: list[Array], blend: bool) -> Array:
    behind = _standard_errors_behind(losses)
    if not blend:
        return behind > HOPELESS
    means = np.mean(losses, axis=1)
    hopeless: Array = (behind > HOPELESS_IN_A_BLEND) & (means > STILL_USEFUL * means.min())
    return hopeless


def _standard_errors_behind(losses: list[Array]) -> Array:
    """How far each candidate trails the leader, paired by bag."""
    table = np.array(losses)
    differences = table - table[table.mean(axis=1).argmin()]
    errors = differences.std(axis=1) / np.sqrt(table.shape[1])
    behind: Array = differences.mean(axis=1) / np.maximum(errors, 1e-12)
    return behind
