"""How unlike the training bags a bag is: the share of them that lie nearer to the others than it does.

Some training bags are kept as landmarks, with no id or label. A bag's distance is that to the nearest of them, and a
training bag's is that to the nearest one outside its own group. It is taken in two views:

    measures   the mean of each standardised number, and the user's covariates: Euclidean distance
    terms      the set of words, substructures or rare features that the bag has: Dice's distance

The view in which the bag ranks higher counts. Dates and histories are in neither, since they change with time alone.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, dense
from milcli.data.bags import Bags
from milcli.data.state import State, conforms, require, shaped
from milcli.data.statistics import Statistics, reciprocal
from milcli.model.summaries import means as sparse_means

LANDMARKS = 128
MOST_MEASURES = 128  # more are added up, with random signs, into this many, which roughly keeps their distances
MOST_TERMS = 2048
RARE = 0.9  # a feature with this share of zeros is a term
_OF_TERMS, _OF_TIME = ("text", "smiles"), ("date", "history", "gap")


@dataclass(frozen=True, eq=False)
class Novelty:
    """Columns are numbered through the instances' and on through the covariates'."""

    measured: Array  # columns
    shift: Array  # (measured,)
    factor: Array  # (measured,)
    measures: Array  # (landmarks, up to MOST_MEASURES)
    counted: Array  # columns
    terms: Array  # (landmarks, counted): True where a landmark has the term
    usual: Array  # (views, bags): the distances of training bags

    @classmethod
    def learn(cls, bags: Bags, groups: Array, statistics: Statistics, own: int) -> "Novelty":
        """`bags` are a sample of the cleaned training bags. The first `own` covariates are the user's."""
        measured, shift, factor, counted = _columns(bags, statistics, own)
        parts = [_profile(bags.take(chunk).loaded(), measured, counted) for chunk in bags.chunks()]
        means, has_term = map(np.concatenate, zip(*parts, strict=True))
        frequencies = has_term.sum(axis=0)
        least = max(2, 1 + np.sort(frequencies)[-MOST_TERMS - 1]) if len(counted) > MOST_TERMS else 2
        is_common = frequencies >= least
        measures, has_term = _measures(means, shift, factor), has_term[:, is_common]
        kept = np.linspace(0, len(bags) - 1, min(len(bags), LANDMARKS)).round().astype(int)
        landmarks, terms = measures[kept].astype(np.float32), has_term[kept]
        groups = groups if np.ptp(groups[kept]) else np.arange(len(bags))
        has_term &= frequencies[is_common] > least  # a term that is common only thanks to this bag would be unknown
        usual = _distances(measures, has_term, landmarks, terms, groups[:, None] == groups[kept])
        return cls(measured, shift, factor, landmarks, counted[is_common], terms, usual)

    def __call__(self, bags: Bags) -> Array:
        """From 0 to 1, (bags,). The bags are one cleaned and `loaded` chunk."""
        means, has_term = _profile(bags, self.measured, self.counted)
        measures = _measures(means, self.shift, self.factor)
        parts = blocks(len(bags), 8 * len(self.measures))
        found = np.hstack([_distances(measures[part], has_term[part], self.measures, self.terms) for part in parts])
        return np.searchsorted(self._usual_ranks, self._ranks(found)) / self.usual.shape[1]

    @cached_property
    def _usual_ranks(self) -> Array:
        return np.sort(self._ranks(self.usual))

    def _ranks(self, distances: Array) -> Array:
        return np.max([np.searchsorted(np.sort(each), own) for each, own in zip(self.usual, distances, strict=True)], 0)

    def state(self) -> State:
        """The terms are packed, 64 to a number."""
        bits = np.packbits(np.pad(self.terms.ravel(), (0, -self.terms.size % 64)))
        return {name: getattr(self, name) for name in self.__annotations__} | {"terms": bits.view("<u8")}

    @classmethod
    def from_state(cls, state: State, width: int) -> "Novelty":
        """`width` counts the columns of the instances and of the covariates."""
        require(conforms(state, dict.fromkeys(cls.__annotations__, np.ndarray)) and state["measures"].ndim == 2)
        measured, counted = (shaped(state[name], state[name].size, kind="i") for name in ("measured", "counted"))
        require(all((np.diff(columns, prepend=-1, append=width) > 0).all() for columns in (measured, counted)))
        count = len(state["measures"])
        require(0 < count <= state["usual"].size)
        bits = np.unpackbits(shaped(state["terms"], (count * len(counted) + 63) // 64, kind="u").view(np.uint8))
        return cls(
            measured,
            shaped(state["shift"], len(measured)),
            shaped(state["factor"], len(measured)),
            shaped(state["measures"], count, min(len(measured), MOST_MEASURES)),
            counted,
            bits[: count * len(counted)].reshape(count, len(counted)) > 0,
            shaped(state["usual"], 2, state["usual"].size // 2),
        )


def _columns(bags: Bags, statistics: Statistics, own: int) -> tuple[Array, Array, Array, Array]:
    """The measured columns, their shift and factor, and the columns of terms.

    A text's or molecule's terms are among the covariates. Its instances count only if a network made them.
    """
    kinds = bags.encoding.kinds
    is_usable = ~np.isin(kinds, _OF_TIME) & (~np.isin(kinds, _OF_TERMS) | (statistics.low < 0))
    is_term = (statistics.zeros > RARE) | statistics.look_like_counts
    measured, counted = np.flatnonzero(is_usable & ~is_term), np.flatnonzero(is_usable & is_term)
    mean, deviation = statistics.mean[measured], statistics.deviation[measured]
    if bags.covariates is not None and bags.encoding.covariates is not None:
        of_bags = bags.encoding.covariates.kinds
        asked = np.flatnonzero(~np.isin(of_bags[:own], _OF_TIME + _OF_TERMS))
        values = dense(bags.covariates[:, asked]).astype(float)
        units = np.where(of_bags[asked] == "category", 1, values.std(axis=0) * (np.ptp(values, axis=0) > 0))
        mean, deviation = np.append(mean, values.mean(axis=0)), np.append(deviation, units)
        measured = np.append(measured, len(kinds) + asked)
        counted = np.append(counted, len(kinds) + np.flatnonzero(np.isin(of_bags, _OF_TERMS)))
    return measured, mean, reciprocal(deviation) * np.random.default_rng(0).choice([-1, 1], len(measured)), counted


def _profile(bags: Bags, measured: Array, counted: Array) -> tuple[Array, Array]:
    """Each bag's mean in the measured columns, and whether it has anything in the counted ones."""
    means, width = _means(bags), bags.instances.shape[1]
    measures, terms = [dense(means[:, measured[measured < width]])], [dense(means[:, counted[counted < width]] != 0)]
    if bags.covariates is not None:
        measures.append(dense(bags.covariates[:, measured[measured >= width] - width]))
        terms.append(dense(bags.covariates[:, counted[counted >= width] - width] != 0))
    return np.hstack(measures), np.hstack(terms)


def _means(bags: Bags) -> Matrix:
    if bags.instances.sparse:
        return sparse_means(bags)
    sums = np.zeros((len(bags), bags.instances.shape[1]))
    for values, _, owners, offsets in bags.blocks():
        sums[owners] += values.sum(axis=0) if len(offsets) == 2 else np.add.reduceat(values, offsets[:-1])
    return sums / bags.sizes[:, None]


def _measures(means: Array, shift: Array, factor: Array) -> Array:
    measures = ((means - shift) * factor).clip(-1e9, 1e9)
    if measures.shape[1] <= MOST_MEASURES:
        return measures
    padded = np.pad(measures, [(0, 0), (0, -measures.shape[1] % MOST_MEASURES)])
    return padded.reshape(len(means), -1, MOST_MEASURES).sum(axis=1)


def _distances(measures: Array, has_term: Array, landmarks: Array, terms: Array, barred: Array | None = None) -> Array:
    """To the nearest landmark that is not `barred`, (views, bags). Rounded, so that equal bags tie."""
    landmarks = landmarks.astype(float)
    squares = (-2 * landmarks) @ measures.T
    squares += np.vecdot(landmarks, landmarks)[:, None]
    # To have no term is a term of its own, so that two such bags are alike.
    own, theirs = (np.column_stack([each, ~each.any(axis=1)]).astype(np.float32) for each in (has_term, terms))
    overlaps = theirs @ own.T
    overlaps /= own.sum(axis=1) + theirs.sum(axis=1)[:, None]
    if barred is not None:
        squares[barred.T], overlaps[barred.T] = np.inf, 0
    return np.round([squares.min(axis=0) + np.vecdot(measures, measures), 1 - 2 * overlaps.max(axis=0)], 6)
