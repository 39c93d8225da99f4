"""The training bags as methods get them."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, Protocol, TypeVar

import numpy as np

from milcli.data.arrays import Array, offsets_of, segment_rows
from milcli.data.bags import Bags
from milcli.data.instances import Instances
from milcli.data.spool import Spool
from milcli.data.statistics import Statistics, sparse_if_it_pays
from milcli.data.survey import fair_share, first_of_each
from milcli.methods.passes import is_large, over_chunks, threads_for
from milcli.model.covariates import as_instances, beside_instances
from milcli.model.scorer import Scorer
from milcli.model.summaries import STATISTICS, batches, summarise
from milcli.options import Workers
from milcli.preprocessing.scaling import Scaling


class Sized(Protocol):
    @property
    def nbytes(self) -> int: ...


# What a learner sees: the instances, the covariates alone, or the instances with the covariates beside them.
View = Literal["instances", "covariates", "both"]
T = TypeVar("T")
Kept = TypeVar("Kept", bound=Sized)

MANY_BAGS = 5000  # with so many, one inner fold is enough to judge by


@dataclass(eq=False)
class TrainingData:
    """Every training bag, cleaned and in a standard order. A fit holds some out by giving them no weight.

    Of `memory`, a quarter is for the data itself, a quarter for what is `kept`, and an eighth for the sample.
    The rest, three eighths, is for the fit at hand.
    """

    bags: Bags  # they may be in files, and have no labels
    sample: Bags  # in memory and in double precision: some instances of each bag, or if they fit, `bags` itself
    statistics: Statistics  # of the sample
    shuffled: Array  # rows of `bags`, bag after bag, each bag's in random order; a large bag has only some
    shuffled_offsets: Array
    memory: float  # bytes
    workers: Workers
    units: Array  # (bags,): equal for bags that no fold may part
    splits: Sequence[Array] = ()  # for each inner fold, True for its training bags
    _kept: dict[Hashable, Any] = field(default_factory=dict)
    _views: dict[View, "TrainingData"] = field(default_factory=dict)

    @property
    def complete(self) -> bool:
        """Whether the sample has every instance."""
        return self.sample is self.bags

    @property
    def large(self) -> bool:
        return is_large(self.bags)

    @property
    def many(self) -> bool:
        return len(self.bags) >= MANY_BAGS

    @property
    def width(self) -> int:
        return self.bags.instances.shape[1]

    @property
    def threads(self) -> int:
        return threads_for(self.bags, self.memory, self.workers)

    @property
    def standard_scaling(self) -> Scaling:
        """For methods that are blind to scale. It keeps values within single precision, and gives evidence a unit."""
        return Scaling.learn("standard", self.statistics)

    def with_splits(self, splits: Sequence[Array]) -> "TrainingData":
        """It shares what is `kept`."""
        return replace(self, splits=splits, _views={})

    def take(self, chosen: Array) -> "TrainingData":
        """The bags at these positions, with the statistics of all."""
        bags = self.bags.take(chosen)
        fits = self.complete or 8 * len(bags.instances) * self.width <= self.memory / 16
        sample = bags if fits else self.sample.take(chosen)
        sample = sample.holding(sample.instances.matrix().astype(float, copy=False))
        counts = np.diff(self.shuffled_offsets)[chosen]
        moves = (bags.offsets[:-1] - self.bags.offsets[chosen]).repeat(counts)
        shuffled = self.shuffled[segment_rows(self.shuffled_offsets, chosen)] + moves
        units = np.unique(self.units[chosen], return_inverse=True)[1]
        return TrainingData(
            sample if fits else bags,
            sample,
            self.statistics,
            shuffled,
            offsets_of(counts),
            self.memory,
            self.workers,
            units,
        )

    def seen_as(self, view: View) -> "TrainingData":
        if view == "instances":
            return self
        if view not in self._views:
            self._views = {view: self._seen_as(view)}
        return self._views[view]

    def _seen_as(self, view: View) -> "TrainingData":
        sample = as_instances(self.sample) if view == "covariates" else beside_instances(self.sample)
        values = sample.instances.matrix()
        statistics = Statistics.of(values)
        sample = sample.holding(sparse_if_it_pays(values, statistics))
        seen = replace(self, sample=sample, statistics=statistics, _kept={}, _views={})
        if view == "covariates":
            return replace(seen, bags=sample, shuffled=sample.offsets[:-1], shuffled_offsets=sample.offsets)
        return replace(seen, bags=sample if self.complete else beside_instances(self.bags))

    def summaries(self) -> Instances:
        """One row per bag, as `summarise` makes it of the instances under the `standard_scaling`."""

        def build() -> Instances:
            spool = Spool(len(STATISTICS) * self.width + 1, np.float32, self.memory / 8)
            for parts in self.each_chunk(partial(_summaries, self.standard_scaling), "Summing up bags"):
                for part in parts:
                    spool.append(part)
            return spool.instances()

        return self.kept("summaries", build)

    def draw(self, most: int) -> tuple[Array, Array]:
        """Up to `most` random rows of each bag, and the offsets that cut them into bags."""
        return first_of_each(self.shuffled, self.shuffled_offsets, most)

    def each_chunk(self, work: Callable[[Bags], T], label: str, chosen: Array | None = None) -> Iterator[T]:
        """One pass over all bags, or over those at the chosen positions. `work` must pickle."""
        bags = self.bags if chosen is None else self.bags.take(chosen)
        return over_chunks(work, bags, label, self.workers, self.memory)

    def score(self, scorer: Scorer, chosen: Array) -> Array:
        """The scores of the bags at these positions, from all their instances: (chosen, outputs)."""
        if not len(chosen):
            return np.zeros((0, scorer.outputs))
        return self.of_each_bag(partial(_bag_scores, scorer), "Scoring", chosen)

    def of_each_bag(self, work: Callable[[Bags], Array], label: str, chosen: Array) -> Array:
        """As `each_chunk`, for work that gives one row for each bag."""
        order = self.reading_order(chosen)
        return np.concatenate(list(self.each_chunk(work, label, chosen[order])))[np.argsort(order)]

    def reading_order(self, chosen: Array) -> Array:
        """Many bags are best read in the order of the input, or else every chunk would be spread over all its files."""
        return np.argsort(self.bags.bag_table["origin"][chosen]) if self.many else np.arange(len(chosen))

    def kept(self, key: Hashable, build: Callable[[], Kept]) -> Kept:
        """Work that uses no labels, and that later fits may want again. What was used longest ago makes way."""
        if key not in self._kept:
            self._shrink(self.memory / 8)
            self._kept[key] = build()
        value: Kept = self._kept.pop(key)
        self._shrink(self.memory / 4 - value.nbytes)
        self._kept[key] = value
        return value

    def _shrink(self, budget: float) -> None:
        while self._kept and sum(each.nbytes for each in self._kept.values()) > budget:
            del self._kept[next(iter(self._kept))]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {
            "_kept": {},
            "_views": {},
            "workers": Workers(jobs=1),
        }  # quicker to compute again than to send


def affordable_bags(weights: Array, strata: Array, most: float, seed: int) -> Array:
    """The weights of at most `most` of the bags, scaled to stand for all. Rare strata keep all of theirs."""
    used = np.flatnonzero(weights)
    if len(used) <= most:
        return weights
    members = strata[used]
    stratum = np.where(members, members.sum(axis=0), np.inf).argmin(axis=1)
    counts = np.bincount(stratum)
    share = fair_share(counts, most)
    random = np.random.default_rng(seed)
    reduced = np.zeros(len(weights))
    for number in np.flatnonzero(counts):
        chosen = random.permutation(used[stratum == number])[:share]
        reduced[chosen] = weights[chosen] * counts[number] / len(chosen)
    return reduced


def _summaries(scaling: Scaling, bags: Bags) -> list[Array]:
    return [summarise(batch) for batch in batches(bags.mapped(scaling).loaded())]


def _bag_scores(scorer: Scorer, bags: Bags) -> Array:
    return scorer.score(bags)[0]
