"""Rows -> `Dataset`: sort them into bags, see that the rows of each bag agree, and add what the label table says."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.dataset import Dataset
from milcli.data.labels import evident_sign, finder, positive_of, usual_spellings
from milcli.errors import InputError, listed, quoted, warn
from milcli.io.arrays import StoredArray
from milcli.io.bag_table import before_cutoffs, covariates_of, typed_values
from milcli.io.cells import Texts, texts
from milcli.io.features import FeatureLog
from milcli.io.ids import tcga_patient
from milcli.io.label_table import LabelTable
from milcli.io.labels import NO_LABELS, NOT_KNOWN, UNTESTED, class_spellings, joined
from milcli.io.layout import Reading
from milcli.io.numbers import LITERAL, Notation, is_unknown
from milcli.io.runs import RunLog, Runs
from milcli.io.tables import Rows
from milcli.io.text_table import Field
from milcli.io.values import sparse_values

_FOLLOW_UP = ("time", "event", "cutoff")
_LIKE_EVENTS = re.compile(r"event|censor|status|dead|death|deceased", re.IGNORECASE)


def gather(
    batches: Iterable[Rows], reading: Reading, source: str, table: LabelTable | None = None, from_files: bool = False
) -> Dataset:
    """`from_files` says that each bag is a file of its own."""
    log, details, features, sparse = RunLog(), _Details(), None, []
    for rows in batches:
        if isinstance(rows.values, np.ndarray | StoredArray):
            features = features or FeatureLog(rows, reading)
            features.add(rows)
        else:
            sparse.append(rows)
        if features and sparse:
            raise InputError(f"{rows.place()}: dense and sparse instances are mixed. Write all of them alike.")
        details.add(log.count, rows)
        log.add(rows)
    if not log.count:
        cause = f"no bag has both instances and a label in {table.source}" if table else "every bag is empty"
        raise InputError(f"{source}: {cause}. Check the {'ids' if table else 'step that wrote them'}.")
    bags = _Bags(log.runs(), reading, source, table, from_files)
    bags.runs.check_spans(details.texts("instance", log.count))
    row_labels = (
        bags.row_labels.array().repeat(bags.runs.sizes)[_inverse(bags.runs)]
        if bags.row_labels and reading.details
        else None
    )
    runs = bags.merged() if reading.merge_groups else bags.runs
    instances, names, columns, spellings = (
        features.arranged(runs, source) if features else (*sparse_values(sparse, runs, source), {}, {})
    )
    lines = log.lines(source)
    dataset = Dataset(
        instances,
        runs.offsets,
        runs.ids,
        names,
        columns=columns,
        spellings=spellings,
        source=source,
        lines=None if lines is None else lines[runs.order],
        **details.arranged(runs, bags.labels, row_labels) if reading.details else {},
    )
    return before_cutoffs(bags.describe(dataset), reading)


def _inverse(runs: Runs) -> Array | slice:
    return runs.order if isinstance(runs.order, slice) else np.argsort(runs.order)


class _Bags:
    """All that is known of each bag, from its own rows or from the label table."""

    def __init__(self, runs: Runs, reading: Reading, source: str, table: LabelTable | None, from_files: bool) -> None:
        self.runs, self._reading, self._source = runs, reading, source
        self.labels: Array | None = None
        self.groups: Array | None = None
        self._members: Array | None = None
        self.row_labels: Texts | None = None  # one a run, where labels belong to rows
        self._roles = {role: title for role, title in runs.log.titles.items() if role in ("label", *_FOLLOW_UP)}
        self._fields: dict[str, Field] = {}
        self._covariates: list[str] = []
        self._table_source = table.source if table else source
        cells = dict(runs.cells)
        if table:
            cells |= self._from_table(table, from_files)
        for role in _FOLLOW_UP:
            if role in runs.cells and not (table and role in table.roles):
                values = runs.one_a_bag(cells[role].mapped(_known), role, f"Give each bag one {role}.")
                places = texts(map(runs.place_of_bag, range(len(runs.ids))))
                self._fields[self._roles[role]] = Field(self._roles[role], values, places, Notation())
        if reading.use_labels == "required" and reading.label_kind == "follow-up":
            for role in (role for role in reading.outcomes if self._roles.get(role) not in self._fields):
                raise InputError(f"{source}: no bag has a {role}. Name its column with --{role}-column.")
        if reading.needs("label"):
            self.labels = self._labels(
                cells.get("label"), by_row=reading.row_labels and not (table and "label" in table.roles)
            )
        if reading.needs("group"):
            patients = [tcga_patient(bag) for bag in runs.ids]
            if "group" in cells:
                self.groups = runs.one_a_bag(
                    cells["group"], "group", "Correct it, or use --ignore-column or --keep-column."
                )
            elif any(patients):
                self.groups = texts(patient or bag for patient, bag in zip(patients, runs.ids, strict=True))

    def _from_table(self, table: LabelTable, from_files: bool) -> dict[str, Texts]:
        """Takes the table's other columns, and gives its labels and groups, one a run."""
        runs, reading = self.runs, self._reading
        rows = table.rows_of(runs.ids, map(runs.place_of_bag, range(len(runs.ids))))
        if from_files and reading.use_labels == "required" and reading.wanted is None:
            table.warn_of_absent(rows, self._source)
        fields = table.others(rows)
        titles = {at: field.name or str(at + 1) for at, field in sorted(fields.items())}
        self._fields = {title: replace(fields[at], name=title) for at, title in titles.items()}
        self._covariates = [titles[at] for at in table.covariates]
        self._roles |= {role: table.title(role) for role in ("label", *_FOLLOW_UP) if role in table.roles}
        found = {
            role: table.cells(role, runs.ids, rows)
            for role in ("label", "group")
            if role in table.roles or role not in runs.cells
        }
        cells = {
            role: Texts.of(values)[runs.bags] for role, values in found.items() if values is not None and any(values)
        }
        if "label" in cells and "label" in runs.cells and reading.needs("label"):
            own, find = runs.cells["label"].mapped(_known), finder(cells["label"].distinct)
            differing = own.where(bool) & (np.array(list(map(find, own.distinct)))[own.codes] != cells["label"].codes)
            if differing.any():
                warn(
                    f"{runs.place(differing.argmax())}: its own labels are not used, since {table.source} gives others."
                )
        return cells

    def _labels(self, cells: Texts | None, by_row: bool) -> Array | None:
        runs, kind = self.runs, self._reading.label_kind
        known = cells and cells.mapped(_known)
        if cells is None or known is None or not any(known.distinct):
            if self._reading.use_labels == "required":
                advice = (
                    "Name their column with --label-column"
                    if self._fields
                    else "Add labels, or give them with --labels FILE"
                )
                raise runs.fault(0, f"has no label, nor has any other. {advice}.")
            return None
        if kind == "number":
            if by_row:
                raise InputError(
                    "--row-labels is for classes, and --task regression needs one number a bag. Leave it out."
                )
            return runs.one_a_bag(known, "label", "Give each bag one number.")
        counts: Counter[str] = Counter()
        for cell, count in zip(known.distinct, np.bincount(known.codes), strict=True):
            counts.update(dict.fromkeys(filter(None, cell.split(";") if kind == "list" else [cell]), count))
        spellings = class_spellings(counts, self._table_source) | {"": ""}
        if kind == "list":
            labels = known.mapped(lambda cell: cell and joined(map(spellings.__getitem__, cell.split(";"))))
            return self._label_sets(labels, cells.where(NOT_KNOWN.__eq__), by_row)
        labels = known.mapped(spellings.__getitem__)
        if by_row:
            self.row_labels = labels
            return self._any_positive(labels)
        return runs.one_a_bag(
            labels, "label", "Correct one, or use --row-labels if a bag is positive when any of its rows is."
        )

    def _label_sets(self, labels: Texts, not_known: Array, by_row: bool) -> Array:
        runs = self.runs
        if by_row:
            of_bags = np.split(labels.array(), runs.firsts[1:])
            found = texts(joined(";".join(each).split(";")) if any(each) else "" for each in of_bags)
        else:
            advice = "Correct one, or use --row-labels if a bag has the labels of all its rows."
            found = runs.one_a_bag(labels, "label", advice, may_be_empty=True)
        unknown = not_known & (found == "")[runs.bags]
        if unknown.any():
            raise runs.fault(int(unknown.argmax()), "has no label. Fill it in, or remove the bag.")
        found[found == NO_LABELS] = ""
        names = {name for cell in set(found) for name in cell.split(";")} - {""}

        def split(name: str) -> list[str]:
            """Commas or bars join labels too, where one of those that they join also stands alone."""
            pieces = [piece.strip() for piece in re.split("[,|]", name)]
            return pieces if names.intersection(pieces) else [name]

        return texts(cell and joined(piece for name in cell.split(";") for piece in split(name)) for cell in found)

    def _any_positive(self, labels: Texts) -> Array:
        runs, classes = self.runs, list(filter(None, labels.distinct))
        if len(classes) > 2:
            where = runs.place(labels.first_row(classes[2]))
            raise InputError(
                f"{where}: --row-labels needs two classes, not {listed(classes)}. Label whole bags instead."
            )
        if len(classes) == 1 and evident_sign(classes[0]):
            return runs.one_a_bag(labels, "label", "")
        cells = labels.array()
        if len(classes) == 2:
            positive = positive_of(classes, self._reading.positive_label)
            if positive is None:
                raise InputError(
                    f"{runs.place(0)}: --row-labels must know which of {listed(classes)} is positive. "
                    "Name it with --positive-label."
                )
            cells[np.logical_or.reduceat(cells == positive, runs.firsts)[runs.bags]] = positive
        if "" in cells:
            cause = "has a row with no label and no positive row, so its class is unknown. Fill it in."
            raise runs.fault(int(np.argmax(cells == "")), cause)
        of_bags: Array = cells[runs.firsts]
        return of_bags

    def merged(self) -> Runs:
        """Makes one bag of each group's, which must agree on all that is used."""
        runs, advice = self.runs, "Give them in a column (--group-column) or a table (--labels)."
        if self.groups is None:
            if self._reading.layout.merge_groups:
                raise InputError(f"{self._source}: --merge-groups needs each bag's group, and there are none. {advice}")
            warn(
                f"{self._source}: the model was trained on merged groups, but these bags have none and stay apart. "
                f"{advice}"
            )
            return runs
        groups = Texts.of(self.groups)
        firsts = np.unique(groups.codes, return_index=True)[1]
        used = {
            name: field.cells
            for name, field in self._fields.items()
            if name in (*self._roles.values(), *self._covariates)
        }
        for name, cells in (used if self.labels is None else {"label": self.labels} | used).items():
            differing = cells != cells[firsts][groups.codes]
            if differing.any():
                bag = int(differing.argmax())
                first = firsts[groups.codes[bag]]
                raise runs.fault(
                    runs.firsts[bag],
                    f"has the {name} {quoted(cells[bag])}, but {quoted(runs.ids[first])} of the same group "
                    f"{quoted(groups.cell(bag))} has {quoted(cells[first])}. --merge-groups needs one {name} a group.",
                )
        members = defaultdict(list)
        for bag, group in zip(runs.ids, self.groups, strict=True):
            members[group].append(bag)
        self._members, self.groups = texts(map(tuple, members.values())), texts(groups.distinct)
        self.labels = None if self.labels is None else self.labels[firsts]
        self._fields = {name: field.take(firsts) for name, field in self._fields.items()}
        return runs.merged(groups)

    def describe(self, dataset: Dataset) -> Dataset:
        reading, role_of = self._reading, {name: role for role, name in self._roles.items()}
        if not reading.layout.cutoff_column and not any(each.kind == "date" for each in dataset.columns.values()):
            role_of = {name: role for name, role in role_of.items() if role != "cutoff"}
        used = {
            name: field for name, field in self._fields.items() if reading.use_labels != "ignored" or name in role_of
        }
        order = next((each for each in dataset.spellings.values() if each.endswith("-first")), "")
        table = {name: typed_values(field, role_of.get(name), reading, order) for name, field in used.items()}
        if reading.label_kind == "number":  # a regression on a time must be able to see the event beside it
            events = [name for name in dataset.features if _LIKE_EVENTS.search(name)][:5]
            cells = dataset.cells(np.arange(len(dataset.instances)), events) if events else {}
            table = {
                name: each[dataset.offsets[:-1]]
                for name, each in cells.items()
                if (each == each[dataset.offsets[:-1]].repeat(dataset.sizes)).all()
            } | table
        labels, untested = self.labels, None
        if labels is not None and reading.multi_label and any(UNTESTED in cell for cell in labels):
            items = [cell.split(";") for cell in labels]
            untested = texts(
                ";".join(item[1:] for item in each if item[:1] == UNTESTED and item[1:] not in each) for each in items
            )
            labels = texts(";".join(item for item in each if item[:1] != UNTESTED) for each in items)
        roles = {
            role: name for name, role in role_of.items() if name in table or (role == "label" and labels is not None)
        }
        dataset = replace(
            dataset,
            labels=labels,
            untested=untested,
            groups=self.groups,
            members=self._members,
            table=table,
            roles=roles,
        )
        fields = [self._fields[name] for name in self._covariates]
        return (
            replace(dataset, covariates=covariates_of(fields, dataset, reading, self._table_source))
            if fields
            else dataset
        )


