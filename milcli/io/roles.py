"""Which columns of a table hold the bag id, the labels and the other roles, and which are its features."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from milcli.data.dataset import Column
from milcli.data.encoding import Kind, numbered_features
from milcli.errors import InputError, counted, listed, quoted, warn
from milcli.io.cells import Texts, texts
from milcli.io.dates import looks_like_a_date
from milcli.io.labels import tick_of
from milcli.io.layout import Layout, Reading
from milcli.io.limits import check_count
from milcli.io.names import (
    ROLES,
    flag_for,
    is_index,
    is_pattern,
    items_of,
    likely_role_of,
    matching,
    named,
    position_of,
    role_of,
    typed_columns,
)
from milcli.io.numbers import is_number
from milcli.preprocessing.encoders import ENCODERS, RAW, kind_of
from milcli.preprocessing.encoders.text import is_named_like_ids
from milcli.preprocessing.matching import name_key, positions_of, refuse_twins


@dataclass(frozen=True)
class Header:
    """The names of a table's columns, and whatever else its format declares of them."""

    names: tuple[str, ...]  # all empty where there are none
    where: str = field(compare=False)
    head: Callable[[int], Sequence[str]] = field(default=lambda column: (), compare=False)  # a column's first cells
    defaults: Mapping[str, int] = field(default_factory=dict)  # for roles that no flag or name gives out
    usual: Mapping[int, str | None] = field(default_factory=dict)  # a column's role or none, whatever its name
    kinds: Mapping[int, Kind] = field(default_factory=dict)
    widths: Mapping[int, int] = field(default_factory=dict)  # of columns in which each cell is a vector
    indicators: Sequence[int] = ()  # the columns that are a label each, unless a flag names others
    no_features: Collection[int] = ()  # these may have a role, but are never features
    only_features: range = range(0)  # these are those of an array, which can at most be coordinates
    is_named: bool = True  # whether the features' names are the file's own
    has_a_row_a_bag: bool = False  # as a label table does, whose `head` is a whole column
    is_sparse: bool = False  # whether the features come apart from the columns


@dataclass(frozen=True)
class Features:
    """What is known of a file's features before their values are seen."""

    titles: Sequence[str]  # what messages and flags call each
    names: tuple[str, ...] | None  # None if the file does not name them
    kinds: Mapping[int, Kind] = field(default_factory=dict)  # by position, where the file or a flag declares them

    @property
    def names_or_numbers(self) -> tuple[str, ...]:
        return numbered_features(len(self.titles)) if self.names is None else self.names


@dataclass(frozen=True)
class Selection:
    """What to take from each column."""

    titles: Sequence[str]  # what messages call each column
    roles: Mapping[str, Sequence[int]]  # one column each, or for several labels one a label
    features: Features = field(default_factory=lambda: Features((), ()))
    columns: Mapping[int, list[int]] = field(default_factory=dict)  # the features that each gives: one, or a vector's
    has_indicators: bool = False
    blank: Sequence[int] = ()  # these have no name, so they must have no values
    numbers_bags: bool = False  # whether each row is a bag, whose id is its number

    def numeric(self, reading: Reading) -> list[int]:
        """Some of the columns whose cells can show the decimal mark."""
        roles = ("x", "y", "time", "label") if reading.label_kind == "number" else ("x", "y", "time")
        return [*(column for role in roles for column in self.roles.get(role, ())), *self.columns][:200]

    @property
    def needed(self) -> list[int]:
        return sorted({*self.columns, *self.blank, *(column for each in self.roles.values() for column in each)})


