"""Puts the chosen fits together: a model's scorers, what it keeps of its training data, and its record."""

import platform
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np

from milcli.data.arrays import Array, offsets_of, segment_rows
from milcli.data.survey import fair_share, first_of_each
from milcli.libraries import versions_of
from milcli.methods.method import Fit, Method, Plan
from milcli.methods.training_data import affordable_bags
from milcli.model.evidence import EvidenceScale
from milcli.model.known_terms import without_known_terms
from milcli.model.model import Model
from milcli.model.novelty import Novelty
from milcli.model.record import Origin, Record, TrainingSummary
from milcli.model.scorer import Scorer
from milcli.options import archived, values_of
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.training.decision import Decision
from milcli.training.folds import units_of
from milcli.training.selection import Selection
from milcli.training.training_set import TrainingSet
from milcli.version import __version__

SCALE_BAGS, SCALE_ROWS = 96, 8192  # that set the scale of evidence
FEWEST_RANKED, MOST_RANKED = 256, 1000  # training bags among which a new one is ranked
RANKED_VALUES = 1 << 27  # that are read for that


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


def needs_terms(training_set: TrainingSet) -> bool:
    """Whether a bag with no known term must go unscored.

    Where other features or covariates stand beside the terms, training may have shown what to do without those.
    """
    preprocessor = training_set.preprocessor
    has_others = len(preprocessor.features) > 1 or preprocessor.covariates is not None
    return not (has_others and without_known_terms(training_set.bags, preprocessor).any())


def with_scales(model: Model, training_set: TrainingSet, y: Array) -> Model:
    """With the scales of evidence and of novelty, by which a bag looks the same alone and in any company."""
    return replace(model, evidence_scale=_evidence_scale(model, training_set, y), novelty=_novelty(model, training_set))


def _evidence_scale(model: Model, training_set: TrainingSet, y: Array) -> EvidenceScale:
    """The scale of evidence, from a sample in which rare classes have as many bags as common ones."""
    data = training_set.data
    has_rows = ~data.bags.marked("empty")
    chosen = np.flatnonzero(affordable_bags(1.0 * has_rows, model.target.strata(y), SCALE_BAGS, 0))
    sizes = np.diff(data.shuffled_offsets)[chosen]
    drawn = data.shuffled[segment_rows(data.shuffled_offsets, chosen)]
    rows, offsets = first_of_each(drawn, offsets_of(sizes), fair_share(sizes, SCALE_ROWS))
    sample = data.bags.take(chosen).with_rows(data.bags.instances.take(rows), offsets)
    totals, _, evidence = zip(*(model.totals(sample.take(chunk).loaded()) for chunk in sample.chunks()), strict=True)
    # Where the user's covariates do the work, instances stay pale. Summaries of the rows are the instances' own work.
    covariates, asked = model.encoding.covariates, model.preprocessor.covariates
    are_the_users = covariates and asked and set(covariates.names) == set(asked.features)
    least = np.concatenate(totals).std(axis=0) / 2 if are_the_users else 0.0
    return EvidenceScale.of(np.concatenate(evidence), offsets, least)


def _novelty(model: Model, training_set: TrainingSet) -> Novelty | None:
    data = training_set.data
    if len(data.bags) < 2:
        return None
    affordable = RANKED_VALUES / data.bags.sizes.mean() / (1 if data.bags.instances.sparse else data.width)
    count = min(len(data.bags), int(np.clip(affordable, FEWEST_RANKED, MOST_RANKED)))
    chosen = np.linspace(0, len(data.bags) - 1, count).round().astype(int)
    groups = units_of(data.bags.groups, training_set.originals)[chosen]
    own = len(model.monitored.columns) - len(model.encoding.columns)
    return Novelty.learn(data.bags.take(chosen), groups, data.statistics, own)


def record_of(
    method: Method,
    plan: Plan,
    selection: Selection,
    preprocessor: Preprocessor,
    origin: Origin,
    training: TrainingSummary,
    decision: Decision,
) -> Record:
    trials = [trial for trial in selection.chosen if trial.candidate.view != "covariates"]
    fits = [fit for trial in trials for fit in trial.fits.values()]
    learned = [trial.candidate.learner.resolved(fit) for trial in trials for fit in trial.fits.values()]
    kernels = list(fits[0].kernel_weights)
    return Record(
        options=archived(values_of(method)),
        params=archived(method.params(learned)),
        layout=preprocessor.stored(origin.layout),
        label_type=origin.label_type,
        objective=_summed_objective(fits),
        converged=all(fit.converged for fit in fits),
        kernels=kernels or None,
        kernel_weights=[float(np.mean([fit.kernel_weights[name] for fit in fits])) for name in kernels] or None,
        tuning=_tuning(plan, selection) if plan.tuned else None,
        members=selection.members or None,
        out_of_fold=decision.metrics,
        beats_chance=decision.beats_chance,
        risk_cuts=decision.risk_cuts,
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
    """The sum of the fits' objectives at each iteration. A fit that has stopped keeps its last value."""
    courses = [fit.objective for fit in fits if fit.objective]
    rounds = max(map(len, courses), default=0)
    return [float(sum(course[min(at, len(course) - 1)] for course in courses)) for at in range(rounds)]
