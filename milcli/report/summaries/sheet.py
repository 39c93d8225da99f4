"""A table of text, for the terminal or a page."""

from dataclasses import dataclass
from typing import Any

Facts = dict[str, Any]  # what `--json` prints


@dataclass(frozen=True)
class Sheet:
    title: str
    head: list[str] | None
    rows: list[list[str]]
    bars: list[float] | None = None  # one per row, from 0 to 1
    note: str = ""  # a sentence or two, under the title

    def is_numeric(self, column: int) -> bool:
        cells = [row[column] for row in self.rows]
        return bool(self.head and column) and all(cell[:1] in "+->0123456789" and ", " not in cell for cell in cells)


def pairs(title: str, values: Facts) -> Sheet:
    return Sheet(title, None, [[name, str(value)] for name, value in values.items() if value is not None])


def bars(title: str, head: list[str], values: dict[Any, Any], style: str) -> list[Sheet]:
    if not values:
        return []
    rows = [[str(name), format(value, style)] for name, value in values.items()]
    return [Sheet(title, head, rows, lengths(list(values.values())))]


def lengths(values: list[float]) -> list[float] | None:
    """The lengths of the bars for these values, from 0 to 1. None if there is nothing to compare."""
    return [max(value / max(values), 0) for value in values] if len(values) > 1 and max(values) > 0 else None


def without_empty_columns(head: list[str], rows: list[list[str]]) -> tuple[list[str], list[list[str]]]:
    kept = [column for column in range(len(head)) if any(row[column] for row in rows)]
    return [head[column] for column in kept], [[row[column] for column in kept] for row in rows]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def shown(value: Any, style: str = ".4g") -> str:
    if isinstance(value, list):
        return " ".join(value)
    if value is None:
        return "-"
    return format(value, style) if isinstance(value, float) else str(value)


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 3] + "..."
