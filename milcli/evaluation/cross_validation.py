"""Judges a method on bags that it did not train on: by folds, by given splits, or on one test set."""

import re
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.errors import InputError, MilWarning, warn
from milcli.evaluation.assessment import Assessment, Repeat
from milcli.evaluation.familiarity import familiar
from milcli.methods.method import Method
from milcli.methods.passes import processes_for
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.options import number, option, whole
from milcli.parallel.jobs import run_each
from milcli.targets import Classes, Target
from milcli.targets.metrics import mean
from milcli.training.folds import assign_folds, units_by_group
from milcli.training.train import train
from milcli.training.training_set import TrainingSet


def _shares(text: str) -> list[float]:
    shares = [number(part.strip().removesuffix("%")) / (100 if "%" in part else 1) for part in str(text).split(",")]
    if not all(0 <= share <= 0.5 for share in shares):
        raise ValueError("a fraction from 0 to 0.5, such as 0.2 or 20%, or several with commas")
    return shares


@dataclass(frozen=True)
class Protocol:
    heading: ClassVar[str] = "Cross-validation"

    folds: int = option(10, "Folds of the cross-validation.", whole(2), "N")
    repeats: int = option(1, "Repeat it with other folds.", whole(1), "N")
    splits: tuple[str, ...] = option(
        (), "Given folds: CLAM's, Patho-Bench's, or a table of bag and fold.", metavar="FILE", repeatable=True
    )
    holdout: str | None = option(None, "Train on all of DATA, and test on these bags.", metavar="DATA")
    label_noise: tuple[list[float], ...] = option(
        (), "Flip this share of the training labels; 0,0.2,0.4 gives a curve.", _shares, "SHARE", repeatable=True
    )

    @property
    def noise_levels(self) -> list[float]:
        return sorted({share for shares in self.label_noise for share in shares}) or [0.0]


class Split(NamedTuple):
    training: Array  # positions, in the standard order
    test: Array


@dataclass(frozen=True, eq=False)
class Design:
    """Which bags train and which are tested. Every method meets the same."""

    bags: Bags
    test_bags: Bags  # `bags` themselves, unless there is a holdout
    units: Array  # (test bags,)
    repeats: list[list[Split]]
    given: bool = False  # then nothing has kept copies on one side

    @classmethod
    def by_folds(
        cls, bags: Bags, training_set: TrainingSet, target: Target, folds: int, repeats: int, seed: int
    ) -> "Design":
        y, order = target.encode(bags)[training_set.order], training_set.order
        count = int(training_set.units.max()) + 1
        if count < folds:
            what = "bags" if count == len(bags) else "different bags" if bags.groups is None else "groups"
            raise InputError(f"{bags.source}: {count} {what} cannot fill {folds} folds. Lower --folds.")
        splits = []
        for repeat in range(repeats):
            fold_of = assign_folds(
                target.strata(y), training_set.units, folds, np.random.default_rng([seed, 0, repeat])
            )
            held_out = [fold_of == fold for fold in np.unique(fold_of)]
            for lacking in filter(None, (target.unlearnable(y[~tested]) for tested in held_out)):
                raise InputError(
                    f"{bags.source}: all {lacking} fall in one fold, which leaves none to learn from. "
                    "Add bags of that class, from another group if there are groups."
                )
            splits.append([Split(order[~tested], order[tested]) for tested in held_out])
        return cls(bags, bags, training_set.units[np.argsort(order)], splits)

    @classmethod
    def by_splits(
        cls, bags: Bags, training_set: TrainingSet, target: Target, masks: list[tuple[Array, Array]]
    ) -> "Design":
        """`masks` are True for each fold's training bags, and for its test bags."""
        y, order = target.encode(bags), training_set.order
        for fold, (training, _) in enumerate(masks):
            if lacking := target.unlearnable(y[training]):
                raise InputError(f"--splits leaves fold {fold} no {lacking} to learn from. Move some into training.")
        splits = [Split(order[training[order]], order[test[order]]) for training, test in masks]
        return cls(bags, bags, training_set.units[np.argsort(order)], [splits], given=True)

    @classmethod
    def by_holdout(cls, bags: Bags, training_set: TrainingSet, holdout: Bags) -> "Design":
        if shared := len(_groups(bags) & _groups(holdout)):
            warn(f"{holdout.source}: {shared} of its groups are in {bags.source} too, which flatters the figures.")
        split = Split(training_set.order, np.arange(len(holdout)))
        return cls(bags, holdout, units_by_group(holdout), [[split]], given=True)

    @property
    def test_share(self) -> float:
        """The size of a test set over that of its training set."""
        return float(np.mean([len(split.test) / len(split.training) for split in self.repeats[0]]))


