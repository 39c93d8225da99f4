"""One flat instance a line, or one bag a line with dense or sparse instances."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby, pairwise
from typing import Any

import numpy as np

from milcli.data.arrays import Array, offsets_of
from milcli.data.encoding import Encoding
from milcli.errors import InputError, listed, quoted
from milcli.io.empty_bags import EmptyBags
from milcli.io.files import InputFile
from milcli.io.formats.jsonl.values import as_cells, decode, list_under, spelled
from milcli.io.label_cells import LabelReader, list_cell, list_refusal
from milcli.io.layout import Layout, Reading
from milcli.io.names import is_pattern, items_of, matching
from milcli.io.numbers import Numbers, check
from milcli.io.roles import Header, Roles
from milcli.io.rows import Features, Rows, Texts, counted, place, texts
from milcli.io.selection import Selection, array_selection, named_selection

Line = tuple[int, dict[str, Any]]


def read(file: InputFile, reading: Reading) -> Iterator[Rows]:
    reader = _Reader(file.name, reading)
    for block in file.blocks(reading):
        lines = [(number, decode(place(file.name, number), text)) for number, text in block.numbered()]
        for (shape, names), group in groupby(filter(reader.has_instances, lines), reader.shape):
            alike = list(group)
            yield reader.flat(alike) if shape == "flat" else reader.nested(alike, shape == "sparse", names)
    reader.finish()


class _Reader:
    def __init__(self, source: str, reading: Reading) -> None:
        self._source, self._reading = source, reading
        self._numbers = Numbers(reading)
        self._empty_bags = EmptyBags(reading)
        self._keys: dict[str, None] = {}  # of all flat lines so far
        self._unmet: set[str] | None = None  # ignored names that no sparse instance has had yet
        # Lines with the same keys get the same columns, and so draw any warning only once.
        self._roles = cache(self._find_roles)
        self._flat_columns = cache(lambda keys: named_selection(Header(keys, self._where), reading))
        self._dense_columns = cache(self._find_features)
        self._where = source  # of the line at hand

    def has_instances(self, line: Line) -> bool:
        number, record = line
        if list_under(record, "instances") != []:
            return True
        refusal = f"{place(self._source, number)}: the bag has no instances. Give it at least one instance."
        self._empty_bags.skip(f"line {number}", refusal)
        return False

    def shape(self, line: Line) -> tuple[str, Any]:
        """Lines of one shape are read together."""
        number, record = line
        where = place(self._source, number)
        instances = list_under(record, "instances")
        if instances is None:
            return "flat", None
        kinds = set(map(type, instances))
        if kinds == {dict}:
            return "sparse", None
        if kinds != {list}:
            raise InputError(
                f'{where}: "instances" must hold at least one instance. '
                'Write [[0.3, 1.2], ...] or [{"name": 0.3}, ...].'
            )
        names = list_under(record, "features")
        width = len(instances[0] if names is None else names)
        for position, instance in enumerate(instances):
            if len(instance) != width:
                model = "the first has" if names is None else '"features" names'
                raise InputError(
                    f"{where}: instance {position + 1} has {counted(len(instance), 'value')}, but {model} "
                    f"{width}. Give each the same features."
                )
        return "dense", width if names is None else tuple(map(str.strip, as_cells(names)))

    def flat(self, lines: list[Line]) -> Rows:
        self._where = place(self._source, lines[0][0])
        self._keys |= dict.fromkeys(chain.from_iterable(record for _, record in lines))
        keys = list(self._keys)
        if len(keys) * len(lines) > 1000 + 20 * sum(len(record) for _, record in lines):
            raise InputError(
                f"{self._where}: the lines have mostly different keys. "
                'Write sparse features as {"bag": ..., "instances": [{"name": value}, ...]}.'
            )
        selection = self._flat_columns(tuple(map(str.strip, keys)))
        records = [(number, as_cells(map(record.get, keys))) for number, record in lines]
        for column in selection.text_columns:
            is_label = column == selection.roles.get("label")
            for (number, record), (_, cells) in zip(lines, records, strict=True):
                cells[column] = self._text(number, keys[column], record.get(keys[column]), is_label)
        return selection.read(self._source, records, self._numbers)

    def nested(self, lines: list[Line], sparse: bool, names: tuple[str, ...] | int) -> Rows:
        """`names` is only a count for dense instances whose features have none."""
        self._where = place(self._source, lines[0][0])
        bags = [list_under(record, "instances") for _, record in lines]
        sizes = list(map(len, bags))
        numbers = np.repeat([number for number, _ in lines], sizes)
        instances = list(chain.from_iterable(bags))
        coordinates = self._coordinates(lines, sizes, numbers)
        layout = self._of_features({key for _, record in lines for key in record}, names, coordinates is not None)
        if sparse:
            rows = self._sparse(numbers, instances, layout)
        else:
            records = list(zip(numbers.tolist(), map(as_cells, instances), strict=True))
            rows = self._dense_columns(names, layout).read(self._source, records, self._numbers)
        text: defaultdict[str, Array] = defaultdict(lambda: texts([""]).repeat(len(rows)))
        for line, (start, end) in zip(lines, pairwise(offsets_of(sizes)), strict=True):
            for role, cells in self._describe(line, int(end - start)).items():
                text[role][start:end] = cells
        if coordinates is not None and self._reading.details:
            rows = replace(rows, coordinates=coordinates)
        return replace(rows, text={role: Texts.of(cells) for role, cells in text.items()}, whole=True)

    def finish(self) -> None:
        self._empty_bags.warn(self._source)
        if self._unmet:
            unmet = listed(sorted(self._unmet))
            raise InputError(f"{self._source}: --ignore-column {unmet} matches no feature. Check the name.")

    def _of_features(self, keys: set[str], names: tuple[str, ...] | int, has_coordinates: bool) -> Layout:
        """The flags that are meant for the features, and not for the keys of a bag's line."""
        layout, listed_keys = self._reading.layout, list(keys)
        titles = names if isinstance(names, tuple) else ()
        ignored = tuple(
            wanted
            for wanted in items_of(layout.ignore_column, [*listed_keys, *titles])
            if not matching(wanted, listed_keys) or (is_pattern(wanted, titles) and matching(wanted, titles))
        )
        return Layout(ignore_column=ignored, coordinates=None if has_coordinates else layout.coordinates)

    def _find_features(self, names: tuple[str, ...] | int, layout: Layout) -> Selection:
        titles, count = (None, names) if isinstance(names, int) else (names, len(names))
        return array_selection(titles, count, replace(self._reading, layout=layout), self._where)

    def _sparse(self, lines: Array, instances: list[dict[str, Any]], layout: Layout) -> Rows:
        from scipy import sparse

        if layout.coordinates:
            raise InputError(f'{self._where}: sparse instances need "coordinates": [[x, y], ...], not --coordinates.')
        instances = self._without(layout.ignore_column, instances)
        keys = Texts.of(chain.from_iterable(instances))
        offsets = offsets_of(list(map(len, instances)))

        def locate(position: int, _: int) -> tuple[str, str]:
            return place(self._source, lines[offsets.searchsorted(position, "right") - 1]), keys.cell(position)

        cells = Texts.of(as_cells(chain.from_iterable(map(dict.values, instances))))
        values = self._numbers.read_numbers(cells, 0, locate)
        check(values[:, None], locate, self._reading.allow_missing)
        names = tuple(keys.distinct)
        matrix = sparse.csr_array((values, keys.codes, offsets), shape=(len(instances), len(names)))
        matrix.eliminate_zeros()
        return Rows(self._source, lines, matrix, Features(names, names), {})

    def _without(self, ignored: tuple[str, ...], instances: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if self._unmet is None:
            self._unmet = set(ignored)
        if not ignored:
            return instances
        names = list(set().union(*instances))
        found = {wanted: matching(wanted, names) for wanted in ignored}
        self._unmet -= {wanted for wanted, positions in found.items() if positions}
        dropped = {names[position] for positions in found.values() for position in positions}
        return [{key: value for key, value in instance.items() if key not in dropped} for instance in instances]

    def _coordinates(self, lines: list[Line], sizes: list[int], numbers: Array) -> Array | None:
        """From each line's "coordinates". Under that name, anything but a pair an instance is some other key."""
        lists = [record.get("coordinates") for _, record in lines]
        if [len(each) if isinstance(each, list) else 0 for each in lists] != sizes:
            return None
        pairs = [pair for each in lists for pair in each or ()]
        if not all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
            return None

        def locate(position: int, _: int) -> tuple[str, str]:
            return place(self._source, numbers[position // 2]), "coordinates"

        values = self._numbers.read_numbers(Texts.of(as_cells(chain.from_iterable(pairs))), 0, locate)
        check(values[:, None], locate)
        return values.reshape(-1, 2)

    def _describe(self, line: Line, size: int) -> dict[str, list[str]]:
        """What a bag's line says besides its instances, as one cell an instance for each role."""
        number, record = line
        self._where = place(self._source, number)
        keys, indicators = self._roles(tuple(record))
        described = {}
        for role, key in keys.items():
            value = record[key]
            if role == "label":
                cells = [self._text(number, each, record[each], is_label=True) for each in indicators or [key]]
                reader = LabelReader(self._reading, self._numbers, indicators)
                described[role] = [reader.read(cells, self._where)] * size
            elif not role.startswith("instance") or value is None:
                described[role] = [self._text(number, key, value)] * size
            elif isinstance(value, list) and len(value) == size:
                described[role] = [self._text(number, key, each) for each in value]
            else:
                raise InputError(
                    f"{self._where}: {quoted(key)} does not fit the bag's {counted(size, 'instance')}. "
                    "Give a list with one item for each."
                )
        return described

    def _find_roles(self, keys: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
        """The key of each role, and the keys that are a label each."""
        reading = self._reading
        ignored = tuple(wanted for wanted in items_of(reading.layout.ignore_column, keys) if matching(wanted, keys))
        layout = replace(reading.layout, ignore_column=ignored, coordinates=None)
        roles = Roles(Header(keys, self._where), replace(reading, layout=layout, wanted=Encoding(())))
        roles.require("bag")
        unused = ("x", "y", "label") if reading.use_labels == "ignored" else ("x", "y")
        found = {role: keys[column] for role, column in roles.columns.items() if role not in unused}
        return found, [keys[column] for column in roles.indicators]

    def _text(self, number: int, key: str, value: Any, is_label: bool = False) -> str:
        if isinstance(value, str):
            return value.strip()
        if not isinstance(value, list | dict):
            return spelled(value)
        where = place(self._source, number)
        if is_label and isinstance(value, list):
            if not self._reading.multi_label:
                raise list_refusal(where, key)
            return list_cell(self._text(number, key, item) for item in value)
        raise InputError(f"{where}: {quoted(key)} holds a list or an object. Give one word or number.")
