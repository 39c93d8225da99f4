"""What is known of whole bags: their typed columns, their covariates, and the cutoffs after which rows do not count."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.dataset import Column, Dataset
from milcli.data.encoding import Feature
from milcli.data.instances import InFiles, InMemory
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.bag_labels import without_untested
from milcli.io.cells import Texts, texts
from milcli.io.kinds import Cells, UnusableError, Verdicts
from milcli.io.labels import number_of
from milcli.io.layout import Reading
from milcli.io.numbers import known
from milcli.io.runs import Runs
from milcli.io.text_table import Field

_LIKE_EVENTS = re.compile(r"event|censor|status|dead|death|deceased", re.IGNORECASE)


@dataclass(frozen=True)
class BagTable:
    """Columns of text with one row a bag."""

    source: str
    roles: Mapping[str, Field] = field(default_factory=dict)
    covariates: Sequence[Field] = ()
    others: Sequence[Field] = ()
    members: Array | None = None

    def merged(self, runs: Runs, reading: Reading) -> tuple["BagTable", Runs]:
        """With one bag for each group, whose bags must agree on all that is used."""
        if "group" not in self.roles:
            advice = "Give them in a column (--group-column) or a table (--labels)."
            if reading.layout.merge_groups:
                raise InputError(f"{self.source}: --merge-groups needs each bag's group, and there are none. {advice}")
            warn(f"{self.source}: the model learned from merged groups, but these bags have none to merge. {advice}")
            return self, runs
        groups = Texts.of(self.roles["group"].cells)
        firsts = np.unique(groups.codes, return_index=True)[1]
        for name, column in [*self.roles.items(), *((each.name, each) for each in self.covariates)]:
            differing = column.cells != column.cells[firsts][groups.codes]
            if differing.any():
                bag, first = differing.argmax(), firsts[groups.codes[differing.argmax()]]
                raise runs.fault(
                    runs.firsts[bag],
                    f"has the {name} {quoted(column.cells[bag])}, but {quoted(runs.ids[first])} of the same group has "
                    f"{quoted(column.cells[first])}. --merge-groups needs one {name} a group.",
                )
        members = np.split(runs.ids[np.argsort(groups.codes, kind="stable")], np.cumsum(np.bincount(groups.codes))[:-1])
        roles = {role: column.take(firsts) for role, column in self.roles.items()}
        covariates, others = ([column.take(firsts) for column in each] for each in (self.covariates, self.others))
        return BagTable(self.source, roles, covariates, others, texts(map(tuple, members))), runs.merged(groups)

    def describe(self, dataset: Dataset, reading: Reading) -> Dataset:
        """The dataset of these bags, with all that is known of them."""
        roles = {role: column for role, column in self.roles.items() if role != "group"}
        table = _events_among(dataset) if reading.label_kind == "number" else {}
        table |= {column.name: _typed(column, reading) for column in (*self.others, *self.covariates)}
        if "event" in roles:
            table[roles["event"].name] = _typed(roles["event"], reading)
        if times := roles.get("time"):
            numbers = (
                number_of(cell, times.notation, where, "time") or "nan"
                for cell, where in zip(times.cells, times.places, strict=True)
            )
            table[times.name] = np.array(list(numbers), float)
        if "cutoff" in roles and any(column.kind == "date" for column in dataset.columns.values()):
            table[roles["cutoff"].name] = _cutoffs(roles["cutoff"], dataset, reading)
        elif roles.pop("cutoff", None) and reading.layout.cutoff_column:
            raise InputError(
                f"{dataset.source}: no feature holds dates, so --cutoff-column cannot be used. Leave it out."
            )
        labels, untested = roles["label"].cells if "label" in roles else None, None
        if labels is not None and reading.multi_label:
            labels, untested = without_untested(labels)
        groups = self.roles["group"].cells if "group" in self.roles else None
        names = {role: column.name for role, column in roles.items()}
        dataset = replace(
            dataset, labels=labels, untested=untested, groups=groups, members=self.members, table=table, roles=names
        )
        if not self.covariates:
            return dataset
        return replace(dataset, covariates=covariates_of(self.covariates, dataset, reading, self.source))


def _cells(column: Field, reading: Reading, schema: Feature | None = None) -> Cells:
    cells, place = Texts.of(column.cells), column.places.__getitem__
    numbers, words = column.notation.read_texts(cells, lambda row: (place(row), column.name))
    if np.isinf(numbers).any():
        raise InputError(f"{place(np.isinf(numbers).argmax())}: {quoted(column.name)} is infinite. Correct it.")
    words, bags = words or Texts.repeated("", len(cells)), np.arange(len(cells))
    found = Cells(column.name, numbers, words, place, bags, column.notation, reading, declared=column.kind)
    return replace(found, name=schema.name, declared=schema.kind, spelling=schema.spelling) if schema else found


def _typed(column: Field, reading: Reading) -> Array:
    """Numbers or dates if all its cells are, and otherwise text."""
    try:
        found, _ = _cells(replace(column, kind=None), reading).typed()
    except (UnusableError, InputError):
        return texts(map(known, column.cells))
    return found.cells() if isinstance(found, Column) else found


def _cutoffs(column: Field, dataset: Dataset, reading: Reading) -> Array:
    """Those that do not settle whether their day comes first are read like the dataset's dates."""
    order = next((each for each in dataset.spellings.values() if each.endswith("-first")), "")
    try:
        dates, _ = _cells(column, reading, Feature(column.name, "date", spelling=order)).typed()
    except UnusableError as fault:
        where, holds, advice = fault.args
        raise InputError(f"{where}: the cutoff {quoted(column.name)} holds {holds}. {advice}.") from None
    assert isinstance(dates, Column)
    if np.isnat(dates.cells()).any():
        raise InputError(f"{column.places[np.isnat(dates.cells()).argmax()]}: the cutoff is missing. Fill it in.")
    return dates.cells()


