"""What to take from each column of a table, and the taking of it from cells of text."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from milcli.data.arrays import Array
from milcli.data.encoding import Kind, numbered_features
from milcli.errors import InputError, quoted
from milcli.io.label_cells import LabelReader
from milcli.io.layout import Layout, Reading
from milcli.io.limits import check_count
from milcli.io.names import ALIASES, is_index, items_of, matching, position_of, typed_columns
from milcli.io.numbers import Locate, Numbers, check
from milcli.io.roles import Header, Roles
from milcli.io.rows import Features, Rows, Texts, place
from milcli.preprocessing.matching import positions_of, refuse_twins

Record = tuple[int, list[str]]  # a line number, and the cells that start there


@dataclass(frozen=True)
class Selection:
    reading: Reading
    titles: Sequence[str]  # what messages call each column
    roles: Mapping[str, int]
    features: Features
    columns: list[int]  # for each feature
    items: list[int] = field(default_factory=list)  # for each feature, its position in a cell that is a vector
    widths: Mapping[int, int] = field(default_factory=dict)  # of those cells, by column
    indicators: Sequence[int] = ()
    blank: Sequence[int] = ()  # these have no name, so they must have no values

    @cached_property
    def used_roles(self) -> dict[str, int]:
        reading, unused = self.reading, set()
        if reading.use_labels == "ignored":
            unused |= {"label", "instance_label"}
        if not reading.details:
            unused |= {"instance_label", "x", "y"}
        return {role: column for role, column in self.roles.items() if role not in unused}

    @cached_property
    def text_columns(self) -> list[int]:
        """The columns that `rows` needs besides the features."""
        indicators = self.indicators if "label" in self.used_roles else ()
        return sorted({*self.used_roles.values(), *indicators})

    def number_cells(self, records: Sequence[Record]) -> list[str]:
        """The cells that can show the decimal mark."""
        columns = self.columns + [self.roles[role] for role in ("x", "y") if role in self.roles]
        if self.reading.task == "regression" and "label" in self.roles:
            columns.append(self.roles["label"])
        return [cells[column] for _, cells in records for column in columns]

    def locator(self, source: str, lines: Array) -> Locate:
        """From a row and a feature."""
        return lambda row, feature: (place(source, lines[row]), self.features.titles[feature])

    def read(
        self, source: str, records: Sequence[Record], numbers: Numbers, clean: Callable[[str], str] = str.strip
    ) -> Rows:
        lines = np.array([line for line, _ in records])
        feature_cells = [cells[column] for _, cells in records for column in self.columns]
        values, words = numbers.read(feature_cells, len(self.columns), self.locator(source, lines))
        words = {feature: cells.mapped(clean) for feature, cells in words.items()}
        text = {column: Texts.of(cells[column] for _, cells in records).mapped(clean) for column in self.text_columns}
        return self.completed(Rows(source, lines, values, self.features, {}, words), text, numbers)

    def completed(self, rows: Rows, cells: Mapping[int, Texts], numbers: Numbers) -> Rows:
        """Check the features of these rows, and add what the `text_columns` say."""
        check(rows.values, self.locator(rows.source, rows.lines))
        text = {role: cells[column] for role, column in self.used_roles.items() if role not in ("x", "y")}
        if "label" in text:
            reader = LabelReader(self.reading, numbers, [self.titles[column] for column in self.indicators])
            columns = [cells[column] for column in self.indicators] or [text["label"]]
            text["label"] = reader.read_columns(columns, rows.place)
        return replace(rows, text=text, coordinates=self._coordinates(rows, cells, numbers))

    def _coordinates(self, rows: Rows, cells: Mapping[int, Texts], numbers: Numbers) -> Array | None:
        if "x" not in self.used_roles or "y" not in self.used_roles:
            return None
        columns = self.roles["x"], self.roles["y"]

        def locate(row: int, axis: int) -> tuple[str, str]:
            return rows.place(row), self.titles[columns[axis]]

        axes = [numbers.read_numbers(cells[column], axis, locate) for axis, column in enumerate(columns)]
        coordinates = np.column_stack(axes)
        check(coordinates, locate)
        return coordinates


def named_selection(header: Header, reading: Reading, needs_bag: bool = True) -> Selection:
    """The columns under a header. Without `needs_bag`, no column needs a role."""
    names, roles = header.names, Roles(header, reading)
    if needs_bag:
        roles.require("bag", ", or use --no-header if this line is data" if ", line " in header.where else "")
        if reading.use_labels == "required" and not reading.labels:
            roles.require("label", ", or give a table of labels with --labels")
    spare, kept = roles.spare(), set(reading.wanted_names)
    candidates = [
        column for column in spare if column in header.usual or names[column] in kept or not is_index(names[column])
    ]
    first_named = next((column for column, name in enumerate(names) if name), 0)
    blank = [column for column in spare if column > first_named and not names[column]]
    selection = plain_selection(header, candidates, reading)
    return replace(selection, roles=roles.columns, indicators=roles.indicators, blank=blank)


def plain_selection(header: Header, candidates: Sequence[int], reading: Reading) -> Selection:
    """These named columns as features. One whose cells are vectors gives a feature for each item."""
    check_count(sum(header.widths.get(column, 1) for column in candidates), header.where)
    slots = [(column, item) for column in candidates for item in range(header.widths.get(column, 1))]
    names = [header.names[column] + (f"_{item + 1}" if column in header.widths else "") for column, item in slots]
    chosen = [slots[position] for position in _chosen(names, len(names), reading, header.where)]
    columns = [column for column, _ in chosen]
    if reading.wanted:
        _check_widths(header, columns)
    kinds = {feature: header.kinds[column] for feature, column in enumerate(columns) if column in header.kinds}
    features = _features([header.names[column] for column in columns], names, reading, kinds)
    return Selection(reading, header.names, {}, features, columns, [item for _, item in chosen], header.widths)


def _check_widths(header: Header, columns: list[int]) -> None:
    """A longer embedding comes from another network, and its first items are not the model's features."""
    for column, width in header.widths.items():
        used = columns.count(column)
        if 0 < used < width:
            raise InputError(
                f"{header.where}: the lists in {quoted(header.names[column])} have {width:,} numbers, but the model "
                f"has {used:,}. Give the column as it was in training."
            )


