"""A table of text, for the terminal or a page."""

from dataclasses import dataclass
from typing import Any

Facts = dict[str, Any]  # what `--json` prints

_NOT_SHARES = {"r2": ".3f", "spearman": ".3f", "rmse": ".4g", "mae": ".4g"}


@dataclass(frozen=True)
class Sheet:
    title: str
    head: list[str] | None
    rows: list[list[str]]
    bars: list[float] | None = None  # one a row, from 0 to 1


def pairs(title: str, values: Facts) -> Sheet:
    return Sheet(title, None, [[name, str(value)] for name, value in values.items() if value is not None])


def bars(title: str, head: list[str], values: dict[Any, Any], style: str) -> list[Sheet]:
    if not values:
        return []
    rows, most = [[str(name), format(value, style)] for name, value in values.items()], max(values.values())
    return [Sheet(title, head, rows, [min(max(value / most, 0), 1) if most else 0 for value in values.values()])]


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def figure(name: str, value: float | None) -> str:
    return shown(value, _NOT_SHARES.get(name, ".1%"))


def shown(value: Any, style: str = ".4g") -> str:
    if isinstance(value, list):
        return " ".join(value)
    return "-" if value is None else format(value, style) if isinstance(value, float) else str(value)
