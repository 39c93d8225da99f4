"""What a model remembers of its training bags, so that nobody takes its scores on them for a test.

Ids are kept as a sorted set of digests, so that an id alone leads to no bag and no label.
"""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.bags import Bags
from milcli.data.fingerprint import bag_digests, mix, row_digests, text_digests
from milcli.data.sketch import Sketcher, distances, first_matches
from milcli.data.survey import first_of_each

RELABELLED = 0.25  # standard deviations, by which a label must have moved to be another
ANCHORS = 4  # rows of each bag
COMMON = 4  # training bags with the same values; so many are equal by chance, and are no copies
PROBES, FEWEST_PROBES = 100, 4
NEAR, NEARER = 0.1, 4.0  # a rounded copy's sketch is this near its original's, and this many times nearer than the next


@dataclass(frozen=True, eq=False)
class KnownBags:
    digests: Array  # (bags,)
    truth: Array  # (bags, outputs): their labels, as numbers
    sketcher: Sketcher
    sketches: Array  # (bags, any)
    radii: Array  # (bags,); if all are 0, a bag is recognised only by its digest
    ids: Array  # digests
    groups: Array  # digests
    anchors: Array  # digests of a bag's id together with a row that no other bag has
    anchored: Array  # (anchors,): the bag of each
    tested: Array  # the bags that have been scored out of fold
    logits: Array  # (tested, outputs): those scores
    repeated: float | None  # the share of the rows that repeat others, if that is known

    def copies(self, bags: Bags) -> Array:
        """For each bag, the number of the training bag that has its values, even to fewer digits, or else -1."""
        if not self.radii.any():
            return _positions(bag_digests(bags), self.digests)
        sketches = np.concatenate([self.sketcher(bags.take(chunk).loaded()) for chunk in bags.chunks()])
        found = first_matches(sketches, self.sketches, self.radii)
        if (found >= 0).any():
            _, kinds, counts = np.unique(self.digests, return_inverse=True, return_counts=True)
            found[(counts[kinds[found]] >= COMMON) & ~self.knows_ids(bags)] = -1
        return found

    def earlier_versions(self, bags: Bags) -> Array:
        """For each bag, the number of the training bag that has its id and one of its rows, or else -1."""
        found = np.full(len(bags), -1)
        if len(bags) and len(self.anchors):
            anchors = _positions(_keys(bags, _lasting_digests(bags)), self.anchors)
            rows = np.flatnonzero(anchors >= 0)
            found[bags.bag_of(rows)] = self.anchored[anchors[rows]]
        return found

    def are_coarse_copies(self, bags: Bags) -> bool:
        """Whether most of these bags are training bags with far fewer digits."""
        if len(bags) < FEWEST_PROBES or len(distinct := np.unique(self.sketches, axis=0)) < 2:
            return False
        probes = self.sketcher(bags.take(np.arange(0, len(bags), 1 + len(bags) // PROBES)))
        first, second = np.transpose([np.partition(distances(probe, distinct), 1)[:2] for probe in probes])
        return bool(np.mean(first <= np.minimum(NEAR, second / NEARER)) > 0.5)

    def knows_ids(self, bags: Bags) -> Array:
        return np.isin(text_digests(bags.ids), self.ids)

    def share_a_group(self, bags: Bags) -> Array:
        if bags.groups is None:
            return np.zeros(len(bags), bool)
        return np.isin(text_digests(bags.groups), self.groups) & (bags.groups != "")

    def relabelled(self, numbers: Array, truth: Array) -> Array:
        """Whether these training bags now have labels that neither they nor their copies had then."""
        _, kinds = np.unique(self.digests, return_inverse=True)
        low, high = np.full(self.truth.shape, np.inf), np.full(self.truth.shape, -np.inf)
        np.minimum.at(low, kinds, self.truth)
        np.maximum.at(high, kinds, self.truth)
        slack = RELABELLED * self.truth.std(axis=0)
        moved: Array = (truth < low[kinds[numbers]] - slack) | (truth > high[kinds[numbers]] + slack)
        return np.asarray(moved.any(axis=1))


def anchors_of(bags: Bags) -> tuple[Array, Array]:
    """A few anchors of each bag, and the bag of each."""
    digests = _lasting_digests(bags)
    _, kinds, counts = np.unique(digests, return_inverse=True, return_counts=True)
    rare = np.flatnonzero(counts[kinds] == 1)
    keys, owners = _keys(bags, digests)[rare], bags.bag_of(rare)
    sizes = np.bincount(owners, minlength=len(bags))
    chosen, _ = first_of_each(np.lexsort([keys, owners]), offsets_of(sizes), ANCHORS)
    return keys[chosen], owners[chosen]


def _lasting_digests(bags: Bags) -> Array:
    """One a row. A date counts from its bag's latest, and so changes as the bag grows: it is left out."""
    encoding, digests = bags.encoding, []
    lasting = np.array([feature.kind != "date" for feature in encoding.features])[encoding.feature_of]
    for _, values in bags.instances.blocks():
        with np.errstate(over="ignore"):
            digests.append(row_digests((values if lasting.all() else values[:, lasting]).astype(np.float32)))
    return np.concatenate(digests)


def _keys(bags: Bags, digests: Array) -> Array:
    return mix(digests ^ np.repeat(text_digests(bags.ids), bags.sizes))


def _positions(sought: Array, among: Array) -> Array:
    """Where each stands, or -1."""
    order = np.argsort(among, kind="stable")
    found = order[np.searchsorted(among, sought, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[found] == sought, found, -1)
