"""Matching the features of some bags to those of a model: by name or position, and category by category."""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from unicodedata import normalize

import numpy as np

from milcli.data.arrays import Array, Matrix, dense, offsets_of
from milcli.data.bags import Bags
from milcli.data.dataset import Column, Dataset
from milcli.data.encoding import Encoding, Feature, numbered_features
from milcli.data.instances import InMemory, SideBySide
from milcli.data.labels import LabelKey, label_key
from milcli.errors import InputError, listed, quoted, warn

_HOLDS = {"number": "numbers", "category": "text", "date": "dates"}


def matched(bags: Bags, encoding: Encoding) -> Bags:
    """The bags with exactly the columns of `encoding`. Values that lie in files stay there."""
    matcher = Matcher(encoding)
    result = matcher.match(bags)
    matcher.warn_of_new_categories(bags.source)
    return result


class Matcher:
    """Matches any number of chunks to one model, and warns once for them all."""

    def __init__(self, encoding: Encoding) -> None:
        self._encoding = encoding
        self._new: defaultdict[str, set[str]] = defaultdict(set)  # categories that the model lacks, by feature

    def match(self, bags: Bags) -> Bags:
        own, wanted = bags.encoding, self._encoding
        if own == wanted:
            return bags
        if self._is_encoded_already(own):
            return replace(bags, encoding=wanted)
        names = None if self._is_nameless(own) else own.names
        if bags.instances.sparse and names and shares_a_name(names, wanted.columns):
            matrix = spread(bags.instances.matrix(), names, wanted.columns)
            return replace(bags.holding(matrix), encoding=wanted)
        change = self._plan(bags, positions_of(wanted.names, names, len(own.names), bags.source))
        if isinstance(bags.instances, InMemory):
            return replace(bags.holding(change(bags.instances.matrix())), encoding=wanted)
        return replace(bags, instances=bags.instances.mapped(change, change.width), encoding=wanted)

    def warn_of_new_categories(self, source: str) -> None:
        found = [f"{listed(sorted(new))} in {quoted(name)}" for name, new in self._new.items() if new]
        if found:
            warn(
                f"{source}: categories that are new to the model count as none of those it knows: "
                f"{'; '.join(found)}. Check their spelling, or train again."
            )

    def _is_nameless(self, own: Encoding) -> bool:
        return own.names == numbered_features(len(own.names)) and not set(self._encoding.names) <= set(own.names)

    def _is_encoded_already(self, own: Encoding) -> bool:
        """Whether these are bare matrices as wide as the model's, such as the items of other `Bags`."""
        plain = all(feature.kind == "number" for feature in own.features)
        return plain and len(own.columns) == len(self._encoding.columns) and self._is_nameless(own)

    def _plan(self, bags: Bags, positions: list[int]) -> "_Rearrangement":
        own, wanted = bags.encoding, self._encoding
        sources, targets = _first_columns(own), _first_columns(wanted)
        change = _Rearrangement(len(wanted.columns))
        for feature, position, target in zip(wanted.features, positions, targets, strict=True):
            found, source = own.features[position], sources[position]
            if found.kind == feature.kind == "category":
                for offset, known in self._known(feature, found.categories).items():
                    change.add(source + offset, target + known)
            elif found.kind == feature.kind:
                change.add(source, target)
            elif found.kind == "number" and feature.kind == "category" and not bags.instances.sparse:
                numbers = _distinct(bags, source)
                for offset, known in self._known(feature, map(category_of, numbers)).items():
                    change.tests.append((source, numbers[offset], target + known))
            elif found.kind == "number" and not bags.instances.sparse and np.isnan(_distinct(bags, source)).all():
                change.add(source, target)
            else:
                raise InputError(
                    f"{bags.source}: {quoted(found.name)} holds {_HOLDS[found.kind]}, but the model was trained on "
                    f"{_HOLDS[feature.kind]} there. Give the column as it was in training."
                )
        return change

    def _known(self, feature: Feature, categories: Iterable[str]) -> dict[int, int]:
        """The position among the model's of each category that it knows."""
        exact = {category: position for position, category in enumerate(feature.categories)}
        loose = {category_key(category): position for category, position in exact.items()}
        known = {}
        for offset, category in enumerate(categories):
            position = exact.get(category, loose.get(category_key(category)))
            if position is None:
                self._new[feature.name].add(category)
            else:
                known[offset] = position
        return known


