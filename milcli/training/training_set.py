"""From the user's bags to the data that methods get: surveyed, sampled, cleaned and put in a standard order."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from milcli.data.arrays import Array, Matrix, offsets_of, segment_rows, widened
from milcli.data.bags import Bags
from milcli.data.dataset import Dataset
from milcli.data.fingerprint import row_digests, text_digests
from milcli.data.sketch import Sketcher, first_matches, radii_of
from milcli.data.statistics import MOSTLY_ZERO, Statistics, reciprocal
from milcli.data.survey import Survey, fair_share, first_of_each
from milcli.errors import InputError
from milcli.methods.method import Method
from milcli.methods.passes import LARGEST_SAMPLE, over_chunks
from milcli.methods.training_data import TrainingData
from milcli.model.known_bags import KnownBags, anchors_of, days_of, groups_of, signatures_of
from milcli.model.reference import missing_shares
from milcli.options import Workers
from milcli.parallel.jobs import one_blas_thread
from milcli.preprocessing.cleaning import Cleaning
from milcli.preprocessing.preprocessor import Preprocessor
from milcli.training.coincidences import are_common, documents_of
from milcli.training.folds import joined, units_of

SMALLEST_SAMPLE = 1 << 22  # values
DRAWN = 1024  # rows of a bag that methods can draw from, at least
GLANCE = 1 << 21  # values


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The bags, ready for training.

    The arrays are in the standard order, which follows from the bags' values and not from their places.
    """

    preprocessor: Preprocessor
    bags: Bags  # in the user's order, and not yet cleaned
    data: TrainingData
    order: Array  # (bags,): where each of `data.bags` stood among the user's
    originals: Array  # (bags,): the first bag that each is a copy of, or else itself
    units: Array  # (bags,): equal for bags that no fold may part
    cleaning: Cleaning
    missing: Array  # (columns,): the share of missing values
    known_bags: KnownBags  # as yet without labels and scores

    @classmethod
    def of(cls, data: Dataset | Bags, method: Method) -> "TrainingSet":
        dataset = data.as_dataset()
        preprocessor = Preprocessor.fit(dataset)
        bags = preprocessor.transform(dataset)  # a network may use every core
        with one_blas_thread():
            return _take_in(preprocessor, bags, method)


