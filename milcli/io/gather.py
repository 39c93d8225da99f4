"""Rows -> `Dataset`: sort them into bags, see that the rows of each bag agree, and add what the label table says."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.dataset import Dataset
from milcli.data.labels import finder, usual_spellings
from milcli.errors import InputError, quoted, warn
from milcli.io.bag_labels import labels_of
from milcli.io.bag_table import BagTable, before_cutoffs
from milcli.io.cells import Texts, texts
from milcli.io.features import DenseFeatures, SparseFeatures
from milcli.io.ids import tcga_patient
from milcli.io.label_table import LabelTable
from milcli.io.labels import tick_of
from milcli.io.layout import Reading
from milcli.io.names import likely_role_of, role_of
from milcli.io.numbers import known
from milcli.io.raw import checked, with_scaffolds
from milcli.io.runs import RunLog, Runs
from milcli.io.tables import Rows
from milcli.io.text_table import Field


def gather(batches: Iterable[Rows], reading: Reading, source: str, table: LabelTable | None = None) -> Dataset:
    by_row = reading.row_labels and not (table and "label" in table.roles)
    log, details = RunLog(), _Details(labels_rows=by_row and not reading.multi_label)
    features: DenseFeatures | SparseFeatures | None = None
    for rows in batches:
        if features is None:
            features = SparseFeatures() if rows.is_sparse else DenseFeatures(rows, reading)
        if rows.is_sparse != isinstance(features, SparseFeatures):
            raise InputError(f"{rows.place()}: dense and sparse instances are mixed. Write all of them alike.")
        features.append(rows)
        details.add(log.count, rows)
        log.add(rows)
    if features is None:
        cause = f"no bag has both instances and a label in {table.source}" if table else "every bag is empty"
        raise InputError(f"{source}: {cause}. Check the {'ids' if table else 'step that wrote them'}.")
    runs = log.runs()
    bags = _completed(table.of_bags(runs) if table else BagTable(source), runs, reading, by_row)
    runs.check_spans(details.texts("instance", log.count))
    if reading.merge_groups:
        bags, runs = bags.merged(runs, reading)
    lines = log.lines(source)
    dataset = replace(features.dataset(runs, source), source=source, lines=None if lines is None else lines[runs.order])
    dataset = bags.describe(dataset, reading)
    if reading.layout.cutoff_column and dataset.cutoffs is None:
        raise InputError(f"{source}: no bag has a cutoff. Fill them in, or leave out --cutoff-column.")
    if reading.details:
        dataset = replace(dataset, **details.arranged(runs, dataset.labels))
    dataset = checked(dataset, reading)
    return before_cutoffs(with_scaffolds(dataset, reading) if reading.needs("group") else dataset)


def _completed(bags: BagTable, runs: Runs, reading: Reading, by_row: bool) -> BagTable:
    """With what the bags' own rows say, where no label table says it."""
    roles, own = dict(bags.roles), {role: cells for role, cells in runs.cells.items() if cells.where(known).any()}

    def field(role: str, cells: Array) -> Field:
        title = roles[role].name if role in roles else runs.log.titles.get(role, role)
        return Field(title, cells, texts(map(runs.place, runs.firsts)))

    for role in own.keys() - roles.keys() - {"label"}:
        advice = "Correct it, or use --ignore-column or --keep-column."
        may_be_empty = role in reading.outcomes and reading.only_shows_labels
        values = own[role].mapped(str if role == "group" else known)
        roles[role] = field(role, runs.one_a_bag(values, role, advice, may_be_empty))
    title = runs.log.titles.get("group", "group")
    is_guessed = "group" in own and likely_role_of(title) and not role_of(title) and not reading.layout.group_column
    if is_guessed and reading.schema is None and set(map(tick_of, roles["group"].cells)) == {True, False}:
        raise InputError(
            f"{bags.source}: {quoted(title)} is named like a column of patients, but says only yes or no. "
            "Make it a feature with --keep-column, or drop it with --ignore-column."
        )
    if "group" not in roles and reading.needs("group") and any(map(tcga_patient, runs.ids)):
        roles["group"] = field("group", texts(tcga_patient(bag) or bag for bag in runs.ids))
    cells = Texts.of(roles["label"].cells)[runs.bags] if "label" in roles else own.get("label")
    if cells and "label" in roles and "label" in own:
        positions = np.array(list(map(finder(cells.distinct), own["label"].distinct)))[own["label"].codes]
        if (differing := own["label"].where(known) & (positions != cells.codes)).any():
            warn(f"{runs.place(differing.argmax())}: its own labels are not used, since {bags.source} gives others.")
    if cells:
        roles["label"] = field("label", labels_of(runs, cells, reading, by_row, bags.source))
    absent = [role for role in reading.outcomes if role not in roles]
    if absent and reading.use_labels == "required":
        advice = f"Name it with --{absent[0]}-column" if reading.labels else "Add them, or give them with --labels FILE"
        raise runs.fault(0, f"has no {absent[0]}, nor has any other. {advice}.")
    return replace(bags, roles=roles)


