"""How the two bag-level SVMs sum up a bag. Training and scoring share these."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from milcli.data.arrays import Array, Matrix, is_sparse, squared_norms
from milcli.data.bags import Bags
from milcli.data.instances import Instances
from milcli.model.kernels import Kernel, KernelMap, self_values

WEIGHTINGS = ("density", "migraph", "uniform")


def set_weights(kernels: Sequence[Kernel], bags: Bags, weighting: str, anchors: int) -> Array:
    """Each instance's weight in its bag's mean, such that the mean has length 1 in feature space.

    A bag of more than `anchors` instances is compared with that many of its own, which keeps the work linear.
    """
    if len(bags) == len(bags.instances):  # as with covariates, each bag is one instance
        squared = np.concatenate([self_values(kernels, block.astype(float)) for _, block in bags.instances.blocks()])
        return np.where(squared > 0, squared, np.inf) ** -0.5
    weights = []
    for start, stop in pairwise(bags.offsets):
        if stop - start <= anchors:
            weights.append(_weigh_exactly(kernels, bags.instances.take(np.arange(start, stop)), weighting))
        else:
            bag = bags.instances.segments(np.array([start]), np.array([stop - start]))
            weights.append(_weigh_by_anchors(kernels, bag, weighting, anchors))
    return np.concatenate(weights)


def spaced_by_length(bag: Instances, count: int) -> Array:
    """`count` of the rows, evenly spaced in order of length, and so the same in any order of the rows.

    Rows of one length, as those of categories are, go by how far they reach along an arbitrary direction.
    """
    direction = np.sin(np.arange(1, bag.shape[1] + 1) ** 2)
    keys = [(_row_sums(values, direction), squared_norms(values)) for _, values in bag.blocks()]
    return np.lexsort(np.hstack(keys))[np.linspace(0, len(bag) - 1, count).astype(int)]


def _row_sums(values: Matrix, weights: Array) -> Array:
    """Unlike a dense matrix product, it gives a row the same last bits wherever the row stands."""
    return values @ weights if is_sparse(values) else np.vecdot(values, weights.astype(values.dtype))


def _weigh_exactly(kernels: Sequence[Kernel], bag: Matrix, weighting: str) -> Array:
    within = KernelMap(kernels, bag, np.float64)(bag)
    weights = np.ones(len(within))
    if weighting != "uniform":
        lengths = _lengths(kernels, bag)
        cosines = np.abs(within) / lengths[:, None] / lengths
        weights /= _crowd(cosines, cosines.mean(), weighting)
    return _normalised(weights, weights @ within @ weights)


def _weigh_by_anchors(kernels: Sequence[Kernel], bag: Instances, weighting: str, count: int) -> Array:
    chosen = spaced_by_length(bag, count)
    anchors = bag.take(chosen)
    to_anchors, lengths = KernelMap(kernels, anchors), _lengths(kernels, anchors)
    within = to_anchors(anchors)
    weights = np.ones(len(bag))
    if weighting != "uniform":
        usual = (np.abs(within) / lengths[:, None] / lengths).mean()
        for rows, values in bag.blocks(count):
            cosines = np.abs(to_anchors(values)) / _lengths(kernels, values)[:, None] / lengths
            weights[rows] /= _crowd(cosines, usual, weighting)
    return _normalised(weights, weights[chosen] @ within @ weights[chosen] * (len(bag) / count) ** 2)


def _lengths(kernels: Sequence[Kernel], points: Matrix) -> Array:
    return np.sqrt(np.maximum(self_values(kernels, points).astype(float), 1e-100))


def _crowd(cosines: Array, usual: float, weighting: str) -> Array:
    """How many instances each one stands among. Rounding must not part exact duplicates."""
    counted = cosines > usual - 1e-9 if weighting == "migraph" else cosines
    return np.maximum(counted.sum(axis=1), 1)


def _normalised(weights: Array, squared_length: Array) -> Array:
    return weights / np.sqrt(squared_length) if squared_length > 0 else weights * 0


def raise_peaks(peaks: Array, values: Array, offsets: Array) -> None:
    """Raise each bag's row of `peaks` to the maxima of its instances in one block."""
    for bag, (start, stop) in enumerate(pairwise(offsets)):
        np.maximum(peaks[bag], values[start:stop].max(axis=0), out=peaks[bag])
