"""Finds the features that would let a model cheat: ids, row numbers and copies of the label."""

import re
from collections.abc import Iterator

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, dense, is_sparse
from milcli.data.bags import Bags
from milcli.options import number
from milcli.targets import Target
from milcli.targets.metrics import ranks, spearman

FEWEST_BAGS = 6  # with fewer, a feature can match the labels or the ids by chance
FEWEST_ROWS = 20  # for distinct whole numbers to be more than chance
SAMPLED_VALUES, SAMPLED_BAGS = 1 << 21, 2000
GIVES_AWAY = 0.96**2  # with two classes, an AUC of 0.98 between instances, which a true witness leaves far lower
FALSE_ALARMS = 0.05
BAGS_A_CATEGORY = 10
_ID_NAME = re.compile(r"(^|[\W_])(id|idx|uid|key|no|nr|index|row|serial|mrn)$|(?-i:[a-z]I[dD])$|^(id|row)[\W_]", re.I)


def leaks(bags: Bags, target: Target | None) -> dict[str, str]:
    """What each leaking feature is, by its name."""
    if len(bags) < FEWEST_BAGS:
        return {}
    encoding, y = bags.encoding, None if target is None else target.encode(bags)
    chosen = _sampled_bags(bags, target)
    firsts, found = bags.instances.take(bags.offsets[chosen]), {}
    for feature in _suspects(bags, firsts, None if y is None else y[chosen]):
        name, values = encoding.names[feature], _values(bags, feature)
        of_bags = values[bags.offsets[:-1]]
        constant = np.array_equal(np.repeat(of_bags, bags.sizes), values, equal_nan=True)
        if constant and y is not None and any(_is_a_copy(of_bags, labels) for labels in _columns(y)):
            found[name] = "a copy of the label"
        elif encoding.features[feature].kind == "category":
            if len(np.unique(values)) == (len(bags) if constant else len(values)) >= FEWEST_ROWS:
                found[name] = "an id"
        elif what := _what_it_counts(bags, name, of_bags if constant else values):
            found[name] = what
    return found


def _columns(y: Array) -> Array:
    return y.reshape(len(y), -1).T.astype(float)


def _sampled_bags(bags: Bags, target: Target | None) -> Array:
    """As many of each stratum, so that a rare class is among them."""
    most = int(np.clip(SAMPLED_VALUES / bags.instances.shape[1], 200, SAMPLED_BAGS))
    if len(bags) <= most:
        return np.arange(len(bags))
    strata = np.ones((len(bags), 1), bool) if target is None else target.strata(target.encode(bags))
    random = np.random.default_rng(0)
    each = 1 + most // strata.shape[1]
    return np.unique(np.concatenate([random.permutation(np.flatnonzero(members))[:each] for members in strata.T]))


def _suspects(bags: Bags, firsts: Matrix, y: Array | None) -> Iterator[int]:
    """The features that deserve a pass over the data, going by the first row of some bags."""
    encoding = bags.encoding
    yield from (at for at, feature in enumerate(encoding.features) if feature.kind == "category")
    is_number = np.array([feature.kind == "number" for feature in encoding.features])[encoding.feature_of]
    for columns, block in _filled_columns(firsts, np.flatnonzero(is_number), least=1):
        distinct = 1 + np.count_nonzero(np.diff(np.sort(block, axis=0), axis=0), axis=0)
        suspect = (distinct >= 0.45 * len(block)) & (block == block.round()).all(axis=0)
        for labels in [] if y is None else _columns(y):
            order = np.argsort(labels)
            steps, tied = np.sign(np.diff(block[order], axis=0)), np.diff(labels[order]) == 0
            if tied.mean() >= 0.5:  # one value a class
                suspect |= (distinct > 1) & ~steps[tied].any(axis=0)
            else:  # rising or falling with the label
                suspect |= (distinct > 2) & (np.abs(steps.sum(axis=0)) >= 0.9 * (distinct - 1))
        yield from encoding.feature_of[columns[suspect]].tolist()


def _filled_columns(values: Matrix, columns: Array, least: int) -> Iterator[tuple[Array, Array]]:
    """Those of the columns that have so many values other than 0, and their values. A missing one is the lowest."""
    filled = columns[np.asarray((values != 0).sum(axis=0))[columns] >= least]
    by_column = values.tocsc() if is_sparse(values) else values
    for part in blocks(len(filled), values.shape[0]):
        yield filled[part], np.nan_to_num(dense(by_column[:, filled[part]]).astype(float), nan=-1e300)


