"""Tells the bags that may be equal by chance, as two baskets with only milk are, from true copies."""

import numpy as np

from milcli.data.arrays import Array
from milcli.data.dataset import Dataset, Grouped
from milcli.data.fingerprint import document_digests
from milcli.model.known_bags import COMMON

FEWEST_DISTINCT = 10  # bags; if there are fewer, and each comes often, they are all equal by chance
# Bags that are expected to equal this one, if each drew its rows by chance. Rows go together, so that the true number
# is higher, and the second limit holds unless the data is seen to have copies.
UNLIKELY, OUT_OF_THE_QUESTION = 1e-4, 1e-7
SOME, SHORT = 0.01, 10  # a share of the bags, and a number of rows


def are_common(bags: Grouped, digests: Array, originals: Array) -> Array:
    """True for each bag whose rows are so few, and so usual, that an unrelated bag may have the same.

    `digests` has one for each row, and `originals` gives for each bag the first of those that it equals. A row's
    chance is its share of the rows of different bags. For a row that only one has, it is Good and Turing's estimate,
    which is 0 if no row ever recurs.
    """
    from scipy.special import gammaln

    is_first = originals == np.arange(len(bags))
    if is_first.sum() < min(FEWEST_DISTINCT, len(bags) / 3):
        return np.ones(len(bags), bool)
    owners = np.arange(len(bags)).repeat(bags.sizes)
    _, rows = np.unique(digests, return_inverse=True)
    pairs, repeats = np.unique(owners * np.int64(len(rows)) + rows, return_counts=True)
    owners, rows = np.divmod(pairs, len(rows))
    holders = np.bincount(rows, is_first[owners])
    counts = np.bincount(rows, repeats * is_first[owners])
    once, twice = (int((holders == each).sum()) for each in (1, 2))
    chances = np.where(holders > 1, counts, min(2 * twice / max(once, 1), 1)) / counts.sum()
    with np.errstate(divide="ignore"):
        logs = np.bincount(owners, repeats * np.log(chances[rows]) - gammaln(repeats + 1)) + gammaln(bags.sizes + 1)
    expected = np.bincount(bags.sizes)[bags.sizes] * np.exp(logs)
    is_short_and_frequent = (bags.sizes == 1) & (np.bincount(originals)[originals] >= COMMON)
    has_copies = (~is_first & (expected <= OUT_OF_THE_QUESTION)).mean() > SOME
    is_common = expected > (UNLIKELY if has_copies else OUT_OF_THE_QUESTION)
    if not has_copies and (~is_first & is_common).mean() > SOME:  # habits repeat short bags, even rare ones
        is_common |= bags.sizes <= SHORT
    return is_common | is_short_and_frequent | bags.marked("empty")


def documents_of(dataset: Dataset) -> Array:
    """A digest of each bag's texts, whatever its other columns hold; or 0 if it has none, or only common ones."""
    rows = document_digests(dataset)
    digests = np.add.reduceat(rows, dataset.offsets[:-1])
    if not digests.any():
        return digests
    _, firsts, kinds = np.unique(digests, return_index=True, return_inverse=True)
    return digests * ~are_common(dataset, rows, firsts[kinds])