class _Details:
    """The columns that describe instances and are not features: ids, labels and coordinates."""

    def __init__(self, labels_rows: bool) -> None:
        """With `labels_rows`, the labels of rows also serve as those of their instances."""
        self._texts: dict[str, list[tuple[int, Texts]]] = {"instance": [], "instance_label": []}
        self._texts |= {"label": []} if labels_rows else {}
        self._coordinates: list[tuple[int, Array]] = []

    def add(self, start: int, rows: Rows) -> None:
        for role, pieces in self._texts.items():
            if role in rows.text and any(rows.text[role].distinct):
                pieces.append((start, rows.text[role]))
        if (pairs := rows.coordinates) is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                narrower = (pairs.astype(dtype) for dtype in (np.int32, np.float32))
                exact = next((each for each in narrower if np.array_equal(each, pairs, equal_nan=True)), pairs)
            self._coordinates.append((start, exact))

    def texts(self, role: str, count: int) -> Texts | None:
        return Texts.joined(self._texts[role], count) if self._texts.get(role) else None

    def arranged(self, runs: Runs, classes: Array | None) -> dict[str, Any]:
        """As fields of the dataset."""
        count, parts, found = runs.log.count, runs.cells.get("part"), {}
        if (ids := self.texts("instance", count)) or parts:
            found["instance_ids"] = _instance_ids(ids or Texts.repeated("", count), runs)
        if parts:
            found["parts"] = parts.array().repeat(runs.sizes)
        labels = self.texts("instance_label", count) or self.texts("label", count)
        if labels and any((labels := labels.mapped(known)).distinct):
            spellings = usual_spellings([*dict.fromkeys(() if classes is None else classes), *labels.distinct])
            found["instance_labels"] = labels.mapped(spellings.__getitem__)[runs.order].array()
        if self._coordinates:
            found["coordinates"] = self._joined_coordinates(count)[runs.order]
        return found

    def _joined_coordinates(self, count: int) -> Array:
        """In the smallest type that holds them. Rows that have none get NaN."""
        dtype = np.result_type(*{pairs.dtype for _, pairs in self._coordinates})
        has_gaps = sum(len(pairs) for _, pairs in self._coordinates) < count
        joined = np.full((count, 2), np.nan) if has_gaps else np.empty((count, 2), dtype)
        while self._coordinates:
            start, pairs = self._coordinates.pop()
            joined[start : start + len(pairs)] = pairs
        return joined


def _instance_ids(given: Texts, runs: Runs) -> Array:
    """An instance with no id gets its position. In merged bags the part's id comes first, as in `P1-DX0:17`."""
    ids, parts = given[runs.order].array(), runs.cells.get("part")
    firsts = np.flatnonzero(np.diff(parts.codes if parts else runs.bags, prepend=-1))
    offsets, unnamed = offsets_of(np.add.reduceat(runs.sizes, firsts)), np.flatnonzero(ids == "")
    positions = unnamed - offsets[np.searchsorted(offsets, unnamed, side="right") - 1]
    ids[unnamed] = texts(map(str, range(positions.max(initial=0) + 1)))[positions]
    return parts.mapped("{}:".format).array().repeat(runs.sizes) + ids if parts else ids
