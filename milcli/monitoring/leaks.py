"""Finds the features that would let a model cheat."""

from collections.abc import Iterator

import numpy as np

from milcli.data.arrays import Array, Matrix, blocks, column_range, dense, is_sparse
from milcli.data.bags import Bags
from milcli.errors import listed, warn
from milcli.options import number
from milcli.targets import Regression, Target
from milcli.targets.metrics import ranks

FEWEST_BAGS = 6  # with fewer, a feature can match the labels or the ids by chance
SAMPLED_VALUES, SAMPLED_BAGS = 1 << 21, 2000
GIVES_AWAY = 0.96**2  # with two classes, an AUC of 0.98 between instances, which a true witness leaves far lower
FALSE_ALARMS = 0.05
BAGS_A_CATEGORY = 10


def warn_of_leaks(bags: Bags, target: Target | None) -> list[str]:
    """Warn of the features that give away the label, the bag id or the row number, and return those warnings."""
    if len(bags) < FEWEST_BAGS:
        return []
    chosen = _sampled_bags(bags, target)
    firsts = bags.instances.take(bags.offsets[chosen])
    counting = _whole_and_distinct(firsts)
    like_the_label = [] if target is None else _like_the_label(bags, target.encode(bags), chosen, firsts)
    telling = [] if target is None else _telling(bags.take(chosen), firsts, target)
    found = {
        "merely repeats the label. Drop it": like_the_label,
        "merely repeats the bag id. Drop it": [at for at in counting if _like_the_id(bags, at)],
        "merely repeats the row number. Drop it": [at for at in counting if _like_the_row(bags, at)],
        "gives the label away by itself. If it is not known before the label is, drop it": telling,
    }
    messages, named = [], set[str]()
    for verdict, columns in found.items():
        names = dict.fromkeys(bags.encoding.names[feature] for feature in bags.encoding.feature_of[columns])
        if fresh := [name for name in names if name not in named]:
            named.update(fresh)
            messages.append(f"{bags.source}: {listed(fresh)} {verdict} with --ignore-column.")
            warn(messages[-1])
    return messages


def _sampled_bags(bags: Bags, target: Target | None) -> Array:
    """As many of each stratum, so that a rare class is among them."""
    most = int(np.clip(SAMPLED_VALUES / bags.instances.shape[1], 200, SAMPLED_BAGS))
    if len(bags) <= most:
        return np.arange(len(bags))
    strata = np.ones((len(bags), 1), bool) if target is None else target.strata(target.encode(bags))
    random = np.random.default_rng(0)
    each = 1 + most // strata.shape[1]
    return np.unique(np.concatenate([random.permutation(np.flatnonzero(members))[:each] for members in strata.T]))


def _like_the_label(bags: Bags, y: Array, chosen: Array, firsts: Matrix) -> list[int]:
    """One value for each class, and another for each other class."""
    classes = np.unique(y[chosen])
    if y.ndim > 1 or not 1 < len(classes) <= len(chosen) / 2:
        return []
    low, high = np.swapaxes([column_range(firsts[y[chosen] == each]) for each in classes], 0, 1)
    suspects = (low == high).all(axis=0) & (np.diff(np.sort(low, axis=0), axis=0) > 0).all(axis=0)
    return [at for at in np.flatnonzero(suspects).tolist() if _one_value_a_bag(bags, at) is not None]


def _telling(sample: Bags, firsts: Matrix, target: Target) -> list[int]:
    """Columns by which the first instance of each bag, and the last, rank the bags almost as their labels do."""
    y = target.encode(sample)
    numeric = isinstance(target, Regression)
    lasts = sample.instances.take(sample.offsets[1:] - 1)
    found = set()
    for labels in y.reshape(len(y), -1).T.astype(float):
        if np.ptp(labels):
            by_first, by_last = (_telling_columns(sample, values, labels, numeric) for values in (firsts, lasts))
            found |= set(by_first) & set(by_last)
    return sorted(found)


def _telling_columns(sample: Bags, values: Matrix, labels: Array, numeric: bool) -> Iterator[int]:
    count, width = values.shape
    design = _design(labels, numeric)
    perfect = _explained(design, ranks(labels)[:, None])[0]
    by_chance = 2 * (design.shape[1] - 1 + np.log(width / FALSE_ALARMS)) * count * (count + 1) / 12
    if perfect < by_chance:
        return
    for columns, block in _varied_columns(sample, values, labels):
        explained = _explained(design, np.column_stack([ranks(column) for column in block.T]))
        yield from columns[explained >= max(GIVES_AWAY * perfect, by_chance)].tolist()


def _design(labels: Array, numeric: bool) -> Array:
    """Orthonormal, centred columns that span what the labels say."""
    raw = ranks(labels)[:, None] if numeric else labels[:, None] == np.unique(labels)[1:]
    basis: Array = np.linalg.qr(raw - raw.mean(axis=0))[0]
    return basis


def _explained(design: Array, ranked: Array) -> Array:
    squares: Array = ((design.T @ ranked) ** 2).sum(axis=0)
    return squares


def _varied_columns(sample: Bags, values: Matrix, labels: Array) -> Iterator[tuple[Array, Array]]:
    """Numbers of columns, and their values. A gap is the lowest value, and a category is its bags' mean label."""
    filled = np.flatnonzero((values != 0).sum(axis=0) >= 3)
    by_column = values.tocsc() if is_sparse(values) else values
    for part in blocks(len(filled), len(labels)):
        yield filled[part], np.nan_to_num(dense(by_column[:, filled[part]]).astype(float), nan=-np.inf)
    for number_, feature in enumerate(sample.encoding.features):
        if 2 < len(feature.categories) <= len(labels) / BAGS_A_CATEGORY:
            columns = np.flatnonzero(sample.encoding.feature_of == number_)
            members = dense(by_column[:, columns]).astype(float)
            yield columns[:1], members @ (labels @ members / members.sum(axis=0).clip(1))[:, None]


def _whole_and_distinct(firsts: Matrix) -> list[int]:
    """The columns that might count something."""
    low, high = column_range(firsts)
    spread_out = np.flatnonzero(high.astype(float) - low >= firsts.shape[0] - 1).tolist()
    columns = ((at, dense(firsts[:, [at]])) for at in spread_out)
    return [at for at, values in columns if not (values % 1).any() and len(np.unique(values)) == len(values)]


def _like_the_id(bags: Bags, column: int) -> bool:
    """The id itself, or a running number of the bags."""
    values = _one_value_a_bag(bags, column)
    return values is not None and (values.tolist() == list(map(number, bags.ids)) or _is_a_running_number(values))


def _like_the_row(bags: Bags, column: int) -> bool:
    """Such as the column X that R makes of the row names in a file that it wrote itself."""
    return _is_a_running_number(_values(bags, column))


def _one_value_a_bag(bags: Bags, column: int) -> Array | None:
    values = _values(bags, column)
    firsts: Array = values[bags.offsets[:-1]]
    return firsts if (np.repeat(firsts, bags.sizes) == values).all() else None


def _values(bags: Bags, column: int) -> Array:
    return np.concatenate([dense(values[:, [column]]).ravel() for _, values in bags.instances.blocks()])


def _is_a_running_number(values: Array) -> bool:
    return bool((np.diff(np.sort(values)) == 1).all())
