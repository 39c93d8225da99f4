"""Puts the chosen fits together: the scorers of a model, and the record of how it was made."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from milcli.data.arrays import Array
from milcli.libraries import versions_of
from milcli.methods.method import Fit, Method, Plan
from milcli.model.record import Origin, Record, TrainingSummary
from milcli.model.scorer import Scorer
from milcli.options import archived, values_of
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.targets.metrics import Metrics
from milcli.training.selection import Selection
from milcli.version import __version__


def scorers_of(selection: Selection) -> tuple[tuple[Scorer, ...], Array]:
    """The scorers and their weights, (scorers, outputs)."""
    scorers, weights = [], []
    outputs = selection.weights.shape[1]
    for trial, weight in zip(selection.chosen, selection.weights, strict=True):
        learner, parts = trial.candidate.learner, [fit.scorer for fit in trial.fits.values()]
        whole = None in trial.fits or len(parts) == outputs
        if whole and (joined := learner.joined(parts)):
            scorers.append(trial.seeing(joined))
            weights.append(weight)
            continue
        for output, fit in trial.fits.items():
            scorers.append(trial.seeing(learner.joined([fit.scorer]) or fit.scorer))
            weights.append(weight if output is None else weight * np.eye(outputs)[output])
    return tuple(scorers), np.array(weights)


def record_of(
    method: Method,
    plan: Plan,
    selection: Selection,
    preprocessor: Preprocessor,
    origin: Origin,
    training: TrainingSummary,
    out_of_fold: Metrics | None,
    beats_chance: bool | None,
) -> Record:
    trials = [trial for trial in selection.chosen if trial.candidate.view != "covariates"]
    fits = [fit for trial in trials for fit in trial.fits.values()]
    learned = [trial.candidate.learner.resolved(fit) for trial in trials for fit in trial.fits.values()]
    kernels = list(fits[0].kernel_weights)
    return Record(
        options=archived(values_of(method)),
        params=archived(method.params(learned)),
        layout=origin.layout,
        label_type=origin.label_type,
        objective=_summed_objective(fits),
        converged=all(fit.converged for fit in fits),
        kernels=kernels or None,
        kernel_weights=[float(np.mean([fit.kernel_weights[name] for fit in fits])) for name in kernels] or None,
        tuning=_tuning(plan, selection) if plan.tuned else None,
        members=selection.members or None,
        out_of_fold=out_of_fold,
        beats_chance=beats_chance,
        training=training,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        versions={"milcli": __version__, "python": platform.python_version()}
        | {name: version(name) for name in ("numpy", "scipy", "osqp", "scikit-learn")}
        | versions_of(name for each in preprocessor.encoders.values() for name in each.libraries),
    )


def _tuning(plan: Plan, selection: Selection) -> dict[str, Any]:
    pairs = zip(plan.families[0], selection.race, strict=True)
    tried = [{"params": archived(candidate.settings)} | outcome for candidate, outcome in pairs]
    return {"tried": tried, "best": next(each["params"] for each in tried if each["outcome"] == "won")}


def _summed_objective(fits: list[Fit]) -> list[float]:
    """Over the model's fits that have one. One that has stopped keeps its last value."""
    courses = [fit.objective for fit in fits if fit.objective]
    rounds = max(map(len, courses), default=0)
    return [float(sum(course[min(at, len(course) - 1)] for course in courses)) for at in range(rounds)]