def _values(bags: Bags, feature: int) -> Array:
    """One number a row: the value, or that of the category."""
    columns = np.flatnonzero(bags.encoding.feature_of == feature)
    codes = np.arange(1.0, len(columns) + 1)
    return np.concatenate([values[:, columns] @ codes for _, values in bags.instances.blocks()])


def _is_a_copy(values: Array, labels: Array) -> bool:
    """Whether each class has a value of its own; or the labels are numbers, and these are they in another unit."""
    values = np.nan_to_num(values, nan=-1e300)
    classes = len(np.unique(labels))
    if classes > len(labels) / 2:
        return abs(spearman(values, labels) or 0) > 0.9999
    return 1 < classes == len(np.unique(values)) == len(np.unique(np.column_stack([values, labels]), axis=0))


def _what_it_counts(bags: Bags, name: str, values: Array) -> str | None:
    """`values` has one number a row, or one a bag."""
    distinct, of_rows = np.unique(values), len(values) > len(bags)
    if not (distinct == distinct.round()).all():
        return None
    if not of_rows and values.tolist() == [number(re.sub(r"^\D+", "", each)) for each in bags.ids]:
        return "the bag id"
    if len(distinct) == len(values):
        if np.ptp(np.diff(distinct)) == 0:
            return "a row number"
        if of_rows and len(values) >= max(FEWEST_ROWS, 2 * len(bags)) and _runs_bag_by_bag(bags, values):
            return "a row number"
    named = _ID_NAME.search(name) and len(values) >= FEWEST_ROWS
    return "an id" if named and len(distinct) >= 0.45 * len(values) else None


def _runs_bag_by_bag(bags: Bags, values: Array) -> bool:
    return bool(np.count_nonzero(np.diff(bags.bag_of(np.argsort(values)))) == len(bags) - 1)


def giveaways(bags: Bags, target: Target) -> list[str]:
    """The features by which the first instance of each bag, and the last, rank the bags almost as their labels do.

    Such a feature may be a leak or merely very good, which only the user can know.
    """
    if len(bags) < FEWEST_BAGS:
        return []
    sample = bags.take(_sampled_bags(bags, target))
    ends = [sample.instances.take(rows) for rows in (sample.offsets[:-1], sample.offsets[1:] - 1)]
    found = set()
    for labels in _columns(target.encode(sample)):
        if np.ptp(labels):
            by_first, by_last = (_telling_columns(sample, values, labels, target.numeric) for values in ends)
            found |= set(by_first) & set(by_last)
    return list(dict.fromkeys(bags.encoding.names[feature] for feature in bags.encoding.feature_of[sorted(found)]))


def _telling_columns(sample: Bags, values: Matrix, labels: Array, numeric: bool) -> Iterator[int]:
    count, width = values.shape
    raw = ranks(labels)[:, None] if numeric else labels[:, None] == np.unique(labels)[1:]
    design = np.linalg.qr(raw - raw.mean(axis=0))[0]  # orthonormal, centred columns that span what the labels say
    perfect = ((design.T @ ranks(labels)) ** 2).sum()
    by_chance = 2 * (design.shape[1] - 1 + np.log(width / FALSE_ALARMS)) * count * (count + 1) / 12
    if perfect < by_chance:
        return
    for columns, block in (*_filled_columns(values, np.arange(width), least=3), *_mean_labels(sample, values, labels)):
        explained = ((design.T @ np.column_stack([ranks(column) for column in block.T])) ** 2).sum(axis=0)
        yield from columns[explained >= max(GIVES_AWAY * perfect, by_chance)].tolist()


def _mean_labels(sample: Bags, values: Matrix, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Each category's first column, and the mean label of the bags that share each bag's value of it."""
    for at, feature in enumerate(sample.encoding.features):
        if 2 < len(feature.categories) <= len(labels) / BAGS_A_CATEGORY:
            columns = np.flatnonzero(sample.encoding.feature_of == at)
            members = dense(values[:, columns]).astype(float)
            yield columns[:1], members @ (labels @ members / members.sum(axis=0).clip(1))[:, None]