def _take_in(preprocessor: Preprocessor, encoded: Bags, method: Method) -> TrainingSet:
    given = _sparse_if_it_pays(encoded.bare())
    count, width = given.instances.shape
    workers = Workers(jobs=method.jobs, scheduler=method.scheduler)
    budget = np.clip(method.memory_bytes / 64, SMALLEST_SAMPLE, LARGEST_SAMPLE) / width
    rows_a_bag = fair_share(given.sizes, count if given.instances.sparse else budget)
    sketcher = Sketcher.learn(_glance(given))
    surveyed = partial(Survey.of, sketcher, max(rows_a_bag, DRAWN))
    survey = Survey.joined(over_chunks(surveyed, given, "Looking at the data", workers, method.memory_bytes))

    # Sums are taken in the order of the digests, so that not even their last bits depend on the order of the input.
    names = [each.astype(str) for each in (given.ids, given.labels) if each is not None]
    by_digest = np.lexsort([*names, survey.digests])
    drawn_offsets = offsets_of(survey.drawn_sizes)
    drawn = survey.drawn + np.repeat(given.offsets[:-1], survey.drawn_sizes)
    rows, offsets = first_of_each(
        drawn[segment_rows(drawn_offsets, by_digest)], offsets_of(survey.drawn_sizes[by_digest]), rows_a_bag
    )
    sample = given.take(by_digest).with_rows(given.instances.take(rows).astype(float, copy=False), offsets)
    anchors, anchored = anchors_of(sample)
    missing = missing_shares(sample.instances.matrix(), sample.shares)
    cleaning = Cleaning.learn(sample, (survey.low, survey.high), method.impute, robust=method.scale == "auto")
    sample = cleaning.view(sample)
    sample = sample.holding(sample.instances.matrix())
    statistics = Statistics.of(sample.instances.matrix())
    if not statistics.deviation.any() and given.covariates is None:
        raise InputError(f"{given.source}: every feature is constant, so there is nothing to learn. Check the columns.")

    bag_order, row_order = _standard_order(sample, statistics)
    order = by_digest[bag_order]
    sample = sample.take(bag_order).holding(sample.instances.take(row_order)).with_columns(label=None)
    if len(rows) == count:
        bags, shuffled_offsets = sample, sample.offsets
        shuffled = np.argsort(row_order)[segment_rows(offsets, bag_order)]
    else:
        bags = cleaning.view(given.take(order)).with_columns(label=None)
        shuffled_offsets = offsets_of(survey.drawn_sizes[order])
        shuffled = survey.drawn[segment_rows(drawn_offsets, order)]
        shuffled += np.repeat(bags.offsets[:-1], survey.drawn_sizes[order])

    sketches = survey.sketches[order]
    radii = radii_of(sketches, len(given.encoding.features))
    originals = first_matches(sketches, sketches, radii)
    is_common = are_common(sample, row_digests(sample.instances.matrix()), originals)
    originals = np.where(is_common, np.arange(len(bags)), originals)
    groups, group_cutoffs = groups_of(bags)
    documents = documents_of(encoded.as_dataset())[order]
    units = units_of(bags.fold_groups, originals)
    if documents.any():
        units = joined(units, np.where(documents > 0, documents.astype(str), ""))
    _, firsts = np.unique(survey.digests, return_index=True)
    known_bags = KnownBags(
        digests=survey.digests[order],
        truth=np.zeros((len(bags), 0)),
        sketcher=sketcher,
        sketches=sketches,
        radii=radii,
        ids=np.unique(text_digests(bags.ids)),
        groups=groups,
        anchors=anchors,
        anchored=np.argsort(bag_order)[anchored],
        tested=np.zeros(0, int),
        logits=np.zeros((0, 0)),
        repeated=float(1 - survey.distinct[firsts].sum() / count),
        signatures=signatures_of(bags, survey.digests[order]) * (is_common | ("structure" in bags.bag_table)),
        documents=np.unique(documents[documents > 0]),
        cutoffs=np.zeros(0) if bags.cutoffs is None else days_of(bags.cutoffs),
        group_cutoffs=group_cutoffs,
    )
    data = TrainingData(bags, sample, statistics, shuffled, shuffled_offsets, method.memory_bytes, workers, units)
    return TrainingSet(preprocessor, encoded, data, order, originals, units, cleaning, missing, known_bags)


def _sparse_if_it_pays(bags: Bags) -> Bags:
    if bags.instances.sparse or not bags.instances.is_held:
        return bags
    count, width = bags.instances.shape
    if sum(np.count_nonzero(values) for _, values in bags.instances.blocks()) > (1 - MOSTLY_ZERO) * count * width:
        return bags
    from scipy import sparse

    return bags.holding(sparse.csr_array(widened(bags.instances.matrix())))


def _glance(bags: Bags) -> Matrix:
    """Evenly spaced rows."""
    count, width = bags.instances.shape
    step = 1 if bags.instances.sparse else 1 + count // max(GLANCE // width, 100)
    return bags.instances.take(np.arange(0, count, step))


def _standard_order(bags: Bags, statistics: Statistics) -> tuple[Array, Array]:
    """An order of the bags, and of the rows, that survives a change of units or of the last digits."""
    units = reciprocal(statistics.deviation)
    keys = bags.instances.matrix() @ units - units @ statistics.mean
    # Rounded, so that true ties keep the order that they have and do not fall to the last bits of a sum.
    means = (np.add.reduceat(keys, bags.offsets[:-1]) / bags.sizes).round(7)
    order = np.lexsort([bags.sizes, means])
    return order, np.lexsort([keys.round(7), np.repeat(np.argsort(order), bags.sizes)])