def _known(cell: str) -> str:
    return "" if is_unknown(cell) else cell.removeprefix(LITERAL)


class _Details:
    """The columns that describe instances and are not features: ids, labels and coordinates."""

    def __init__(self) -> None:
        self._texts: dict[str, list[tuple[int, Texts]]] = {"instance": [], "instance_label": []}
        self._coordinates: list[tuple[int, Array]] = []

    def add(self, start: int, rows: Rows) -> None:
        for role, pieces in self._texts.items():
            if role in rows.text and any(rows.text[role].distinct):
                pieces.append((start, rows.text[role]))
        if rows.coordinates is not None:
            with np.errstate(invalid="ignore", over="ignore"):
                narrow = (rows.coordinates.astype(dtype) for dtype in (np.int32, np.float32))
                exact = next(
                    (each for each in narrow if np.array_equal(each, rows.coordinates, True)), rows.coordinates
                )
            self._coordinates.append((start, exact))

    def texts(self, role: str, count: int) -> Texts | None:
        return Texts.joined(self._texts[role], count) if self._texts[role] else None

    def arranged(self, runs: Runs, classes: Array | None, row_labels: Array | None) -> dict[str, Any]:
        """As fields of the dataset. `row_labels` are in input order."""
        count, parts, found = runs.log.count, runs.cells.get("part"), {}
        ids, labels = self.texts("instance", count), self.texts("instance_label", count)
        if ids or parts:  # one with no id gets its position, and in merged bags the part's id comes first: P1-DX0:17
            names = (ids or Texts.repeated("", count))[runs.order].array()
            offsets = offsets_of(
                np.add.reduceat(runs.sizes, np.flatnonzero(np.diff(parts.codes if parts else runs.bags, prepend=-1)))
            )
            unnamed = np.flatnonzero(names == "")
            positions = unnamed - offsets[np.searchsorted(offsets, unnamed, side="right") - 1]
            names[unnamed] = texts(map(str, range(positions.max(initial=0) + 1)))[positions]
            found["instance_ids"] = names
        if parts:
            found["parts"] = parts.array().repeat(runs.sizes)
            found["instance_ids"] = parts.mapped("{}:".format).array().repeat(runs.sizes) + found["instance_ids"]
        if labels and any((labels := labels.mapped(_known)).distinct):
            spellings = usual_spellings([*dict.fromkeys(() if classes is None else classes), *labels.distinct])
            found["instance_labels"] = labels.mapped(spellings.__getitem__)[runs.order].array()
        elif row_labels is not None:
            found["instance_labels"] = row_labels[runs.order]
        if self._coordinates:
            has_gaps = sum(len(pairs) for _, pairs in self._coordinates) < count
            coordinates = np.empty(
                (count, 2), np.result_type(*{pairs.dtype for _, pairs in self._coordinates}, *[np.float32] * has_gaps)
            )
            coordinates[: count * has_gaps] = np.nan if has_gaps else 0
            while self._coordinates:
                start, pairs = self._coordinates.pop()
                coordinates[start : start + len(pairs)] = pairs
            found["coordinates"] = coordinates[runs.order]
        return found