def _events_among(dataset: Dataset) -> dict[str, Array]:
    """The features that may say whether a bag's time ended in an event, so that a regression on it can be refused."""
    names, firsts = list(filter(_LIKE_EVENTS.search, dataset.features))[:5], dataset.offsets[:-1]
    columns = dataset.cells(np.arange(len(dataset.instances)), names) if names else {}
    return {
        name: cells[firsts] for name, cells in columns.items() if (cells == cells[firsts].repeat(dataset.sizes)).all()
    }


def covariates_of(columns: Sequence[Field], bags: Dataset, reading: Reading, source: str) -> Dataset:
    """A dataset with one row for each of these bags. Its dates count from the cutoffs, or else from 1970."""
    schema = reading.schema.covariates.features if reading.schema and reading.schema.covariates else ()
    verdicts = Verdicts(reading, [column.name for column in columns], are_covariates=True)
    for position, column in enumerate(columns):
        verdicts.judge(position, _cells(column, reading, schema[position] if schema else None))
    verdicts.conclude(source)
    return Dataset(
        InMemory(np.array(list(verdicts.numbers.values()), float).reshape(-1, len(bags)).T),
        np.arange(len(bags) + 1),
        bags.ids,
        tuple(each.name for each in schema) or tuple(column.name for column in columns),
        columns=verdicts.columns,
        spellings=verdicts.spellings,
        table={"cutoff": np.zeros(len(bags), "M8[us]") if bags.cutoffs is None else bags.cutoffs},
        roles={"cutoff": "cutoff"},
        source=source,
    )


def before_cutoffs(dataset: Dataset) -> Dataset:
    """Without the rows that have a date after their bag's cutoff, or no date at all."""
    if dataset.cutoffs is None:
        return dataset
    dates = [column.cells() for column in dataset.columns.values() if column.kind == "date"]
    kept = np.fmax.reduce(dates) <= dataset.cutoffs.repeat(dataset.sizes)
    sizes = np.add.reduceat(kept, dataset.offsets[:-1], dtype=np.int64)
    vacant, late = sizes == 0, int((~kept).sum())
    if vacant.all() and (dataset.covariates is None or dataset.labels is not None):
        raise InputError(
            f"{dataset.source}: every row has a date after its bag's cutoff. "
            "Check the cutoffs, and drop any column of later dates with --ignore-column."
        )
    kept[dataset.offsets[:-1][vacant]] = True
    cut = _with_rows(dataset, np.flatnonzero(kept), np.maximum(sizes, 1), vacant)
    if dataset.covariates is not None or not vacant.any():
        return replace(cut, vacant=vacant if vacant.any() else None, late_rows=late)
    warn(
        f"{dataset.source}: left out {counted(vacant.sum(), 'bag')} with no row up to the cutoff: "
        f"{listed(list(dataset.ids[vacant]))}. A model with --covariates can score such bags."
    )
    return replace(cut.take(np.flatnonzero(~vacant)), late_rows=late)


def _with_rows(dataset: Dataset, rows: Array, sizes: Array, vacant: Array) -> Dataset:
    """With only these rows, of which the one of a vacant bag is made blank."""
    is_blank, values = vacant.repeat(sizes), dataset.instances
    blank = InMemory(np.full((1, values.shape[1]), np.nan, values.read(0, 1).dtype))
    instances = InFiles([values, blank], values.shape[1]).picked(np.where(is_blank, len(values), rows))
    columns = {}
    for name, column in dataset.columns.items():
        distinct = np.append(column.distinct, np.array(["NaT" if column.kind == "date" else ""], column.distinct.dtype))
        columns[name] = replace(
            column, distinct=distinct, codes=np.where(is_blank, len(column.distinct), column.codes[rows])
        )
    held = InMemory(instances.matrix()) if values.is_held else instances
    return replace(dataset, instances=held, offsets=offsets_of(sizes), columns=columns, **dataset.details_of(rows))
