"""JSON-lines: one flat instance a line, or one bag a line with dense or sparse instances.

Numbers are decoded as the text that was typed, so ids and labels keep their spelling.
"""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from itertools import chain, groupby
from typing import Any

import numpy as np

from milcli.arrays import Array, offsets_of
from milcli.errors import InputError
from milcli.readers.columns import feature_columns, named_columns
from milcli.readers.features import name_key
from milcli.readers.files import Block
from milcli.readers.layout import Reading
from milcli.readers.numbers import Numbers
from milcli.readers.roles import Roles, named
from milcli.readers.rows import Rows, counted, factorize, listed, place, quoted, texts

Line = tuple[int, dict[str, Any]]

_LITERALS = {None: "", True: "true", False: "false"}


def read_jsonl(source: str, blocks: Iterable[Block], reading: Reading) -> Iterator[Rows]:
    reader = _Reader(source, reading)
    for block in blocks:
        lines = [(number, _decode(place(source, number), text)) for number, text in block.numbered()]
        for (shape, names), group in groupby(lines, reader.shape):
            yield reader.flat(list(group)) if shape == "flat" else reader.nested(list(group), shape, names)
    reader.finish()


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quoted(key)} appears twice. Remove one.")
    return found


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)


def _decode(where: str, text: str) -> dict[str, Any]:
    advice = "Write one whole {...} object a line; `jq -c '.[]'` makes that of an array."
    try:
        record = _DECODER.decode(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(record, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise InputError(
            f"{where}: not valid JSON at character {error.pos + 1} ({cause}). {advice}"
        ) from None
    except RecursionError:
        raise InputError(f"{where}: the JSON is nested too deeply. A bag needs only three levels.") from None
    except UnicodeError:
        raise InputError(f"{where}: a \\u escape is half of a surrogate pair. Correct it.") from None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if not isinstance(record, dict):
        raise InputError(f"{where}: the line is not a JSON object. {advice}")
    return record


def _cells(values: Iterable[Any]) -> list[str]:
    """JSON values as the cells of a table. A list or an object becomes text that is no number."""
    return [value if type(value) is str else _spelled(value) for value in values]


def _spelled(value: Any) -> str:
    return "[...]" if isinstance(value, list) else "{...}" if isinstance(value, dict) else _LITERALS[value]


def _member(record: dict[str, Any], key: str) -> Any:
    """The list under this key, in any letter case."""
    if isinstance(record.get(key), list):
        return record[key]
    return next(
        (value for name, value in record.items() if type(value) is list and name_key(name) == key), None
    )


class _Reader:
    def __init__(self, source: str, reading: Reading) -> None:
        self._source, self._reading = source, reading
        self._numbers = Numbers(reading)
        self._keys: dict[str, None] = {}  # of all flat lines so far
        self._unmet: set[str] | None = None  # ignored names that no sparse instance has had yet
        self._roles = cache(self._find_roles)
        self._where = source

    def shape(self, line: Line) -> tuple[str, Any]:
        """Lines of one shape are read together."""
        number, record = line
        where = place(self._source, number)
        instances = _member(record, "instances")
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
        names = _member(record, "features")
        width = len(instances[0] if names is None else names)
        for position, instance in enumerate(instances):
            if len(instance) != width:
                model = "the first has" if names is None else '"features" names'
                raise InputError(
                    f"{where}: instance {position + 1} has {counted(len(instance), 'value')}, but {model} "
                    f"{width}. Give each the same features."
                )
        return "dense", width if names is None else [name.strip() for name in _cells(names)]

    def flat(self, lines: list[Line]) -> Rows:
        where = place(self._source, lines[0][0])
        self._keys |= dict.fromkeys(chain.from_iterable(record for _, record in lines))
        keys = list(self._keys)
        if len(keys) * len(lines) > 1000 + 20 * sum(len(record) for _, record in lines):
            raise InputError(
                f"{where}: the lines have mostly different keys. "
                'Write sparse features as {"bag": ..., "instances": [{"name": value}, ...]}.'
            )
        columns = named_columns([key.strip() for key in keys], self._reading, where)
        for key in (keys[column] for column in columns.roles.values()):
            for number, record in lines:
                self._text(number, key, record.get(key))
        records = [(number, _cells(map(record.get, keys))) for number, record in lines]
        return columns.rows(self._source, records, self._numbers)

    def nested(self, lines: list[Line], shape: str, names: list[str] | int | None) -> Rows:
        bags = [_member(record, "instances") for _, record in lines]
        numbers = np.repeat([number for number, _ in lines], list(map(len, bags)))
        instances = list(chain.from_iterable(bags))
        layout = self._reading.layout
        keys = list({key for _, record in lines for key in record})
        ignored = tuple(wanted for wanted in layout.ignore_column if not named(wanted, keys))
        if shape == "sparse":
            rows = self._sparse(numbers, instances, ignored)
        else:
            reading = replace(self._reading, layout=replace(layout, ignore_column=ignored))
            titles = names if isinstance(names, list) else None
            columns = feature_columns(titles, len(instances[0]), reading, place(self._source, lines[0][0]))
            records = list(zip(numbers.tolist(), map(_cells, instances), strict=True))
            rows = columns.rows(self._source, records, self._numbers)
        described = [self._describe(line, len(bag)) for line, bag in zip(lines, bags, strict=True)]
        text = {
            role: texts(
                chain(*(each.get(role, [""] * len(bag)) for each, bag in zip(described, bags, strict=True)))
            )
            for role in set(chain(*described))
        }
        return replace(rows, text=text, whole=True)

    def finish(self) -> None:
        if self._unmet:
            raise InputError(
                f"{self._source}: --ignore-column {listed(sorted(self._unmet))} matches no feature. Check the name."
            )

    def _sparse(self, lines: Array, instances: list[dict[str, Any]], ignored: tuple[str, ...]) -> Rows:
        from scipy import sparse

        if self._unmet is None:
            self._unmet = set(ignored)
        if ignored:
            self._unmet.difference_update(*instances)
            instances = [{key: each[key] for key in each if key not in ignored} for each in instances]
        names, columns = factorize(chain.from_iterable(instances))
        offsets = offsets_of(list(map(len, instances)))

        def locate(position: int) -> tuple[str, str]:
            return place(self._source, lines[offsets.searchsorted(position, "right") - 1]), names[
                columns[position]
            ]

        values = self._numbers.read(_cells(chain.from_iterable(map(dict.values, instances))), locate)
        matrix = sparse.csr_array((values, columns, offsets), shape=(len(instances), len(names)))
        matrix.eliminate_zeros()
        return Rows(self._source, lines, matrix, tuple(names), {})

    def _describe(self, line: Line, size: int) -> dict[str, list[str]]:
        """What a bag's line says besides its instances, as one cell an instance for each role."""
        number, record = line
        self._where = place(self._source, number)
        described = {}
        for role, key in self._roles(tuple(record)).items():
            value = record[key]
            if not role.startswith("instance") or value is None:
                described[role] = [self._text(number, key, value)] * size
            elif isinstance(value, list) and len(value) == size:
                described[role] = [self._text(number, key, each) for each in value]
            else:
                raise InputError(
                    f"{self._where}: {quoted(key)} does not fit the bag's {counted(size, 'instance')}. "
                    "Give a list with one item for each."
                )
        return described

    def _find_roles(self, keys: tuple[str, ...]) -> dict[str, str]:
        layout = self._reading.layout
        ignored = tuple(wanted for wanted in layout.ignore_column if named(wanted, keys))
        reading = replace(self._reading, layout=replace(layout, ignore_column=ignored), features=())
        roles = Roles(keys, reading, self._where)
        roles.require("bag")
        return {role: keys[column] for role, column in roles.columns.items()}

    def _text(self, number: int, key: str, value: Any) -> str:
        if isinstance(value, list | dict):
            raise InputError(
                f"{place(self._source, number)}: {quoted(key)} holds a list or an object. Give one word or number."
            )
        return value.strip() if isinstance(value, str) else _LITERALS[value]