@dataclass
class _Rearrangement:
    """Makes a model's columns of other ones."""

    width: int
    copies: dict[int, int] = field(default_factory=dict)  # target: source
    extras: list[tuple[int, int]] = field(default_factory=list)  # source, target: a category's other spellings
    tests: list[tuple[int, float, int]] = field(default_factory=list)  # source, the number of a category, target

    def add(self, source: int, target: int) -> None:
        if self.copies.setdefault(target, source) != source:
            self.extras.append((source, target))

    def __call__(self, values: Matrix) -> Matrix:
        if len(self.copies) == self.width and not self.extras:
            return values[:, [self.copies[target] for target in range(self.width)]]
        result = np.zeros((len(values), self.width), values.dtype)
        result[:, list(self.copies)] = values[:, list(self.copies.values())]
        for source, target in self.extras:
            result[:, target] += values[:, source]
        for source, number, target in self.tests:
            result[:, target] = np.isnan(values[:, source]) if math.isnan(number) else values[:, source] == number
        return result


def _first_columns(encoding: Encoding) -> list[int]:
    firsts: list[int] = offsets_of([len(feature.columns) for feature in encoding.features])[:-1].tolist()
    return firsts


def _distinct(bags: Bags, column: int) -> Array:
    return np.unique(np.concatenate([np.unique(values[:, column]) for _, values in bags.instances.blocks()]))


def is_encoded(dataset: Dataset, encoding: Encoding) -> bool:
    """Whether the dataset holds just the columns that encoding would give, as the items of other `Bags` do."""
    if dataset.columns or len(dataset.features) != len(encoding.columns):
        return False
    return dataset.features == encoding.columns or _is_nameless(dataset, encoding)


def aligned(dataset: Dataset, wanted: Encoding) -> Dataset:
    """The dataset with just the wanted features, each of its kind. Values that lie in files stay there."""
    if wanted.cutoffs and dataset.cutoffs is None:
        raise InputError(f"{dataset.source}: the model needs each bag's cutoff. Give a table of them with --labels.")
    if not wanted.cutoffs:
        dataset = replace(dataset, roles={role: name for role, name in dataset.roles.items() if role != "cutoff"})
    names = None if _is_nameless(dataset, wanted) else dataset.features
    if dataset.instances.sparse and names and shares_a_name(names, wanted.names):
        if others := [feature.name for feature in wanted.features if feature.kind != "number"]:
            raise InputError(f"{dataset.source}: sparse instances cannot hold {listed(others)}. Give a table.")
        matrix = spread(dataset.instances.matrix(), names, wanted.names)
        return replace(dataset, instances=InMemory(matrix), features=wanted.names)
    positions = positions_of(wanted.names, names, len(dataset.features), dataset.source)
    column_of = {name: column for column, name in enumerate(dataset.numbers)}
    numbers, columns = [], {}
    for feature, position in zip(wanted.features, positions, strict=True):
        name = dataset.features[position]
        if feature.kind == "number" and name in column_of:
            numbers.append(column_of[name])
        else:
            columns[feature.name] = _as_kind(dataset, name, feature)
    instances = dataset.instances
    if numbers != list(range(instances.shape[1])):
        instances = SideBySide([instances], np.array(numbers, int))
        if isinstance(dataset.instances, InMemory) or (dataset.instances.is_held and columns):
            instances = InMemory(instances.matrix())
    return replace(dataset, instances=instances, features=wanted.names, columns=columns)


def _is_nameless(dataset: Dataset, wanted: Encoding) -> bool:
    names = dataset.features
    return names == numbered_features(len(names)) and not set(wanted.names) <= set(names)


