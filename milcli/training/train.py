"""Bags and a method in, a model out. Everything here is learned from the bags that it is given."""

from dataclasses import replace

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.fingerprint import data_digest
from milcli.errors import InputError
from milcli.methods.auto import plan_of
from milcli.methods.method import Method
from milcli.methods.training_data import TrainingData
from milcli.model.known_bags import KnownBags
from milcli.model.model import Model
from milcli.model.record import Origin, TrainingSummary
from milcli.model.reference import Reference, monitored
from milcli.parallel.jobs import one_blas_thread
from milcli.targets import Target
from milcli.training.assembly import needs_terms, record_of, scorers_of, with_scales
from milcli.training.decision import Decision
from milcli.training.folds import assign_folds
from milcli.training.numeric_labels import as_learned
from milcli.training.selection import select
from milcli.training.training_set import TrainingSet
from milcli.training.trials import Problem

INNER_FOLDS, INNER_FOLDS_ON_LARGE_DATA, MOST_INNER_FOLDS = 5, 3, 10
ENOUGH_BAGS = 1000  # held out, after which further inner folds add nothing but time


def train(
    method: Method,
    data: TrainingSet | Dataset | Bags,
    target: Target | None = None,
    *,
    weights: Array | None = None,
    origin: Origin | None = None,
    in_a_fold: bool = False,
) -> Model:
    """Trains a model. The target follows from the labels, unless it is given. `weights` are all above 0.

    A model that is trained `in_a_fold` is only tested, and gets no scales of evidence and novelty.
    """
    method = method.checked()
    training_set = data if isinstance(data, TrainingSet) else TrainingSet.of(data, method)
    bags, preprocessor = training_set.bags, training_set.preprocessor
    target = target or method.target_of(bags)
    y = target.encode(bags)[training_set.order]
    splits = _inner_splits(training_set.data, target, y, method.seed)
    weights = np.ones(len(bags)) if weights is None else weights[training_set.order]
    problem = Problem(training_set.data.with_splits(splits), target, y, weights)
    with one_blas_thread():
        plan = plan_of(method, problem.data, target)
        if not splits and (plan.tuned or method.threshold is not None):
            raise InputError(
                f"{bags.source}: choosing options or a threshold needs two bags, from different groups, "
                "of every class. Add bags, or train without --tune and --threshold."
            )
        problem, link = as_learned(method, problem)
        selection = select(method, plan, problem)
        decision = Decision.learn(method, problem, selection, link, y)
        scorers, scorer_weights = scorers_of(selection)
        digest = data_digest(bags, training_set.known_bags.digests[np.argsort(training_set.order)])
        training = TrainingSummary(len(bags), len(bags.instances), dict(sorted(target.counts(y).items())), digest)
        model = Model(
            method=method.name,
            target=target,
            preprocessor=preprocessor,
            cleaning=training_set.cleaning,
            scorers=scorers,
            weights=scorer_weights,
            calibration=decision.calibration,
            threshold=decision.threshold,
            forecast=decision.forecast,
            reference=Reference.of(
                training_set.data.sample, training_set.missing, len(monitored(preprocessor).columns)
            ),
            usual_scores=decision.usual_scores,
            known_bags=_with_labels(training_set.known_bags, target.truth(y), selection.unbiased, decision),
            record=record_of(method, plan, selection, preprocessor, origin or Origin(), training, decision),
            link=link,
            needs_terms=needs_terms(training_set),
        )
        return model if in_a_fold else with_scales(model, training_set, y)


def _inner_splits(data: TrainingData, target: Target, y: Array, seed: int) -> list[Array]:
    """For each fold, True for its training bags. No folds, if some class could not be both learned and held out."""
    strata = target.strata(y)
    count = INNER_FOLDS_ON_LARGE_DATA if data.large else INNER_FOLDS
    if data.many:  # a smaller part is then enough to hold out
        enough_in_all = min(len(y) / ENOUGH_BAGS / 2, 10 * strata.sum(axis=0)[strata.any(axis=0)].min() / ENOUGH_BAGS)
        count = int(np.clip(enough_in_all, count, MOST_INNER_FOLDS))
    fold_of = assign_folds(strata, data.units, count, np.random.default_rng([seed, 1]))
    splits, held_out = [], np.zeros(len(y), bool)
    for fold in np.unique(fold_of):
        rarest = strata[held_out][:, strata.any(axis=0)].sum(axis=0).min()
        enough = held_out.sum() >= ENOUGH_BAGS and rarest >= ENOUGH_BAGS / 10
        if not enough and not target.unlearnable(y[fold_of != fold]):
            splits.append(fold_of != fold)
            held_out |= fold_of == fold
    return [] if target.unlearnable(y[held_out]) else splits


def _with_labels(known: KnownBags, truth: Array, out_of_fold: Array, decision: Decision) -> KnownBags:
    tested = np.flatnonzero(~np.isnan(out_of_fold[:, 0]))
    return replace(
        known.compact(), truth=truth.astype(float), tested=tested, logits=decision.logits(out_of_fold[tested])
    )
