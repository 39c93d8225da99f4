"""Splits by bag: stratified, and keeping groups and copies whole."""

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Grouped

PLACED_ONE_BY_ONE = 5000  # units; any further ones are dealt out in turn, which among so many is as even


def units_of(groups: Array | None, originals: Array) -> Array:
    """A number for each bag that it shares with the bags from which no fold may part it, counted as they first appear.

    `originals` gives for each bag the first of those that it is a copy of, or else itself.
    """
    leaders = list(range(len(originals)))

    def leader_of(bag: int) -> int:
        while leaders[bag] != bag:
            leaders[bag] = leaders[leaders[bag]]
            bag = leaders[bag]
        return bag

    def join(one: int, other: int) -> None:
        first, second = sorted((leader_of(one), leader_of(other)))
        leaders[second] = first

    for bag in np.flatnonzero(originals != np.arange(len(originals))).tolist():
        join(bag, int(originals[bag]))
    firsts: dict[str, int] = {}
    for bag, group in enumerate([] if groups is None else groups):
        if group:
            join(bag, firsts.setdefault(group, bag))
    return np.unique([leader_of(bag) for bag in range(len(leaders))], return_inverse=True)[1]


def joined(units: Array, groups: Array) -> Array:
    """Units in which the bags of each of these groups stay together too."""
    _, firsts = np.unique(units, return_index=True)
    return units_of(groups, firsts[units])


def units_by_group(bags: Grouped) -> Array:
    return units_of(bags.fold_groups, np.arange(len(bags)))


def assign_folds(strata: Array, units: Array, count: int, random: np.random.Generator) -> Array:
    """Each bag's fold. Units go, largest first, to the fold that has least of their strata.

    `strata` is (bags, strata). Where a bag can be in several, those in the rarest go first.
    """
    contents = np.zeros((units.max() + 1, strata.shape[1]))
    np.add.at(contents, units, strata)
    totals, bags = np.maximum(contents.sum(axis=0), 1), np.bincount(units)
    overlapping = strata.sum(axis=1).max() > 1
    rarest = np.where(contents > 0, totals, np.inf).min(axis=1) if overlapping else np.zeros(len(contents))
    shuffled = random.permutation(len(contents))
    loads, sizes = np.zeros((count, contents.shape[1])), np.zeros(count)
    fold_of = np.empty(len(contents), int)
    first, rest = np.split(shuffled[np.lexsort([-bags[shuffled], rarest[shuffled]])], [PLACED_ONE_BY_ONE])
    fold_of[rest[np.lexsort(contents[rest].T)]] = np.arange(len(rest)) % count
    for unit in first:
        fold = np.lexsort([sizes, loads @ (contents[unit] / totals**2)])[0]
        fold_of[unit] = fold
        loads[fold] += contents[unit]
        sizes[fold] += bags[unit]
    return fold_of[units]
