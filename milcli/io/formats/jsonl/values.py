"""One line of JSON -> an object whose numbers are still text, so that ids and labels keep their spelling."""

import json
from collections import Counter
from collections.abc import Iterable
from typing import Any

from milcli.errors import InputError, quoted
from milcli.io.limits import MAX_JSON_LISTS, MAX_JSON_VALUES, is_too_much_json
from milcli.io.rows import LIST_CELL, OBJECT_CELL
from milcli.preprocessing.matching import name_key

_LITERALS = {None: "", True: "true", False: "false"}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {quoted(key)} appears twice. Remove one.")
    return found


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_object)


def decode(where: str, text: str) -> dict[str, Any]:
    advice = "Write one whole {...} object a line; `jq -c '.[]'` makes that of an array."
    if is_too_much_json(text):
        raise InputError(
            f"{where}: the line has over {MAX_JSON_LISTS:,} lists or {MAX_JSON_VALUES:,} values. "
            "Put one instance a line."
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


def as_cells(values: Iterable[Any]) -> list[str]:
    """JSON values as the cells of a table. A list or an object becomes text that is no number."""
    return [value if type(value) is str else spelled(value) for value in values]


def spelled(value: Any) -> str:
    return LIST_CELL if isinstance(value, list) else OBJECT_CELL if isinstance(value, dict) else _LITERALS[value]


def list_under(record: dict[str, Any], key: str) -> Any:
    """The list under this key, in any letter case."""
    if isinstance(record.get(key), list):
        return record[key]
    return next((value for name, value in record.items() if type(value) is list and name_key(name) == key), None)
