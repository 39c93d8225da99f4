"""Splits bags for a test: into folds, by given splits, by cutoff, or against a holdout."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.errors import InputError
from milcli.targets import Target
from milcli.training.folds import assign_folds, joined
from milcli.training.training_set import TrainingSet

FEW_IDS, LATEST = 0.1, 0.2  # if the latest cutoff has under this share of the ids, this share of the bags is tested


class Split(NamedTuple):
    training: Array  # positions, in the standard order
    test: Array


@dataclass(frozen=True, eq=False)
class Folds:
    """Which bags are trained on and which are tested. Every method gets the same."""

    bags: Dataset
    encoded: Bags  # the same bags
    test_set: Dataset  # `bags` themselves, unless there is a holdout
    test_bags: Bags  # those, encoded
    order: Array  # (bags,): their positions, in the standard order
    units: Array  # (bags,): equal for those that no fold may part
    repeats: list[list[Split]]
    given: bool = False  # then nothing has kept copies and groups on one side

    @classmethod
    def of(cls, data: Dataset | Bags, training_set: TrainingSet) -> "Folds":
        """These bags, not yet split."""
        dataset, bags, order = data.as_dataset(), training_set.bags, training_set.order
        return cls(dataset, bags, dataset, bags, order, training_set.units[np.argsort(order)], [])

    def grouped_by(self, numbers: Array) -> "Folds":
        """The same, but bags with the same number stay together too."""
        return replace(self, units=joined(self.units, numbers.astype(str)))

    def in_folds(self, target: Target, count: int, repeats: int, seed: int) -> "Folds":
        bags, order = self.bags, self.order
        y, units = target.encode(bags)[order], self.units[order]
        if (distinct := int(units.max()) + 1) < max(count, 2):
            what = "bags" if distinct == len(bags) else _what_stays_together(bags)
            raise InputError(f"{bags.source}: {distinct} {what} cannot fill {count} folds. Lower --folds.")
        splits = []
        for repeat in range(repeats):
            fold_of = assign_folds(target.strata(y), units, count, np.random.default_rng([seed, 0, repeat]))
            held_out = [fold_of == fold for fold in np.unique(fold_of)]
            if lacking := next(filter(None, (target.unlearnable(y[~tested]) for tested in held_out)), None):
                raise InputError(
                    f"{bags.source}: all {lacking} fall in one fold, which leaves none to learn from. "
                    "Add bags of that class, from another group if there are groups."
                )
            splits.append([Split(order[~tested], order[tested]) for tested in held_out])
        return replace(self, test_set=bags, test_bags=self.encoded, repeats=splits, given=False)

    def for_a_test(self, target: Target, count: int, repeats: int, seed: int) -> "Folds":
        """Splits into folds; or where ids have several cutoffs, into a backtest.

        That tests on the latest cutoff, and trains on the earlier ones of other ids, whose labels cannot leak.
        """
        bags, order = self.bags, self.order
        if bags.cutoffs is None or not bags.has_several_cutoffs:
            return self.in_folds(target, count, repeats, seed)
        is_latest = bags.cutoffs == bags.cutoffs.max()
        if is_latest.sum() < FEW_IDS * (self.units.max() + 1):  # ids have dates of their own
            is_latest = bags.cutoffs >= np.sort(bags.cutoffs)[int((1 - LATEST) * len(bags))]
        y, tests = target.encode(bags), order[is_latest[order]]
        latest = replace(self, bags=bags.take(tests), order=np.arange(len(tests)))
        latest = replace(latest, units=np.unique(self.units[tests], return_inverse=True)[1])
        found: list[list[Split]] = []
        for repeat in latest.in_folds(target, count, repeats, seed).repeats:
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

    def in_splits(self, target: Target, masks: list[tuple[Array, Array]]) -> "Folds":
        """Uses given splits. `masks` are True for each fold's training bags, and for its test bags."""
        y, order = target.encode(self.bags), self.order
        for fold, (training, _) in enumerate(masks):
            if lacking := target.unlearnable(y[training]):
                raise InputError(f"--splits leaves fold {fold} no {lacking} to learn from. Move some into training.")
        splits = [Split(order[training[order]], order[test[order]]) for training, test in masks]
        return replace(self, repeats=[splits], given=True)

    def against(self, holdout: Bags) -> "Folds":
        split = Split(self.order, np.arange(len(holdout)))
        return replace(self, test_set=holdout.as_dataset(), test_bags=holdout, repeats=[[split]], given=True)


def _what_stays_together(bags: Dataset) -> str:
    if bags.groups is not None:
        return "groups"
    return "different bags" if bags.fold_groups is None else "scaffolds"


def with_shared_units(all_folds: list[Folds]) -> list[Folds]:
    """Data sets with the same bags and labels, such as two sets of features, get the same folds."""
    families: defaultdict[object, list[Folds]] = defaultdict(list)
    for folds in all_folds:
        families[_cohort(folds.bags)].append(folds)
    shared = []
    for folds in all_folds:
        first, *others = families[_cohort(folds.bags)]
        for other in others:
            first = first.grouped_by(other.units[_positions(first.bags, other.bags)])
        order, units = (
            _positions(first.bags, folds.bags)[first.order],
            first.units[_positions(folds.bags, first.bags)],
        )
        shared.append(replace(folds, order=order, units=units))
    return shared


def _cohort(bags: Dataset) -> object:
    return frozenset(zip(_keys(bags), bags.bag_table.get("label", bags.ids), strict=True))


def _keys(bags: Dataset) -> list[object]:
    return bags.ids.tolist() if bags.cutoffs is None else list(zip(bags.ids, bags.cutoffs.tolist(), strict=True))


def _positions(bags: Dataset, among: Dataset) -> Array:
    position_of = {bag: position for position, bag in enumerate(_keys(among))}
    return np.array([position_of[bag] for bag in _keys(bags)])
