"""Which bags are no test of a model, because it was trained on them or on their relatives."""

from itertools import compress
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array
from milcli.data.bags import Bags
from milcli.model.known_bags import days_of
from milcli.model.model import Model

NEAR = 0.05  # standard errors of a mean
WHY = "was trained on them, on earlier versions of them, or on others of their group"


class SeenBags(NamedTuple):
    """What a model has seen of some bags. Each array has one item per bag."""

    originals: Array  # the number of the training bag that each is, or is a later version of; or -1
    copies: Array  # whether it is that bag, unchanged
    seen: Array  # whether it is any of those, or shares a group with one


def seen_bags(model: Model, bags: Bags) -> SeenBags:
    """Finds the bags that the model was trained on, and their relatives.

    An id alone shows nothing, since files often count from 0. At a later cutoff, a known id is a new bag.
    """
    known = model.known_bags
    originals = known.copies(bags)
    copies = originals >= 0
    namesakes = np.flatnonzero(~copies & known.knows_ids(bags))
    originals[namesakes] = known.earlier_versions(bags.take(namesakes))
    others = namesakes[(originals[namesakes] < 0) & (bags.cutoffs is None)]
    copies[others] = known.are_coarse_copies(bags.take(others))
    copies |= bags.cutoffs is None and _is_the_training_set(model, bags)
    gaps = known.cutoff_gaps(bags, originals) * (originals >= 0) * (~copies | bool(len(known.cutoffs)))
    copies &= gaps == 0
    seen = copies | ((originals >= 0) & (gaps <= 0)) | known.share_a_group(bags)
    if bags.cutoffs is None:
        seen |= known.knows_documents(bags)
    else:  # the model's own bags, if the label table lists them and the file lacks their rows
        seen |= bags.marked("absent") & known.knows_ids(bags) & np.isin(days_of(bags.cutoffs), known.cutoffs)
    originals[gaps != 0] = -1
    if bags.groups is not None:  # the model may not have been told the groups
        cutoffs = np.zeros(len(bags)) if bags.cutoffs is None else bags.cutoffs
        pairs = list(zip(bags.groups, cutoffs.tolist(), strict=True))
        seen_pairs = {pair for pair in compress(pairs, seen) if pair[0]}
        seen |= np.array([pair in seen_pairs for pair in pairs])
    return SeenBags(originals, copies, seen)


def _is_the_training_set(model: Model, bags: Bags) -> bool:
    """Whether the bags as a whole have its size and its means, whatever has become of their ids and their digits."""
    training, reference = model.record.training, model.reference
    if (len(bags), len(bags.instances)) != (training.bags, training.instances):
        return False
    shares = bags.shares / len(bags)
    means = sum(shares[rows] @ values for rows, values in model.cleaning.view(bags).instances.blocks())
    mean, spread, steady = (each[: len(bags.features)] for each in (reference.mean, reference.spread, reference.steady))
    near = np.abs(np.asarray(means)[: len(mean)] - mean) <= NEAR * spread / np.sqrt(training.instances) + 1e-6 * np.abs(
        mean
    )
    return bool(steady.sum() > 3 and near[steady > 0].mean() > 0.9)  # a rare feature may have the same mean by chance
