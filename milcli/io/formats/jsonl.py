"""JSON-lines: one flat instance per line, or one bag per line with dense or sparse instances."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, groupby
from typing import Any

import numpy as np

from milcli.data.arrays import Matrix, offsets_of
from milcli.data.schema import numbered_features
from milcli.errors import InputError, Place, counted, listed, quoted
from milcli.io.cells.arrow import Texts, arrow_of, text_of, texts_in
from milcli.io.cells.column import Cells
from milcli.io.cells.numbers import Notation
from milcli.io.formats.files import EmptyFileError, InputFile
from milcli.io.formats.sheet import Batch, Sheet
from milcli.io.layout import Reading
from milcli.io.limits import MAX_JSON_LISTS, MAX_JSON_VALUES, check_count, is_too_much_json
from milcli.io.names import items_of, matching, role_of
from milcli.preprocessing.matching import name_key

Line = tuple[int, dict[str, Any]]


def read(file: InputFile, reading: Reading) -> Iterator[Sheet | EmptyFileError]:
    source = file.name
    keys: dict[str, None] = {}  # of all flat lines so far
    unmet = None  # of the names to ignore, those that no sparse line has had yet
    for block in file.blocks(reading):
        lines = [(number, _decoded(Place(source, number), text)) for number, text in block.numbered()]
        for (shape, names), group in groupby(lines, lambda line: _shape(Place(source, line[0]), line[1])):
            alike = list(group)
            if shape == "empty":
                refusal = "the bag has no instances. Give it at least one instance."
                for number, record in alike:
                    bag = next((value for key, value in record.items() if _names_the_bag(key, reading)), "")
                    yield EmptyFileError(f"{Place(source, number)}: {refusal}", number, text_of(bag))
            elif shape == "flat":
                keys |= dict.fromkeys(chain.from_iterable(record for _, record in alike))
                yield _flat(source, alike, list(keys))
            elif shape == "dense":
                yield _dense(source, alike, names)
            else:
                sheet, met = _sparse(source, alike, reading)
                if unmet is None:
                    unmet = items_of(reading.layout.ignore_column, met)
                unmet = [item for item in unmet if not matching(item, met)]
                yield sheet
    if unmet:
        raise InputError(f"{source}: --ignore-column {listed(unmet)} matches no feature. Check the name.")


def _names_the_bag(key: str, reading: Reading) -> bool:
    return role_of(key) == "bag" or key in (reading.layout.bag_column, reading.schema and reading.schema.name_of("bag"))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        key, _ = Counter(key for key, _ in pairs).most_common(1)[0]
        raise ValueError(f"the key {quoted(key)} appears twice. Remove one.")
    return found


# Numbers stay text until Arrow converts their column, so that ids and labels keep their spelling.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)


def _decoded(where: Place, text: str) -> dict[str, Any]:
    advice = "Write one whole {...} object per line; `jq -c '.[]'` converts an array to that."
    if is_too_much_json(text):
        raise InputError(
            f"{where}: the line has over {MAX_JSON_LISTS:,} lists or {MAX_JSON_VALUES:,} values. "
            "Put one instance per line."
        )
    try:
        record = _DECODER.decode(text)
        if "\\ud" in text or "\\uD" in text:
            json.dumps(record, ensure_ascii=False).encode()
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise InputError(f"{where}: not valid JSON at character {error.pos + 1} ({cause}). {advice}") from None
    except RecursionError:
        raise InputError(f"{where}: the JSON is nested too deeply. A bag needs only three levels.") from None
    except UnicodeError:
        raise InputError(f"{where}: a \\u escape is half of a surrogate pair. Correct it.") from None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    if not isinstance(record, dict):
        raise InputError(f"{where}: the line is not a JSON object. {advice}")
    return record


def _list_under(record: dict[str, Any], key: str) -> Any:
    """The list under this key, in any letter case."""
    return next((value for name, value in record.items() if type(value) is list and name_key(name) == key), None)


def _shape(where: Place, record: dict[str, Any]) -> tuple[str, Any]:
    """The line's shape (flat, empty, sparse or dense) and, if it is dense, its features' names or their number."""
    instances = _list_under(record, "instances")
    if not instances:
        return "flat" if instances is None else "empty", None
    kinds = set(map(type, instances))
    if kinds == {dict}:
        return "sparse", None
    if kinds != {list}:
        raise InputError(
            f'{where}: "instances" must hold at least one instance. Write [[0.3, 1.2], ...] or [{{"name": 0.3}}, ...].'
        )
    names = _list_under(record, "features")
    width = len(instances[0] if names is None else names)
    check_count(width, where)
    for position, instance in enumerate(instances):
        if len(instance) != width:
            model = "the first has" if names is None else '"features" names'
            raise InputError(
                f"{where}: instance {position + 1} has {counted(len(instance), 'value')}, but {model} "
                f"{width}. Give each the same features."
            )
    return "dense", width if names is None else tuple(map(text_of, names))


def _flat(source: str, lines: list[Line], keys: list[str]) -> Sheet:
    if len(keys) * len(lines) > 1000 + 20 * sum(len(record) for _, record in lines):
        raise InputError(
            f"{Place(source, lines[0][0])}: the lines have mostly different keys. "
            'Write sparse features as {"bag": ..., "instances": [{"name": value}, ...]}.'
        )
    columns = zip(*(map(record.get, keys) for _, record in lines), strict=True)
    numbers = np.array([number for number, _ in lines])
    return Sheet.of(keys, Batch(source, numbers, dict(enumerate(map(arrow_of, columns)))))


def _dense(source: str, lines: list[Line], names: tuple[str, ...] | int) -> Sheet:
    instances = chain.from_iterable(_list_under(record, "instances") for _, record in lines)
    features = [arrow_of(column, nested=False) for column in zip(*instances, strict=True)]
    titles = numbered_features(names) if isinstance(names, int) else names
    return _of_bags(source, lines, titles, features, is_named=not isinstance(names, int))


def _sparse(source: str, lines: list[Line], reading: Reading) -> tuple[Sheet, list[str]]:
    """The sheet, and all the names that its lines have."""
    from scipy import sparse

    bags = [_list_under(record, "instances") for _, record in lines]
    numbers = np.repeat([number for number, _ in lines], list(map(len, bags)))
    instances = list(chain.from_iterable(bags))
    names = list(dict.fromkeys(chain.from_iterable(instances)))
    ignored = {names[at] for item in items_of(reading.layout.ignore_column, names) for at in matching(item, names)}
    if ignored:
        instances = [{key: value for key, value in each.items() if key not in ignored} for each in instances]
    keys = Texts.of(chain.from_iterable(instances))
    offsets = offsets_of(list(map(len, instances)))

    def place(position: int) -> Place:
        return Place(source, numbers[offsets.searchsorted(position, "right") - 1])

    cells = texts_in(arrow_of(list(chain.from_iterable(map(dict.values, instances))), nested=False))
    values = Cells("instances", cells, place, notation=Notation(is_settled=False)).numbers()[0]
    matrix = sparse.csr_array((values, keys.codes, offsets), shape=(len(instances), len(keys.distinct)))
    matrix.eliminate_zeros()
    sheet = _of_bags(source, lines, (), [], (matrix, tuple(keys.distinct)), is_sparse=True)
    return sheet, [*names, *sheet.header.names]


def _of_bags(
    source: str,
    lines: list[Line],
    names: tuple[str, ...],
    features: list[Any],
    sparse: tuple[Matrix, tuple[str, ...]] | None = None,
    **declared: bool,
) -> Sheet:
    """Make a sheet with one row per instance: its features, and then each key of its bag's line."""
    sizes = [len(_list_under(record, "instances")) for _, record in lines]
    described = [_described(record, size) for (_, record), size in zip(lines, sizes, strict=True)]
    keys = list(dict.fromkeys(chain.from_iterable(described)))

    def cells(key: str) -> Iterator[Any]:
        for (number, _), record, size in zip(lines, described, sizes, strict=True):
            value = record.get(key)
            if value is None or role_of(key) not in ("instance", "instance_label", "x", "y"):
                is_large = isinstance(value, dict) or (isinstance(value, list) and len(value) > 1000)
                yield from [text_of(value) if is_large else value] * size
            elif isinstance(value, list) and len(value) == size:
                yield from value
            else:
                raise InputError(
                    f"{Place(source, number)}: {quoted(key)} does not fit the bag's {counted(size, 'instance')}. "
                    "Give a list with one item for each."
                )

    columns = _Columns(features, lambda column: arrow_of(list(cells(keys[column - len(names)]))))
    batch = Batch(source, np.repeat([number for number, _ in lines], sizes), columns, sparse=sparse)
    own = range(len(names), len(names) + len(keys))
    sheet = Sheet.of([*names, *keys], batch, widths={}, only_features=range(len(names)), no_features=own, **declared)
    return replace(sheet, is_whole=True)


class _Columns(dict[int, Any]):
    """A key of a bag's line becomes a column only if it is asked for."""

    def __init__(self, features: list[Any], make: Any) -> None:
        super().__init__(enumerate(features))
        self._make = make

    def __missing__(self, column: int) -> Any:
        return self.setdefault(column, self._make(column))


def _described(record: dict[str, Any], size: int) -> Mapping[str, Any]:
    """The line's keys other than its instances. "coordinates" become x and y if they hold one pair per instance."""
    pairs = record.get("coordinates")
    fits = isinstance(pairs, list) and len(pairs) == size
    if pairs and fits and all(isinstance(pair, list) and len(pair) == 2 for pair in pairs):
        record = record | {"instance_x": [x for x, _ in pairs], "instance_y": [y for _, y in pairs]}
    return {key: value for key, value in record.items() if name_key(key) not in ("instances", "features")}
