"""The iterated-discrimination axis-parallel rectangle (Dietterich, Lathrop and Lozano-Pérez, 1997)."""

from dataclasses import dataclass, replace
from itertools import product
from typing import ClassVar, Self

import numpy as np

from milcli.data.arrays import Array
from milcli.data.statistics import Statistics
from milcli.methods.baselines.baseline import LabelledBags, Learned
from milcli.methods.baselines.starts import Search
from milcli.model.rectangle import Rectangle
from milcli.preprocessing.scaling import Scaling

MARGIN = 1.25  # standard deviations outside the bounds, from which a feature discriminates strongly: 1 Å on the Musks
COVERAGES = (1.0, 0.9, 0.75)  # the shares of the positive bags that a rectangle is grown to hold
TAU, EPSILON = 0.999, 0.01
THINNEST = 0.1  # standard deviations: the side that sets the kernel's width where the rectangle is flatter
MANY_FEATURES, ONE_UNIT = 20, 5.0  # so many features, whose deviations are within this factor, share a unit
MOST_ROUNDS = 10
MOST_SWEEPS = 20
BISECTIONS = 20


@dataclass(kw_only=True, eq=False)
class Apr(Search):
    """Dietterich's axis-parallel rectangle."""

    name: ClassVar[str] = "apr"
    most_bags: ClassVar[int] = 1000

    def adapted(self, statistics: Statistics) -> Self:
        """Its size is a sum of sides. So features that seem to share a unit keep it, as the source's distances do."""
        low, high = np.quantile(statistics.deviation[statistics.deviation > 0], [0.05, 0.95])
        one_unit = self.scale == "auto" and len(statistics.mean) >= MANY_FEATURES and high < ONE_UNIT * low
        return replace(self, scale="none") if one_unit else super().adapted(statistics)

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        positives = bags.take(np.flatnonzero(bags.positive))
        negatives = bags.take(np.flatnonzero(~bags.positive))
        positive_rows = np.flatnonzero(bags.spread(bags.positive))
        seeds = np.searchsorted(positive_rows, [start.row for start in self.starts_in(bags)])
        # The paper has only the minimax seed, which misses witnesses that lie apart from their bags' other instances.
        # And it covers every positive bag, so that one wrong label stretches the rectangle over the negative ones.
        tried: dict[Rectangle, float] = {}
        for coverage, seed in product(COVERAGES, [None, *seeds]):
            if tried and min(tried.values()) <= (1 - coverage) * positives.weights.sum():
                break
            rectangle = Rectangle(scaling, *_iterate(positives, negatives, seed, coverage))
            tried[rectangle] = _training_error(bags, rectangle)
        return Learned(min(tried, key=tried.__getitem__), {})


def _iterate(
    positives: LabelledBags, negatives: LabelledBags, seed: int | None, coverage: float
) -> tuple[Array, Array, Array]:
    """Grow and discriminate until the features stay the same, and then expand: the features, and their bounds."""
    features = np.arange(positives.values.shape[1])
    for _ in range(MOST_ROUNDS):
        witnesses = positives.values[grow(_narrowed(positives, features), seed, coverage)]
        low, high = witnesses.min(axis=0), witnesses.max(axis=0)
        relevant = features[discriminate(_narrowed(negatives, features), low[features], high[features])]
        if len(relevant) in (0, len(features)):
            break
        features = relevant
    return features, *expand(_narrowed(positives, features), low[features], high[features])


def _training_error(bags: LabelledBags, rectangle: Rectangle) -> float:
    inside = _inside(bags.values[:, rectangle.features], rectangle.low, rectangle.high)
    return float(bags.weights @ (np.logical_or.reduceat(inside, bags.offsets[:-1]) != bags.positive))


def _narrowed(bags: LabelledBags, features: Array) -> LabelledBags:
    return replace(bags, values=bags.values[:, features])


def _outside(values: Array, low: Array, high: Array) -> Array:
    """How far each value lies beyond its bounds. An instance's sum is what it would add to the rectangle's size."""
    return np.maximum(np.maximum(low - values, values - high), 0)


