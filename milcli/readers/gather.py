"""Rows -> `Bags`: sort them into bags, and see that the rows of each bag agree."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from milcli.arrays import Array, Matrix, is_sparse, offsets_of, stack
from milcli.bags import Bags
from milcli.errors import InputError, listed, quoted, warn
from milcli.labels import LabelKey, evident_sign, label_key, positive_of
from milcli.readers.features import names_of, spread
from milcli.readers.layout import Reading
from milcli.readers.numbers import UNKNOWN
from milcli.readers.rows import Rows, counted, factorize, place, texts


def gather(stream: Iterable[Rows], reading: Reading, source: str) -> Bags:
    batches, values = _pooled(stream)
    index = _Index.of(batches)
    instance_ids = index.column(batches, "instance")
    _check_repeats(index, index.sort([np.full(len(rows), rows.whole) for rows in batches]), instance_ids)
    labels = instance_labels = groups = None
    if reading.use_labels != "ignored":
        labels, instance_labels = _labels(index, batches, reading)
        groups = index.one_a_bag(index.column(batches, "group"), "group", "Correct it, or use --ignore-column.")
    _warn_of_spans(index)
    if instance_ids is not None:
        unnamed = np.flatnonzero(instance_ids == "")
        instance_ids[unnamed] = texts(map(str, unnamed - index.offsets[index.bags[unnamed]]))
    instances, features = _stacked(batches, values, reading, source)
    if (np.diff(index.order) < 0).any():
        instances = instances[index.order]
    return Bags(instances, index.offsets, index.ids, features, labels, groups, instance_ids, instance_labels, source)


@dataclass
class _Index:
    """Where each row came from. Its arrays are in bag order."""

    ids: Array
    offsets: Array
    order: Array  # each row's position in the input
    bags: Array
    sources: Array
    lines: Array

    @classmethod
    def of(cls, batches: list[Rows]) -> "_Index":
        ids, bags = factorize(np.concatenate([rows.text["bag"] for rows in batches]))
        order = np.argsort(bags, kind="stable")
        sources = texts(rows.source for rows in batches).repeat(list(map(len, batches)))
        lines = np.concatenate([rows.lines for rows in batches])
        index = cls(texts(ids), offsets_of(np.bincount(bags)), order, bags[order], sources[order], lines[order])
        if "" in ids:
            where = index.place(index.offsets[ids.index("")])
            raise InputError(f"{where}: the bag id is empty. Give each row the id of its bag.")
        return index

    def sort(self, parts: list[Array]) -> Array:
        joined: Array = np.concatenate(parts)[self.order]
        return joined

    def column(self, batches: list[Rows], role: str) -> Array | None:
        if not any(role in rows.text and any(rows.text[role]) for rows in batches):
            return None
        return self.sort([rows.text.get(role, texts([""]).repeat(len(rows))) for rows in batches])

    def place(self, row: int) -> str:
        return place(self.sources[row], self.lines[row])

    def fault(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.place(row)}: bag {quoted(self.ids[self.bags[row]])} {cause}")

    def one_a_bag(self, cells: Array | None, role: str, advice: str) -> Array | None:
        """Each bag's value. It may stand on only some of the bag's rows, but those must agree."""
        if cells is None:
            return None
        filled = cells != ""
        firsts = np.minimum.reduceat(np.where(filled, np.arange(len(cells)), len(cells)), self.offsets[:-1])
        for bag in np.flatnonzero(firsts == len(cells))[:1]:
            raise self.fault(self.offsets[bag], f"has no {role}. Fill it in, or remove the bag.")
        for row in np.flatnonzero(filled & (cells != cells[firsts][self.bags]))[:1]:
            first = firsts[self.bags[row]]
            other = f"on line {self.lines[first]}"
            if self.sources[first] != self.sources[row]:
                other, advice = f"in {self.place(first)}", "If these are two bags, give them different ids."
            raise self.fault(
                row,
                f"has two {role}s: {quoted(cells[row])} here and {quoted(cells[first])} {other}. {advice}",
            )
        values: Array = cells[firsts]
        return values


def _check_repeats(index: _Index, whole: Array, instance_ids: Array | None) -> None:
    """Refuse an id that evidently belongs to two bags."""
    same_bag = index.bags[1:] == index.bags[:-1]
    new_file = same_bag & (index.sources[1:] != index.sources[:-1])
    new_line = new_file | same_bag & (index.lines[1:] != index.lines[:-1])
    advice = "Give different bags different ids."
    for row in np.flatnonzero(new_line & whole[1:] & whole[:-1])[:1]:
        raise index.fault(row + 1, f"was already given whole in {index.place(row)}. {advice}")
    if instance_ids is None:
        return
    for bag in sorted(set(index.bags[1:][new_file])):
        firsts: dict[str, int] = {}
        for row in range(index.offsets[bag], index.offsets[bag + 1]):
            first = firsts.setdefault(instance_ids[row], row)
            if instance_ids[row] and index.sources[first] != index.sources[row]:
                instance = quoted(instance_ids[row])
                raise index.fault(row, f"already has an instance {instance} in {index.place(first)}. {advice}")


def _warn_of_spans(index: _Index) -> None:
    rows = np.flatnonzero(index.sources != index.sources[index.offsets[:-1]][index.bags])
    if len(rows):
        bags, row = np.unique(index.bags[rows]), rows[0]
        warn(
            f"{index.sources[row]}: rows are joined to {counted(len(bags), 'bag')} of the same id in "
            f"{index.sources[index.offsets[bags[0]]]} or another file: {listed(list(index.ids[bags]), 3)}. "
            "If these are different bags, give them different ids."
        )


def _labels(index: _Index, batches: list[Rows], reading: Reading) -> tuple[Array | None, Array | None]:
    """The labels of the bags and of the instances."""
    spellings: dict[LabelKey, str] = {}
    labels = _respelled(index, index.column(batches, "label"), spellings)
    instance_labels = _respelled(index, index.column(batches, "instance_label"), spellings)
    if labels is None:
        if reading.use_labels == "required":
            raise index.fault(0, "has no label, nor has any other. Add labels, or give them with --labels FILE.")
        return None, instance_labels
    if reading.row_labels and not reading.labels:
        return _any_positive(index, labels, reading), labels if instance_labels is None else instance_labels
    advice = "Correct one, or use --row-labels if a bag is positive when any of its rows is."
    return index.one_a_bag(labels, "label", advice), instance_labels


def _respelled(index: _Index, labels: Array | None, spellings: dict[LabelKey, str]) -> Array | None:
    """Each class under the first of its spellings, and "" where the label is unknown."""
    if labels is None:
        return None
    distinct, codes = factorize(labels)
    firsts = []
    for code, label in enumerate(distinct):
        key = label_key(label)
        firsts.append("" if label.lower() in UNKNOWN else spellings.setdefault(key, label))
        if firsts[-1] not in ("", label) and isinstance(key, str) and evident_sign(label) is None:
            where = index.place(int(np.argmax(codes == code)))
            warn(f"{where}: the label {quoted(label)} is taken to be the same as {quoted(firsts[-1])}.")
    return texts(firsts)[codes] if any(firsts) else None


def _any_positive(index: _Index, labels: Array, reading: Reading) -> Array | None:
    classes = [label for label in dict.fromkeys(labels) if label]
    if len(classes) > 2:
        where = index.place(int(np.argmax(labels == classes[2])))
        raise InputError(f"{where}: --row-labels needs two classes, not {listed(classes)}. Label whole bags instead.")
    if len(classes) == 2:
        positive = positive_of(classes, reading.positive_label)
        if positive is None:
            raise InputError(
                f"{index.place(0)}: --row-labels must know which of {listed(classes)} is positive. "
                "Name it with --positive-label."
            )
        holds_one = np.logical_or.reduceat(labels == positive, index.offsets[:-1])
        labels = np.where(holds_one[index.bags], texts([positive]), labels)
    elif evident_sign(classes[0]):
        return index.one_a_bag(labels, "label", "")
    for row in np.flatnonzero(labels == "")[:1]:
        raise index.fault(row, "has a row with no label and no positive row, so its class is unknown. Fill it in.")
    return labels[index.offsets[:-1]]


def _pooled(stream: Iterable[Rows]) -> tuple[list[Rows], Array]:
    """Move the dense values into one buffer that grows in place, so that they are never held twice."""
    batches, buffer = [], bytearray()
    for rows in stream:
        if not is_sparse(rows.values):
            buffer += rows.values.tobytes()
            rows = replace(rows, values=np.broadcast_to(np.nan, rows.values.shape))
        batches.append(rows)
    values, end = np.frombuffer(buffer), 0
    for position, rows in enumerate(batches):
        if not is_sparse(rows.values):
            start, end = end, end + rows.values.size
            batches[position] = replace(rows, values=values[start:end].reshape(rows.values.shape))
    return batches, values


def _stacked(batches: list[Rows], pool: Array, reading: Reading, source: str) -> tuple[Matrix, tuple[str, ...]]:
    if not any(is_sparse(rows.values) for rows in batches):
        return pool.reshape(-1, batches[0].values.shape[1]), names_of(batches[0])
    features = reading.features or tuple(sorted({name for rows in batches for name in names_of(rows)}))
    if not features:
        raise InputError(f"{source}: no instance has any feature. Check the step that wrote the file.")
    matrix = stack([rows.values if rows.features == features else spread(rows, features) for rows in batches])
    matrix.sort_indices()
    return matrix, features
