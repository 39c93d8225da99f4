"""What a model remembers of its training bags, so that nobody takes its scores on them for a test.

Ids are kept as a sorted set of digests, so that an id alone leads to no bag and no label.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.bags import Bags
from milcli.data.fingerprint import bag_digests, document_digests, mix, row_digests, text_digests
from milcli.data.sketch import Sketcher, distances, first_matches
from milcli.data.survey import first_of_each

RELABELLED = 0.25  # standard deviations, by which a label must have moved to be another
ANCHORS = 4  # rows of each bag
COMMON = 4  # training bags with the same values; so many are equal by chance, and are no copies
MOST_SKETCHED = 10_000  # bags; a model of more is kept small, and one rounded bag flatters it little
SPARE_BITS = np.uint64(24)  # of an anchor or an id, which are not compared
PROBES, FEWEST_PROBES = 100, 4
NEAR, NEARER = 0.1, 4.0  # a rounded copy's sketch is this near its original's, and this many times nearer than the next


@dataclass(frozen=True, eq=False)
class KnownBags:
    digests: Array  # (bags,)
    truth: Array  # (bags, outputs): their labels, as numbers
    sketcher: Sketcher
    sketches: Array  # (bags, any), or empty, as `radii` then are
    radii: Array  # (bags,); if all are 0, a bag is recognised only by its digest
    ids: Array  # digests
    groups: Array  # digests
    anchors: Array  # digests of a bag's id together with a row that no other bag has
    anchored: Array  # (anchors,): the bag of each
    tested: Array  # the bags that have been scored out of fold
    logits: Array  # (tested, outputs): those scores
    repeated: float | None  # the share of the rows that repeat others, if that is known
    signatures: Array  # (bags,): for a bag that others may equal by chance, what `signatures_of` gives; or else 0
    documents: Array  # digests of each bag's texts
    cutoffs: Array  # (bags,), in days since 1970; empty if there were none, as are the next
    group_cutoffs: Array  # (groups,): the latest of each

    def compact(self) -> "KnownBags":
        """Of many bags, it keeps no sketches, and one anchor each."""
        if len(self.digests) <= MOST_SKETCHED:
            return self
        anchored, firsts = np.unique(self.anchored, return_index=True)
        anchors, ids = (each >> SPARE_BITS << SPARE_BITS for each in (self.anchors[firsts], self.ids))
        return replace(
            self, sketches=self.sketches[:0], radii=self.radii[:0], ids=ids, anchors=anchors, anchored=anchored
        )

    def copies(self, bags: Bags) -> Array:
        """For each bag, the number of the training bag that has its values, even to fewer digits, or else -1.

        Where values may be equal by chance, the id must be the same too; or for molecules, the structure.
        """
        if self.radii.any():
            sketches = np.concatenate([self.sketcher(bags.take(chunk).loaded()) for chunk in bags.chunks()])
            found = first_matches(sketches, self.sketches, self.radii)
        else:
            found = _positions(bag_digests(bags), self.digests, self._orders[0])
            if not len(self.signatures):
                return found
        matched = np.flatnonzero(found >= 0)
        if not len(self.signatures):
            _, kinds, counts = np.unique(self.digests, return_inverse=True, return_counts=True)
            found[matched[(counts[kinds[found[matched]]] >= COMMON) & ~self.knows_ids(bags.take(matched))]] = -1
        elif len(common := matched[self.signatures[found[matched]] > 0]):
            signatures = signatures_of(bags.take(common), self.digests[found[common]])
            found[common] = _positions(signatures, self.signatures, self._orders[1])
        return found

    @cached_property
    def _orders(self) -> list[Array]:
        """Of the digests and of the signatures, in which every chunk of a prediction is looked up."""
        return [np.argsort(each, kind="stable") for each in (self.digests, self.signatures)]

    def cutoff_gaps(self, bags: Bags, originals: Array) -> Array:
        """By how many days each bag's cutoff is later than that of its original. Cutoffs not recorded were earlier."""
        if bags.cutoffs is None:
            return np.zeros(len(bags))
        return days_of(bags.cutoffs) - self.cutoffs[originals] if len(self.cutoffs) else np.ones(len(bags))

    def earlier_versions(self, bags: Bags) -> Array:
        """For each bag, the number of the training bag that has its id and one of its rows, or else -1."""
        found = np.full(len(bags), -1)
        if len(bags) and len(self.anchors):
            anchors = _positions(_keys(bags, _lasting_digests(bags)) >> SPARE_BITS, self.anchors >> SPARE_BITS)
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
        return np.isin(text_digests(bags.ids) >> SPARE_BITS, self.ids >> SPARE_BITS)

    def knows_documents(self, bags: Bags) -> Array:
        if not len(self.documents):
            return np.zeros(len(bags), bool)
        dataset = bags.as_dataset()
        return np.isin(np.add.reduceat(document_digests(dataset), dataset.offsets[:-1]), self.documents)

    def share_a_group(self, bags: Bags) -> Array:
        """With cutoffs, only up to the group's latest one in training: what came later is a fair test."""
        groups = bags.ids if bags.groups is None and bags.cutoffs is not None else bags.groups
        if groups is None or not len(self.groups):
            return np.zeros(len(bags), bool)
        found = _positions(text_digests(groups), self.groups)
        is_shared = (found >= 0) & (groups != "")
        if bags.cutoffs is None or not len(self.group_cutoffs):
            return is_shared
        return is_shared & (days_of(bags.cutoffs) <= self.group_cutoffs[found])

    def relabelled(self, numbers: Array, truth: Array) -> Array:
        """Whether these training bags now have labels that neither they nor their copies had then."""
        _, kinds = np.unique(self.digests, return_inverse=True)
        low, high = np.full(self.truth.shape, np.inf), np.full(self.truth.shape, -np.inf)
        np.minimum.at(low, kinds, self.truth)
        np.maximum.at(high, kinds, self.truth)
        slack = RELABELLED * self.truth.std(axis=0)
        moved: Array = (truth < low[kinds[numbers]] - slack) | (truth > high[kinds[numbers]] + slack)
        return np.asarray(moved.any(axis=1))


