"""Leaves out the features that would let a model cheat: ids, row numbers and copies of the label."""

import re
from collections.abc import Iterator
from itertools import groupby

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, dense, is_sparse
from milcli.data.dataset import Dataset
from milcli.errors import InputError, listed, warn
from milcli.io.layout import Layout
from milcli.options import number
from milcli.targets.metrics import spearman

FEWEST_BAGS = 6  # with fewer, a feature can match the labels or the ids by chance
FEWEST_ROWS = 20  # for distinct whole numbers to be more than chance
MOSTLY_DISTINCT = 0.45  # of an id's values, even if every row stands twice
FEWEST_STEPS = 10  # different values that rise with the label, for that to be more than chance
SAMPLED_VALUES, SAMPLED_BAGS = 1 << 21, 2000
FEW_DECLARED = 50  # categories that a file declares are taken as they are, however rare each is
MISSING = -1e300  # a missing value is the lowest
ID_NAME = re.compile(r"(^|[\W_])(id|idx|uid|key|no|nr|index|row|serial|mrn)$|(?-i:[a-z]I[dD])$|^(id|row)[\W_]", re.I)


def without_text_ids(dataset: Dataset, layout: Layout) -> Dataset:
    """Leave out the columns of words in which most cells hold a value that no other bag has."""
    latest = dataset.where(dataset.at_latest_cutoffs())
    names = [
        each.name
        for each in dataset.schema.features
        if each.kind == "category" and not layout.keeps(each.name)
        if not (each.why and np.count_nonzero(dataset.columns[each.name].counts()) <= FEW_DECLARED)
        if _hardly_recur(latest, each.name)
    ]
    return _without(dataset, dict.fromkeys(names, "an id"))


def _hardly_recur(dataset: Dataset, name: str) -> bool:
    """Whether most values occur in only one bag. With one or two bags, rows are counted instead."""
    column = dataset.columns[name]
    rows = np.flatnonzero((column.distinct != "")[column.codes])
    codes = column.codes[rows]
    owners = np.arange(len(dataset)).repeat(dataset.sizes)[rows] if len(dataset) > 2 else rows
    some_owner = np.zeros(len(column.distinct), owners.dtype)
    some_owner[codes] = owners
    counts = np.bincount(codes)
    is_lonely = np.bincount(codes, owners != some_owner[codes]) == 0
    if np.count_nonzero(counts) > 10:
        return bool(2 * counts[is_lonely].sum() > counts.sum())
    return bool(is_lonely.all() and np.count_nonzero(counts) > 5)


def without_leaks(dataset: Dataset, y: Array | None, layout: Layout) -> Dataset:
    """Leave out the features that leak. Only each id's latest cutoff is examined, since earlier ones repeat rows."""
    is_latest = dataset.at_latest_cutoffs()
    latest = dataset.where(is_latest)
    found: dict[str, str] = {}
    for part in filter(None, (latest, latest.covariates)):
        found |= _leaks(part, None if y is None else y[is_latest])
    return _without(dataset, {name: what for name, what in found.items() if not layout.keeps(name)})


def _without(dataset: Dataset, found: dict[str, str]) -> Dataset:
    if not found:
        return dataset
    kinds = groupby(sorted(found, key=found.__getitem__), found.__getitem__)
    named = "; ".join(f"{listed(list(names))} ({what})" for what, names in kinds)
    if found.keys() >= set(dataset.features):
        raise InputError(f"{dataset.source}: there is no feature but {named}. Add some, or use --keep-column.")
    warn(f"{dataset.source}: left out of the features: {named}. Use --keep-column to keep one, or --ignore-column.")
    return dataset.without({name: f"it is {what}" for name, what in found.items()})


def _leaks(dataset: Dataset, y: Array | None) -> dict[str, str]:
    """What each leaking feature is, by its name."""
    if len(dataset) < FEWEST_BAGS:
        return {}
    labels = np.zeros((0, len(dataset))) if y is None else y.reshape(len(y), -1).T.astype(float)
    is_a_copy = _copies_numbers if y is not None and y.dtype.kind == "f" else _copies_classes
    found = {}
    for name, values in _suspects(dataset, labels):
        kind = dataset.columns[name].kind if name in dataset.columns else "number"
        of_bags = values[dataset.offsets[:-1]]
        constant = (np.repeat(of_bags, dataset.sizes) == values).all()
        if kind == "number" and (values == MISSING).all():
            found[name] = "empty"
        elif constant and any(is_a_copy(of_bags, each, kind) for each in labels):
            found[name] = "a copy of the label"
        elif kind == "category":
            if len(np.unique(values)) == (len(dataset) if constant else len(values)) >= FEWEST_ROWS:
                found[name] = "an id"
        elif kind == "number" and (what := _what_it_counts(dataset, name, of_bags if constant else values)):
            found[name] = what
    return found