def _as_kind(dataset: Dataset, name: str, feature: Feature) -> Column:
    """Numbers may be categories, a blank column may be of any kind, and any text may be of any kind of text."""
    found = dataset.columns.get(name)
    if found is None:
        column = dataset.numbers.index(name)
        values = np.concatenate([dense(block[:, [column]]) for _, block in dataset.instances.blocks()])
        distinct, codes = np.unique(values.ravel(), return_inverse=True)
        if feature.kind != "date":
            return Column(feature.name, feature.kind, np.fromiter(map(category_of, distinct), object), codes)
        if np.isnan(distinct).all():
            return Column(feature.name, "date", np.array(["NaT"], "M8[us]"), codes)
    elif feature.kind != "number" and (found.kind == "date") == (feature.kind == "date"):
        return replace(found, name=feature.name, kind=feature.kind)
    raise InputError(
        f"{dataset.source}: {quoted(name)} holds {_HOLDS.get(found.kind if found else 'number', 'text')}, but the "
        f"model was trained on {_HOLDS.get(feature.kind, 'text')} there. Give the column as it was in training."
    )


def name_key(name: str) -> str:
    """Equal for names that differ only in letter case, spacing and the way that accents are stored."""
    return "".join(normalize("NFC", name).split()).casefold()


def category_key(category: str) -> LabelKey:
    """Equal for spellings of one category."""
    return label_key(" ".join(normalize("NFKC", category).split()))


def category_of(number: float) -> str:
    """The category that a number stands for in a column of categories."""
    return "" if math.isnan(number) else f"{Decimal(str(number + 0)).normalize():f}"


def positions_of(
    wanted: Sequence[str], names: Sequence[str] | None, count: int, where: str, owner: str = "the model"
) -> list[int]:
    """Where each of `owner`'s features stands among `count` others, which have these `names` or none."""
    if names is None:
        if count != len(wanted):
            raise InputError(
                f"{where}: {_features(count)}, but {owner} has {len(wanted)}. Give the same features in the same order."
            )
        return list(range(count))
    found = _find(wanted, names, reserved=set(wanted))
    missing = [name for name, position in zip(wanted, found, strict=True) if position < 0]
    if not missing:
        used = {names[position] for position in found}
        refuse_twins((name for name in names if name in used), where)
        return found
    renamed = len(missing) == count or list(names) == [f"f{number}" for number in range(count)]
    if renamed and tuple(wanted) == numbered_features(count):
        warn(f"{where}: the features of {owner} have no names, so {listed(names, 3)} are matched by position.")
        return list(range(count))
    raise InputError(
        f"{where}: missing {_features(len(missing))} that {owner} has: {listed(missing)}. Add or rename the columns."
    )


def refuse_twins(names: Iterable[str], where: str) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise InputError(f"{where}: {times} columns are named {quoted(name)}. Rename or remove one.")


def shares_a_name(names: Iterable[str], wanted: Iterable[str]) -> bool:
    return not set(map(name_key, wanted)).isdisjoint(map(name_key, names))


def spread(values: Matrix, names: Sequence[str], wanted: Sequence[str]) -> Matrix:
    """A sparse matrix with the wanted columns. What it lacks is 0, and what it has besides is dropped."""
    from scipy import sparse

    found = np.array(_find(names, wanted), int)
    cells = sparse.coo_array(values)
    kept = found[cells.col] >= 0
    places = cells.row[kept], found[cells.col[kept]]
    return sparse.csr_array((cells.data[kept], places), shape=(values.shape[0], len(wanted)))


def _find(sought: Sequence[str], names: Sequence[str], reserved: Container[str] = ()) -> list[int]:
    """Where each name stands, or -1. Another spelling will do if it is the only one and not `reserved`."""
    exact = {name: position for position, name in enumerate(names)}
    loose: dict[str, int] = {}
    if not all(name in exact for name in sought):
        for position, name in enumerate(names):
            if name not in reserved:
                loose[name_key(name)] = -1 if name_key(name) in loose else position
    return [exact[name] if name in exact else loose.get(name_key(name), -1) for name in sought]


def _features(count: int) -> str:
    return f"{count:,} feature" + ("" if count == 1 else "s")
