"""The table of bags: what the data and the label table say of each, once bags have been left out or merged."""

from dataclasses import dataclass, replace

import numpy as np

from milcli.data.arrays import Array, first_rows, texts
from milcli.data.dataset import Unmatched
from milcli.data.labels import are_blank, label_key, spelled
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells.arrow import Texts
from milcli.io.cells.numbers import is_unknown
from milcli.io.cohort.ids import IdIndex, tcga_patient
from milcli.io.cohort.members import Members
from milcli.io.layout import Reading
from milcli.io.names import named
from milcli.io.table import Table


@dataclass(frozen=True, eq=False)
class Cohort:
    """The bags in the data and in the label table. If both have a column for a role, the label table's is used."""

    data: Members
    listed: Members | None  # the same bags in the label table
    reading: Reading
    are_molecules: bool = False  # whether each bag is one structure, whose rows are replicates
    parts: Members | None = None  # the data before its groups were merged
    unread: tuple[str, ...] = ()  # the ids of the bags whose files were skipped

    @property
    def ids(self) -> Array:
        return self.data.ids

    @property
    def skipped(self) -> Array:
        return (self.data.sizes == 0) & np.isin(self.ids, texts(self.unread))

    def having(self, role: str) -> Members | None:
        """The rows of the table that has a column with this role, if that column is needed."""
        sides = (each for each in (self.listed, self.data) if each and each.table.having(role))
        return next(sides, None) if self.reading.needs(role) else None

    def outcomes(self) -> dict[str, Array]:
        """Each bag's label, time and event. An optional column in which no bag has a value is left out."""
        roles = {role: side for role in self.reading.outcomes if (side := self.having(role))}
        found = {role: side.outcome(role, self.reading, self.are_molecules) for role, side in roles.items()}
        is_optional = self.reading.use_labels == "optional"
        return {role: values for role, values in found.items() if not (is_optional and are_blank(values).all())}

    def is_labelled(self) -> Array:
        labelled = np.ones(len(self.ids), bool)
        for values in self.outcomes().values():
            labelled &= ~are_blank(values)
        return labelled

    def only(self, kept: Array) -> "Cohort":
        if not kept.any():
            raise InputError(f"{self.data.table.source}: no bag has both instances and a label. Check the ids.")
        return self if kept.all() else self._regrouped(np.where(kept, np.cumsum(kept) - 1, -1), self.ids[kept])

    def merged(self) -> "Cohort":
        """Merge each group into one bag. The bags of a group must agree on every value that is used."""
        groups, source = self.groups(), self.data.table.source
        if groups is None or "" in groups:
            advice = "Give them in a column (--group-column) or a table (--labels)."
            if self.reading.schema is None or groups is not None:
                raise InputError(f"{source}: --merge-groups needs each bag's group. {advice}")
            warn(f"{source}: the model learned from merged groups, but these bags have none to merge. {advice}")
            return self
        names = Texts.of(groups)
        advice = "--merge-groups needs one for each group."
        listing = self.listed and replace(self.listed, advice=advice)
        advised = replace(self, data=replace(self.data, advice=advice), listed=listing)
        return replace(advised._regrouped(names.codes, texts(names.distinct)), parts=self.data)

    def _regrouped(self, numbers: Array, ids: Array) -> "Cohort":
        listed = self.listed and self.listed.regrouped(numbers, ids)
        return replace(self, data=self.data.regrouped(numbers, ids), listed=listed)

    def groups(self) -> Array | None:
        """Each bag's group. Bags that share a row of the label table, such as a patient's slides, are a group too."""
        if self.parts is not None:
            return self.ids
        if side := self.having("group"):
            cells = side.cells(side.table.having("group")[0])
            groups = side.text(cells, cells.plain(), "group", "Correct one, or use --keep-column for a feature.")
            return groups if any(groups) else None
        if self.listed and len(np.unique(np.asarray(self.listed.rows))) < len(self.listed.owners):
            return self._first_cells(self.listed, self.listed.table.having("bag")[0])
        patients = [tcga_patient(bag) for bag in self.ids.tolist()] if self.reading.needs("group") else []
        return texts(each or bag for each, bag in zip(patients, self.ids, strict=True)) if any(patients) else None

    def covariates(self) -> Table | None:
        """The table of covariates, with one row per bag."""
        sides = [each for each in (self.listed, self.data) if each]
        found = [(side, column) for side in sides for column in side.table.having("covariate")]
        fields = [side.table.fields[column] for side, column in found]
        source = sides[0].table.source
        if self.reading.schema:
            names = [each.name for each in fields]
            fields = list(self.reading.schema.covariates)
            if absent := [each.name for each in fields if not named(each.name, names)]:
                advice = "Add or rename the columns" if self.listed else "Give a table of them with --labels"
                raise InputError(f"{source}: the model needs the covariates {listed(absent)}. {advice}.")
            found = [found[named(each.name, names)[0]] for each in fields]
        columns = [side.rows_for(column) for side, column in found]
        features = [each._replace(role="feature") for each in fields]
        return Table.of(source, sides[0].table.where, features, columns) if found else None

    def bag_table(self) -> dict[str, Array]:
        table = {"bag": self.ids} | self.outcomes()
        if self.reading.use_labels == "required":
            self._refuse_blanks(table)
        if self.reading.needs("group") and (groups := self.groups()) is not None:
            table["group"] = groups
        if self.parts is not None:
            pairs = np.unique(np.column_stack([self.data.owners, self.parts.owners]), axis=0)
            starts = np.flatnonzero(np.diff(pairs[:, 0])) + 1
            table["members"] = texts(map(tuple, np.split(self.parts.ids[pairs[:, 1]], starts)))
        side = self.having("split")
        if side and len(side.table.having("split")) == 1:
            table["split"] = self._first_cells(side, side.table.having("split")[0])
        if self.listed and "label" in table and self.listed.table.having("label") and self.data.table.having("label"):
            self._warn_of_own_labels(table["label"], self.listed.table)
        return table

    def _refuse_blanks(self, table: dict[str, Array]) -> None:
        for role, values in table.items():
            blank, side = are_blank(values) & ~self.skipped, self.having(role)
            if side and blank.any():
                advice = "Fill it in, or leave such bags out with --labelled-only."
                raise side.fault(int(blank.argmax()), f"has no {role}. {advice}", "--labelled-only")

    def others(self) -> dict[str, Array]:
        """The columns of --copy-column. When labels are read, the label table's spare columns, such as a site."""
        found = {}
        for name in self.reading.copied:
            columns = [(each, at) for each in (self.data, self.listed) if each for at in named(name, each.table.names)]
            if not columns:
                raise InputError(f"{self.data.table.where}: --copy-column {quoted(name)} matches no column.")
            side, column = columns[0]
            found[name] = side.rows_for(column).plain().array()
        if self.listed and self.reading.use_labels != "ignored":
            columns_left = self.listed.table.having("unused", "covariate")
            found = {self.listed.table.name(each): self._first_cells(self.listed, each) for each in columns_left}
        return found

    def _first_cells(self, side: Members, column: int) -> Array:
        words = side.cells(column).texts.mapped(lambda cell: "" if is_unknown(cell) else cell)
        return np.append(words.array(), "")[first_rows(side.owners, len(self.ids))]

    def _warn_of_own_labels(self, labels: Array, table: Table) -> None:
        own = self.data.cells(self.data.table.having("label")[0]).texts
        given = Texts.of(map(spelled, labels))
        pairs = np.unique(np.column_stack([own.codes, given.codes[self.data.owners]]), axis=0).tolist()
        spellings = ((own.distinct[one], given.distinct[other]) for one, other in pairs)
        if any(not is_unknown(one) and label_key(one) != label_key(other) for one, other in spellings):
            warn(f"{self.data.table.source}: its own labels are not used, since {table.source} gives others.")

    def check_listing(self) -> None:
        """Refuse a bag that needs a row in the label table and has none."""
        if self.listed is None:
            return
        table, reading = self.listed.table, self.reading
        is_needed = (
            reading.use_labels == "required" or reading.layout.merge_groups or table.having("covariate", "cutoff")
        )
        absent = (self.listed.sizes == 0) & (self.data.sizes > 0)
        if absent.any() and (is_needed or reading.schema is None):
            bag = int(absent.argmax())
            self.refuse_near_miss(bag, _index(table), table.source)
            advice = "Give it one row there, or leave such bags out with --labelled-only."
            raise self.data.fault(bag, f"is not in {table.source}. {advice}", "--labelled-only")

    def refuse_near_miss(self, bag: int, index: IdIndex, source: str) -> None:
        """Refuse a bag that the label table lacks, if the table has nearly the same id."""
        if near := index.near(self.ids[bag]):
            raise self.data.fault(bag, f"is not in {source}. It has {quoted(near)}; if that is it, spell both alike.")

    def without_files(self) -> Unmatched | None:
        """The label table's labelled bags, and which of them have no usable file."""
        if self.listed is None:
            return None
        table = self.listed.table
        columns = table.having(list(self.reading.outcomes)[-1])  # the label, or for survival the event
        if not columns:
            return None
        ids = table.cells(table.having("bag")[0]).texts.array()
        labels = table.cells(columns[0]).texts.array()
        known = {
            bag: label for bag, label in zip(ids, labels, strict=True) if not is_unknown(bag) and not is_unknown(label)
        }
        used = set(ids[self.listed.rows][self.data.sizes[self.listed.owners] > 0])
        return Unmatched(table.source, known, known.keys() - used)


def labelled_in(table: Table, ids: Array, reading: Reading) -> Array:
    """Which of these bags have a label in the table. Warns of ids that nearly match, which may be typing errors."""
    listing = Members.listed_in(table, ids)
    fields = [each._replace(kind=each.kind or reading.outcomes.get(each.role, "")) for each in table.fields]
    cohort = Cohort(replace(listing, table=replace(table, fields=fields)), None, reading)
    kept = cohort.is_labelled() & (listing.sizes > 0)
    index, own = _index(table), set(ids)
    misses = [(bag, near) for bag in ids[listing.sizes == 0] if (near := index.near(bag)) and near not in own]
    if misses:
        warn(
            f"{table.source}: --labelled-only leaves out {counted(len(misses), 'bag')} with nearly the id of a row "
            f"here, such as {' for '.join(map(quoted, misses[0]))}. If they are the same, spell both alike."
        )
    return kept


def _index(table: Table) -> IdIndex:
    return IdIndex(table.cells(table.having("bag")[0]).texts.distinct)