def _suspects(dataset: Dataset, labels: Array) -> Iterator[tuple[str, Array]]:
    """Yield the name and values of each feature that may leak, judged by the first row of a sample of bags."""
    for name, column in dataset.columns.items():
        if column.kind == "category":
            yield name, np.where((column.distinct == "")[column.codes], MISSING, column.codes)
        elif column.kind == "date":
            yield name, np.where(np.isnat(column.distinct), MISSING, column.distinct.view(np.int64))[column.codes]
    chosen = sampled_bags(dataset, labels)
    suspects = []
    for columns, block in filled_columns(dataset.instances.take(dataset.offsets[chosen]), least=1):
        distinct = 1 + np.count_nonzero(np.diff(np.sort(block, axis=0), axis=0), axis=0)
        suspect = (distinct >= MOSTLY_DISTINCT * len(block)) & (block == block.round()).all(axis=0)
        suspect |= (block == MISSING).all(axis=0)
        for each in labels[:, chosen]:
            order = np.argsort(each)
            suspect |= (distinct > 1) & _may_follow(block[order], each[order])
        suspects += columns[suspect].tolist()
    for part in blocks(len(suspects), len(dataset.instances) // 16):
        found = np.concatenate([dense(values[:, suspects[part]]) for _, values in dataset.instances.blocks()])
        names = [dataset.numbers[column] for column in suspects[part]]
        yield from zip(names, np.nan_to_num(found.T.astype(float), nan=MISSING), strict=True)


def _may_follow(block: Array, labels: Array) -> Array:
    """For each column, whether it has one value per label, or rises or falls with it. The labels are in order."""
    is_gap, tied = block == MISSING, np.diff(labels) == 0
    changes = (block[1:] != block[:-1]) & ~is_gap[1:] & ~is_gap[:-1]
    if tied.mean() >= 0.5:
        if len(np.unique(labels)) < FEWEST_STEPS:
            return ~changes[tied].any(axis=0) | ~(is_gap[1:] != is_gap[:-1])[tied].any(axis=0) & is_gap.any(axis=0)
        block = block[np.append(True, ~tied)]
    inner = np.where((block > block.min(axis=0)) & (block < block.max(axis=0)), block, np.nan)
    in_order = [(each == np.fmax.accumulate(each)).sum(axis=0) for each in (inner, -inner)]
    count = (~np.isnan(inner)).sum(axis=0)
    return (count > 0) & (np.maximum(*in_order) >= 0.9 * count)


def sampled_bags(dataset: Dataset, labels: Array) -> Array:
    """Sample bags at random, and from both ends of each column of labels, so that a rare class is included."""
    most = int(np.clip(SAMPLED_VALUES / max(len(dataset.numbers), 1), 200, SAMPLED_BAGS))
    shuffled = np.random.default_rng(0).permutation(len(dataset))
    each = 1 + most // (2 + 2 * len(labels))
    ends = [
        shuffled[np.argsort(side * column[shuffled], kind="stable")[:each]] for column in labels for side in (1, -1)
    ]
    return np.unique(np.concatenate([shuffled[:most], *ends]))


def filled_columns(values: Matrix, least: int) -> Iterator[tuple[Array, Array]]:
    """Yield, in blocks, the columns that have at least `least` values other than 0, and their values."""
    filled = np.flatnonzero((values != 0).sum(axis=0) >= least)
    by_column = values.tocsc() if is_sparse(values) else values
    for part in blocks(len(filled), values.shape[0]):
        yield filled[part], np.nan_to_num(dense(by_column[:, filled[part]]).astype(float), nan=MISSING)


def _copies_classes(values: Array, labels: Array, kind: str) -> bool:
    """Whether each class has a value of its own. Some bags may lack it, if enough of each class have it."""
    known = values != MISSING
    if not known.all() and _are_one_to_one(values[known], labels[known]):
        return bool(np.unique(labels[known], return_counts=True)[1].min() >= FEWEST_STEPS)
    return kind != "date" and _are_one_to_one(values, labels)


def _copies_numbers(values: Array, labels: Array, kind: str) -> bool:
    """Whether these are the labels in another unit, perhaps for some bags only, as `days_to_death` is."""
    if _are_one_to_one(values == MISSING, labels):  # only the dead have a cause of death
        return True
    if kind == "category":
        return _are_one_to_one(values, labels)
    if abs(spearman(values, labels) or 0) > 0.9999:
        return True
    inner = (values > values.min()) & (values < values.max())  # a gap, or a code for one, is at either end
    values, labels = values[inner], labels[inner]
    if min(len(np.unique(values)), len(np.unique(labels))) < FEWEST_STEPS:
        return False
    return any((np.diff(each[np.lexsort([each, labels])]) >= 0).all() for each in (values, -values))


def _are_one_to_one(values: Array, labels: Array) -> bool:
    """Whether each label has one value of its own. Labels must repeat, since otherwise any id would pass."""
    pairs = len(np.unique(np.column_stack([values, labels]), axis=0))
    return 1 < pairs == len(np.unique(labels)) == len(np.unique(values)) <= len(labels) / 2


def _what_it_counts(dataset: Dataset, name: str, values: Array) -> str | None:
    """What the numbers are, if they are ids or row numbers. `values` has one number per row, or one per bag."""
    distinct = np.unique(values)
    of_rows = len(values) > len(dataset)
    if not (distinct == distinct.round()).all():
        return None
    if not of_rows and values.tolist() == [number(re.sub(r"^\D+", "", each)) for each in dataset.ids]:
        return "the bag id"
    if len(distinct) == len(values):
        changes_of_bag = np.count_nonzero(np.diff(dataset.bag_of(np.argsort(values)))) if of_rows else None
        bag_by_bag = changes_of_bag == len(dataset) - 1 and len(values) >= max(FEWEST_ROWS, 2 * len(dataset))
        if bag_by_bag or np.ptp(np.diff(distinct)) == 0:
            return "a row number"
    named = ID_NAME.search(name) and len(values) >= FEWEST_ROWS
    return "an id" if named and len(distinct) >= MOSTLY_DISTINCT * len(values) else None