def days_of(dates: Array) -> Array:
    return (dates - np.datetime64(0, "D")) / np.timedelta64(1, "D")


def signatures_of(bags: Bags, digests: Array) -> Array:
    """From the digests of the bags' values, and their ids. A molecule goes by its structure, whatever its name."""
    names = bags.bag_table["structure"] if "structure" in bags.bag_table else text_digests(bags.ids)
    cutoffs = np.uint64(0) if bags.cutoffs is None else bags.cutoffs.view(np.uint64)
    return mix(digests ^ names ^ cutoffs)


def groups_of(bags: Bags) -> tuple[Array, Array]:
    """The digests of the groups, and if there are cutoffs, the latest of each."""
    groups = np.full(len(bags), "") if bags.groups is None else bags.groups
    digests, numbers = np.unique(text_digests(groups[groups != ""]), return_inverse=True)
    if bags.cutoffs is None:
        return digests, np.zeros(0)
    latest = np.full(len(digests), -np.inf)
    np.maximum.at(latest, numbers, days_of(bags.cutoffs[groups != ""]))
    return digests, latest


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
    """One per row. A date counts from its bag's latest, and so changes as the bag grows: it is left out."""
    lasting, digests = bags.encoding.kinds != "date", []
    for _, values in bags.instances.blocks():
        with np.errstate(over="ignore"):
            digests.append(row_digests((values if lasting.all() else values[:, lasting]).astype(np.float32)))
    return np.concatenate(digests)


def _keys(bags: Bags, digests: Array) -> Array:
    return mix(digests ^ np.repeat(text_digests(bags.ids), bags.sizes))


def _positions(sought: Array, among: Array, order: Array | None = None) -> Array:
    """Where each stands, or -1. `order` sorts `among`."""
    order = np.argsort(among, kind="stable") if order is None else order
    found = order[np.searchsorted(among, sought, sorter=order).clip(max=len(among) - 1)]
    return np.where(among[found] == sought, found, -1)