class Roles:
    """Gives out the roles: as typed, then as remembered, then by the usual names, then by the header's defaults."""

    def __init__(self, header: Header, reading: Reading) -> None:
        self._header, self._reading, self._names = header, reading, header.names
        declared = items_of(reading.layout.text_column + reading.layout.smiles_column, header.names)
        self._features = set(map(name_key, (*reading.schema_names, *declared)))
        self._usual = {
            column: role
            for column, name in enumerate(header.names)
            if column not in header.only_features and not reading.keeps(name)
            if (role := header.usual.get(column, role_of(name)))
        }
        if not {"x", "y"} <= set(self._usual.values()):  # one coordinate alone is a feature
            self._usual = {column: role for column, role in self._usual.items() if role not in ("x", "y")}
        self.columns: dict[str, int] = {}  # by role
        self.indicators: list[int] = []  # where each label has a column of 0 and 1; "label" is then the first
        self._ignored: set[int] = set()
        self._take_typed(reading.layout)
        if reading.hints.header or not any(header.names) or header.only_features:
            self._take_remembered(reading.hints)
        self._take_usual()
        for role, column in header.defaults.items():
            if role not in self.columns and self._is_open(column):
                self.columns[role] = column
        self._take_likely()
        for reference in items_of(
            reading.layout.ignore_column, self._names
        ):  # last, so that `*_id` spares the bag's id
            self._ignored.update(self._typed("--ignore-column", reference, patterns=True))
        for reference in items_of(reading.hints.ignore_column, self._names):
            self._ignored.update(filter(self._is_open, matching(reference, self._names)))

    def spare(self) -> list[int]:
        """The columns that have no role and are not ignored."""
        taken = self._ignored | {*self.columns.values(), *self.indicators}
        taken.update(filter(self._is_open, self._header.no_features))
        return [column for column in range(len(self._names)) if column not in taken]

    def require(self, role: str, advice: str = "") -> None:
        if role not in self.columns:
            among = listed(self._names) if any(self._names) else counted(len(self._names), "column")
            raise InputError(
                f"{self._header.where}: no {role} column among {among}. Name it with --{role}-column{advice}."
            )

    def take_indicators(self, columns: Sequence[int]) -> None:
        if columns:
            self.indicators, self.columns["label"] = list(columns), columns[0]

    def _is_free(self, column: int) -> bool:
        return column not in self._ignored and column not in self.columns.values() and column not in self.indicators

    def _is_open(self, column: int) -> bool:
        is_wanted = self._header.is_named and name_key(self._names[column]) in self._features
        return self._is_free(column) and (not is_wanted or (column in self._header.no_features and self._is_apart))

    @property
    def _is_apart(self) -> bool:
        """Whether the roles stand apart from the features, so that one name may serve for both."""
        return bool(self._header.only_features) or self._header.is_sparse

    def _may_take(self, role: str, column: int) -> bool:
        """Only coordinates can be among an array's columns, and its roles are never taken by a remembered position."""
        return self._is_open(column) and (role in ("x", "y") or column not in self._header.only_features)

    def _named_like(self, role: str | None) -> list[int]:
        return [column for column, each in self._usual.items() if each == role and self._is_open(column)]

    def _typed(self, flag: str, reference: str, patterns: bool = False) -> list[int]:
        return typed_columns(flag, reference, self._names, self._header.where, patterns)

    def _take_typed(self, layout: Layout) -> None:
        for reference in items_of(layout.ignore_column, self._names):
            if not is_pattern(reference, self._names):
                self._ignored.update(self._typed("--ignore-column", reference))
        for role in ROLES:
            name = layout.column(role)
            if role == "label" and self._reading.multi_label:
                continue
            if name and not (role in ("x", "y") and self._named_like(role) and not named(name, self._names)):
                self._assign(role, self._typed(flag_for(role), name))  # `mil convert` renames coordinates
        if self._reading.multi_label:
            items = items_of(layout.label_column, self._names)
            self._take_labels([self._labels(item, self._typed("--label-column", item, True)) for item in items])

    def _labels(self, reference: str, found: list[int]) -> list[int]:
        """A pattern passes over the columns that have another role."""
        if not is_pattern(reference, self._names):
            return found
        return [each for each in found if self._may_take("label", each) and self._usual.get(each, "label") == "label"]

    def _take_labels(self, found: list[list[int]]) -> None:
        """One column holds lists of labels, and several hold one each."""
        columns = sorted({column for each in found for column in each})
        if len(columns) > 1 or set(columns) <= set(self._header.indicators):
            for column in columns:
                self._check_free("label", column)
            self.take_indicators(columns)
        else:
            self._assign("label", columns)

    def _take_remembered(self, hints: Layout) -> None:
        for role in ROLES:
            name = hints.column(role)
            if name and role not in self.columns and not (role == "label" and self._reading.multi_label):
                self._assign(role, self._remembered(role, name))
        if self._reading.multi_label and "label" not in self.columns:
            found = [
                self._labels(item, list(filter(self._is_open, matching(item, self._names))))
                or self._remembered("label", item)
                for item in items_of(hints.label_column, self._names)
            ]
            if all(found):  # a label whose column is absent would pass for one that no bag has
                self._take_labels(found)
        for reference in items_of(hints.ignore_column, self._names):
            self._ignored.update(filter(self._is_open, named(reference, self._names)))
            column = position_of(reference)
            if column is not None and column < len(self._names) and self._is_open(column):
                usual = self._usual.get(column)
                if usual not in ("bag", "label") or usual in self.columns or self._named_like(usual) != [column]:
                    self._ignored.add(column)

    def _remembered(self, role: str, reference: str) -> list[int]:
        found = [column for column in named(reference, self._names) if self._may_take(role, column)]
        column = position_of(reference)
        if found or column is None or column >= len(self._names) or not self._may_take(role, column):
            return found
        if self._is_apart and role not in ("x", "y"):
            return []
        if column in self._usual:
            return [column] if self._usual[column] == role else []
        rivals = self._named_like(role)  # a mere position must not silently beat a name
        return [] if rivals and is_index(self._names[column]) else [column, *rivals]

    def _take_usual(self) -> None:
        reading = self._reading
        if reading.multi_label and "label" not in self.columns:
            self.take_indicators(list(filter(self._is_open, self._header.indicators)))
        for role in ROLES:
            found = self._named_like(role)
            if reading.needs(role) and role not in self.columns:
                self._assign(role, found)
                continue
            self._ignored.update(found)  # as a feature, a second label would give the answer away
            names = [self._names[column] for column in found if column not in self._header.usual]
            if names and role in self.columns and reading.schema is None:
                warn(
                    f"{self._header.where}: {listed(names)} is named like a {role} column, so it is not a feature. "
                    "To use it as one, give --keep-column."
                )

    def _take_likely(self) -> None:
        """Names such as `subject` and `cutoff` may be a feature's too, so their cells must suit the role."""
        header, reading = self._header, self._reading
        for column, name in enumerate(self._names):
            role = None if column in header.usual or column in header.only_features else likely_role_of(name)
            is_possible = role and reading.needs(role) and self._is_open(column) and not reading.keeps(name)
            if role and is_possible and self._suits(role, column) and self.columns.setdefault(role, column) != column:
                self._ignored.add(column)

    def _suits(self, role: str, column: int) -> bool:
        header, cells = self._header, self._header.head(column)
        first = next(filter(None, cells), None)
        if role == "cutoff" and first:
            return looks_like_a_date(first) or bool(self._reading.date_format) or (first.isdecimal() and len(first) > 4)
        if role != "group":
            return bool(first)
        if header.has_a_row_a_bag:
            return any(tick_of(cell) is None for cell in cells if cell)  # not a study's cases and controls
        bags = header.head(self.columns["bag"]) if "bag" in self.columns else [""] * len(cells)
        pairs = {(bag, cell) for bag, cell in zip(bags, cells, strict=True) if cell}
        return 0 < len(pairs) == len(dict(pairs))

    def _assign(self, role: str, columns: list[int]) -> None:
        if len(columns) > 1:
            rivals = " and ".join(f"{quoted(self._names[column])} (column {column + 1})" for column in columns[:3])
            advice = f"Choose with {flag_for(role)}" if role != "instance_label" else "Use --ignore-column"
            raise InputError(f"{self._header.where}: {rivals} could each be the {role} column. {advice}.")
        for column in columns:
            self._check_free(role, column)
            self.columns[role] = column

    def _check_free(self, role: str, column: int) -> None:
        if not self._is_free(column):
            raise InputError(
                f"{self._header.where}: {flag_for(role)} and another flag name the same column. Change one."
            )


