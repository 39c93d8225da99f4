"""What a model remembers of its training bags, so that nobody takes its scores on them for a test."""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.data.fingerprint import bag_digests, text_digests
from milcli.data.sketch import UNDER_ONE_ID, Sketcher, distances, first_matches

RELABELLED = 0.25  # standard deviations, by which a label must have moved to be another


@dataclass(frozen=True, eq=False)
class Sketches:
    sketcher: Sketcher
    values: Array  # (bags, any)
    radii: Array  # (bags,)
    ids: Array  # (bags,): digests


@dataclass(frozen=True, eq=False)
class KnownBags:
    digests: Array  # (bags,)
    wanted: Array  # (bags, outputs): their labels, as numbers
    groups: Array  # the digests of their groups
    sketches: Sketches | None  # without them, a bag is recognised only if every digit is the same

    def recognise(self, bags: Bags) -> Array:
        """For each bag, the number of the training bag that it is, or -1."""
        known = self.sketches
        if known is None:
            return _positions(bag_digests(bags), self.digests)
        sketches = np.concatenate([known.sketcher(bags.take(chunk).loaded()) for chunk in bags.chunks()])
        namesakes = _positions(text_digests(bags.ids), known.ids)
        apart = distances(sketches, known.values[namesakes])
        same = (namesakes >= 0) & (apart <= UNDER_ONE_ID * known.radii[namesakes])
        return np.where(same, namesakes, first_matches(sketches, known.values, known.radii))

    def share_a_group(self, bags: Bags) -> Array:
        if bags.groups is None:
            return np.zeros(len(bags), bool)
        shared: Array = np.isin(text_digests(bags.groups), self.groups) & (bags.groups != "")
        return shared

    def relabelled(self, numbers: Array, wanted: Array) -> Array:
        """Whether these training bags now have labels that neither they nor their copies had then."""
        _, kinds = np.unique(self.digests, return_inverse=True)
        low, high = np.full(self.wanted.shape, np.inf), np.full(self.wanted.shape, -np.inf)
        np.minimum.at(low, kinds, self.wanted)
        np.maximum.at(high, kinds, self.wanted)
        slack = RELABELLED * self.wanted.std(axis=0)
        moved: Array = (wanted < low[kinds[numbers]] - slack) | (wanted > high[kinds[numbers]] + slack)
        return np.asarray(moved.any(axis=1))


def _positions(sought: Array, among: Array) -> Array:
    """Where each stands, or -1."""
    order = np.argsort(among, kind="stable")
    found = order[np.searchsorted(among, sought, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[found] == sought, found, -1)
