"""How much a model's scores depend on each feature: how far they move when it takes other instances' values.

It needs nothing of a model but its scores. Every feature gets a few tries, and those that matter most get many more,
so that the work is bounded however wide the data is. Where even a few tries each are too many, features share a try.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from milcli.data.arrays import Array, Matrix, dense, offsets_of, stack
from milcli.data.bags import Bags
from milcli.data.encoding import Encoding, Feature
from milcli.data.instances import InMemory
from milcli.model.model import Model
from milcli.model.scores import Scores
from milcli.progress import track

ROUND, ROUND_ROWS = 1 << 25, 1 << 16  # values, and instances, that are scored
PASSES, FEWEST_IN_ROUND = 32, 1 << 14  # more passes over small data would only try the same values again
BATCH = 1 << 21
FEWEST_TRIES, MOST_TRIES = 8, 256
FEWEST_ROWS, MOST_ROWS, BAG_VALUES = 8, 64, 1 << 13  # of a bag's stand-in
SURVIVORS, FINALISTS = 0.25, 16
STEADY = 0.5  # a feature has a direction if the score moves with it by this much more than against it
MOST_TERMS = 2000  # categories or words of one feature that are tried


class Importance(NamedTuple):
    name: str
    importance: float  # the root mean square change in a bag's score
    direction: int  # 1 if higher values raise the score, -1 if they lower it, and 0 if neither is the rule


def importances(model: Model, bags: Bags, scores: Scores) -> list[Importance]:
    """The importance of each feature and covariate, the greatest first."""
    probe = _Probe.of(model, bags, scores)
    found, leanings = np.zeros((2, len(probe.names)))
    candidates = probe.varying()
    rows = min(ROUND / len(bags.encoding.columns), ROUND_ROWS, max(PASSES * len(bags.instances), FEWEST_IN_ROUND))
    affordable = rows / np.mean([bag.shape[0] for bag in probe.stand_ins])  # scorings of a bag
    while len(candidates):
        tries = int(np.clip(affordable / len(candidates), FEWEST_TRIES, MOST_TRIES))
        sets = min(max(int(affordable / tries), FINALISTS), len(candidates))
        found[candidates], leaning = probe.changes(candidates, sets, tries)
        leanings[candidates] = leaning * (sets == len(candidates) and tries > FEWEST_TRIES)
        if len(candidates) <= FINALISTS or tries == MOST_TRIES:
            break
        best = np.argsort(-found[candidates], kind="stable")
        candidates = candidates[best[: max(int(SURVIVORS * len(candidates)), FINALISTS)]]
    directed = (np.abs(leanings) > STEADY) & (np.bincount(probe.feature_of) == 1) & bool(model.target.shared_ends)
    each = map(Importance, probe.names, found.tolist(), (np.sign(leanings) * directed).astype(int).tolist())
    return sorted(each, key=lambda feature: -feature.importance)


def term_effects(model: Model, bags: Bags, name: str) -> tuple[list[str], Array]:
    """The commonest categories or words of a feature, and how far each moves the score of a bag that has no other.

    The effects are (terms, outputs), and count from their median. That bag has one instance, which is the mean.
    """
    from scipy import sparse

    sample = bags.instances.take(np.unique(np.linspace(0, len(bags.instances) - 1, MOST_TERMS).astype(int)))
    sides = [(bags.encoding, sample)]
    if bags.encoding.covariates:
        sides.append((bags.encoding.covariates, bags.covariates))
    places = [_terms(encoding, name) for encoding, _ in sides]
    side = max(range(len(sides)), key=lambda each: len(places[each]))
    use = dense((sides[side][1] != 0).sum(axis=0)).ravel()
    used = [term for term, column in places[side].items() if use[column]]
    terms = sorted(used, key=lambda term: -use[places[side][term]])[:MOST_TERMS]
    if len(terms) < 2:
        return [], np.zeros((0, model.target.outputs))
    matrices = []
    for (_, values), columns in zip(sides, places, strict=True):
        mean = np.nan_to_num(dense(values.mean(axis=0)).ravel()) if sparse.issparse(values) else _known_mean(values)
        mean[list(columns.values())] = 0
        matrix = sparse.kron(np.ones((len(terms), 1)), mean[None], "lil")
        for row, term in enumerate(terms):
            if term in columns:
                matrix[row, columns[term]] = 1
        matrices.append(sparse.csr_array(matrix) if sparse.issparse(values) else matrix.toarray())
    effects = _scored(model, bags.encoding, np.ones(len(terms), int), *matrices)
    return terms, effects - np.median(effects, axis=0)


def _known_mean(values: Array) -> Array:
    return np.nansum(values, axis=0, dtype=float) / np.maximum((~np.isnan(values)).sum(axis=0), 1)


def _terms(encoding: Encoding, name: str) -> dict[str, int]:
    """The column of each of this feature's categories or words."""
    if name not in encoding.names:
        return {}
    number = encoding.names.index(name)
    columns = np.flatnonzero(encoding.feature_of == number).tolist()
    return dict(zip(encoding.features[number].categories, columns, strict=False))


def all_features(encoding: Encoding) -> tuple[Feature, ...]:
    """The features of instances, and then those of bags. A text or a molecule is both."""
    return (*encoding.features, *(encoding.covariates.features if encoding.covariates else ()))


def _scored(model: Model, encoding: Encoding, sizes: Array, values: Matrix, covariates: Matrix | None = None) -> Array:
    ids = np.full(len(sizes), "", object)
    bags = Bags(
        InMemory(values),
        offsets_of(sizes),
        {"bag": ids},
        model.preprocessor.schema,
        encoding=encoding,
        covariates=covariates,
    )
    return replace(model, novelty=None).score(bags).bags


