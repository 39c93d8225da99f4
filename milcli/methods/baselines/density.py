"""Diverse density (Maron and Lozano-Pérez, 1998), and the searches for its maxima.

A concept is a point t and a scale s for each feature. An instance x is of the concept with the probability

    p(x) = exp(-d(x)),   d(x) = sum_k s_k^2 (x_k - t_k)^2

and a bag is positive with the probability 1 - prod (1 - p(x)), the noisy-or. Diverse density is the likelihood of the
bags' labels. The searches hold a concept as one vector, t and then s, and minimise the mean negative log-likelihood.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np

from milcli.data.arrays import Array, segment_argmax
from milcli.methods.baselines.baseline import LabelledBags, Learned, minimise
from milcli.methods.baselines.starts import NEAREST, Search, Start
from milcli.model.concept import Concept
from milcli.preprocessing.scaling import Scaling

FAR = 25.0  # beyond this distance a bag's log-likelihood is linear in it, to eleven digits
STEPS = 50
EM_STEPS, EM_ROUNDS = 10, 10
EM_GAIN = 0.01  # of the loss: a round that gains less is the last


@dataclass(kw_only=True, eq=False)
class DiverseDensity(Search):
    """Maron's Diverse Density: the concept of the greatest noisy-or likelihood."""

    name: ClassVar[str] = "dd"

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        likelihood = Likelihood(bags)
        maxima = [climb(likelihood, start) for start in self.starts_in(bags)]
        return Learned(Concept(scaling, *_chosen(maxima, likelihood), "noisy-or"), {})


@dataclass(kw_only=True, eq=False)
class EmDd(Search):
    """Zhang and Goldman's EM-DD: diverse density in which a bag is its most likely instance."""

    name: ClassVar[str] = "em-dd"

    def learn(self, bags: LabelledBags, scaling: Scaling) -> Learned:
        likelihood = Likelihood(bags)
        maxima = [alternate(likelihood, start) for start in self.starts_in(bags)]
        return Learned(Concept(scaling, *_chosen(maxima, likelihood), "max"), {})


class Maximum(NamedTuple):
    concept: Array  # (2 * columns,)
    loss: float


@dataclass(frozen=True, eq=False)
class Likelihood:
    bags: LabelledBags

    @cached_property
    def _powers(self) -> Array:
        """With x^2 and x side by side, the distances are one product, and so is the gradient."""
        return np.hstack([self.bags.values**2, self.bags.values])

    @cached_property
    def _shares(self) -> Array:
        return self.bags.weights / self.bags.weights.sum()

    def distances(self, concept: Array) -> Array:
        point, scales = concept.reshape(2, -1)
        relevance = scales**2
        coefficients = np.concatenate([relevance, -2 * relevance * point]).astype(self._powers.dtype)
        distances: Array = (self._powers @ coefficients).astype(float) + relevance @ point**2
        return np.maximum(distances, 0) + NEAREST

    def loss(self, concept: Array) -> tuple[float, Array]:
        """And its gradient."""
        loss, by_distance = self._noisy_or(self.distances(concept))
        point, scales = concept.reshape(2, -1)
        total = by_distance.sum()
        squares, sums = (by_distance.astype(self._powers.dtype) @ self._powers).reshape(2, -1)
        by_point = 2 * scales**2 * (total * point - sums)
        by_scales = 2 * scales * (squares - 2 * sums * point + total * point**2)
        return loss, np.concatenate([by_point, by_scales])

    def _noisy_or(self, distances: Array) -> tuple[float, Array]:
        """The loss, and its gradient in the distances."""
        bags, firsts = self.bags, self.bags.offsets[:-1]
        # A far bag is moved nearer, where its probability does not underflow, and is charged for the way.
        excess = np.maximum(np.minimum.reduceat(distances, firsts) - FAR, 0)
        chances = np.exp(-np.minimum(distances - bags.spread(excess), 2 * FAR))
        if_negative = -np.add.reduceat(np.log1p(-chances), firsts)
        probability = -np.expm1(-if_negative)
        if_positive = excess - np.log(probability)
        loss = self._shares @ np.where(bags.positive, if_positive, if_negative)
        pulls = self._shares * np.where(bags.positive, (1 - probability) / probability, -1.0)
        return float(loss), bags.spread(pulls) * chances / (1 - chances)


def _chosen(maxima: list[Maximum], likelihood: Likelihood) -> tuple[Array, Array]:
    """The point and the scales of the best maximum.

    Among counts, each maximum is a word or two, which few positive bags have. There the concept is all of them at once:
    its distance is the sum of theirs, scaled so that half of the bags have a probability over 1/2.
    """
    bags = likelihood.bags
    if bags.blank is None:
        point, scales = min(maxima, key=lambda maximum: maximum.loss).concept.reshape(2, -1)
        return point, scales
    points, each = np.hsplit(np.array([maximum.concept for maximum in maxima]), 2)
    scales = np.sqrt((each**2).sum(axis=0))
    point = (each**2 * points).sum(axis=0) / np.maximum(scales**2, 1e-300)
    nearest = np.minimum.reduceat(likelihood.distances(np.concatenate([point, scales])), bags.offsets[:-1])
    return point, scales * np.sqrt(np.log(2) / np.median(nearest))


def _first_concept(bags: LabelledBags, start: Start) -> Array:
    return np.concatenate([bags.values[start.row], start.scales], dtype=float)


def climb(likelihood: Likelihood, start: Start) -> Maximum:
    """Follow the gradient of the noisy-or likelihood."""
    return Maximum(*minimise(likelihood.loss, _first_concept(likelihood.bags, start), STEPS))


def alternate(likelihood: Likelihood, start: Start) -> Maximum:
    """EM-DD (Zhang and Goldman, 2001): take each bag's most likely instance, fit the concept to those, and repeat."""
    concept = _first_concept(likelihood.bags, start)
    best = Maximum(concept, np.inf)
    for _ in range(EM_ROUNDS):
        rows = segment_argmax(-likelihood.distances(concept), likelihood.bags.offsets)
        most_likely = Likelihood(likelihood.bags.reduced_to(rows))
        loss, _ = most_likely.loss(concept)
        stalled = loss > (1 - EM_GAIN) * best.loss
        if loss < best.loss:
            best = Maximum(concept, loss)
        if stalled:
            break
        concept, _ = minimise(most_likely.loss, concept, EM_STEPS)
    return best