def _groups(bags: Bags) -> set[str]:
    return set() if bags.groups is None else {group.casefold() for group in bags.groups if group}


def cross_validate(method: Method, design: Design, target: Target, noise: float = 0.0) -> Assessment:
    if noise and not isinstance(target, Classes):
        raise InputError(f"--label-noise is not used with --task {target.task}. Leave it out.")
    y = target.encode(design.test_bags)
    splits = [split for repeat in design.repeats for split in repeat]
    alone = replace(method, jobs=1, scheduler=None)
    most = processes_for(design.bags, method.memory_bytes)
    inside, workers = (alone, method) if len(splits) > 1 and (most > 1 or method.scheduler) else (method, alone)
    jobs = [partial(_one_fold, inside, target, split, noise, number) for number, split in enumerate(splits)]
    shared = replace(design, bags=design.bags.bare(), test_bags=design.test_bags.bare(), repeats=[])
    with _one_warning_of_each_kind(f"In a fold of {method.name}: " if len(splits) > 1 else ""):
        results = list(run_each(jobs, shared, f"Cross-validating {method.name}", workers, most))
    if copies := sum(result.copies for result in results):
        warn(
            f"{design.test_bags.source}: {copies} test bags are among the training bags too, "
            "which flatters the figures."
        )
    scores = iter(result.scores for result in results)
    repeats = [_repeat(repeat, [next(scores) for _ in repeat]) for repeat in design.repeats]
    seconds = mean(result.seconds for result in results)
    return Assessment(method.name, design.test_bags, y, design.units, repeats, results[0].record, seconds, noise)


@contextmanager
def _one_warning_of_each_kind(prefix: str) -> Iterator[None]:
    """Folds say the same with other numbers, and none of them is the user's model."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield
    kinds: dict[str, str] = {}
    for each in caught or []:
        if each.category is MilWarning:
            kinds.setdefault(re.sub(r"[\d.]+", "", str(each.message)), str(each.message))
        else:
            warnings.warn(each.message, stacklevel=2)
    for message in kinds.values():
        warn(prefix + message)


def with_noise(labels: Array, share: float, random: np.random.Generator) -> Array:
    """Give that share of each class another label, as SMILE's section VI-C does with two."""
    noisy, classes = labels.copy(), sorted(set(labels))
    for label in classes:
        members, others = np.flatnonzero(labels == label), [other for other in classes if other != label]
        for bag in random.permutation(members)[: min(round(share * len(members)), len(members) - 1)]:
            noisy[bag] = others[random.integers(len(others))]
    return noisy


class _Fold(NamedTuple):
    scores: Scores  # of its test bags
    seconds: float
    record: Record
    copies: int


def _one_fold(method: Method, target: Target, split: Split, noise: float, number: int, design: Design) -> _Fold:
    training, test = design.bags.take(split.training), design.test_bags.take(split.test)
    if noise:
        assert training.labels is not None
        random = np.random.default_rng([method.seed, 2, number])
        training = replace(training, labels=with_noise(training.labels, noise, random))
    began = time.perf_counter()
    model = train(method, training, target=target)
    seconds = time.perf_counter() - began
    copies = int(familiar(model, test).copies.sum()) if design.given else 0
    return _Fold(model.score(test), seconds, model.record, copies)


def _repeat(splits: list[Split], scores: list[Scores]) -> Repeat:
    """In the order of the user's bags."""
    tested = np.concatenate([split.test for split in splits])
    folds = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    order = np.argsort(tested, kind="stable")
    return Repeat(tested[order], folds[order], Scores.joined(scores).take(order))