def _stand_in(bags: Bags, bag: int, instance_scores: Array, most: int, random: np.random.Generator) -> Array:
    """A large bag's best instances, and a sample of the others."""
    start, stop = bags.offsets[bag : bag + 2]
    ranked = start + np.argsort(-instance_scores[start:stop], kind="stable")
    best = most // 4
    rows = np.append(ranked[:best], random.permutation(ranked[best:])[: most - best])
    return bags.instances.take(np.sort(rows))


class _Versions(NamedTuple):
    """One bag with each set of features swapped, and last as it is."""

    instances: Array  # (sets + 1, rows, columns)
    covariates: Array  # (sets + 1, covariate columns)
    shifts: Array  # (features,): how far a swap moves each one's mean


@dataclass(frozen=True, eq=False)
class _Probe:
    model: Model
    encoding: Encoding
    stand_ins: list[Array]  # from the highest score down
    covariates: Matrix  # of the stand-ins; it may have no columns
    donors: Array
    random: np.random.Generator

    @classmethod
    def of(cls, model: Model, bags: Bags, scores: Scores) -> "_Probe":
        random = np.random.default_rng(0)
        most_rows = int(np.clip(BAG_VALUES / len(bags.encoding.columns), FEWEST_ROWS, MOST_ROWS))
        ranked = np.argsort(-scores.reported, kind="stable")
        chosen = ranked[np.linspace(0, len(bags) - 1, min(len(bags), MOST_TRIES)).astype(int)]
        stand_ins = [_stand_in(bags, bag, scores.reported_instances, most_rows, random) for bag in chosen]
        covariates = np.zeros((len(chosen), 0)) if bags.covariates is None else bags.covariates[chosen]
        donors = bags.instances.take(np.sort(random.integers(len(bags.instances), size=MOST_TRIES * FEWEST_ROWS)))
        return cls(model, bags.encoding, stand_ins, covariates, donors, random)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(feature.name for feature in all_features(self.encoding)))

    @cached_property
    def feature_of(self) -> Array:
        """For each column of the instances, and then of the covariates, its position in `names`."""
        features, positions = all_features(self.encoding), {name: at for at, name in enumerate(self.names)}
        return np.repeat([positions[each.name] for each in features], [len(each.columns) for each in features])

    def varying(self) -> Array:
        """The features that are not the same throughout."""
        sides = stack([*self.stand_ins, self.donors]), self.covariates
        differs = np.concatenate([dense((values[1:] != values[:-1]).sum(axis=0)).ravel() for values in sides])
        return np.unique(self.feature_of[differs > 0])

    def changes(self, features: Array, sets: int, tries: int) -> tuple[Array, Array]:
        """For each feature, the root mean square change in the scores, and how that goes with its own change.

        In each try, the features are dealt into `sets`, and one bag is scored with each set swapped.
        """
        bags = np.linspace(0, len(self.stand_ins) - 1, tries).round().astype(int)
        dealt = np.array([self.random.permutation(len(features)) % sets for _ in bags])
        versions = (self._versions(bag, features, set_of, sets) for bag, set_of in zip(bags, dealt, strict=True))
        batches = list(map(self._scored, _batches(track(versions, "Trying features", tries))))
        scores, shifts = map(np.concatenate, zip(*batches, strict=True))
        scores = scores.reshape(tries, sets + 1, -1)
        moves = np.take_along_axis(scores[:, :-1] - scores[:, -1:], dealt[:, :, None], axis=1)
        sizes = np.sqrt((moves**2).sum(axis=2).mean(axis=0) * sets / len(features))
        moves, shifts = moves[:, :, 0], shifts[:, features]
        weight = np.maximum(np.abs(moves).sum(axis=0), 1e-300)
        return sizes, (moves * np.sign(shifts)).sum(axis=0) / weight

    def _versions(self, bag: int, features: Array, set_of: Array, sets: int) -> _Versions:
        values = dense(self.stand_ins[bag]).astype(float)
        donated = dense(self.donors[self.random.integers(self.donors.shape[0], size=len(values))])
        own, others = dense(self.covariates[[bag, self.random.integers(len(self.stand_ins))]])
        set_of_feature = np.full(len(self.names), -1)
        set_of_feature[features] = set_of
        swapped = set_of_feature[self.feature_of] == np.arange(sets + 1)[:, None]
        in_rows, in_bag = np.split(swapped, [values.shape[1]], axis=1)
        shifts = np.bincount(self.feature_of, np.append(_known_mean(donated - values), others - own))
        return _Versions(np.where(in_rows[:, None], donated, values), np.where(in_bag, others, own), shifts)

    def _scored(self, batch: list[_Versions]) -> tuple[Array, Array]:
        """The scores of all the versions, and the shifts."""
        values = np.concatenate([each.instances.reshape(-1, each.instances.shape[2]) for each in batch])
        sizes = np.concatenate([np.full(len(each.instances), each.instances.shape[1]) for each in batch])
        covariates = np.concatenate([each.covariates for each in batch])
        scores = _scored(self.model, self.encoding, sizes, values, covariates if covariates.size else None)
        return scores, np.array([each.shifts for each in batch])


def _batches(versions: Iterable[_Versions]) -> Iterator[list[_Versions]]:
    batch: list[_Versions] = []
    for each in versions:
        batch.append(each)
        if sum(part.instances.size + part.covariates.size for part in batch) >= BATCH:
            yield batch
            batch = []
    if batch:
        yield batch
