"""How unlike the training bags a bag is: the share of them that lie nearer to the others than it does.

Some training bags are kept as landmarks, with no id or label. A bag's distance is that to the nearest of them, and a
training bag's is that to the nearest one outside its own group. It is taken in up to two views:

    measures   the mean and the spread of each standardised number, and the user's covariates: Euclidean distance
    terms      the set of words, substructures or rare features that the bag has: Jaccard's distance

The view in which the bag ranks higher counts. Dates and histories are in neither, since they change with time alone.
"""

from dataclasses import dataclass

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, dense, is_sparse
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding
from milcli.data.state import State, conforms, require, shaped
from milcli.data.statistics import Statistics, reciprocal

LANDMARKS = 256
MOST_MEASURES = 128  # more are added up, with random signs, into this many, which keeps their distances
MOST_TERMS = 2048
RARE = 0.9  # a feature with this share of zeros is a term
_OF_TERMS, _OF_TIME = ("text", "smiles"), ("date", "history", "gap")


@dataclass(frozen=True, eq=False)
class Novelty:
    """Columns are numbered through the instances' and on through the covariates'."""

    measured: Array  # columns
    shift: Array  # (measured,)
    factors: Array  # (2, measured): for the means and for the spreads
    measures: Array  # (landmarks, up to MOST_MEASURES)
    counted: Array  # columns
    terms: Array  # (landmarks, counted): True where a landmark has the term
    usual: Array  # (views, bags): the distances of training bags

    @classmethod
    def learn(cls, bags: Bags, groups: Array, statistics: Statistics, own: int) -> "Novelty":
        """`bags` are a sample of the cleaned training bags. The first `own` covariates are the user's."""
        measured, shift, factors, counted = _columns(bags, statistics, own)
        has_term = np.concatenate([_presence(bags.take(chunk).loaded(), counted) for chunk in bags.chunks()])
        frequencies = has_term.sum(axis=0)
        least = max(2, 1 + np.sort(frequencies)[-MOST_TERMS - 1]) if len(counted) > MOST_TERMS else 2
        common = frequencies >= least
        parts = (_measures(bags.take(chunk).loaded(), measured, shift, factors) for chunk in bags.chunks())
        measures, has_term = np.concatenate(list(parts)), has_term[:, common]
        kept = np.linspace(0, len(bags) - 1, min(len(bags), LANDMARKS)).round().astype(int)
        landmarks = measures[kept].astype(np.float32), has_term[kept]
        groups = groups if np.ptp(groups[kept]) else np.arange(len(bags))
        # A term that is common enough only with a bag's own help would be unknown in a new bag.
        found = _distances(
            measures, has_term & (frequencies[common] > least), *landmarks, groups[:, None] == groups[kept]
        )
        return cls(measured, shift, factors, landmarks[0], counted[common], landmarks[1], found)

    def __call__(self, bags: Bags) -> Array:
        """From 0 to 1, (bags,). The bags are one cleaned and `loaded` chunk."""
        measures = _measures(bags, self.measured, self.shift, self.factors)
        found = []
        for part in blocks(len(bags), max(len(self.counted), len(self.measures) * 4)):
            some = bags.take(np.arange(part.start, part.stop)) if len(self.counted) else None
            has_term = np.zeros((0, 0)) if some is None else _presence(some, self.counted)
            found.append(_distances(measures[part], has_term, self.measures, self.terms))
        return np.searchsorted(np.sort(self._ranks(self.usual)), self._ranks(np.hstack(found))) / self.usual.shape[1]

    def _ranks(self, distances: Array) -> Array:
        return np.max([np.searchsorted(np.sort(each), own) for each, own in zip(self.usual, distances, strict=True)], 0)

    def state(self) -> State:
        """The terms are packed, 64 to a number."""
        bits = np.pad(self.terms.ravel(), (0, -self.terms.size % 64))
        return vars(self) | {"terms": np.packbits(bits).view("<u8")}

    @classmethod
    def from_state(cls, state: State, width: int) -> "Novelty":
        """`width` counts the columns of the instances and of the covariates."""
        require(conforms(state, dict.fromkeys(cls.__annotations__, np.ndarray)) and state["measures"].ndim == 2)
        measured, counted = (shaped(state[name], state[name].size, kind="i") for name in ("measured", "counted"))
        require(all((np.diff(columns, prepend=-1, append=width) > 0).all() for columns in (measured, counted)))
        count = len(state["measures"])
        require(count and state["usual"].size)
        bits = np.unpackbits(shaped(state["terms"], (count * len(counted) + 63) // 64, kind="u").view(np.uint8))
        return cls(
            measured,
            shaped(state["shift"], len(measured)),
            shaped(state["factors"], 2, len(measured)),
            shaped(state["measures"], count, min(2 * len(measured), MOST_MEASURES)),
            counted,
            bits[: count * len(counted)].reshape(count, len(counted)) > 0,
            shaped(state["usual"], 2, state["usual"].size // 2),
        )


def _columns(bags: Bags, statistics: Statistics, own: int) -> tuple[Array, Array, Array, Array]:
    """The measured columns, their shift and factors, and the columns of terms."""
    kinds, mean, deviation, zeros = _kinds(bags.encoding), statistics.mean, statistics.deviation, statistics.zeros
    is_usable = ~np.isin(kinds, _OF_TIME) & (~np.isin(kinds, _OF_TERMS) | (statistics.low < 0))
    is_term = (zeros > RARE) | statistics.look_like_counts
    measured, counted = np.flatnonzero(is_usable & ~is_term), np.flatnonzero(is_usable & is_term)
    mean, deviation = mean[measured], deviation[measured]
    if bags.covariates is not None and bags.encoding.covariates is not None:
        of_bags = _kinds(bags.encoding.covariates)
        asked = np.flatnonzero(~np.isin(of_bags[:own], _OF_TIME + _OF_TERMS))
        values = dense(bags.covariates[:, asked]).astype(float)
        units = np.where(of_bags[asked] == "category", 1, values.std(axis=0) * (np.ptp(values, axis=0) > 0))
        mean, deviation = np.append(mean, values.mean(axis=0)), np.append(deviation, units)
        measured = np.append(measured, len(kinds) + asked)
        counted = np.append(counted, len(kinds) + np.flatnonzero(np.isin(of_bags, _OF_TERMS)))
    factors = reciprocal(deviation) * np.random.default_rng(0).choice([-1, 1], (2, len(measured)))
    factors[1, np.abs(mean) > 100 * deviation] = 0  # single precision would lose such a spread
    return measured, mean, factors, counted


def _kinds(encoding: Encoding) -> Array:
    return np.array([feature.kind for feature in encoding.features])[encoding.feature_of]


def _measures(bags: Bags, columns: Array, shift: Array, factors: Array) -> Array:
    means, squares = _moments(bags, columns)
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    measures = np.nan_to_num(np.hstack([(means - shift) * factors[0], spreads * factors[1]])).clip(-1e9, 1e9)
    if measures.shape[1] <= MOST_MEASURES:
        return measures
    padded = np.pad(measures, [(0, 0), (0, -measures.shape[1] % MOST_MEASURES)])
    return padded.reshape(len(bags), -1, MOST_MEASURES).sum(axis=1)


def _presence(bags: Bags, columns: Array) -> Array:
    width = bags.instances.shape[1]
    has_term = _moments(bags, columns[columns < width])[1] > 0
    if bags.covariates is None:
        return has_term
    return np.hstack([has_term, dense(bags.covariates[:, columns[columns >= width] - width] != 0)])


def _moments(bags: Bags, columns: Array) -> Array:
    """Each bag's mean and mean square in these columns, (2, bags, columns)."""
    width = bags.instances.shape[1]
    own, moments = columns[columns < width], np.zeros((2, len(bags), len(columns)))
    for block in bags.blocks(len(own)) if len(own) else ():
        values = block.values if len(own) == width else block.values[:, own]
        moments[:, block.bags, : len(own)] += _sums(values, block.offsets)
    moments /= bags.sizes[:, None]
    if bags.covariates is not None and len(own) < len(columns):
        values = dense(bags.covariates[:, columns[len(own) :] - width]).astype(float)
        moments[:, :, len(own) :] = values, values * values
    return moments


def _sums(values: Matrix, offsets: Array) -> list[Array]:
    """Of the values and of their squares, in each segment."""
    if is_sparse(values):
        from scipy import sparse

        segments = sparse.csr_array((np.ones(offsets[-1]), np.arange(offsets[-1]), offsets))
        return [dense(segments @ each) for each in (values, values * values)]
    if len(offsets) == 2:
        return [np.ones((1, len(values)), values.dtype) @ values, np.einsum("ij,ij->j", values, values)[None]]
    return [np.add.reduceat(each, offsets[:-1]) for each in (values, values * values)]


def _distances(measures: Array, has_term: Array, landmarks: Array, terms: Array, barred: Array | None = None) -> Array:
    """To the nearest landmark that is not `barred`, (views, bags). Rounded, so that equal bags tie."""
    found = np.zeros((2, len(measures)))
    if landmarks.shape[1]:
        landmarks = landmarks.astype(float)
        farther = measures @ (-2 * landmarks.T)
        farther += np.vecdot(landmarks, landmarks)
        found[0] = _least(farther, barred) + np.vecdot(measures, measures)
    if terms.shape[1]:
        own, theirs = has_term.astype(np.float32), terms.astype(np.float32)
        shared = own @ theirs.T
        either = own.sum(axis=1, keepdims=True) + theirs.sum(axis=1) - shared
        found[1] = _least((either - shared) / np.maximum(either, 1), barred)
    return found.round(6)


def _least(distances: Array, barred: Array | None) -> Array:
    return (distances if barred is None else np.where(barred, np.inf, distances)).min(axis=1)
