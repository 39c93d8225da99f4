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
from milcli.data.dataset import Dataset
from milcli.errors import InputError, MilWarning, warn
from milcli.evaluation.assessment import Assessment, Repeat
from milcli.evaluation.folds import Folds, Split
from milcli.evaluation.seen_bags import seen_bags
from milcli.methods.method import Method
from milcli.methods.passes import processes_for
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.options import number, option, whole
from milcli.parallel.jobs import run_each
from milcli.targets import Target
from milcli.targets.metrics import mean
from milcli.training.folds import units_by_group
from milcli.training.train import train


def _shares(text: str) -> list[float]:
    shares = [number(part.strip().removesuffix("%")) / (100 if "%" in part else 1) for part in str(text).split(",")]
    if not all(0 <= share <= 0.5 for share in shares):
        raise ValueError("a fraction from 0 to 0.5, such as 0.2 or 20%, or several with commas")
    return shares


@dataclass(frozen=True)
class Protocol:
    heading: ClassVar[str] = "Cross-validation"

    folds: int = option(10, "Folds of the cross-validation.", whole(2), "N")
    repeats: int = option(1, "Cross-validate this many times, each with other folds.", whole(1), "N")
    splits: tuple[str, ...] = option(
        (), "Your own folds: CLAM's, Patho-Bench's, or a table of bag and fold.", metavar="FILE", repeatable=True
    )
    holdout: str | None = option(None, "Train on all of DATA, and test on these bags.", metavar="DATA")
    label_noise: tuple[list[float], ...] = option(
        (), "Flip this share of the training labels; 0,0.2,0.4 gives a curve.", _shares, "SHARE", repeatable=True
    )

    @property
    def noise_levels(self) -> list[float]:
        return sorted({share for shares in self.label_noise for share in shares}) or [0.0]


def cross_validate(method: Method, folds: Folds, target: Target, noise: float = 0.0) -> Assessment:
    if noise and "label_noise" not in target.offers:
        raise InputError(f"--label-noise is not used with --task {target.task}. Leave it out.")
    y = target.encode(folds.test_bags)
    splits = [split for repeat in folds.repeats for split in repeat]
    alone = replace(method, jobs=1, scheduler=None)
    most = processes_for(folds.encoded, method.memory_bytes)
    inside, workers = (alone, method) if len(splits) > 1 and (most > 1 or method.scheduler) else (method, alone)
    jobs = [
        partial(_one_fold, inside, target, split, noise, number, folds.given) for number, split in enumerate(splits)
    ]
    shared = folds.bags, folds.test_set
    with _one_warning_of_each_kind(f"In a fold of {method.name}: " if len(splits) > 1 else ""):
        results = list(run_each(jobs, shared, f"Cross-validating {method.name}", workers, most))
    scores = iter(result.scores for result in results)
    assessment = Assessment(
        method=method.name,
        bags=folds.test_bags,
        y=y,
        units=folds.units if folds.test_set is folds.bags else units_by_group(folds.test_bags),
        repeats=[_repeat(repeat, [next(scores) for _ in repeat]) for repeat in folds.repeats],
        record=results[0].record,
        fit_seconds=mean(result.seconds for result in results),
        label_noise=noise,
        test_share=float(np.mean([len(split.test) / len(split.training) for split in splits])),
    )
    if not folds.given:
        return assessment
    known = np.hstack([result.known for result in results])
    return assessment.of_unseen_bags(
        *known[:, np.argsort(np.concatenate([each.test for each in splits]), kind="stable")]
    )


@contextmanager
def _one_warning_of_each_kind(prefix: str) -> Iterator[None]:
    """Every fold gives the same warnings with other numbers, so only the first of each kind is shown."""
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
    known: Array  # (2, test bags): whether each is a copy of a training bag, and whether it was seen in any way


def _one_fold(
    method: Method, target: Target, split: Split, noise: float, number: int, given: bool, sets: tuple[Dataset, Dataset]
) -> _Fold:
    """Trains on one fold, preprocessor included, and scores its test bags."""
    training = sets[0].take(split.training)
    if noise:
        random = np.random.default_rng([method.seed, 2, number])
        training = training.with_columns(label=with_noise(training.bag_table["label"], noise, random))
    began = time.perf_counter()
    model = train(method, training, target, in_a_fold=True)
    seconds = time.perf_counter() - began
    with warnings.catch_warnings(action="ignore", category=MilWarning):  # a rare category is new to some fold
        test = model.preprocessor.transform(sets[1].take(split.test))
    known = np.array(seen_bags(model, test)[1:] if given else [])
    return _Fold(model.score(test), seconds, model.record, known)


def _repeat(splits: list[Split], scores: list[Scores]) -> Repeat:
    """Joins the folds' scores, in the order of the user's bags."""
    tested = np.concatenate([split.test for split in splits])
    folds = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    order = np.argsort(tested, kind="stable")
    return Repeat(tested[order], folds[order], Scores.joined(scores).take(order))
