"""Judges a method on bags that it did not train on: by folds, by given splits, or on one test set."""

import re
import time
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.errors import InputError, MilWarning, warn
from milcli.evaluation.assessment import Assessment, Repeat
from milcli.evaluation.familiarity import familiar
from milcli.methods.method import Method
from milcli.methods.passes import processes_for
from milcli.model.record import Record
from milcli.model.scores import Scores
from milcli.options import number, option, whole
from milcli.parallel.jobs import run_each
from milcli.targets import Target
from milcli.targets.metrics import mean
from milcli.training.folds import assign_folds, joined, units_by_group
from milcli.training.train import train
from milcli.training.training_set import TrainingSet

FEW_IDS, LATEST = 0.1, 0.2  # if the latest cutoff has under this share of the ids, this share of the bags is tested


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


class Split(NamedTuple):
    training: Array  # positions, in the standard order
    test: Array


@dataclass(frozen=True, eq=False)
class Design:
    """Which bags train and which are tested. Every method meets the same."""

    bags: Dataset
    encoded: Bags  # the same bags
    test_set: Dataset  # `bags` themselves, unless there is a holdout
    test_bags: Bags  # those, encoded
    order: Array  # (bags,): their positions, in the standard order
    units: Array  # (bags,): equal for those that no fold may part
    repeats: list[list[Split]]
    given: bool = False  # then nothing has kept copies and groups on one side

    @classmethod
    def of(cls, data: Dataset | Bags, training_set: TrainingSet) -> "Design":
        """A design with no folds yet."""
        dataset, bags, order = data.as_dataset(), training_set.bags, training_set.order
        return cls(dataset, bags, dataset, bags, order, training_set.units[np.argsort(order)], [])

    def grouped_by(self, numbers: Array) -> "Design":
        """The same design, in which bags with the same number stay together too."""
        return replace(self, units=joined(self.units, numbers.astype(str)))

    def in_folds(self, target: Target, folds: int, repeats: int, seed: int) -> "Design":
        bags, order = self.bags, self.order
        y, units, count = target.encode(bags)[order], self.units[order], int(self.units.max()) + 1
        if count < max(folds, 2):
            kept = (
                "groups" if bags.groups is not None else "different bags" if bags.fold_groups is None else "scaffolds"
            )
            what = "bags" if count == len(bags) else kept
            raise InputError(f"{bags.source}: {count} {what} cannot fill {folds} folds. Lower --folds.")
        splits = []
        for repeat in range(repeats):
            fold_of = assign_folds(target.strata(y), units, folds, np.random.default_rng([seed, 0, repeat]))
            held_out = [fold_of == fold for fold in np.unique(fold_of)]
            if lacking := next(filter(None, (target.unlearnable(y[~tested]) for tested in held_out)), None):
                raise InputError(
                    f"{bags.source}: all {lacking} fall in one fold, which leaves none to learn from. "
                    "Add bags of that class, from another group if there are groups."
                )
            splits.append([Split(order[~tested], order[tested]) for tested in held_out])
        return replace(self, test_set=bags, test_bags=self.encoded, repeats=splits, given=False)

    def for_a_test(self, target: Target, folds: int, repeats: int, seed: int) -> "Design":
        """In folds; or where ids have several cutoffs, in a backtest.

        That tests on the latest cutoff, and trains on the earlier ones of other ids, whose labels cannot leak.
        """
        bags, order = self.bags, self.order
        if bags.cutoffs is None or not bags.has_several_cutoffs:
            return self.in_folds(target, folds, repeats, seed)
        is_latest = bags.cutoffs == bags.cutoffs.max()
        if is_latest.sum() < FEW_IDS * (self.units.max() + 1):  # ids have dates of their own
            is_latest = bags.cutoffs >= np.sort(bags.cutoffs)[int((1 - LATEST) * len(bags))]
        y, tests = target.encode(bags), order[is_latest[order]]
        latest = replace(self, bags=bags.take(tests), order=np.arange(len(tests)))
        latest = replace(latest, units=np.unique(self.units[tests], return_inverse=True)[1])
        found: list[list[Split]] = []
        for repeat in latest.in_folds(target, folds, repeats, seed).repeats:
            tested = [tests[split.test] for split in repeat]
            learned = [order[(~is_latest & ~np.isin(self.units, self.units[each]))[order]] for each in tested]
            for training in learned:
                if lacking := target.unlearnable(y[training]) if len(training) else "bags":
                    raise InputError(
                        f"{bags.source}: before the latest cutoff, a fold has no {lacking} to learn from. Add earlier "
                        "cutoffs, or give your own folds with --splits."
                    )
            found.append(list(map(Split, learned, tested)))
        return replace(self, repeats=found)

    def in_splits(self, target: Target, masks: list[tuple[Array, Array]]) -> "Design":
        """`masks` are True for each fold's training bags, and for its test bags."""
        y, order = target.encode(self.bags), self.order
        for fold, (training, _) in enumerate(masks):
            if lacking := target.unlearnable(y[training]):
                raise InputError(f"--splits leaves fold {fold} no {lacking} to learn from. Move some into training.")
        splits = [Split(order[training[order]], order[test[order]]) for training, test in masks]
        return replace(self, repeats=[splits], given=True)

    def against(self, holdout: Bags) -> "Design":
        split = Split(self.order, np.arange(len(holdout)))
        return replace(self, test_set=holdout.as_dataset(), test_bags=holdout, repeats=[[split]], given=True)