def select(header: Header, reading: Reading, needs_bag: bool) -> Selection:
    """Without `needs_bag` the file is one bag, or numbers its bags itself."""
    names, where = header.names, header.where
    check_count(len(names), where)
    if needs_bag and not any(names) and reading.layout.header and reading.hints.header:
        raise InputError(
            f"{where}: this line is not a header with a bag column. Use --no-header if it is data "
            "(bag first, label last), or name the column with --bag-column."
        )
    if header.is_sparse:  # the names to ignore may be those of its features
        hints = replace(reading.hints, ignore_column=reading.layout.ignore_column)
        reading = replace(reading, layout=replace(reading.layout, ignore_column=()), remembered=hints)
    roles = Roles(header, reading) if header.is_named else _roles_without_names(header, reading, needs_bag)
    lone_id = None if roles.spare() or reading.layout.bag_column else roles.columns.get("bag")
    if lone_id is not None and _likely_kind(header, lone_id, reading) == "smiles":  # under the name `molecule`
        del roles.columns["bag"]
    numbers_bags = needs_bag and "bag" not in roles.columns and _takes_rows_for_bags(header, roles, reading)
    if needs_bag:
        if not numbers_bags:
            roles.require("bag", ", or use --no-header if this line is data" if ", line " in where else "")
        for role in reading.outcomes if reading.use_labels == "required" and not reading.labels else ():
            roles.require(role, ", or give a table of labels with --labels")
    used = {role: [column] for role, column in roles.columns.items() if reading.needs(role)}
    if roles.indicators and "label" in used:
        used["label"] = roles.indicators
    titles = [name or str(column + 1) for column, name in enumerate(names)]
    if header.is_sparse:
        return Selection(titles, used, has_indicators=bool(roles.indicators))
    spare = roles.spare()
    first_named = next((column for column, name in enumerate(names) if name), len(names))
    blank = [column for column in spare if column > first_named and not names[column]]
    if header.is_named:
        spare = [column for column in spare if not _is_row_numbers(header, column, reading)]
    features, columns = _features(header, titles, spare, reading)
    return Selection(titles, used, features, columns, bool(roles.indicators), blank, numbers_bags and "bag" not in used)