def _inside(values: Array, low: Array, high: Array) -> Array:
    return np.all((low <= values) & (values <= high), axis=1)


def grow(positives: LabelledBags, seed: int | None, coverage: float) -> Array:
    """A row of each of that share of the bags, such that the rectangle around them has a small sum of sides."""
    values, owners = positives.values, positives.owners
    seed = _minimax_seed(positives) if seed is None else seed
    chosen = [seed]
    low = high = values[seed]
    waiting = np.flatnonzero(owners != owners[seed])
    total = positives.weights.sum()
    while len(waiting) and total - positives.weights[owners[chosen]].sum() >= (1 - coverage) * total:
        row = waiting[_outside(values[waiting], low, high).sum(axis=1).argmin()]
        chosen.append(row)
        low, high = np.minimum(low, values[row]), np.maximum(high, values[row])
        waiting = waiting[owners[waiting] != owners[row]]
    return _backfit(positives, np.array(chosen))


def _minimax_seed(positives: LabelledBags) -> int:
    """The instance nearest to the minimax rectangle, whose bounds are the innermost of the bags' own."""
    firsts = positives.offsets[:-1]
    least_maximum = np.maximum.reduceat(positives.values, firsts).min(axis=0)
    greatest_minimum = np.minimum.reduceat(positives.values, firsts).max(axis=0)
    low, high = np.sort([least_maximum, greatest_minimum], axis=0)
    return int(_outside(positives.values, low, high).sum(axis=1).argmin())


def _backfit(positives: LabelledBags, chosen: Array) -> Array:
    """Choose each bag's instance again, given all the others, until none changes."""
    values, offsets, owners = positives.values, positives.offsets, positives.owners
    if len(chosen) == 1:
        return chosen
    for _ in range(MOST_SWEEPS):
        before = chosen.copy()
        for place, row in enumerate(before):
            others = values[np.delete(chosen, place)]
            first, end = offsets[owners[row] : owners[row] + 2]
            growth = _outside(values[first:end], others.min(axis=0), others.max(axis=0)).sum(axis=1)
            if growth.min() < growth[row - first]:
                chosen[place] = first + growth.argmin()
        if (chosen == before).all():
            break
    return chosen


def discriminate(negatives: LabelledBags, low: Array, high: Array) -> Array:
    """Few features that between them exclude every negative instance that the rectangle excludes."""
    outside = _outside(negatives.values, low, high)
    farthest = outside.max(axis=1, keepdims=True)
    strongly = (outside > 0) & (outside >= np.minimum(farthest, MARGIN))
    weights = negatives.spread(negatives.weights)
    features = []
    while strongly.any():
        feature = (weights @ strongly).argmax()
        features.append(feature)
        left = ~strongly[:, feature]
        strongly, weights = strongly[left], weights[left]
    return np.sort(np.array(features, int))


def expand(positives: LabelledBags, low: Array, high: Array) -> tuple[Array, Array]:
    """The bounds that leave EPSILON of each feature's estimated density outside, half on either side.

    The estimate has a Gaussian kernel on each positive instance inside. One in the middle would have TAU within bounds.
    """
    from scipy import special

    inside = _inside(positives.values, low, high)
    weights = positives.spread(positives.weights)[inside]
    widths = np.maximum(high - low, THINNEST) / 2 / special.ndtri((1 + TAU) / 2)

    centres = positives.values[inside].astype(float)
    lower = _quantiles(centres, weights, widths, EPSILON / 2)
    upper = _quantiles(centres, weights, widths, 1 - EPSILON / 2)
    return np.minimum(low, lower), np.maximum(high, upper)


def _quantiles(centres: Array, weights: Array, widths: Array, share: float) -> Array:
    """Of each column's mixture of Gaussians, by bisection."""
    from scipy import special

    offsets = widths * special.ndtri(share)
    below, above = centres.min(axis=0) + offsets, centres.max(axis=0) + offsets
    for _ in range(BISECTIONS):
        middle: Array = (below + above) / 2
        too_low = weights @ special.ndtr((middle - centres) / widths) < share * weights.sum()
        below, above = np.where(too_low, middle, below), np.where(too_low, above, middle)
    return middle