def with_shared_units(designs: list[Design]) -> list[Design]:
    """Data sets with the same bags and labels, such as two sets of features, get the same folds."""
    families: defaultdict[object, list[Design]] = defaultdict(list)
    for design in designs:
        families[_cohort(design.bags)].append(design)
    shared = []
    for design in designs:
        first, *others = families[_cohort(design.bags)]
        for other in others:
            first = first.grouped_by(other.units[_positions(first.bags, other.bags)])
        order, units = (
            _positions(first.bags, design.bags)[first.order],
            first.units[_positions(design.bags, first.bags)],
        )
        shared.append(replace(design, order=order, units=units))
    return shared


def _cohort(bags: Dataset) -> object:
    return frozenset(zip(_keys(bags), bags.bag_table.get("label", bags.ids), strict=True))


def _keys(bags: Dataset) -> list[object]:
    return bags.ids.tolist() if bags.cutoffs is None else list(zip(bags.ids, bags.cutoffs.tolist(), strict=True))


def _positions(bags: Dataset, among: Dataset) -> Array:
    position_of = {bag: position for position, bag in enumerate(_keys(among))}
    return np.array([position_of[bag] for bag in _keys(bags)])


def cross_validate(method: Method, design: Design, target: Target, noise: float = 0.0) -> Assessment:
    if noise and "label_noise" not in target.offers:
        raise InputError(f"--label-noise is not used with --task {target.task}. Leave it out.")
    y = target.encode(design.test_bags)
    splits = [split for repeat in design.repeats for split in repeat]
    alone = replace(method, jobs=1, scheduler=None)
    most = processes_for(design.encoded, method.memory_bytes)
    inside, workers = (alone, method) if len(splits) > 1 and (most > 1 or method.scheduler) else (method, alone)
    jobs = [
        partial(_one_fold, inside, target, split, noise, number, design.given) for number, split in enumerate(splits)
    ]
    shared = design.bags, design.test_set
    with _one_warning_of_each_kind(f"In a fold of {method.name}: " if len(splits) > 1 else ""):
        results = list(run_each(jobs, shared, f"Cross-validating {method.name}", workers, most))
    scores = iter(result.scores for result in results)
    assessment = Assessment(
        method=method.name,
        bags=design.test_bags,
        y=y,
        units=design.units if design.test_set is design.bags else units_by_group(design.test_bags),
        repeats=[_repeat(repeat, [next(scores) for _ in repeat]) for repeat in design.repeats],
        record=results[0].record,
        fit_seconds=mean(result.seconds for result in results),
        label_noise=noise,
        test_share=float(np.mean([len(split.test) / len(split.training) for split in splits])),
    )
    if not design.given:
        return assessment
    known = np.hstack([result.known for result in results])
    return assessment.of_unseen_bags(
        *known[:, np.argsort(np.concatenate([each.test for each in splits]), kind="stable")]
    )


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
    known: Array  # (2, test bags): whether each is a copy of a training bag, and whether it was seen in any way


def _one_fold(
    method: Method, target: Target, split: Split, noise: float, number: int, given: bool, sets: tuple[Dataset, Dataset]
) -> _Fold:
    """The fold fits its own preprocessor, as it does everything else."""
    training = sets[0].take(split.training)
    if noise:
        random = np.random.default_rng([method.seed, 2, number])
        training = training.with_columns(label=with_noise(training.bag_table["label"], noise, random))
    began = time.perf_counter()
    model = train(method, training, target, in_a_fold=True)
    seconds = time.perf_counter() - began
    with warnings.catch_warnings(action="ignore", category=MilWarning):  # a rare category is new to some fold
        test = model.preprocessor.transform(sets[1].take(split.test))
    known = np.array(familiar(model, test)[1:] if given else [])
    return _Fold(model.score(test), seconds, model.record, known)


def _repeat(splits: list[Split], scores: list[Scores]) -> Repeat:
    """In the order of the user's bags."""
    tested = np.concatenate([split.test for split in splits])
    folds = np.repeat(np.arange(len(splits)), [len(split.test) for split in splits])
    order = np.argsort(tested, kind="stable")
    return Repeat(tested[order], folds[order], Scores.joined(scores).take(order))