def _takes_rows_for_bags(header: Header, roles: Roles, reading: Reading) -> bool:
    """Whether each row is a molecule or a document. If so, a column that is named like an id becomes the bag's.

    Rows of text may also be sentences or transactions, so any sign of a larger unit leaves it to the user.
    """
    spare = [column for column in roles.spare() if not is_index(header.names[column])]
    kinds = {column: _likely_kind(header, column, reading) for column in spare}
    plain = [column for column in spare if kinds[column] not in RAW]
    ids = [column for column in plain if is_named_like_ids(header.names[column])]
    if "smiles" not in kinds.values():
        repeats = any(len(set(cells := header.head(column))) < len(cells) for column in ids)
        has_units = not {"group", "instance", "instance_label"}.isdisjoint(roles.columns)
        if "text" not in kinds.values() or len(ids) > 1 or repeats or (not ids and (plain or has_units)):
            return False
    if ids:
        roles.columns["bag"] = ids[0]
    return True


def _likely_kind(header: Header, column: int, reading: Reading) -> Kind | None:
    """As the model, the flags or its first cells have it."""
    name = header.names[column]
    if reading.schema:
        return next((each.kind for each in reading.schema.features if name_key(each.name) == name_key(name)), None)
    cells = Texts.of(header.head(column))
    sample = Column(name, "category", texts(cells.distinct), cells.codes)
    declared = _declared_kinds(header, reading).get(column)
    return declared or kind_of(sample)


def _declared_kinds(header: Header, reading: Reading) -> dict[int, Kind]:
    declared = dict(header.kinds)
    for kind in ENCODERS:
        for reference in items_of(getattr(reading.layout, f"{kind}_column", ()), header.names):
            declared |= dict.fromkeys(typed_columns(f"--{kind}-column", reference, header.names, header.where), kind)
    return declared


def _is_row_numbers(header: Header, column: int, reading: Reading) -> bool:
    """A column that is called `index` may also hold a measurement, whose values have decimals or repeat."""
    name = header.names[column]
    if not is_index(name) or column in header.usual or column in header.only_features:
        return False
    if name and (name in reading.schema_names or reading.keeps(name)):
        return False
    cells = [cell for cell in header.head(column) if is_number(cell)] if name.lower() == "index" else []
    if not all(map(str.isdecimal, cells)):
        return False
    steps = [int(after) - int(before) for before, after in pairwise(cells)]
    return len(set(cells)) == len(cells) or 2 * steps.count(1) >= len(steps)


