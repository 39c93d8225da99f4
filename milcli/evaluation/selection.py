"""Chooses among machines by their out-of-fold scores: one winner for `--tune`, a blend for `auto`."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from milcli.arrays import Array
from milcli.evaluation.calibration import calibrate, log_losses
from milcli.evaluation.classes import bag_weights
from milcli.evaluation.metrics import bag_metrics
from milcli.evaluation.trials import Bench, Trial
from milcli.model import predictions_of

FIRST_ROUND = 2  # folds that every candidate gets
HOPELESS = 1.0  # standard errors behind the leader, after the first round
LEFT_OUT = 3.0  # standard errors behind the leader, for a member of a blend
NEGLIGIBLE = 0.05  # of the leader's share


@dataclass(frozen=True, eq=False)
class Selection:
    trials: list[Trial]
    weights: Array  # of each trial's scores in the model; 0 leaves it out
    report: list[dict[str, Any]] = field(default_factory=list)

    @property
    def chosen(self) -> list[tuple[Trial, float]]:
        return [(trial, float(weight)) for trial, weight in zip(self.trials, self.weights, strict=True) if weight]


def tune(bench: Bench, trials: list[Trial], splits: list[Array]) -> Selection:
    bench.run(trials, splits[:FIRST_ROUND])
    alive = trials
    if splits[FIRST_ROUND:]:
        behind = _standard_errors_behind([_losses(bench, trial) for trial in trials])
        alive = [trial for trial, gap in zip(trials, behind, strict=True) if gap <= HOPELESS]
        bench.run(alive, splits[FIRST_ROUND:])
    winner = min(alive, key=lambda trial: _losses(bench, trial).mean())
    bench.run([winner], [bench.everything])
    outcomes = ["won" if trial is winner else "lost" if trial in alive else "dropped early" for trial in trials]
    report = [_summary(bench, trial) | {"outcome": outcome} for trial, outcome in zip(trials, outcomes, strict=True)]
    return Selection(trials, np.array([float(trial is winner) for trial in trials]), report)


def blend(bench: Bench, trials: list[Trial], splits: list[Array], seconds: float | None) -> Selection:
    """Average the members that are not clearly worse than the best.

    On few bags a lone winner is mostly luck, so the shares are near equal. The more bags, the more the leader gets.
    """
    began = time.monotonic()
    for batch in [trials] if seconds is None else [[trial] for trial in trials]:
        bench.run(batch, [*splits, bench.everything])
        if seconds is not None and time.monotonic() - began > seconds:
            break
    tried = [trial for trial in trials if trial.fits]
    losses = [_losses(bench, trial) for trial in tried]
    excess = np.mean(losses, axis=1) - np.mean(losses, axis=1).min()
    shares = np.exp(-excess * np.sqrt(len(losses[0])))
    shares *= (_standard_errors_behind(losses) <= LEFT_OUT) & (shares > NEGLIGIBLE)
    shares /= shares.sum()
    report = [
        _summary(bench, trial) | {"share": float(share), "outcome": "blended" if share else "clearly worse"}
        for trial, share in zip(tried, shares, strict=True)
    ]
    untried = {"bags": 0, "loss": None, "accuracy": None, "auc": None, "share": 0.0, "outcome": "out of time"}
    report += [untried] * (len(trials) - len(tried))
    units = np.array([max(trial.scores[trial.scored].std(), 1e-9) for trial in tried])
    return Selection(trials, np.pad(shares / units, (0, len(trials) - len(tried))), report)


def _judged(bench: Bench, trial: Trial) -> tuple[Array, Array, Array]:
    """The scores as the model would give them, with the targets and weights of their bags."""
    scores, targets = trial.scores[trial.scored], bench.targets[trial.scored]
    weights = bag_weights(bench.targets, trial.scored, trial.machine.class_weight)[trial.scored]
    return (
        calibrate(scores, targets, weights)(scores) if trial.machine.calibrate else scores,
        targets,
        weights,
    )


def _losses(bench: Bench, trial: Trial) -> Array:
    """For each bag: log loss, which is far less noisy than accuracy, or without calibration plain error."""
    scores, targets, weights = _judged(bench, trial)
    losses: Array = log_losses(scores, targets) if trial.machine.calibrate else predictions_of(scores) != targets
    return losses * weights


def _standard_errors_behind(losses: list[Array]) -> Array:
    """How far each candidate trails the leader, paired by bag."""
    table = np.array(losses)
    differences = table - table[table.mean(axis=1).argmin()]
    errors = differences.std(axis=1) / np.sqrt(table.shape[1])
    behind: Array = differences.mean(axis=1) / np.maximum(errors, 1e-12)
    return behind


def _summary(bench: Bench, trial: Trial) -> dict[str, Any]:
    scores, targets, _ = _judged(bench, trial)
    metrics = bag_metrics(scores, targets, trial.machine.calibrate)
    loss = float(_losses(bench, trial).mean())
    return {"bags": len(targets), "loss": loss, "accuracy": metrics["accuracy"], "auc": metrics["auc"]}