def numbered_selection(width: int, second_is_text: bool, reading: Reading, where: str, one_bag: bool) -> Selection:
    """Without a header the bag is first, the label last, and a second column of text names the instance."""
    defaults = {}
    if not one_bag:
        defaults = {"bag": 0} if reading.labels else {"bag": 0, "label": width - 1}
        if width > 2 and second_is_text:
            defaults["instance"] = 1
    hints = reading.hints
    if one_bag:
        hints = Layout(
            instance_column=hints.instance_column, ignore_column=hints.ignore_column, coordinates=hints.coordinates
        )
    elif hints.header:
        hints = Layout()
    roles = Roles(Header([""] * width, where, defaults), replace(reading, remembered=hints))
    if reading.wanted and len(roles.spare()) != len(reading.wanted_names):
        defaults.pop("label", None)
        unlabelled = Roles(Header([""] * width, where, defaults), replace(reading, remembered=_without_label(hints)))
        if len(unlabelled.spare()) == len(reading.wanted_names):
            roles = unlabelled
    if not one_bag:
        roles.require("bag")
    spare = roles.spare()
    _chosen(None, len(spare), reading, where)
    titles = [str(column + 1) for column in range(width)]
    features = _features([titles[column] for column in spare], None, reading)
    return Selection(reading, titles, roles.columns, features, spare, indicators=roles.indicators)


def _without_label(layout: Layout) -> Layout:
    """The layout of the same file with its label columns cut out."""
    labels = [position for wanted in items_of(layout.label_column, ()) if (position := position_of(wanted)) is not None]

    def moved(wanted: str) -> str:
        position = position_of(wanted)
        return wanted if position is None else str(position + 1 - sum(label < position for label in labels))

    roles = {role: moved(wanted) for role in ALIASES if (wanted := layout.column(role))}
    return Layout(
        bag_column=roles.get("bag"),
        instance_column=roles.get("instance"),
        group_column=roles.get("group"),
        ignore_column=tuple(map(moved, items_of(layout.ignore_column, ()))),
        coordinates=layout.coordinates and f"{roles['x']},{roles['y']}",
    )


def array_selection(names: Sequence[str] | None, count: int, reading: Reading, where: str) -> Selection:
    """The columns of an array, all of which are features unless they are ignored or are coordinates."""
    check_count(count, where)
    titles = names or numbered_features(count)
    layout, hints = reading.layout, reading.hints
    roles = {}
    for role in ("x", "y"):
        if wanted := layout.column(role):
            roles[role] = typed_columns("--coordinates", wanted, titles, where)[0]
    unused = set(roles.values())
    for wanted in items_of(layout.ignore_column, titles):
        unused.update(typed_columns("--ignore-column", wanted, titles, where, patterns=True))
    if reading.wanted and count - len(unused) > len(reading.wanted_names):
        for role in ("x", "y"):
            for column in _remembered(hints.column(role), titles, names is None):
                roles.setdefault(role, column)
        unused.update(roles.values())
        if names is None:
            for wanted in items_of(hints.ignore_column, titles):
                unused.update(_remembered(wanted, titles, True))
    spare = [column for column in range(count) if column not in unused]
    spare_names = None if names is None else [names[column] for column in spare]
    columns = [spare[position] for position in _chosen(spare_names, len(spare), reading, where)]
    features = _features([titles[column] for column in columns], spare_names, reading)
    return Selection(reading, titles, roles, features, columns)


def _remembered(wanted: str | None, titles: Sequence[str], by_position: bool) -> list[int]:
    position = position_of(wanted) if by_position else None
    if position is not None:
        return [position] if position < len(titles) else []
    return matching(wanted, titles) if wanted else []


def _chosen(names: Sequence[str] | None, count: int, reading: Reading, where: str) -> Sequence[int]:
    """Which of a file's `count` candidates to parse: the wanted ones, or else all."""
    check_count(count, where)
    if reading.wanted:
        return positions_of(reading.wanted_names, names, count, where)
    if not count:
        raise InputError(f"{where}: there are no features. Add at least one column of numbers.")
    refuse_twins(names or (), where)
    return range(count)


def _features(
    titles: Sequence[str], names: Sequence[str] | None, reading: Reading, kinds: Mapping[int, Kind] | None = None
) -> Features:
    if reading.wanted:
        return Features(titles, reading.wanted_names)
    return Features(titles, None if names is None else tuple(names), kinds or {})