def _features(
    header: Header, titles: Sequence[str], spare: Sequence[int], reading: Reading
) -> tuple[Features, dict[int, list[int]]]:
    """The wanted features, or else all. A column whose cells are vectors gives a feature for each item."""
    where, widths = header.where, header.widths
    check_count(sum(widths.get(column, 1) for column in spare), where)
    slots = [(column, item) for column in spare for item in range(widths.get(column, 1))]
    names = tuple(header.names[column] + (f"_{item + 1}" if column in widths else "") for column, item in slots)
    if reading.schema:
        positions = positions_of(reading.schema_names, names if header.is_named else None, len(slots), where)
        slots, names = [slots[position] for position in positions], reading.schema_names
    elif not slots:
        raise InputError(f"{where}: there are no features. Add at least one column of numbers.")
    elif header.is_named:
        refuse_twins(names, where)
    columns: dict[int, list[int]] = {}
    for feature in sorted(range(len(slots)), key=slots.__getitem__):
        columns.setdefault(slots[feature][0], []).append(feature)
    for column in widths.keys() & columns.keys():
        if len(columns[column]) < widths[column]:  # a longer embedding comes from another network
            raise InputError(
                f"{where}: the lists in {quoted(titles[column])} have {widths[column]:,} numbers, but the model "
                f"has {len(columns[column]):,}. Give the column as it was in training."
            )
    declared = _declared_kinds(header, reading)
    kinds = {feature: declared[column] for feature, (column, _) in enumerate(slots) if column in declared}
    if reading.schema:
        kinds = dict(enumerate(feature.kind for feature in reading.schema.features))
    own_names = names if header.is_named or reading.schema else None
    return Features([titles[column] for column, _ in slots], own_names, kinds), columns


def _roles_without_names(header: Header, reading: Reading, needs_bag: bool) -> Roles:
    """For a model, the first way of applying what it remembers that leaves as many features as it has."""
    hints = reading.hints
    if not header.only_features and hints.header and needs_bag:
        hints = Layout()  # its positions are those of another kind of file
    if not needs_bag:
        hints = Layout(
            instance_column=hints.instance_column, ignore_column=hints.ignore_column, coordinates=hints.coordinates
        )
    unlabelled = replace(header, defaults={role: at for role, at in header.defaults.items() if role != "label"})
    ways = [(header, hints), (unlabelled, _without_label(hints))]
    if header.only_features:
        ways = [(header, replace(hints, ignore_column=(), coordinates=None)), (header, hints)]
    tried = []
    for each, remembered in ways if reading.schema else ways[:1]:
        tried.append(Roles(each, replace(reading, remembered=remembered)))
        if len(tried[-1].spare()) == len(reading.schema_names):
            return tried[-1]
    return tried[0]


def _without_label(layout: Layout) -> Layout:
    """The layout of the same file with its label columns cut out."""
    labels = [
        position for reference in items_of(layout.label_column, ()) if (position := position_of(reference)) is not None
    ]

    def moved(reference: str) -> str:
        position = position_of(reference)
        return reference if position is None else str(position + 1 - sum(label < position for label in labels))

    roles = {role: moved(reference) for role in ROLES if (reference := layout.column(role))}
    return Layout(
        bag_column=roles.get("bag"),
        instance_column=roles.get("instance"),
        group_column=roles.get("group"),
        ignore_column=tuple(map(moved, items_of(layout.ignore_column, ()))),
        coordinates=layout.coordinates and f"{roles['x']},{roles['y']}",
    )


def role_names(reading: Reading) -> Callable[[str], bool]:
    """Whether a cell names a column with a role, by its usual name or by a flag."""
    layouts = reading.layout, reading.hints
    typed = [layout.column(role) for layout in layouts for role in ROLES]
    typed += [name for layout in layouts for name in items_of(layout.label_column + layout.covariates, ())]
    typed += [*items_of(reading.layout.text_column + reading.layout.smiles_column, ()), "text", "smiles"]
    typed += [each.name for each in (reading.schema.features if reading.schema else ()) if each.kind in RAW]
    known = {name_key(name) for name in typed if name and position_of(name) is None}
    roles = ROLES if reading.hints.header else ["bag"]  # in a file without a header, "target" is more likely a label
    return lambda cell: role_of(cell) in roles or name_key(cell) in known
